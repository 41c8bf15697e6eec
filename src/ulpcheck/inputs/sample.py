"""A seeded sample of one argument: distinct inputs from every binade, and the hard ones."""

from collections.abc import Iterable, Iterator
from functools import lru_cache
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from ulpcheck.inputs.base import InputSet, listed_task_size, scrambled, spread
from ulpcheck.inputs.batch import Batch, Listed
from ulpcheck.inputs.extent import Extent
from ulpcheck.inputs.given import distinct
from ulpcheck.inputs.regions import Regions
from ulpcheck.numbers.arrays import Bits, Columns, bits_dtype
from ulpcheck.numbers.formats import FloatFormat, Format
from ulpcheck.support.cache import digest

# Most of float64's binades hold only the tails of a function, so those within 2^+-32 get half of a sample.
CENTRAL_EXPONENT = 32
_CENTRAL_WEIGHT = 32
Strata = tuple[tuple[int, int, int], ...]  # Each stratum's first pattern, size, and weight in the sample.


def binade_starts(format: Format) -> list[int]:
    """The first pattern of every binade, those of the subnormals included. For integers, the powers of two."""
    if not isinstance(format, FloatFormat):
        return [0, *(1 << power for power in range(format.width))]
    subnormal = [1 << power for power in range(format.mantissa_bits)]
    starts = [0, *subnormal, *(field << format.mantissa_bits for field in range(1, 1 << format.exponent_bits))]
    return starts + [format.sign_bit | start for start in starts if format.signed]


def cut_at(extent: Extent, starts: Iterable[int]) -> Strata:
    """The parts of the extent that begin at these patterns, the lowest of which must be 0."""
    bounds = list(pairwise(sorted({*starts, 1 << extent.format.width})))
    clipped = ((max(start, first), min(stop, last + 1)) for first, last in extent.runs for start, stop in bounds)
    return tuple((start, stop - start, _weight(start, extent.format)) for start, stop in clipped if start < stop)


@lru_cache(maxsize=16)
def binade_strata(extent: Extent) -> Strata:
    return cut_at(extent, binade_starts(extent.format))


def _weight(first: int, format: Format) -> int:
    if format.width < 64 or not isinstance(format, FloatFormat):
        return 1
    exponent = ((first & format.magnitude_mask) >> format.mantissa_bits) - format.bias
    return _CENTRAL_WEIGHT if abs(exponent) <= CENTRAL_EXPONENT else 1


def _quotas(sizes: list[int], weights: list[int], count: int) -> list[int]:
    """Shares `count` by weight, gives each at least one, and passes on what a small stratum cannot take."""
    quotas, weight_left = [0] * len(sizes), sum(weights)
    for index in sorted(range(len(sizes)), key=lambda index: sizes[index] / weights[index]):
        quotas[index] = min(sizes[index], max(count * weights[index] // weight_left, 1))
        count, weight_left = count - quotas[index], weight_left - weights[index]
    return quotas


@lru_cache(maxsize=16)
def _shared_out(strata: Strata, count: int) -> NDArray[np.uint64]:
    """Three rows: each stratum's first pattern, size and quota."""
    firsts, sizes, weights = map(list, zip(*strata, strict=True))
    return np.array([firsts, sizes, _quotas(sizes, weights, count)], np.uint64)


class Sample(InputSet):
    """Each binade is cut into equal slots, with one draw in each.

    So the draws are sorted and distinct, and any task can make its own without the others.
    """

    kind = "sample"
    seed: int

    def __init__(self, extent: Extent, count: int, seed: int, extra: Bits, strata: Strata | None = None) -> None:
        super().__init__([extent])
        self.seed, self._dtype = seed, bits_dtype(extent.format)
        self.identity = digest(self.kind, extent.format.name, repr((extent.runs, count, seed)))[:16]
        self._firsts, sizes, quotas = _shared_out(strata or binade_strata(extent), count)
        self._widths, self._wider = np.divmod(sizes, quotas)  # The first `_wider` hold one more.
        self._slots_before, self._slot_count = np.cumsum(quotas) - quotas, int(quotas.sum())

        extra = distinct((extra[extent.holds(extra)],), Regions(self.formats))[0].astype(np.uint64)
        slots = self.slots_of(extra)
        new = self.draw(slots) != extra
        self._extra, self._extra_slots = extra[new], slots[new]
        self.size = self._slot_count + len(self._extra)
        self._task_size = listed_task_size(self._slot_count)
        self.task_count = -(-self._slot_count // self._task_size)

    def slots_of(self, patterns: NDArray[np.uint64]) -> NDArray[np.uint64]:
        stratum = np.searchsorted(self._firsts, patterns, "right") - 1
        offset, width, wider = patterns - self._firsts[stratum], self._widths[stratum], self._wider[stratum]
        within = np.where(offset < wider * (width + 1), offset // (width + 1), (offset - wider) // width)
        slots: NDArray[np.uint64] = self._slots_before[stratum] + within
        return slots

    def draw(self, slots: NDArray[np.uint64]) -> NDArray[np.uint64]:
        stratum = np.searchsorted(self._slots_before, slots, "right") - 1
        within, width, wider = slots - self._slots_before[stratum], self._widths[stratum], self._wider[stratum]
        start = self._firsts[stratum] + within * width + np.minimum(within, wider)
        patterns: NDArray[np.uint64] = start + scrambled(slots, self.seed) % (width + (within < wider))
        return patterns

    def batches(self, task: int) -> Iterator[Batch]:
        start, stop = task * self._task_size, min((task + 1) * self._task_size, self._slot_count)
        drawn = self.draw(np.arange(start, stop, dtype=np.uint64))
        extra = self._extra[(self._extra_slots >= start) & (self._extra_slots < stop)]
        yield Listed((np.insert(drawn, np.searchsorted(drawn, extra), extra).astype(self._dtype),))

    def probes(self, count: int) -> Columns:
        return (self.draw(spread(count, self._slot_count)).astype(self._dtype),)
