"""Runs the special cases."""

import math
from collections.abc import Iterator
from functools import lru_cache
from itertools import product

import numpy as np

from ulpcheck.checks.plan import Plan, special_cases_of
from ulpcheck.functions.exception_terms import TERMS, Terms
from ulpcheck.functions.float_expression import on_floats
from ulpcheck.functions.output import ExactOutput, RealOutput
from ulpcheck.functions.special import SpecialCase
from ulpcheck.judge.cases import case_of
from ulpcheck.judge.judgement import Judgement, is_infinite_as_due, judge
from ulpcheck.judge.outcome import FLUSHED, INCORRECT, OUTSIDE, OVER_LIMIT, WRONG_CLASS
from ulpcheck.judge.rules import Rules
from ulpcheck.numbers.arrays import columns_of, picked
from ulpcheck.numbers.formats import FloatFormat
from ulpcheck.numbers.signals import ERRNO, FLAGS, INVALID
from ulpcheck.numbers.signature import ARGUMENT_NAMES, Patterns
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
    function, due, flags = rules.output, judgement.expected, judgement.flags
    if not isinstance(function, RealOutput):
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


def _optional_signals(rules: Rules, arguments: Patterns) -> int:
    """Those that C lets the function give or not."""
    if not isinstance(rules.definition, str):  # Its terms are of other arguments, or of another function.
        return FLAGS | ERRNO
    values, terms = rules.signature.values(arguments), TERMS.get(rules.function.name, Terms())
    if isinstance(rules.output, RealOutput) and rules.output.is_open_at(values):
        return FLAGS | ERRNO
    is_converted = rules.function.outputs[0].in_formats and isinstance(rules.output, ExactOutput)
    return (
        terms.optional
        | ERRNO * bool(is_converted)
        | (terms.free[1] if terms.free and on_floats(terms.free[0], values) else 0)
    )


def _add_signals(outcome: SpecialOutcome, case: SpecialCase, seen: Observation, optional: int) -> list[str]:
    """Records flags, errno and status, and returns notes on them."""
    notes = []
    if seen.flags is not None:
        outcome.flags = list(seen.flags)
        due = {case.flag} if case.flag else set()
        wrong = due - set(seen.flags) | (set(seen.flags) - due) & _NEVER_SPURIOUS
        outcome.flags_ok = not wrong - ({"invalid"} if optional & INVALID else set()) or optional & FLAGS == FLAGS
        notes += [] if outcome.flags_ok else [f"flag due: {case.flag or 'none'}"]
    if seen.errno is not None:
        allowed = _ERRNO.get(case.flag or "", ["0"])
        outcome.errno, outcome.errno_ok = seen.errno, seen.errno in allowed or bool(optional & ERRNO)
        notes += [] if outcome.errno_ok else [f"errno due: {allowed[0]}"]
    if case.status is not None and seen.status is not None and (seen.status or case.status):
        outcome.ok &= seen.status == case.status
        notes.append(f"status {seen.status}" + ("" if seen.status == case.status else f", due {case.status}"))
    return notes


def _results_in_vectors(caller: Caller, place: int, arguments: Patterns) -> dict[int, str]:
    """Each distinct result for the input among copies of itself and among ordinary values, with where it was seen."""
    formats, lanes = caller.target.arguments, np.arange(_VECTOR)
    seen: dict[int, str] = {}
    for own, company in ((lanes >= 0, "copies of itself"), (lanes % 2 == 0, "ones"), (lanes % 2 == 1, "ones")):
        columns = columns_of([arguments, [format.encode(1) for format in formats]], formats)
        results = caller.call(picked(columns, (~own).astype(int)))[place]
        for lane, result in zip(lanes[own].tolist(), results[own].tolist(), strict=True):
            seen.setdefault(result, f"in lane {lane} of {_VECTOR}, among {company}")
    return seen


def _is_plainly_met(rules: Rules, caller: Caller, case: SpecialCase, arguments: Patterns) -> bool:
    """It needs no judge. A routine's own claim may list hundreds of cases under one name."""
    format, expected = rules.result, case.expected
    if caller.target.takes_vectors or not isinstance(rules.output, RealOutput) or not expected:
        return False
    result = caller.alone(arguments)[rules.place]
    is_due = format.decode(result) == expected and result == format.encode(expected, rules.rounding, rules.overflow)
    return is_due and (case.status is None or caller.observe(arguments).status in (None, case.status))


