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
from ulpcheck.inputs.base import scrambled
from ulpcheck.inputs.portable import Words

GENERATIONS = 14
CELL_BITS = (21, 23, 23, 24, 25, 26)  # Sizes of cell to try. The more a function curves, the smaller it needs.
_CHILDREN_PER_PARENT = 192
_LEAST_PARENTS = 40
_HALF = max(CELL_BITS) // 2
_REVERSED = np.array([int(f"{word:0{_HALF}b}"[::-1], 2) for word in range(1 << _HALF)], np.uint32)


class _BreedingCell:
    """A cell that no later draw will visit, so only its own tries can repeat. Inputs are offsets into it."""

    def __init__(self, cell: Draw, size: int, drawer: Drawer) -> None:
        self._cell, self._size, self._bits = cell, size, cell.box.lengths[0] - cell.depth
        (self.pending,), _ = drawer.inputs([cell._replace(count=size)])
        self.first = np.uint64(int(self.pending[0]) >> self._bits << self._bits)
        self.last = self.first + np.uint64((1 << self._bits) - 1)
        # Ends with an offset past the cell, so that every search has a place to land.
        self._tried = np.append(drawer.reserved(self.first, self.last) - self.first, np.uint64(1 << self._bits)).astype(
            np.uint32
        )
        self._parents = np.zeros(0, np.uint64)  # Each is its score, and below that its offset.
        self._parent_count = max(size // _CHILDREN_PER_PARENT, _LEAST_PARENTS)

    @property
    def best(self) -> tuple[int, int]:
        """Its score and its pattern."""
        score, offset = divmod(int(self._parents.max(initial=0)), 1 << self._bits)
        return score, int(self.first) + offset

    def _is_new(self, offsets: NDArray[np.uint32]) -> NDArray[np.bool_]:
        """Whether they are in the part of the cell's walk that is left after the first generation, and not tried."""
        paths = (_REVERSED[offsets & (1 << _HALF) - 1] << _HALF | _REVERSED[offsets >> _HALF]) >> 2 * _HALF - self._bits
        steps = (paths - np.uint32(self._cell.path >> self._cell.depth)) * INVERSE_STRIDE & (1 << self._bits) - 1
        left = (steps >= self._size) & (steps < self._cell.count)
        new: NDArray[np.bool_] = left & (self._tried[self._tried.searchsorted(offsets)] != offsets)
        return new

    def breed(self, patterns: Words, scores: NDArray[np.int64], noise: Sequence[NDArray[np.int64]]) -> None:
        ranked = np.append(self._parents, scores.astype(np.uint64) << np.uint64(self._bits) | patterns - self.first)
        if not len(ranked):
            self.pending = patterns
            return
        cut = max(len(ranked) - self._parent_count, 0)
        self._parents = np.sort(np.partition(ranked, cut)[cut:])
        parents = (self._parents & np.uint64((1 << self._bits) - 1)).astype(np.uint32)
        a, b, c = (parents.take(each * len(parents) >> 20) for each in noise)
        children = np.sort(a + b - c)
        children = children[(children >> self._bits == 0) & np.append(True, children[1:] != children[:-1])]
        children = children[self._is_new(children)]
        self._tried = np.insert(self._tried, self._tried.searchsorted(children), children)
        self.pending = children + self.first


class Population:
    """Breeding cells in ascending order, whose generations are scored together."""

    def __init__(self, cells: Sequence[Draw], size: int, drawer: Drawer) -> None:
        self.cells, self._size, self._generation = [_BreedingCell(cell, size, drawer) for cell in cells], size, 0

    def pending(self) -> tuple[Words, NDArray[np.int64]]:
        """The next generation, and where each cell's part begins."""
        patterns = np.concatenate([cell.pending for cell in self.cells])
        return patterns, patterns.searchsorted([cell.first for cell in self.cells])

    def learn(self, patterns: Words, scores: NDArray[np.int64]) -> None:
        """Takes the scores of the pending inputs, or of some of them."""
        self._generation += 1
        words = scrambled(np.arange(self._size, dtype=np.uint64), self._generation)
        noise = [words.view(np.int64) >> shift & (1 << 20) - 1 for shift in (0, 20, 40)]
        for cell in self.cells:
            own = slice(patterns.searchsorted(cell.first), patterns.searchsorted(cell.last, "right"))
            cell.breed(patterns[own], scores[own], noise)
