"""What surrounds a call of a user's reference: a time limit, and the modules that it imports."""

import signal
import sys
import threading
from collections.abc import Callable
from pathlib import Path
from types import ModuleType
from typing import Any, NoReturn

from ulpcheck.support.user_python.modules import import_afresh, replaceable


class OutOfTime(BaseException):
    """Not an Exception, so that a reference's own handlers let it through."""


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


class OwnImports:
    """Gives a reference the user's modules as a new program would find them, those in its own folder first.

    What it imports is its alone: the target may use the same names for other files.
    """

    def __init__(self, folder: Path) -> None:
        import_afresh()
        self._folder = str(folder)
        self.modules: dict[str, ModuleType] = {}
        self._others: dict[str, ModuleType] = {}
        self._count = 0

    def _swap(self, leaving: dict[str, ModuleType], coming: dict[str, ModuleType]) -> dict[str, ModuleType]:
        """Returns the modules that left. They are listed anew only after an import, since this runs at every call."""
        if len(sys.modules) != self._count:
            leaving = replaceable(sys.modules)
        for name in leaving:
            sys.modules.pop(name, None)
        sys.modules.update(coming)
        self._count = len(sys.modules)
        return leaving

    def __enter__(self) -> None:
        sys.path.insert(0, self._folder)
        self._others = self._swap(self._others, self.modules)

    def __exit__(self, *_: object) -> None:
        if self._folder in sys.path:
            sys.path.remove(self._folder)
        self.modules = self._swap(self.modules, self._others)
