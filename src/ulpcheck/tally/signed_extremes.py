"""Finds a batch's lowest and highest signed error in each measure, and its largest, judging only a few lanes.

Errors rank by their first 17 bits, and then by lowest input. Rounding to nearest keeps a plateau, such as 0.5 ULP, away
from the edge of a step. An error too small for the screens to resolve ranks as 0. So the case that is found does not
depend on how the lanes were scored, unless many of them lie at the edge of a step: see `is_near_enough`.
"""

import heapq
import math
from collections.abc import Callable, Iterator
from functools import cache, cached_property, partial
from itertools import count, islice, pairwise
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ulpcheck.judge.outcome import KEY_STEP, OUTSIDE, UNSCORED
from ulpcheck.judge.signed_error import MEASURES, SignedError
from ulpcheck.numbers.arrays import Columns, picked
from ulpcheck.records.result import Case, SignedCase
from ulpcheck.scoring.scorer import Detail, Scorer
from ulpcheck.scoring.signed_errors import STORED
from ulpcheck.scoring.summary import COLUMN
from ulpcheck.tally.bars import Bars, Rank
from ulpcheck.tally.error_totals import IN_DOMAIN, OF_ALL, Extreme, kept, leaders
from ulpcheck.tally.finding_intervals import precedes
from ulpcheck.tally.summarised import Summarised
from ulpcheck.tally.worst_cases import LARGEST

Floats = NDArray[np.float64]
_SIDES = [f"{side} {measure}" for side in ("low", "high") for measure in MEASURES]
_SIGNS = np.repeat([-1.0, 1.0], len(MEASURES))[:, None]  # A side's score is its error times this.
_COLUMNS, _LINES = [COLUMN[name] for name in _SIDES], list(map(STORED.index, _SIDES))
_RESOLVED_BY = [_SIDES.index(name.replace("abs", "ulp")) for name in _SIDES]

_FAINT, _FAINTER = 2.0**-17, 2.0**-19  # In ULPs. A score from -_FAINTER to _FAINT ranks as 0.
_PATIENCE = 12  # Closer looks, before near enough will do.


class _Lane(NamedTuple):
    error: SignedError
    case: Callable[[], Case]


class _Level(NamedTuple):
    """Segments, or lanes."""

    scores: Floats  # A line for each goal: upper bounds, or minus infinity where nothing is scored.
    inputs: Columns  # The lowest of each.
    closer: Callable[[int], "_Level | _Lane"]

    def part(self, start: int, stop: int) -> "_Level":
        return _Level(
            self.scores[:, start:stop], picked(self.inputs, np.s_[start:stop]), lambda at: self.closer(start + at)
        )

    def in_order(self, line: int, ceiling: float) -> "_Queue":
        """The likeliest first. Few are ever asked for, so they are not sorted."""
        scores = np.minimum(self.scores[line], ceiling)
        while (top := float(scores.max())) > -math.inf:
            tied = np.flatnonzero(scores == top)
            at = int(tied[np.lexsort(picked(self.inputs[::-1], tied))[0]])
            scores[at] = -math.inf
            yield (-top, tuple(int(column[at]) for column in self.inputs)), partial(self.closer, at)


_Queue = Iterator[tuple[Rank, Callable[[], _Level | _Lane]]]


class _Goal(NamedTuple):
    """What to find. What is reported is within 2^-bits + `share` of the true extreme, or within `faint` ULPs."""

    name: str
    measure: int  # Its place in `MEASURES`.
    sides: tuple[int, ...]  # A score is the highest of these sides'.
    bits: int = 17
    share: float = 2.0**-14
    faint: float = _FAINT

    def is_near_enough(self, top: float, best: SignedError) -> bool:
        """Whether a case can stand for all those with a score of at most `top`. It then takes their rank."""
        error = best[self.measure]
        ulp = abs(error / best.ulp) if best.ulp else 0.0  # In this measure.
        score = max(float(_SIGNS[side, 0]) * error for side in self.sides)
        # The absolute error of a float64 subnormal is less than any float64, and its bound may be the least one.
        return top <= score + max(abs(error) * self.share, ulp * (self.faint if top else _FAINTER), math.ulp(0.0))


def _goals(measure: str, has_domain: bool) -> list[_Goal]:
    """The listed cases are as sure as those in ULPs; see `outcome.key_of`."""
    place, wanted = MEASURES.index(measure), {OF_ALL: measure != "ulp", IN_DOMAIN: has_domain}
    listed = [
        _Goal(name, place, (place, place + len(MEASURES)), 23, 2.0**-19, KEY_STEP) for name in wanted if wanted[name]
    ]
    return [*(_Goal(name, side % len(MEASURES), (side,)) for side, name in enumerate(_SIDES)), *listed]


def _signed(case: Case, error: float) -> SignedCase:
    return SignedCase(**vars(case), error=error + 0.0)


def largest_extreme(scorer: Scorer, largest: list[Case]) -> dict[str, list[Extreme]]:
    """The sign of the largest error in ULPs, which is ranked exactly."""
    found = {}
    for case in LARGEST.leaders(largest):
        error = (case.ulp or 0.0) * scorer.sign_of_error(case)
        found[LARGEST.name] = [Extreme(LARGEST.of_case(case), _signed(case, error))]
    return found


