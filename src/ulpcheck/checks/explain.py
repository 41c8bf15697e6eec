"""Runs and judges one input."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from fractions import Fraction
from functools import reduce
from operator import or_

from ulpcheck.checks.evaluate import call_once, lone_executor
from ulpcheck.checks.options import Options
from ulpcheck.checks.plan import rules_with_norm, special_cases_of
from ulpcheck.checks.signals import require_observable, required_signals, watch_for, why_unobservable
from ulpcheck.checks.special_cases import value_holds
from ulpcheck.functions.variation import parameters_in
from ulpcheck.judge import outcome
from ulpcheck.judge.cases import case_of, spell_judged
from ulpcheck.judge.exceptions import ANYTHING, Due, judge_due
from ulpcheck.judge.judgement import judge
from ulpcheck.judge.normwise import judge_normwise
from ulpcheck.judge.rules import Rules
from ulpcheck.numbers.arrays import columns_of
from ulpcheck.numbers.formats import FloatFormat
from ulpcheck.numbers.signals import ERRNO, FAULT_KINDS, FLAGS, names_of, spell_faults
from ulpcheck.numbers.signature import Patterns, spell_computed
from ulpcheck.records.result import Case, stored_format
from ulpcheck.records.verdict import required_kinds
from ulpcheck.support.errors import UsageError
from ulpcheck.targets.base import Target
from ulpcheck.workers.caller import Callers

_CLASSES = {
    outcome.FLUSHED: "flushed",
    outcome.WRONG_CLASS: "wrong class",
    outcome.ZERO_SIGN: "wrong zero sign",
    outcome.MISROUNDED: "misrounded",
}


@dataclass
class Replay:
    """The call to make, where the input alone does not show the fault."""

    inputs: Sequence[str]
    lane: int
    offset: int
    stride: int


@dataclass
class Signals:
    """The exception flags and errno of a call."""

    raised: list[str]
    due: list[str]
    optional: list[str]  # The flags that it may also raise.
    errno: str  # "0" if it was left alone.
    errno_due: list[str]  # Any of these will do.
    faults: str  # Empty if there is none. They fail a run only under --require.


@dataclass
class NormwiseError:
    error: float | None  # In ULPs of the exact modulus. None if the result is not scored.
    limit: str | None
    over_limit: bool


@dataclass
class Explanation:
    target: str
    function: str
    format: str
    result_format: str
    case: Case
    outcome: str  # The input's class.
    below: str | None  # The representable neighbours of the exact value.
    above: str | None
    limit: str | None
    special_case: str | None
    fails: bool
    outputs: list["Explanation"] = field(default_factory=list)  # For several results. Above is the worst of them.
    signals: Signals | None = None  # None if they cannot be read, or C does not say what is due.
    norm: NormwiseError | None = None  # Of a complex result.


def explain(target: Target, options: Options, spellings: Sequence[str], replay: Replay | None = None) -> Explanation:
    every_rules, norm, _ = rules_with_norm(target, options)
    if others := [kind for kind in required_kinds(options.require) if kind not in FAULT_KINDS]:
        raise UsageError(f"--require {others[0]} applies to a run; for one input, give all-flags or all-errno")
    require_observable(target, options, every_rules)
    arguments = target.signature.parse(spellings)
    replay = replay or Replay([",".join(spellings)], 0, 0, 1)
    batch = [target.signature.parse(each.split(",")) for each in replay.inputs]
    if replay.lane >= len(batch) or batch[replay.lane] != arguments:
        raise UsageError(f"lane {replay.lane} of the batch does not hold the input {' '.join(spellings)}")
    with lone_executor(target, options) as executor:
        columns = executor.call(call_once, (columns_of(batch, target.arguments), replay.offset, replay.stride))
        is_observable = not why_unobservable(target, every_rules)
        observed = executor.call(_observe, (arguments, required_signals(options))) if is_observable else None
    results = [(rules, int(columns[rules.place][replay.lane])) for rules in every_rules]
    outputs = [_of_output(target, rules, arguments, results) for rules in every_rules]
    worst = max(outputs, key=lambda each: (each.fails, each.outcome != "correct", each.case.ulp or 0))
    whole = replace(worst, outputs=outputs) if len(outputs) > 1 else worst
    if norm:
        flags, error = judge_normwise(norm, arguments, [result for _, result in results])
        whole.norm = NormwiseError(
            error, norm.limit.description if norm.limit else None, bool(flags & outcome.OVER_LIMIT)
        )
        whole.fails |= whole.norm.over_limit
    if observed is not None:
        terms = watch_for(target, options, every_rules[0], ANYTHING).terms
        dues = [judge_due(rules, terms, arguments, result)[0] for rules, result in results]
        _add_signals(whole, Due(*(reduce(or_, masks) for masks in zip(*dues, strict=True))), *observed, options)
    return whole


def _observe(state: Callers, job: tuple[Patterns, int]) -> tuple[int, int] | None:
    """The signals that an input gives, and those that can be read, if any. The job also has those that must be."""
    (arguments, required), caller = job, state.callers[0]
    for watched, fewer in ((ANYTHING, FLAGS), (FLAGS, 0)):
        try:
            return caller.signals(arguments, watched), watched
        except UsageError:
            if required & ~fewer:
                raise
    return None


def _add_signals(explanation: Explanation, due: Due, given: int, read: int, options: Options) -> None:
    faults = due._replace(required=due.required & read).faults(given)
    errno = (names_of(given & ERRNO) or ["0"])[0] if read & ERRNO else "unknown"
    explanation.signals = Signals(
        raised=names_of(given & FLAGS),
        due=names_of(due.required & FLAGS),
        optional=names_of(due.allowed & ~due.required & FLAGS),
        errno=errno,
        errno_due=["0"] * (not due.required & ERRNO) + names_of(due.allowed & ERRNO),
        faults=spell_faults(faults),
    )
    explanation.fails |= any(faults & FAULT_KINDS.get(kind, 0) for kind in required_kinds(options.require))


def _of_output(target: Target, rules: Rules, arguments: Patterns, results: list[tuple[Rules, int]]) -> Explanation:
    result = results[rules.place][1]
    judgement = judge(rules, arguments, result, [each for each in results if each[0] is not rules])
    case, exact, format = case_of(rules, arguments, result, judgement), judgement.exact, rules.result_format
    below = above = None
    if isinstance(exact, Fraction) and isinstance(format, FloatFormat):
        case.exact = spell_judged(rules, arguments, judgement, 30)
        below, above = format.hex(format.encode(exact, "down")), format.hex(format.encode(exact, "up"))
    special = special_cases_of(target, rules).get(arguments)
    fails = bool(judgement.flags & (outcome.OVER_LIMIT | outcome.FATAL))
    if special and rules.requires_specials and not judgement.flags & outcome.OUTSIDE:
        fails |= not value_holds(rules, special, result, judgement)[1]
    return Explanation(
        target=target.name,
        function=spell_computed(
            rules.function.name, parameters_in(rules.definition), getattr(rules.definition, "gradient", None)
        ),
        format=stored_format(target.signature),
        result_format=format.name,
        case=case,
        outcome=next((name for flag, name in _CLASSES.items() if judgement.flags & flag), "correct"),
        below=below,
        above=above,
        limit=rules.limit.description if rules.limit else None,
        special_case=special.name if special else None,
        fails=fails,
    )
