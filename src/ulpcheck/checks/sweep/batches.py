"""The batches in which a job's tasks are scored, each with the positions in it to audit."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import pairwise
from typing import cast

import numpy as np

from ulpcheck.checks.plan import Plan
from ulpcheck.inputs.base import MAX_TASK_SIZE, MOST_STORED_TASKS, MOST_TASKS, DrawnInputs, spread
from ulpcheck.inputs.batch import Batch, Consecutive, Joined, Listed
from ulpcheck.kernels.columns import Indices, Processor
from ulpcheck.numbers.formats import F32

_AUDITS_PER_RUN, _FEWEST_AUDITS, _INPUTS_PER_AUDIT = 256, 32, 1 << 13
_NO_LANES = np.zeros(0, np.int64)
Audited = tuple[Batch, Indices]


def _audited(plan: Plan, task: int, length: int) -> Indices:
    """The positions to audit in one batch of a task."""
    audits = -(-min(plan.inputs.size // _INPUTS_PER_AUDIT + _FEWEST_AUDITS, _AUDITS_PER_RUN) // plan.inputs.task_count)
    return spread(audits, length, task + plan.options.seed).astype(np.int64)


def batches_of(plan: Plan, task: int) -> Iterator[Audited]:
    batches = list(plan.inputs.batches(task))
    for position, batch in enumerate(batches):
        yield batch, _audited(plan, task, len(batch)) if position == task % len(batches) else _NO_LANES


def as_one_batch(plan: Plan, tasks: Sequence[int], device: Processor | None) -> Audited:
    """For ascending tasks of one batch each. A device that draws them so outruns mpmath that not all are audited."""
    batch: Listed
    if device is None:
        batch, stride = Joined.of([batch for task in tasks for batch in plan.inputs.batches(task)]), 1
    else:
        batch = cast(DrawnInputs, plan.inputs).batch_of(np.array(tasks), device)
        stride = plan.inputs.task_count // _AUDITS_PER_RUN or 1
    spans = zip(tasks, pairwise(batch.edges.tolist()), strict=True)
    audited = [start + _audited(plan, task, stop - start) for task, (start, stop) in spans if not task % stride]
    return batch, np.concatenate([_NO_LANES, *audited])


def extended(batch: Consecutive, following: Consecutive, most_tasks: int) -> Consecutive | None:
    """Both as one batch, if they can be."""
    are_whole = len(batch) + len(following) == (batch.tasks + 1) * MAX_TASK_SIZE
    if are_whole and batch.tasks < most_tasks and following.continues and following.first == batch.first + len(batch):
        return replace(batch, count=len(batch) + len(following), tasks=batch.tasks + 1)
    return None


def _joined(singles: Iterable[Audited], most_tasks: int) -> list[Audited]:
    """For ascending batches of consecutive inputs."""
    whole: list[Audited] = []
    for batch, positions in singles:
        if whole and (longer := extended(cast(Consecutive, whole[-1][0]), cast(Consecutive, batch), most_tasks)):
            batch, positions = longer, np.append(whole.pop()[1], positions + len(longer) - len(batch))
        whole.append((batch, positions))
    return whole


def neighbours_together(plan: Plan, tasks: Sequence[int], is_unstored: Callable[[Batch], bool]) -> Iterator[Audited]:
    """For ascending tasks of one batch each. Flat ones come first, and then each batch before its mirror image."""
    singles, stored = [next(batches_of(plan, task)) for task in tasks], list[Audited]()
    for batch, audited in _joined(singles, MOST_TASKS):
        count = cast(Consecutive, batch).tasks
        if count > MOST_STORED_TASKS and is_unstored(batch):
            yield batch, audited
        else:
            stored += _joined(singles[:count], MOST_STORED_TASKS)
        del singles[:count]
    yield from sorted(stored, key=lambda each: cast(Consecutive, each[0]).first & F32.magnitude_mask)
