"""A seeded sample of several arguments: distinct draws aimed at finite, hard results, and the extra inputs given."""

from collections.abc import Iterator, Sequence
from math import prod

import numpy as np
from numpy.typing import NDArray

from ulpcheck.inputs.base import InputSet, listed_task_size, spread
from ulpcheck.inputs.batch import Batch, Listed
from ulpcheck.inputs.extent import Extent
from ulpcheck.inputs.given import distinct
from ulpcheck.inputs.other_arguments import samplers_for
from ulpcheck.inputs.portable import Dice, Words
from ulpcheck.inputs.regions import Regions
from ulpcheck.inputs.sample import Sample
from ulpcheck.numbers.arrays import Columns, bits_dtype, joined, picked
from ulpcheck.numbers.formats import FloatFormat
from ulpcheck.numbers.signature import spell_formats
from ulpcheck.support.cache import digest

_LONGEST_ROW = 1 << 12  # If the first argument would need longer rows, the one with the most values leads.
_BATCH_SIZE = 1 << 17


def _spread_out(positions: Words, size: int) -> Words:
    """Makes the ascending positions in each row distinct, by moving repeats to their neighbours below `size`."""
    steps = np.arange(positions.shape[1], dtype=np.uint64)
    floors = np.maximum.accumulate(np.maximum(positions, steps) - steps, axis=1)
    return np.minimum(floors, np.uint64(size - positions.shape[1])) + steps


class JointSample(InputSet):
    """One argument leads: it is sampled alone, and each of its values gets a row of distinct draws of the others."""

    kind = "sample"
    seed: int

    def __init__(
        self, extents: Sequence[Extent], function: str, result: FloatFormat, count: int, seed: int, extra: Columns
    ) -> None:
        """`function` is a name in the catalogue, or empty for a user's own."""
        super().__init__(extents)
        sizes, runs = [extent.size for extent in extents], [extent.runs for extent in extents]
        self.seed, self._regions = seed, Regions(self.formats)
        formats = spell_formats(self.formats), result.name
        self.identity = digest(self.kind, function, *formats, repr((runs, count, seed)))[:16]
        self._place = place = sizes.index(max(sizes)) if count > sizes[0] * _LONGEST_ROW else 0
        self._others = samplers_for(function, extents, result)
        self._lead = self._others.pop(place)
        self._row = max(-(-count // sizes[place]), self._others[0].least_row(count))
        self._leaders = Sample(extents[place], -(-count // self._row), seed, extra[place][:0], self._lead.strata())
        self._rows_per_task = max(listed_task_size(self._leaders.size * self._row, _BATCH_SIZE) // self._row, 1)
        self.task_count = -(-self._leaders.size // self._rows_per_task)

        extra = distinct(picked(extra, self.admits(extra)), self._regions)
        slots = self._leaders.slots_of(extra[place].astype(np.uint64))
        new = ~self._drawn(extra, slots)
        self._extra, self._extra_tasks = picked(extra, new), slots[new] // np.uint64(self._rows_per_task)
        self.size = self._leaders.size * self._row + int(new.sum())

    def _rows(self, slots: Words) -> list[Words]:
        """For each argument, an array with a row for each slot."""
        leaders = np.repeat(self._leaders.draw(slots), self._row)
        counters = (slots[:, None] * np.uint64(self._row) + np.arange(self._row, dtype=np.uint64)).ravel()
        values, rows = [self._lead.values(leaders)], []
        for number, other in enumerate(self._others):
            # Each argument has its own range of counters, so that their random numbers are independent.
            patterns = other.draw(values, Dice(counters + np.uint64(number << 56), self.seed))
            values += [other.values(patterns)] if other is not self._others[-1] else []
            rows.append(patterns.reshape(-1, self._row))
        rows = self._made_distinct(rows) if self._row > 1 else rows
        rows.insert(self._place, leaders.reshape(-1, self._row))
        return rows

    def _made_distinct(self, rows: list[Words]) -> list[Words]:
        """Makes the draws in each row distinct.

        Each draw is packed into one number, from the arguments with the most values, as many as fit in 64 bits.
        Repeated numbers are then moved apart.
        """
        extents: dict[int, Extent] = {}
        for place, other in sorted(enumerate(self._others), key=lambda each: -each[1].extent.size):
            if prod(each.size for each in (other.extent, *extents.values())) <= 2**64:
                extents[place] = other.extent
        (first, *later), size = extents, prod(each.size for each in extents.values())
        numbers = extents[first].positions(rows[first])
        for place in later:
            numbers = numbers * np.uint64(extents[place].size) + extents[place].positions(rows[place])
        if len(extents) < len(rows):
            order = np.argsort(numbers, axis=1, kind="stable")
            rows = [np.take_along_axis(row, order, axis=1) for row in rows]
        numbers = _spread_out(np.sort(numbers, axis=1), size)
        for place in later[::-1]:
            numbers, own = np.divmod(numbers, np.uint64(extents[place].size))
            rows[place] = extents[place].nth(own)
        rows[first] = extents[first].nth(numbers)
        return rows

    def _drawn(self, inputs: Columns, slots: Words) -> NDArray[np.bool_]:
        """Which of these inputs, whose leaders lie in these slots, the sample has anyway."""
        drawn = np.zeros(len(slots), bool)
        suspects = np.flatnonzero(self._leaders.draw(slots) == inputs[self._place])
        suspects, step = suspects[np.argsort(slots[suspects])], max(_BATCH_SIZE * 8 // self._row, 1)
        for start in range(0, len(suspects), step):
            some = suspects[start : start + step]
            own, row = np.unique(slots[some], return_inverse=True)
            same = [rows[row] == column[some, None] for rows, column in zip(self._rows(own), inputs, strict=True)]
            drawn[some] = np.logical_and.reduce(same).any(axis=1)
        return drawn

    def _columns(self, slots: Words) -> Columns:
        sides = zip(self._rows(slots), self.formats, strict=True)
        return tuple(rows.ravel().astype(bits_dtype(format)) for rows, format in sides)

    def batches(self, task: int) -> Iterator[Batch]:
        start = task * self._rows_per_task
        slots = np.arange(start, min(start + self._rows_per_task, self._leaders.size), dtype=np.uint64)
        inputs = joined(self._columns(slots), picked(self._extra, self._extra_tasks == task))
        yield Listed(picked(inputs, self._regions.ordered(inputs)))

    def probes(self, count: int) -> Columns:
        inputs = self._columns(spread(min(count, max(_BATCH_SIZE * 8 // self._row, 1)), self._leaders.size))
        return picked(inputs, spread(count, len(inputs[0])))
