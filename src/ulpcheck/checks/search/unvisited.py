"""Hands out inputs so that none is handed out twice, without remembering any of them.

A cell is a box, or half of a cell. Its paths are visited in steps of STRIDE, modulo their number. The stride is odd, so
that reaches each once, and any 2^k steps in a row reach each of the cell's 2^k equal parts once. The steps alternate
between the halves of the cell, and those in one half are again a walk with the same stride. So a cell is known by its
next path and the steps left, and it can be halved at any time.
"""

from array import array
from typing import NamedTuple

from ulpcheck.checks.search.boxes import Box

STRIDE = 0x9E3779B97F4A7C15
INVERSE_STRIDE = pow(STRIDE, -1, 2**32)
_ROOT_MIXER = 0xD1342543DE82EF95
Found = tuple[list[int], int]


class Draw(NamedTuple):
    """The next `count` inputs of a cell: a power of two, or all that are left."""

    box: Box
    depth: int  # The cell's paths share this many bits.
    path: int  # That of the first step.
    count: int  # type: ignore[assignment]


class Unvisited:
    """A tree of cells for each box. Only its leaves are drawn from."""

    def __init__(self, seed: int) -> None:
        self._seed = seed
        self._roots: dict[int, int] = {}
        # For each cell: its next path, less the bits that all share; the steps left; and its first half, or 0.
        self._next, self._left, self._halves = array("Q"), array("Q"), array("q")

    def _root(self, box: Box) -> int:
        if box.number not in self._roots:
            self._roots[box.number], size = len(self._left), 1 << sum(box.lengths)
            start = (self._seed * STRIDE + box.number + 1) * _ROOT_MIXER % 2**64
            self._next.append((start ^ start >> 29) * _ROOT_MIXER // 2**32 % size)
            self._left.append(size)
            self._halves.append(0)
        return self._roots[box.number]

    def left(self, box: Box) -> int:
        return self._left[self._root(box)]

    def _halve(self, cell: int, size: int) -> None:
        following, left = self._next[cell], self._left[cell]
        self._halves[cell] = len(self._left)
        sooner, later = following >> 1, (following + STRIDE) % size >> 1
        self._next.extend((later, sooner) if following & 1 else (sooner, later))
        self._left.extend((left >> 1, left + 1 >> 1) if following & 1 else (left + 1 >> 1, left >> 1))
        self._halves.extend((0, 0))

    def find(self, box: Box, path: int, least_depth: int = 0, least_left: int = 1, known: Found | None = None) -> Found:
        """The cells from the root down to the leaf at `path`, or the nearest that is not spent; and that leaf's path.

        Halves leaves on the way, down to `least_depth`, while each half keeps `least_left` inputs. It can go on from
        an answer that is `known` for this path, if nothing has been drawn since.
        """
        (cells, taken), halves, left = known or ([self._root(box)], 0), self._halves, self._left
        cell, depth = cells[-1], len(cells) - 1
        while True:
            if not halves[cell]:
                if depth >= least_depth or left[cell] < 2 * least_left:
                    return cells, taken
                self._halve(cell, 1 << sum(box.lengths) - depth)
            half = path >> depth & 1
            if not left[cell := halves[cell] + half]:
                cell, half = cell + 1 - 2 * half, 1 - half
            cells.append(cell)
            taken |= half << depth
            depth += 1

    def left_in(self, cells: list[int]) -> int:
        return self._left[cells[-1]]

    def draw(self, box: Box, cells: list[int], path: int, wanted: int | None) -> Draw:
        """At most `wanted` inputs of the leaf that `find` gave, in a box that is not spent. None takes them all."""
        leaf, depth = cells[-1], len(cells) - 1
        count = self._left[leaf] if wanted is None else 1 << min(wanted, self._left[leaf]).bit_length() - 1
        following = self._next[leaf]
        self._next[leaf] = (following + count * STRIDE) % (1 << sum(box.lengths) - depth)
        left = self._left
        for cell in cells:
            left[cell] -= count
        return Draw(box, depth, path | following << depth, count)
