"""A seeded sample whose values follow a distribution, repeats and all. No hard inputs join it, as they would skew it.

Each argument's extent is cut into strata, so short that the density is all but even within each. A stratum's patterns
are then equally likely, and its mass is that of the real numbers which round to them.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from ulpcheck.inputs.base import InputSet, listed_task_size, scrambled, spread
from ulpcheck.inputs.batch import Batch, Listed
from ulpcheck.inputs.cells import shift_for
from ulpcheck.inputs.extent import Extent
from ulpcheck.inputs.given import in_order
from ulpcheck.inputs.regions import Regions
from ulpcheck.inputs.sample import binade_starts, cut_at
from ulpcheck.numbers.arrays import Bits, Columns, bits_dtype, joined, picked
from ulpcheck.numbers.formats import FloatFormat, Format
from ulpcheck.numbers.signature import spell_formats
from ulpcheck.support.cache import digest
from ulpcheck.support.errors import UsageError

_STEPS_PER_SD, _REACH = 64, 9  # A normal density is taken as even over such a step, and as 0 beyond so many SDs.
_LEAST_MASS = 1e-12
_MASS_BITS = 30  # Kept of a mass, so that the last bits of a machine's own erfc decide nothing.
Mass = Callable[[float, float], float]  # Between two values.


def _uniform(low: float, high: float) -> float:
    return high - low


def _normal(mean: float, deviation: float) -> Mass:
    def mass(low: float, high: float) -> float:
        near, far = (min(max((each - mean) / deviation, -_REACH), _REACH) for each in (low, high))
        near, far = (-far, -near) if far <= 0 else (near, far)
        if far - near < 2.0**-12:
            return (far - near) * math.exp(-((near + far) ** 2) / 8) / math.sqrt(2 * math.pi)
        return (math.erfc(near / math.sqrt(2)) - math.erfc(far / math.sqrt(2))) / 2

    return mass


def _nearest(value: float, format: Format) -> int:
    if isinstance(format, FloatFormat):
        return format.encode(value if format.signed else abs(value), overflow="saturate")
    return format.encode(round(min(max(value, -(2.0**64)), 2.0**64)))


def _rounding_to(first: int, last: int, extent: Extent) -> list[float]:
    """The ends of the interval of real numbers whose nearest value has one of these patterns."""
    format = extent.format
    if not isinstance(format, FloatFormat):
        return [format.decode(first) - 0.5, format.decode(last) + 0.5]

    def toward(own: int, other: int) -> float:
        joins = any(start <= min(own, other) and max(own, other) <= end for start, end in extent.runs)
        if format.nan_for_negative_zero and other in (-1, format.sign_bit) and own in (0, format.sign_bit + 1):
            other = format.sign_bit + 1 - own  # Zero and the negative value next to it.
            joins = any(start <= other <= end for start, end in extent.runs)
        return format.decode(own) + ((format.decode(other) - format.decode(own)) / 2 if joins else 0.0)

    return sorted((toward(first, first - 1), toward(last, last + 1)))


class _Quantiles:
    """Of one argument, in the order of its patterns."""

    def __init__(self, extent: Extent, distribution: str) -> None:
        format, (name, _, settings) = extent.format, distribution.partition(":")
        extent, self._dtype = extent.without(["inf", "nan"]), bits_dtype(format)
        starts = {start + step for start in binade_starts(format) for step in (0, 1)}
        mass: Mass = _uniform
        if name == "normal":
            mean, deviation = map(float, settings.split(","))
            steps = range(-_REACH * _STEPS_PER_SD, _REACH * _STEPS_PER_SD + 1)
            marks = (_nearest(mean + deviation * step / _STEPS_PER_SD, format) for step in steps)
            starts, mass = starts | {mark + step for mark in marks for step in (0, 1)}, _normal(mean, deviation)
        strata = cut_at(extent, (start for start in starts if start < 1 << format.width))
        masses = np.array([mass(*_rounding_to(first, first + size - 1, extent)) for first, size, _ in strata])
        if len({format.decode(pattern) for run in extent.runs for pattern in run}) == 1:
            masses[:] = 1  # A range of one value has no width.
        if masses.max() <= (_LEAST_MASS if name == "normal" else 0):
            raise UsageError(f"--distribution {distribution} has next to no {format.name} values in the range")
        fractions, exponents = np.frexp(masses / masses.max())
        masses = np.ldexp(np.rint(fractions * 2.0**_MASS_BITS), exponents - _MASS_BITS)
        self._firsts, self._sizes, _ = np.array(strata, np.uint64)[masses > 0].T
        self._edges = np.append(0, np.cumsum(masses[masses > 0]))
        self._edges /= self._edges[-1]

    def at(self, slots: NDArray[np.float64], within: NDArray[np.float64], count: int) -> Bits:
        """The patterns at the quantiles (slot + within) / count. They are added last, to keep the bits of `within`."""
        edges = self._edges * count
        strata = np.minimum(edges.searchsorted(slots + within, "right"), len(self._sizes)) - 1
        share, sizes = (
            (slots - edges[strata] + within) / np.maximum(np.diff(edges), 1e-300)[strata],
            self._sizes[strata],
        )
        offsets = np.minimum((np.clip(share, 0, 1) * sizes).astype(np.uint64), sizes - 1)
        patterns: Bits = (self._firsts[strata] + offsets).astype(self._dtype)
        return patterns


class Distributed(InputSet):
    """The first argument has one draw in each of `count` equally likely slots. The others are drawn independently."""

    kind = "sample"
    seed: int
    takes_hard_inputs = joins_tasks = False

    def __init__(self, extents: Sequence[Extent], distribution: str, count: int, seed: int, extra: Columns) -> None:
        super().__init__(extents)
        self.seed, self._count, self._extra = seed, count, extra
        self._quantiles = [_Quantiles(extent, distribution) for extent in extents]
        settings = repr(([extent.runs for extent in extents], count, seed))
        self.identity = digest(self.kind, distribution, spell_formats(self.formats), settings)[:16]
        self.size, self._task_size = count + len(extra[0]), listed_task_size(count)
        self.task_count = -(-count // self._task_size)

    def _draw(self, slots: NDArray[np.uint64]) -> Columns:
        def noise(stream: int) -> NDArray[np.float64]:
            return (scrambled(slots + np.uint64(stream << 56), self.seed) >> np.uint64(11)) * 2.0**-53

        first, *others = self._quantiles
        later = (
            each.at(np.floor(noise(2 * place) * self._count), noise(2 * place + 1), self._count)
            for place, each in enumerate(others, 1)
        )
        return first.at(slots.astype(np.float64), noise(0), self._count), *later

    def batches(self, task: int) -> Iterator[Batch]:
        slots = np.arange(task * self._task_size, min((task + 1) * self._task_size, self._count), dtype=np.uint64)
        extra = picked(self._extra, slice(None if task == 0 else 0))
        yield Listed(in_order(joined(self._draw(slots), extra), Regions(self.formats)))

    def probes(self, count: int) -> Columns:
        return self._draw(spread(count, self._count))

    @cached_property
    def cell_shift(self) -> int:
        return shift_for(self.probes(1 << 17), self.size)
