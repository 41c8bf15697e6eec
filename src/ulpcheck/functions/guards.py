"""What surrounds a call of a user's reference: a time limit, and the modules that lie beside its file."""

import signal
import sys
import threading
from collections.abc import Callable
from pathlib import Path
from types import ModuleType
from typing import Any, NoReturn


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


class Siblings:
    """Lets a reference import from its own folder. What it imports is its alone: another folder may use the names."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._own: dict[str, ModuleType] = {}
        self._hidden: dict[str, ModuleType] = {}
        self._count = 0

    def __enter__(self) -> None:
        sys.path.insert(0, str(self._folder))
        self._hidden = {name: sys.modules[name] for name in self._own if name in sys.modules}
        sys.modules.update(self._own)
        self._count = len(sys.modules)

    def __exit__(self, *_: object) -> None:
        sys.path.remove(str(self._folder))
        if len(sys.modules) > self._count:
            added = list(sys.modules.items())[self._count :]
            self._own.update((name, module) for name, module in added if self._is_sibling(name, module))
        for name in self._own:
            sys.modules.pop(name, None)
        sys.modules.update(self._hidden)

    def _is_sibling(self, name: str, module: ModuleType) -> bool:
        top, file = self._folder / name.partition(".")[0], Path(getattr(module, "__file__", None) or "")
        return file == top.with_suffix(".py") or top in file.parents
