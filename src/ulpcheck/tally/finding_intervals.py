"""Where a finding occurs, in bounded memory and whatever the order of merging.

Inputs are counted per aligned cell of 2^shift, with the smallest shift that leaves at most MAX_CELLS. Joining across
the smallest gaps would depend on the order, so that is done only when the result is written.
"""

from bisect import bisect_right
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from ulpcheck.numbers.arrays import Columns, picked

MAX_CELLS = 4096
Words = NDArray[np.uint64]
# Columns. An input takes two, as do its results; with one argument, the first of the two is 0.
FIRST, LAST, RESULTS, COUNT = slice(0, 2), slice(2, 4), slice(4, 6), 6


def _pair(columns: Columns) -> list[Words]:
    padding = [np.zeros(len(columns[0]), np.uint64)] * (2 - len(columns))
    return padding + [column.astype(np.uint64) for column in columns]


def rows_of(first: Columns, last: Columns, results: Columns, counts: NDArray[np.integer]) -> Words:
    """`results` are those of the first inputs."""
    return np.stack([*_pair(first), *_pair(last), *_pair(results), counts.astype(np.uint64)], axis=1)


def same_cell(first: Columns, second: Columns, shift: int, width: int) -> NDArray[np.bool_]:
    """`width` is that of one argument; a pair counts as one number of twice that width."""
    same = np.ones(len(first[0]), bool)
    for place, (one, other) in enumerate(zip(first[::-1], second[::-1], strict=True)):
        if shift < (place + 1) * width:
            same &= (one ^ other) >> max(shift - place * width, 0) == 0
    return same


def rows_of_lanes(arguments: Columns, results: Columns, shift: int, width: int) -> Words:
    """A row for each ascending run of these inputs that lies in one cell."""
    earlier, later = tuple(column[:-1] for column in arguments), tuple(column[1:] for column in arguments)
    continues = same_cell(earlier, later, shift, width)
    if len(arguments) == 2:
        continues &= (later[0] > earlier[0]) | ((later[0] == earlier[0]) & (later[1] > earlier[1]))
    starts = np.flatnonzero(np.concatenate(((True,), ~continues)))
    stops = np.append(starts[1:], len(arguments[0]))
    return rows_of(picked(arguments, starts), picked(arguments, stops - 1), picked(results, starts), stops - starts)


def least_shift(count: int, known: "Sequence[Cells | None]") -> int:
    """A shift that the merged cells cannot be under, given `count` further inputs."""
    total = count + sum(cells.count for cells in known if cells)
    return max([((total - 1) // MAX_CELLS).bit_length(), *(cells.shift for cells in known if cells)])


@dataclass(frozen=True)
class Cells:
    width: int
    shift: int
    rows: Words  # Ascending, one for each cell.

    @staticmethod
    def of(width: int, shift: int, rows: Words) -> "Cells":
        """Each row must lie within one cell at `shift`; several may share it."""
        rows = rows[np.lexsort(rows[:, FIRST].T[::-1])]
        firsts = tuple(rows[:, FIRST].T)
        earlier, later = tuple(column[:-1] for column in firsts), tuple(column[1:] for column in firsts)
        while np.count_nonzero(new := ~same_cell(earlier, later, shift, width)) >= MAX_CELLS:
            shift += 1
        starts = np.flatnonzero(np.concatenate(([True], new)))
        merged = rows[starts]
        lasts = rows[np.lexsort(rows[:, LAST].T[::-1]), LAST]
        merged[:, LAST] = lasts[np.append(starts[1:], len(rows)) - 1]
        merged[:, COUNT] = np.add.reduceat(rows[:, COUNT], starts)
        return Cells(width, shift, merged)

    def __or__(self, other: "Cells | None") -> "Cells":
        if other is None:
            return self
        return Cells.of(self.width, max(self.shift, other.shift), np.concatenate([self.rows, other.rows]))

    @property
    def count(self) -> int:
        return int(self.rows[:, COUNT].sum())

    def _numbers(self, columns: slice) -> list[int]:
        return [high << self.width | low for high, low in self.rows[:, columns].tolist()]

    def outside(self, other: "Cells | None") -> "Cells":
        """The cells that do not begin between the first and last input of one of the other's."""
        if other is None:
            return self
        firsts, lasts = other._numbers(FIRST), other._numbers(LAST)
        rows = ((bisect_right(firsts, number) - 1, number) for number in self._numbers(FIRST))
        return Cells(self.width, self.shift, self.rows[[row < 0 or number > lasts[row] for row, number in rows]])

    def intervals(self, most: int = MAX_CELLS) -> list[tuple[int, int]]:
        """The first and last row of each interval: neighbours are joined, and then the smallest gaps."""
        firsts, lasts = self._numbers(FIRST), self._numbers(LAST)
        gaps = [(last - first, row) for row, (last, first) in enumerate(zip(lasts, firsts[1:], strict=False), 1)]
        starts = sorted(row for gap, row in sorted(gaps)[: most - 1] if gap < -1)
        return list(zip([0, *starts], [row - 1 for row in (*starts, len(firsts))], strict=True))

    def span(self, first_row: int, last_row: int) -> int:
        """How many inputs lie from one row's first to another's last."""
        (first_high, first_low), (last_high, last_low) = (
            self.rows[first_row, FIRST].tolist(),
            self.rows[last_row, LAST].tolist(),
        )
        return int(((last_high - first_high) << self.width) + last_low - first_low + 1)
