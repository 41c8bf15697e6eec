"""Gives a long sample or search on a GPU several workers. One spends most of its time on the host, between kernels."""

from ulpcheck.checks.plan import Plan
from ulpcheck.checks.sweep.session import Session
from ulpcheck.inputs.base import DrawnInputs
from ulpcheck.targets.cuda.base import DeviceRunner
from ulpcheck.workers.executor import Executor, available_cores

_MOST_WORKERS = 6
_BYTES_A_WORKER = 8 << 30  # Twice what its largest batch takes.
_LONG_SAMPLE, _MANY_ROUNDS = 1 << 31, 128  # A worker takes a second to start.


def _room(session: Session, _: None) -> int:
    runner = session.caller.runner
    return runner.device.room_for_processes(_BYTES_A_WORKER) if isinstance(runner, DeviceRunner) else 0


def share_gpu(plan: Plan, executor: Executor, seconds: float | None = None, rounds: int | None = None) -> None:
    """`seconds` and `rounds` are those of a search."""
    is_long = seconds or (rounds or 0) >= _MANY_ROUNDS
    is_long = is_long or (isinstance(plan.inputs, DrawnInputs) and plan.inputs.size >= _LONG_SAMPLE)
    if plan.target.gpu is not None and is_long and not plan.options.scheduler:
        executor.widen(min(plan.options.jobs or available_cores(), _MOST_WORKERS, 1 + executor.call(_room, None)))
