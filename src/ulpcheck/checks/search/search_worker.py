"""A worker's part in a search: runs one task, and reports the worst input of each of its draws."""

from collections.abc import Iterator
from functools import lru_cache
from itertools import product, repeat
from typing import NamedTuple, cast

import numpy as np

from ulpcheck.checks.search.boxes import boxes_of
from ulpcheck.checks.search.breeding import GENERATIONS, Population
from ulpcheck.checks.search.draws import Drawer
from ulpcheck.checks.search.rounds import Task
from ulpcheck.checks.search.strategy import BRED, LISTED, OVER_LIMIT_SCORE, WRONG_CLASS_SCORE, Candidate
from ulpcheck.checks.sweep.session import OutputSession, Session, SideChecks, side_checks
from ulpcheck.inputs.batch import Listed
from ulpcheck.inputs.regions import Regions
from ulpcheck.inputs.search_seeds import SearchInputs
from ulpcheck.judge.outcome import FINDING_FLAGS, OVER_LIMIT
from ulpcheck.numbers.arrays import Columns, bits_dtype, picked
from ulpcheck.scoring.lanes import Evaluated, Indices, Lanes, Layout, Summary
from ulpcheck.scoring.scorer import Detail, Scorer
from ulpcheck.scoring.summary import COLUMN
from ulpcheck.tally.tally import RunTally, Tally

_AUDITED_TASKS = 3  # In each round.
_LANES_PER_JUDGEMENT = 1 << 12  # So that mpmath takes about as long as the rest of a task, at most.
_LEAST_JUDGED = 128
_LISTED_GROUPS = 32
_WHOLE_SHARE = 1 << 12
# The best segment of each draw is scored again to find its worst lane, so it should be a small part of the draw.
_SEGMENTS_PER_DRAW = 16
_SEGMENT_SIZES = (256, 4096)


@lru_cache(maxsize=1)
def _drawer(inputs: SearchInputs) -> Drawer:
    return Drawer(inputs.formats, boxes_of(inputs), inputs.seeds.inputs)


