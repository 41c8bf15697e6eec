"""Formulas for tgamma, lgamma and polygamma at negative x, where the poles are too many to tabulate around.

gamma(x) = R(x) / sin(pi x), and R(x) = pi / gamma(1 - x) is smooth, so a piece tabulates R, its logarithm, or a
derivative of that.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

import mpmath

from ulpcheck.formulas.beyond_mpmath import cotangent_coefficients
from ulpcheck.functions.output import Real, RealOutput
from ulpcheck.kernels import ops
from ulpcheck.kernels.graph import Value, f64, i32, u64
from ulpcheck.kernels.program import Program
from ulpcheck.numbers.formats import F32
from ulpcheck.screens.evaluator import Estimate, Evaluator
from ulpcheck.screens.fitting.interval import Local, value_itself
from ulpcheck.screens.float32 import evaluators
from ulpcheck.screens.float32.circular import flip_if_odd, pi, sine_of_half_turns, tangent_of_quarter_turns
from ulpcheck.screens.float32.evaluators import ROUNDER
from ulpcheck.screens.float32.pieces import (
    BINADE,
    BITS,
    LONG_SERIES,
    Piece,
    Row,
    Span,
    constant_piece,
    polynomial_pieces,
)
from ulpcheck.screens.float32.quadratic import Quadratic
from ulpcheck.screens.float32.tabulate import PieceMaker, bisect, fitter_for

_NEGATIVE = 0x100
_TOLERANCE = 2.0**-50
# From x = -48 down, R is under 2^-201 and the sine over 2^-17, so gamma is too small to need more than its sign.
_VANISHED = -48.0
_STAND_IN = 2.0**-200
_SINE_ERROR = 12 * 2.0**-53  # 11 from the series, as in circular.py, and the reduction is exact.
_COTANGENT_ERROR = 13 * 2.0**-53  # For each power: 10.4 from the fraction, as in circular.py, and 2 more roundings.
HIGHEST_ORDER = 12  # Of polygamma. Beside a pole, a higher one is too large for an estimate.
_ROOT_HALF_BITS = 0x3FE6A09E667F3BCD
_ATANH_SERIES = [2 / (2 * k + 1) for k in range(11)]


def _pieces(binade: int, at_poles: float, model: PieceMaker) -> list[Piece] | None:
    exponent, whole = binade - _NEGATIVE - F32.bias, Span(binade * BINADE, BINADE)
    if not -1 <= exponent <= F32.emax:
        return None
    return bisect(whole, model) if exponent < F32.mantissa_bits else [constant_piece(whole, at_poles)]


def _fitter(define: Callable[[Real], Real], floor: float, kind: int = evaluators.FORMULA) -> PieceMaker:
    """Fits to a tolerance that is relative to the value, or to `floor` where that is larger."""
    fitter = fitter_for(RealOutput("smooth part", define))

    def is_tight(span: Span, row: Row) -> bool:
        size = abs(row[evaluators.COEFFICIENTS]) + abs(row[evaluators.COEFFICIENTS + 1])
        return row[evaluators.BOUND] < _TOLERANCE * max(size, floor)

    def write(span: Span, local: Local) -> list[Piece] | None:
        return polynomial_pieces(span, local.series(value_itself, BITS), kind, is_tight)

    return lambda span: fitter.attempt(span.interval, partial(write, span), LONG_SERIES)[0]


def _sine(x: Value) -> Value:
    """sin(pi x) for |x| < 2^23."""
    rounded = x + ROUNDER
    return flip_if_odd(sine_of_half_turns(x - (rounded - ROUNDER)), rounded)


def _log(value: Value) -> Value:
    """For a value of at most 1; within 2^-53 (2 |log| + 2).

    The mantissa m is within a factor of root 2 of 1, so s = (m - 1) / (m + 1) is under 0.172 and log m = 2 atanh s
    under 0.35. That takes two roundings from s and two from the series, and the terms left out are under 2^-60.
    """
    offset = value.view(u64) - _ROOT_HALF_BITS
    exponent = f64(ops.high_word(offset).view(i32) >> 20)
    mantissa = ((offset & (2**52 - 1)) + _ROOT_HALF_BITS).view(f64)
    ratio = (mantissa - 1.0) / (mantissa + 1.0)
    return ops.fma(exponent, math.log(2), ratio * ops.polynomial(ratio * ratio, _ATANH_SERIES))


@dataclass(frozen=True)
class ReflectedGamma:
    def pieces(self, binade: int) -> list[Piece] | None:
        fitted = _fitter(lambda x: mpmath.pi / mpmath.gamma(1 - x), 0.0)

        def model(span: Span) -> list[Piece] | None:
            if span.value(0) > _VANISHED:
                return fitted(span)
            row = {evaluators.COEFFICIENTS: _STAND_IN, evaluators.BOUND: _STAND_IN * (1 - 2.0**-40)}
            return [Piece(span.first, evaluators.FORMULA, row)]

        return _pieces(binade, math.nan, model)

    def evaluators(self) -> Sequence[Evaluator]:
        return [self]

    def estimate(self, program: Program, arguments: Sequence[Value]) -> Estimate:
        (x,) = arguments
        sine = _sine(x)
        inverse = ops.where(sine == 0, math.nan, 1.0 / sine)
        value = evaluators.tabulated(program, x) * inverse
        # The reciprocal and the product round once each.
        bound = ops.fma(abs(value), _SINE_ERROR + 2.0**-52, abs(inverse) * program.row(evaluators.BOUND))
        return Estimate(value, ops.where(sine == 0, 0.0, bound))


@dataclass(frozen=True)
class ReflectedLogGamma:
    def pieces(self, binade: int) -> list[Piece] | None:
        return _pieces(binade, math.inf, _fitter(lambda x: mpmath.ln(mpmath.pi) - mpmath.loggamma(1 - x), 1.0))

    def evaluators(self) -> Sequence[Evaluator]:
        return [self]

    def estimate(self, program: Program, arguments: Sequence[Value]) -> Estimate:
        (x,) = arguments
        sine = abs(_sine(x))
        logarithm = _log(sine)
        value = evaluators.tabulated(program, x) - logarithm
        # The sine's relative error is an absolute one in its logarithm. Then come that function's own and the sum's.
        bound = ops.fma(abs(logarithm) + abs(value) + 1.0, 2.0**-52, program.row(evaluators.BOUND) + _SINE_ERROR)
        return Estimate(ops.where(sine == 0, math.inf, value), ops.where(sine == 0, 0.0, bound), may_be_exact=True)


@dataclass(frozen=True)
class ReflectedPolygamma:
    """The nth derivative of psi(1 - x) - pi cot(pi x). Its other binades are tabulated as a reference's are."""

    order: int

    def pieces(self, binade: int) -> list[Piece] | None:
        order = self.order
        smooth = _fitter(lambda x: (-1) ** order * mpmath.psi(order, 1 - x), float(order == 0), evaluators.FORMULA + 1)
        return _pieces(binade, self._at_poles, smooth)

    @property
    def _at_poles(self) -> float:
        return math.inf if self.order % 2 else math.nan

    def evaluators(self) -> Sequence[Evaluator]:
        return [Quadratic(), self]

    def estimate(self, program: Program, arguments: Sequence[Value]) -> Estimate:
        (x,), is_odd = arguments, self.order % 2
        turns = ops.fma(x, 2.0, 1.0)  # The tangent of so many quarter turns is -cot(pi x).
        rounded = turns + ROUNDER
        tangent = tangent_of_quarter_turns(turns - (rounded - ROUNDER), rounded)
        # In the tangent, every other coefficient is positive and the rest are 0. So nothing cancels.
        coefficients = [abs(each) * pi() ** (self.order + 1) for each in cotangent_coefficients(self.order) if each]
        steep = ops.polynomial(tangent * tangent, list(map(float, coefficients)))
        steep = steep if is_odd else steep * tangent
        value = steep + evaluators.tabulated(program, x)
        bound = ops.fma(abs(value), 2.0**-52, program.row(evaluators.BOUND) * (1 + 2.0**-48))
        bound = ops.fma(abs(steep), (self.order + 1) * _COTANGENT_ERROR, bound)
        is_pole = ops.floor(x) == x
        value, bound = ops.where(is_pole, self._at_poles, value), ops.where(is_pole, 0.0, bound)
        return Estimate(value, bound, may_be_exact=bool(is_odd))
