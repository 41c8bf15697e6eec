"""Lays an error profile out along two axes, for any kind of chart."""

import math
import statistics
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import accumulate, pairwise
from typing import NamedTuple

import numpy as np

from ulpcheck.numbers.formats import FORMATS, FloatFormat, Format
from ulpcheck.records.result import IN_ULPS, ProfileCell, Result
from ulpcheck.records.variation import is_varying
from ulpcheck.reports import numbers

_LINEAR_RATIO = 64  # Of the ends of a range of "a few binades".
_STILL_SHARE = 0.1  # Of the axis, for all the stretches where the error does not vary.
_EMPHASIS = 3.0  # Errors larger than the usual get up to so many times as much room.
_LOGARITHMIC_RATIO, _MOST_DECADES = 32, 6
_LIMIT_IN_SIGHT = 8  # Times the largest error.


def ordinal_of(format: Format, pattern: str) -> int:
    """Counts values from zero, with the sign. NaNs lie with the last value of their sign."""
    if not isinstance(format, FloatFormat):
        return format.decode(format.from_hex(pattern))
    largest, ordinal = format.max_bits + format.has_infinity, format.ordinal(format.from_hex(pattern))
    return largest if ordinal > largest else -largest if ordinal < -largest else ordinal


def simplest_between(low: float, high: float) -> float:
    """The number with the fewest digits. Of several powers of ten, one near the middle."""
    if low <= 0 <= high:
        return 0.0
    if high < 0:
        return -simplest_between(-high, -low)
    middle = math.sqrt(low) * math.sqrt(high)
    power = 1.0 if low <= 1 <= high else float(f"1e{round(math.log10(middle))}")
    candidates = power, *(float(f"{middle:.{digits}e}") for digits in range(17))
    return next((each for each in candidates if low <= each <= high), low)


def label(value: float, digits: int = 17) -> str:
    text = repr(float(f"{value + 0.0:.{digits}g}")).removesuffix(".0")
    short = f"{value:.{len(text.strip('-0')) - 1}e}" if text.strip("-").isdigit() and abs(value) >= 1e5 else text
    return min(text, short.replace("e+0", "e"), key=len).replace("e+", "e").replace("e-0", "e-")


class InputAxis:
    """Gives each stretch between two ordinals its share of the length."""

    def __init__(self, format: Format, knots: Sequence[int], widths: Sequence[float]) -> None:
        self.format, self._knots, total = format, knots, sum(widths)
        self._fractions = [0.0, *(each / total for each in accumulate(widths))]

    def fraction(self, ordinal: float) -> float:
        at = bisect_right(self._knots, ordinal, 1, len(self._knots) - 1)
        (start, stop), (left, right) = self._knots[at - 1 : at + 1], self._fractions[at - 1 : at + 1]
        fraction = left + (right - left) * ((ordinal - start) / (stop - start))
        return 0.0 if fraction < 0 else 1.0 if fraction > 1 else fraction

    def span(self, first: str, last: str) -> tuple[float, float]:
        low, high = sorted((ordinal_of(self.format, first), ordinal_of(self.format, last)))
        return self.fraction(low), self.fraction(high + 1)

    def _value_at(self, fraction: float) -> float:
        at = bisect_right(self._fractions, fraction, 1, len(self._knots) - 1)
        (start, stop), (left, right) = self._knots[at - 1 : at + 1], self._fractions[at - 1 : at + 1]
        share = min(max((fraction - left) / (right - left), 0.0), 1.0) if right > left else 0.0
        return value_of(self.format, min(start + int(share * (stop - start)), self._knots[-1] - 1))

    def _place_of(self, value: float) -> float:
        if isinstance(self.format, FloatFormat):
            return self.fraction(self.format.ordinal(self.format.encode(value, overflow="saturate")) + 0.5)
        return self.fraction(value + 0.5)

    def ticks(self) -> list[tuple[float, str]]:
        """Fractions along the axis and their labels, the most useful first."""
        low, high = self._value_at(0), self._value_at(1)
        closeness = max(abs(low), abs(high)) / (high - low) if math.isfinite(high - low) and high > low else 1
        digits = 3 + max(math.ceil(math.log10(closeness)), 0) if high > low else 9
        ticks = {label(high, digits): 1.0, label(low, digits): 0.0}
        marks = [0.0] * (low < 0 < high)
        for eighths in (4, 2, 6, 1, 3, 5, 7):
            ends = [self._value_at(eighths / 8 + side / 20) for side in (-1, 1)]
            marks += [simplest_between(*ends)] if all(map(math.isfinite, ends)) else []
        for value in marks:
            ticks.setdefault(label(value, max(digits + 1, 4)), self._place_of(value))
        return [(fraction, text) for text, fraction in ticks.items()]


