"""Turns draws into inputs, in the order of scoring."""

from collections.abc import Sequence
from functools import cache

import numpy as np

from ulpcheck.checks.search.boxes import Box, Boxes, path_positions
from ulpcheck.checks.search.unvisited import INVERSE_STRIDE, STRIDE, Draw
from ulpcheck.inputs.batch import BATCH_SIZE
from ulpcheck.kernels import ops
from ulpcheck.kernels.columns import Column, Indices, Processor, Words, edges_of, places_within
from ulpcheck.kernels.cpu.columns import CPU
from ulpcheck.kernels.graph import Value, u32, u64, unsigned
from ulpcheck.kernels.program import Program
from ulpcheck.numbers.arrays import Bits, Columns, joined, picked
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


def _dealt(bits: Value, mask: Value) -> Value:
    """Deals the lowest bits to the places that are set in the mask, and the higher ones to the rest."""
    lower, higher, dealt = bits, bits >> ops.population(mask), u32(0)
    for place in range(BATCH_SIZE.bit_length() - 1):
        is_set = mask >> place & 1
        dealt |= (lower & is_set | higher & (is_set ^ 1)) << place
        lower, higher = lower >> is_set, higher >> (is_set ^ 1)
    return dealt


def _keys(program: Program, row: Sequence[Value], arity: int, width: int) -> list[Value]:
    """A key is the pattern of a lone argument, or the bits that a path holds of several, one argument after another.

    Each lane takes the step that lands in one part of the cell, in the order of the first argument. So the patterns of
    one argument ascend, unsorted. With several, only the lanes in one slice of the first are out of order.
    """
    start, count_bits, depth, first_path, first_bits, *sides = row
    part = ops.reverse_bits(program.index - u32(start)) >> 1 >> (31 - u32(count_bits))
    part = part if arity == 1 else _dealt(part, u32(first_bits))
    step = (part - u32(first_path >> depth)) * INVERSE_STRIDE & (1 << u32(count_bits)) - 1
    path = first_path + u64(step) * (STRIDE << depth)
    if arity == 1:
        first, length = sides
        return [unsigned(width)(first | _reversed(path, length))]
    each = len(sides) // arity
    key = _gathered(path, *sides[:each])
    for place in range(each, len(sides), each):
        key = key << sides[place] | _gathered(path, *sides[place : place + each])
    return [key]


def _first_bits(draw: Draw) -> int:
    """Of the bits that number the parts of the cell, those that belong to the first argument."""
    return _gathering_rows(draw.box.lengths)[1] >> draw.depth & draw.count - 1


def _key_row(start: int, draw: Draw) -> tuple[int, ...]:
    box = draw.box
    sides = (box.sides[0].first, *box.lengths) if len(box.sides) == 1 else _gathering_rows(box.lengths)
    return start, draw.count.bit_length() - 1, draw.depth, draw.path, _first_bits(draw), *sides


def _hashed(word: Value) -> Value:
    word *= STRIDE
    return (word ^ word >> 32) * STRIDE


def _arguments(program: Program, row: Sequence[Value], *widths: int) -> list[Value]:
    """Splits keys into arguments. The low bits of each are hashed from the key up to its own, which keeps the order."""
    key, box_number, arguments = program.load("keys", u64), row[0], []
    for place, width in reversed(list(enumerate(widths))):
        first, length, hashed_bits = row[1 + place :: len(widths)]
        low = _hashed(key + first + box_number) >> 1 >> (63 - hashed_bits)
        arguments.append(unsigned(width)(first | (key & (1 << length) - 1) << hashed_bits | low))
        key >>= length
    return arguments[::-1]


def _argument_row(box: Box) -> tuple[int, ...]:
    hashed_bits = (side.bits - length for side, length in zip(box.sides, box.lengths, strict=True))
    return box.number % 2**64, *(side.first for side in box.sides), *box.lengths, *hashed_bits


def _keys_of(box: Box, inputs: Columns) -> Words:
    keys = np.zeros(len(inputs[0]), np.uint64)
    for column, side, length in zip(inputs, box.sides, box.lengths, strict=True):
        top = (column.astype(np.uint64) - np.uint64(side.first)) >> np.uint64(side.bits - length)
        keys = keys << np.uint64(length) | top
    return keys


def _ends(column: Column, edges: Indices) -> list[Bits]:
    """The first and the last element of each segment."""
    return np.split(column[np.append(edges[:-1], edges[1:] - 1)], 2)


def _between(reserved: Columns, first_key: np.uint64, last_key: np.uint64) -> Columns:
    return picked(reserved, slice(reserved[0].searchsorted(first_key), reserved[0].searchsorted(last_key, "right")))


class Drawer:
    """Leaves out the `reserved` inputs, which the search runs from a list."""

    def __init__(self, formats: Sequence[Format], boxes: Boxes, reserved: Columns) -> None:
        self._widths, self._arity = [format.storage_bits for format in formats], len(formats)
        self._by_box: dict[int, Columns] = {}
        if self._arity == 1:
            self._reserved: Columns = (np.sort(reserved[0]),)
        else:
            numbers = boxes.numbers_of(reserved)
            order = np.argsort(numbers)
            self._reserved, self._reserved_boxes = picked(reserved, order), numbers[order]

    def inputs(self, draws: Sequence[Draw], processor: Processor = CPU) -> tuple[tuple[Column, ...], Indices]:
        """The inputs of draws from distinct cells in ascending order, and where each draw's begin."""
        edges = edges_of([draw.count for draw in draws])
        row = np.array(list(map(_key_row, edges.tolist(), draws)), np.uint64).T
        columns = processor.map(_keys, (self._arity, self._widths[0]), edges, row)
        if self._arity == 1:
            suspects: Columns = (self.reserved(*_ends(columns[0], edges))[0],)
            places = columns[0].searchsorted(suspects[0])
        else:
            slices = np.array([draw.count >> _first_bits(draw).bit_count() for draw in draws])
            (keys,) = processor.sorted(columns, edges, slices)
            row = np.array([_argument_row(draw.box) for draw in draws], np.uint64).T
            columns = processor.map(_arguments, self._widths, edges, row, keys=keys)
            reserved = [self._reserved_in(draw.box) for draw in draws]  # While a GPU sorts.
            near = list(map(_between, reserved, *_ends(keys, edges)))
            suspects, places = joined(*near)[1:], processor.search(keys, edges, [own[0] for own in near])
        same = list(map(np.equal, processor.taken(columns, places), suspects))
        taken = np.sort(places[np.logical_and.reduce(same)])
        return tuple(processor.deleted(column, taken) for column in columns), edges[:-1] - taken.searchsorted(
            edges[:-1]
        )

    def reserved(self, firsts: Bits, lasts: Bits) -> tuple[Bits, Indices]:
        """For one argument: the reserved patterns in these spans, and which span each is in."""
        (patterns,) = self._reserved
        lows = patterns.searchsorted(firsts)
        spans, steps = places_within(edges_of(patterns.searchsorted(lasts, "right") - lows))
        return patterns[lows[spans] + steps], spans

    def _reserved_in(self, box: Box) -> Columns:
        """The keys of the reserved inputs in a box, ascending, and those inputs."""
        if box.number not in self._by_box:
            number, numbers = np.uint64(box.number % 2**64), self._reserved_boxes
            own = slice(numbers.searchsorted(number), numbers.searchsorted(number, "right"))
            inputs = tuple(column[own] for column in self._reserved)
            keys = _keys_of(box, inputs)
            self._by_box[box.number] = picked((keys, *inputs), np.argsort(keys))
        return self._by_box[box.number]
