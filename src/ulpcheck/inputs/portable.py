"""Arithmetic for building inputs. It uses only IEEE's basic operations, so every machine gives the same bits."""

import numpy as np
from numpy.typing import NDArray

from ulpcheck.inputs.base import scrambled
from ulpcheck.numbers.arrays import bits_dtype, value_table
from ulpcheck.numbers.formats import F32, F64, Format, IntegerFormat

Reals = NDArray[np.float64]
Words = NDArray[np.uint64]

_LN2 = 0.6931471805599453
_ROOT_HALF = 0.7071067811865476


def log2(x: Reals) -> Reals:
    """Of |x|, to about 2^-48 of the result, by the series of atanh."""
    mantissa, exponent = np.frexp(np.abs(x))
    low = mantissa < _ROOT_HALF
    mantissa = mantissa + mantissa * low
    ratio = (mantissa - 1) / (mantissa + 1)
    square, series = ratio * ratio, np.zeros_like(x)
    for odd in range(17, 0, -2):
        series *= square
        series += 1 / odd
    result: Reals = (exponent - low) + ratio * series * (2 / _LN2)
    return result


def exp2(x: Reals) -> Reals:
    """To about 2^-48, by Taylor's series."""
    x = np.clip(np.nan_to_num(x), -1100, 1100)
    whole = np.rint(x)
    reduced, series = (x - whole) * _LN2, np.ones_like(x)
    for order in range(12, 0, -1):
        series *= reduced / order
        series += 1
    result: Reals = np.ldexp(series, whole.astype(np.int32))
    return result


def patterns_near(values: Reals, format: Format) -> Words:
    """For each value, the pattern of a neighbour in the format."""
    if isinstance(format, IntegerFormat):
        whole = np.floor(np.clip(np.nan_to_num(values), -(2.0**31), 2.0**31 - 1)).astype(np.int64)
        return whole.view(np.uint64) & np.uint64((1 << format.width) - 1)
    if format in (F32, F64):
        with np.errstate(over="ignore", invalid="ignore"):
            # The sign of a computed NaN depends on the processor.
            narrowed = np.where(np.isnan(values), np.inf, values).astype(f"f{format.width // 8}")
        return narrowed.view(bits_dtype(format)).astype(np.uint64)
    magnitudes = value_table(format)[: format.max_bits + 1].searchsorted(np.abs(values)).astype(np.uint64)
    patterns: Words = magnitudes | (values < 0) * np.uint64(format.sign_bit)
    return patterns


class Dice:
    """A stream of random numbers for each counter. Every call gives the next number of each stream."""

    def __init__(self, counters: Words, seed: int) -> None:
        self._counters, self._seed = counters, seed << 8

    def bits(self) -> Words:
        self._seed += 1
        return scrambled(self._counters, self._seed % (2**64 - 59))

    def between(self, low: float, high: float) -> Reals:
        return (self.bits() >> np.uint64(11)).astype(np.int64) * ((high - low) * 2.0**-53) + low

    def below(self, count: int) -> NDArray[np.int32]:
        return ((self.bits() >> np.uint64(32)) * np.uint64(count) >> np.uint64(32)).astype(np.int32)

    def sign(self) -> Reals:
        return 1.0 - 2.0 * self.below(2)

    def scale(self, lowest: int, highest: int) -> Reals:
        """From 2^lowest to 2^highest, with every binade as likely."""
        return np.ldexp(self.between(1, 2), self.below(highest - lowest) + lowest)

    def of(self, chosen: NDArray[np.intp]) -> "Dice":
        """Dice for some of the counters."""
        return Dice(self._counters[chosen], self._seed)
