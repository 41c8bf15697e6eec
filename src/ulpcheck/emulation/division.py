"""The float32 dividers that do not round correctly."""

from ulpcheck.emulation.h100.instructions import Arithmetic, quotient_factors
from ulpcheck.emulation.models import Model
from ulpcheck.kernels.graph import Value, f32, i32
from ulpcheck.kernels.ops import clamp, is_nan, where
from ulpcheck.numbers.formats import F32, Rounding
from ulpcheck.support.errors import UsageError


def _moved(model: Model, quotient: Value) -> Value:
    """Zeros, infinities and NaNs stay, and no other quotient becomes one unless it is flushed."""
    bits = quotient.view(i32)
    magnitude = bits & F32.magnitude_mask
    moved = clamp(magnitude + model.div_steps, 1, F32.max_bits)
    if model.flush_results:
        moved = where(moved < 1 << 23, 0, moved)
    return where((magnitude > 0) & (magnitude <= F32.max_bits), bits - magnitude + moved, bits).view(f32)


def require_divider(model: Model, rounding: Rounding) -> None:
    if rounding != "nearest" and model.div == "h100":
        raise UsageError(f"--rounding {rounding} needs another div knob: the H100's divider has no rounding modes")


def divide(model: Model, arithmetic: Arithmetic, a: Value, b: Value) -> Value:
    if model.div == "h100":
        dividend, reciprocal = quotient_factors(model, arithmetic, a, b)
        quotient = arithmetic("mul", dividend, where(is_nan(b), b, reciprocal))
    elif model.div == "reciprocal":
        quotient = arithmetic("mul", a, arithmetic("div", f32(1), b))
    else:
        quotient = arithmetic("div", a, b)
    return _moved(model, quotient) if model.div_steps else quotient
