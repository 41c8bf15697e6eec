"""Where jobs run. A job is a function of a worker's state, such as a `Session`, and one argument."""

import os
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator
from typing import Any, Self, TypeVar

from ulpcheck.support.errors import IncompleteError
from ulpcheck.workers.last_call import LastCall

Argument = TypeVar("Argument")
Answer = TypeVar("Answer")
Job = Callable[[Any, Argument], Answer]
# Makes a worker's state. It can be pickled, and the state has `callers`, one for each target.
Setup = Callable[[LastCall | None], Any]


class WorkerLost(IncompleteError):
    """A worker ended while the target was not running, so the cause is not known."""


def available_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


class Executor(ABC):
    workers = 1

    @abstractmethod
    def map(self, job: Job[Argument, Answer], arguments: Iterable[Argument]) -> Iterator[tuple[Argument, Answer]]:
        """Each argument with its answer, in any order."""

    def call(self, job: Job[Argument, Answer], argument: Argument) -> Answer:
        ((_, answer),) = self.map(job, [argument])
        return answer

    def widen(self, workers: int) -> None:  # noqa: B027
        """Lets there be so many from now on, if it starts its own."""

    def dismiss(self) -> None:  # noqa: B027
        """There are no more jobs, so its processes may begin to end."""

    def close(self) -> None:  # noqa: B027
        """Leaves no process behind."""

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()


class Inline(Executor):
    """Runs jobs in this process: only for targets that are not foreign."""

    def __init__(self, setup: Setup) -> None:
        self._state = setup(None)

    def map(self, job: Job[Argument, Answer], arguments: Iterable[Argument]) -> Iterator[tuple[Argument, Answer]]:
        return ((argument, job(self._state, argument)) for argument in arguments)
