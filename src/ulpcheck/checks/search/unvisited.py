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
Leaf = tuple[int, int]  # A cell's number, and its depth.


class Draw(NamedTuple):
    """The next `count` inputs of a cell: a power of two, or all that are left."""

    box: Box
    depth: int  # The cell's paths share this many bits.
    path: int  # That of the first step.
    count: int  # type: ignore[assignment]


def _stepped(box: Box, path: int, depth: int, steps: int) -> int:
    return (path + (steps * STRIDE << depth)) % (1 << sum(box.lengths))


class Unvisited:
    """A tree of cells for each box. Only its leaves are drawn from."""

    def __init__(self, seed: int) -> None:
        self._seed = seed
        self._roots: dict[int, int] = {}
        # For each cell: its next path, the steps left, and the cell that it is a half of. Only a leaf's are kept up,
        # except that a spent cell has no steps left.
        self._next, self._left, self._whole = array("Q"), array("Q"), array("i")
        # Two for each cell: where a path's next bit leads. Both lead to one half once the other is spent. A leaf has 0.
        self._turns = array("i")

    def _add(self, path: int, steps: int, whole: int) -> None:
        self._next.append(path)
        self._left.append(steps)
        self._whole.append(whole)
        self._turns.extend((0, 0))

    def _root(self, box: Box) -> int:
        if box.number not in self._roots:
            self._roots[box.number], size = len(self._left), 1 << sum(box.lengths)
            start = (self._seed * STRIDE + box.number + 1) * _ROOT_MIXER % 2**64
            self._add((start ^ start >> 29) * _ROOT_MIXER // 2**32 % size, size, -1)
        return self._roots[box.number]

    def is_open(self, box: Box) -> bool:
        return self._left[self._root(box)] > 0

    def _halve(self, box: Box, cell: int, depth: int) -> None:
        path, left, sooner = self._next[cell], self._left[cell], len(self._left)
        self._add(path, left + 1 >> 1, cell)
        self._add(_stepped(box, path, depth, 1), left >> 1, cell)
        half = path >> depth & 1
        self._turns[2 * cell + half], self._turns[2 * cell + 1 - half] = sooner, sooner + 1

    def find(self, box: Box, path: int, least_depth: int = 0, least_left: int = 1, known: Leaf | None = None) -> Leaf:
        """The leaf at `path`, or the nearest that is not spent.

        Halves leaves on the way, down to `least_depth`, while each half keeps `least_left` inputs. It can go on from
        an answer that is `known` for this path, if nothing has been drawn since.
        """
        (cell, depth), turns = known or (self._root(box), 0), self._turns
        while True:
            while half := turns[2 * cell + (path >> depth & 1)]:
                cell, depth = half, depth + 1
            if depth >= least_depth or self._left[cell] < 2 * least_left:
                return cell, depth
            self._halve(box, cell, depth)

    def left_in(self, leaf: Leaf) -> int:
        return self._left[leaf[0]]

    def _close(self, cell: int) -> None:
        """Turns paths away from a cell that is now spent."""
        while (whole := self._whole[cell]) >= 0:
            if (other := self._turns[2 * whole] + self._turns[2 * whole + 1] - cell) != cell:
                self._turns[2 * whole] = self._turns[2 * whole + 1] = other
                return
            cell, self._left[whole] = whole, 0

    def draw(self, box: Box, leaf: Leaf, wanted: int | None) -> Draw:
        """At most `wanted` inputs of the leaf that `find` gave, in a box that is not spent. None takes them all."""
        cell, depth = leaf
        path, left = self._next[cell], self._left[cell]
        count = left if wanted is None else 1 << min(wanted, left).bit_length() - 1
        self._next[cell], self._left[cell] = _stepped(box, path, depth, count), left - count
        if count == left:
            self._close(cell)
        return Draw(box, depth, path, count)
