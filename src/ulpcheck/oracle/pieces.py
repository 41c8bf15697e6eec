"""Pieces of the float32 axis, and the rows that describe each kind."""

import math
from collections.abc import Mapping, Sequence
from fractions import Fraction
from typing import NamedTuple

from ulpcheck.formats import F32, floor_log2, power_of_two
from ulpcheck.oracle import forms
from ulpcheck.oracle.fit import MIN_SIZE, Fit, fit
from ulpcheck.oracle.truth import Exact, shorten

BINADE = 1 << 23
TINY = power_of_two(-172)  # 2^-23 of the smallest float32: only its sign matters.
NEAR = Fraction(forms.NUDGE * (1 + forms.NUDGE_SHARE)) * Fraction(31, 32)  # The largest relative residual of an anchor.
DEEP_EXPONENT = -100  # Of a smaller relative residual, only the side is kept.
_LOGARITHM_TOLERANCE = 2.0**-22
_UP_TO_TWICE = 1 - 2.0**-40  # The relative bound for "anywhere between zero and twice this".


class Span(NamedTuple):
    """An aligned run of float32 patterns within one binade."""

    first: int
    size: int

    def value(self, index: int) -> float:
        return F32.decode(self.first + index)

    def halves(self) -> tuple["Span", "Span"]:
        half = self.size // 2
        return Span(self.first, half), Span(self.first + half, half)


class Piece(NamedTuple):
    first: int
    kind: int
    row: Mapping[int, float]


class Anchor(NamedTuple):
    """A constant, or a small rational multiple of x."""

    constant: Exact = 0.0
    slope: Fraction = Fraction(0)

    def at(self, x: float) -> Fraction:
        return self.slope * Fraction(x) if self.slope else Fraction(self.constant)


def polynomial_row(span: Span, fitted: Fit) -> dict[int, float]:
    half_width = (span.value(1) - span.value(0)) * span.size / 2
    row = {forms.SCALE: 1 / half_width, forms.OFFSET: -span.value(0) / half_width - 1, forms.BOUND: fitted.bound}
    return row | dict(enumerate(fitted.coefficients, forms.COEFFICIENTS))


def log2(value: Fraction) -> float:
    """log2 |value| to 2^-40, for any exponent."""
    exponent = floor_log2(value)
    return exponent + math.log2(abs(value) * power_of_two(-exponent))


def logarithm_row(span: Span, magnitudes: Sequence[Fraction]) -> dict[int, float] | None:
    """Models log2 of the magnitudes at the span's sample points. BOUND becomes relative to a magnitude."""
    logarithms = [log2(magnitude) for magnitude in magnitudes]
    if span.size == 1:
        row = {forms.COEFFICIENTS: logarithms[0], forms.BOUND: 0.0}
    elif span.size >= MIN_SIZE:
        row = polynomial_row(span, fit(span.size, list(map(Fraction, logarithms))))
    else:
        return None
    # An error e in the logarithm is a relative error of e ln 2; the logarithms themselves are good to 2^-40.
    row[forms.BOUND] += 2.0**-38 + forms.EXP2_ERROR
    return row if row[forms.BOUND] < _LOGARITHM_TOLERANCE else None


def side_only_row(ceiling_exponent: int) -> dict[int, float]:
    return {forms.COEFFICIENTS: ceiling_exponent - 1, forms.BOUND: _UP_TO_TWICE}


def anchored_piece(span: Span, anchor: Anchor, side: int, residual: Mapping[int, float], short: bool = True) -> Piece:
    """`short` is false for a constant anchor with too many bits to be nudged."""
    slope = anchor.slope
    twos = (slope.denominator & -slope.denominator).bit_length() - 1
    denominator = slope.denominator >> twos
    base = float(slope or anchor.constant)
    x_sign = math.copysign(1.0, span.value(0)) if slope else 1.0
    nudge = side * x_sign * (abs(base) * forms.NUDGE or float(TINY) / 2)
    if not short or denominator > forms.NUDGEABLE_DENOMINATOR:
        bound = abs(base)  # Decides nothing, so each lane is refined.
    else:
        bound = abs(nudge) * forms.NUDGE_SHARE if side else abs(base) * 2.0**-51 if denominator > 1 else 0.0
    row = {
        forms.SIDE: side,
        forms.CONSTANT: float(anchor.constant),
        forms.NUMERATOR: float(slope * denominator),
        forms.DENOMINATOR: denominator,
        forms.NUDGED: base + nudge if side else base,
        forms.NUDGED_BOUND: bound,
    }
    return Piece(span.first, forms.ANCHORED, row | dict(residual))


def constant_piece(span: Span, value: float) -> Piece:
    """An exact constant: a zero, an infinity or NaN."""
    row = {forms.CONSTANT: value, forms.DENOMINATOR: 1.0, forms.NUDGED: value}
    return Piece(span.first, forms.ANCHORED, row)


def candidate_anchors(x: float, y: Fraction) -> list[Anchor]:
    """The short constant and the simple multiple of x that lie nearest to y."""
    anchors = [Anchor(constant=shorten(y, 30))]
    if x and math.isfinite(x):
        ratio = y / Fraction(x)
        scale = power_of_two(floor_log2(ratio))
        anchors.append(Anchor(slope=(ratio / scale).limit_denominator(1024) * scale))
    return anchors
