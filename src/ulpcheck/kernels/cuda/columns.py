"""Columns in a GPU's memory. Their kernels are in `columns.cuh`."""

from collections.abc import Sequence
from functools import cache, cached_property
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from ulpcheck.kernels.columns import Body, Column, Indices, Processor, Row, Words, edges_of, mapping_program, table_of
from ulpcheck.kernels.cuda.driver import Buffer, Gpu
from ulpcheck.kernels.cuda.launch import kernels_on, own_code
from ulpcheck.kernels.cuda.mapping import ENTRY, to_mapping_kernel
from ulpcheck.kernels.cuda.segments import READ_AHEAD
from ulpcheck.kernels.program import Program

MARGIN = 256  # Bytes before each column: keeps it aligned, and has room for the first lane's predecessor.
_THREADS = 256
_PIECE = 1 << 11  # A block's elements. A sort holds twice as many words in shared memory.
_OPERATIONS = "put", "search", "splice", "changes", "move_apart", "clear", "claim"


class DeviceColumn:
    """Its memory serves another column once it is dropped. That is safe, since kernels run in the order of launch."""

    def __init__(self, owner: "GpuColumns", buffer: Buffer, length: int, dtype: np.dtype[Any]) -> None:
        self._owner, self._buffer, self._length, self.dtype, self.itemsize = (
            owner,
            buffer,
            length,
            dtype,
            dtype.itemsize,
        )
        self.address = buffer.reserve(MARGIN + length * self.itemsize + READ_AHEAD) + MARGIN

    def __del__(self) -> None:
        self._owner.spare.append(self._buffer)

    def __len__(self) -> int:
        return self._length

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> NDArray[Any]:
        array = np.empty(len(self), self.dtype)
        if len(self):
            self._owner.device.download(self.address, array)
        return array.astype(dtype or self.dtype, copy=False)

    def __getitem__(self, indices: Indices) -> NDArray[Any]:
        return self._owner.taken([self], indices)[0]

    def __setitem__(self, indices: Indices, values: NDArray[Any]) -> None:
        sides = map(self._owner.column, (indices.astype(np.uint32), values.astype(self.dtype, copy=False)))
        self._owner.run("put", len(indices), self, self.itemsize, *sides)

    def searchsorted(self, values: NDArray[Any]) -> Indices:
        return self._owner.search(self, edges_of([len(self)]), [values])


def _segments(edges: Indices, blocks: Indices, run_lengths: Indices | int = 0) -> NDArray[np.uint32]:
    """An array of `Segment`."""
    table = np.empty((len(blocks), 4), np.uint32)
    table[:, 0], table[:, 1], table[:, 2], table[:, 3] = edges_of(blocks)[:-1], edges[:-1], edges[1:], run_lengths
    return table


