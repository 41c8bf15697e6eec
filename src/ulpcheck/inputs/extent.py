"""Extents: the bit patterns that one argument may take, either all of a format's or those in a closed interval."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from fractions import Fraction
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ulpcheck.kernels.graph import Value
from ulpcheck.kernels.ops import where
from ulpcheck.numbers.arrays import Bits, Columns
from ulpcheck.numbers.formats import FloatFormat, Format, IntegerFormat
from ulpcheck.numbers.numerals import Interval, Pattern, parse_bits, parse_number, parse_value
from ulpcheck.support.errors import UsageError


@dataclass(frozen=True)
class Extent:
    format: Format
    runs: tuple[tuple[int, int], ...]  # The first and last of each run of consecutive patterns, ascending.
    ends: tuple[int, int] | None = None  # The patterns of the lowest and the highest value, if it is an interval.

    @property
    def size(self) -> int:
        return sum(last - first + 1 for first, last in self.runs)

    def holds(self, bits: Bits) -> NDArray[np.bool_]:
        inside = np.zeros(len(bits), bool)
        for first, last in self.runs:
            inside |= (bits >= first) & (bits <= last)
        return inside

    def nth(self, indices: NDArray[np.uint64]) -> NDArray[np.uint64]:
        """The patterns at these positions in ascending order."""
        patterns, before = indices.copy(), 0
        for first, last in self.runs:
            patterns = np.where(indices >= before, indices + np.uint64(first - before), patterns)
            before += last - first + 1
        return patterns

    @property
    def row(self) -> tuple[int, ...]:
        """For a `LaneExtent`."""
        return *self.runs[0], *self.runs[-1], self.size


class LaneExtent(NamedTuple):
    """An extent as a lane program sees it. It has two runs, or the same one twice."""

    first: Value
    last: Value
    later_first: Value
    later_last: Value
    size: Value  # Modulo 2^64.

    def holds(self, pattern: Value) -> Value:
        earlier = pattern - self.first <= self.last - self.first
        return earlier | (pattern - self.later_first <= self.later_last - self.later_first)

    def nth(self, index: Value) -> Value:
        return index + where(index <= self.last - self.first, self.first, self._later_shift)

    def position(self, pattern: Value) -> Value:
        """The inverse of `nth`."""
        return pattern - where(pattern <= self.last, self.first, self._later_shift)

    @property
    def _later_shift(self) -> Value:
        return self.later_last + 1 - self.size


def within(extents: Sequence[Extent], arguments: Columns) -> NDArray[np.bool_]:
    """Which inputs have every argument in its extent."""
    masks = [extent.holds(column) for extent, column in zip(extents, arguments, strict=True)]
    inside: NDArray[np.bool_] = np.logical_and.reduce(masks)
    return inside


def value_bounds(interval: Interval, format: Format) -> tuple[Fraction | float, Fraction | float]:
    def value(text: str) -> Fraction | float:
        if isinstance(format, IntegerFormat) and isinstance(parse_number(text), Pattern):
            return Fraction(format.decode(parse_bits(text, format)))
        return parse_value(text, format)

    low, high = map(value, interval)
    if low != low or high != high:
        raise UsageError(f"the range {' '.join(interval)} has a NaN for an end")
    if low > high:
        raise UsageError(f"the range {' '.join(interval)} is empty: its lower end is above its upper end")
    return low, high


def _ordinal_at_least(value: Fraction | float, format: FloatFormat) -> int:
    """The ordinal of the lowest value that is not below `value`, as if the format were signed."""
    top = format.max_bits + format.has_infinity
    if isinstance(value, float) and math.isinf(value):
        return format.max_bits + 1 if value > 0 else -top
    if value < 0 and not format.signed:
        return 0
    magnitude = format.rounded_magnitude(Fraction(value), "up")
    return min(magnitude, format.max_bits + 1) if value >= 0 else -min(magnitude, format.max_bits)


def _ordinal_at_most(value: Fraction | float, format: FloatFormat) -> int:
    above = _ordinal_at_least(value, format)
    exists = -format.max_bits - format.has_infinity <= above <= format.max_bits + format.has_infinity
    return above if exists and format.decode(format.from_ordinal(above)) == value else above - 1


def extent_of(format: Format, interval: Interval | None = None) -> Extent:
    if interval is None:
        return Extent(format, ((0, (1 << format.width) - 1),))
    low, high = value_bounds(interval, format)
    if isinstance(format, IntegerFormat):
        least = -(1 << format.width - 1) * format.signed
        first = math.ceil(min(max(low, least), 2**65))
        last = math.floor(max(min(high, least + (1 << format.width) - 1), -(2**65)))
    else:
        first, last = _ordinal_at_least(low, format), _ordinal_at_most(high, format)
        first = first if format.signed else max(first, 0)
    if first > last:
        raise UsageError(f"the range {' '.join(interval)} is empty: it holds no {format.name} value")
    if not format.signed:
        return Extent(format, ((first, last),), (first, last))
    positive = [(max(first, 0), last)] if last >= 0 else []
    if isinstance(format, IntegerFormat):
        negative = [(format.encode(first), format.encode(min(last, -1)))] if first < 0 else []
        return Extent(format, (*positive, *negative), (format.encode(first), format.encode(last)))
    # Both zeros have the ordinal 0.
    negative = [(format.sign_bit | max(-last, 0), format.sign_bit | -first)] if first <= 0 else []
    return Extent(format, (*positive, *negative), (format.from_ordinal(first), format.from_ordinal(last)))
