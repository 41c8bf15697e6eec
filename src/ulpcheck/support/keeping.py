"""When a process that was kept from an earlier check is as good as a new one, and how long one is kept."""

import contextlib
import math
import os
import resource
import signal
import sys
import time
from collections.abc import Mapping
from pathlib import Path

from ulpcheck.support.errors import UsageError
from ulpcheck.support.user_python.own_modules import file_of, is_own, top_level

_IDLE_SECONDS = 30.0
_LONGEST_IDLE_SECONDS = 86400.0
CHANGES_WITH_EACH_TEST = "PYTEST_CURRENT_TEST"
_RESOURCES = [number for name, number in vars(resource).items() if name.startswith("RLIMIT_")]
_CLOCK_TICK_NS = 10_000_000  # A file's times come from a clock that may be this far behind.
_Stamp = tuple[int, int, int, int] | None


def idle_seconds() -> float:
    """How long a kept process waits for the next check. At 0 none is kept."""
    text = os.environ.get("ULPCHECK_IDLE_SECONDS")
    try:
        seconds = float(text or _IDLE_SECONDS)
    except ValueError:
        seconds = math.nan
    if not seconds >= 0:
        raise UsageError(f"ULPCHECK_IDLE_SECONDS must be a number of seconds, 0 or more, not {text!r}")
    return min(seconds, _LONGEST_IDLE_SECONDS) if sys.platform == "linux" else 0.0


def _stamp(path: str) -> _Stamp:
    """The last field is the time of any change, which no program can set back."""
    try:
        found = os.stat(path)
    except OSError:
        return None
    return found.st_dev, found.st_ino, found.st_size, found.st_ctime_ns


def inheritance(environment: Mapping[str, str]) -> object:
    """All that a new process would now take from this thread, but for open files. Raises OSError without /proc."""
    with open("/proc/thread-self/status") as lines:
        status = [line for line in lines if line.startswith(("Umask", "Uid", "Gid", "Groups", "Cpus_", "Mems_"))]
    return (
        sys.executable,
        list(map(os.path.abspath, sys.path)),
        {name: value for name, value in environment.items() if name != CHANGES_WITH_EACH_TEST},
        (os.getcwd(), os.stat(".").st_ino),
        status,
        os.getpriority(os.PRIO_PROCESS, 0),
        list(map(resource.getrlimit, _RESOURCES)),
        [number for number in range(1, signal.SIGRTMIN) if signal.getsignal(number) == signal.SIG_IGN],
    )


def shared_objects() -> set[str]:
    """The files of compiled code that this process has loaded."""
    lines = os.fsdecode(Path("/proc/self/maps").read_bytes()).splitlines()
    return {line[line.index("/") :] for line in lines if " r-xp " in line and "/" in line and "/memfd:" not in line}


def file_clock() -> int:
    """A time before that of any later change to a file."""
    return time.time_ns() - _CLOCK_TICK_NS


class LoadedFiles:
    """The files that this process has loaded since `start`, a `file_clock`. Another process may ask after them."""

    def __init__(self, start: int) -> None:
        modules, libraries = dict(sys.modules), shared_objects()
        self._names, self._folders = set(map(top_level, modules)), list(map(os.path.abspath, sys.path))
        # A folder's own stamp shows a package that was installed, or a link that now leads to another library.
        folders = {*map(os.path.dirname, libraries), *(each for each in self._folders if not is_own("", each))}
        paths = {*filter(None, map(file_of, modules.values())), *libraries, *folders, "/etc/ld.so.cache"}
        self._stamps, self._importable = {path: _stamp(path) for path in paths}, self._list_importable()
        self._changed_while_loading = any(stamp[-1] >= start for stamp in self._stamps.values() if stamp) or any(
            library.endswith(" (deleted)") for library in libraries
        )

    def _list_importable(self) -> list[set[str]]:
        """In each folder of the module path, what has the name of a loaded module, and so may come to stand for it."""
        listings = []
        for folder in self._folders:
            with contextlib.suppress(OSError):
                listings.append({name for name in os.listdir(folder) if top_level(name) in self._names})
        return listings

    def are_unchanged(self) -> bool:
        if self._changed_while_loading or any(_stamp(path) != stamp for path, stamp in self._stamps.items()):
            return False
        return self._list_importable() == self._importable
