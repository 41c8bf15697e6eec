"""Turns draws into inputs, in the order of scoring."""

from collections.abc import Callable, Sequence
from functools import cache
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from ulpcheck.checks.search.boxes import Box, Boxes, path_positions
from ulpcheck.checks.search.unvisited import INVERSE_STRIDE, STRIDE, Draw
from ulpcheck.inputs.portable import Words
from ulpcheck.kernels import ops
from ulpcheck.kernels.cpu.kernel import Kernel
from ulpcheck.kernels.graph import Value, u32, u64, unsigned
from ulpcheck.kernels.program import Program, trace
from ulpcheck.numbers.arrays import Bits, Columns, bits_dtype, picked
from ulpcheck.numbers.formats import Format

_SHIFTS = (1, 2, 4, 8, 16, 32)


@cache
def _gathering_rows(lengths: tuple[int, ...]) -> tuple[int, ...]:
    """For each argument, what `_gathered` needs: its length, its bits of a path, and those that move at each shift."""
    words = []
    for positions in path_positions(lengths):
        words += [len(positions), sum(1 << position for position in positions)]
        moves = [(position, position - goal) for goal, position in enumerate(positions)]
        words += [sum(1 << start - way % shift for start, way in moves if way & shift) for shift in _SHIFTS]
    return tuple(words)


def _gathered(path: Value, length: Value, own: Value, *moving: Value) -> Value:
    """One argument's top bits, picked out of a path. Each moves down by the powers of two that sum to its distance."""
    path &= own
    for shift, mask in zip(_SHIFTS, moving, strict=True):
        path = path ^ path & mask | (path & mask) >> shift
    return _reversed(path, length)


def _reversed(word: Value, length: Value) -> Value:
    return ops.reverse_bits(word) >> 1 >> (63 - length)


def _keys(row: Sequence[Value], program: Program, arity: int, width: int) -> None:
    """A key is the pattern of a lone argument, or the bits that a path holds of several, one argument after another.

    Lane j takes the step that lands in part j of the cell. So the patterns of one argument ascend, unsorted.
    """
    start, count_bits, depth, first_path, *sides = row
    part = ops.reverse_bits(program.index - u32(start)) >> 1 >> (31 - u32(count_bits))
    step = (part - u32(first_path >> depth)) * INVERSE_STRIDE & (1 << u32(count_bits)) - 1
    path = first_path + u64(step) * (STRIDE << depth)
    if arity == 1:
        first, length = sides
        program.store("keys", unsigned(width)(first | _reversed(path, length)))
        return
    each = len(sides) // arity
    key = _gathered(path, *sides[:each])
    for place in range(each, len(sides), each):
        key = key << sides[place] | _gathered(path, *sides[place : place + each])
    program.store("keys", key)


def _key_row(start: int, draw: Draw) -> tuple[int, ...]:
    box = draw.box
    sides = (box.sides[0].first, *box.lengths) if len(box.sides) == 1 else _gathering_rows(box.lengths)
    return start, draw.count.bit_length() - 1, draw.depth, draw.path, *sides


def _hashed(word: Value) -> Value:
    word *= STRIDE
    return (word ^ word >> 32) * STRIDE


def _arguments(row: Sequence[Value], program: Program, *widths: int) -> None:
    """Splits keys into arguments. The low bits of each are hashed from the key up to its own, which keeps the order."""
    key, box_number = program.load("keys", u64), row[0]
    for place, width in reversed(list(enumerate(widths))):
        first, length, hashed_bits = row[1 + place :: len(widths)]
        low = _hashed(key + first + box_number) >> 1 >> (63 - hashed_bits)
        program.store(f"x{place}", unsigned(width)(first | (key & (1 << length) - 1) << hashed_bits | low))
        key >>= length


def _argument_row(box: Box) -> tuple[int, ...]:
    hashed_bits = (side.bits - length for side, length in zip(box.sides, box.lengths, strict=True))
    return box.number % 2**64, *(side.first for side in box.sides), *box.lengths, *hashed_bits


