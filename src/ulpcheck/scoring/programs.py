"""Assembles the scoring programs. The CPU and the GPU run the same ones.

Their arrays: `x0`, `x1` and `r0`, `r1` hold arguments and results, and `previous x` and `previous r` each lane's
predecessor. If `detail` is set, every lane is scored carefully and its `level` and `flags` are stored.
"""

import math
from collections.abc import Sequence
from typing import cast

from ulpcheck.formats import F64, FloatFormat, Format
from ulpcheck.functions.base import DiscreteFunction
from ulpcheck.kernels import ops
from ulpcheck.kernels.graph import Value, f64, u32, unsigned
from ulpcheck.kernels.program import Program, trace
from ulpcheck.kernels.values import value_of
from ulpcheck.limits.expression import evaluate
from ulpcheck.oracle.form import Form
from ulpcheck.oracle.outcome import FATAL, OUTSIDE, OVER_LIMIT, UNDECIDED, UNSCORED, WRONG_CLASS
from ulpcheck.oracle.rules import Rules
from ulpcheck.scoring import shape
from ulpcheck.scoring.careful import score_carefully
from ulpcheck.scoring.quick import score_quickly
from ulpcheck.scoring.subject import DUE_SPECIAL, Score, Subject, flag, truth
from ulpcheck.scoring.summary import summarise


def _bits(program: Program, name: str, format: Format) -> Value:
    return program.load(name, unsigned(format.storage_bits))


def _value(program: Program, name: str, format: Format) -> Value:
    return value_of(_bits(program, name, format), cast(FloatFormat, format))


def _arguments(program: Program, rules: Rules) -> list[Value]:
    return [f64(_value(program, f"x{position}", format)) for position, format in enumerate(rules.arguments)]


def _apply_promise(rules: Rules, arguments: Sequence[Value], flags: Value) -> Value:
    promised = truth(rules.domain is None or evaluate(rules.domain, arguments))
    if not rules.requires_specials:
        promised &= flags & DUE_SPECIAL == 0
        for argument in arguments:
            promised &= abs(argument) < math.inf
    if rules.domain or not rules.requires_specials:
        flags = ops.where(promised | (flags == UNDECIDED), flags, flags & ~(OVER_LIMIT | FATAL) | OUTSIDE)
    return flags & ~DUE_SPECIAL


def _score_real(program: Program, rules: Rules, form: Form, detail: Value) -> Score:
    function, arguments = rules.real_function, _arguments(program, rules)
    subject = Subject(
        program, rules, arguments, _bits(program, "r0", rules.result), _value(program, "r0", rules.result)
    )
    estimate = form.estimate(program, arguments)

    def carefully() -> Score:
        return score_carefully(subject, estimate.enclosure())

    if estimate.value is None or rules.result == F64:
        level, flags = carefully()
    else:
        score, unsure = score_quickly(subject, estimate, estimate.value)
        level, flags = ops.when(unsure | detail, carefully, score, rare=True)
    flags = _apply_promise(rules, arguments, flags) | shape.out_of_range(subject)
    if function.stretches:
        x, previous_x = (_value(program, name, rules.arguments[0]) for name in ("x0", "previous x"))
        flags |= shape.non_monotonic(subject, x, previous_x, _value(program, "previous r", rules.result))
    return Score(level, flags)


def _score_discrete(program: Program, rules: Rules, function: DiscreteFunction) -> Score:
    results = [_bits(program, f"r{position}", format) for position, format in enumerate(rules.results)]
    holds = function.holds(rules.arguments[0], _bits(program, "x0", rules.arguments[0]), results)
    return Score(u32(0), flag(~holds, WRONG_CLASS | FATAL) | UNSCORED)


def scoring_program(rules: Rules, form: Form, row_width: int) -> Program:
    def body(program: Program) -> None:
        function, detail = rules.function, program.scalar("detail", u32) != 0
        if isinstance(function, DiscreteFunction):
            score = _score_discrete(program, rules, function)
        else:
            score = _score_real(program, rules, form, detail)

        def store() -> list[Value]:
            program.store("level", score.level)
            program.store("flags", score.flags)
            return []

        ops.when(detail, store, rare=True)
        summarise(program, score)

    return trace(body, row_width)


def summary_program() -> Program:
    """Summarises stored scores again, once the judge has settled some."""
    return trace(lambda program: summarise(program, Score(program.load("level", u32), program.load("flags", u32))))


AUDITED = ("anchor", "residual", "bound", "shift", "estimate", "estimate bound")


def audit_program(rules: Rules, form: Form, row_width: int) -> Program:
    """Stores what the form says of each input. A bound of NaN means that it says nothing."""

    def body(program: Program) -> None:
        estimate = form.estimate(program, _arguments(program, rules))
        zero, nothing = f64(0.0), f64(math.nan)
        enclosure = estimate.enclosure() or (zero, zero, nothing, None)
        quick = (zero, nothing) if estimate.value is None else (estimate.value, estimate.bound)
        if estimate.one_sided and estimate.bound is not None:
            quick = (quick[0], estimate.bound * 1.125)  # Takes in the gap beside the anchor.
        for name, value in zip(AUDITED, (*enclosure, *quick), strict=True):
            program.store(name, zero if value is None else value)

    return trace(body, row_width)
