"""Adds a scored batch to a tally, looking at single lanes only where the segments' summaries are not enough."""

import numpy as np

from ulpcheck.inputs.batch import Batch
from ulpcheck.judge.outcome import FINDING_FLAGS
from ulpcheck.scoring.lanes import Evaluated, Layout, Summary
from ulpcheck.scoring.scorer import Scorer
from ulpcheck.scoring.summary import COLUMN, COUNTS
from ulpcheck.tally.bars import Bars
from ulpcheck.tally.error_totals import REGION_PEAKS, ErrorTotals
from ulpcheck.tally.finding_cells import cells_of
from ulpcheck.tally.finding_intervals import Cells, least_shift
from ulpcheck.tally.keyed_totals import KeyedTotals
from ulpcheck.tally.profile_cells import profile_cells
from ulpcheck.tally.signed_extremes import SignedExtremes, largest_extreme
from ulpcheck.tally.summarised import Summarised
from ulpcheck.tally.tally import REGION_COUNTS, REGION_JOINS, Tally
from ulpcheck.tally.worst_cases import LARGEST, WORST, WorstCases

_REGION_COLUMNS = [COLUMN[name] for name in REGION_COUNTS]


class Collector:
    """Remembers the worst cases and cells of its earlier batches, so as to skip work that merging would discard.

    That leaves the merged tally as it would have been, provided that every batch it has seen is merged in the end.
    """

    def __init__(self, scorer: Scorer, measure: str, cell_shift: int | None, has_repeats: bool = False) -> None:
        """Without a `cell_shift` it gathers no profile."""
        self._measure, self._cell_shift, self._has_repeats = measure, cell_shift, has_repeats
        self._scorer, self._bars = scorer, Bars(scorer.scratch, scorer.place)
        self._worst, self._largest = (WorstCases(scorer, ranking, self._bars) for ranking in (WORST, LARGEST))
        self._extremes = SignedExtremes(scorer, self._bars, measure)
        self._seen: dict[str, Cells] = {}

    def finish_task(self, tally: Tally) -> None:
        for kind, cells in tally.cells.items():
            if not self._bars[kind]:  # Nothing else shows how coarse the run's cells have become.
                self._seen[kind] = cells | self._seen.get(kind)

    def collect_screened(
        self, batch: Batch, evaluated: Evaluated, layout: Layout, summary: Summary, tally: Tally
    ) -> None:
        """Updates `summary` in place, with the judge's verdicts on the undecided lanes."""
        segments = Summarised(self._scorer, batch, evaluated, layout, summary)
        tally.counts["judged"] += segments.settle()
        totals = summary[:, : len(COUNTS)].sum(axis=0).tolist()
        counts = {name: int(total) for name, total in zip(COUNTS, totals, strict=True) if total}
        tally.counts.update(counts, inputs=len(batch))
        peaks = np.where(summary[:, COLUMN["unscored"]] < segments.sizes, segments.column("peak"), -1)
        by_segment = np.column_stack((segments.sizes, summary[:, _REGION_COLUMNS], peaks)).astype(
            np.float64, copy=False
        )
        tally.regions.add(KeyedTotals(REGION_JOINS, segments.regions.astype(np.uint64), by_segment))
        self._bars.refresh()
        for kind in filter(counts.__contains__, FINDING_FLAGS):
            shift = 0 if self._has_repeats else least_shift(counts[kind], [self._seen.get(kind), tally.cells.get(kind)])
            merged = self._bars[kind]
            tally.add_cells(kind, cells_of(kind, segments, max(shift, int(-merged[0])) if merged else shift))
        if (peak := int(peaks.max())) >= 0:
            worst, largest = (
                each.new_leaders(segments, peak, "over-limit" in counts) for each in (self._worst, self._largest)
            )
            extremes = self._extremes.of_segments(segments) | largest_extreme(self._scorer, largest)
            errors = ErrorTotals.of(summary, segments.task_starts, extremes)
            if self._cell_shift is not None:
                errors.cells = profile_cells(segments, self._cell_shift)
            if self._measure != "ulp" and len(self._scorer.rules.arguments) > 1:
                low, high = (summary[:, [COLUMN[f"{side} {self._measure}"]]] for side in ("low", "high"))
                errors.regions = KeyedTotals(REGION_PEAKS, segments.regions.astype(np.uint64), np.maximum(-low, high))
            tally.add(Tally(worst=worst, largest=largest, errors=errors))
