"""Lays a result's regions along the input axis, or over the plane of two arguments, for any kind of chart."""

import math
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from functools import lru_cache
from itertools import product
from typing import NamedTuple

from ulpcheck.formats import FORMATS, Format, IntegerFormat
from ulpcheck.reports.numbers import arguments
from ulpcheck.result import Region, Result


# The checks of a suite have the same few hundred regions, so places are worked out once.
@lru_cache(1 << 14)
def _position(format_name: str, pattern: str) -> float:
    """In binades from zero, with the sign. NaNs lie with the infinity of their sign."""
    format, bits = FORMATS[format_name], int(pattern, 16)
    if isinstance(format, IntegerFormat):
        return math.copysign(math.log2(1 + abs(format.decode(bits))), format.decode(bits))
    return max(-format.max_bits - 1, min(format.ordinal(bits), format.max_bits + 1)) / (1 << format.mantissa_bits)


@lru_cache(1 << 14)
def _span(axis: "Axis", first: str, last: str, cells: int) -> range:
    """The cells whose middles the interval covers; where there is none, the cell that it lies in."""
    if axis.high == axis.low:
        return range(cells)
    start, stop = sorted((axis.fraction(first) * cells, axis.fraction(last) * cells))
    middle = min(int((start + stop) / 2), cells - 1)
    return range(round(start), round(stop)) or range(middle, middle + 1)


class Axis(NamedTuple):
    """Gives each binade the same length."""

    format_name: str
    low: float
    high: float

    @property
    def format(self) -> Format:
        return FORMATS[self.format_name]

    def fraction(self, pattern: str) -> float:
        offset = _position(self.format_name, pattern) - self.low
        return min(max(offset / (self.high - self.low), 0.0), 1.0) if self.high > self.low else 0.5

    def cell(self, pattern: str, cells: int) -> int:
        return min(int(self.fraction(pattern) * cells), cells - 1)

    def extent(self, regions: list[Region], argument: int) -> tuple[str, str]:
        """The lowest and highest value of one argument in the regions, spelled."""
        corners = (arguments(corner)[argument] for region in regions for corner in (region.first, region.last))
        positions = [_position(self.format_name, corner) for corner in corners]
        return self.label(min(positions), 3), self.label(max(positions), 3)

    def label(self, position: float, digits: int) -> str:
        length = self.high - self.low
        return f"{self.value(position) + 0.0:.{digits if length > 16 else 4 if length > 0.01 else 9}g}"

    def value(self, position: float) -> float:
        if isinstance(self.format, IntegerFormat):
            return math.copysign(2 ** abs(position) - 1, position)
        largest = self.format.max_bits + self.format.has_infinity
        ordinal = max(-largest, min(round(position * (1 << self.format.mantissa_bits)), largest))
        return self.format.decode(self.format.from_ordinal(ordinal))

    def ticks(self) -> list[tuple[float, str]]:
        """Fractions along the axis and their labels, the most useful first."""
        length = self.high - self.low
        one = 1 if isinstance(self.format, IntegerFormat) else self.format.bias
        landmarks = [position for position in (0, one, -one) if self.low < position < self.high]
        between = [self.low + length * eighths / 8 for eighths in (4, 2, 6, 1, 3, 5, 7)]
        positions = [self.low, self.high, *landmarks, *(map(round, between) if length > 16 else between)]
        labels = {self.label(position, 2): position for position in reversed(positions)}
        ordered = sorted(labels.items(), key=lambda item: positions.index(item[1]))
        return [((position - self.low) / length if length else 0.5, label) for label, position in ordered]


def axes(result: Result) -> list[Axis]:
    """One for each argument; none if the result has no regions."""
    corners = [arguments(corner) for region in result.by_binade for corner in (region.first, region.last)]
    positions = [[_position(result.format, pattern) for pattern in column] for column in zip(*corners, strict=False)]
    return [Axis(result.format, min(each), max(each)) for each in positions]


@dataclass(slots=True)
class Cell:
    """The regions that share one mark of a chart, and their figures together."""

    regions: list[Region]
    max_ulp: float | None = None
    misrounded: int = 0
    over_limit: int = 0
    wrong_class: int = 0

    def add(self, region: Region) -> None:
        self.regions.append(region)
        if self.max_ulp is None or (region.max_ulp or 0) > self.max_ulp:
            self.max_ulp = region.max_ulp
        self.misrounded += region.misrounded
        self.over_limit += region.over_limit
        self.wrong_class += region.wrong_class

    @property
    def fails(self) -> bool:
        return bool(self.over_limit or self.wrong_class)


def cells(regions: Iterable[Region], along: list[Axis], sizes: tuple[int, ...]) -> dict[tuple[int, ...], Cell]:
    """The occupied cells of a grid. Every region is in at least one, so none is lost to the resolution."""
    grid: defaultdict[tuple[int, ...], Cell] = defaultdict(lambda: Cell([]))
    for region in regions:
        for index in product(*map(_span, along, arguments(region.first), arguments(region.last), sizes)):
            grid[index].add(region)
    return dict(grid)


@dataclass(frozen=True)
class Scale:
    """Maps errors to heights from 0 to 1: linear, or logarithmic where large ones would hide the rest."""

    top: float

    @property
    def logarithmic(self) -> bool:
        return self.top > 16

    def height(self, ulp: float) -> float:
        if self.logarithmic:  # Twice over for the very largest, or an error of 2^1000 would flatten one of 1000.
            once = [math.log2(1 + 2 * each) for each in (min(ulp, self.top), self.top)]
            return math.log1p(once[0]) / math.log1p(once[1]) if self.top > 2**32 else once[0] / once[1]
        return min(ulp / self.top, 1.0)


def largest_error(result: Result) -> float:
    """At least half an ULP, so that a correctly rounded routine is drawn as such."""
    return max(0.5, result.max_ulp or 0, *(region.max_ulp or 0 for region in result.by_binade))


def bar_length(count: int, largest: int) -> float:
    """From 0 to 1, logarithmic, so that 3 among 4 billion can be seen."""
    return math.log1p(count) / math.log1p(largest) if count else 0.0
