"""Turns draws into inputs, in the order of scoring."""

from collections.abc import Callable, Hashable, Sequence
from functools import cache, partial
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from ulpcheck.checks.search.boxes import Box, Boxes
from ulpcheck.checks.search.unvisited import INVERSE_STRIDE, STRIDE, Draw
from ulpcheck.inputs.portable import Words
from ulpcheck.kernels import ops
from ulpcheck.kernels.cpu.kernel import Kernel
from ulpcheck.kernels.graph import Value, u32, u64, unsigned
from ulpcheck.kernels.program import Program, trace
from ulpcheck.numbers.arrays import Bits, Columns, bits_dtype, picked
from ulpcheck.numbers.formats import Format

_ROW_WIDTH = 7


def _every_other_bit(word: Value) -> Value:
    word &= 0x5555555555555555
    for shift in (1, 2, 4, 8, 16):
        word = (word | word >> shift) & (2**64 - 1) // ((1 << 2 * shift) + 1)
    return word


def _reversed(word: Value, length: Value) -> Value:
    return ops.reverse_bits(word) >> 1 >> (63 - length)


def _keys(arity: int, width: int, program: Program) -> None:
    """Lane j takes the step that lands in part j of the cell. So the patterns of one argument ascend, unsorted."""
    start, count_bits, depth, first_path, base, *lengths = (program.row(place).view(u64) for place in range(_ROW_WIDTH))
    part = ops.reverse_bits(program.index - u32(start)) >> 1 >> (31 - u32(count_bits))
    step = (part - u32(first_path >> depth)) * INVERSE_STRIDE & (1 << u32(count_bits)) - 1
    path = first_path + u64(step) * (STRIDE << depth)
    if arity == 1:
        program.store("keys", unsigned(width)(base | _reversed(path, lengths[0])))
        return
    shared = ops.minimum(*lengths)
    woven, rest = path & (1 << shared * 2) - 1, path >> shared * 2 << shared
    first, second = (_reversed(_every_other_bit(woven >> place) | rest, lengths[place]) for place in (0, 1))
    program.store("keys", first << lengths[1] | second)


def _hashed(word: Value) -> Value:
    word *= STRIDE
    return (word ^ word >> 32) * STRIDE


def _pairs(widths: tuple[int, ...], program: Program) -> None:
    """A key is the top bits of both arguments. The rest are hashed from it, in a way that keeps the order."""
    key, row = program.load("keys", u64), [program.row(place).view(u64) for place in range(_ROW_WIDTH)]
    firsts, lengths, hashed_bits = row[0:2], row[2:4], row[4:6]
    tops = key >> lengths[1], key & (1 << lengths[1]) - 1
    for place, source in enumerate((tops[0], key)):
        low = _hashed(source + firsts[place] + row[6]) >> 1 >> (63 - hashed_bits[place])
        program.store(f"x{place}", unsigned(widths[place])(firsts[place] | tops[place] << hashed_bits[place] | low))


@cache
def _kernel(body: Callable[..., None], *settings: Hashable) -> Kernel:
    return Kernel(trace(partial(body, *settings), _ROW_WIDTH), registers=1)


def _run(kernel: Kernel, edges: NDArray[np.int64], rows: Sequence[Sequence[int]], **arrays: Bits) -> None:
    segments = np.stack([edges[:-1], edges[1:], np.arange(len(rows))], axis=1)
    kernel.run(segments, arrays | {"rows": np.array(rows, np.uint64).view(np.float64)})


def _pair_row(box: Box) -> tuple[int, ...]:
    hashed_bits = (side.bits - length for side, length in zip(box.sides, box.lengths, strict=True))
    return *(side.first for side in box.sides), *box.lengths, *hashed_bits, box.number


def _pair_keys(box: Box, pairs: Columns) -> Words:
    first, second = (
        (column.astype(np.uint64) - np.uint64(side.first)) >> np.uint64(side.bits - length)
        for column, side, length in zip(pairs, box.sides, box.lengths, strict=True)
    )
    keys: Words = first << np.uint64(box.lengths[1]) | second
    return keys