def pattern_of(format: Format, ordinal: int) -> str:
    return format.hex(format.from_ordinal(ordinal) if isinstance(format, FloatFormat) else format.encode(ordinal))


def value_of(format: Format, ordinal: int) -> float:
    return format.decode(format.from_ordinal(ordinal)) if isinstance(format, FloatFormat) else ordinal


class ErrorAxis(NamedTuple):
    """Linear; or with a `unit`, linear near zero and logarithmic beyond."""

    low: float
    high: float
    unit: float | None

    def _warped(self, error: float) -> float:
        return error if self.unit is None else math.asinh(error / self.unit)

    def height(self, error: float) -> float:
        """From 0 to 1, with a margin at each end."""
        low, high = self._warped(self.low), self._warped(self.high)
        return 0.04 + 0.92 * min(max((self._warped(error) - low) / (high - low), 0.0), 1.0)

    def ticks(self, gap: float) -> list[tuple[float, str]]:
        """Heights and labels, at least `gap` apart."""
        if self.unit is None:
            least = max((self.high - self.low) * gap / 0.92, 1e-320)
            steps = (float(f"{digit}e{math.floor(math.log10(least))}") for digit in (1, 2, 2.5, 5, 10, 20))
            step = next(step for step in steps if step >= least)
            sizes = [step * count for count in range(1, 12)]
        else:
            sizes = [float(f"1e{power}") for power in range(math.ceil(math.log10(self.unit)), 302)]
        ticks = [(self.height(0), "0")]
        for error in (sign * size for size in sizes for sign in (1, -1)):
            is_shown = self.low * 1.001 <= error <= self.high * 1.001
            if is_shown and all(abs(self.height(error) - at) >= gap * 0.99 for at, _ in ticks):
                ticks.append((self.height(error), label(error, 3)))
        return ticks


def cells_of(result: Result) -> list[ProfileCell]:
    """A result of the first release has only the size of each binade's error, which is then drawn from 0 up."""
    if result.profile is not None:
        return result.profile
    format, cells = FORMATS[numbers.format_of_argument(result.format, 0)], []
    for region in result.by_binade:
        if isinstance(region.first, str) and isinstance(region.last, str) and region.max_ulp is not None:
            ends = sorted((region.first, region.last), key=lambda end: ordinal_of(format, end))
            cells.append(ProfileCell(ends[0], ends[1], region.inputs, 0.0, math.nan, region.max_ulp))
    return sorted(cells, key=lambda cell: ordinal_of(format, cell.first))


def joined(cells: Sequence[ProfileCell]) -> ProfileCell:
    count = sum(cell.count for cell in cells)
    mean = float(f"{sum(cell.mean * (cell.count / max(count, 1)) for cell in cells):.6g}")
    return ProfileCell(
        cells[0].first, cells[-1].last, count, min(c.low for c in cells), mean, max(c.high for c in cells)
    )


