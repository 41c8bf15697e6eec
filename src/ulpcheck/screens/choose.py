"""Chooses the screen for a set of rules."""

from pathlib import Path

from ulpcheck.functions.base import Function
from ulpcheck.judge.rules import Rules
from ulpcheck.numbers.formats import F64, FloatFormat
from ulpcheck.screens.double_double import binary
from ulpcheck.screens.double_double.screen import Models, Unary, has_formula
from ulpcheck.screens.evaluator import Direct, Screen, SingleEvaluator
from ulpcheck.screens.float32.evaluators import Exactly
from ulpcheck.screens.float32.tables import Tables


def screen_for(rules: Rules, scratch: Path | None = None) -> Screen:
    """`scratch` is a folder that the workers of one run share, and that ends with it."""
    function, format = rules.function, rules.arguments[0]
    if not isinstance(function, Function):
        return SingleEvaluator(Direct())  # A discrete function is tested in the scoring kernel itself.
    if function.exactly:
        return SingleEvaluator(Exactly(function.exactly))
    if function.arity == 1 and isinstance(format, FloatFormat) and F64 not in (format, rules.result):
        return Tables(function, format, scratch)
    if function.trusted and function.name in binary.FORMULAS:
        return SingleEvaluator(binary.Binary(function.name, narrow=F64 not in rules.float_formats))
    if function.arity == 1 and isinstance(format, FloatFormat):
        return SingleEvaluator(Unary(function)) if has_formula(function) else Models(function, format, scratch)
    return SingleEvaluator(Direct())
