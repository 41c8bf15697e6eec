"""Carries out a search: round after round, until the time or the rounds are spent."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import replace
from time import monotonic
from typing import Any, cast

import numpy as np

from ulpcheck.checks.choose_inputs import hard_cases
from ulpcheck.checks.loop import Progress, carry_out
from ulpcheck.checks.plan import Plan, make_plan
from ulpcheck.checks.search.rounds import Rounds, Task, round_size, shared_batches
from ulpcheck.checks.search.search_worker import search_task, warm_up
from ulpcheck.checks.search.strategy import Candidate
from ulpcheck.checks.sweep.gpu_sharing import share_gpu
from ulpcheck.checks.sweep.record import blank_result, command_of
from ulpcheck.checks.sweep.run import Sweep
from ulpcheck.inputs.regions import Regions
from ulpcheck.inputs.search_seeds import SearchInputs
from ulpcheck.numbers.arrays import picked
from ulpcheck.records.result import Result
from ulpcheck.support.errors import Interrupted, UsageError
from ulpcheck.support.signals import uninterrupted
from ulpcheck.tally.tally import RunTally
from ulpcheck.workers.executor import Executor, Job

# A round is begun if this share of it is expected to fit, so a search ends a little early more often than late.
_SHARE_THAT_MUST_FIT = 0.75
_ROUNDS_FORESEEN = 1 << 9
_WARMING_SEEDS, _WARMING_TASKS = 1 << 15, 16  # Enough seeds to enter every binade of float64.
_AVERAGED_SAMPLES = 1 << 18
_ZOOM_BITS = 8  # In a checkpoint, a candidate's output is stored above its zoom.


def _spelled(candidates: list[Candidate]) -> str:
    rows = ((score, output << _ZOOM_BITS | zoom, *point) for score, point, zoom, output in candidates)
    return ";".join(" ".join(f"{number:x}" for number in row) for row in rows)


def _candidates(text: str) -> list[Candidate]:
    rows = ([int(word, 16) for word in each.split()] for each in text.split(";") if each)
    return [
        Candidate(score, tuple(point), word % (1 << _ZOOM_BITS), word >> _ZOOM_BITS) for score, word, *point in rows
    ]


class Search(Sweep):
    """Its state is what each round saw. Planning is repeatable, so a resumed search plans those rounds again."""

    job: Job[Any, tuple[RunTally, Any]] = search_task

    def __init__(self, plan: Plan, sample: Result | None = None) -> None:
        self._options, self._spent = plan.options, 0.0  # The seconds of earlier processes.
        self._set_up_from = monotonic()
        self._started: float | None = None  # When the set-up ended, and the clock started.
        self._history: list[tuple[int, str]] = []  # For each whole round: the inputs so far, and what it taught.
        self._seen: list[Candidate] = []  # In the tasks that are done of the round after those.
        self._pace: list[float] = []  # The seconds of the last rounds.
        # Without its length in the plan, a checkpoint serves a longer search too. That length also bounds the judge.
        options = replace(plan.options, search=None, rounds=None, judge_budget=math.inf)
        inputs = cast(SearchInputs, plan.inputs)
        if plan.target.takes_vectors:
            inputs = inputs.for_mixed_lanes(hard_cases(plan.rules))
        super().__init__(replace(plan, options=options, inputs=inputs))
        self.result, self.sample = blank_result(plan), sample
        self._rounds = Rounds(inputs, 1 if plan.measure == "norm" else None)
        self._inputs_before = 0  # Of the whole rounds.

    @property
    def _seconds(self) -> float:
        return self._spent + (0 if self._started is None else monotonic() - self._started)

    @property
    def _rounds_begun(self) -> int:
        return len(self._history) + bool(self.done)

    def saved(self) -> dict[str, Any]:
        own = {"history": self._history, "seen": _spelled(self._seen), "pace": self._pace, "seconds": self._seconds}
        return super().saved() | own

    def restore(self, saved: dict[str, Any]) -> None:
        super().restore(saved)
        self._history, self._seen = saved["history"], _candidates(saved["seen"])
        self._pace, self._spent = saved["pace"], saved["seconds"]
        if self._options.rounds and self._rounds_begun > self._options.rounds:
            raise UsageError(
                f"checkpoint {self.options.checkpoint} is already in round {self._rounds_begun}; "
                "ask for that many --rounds or more, or delete it to start anew"
            )
        for inputs_after, candidates in self._history:
            self._rounds.next_round(self._inputs_before)
            self._rounds.learn(_candidates(candidates))
            self._inputs_before = inputs_after

    def _wants_another_round(self) -> bool:
        if self.done or not self._history:
            return True
        if self._options.search is None:
            return len(self._history) < (self._options.rounds or 0)
        # The lesser of two, since one round may have paid for a table or a compilation.
        return self._seconds + _SHARE_THAT_MUST_FIT * min(self._pace, default=0) < self._options.search

    def planned(self) -> int:
        done = self.found.inputs
        expected = self._inputs_before
        if self._options.search and (seconds := self._seconds):
            expected = int(done * min(self._options.search / seconds, self.plan.inputs.size))
        elif self._options.search:
            expected = done + round_size(done)
        for _ in range(len(self._history), min(self._options.rounds or 0, len(self._history) + _ROUNDS_FORESEEN)):
            expected += round_size(expected)
        return max(min(expected, self.plan.inputs.size), done)

    def add(self, task: Any, part: RunTally, beside: Any) -> None:
        if task is None:
            return self.add_side_checks(part, beside)
        self.found.add(part)
        self.done.update(each.number for each in task)
        self._seen += beside

    def prepare(self, executor: Executor) -> None:
        """Before a timed search, starts every worker and builds what its seeds need, which the first round may not."""
        self._set_up_from = monotonic()
        share_gpu(self.plan, executor, self._options.search, self._options.rounds)
        if self._options.search and self._wants_another_round():
            seeds = cast(SearchInputs, self.inputs).seeds.inputs
            order = Regions(self.inputs.formats).ordered(seeds)[:: max(len(seeds[0]) // _WARMING_SEEDS, 1)]
            shares = np.array_split(order, max(executor.workers, _WARMING_TASKS))
            list(executor.map(warm_up, (picked(seeds, share) for share in shares if len(share))))

    def rounds(self) -> Iterator[Iterable[tuple[Task, ...] | None]]:
        """The clock starts once the side checks and the first round are done."""
        side_checks = [None]
        if self._history:
            yield side_checks
            side_checks, self._started = [], monotonic()
        while self._wants_another_round() and (tasks := self._rounds.next_round(self._inputs_before)):
            began, tasks = self._seconds, [task for task in tasks if task.number not in self.done]
            yield [*side_checks, *(zip(tasks) if self.plan.target.gpu is None else shared_batches(tasks))]
            with uninterrupted():
                self._inputs_before = self.found.inputs
                self._history.append((self._inputs_before, _spelled(self._rounds.learn(self._seen))))
                self._seen, self.done = [], set()
            if side_checks:
                side_checks, self._started = [], monotonic()
            else:
                self._pace = [*self._pace[-1:], self._seconds - began]
        yield side_checks

    def record(self, timing: dict[str, float], notes: list[str], interrupted: bool) -> Result:
        coverage, inputs = self.result.coverage, self.found.inputs
        coverage.rounds = self._rounds_begun
        coverage.planned = self.planned() if interrupted else inputs
        repeat = replace(self._options, search=None, rounds=max(self._rounds_begun, 1))
        self.result.command = command_of(self.result.target, repeat)
        if self._options.search and self._started is not None:
            timing = timing | {"setup_seconds": self._started - self._set_up_from}
        if self.sample is not None:
            size = self.sample.coverage.inputs
            notes = [
                *notes,
                f"The means and the RMS error are those of {size:,} inputs that the search did not choose.",
            ]
        result = super().record(timing, notes, interrupted)
        coverage.exhaustive = inputs == self.plan.inputs.size
        return result


def _unless_failed(found: Result, sample: Result | None) -> Result:
    if sample is None or not found.passed or sample.passed:
        return found
    sample.notes.append("The search found no fault. This is the sample that ran before it, which did.")
    return sample


def search(plan: Plan, progress: Progress | None) -> Result:
    """Its inputs crowd where the error is large, so a limit on an average is judged on a sample that runs first."""
    options, sample = plan.options, None
    if (options.max_bias, options.max_rms) != (None, None):
        options = replace(
            options, search=None, rounds=None, inputs=None, include=(), limits=(), checkpoint=None, csv=None
        )
        try:
            sample = carry_out(Sweep(make_plan(plan.target, replace(options, samples=_AVERAGED_SAMPLES))), None)
        except Interrupted:
            raise Interrupted from None  # What the sample found is no part of the search.
    try:
        return _unless_failed(carry_out(Search(plan, sample), progress), sample)
    except Interrupted as interruption:  # It may come after the search's record is whole.
        raise Interrupted(_unless_failed(interruption.result, sample)) from None
