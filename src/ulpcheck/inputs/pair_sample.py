"""A seeded sample of two arguments: distinct pairs with finite and hard results, and the hard and special pairs."""

from collections.abc import Iterator, Sequence
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from ulpcheck.inputs.base import InputSet, listed_task_size, spread
from ulpcheck.inputs.batch import Batch, Listed
from ulpcheck.inputs.extent import Extent
from ulpcheck.inputs.given import distinct
from ulpcheck.inputs.portable import Dice, Words
from ulpcheck.inputs.regions import Regions
from ulpcheck.inputs.sample import Sample, Strata, binade_starts, binade_strata, cut_at
from ulpcheck.inputs.second_argument import SecondArgument
from ulpcheck.judge.rules import Rules
from ulpcheck.numbers.arrays import Columns, bits_dtype, joined, picked
from ulpcheck.numbers.formats import FloatFormat
from ulpcheck.support.cache import digest

_MOST_PARTNERS = 1 << 12  # With more for each first argument, the second one leads if it has more values.
_BATCH_SIZE = 1 << 17
_NEGATIVE_BASES = 1 / 8
_BASES_NEAR_ONE = 1 / 2  # As against all the other positive ones.


def pair_style(rules: Rules) -> str:
    """The function whose hard pairs to use. A user's own has none, whatever it is called."""
    return rules.function.name if rules.real_function.trusted else ""


@lru_cache(maxsize=16)
def leading_strata(function: str, extent: Extent, place: int) -> Strata:
    """The strata of the argument that is drawn first. The base of pow has one for each distance from 1."""
    format, strata = extent.format, binade_strata(extent)
    if function != "pow" or place or not isinstance(format, FloatFormat) or not format.mantissa_bits:
        return strata
    one = format.encode(1.0)
    near = [one + side * (1 << bit) for bit in range(format.mantissa_bits) for side in (1, -1)]
    strata = cut_at(extent, [*binade_starts(format), *near, *(bits | format.sign_bit for bits in near)])
    weight_near = max(int(sum(weight for *_, weight in strata) / 2 * _BASES_NEAR_ONE / len(near)), 1)

    def weighed(first: int, weight: int) -> int:
        weight = weight_near if -2 <= (first & format.magnitude_mask) - one >> format.mantissa_bits - 1 < 2 else weight
        return weight if first & format.sign_bit else int(weight / _NEGATIVE_BASES)

    return tuple((first, size, weighed(first, weight)) for first, size, weight in strata)


def _spread_out(positions: Words, size: int) -> Words:
    """Makes the positions in each row distinct and ascending, by moving repeats to their neighbours below `size`."""
    positions = np.sort(positions, axis=1)
    steps = np.arange(positions.shape[1], dtype=np.uint64)
    floors = np.maximum.accumulate(np.maximum(positions, steps) - steps, axis=1)
    return np.minimum(floors, np.uint64(size - positions.shape[1])) + steps


class PairSample(InputSet):
    """One argument leads, as a sample of distinct values, and each of those has a row of distinct partners."""

    kind = "sample"
    seed: int

    def __init__(
        self,
        extents: Sequence[Extent],
        function: str,
        formats: Sequence[FloatFormat],
        count: int,
        seed: int,
        extra: Columns,
    ) -> None:
        """`formats` are those of the arguments and the result."""
        super().__init__(extents)
        format, sizes = formats[0], [extent.size for extent in extents]
        self.seed, self._dtype, self._regions = seed, bits_dtype(format), Regions(format, 2)
        runs = [extent.runs for extent in extents]
        self.identity = digest(self.kind, function, format.name, formats[-1].name, repr((runs, count, seed)))[:16]
        self._lead = lead = int(count > sizes[0] * _MOST_PARTNERS and sizes[1] > sizes[0])
        # A narrow format has few bases near 1, so each needs several exponents.
        least_row = min(count >> 16, 64, sizes[1 - lead]) if function == "pow" and format.width <= 32 else 1
        self._row = max(-(-count // sizes[lead]), least_row)
        strata = leading_strata(function, extents[lead], lead)
        self._leaders = Sample(extents[lead], -(-count // self._row), seed, np.zeros(0, self._dtype), strata)
        self._partners = SecondArgument(function, format, formats[-1], extents[1 - lead], 1 - lead)
        self._rows_per_task = max(listed_task_size(self._leaders.size * self._row, _BATCH_SIZE) // self._row, 1)
        self.task_count = -(-self._leaders.size // self._rows_per_task)

        extra = distinct(picked(extra, self.admits(extra)), self._regions)
        slots = self._leaders.slots_of(extra[lead].astype(np.uint64))
        new = ~self._drawn(extra, slots)
        self._extra, self._extra_tasks = picked(extra, new), slots[new] // np.uint64(self._rows_per_task)
        self.size = self._leaders.size * self._row + int(new.sum())

    def _rows(self, slots: Words) -> tuple[Words, Words]:
        """The leader in each slot, and its row of partners."""
        leaders, extent = self._leaders.draw(slots), self._partners.extent
        counters = slots[:, None] * np.uint64(self._row) + np.arange(self._row, dtype=np.uint64)
        partners = self._partners.draw(np.repeat(leaders, self._row), Dice(counters.ravel(), self.seed))
        if self._row > 1:
            partners = extent.nth(_spread_out(extent.positions(partners).reshape(-1, self._row), extent.size))
        return leaders, partners.reshape(-1, self._row)

    def _drawn(self, pairs: Columns, slots: Words) -> NDArray[np.bool_]:
        """Which of these pairs, whose leaders lie in these slots, the sample has anyway."""
        drawn = np.zeros(len(slots), bool)
        suspects = np.flatnonzero(self._leaders.draw(slots) == pairs[self._lead])
        suspects, step = suspects[np.argsort(slots[suspects])], max(_BATCH_SIZE * 8 // self._row, 1)
        for start in range(0, len(suspects), step):
            some = suspects[start : start + step]
            own, row = np.unique(slots[some], return_inverse=True)
            drawn[some] = (self._rows(own)[1][row] == pairs[1 - self._lead][some, None]).any(axis=1)
        return drawn

    def _columns(self, leaders: Words, partners: Words) -> Columns:
        columns = (np.repeat(leaders.astype(self._dtype), partners.shape[1]), partners.ravel().astype(self._dtype))
        return columns[::-1] if self._lead else columns

    def batches(self, task: int) -> Iterator[Batch]:
        start = task * self._rows_per_task
        slots = np.arange(start, min(start + self._rows_per_task, self._leaders.size), dtype=np.uint64)
        pairs = joined(self._columns(*self._rows(slots)), picked(self._extra, self._extra_tasks == task))
        yield Listed(picked(pairs, self._regions.ordered(pairs)))

    def probes(self, count: int) -> Columns:
        slots = spread(min(count, max(_BATCH_SIZE * 8 // self._row, 1)), self._leaders.size)
        pairs = self._columns(*self._rows(slots))
        return picked(pairs, spread(count, len(pairs[0])))
