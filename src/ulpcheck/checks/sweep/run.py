"""Carries out a plan."""

import signal
import tempfile
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from ulpcheck.checks import dependencies
from ulpcheck.checks.checkpoint import Checkpoint
from ulpcheck.checks.plan import Plan
from ulpcheck.checks.sweep import budget
from ulpcheck.checks.sweep.merge import shard_part
from ulpcheck.checks.sweep.record import blank_result
from ulpcheck.checks.sweep.session import Session, SideChecks, all_dependencies, do_task, judge_cases, make_replayable
from ulpcheck.functions.user import describe_reference
from ulpcheck.judge.cases import patterns_of
from ulpcheck.records.result import Result
from ulpcheck.support.errors import IncompleteError, Interrupted, UsageError
from ulpcheck.support.signals import STOP_SIGNALS
from ulpcheck.tally.figures import example_rows, fill_in
from ulpcheck.tally.finding_intervals import FIRST, RESULTS
from ulpcheck.tally.tally import Tally, disagreement, reuse_note
from ulpcheck.workers.executor import Executor
from ulpcheck.workers.pool import local_executor

Progress = Callable[[int, int], None]  # Work done, and work planned.


@contextmanager
def executor_for(plan: Plan) -> Iterator[Executor]:
    try:
        with _executor_for(plan) as executor:
            yield executor
    except IncompleteError as error:
        # A pool watches only the target, and it is between the target's calls that a worker runs the reference.
        if plan.options.reference and " between calls of " in str(error):
            raise IncompleteError(f"{error}, or {describe_reference(plan.options.reference)} ended it") from None
        raise


@contextmanager
def _executor_for(plan: Plan) -> Iterator[Executor]:
    options = plan.options
    if options.scheduler:
        from ulpcheck.workers.cluster import Cluster

        with Cluster(plan) as cluster:
            yield cluster
        return
    with tempfile.TemporaryDirectory(prefix="ulpcheck-") as scratch:
        setup = partial(Session, replace(plan, scratch=Path(scratch)))
        with local_executor(setup, [plan.target], plan.inputs.size, options.jobs, options.timeout) as executor:
            yield executor


@contextmanager
def uninterrupted() -> Iterator[None]:
    """Holds back the signals that stop a run, so that none finds a tally half merged."""
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    arrived: list[int] = []
    numbers = [number for number in STOP_SIGNALS if signal.getsignal(number) is not None]
    handlers = {number: signal.signal(number, lambda number, _: arrived.append(number)) for number in numbers}
    try:
        yield
    finally:
        for number, handler in handlers.items():
            signal.signal(number, handler)
        if arrived:
            signal.raise_signal(arrived[0])


