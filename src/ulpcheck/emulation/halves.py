"""Conversions between float32 and the narrower floats, in integer operations and exact products."""

from ulpcheck.emulation.models import Model
from ulpcheck.emulation.nans import default_nan, keeps_payload
from ulpcheck.kernels.graph import Value, boolean, f32, i32, u16, u32
from ulpcheck.kernels.ops import maximum, minimum, where
from ulpcheck.numbers.formats import BF16, F16, F32, FloatFormat, Rounding

_INFINITY = F32.max_bits + 1


def widen(half: Value, format: FloatFormat, model: Model) -> Value:
    word, dropped = u32(half), F32.mantissa_bits - format.mantissa_bits
    magnitude, sign = word & format.magnitude_mask, (word & format.sign_bit) << 32 - format.width
    if format == BF16:  # A shift on every device, so that even a signalling NaN passes.
        return (word << 16).view(f32)
    subnormal = u32(0) if model.flush_f16 else (f32(i32(magnitude)) * format.decode(1)).view(u32)
    wide = where(
        magnitude < 1 << format.mantissa_bits, subnormal, (magnitude << dropped) + (F32.bias - format.bias << 23)
    )
    wide = where(magnitude > format.max_bits, wide | _INFINITY, wide) | sign
    nan = wide | F32.quiet_bit if keeps_payload(model, F32) else default_nan(model, F32)
    return where(magnitude > format.max_bits + format.has_infinity, nan, wide).view(f32)


def _shifted(value: Value, count: Value, away: Value | None) -> Value:
    """value / 2^count, rounded away from zero or toward it, or to nearest even where `away` is None."""
    below = (1 << count) - 1
    carry = (below >> 1) + ((value >> count) & 1) if away is None else where(away, below, 0)
    return (value + carry) >> count


def narrow(value: Value, format: FloatFormat, model: Model, rounding: Rounding) -> Value:
    bits, dropped = value.view(u32), F32.mantissa_bits - format.mantissa_bits
    magnitude, negative = bits & F32.magnitude_mask, bits.view(i32) < 0
    if model.flush_inputs:
        magnitude = where(magnitude < 1 << 23, 0, magnitude)
    away = {"nearest": None, "zero": boolean(False), "up": ~negative, "down": negative}[rounding]

    # Rebias a normal result in place, so that a carry out of the mantissa raises the exponent.
    lowest_field = F32.bias + format.emin
    field = maximum(magnitude >> 23, 1)
    rebiased = magnitude - ((minimum(field, lowest_field) - 1) << 23)
    count = minimum(dropped + lowest_field - minimum(field, lowest_field), 25)
    half = minimum(_shifted(rebiased, count, away), format.max_bits + 1)
    if away is not None:
        half = where(away | (magnitude == _INFINITY), half, minimum(half, format.max_bits))
    if model.flush_f16 and format == F16:
        after = _shifted(magnitude, u32(dropped), away) << dropped
        half = where((after if model.tininess == "after" else magnitude) < lowest_field << 23, 0, half)

    sign = (bits >> 32 - format.width) & format.sign_bit
    payload = sign | format.nan_bits | ((magnitude >> dropped) & format.magnitude_mask)
    nan = payload if keeps_payload(model, format) else default_nan(model, format)
    return u16(where(magnitude > _INFINITY, nan, half | sign))