@cache
def _kernel(body: Callable[..., None], row_width: int, settings: tuple[int, ...]) -> Kernel:
    def with_row(program: Program) -> None:
        body([program.row(place).view(u64) for place in range(row_width)], program, *settings)

    return Kernel(trace(with_row, row_width), registers=1)


def _run(
    body: Callable[..., None],
    settings: tuple[int, ...],
    edges: NDArray[np.int64],
    rows: Sequence[Sequence[int]],
    **arrays: Bits,
) -> None:
    """Runs the lanes between each two edges with their own row of constants."""
    segments = np.stack([edges[:-1], edges[1:], np.arange(len(rows))], axis=1)
    _kernel(body, len(rows[0]), settings).run(segments, arrays | {"rows": np.array(rows, np.uint64).view(np.float64)})


def _keys_of(box: Box, inputs: Columns) -> Words:
    keys = np.zeros(len(inputs[0]), np.uint64)
    for column, side, length in zip(inputs, box.sides, box.lengths, strict=True):
        top = (column.astype(np.uint64) - np.uint64(side.first)) >> np.uint64(side.bits - length)
        keys = keys << np.uint64(length) | top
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
        keys = np.empty(edges[-1], self._dtypes[0] if self._arity == 1 else np.uint64)
        _run(_keys, (self._arity, keys.itemsize * 8), edges, list(map(_key_row, edges.tolist(), draws)), keys=keys)
        columns, taken = self._singles(keys, edges) if self._arity == 1 else self._tuples(draws, keys, edges)
        if len(taken):
            columns = tuple(np.delete(column, taken) for column in columns)
        return columns, edges[:-1] - np.sort(taken).searchsorted(edges[:-1])

    def reserved(self, first: np.uint64, last: np.uint64) -> Bits:
        """For one argument: the reserved patterns from `first` to `last`."""
        (patterns,) = self._reserved
        return patterns[patterns.searchsorted(first) : patterns.searchsorted(last, "right")]

    def _singles(self, patterns: Words, edges: NDArray[np.int64]) -> tuple[Columns, NDArray[np.int64]]:
        """The inputs, and the positions of the reserved ones among them."""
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
        """The keys of the reserved inputs in a box, ascending, and those inputs."""
        if box.number not in self._by_box:
            number, numbers = np.uint64(box.number % 2**64), self._reserved_boxes
            own = slice(numbers.searchsorted(number), numbers.searchsorted(number, "right"))
            inputs = tuple(column[own] for column in self._reserved)
            keys = _keys_of(box, inputs)
            self._by_box[box.number] = picked((keys, *inputs), np.argsort(keys))
        return self._by_box[box.number]

    def _tuples(
        self, draws: Sequence[Draw], keys: Words, edges: NDArray[np.int64]
    ) -> tuple[Columns, NDArray[np.int64]]:
        for start, stop in pairwise(edges.tolist()):
            keys[start:stop].sort()
        columns, taken = tuple(np.empty(len(keys), dtype) for dtype in self._dtypes), []
        widths, rows = tuple(dtype.itemsize * 8 for dtype in self._dtypes), [_argument_row(draw.box) for draw in draws]
        _run(_arguments, widths, edges, rows, keys=keys, **{f"x{place}": each for place, each in enumerate(columns)})
        for (box, *_), (start, stop) in zip(draws, pairwise(edges.tolist()), strict=True):
            own, (reserved_keys, *reserved) = keys[start:stop], self._reserved_in(box)
            near = slice(reserved_keys.searchsorted(own[0]), reserved_keys.searchsorted(own[-1], "right"))
            places = start + own.searchsorted(reserved_keys[near])
            same = [column[places] == other[near] for column, other in zip(columns, reserved, strict=True)]
            taken.append(places[np.logical_and.reduce(same)])
        return columns, np.concatenate(taken)
