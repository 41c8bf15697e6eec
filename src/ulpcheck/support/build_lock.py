"""Keeps processes from building the same thing at once. One that must wait does other work meanwhile."""

import fcntl
import os
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from contextvars import ContextVar

_PATIENCE_SECONDS, _POLL_SECONDS = 5.0, 0.002  # The other process may have been stopped.
_holder: ContextVar[int] = ContextVar("holder", default=0)  # This process's id, while it has a turn.
_is_spare: ContextVar[bool] = ContextVar("is_spare", default=False)
_spare_work: deque[Callable[[], object]] = deque()


class _Taken(Exception):
    """Spare work waits for nothing."""


def do_while_waiting(jobs: Iterable[Callable[[], object]]) -> None:
    """Replaces the spare work: short jobs that fill the cache with what is likely to be wanted soon."""
    _spare_work.clear()
    _spare_work.extend(jobs)


def _pause() -> None:
    time.sleep(_POLL_SECONDS)


def _pass_time() -> None:
    if _is_spare.get():
        raise _Taken
    token = _is_spare.set(True)
    job: Callable[[], object] = _pause
    try:
        with suppress(IndexError):
            job = _spare_work.popleft()
        job()
    except _Taken:
        _spare_work.extend((_pause, job))  # Only a small part of it may have been taken.
    finally:
        _is_spare.reset(token)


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
