"""Stops a user's Python function that runs too long."""

import signal
import threading
from collections.abc import Callable
from typing import Any, NoReturn


class OutOfTime(BaseException):
    """Not an Exception, so that the function's own handlers let it through."""


def _expire(*_: object) -> NoReturn:
    raise OutOfTime


def within_seconds(seconds: float, call: Callable[[], Any]) -> Any:
    """Only the main thread can be interrupted. If the program uses the real-time timer, processor time is counted."""
    if threading.current_thread() is not threading.main_thread():
        return call()
    timer, number = signal.ITIMER_REAL, signal.SIGALRM
    if signal.getitimer(timer)[0]:
        timer, number = signal.ITIMER_VIRTUAL, signal.SIGVTALRM
    handler = signal.signal(number, _expire)
    try:
        signal.setitimer(timer, seconds, 1.0)  # It repeats, for a bare `except` in a loop.
        return call()
    finally:
        signal.setitimer(timer, 0)
        signal.signal(number, handler or signal.SIG_DFL)
