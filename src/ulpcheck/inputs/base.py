"""The interface of a set of inputs, and the task sizes and random numbers that all sets share."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from ulpcheck.inputs.batch import BATCH_SIZE, Batch, Listed
from ulpcheck.inputs.cells import shift_over
from ulpcheck.inputs.extent import Extent, within
from ulpcheck.kernels.columns import Indices, Processor
from ulpcheck.kernels.cpu.columns import CPU
from ulpcheck.numbers.arrays import Columns

MAX_TASK_SIZE = 1 << 23  # A float32 binade, so that one worker builds each table.
# Of that size, in one batch. They share the milliseconds that it costs, but each whose results are stored takes 32 MiB.
MOST_TASKS, MOST_STORED_TASKS = 8, 2
_TASKS_WANTED = 64
_TASKS_OF_A_SMALL_LIST = 8
_LEAST_WORTHWHILE_LIST = 1 << 15  # Inputs from many binades make a task cost milliseconds, however few they are.
STEP, SCRAMBLING = 0x9E3779B97F4A7C15, ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB))  # SplitMix64's.


def task_size_for(inputs: int, largest: int = MAX_TASK_SIZE) -> int:
    """A power of two that leaves enough tasks to share among cores and shards."""
    return min(1 << max((inputs // _TASKS_WANTED).bit_length() - 1, 4), largest)


def listed_task_size(inputs: int, largest: int = BATCH_SIZE) -> int:
    """The task size for scattered inputs, where a task is one batch."""
    few_tasks = task_size_for(inputs * _TASKS_WANTED // _TASKS_OF_A_SMALL_LIST, _LEAST_WORTHWHILE_LIST)
    return max(task_size_for(inputs, largest), few_tasks)


def stream_of(seed: int) -> int:
    return (seed * 0xD1342543DE82EF95 + 0x2545F4914F6CDD1D) % 2**64


def scrambled(counters: NDArray[np.uint64], seed: int) -> NDArray[np.uint64]:
    """Random bits that depend on nothing but the counter and the seed, not even NumPy's version: SplitMix64."""
    state: NDArray[np.uint64] = counters * np.uint64(STEP) + np.uint64(stream_of(seed))
    for shift, factor in SCRAMBLING:
        state ^= state >> np.uint64(shift)
        state *= np.uint64(factor)
    state ^= state >> np.uint64(31)
    return state


def spread(count: int, total: int, seed: int = 0) -> NDArray[np.uint64]:
    """At most `count` distinct, ascending positions below `total`, one in each equal part."""
    count = min(count, total)
    parts = np.arange(count, dtype=np.uint64)
    width = np.uint64(min(total // count, 2**64 - 1))
    return parts * width + scrambled(parts, seed) % width


class InputSet(ABC):
    """Inputs, cut into tasks and those into batches. The cuts depend on nothing but the set.

    They are distinct, unless a distribution weights them.
    """

    kind: str  # exhaustive, sample, file or search.
    size: int
    task_count: int
    identity: str  # Equal for equal sets, apart from what --include added.
    seed: int | None = None
    takes_hard_inputs = True  # Whether the hard and special inputs that it admits are among its own.
    joins_tasks = True  # Whether each is one batch, and those are in the order of a `Listed` with seams.
    notes: Sequence[str] = ()  # For the result: what the user listed that is not run.

    def __init__(self, extents: Sequence[Extent]) -> None:
        self.extents = tuple(extents)
        self.formats = tuple(extent.format for extent in extents)

    @abstractmethod
    def batches(self, task: int) -> Iterator[Batch]: ...

    @abstractmethod
    def probes(self, count: int) -> Columns:
        """About `count` of its own inputs, evenly spread."""

    @cached_property
    def cell_shift(self) -> int:
        """See `inputs.cells`."""
        return shift_over(self.extents, None if self.kind == "search" else self.size)

    def admits(self, arguments: Columns) -> NDArray[np.bool_]:
        """Which of these hard or special inputs the run covers."""
        return within(self.extents, arguments)


class DrawnInputs(InputSet):
    """Inputs that any processor can work out for itself. A task is one batch, or part of one on a GPU."""

    task_size: int  # Apart from hard and special inputs.

    @abstractmethod
    def batch_of(self, tasks: Indices, processor: Processor) -> Listed:
        """The batches of some ascending tasks, end to end."""

    def batches(self, task: int) -> Iterator[Batch]:
        yield self.batch_of(np.array([task]), CPU)
