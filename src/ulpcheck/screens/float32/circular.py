"""Formulas for the circular functions, which at large x change too fast between neighbours to be tabulated."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from fractions import Fraction
from functools import cache

import mpmath

from ulpcheck.kernels import ops
from ulpcheck.kernels.graph import Value, f64, u64
from ulpcheck.kernels.program import Program
from ulpcheck.numbers.formats import F32, power_of_two
from ulpcheck.screens.evaluator import Estimate, Evaluator
from ulpcheck.screens.float32 import evaluators
from ulpcheck.screens.float32.evaluators import ROUNDER
from ulpcheck.screens.float32.pieces import BINADE, Piece, Span, constant_piece

TURN = evaluators.SAMPLED - 3  # Three columns: the factor that takes x to turns, in three parts.
# In units of 2^-53: 3 from the reduction times a condition number of at most pi/2; then 10.4 from the tangent's
# fraction, or 8 from the sine's series; and 0.5 to spare for the scorer.
RELATIVE_ERROR = 2.0**-49


@cache
def pi() -> Fraction:
    mantissa, exponent = mpmath.libmp.mpf_pi(400)[1:3]
    return int(mantissa) * power_of_two(exponent)


def turn_factor(binade: int, angle: Fraction) -> dict[int, float]:
    """Columns whose sum c gives x c = x / (angle pi) modulo 4, for every x of the binade."""
    step = power_of_two(max(binade & 0xFF, 1) - 150)
    rest, row = (step / (angle * pi())) % 4 / step, {}
    for column in range(TURN, TURN + 3):
        row[column] = float(rest)
        rest -= Fraction(row[column])
    return row


def reduce(program: Program, x: Value, offset: float = 0.0) -> tuple[Value, Value]:
    """x c - offset as an integer n, held in the low bits of n + ROUNDER, and a fraction of at most 1/2 + 2^-27.

    Each of the three parts rounds once, and the first only where the fraction is far larger than the other two. No
    float32 comes within 2^-32 of a multiple of the angle, so the 2^-133 that three parts leave out is nothing.
    """
    first, second, third = (program.row(TURN + part) for part in range(3))
    rounded = ops.fma(x, first, -offset) + ROUNDER if offset else ops.fma(x, first, ROUNDER)
    nearest = (ROUNDER - rounded) - offset if offset else ROUNDER - rounded
    return rounded, ops.fma(x, third, ops.fma(x, second, ops.fma(x, first, nearest)))


def _parity_sign(rounded: Value) -> Value:
    return rounded.view(u64) << 63


def flip_if_odd(value: Value, rounded: Value) -> Value:
    return (value.view(u64) ^ _parity_sign(rounded)).view(f64)


def sine_of_half_turns(fraction: Value) -> Value:
    """sin(pi f) for |f| <= 1/2, by its series to f^21."""
    series = [float((-1) ** term * pi() ** (2 * term + 1) / math.factorial(2 * term + 1)) for term in range(11)]
    return fraction * ops.polynomial(fraction * fraction, series)


def tangent_of_quarter_turns(fraction: Value, rounded: Value) -> Value:
    """tan(pi/2 (n + f)) for |f| <= 1/2. Nine steps of Lambert's continued fraction leave 2^-60 at pi/4."""
    angle = pi() / 2
    above = [
        float(Fraction(c, 34459425) * angle ** (2 * k + 1)) for k, c in enumerate((34459425, -4729725, 135135, -990, 1))
    ]
    below = [
        float(Fraction(c, 34459425) * angle ** (2 * k)) for k, c in enumerate((34459425, -16216200, 945945, -13860, 45))
    ]
    square = fraction * fraction
    sine, cosine = fraction * ops.polynomial(square, above), ops.polynomial(square, below)
    odd = ops.sign_set(_parity_sign(rounded))
    return ops.where(odd, -cosine, sine) / ops.where(odd, sine, cosine)


@dataclass(frozen=True)
class Circular:
    """The sine, the cosine or the tangent, from |x| = 1 up."""

    cosine: bool = False
    tangent: bool = False

    def pieces(self, binade: int) -> list[Piece] | None:
        if not F32.bias <= binade & 0xFF < 0xFF:
            return None
        angle = Fraction(1, 2) if self.tangent else Fraction(1)
        return [Piece(binade * BINADE, evaluators.FORMULA, turn_factor(binade, angle))]

    def evaluators(self) -> Sequence[Evaluator]:
        return [self]

    def estimate(self, program: Program, arguments: Sequence[Value]) -> Estimate:
        rounded, fraction = reduce(program, arguments[0], 0.5 if self.cosine else 0.0)
        if self.tangent:
            value = tangent_of_quarter_turns(fraction, rounded)
        else:
            value = flip_if_odd(sine_of_half_turns(-fraction if self.cosine else fraction), rounded)
        return Estimate(value, abs(value) * RELATIVE_ERROR, tight=True)


@dataclass(frozen=True)
class HalfTurns:
    """sinpi, cospi or tanpi, from |x| = 1/8 up. The reduction is exact, and so are the zeros, poles and ones."""

    cosine: bool = False
    tangent: bool = False

    def pieces(self, binade: int) -> list[Piece] | None:
        if not F32.bias - 3 <= binade & 0xFF < 0xFF:
            return None
        if binade & 0xFF >= F32.bias + F32.precision:  # Even integers all.
            zero = -0.0 if binade >> 8 else 0.0
            return [constant_piece(Span(binade * BINADE, BINADE), 1.0 if self.cosine else zero)]
        return [Piece(binade * BINADE, evaluators.FORMULA, {})]

    def evaluators(self) -> Sequence[Evaluator]:
        return [self]

    def estimate(self, program: Program, arguments: Sequence[Value]) -> Estimate:
        (x,) = arguments
        size = abs(x)
        turns = size * 2 if self.tangent else size + 0.5 if self.cosine else size
        rounded = turns + ROUNDER
        fraction = turns - (rounded - ROUNDER)
        if self.tangent:
            value = tangent_of_quarter_turns(fraction, rounded)
            # At a zero or a pole, the second bit of n gives the sign.
            value = ops.where(fraction == 0, ops.copysign(value, (rounded.view(u64) << 62).view(f64)), value)
        else:
            value = ops.where(fraction == 0, 0.0, flip_if_odd(sine_of_half_turns(fraction), rounded))
        at_one = abs(fraction) == 0.5
        value = ops.where(at_one, ops.copysign(1.0, value), value)
        if not self.cosine:
            value = value * ops.copysign(1.0, x)
        return Estimate(value, ops.where(at_one | (fraction == 0), 0.0, abs(value) * RELATIVE_ERROR), may_be_exact=True)
