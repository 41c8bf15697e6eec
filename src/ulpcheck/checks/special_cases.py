"""Runs the special cases."""

import math
from collections.abc import Iterator
from fractions import Fraction
from functools import lru_cache
from itertools import product
from typing import cast

import numpy as np

from ulpcheck.checks.plan import Plan
from ulpcheck.functions.base import Function
from ulpcheck.functions.special import SpecialCase
from ulpcheck.judge.cases import case_of, spell_input
from ulpcheck.judge.judgement import Judgement, judge
from ulpcheck.judge.outcome import FLUSHED, INCORRECT, OUTSIDE, OVER_LIMIT, WRONG_CLASS
from ulpcheck.judge.rules import Rules
from ulpcheck.numbers.arrays import columns_of, picked
from ulpcheck.numbers.formats import FloatFormat, Overflow
from ulpcheck.records.result import SpecialOutcome
from ulpcheck.targets.base import Observation
from ulpcheck.workers.caller import Caller

_ERRNO = {"invalid": ["EDOM"], "divide-by-zero": ["ERANGE"], "overflow": ["ERANGE"], "underflow": ["ERANGE", "0"]}
_VECTOR = 67  # A body of 64 lanes, and a tail.
_PARTNERS = 32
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
    beyond = case.flag in ("overflow", "underflow")
    if (beyond and rules.limit) or not (beyond or function.signs_prescribed):
        return due, not flags & (WRONG_CLASS | OVER_LIMIT)
    if beyond:  # Either side of the format's end will do, whatever the rounding mode.
        return due, not flags & WRONG_CLASS and abs(format.ordinal(result) - format.ordinal(due)) <= 1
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


def _results_in_vectors(caller: Caller, arguments: tuple[int, ...]) -> dict[tuple[int, ...], str]:
    """Each distinct result for the input among copies of itself and among ordinary values, with where it was seen."""
    formats, lanes = caller.target.arguments, np.arange(_VECTOR)
    seen: dict[tuple[int, ...], str] = {}
    for own, company in ((lanes >= 0, "copies of itself"), (lanes % 2 == 0, "ones"), (lanes % 2 == 1, "ones")):
        columns = columns_of([arguments, [format.encode(1) for format in formats]], formats)
        results = caller.call(picked(columns, (~own).astype(int)))
        for lane, result in zip(
            lanes[own].tolist(), zip(*(each[own].tolist() for each in results), strict=True), strict=True
        ):
            seen.setdefault(result, f"in lane {lane} of {_VECTOR}, among {company}")
    return seen


def _outcome(rules: Rules, caller: Caller, case: SpecialCase, arguments: tuple[int, ...]) -> SpecialOutcome:
    seen = {caller.alone(arguments): ""}
    if caller.target.takes_vectors:
        seen |= {
            results: where for results, where in _results_in_vectors(caller, arguments).items() if results not in seen
        }
    wrong = (each for each in seen if not value_holds(rules, case, each[0], _judge(rules, arguments, each))[1])
    results = next(wrong, next(iter(seen)))
    judgement = _judge(rules, arguments, results)
    spelled = case_of(rules, arguments, results, judgement)
    due, ok = value_holds(rules, case, results[0], judgement)
    outcome = SpecialOutcome(case.name, spelled.input, spelled.output, rules.results[0].hex(due), ok)
    notes = [note for note in (spelled.note, seen[results]) if note and not ok]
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
    return [*by_name.values(), *_failures_with_any_partner(plan, caller)]


def _failures_with_any_partner(plan: Plan, caller: Caller) -> Iterator[SpecialOutcome]:
    """Rules such as pow(1, y) = 1 hold for any y, so each special value also meets some of the run's own inputs."""
    rules, function, format = plan.rules, plan.rules.function, cast(FloatFormat, plan.rules.arguments[0])
    if not (isinstance(function, Function) and function.trusted and function.arity == 2 and rules.requires_specials):
        return
    probes = list(zip(*(column.tolist() for column in plan.inputs.probes(_PARTNERS)), strict=True))
    for place, value in product((0, 1), (0.0, -0.0, 1.0, math.inf, -math.inf)):
        name = f"{function.name}({f'{value:g}, y' if place == 0 else f'x, {value:g}'})"
        pairs = [(*pair[:place], format.encode(value), *pair[place + 1 :]) for pair in probes]
        pairs = [pair for pair in pairs if not any(math.isnan(format.decode(bits)) for bits in pair)]
        columns = columns_of(pairs, rules.arguments)
        columns = picked(columns, plan.inputs.admits(columns))
        results = caller.call(columns)[0].tolist() if len(columns[0]) else []
        for *pair, result in zip(*(column.tolist() for column in columns), results, strict=True):
            case = SpecialCase(name, (), function.prescribed(*map(format.decode, pair)))
            judgement = _judge(rules, tuple(pair), (result,))
            due, ok = value_holds(rules, case, result, judgement)
            if case.expected is not None and not ok and not judgement.flags & (OUTSIDE | FLUSHED):
                yield SpecialOutcome(
                    name, spell_input(rules.arguments, pair), rules.result.hex(result), rules.result.hex(due), False
                )
                break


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
