"""What a search starts from: the user's inputs, the hard ones and a sample."""

from collections.abc import Iterator, Sequence
from copy import copy
from functools import cached_property
from itertools import starmap
from math import prod
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ulpcheck.functions.output import RealOutput
from ulpcheck.inputs.base import InputSet, scrambled, spread
from ulpcheck.inputs.batch import Batch
from ulpcheck.inputs.given import Given, distinct
from ulpcheck.inputs.hard.landmarks import hard_reductions, turning_points
from ulpcheck.inputs.hard.one_argument import centres_of
from ulpcheck.inputs.regions import Regions
from ulpcheck.judge.rules import Rules
from ulpcheck.numbers.arrays import Bits, Columns, bits_dtype, joined, picked
from ulpcheck.numbers.formats import FloatFormat
from ulpcheck.support.cache import digest

SMALLEST_ROUND = 1 << 9  # Inputs. Half of every round comes from the seeds, until they are used up.
_NEIGHBOURS = 4
_MIXED = 256


class Seeds(NamedTuple):
    """Distinct inputs, the most promising first."""

    inputs: Columns
    given: int  # So many are the user's own or special cases, and must run however short the search is.
    landmarks: int  # Up to here they mark places that are worth a look around.


def _with_neighbours(patterns: Bits, format: FloatFormat, reach: int) -> Bits:
    steps = np.arange(-reach, reach + 1).astype(np.uint64)
    around = (patterns.astype(np.uint64)[:, None] + steps).ravel() & np.uint64(format.magnitude_mask)
    return np.append(around, around | np.uint64(format.sign_bit)).astype(bits_dtype(format))


class SearchInputs(InputSet):
    """It has no batches of its own, since each round's depend on the rounds before."""

    kind = "search"
    task_count = 1
    seed: int

    def __init__(self, rules: Sequence[Rules], sample: InputSet, seed: int, listed: Columns, extra: Columns) -> None:
        """`sample` has the hard inputs. `listed` is from a file, and `extra` from --include and the special cases."""
        super().__init__(sample.extents)
        self.rules, self.seed, self._sample = rules, seed, sample
        self._certain: Given | None = None
        self._regions = Regions(self.formats)
        listed = distinct(picked(listed, sample.admits(listed)), self._regions)
        self._given = joined(listed, extra)
        self.identity = digest(self.kind, sample.identity, str(seed), *(column.tobytes() for column in listed))[:16]
        self.size = prod(extent.size for extent in self.extents)

    def batches(self, task: int) -> Iterator[Batch]:
        return iter(())

    def probes(self, count: int) -> Columns:
        return (self._certain or self._sample).probes(count)

    def admits(self, arguments: Columns) -> NDArray[np.bool_]:
        return (self._certain or self._sample).admits(arguments)

    def for_mixed_lanes(self, hard: Columns) -> "SearchInputs":
        """The mixed-lane pass leaves an input's usual result to the sweep, so its inputs must be in the first round."""
        hard, inputs = picked(hard, self.admits(hard)), copy(self)
        hard = picked(hard, spread(_MIXED, len(hard[0]))) if len(hard[0]) else hard
        inputs._given = joined(self._given, hard, self.probes(_MIXED))
        inputs._certain = Given(self.extents, inputs._given, hard, self.kind)
        return inputs

    def _from_mathematics(self, rules: Rules) -> tuple[Columns, Columns]:
        """The landmarks, and further hard inputs."""
        function, format, nothing = rules.output, rules.arguments[0], picked(self._given, np.arange(0))
        if not isinstance(function, RealOutput) or function.arity > 1 or not isinstance(format, FloatFormat):
            return nothing, nothing
        centres = np.array(centres_of(function, format, rules.result_format), bits_dtype(format))
        landmarks = np.append(
            _with_neighbours(turning_points(function, self.extents[0], format), format, _NEIGHBOURS),
            _with_neighbours(centres, format, 1),
        )
        return (landmarks,), (_with_neighbours(hard_reductions(function, format), format, 0),)

    @cached_property
    def seeds(self) -> Seeds:
        landmarks, hard = starmap(joined, zip(*map(self._from_mathematics, self.rules), strict=True))
        sample = (batch.columns() for task in range(self._sample.task_count) for batch in self._sample.batches(task))
        tiers = [picked(tier, self._sample.admits(tier)) for tier in (self._given, landmarks, joined(hard, *sample))]
        inputs, tier_of = joined(*tiers), np.repeat(np.arange(3), [len(tier[0]) for tier in tiers])
        order = self._regions.ordered(inputs)  # It is stable, so the first of equal inputs is of the earliest tier.
        order = order[np.append(True, np.logical_or.reduce([np.diff(column[order]) != 0 for column in inputs]))]
        shuffled = scrambled(np.arange(len(order), dtype=np.uint64), self.seed) >> np.uint64(2)
        order = order[np.argsort(tier_of[order].astype(np.uint64) << np.uint64(62) | shuffled, kind="stable")]
        given, with_landmarks = tier_of[order].searchsorted([1, 2]).tolist()
        return Seeds(picked(inputs, order), given, with_landmarks)
