"""Follows an expression on lanes of balls."""

from collections.abc import Sequence
from dataclasses import replace
from fractions import Fraction
from functools import partial, reduce
from operator import or_

from flint import arb

from ulpcheck.formulas.balls import ball_of
from ulpcheck.formulas.evaluation import Complex, Evaluation
from ulpcheck.formulas.expression import Node
from ulpcheck.formulas.primitives import PRIMITIVES
from ulpcheck.formulas.series import Undecided
from ulpcheck.kernels.graph import Value, boolean, traced_once
from ulpcheck.screens.composed import primitives
from ulpcheck.screens.composed.ball import Ball, choose


def _constant(node: Node) -> Ball:
    try:
        value = Evaluation([])(node)
    except Undecided:
        return Ball.one().unless(True)
    if isinstance(value, Complex) and value.nonreal:
        return replace(Ball.one(), nonreal=boolean(True))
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
    return choose(x.anchor < 0, replace(Ball.one(), nonreal=boolean(True)), found).unless(x.unknown | x.nonreal)


def has_sign(value: Value, signs: frozenset[int]) -> Value:
    cases = {-1: value < 0, 0: value == 0, 1: value > 0}
    return reduce(or_, (cases[sign] for sign in sorted(signs)))


class Composition:
    """Every branch is computed, and each lane takes its own."""

    def __init__(self, arguments: Sequence[Value]) -> None:
        self._arguments = arguments

    def ball(self, node: Node) -> Ball:
        """A step is shared with any other formula of the same program that has taken it."""
        used = (self._arguments[place].id for place in sorted(node.uses))
        return traced_once((node, *used), partial(self._ball, node))

    def _ball(self, node: Node) -> Ball:
        if not node.uses:
            return _constant(node)
        if node.op == "argument":
            return Ball.of(self._arguments[node.detail])
        if node.op in PRIMITIVES and node.op != "power":
            if any(each.uses for each in node.operands[1:]):
                return Ball.one().unless(True)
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
                return choose(has_sign(x.anchor, node.detail), *others).unless(x.unknown | x.nonreal)
        return replace(Ball.one(), nonreal=boolean(True)).unless(x.unknown)  # "nonreal", with its real part.

    @staticmethod
    def _times(x: Ball, number: Fraction) -> Ball:
        """Dividing last keeps 6 * (1/3) exact, and a power of two needs no arithmetic."""
        above, below = abs(number).as_integer_ratio()
        x = -x if number < 0 else x
        x = x if above.bit_count() == 1 else x * Ball.constant(arb(above))
        x = x if below.bit_count() == 1 else x / Ball.constant(arb(below))
        twos = [each.bit_length() - 1 if each.bit_count() == 1 else 0 for each in (above, below)]
        return replace(x, shift=x.shift + float(twos[0] - twos[1])) if twos[0] != twos[1] else x
