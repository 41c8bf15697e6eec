"""What one worker holds of a sweep or a search, and the jobs that it does."""

from collections.abc import Callable, Iterable, Sequence
from contextlib import ExitStack
from functools import cached_property, partial
from typing import TYPE_CHECKING, NamedTuple, cast

import numpy as np

from ulpcheck.checks import dependencies
from ulpcheck.checks.conventions import convention_notes
from ulpcheck.checks.mixed_lanes.mixed_pass import mixed_lane_pass, place_shown, replayable
from ulpcheck.checks.plan import Plan
from ulpcheck.checks.signals import required_signals, watch_for
from ulpcheck.checks.special_cases import special_outcomes
from ulpcheck.checks.sweep import budget, listing
from ulpcheck.checks.sweep.batches import Audited, as_one_batch, batches_of, neighbours_together
from ulpcheck.checks.sweep.jobs import are_scored_together, is_long, joins_neighbours
from ulpcheck.checks.sweep.notes import plan_notes
from ulpcheck.functions.output import RealOutput
from ulpcheck.inputs import cells
from ulpcheck.inputs.batch import Batch, Consecutive, Joined, Listed
from ulpcheck.judge.rules import Rules
from ulpcheck.numbers.arrays import Columns
from ulpcheck.numbers.signature import Patterns
from ulpcheck.records.result import Case, SpecialOutcome
from ulpcheck.scoring.audit import Auditor
from ulpcheck.scoring.lanes import Evaluated, Indices, Lanes, Layout, WithAllResults
from ulpcheck.scoring.mirror import Mirror, Mirrorable
from ulpcheck.scoring.scorer import Scorer
from ulpcheck.scoring.summary import COLUMN, Summary
from ulpcheck.screens.evaluator import SingleEvaluator
from ulpcheck.support.build_lock import do_spare_work_if_cold, do_while_waiting
from ulpcheck.support.host_state import checker_state
from ulpcheck.tally.collector import Collector
from ulpcheck.tally.finding_intervals import argument_width
from ulpcheck.tally.loaded_code import LoadedCode
from ulpcheck.tally.signal_faults import add_faults
from ulpcheck.tally.tally import RunTally, Tally
from ulpcheck.workers.caller import Callers
from ulpcheck.workers.last_call import LastCall
from ulpcheck.workers.short_calls import evaluate_parts

if TYPE_CHECKING:  # Most runs need none of these, and so start sooner.
    from ulpcheck.scoring.complex_results import NormScorer
    from ulpcheck.scoring.exceptions import ExceptionScorer
    from ulpcheck.scoring.tiles.scorer import Tiled, TileScorer

_for_life = ExitStack()
_INPUTS_A_PROBE, _FEWEST_PROBES, _MOST_PROBES = 64, 16, 1 << 16


