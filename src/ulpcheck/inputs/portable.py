"""Lane arithmetic for building inputs. It uses only IEEE's basic operations, so every machine gives the same bits."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ulpcheck.inputs.base import SCRAMBLING, STEP, stream_of
from ulpcheck.kernels import ops
from ulpcheck.kernels.columns import edges_of
from ulpcheck.kernels.cpu.columns import CPU
from ulpcheck.kernels.graph import Value, f32, f64, i32, i64, u32, u64
from ulpcheck.kernels.program import Program
from ulpcheck.numbers.formats import F32, F64, Format, IntegerFormat

Reals = NDArray[np.float64]

_LN2 = 0.6931471805599453
_ROOT_HALF = 0.7071067811865476
_MOST_THROWS = 8  # For one argument, after that which chooses its way.


def scrambled_lanes(counter: Value, stream: Value) -> Value:
    """`base.scrambled`, given its seed's `stream_of`."""
    state = counter * STEP + stream
    for shift, factor in SCRAMBLING:
        state = (state ^ state >> shift) * factor
    return state ^ state >> 31


def remainder(word: Value, size: Value) -> Value:
    """Division is slow, and most sizes are powers of two. A size of 0 stands for 2^64."""
    return ops.when(size & size - 1 != 0, lambda: [ops.divided(word, size)[1]], [word & size - 1])[0]


def _power_of_two(exponent: Value) -> Value:
    return (u64(exponent + F64.bias) << F64.mantissa_bits).view(f64)


def ldexp(x: Value, exponent: Value) -> Value:
    """For exponents within +-1990. Where the first product rounds, the second gives zero or infinity all the same."""
    first = ops.where(exponent > F64.emax, F64.emax, ops.where(exponent < F64.emin, i32(F64.emin + F64.precision), 0))
    return x * _power_of_two(first) * _power_of_two(exponent - first)


def _frexp(size: Value) -> tuple[Value, Value]:
    tiny, ordinary = size < 2.0**F64.emin, (size > 0) & (size < math.inf)
    bits = ops.where(tiny, size * 2.0**64, size).view(u64)
    exponent = i32(bits >> F64.mantissa_bits) - ops.where(tiny, F64.bias + 63, i32(F64.bias - 1))
    mantissa = (bits & (1 << F64.mantissa_bits) - 1 | F64.encode(0.5)).view(f64)
    return ops.where(ordinary, mantissa, size), ops.where(ordinary, exponent, 0)


def _clipped(x: Value, low: float, high: float) -> Value:
    return ops.where(ops.is_nan(x), 0.0, ops.clamp(x, low, high))


def log2(x: Value) -> Value:
    """Of |x|, to about 2^-48 of the result, by the series of atanh."""
    mantissa, exponent = _frexp(abs(x))
    low = mantissa < _ROOT_HALF
    mantissa = ops.where(low, mantissa + mantissa, mantissa)
    ratio = (mantissa - 1) / (mantissa + 1)
    square, series = ratio * ratio, f64(0.0)
    for odd in range(17, 0, -2):
        series = series * square + 1 / odd
    return f64(ops.where(low, exponent - 1, exponent)) + ratio * series * (2 / _LN2)


def exp2(x: Value) -> Value:
    """To about 2^-48, by Taylor's series."""
    x = _clipped(x, -1100, 1100)
    whole = ops.rint(x)
    reduced, series = (x - whole) * _LN2, f64(1.0)
    for order in range(12, 0, -1):
        series = series * (reduced / order) + 1
    return ldexp(series, i32(whole))


def pattern_near(x: Value, format: Format) -> Value:
    """The pattern of a neighbour in the format, as u64. In a format of 16 bits or fewer, it is the outer one."""
    if isinstance(format, IntegerFormat):
        return u64(i64(i32(ops.floor(_clipped(x, -(2.0**31), 2.0**31 - 1))))) & (1 << format.width) - 1
    x = ops.where(ops.is_nan(x), math.inf, x)  # The sign of a computed NaN depends on the processor.
    if format in (F32, F64):
        return u64(f32(x).view(u32)) if format == F32 else x.view(u64)
    dropped, lowest = F64.mantissa_bits - format.mantissa_bits, F64.bias - format.bias << format.mantissa_bits
    normal = (abs(x).view(u64) + ((1 << dropped) - 1) >> dropped) - lowest
    subnormal = u64(i32(ops.ceil(abs(x) * 2.0 ** (format.mantissa_bits - format.emin)))) if format.has_zero else 0
    magnitude = ops.minimum(ops.where(abs(x) < 2.0**format.emin, subnormal, normal), format.max_bits + 1)
    return ops.where(x < 0, magnitude | format.sign_bit, magnitude)


def _applied(program: Program, row: Sequence[Value], function: Callable[..., Value], *settings: object) -> list[Value]:
    return [function(program.load("values", f64), *settings).view(u64)]


def applied(function: Callable[..., Value], values: Reals, *settings: object) -> NDArray[Any]:
    """The 64 bits that one of these functions gives for each value of an array."""
    edges, column = edges_of([len(values)]), np.ascontiguousarray(values, np.float64)
    words: NDArray[Any] = CPU.map(_applied, (function, *settings), edges, (), values=column)[0]
    return words


def dice_streams(seed: int) -> list[int]:
    """For the throw that chooses a way, and then for each throw of that way."""
    first = (seed << 8) + 1
    return [stream_of(each % (2**64 - 59)) for each in (first, *((first << 8) + 1 + n for n in range(_MOST_THROWS)))]


class Dice:
    """Random numbers for a lane's counter. Every call gives that of the next stream."""

    def __init__(self, counter: Value, streams: Sequence[Value]) -> None:
        self._counter, self._streams = counter, iter(streams)

    def bits(self) -> Value:
        return scrambled_lanes(self._counter, next(self._streams))

    def between(self, low: float, high: float) -> Value:
        return f64(i64(self.bits() >> 11)) * ((high - low) * 2.0**-53) + low

    def below(self, count: int) -> Value:
        return i32(ops.wide_product(ops.high_word(self.bits()), count) >> 32)

    def sign(self) -> Value:
        return 1.0 - 2.0 * f64(self.below(2))

    def scale(self, lowest: int, highest: int) -> Value:
        """From 2^lowest to 2^highest, with every binade as likely."""
        return ldexp(self.between(1, 2), self.below(highest - lowest) + lowest)
