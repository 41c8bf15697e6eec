"""Breeds bad float64 inputs from bad ones.

A large error is many roundings that all went the same way. Over some 2^25 neighbouring inputs, each intermediate value
is nearly linear in the input, and so each rounding error is linear too, modulo one step. If a, b and c have all their
errors near the top, a + b - c is far likelier to than a random input. A few generations of that come close to the
worst of a cell, from about a hundredth of its inputs.
"""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from ulpcheck.checks.search.draws import Drawer
from ulpcheck.checks.search.unvisited import INVERSE_STRIDE, Draw
from ulpcheck.inputs.base import stream_of
from ulpcheck.inputs.portable import scrambled_lanes
from ulpcheck.kernels import ops
from ulpcheck.kernels.columns import NO_SLOT, Column, Indices, Processor, Words, edges_of
from ulpcheck.kernels.graph import Value, u32, u64
from ulpcheck.kernels.program import Program

GENERATIONS = 14
CELL_BITS = (21, 23, 23, 24, 25, 26)  # Sizes of cell to try. The more a function curves, the smaller it needs.
_CHILDREN_PER_PARENT = 192
_LEAST_PARENTS = 40
_NOISE_BITS = 20  # That choose one parent.


def _child(program: Program, row: Sequence[Value]) -> list[Value]:
    """Its slot, if it is in the part of its cell's walk that is left after the first generation."""
    first_slot, stream, *narrow = row
    start, first_parent, parent_count, bits, first_step, size, steps_left = map(u32, narrow)
    noise = scrambled_lanes(u64(program.index - start), stream)
    picks = (u32(noise >> _NOISE_BITS * place) & (1 << _NOISE_BITS) - 1 for place in range(3))
    a, b, c = (program.gather("parents", u32, first_parent + (pick * parent_count >> _NOISE_BITS)) for pick in picks)
    offset = a + b - c
    step = ((ops.reverse_bits(offset) >> 32 - bits) - first_step) * INVERSE_STRIDE & (1 << bits) - 1
    return [ops.where((offset >> bits == 0) & (step >= size) & (step < steps_left), first_slot + u64(offset), NO_SLOT)]


def _closed_up(program: Program, row: Sequence[Value]) -> list[Value]:
    distance, addend = row
    return [program.gather("words", u64, program.index + u32(distance)) + addend]


class Population:
    """Breeds in cells that no later draw will visit, so that only its own tries can repeat.

    The cells ascend, and their generations are scored together. Every input of theirs has a slot, marked once tried.
    """

    def __init__(self, cells: Sequence[Draw], size: int, drawer: Drawer, processor: Processor) -> None:
        self._processor, self._size, self._generation = processor, size, 0
        self._bits, self._first_steps, self._steps_left = np.array(
            [(cell.box.lengths[0] - cell.depth, cell.path >> cell.depth, cell.count) for cell in cells], np.uint64
        ).T
        # The next generation: its words, where each cell's begin, how many those are, and what makes patterns of them.
        (self._words,), self._starts = drawer.inputs([cell._replace(count=size) for cell in cells], processor)
        self.counts, self._addends = np.diff(self._starts, append=len(self._words)), np.zeros(len(cells), np.uint64)
        self._firsts, self._masks = self._words[self._starts] >> self._bits << self._bits, (1 << self._bits) - 1
        slots = edges_of(self._masks + 1).astype(np.uint64)
        self._first_slots = slots[:-1]
        reserved, owners = drawer.reserved(self._firsts, self._firsts + self._masks)
        self._tried = processor.marks(int(slots[-1]), reserved - self._firsts[owners] + slots[owners])
        # A line for each cell, ascending after any zeros. Each parent is its score, and below that its offset.
        self.parent_count = max(size // _CHILDREN_PER_PARENT, _LEAST_PARENTS)
        self._parents, self._held = np.zeros((len(cells), self.parent_count), np.uint64), np.zeros(len(cells), np.int64)

    def bests(self) -> list[tuple[int, int]]:
        """Each cell's highest score, and its pattern."""
        best = self._parents[:, -1]
        return list(zip((best >> self._bits).tolist(), (self._firsts + (best & self._masks)).tolist(), strict=True))

    def pending(self, alive: NDArray[np.bool_]) -> tuple[Column, Indices]:
        """The next generation of some cells, and where each cell's part begins."""
        edges = edges_of(self.counts * alive)
        row = self._starts - edges[:-1], self._addends
        return self._processor.map(_closed_up, (), edges, row, words=self._words)[0], edges[:-1]

    def learn(self, patterns: Words, scores: Indices, alive: NDArray[np.bool_]) -> None:
        """Takes a line for each cell, with its `parent_count` worst inputs. A score of -1 stands for none."""
        ranked = scores.astype(np.uint64) << self._bits[:, None] | patterns - self._firsts[:, None]
        ranked = np.sort(np.hstack([self._parents, np.where(scores < 0, 0, ranked)]))
        self._parents = ranked[:, self.parent_count :]
        self._held = np.minimum(self._held + (scores >= 0).sum(axis=1), self.parent_count)
        self._generation += 1

        processor, edges = self._processor, edges_of(self._size * (alive & (self._held > 0)))
        first_parents = np.arange(1, len(alive) + 1) * self.parent_count - self._held
        row = self._first_slots, stream_of(self._generation), edges[:-1], first_parents, self._held, self._bits
        offsets = processor.column((self._parents & self._masks[:, None]).astype(np.uint32).ravel())
        (slots,) = processor.map(
            _child, (), edges, (*row, self._first_steps, self._size, self._steps_left), parents=offsets
        )
        self._words, self._starts = processor.claimed(self._tried, slots, self._size), edges[:-1]
        self.counts = processor.search(self._words, edges, [np.array([NO_SLOT], np.uint64)] * len(alive)) - edges[:-1]
        self._addends = self._firsts - self._first_slots