def fewer_cells(profile: list[ProfileCell] | None, least: int = 512) -> list[ProfileCell] | None:
    """Joins neighbours, so that a suite stays small."""
    if not profile or (step := len(profile) // least) < 2:
        return profile
    return [joined(profile[start : start + step]) for start in range(0, len(profile), step)]


def _within(span: tuple[float, float], columns: int) -> range:
    """The columns whose middles it covers; where there is none, the column that it lies in."""
    start, stop = (end * columns for end in span)
    middle = min(int((start + stop) / 2), columns - 1)
    return range(round(start), round(stop)) or range(middle, middle + 1)


class Plot:
    """`earlier` is a result of the same inputs, in the same measure, to draw behind."""

    def __init__(self, result: Result, earlier: Result | None = None) -> None:
        self.result, self.format = result, FORMATS[numbers.format_of_argument(result.format, 0)]
        self.cells, self.earlier = cells_of(result), [] if earlier is None else cells_of(earlier)
        self.is_signed = result.profile is not None
        self.has_negatives = self.is_signed and result.measure != "norm"
        failing = (each for each in result.findings if each.fails or each.kind == "wrong-class")
        self.faults = [
            (first, last)
            for each in failing
            for first, last in each.intervals
            if isinstance(first, str) and isinstance(last, str)
        ]
        if self.cells or self.faults:
            self.across, self.up = self._input_axis(), self._error_axis()

    def _weights(self, cells: Sequence[ProfileCell]) -> list[float]:
        """How much room each cell deserves for its length. 0 where the error does not vary."""
        rounded_to = FORMATS[self.result.result_format]
        if not cells or not self.is_signed or not isinstance(rounded_to, FloatFormat):
            return [1.0] * len(cells)
        low, mean, high = np.nan_to_num([(cell.low, cell.mean, cell.high) for cell in cells]).T
        varies, peaks = is_varying(low, mean, high, self.result.measure, rounded_to.precision), np.maximum(-low, high)
        quartile = np.sort(peaks[varies])[varies.sum() // 4] if varies.any() else 0.0
        usual = max(quartile, peaks.max() * 2.0**-1000, 1e-323)
        return list((varies * np.minimum(np.maximum(peaks / usual, 1) ** 0.5, _EMPHASIS)).tolist())

    def _stretches(self, cells: Sequence[ProfileCell], low: int, high: int) -> Iterator[tuple[int, float]]:
        """Where each begins, and its weight. A long gap between cells is a stretch too."""
        binade, reached = 1 << getattr(self.format, "mantissa_bits", 64), low
        yield low, 0.0
        for cell, weight in zip(cells, self._weights(cells), strict=True):
            first = min(max(ordinal_of(self.format, cell.first), low), high)
            if first - reached > 2 * binade:
                yield reached, 0.0
            yield first, weight
            reached = min(max(ordinal_of(self.format, cell.last) + 1, low), high)
        if high - reached > 2 * binade:
            yield reached, 0.0

    def _input_axis(self) -> InputAxis:
        format, asked = self.format, self.result.coverage.range[0] if self.result.coverage.range else []
        seen = [end for cell in self.cells[:1] + self.cells[-1:] for end in (cell.first, cell.last)]
        ends = [ordinal_of(format, end) for end in asked or [*seen, *(end for each in self.faults for end in each)]]
        low, high = min(ends), max(ends)
        # Each of two profiles has its own short cells, so the one with the larger errors decides.
        cells = max(self.cells, self.earlier, key=lambda own: max((max(-c.low, c.high) for c in own), default=-1))
        stretches = dict(sorted(self._stretches(cells, low, high), key=lambda each: each[0]))
        knots, (least, most) = [*stretches, high + 1], (value_of(format, end) for end in (low, high))
        is_drawn_by_value = self.result.options.get("distribution", "binades") not in ("binades", "listed")
        smaller, larger = sorted((abs(least), abs(most)))
        is_short = (least > 0 or most < 0) and larger <= _LINEAR_RATIO * smaller
        if math.isfinite(most - least) and most > least and (is_drawn_by_value or is_short):
            values = [value_of(format, min(knot, high)) for knot in knots]
            widths = [later - earlier for earlier, later in pairwise(values)]
            widths[-1] += most - value_of(format, high - 1)
            return InputAxis(format, knots, [width / (most - least) for width in widths])
        lengths, weights = (
            np.array([float(stop - start) for start, stop in pairwise(knots)]),
            np.array([*stretches.values()]),
        )
        still = min(lengths @ weights * _STILL_SHARE / (1 - _STILL_SHARE) / max(lengths @ (weights == 0), 1), 1) or 1
        return InputAxis(format, knots, (lengths * np.where(weights, weights, still)).tolist())

    def _error_axis(self) -> ErrorAxis:
        cells, result = self.cells + self.earlier, self.result
        low, high = min([0.0, *(cell.low for cell in cells)]), max([0.0, *(cell.high for cell in cells)])
        top, in_ulps = max(-low, high), result.measure in IN_ULPS
        if (limit := self.limit) is not None:
            high, low = max(high, limit), min(low, -limit * self.has_negatives)
        if in_ulps:  # So that a correctly rounded routine is drawn as such.
            low, high = min(low, -0.5 * self.has_negatives), max(high, 0.5)
        peaks = [max(-cell.low, cell.high) for cell, weight in zip(cells, self._weights(cells), strict=True) if weight]
        unit = 0.5 if in_ulps else max(statistics.median(peaks or [top]), top * 10.0**-_MOST_DECADES)
        return ErrorAxis(low, high if high > low else 1.0, unit if top > _LOGARITHMIC_RATIO * unit > 0 else None)

    @cached_property
    def limit(self) -> float | None:
        """The line to draw, unless it is so far off that it would flatten the errors."""
        result, top = self.result, max((max(-cell.low, cell.high) for cell in self.cells), default=0.0)
        line = result.limit_line
        return (
            line if line is not None and line <= _LIMIT_IN_SIGHT * max(top, 0.5 * (result.measure in IN_ULPS)) else None
        )

    def columns(self, cells: Sequence[ProfileCell], count: int) -> list[ProfileCell | None]:
        """Every cell is in at least one, so none is lost to the resolution."""
        members: list[list[ProfileCell]] = [[] for _ in range(count)]
        for cell in cells:
            for column in _within(self.across.span(cell.first, cell.last), count):
                members[column].append(cell)
        return [joined(own) if own else None for own in members]

    def failing_columns(self, count: int) -> list[bool]:
        failing = {column for fault in self.faults for column in _within(self.across.span(*fault), count)}
        return [column in failing for column in range(count)]

    def place_of(self, pattern: str) -> float:
        return sum(self.across.span(pattern, pattern)) / 2
