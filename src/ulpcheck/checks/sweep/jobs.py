"""Which tasks go to a worker at once. That changes no figure, and saves the milliseconds that any job costs."""

from collections.abc import Iterator, Sequence

from ulpcheck.checks.plan import Plan
from ulpcheck.inputs.base import DrawnInputs
from ulpcheck.inputs.batch import SHARED_BATCH_SIZE

_SMALL_TASK, _SCORED_TOGETHER = 3 << 14, 1 << 18  # In inputs. A small task has too few for tiles.
_MOST_IN_TURN, _FEWEST_JOBS = 4, 128  # An interruption loses the jobs that are under way.


def are_scored_together(plan: Plan) -> bool:
    """Whether a job's tasks make one batch. Otherwise they are run in turn."""
    inputs = plan.inputs
    if plan.target.gpu is not None:
        return isinstance(inputs, DrawnInputs)
    return inputs.joins_tasks and inputs.size <= _SMALL_TASK * inputs.task_count and not _goes_singly(plan)


def _goes_singly(plan: Plan) -> bool:
    """Of small tasks. A reference may be slow, and a checkpoint should lose little."""
    return bool(plan.options.reference or plan.options.checkpoint)


def _job_size(plan: Plan, tasks: int, left: int, workers: int) -> int:
    inputs = plan.inputs
    if plan.target.gpu is not None:
        return SHARED_BATCH_SIZE // inputs.task_size if isinstance(inputs, DrawnInputs) else 1
    if are_scored_together(plan):
        return min(_SCORED_TOGETHER * inputs.task_count // inputs.size, tasks // (2 * workers + 1))
    # Single tasks come first, to raise the bars early, and last, so that the workers end together.
    return min(_MOST_IN_TURN, tasks // _FEWEST_JOBS, min(left, tasks - left) // (3 * workers))


def in_jobs(plan: Plan, tasks: Sequence[int], workers: int) -> Iterator[Sequence[int]]:
    start = 0
    while left := len(tasks) - start:
        yield (job := tasks[start : start + max(_job_size(plan, len(tasks), left, workers), 1)])
        start += len(job)
