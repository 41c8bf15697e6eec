"""The one loop that carries out a sweep, a search or a comparison, here or on a cluster, and can take it up again."""

import math
import tempfile
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any, Generic, Protocol, Self, TypeVar

from ulpcheck.checks.checkpoint import Checkpoint
from ulpcheck.checks.options import Options
from ulpcheck.functions.reference import describe_reference
from ulpcheck.inputs.base import InputSet
from ulpcheck.support.errors import IncompleteError, Interrupted, UsageError
from ulpcheck.support.signals import uninterrupted
from ulpcheck.tally.loaded_code import LoadedCode, disagreement
from ulpcheck.targets.base import Target
from ulpcheck.workers.executor import Executor, Job, Setup, WorkerLost
from ulpcheck.workers.local import local_executor

Progress = Callable[[int, int], None]  # Work done, and work planned.


class Mergeable(Protocol):
    """What some tasks found. The order in which parts are added makes no difference."""

    code: LoadedCode

    @property
    def inputs(self) -> int: ...

    def add(self, other: Self) -> None: ...

    def to_dict(self) -> dict[str, Any]: ...


Part = TypeVar("Part", bound=Mergeable)
Record = TypeVar("Record")


class Check(ABC, Generic[Part, Record]):
    """Rounds of tasks. A worker answers each task with a part, and whatever else the check wants of it.

    The task None opens the first round, even if all others are done. It loads the targets, for any side checks.
    """

    job: Job[Any, tuple[Part, Any]]

    def __init__(
        self, targets: Sequence[Target], inputs: InputSet, options: Options, identity: str, empty: Part
    ) -> None:
        """`identity` is equal for checks whose parts may be merged."""
        self.targets, self.inputs, self.options, self.identity = targets, inputs, options, identity
        self.found = empty
        self.done: set[int] = set()  # The numbers of the tasks in `found`; for a search, of those of this round.
        self.expected: dict[str, str] = {}  # Dependencies that every worker must agree with this process about.

    @property
    def name(self) -> str:
        return " against ".join(target.name for target in self.targets)

    @property
    def task_count(self) -> int:
        """Of this shard."""
        shard, shards = self.options.shard or (1, 1)
        return len(range(shard - 1, self.inputs.task_count, shards))

    @abstractmethod
    def setup(self, scratch: Path | None) -> Setup:
        """`scratch` is a folder that the workers share, if they are on this machine."""

    @abstractmethod
    def read_part(self, stored: dict[str, Any]) -> Part: ...

    @abstractmethod
    def record(self, timing: dict[str, float], notes: list[str], interrupted: bool) -> Record: ...

    def own_tasks(self) -> list[int]:
        """This shard's tasks. Golden-ratio steps mix cheap and dear ones, for even shards and a fair forecast."""
        count, (shard, shards) = self.inputs.task_count, self.options.shard or (1, 1)
        step = next(step for step in range(round(count * 0.618), 2 * count + 1) if math.gcd(step, count) == 1)
        return [position * step % count for position in range(shard - 1, count, shards)]

    def prepare(self, executor: Executor) -> None:
        """Any work that needs workers before the first round."""

    def rounds(self) -> Iterator[Iterable[Any]]:
        """The next round is asked for once every task of this one has been added."""
        yield [None, *(task for task in self.own_tasks() if task not in self.done)]

    def add(self, task: Any, part: Part, beside: Any) -> None:
        if task is not None:
            self.found.add(part)
            self.done.add(task)

    def planned(self) -> int:
        """About how many inputs it will have run at the end."""
        return self.inputs.size * self.task_count // self.inputs.task_count

    def conclude(self, executor: Executor) -> None:
        """Any work that needs all the parts and a worker."""

    def saved(self) -> dict[str, Any]:
        return {"done": sorted(self.done), "tally": self.found.to_dict()}

    def restore(self, saved: dict[str, Any]) -> None:
        self.done, self.found = set(saved["done"]), self.read_part(saved["tally"])


