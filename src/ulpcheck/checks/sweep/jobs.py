"""Which tasks go to a worker at once. That changes no figure, and saves the milliseconds that any job costs."""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import chain
from typing import cast

from ulpcheck.checks.plan import Plan
from ulpcheck.checks.signals import required_signals
from ulpcheck.functions.output import RealOutput
from ulpcheck.inputs.base import MAX_TASK_SIZE, MOST_STORED_TASKS, MOST_TASKS, DrawnInputs
from ulpcheck.inputs.batch import SHARED_BATCH_SIZE, Consecutive
from ulpcheck.inputs.exhaustive import Exhaustive
from ulpcheck.numbers.formats import F32
from ulpcheck.scoring.mirror import parity_of_verdicts

_SMALL_TASK, _SCORED_TOGETHER = 3 << 14, 1 << 18  # In inputs. A small task has too few for tiles.
_LONG_SWEEP = 1 << 28
_MOST_IN_TURN, _FEWEST_JOBS = 4, 128  # An interruption loses the jobs that are under way.
_QUICK_TASK = 0.04  # In seconds. A job of `MOST_TASKS` such binades, in both signs, is still short.
_EXPONENT = F32.magnitude_mask // MAX_TASK_SIZE  # The bits of a binade's number without its sign.
_OFTEN_DEAR = range(F32.bias, F32.bias + 8)  # From 1 to 256, where a function may be too steep for tiles.
_SPARE_JOBS = 3  # Of a size, for each worker. One may wait behind another, and take thrice as long as the rest.


def is_long(plan: Plan) -> bool:
    """Whether it is a sweep that is worth optimised kernels from the start."""
    return isinstance(plan.inputs, Exhaustive) and plan.inputs.size >= _LONG_SWEEP


def are_scored_together(plan: Plan) -> bool:
    """Whether a job's tasks make one batch. Otherwise they are run in turn."""
    inputs = plan.inputs
    if plan.target.gpu is not None:
        return isinstance(inputs, DrawnInputs)
    return inputs.joins_tasks and inputs.size <= _SMALL_TASK * inputs.task_count and not _goes_singly(plan)


def joins_neighbours(plan: Plan) -> bool:
    """Whether tasks of a whole binade each make one batch where they follow one another."""
    inputs, (result, *others) = plan.inputs, plan.target.results
    is_lean = not others and result.storage_bits <= 32 and not required_signals(plan.options)  # Else memory doubles.
    return is_lean and plan.target.gpu is None and isinstance(inputs, Exhaustive) and inputs.has_largest_tasks


def _goes_singly(plan: Plan) -> bool:
    """Of small tasks. A reference may be slow, and a checkpoint should lose little."""
    return bool(plan.options.reference or plan.options.checkpoint)


def _job_size(plan: Plan, tasks: int, left: int, workers: int) -> int:
    inputs = plan.inputs
    if plan.target.gpu is not None:
        return SHARED_BATCH_SIZE // inputs.task_size if isinstance(inputs, DrawnInputs) else 1
    if are_scored_together(plan):
        output = plan.rules[0].output
        is_quick = not plan.target.foreign and isinstance(output, RealOutput) and output.in_catalogue
        shares = 1 if is_quick and workers == 1 else 2 * workers + 1
        return min(_SCORED_TOGETHER * inputs.task_count // inputs.size, tasks // shares)
    # Single tasks come first, to raise the bars early, and last, so that the workers end together.
    return min(_MOST_IN_TURN, tasks // _FEWEST_JOBS, min(left, tasks - left) // (3 * workers))


def _binade_of(plan: Plan, task: int) -> int:
    return cast(Consecutive, next(plan.inputs.batches(task))).first // MAX_TASK_SIZE


def dear_ones_earlier(plan: Plan, tasks: Sequence[int]) -> Sequence[int]:
    """So that none is among the last quarter, where other workers would wait for it."""
    if not joins_neighbours(plan):
        return tasks
    share = {task: 0.75 if _binade_of(plan, task) & _EXPONENT in _OFTEN_DEAR else 1 for task in tasks}
    return [task for _, task in sorted((turn * share[task], task) for turn, task in enumerate(tasks))]


def _by_neighbourhood(
    plan: Plan, tasks: Sequence[int], workers: int, seconds_each: Callable[[], float]
) -> Iterator[list[int]]:
    """Where results may mirror each other, a job has both signs. The last are short, so that workers end together."""
    mask = _EXPONENT if parity_of_verdicts(plan.rules[0]) else -1
    left: dict[int, list[int]] = {}  # By binade.
    for task in tasks:
        left.setdefault(_binade_of(plan, task) & mask, []).append(task)
    while left:
        size = MOST_STORED_TASKS if len(left) > workers * MOST_STORED_TASKS else 1
        while 2 * size <= min(len(left) / (_SPARE_JOBS * workers), MOST_TASKS) and seconds_each() < _QUICK_TASK:
            size *= 2
        start = next(iter(left)) // size * size
        yield [task for binade in range(start, start + size) for task in left.pop(binade, ())]


class Countdown(Iterator[tuple[int, ...] | None]):
    """The side checks, and then jobs that are made as they are asked for. A pool can still tell when few are left."""

    def __init__(self, jobs: Iterable[tuple[int, ...]], tasks: int) -> None:
        self._jobs, self._tasks, self._size = chain([None], jobs), tasks, 1

    def __next__(self) -> tuple[int, ...] | None:
        if job := next(self._jobs):
            self._tasks, self._size = self._tasks - len(job), len(job)
        return job

    def __length_hint__(self) -> int:
        return self._tasks // self._size


def in_jobs(
    plan: Plan, tasks: Sequence[int], workers: int, seconds_each: Callable[[], float] = lambda: math.inf
) -> Iterator[Sequence[int]]:
    """`seconds_each` says how long a task has taken so far."""
    if joins_neighbours(plan):
        yield from _by_neighbourhood(plan, tasks, workers, seconds_each)
        return
    start = 0
    while left := len(tasks) - start:
        yield (job := tasks[start : start + max(_job_size(plan, len(tasks), left, workers), 1)])
        start += len(job)