class OutputSession:
    """What scores one output, or the complex result whose `parts` are given."""

    def __init__(self, plan: Plan, rules: Rules, parts: Sequence[Scorer] = ()) -> None:
        self._plan, self.rules, self._surveyed, self.is_normwise = plan, rules, False, bool(parts)
        self.scorer: Scorer
        kind = Scorer
        if plan.norm:
            from ulpcheck.scoring.complex_results import NormScorer, PartScorer

            kind = PartScorer
        if parts:
            self.scorer = NormScorer(rules, cast(Sequence[PartScorer], parts), self.forecast)
        else:
            sampling, drafts = budget.needs_sampling(plan, rules), not is_long(plan)
            self.scorer = kind(rules, plan.scratch, self.forecast, sampling, drafts=drafts, inputs=plan.inputs.size)
        shift = None if parts and plan.measure != "norm" else plan.inputs.cell_shift
        self.collector = Collector(
            self.scorer,
            "ulp" if parts else plan.tallied_measure,
            shift,
            plan.options.distribution != "binades",
        )
        self._auditor, self._mirror, self._judged_last = Auditor(rules, self.scorer), Mirror(self.scorer), 0

    def _probed(self, count: int) -> tuple[Columns, Layout] | None:
        """Some of the run's inputs and their layout, if its tables are all to be built here.

        A shard needs only some. A reference may be too slow for its run, which must be seen soon.
        """
        options = self._plan.options
        if options.shard or options.reference or isinstance(self.scorer.screen, SingleEvaluator):
            return None
        probes = (np.sort(self._plan.inputs.probes(count)[0]),)
        return probes, Layout.of(self.scorer.screen.partition(Listed(probes)), len(probes[0]), [])

    def load_kernels(self) -> None:
        """Those that most inputs need. Workers can share out the tables meanwhile, as they cannot a long kernel."""
        if probed := self._probed(_FEWEST_PROBES):
            self.scorer.claims(*probed)

    def fill_tables(self) -> None:
        """All but their smallest pieces."""
        self._probed(min(self._plan.inputs.size // _INPUTS_A_PROBE + _FEWEST_PROBES, _MOST_PROBES))

    @cached_property
    def _tiles(self) -> "TileScorer":
        from ulpcheck.scoring.tiles.scorer import TileScorer

        return TileScorer(self.scorer)

    def forecast(self, undecided: Lanes, seconds_each: float) -> None:
        if not self._surveyed:
            self._surveyed = True
            budget.survey(self._plan, self.rules, self.scorer.screen, seconds_each)
        budget.require(self._plan, undecided.arguments, len(undecided), len(undecided) * seconds_each)

    def is_flat(self, batch: Batch) -> bool:
        return isinstance(batch, Consecutive) and self._tiles.is_flat(batch)

    def screen(self, batch: Batch, evaluated: Evaluated) -> tuple[Layout, Summary]:
        if not isinstance(self.rules.output, RealOutput):
            layout = self.scorer.layout(batch, evaluated.longest_segment)
            return layout, self.scorer.screen_batch(evaluated, layout)
        cuts = cells.cuts(batch, self._plan.inputs.cell_shift)
        if isinstance(batch, Consecutive) and hasattr(evaluated, "within_tiles") and self._tiles.takes(batch):
            tiled = cast("Tiled", evaluated)
            layout = self.scorer.layout(batch, tiled.tiled_segment_size, cuts)
            by_tiles = partial(self._tiles.screen_batch, batch, tiled, layout)
            if hasattr(evaluated, "mirrors"):
                return layout, self._mirror.screen_batch(batch, cast(Mirrorable, evaluated), layout, by_tiles)
            return layout, by_tiles()
        layout = self.scorer.layout(batch, evaluated.segment_size, cuts)
        return layout, self.scorer.screen_batch(evaluated, layout)

    def collect(self, batch: Batch, evaluated: Evaluated, layout: Layout, summary: Summary, tally: Tally) -> None:
        """Takes what `screen` has just given. A verdict that is mirrored counts as judged, so no split changes that."""
        before = tally.counts["judged"]
        self.collector.collect_screened(batch, evaluated, layout, summary, tally)
        tally.counts["judged"] += self._judged_last if self._mirror.was_settled else 0
        self._judged_last, self._mirror.was_settled = tally.counts["judged"] - before, False

    def audit(self, batch: Batch, positions: Indices, layout: Layout, tally: Tally) -> None:
        """Checks the screen against mpmath at these positions. An exact output has no screen."""
        if isinstance(self.rules.output, RealOutput) and len(positions) and not self.is_normwise:
            tally.counts["audited"] += self._auditor.audit(batch.take(positions), positions, layout.partition)

    def hold_to_signs(self, tally: Tally) -> None:
        """Correct rounding prescribes the sign of every zero."""
        exact = any(bound.measure == "correct" for bound in self.rules.bounds)
        if "zero-sign" in tally.cells and exact and self.rules.requires_specials:
            tally.counts["fatal-sign"] = tally.cells["zero-sign"].count


class Session(Callers):
    def __init__(self, plan: Plan, last_call: LastCall | None = None) -> None:
        super().__init__([plan.target], last_call)
        if last_call:  # A worker, which may have begun in a state that its environment variables chose.
            _for_life.enter_context(checker_state())
        self.plan, self.caller = plan, self.callers[0]
        self._audits: list[Callable[[], None]] = []  # Made together, since Python is half as fast just after a sweep.
        self._watch = watch_for(plan.target, plan.options, plan.rules[0], required_signals(plan.options))
        if self._watch.signals:
            self.caller.watch(self._watch.signals)
        if plan.target.gpu is not None:
            from ulpcheck.checks.sweep.gpu_setup import prepare

            prepare(plan, self.caller, self._rehearse)

    def _rehearse(self, task: int) -> None:
        """Reads its tables and makes its audit, both of which are remembered."""
        for batch, audited in batches_of(self.plan, task):
            for output in self.outputs:
                output.audit(batch, audited, output.scorer.layout(batch, len(batch)), Tally())

    @cached_property
    def outputs(self) -> list[OutputSession]:
        outputs = [OutputSession(self.plan, rules) for rules in self.plan.rules]
        for own in outputs:
            if own.rules.flushes_jointly:
                own.scorer.others = [other.scorer for other in outputs if other is not own]
        do_while_waiting(own.fill_tables for own in outputs)
        norm = self.plan.norm
        return outputs + ([OutputSession(self.plan, norm, [part.scorer for part in outputs])] if norm else [])

    @property
    def scorers(self) -> list[Scorer]:
        return [output.scorer for output in self.outputs]

    def is_unstored(self, batch: Batch) -> bool:
        """Whether its results are unlikely to need storing. See `EvenResults`."""
        return self.caller.expects_even and self.outputs[0].is_flat(batch)

    def evaluate(self, batch: Batch) -> Sequence[Evaluated]:
        """Runs a batch, and returns each output's lanes as its scorer needs them."""
        every = evaluate_parts(self.caller, batch) if isinstance(batch, Joined) else self.caller.evaluate(batch)
        if self.plan.norm:  # A GPU's results are fetched: its kernels would enclose every input a second time.
            on_host = [own if isinstance(own, Lanes) else own.take(np.arange(len(batch))) for own in every]
            return cast("NormScorer", self.scorers[-1]).with_parts(on_host)
        jointly = (rules.flushes_jointly for rules in self.plan.rules)
        return [WithAllResults(own, every) if joint else own for own, joint in zip(every, jointly, strict=True)]

    def score(self, batch: Batch, found: RunTally, audited: Indices) -> None:
        """Runs a batch once, adds each output to its tally, and has `finish_task` audit some of its positions."""
        screened, listed = [], []
        for output, evaluated, tally in zip(self.outputs, self.evaluate(batch), found.outputs, strict=True):
            layout, summary = output.screen(batch, evaluated)
            screened.append((layout, summary))
            output.collect(batch, evaluated, layout, summary, tally)
            if len(audited):
                self._audits.append(partial(output.audit, batch, audited, layout, tally))
            if listing.lists_inputs(self.plan):
                listed.append(output.scorer.detail(evaluated, layout, np.arange(len(layout.segments)), True))
        found.listed += listing.rows_of(self.plan, listed)
        self.check_signals(batch, screened, found)
        do_spare_work_if_cold()

    @cached_property
    def _exception_scorers(self) -> "list[ExceptionScorer]":
        from ulpcheck.scoring.exceptions import ExceptionScorer

        outputs = self.outputs[: len(self.plan.rules)]
        return [ExceptionScorer(output.scorer, self._watch.terms, output.forecast) for output in outputs]

    def check_signals(self, batch: Batch, screened: Sequence[tuple[Layout, Summary]], found: RunTally) -> None:
        """Adds the wrong flags and errno of the batch that ran last, if they are required. Each output is settled."""
        if not self._watch.signals:
            return
        from ulpcheck.scoring.exceptions import faults_of

        (*results, signals), dues, arguments = self.caller.last_results(), [], Columns()
        for scorer, own, (layout, summary) in zip(self._exception_scorers, results, screened, strict=False):
            suspects = scorer.suspects(own, signals, layout, summary[:, COLUMN["wrong-class"]] > 0)
            if len(suspects.segments):
                arguments = arguments or self.caller.last_arguments()
                dues.append(scorer.dues(Lanes.unordered(arguments, own), signals, suspects))
        if dues and (faults := faults_of(dues, signals, self._watch.signals)) is not None:
            width = argument_width(self.plan.inputs.formats)
            add_faults(found.outputs[0], batch, width, arguments, results[0], faults)

    def with_target_state(self, found: RunTally) -> RunTally:
        """Adds what the worker knows beside the scores."""
        for output, tally in zip(self.outputs, found.outputs, strict=True):
            output.hold_to_signs(tally)
            found.caveats |= output.scorer.caveats
        found.state_faults.update(self.caller.runner.state_faults())
        found.code = self._code
        if (seconds := self.caller.take_gpu_seconds()) is not None:
            found.seconds["gpu"] = seconds
        return found

    def finish_task(self, found: RunTally) -> RunTally:
        audits, self._audits = self._audits, []
        for audit in audits:
            audit()
        for output, tally in zip(self.outputs, found.outputs, strict=True):
            output.collector.finish_task(tally)
        found.seconds["judge"] = sum(scorer.take_judge_seconds() for scorer in self.scorers)
        return self.with_target_state(found)

    def loaded_code(self, in_full: bool) -> LoadedCode:
        code = dependencies.of_target(self.caller, self.plan.inputs, in_full)
        code.dependencies |= dependencies.of_reference(self.plan) if in_full else {}
        return code

    @cached_property
    def _code(self) -> LoadedCode:
        return self.loaded_code(dependencies.is_joined(self.plan.options))


def all_dependencies(session: Session, _: None) -> dict[str, str]:
    code = session.loaded_code(in_full=True)
    return code.details | code.dependencies


def _scored(session: Session, batches: Iterable[Audited]) -> RunTally:
    found = RunTally.empty(session.plan.tallies)
    for batch, audited in batches:
        session.score(batch, found, audited)
    return session.finish_task(found)


def run_together(session: Session, tasks: tuple[int, ...]) -> RunTally:
    device = None if session.plan.target.gpu is None else session.caller.processor
    return _scored(session, [as_one_batch(session.plan, tasks, device)])


def run_task(session: Session, *tasks: int) -> RunTally:
    if joins_neighbours(plan := session.plan):
        return _scored(session, neighbours_together(plan, tasks, session.is_unstored))
    return _scored(session, (each for task in tasks for each in batches_of(plan, task)))


class SideChecks(NamedTuple):
    special_cases: list[list[SpecialOutcome]]  # For each output.
    notes: list[str]


def side_checks(session: Session) -> tuple[RunTally, SideChecks]:
    """The mixed-lane pass, and the special cases."""
    plan, caller = session.plan, session.caller
    for output in session.outputs[: len(plan.rules)]:
        output.load_kernels()
    outcomes = [special_outcomes(plan, rules, caller) for rules in plan.rules]
    checks = SideChecks(outcomes, [*plan_notes(plan), *convention_notes(plan, caller)])
    return session.with_target_state(mixed_lane_pass(plan, caller, session.scorers)), checks


def do_task(session: Session, task: int | tuple[int, ...] | None) -> tuple[RunTally, SideChecks | None]:
    """None stands for the side checks, which so run beside the first tasks."""
    if task is None:
        return side_checks(session)
    tasks = task if isinstance(task, tuple) else (task,)
    return run_together(session, tasks) if are_scored_together(session.plan) else run_task(session, *tasks), None


def make_replayable(session: Session, job: tuple[int, Sequence[Case]]) -> list[Case]:
    """Takes an output's place and some of its cases. Finds the call that gives each again, if a lone one does not."""
    place, cases = job
    return [replayable(session.caller, place_shown(session.scorers[place], case), case) for case in cases]


def judge_cases(session: Session, job: tuple[int, Sequence[tuple[Patterns, int]]]) -> list[Case]:
    """The same for inputs and results that the sweep saw, which are judged first."""
    place, seen = job
    return make_replayable(session, (place, [session.scorers[place].case(*each) for each in seen]))
