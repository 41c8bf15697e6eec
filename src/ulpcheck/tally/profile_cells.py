"""Adds up a batch's signed errors by the cells of `inputs.cells`. A cell's key is its lowest pattern."""

import numpy as np

from ulpcheck.inputs import cells
from ulpcheck.judge.signed_error import MEASURES
from ulpcheck.scoring.lanes import Layout
from ulpcheck.scoring.summary import COLUMN
from ulpcheck.tally.keyed_totals import KeyedTotals
from ulpcheck.tally.summarised import Summarised

_PARTS = {"low": np.minimum, "sum": np.add, "high": np.maximum}
_ERRORS = {f"{part} {measure}": join for measure in MEASURES for part, join in _PARTS.items()} | {"outward ulp": np.add}
_SUMMARY_COLUMNS = [COLUMN[name] for name in _ERRORS]
# A line has the number of scored results, and where in the cell its first and last inputs lie.
CELL_COLUMNS = ["count", "first", "last", *_ERRORS]
CELL_JOINS = (np.add, np.minimum, np.maximum, *_ERRORS.values())


def profile_cells(segments: Summarised, shift: int) -> KeyedTotals:
    """The segments must be settled. Any that spans cells, as a search's may, is cut and scored again."""
    layout, scored = segments.layout, segments.sizes - segments.summary[:, COLUMN["unscored"]]
    firsts, lasts = (
        each[0].astype(np.uint64) for each in (segments.firsts, segments.batch.take(layout.segments[:, 1] - 1))
    )
    keys = firsts >> shift << shift
    in_one_cell = keys == lasts >> shift << shift
    spans, own = ~in_one_cell & (scored > 0), in_one_cell & (scored > 0)
    if own.any() and (unscored := in_one_cell & ~own).any():
        # These too mark a cell's ends, which must not depend on the size of a scorer's segments.
        labels = np.sort(keys).searchsorted(keys) + segments.tasks * len(keys)  # One for each cell of each task.
        scored_labels = np.sort(labels[own])
        own |= unscored & (scored_labels.take(scored_labels.searchsorted(labels), mode="clip") == labels)
    lines = np.column_stack((scored, firsts - keys, lasts - keys, segments.summary[:, _SUMMARY_COLUMNS]))
    totals = KeyedTotals(CELL_JOINS, keys[own], lines[own])
    if spans.any():
        starts = layout.segments[:, 0]
        pieces = Layout.of(layout.partition, len(segments.batch), [starts, cells.cuts(segments.batch, shift)]).segments
        finer = segments.screened(
            Layout(pieces[spans[starts.searchsorted(pieces[:, 0], "right") - 1]], layout.partition)
        )
        finer.settle()
        totals.add(profile_cells(finer, shift))
    return totals
