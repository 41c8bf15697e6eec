"""A worker's part in a search: runs one task, and reports the worst input of each of its draws."""

from functools import lru_cache
from typing import cast

import numpy as np

from ulpcheck.arrays import picked
from ulpcheck.functions.base import Function
from ulpcheck.inputs.batch import Listed
from ulpcheck.inputs.opening import SearchInputs
from ulpcheck.oracle.outcome import OVER_LIMIT
from ulpcheck.scoring.audit import Auditor
from ulpcheck.scoring.lanes import Evaluated, Indices, Layout, Summary
from ulpcheck.scoring.scorer import Scorer
from ulpcheck.scoring.summary import COLUMN
from ulpcheck.search.boxes import boxes_of
from ulpcheck.search.draws import Drawer
from ulpcheck.search.rounds import Task
from ulpcheck.search.strategy import OVER_LIMIT_SCORE, WRONG_CLASS_SCORE, Sighting
from ulpcheck.sweep.session import Session, SideChecks, side_checks
from ulpcheck.sweep.tally import Tally

_AUDITS = 3  # In each round.
_LISTED_GROUPS = 32
_WHOLE_SHARE = 1 << 12
# The best segment of each draw is scored again to find its worst lane, so it should be a small part of the draw.
_SEGMENTS_PER_DRAW = 16
_SEGMENT_SIZES = (256, 4096)


_auditor = lru_cache(maxsize=1)(Auditor)


@lru_cache(maxsize=1)
def _drawer(inputs: SearchInputs) -> Drawer:
    return Drawer(inputs.rules.arguments[0], boxes_of(inputs), inputs.opening.inputs)


def _batch(session: Session, task: Task) -> tuple[Listed, Indices, list[int]]:
    """The batch, and the start and zoom of each group of it that gives one sighting."""
    inputs = cast(SearchInputs, session.plan.inputs)
    if task.draws:
        columns, starts = _drawer(inputs).inputs(task.draws)
        return Listed(columns), starts, [draw.box.zoom(draw.depth) for draw in task.draws]
    columns = tuple(column[task.listed.start : task.listed.stop] for column in inputs.opening.inputs)
    starts = np.arange(0, len(task.listed), -(-len(task.listed) // _LISTED_GROUPS))
    return Listed(picked(columns, session.scorer.regions.ordered(columns))), starts, [0] * len(starts)


def _best_of_each(scores: Indices, starts: Indices) -> Indices:
    """The position of the first highest score in each run, none of which is empty."""
    highest = np.repeat(np.maximum.reduceat(scores, starts), np.diff(starts, append=len(scores)))
    positions = np.flatnonzero(scores == highest)
    return positions[positions.searchsorted(starts)]


def _worst_lanes(
    scorer: Scorer, evaluated: Evaluated, layout: Layout, summary: Summary, groups: Indices
) -> tuple[Indices, Indices]:
    """The score and position of each group's worst lane. `groups` are the groups' first segments."""
    peak, peak_over, over = (summary[:, COLUMN[name]].astype(np.int64) for name in ("peak", "peak over", "over-limit"))
    chosen = _best_of_each(np.where(over > 0, peak_over + OVER_LIMIT_SCORE, peak), groups)
    detail = scorer.detail(evaluated, layout, chosen)
    scores = detail.level.astype(np.int64) + (detail.flags & OVER_LIMIT != 0) * OVER_LIMIT_SCORE
    starts = detail.layout.segments[:, 0]
    lanes = _best_of_each(scores, starts)
    return scores[lanes], layout.segments[chosen, 0] + lanes - starts


def _wrong_lanes(layout: Layout, summary: Summary, groups: Indices) -> tuple[Indices, Indices]:
    """The same for a lane of the wrong class. Those that break a promise come first, and then those in a crowd."""
    wrong, fatal, first = (
        summary[:, COLUMN[name]].astype(np.int64) for name in ("wrong-class", "fatal-class", "first wrong-class")
    )
    share = wrong * _WHOLE_SHARE // np.maximum(layout.segments[:, 1] - layout.segments[:, 0], _SEGMENT_SIZES[0])
    scores = np.where(wrong > 0, WRONG_CLASS_SCORE + (fatal > 0) * 2 * _WHOLE_SHARE + share, 0)
    chosen = _best_of_each(scores, groups)
    return scores[chosen], first[chosen]


def _score(
    session: Session, batch: Listed, starts: Indices, tally: Tally, audits: int
) -> list[tuple[Indices, Indices]]:
    """Adds the batch to the tally. Returns each group's worst lane, and each one's lane of the wrong class."""
    scorer, evaluated = session.scorer, session.caller.evaluate(batch)
    size = int(np.clip(len(batch) // len(starts) // _SEGMENTS_PER_DRAW, *_SEGMENT_SIZES))
    cuts = [starts, np.arange(0, len(batch), size), scorer.regions.cuts(batch)]
    layout = Layout.of(scorer.screen.partition(batch), len(batch), cuts)
    summary = session.collector.collect(batch, evaluated, layout, tally)
    groups = layout.segments[:, 0].searchsorted(starts)
    scores, lanes = _worst_lanes(scorer, evaluated, layout, summary, groups)
    if audits and isinstance(scorer.rules.function, Function):
        # The search steers by the screen, so it would home in on a fault of the screen: its worst lanes are audited.
        positions = np.sort(lanes[np.argsort(-scores, kind="stable")[:audits]])
        tally.counts["audited"] += _auditor(scorer.rules).audit(batch.take(positions), positions, layout.partition)
    return [(scores, lanes), _wrong_lanes(layout, summary, groups)]


def search_task(session: Session, task: Task | None) -> tuple[Tally, list[Sighting]] | SideChecks:
    """None stands for the side checks."""
    if task is None:
        return side_checks(session)
    (batch, starts, zooms), tally, sightings = _batch(session, task), Tally(), []
    if len(filled := np.flatnonzero(np.diff(starts, append=len(batch)))):
        for scores, lanes in _score(session, batch, starts[filled], tally, _AUDITS * (task.number == 0)):
            seen = np.flatnonzero(scores)
            points = zip(*(column.tolist() for column in batch.take(lanes[seen])), strict=True)
            sightings += map(Sighting, scores[seen].tolist(), points, (zooms[group] for group in filled[seen]))
    return session.finish(tally), sightings
