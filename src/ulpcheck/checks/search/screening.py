"""Runs and scores the batch of some tasks of a search, thinned where that would take the judge too long."""

from collections.abc import Sequence
from itertools import product
from typing import NamedTuple

import numpy as np

from ulpcheck.checks.sweep.session import Session
from ulpcheck.inputs.batch import Listed, even_cuts
from ulpcheck.judge.outcome import FINDING_FLAGS
from ulpcheck.scoring.lanes import Evaluated, Indices, Layout, Summary
from ulpcheck.scoring.summary import COLUMN
from ulpcheck.tally.tally import RunTally

_LANES_PER_JUDGEMENT = 1 << 12  # So that mpmath takes about as long as the rest of a task, at most.
_LEAST_JUDGED = 128
# The best segment of each draw is scored again to find its worst lane, so it should be a small part of the draw.
_SEGMENTS_PER_DRAW = 16
SEGMENT_SIZES = (256, 4096)


class Screened(NamedTuple):
    batch: Listed
    evaluated: Evaluated
    layout: Layout
    summary: Summary


def _screened(session: Session, batch: Listed, starts: Indices, groups: Indices) -> list[Screened]:
    """For each output. `groups` says how many of the `starts` each task has."""
    sizes, screened = np.clip(np.diff(batch.edges) // groups // _SEGMENTS_PER_DRAW, *SEGMENT_SIZES), []
    for scorer, evaluated in zip(session.scorers, session.evaluate(batch), strict=True):
        cuts = [starts, even_cuts(batch, sizes), scorer.regions.cuts(batch)]
        layout = Layout.of(scorer.screen.partition(batch), len(batch), cuts)
        screened.append(Screened(batch, evaluated, layout, scorer.screen_batch(evaluated, layout)))
    return screened


def _unaffordable(outputs: Sequence[Screened]) -> Indices:
    """The lanes to drop, where the screens have left too many of a task to the judge: one draw could take minutes.

    They are not counted as run. A segment that is seen to have a finding keeps the first lane with it.
    """
    edges, dropped = outputs[0].batch.edges, [np.zeros(0, np.int64)]
    firsts = [each.layout.segments[:, 0].searchsorted(edges) for each in outputs]
    before = (
        np.append(0, each.summary[:, COLUMN["undecided"]].cumsum())[own]
        for each, own in zip(outputs, firsts, strict=True)
    )
    undecided = np.diff(np.sum(list(before), axis=0)).astype(np.int64)
    strides = undecided // np.maximum(np.diff(edges) // _LANES_PER_JUDGEMENT, _LEAST_JUDGED)
    for task in np.flatnonzero(strides >= 2):
        start, spans = edges[task], [slice(*own[task : task + 2]) for own in firsts]
        parts = [(each.layout.segments[span], each.summary[span]) for each, span in zip(outputs, spans, strict=True)]
        kept = np.ones(edges[task + 1] - start, bool)
        for segments, summary in parts:
            kept &= np.repeat(summary[:, COLUMN["undecided"]] == 0, segments[:, 1] - segments[:, 0])
        kept[:: strides[task] | 1] = True
        for (_, summary), kind in product(parts, FINDING_FLAGS):
            kept[summary[summary[:, COLUMN[kind]] > 0, COLUMN[f"first {kind}"]].astype(np.int64) - start] = True
        dropped.append(start + np.flatnonzero(~kept))
    return np.concatenate(dropped)


def scored(
    session: Session, batch: Listed, starts: Indices, groups: Indices, found: RunTally, may_thin: bool
) -> tuple[list[Screened], Indices]:
    """Adds the batch to the tallies, or as much as is affordable. Returns that, and where its groups start."""
    screened = _screened(session, batch, starts, groups)
    if may_thin and len(dropped := _unaffordable(screened)):
        starts, seams = (each - dropped.searchsorted(each) for each in (starts, batch.seams))
        columns = tuple(batch.processor.deleted(column, dropped) for column in batch.arguments)
        screened = _screened(session, Listed(columns, batch.processor, seams), starts, groups)
    for output, own, tally in zip(session.outputs, screened, found.outputs, strict=True):
        output.collector.collect_screened(*own, tally)
    return screened, starts
