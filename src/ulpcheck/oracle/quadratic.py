"""Anchors of degree two, for users' references such as x * x and 1 - cos(x), whose ties are too many to judge."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from fractions import Fraction

from ulpcheck.kernels import ops
from ulpcheck.kernels.graph import Value
from ulpcheck.kernels.program import Program
from ulpcheck.oracle import forms
from ulpcheck.oracle.form import Enclosure, Estimate, Form
from ulpcheck.oracle.pieces import Anchor, Piece, Span, placement_row
from ulpcheck.oracle.truth import Exact, shorten
from ulpcheck.oracle.values import Values

NEAR = 2.0**-49  # The largest relative residual. A polynomial piece decides the ties of a larger one.
_SHORT_BITS = 42
_COEFFICIENTS = forms.SIDE + 1


def _short(value: Exact) -> Fraction | None:
    if not isinstance(value, Fraction):
        return Fraction(0) if value == 0 else None
    short = Fraction(shorten(value, _SHORT_BITS))
    return short if abs(value - short) < NEAR * abs(value) else None


def _in_position(span: Span, anchor: Anchor) -> list[Fraction]:
    """The anchor's coefficients in the piece's own t."""
    middle = Fraction(span.value(span.size // 2))
    half_width = middle - Fraction(span.value(0))
    slope = anchor.slope + 2 * anchor.curvature * middle
    return [anchor.at(float(middle)), slope * half_width, anchor.curvature * half_width**2]


def _is_exact_in_float64(coefficients: Sequence[Fraction], size: int) -> bool:
    """Each step of Horner's rule gives a multiple of the finest grain so far, and is at most the sum of the terms."""
    grain, reach = None, Fraction(0)
    for coefficient in reversed(coefficients):
        if float(coefficient) != coefficient:
            return False
        own = Fraction(coefficient.numerator & -coefficient.numerator, coefficient.denominator)
        grain = min(filter(None, (own, grain and grain * 2 / size)), default=None)
        reach += abs(coefficient)
        if grain and reach > grain * 2**53:
            return False
    return True


def quadratic_anchor(span: Span, values: Values) -> Anchor | None:
    """The quadratic through three inputs that have few bits, if their values have few too and float64 can follow it."""
    xs, ys = [], []
    for index in (0, span.size // 4, span.size // 2):
        if (y := _short(values.sure(span.first + index))) is None:
            return None
        xs.append(Fraction(span.value(index)))
        ys.append(y)
    curvature = (ys[0] - 2 * ys[1] + ys[2]) / (2 * (xs[1] - xs[0]) ** 2)
    slope = (ys[1] - ys[0]) / (xs[1] - xs[0]) - curvature * (xs[0] + xs[1])
    anchor = Anchor(ys[0] - (slope + curvature * xs[0]) * xs[0], slope, curvature)
    return anchor if _is_exact_in_float64(_in_position(span, anchor), span.size) else None


def quadratic_piece(span: Span, anchor: Anchor, side: int, residual: Mapping[int, float]) -> Piece:
    row = dict(enumerate(map(float, _in_position(span, anchor)), _COEFFICIENTS))
    return Piece(span.first, forms.FORMULA, row | {forms.SIDE: side} | dict(residual) | placement_row(span))


@dataclass(frozen=True)
class Quadratic:
    """anchor + SIDE * |anchor| * 2^polynomial, as `forms.Anchored`, where the anchor is exact in float64."""

    def pieces(self, binade: int) -> None:
        return None  # The tabulation finds them.

    def forms(self) -> Sequence[Form]:
        return [self]

    def estimate(self, program: Program, arguments: Sequence[Value]) -> Estimate:
        (x,), row = arguments, program.row
        t = ops.fma(x, row(forms.SCALE), row(forms.OFFSET))
        anchor = ops.polynomial(t, [row(_COEFFICIENTS + power) for power in range(3)])
        reach = abs(anchor) * row(forms.SIDE)

        def refine() -> Enclosure:
            fraction, exponent = forms.split_exp2(forms.tabulated(program, x))
            residual = reach * fraction * forms.power_of_two(exponent)
            return Enclosure(anchor, residual, abs(residual) * row(forms.BOUND))

        # The residual was seen at the samples alone, and may be a little larger between them.
        return Estimate(anchor, abs(reach) * (2 * NEAR), refine, may_be_exact=True)
