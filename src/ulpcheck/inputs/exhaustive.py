"""Every input of one argument."""

from bisect import bisect_right
from collections.abc import Iterator
from itertools import accumulate

from ulpcheck.inputs.base import MAX_TASK_SIZE, InputSet, spread, task_size_for
from ulpcheck.inputs.batch import Batch, Consecutive
from ulpcheck.inputs.extent import Extent
from ulpcheck.numbers.arrays import Columns, bits_dtype
from ulpcheck.support.cache import digest

_GPU_BATCH_SIZE = 1 << 27  # Fills the largest GPU many times over, and takes 512 MiB of float32 results.


class Exhaustive(InputSet):
    kind = "exhaustive"

    def __init__(
        self, extent: Extent, task_size: int = MAX_TASK_SIZE, batch_size: int = MAX_TASK_SIZE, coarser: int = 1
    ) -> None:
        super().__init__([extent])
        self.size = extent.size
        self.identity = digest(self.kind, extent.format.name, repr(extent.runs))[:16]
        self._task_size, self._batch_size = task_size_for(self.size * coarser, task_size), batch_size
        self._dtype = bits_dtype(extent.format)
        self._tasks = [last // self._task_size - first // self._task_size + 1 for first, last in extent.runs]
        self.task_count = sum(self._tasks)

    @property
    def has_largest_tasks(self) -> bool:
        """Of one batch each."""
        return self._task_size == self._batch_size == MAX_TASK_SIZE

    def for_gpu(self) -> "Exhaustive":
        """The same inputs in 32 tasks of one batch each, where they fit."""
        return Exhaustive(self.extents[0], _GPU_BATCH_SIZE, _GPU_BATCH_SIZE, coarser=2)

    def batches(self, task: int) -> Iterator[Batch]:
        run = bisect_right(list(accumulate(self._tasks)), task)
        first, last = self.extents[0].runs[run]
        block = (first // self._task_size + task - sum(self._tasks[:run])) * self._task_size
        step = min(self._batch_size, self._task_size)
        for aligned in range(block, block + self._task_size, step):
            start, stop = max(aligned, first), min(aligned + step, last + 1)
            if start < stop:
                yield Consecutive(start, stop - start, self._dtype, continues=start > first)

    def probes(self, count: int) -> Columns:
        return (self.extents[0].nth(spread(count, self.size)).astype(self._dtype),)