@contextmanager
def executor_for(check: Check[Any, Any], jobs: int | None = None) -> Iterator[Executor]:
    options, targets = check.options, check.targets
    try:
        if options.scheduler:
            from ulpcheck.workers.cluster import Cluster

            runs_users_code = bool(options.reference) or any(target.foreign for target in targets)
            with Cluster(check.setup(None), targets, options.scheduler, options.timeout, runs_users_code) as cluster:
                yield cluster
            return
        with tempfile.TemporaryDirectory(prefix="ulpcheck-") as scratch:
            setup, size = check.setup(Path(scratch)), check.inputs.size
            with local_executor(setup, targets, size, jobs or options.jobs, options.timeout) as executor:
                yield executor
    except WorkerLost as error:
        # A pool watches only the target, and it is between the target's calls that a worker runs the reference.
        if options.reference:
            raise IncompleteError(f"{error}, or {describe_reference(options.reference)} ended it") from None
        raise


class _Loop(Generic[Part, Record]):
    def __init__(self, check: Check[Part, Record], progress: Progress | None) -> None:
        self._check, self._progress = check, progress or (lambda done, planned: None)
        self._checkpoint, options = None, check.options
        self._first: LoadedCode | None = None  # What the first worker loaded, to which the others are held.
        if options.checkpoint:
            code = " ".join(target.fingerprint for target in check.targets)
            self._checkpoint = Checkpoint(options.checkpoint, check.name, code, check.identity, options.shard)
            if saved := self._checkpoint.load():
                check.restore(saved)
        self._resumed = check.found.inputs

    def _require_same_code(self, code: LoadedCode) -> None:
        check = self._check
        if self._first is None:
            if why := disagreement(code.dependencies | check.expected, check.expected | code.dependencies):
                raise IncompleteError(f"a worker's reference is not the one that was loaded here: {why}")
            if self._resumed and (why := check.found.code.disagreement(code)):
                what = "whose reference" if "the reference's" in why else "which"
                raise UsageError(
                    f"checkpoint {check.options.checkpoint} is of {check.name}, {what} has since changed: {why}"
                )
            self._first = code
            check.found.code.add(replace(code, unverified=False))
        if why := self._first.disagreement(code):
            raise IncompleteError(f"two workers could give different bits for {check.name}: {why}")

    def _save(self) -> None:
        if self._checkpoint:
            with uninterrupted():
                self._checkpoint.save(self._check.saved)

    def _play(self, executor: Executor) -> None:
        check = self._check
        check.prepare(executor)
        for tasks in check.rounds():
            for task, (part, beside) in executor.map(type(check).job, tasks):
                self._require_same_code(part.code)
                with uninterrupted():
                    check.add(task, part, beside)
                if task is not None:
                    if self._checkpoint and self._checkpoint.is_due:
                        self._save()
                    planned = check.planned()
                    self._progress(min(check.found.inputs, planned), planned)
        self._progress(check.found.inputs, check.found.inputs)

    def _record(self, seconds: float, workers: int, interrupted: bool) -> Record:
        timing, notes = {"seconds": seconds, "jobs": workers}, []
        if self._resumed:
            timing["resumed_inputs"] = self._resumed
            notes += self._check.found.code.reuse_notes("a checkpoint", bool(self._check.options.reference))
        if self._checkpoint and self._checkpoint.failure:
            notes.append(f"The checkpoint does not hold all of this run: {self._checkpoint.failure}.")
        return self._check.record(timing, notes, interrupted)

    def run(self) -> Record:
        started, workers, record = time.perf_counter(), 1, None
        try:
            with executor_for(self._check) as executor:
                workers = executor.workers
                try:
                    self._play(executor)
                finally:
                    workers = max(workers, executor.workers)
                    self._save()
                self._check.conclude(executor)
                executor.dismiss()  # A worker takes a tenth of a second to let go of a GPU or a large library.
                record = self._record(time.perf_counter() - started, workers, interrupted=False)
        except KeyboardInterrupt:
            if record is None:
                record = self._record(time.perf_counter() - started, workers, interrupted=True)
            raise Interrupted(record) from None
        return record


def carry_out(check: Check[Any, Record], progress: Progress | None = None) -> Record:
    """On Ctrl-C, raises `Interrupted` with the record of what was found so far."""
    return _Loop(check, progress).run()
