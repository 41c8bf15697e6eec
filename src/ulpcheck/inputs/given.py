"""Inputs that the user lists."""

from collections.abc import Iterator, Sequence
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from ulpcheck.inputs.base import InputSet, listed_task_size, spread
from ulpcheck.inputs.batch import Batch, Listed
from ulpcheck.inputs.cells import shift_for
from ulpcheck.inputs.extent import Extent
from ulpcheck.inputs.regions import Regions
from ulpcheck.numbers.arrays import Columns, joined, picked
from ulpcheck.numbers.signature import spell_formats
from ulpcheck.support.cache import digest
from ulpcheck.support.errors import UsageError


def in_order(arguments: Columns, regions: Regions) -> Columns:
    """That of scoring."""
    return (np.sort(arguments[0]),) if len(arguments) == 1 else picked(arguments, regions.ordered(arguments))


def distinct(arguments: Columns, regions: Regions) -> Columns:
    """Each input once, in order."""
    arguments = in_order(arguments, regions)
    new = np.ones(len(arguments[0]), bool)
    new[1:] = np.logical_or.reduce([column[1:] != column[:-1] for column in arguments])
    return picked(arguments, new)


class Given(InputSet):
    kind = "file"

    def __init__(
        self, extents: Sequence[Extent], listed: Columns, extra: Columns, source: str, repeats: bool = False
    ) -> None:
        super().__init__(extents)
        regions = Regions(self.formats)
        arrange = in_order if repeats else distinct
        listed = arrange(picked(listed, super().admits(listed)), regions)
        if not len(listed[0]):
            raise UsageError(f"no input of {source} is in the range")
        self.identity = digest(self.kind, spell_formats(self.formats), *(column.tobytes() for column in listed))[:16]
        extra = picked(extra, super().admits(extra))
        self._arguments = arrange(joined(listed, extra), regions) if len(extra[0]) else listed
        self.size = len(self._arguments[0])
        self._task_size = listed_task_size(self.size)
        self.task_count = -(-self.size // self._task_size)

    def batches(self, task: int) -> Iterator[Batch]:
        yield Listed(tuple(column[task * self._task_size :][: self._task_size] for column in self._arguments))

    def probes(self, count: int) -> Columns:
        return picked(self._arguments, spread(count, self.size))

    @cached_property
    def cell_shift(self) -> int:
        return shift_for(self._arguments, self.size)

    def admits(self, arguments: Columns) -> NDArray[np.bool_]:
        near = np.logical_and.reduce(
            [np.isin(own, other) for own, other in zip(self._arguments, arguments, strict=True)]
        )
        listed = set(zip(*(column[near].tolist() for column in self._arguments), strict=True))
        return np.array([case in listed for case in zip(*(column.tolist() for column in arguments), strict=True)], bool)
