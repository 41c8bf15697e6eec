"""Finds the worst cases of a batch exactly, judging only the few lanes that could be among them."""

from collections.abc import Iterable

import numpy as np
from numpy.typing import NDArray

from ulpcheck.judge.judgement import Judgement
from ulpcheck.judge.outcome import KEY_STEP, OVER_LIMIT, UNSCORED, error_at, error_code_of, key_of, key_of_error
from ulpcheck.numbers.arrays import Columns, picked
from ulpcheck.numbers.signature import Patterns, patterns_of
from ulpcheck.records.result import Case
from ulpcheck.scoring.lanes import Indices, Layout, Summary
from ulpcheck.scoring.scorer import Detail, Scorer
from ulpcheck.scoring.summary import COLUMN
from ulpcheck.tally.bars import Bars, Rank
from ulpcheck.tally.finding_intervals import precedes
from ulpcheck.tally.summarised import Summarised

_OVER = 1 << 31  # Added to the score of a case that is over the limit. It exceeds every error code.
_ROUNDS_BEFORE_TIGHTENING = 3


class Ranking:
    """An order of cases: over the limit first, if `by_limit`; then by error; then by input.

    A score is higher for a worse case, and is -1 where nothing is scored.
    """

    def __init__(self, name: str, kept: int, by_limit: bool) -> None:
        self.name, self.kept, self._bonus = name, kept, _OVER * by_limit

    def of_case(self, case: Case) -> Rank:
        return -(key_of_error(case.ulp or 0.0) + self._bonus * case.over_limit), patterns_of(case.input)

    def of_judgement(self, arguments: Patterns, judgement: Judgement) -> Rank:
        return -(judgement.key + self._bonus * bool(judgement.flags & OVER_LIMIT)), arguments

    def of_lanes(self, error_code: NDArray[np.uint32], flags: NDArray[np.uint32]) -> Indices:
        """Upper bounds on their scores."""
        return np.where(flags & UNSCORED != 0, -1, key_of(error_code) + self._bonus * (flags & OVER_LIMIT != 0))

    def of_segments(self, summary: Summary, sizes: Indices) -> Indices:
        """Upper bounds on their scores."""
        over = (summary[:, COLUMN["over-limit"]] > 0) & bool(self._bonus)
        peaks = np.where(over, summary[:, COLUMN["peak over"]], summary[:, COLUMN["peak"]])
        return np.where(summary[:, COLUMN["unscored"]] < sizes, key_of(peaks) + self._bonus * over, -1)

    def may_reach(self, bar: Rank, peak: int, any_over: bool) -> bool:
        """A quick test of a whole batch, given its largest error code."""
        bonus, key = divmod(int(-bar[0]), _OVER)
        error = float(error_at(key))
        last_below = key - 2 if error > 1 else error_code_of(error - KEY_STEP) if error else -1
        return peak + self._bonus * any_over > bonus * _OVER + last_below

    def leaders(self, cases: Iterable[Case]) -> list[Case]:
        """The worst few, each input once."""
        by_input: dict[Patterns, Case] = {}
        for case in sorted(cases, key=lambda case: (self.of_case(case), case.batch is not None, case.output)):
            by_input.setdefault(patterns_of(case.input), case)
        return list(by_input.values())[: self.kept]


WORST = Ranking("worst", 10, by_limit=True)
LARGEST = Ranking("largest", 1, by_limit=False)  # Differs where a limit is not the same number of ULPs everywhere.


class WorstCases:
    def __init__(self, scorer: Scorer, ranking: Ranking, bars: Bars) -> None:
        self._scorer, self._ranking, self._bars = scorer, ranking, bars
        self._leaders: list[tuple[Rank, int]] = []  # Of all its batches, worst first, each with its result.

    @property
    def _bar(self) -> Rank | None:
        return self._bars[self._ranking.name]

    def new_leaders(self, segments: Summarised, peak: int, any_over: bool) -> list[Case]:
        """The batch's cases that beat those of all earlier batches. `peak` is its largest error code."""
        if self._bar and not self._ranking.may_reach(self._bar, peak, any_over):
            return []
        earlier = set(self._leaders)
        self._search(segments)
        return [self._scorer.case(rank[1], result) for rank, result in self._leaders if (rank, result) not in earlier]

    def _search(self, segments: Summarised) -> None:
        scores, rounds = self._ranking.of_segments(segments.summary, segments.sizes), 0
        while len(chosen := self._contenders(scores, segments.firsts)[: self._ranking.kept << rounds]):
            if segments.is_worth_recutting(chosen):
                self._search(segments.finer(chosen))
            else:
                for _, detail in segments.details(chosen):
                    self._judge(detail)
            scores[chosen], rounds = -1, rounds + 1
            self._bars.refresh()
            if rounds == _ROUNDS_BEFORE_TIGHTENING and len(chosen := self._contenders(scores, segments.firsts)):
                scores[chosen] = self._tightened(segments, chosen, scores[chosen])

    def _tightened(self, segments: Summarised, chosen: Indices, scores: Indices) -> Indices:
        """The faster tiers' peaks are a little high, so where errors tie, every such segment would be looked into."""
        layout = Layout(segments.layout.segments[chosen], segments.layout.partition)
        tight = self._scorer.screen_batch(segments.evaluated.by_last_tier(), layout)
        lower = np.minimum(scores, self._ranking.of_segments(tight, segments.sizes[chosen]))
        return np.where(tight[:, COLUMN["undecided"]] == 0, lower, scores)

    def _contenders(self, scores: Indices, arguments: Columns) -> Indices:
        """Those that could beat the bar, the likeliest first, given an upper bound on each one's score."""
        alive = scores >= 0
        if bar := self._bar:
            alive = (scores > -bar[0]) | ((scores == -bar[0]) & precedes(arguments, bar[1]))
        chosen = np.flatnonzero(alive)
        return chosen[np.lexsort((*picked(arguments[::-1], chosen), -scores[chosen]))]

    def _judge(self, detail: Detail) -> None:
        ranking = self._ranking
        scores = ranking.of_lanes(detail.error_code, detail.flags)
        for lane in self._contenders(scores, detail.lanes.arguments):
            arguments, result = detail.lanes.case(lane)
            if self._bar and (-int(scores[lane]), arguments) >= self._bar:
                break
            rank = ranking.of_judgement(arguments, self._scorer.judge(arguments, result))
            if self._bar is None or rank < self._bar:
                self._admit(rank, result)

    def _admit(self, rank: Rank, result: int) -> None:
        by_input: dict[Patterns, tuple[Rank, int]] = {}
        for leader in sorted([*self._leaders, (rank, result)]):
            by_input.setdefault(leader[0][1], leader)
        self._leaders = list(by_input.values())[: self._ranking.kept]
        if len(self._leaders) == self._ranking.kept:
            self._bars.lift(self._ranking.name, self._leaders[-1][0])
