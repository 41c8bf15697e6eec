"""The float32 dividers that do not round correctly."""

import lzma
from collections.abc import Callable
from functools import cache
from importlib.resources import files

import numpy as np
from numpy.typing import NDArray

from ulpcheck.emulation.models import Model
from ulpcheck.kernels.graph import Value, f32, i32, u32
from ulpcheck.kernels.ops import clamp, is_nan, lookup, where
from ulpcheck.numbers.formats import F32

Arithmetic = Callable[..., Value]  # (op, *operands), with the model's flushing and NaNs.


@cache
def _h100_steps() -> NDArray[np.uint32]:
    """For each mantissa, 1 + the steps from the rounded reciprocal to rcp.approx.ftz.f32, as measured on an H100.

    The file has a signed byte for each. Here they take two bits, so that the table stays in cache.
    """
    packed = files(__package__).joinpath("h100-rcp-delta.i8.xz").read_bytes()
    fours = (np.frombuffer(lzma.decompress(packed), np.int8) + 1).view("<u4")
    steps: NDArray[np.uint32] = (fours | fours >> 6 | fours >> 12 | fours >> 18).astype(np.uint8).view("<u4")
    return steps


def _h100_quotient(model: Model, arithmetic: Arithmetic, a: Value, b: Value) -> Value:
    # Scaling keeps the divisor and its reciprocal normal.
    huge = abs(b) > 2.0**126
    scaled = huge if model.flush_inputs else huge | (abs(b) < 2.0**-126)
    scale = where(scaled, where(huge, f32(0.25), 2.0**24), 1)
    a, b = (where(scaled, arithmetic("mul", operand, scale), operand) for operand in (a, b))
    rounded = arithmetic("div", f32(1), b)
    mantissa = b.view(u32) & 0x7FFFFF
    steps = (lookup(_h100_steps(), mantissa >> 4) >> ((mantissa & 15) << 1)) & 3
    exact = is_nan(b) | (abs(b) < 2.0**-126)
    return arithmetic("mul", a, where(exact, rounded, (rounded.view(u32) + steps - 1).view(f32)))


def _moved(model: Model, quotient: Value) -> Value:
    """Zeros, infinities and NaNs stay, and no other quotient becomes one unless it is flushed."""
    bits = quotient.view(i32)
    magnitude = bits & F32.magnitude_mask
    moved = clamp(magnitude + model.div_steps, 1, F32.max_bits)
    if model.flush_results:
        moved = where(moved < 1 << 23, 0, moved)
    return where((magnitude > 0) & (magnitude <= F32.max_bits), bits - magnitude + moved, bits).view(f32)


def divide(model: Model, arithmetic: Arithmetic, a: Value, b: Value) -> Value:
    if model.div == "h100":
        quotient = _h100_quotient(model, arithmetic, a, b)
    elif model.div == "reciprocal":
        quotient = arithmetic("mul", a, arithmetic("div", f32(1), b))
    else:
        quotient = arithmetic("div", a, b)
    return _moved(model, quotient) if model.div_steps else quotient