class Run:
    """What has been found so far. The mixed-lane pass is kept apart, since every shard and every resumption has one."""

    def __init__(self, plan: Plan, progress: Progress | None) -> None:
        self.plan, self.progress = plan, progress or (lambda done, planned: None)
        self.result, self.tally, self.mixed = blank_result(plan), Tally(), Tally()
        self.done: set[int] = set()
        self._checkpoint = Checkpoint(plan.options.checkpoint, plan) if plan.options.checkpoint else None
        self._first: Tally | None = None  # The first that a worker sent, to which the others are held.
        self._reference = dependencies.of_reference(plan) if dependencies.is_joined(plan) else {}
        if self._checkpoint and (saved := self._checkpoint.load()):
            self.restore(saved)
        self._resumed_inputs = self.tally.counts["inputs"]

    def saved(self) -> dict[str, Any]:
        return {"done": sorted(self.done), "tally": self.tally.to_dict()}

    def restore(self, saved: dict[str, Any]) -> None:
        self.done, self.tally = set(saved["done"]), Tally.from_dict(saved["tally"])

    def save(self, only_if_due: bool = False) -> None:
        if self._checkpoint and (self._checkpoint.is_due or not only_if_due):
            self._checkpoint.save(self.saved())

    def _require_same_code(self, tally: Tally) -> None:
        name = self.plan.target.name
        if self._first is None:
            if why := disagreement(tally.dependencies | self._reference, self._reference | tally.dependencies):
                raise IncompleteError(f"a worker's reference is not the one that was loaded here: {why}")
            if self._resumed_inputs and (why := self.tally.disagreement(tally)):
                what = (
                    "whose reference" if why.startswith(("the reference", "the digest of the reference")) else "which"
                )
                raise UsageError(
                    f"checkpoint {self.plan.options.checkpoint} is of {name}, {what} has since changed: {why}"
                )
            self._first = tally
            self.tally.dependencies = dict(tally.dependencies)
        if why := self._first.disagreement(tally):
            raise IncompleteError(f"two workers could give different bits for {name}: {why}")

    def add(self, task: int, tally: Tally) -> None:
        self._require_same_code(tally)
        with uninterrupted():
            self.tally.add(tally)
            self.done.add(task)
        self.save(only_if_due=True)

    def add_side_checks(self, checks: SideChecks) -> None:
        self._require_same_code(checks.mixed)
        self.result.special_cases, self.result.notes, self.mixed = checks

    def sweep(self, executor: Executor) -> None:
        plan, tasks = self.plan, self.plan.tasks()
        planned = plan.inputs.size * len(tasks) // plan.inputs.task_count
        left, judged_before = [task for task in tasks if task not in self.done], self.tally.counts["judged"]
        for task, answer in executor.map(do_task, [None, *left]):
            if isinstance(answer, SideChecks):
                self.add_side_checks(answer)
            elif task is not None:
                self.add(task, answer)
                share = 1 - (len(tasks) - len(self.done)) / len(left)
                budget.project(plan, self.tally.seconds["judge"], self.tally.counts["judged"] - judged_before, share)
                self.progress(min(self.tally.counts["inputs"], planned), planned)

    def add_examples(self, executor: Executor) -> None:
        """Judges the first input of the findings' intervals, and finds calls that replay the worst cases."""
        rules, whole = self.plan.rules, self.merged()
        for kind, cells in whole.cells.items():
            rows = cells.rows[example_rows(cells, for_merging=bool(self.plan.options.shard))]
            known = {patterns_of(case.input) for case in self.mixed.examples.get(kind, [])}
            arguments, results = rows[:, FIRST][:, -len(rules.arguments) :], rows[:, RESULTS][:, -len(rules.results) :]
            cases = zip(map(tuple, arguments.tolist()), map(tuple, results.tolist()), strict=True)
            self.tally.examples[kind] = executor.call(judge_cases, [case for case in cases if case[0] not in known])
        if self.plan.target.takes_vectors:
            self.tally.worst = executor.call(make_replayable, self.tally.worst)

    def merged(self) -> Tally:
        return self.tally.with_mixed(self.mixed)

    def _checkpoint_notes(self) -> Iterator[str | None]:
        if self._resumed_inputs:
            tally = self.tally
            yield reuse_note("a checkpoint", tally.unverified, bool(self._reference), "arrays" in tally.details)
        if self._checkpoint and self._checkpoint.failure:
            yield f"The checkpoint does not hold all of this run: {self._checkpoint.failure}."

    def finish(self, seconds: float, workers: int) -> Result:
        plan, result = self.plan, self.result
        result.timing = {"seconds": seconds, "jobs": workers}
        if self._resumed_inputs:
            result.timing["resumed_inputs"] = self._resumed_inputs
        if "gpu" in self.tally.seconds:
            result.timing["gpu_seconds"] = self.tally.seconds["gpu"]
        if plan.options.shard and not result.coverage.interrupted:
            result.partial = shard_part(
                plan.identity, len(plan.rules.arguments), plan.options.shard, self.tally, self.mixed
            )
        fill_in(result, self.merged(), plan.rules.arguments)
        result.notes += filter(None, self._checkpoint_notes())
        return result

    def carry_out(self) -> Result:
        started, workers = time.perf_counter(), 1
        try:
            with executor_for(self.plan) as executor:
                workers = executor.workers
                try:
                    self.sweep(executor)
                finally:
                    with uninterrupted():
                        self.save()
                self.add_examples(executor)
        except KeyboardInterrupt:
            self.result.coverage.interrupted = True
            raise Interrupted(self.finish(time.perf_counter() - started, workers)) from None
        return self.finish(time.perf_counter() - started, workers)


def dependencies_of(plan: Plan) -> dict[str, str]:
    with executor_for(replace(plan, options=replace(plan.options, jobs=1))) as executor:
        return executor.call(all_dependencies, None)


def run_plan(plan: Plan, progress: Progress | None = None) -> Result:
    if plan.inputs.kind == "search":
        from ulpcheck.checks.search.run import Search

        return Search(plan, progress).carry_out()
    return Run(plan, progress).carry_out()
