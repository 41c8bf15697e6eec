"""The integer operations on which devices disagree."""

from ulpcheck.emulation.models import Model
from ulpcheck.kernels.graph import Type, Value, emit, f64, unsigned
from ulpcheck.kernels.ops import is_nan, minimum, where


def shift(model: Model, op: str, value: Value, count: Value) -> Value:
    type = value.type
    if count.op == "constant" and count.detail < type.bits:
        return emit(op, type, value, count)
    if model.shift == "mask":
        return emit(op, type, value, count & (type.bits - 1))
    distance = count.view(unsigned(type.bits))
    shifted = emit(op, type, value, minimum(distance, type.bits - 1).view(type))
    return shifted if op == "shr" and type.kind == "i" else where(distance < type.bits, shifted, 0)


def count_zeros(model: Model, op: str, value: Value) -> Value:
    count = emit(op, value.type, value)
    return count if model.clz_zero == "width" else where(value == 0, -1, count)


def to_integer(model: Model, value: Value, type: Type) -> Value:
    """Truncates toward zero."""
    top_bit, signed = 1 << (type.bits - 1), type.kind == "i"
    least, beyond = (-top_bit, top_bit) if signed else (0, 2 * top_bit)
    if model.to_int == "indefinite":  # A value that truncates to the least signed integer gives it either way.
        fits = abs(value) < float(beyond) if signed else (value > -1.0) & (value < float(beyond))
        return where(fits, type(value), least if signed else -1)
    saturated = where(value > float(least), where(value < float(beyond), type(value), beyond - 1), least)
    wide = model.to_int == "ptx" and (value.type == f64 or type.bits == 64)
    return where(is_nan(value), top_bit if wide else 0, saturated)
