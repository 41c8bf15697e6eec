"""Lets a command report while its workers are still dying. One takes a tenth of a second to let go of a GPU."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar

_waits: ContextVar[ExitStack | None] = ContextVar("waits", default=None)


@contextmanager
def reaping_at_end() -> Iterator[None]:
    with ExitStack() as waits:
        waits.callback(_waits.reset, _waits.set(waits))
        yield


def put_off(wait: Callable[[], object]) -> bool:
    """Whether it is within `reaping_at_end`, which will then call `wait`."""
    if waits := _waits.get():
        waits.callback(wait)
    return waits is not None
