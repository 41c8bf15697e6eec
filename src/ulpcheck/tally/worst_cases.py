"""Finds the worst cases of a batch exactly, judging only the few lanes that could be among them."""

from collections.abc import Callable, Iterable, Sequence
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from ulpcheck.judge.outcome import KEY_STEP, OVER_LIMIT, UNSCORED, error_at, error_code_of, key_of, key_of_error
from ulpcheck.numbers.arrays import Columns, picked
from ulpcheck.numbers.signature import patterns_of
from ulpcheck.records.result import Case
from ulpcheck.scoring.lanes import Indices, Summary
from ulpcheck.scoring.scorer import Detail, Scorer
from ulpcheck.scoring.summary import COLUMN
from ulpcheck.tally.finding_intervals import precedes
from ulpcheck.tally.shared_bar import Rank, SharedBar

_OVER = 1 << 31  # Added to the rank of a case that is over the limit. It exceeds every error code.
_TIGHTEN_AFTER = 32  # Once a round would take this many segments, their peaks are first recomputed tightly.


class Ranking:
    """An order of cases: over the limit first, if `by_limit`; then by error; then by input."""

    def __init__(self, kept: int, by_limit: bool) -> None:
        self.kept, self.bonus = kept, _OVER * by_limit

    def of_case(self, case: Case) -> Rank:
        return -(key_of_error(case.ulp or 0.0) + self.bonus * case.over_limit), patterns_of(case.input)

    def of_lanes(self, error_code: NDArray[np.uint32], flags: NDArray[np.uint32]) -> Indices:
        """Higher is worse, and -1 is not scored."""
        return np.where(flags & UNSCORED != 0, -1, key_of(error_code) + self.bonus * (flags & OVER_LIMIT != 0))

    def leaders(self, cases: Iterable[Case]) -> list[Case]:
        """The worst few, each input once."""
        by_input: dict[tuple[int, ...], Case] = {}
        for case in sorted(cases, key=lambda case: (self.of_case(case), case.batch is not None, case.output)):
            by_input.setdefault(patterns_of(case.input), case)
        return list(by_input.values())[: self.kept]

    def bar_of(self, leaders: Sequence[Case]) -> Rank | None:
        """What a case must beat, once there are enough leaders."""
        return self.of_case(leaders[-1]) if len(leaders) == self.kept else None

    def shared_bar(self, scratch: Path, place: int) -> SharedBar:
        """For one output of the run that has this scratch folder."""
        return SharedBar(scratch / f"bar-{place}-{self.kept}")


WORST = Ranking(10, by_limit=True)
LARGEST = Ranking(1, by_limit=False)  # Differs where a limit is not the same number of ULPs everywhere.


def _last_code_below(key: int) -> int:
    error = float(error_at(key))
    return key - 2 if error > 1 else error_code_of(error - KEY_STEP) if error else -1


class WorstCases:
    def __init__(self, scorer: Scorer, ranking: Ranking) -> None:
        self._scorer, self._ranking = scorer, ranking
        self._leaders: list[Case] = []
        self._bar: Rank | None = None  # What a case must beat, once enough leaders are kept.
        self._beaten_codes = -1  # No error code up to this one reaches the bar.
        self._shared = ranking.shared_bar(scorer.scratch, scorer.rules.place) if scorer.scratch else None

    def new_leaders(
        self,
        summary: Summary,
        peaks: Indices,
        firsts: Columns,
        details: Callable[[Indices], Iterable[Detail]],
        tightened: Callable[[Indices], Summary],
    ) -> list[Case]:
        """The batch's cases that beat those of all earlier batches. `peaks` is -1 where nothing is scored."""
        over, bonus = summary[:, COLUMN["over-limit"]] > 0, self._ranking.bonus
        if peaks.max() + (bonus if bonus and over.any() else 0) <= self._beaten_codes:
            return []
        ranks = np.where(peaks < 0, -1, self._ranks(summary))
        found, at_once = [], 1
        while len(chosen := self._contenders(ranks, firsts)[:at_once]):
            for detail in details(chosen):
                found += self._judge(detail)
            ranks[chosen], at_once = -1, at_once * 2
            # The faster tiers' peaks are a little high, so where errors tie, every such segment would be looked into.
            if at_once == _TIGHTEN_AFTER and len(chosen := self._contenders(ranks, firsts)):
                tight = tightened(chosen)
                decided = tight[:, COLUMN["undecided"]] == 0
                ranks[chosen[decided]] = np.minimum(ranks[chosen], self._ranks(tight))[decided]
        return found

    def _ranks(self, summary: Summary) -> Indices:
        """An upper bound on the ranks in each segment."""
        over, bonus = summary[:, COLUMN["over-limit"]] > 0, self._ranking.bonus
        ranks: Indices = key_of(summary[:, COLUMN["peak"]])
        return np.where(over, key_of(summary[:, COLUMN["peak over"]]) + bonus, ranks) if bonus else ranks

    def _contenders(self, ranks: Indices, arguments: Columns) -> Indices:
        """Those that could beat the bar, the likeliest first, given an upper bound on each one's rank."""
        if self._shared:
            self._raise_bar(self._shared.latest())
        alive = ranks >= 0
        if self._bar:
            earlier = precedes(arguments, self._bar[1])
            alive = (ranks > -self._bar[0]) | ((ranks == -self._bar[0]) & earlier)
        chosen = np.flatnonzero(alive)
        return chosen[np.lexsort((*picked(arguments[::-1], chosen), -ranks[chosen]))]

    def _judge(self, detail: Detail) -> list[Case]:
        ranking, ranks, found = self._ranking, self._ranking.of_lanes(detail.error_code, detail.flags), []
        for lane in self._contenders(ranks, detail.lanes.arguments):
            arguments, result = detail.lanes.case(lane)
            if self._bar and (-int(ranks[lane]), arguments) >= self._bar:
                break
            judged = self._scorer.judge(arguments, result)
            rank = -(judged.key + ranking.bonus * bool(judged.flags & OVER_LIMIT)), arguments
            if self._bar is None or rank < self._bar:
                found.append(case := self._scorer.case(arguments, result))
                self._admit(case)
        return found

    def _admit(self, case: Case) -> None:
        self._leaders = self._ranking.leaders([*self._leaders, case])
        self._raise_bar(self._ranking.bar_of(self._leaders))

    def _raise_bar(self, bar: Rank | None) -> None:
        if bar and (self._bar is None or bar < self._bar):
            self._bar = bar
            bonus, key = divmod(-bar[0], _OVER)
            self._beaten_codes = bonus * _OVER + _last_code_below(key)