class GpuColumns(Processor):
    def __init__(self, device: Gpu) -> None:
        self.device = device
        self.spare: list[Buffer] = []
        self._mappings: dict[tuple[object, ...], tuple[Program, Any]] = {}
        self._sorts: dict[int, list[Any]] = {}

    def _load(self, names: Sequence[str], more: str = "", piece: int = _PIECE, **macros: int) -> list[Any]:
        defined = "".join(f"#define {name} {value}u\n" for name, value in {"PIECE": piece, **macros}.items())
        source = defined + Path(__file__).with_suffix(".cuh").read_text() + more
        return self.device.load(own_code(source, self.device.architecture), *names)

    @cached_property
    def _operations(self) -> dict[str, Any]:
        kernels = self._load([f"block_{name}" for name in _OPERATIONS], RUNS=_THREADS)
        return dict(zip(_OPERATIONS, kernels, strict=True))

    def _launch(self, kernel: Any, blocks: int, *arguments: DeviceColumn | int) -> None:
        if blocks:
            numbers = (each.address if isinstance(each, DeviceColumn) else each % 2**64 for each in arguments)
            self.device.launch(kernel, blocks, _THREADS, *numbers)

    def run(self, name: str, count: int, *arguments: DeviceColumn | int, piece: int = _PIECE) -> None:
        self._launch(self._operations[name], -(-count // piece), count, *arguments)

    def empty(self, length: int, dtype: DTypeLike) -> DeviceColumn:
        """Takes the smallest spare buffer that is not far too large, and else enlarges one."""
        dtype = np.dtype(dtype)
        size = MARGIN + length * dtype.itemsize + READ_AHEAD
        near = [each for each in self.spare if each.size <= max(4 * size, Buffer.GRANULE)]
        buffer = min(near, key=lambda each: (each.size < size, abs(each.size - size)), default=None)
        if buffer:
            self.spare.remove(buffer)
        return DeviceColumn(self, buffer or Buffer(self.device), length, dtype)

    def column(self, array: NDArray[Any]) -> DeviceColumn:
        column = self.empty(array.size, array.dtype)
        if array.size:
            self.device.upload(column.address, array)
        return column

    def taken(self, columns: Sequence[Column], indices: Indices) -> tuple[NDArray[Any], ...]:
        return tuple(kernels_on(self.device).gather([(each.address, each.dtype) for each in columns], indices))

    def map(self, body: Body, settings: Sequence[object], edges: Indices, row: Row, **columns: Column) -> list[Column]:
        if (key := (body, len(row), *settings)) not in self._mappings:
            program = mapping_program(body, len(row), *settings)
            self._mappings[key] = program, self._load([ENTRY], to_mapping_kernel(program), MAPPING=1)[0]
        (program, kernel), blocks = self._mappings[key], -(-np.diff(edges) // _PIECE)
        arrays = program.arrays.items()
        new = {name: self.empty(int(edges[-1]), type.dtype) for name, type in arrays if name[:3] == "new"}
        columns |= new | {"rows": self.column(table_of(row, len(blocks)))}
        segments = self.column(_segments(edges, blocks))
        self._launch(kernel, int(blocks.sum()), segments, len(blocks), *map(columns.__getitem__, program.arrays))
        return list(new.values())

    def sorted(self, words: Sequence[Column], edges: Indices, lengths: Indices) -> list[Column]:
        piece = _PIECE >> (len(words) - 1).bit_length()
        if len(words) not in self._sorts:
            self._sorts[len(words)] = self._load(["block_sort", "block_merge"], piece=piece, WORDS=len(words))
        (sort, merge), lengths = self._sorts[len(words)], np.maximum(lengths, 1)
        runs = np.diff(edges) // lengths
        blocks = np.where(lengths > piece, runs * -(-lengths // piece), -(-runs // np.maximum(piece // lengths, 1)))
        shape = int(blocks.sum()), self.column(_segments(edges, blocks, lengths)), len(blocks)

        def addresses(columns: Sequence[DeviceColumn]) -> DeviceColumn:
            return self.column(np.array([column.address for column in columns], np.uint64))

        source = addresses(words)
        self._launch(sort, *shape, source)
        if passes := ((int(lengths.max(initial=1)) - 1) // piece).bit_length():
            other: Sequence[Column] = [self.empty(len(word), np.uint64) for word in words]
            goal = addresses(other)
            for done in range(passes):
                self._launch(merge, *shape, source, goal, piece << done)
                words, source, other, goal = other, goal, words, source
        return list(words)

    def move_apart(self, words: Column, length: int, size: int) -> None:
        self.run("move_apart", len(words) // length, words, length, size - length, piece=_THREADS)

    def search(self, column: Column, edges: Indices, values: Sequence[NDArray[Any]]) -> Indices:
        spans = np.repeat(np.array((edges[:-1], edges[1:]), np.uint32), list(map(len, values)), axis=1)
        queries = self.column(np.concatenate(values).astype(np.uint64))
        self.run("search", len(queries), column, column.itemsize, queries, self.column(spans))
        return np.asarray(queries).view(np.int64)

    def largest(self, words: Column, edges: Indices, count: int) -> Words:
        (words,) = self.sorted([words], edges, np.diff(edges))
        places = edges[1:, None] + np.arange(-count, 0)
        lines, inside = np.zeros(places.shape, np.uint64), places >= edges[:-1, None]
        lines[inside] = words[places[inside]]
        return lines

    def changes(self, columns: Sequence[Column], shifts: Sequence[int]) -> Indices:
        found, first = self.empty(len(columns[0]) + 1, np.uint32), np.zeros(1, np.uint32)
        self.device.upload(found.address, first)
        sides = (each for place in (0, -1) for each in (columns[place], columns[place].itemsize, shifts[place]))
        self.run("changes", len(columns[0]), *sides, found)
        self.device.download(found.address, first)
        self.device.download(found.address, positions := np.empty(int(first[0]) + 1, np.uint32))
        return np.sort(positions[1:]).astype(np.int64)

    def _spliced(self, column: DeviceColumn, breaks: Indices, step: int) -> DeviceColumn:
        if not len(breaks):
            return column
        new = self.empty(len(column) - step * len(breaks), column.dtype)
        self.run("splice", len(new), new, column, column.itemsize, self.column(breaks.astype("u4")), len(breaks), step)
        return new

    def deleted(self, column: Column, positions: Indices) -> Column:
        return self._spliced(column, positions - np.arange(len(positions)), 1)

    def inserted(self, column: Column, positions: Indices, values: NDArray[Any]) -> Column:
        new = self._spliced(column, places := positions + np.arange(len(positions)), -1)
        new[places] = values
        return new

    def marks(self, count: int, marked: Words) -> Column:
        marks = self.empty(-(-count // 32), np.uint32)
        self.run("clear", len(marks), marks)
        self.run("claim", len(marked), marks, self.column(marked))
        return marks

    def claimed(self, marks: Column, slots: Column, length: int) -> Column:
        self.run("claim", len(slots), marks, slots)
        return self.sorted([slots], edges_of([len(slots)]), np.array([length]))[0]


@cache
def columns_on(device: Gpu) -> GpuColumns:
    return GpuColumns(device)
