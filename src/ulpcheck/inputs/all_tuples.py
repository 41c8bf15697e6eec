"""Every combination of several arguments, in blocks that each lie within one region."""

from bisect import bisect_right
from collections.abc import Iterator, Sequence
from itertools import accumulate, product
from math import prod

import numpy as np

from ulpcheck.inputs.base import InputSet, scrambled, spread, task_size_for
from ulpcheck.inputs.batch import BATCH_SIZE, Batch, Consecutive, CrossProduct
from ulpcheck.inputs.extent import Extent
from ulpcheck.inputs.regions import Regions
from ulpcheck.inputs.sample import cut_at
from ulpcheck.numbers.arrays import Columns, bits_dtype
from ulpcheck.numbers.signature import spell_formats
from ulpcheck.support.cache import digest

Tile = tuple[range, ...]  # The patterns of each argument within one region.


class AllTuples(InputSet):
    kind = "exhaustive"
    joins_tasks = False

    def __init__(self, extents: Sequence[Extent], batch_size: int = BATCH_SIZE) -> None:
        super().__init__(extents)
        self.size, self._dtypes = prod(extent.size for extent in extents), list(map(bits_dtype, self.formats))
        self.identity = digest(self.kind, spell_formats(self.formats), repr([each.runs for each in extents]))[:16]
        task_size = task_size_for(self.size)
        self._batch_size = min(batch_size, task_size)
        sides = [
            [range(first, first + size) for first, size, _ in cut_at(extent, firsts.tolist())]
            for extent, firsts in zip(extents, Regions(self.formats).firsts, strict=True)
        ]
        self._tiles = list(product(*sides))
        self._blocks_before = [0, *accumulate(prod(map(len, self._corners(tile))) for tile in self._tiles)]
        blocks = self._blocks_before[-1]
        self._blocks_per_task = max(blocks * task_size // self.size, 1)
        self.task_count = -(-blocks // self._blocks_per_task)

    def _corners(self, tile: Tile) -> Tile:
        """The patterns at which the tile's blocks begin, for each argument. The last argument fills a block first."""
        return tuple(
            side[:: max(self._batch_size // prod(map(len, tile[place + 1 :])), 1)] for place, side in enumerate(tile)
        )

    def batches(self, task: int) -> Iterator[Batch]:
        start = task * self._blocks_per_task
        for block in range(start, min(start + self._blocks_per_task, self._blocks_before[-1])):
            tile = bisect_right(self._blocks_before, block) - 1
            corners = self._corners(self._tiles[tile])
            places = np.unravel_index(block - self._blocks_before[tile], list(map(len, corners)))
            yield CrossProduct(
                tuple(
                    Consecutive(starts[place], min(starts.step, starts.stop - starts[place]), dtype)
                    for starts, place, dtype in zip(corners, map(int, places), self._dtypes, strict=True)
                )
            )

    def probes(self, count: int) -> Columns:
        rest, positions = spread(count, self.size), []
        for extent in self.extents[:0:-1]:
            rest, own = np.divmod(rest, np.uint64(extent.size))
            # Even steps could all fall on one value of this argument, so each row is rotated by its own amount.
            positions.append((own + (scrambled(rest, 0) >> np.uint64(1))) % np.uint64(extent.size))
        columns = zip(self.extents, (rest, *positions[::-1]), self._dtypes, strict=True)
        return tuple(extent.nth(own).astype(dtype) for extent, own, dtype in columns)
