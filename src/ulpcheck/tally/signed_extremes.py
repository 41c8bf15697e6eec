"""Finds a batch's lowest and highest signed error in each measure, judging only a few lanes.

Errors rank by their first 17 bits, and then by lowest input. Rounding to nearest keeps a plateau, such as 0.5 ULP, away
from the edge of a step. An error too small for the screens to resolve ranks as 0. So the case that is found does not
depend on how the lanes were scored, unless many of them lie at the edge of a step: see `_is_near_enough`.
"""

import heapq
import math
from collections.abc import Callable, Iterator
from functools import cache, cached_property, partial
from itertools import count
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ulpcheck.judge.outcome import UNSCORED
from ulpcheck.judge.signed_error import MEASURES, SignedError
from ulpcheck.numbers.arrays import Columns, picked
from ulpcheck.numbers.signature import patterns_of
from ulpcheck.records.result import Case, SignedCase
from ulpcheck.scoring.scorer import Detail, Scorer
from ulpcheck.scoring.signed_errors import STORED
from ulpcheck.scoring.summary import COLUMN
from ulpcheck.tally.bars import Bars, Rank
from ulpcheck.tally.error_totals import Extreme
from ulpcheck.tally.finding_intervals import precedes
from ulpcheck.tally.summarised import Summarised
from ulpcheck.tally.worst_cases import LARGEST

Floats = NDArray[np.float64]
_SIDES = [f"{side} {measure}" for side in ("low", "high") for measure in MEASURES]
_SIGNS = np.repeat([-1.0, 1.0], len(MEASURES))[:, None]  # A side's score is its error times this.
_COLUMNS, _LINES = [COLUMN[name] for name in _SIDES], list(map(STORED.index, _SIDES))
_RESOLVED_BY = [_SIDES.index(name.replace("abs", "ulp")) for name in _SIDES]

# What is reported is within 2^-16 + _SHARE < 10^-4 of the true extreme, or within _FAINT + _FAINTER < 10^-5 ULP.
_BITS, _SHARE = 17, 2.0**-14
_FAINT, _FAINTER = 2.0**-17, 2.0**-19  # In ULPs. A score from -_FAINTER to _FAINT ranks as 0.
_PATIENCE = 12  # Closer looks, before near enough will do.


class _Lane(NamedTuple):
    error: SignedError
    case: Callable[[], Case]


class _Level(NamedTuple):
    """Segments, or lanes."""

    scores: Floats  # A line for each side: upper bounds, or minus infinity where nothing is scored.
    inputs: Columns  # The lowest of each.
    closer: Callable[[int], "_Level | _Lane"]

    def in_order(self, side: int, ceiling: float) -> "_Queue":
        """The likeliest first. Few are ever asked for, so they are not sorted."""
        scores = np.minimum(self.scores[side], ceiling)
        while (top := float(scores.max())) > -math.inf:
            tied = np.flatnonzero(scores == top)
            at = int(tied[np.lexsort(picked(self.inputs[::-1], tied))[0]])
            scores[at] = -math.inf
            yield (-top, tuple(int(column[at]) for column in self.inputs)), partial(self.closer, at)


_Queue = Iterator[tuple[Rank, Callable[[], _Level | _Lane]]]


def _is_near_enough(top: float, side: int, best: SignedError) -> bool:
    """Whether a case can stand for all those with a score of at most `top`. It then takes their rank."""
    error = best[side % len(MEASURES)]
    ulp = abs(error / best.ulp) if best.ulp else 0.0  # In this measure.
    return top <= float(_SIGNS[side, 0]) * error + max(abs(error) * _SHARE, ulp * (_FAINT if top else _FAINTER))


def _signed(case: Case, error: float) -> SignedCase:
    return SignedCase(**vars(case), error=error + 0.0)


def largest_extreme(scorer: Scorer, largest: list[Case]) -> dict[str, Extreme]:
    """The sign of the largest error in ULPs, which is ranked exactly."""
    found = {}
    for case in LARGEST.leaders(largest):
        error = scorer.signed_error(patterns_of(case.input), int(case.output, 16)).ulp
        found[LARGEST.name] = Extreme(LARGEST.of_case(case), _signed(case, math.copysign(case.ulp or 0.0, error)))
    return found


