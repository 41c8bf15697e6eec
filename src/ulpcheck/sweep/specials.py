"""Runs the special cases."""

import math
from collections.abc import Iterator
from fractions import Fraction
from functools import lru_cache

from ulpcheck.arrays import columns_of
from ulpcheck.formats import FloatFormat, Overflow
from ulpcheck.functions.base import Function
from ulpcheck.oracle.judge import Judgement, judge
from ulpcheck.oracle.outcome import FLUSHED, INCORRECT, OUTSIDE, OVER_LIMIT, WRONG_CLASS
from ulpcheck.oracle.rules import Rules
from ulpcheck.result import SpecialOutcome
from ulpcheck.special import SpecialCase
from ulpcheck.sweep.caller import Caller
from ulpcheck.sweep.cases import case_of
from ulpcheck.sweep.plan import Plan
from ulpcheck.targets.base import Observation

_ERRNO = {"invalid": ["EDOM"], "divide-by-zero": ["ERANGE"], "overflow": ["ERANGE"], "underflow": ["ERANGE", "0"]}
_NEVER_SPURIOUS = {"invalid", "divide-by-zero", "overflow"}
_judge = lru_cache(maxsize=4096)(judge)  # The checks of a gate mostly meet the same cases.


def value_holds(rules: Rules, case: SpecialCase, result: int, judgement: Judgement) -> tuple[int, bool]:
    """The result due, and whether this one will do."""
    function, due, flags = rules.function, judgement.expected[0], judgement.flags
    if not isinstance(function, Function):
        return due, not flags & INCORRECT
    format = rules.result
    if case.expected is not None:
        due = format.encode(case.expected, rules.rounding, rules.overflow)
        if format.is_nan(due):
            return due, not flags & WRONG_CLASS
        if format.decode(due) == case.expected or math.isinf(case.expected):
            same_value = format.decode(result) == format.decode(due)
            return due, result == due or (same_value and not function.signs_prescribed) or bool(
                flags & FLUSHED and case.expected
            )
    if case.flag in ("overflow", "underflow") or not function.signs_prescribed:
        return due, not flags & (WRONG_CLASS | OVER_LIMIT)
    return due, not flags & INCORRECT or (judgement.error is not None and judgement.error < 1)


def _add_signals(outcome: SpecialOutcome, case: SpecialCase, seen: Observation) -> list[str]:
    """Records flags, errno and status, and returns notes on them."""
    notes = []
    if seen.flags is not None:
        outcome.flags = list(seen.flags)
        due = {case.flag} if case.flag else set()
        outcome.flags_ok = due <= set(seen.flags) and not (set(seen.flags) - due) & _NEVER_SPURIOUS
        notes += [] if outcome.flags_ok else [f"flag due: {case.flag or 'none'}"]
    if seen.errno is not None:
        allowed = _ERRNO.get(case.flag or "", ["0"])
        outcome.errno, outcome.errno_ok = seen.errno, seen.errno in allowed
        notes += [] if outcome.errno_ok else [f"errno due: {allowed[0]}"]
    if case.status is not None and seen.status is not None and (seen.status or case.status):
        outcome.ok &= seen.status == case.status
        notes.append(f"status {seen.status}" + ("" if seen.status == case.status else f", due {case.status}"))
    return notes


def _outcome(rules: Rules, caller: Caller, case: SpecialCase, arguments: tuple[int, ...]) -> SpecialOutcome:
    results = caller.alone(arguments)
    judgement = _judge(rules, arguments, results)
    spelled = case_of(rules, arguments, results, judgement)
    due, ok = value_holds(rules, case, results[0], judgement)
    outcome = SpecialOutcome(case.name, spelled.input, spelled.output, rules.results[0].hex(due), ok)
    notes = [spelled.note] if spelled.note and not ok else []
    if not ok and (judgement.flags & OUTSIDE or not rules.requires_specials):
        outcome.ok = True
        notes.append("differs, but the specification does not require it")
    outcome.note = "; ".join(notes + _add_signals(outcome, case, caller.observe(arguments)))
    return outcome


def special_outcomes(plan: Plan, caller: Caller) -> list[SpecialOutcome]:
    """One for each name among the cases that the run covers: its first failure, or else its first case."""
    covered = plan.inputs.admits(columns_of(list(plan.cases), plan.rules.arguments))
    by_name: dict[str, SpecialOutcome] = {}
    for (arguments, case), wanted in zip(plan.cases.items(), covered, strict=True):
        if wanted:
            outcome = _outcome(plan.rules, caller, case, arguments)
            if case.name not in by_name or (by_name[case.name].ok and not outcome.ok):
                by_name[case.name] = outcome
    return list(by_name.values())


def overflow_notes(plan: Plan, caller: Caller) -> Iterator[str]:
    """For a cast: which convention the target was seen to follow."""
    rules, source = plan.rules, plan.rules.arguments[0]
    if (
        rules.definition != "cast"
        or not isinstance(source, FloatFormat)
        or source.max_value < 2 * rules.result.max_value
    ):
        return
    argument = source.encode(Fraction(rules.result.max_value) * 2)
    if rules.rounding in ("zero", "down") or not plan.inputs.admits(columns_of([(argument,)], rules.arguments))[0]:
        return
    value = rules.result.decode(caller.alone([argument])[0])
    conventions: dict[str, Overflow] = {"nan": "nan", "inf": "inf", repr(rules.result.max_value): "saturate"}
    if seen := conventions.get(repr(value)):
        advice = (
            ""
            if seen == rules.overflow
            else f", but was judged as {rules.overflow}; pass --overflow {seen} to allow that"
        )
        yield f"On overflow the target follows the convention {seen}{advice}."
