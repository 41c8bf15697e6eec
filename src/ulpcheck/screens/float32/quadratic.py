"""Anchors of degree two, for users' references such as x * x and 1 - cos(x), whose ties are too many to judge."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from fractions import Fraction

from ulpcheck.judge.by_mpmath import Exact
from ulpcheck.kernels import ops
from ulpcheck.kernels.graph import Value, f64
from ulpcheck.kernels.program import Program
from ulpcheck.numbers.formats import power_of_two
from ulpcheck.screens.evaluator import Enclosure, Estimate, Evaluator
from ulpcheck.screens.float32 import evaluators
from ulpcheck.screens.float32.pieces import Anchor, Piece, Span, placement_row

NEAR = 2.0**-49  # The largest relative residual. A polynomial piece decides the ties of a larger one.
_SHORT_BITS = 40
_DIVISORS = (1, 3, 5, 9, 15)  # hardswish is x (x + 3) / 6.
_DIVISOR, _COEFFICIENTS = evaluators.SIDE + 1, evaluators.SIDE + 2


def _short(value: Exact) -> Fraction | None:
    """The fraction with a short numerator and a small divisor that a value lies beside, if there is one."""
    if not isinstance(value, Fraction):
        return Fraction(0) if value == 0 else None
    if abs(value) >= evaluators.HUGE:
        return None
    for divisor in _DIVISORS:
        mantissa, exponent = math.frexp(float(value) * divisor)
        short = round(scaled := math.ldexp(mantissa, _SHORT_BITS))
        if abs(short - scaled) < NEAR * abs(scaled):
            return short * power_of_two(exponent - _SHORT_BITS) / divisor
    return None


def _in_position(span: Span, anchor: Anchor) -> tuple[list[Fraction], int]:
    """The anchor's coefficients in the piece's own t, over their odd common divisor."""
    middle = Fraction(span.value(span.size // 2))
    half_width = middle - Fraction(span.value(0))
    slope = anchor.slope + 2 * anchor.curvature * middle
    terms = [anchor.at(float(middle)), slope * half_width, anchor.curvature * half_width**2]
    common = math.lcm(*(term.denominator for term in terms))
    divisor = common // (common & -common)
    return [term * divisor for term in terms], divisor


def is_exact(span: Span, anchor: Anchor) -> bool:
    """Each step of Horner's rule gives a multiple of the finest grain so far, and is at most the sum of the terms."""
    grain, reach = None, Fraction(0)
    for coefficient in reversed(_in_position(span, anchor)[0]):
        if float(coefficient) != coefficient:
            return False
        own = Fraction(coefficient.numerator & -coefficient.numerator, coefficient.denominator)
        grain = min(filter(None, (own, grain and grain * 2 / span.size)), default=None)
        reach += abs(coefficient)
        if grain and reach > grain * 2**53:
            return False
    return True


def quadratic_anchor(span: Span, value_at: Callable[[float], Exact]) -> Anchor | None:
    """The quadratic through three inputs that have few bits, if their values have few too and float64 can follow it."""
    if span.size < 4:
        return None
    xs, ys = [], []
    for index in (0, span.size // 4, span.size // 2):
        if (y := _short(value_at(span.value(index)))) is None:
            return None
        xs.append(Fraction(span.value(index)))
        ys.append(y)
    curvature = (ys[0] - 2 * ys[1] + ys[2]) / (2 * (xs[1] - xs[0]) ** 2)
    slope = (ys[1] - ys[0]) / (xs[1] - xs[0]) - curvature * (xs[0] + xs[1])
    anchor = Anchor(ys[0] - (slope + curvature * xs[0]) * xs[0], slope, curvature)
    last = value_at(x := span.value(span.size - 1))  # It has many bits, so it is not beside the anchor by chance.
    fits = (isinstance(last, Fraction) or last == 0) and abs(Fraction(last) - anchor.at(x)) <= abs(
        anchor.at(x)
    ) * NEAR / 2
    return anchor if fits and is_exact(span, anchor) else None


def quadratic_piece(span: Span, anchor: Anchor, side: int, residual: Mapping[int, float]) -> Piece:
    coefficients, divisor = _in_position(span, anchor)
    row = dict(enumerate(map(float, coefficients), _COEFFICIENTS)) | {_DIVISOR: divisor}
    return Piece(span.first, evaluators.FORMULA, row | {evaluators.SIDE: side} | dict(residual) | placement_row(span))


@dataclass(frozen=True)
class Quadratic:
    """anchor + SIDE * |anchor| * 2^polynomial, as in `Anchored`, where the anchor times its divisor is exact."""

    def pieces(self, binade: int) -> None:
        return None  # The tabulation finds them.

    def evaluators(self) -> Sequence[Evaluator]:
        return [self]

    def estimate(self, program: Program, arguments: Sequence[Value]) -> Estimate:
        (x,), row = arguments, program.row
        t = ops.fma(x, row(evaluators.SCALE), row(evaluators.OFFSET))
        numerator, divisor = ops.polynomial(t, [row(_COEFFICIENTS + power) for power in range(3)]), row(_DIVISOR)

        def refine() -> Enclosure:
            anchor = numerator / divisor
            remainder = ops.fma(-anchor, divisor, numerator) / divisor
            fraction, exponent = evaluators.split_exp2(evaluators.tabulated(program, x))
            residual = abs(anchor) * row(evaluators.SIDE) * fraction * evaluators.power_of_two(exponent)
            return Enclosure(
                anchor, remainder + residual, abs(remainder) * 2.0**-49 + abs(residual) * row(evaluators.BOUND)
            )

        # Twice the largest residual leaves room for the scorer's roundings. Dividing rounds twice.
        share = abs(row(evaluators.SIDE)) * (2 * NEAR) + ops.where(divisor == 1, f64(0.0), 2.0**-51)
        value = numerator * (1.0 / divisor)
        return Estimate(value, abs(value) * share, refine, may_be_exact=True)
