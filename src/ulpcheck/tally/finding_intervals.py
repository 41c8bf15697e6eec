"""Where a finding occurs, in bounded memory and whatever the order of merging.

An input counts as one number, made of its arguments' patterns. Inputs are counted in aligned cells of 2^shift numbers,
with the smallest shift that leaves at most MAX_CELLS. Joining cells into intervals across the smallest gaps would
depend on the order of merging, so that is done only when the result is written.
"""

from bisect import bisect_right
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import reduce
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ulpcheck.numbers.arrays import Columns, picked
from ulpcheck.numbers.formats import Format

MAX_CELLS = 4096
MAX_INTERVALS = 256  # In a result.

# A row holds a cell's first input, its last input, the results for the first, and a count. The stored form gives each
# of the three at least two columns, with zeros in front.
Rows = NDArray[np.uint64]
_RESULTS, _COUNT = slice(-3, -1), -1


def _padded(columns: Columns) -> list[Rows]:
    padding = [np.zeros(len(columns[0]), np.uint64)] * (2 - len(columns))
    return padding + [column.astype(np.uint64) for column in columns]


def _firsts(rows: Rows) -> Rows:
    return rows[:, : (rows.shape[1] - 3) // 2]


def _lasts(rows: Rows) -> Rows:
    return rows[:, (rows.shape[1] - 3) // 2 : -3]


def argument_width(formats: Sequence[Format]) -> int:
    """How many bits each argument takes in an input's number."""
    return max(format.width for format in formats)


def rows_of(first: Columns, last: Columns, results: Columns, counts: NDArray[np.integer]) -> Rows:
    """`results` are those of the first inputs: one column, or one for each side of a comparison."""
    return np.stack([*_padded(first), *_padded(last), *_padded(results), counts.astype(np.uint64)], axis=1)


def same_cell(first: Columns, second: Columns, shift: int, width: int) -> NDArray[np.bool_]:
    same = np.ones(len(first[0]), bool)
    for place, (one, other) in enumerate(zip(first[::-1], second[::-1], strict=True)):
        if shift < (place + 1) * width:
            same &= (one ^ other) >> max(shift - place * width, 0) == 0
    return same


def precedes(first: Sequence[Any], second: Sequence[Any]) -> NDArray[np.bool_]:
    """Where one input's number is below another's. Each side has a column or a single pattern for each argument."""
    below: NDArray[np.bool_] = first[-1] < second[-1]
    for one, other in zip(first[-2::-1], second[-2::-1], strict=True):
        below = (one < other) | ((one == other) & below)
    return below


def rows_of_lanes(arguments: Columns, results: Columns, shift: int, width: int) -> Rows:
    """A row for each ascending run of these inputs that lies in one cell."""
    earlier, later = picked(arguments, np.s_[:-1]), picked(arguments, np.s_[1:])
    continues = same_cell(earlier, later, shift, width) & precedes(earlier, later)
    starts = np.flatnonzero(np.concatenate(((True,), ~continues)))
    stops = np.append(starts[1:], len(arguments[0]))
    return rows_of(picked(arguments, starts), picked(arguments, stops - 1), picked(results, starts), stops - starts)


def least_shift(count: int, known: "Sequence[Cells | None]") -> int:
    """A shift that the merged cells cannot be under, given `count` further inputs."""
    total = count + sum(cells.count for cells in known if cells)
    return max([((total - 1) // MAX_CELLS).bit_length(), *(cells.shift for cells in known if cells)])


@dataclass(frozen=True)
class Cells:
    width: int  # See `argument_width`.
    shift: int
    rows: Rows  # Ascending, one for each cell.

    @staticmethod
    def of(width: int, shift: int, rows: Rows) -> "Cells":
        """Each row must lie within one cell at `shift`; several may share it."""
        rows = rows[np.lexsort(_firsts(rows).T[::-1])]
        earlier, later = tuple(_firsts(rows[:-1]).T), tuple(_firsts(rows[1:]).T)
        while np.count_nonzero(new := ~same_cell(earlier, later, shift, width)) >= MAX_CELLS:
            shift += 1
        starts = np.flatnonzero(np.concatenate(([True], new)))
        merged, lasts = rows[starts], _lasts(rows)
        _lasts(merged)[:] = lasts[np.lexsort(lasts.T[::-1])][np.append(starts[1:], len(rows)) - 1]
        merged[:, _COUNT] = np.add.reduceat(rows[:, _COUNT], starts)
        return Cells(width, shift, merged)

    def __or__(self, other: "Cells | None") -> "Cells":
        if other is None:
            return self
        return Cells.of(self.width, max(self.shift, other.shift), np.concatenate([self.rows, other.rows]))

    @property
    def count(self) -> int:
        return int(self.rows[:, _COUNT].sum())

    def first(self, row: int, arity: int) -> tuple[int, ...]:
        return tuple(_firsts(self.rows)[row, -arity:].tolist())

    def last(self, row: int, arity: int) -> tuple[int, ...]:
        return tuple(_lasts(self.rows)[row, -arity:].tolist())

    def results(self, row: int) -> list[int]:
        """For the row's first input: both sides of a comparison, or else a zero and the result."""
        results: list[int] = self.rows[row, _RESULTS].tolist()
        return results

    def with_result(self, place: int) -> "Cells":
        """The same cells, with one of their two results as the only one."""
        rows = self.rows.copy()
        rows[:, _RESULTS] = np.stack(_padded((self.rows[:, _RESULTS][:, place],)), axis=1)
        return replace(self, rows=rows)

    def _numbers(self, inputs: Rows) -> list[int]:
        columns: list[list[int]] = inputs.T.tolist()
        return reduce(
            lambda highs, lows: [high << self.width | low for high, low in zip(highs, lows, strict=True)], columns
        )

    def outside(self, other: "Cells | None") -> "Cells":
        """The cells that do not begin between the first and last input of one of the other's."""
        if other is None:
            return self
        firsts, lasts = self._numbers(_firsts(other.rows)), self._numbers(_lasts(other.rows))
        rows = ((bisect_right(firsts, number) - 1, number) for number in self._numbers(_firsts(self.rows)))
        return replace(self, rows=self.rows[[row < 0 or number > lasts[row] for row, number in rows]])

    def intervals(self, most: int = MAX_INTERVALS) -> list[tuple[int, int]]:
        """The first and last row of each interval: neighbours are joined, and then the smallest gaps."""
        firsts, lasts = self._numbers(_firsts(self.rows)), self._numbers(_lasts(self.rows))
        gaps = [(last - first, row) for row, (last, first) in enumerate(zip(lasts, firsts[1:], strict=False), 1)]
        starts = sorted(row for gap, row in sorted(gaps)[: most - 1] if gap < -1)
        return list(zip([0, *starts], [row - 1 for row in (*starts, len(firsts))], strict=True))

    def span(self, first_row: int, last_row: int) -> int:
        """How many inputs lie from one row's first to another's last."""
        first, last = self._numbers(np.stack([_firsts(self.rows)[first_row], _lasts(self.rows)[last_row]]))
        return last - first + 1

    def to_dict(self) -> dict[str, Any]:
        rows = self.rows.astype(">u8").tobytes().hex()
        return {"width": self.width, "shift": self.shift, "rows": rows, "columns": self.rows.shape[1]}

    @staticmethod
    def from_dict(data: dict[str, Any]) -> "Cells":
        """The first release had at most two arguments, and so always seven columns."""
        rows = np.frombuffer(bytes.fromhex(data["rows"]), ">u8").astype(np.uint64).reshape(-1, data.get("columns", 7))
        return Cells(data["width"], data["shift"], rows)
