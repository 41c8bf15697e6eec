"""What one worker holds of a run, and the jobs that it does."""

from collections.abc import Sequence
from contextlib import ExitStack
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ulpcheck.checks import dependencies
from ulpcheck.checks.mixed_lanes import mixed_pass
from ulpcheck.checks.plan import Plan
from ulpcheck.checks.special_cases import overflow_notes, special_outcomes
from ulpcheck.checks.sweep import budget
from ulpcheck.checks.sweep.gpu_setup import prepare
from ulpcheck.checks.sweep.notes import plan_notes
from ulpcheck.functions.base import Function
from ulpcheck.inputs.base import spread
from ulpcheck.inputs.batch import Batch
from ulpcheck.judge.cases import case_of
from ulpcheck.records.result import Case, SpecialOutcome
from ulpcheck.scoring.audit import Auditor
from ulpcheck.scoring.lanes import Lanes
from ulpcheck.scoring.scorer import Scorer
from ulpcheck.support.cache import digest
from ulpcheck.support.host_state import checker_state
from ulpcheck.tally.collector import Collector
from ulpcheck.tally.tally import WITNESS, Tally
from ulpcheck.workers.caller import Callers
from ulpcheck.workers.last_call import LastCall

_WITNESSES = 1024
_AUDITS_PER_RUN, _FEWEST_AUDITS, _INPUTS_PER_AUDIT = 256, 32, 1 << 13
_for_life = ExitStack()


def _hold_to_signs(plan: Plan, tally: Tally) -> None:
    """Correct rounding prescribes the sign of every zero."""
    if (
        "zero-sign" in tally.cells
        and plan.rules.requires_specials
        and any(bound.measure == "correct" for bound in plan.rules.bounds)
    ):
        tally.counts["fatal-sign"] = tally.cells["zero-sign"].count


class Session(Callers):
    def __init__(self, plan: Plan, last_call: LastCall | None = None) -> None:
        super().__init__([plan.target], last_call)
        if last_call:  # A worker, which may have begun in a state that its environment variables chose.
            _for_life.enter_context(checker_state())
        self.plan, self.caller = plan, self.callers[0]
        self._surveyed = False
        prepare(plan, self.caller, lambda: self.scorer)

    @cached_property
    def scorer(self) -> Scorer:
        scorer = Scorer(self.plan.rules, self.plan.scratch, self._forecast)
        budget.preview(self.plan, scorer.screen)
        return scorer

    @cached_property
    def collector(self) -> Collector:
        return Collector(self.scorer)

    @cached_property
    def _auditor(self) -> Auditor | None:
        return Auditor(self.plan.rules) if isinstance(self.plan.rules.function, Function) else None

    def _forecast(self, undecided: Lanes, seconds_each: float) -> None:
        if not self._surveyed:
            self._surveyed = True
            budget.survey(self.plan, self.scorer.screen, seconds_each)
        budget.require(self.plan, undecided.arguments, len(undecided), len(undecided) * seconds_each)

    def score(self, batch: Batch, tally: Tally, audits: int = 0, audit_seed: int = 0) -> None:
        """Runs a batch, adds it to the tally, and audits the screen on some of its inputs."""
        evaluated = self.caller.evaluate(batch)
        layout = self.scorer.layout(batch, evaluated.segment_size)
        self.collector.collect(batch, evaluated, layout, tally)
        if audits and self._auditor:
            positions = spread(audits, len(batch), audit_seed).astype(np.int64)
            tally.counts["audited"] += self._auditor.audit(batch.take(positions), positions, layout.partition)

    def finish(self, tally: Tally) -> Tally:
        """Adds what the worker knows beside the scores."""
        self.collector.finish_task(tally)
        tally.state_faults.update(self.caller.runner.state_faults())
        tally.details, tally.dependencies = self.details, self.dependencies
        _hold_to_signs(self.plan, tally)
        tally.add_seconds("judge", self.scorer.judge_seconds)
        self.scorer.judge_seconds = 0.0
        if (seconds := self.caller.take_gpu_seconds()) is not None:
            tally.add_seconds("gpu", seconds)
        return tally

    @cached_property
    def details(self) -> dict[str, str]:
        """Where results of other processes or days are to be joined, these include what the target really returns."""
        return self.caller.runner.details() | (self.witness() if dependencies.is_joined(self.plan) else {})

    @cached_property
    def dependencies(self) -> dict[str, str]:
        """Asked only once the target is loaded."""
        plan = self.plan
        return dependencies.of_target(plan) | dependencies.of_reference(plan) if dependencies.is_joined(plan) else {}

    def witness(self) -> dict[str, str]:
        if not self.plan.target.foreign:
            return {}
        results = self.caller.call(self.plan.inputs.probes(_WITNESSES))
        return {WITNESS: digest(*(column.tobytes() for column in results))[:12]}


def all_dependencies(session: Session, _: None) -> dict[str, str]:
    plan, details = session.plan, session.caller.runner.details()
    return details | dependencies.of_target(plan) | dependencies.of_reference(plan) | session.witness()


def run_task(session: Session, task: int) -> Tally:
    plan, tally = session.plan, Tally()
    batches = list(plan.inputs.batches(task))
    audits = -(-min(plan.inputs.size // _INPUTS_PER_AUDIT + _FEWEST_AUDITS, _AUDITS_PER_RUN) // plan.inputs.task_count)
    for position, batch in enumerate(batches):
        session.score(batch, tally, audits if position == task % len(batches) else 0, task + plan.options.seed)
    return session.finish(tally)


class SideChecks(NamedTuple):
    special_cases: list[SpecialOutcome]
    notes: list[str]
    mixed: Tally


def side_checks(session: Session) -> SideChecks:
    plan, caller = session.plan, session.caller
    outcomes, notes = special_outcomes(plan, caller), [*plan_notes(plan), *overflow_notes(plan, caller)]
    tally = mixed_pass.mixed_lane_pass(plan, caller, session.scorer)
    tally.state_faults.update(caller.runner.state_faults())
    tally.details, tally.dependencies = session.details, session.dependencies
    _hold_to_signs(plan, tally)
    caller.take_gpu_seconds()  # Only the sweep's are reported.
    return SideChecks(outcomes, notes, tally)


def do_task(session: Session, task: int | None) -> Tally | SideChecks:
    """None stands for the side checks, which so run beside the first tasks."""
    return side_checks(session) if task is None else run_task(session, task)


def judge_cases(session: Session, cases: Sequence[tuple[tuple[int, ...], tuple[int, ...]]]) -> list[Case]:
    """Judges results that the sweep saw, and finds the call that gives each again if a lone one does not."""
    rules = session.plan.rules
    return [mixed_pass.replayable(session.caller, case_of(rules, *case, session.scorer.judge(*case))) for case in cases]


def make_replayable(session: Session, cases: Sequence[Case]) -> list[Case]:
    return [mixed_pass.replayable(session.caller, case) for case in cases]
