"""Tells a run's workers what a case must beat to be among the worst of all the tasks merged so far.

A worker that has seen only tiny errors would otherwise rank millions of them, at a hundred times the cost of scoring.
Only merged tasks count, so an interrupted run lacks no case either.
"""

import contextlib
import json
from pathlib import Path

Rank = tuple[int, tuple[int, ...]]  # Lower is worse.


class SharedBar:
    """A file with a line for each time that the bar was raised. If it cannot be used, that costs only time."""

    def __init__(self, path: Path) -> None:
        self._path, self._size = path, 0
        self._bar: Rank | None = None

    def publish(self, bar: Rank) -> None:
        if bar != self._bar:
            self._bar = bar
            with contextlib.suppress(OSError), open(self._path, "a") as file:
                file.write(f"\n{json.dumps(bar)}")

    def latest(self) -> Rank | None:
        with contextlib.suppress(OSError, ValueError):  # A line that is half written does not parse.
            if self._path.stat().st_size > self._size:
                text = self._path.read_bytes()
                key, patterns = json.loads(text.rpartition(b"\n")[2])
                self._bar, self._size = (key, tuple(patterns)), len(text)
        return self._bar
