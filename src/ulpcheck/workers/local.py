"""Chooses where a check's jobs run on this machine: in this process, or in so many workers."""

from collections.abc import Sequence

from ulpcheck.support.fork_server.preloading import Preload
from ulpcheck.targets.base import Target
from ulpcheck.workers.executor import Executor, Inline, Setup, available_cores

_WORKERS_ON_A_GPU = 4  # Each takes about half a gigabyte of it.
_WORTH_A_FORK, _WORTH_AN_INTERPRETER = 1 << 18, 1 << 24  # In inputs.


def local_executor(setup: Setup, targets: Sequence[Target], inputs: int, jobs: int | None, timeout: float) -> Executor:
    """Processes for foreign code, and wherever there is enough work to pay for starting them."""
    workers = 1 if inputs <= 1 << 12 else jobs or available_cores()
    if any(target.uses_gpu for target in targets):
        # One worker keeps a GPU busy in a sweep. A comparison, or scoring on the host, has work for its cores too.
        workers = 1 if len(targets) == 1 and targets[0].gpu is not None else min(workers, jobs or _WORKERS_ON_A_GPU)
    is_own = not any(target.foreign for target in targets)
    if is_own and (workers == 1 or inputs <= _WORTH_A_FORK):
        return Inline(setup)

    # What starts a process takes as long to import as a small run takes to score.
    from ulpcheck.support.child_process import can_fork
    from ulpcheck.workers.pool import Pool

    if is_own and inputs <= _WORTH_AN_INTERPRETER and not can_fork():
        return Inline(setup)
    # Two targets may want different settings of their libraries, so only what they agree on is preloaded.
    preloads = {target.preload for target in targets}
    return Pool(setup, targets, workers, timeout, preloads.pop() if len(preloads) == 1 else Preload())
