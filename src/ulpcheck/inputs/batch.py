"""A batch: the inputs that are run and scored together."""

from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ulpcheck.numbers.arrays import Bits, Columns

BATCH_SIZE = 1 << 20


@cache
def _counting(dtype: np.dtype[Any]) -> Bits:
    return np.arange(min(1 << 12, np.iinfo(dtype).max + 1), dtype=dtype)


@dataclass(frozen=True)
class Consecutive:
    """Consecutive patterns of one argument."""

    first: int
    count: int
    dtype: np.dtype[Any]
    continues: bool = False  # Whether the run also covers the pattern before `first`.

    def __len__(self) -> int:
        return self.count

    def columns(self) -> Columns:
        column = np.empty(self.count, self.dtype)
        self.fill((column,))
        return (column,)

    def fill(self, columns: Columns) -> None:
        # Adding to a row that stays in the cache is several times as fast as arange.
        row, (column,) = _counting(self.dtype), columns
        whole = self.count - self.count % len(row)
        starts = (np.arange(0, whole, len(row), dtype=np.uint64) + np.uint64(self.first)).astype(self.dtype)
        np.add(starts[:, None], row, out=column[:whole].reshape(-1, len(row)))
        if whole < self.count:
            np.add(row[: self.count - whole], self.dtype.type(self.first + whole), out=column[whole:])

    def positions(self, patterns: Bits) -> NDArray[np.int64]:
        offsets = np.maximum(patterns, self.dtype.type(self.first)) - self.dtype.type(self.first)
        below: NDArray[np.int64] = np.minimum(offsets, np.uint64(self.count)).astype(np.int64)
        return below

    def take(self, indices: NDArray[np.int64]) -> Columns:
        return ((indices.astype(np.uint64) + np.uint64(self.first)).astype(self.dtype),)


@dataclass(frozen=True)
class Listed:
    """Any distinct inputs: ascending for one argument, and as `regions.ordered` leaves them for two."""

    arguments: Columns
    continues = False

    def __len__(self) -> int:
        return len(self.arguments[0])

    def columns(self) -> Columns:
        return self.arguments

    def fill(self, columns: Columns) -> None:
        for column, argument in zip(columns, self.arguments, strict=True):
            column[:] = argument

    def positions(self, patterns: Bits) -> NDArray[np.int64]:
        return np.searchsorted(self.arguments[0], patterns).astype(np.int64)

    def take(self, indices: NDArray[np.int64]) -> Columns:
        return tuple(argument[indices] for argument in self.arguments)


@dataclass(frozen=True)
class Block:
    """Each of some first arguments with each of some second ones, all in one region."""

    rows: Consecutive
    across: Consecutive
    continues = False

    def __len__(self) -> int:
        return len(self.rows) * len(self.across)

    def columns(self) -> Columns:
        columns = np.empty(len(self), self.rows.dtype), np.empty(len(self), self.rows.dtype)
        self.fill(columns)
        return columns

    def fill(self, columns: Columns) -> None:
        columns[0].reshape(len(self.rows), -1)[:] = self.rows.columns()[0][:, None]
        columns[1].reshape(len(self.rows), -1)[:] = self.across.columns()[0]

    def positions(self, patterns: Bits) -> NDArray[np.int64]:
        return self.rows.positions(patterns) * len(self.across)

    def take(self, indices: NDArray[np.int64]) -> Columns:
        rows, across = np.divmod(indices, len(self.across))
        return self.rows.take(rows) + self.across.take(across)


Batch = Consecutive | Listed | Block
