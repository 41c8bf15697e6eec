"""A seeded sample of one argument: distinct inputs from every binade, and the hard ones."""

from collections.abc import Iterable, Sequence
from functools import lru_cache
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from ulpcheck.inputs.base import DrawnInputs, listed_task_size, spread, stream_of
from ulpcheck.inputs.batch import Listed
from ulpcheck.inputs.extent import Extent
from ulpcheck.inputs.given import distinct
from ulpcheck.inputs.portable import remainder, scrambled_lanes
from ulpcheck.inputs.regions import Regions
from ulpcheck.kernels import ops
from ulpcheck.kernels.columns import Column, Indices, Processor, edges_of, places_within
from ulpcheck.kernels.cpu.columns import CPU
from ulpcheck.kernels.graph import Value, u64, unsigned
from ulpcheck.kernels.program import Program
from ulpcheck.numbers.arrays import Bits, Columns, picked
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


def _draw(program: Program, row: Sequence[Value], storage_bits: int) -> list[Value]:
    """A segment's slots are consecutive, and in one stratum."""
    slot_shift, slots_before, first, width, wider, stream = row
    slot = u64(program.index) + slot_shift
    within = slot - slots_before
    start, noise = first + within * width + ops.minimum(within, wider), scrambled_lanes(slot, stream)
    return [unsigned(storage_bits)(start + remainder(noise, ops.where(within < wider, width + 1, width)))]


class Sample(DrawnInputs):
    """Each binade is cut into equal slots, with one draw in each.

    So the draws are sorted and distinct, and any task can make its own without the others.
    """

    kind = "sample"
    seed: int

    def __init__(self, extent: Extent, count: int, seed: int, extra: Bits, strata: Strata | None = None) -> None:
        super().__init__([extent])
        self.seed = seed
        self.identity = digest(self.kind, extent.format.name, repr((extent.runs, count, seed)))[:16]
        self._firsts, sizes, quotas = _shared_out(strata or binade_strata(extent), count)
        self._widths, self._wider = np.divmod(sizes, quotas)  # The first `_wider` hold one more.
        self._slot_edges = edges_of(quotas)
        self._slot_count = int(self._slot_edges[-1])

        (extra,) = distinct((extra[extent.holds(extra)],), Regions(self.formats))
        slots = self.slots_of(extra.astype(np.uint64))
        drawn = self.draw(slots)
        self._extra, self._extra_slots, self._follows = picked((extra, slots, drawn < extra), drawn != extra)
        self.size = self._slot_count + len(self._extra)
        self.task_size = listed_task_size(self._slot_count)
        self.task_count = -(-self._slot_count // self.task_size)

    def slots_of(self, patterns: NDArray[np.uint64]) -> Indices:
        stratum = np.searchsorted(self._firsts, patterns, "right") - 1
        offset, width, wider = patterns - self._firsts[stratum], self._widths[stratum], self._wider[stratum]
        within = np.where(offset < wider * (width + 1), offset // (width + 1), (offset - wider) // width)
        slots: Indices = self._slot_edges[stratum] + within.astype(np.int64)
        return slots

    def draw_runs(self, processor: Processor, starts: Indices, stops: Indices) -> Column:
        """The draws of some runs of slots, end to end."""
        bounds = self._slot_edges
        lowest = bounds.searchsorted(starts, "right") - 1
        runs, steps = places_within(edges_of(bounds.searchsorted(stops) - lowest))
        strata = lowest[runs] + steps
        starts = np.maximum(starts[runs], bounds[strata])
        edges = edges_of(np.minimum(stops[runs], bounds[strata + 1]) - starts)
        own = picked((bounds, self._firsts, self._widths, self._wider), strata)
        row = [starts - edges[:-1], *own, stream_of(self.seed)]
        return processor.map(_draw, [self.formats[0].storage_bits], edges, row)[0]

    def draw(self, slots: Indices) -> Bits:
        return np.asarray(self.draw_runs(CPU, slots, slots + 1))

    def batch_of(self, tasks: Indices, processor: Processor) -> Listed:
        starts = tasks * self.task_size
        stops = np.minimum(starts + self.task_size, self._slot_count)
        edges, (low, high) = edges_of(stops - starts), self._extra_slots.searchsorted((starts, stops))
        owners, steps = places_within(extra_edges := edges_of(high - low))
        extra, slots, follows = picked((self._extra, self._extra_slots, self._follows), low[owners] + steps)
        places = (edges[:-1] - starts)[owners] + slots + follows
        column = processor.inserted(self.draw_runs(processor, starts, stops), places, extra)
        return Listed((column,), processor, (edges + extra_edges)[1:-1])

    def probes(self, count: int) -> Columns:
        return (self.draw(spread(count, self._slot_count).astype(np.int64)),)