class Drawer:
    """Leaves out the `reserved` inputs, which the search runs from a list."""

    def __init__(self, formats: Sequence[Format], boxes: Boxes, reserved: Columns) -> None:
        self._dtypes, self._arity = list(map(bits_dtype, formats)), len(formats)
        self._by_box: dict[int, Columns] = {}
        if self._arity == 1:
            self._reserved: Columns = (np.sort(reserved[0]),)
        else:
            numbers = boxes.numbers_of(reserved)
            order = np.argsort(numbers)
            self._reserved, self._reserved_boxes = picked(reserved, order), numbers[order]

    def inputs(self, draws: Sequence[Draw]) -> tuple[Columns, NDArray[np.int64]]:
        """The inputs of draws from distinct cells in ascending order, and where each draw's begin."""
        edges = np.cumsum([0, *(draw.count for draw in draws)])
        rows = [
            (start, count.bit_length() - 1, depth, path, box.sides[0].first, box.lengths[0], box.lengths[-1])
            for start, (box, depth, path, count) in zip(edges.tolist(), draws, strict=False)
        ]
        keys = np.empty(edges[-1], self._dtypes[0] if self._arity == 1 else np.uint64)
        _run(_kernel(_keys, self._arity, keys.itemsize * 8), edges, rows, keys=keys)
        columns, taken = self._singles(keys, edges) if self._arity == 1 else self._all_pairs(draws, keys, edges)
        if len(taken):
            columns = tuple(np.delete(column, taken) for column in columns)
        return columns, edges[:-1] - np.sort(taken).searchsorted(edges[:-1])

    def reserved(self, first: np.uint64, last: np.uint64) -> Bits:
        """For one argument: the reserved patterns from `first` to `last`."""
        (patterns,) = self._reserved
        return patterns[patterns.searchsorted(first) : patterns.searchsorted(last, "right")]

    def _singles(self, patterns: Words, edges: NDArray[np.int64]) -> tuple[Columns, NDArray[np.int64]]:
        (reserved,) = self._reserved
        spans = zip(
            reserved.searchsorted(patterns[edges[:-1]]),
            reserved.searchsorted(patterns[edges[1:] - 1], "right"),
            strict=True,
        )
        suspects = np.concatenate([reserved[low:high] for low, high in spans])
        places = patterns.searchsorted(suspects)
        return (patterns,), places[patterns[places] == suspects]

    def _reserved_in(self, box: Box) -> Columns:
        """The keys of the reserved pairs in a box, ascending, and those pairs."""
        if box.number not in self._by_box:
            low, high = self._reserved_boxes.searchsorted([box.number, box.number + 1])
            pairs = tuple(column[low:high] for column in self._reserved)
            keys = _pair_keys(box, pairs)
            self._by_box[box.number] = picked((keys, *pairs), np.argsort(keys))
        return self._by_box[box.number]

    def _all_pairs(
        self, draws: Sequence[Draw], keys: Words, edges: NDArray[np.int64]
    ) -> tuple[Columns, NDArray[np.int64]]:
        for start, stop in pairwise(edges.tolist()):
            keys[start:stop].sort()
        columns, taken = tuple(np.empty(len(keys), dtype) for dtype in self._dtypes), []
        rows = [_pair_row(draw.box) for draw in draws]
        _run(
            _kernel(_pairs, tuple(dtype.itemsize * 8 for dtype in self._dtypes)),
            edges,
            rows,
            keys=keys,
            x0=columns[0],
            x1=columns[1],
        )
        for (box, *_), (start, stop) in zip(draws, pairwise(edges.tolist()), strict=True):
            own, (reserved_keys, *reserved) = keys[start:stop], self._reserved_in(box)
            near = slice(reserved_keys.searchsorted(own[0]), reserved_keys.searchsorted(own[-1], "right"))
            places = start + own.searchsorted(reserved_keys[near])
            taken.append(places[(columns[0][places] == reserved[0][near]) & (columns[1][places] == reserved[1][near])])
        return columns, np.concatenate(taken)
