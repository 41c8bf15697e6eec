"""A batch: the inputs that are run and scored together."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cache
from math import prod
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ulpcheck.kernels.columns import Column, Indices, Processor, edges_of, places_within
from ulpcheck.kernels.cpu.columns import CPU
from ulpcheck.numbers.arrays import Bits, Columns, joined

BATCH_SIZE = 1 << 20
SHARED_BATCH_SIZE = 1 << 26  # Of the tasks that a GPU draws and scores together.


@cache
def _counting(dtype: np.dtype[Any]) -> Bits:
    return np.arange(min(1 << 15, np.iinfo(dtype).max + 1), dtype=dtype)


@dataclass(frozen=True)
class Consecutive:
    """Consecutive patterns of one argument."""

    first: int
    count: int
    dtype: np.dtype[Any]
    continues: bool = False  # Whether the run also covers the pattern before `first`.
    tasks: int = 1  # Of equal length. Each is run and scored just as it would be alone.
    parts = ()

    def __len__(self) -> int:
        return self.count

    @property
    def edges(self) -> Indices:
        """Of its tasks."""
        return np.arange(0, self.count + 1, self.count // self.tasks)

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
        """How many of the inputs lie below each pattern."""
        offsets = np.maximum(patterns, self.dtype.type(self.first)) - self.dtype.type(self.first)
        below: NDArray[np.int64] = np.minimum(offsets, np.uint64(self.count)).astype(np.int64)
        return below

    def take(self, indices: NDArray[np.int64]) -> Columns:
        return (np.add(indices, self.dtype.type(self.first), dtype=self.dtype, casting="unsafe"),)


@dataclass(frozen=True)
class Listed:
    """Any inputs: ascending for one argument, and as `regions.ordered` leaves them for several.

    It may hold several tasks, each ordered by itself. Each is scored just as it would be alone.
    """

    arguments: tuple[Column, ...]
    processor: Processor = CPU  # Where they are.
    seams: Indices = field(default_factory=lambda: np.zeros(0, np.int64))  # Where each task but the first begins.
    parts: "Sequence[Batch]" = ()  # See `Joined`.
    continues = False

    def __len__(self) -> int:
        return len(self.arguments[0])

    @property
    def edges(self) -> Indices:
        return np.concatenate(((0,), self.seams, (len(self),)))

    def columns(self) -> Columns:
        return tuple(map(np.asarray, self.arguments))

    def fill(self, columns: Columns) -> None:
        for column, argument in zip(columns, self.columns(), strict=True):
            column[:] = argument

    def positions(self, patterns: Bits) -> NDArray[np.int64]:
        below: Indices = self.arguments[0].searchsorted(patterns)
        return below

    def take(self, indices: NDArray[np.int64]) -> Columns:
        return self.processor.taken(self.arguments, indices)


@dataclass(frozen=True)
class CrossProduct:
    """Every combination of some consecutive patterns of each argument, all in one region."""

    sides: tuple[Consecutive, ...]
    continues, parts = False, ()

    @property
    def _shape(self) -> list[int]:
        return list(map(len, self.sides))

    def __len__(self) -> int:
        return prod(self._shape)

    def columns(self) -> Columns:
        columns = tuple(np.empty(len(self), side.dtype) for side in self.sides)
        self.fill(columns)
        return columns

    def fill(self, columns: Columns) -> None:
        for column, values in zip(columns, np.ix_(*(side.columns()[0] for side in self.sides)), strict=True):
            column.reshape(self._shape)[:] = values

    def positions(self, patterns: Bits) -> NDArray[np.int64]:
        return self.sides[0].positions(patterns) * prod(self._shape[1:])

    def take(self, indices: NDArray[np.int64]) -> Columns:
        places = np.unravel_index(indices, self._shape)
        return tuple(side.take(place)[0] for side, place in zip(self.sides, places, strict=True))


Batch = Consecutive | Listed | CrossProduct


@dataclass(frozen=True)
class Joined(Listed):
    """The batches of some small tasks. They are scored at once, but the target gets each as it would alone."""

    @staticmethod
    def of(parts: Sequence[Batch]) -> "Joined":
        return Joined(joined(*(each.columns() for each in parts)), CPU, edges_of(list(map(len, parts)))[1:-1], parts)


def even_cuts(batch: Batch, size: int | Indices) -> Indices:
    """Positions `size` apart, from the start of each of its tasks. Each task may have its own size."""
    if not isinstance(batch, Listed) or not len(batch.seams):
        return np.arange(0, len(batch), np.ravel(size)[0])
    edges = batch.edges
    sizes = np.broadcast_to(size, len(edges) - 1)
    tasks, steps = places_within(edges_of(-(-np.diff(edges) // sizes)))
    cuts: Indices = edges[tasks] + steps * sizes[tasks]
    return cuts
