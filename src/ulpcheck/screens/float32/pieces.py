"""Pieces of the float32 axis, and the rows that describe each kind."""

import math
import struct
from collections.abc import Mapping, Sequence
from fractions import Fraction
from typing import NamedTuple

import numpy as np

from ulpcheck.numbers.formats import floor_log2, power_of_two
from ulpcheck.screens.float32 import evaluators
from ulpcheck.screens.float32.fit import MIN_SIZE, Fit, fit, sample_points

BINADE = 1 << 23
TINY_EXPONENT = -172  # 2^-23 of the smallest float32: of anything less, only the sign matters.
NEAR = evaluators.NUDGE * (1 + evaluators.NUDGE_SHARE) * 31 / 32  # The largest relative residual of an anchor.
DEEP_EXPONENT = -100  # Of a smaller relative residual, only the side is kept.
_LOGARITHM_TOLERANCE = 2.0**-22
_UP_TO_TWICE = 1 - 2.0**-40  # The relative bound for "anywhere between zero and twice this".
_DENOMINATORS = np.arange(1.0, 1025.0)


def value_at(bits: int) -> float:
    """F32.decode, for the tabulation's inner loop."""
    return float(struct.unpack("f", struct.pack("I", bits))[0])


class Span(NamedTuple):
    """An aligned run of float32 patterns within one binade."""

    first: int
    size: int
    extra_checks: tuple[int, ...] = ()  # Further inputs at which to check a model.
    sparse: bool = False  # A few points will do, since no polynomial is fitted.

    @property
    def ends(self) -> tuple[int, int]:
        return 0, self.size - 1

    def points(self) -> list[int]:
        points = sample_points(self.size)
        if self.sparse and self.size >= MIN_SIZE:
            points = [*self.ends, *points[1:10:2]]
        return [*points, *self.extra_checks]

    def value(self, index: int) -> float:
        return value_at(self.first + index)

    def halves(self) -> tuple["Span", "Span"]:
        half = self.size // 2
        return Span(self.first, half), Span(self.first + half, half)


class Piece(NamedTuple):
    """The inputs from pattern `first` up to the next piece: their kind of evaluator, and its constants by column."""

    first: int
    kind: int
    row: Mapping[int, float]


class Anchor(NamedTuple):
    """A simple value that the function lies very close to, as sin(x) does to x.

    It is a constant, or a small rational multiple of x; only quadratic.py uses all three terms.
    """

    constant: Fraction = Fraction(0)
    slope: Fraction = Fraction(0)
    curvature: Fraction = Fraction(0)

    def at(self, x: float) -> Fraction:
        if self.curvature or (self.constant and self.slope):
            return self.constant + (self.slope + self.curvature * Fraction(x)) * Fraction(x)
        return self.slope * Fraction(x) if self.slope else self.constant


def placement_row(span: Span) -> dict[int, float]:
    half_width = (span.value(1) - span.value(0)) * span.size / 2
    return {evaluators.SCALE: 1 / half_width, evaluators.OFFSET: -span.value(0) / half_width - 1}


def polynomial_row(span: Span, fitted: Fit) -> dict[int, float]:
    return (
        placement_row(span)
        | {evaluators.BOUND: fitted.bound}
        | dict(enumerate(fitted.coefficients, evaluators.COEFFICIENTS))
    )


def log2(value: Fraction) -> float:
    """log2 |value| to 2^-40, for any exponent."""
    exponent = floor_log2(value)
    return exponent + math.log2(abs(value) * power_of_two(-exponent))


def logarithm_row(span: Span, logarithms: Sequence[float]) -> dict[int, float] | None:
    """Models log2 of a magnitude, given at the span's points. BOUND becomes relative to the magnitude."""
    if span.size < MIN_SIZE:  # Every input is a point.
        row = {evaluators.COEFFICIENTS: logarithms[0], evaluators.BOUND: max(logarithms) - min(logarithms)}
    elif not span.sparse:
        row = polynomial_row(span, fit(span.size, logarithms, span.extra_checks))
    else:
        return None
    # An error e in the logarithm is a relative error of e ln 2; the logarithms themselves are good to 2^-40.
    row[evaluators.BOUND] += 2.0**-38 + evaluators.EXP2_ERROR
    return row if row[evaluators.BOUND] < _LOGARITHM_TOLERANCE else None


def side_only_row(ceiling_exponent: int) -> dict[int, float]:
    return {evaluators.COEFFICIENTS: ceiling_exponent - 1, evaluators.BOUND: _UP_TO_TWICE}


def anchored_piece(
    span: Span, anchor: Anchor, side: int, residual: Mapping[int, float], largest: float = 0.0, short: bool = True
) -> Piece:
    """`largest` is the largest relative residual seen. `short` is false for a constant with too many bits to nudge."""
    slope = anchor.slope
    twos = (slope.denominator & -slope.denominator).bit_length() - 1
    denominator = slope.denominator >> twos
    base = float(slope or anchor.constant)
    x_sign = math.copysign(1.0, span.value(0)) if slope else 1.0
    nudge = side * x_sign * (abs(base) * evaluators.NUDGE or 2.0 ** (TINY_EXPONENT - 1))
    if not short or denominator > evaluators.NUDGEABLE_DENOMINATOR:
        # A plain interval about the anchor, which the slope and the product each round; near-ties are then refined.
        nudge, bound = 0.0, abs(base) * (2.0**-51 + 2 * largest)
    else:
        bound = abs(nudge) * evaluators.NUDGE_SHARE if side else abs(base) * 2.0**-51 if denominator > 1 else 0.0
    row = {
        evaluators.SIDE: side,
        evaluators.CONSTANT: float(anchor.constant),
        evaluators.NUMERATOR: float(slope * denominator),
        evaluators.DENOMINATOR: denominator,
        evaluators.NUDGED: base + nudge if side else base,
        evaluators.NUDGED_BOUND: bound,
    }
    return Piece(span.first, evaluators.ANCHORED, row | dict(residual))


def constant_piece(span: Span, value: float) -> Piece:
    """An exact constant: a zero, an infinity or NaN."""
    row = {evaluators.CONSTANT: value, evaluators.DENOMINATOR: 1.0, evaluators.NUDGED: value}
    return Piece(span.first, evaluators.ANCHORED, row)


def anchors_near(x: float, y: float) -> list[Anchor]:
    """The constant of 30 bits and the simple multiple of x that y lies beside, if there are any."""
    anchors, (mantissa, exponent) = [], math.frexp(y)
    if abs((short := round(mantissa * 2**30)) - mantissa * 2**30) < 2**31 * NEAR:
        anchors.append(Anchor(constant=short * power_of_two(exponent - 30)))
    if x and math.isfinite(x):
        mantissa, exponent = math.frexp(y / x)
        multiples = 2 * mantissa * _DENOMINATORS
        for place in np.flatnonzero(abs(multiples - np.rint(multiples)) < 4 * NEAR * _DENOMINATORS)[:1].tolist():
            anchors.append(Anchor(slope=Fraction(round(multiples[place]), place + 1) * power_of_two(exponent - 1)))
    return anchors
