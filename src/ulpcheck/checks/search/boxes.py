"""Cuts the inputs of a search into boxes: aligned blocks of patterns, each within one binade of every argument.

An input's path says where it lies in its box: bit 0 tells which half, bit 1 which half of that, and so on. Two
arguments are halved in turn.
"""

from bisect import bisect_right
from collections.abc import Iterator, Sequence
from functools import cached_property
from math import prod
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ulpcheck.inputs.other_arguments import arguments_of
from ulpcheck.inputs.regions import Regions
from ulpcheck.inputs.sample import Strata, binade_strata, cut_at
from ulpcheck.inputs.search_seeds import SearchInputs
from ulpcheck.numbers.arrays import Columns

Point = tuple[int, ...]  # A pattern for each argument.
# Pairs of float64 have more bits than a path can hold. Their lowest bits are a hash of the others.
_LONGEST_PAIR_PATH = 62


class Side(NamedTuple):
    first: int
    bits: int  # It has 2^bits patterns.


class Box(NamedTuple):
    number: int
    sides: tuple[Side, ...]
    lengths: tuple[int, ...]  # How many of each side's bits, from the top, are in the path.

    def path(self, point: Point) -> int:
        parts = [
            int(f"{(bits - side.first) >> (side.bits - length):0{length}b}"[::-1], 2)
            for bits, side, length in zip(point, self.sides, self.lengths, strict=True)
        ]
        if len(parts) == 1:
            return parts[0]
        shared = min(self.lengths)
        # Read in base 4, binary digits move to every other place.
        first, second = (int(f"{part & (1 << shared) - 1:b}", 4) for part in parts)
        return first | second << 1 | (parts[0] | parts[1]) >> shared << 2 * shared

    def depth(self, zoom: int) -> int:
        """The number of halvings that makes every side 2^zoom times as short."""
        return sum(min(max(zoom, 0), length) for length in self.lengths)

    def zoom(self, depth: int) -> int:
        return max(depth // len(self.lengths), depth - sum(self.lengths) + max(self.lengths))


def _aligned(first: int, size: int) -> Iterator[Side]:
    while size:
        bits = min(size, first & -first or size).bit_length() - 1
        yield Side(first, bits)
        first, size = first + (1 << bits), size - (1 << bits)


def _lengths(sides: Sequence[Side]) -> tuple[int, ...]:
    if len(sides) == 1:
        return (sides[0].bits,)
    return tuple(
        min(side.bits, max(_LONGEST_PAIR_PATH // 2, _LONGEST_PAIR_PATH - other.bits))
        for side, other in zip(sides, sides[::-1], strict=True)
    )


class Boxes:
    """Numbered in the order of their patterns."""

    def __init__(self, strata: Sequence[Strata]) -> None:
        self._sides = [[side for first, size, _ in each for side in _aligned(first, size)] for each in strata]
        self._firsts = [[side.first for side in sides] for sides in self._sides]
        self._made: dict[int, Box] = {}
        self.count = prod(map(len, self._sides))

    def __getitem__(self, number: int) -> Box:
        if number not in self._made:
            places = divmod(number, len(self._sides[1])) if len(self._sides) == 2 else (number,)
            sides = tuple(sides[place] for sides, place in zip(self._sides, places, strict=True))
            self._made[number] = Box(number, sides, _lengths(sides))
        return self._made[number]

    def number_of(self, point: Point) -> int | None:
        """None if the point is outside the range."""
        number = 0
        for bits, sides, firsts in zip(point, self._sides, self._firsts, strict=True):
            place = bisect_right(firsts, bits) - 1
            if place < 0 or (bits - firsts[place]) >> sides[place].bits:
                return None
            number = number * len(sides) + place
        return number

    def around(self, point: Point) -> Box:
        number = self.number_of(point)
        assert number is not None
        return self[number]

    @cached_property
    def _first_arrays(self) -> list[NDArray[np.uint64]]:
        return [np.array(firsts, np.uint64) for firsts in self._firsts]

    def numbers_of(self, arguments: Columns) -> NDArray[np.int64]:
        """For inputs within the range."""
        numbers = np.zeros(len(arguments[0]), np.int64)
        for column, firsts in zip(arguments, self._first_arrays, strict=True):
            numbers = numbers * len(firsts) + firsts.searchsorted(column.astype(np.uint64), "right") - 1
        return numbers


def boxes_of(inputs: SearchInputs) -> Boxes:
    """The boxes of pairs are also cut where regions meet, as a batch of pairs must be."""
    if len(inputs.extents) == 1:
        return Boxes([binade_strata(inputs.extents[0])])
    rules = inputs.rules[0]
    arguments = arguments_of(rules.real_output.key, inputs.extents, rules.result)
    sides = zip(arguments, Regions(inputs.formats).firsts, strict=True)
    return Boxes(
        [cut_at(own.extent, [*edges.tolist(), *(first for first, *_ in own.strata())]) for own, edges in sides]
    )
