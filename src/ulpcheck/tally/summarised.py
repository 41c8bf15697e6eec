"""Some segments of a batch with their summary, and the ways to look at them more closely."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from ulpcheck.inputs.batch import Batch, Consecutive, Joined
from ulpcheck.numbers.arrays import Columns
from ulpcheck.scoring.lanes import Evaluated, Indices, Layout, Summary
from ulpcheck.scoring.scorer import Detail, Scorer
from ulpcheck.scoring.summary import COLUMN, merged, moved

FINE = 1 << 9  # Lanes in a segment that is not worth cutting again.
_WORTH_RECUTTING = 1 << 12  # Fewer lanes than this take no longer to look at one by one.
_DETAIL_LANES = 1 << 16  # At one time.
_INCORRECT = [COLUMN[name] for name in ("misrounded", "wrong-class", "zero-sign")]


@dataclass(frozen=True)
class Summarised:
    scorer: Scorer
    batch: Batch
    evaluated: Evaluated
    layout: Layout
    summary: Summary

    @cached_property
    def firsts(self) -> Columns:
        """Each segment's first input, which is also its lowest."""
        return self.batch.take(self.layout.segments[:, 0])

    @cached_property
    def sizes(self) -> Indices:
        return self.layout.segments[:, 1] - self.layout.segments[:, 0]

    @cached_property
    def regions(self) -> NDArray[np.integer]:
        return self.scorer.regions.of(self.firsts)

    @cached_property
    def _task_origins(self) -> Indices:
        return self.batch.edges[:-1] if isinstance(self.batch, Joined | Consecutive) else np.zeros(1, np.int64)

    @cached_property
    def task_starts(self) -> Indices:
        """Each task's first segment. Whatever is not exact is done task by task, so that joining changes no figure."""
        return self.layout.segments[:, 0].searchsorted(self._task_origins)

    @cached_property
    def tasks(self) -> Indices:
        """Each segment's, counted from 0 within the batch."""
        return self._task_origins.searchsorted(self.layout.segments[:, 0], "right") - 1

    def _recut(self, chosen: Indices) -> tuple[Layout, Indices]:
        """As the first one's task would be alone."""
        return self.layout.recut(chosen, FINE, -int(self._task_origins[self.tasks[chosen[0]]]) % FINE)

    def column(self, name: str) -> Indices:
        """One of whole numbers."""
        return self.summary[:, COLUMN[name]].astype(np.int64)

    def is_worth_recutting(self, chosen: Indices) -> bool:
        sizes = self.sizes[chosen]
        return bool(sizes.sum() >= _WORTH_RECUTTING and sizes.max() > FINE)

    def screened(self, layout: Layout, screen: Callable[[Evaluated, Layout], Summary] | None = None) -> "Summarised":
        """Other segments of the same batch. They are not settled."""
        return replace(self, layout=layout, summary=(screen or self.scorer.screen_batch)(self.evaluated, layout))

    def finer(self, chosen: Indices) -> "Summarised":
        """The chosen segments, cut into short ones and settled."""
        finer = self.screened(self._recut(chosen)[0])
        finer.settle()
        return finer

    def details(self, chosen: Indices, with_errors: bool = False) -> Iterator[tuple[Indices, Detail]]:
        """The chosen segments lane by lane, a few at a time."""
        lots = np.cumsum(self.sizes[chosen]) // _DETAIL_LANES
        for lot in np.split(chosen, np.flatnonzero(lots[1:] != lots[:-1]) + 1) if len(chosen) else ():
            yield lot, self.scorer.detail(self.evaluated, self.layout, lot, with_errors)

    def settle(self) -> int:
        """Replaces the lines that the judge or the flushing rules could change. Returns how many lanes were judged."""
        scorer, summary = self.scorer, self.summary
        unsettled = summary[:, COLUMN["undecided"]] > 0
        if scorer.rules.flush:
            low = list(filter(scorer.regions.may_hold_subnormals, set(self.regions.tolist())))
            unsettled |= np.isin(self.regions, low) & summary[:, _INCORRECT].any(axis=1)
        if not len(chosen := np.flatnonzero(unsettled)):
            return 0
        tasks = self.tasks[chosen]
        return sum(map(self._settle, np.split(chosen, np.flatnonzero(tasks[1:] != tasks[:-1]) + 1)))

    def _settle(self, chosen: Indices) -> int:
        scorer, summary, judged = self.scorer, self.summary, 0
        if self.is_worth_recutting(chosen):
            layout, starts = self._recut(chosen)
            finer = self.screened(layout)
            judged = finer.settle()
            summary[chosen] = merged(finer.summary, starts)
            return judged
        for lot, detail in self.details(chosen, with_errors=True):
            shifts = self.layout.segments[lot, :1] - detail.layout.segments[:, :1]
            summary[lot], judged = moved(scorer.summarise(detail), shifts), judged + detail.judged
        return judged