class SignedExtremes:
    def __init__(self, scorer: Scorer, bars: Bars) -> None:
        self._scorer, self._bars = scorer, bars

    @cached_property
    def _unresolved(self) -> tuple[Floats, Floats]:
        """An ULP is more than 2^-precision of a value."""
        ulps = np.array([[2.0**-self._scorer.rules.result.precision if "rel" in name else 1.0] for name in _SIDES])
        return -_FAINTER * ulps, _FAINT * ulps

    def of_segments(self, segments: Summarised) -> dict[str, Extreme]:
        """Those that beat the extremes of all earlier batches."""
        return self._extremes(self._segments(segments))

    def of_lanes(self, detail: Detail, case_of: Callable[[int], Case]) -> dict[str, Extreme]:
        """The detail must have its errors."""
        if (detail.flags & UNSCORED).all():
            return {}
        return self._extremes(self._lanes(detail, case_of))

    def _scores(self, errors: Floats) -> Floats:
        """From a line of errors, or of bounds on them, for each side."""
        scores, (least, most) = errors * _SIGNS, self._unresolved
        scores[((scores >= least) & (scores < most))[_RESOLVED_BY]] = 0.0
        fractions, exponents = np.frexp(scores)
        rounded: Floats = np.ldexp(np.rint(fractions * 2.0**_BITS), exponents - _BITS)
        return rounded

    def _segments(self, segments: Summarised) -> _Level:
        @cache
        def closer(at: int) -> _Level:
            if segments.is_worth_recutting(chosen := np.array([at])):
                return self._segments(segments.finer(chosen))
            detail = self._scorer.detail(segments.evaluated, segments.layout, chosen, with_errors=True)
            return self._lanes(detail, lambda lane: self._scorer.case(*detail.lanes.case(lane)))

        return _Level(self._scores(segments.summary.T[_COLUMNS]), segments.firsts, closer)

    def _lanes(self, detail: Detail, case_of: Callable[[int], Case]) -> _Level:
        @cache
        def closer(lane: int) -> _Lane:
            return _Lane(self._scorer.signed_error(*detail.lanes.case(lane)), cache(partial(case_of, lane)))

        bounds = np.where(detail.flags & UNSCORED == 0, detail.errors[_LINES], -math.inf * _SIGNS)
        return _Level(self._scores(bounds), detail.lanes.arguments, closer)

    def _extremes(self, level: _Level) -> dict[str, Extreme]:
        found = {}
        for side, (name, top) in enumerate(zip(_SIDES, level.scores.max(axis=1).tolist(), strict=True)):
            bar = self._bars[name] or (math.inf, ())
            if -top > bar[0] or top == -math.inf:
                continue
            if -top == bar[0] and not (precedes(level.inputs, bar[1]) & (level.scores[side] == top)).any():
                continue
            if (best := self._search(level, side, bar)) and self._bars.lift(name, best[0]):
                rank, lane = best
                found[name] = Extreme(rank, _signed(lane.case(), lane.error[side % len(MEASURES)]))
        return found

    def _search(self, whole: _Level, side: int, bar: Rank) -> tuple[Rank, _Lane] | None:
        """Always opens the likeliest segment or lane. The bar may end that, but never steers it.

        So a batch gives either the same answer whatever came before it, or one that is beaten.
        """
        frontier: list[tuple[Rank, int, Callable[[], _Level | _Lane], _Queue]] = []
        best, serials = None, count()

        def advance(queue: _Queue) -> None:
            if following := next(queue, None):
                heapq.heappush(frontier, (following[0], next(serials), following[1], queue))

        advance(whole.in_order(side, math.inf))
        for looks in count():
            if not frontier or frontier[0][0] >= (min(bar, best[0]) if best else bar):
                break
            rank, _, closer, queue = heapq.heappop(frontier)
            if best and looks >= _PATIENCE and _is_near_enough(-rank[0], side, best[1].error):
                return rank, best[1]
            advance(queue)
            if isinstance(opened := closer(), _Level):
                advance(opened.in_order(side, -rank[0]))
            else:
                score = float(self._scores(np.tile(opened.error[: len(MEASURES)], 2)[:, None])[side, 0])
                judged: Rank = max(-score, rank[0]), rank[1]
                best = best if best and best[0] <= judged else (judged, opened)
        return best