def _batch(session: Session, task: Task) -> tuple[Listed, Indices, list[int]]:
    """The batch, and the start and zoom of each group of it that gives one candidate."""
    inputs = cast(SearchInputs, session.plan.inputs)
    if task.draws:
        columns, starts = _drawer(inputs).inputs(task.draws)
        return Listed(columns), starts, [draw.box.zoom(draw.depth) for draw in task.draws]
    columns = tuple(column[task.listed.start : task.listed.stop] for column in inputs.seeds.inputs)
    starts = np.arange(0, len(task.listed), -(-len(task.listed) // _LISTED_GROUPS))
    return Listed(picked(columns, Regions(inputs.formats).ordered(columns))), starts, [LISTED] * len(starts)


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


def _screened(session: Session, batch: Listed, starts: Indices) -> list[_Screened]:
    """For each output."""
    size, screened = int(np.clip(len(batch) // len(starts) // _SEGMENTS_PER_DRAW, *_SEGMENT_SIZES)), []
    for scorer, evaluated in zip(session.scorers, session.evaluate(batch), strict=True):
        cuts = [starts, np.arange(0, len(batch), size), scorer.regions.cuts(batch)]
        layout = Layout.of(scorer.screen.partition(batch), len(batch), cuts)
        screened.append(_Screened(batch, evaluated, layout, scorer.screen_batch(evaluated, layout)))
    return screened


def _affordable(outputs: list[_Screened]) -> Indices | None:
    """The lanes to keep, if the screens have left too many to the judge: one draw there could take minutes.

    The rest are not counted as run. A segment that is seen to have a finding keeps the first lane with it.
    """
    length, undecided = len(outputs[0].batch), [each.summary[:, COLUMN["undecided"]] for each in outputs]
    stride = sum(int(each.sum(dtype=np.int64)) for each in undecided) // max(
        length // _LANES_PER_JUDGEMENT, _LEAST_JUDGED
    )
    if stride < 2:
        return None
    kept = np.ones(length, bool)
    for (_, _, layout, _), counts in zip(outputs, undecided, strict=True):
        kept &= np.repeat(counts == 0, layout.segments[:, 1] - layout.segments[:, 0])
    kept[:: stride | 1] = True
    for (*_, summary), kind in product(outputs, FINDING_FLAGS):
        kept[summary[summary[:, COLUMN[kind]] > 0, COLUMN[f"first {kind}"]].astype(np.int64)] = True
    return np.flatnonzero(kept)


def _scored(
    session: Session, batch: Listed, starts: Indices, found: RunTally, may_thin: bool
) -> tuple[list[tuple[OutputSession, _Screened, Tally]], Indices]:
    """Adds the batch to the tallies, or as much as is affordable. Returns that, and where its groups start."""
    screened = _screened(session, batch, starts)
    if may_thin and (kept := _affordable(screened)) is not None:
        starts = kept.searchsorted(starts)
        screened = _screened(session, Listed(picked(batch.arguments, kept)), starts)
    outputs = list(zip(session.outputs, screened, found.outputs, strict=True))
    for output, own, tally in outputs:
        output.collector.collect_screened(*own, tally)
    return outputs, starts


def _draw(session: Session, task: Task, found: RunTally) -> Iterator[Candidate]:
    batch, starts, zooms = _batch(session, task)
    if not len(batch):
        return
    outputs, starts = _scored(session, batch, starts, found, may_thin=bool(task.draws))
    for place, (output, (batch, evaluated, layout, summary), tally) in enumerate(outputs):
        filled = np.flatnonzero(np.diff(starts, append=len(batch)))
        groups = layout.segments[:, 0].searchsorted(starts[filled])
        scores, lanes = worst = _worst_lanes(output.scorer, evaluated, layout, summary, groups)
        # The search steers by the screen, so it would home in on a fault of the screen: its worst lanes are audited.
        if task.number < _AUDITED_TASKS:
            output.audit(batch, lanes[[scores.argmax()]], layout, tally)
        for scores, lanes in (worst, _wrong_lanes(layout, summary, groups)):
            seen = np.flatnonzero(scores)
            points = zip(*(column.tolist() for column in batch.take(lanes[seen])), strict=True)
            yield from map(
                Candidate, scores[seen].tolist(), points, (zooms[each] for each in filled[seen]), repeat(place)
            )


def _breed(session: Session, task: Task, found: RunTally) -> Iterator[Candidate]:
    population = Population(task.breeding, task.generation, _drawer(cast(SearchInputs, session.plan.inputs)))
    for generation in range(GENERATIONS):
        patterns, starts = population.pending()
        if len(patterns) < len(task.breeding) * task.generation // 16:
            break
        outputs, _ = _scored(session, Listed((patterns,)), starts, found, may_thin=True)
        output, (batch, evaluated, layout, _), tally = outputs[task.output]
        scores = _scores(output.scorer.detail(evaluated, layout, np.arange(len(layout.segments))))
        if task.number < _AUDITED_TASKS and generation == GENERATIONS // 2:
            output.audit(batch, np.array([scores.argmax()]), layout, tally)
        population.learn(batch.arguments[0], scores)
    bests = (cell.best for cell in population.cells)
    return (Candidate(score, (pattern,), BRED, task.output) for score, pattern in bests if score)


def warm_up(session: Session, arguments: Columns) -> None:
    """Loads the target, and builds the tables and kernels for some ordered inputs. Nothing is run or judged."""
    session.caller.runner  # noqa: B018
    for scorer in session.scorers:
        lanes = Lanes.unordered(arguments, np.zeros(len(arguments[0]), bits_dtype(scorer.rules.result_format)))
        scorer.screen_batch(lanes, scorer.layout(Listed(arguments), lanes.segment_size))


def search_task(session: Session, task: Task | None) -> tuple[RunTally, list[Candidate] | SideChecks]:
    """None stands for the side checks."""
    if task is None:
        return side_checks(session)
    found = RunTally.empty(len(session.plan.rules))
    candidates = list((_breed if task.breeding else _draw)(session, task, found))
    return session.finish_task(found), candidates
