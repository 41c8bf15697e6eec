"""Every pair of two arguments, in blocks that each lie within one region."""

from bisect import bisect_right
from collections.abc import Iterator, Sequence
from itertools import accumulate, product

import numpy as np

from ulpcheck.inputs.base import InputSet, scrambled, spread, task_size_for
from ulpcheck.inputs.batch import BATCH_SIZE, Batch, Block, Consecutive
from ulpcheck.inputs.extent import Extent
from ulpcheck.inputs.regions import Regions
from ulpcheck.inputs.sample import cut_at
from ulpcheck.numbers.arrays import Columns, bits_dtype
from ulpcheck.support.cache import digest


class AllPairs(InputSet):
    kind = "exhaustive"

    def __init__(self, extents: Sequence[Extent], batch_size: int = BATCH_SIZE) -> None:
        super().__init__(extents)
        format = extents[0].format
        self.size, self._dtype = extents[0].size * extents[1].size, bits_dtype(format)
        self.identity = digest(self.kind, format.name, repr([extent.runs for extent in extents]))[:16]
        task_size = task_size_for(self.size)
        self._batch_size = min(batch_size, task_size)
        firsts = Regions(format, 2).firsts.tolist()
        sides = [[range(first, first + size) for first, size, _ in cut_at(extent, firsts)] for extent in extents]
        self._tiles = list(product(*sides))
        self._blocks_before = [
            0,
            *accumulate(len(rows) * len(columns) for rows, columns in map(self._corners, self._tiles)),
        ]
        blocks = self._blocks_before[-1]
        self._blocks_per_task = max(blocks * task_size // self.size, 1)
        self.task_count = -(-blocks // self._blocks_per_task)

    def _corners(self, tile: tuple[range, ...]) -> tuple[range, range]:
        """The patterns at which the tile's blocks begin, for each argument."""
        return tile[0][:: max(self._batch_size // len(tile[1]), 1)], tile[1][:: self._batch_size]

    def batches(self, task: int) -> Iterator[Batch]:
        start = task * self._blocks_per_task
        for block in range(start, min(start + self._blocks_per_task, self._blocks_before[-1])):
            tile = bisect_right(self._blocks_before, block) - 1
            corners = self._corners(self._tiles[tile])
            places = divmod(block - self._blocks_before[tile], len(corners[1]))
            yield Block(
                *(
                    Consecutive(starts[place], min(starts.step, starts.stop - starts[place]), self._dtype)
                    for starts, place in zip(corners, places, strict=True)
                )
            )

    def probes(self, count: int) -> Columns:
        rows, columns = np.divmod(spread(count, self.size), np.uint64(self.extents[1].size))
        # Even steps could fall in one column, so each row is turned by its own amount.
        columns = (columns + (scrambled(rows, 0) >> np.uint64(1))) % np.uint64(self.extents[1].size)
        return tuple(
            extent.nth(positions).astype(self._dtype)
            for extent, positions in zip(self.extents, (rows, columns), strict=True)
        )
