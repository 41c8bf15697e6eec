"""A worker's part in a search: runs one task, and reports the worst input of each of its draws."""

from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple, cast

import numpy as np

from ulpcheck.checks.search.boxes import boxes_of
from ulpcheck.checks.search.breeding import GENERATIONS, Population
from ulpcheck.checks.search.draws import Drawer
from ulpcheck.checks.search.rounds import Task
from ulpcheck.checks.search.strategy import BRED, LISTED, OVER_LIMIT_SCORE, WRONG_CLASS_SCORE, Candidate
from ulpcheck.checks.sweep.session import Session, SideChecks, side_checks
from ulpcheck.functions.base import Function
from ulpcheck.inputs.batch import Listed
from ulpcheck.inputs.search_seeds import SearchInputs
from ulpcheck.judge.outcome import FINDING_FLAGS, OVER_LIMIT
from ulpcheck.numbers.arrays import picked
from ulpcheck.scoring.audit import Auditor
from ulpcheck.scoring.lanes import Evaluated, Indices, Layout, Summary
from ulpcheck.scoring.scorer import Detail, Scorer
from ulpcheck.scoring.summary import COLUMN
from ulpcheck.tally.tally import Tally

_AUDITED_TASKS = 3  # In each round.
_LANES_PER_JUDGEMENT = 1 << 12  # So that mpmath takes about as long as the rest of a task, at most.
_LEAST_JUDGED = 128
_LISTED_GROUPS = 32
_WHOLE_SHARE = 1 << 12
# The best segment of each draw is scored again to find its worst lane, so it should be a small part of the draw.
_SEGMENTS_PER_DRAW = 16
_SEGMENT_SIZES = (256, 4096)


_auditor = lru_cache(maxsize=1)(Auditor)


@lru_cache(maxsize=1)
def _drawer(inputs: SearchInputs) -> Drawer:
    return Drawer(inputs.rules.arguments[0], boxes_of(inputs), inputs.seeds.inputs)


