"""Which NaN an operation returns."""

from collections.abc import Sequence

from ulpcheck.emulation.models import Model
from ulpcheck.kernels.graph import Type, Value, f32, u32, u64, unsigned
from ulpcheck.kernels.ops import high_word, is_nan, low_word, where
from ulpcheck.numbers.formats import F32, F64, FloatFormat


def format_of(type: Type) -> FloatFormat:
    return F32 if type == f32 else F64


def bits_of(value: Value) -> Value:
    return value.view(unsigned(value.type.bits))


def keeps_payload(model: Model, format: FloatFormat) -> bool:
    return model.nan != "default" and (model.nan != "default-f32" or format == F64)


def default_nan(model: Model, format: FloatFormat) -> int:
    if model.default_nan == "0x7fffffff" and format != F64:
        return format.magnitude_mask
    return format.nan_bits | (0 if model.default_nan == "0x7fc00000" else format.sign_bit)


def chosen_nan(model: Model, operands: Sequence[Value]) -> Value:
    """The result of an operation whose result is a NaN. Three operands are those of a * b + c."""
    type = operands[0].type
    format = format_of(type)
    chosen = default = unsigned(type.bits)(default_nan(model, format))
    if not keeps_payload(model, format):
        return default.view(type)
    arm_fma = model.nan == "signalling" and len(operands) == 3
    ranked = (operands[2], *operands[:2]) if arm_fma else operands
    for operand in reversed(ranked):
        chosen = where(is_nan(operand), bits_of(operand), chosen)
    if arm_fma:  # There, zero times infinity outranks a quiet addend.
        a, b, _ = operands
        chosen = where(is_nan(a * b) & ~is_nan(a) & ~is_nan(b), default, chosen)
    if model.nan == "signalling":
        for operand in reversed(ranked):
            chosen = where(is_nan(operand) & (bits_of(operand) & format.quiet_bit == 0), bits_of(operand), chosen)
    return (chosen | format.quiet_bit).view(type)


def converted_nan(model: Model, nan: Value, type: Type) -> Value:
    """A NaN after conversion between float32 and float64: quiet, with the top of its payload."""
    format, bits = format_of(type), bits_of(nan)
    if model.nan == "default":
        return unsigned(type.bits)(default_nan(model, format)).view(type)
    if type == f32:
        moved = (high_word(bits) & F32.sign_bit) | (low_word(bits >> 29) & F32.magnitude_mask)
    else:
        moved = (u64(bits & u32(F32.sign_bit)) << 32) | (u64(bits & F32.magnitude_mask) << 29)
    return (moved | format.nan_bits).view(type)
