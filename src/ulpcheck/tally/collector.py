"""Adds a scored batch to a tally, looking at single lanes only where the segments' summaries are not enough."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from ulpcheck.inputs.batch import Batch, Consecutive
from ulpcheck.judge.outcome import FINDING_FLAGS
from ulpcheck.numbers.arrays import picked
from ulpcheck.scoring.lanes import Evaluated, Indices, Layout, Summary
from ulpcheck.scoring.scorer import Detail, Scorer
from ulpcheck.scoring.summary import COLUMN, COUNTS, POSITIONS
from ulpcheck.tally.finding_intervals import Cells, Rows, argument_width, least_shift, rows_of, rows_of_lanes, same_cell
from ulpcheck.tally.tally import REGION_COUNTS, Tally
from ulpcheck.tally.worst_cases import LARGEST, WORST, WorstCases

_DETAIL_LANES = 1 << 18
_FINE_LANES, _WORTH_RECUTTING = 1 << 8, 1 << 15
_REGION_COLUMNS = [COLUMN[name] for name in REGION_COUNTS]
_INCORRECT_COLUMNS = [COLUMN[name] for name in ("misrounded", "wrong-class", "zero-sign")]


def _recut(layout: Layout, chosen: Indices, size: int) -> Layout:
    """The chosen segments, cut again at every multiple of `size`."""
    starts, stops, parts = layout.segments[chosen].T
    counts = (stops - 1) // size - starts // size + 1
    owners = np.repeat(np.arange(len(chosen)), counts)
    edges = (np.arange(len(owners)) - (np.cumsum(counts) - counts - starts // size)[owners]) * size
    pieces = np.maximum(edges, starts[owners]), np.minimum(edges + size, stops[owners]), parts[owners]
    return Layout(np.stack(pieces, axis=1), layout.partition)


class Collector:
    """Remembers the worst cases and cells of its earlier batches, so as to skip work that merging would discard.

    That leaves the merged tally as it would have been, provided that every batch it has seen is merged in the end.
    """

    def __init__(self, scorer: Scorer) -> None:
        self._scorer, self._width = scorer, argument_width(scorer.rules.arguments)
        self._worst, self._largest = WorstCases(scorer, WORST), WorstCases(scorer, LARGEST)
        self._seen: dict[str, Cells] = {}

    def finish_task(self, tally: Tally) -> None:
        for kind, cells in tally.cells.items():
            self._seen[kind] = cells | self._seen.get(kind)

    def collect(self, batch: Batch, evaluated: Evaluated, layout: Layout, tally: Tally) -> None:
        self.collect_screened(batch, evaluated, layout, self._scorer.screen_batch(evaluated, layout), tally)

    def collect_screened(
        self, batch: Batch, evaluated: Evaluated, layout: Layout, summary: Summary, tally: Tally
    ) -> None:
        """Updates `summary` in place, with the judge's verdicts on the undecided lanes."""
        firsts = batch.take(layout.segments[:, 0])
        regions = self._scorer.regions.of(firsts)
        tally.counts["judged"] += self._settle(evaluated, layout, summary, regions)
        totals = summary[:, : len(COUNTS)].sum(axis=0, dtype=np.int64).tolist()
        tally.counts.update(
            {name: total for name, total in zip(COUNTS, totals, strict=True) if total}, inputs=len(batch)
        )
        sizes = layout.segments[:, 1] - layout.segments[:, 0]
        peaks = np.where(summary[:, COLUMN["unscored"]] < sizes, summary[:, COLUMN["peak"]].astype(np.int64), -1)
        self._add_regions(regions, sizes, summary, peaks, tally)
        for kind in FINDING_FLAGS:
            if totals[COLUMN[kind]]:
                tally.add_cells(kind, self._cells(kind, batch, evaluated, layout, summary, tally))

        def details(chosen: Indices) -> Iterator[Detail]:
            return (detail for _, detail in self._details(evaluated, layout, chosen))

        def tightened(chosen: Indices) -> Summary:
            return self._scorer.screen_batch(
                evaluated.by_last_tier(), Layout(layout.segments[chosen], layout.partition)
            )

        worst = self._worst.new_leaders(summary, peaks, firsts, details, tightened)
        largest = self._largest.new_leaders(summary, peaks, firsts, details, tightened)
        tally.add(Tally(worst=worst, largest=largest))

    def _details(
        self, evaluated: Evaluated, layout: Layout, chosen: Indices, with_errors: bool = False
    ) -> Iterator[tuple[Indices, Detail]]:
        if len(chosen):
            lanes_so_far = np.cumsum(layout.segments[chosen, 1] - layout.segments[chosen, 0])
            for group in np.split(chosen, np.flatnonzero(np.diff(lanes_so_far // _DETAIL_LANES)) + 1):
                yield group, self._scorer.detail(evaluated, layout, group, with_errors)

    def _settle(self, evaluated: Evaluated, layout: Layout, summary: Summary, regions: NDArray[np.integer]) -> int:
        """Replaces the summaries that the judge or the flushing rules could change. Returns how many were judged."""
        judged = 0
        scorer, unsettled = self._scorer, summary[:, COLUMN["undecided"]] > 0
        if scorer.rules.flush and (low := list(filter(scorer.regions.may_hold_subnormals, set(regions.tolist())))):
            unsettled |= np.isin(regions, low) & summary[:, _INCORRECT_COLUMNS].any(axis=1)
        for group, detail in self._details(evaluated, layout, np.flatnonzero(unsettled), with_errors=True):
            settled = scorer.summarise(detail)
            shift = layout.segments[group, 0] - detail.layout.segments[:, 0]
            settled[:, POSITIONS] += shift[:, None]  # Positions are in the batch, not in the detail.
            summary[group] = settled
            judged += detail.judged
        return judged

    def _add_regions(
        self, regions: NDArray[np.integer], sizes: Indices, summary: Summary, peaks: Indices, tally: Tally
    ) -> None:
        starts = np.concatenate(((0,), np.flatnonzero(regions[1:] != regions[:-1]) + 1))
        counts = np.add.reduceat(summary[:, _REGION_COLUMNS], starts, dtype=np.int64).tolist()
        columns = (regions[starts], np.add.reduceat(sizes, starts), np.maximum.reduceat(peaks, starts))
        for region, size, peak, row in zip(*(column.tolist() for column in columns), counts, strict=True):
            tally.add_region(region, [size, *row, peak])

    def _cells(
        self, kind: str, batch: Batch, evaluated: Evaluated, layout: Layout, summary: Summary, tally: Tally
    ) -> Cells:
        """Where one kind of finding occurs in the batch.

        A segment whose affected inputs share a cell needs no closer look. Others are cut finer and screened again, and
        only what still spans cells is looked at lane by lane.
        """
        known = [cells for cells in (self._seen.get(kind), tally.cells.get(kind)) if cells]
        shift = least_shift(int(summary[:, COLUMN[kind]].sum(dtype=np.int64)), known)
        parts: list[Rows] = []
        for finest in (False, True):
            affected = np.flatnonzero(summary[:, COLUMN[kind]])
            counts, first, last = (
                summary[affected, COLUMN[name]].astype(np.int64) for name in (kind, f"first {kind}", f"last {kind}")
            )
            lasts, starts = batch.take(last), evaluated.take(first)
            rows = rows_of(starts.arguments, lasts, (starts.results,), counts)
            if not same_cell(starts.arguments, lasts, shift, self._width).all():
                # The segments' first inputs are all affected, so they too show how fine the cells can be.
                shift = Cells.of(self._width, shift, np.concatenate([rows, *(cells.rows for cells in known)])).shift
            whole = same_cell(starts.arguments, lasts, shift, self._width)
            parts.append(rows[whole])
            straddling = affected[~whole]
            if finest or np.sum(layout.segments[straddling, 1] - layout.segments[straddling, 0]) < _WORTH_RECUTTING:
                break
            layout = _recut(layout, straddling, max(1 << shift if isinstance(batch, Consecutive) else 0, _FINE_LANES))
            summary = self._scorer.screen_batch(evaluated, layout)
            self._settle(evaluated, layout, summary, self._scorer.regions.of(batch.take(layout.segments[:, 0])))
        for _, detail in self._details(evaluated, layout, straddling):
            lanes = np.flatnonzero(detail.flags & FINDING_FLAGS[kind] != 0)
            arguments, results = picked(detail.lanes.arguments, lanes), (detail.lanes.results[lanes],)
            parts.append(rows_of_lanes(arguments, results, shift, self._width))
        return Cells.of(self._width, shift, np.concatenate(parts))
