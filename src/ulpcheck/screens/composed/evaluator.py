"""The evaluator that follows the expression of a user's reference in lanes."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial, reduce
from operator import or_

from ulpcheck.formulas.expression import Node
from ulpcheck.formulas.primitives import PRIMITIVES
from ulpcheck.formulas.series import working
from ulpcheck.functions.output import RealOutput
from ulpcheck.kernels import ops
from ulpcheck.kernels.graph import Value, boolean, f64, u64
from ulpcheck.kernels.program import Program
from ulpcheck.numbers.formats import F64, Format, IntegerFormat
from ulpcheck.screens.composed import primitives, rough
from ulpcheck.screens.composed.ball import Ball
from ulpcheck.screens.composed.composition import Composition, has_sign
from ulpcheck.screens.composed.infinities import infinite_cases
from ulpcheck.screens.composed.rewrite import WITH_ASYMPTOTIC_FORM, for_lanes
from ulpcheck.screens.double_double.enclose import FAINT, ONE_SIDED, RESIDUAL_ERROR, amended, exactly, unless
from ulpcheck.screens.evaluator import (
    BALL_REGISTERS,
    LARGEST_SHIFT,
    VANISHING_EXPONENT,
    VAST_EXPONENT,
    Enclosure,
    Estimate,
    Fallback,
)
from ulpcheck.support.description import fields_of, parts_of

PRECISION = 256
_MOST_STEPS = 160  # A longer expression takes more time to compile than Arb takes on a sample.
_RATIONAL = frozenset({"argument", "add", "mul", "div", "floor", "where", "prefer", "rounded"})


def _steps(expression: Node) -> list[Node]:
    return [node for node in expression.walk() if node.uses]


def is_rational(expression: Node) -> bool:
    """Lanes keep its exact results exact, which no table does."""
    steps = (node for node in expression.walk() if node.uses or node.op == "untraced")
    return all(node.op in _RATIONAL or (node.op == "power" and node.detail.denominator <= 2) for node in steps)


def _enclosed(composition: Composition, node: Node) -> Enclosure:
    """Infinities and NaN that the reference returns lie only at the ends of its own branches."""
    if node.op == "special":
        return exactly(float(node.detail))
    if node.op != "where" or not any(each.op == "special" for each in node.walk()):
        return enclosure_of(composition.ball(node))
    test, (chosen, otherwise) = (
        composition.ball(node.operands[0]),
        (_enclosed(composition, each) for each in node.operands[1:]),
    )
    return unless(unless(otherwise, has_sign(test.anchor, node.detail), chosen), test.unknown | test.nonreal, nothing())


def nothing() -> Enclosure:
    return Enclosure(f64(1.0), f64(0.0), f64(math.inf))


def beyond_float64(formats: Sequence[Format], arguments: Sequence[Value]) -> Value:
    """The lanes in which an integer argument may have been rounded."""
    wide = (
        x
        for x, format in zip(arguments, formats, strict=False)
        if isinstance(format, IntegerFormat) and format.width == 64
    )
    return reduce(or_, (abs(x) >= 2.0**F64.precision for x in wide), boolean(False))


def enclosure_of(x: Ball) -> Enclosure:
    # The scorer adds without rounding only a residual that is 0 or a power of two.
    exact = (x.bound == 0) & (x.residual.view(u64) << 12 == 0)
    bound = ops.where(exact, 0.0, ops.fma(abs(x.residual), RESIDUAL_ERROR, x.bound))
    sided = (abs(x.residual) > bound) | (x.above ^ x.below)
    faint = sided & (abs(x.residual) + bound < FAINT)
    side = ops.where(ops.where(x.residual == 0, x.above, x.residual > 0), f64(FAINT), -FAINT)
    found = Enclosure(
        ops.where(x.is_zero, 0.0, x.anchor),
        ops.where(faint, side, x.residual),
        ops.where(faint, FAINT * ONE_SIDED, bound),
        ops.where(x.is_zero, 0.0, ops.clamp(x.shift, -LARGEST_SHIFT, LARGEST_SHIFT)),
    )
    vague = (x.smaller & (x.shift > VANISHING_EXPONENT)) | (x.larger & (x.shift < VAST_EXPONENT))
    return unless(unless(found, x.nonreal, exactly(math.nan)), x.unknown | (vague & ~x.nonreal), nothing())


@dataclass(frozen=True)
class Composed:
    function: RealOutput
    formats: tuple[Format, ...]  # Of the arguments, and then of the result.

    @property
    def registers(self) -> float:
        is_rough = F64 not in self.formats and rough.may_suit(self.function.expression, self.formats)
        return math.inf if is_rough else BALL_REGISTERS  # Few lanes need balls after a rough estimate.

    def estimate(self, program: Program, arguments: Sequence[Value]) -> Estimate:
        expression = for_lanes(self.function.expression)

        def not_finite(composition: Composition) -> Enclosure:
            found = nothing()
            for case in infinite_cases(self.function, expression):
                found = unless(found, case.holds(composition, arguments), exactly(case.due))
            return unless(found, reduce(or_, map(ops.is_nan, arguments)), exactly(self.function.at_nan))

        def compose() -> Enclosure:
            with working(PRECISION):
                found = _enclosed(composition := Composition(arguments), expression)
            found = unless(found, beyond_float64(self.formats, arguments), nothing())
            special = reduce(or_, (~(abs(x) < math.inf) for x in arguments))
            with working(PRECISION):
                return amended(found, (special, partial(not_finite, composition)))

        if F64 in self.formats or not math.isnan(self.function.at_nan):  # The rough estimate of a NaN is NaN.
            return Estimate(None, None, compose)
        try:
            with working(PRECISION):
                return replace(rough.estimate(program, expression, self.formats[:-1], arguments), refine=compose)
        except rough.Unsuitable:
            return Estimate(None, None, compose)


@parts_of.register
def _(evaluator: Composed) -> object:
    with working(PRECISION):  # The infinite cases come from running the reference, and not from its expression alone.
        function = evaluator.function
        return fields_of(evaluator), infinite_cases(function, for_lanes(function.expression))


def composed(function: RealOutput, formats: tuple[Format, ...]) -> Fallback:
    """Lanes, if they can follow the expression. Their formulas reach every argument, as their tables do not."""
    expression = function.expression
    if expression.op == "untraced" or len(_steps(for_lanes(expression))) > _MOST_STEPS:
        return Fallback()
    used = {node.op for node in _steps(expression)} & set(PRIMITIVES) - {"power", *WITH_ASYMPTOTIC_FORM}
    return Fallback(Composed(function, formats), all(map(primitives.has_formula, used)))
