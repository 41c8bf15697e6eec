"""What a case must beat to matter: by a worker's own batches, and by all the tasks that the run has merged so far.

A worker that has seen only tiny errors would otherwise rank millions of them, at a hundred times the cost of scoring.
Of other workers' tasks only the merged ones count, so an interrupted run lacks no case either.
"""

import contextlib
import json
import os
from collections.abc import Mapping
from pathlib import Path

Rank = tuple[float, tuple[int, ...]]  # Lower is worse: minus a score, and then an input's patterns.


class Bars:
    """Named bars of one output, shared through a file of lines. If that cannot be used, it costs only time."""

    def __init__(self, scratch: Path | None, place: int) -> None:
        self._path, self._bytes_read = scratch and str(scratch / f"bars-{place}"), 0
        self._bars: dict[str, Rank] = {}

    def __getitem__(self, name: str) -> Rank | None:
        return self._bars.get(name)

    def lift(self, name: str, bar: Rank) -> bool:
        """Keeps the harder of the two to beat, and says whether that is the new one."""
        if harder := name not in self._bars or bar < self._bars[name]:
            self._bars[name] = bar
        return harder

    def publish(self, bars: Mapping[str, Rank]) -> None:
        if self._path and (lifted := {name: bar for name, bar in bars.items() if self.lift(name, bar)}):
            with contextlib.suppress(OSError), open(self._path, "a") as file:
                file.write(f"{json.dumps(lifted)}\n")

    def refresh(self) -> None:
        """Takes in what has been published. A line that is half written waits for the next time."""
        with contextlib.suppress(OSError, ValueError):
            if self._path and os.stat(self._path).st_size > self._bytes_read:
                with open(self._path, "rb") as file:
                    file.seek(self._bytes_read)
                    for line in file.read().split(b"\n")[:-1]:
                        self._bytes_read += len(line) + 1
                        for name, (score, patterns) in json.loads(line).items():
                            self.lift(name, (score, tuple(patterns)))
