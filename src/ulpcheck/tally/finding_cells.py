"""Finds the cells in which one kind of finding occurs in a batch, mostly from its segments' summaries alone."""

import numpy as np

from ulpcheck.inputs.batch import Consecutive
from ulpcheck.judge.outcome import FINDING_FLAGS, RANGE_OR_ORDER
from ulpcheck.numbers.arrays import picked
from ulpcheck.scoring.lanes import Indices, Layout
from ulpcheck.tally.finding_intervals import MAX_CELLS, Cells, Rows, argument_width, rows_of, rows_of_lanes, same_cell
from ulpcheck.tally.summarised import FINE, Summarised

_FINEST = FINE // 2


def _rows(segments: Summarised, first: Indices, last: Indices, counts: Indices) -> Rows:
    starts = segments.evaluated.take(first)
    return rows_of(starts.arguments, segments.batch.take(last), starts.result_columns, counts)


def _cut_at_cells(segments: Summarised, spans: Layout, shift: int, least: int = 1) -> Layout:
    """Consecutive inputs are cut where their cells begin."""
    every = np.arange(len(spans.segments))
    if isinstance(batch := segments.batch, Consecutive):
        size = max(1 << min(shift, 62), least)
        return spans.recut(every, size, batch.first % size)[0]
    return spans.recut(every, least)[0]


def cells_of(kind: str, segments: Summarised, shift: int) -> Cells:
    """`shift` is one that the run's cells cannot be under.

    A segment needs no closer look if its affected inputs share a cell, are only two, or follow one another. Any other
    is cut finer and screened again, and only what still spans cells is looked at lane by lane.
    """
    scorer, batch, parts = segments.scorer, segments.batch, list[Rows]()
    width, by_order = argument_width(scorer.rules.arguments), bool(FINDING_FLAGS[kind] & RANGE_OR_ORDER)
    size = len(batch)  # That the segments were last cut to.
    while True:
        affected = np.flatnonzero(segments.column(kind))
        counts, first, last = (segments.column(name)[affected] for name in (kind, f"first {kind}", f"last {kind}"))
        firsts, lasts = batch.take(first), batch.take(last)
        if (whole := same_cell(firsts, lasts, shift, width)).all():
            parts.append(_rows(segments, first, last, counts))
            break
        # The segments' first inputs are all affected, so they too show how fine the cells can be.
        shift = Cells.of(width, shift, rows_of(firsts, firsts, firsts[:1], counts)).shift
        whole = same_cell(firsts, lasts, shift, width)
        ends = ~whole & (counts == 2)
        solid = ~whole & ~ends & (counts == last - first + 1) & isinstance(batch, Consecutive)
        spans = np.stack([first, last + 1, segments.layout.segments[affected, 2]], axis=1)
        pieces = [(first[whole], last[whole], counts[whole])]
        pieces += [(each[ends], each[ends], counts[ends] // 2) for each in (first, last)]
        if solid.any():
            starts, stops, _ = _cut_at_cells(
                segments, Layout(spans[solid], segments.layout.partition), shift
            ).segments.T
            pieces.append((starts, stops - 1, stops - starts))
        parts.append(_rows(segments, *map(np.concatenate, zip(*pieces, strict=True))))
        if not (rest := ~(whole | ends | solid)).any():
            break
        if size == _FINEST or not segments.is_worth_recutting(affected[rest]):
            for _, detail in segments.details(affected[rest]):
                lanes = np.flatnonzero(detail.flags & FINDING_FLAGS[kind] != 0)
                arguments, results = picked(detail.lanes.arguments, lanes), picked(detail.lanes.result_columns, lanes)
                parts.append(rows_of_lanes(arguments, results, shift, width))
            break
        # More pieces than cells may prove needless, and each has a long line in a summary.
        share = min(int((last - first)[rest].sum()) // MAX_CELLS, size // 4)
        size = max(1 << share.bit_length() >> 1, _FINEST)
        finer = _cut_at_cells(segments, Layout(spans[rest], segments.layout.partition), shift, size)
        segments = segments.screened(finer, scorer.screen_order if by_order else None)
        if not by_order:
            segments.settle()
    return Cells.of(width, shift, np.concatenate(parts))