def _batch(session: Session, task: Task) -> tuple[Listed, Indices, list[int]]:
    """The batch, and the start and zoom of each group of it that gives one sighting."""
    inputs = cast(SearchInputs, session.plan.inputs)
    if task.draws:
        columns, starts = _drawer(inputs).inputs(task.draws)
        return Listed(columns), starts, [draw.box.zoom(draw.depth) for draw in task.draws]
    columns = tuple(column[task.listed.start : task.listed.stop] for column in inputs.seeds.inputs)
    starts = np.arange(0, len(task.listed), -(-len(task.listed) // _LISTED_GROUPS))
    return Listed(picked(columns, session.scorer.regions.ordered(columns))), starts, [LISTED] * len(starts)


def _best_of_each(scores: Indices, starts: Indices) -> Indices:
    """The position of the first highest score in each run, none of which is empty."""
    highest = np.repeat(np.maximum.reduceat(scores, starts), np.diff(starts, append=len(scores)))
    positions = np.flatnonzero(scores == highest)
    return positions[positions.searchsorted(starts)]


def _scores(detail: Detail) -> Indices:
    scores: Indices = detail.error_code.astype(np.int64) + (detail.flags & OVER_LIMIT != 0) * OVER_LIMIT_SCORE
    return scores


def _worst_lanes(
    scorer: Scorer, evaluated: Evaluated, layout: Layout, summary: Summary, groups: Indices
) -> tuple[Indices, Indices]:
    """The score and position of each group's worst lane. `groups` are the groups' first segments."""
    peak, peak_over, over = (summary[:, COLUMN[name]].astype(np.int64) for name in ("peak", "peak over", "over-limit"))
    chosen = _best_of_each(np.where(over > 0, peak_over + OVER_LIMIT_SCORE, peak), groups)
    detail = scorer.detail(evaluated, layout, chosen)
    scores = _scores(detail)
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


class _Screened(NamedTuple):
    batch: Listed
    evaluated: Evaluated
    layout: Layout
    summary: Summary


def _screened(session: Session, batch: Listed, starts: Indices) -> _Screened:
    scorer, evaluated = session.scorer, session.caller.evaluate(batch)
    size = int(np.clip(len(batch) // len(starts) // _SEGMENTS_PER_DRAW, *_SEGMENT_SIZES))
    cuts = [starts, np.arange(0, len(batch), size), scorer.regions.cuts(batch)]
    layout = Layout.of(scorer.screen.partition(batch), len(batch), cuts)
    return _Screened(batch, evaluated, layout, scorer.screen_batch(evaluated, layout))


def _affordable(screened: _Screened) -> Indices | None:
    """The lanes to keep, if the screen has left too many to mpmath: one draw in such a place could take minutes.

    The rest are not counted as run. A segment that is seen to have a finding keeps the first lane with it.
    """
    batch, _, layout, summary = screened
    undecided = summary[:, COLUMN["undecided"]]
    stride = int(undecided.sum(dtype=np.int64)) // max(len(batch) // _LANES_PER_JUDGEMENT, _LEAST_JUDGED)
    if stride < 2:
        return None
    kept = np.repeat(undecided == 0, layout.segments[:, 1] - layout.segments[:, 0])
    kept[:: stride | 1] = True
    for kind in FINDING_FLAGS:
        kept[summary[summary[:, COLUMN[kind]] > 0, COLUMN[f"first {kind}"]]] = True
    return np.flatnonzero(kept)


def _scored(
    session: Session, batch: Listed, starts: Indices, tally: Tally, may_thin: bool
) -> tuple[_Screened, Indices]:
    """Adds the batch to the tally, or as much as is affordable. Returns that, and where its groups start."""
    screened = _screened(session, batch, starts)
    if may_thin and (kept := _affordable(screened)) is not None:
        starts = kept.searchsorted(starts)
        screened = _screened(session, Listed(picked(batch.arguments, kept)), starts)
    session.collector.collect_screened(*screened, tally)
    return screened, starts


def _audit(scorer: Scorer, screened: _Screened, positions: Indices, tally: Tally) -> None:
    """The search steers by the screen, so it would home in on a fault of the screen: its worst lanes are audited."""
    if isinstance(scorer.rules.function, Function):
        arguments = screened.batch.take(positions)
        tally.counts["audited"] += _auditor(scorer.rules).audit(arguments, positions, screened.layout.partition)


def _draw(session: Session, task: Task, tally: Tally) -> Iterator[Candidate]:
    batch, starts, zooms = _batch(session, task)
    if not len(batch):
        return
    screened, starts = _scored(session, batch, starts, tally, may_thin=bool(task.draws))
    batch, evaluated, layout, summary = screened
    filled = np.flatnonzero(np.diff(starts, append=len(batch)))
    groups = layout.segments[:, 0].searchsorted(starts[filled])
    scores, lanes = worst = _worst_lanes(session.scorer, evaluated, layout, summary, groups)
    if task.number < _AUDITED_TASKS:
        _audit(session.scorer, screened, lanes[[scores.argmax()]], tally)
    for scores, lanes in (worst, _wrong_lanes(layout, summary, groups)):
        seen = np.flatnonzero(scores)
        points = zip(*(column.tolist() for column in batch.take(lanes[seen])), strict=True)
        yield from map(Candidate, scores[seen].tolist(), points, (zooms[group] for group in filled[seen]))


def _breed(session: Session, task: Task, tally: Tally) -> Iterator[Candidate]:
    population = Population(task.nests, task.generation, _drawer(cast(SearchInputs, session.plan.inputs)))
    for generation in range(GENERATIONS):
        patterns, starts = population.pending()
        if len(patterns) < len(task.nests) * task.generation // 16:
            break
        screened, _ = _scored(session, Listed((patterns,)), starts, tally, may_thin=True)
        batch, evaluated, layout, _ = screened
        scores = _scores(session.scorer.detail(evaluated, layout, np.arange(len(layout.segments))))
        if task.number < _AUDITED_TASKS and generation == GENERATIONS // 2:
            _audit(session.scorer, screened, np.array([scores.argmax()]), tally)
        population.learn(batch.arguments[0], scores)
    return (Candidate(score, (pattern,), BRED) for score, pattern in (nest.best for nest in population.nests) if score)


def search_task(session: Session, task: Task | None) -> tuple[Tally, list[Candidate]] | SideChecks:
    """None stands for the side checks."""
    if task is None:
        return side_checks(session)
    tally = Tally()
    candidates = list((_breed if task.nests else _draw)(session, task, tally))
    return session.finish(tally), candidates
