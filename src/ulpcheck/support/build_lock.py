"""Keeps processes from building the same thing at once. One that must wait does other work meanwhile."""

import fcntl
import os
import threading
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from contextvars import ContextVar
from functools import partial
from typing import TypeVar

Item = TypeVar("Item")
_PATIENCE_SECONDS, _POLL_SECONDS = 5.0, 0.002  # The other process may have been stopped.
_holder: ContextVar[int] = ContextVar("holder", default=0)  # This process's id, while it has a turn.
_may_wait: ContextVar[bool] = ContextVar("may_wait", default=True)


class _SpareWork(threading.local):
    """A job may use what is not safe in another thread."""

    def __init__(self) -> None:
        self.jobs: deque[Callable[[], object]] = deque()
        self.cache_is_cold = False  # Whether anything has been missing from it since the jobs were set.


_spare = _SpareWork()


class _Taken(Exception):
    """Another process has the turn, and this one has better to do than wait."""


def _without_waiting(job: Callable[[], object]) -> bool:
    """Whether it got to its end."""
    token = _may_wait.set(False)
    try:
        job()
    except _Taken:
        return False
    finally:
        _may_wait.reset(token)
    return True


def work_through(queue: deque[Item], work: Callable[[Item], object]) -> None:
    """`work` may add to the queue. An item that another process is building is put off while any other is not."""
    put_off = 0
    while queue:
        item = queue.popleft()
        if put_off > len(queue):
            work(item)
        elif not _without_waiting(partial(work, item)):
            queue.append(item)
            put_off += 1
            continue
        put_off = 0


def do_while_waiting(jobs: Iterable[Callable[[], object]]) -> None:
    """Replaces the spare work: jobs that fill the cache with what will be wanted soon."""
    _spare.jobs, _spare.cache_is_cold = deque(jobs), False


def do_spare_work_if_cold() -> None:
    """The others may be stuck with the dearest of it, and this process would finish its own share and stand idle."""
    if _spare.cache_is_cold:
        work_through(_spare.jobs, lambda job: job())


def _pause() -> None:
    time.sleep(_POLL_SECONDS)


def _pass_time() -> None:
    if not _may_wait.get():
        raise _Taken
    job = _spare.jobs.popleft() if _spare.jobs else _pause
    if not _without_waiting(job):
        _spare.jobs.extend((_pause, job))  # Only a small part of it may have been taken.


def _is_taken(descriptor: int, number: int) -> bool:
    """Takes the turn if it can. Where locks do not work, every turn is free."""
    try:
        fcntl.lockf(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB, 1, number)
    except OSError as error:
        return isinstance(error, BlockingIOError | PermissionError)
    return False


@contextmanager
def turn(folder: str, number: int) -> Iterator[None]:
    """Each number is one byte of a lock file. A turn within another is not waited for, so none can deadlock."""
    _spare.cache_is_cold = True
    with ExitStack() as stack:
        if _holder.get() != os.getpid():
            with suppress(OSError):
                if not os.path.isdir(folder):
                    os.makedirs(folder, exist_ok=True)
                descriptor = os.open(f"{folder}/lock", os.O_RDWR | os.O_CREAT | os.O_NOFOLLOW, 0o666)
                stack.callback(os.close, descriptor)
                deadline = time.monotonic() + _PATIENCE_SECONDS
                while _is_taken(descriptor, number) and time.monotonic() < deadline:
                    _pass_time()
            stack.callback(_holder.reset, _holder.set(os.getpid()))
        yield