class SignedExtremes:
    def __init__(self, scorer: Scorer, bars: Bars, measure: str) -> None:
        self._scorer, self._bars, self._goals = scorer, bars, _goals(measure, scorer.rules.domain is not None)
        self._ends = [[goal.sides[end] for goal in self._goals] for end in (0, -1)]
        self._bits = np.array([[goal.bits] for goal in self._goals])
        self._leaders: dict[str, list[Extreme]] = {}  # Of all its batches.

    @cached_property
    def _unresolved(self) -> tuple[Floats, Floats]:
        """An ULP is more than 2^-precision of a value."""
        ulps = np.array([[2.0**-self._scorer.rules.result.precision if "rel" in name else 1.0] for name in _SIDES])
        return -_FAINTER * ulps, _FAINT * ulps

    def of_segments(self, segments: Summarised) -> dict[str, list[Extreme]]:
        """Those that beat the extremes of all earlier batches."""
        return self._extremes(self._segments(segments), segments.task_starts.tolist())

    def of_lanes(self, detail: Detail, case_of: Callable[[int], Case]) -> dict[str, list[Extreme]]:
        """The detail must have its errors."""
        if (detail.flags & UNSCORED).all():
            return {}
        return self._extremes(self._lanes(detail, case_of), [0])

    def _scores(self, errors: Floats, outside: Any = False) -> Floats:
        """A line for each goal, from a line of errors, or of bounds on them, for each side."""
        scores, (least, most) = errors * _SIGNS, self._unresolved
        scores[((scores >= least) & (scores < most))[_RESOLVED_BY]] = 0.0
        if len(self._goals) > len(_SIDES):
            scores = np.maximum(*(scores[sides] for sides in self._ends))
        if self._goals[-1].name == IN_DOMAIN:
            scores[-1] = np.where(outside, -math.inf, scores[-1])
        fractions, exponents = np.frexp(scores)
        rounded: Floats = np.ldexp(np.rint(fractions * 2.0**self._bits), exponents - self._bits)
        return rounded

    def _segments(self, segments: Summarised) -> _Level:
        @cache
        def closer(at: int) -> _Level:
            if segments.is_worth_recutting(chosen := np.array([at])):
                return self._segments(segments.finer(chosen))
            detail = self._scorer.detail(segments.evaluated, segments.layout, chosen, with_errors=True)
            return self._lanes(detail, lambda lane: self._scorer.case(*detail.lanes.case(lane)))

        outside = segments.summary[:, COLUMN["outside"]] == segments.sizes
        return _Level(self._scores(segments.summary.T[_COLUMNS], outside), segments.firsts, closer)

    def _lanes(self, detail: Detail, case_of: Callable[[int], Case]) -> _Level:
        @cache
        def closer(lane: int) -> _Lane:
            return _Lane(self._scorer.signed_error(*detail.lanes.case(lane)), cache(partial(case_of, lane)))

        bounds = np.where(detail.flags & UNSCORED == 0, detail.errors[_LINES], -math.inf * _SIGNS)
        return _Level(self._scores(bounds, detail.flags & OUTSIDE != 0), detail.lanes.arguments, closer)

    def _extremes(self, level: _Level, task_starts: list[int]) -> dict[str, list[Extreme]]:
        """Each task is searched by itself, the likeliest first."""
        found: dict[str, list[Extreme]] = {}
        spans = list(pairwise([*task_starts, level.scores.shape[1]]))
        for line, tops in enumerate(np.maximum.reduceat(level.scores, task_starts, axis=1).tolist()):
            name = self._goals[line].name
            for top, span in sorted(zip(tops, spans, strict=True), key=lambda each: -each[0]):
                bar = self._bars[name] or (math.inf, ())
                if -top > bar[0] or top == -math.inf:
                    break
                part = level.part(*span)
                if -top < bar[0] or (precedes(part.inputs, bar[1]) & (part.scores[line] == top)).any():
                    found[name] = leaders(name, found.get(name, []) + self._new_leaders(part, line, bar))
        return {name: own for name, own in found.items() if own}

    def _new_leaders(self, level: _Level, line: int, bar: Rank) -> list[Extreme]:
        name, measure, *_ = self._goals[line]
        best = islice(self._search(level, line, bar), kept(name))
        own = [Extreme(rank, _signed(lane.case(), lane.error[measure])) for rank, lane in best]
        self._leaders[name] = leaders(name, self._leaders.get(name, []) + own)
        if len(self._leaders[name]) == kept(name):
            self._bars.lift(name, self._leaders[name][-1].rank)
        return own

    def _search(self, whole: _Level, line: int, bar: Rank) -> Iterator[tuple[Rank, _Lane]]:
        """Yields the worst first. It opens the likeliest segment or lane. The bar may end that, but never steers it.

        So a batch gives either the same answer whatever came before it, or one that is beaten.
        """
        frontier: list[tuple[Rank, int, Callable[[], _Level | _Lane], _Queue]] = []
        judged: list[tuple[Rank, int, _Lane]] = []
        goal, serials, looks = self._goals[line], count(), 0

        def advance(queue: _Queue) -> None:
            if following := next(queue, None):
                heapq.heappush(frontier, (following[0], next(serials), following[1], queue))

        advance(whole.in_order(line, math.inf))
        while min([*(heap[0][0] for heap in (frontier, judged) if heap), bar]) < bar:
            if judged and (not frontier or judged[0][0] <= frontier[0][0]):
                yield judged[0][0], heapq.heappop(judged)[2]
            elif judged and looks >= _PATIENCE and goal.is_near_enough(-frontier[0][0][0], judged[0][2].error):
                yield frontier[0][0], heapq.heappop(judged)[2]
            else:
                (rank, _, closer, queue), looks = heapq.heappop(frontier), looks + 1
                advance(queue)
                if isinstance(opened := closer(), _Level):
                    advance(opened.in_order(line, -rank[0]))
                else:
                    score = float(self._scores(np.tile(opened.error[: len(MEASURES)], 2)[:, None])[line, 0])
                    heapq.heappush(judged, ((max(-score, rank[0]), rank[1]), next(serials), opened))
