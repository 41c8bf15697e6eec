"""A sweep: runs and scores every input of a plan."""

import math
import time
from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from ulpcheck.checks import dependencies
from ulpcheck.checks.loop import Check, executor_for
from ulpcheck.checks.plan import Plan
from ulpcheck.checks.shards import shard_of
from ulpcheck.checks.sweep import budget, listing
from ulpcheck.checks.sweep.gpu_sharing import share_gpu
from ulpcheck.checks.sweep.jobs import Countdown, dear_ones_earlier, in_jobs
from ulpcheck.checks.sweep.record import add_special_cases, blank_result
from ulpcheck.checks.sweep.session import Session, SideChecks, all_dependencies, do_task, judge_cases, make_replayable
from ulpcheck.numbers.signals import FAULT_KINDS
from ulpcheck.numbers.signature import joined_parts
from ulpcheck.records.result import CSV_FAILED, Result
from ulpcheck.support.errors import UsageError
from ulpcheck.support.files import require_writable
from ulpcheck.tally.bars import Bars
from ulpcheck.tally.figures import example_rows, fill_in
from ulpcheck.tally.signal_faults import with_faults
from ulpcheck.tally.tally import RunTally
from ulpcheck.workers.executor import Executor, Job, Setup


class Sweep(Check[RunTally, Result]):
    """The mixed-lane pass is kept apart from what was found, since every shard and every resumption has its own."""

    job: Job[Any, tuple[RunTally, Any]] = do_task
    _workers, _began_csv = 1, False
    sample: Result | None = None  # Where the means come from, if not from its own inputs.

    def __init__(self, plan: Plan) -> None:
        super().__init__([plan.target], plan.inputs, plan.options, plan.identity, RunTally.empty(plan.tallies))
        self.plan, self.result, self.mixed = plan, blank_result(plan), RunTally.empty(plan.tallies)
        if dependencies.is_joined(plan.options):
            self.expected = dependencies.of_reference(plan)
        self._done_before: list[int] = []  # By an earlier process.
        self._judged_before = 0
        if plan.options.csv:
            require_writable(plan.options.csv)
        self._bars: list[Bars] = []  # For each output.

    def setup(self, scratch: Path | None) -> Setup:
        if scratch:
            self._bars = [Bars(scratch, place) for place in range(self.plan.tallies)]
            self._publish_bars()
        return partial(Session, replace(self.plan, scratch=scratch))

    def _publish_bars(self) -> None:
        for bars, tally in zip(self._bars, self.found.outputs, strict=False):
            bars.publish(tally.bars())

    def read_part(self, stored: dict[str, Any]) -> RunTally:
        return RunTally.from_dict(stored, self.plan.tallies)

    def prepare(self, executor: Executor) -> None:
        share_gpu(self.plan, executor)
        self._workers = executor.workers

    def rounds(self) -> Iterator[Iterable[Any]]:
        self._done_before, self._judged_before = sorted(self.done), self.found.judged
        started = time.monotonic()

        def seconds_each() -> float:
            done = len(self.done) - len(self._done_before)
            return (time.monotonic() - started) * self._workers / done if done else math.inf

        tasks = dear_ones_earlier(self.plan, self.own_tasks())
        jobs = (tuple(sorted(set(own) - self.done)) for own in in_jobs(self.plan, tasks, self._workers, seconds_each))
        return iter([Countdown(filter(None, jobs), len(set(tasks) - self.done))])

    def add_side_checks(self, mixed: RunTally, checks: SideChecks) -> None:
        add_special_cases(self.result, checks.special_cases)
        self.result.notes, self.mixed = checks.notes, mixed

    def add(self, task: Any, part: RunTally, beside: Any) -> None:
        if task is None:
            return self.add_side_checks(part, beside)
        self.found.add(part)
        self.done.update(task if isinstance(task, tuple) else [task])
        self._publish_bars()
        share = (len(self.done) - len(self._done_before)) / (self.task_count - len(self._done_before))
        budget.project(self.plan, self.found.seconds["judge"], self.found.judged - self._judged_before, share)

    def conclude(self, executor: Executor) -> None:
        """Judges the first input of the findings' intervals, and finds calls that replay the worst cases."""
        arity, for_merging = self.plan.target.signature.arity, bool(self.options.shard)
        for place, (tally, mixed) in enumerate(zip(self.found.outputs, self.mixed.outputs, strict=True)):
            for kind, cells in tally.with_mixed(mixed).cells.items():
                known = {self.plan.target.signature.read(case.input) for case in mixed.examples.get(kind, [])}
                rows = [row for row in example_rows(cells, for_merging) if cells.first(row, arity) not in known]
                kept = 2 if place == len(self.plan.rules) else 1  # A normwise finding has both parts.
                seen = [(cells.first(row, arity), joined_parts(cells.results(row)[-kept:])) for row in rows]
                cases = executor.call(judge_cases, (place, seen))
                if kind in FAULT_KINDS:
                    cases = [with_faults(case, kind, cells, row) for case, row in zip(cases, rows, strict=True)]
                tally.examples[kind] = cases
            if self.plan.target.takes_vectors:
                tally.worst = executor.call(make_replayable, (place, tally.worst))
        if listing.lists_inputs(self.plan):  # A checkpoint holds no rows.
            self.found.listed += (
                row for _, (part, _) in executor.map(do_task, self._done_before) for row in part.listed
            )

    def record(self, timing: dict[str, float], notes: list[str], interrupted: bool) -> Result:
        result, seconds = self.result, self.found.seconds
        result.timing = timing | ({"gpu_seconds": seconds["gpu"]} if "gpu" in seconds else {})
        result.coverage.interrupted = interrupted
        result.partial = shard_of(self, mixed=self.mixed.to_dict()) if self.options.shard and not interrupted else None
        fill_in(result, self.found.with_mixed(self.mixed), self.inputs.formats, self.sample)
        result.notes = list(dict.fromkeys(result.notes + notes))  # An interruption may ask for a second record.
        if self._began_csv:  # A stream would get its rows twice.
            result.notes.append("The CSV may lack rows: the run was interrupted as it was written.")
        elif self.options.csv:
            self._began_csv = True
            try:
                listing.write_csv(self.plan, result, self.found.listed)
            except UsageError as error:  # The result is worth more.
                result.notes.append(f"{CSV_FAILED}{error}")
        return result


def dependencies_of(plan: Plan) -> dict[str, str]:
    with executor_for(Sweep(plan), jobs=1) as executor:
        return executor.call(all_dependencies, None)
