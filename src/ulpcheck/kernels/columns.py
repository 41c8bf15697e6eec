"""Columns of unsigned integers, and the few operations from which inputs are built on either a CPU or a GPU."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ulpcheck.kernels.graph import Value, u64
from ulpcheck.kernels.program import Program, trace

# A NumPy array, or its like on a GPU. Either has a length, a dtype and `searchsorted`, can be read and assigned at an
# array of indices, and comes to the host by `np.asarray`.
Column = Any
Indices = NDArray[np.int64]
Words = NDArray[np.uint64]
# Takes a program, its segment's row as u64 values, and any settings. Returns a value for each new column.
Body = Callable[..., Sequence[Value]]
Row = Sequence[int | NDArray[Any]] | Words  # Each entry is one number for all segments, or an array with one for each.
NO_SLOT = 2**64 - 1


def edges_of(lengths: Sequence[int] | NDArray[Any]) -> Indices:
    """Where segments of these lengths begin, laid end to end, and where the last one stops."""
    return np.concatenate(((0,), np.cumsum(lengths, dtype=np.int64)))


def places_within(edges: Indices) -> tuple[Indices, Indices]:
    """For each element, its segment and its position in that."""
    owners = np.repeat(np.arange(len(edges) - 1), np.diff(edges))
    return owners, np.arange(len(owners)) - edges[owners]


def mapping_program(body: Body, row_width: int, *settings: object) -> Program:
    def store_all(program: Program) -> None:
        row = [program.row(place).view(u64) for place in range(row_width)]
        for place, value in enumerate(body(program, row, *settings)):
            program.store(f"new{place}", value)

    return trace(store_all, row_width)


def table_of(row: Row, segments: int) -> NDArray[np.float64]:
    """The array `rows` of a mapping program."""
    table = np.empty((segments, len(row)), np.uint64)
    for place, entry in enumerate(row):
        table[:, place] = entry % 2**64 if isinstance(entry, int) else entry
    return table.view(np.float64)


class Processor(ABC):
    """`edges` ascend from 0, and cut a column into segments. A segment may be empty."""

    @abstractmethod
    def column(self, array: NDArray[Any]) -> Column: ...

    def taken(self, columns: Sequence[Column], indices: Indices) -> tuple[NDArray[Any], ...]:
        """The same elements of each, on the host."""
        return tuple(column[indices] for column in columns)

    @abstractmethod
    def map(self, body: Body, settings: Sequence[object], edges: Indices, row: Row, **columns: Column) -> list[Column]:
        """Runs a lane program, which reads `columns` by name. It is compiled once for each choice of `settings`."""

    @abstractmethod
    def sorted(self, words: Sequence[Column], edges: Indices, lengths: Indices) -> list[Column]:
        """Sorts each segment in runs of its own length, by the first u64 word, then the next. Spoils `words`."""

    @abstractmethod
    def move_apart(self, words: Column, length: int, size: int) -> None:
        """Makes each ascending run of `length` words distinct, by moving repeats to their neighbours below `size`."""

    @abstractmethod
    def search(self, column: Column, edges: Indices, values: Sequence[NDArray[Any]]) -> Indices:
        """For each ascending segment and each of its values, the position of the first element that is not lower."""

    @abstractmethod
    def largest(self, words: Column, edges: Indices, count: int) -> Words:
        """A line for each segment: its `count` largest words, ascending, after zeros if it has too few. Spoils it."""

    @abstractmethod
    def changes(self, columns: Sequence[Column], shifts: Sequence[int]) -> Indices:
        """The positions at which one or two columns, shifted right, differ from their elements before."""

    @abstractmethod
    def deleted(self, column: Column, positions: Indices) -> Column:
        """The positions ascend."""

    @abstractmethod
    def inserted(self, column: Column, positions: Indices, values: NDArray[Any]) -> Column:
        """Each value goes before the element at its position. The positions do not descend."""

    @abstractmethod
    def marks(self, count: int, marked: Words) -> Column:
        """A bit for each of `count` slots, which is set for those that are `marked`."""

    @abstractmethod
    def claimed(self, marks: Column, slots: Column, length: int) -> Column:
        """Marks the slots. Each run of `length` becomes those that had no mark, distinct and ascending, then NO_SLOT.

        No two runs share a slot. Spoils `slots`, which may hold NO_SLOT already.
        """