def _outcome(rules: Rules, caller: Caller, case: SpecialCase, arguments: Patterns) -> SpecialOutcome:
    seen = {caller.alone(arguments)[rules.place]: ""}
    if caller.target.takes_vectors:
        seen = _results_in_vectors(caller, rules.place, arguments) | seen
    ordered = sorted(seen, key=lambda each: seen[each] != "")
    wrong = (each for each in ordered if not value_holds(rules, case, each, _judge(rules, arguments, each))[1])
    result = next(wrong, ordered[0])
    judgement = _judge(rules, arguments, result)
    spelled = case_of(rules, arguments, result, judgement)
    due, ok = value_holds(rules, case, result, judgement)
    outcome = SpecialOutcome(
        case.name, spelled.input, spelled.output, rules.result_format.hex(due), ok, output_name=spelled.output_name
    )
    notes = [seen[result]] if seen[result] and not ok else []
    if not ok and rules.function.infinite_where and is_infinite_as_due(rules, arguments, caller.alone(arguments)):
        ok, outcome.ok, notes = True, True, ["the other part is infinite"]
    if not ok and (judgement.flags & OUTSIDE or not rules.requires_specials):
        outcome.ok = True
        notes.append("differs, but the specification does not require it")
    if not rules.function.complex_results:  # Annex G leaves most of their exceptions open.
        notes += _add_signals(outcome, case, caller.observe(arguments), _optional_signals(rules, arguments))
    outcome.note = "; ".join(notes)
    return outcome


def special_outcomes(plan: Plan, rules: Rules, caller: Caller) -> list[SpecialOutcome]:
    """For one output, a row for each name among the cases that the run covers: its first failure, or its first case."""
    cases = special_cases_of(plan.target, rules)
    covered = plan.covers(columns_of(list(cases), rules.arguments))
    by_name: dict[str, SpecialOutcome] = {}
    for (arguments, case), wanted in zip(cases.items(), covered, strict=True):
        if wanted and not (case.name in by_name and _is_plainly_met(rules, caller, case, arguments)):
            outcome = _outcome(rules, caller, case, arguments)
            if case.name not in by_name or (by_name[case.name].ok and not outcome.ok):
                by_name[case.name] = outcome
    return [*by_name.values(), *_failures_among_ordinary_values(plan, rules, caller)]


def _failures_among_ordinary_values(plan: Plan, rules: Rules, caller: Caller) -> Iterator[SpecialOutcome]:
    """Rules such as pow(1, y) = 1 hold for any y, so each special value also meets some of the run's own inputs."""
    output, signature = rules.output, rules.signature
    if not (isinstance(output, RealOutput) and output.in_catalogue and output.arity > 1 and rules.requires_specials):
        return
    probes = list(zip(*(column.tolist() for column in plan.inputs.probes(_PARTNERS)), strict=True))
    for (place, format), value in product(enumerate(rules.arguments), (0.0, -0.0, 1.0, math.inf, -math.inf)):
        if not isinstance(format, FloatFormat):
            continue
        shown = [f"{value:g}" if each == place else ARGUMENT_NAMES[each] for each in range(output.arity)]
        name = f"{rules.function.name}({', '.join(shown)})"
        inputs = [(*each[:place], format.encode(value), *each[place + 1 :]) for each in probes]
        columns = columns_of(
            [each for each in inputs if not any(map(math.isnan, signature.values(each)))], rules.arguments
        )
        columns = picked(columns, plan.covers(columns))
        results = caller.call(columns)[rules.place].tolist() if len(columns[0]) else []
        for *arguments, result in zip(*(column.tolist() for column in columns), results, strict=True):
            case = SpecialCase(name, (), output.expected(signature.values(arguments)))
            judgement = _judge(rules, tuple(arguments), result)
            due, ok = value_holds(rules, case, result, judgement)
            if case.expected is not None and not ok and not judgement.flags & (OUTSIDE | FLUSHED):
                spelled = case_of(rules, arguments, result, judgement)
                yield SpecialOutcome(
                    name, spelled.input, spelled.output, rules.result.hex(due), False, output_name=spelled.output_name
                )
                break
