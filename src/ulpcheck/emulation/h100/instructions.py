"""What NVIDIA's assembler puts around the special function unit, for the subnormals that are not flushed."""

from collections.abc import Callable

from ulpcheck.emulation.h100 import unit
from ulpcheck.emulation.models import Model
from ulpcheck.kernels.graph import Value, boolean, f32, f64, u32, u64
from ulpcheck.kernels.ops import high_word, is_nan, where

Arithmetic = Callable[..., Value]  # (op, *operands), with the model's flushing and NaNs.
APPROXIMATIONS = ("rcp", "rsqrt", "sqrt", "ex2", "lg2", "sin", "cos", "tanh")
_LEAST_NORMAL = 2.0**-126


def _by_unit(name: str, x: Value) -> Value:
    bits: Value = getattr(unit, name)(x.view(u32))
    return bits.view(f32)


def quotient_factors(
    model: Model, arithmetic: Arithmetic, a: Value, b: Value, is_full: bool = True, is_folded: bool = False
) -> tuple[Value, Value]:
    """Their product is div.full or div.approx. A constant's reciprocal is folded, and then correctly rounded."""
    huge = abs(b) > 2.0**126 if is_full else boolean(False)
    scaled = huge if model.flush_inputs else huge | (abs(b) < _LEAST_NORMAL)  # Keeps it and its reciprocal normal.
    scale = where(scaled, where(huge, f32(0.25), 2.0**24), 1)
    a, b = (where(scaled, arithmetic("mul", operand, scale), operand) for operand in (a, b))
    reciprocal = _by_unit("rcp", b)
    return a, where(abs(reciprocal) > 0, arithmetic("div", f32(1), b), reciprocal) if is_folded else reciprocal


def approximate(model: Model, arithmetic: Arithmetic, name: str, x: Value) -> Value:
    """NAME.approx.f32, with .ftz if the model flushes its inputs."""
    if model.flush_inputs or name in ("sin", "cos", "tanh"):
        return _by_unit(name, x)
    if name == "rcp":
        return arithmetic("mul", *quotient_factors(model, arithmetic, f32(1), x))
    is_tiny = x < -126 if name == "ex2" else abs(x) < _LEAST_NORMAL
    y = _by_unit(name, where(is_tiny, arithmetic("mul", x, f32(0.5 if name == "ex2" else 2.0**24)), x))
    back = {"ex2": y, "lg2": f32(-24), "sqrt": f32(2.0**-12), "rsqrt": f32(2.0**12)}[name]
    return where(is_tiny, arithmetic("add" if name == "lg2" else "mul", y, back), y)


def rough_double(name: str, x: Value) -> Value:
    """rcp.approx.ftz.f64 or rsqrt.approx.ftz.f64"""
    return (u64(getattr(unit, name)(high_word(x), unit.HIGH_WORD)) << 32).view(f64)


def refined_rsqrt(arithmetic: Arithmetic, x: Value) -> Value:
    """rsqrt.approx.f64: one step of the third order from the unit's estimate."""
    is_tiny = abs(x) < 2.0**-1022
    scaled = where(is_tiny, arithmetic("mul", x, f64(2.0**54)), x)
    y = rough_double("rsqrt", scaled)
    error = arithmetic("fma", scaled, -arithmetic("mul", y, y), f64(1))
    root = arithmetic("fma", arithmetic("fma", error, f64(0.375), f64(0.5)), arithmetic("mul", y, error), y)
    special = arithmetic("div", f64(1), arithmetic("sqrt", x))
    return where(is_nan(root), special, where(is_tiny, arithmetic("mul", root, f64(2.0**27)), root))
