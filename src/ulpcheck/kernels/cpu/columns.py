"""Columns in the host's memory."""

from collections.abc import Sequence
from functools import lru_cache
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ulpcheck.kernels.columns import NO_SLOT, Body, Column, Indices, Processor, Row, Words, mapping_program, table_of
from ulpcheck.kernels.cpu.kernel import Kernel, kernel_of


@lru_cache(maxsize=64)
def _kernel(body: Body, row_width: int, *settings: object) -> Kernel:
    return kernel_of(mapping_program, body, row_width, *settings, registers=1, draft=True)


def _order(words: Sequence[Words], length: int) -> Indices:
    """What sorts each run. The first word orders most elements, and only the ties need the rest."""
    starts = np.arange(0, len(words[0]), length)[:, None]
    order: Indices = (words[0].reshape(-1, length).argsort(axis=1) + starts).ravel()
    tied = np.append(False, np.diff(words[0][order]) == 0)
    tied[::length] = False
    if len(places := np.flatnonzero(tied | np.append(tied[1:], False))):
        among = order[places]
        order[places] = among[np.lexsort([*(word[among] for word in words[:0:-1]), np.cumsum(~tied[places])])]
    return order


def _mark(marks: Column, slots: Indices) -> None:
    np.bitwise_or.at(marks, slots >> 3, np.uint8(1) << (slots & 7).astype(np.uint8))


class _Cpu(Processor):
    def column(self, array: NDArray[Any]) -> Column:
        return np.ascontiguousarray(array)

    def map(self, body: Body, settings: Sequence[object], edges: Indices, row: Row, **columns: Column) -> list[Column]:
        kernel, count = _kernel(body, len(row), *settings), len(edges) - 1
        new = {name: np.empty(edges[-1], f"u{size}") for name, size in kernel.item_sizes.items() if name[:3] == "new"}
        segments = np.stack([edges[:-1], edges[1:], np.arange(count)], axis=1)
        kernel.run(segments, columns | new | {"rows": table_of(row, count)})
        return list(new.values())

    def sorted(self, words: Sequence[Column], edges: Indices, lengths: Indices) -> list[Column]:
        for (start, stop), length in zip(pairwise(edges.tolist()), lengths.tolist(), strict=True):
            own = [word[start:stop] for word in words]
            if start < stop and len(own) == 1:
                own[0].reshape(-1, length).sort()
            elif start < stop:
                order = _order(own, length)
                for word in own:
                    word[:] = word[order]
        return list(words)

    def move_apart(self, words: Column, length: int, size: int) -> None:
        runs, steps = words.reshape(-1, length), np.arange(length, dtype=np.uint64)
        floors = np.maximum.accumulate(np.maximum(runs, steps) - steps, axis=1)
        np.add(np.minimum(floors, np.uint64(size - length)), steps, out=runs)

    def search(self, column: Column, edges: Indices, values: Sequence[NDArray[Any]]) -> Indices:
        spans = zip(pairwise(edges.tolist()), values, strict=True)
        return np.concatenate([start + column[start:stop].searchsorted(own) for (start, stop), own in spans])

    def largest(self, words: Column, edges: Indices, count: int) -> Words:
        lines = np.zeros((len(edges) - 1, count), np.uint64)
        for line, (start, stop) in zip(lines, pairwise(edges.tolist()), strict=True):
            if stop - start > count:
                words[start:stop].partition(-count)
                start = stop - count
            line[: stop - start] = words[start:stop]
        lines.sort()
        return lines

    def changes(self, columns: Sequence[Column], shifts: Sequence[int]) -> Indices:
        differ = [(column[1:] ^ column[:-1]) >> shift != 0 for column, shift in zip(columns, shifts, strict=True)]
        return np.flatnonzero(differ[0] | differ[-1]) + 1

    def deleted(self, column: Column, positions: Indices) -> Column:
        return np.delete(column, positions) if len(positions) else column

    def inserted(self, column: Column, positions: Indices, values: NDArray[Any]) -> Column:
        return np.insert(column, positions, values) if len(positions) else column

    def marks(self, count: int, marked: Words) -> Column:
        marks = np.zeros(-(-count // 8), np.uint8)
        _mark(marks, marked.astype(np.int64))
        return marks

    def claimed(self, marks: Column, slots: Column, length: int) -> Column:
        for run in slots.reshape(-1, length):
            own = run[run != NO_SLOT].view(np.int64)
            own.sort()
            own = own[(np.diff(own, prepend=-1) != 0) & (marks[own >> 3] >> (own & 7).astype(np.uint8) & 1 == 0)]
            _mark(marks, own)
            run[: len(own)], run[len(own) :] = own, NO_SLOT
        return slots


CPU: Processor = _Cpu()
