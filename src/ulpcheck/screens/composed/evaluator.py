"""The evaluator that follows a function's expression in lanes."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from fractions import Fraction
from functools import cache, reduce
from itertools import product
from operator import and_, or_

from flint import arb

from ulpcheck.formulas.balls import ball_of
from ulpcheck.formulas.evaluation import Complex, Evaluation
from ulpcheck.formulas.expression import Node
from ulpcheck.formulas.limits import at_infinity
from ulpcheck.formulas.primitives import PRIMITIVES
from ulpcheck.formulas.series import Undecided, working
from ulpcheck.functions.output import RealOutput
from ulpcheck.judge.by_mpmath import approximate
from ulpcheck.kernels import ops
from ulpcheck.kernels.graph import Value, boolean, f64, u64
from ulpcheck.kernels.program import Program
from ulpcheck.screens.composed import primitives
from ulpcheck.screens.composed.ball import Ball, choose
from ulpcheck.screens.composed.rewrite import WITH_ASYMPTOTIC_FORM, for_lanes
from ulpcheck.screens.double_double.enclose import FAINT, ONE_SIDED, RESIDUAL_ERROR, amended, exactly, unless
from ulpcheck.screens.evaluator import Enclosure, Estimate, Fallback

_PRECISION = 256
_MOST_STEPS = 160  # A longer expression takes more time to compile than Arb takes on a sample.
_RATIONAL = frozenset({"argument", "add", "mul", "div", "floor", "where", "prefer", "rounded"})
_VAST_EXPONENT, _VANISHING_EXPONENT, _LARGEST_SHIFT = 2200, -1300, 2400.0  # Past the first two, only the sign counts.
_MOST_ARGUMENTS_WITH_LIMITS = 3


def _steps(expression: Node) -> list[Node]:
    return [node for node in expression.walk() if node.uses]


def is_rational(expression: Node) -> bool:
    """Lanes keep its exact results exact, which no table does."""
    steps = (node for node in expression.walk() if node.uses or node.op == "untraced")
    return all(node.op in _RATIONAL or (node.op == "power" and node.detail.denominator <= 2) for node in steps)


def _constant(node: Node) -> Ball:
    try:
        value = Evaluation([])(node)
    except Undecided:
        return Ball.of(1.0).unless(True)
    if isinstance(value, Complex) and value.nonreal:
        return replace(Ball.of(1.0), nonreal=boolean(True))
    return Ball.constant(ball_of(node, ()))


def _power(x: Ball, exponent: Fraction) -> Ball:
    if exponent.denominator == 1:
        return x**exponent.numerator
    if exponent.denominator == 2:
        found = choose(x.anchor < 0, -x, x).sqrt() ** exponent.numerator
    else:
        logarithm = primitives.apply("log", choose(x.anchor < 0, -x, x))
        found = primitives.apply("exp", logarithm * Ball.constant(arb(exponent.numerator) / exponent.denominator))
        found = choose(x.is_zero & (exponent > 0), x, found)
    return choose(x.anchor < 0, replace(Ball.of(1.0), nonreal=boolean(True)), found).unless(x.unknown | x.nonreal)


def _holds(test: Ball, signs: frozenset[int]) -> Value:
    cases = {-1: test.anchor < 0, 0: test.anchor == 0, 1: test.anchor > 0}
    return reduce(or_, (cases[sign] for sign in sorted(signs)))


class _Composition:
    """Every branch is computed, and each lane takes its own."""

    def __init__(self, arguments: Sequence[Value]) -> None:
        self._arguments = arguments
        self.ball = cache(self._ball)

    def _ball(self, node: Node) -> Ball:
        if not node.uses:
            return _constant(node)
        if node.op == "argument":
            return Ball.of(self._arguments[node.detail])
        if node.op in PRIMITIVES and node.op != "power":
            if any(each.uses for each in node.operands[1:]):
                return Ball.of(1.0).unless(True)
            parameters = [ball_of(each, ()) for each in node.operands[1:]]
            return primitives.apply(node.op, self.ball(node.operands[0]), parameters)
        x, *others = map(self.ball, node.operands)
        match node.op:
            case "add":
                return x + others[0]
            case "mul":
                return self._times(x, node.operands[1].detail) if node.operands[1].op == "number" else x * others[0]
            case "div":
                return x / others[0]
            case "power":
                return _power(x, node.detail)
            case "floor":
                return primitives.floor(x)
            case "rounded":
                return primitives.rounded(x, node.detail)
            case "prefer":
                return choose((x.anchor > 0) & ~x.unknown & ~x.nonreal, *others)
            case "where":
                return choose(_holds(x, node.detail), *others).unless(x.unknown | x.nonreal)
        return replace(Ball.of(1.0), nonreal=boolean(True)).unless(x.unknown)  # "nonreal", with its real part.

    @staticmethod
    def _times(x: Ball, number: Fraction) -> Ball:
        """Dividing last keeps 6 * (1/3) exact, and a power of two needs no arithmetic."""
        above, below = abs(number).as_integer_ratio()
        x = -x if number < 0 else x
        x = x if above.bit_count() == 1 else x * Ball.constant(arb(above))
        x = x if below.bit_count() == 1 else x / Ball.constant(arb(below))
        twos = [each.bit_length() - 1 if each.bit_count() == 1 else 0 for each in (above, below)]
        return replace(x, shift=x.shift + float(twos[0] - twos[1])) if twos[0] != twos[1] else x

    def enclosure(self, node: Node) -> Enclosure:
        """Infinities and NaN that the reference returns lie only at the ends of its own branches."""
        if node.op == "special":
            return exactly(float(node.detail))
        if node.op != "where" or not any(each.op == "special" for each in node.walk()):
            return _enclosure(self.ball(node))
        test, (chosen, otherwise) = self.ball(node.operands[0]), map(self.enclosure, node.operands[1:])
        return unless(unless(otherwise, _holds(test, node.detail), chosen), test.unknown | test.nonreal, _nothing())


def _nothing() -> Enclosure:
    return Enclosure(f64(1.0), f64(0.0), f64(math.inf))


def _enclosure(x: Ball) -> Enclosure:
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
        ops.where(x.is_zero, 0.0, ops.clamp(x.shift, -_LARGEST_SHIFT, _LARGEST_SHIFT)),
    )
    vague = (x.smaller & (x.shift > _VANISHING_EXPONENT)) | (x.larger & (x.shift < _VAST_EXPONENT))
    return unless(unless(found, x.nonreal, exactly(math.nan)), x.unknown | (vague & ~x.nonreal), _nothing())


@cache
def _limits(function: RealOutput) -> list[tuple[tuple[float, ...], float]]:
    """Where one argument is infinite and the signs of the others settle the value: such arguments, and that value."""

    def found() -> Iterator[tuple[tuple[float, ...], float]]:
        for signs, place in product(product((-1, 1), repeat=function.arity), range(function.arity)):
            example = tuple(sign * (math.inf if at == place else 1.375) for at, sign in enumerate(signs))
            limit = at_infinity(function.expression, signs, place)
            if limit is not None and approximate(function, example, _PRECISION) == limit:
                yield example, limit

    return list(found()) if 1 < function.arity <= _MOST_ARGUMENTS_WITH_LIMITS else []


def _is_like(x: Value, example: float) -> Value:
    return x == example if math.isinf(example) else (x * example > 0) & (abs(x) < math.inf)


@dataclass(frozen=True)
class Composed:
    function: RealOutput

    def estimate(self, program: Program, arguments: Sequence[Value]) -> Estimate:
        def not_finite() -> Enclosure:
            found = _nothing()
            for example, limit in _limits(self.function):
                found = unless(found, reduce(and_, map(_is_like, arguments, example)), exactly(limit))
            return unless(found, reduce(or_, map(ops.is_nan, arguments)), exactly(math.nan))

        def compose() -> Enclosure:
            with working(_PRECISION):
                found = _Composition(arguments).enclosure(for_lanes(self.function.expression))
            if self.function.in_catalogue:  # It prescribes the signs of zeros, and what is due where it has no value.
                return unless(found, reduce(or_, (~(abs(x) > 0) for x in (*arguments, found.anchor))), _nothing())
            return amended(found, (reduce(or_, (~(abs(x) < math.inf) for x in arguments)), not_finite))

        return Estimate(None, None, compose)


def composed(function: RealOutput) -> Fallback:
    """Lanes, if they can follow the expression. Their formulas reach every argument, as their tables do not."""
    expression = function.expression
    if expression.op == "untraced" or len(_steps(for_lanes(expression))) > _MOST_STEPS:
        return Fallback()
    used = {node.op for node in _steps(expression)} & set(PRIMITIVES) - {"power", *WITH_ASYMPTOTIC_FORM}
    return Fallback(Composed(function), all(map(primitives.has_formula, used)))
