"""Pieces of the float32 axis, and the rows that describe each kind."""

import math
import struct
from collections.abc import Callable, Mapping, Sequence
from fractions import Fraction
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from flint import arb, arb_poly

from ulpcheck.formulas.expansion import Expansion
from ulpcheck.formulas.series import Undecided, working
from ulpcheck.numbers.formats import F32, power_of_two
from ulpcheck.screens.fitting.interval import Interval, Local, Quantity
from ulpcheck.screens.fitting.polynomial import distance, economised, shortened
from ulpcheck.screens.float32 import evaluators

BINADE = 1 << 23
TINY_EXPONENT = -172  # 2^-23 of the smallest float32: of anything less, only the sign matters.
NEAR = evaluators.NUDGE * (1 + evaluators.NUDGE_SHARE) * 31 / 32  # The largest relative residual of an anchor.
DEEP_EXPONENT = -100  # Of a smaller relative residual, only the side is kept.
BITS = 60  # Of a series that is to be a piece.
_UP_TO_TWICE = 1 - 2.0**-40  # The relative bound for "anywhere between zero and twice this".
_DENOMINATORS = np.arange(1.0, 1025.0)
SHORT_SERIES, LONG_SERIES = 16, 52  # The long one is good to 2^-52 over a binade, beside a pole at zero.
_TERMS_THAT_COUNT = 18  # Where later ones are large, no polynomial fits anyway.
_MOST_HALVINGS = 4
_HOPELESS_TERM, _NEGLIGIBLE_TERM = 2.0**-36, 2.0**-72  # As shares of the value.
Row = dict[int, float]


def value_at(bits: int) -> float:
    """F32.decode, for the tabulation's inner loop."""
    return float(struct.unpack("f", struct.pack("I", bits))[0])


class Span(NamedTuple):
    """An aligned run of float32 patterns within one binade."""

    first: int
    size: int

    @property
    def ends(self) -> tuple[int, int]:
        return 0, self.size - 1

    @property
    def interval(self) -> Interval:
        """Input i is at u = 2i / size - 1. The radius is a power of two, or its negative."""
        radius = (self.value(1) - self.value(0)) * self.size / 2 if self.size > 1 else 0.0
        return Interval(F32, self.first, self.first + self.size - 1, self.value(0) + radius, radius)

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

    def residual(self, x: Expansion, y: Expansion) -> Expansion:
        """Relative to the anchor's size."""
        slope = x * self.curvature + self.slope if self.curvature else self.slope
        origin = x * slope + self.constant if slope else Expansion.of(self.constant)
        return difference / abs(origin) if (difference := y - origin).terms else difference


def placement_row(span: Span) -> Row:
    *_, centre, radius, _ = span.interval
    return {evaluators.SCALE: 1 / radius, evaluators.OFFSET: -centre / radius} if radius else {}


def error_bound(series: Sequence[arb], coefficients: Sequence[float]) -> float:
    """A proved bound on how far Horner's rule on these very floats is from what the series holds.

    With |t| <= 1, coefficient k takes part in k + 1 fused steps, and the scorer is due 2^-54 of the value.
    """
    rounding = math.fsum((power + 1.5) * abs(each) for power, each in enumerate(coefficients)) * 2.0**-53
    return (distance(series, coefficients) + rounding) * (1 + 2.0**-20)


def polynomial_row(span: Span, series: Sequence[arb]) -> Row:
    coefficients = list(map(float, economised(series, evaluators.DEGREE + 1)))
    # A subnormal would slow the kernel, and adds nothing.
    coefficients = [each if abs(each) > 2.0**-900 else 0.0 for each in coefficients]
    row = dict(enumerate(coefficients, evaluators.COEFFICIENTS))
    return placement_row(span) | row | {evaluators.BOUND: error_bound(series, coefficients)}


def polynomial_pieces(
    span: Span, series: Sequence[arb], kind: int, suffices: Callable[[Span, Row], bool], halvings: int = _MOST_HALVINGS
) -> list[Piece] | None:
    """Halves the span until each row suffices. A half's series follows from the whole's, with no new proof."""
    if not (sizes := np.abs(np.fromiter(map(float, series), np.float64))).max() < 2.0**900:
        raise Undecided
    may_halve = halvings and span.size >= 4
    # The first term that a row lacks leaves 2^-DEGREE of itself. Such a row would only be made to be thrown away.
    if may_halve and sizes[evaluators.DEGREE + 1 :][:1].sum() > _HOPELESS_TERM * sizes.sum():
        row = dict(enumerate(map(float, series[: evaluators.DEGREE + 1]), evaluators.COEFFICIENTS))
    elif suffices(span, row := polynomial_row(span, shortened(series, _TERMS_THAT_COUNT))):
        return [Piece(span.first, kind, row)]
    series = shortened(series, int(np.flatnonzero(sizes >= _NEGLIGIBLE_TERM * sizes[0])[-1]) + 1)
    blur = float(sum(each.rad() for each in series))
    if not may_halve or not suffices(span, row | {evaluators.BOUND: 4 * blur}):
        return None
    found = []
    for half, middle in zip(span.halves(), (-0.5, 0.5), strict=True):
        with working(2 * BITS):
            own = arb_poly(list(series))(arb_poly([middle, 0.5])).coeffs()
        if (some := polynomial_pieces(half, own, kind, suffices, halvings - 1)) is None:
            return None
        found += some
    return found


def logarithm_row(span: Span, local: Local, quantity: Quantity, tolerance: float) -> Row | None:
    """Models log2 of a quantity's size. BOUND becomes relative to that size."""
    ln2 = arb.const_log2()
    row = polynomial_row(span, [each / ln2 for each in local.series(quantity, BITS, logarithm=True)])
    # A small error e in the logarithm is a relative error of under 0.7 e. The products that follow round a few times.
    row[evaluators.BOUND] += 2 * evaluators.EXP2_ERROR
    return row if row[evaluators.BOUND] < tolerance else None


def side_only_row(ceiling_exponent: int) -> Row:
    return {evaluators.COEFFICIENTS: ceiling_exponent - 1, evaluators.BOUND: _UP_TO_TWICE}


def anchored_piece(
    span: Span, anchor: Anchor, side: int, residual: Mapping[int, float], largest: float = 0.0, short: bool = True
) -> Piece:
    """`largest` bounds the relative residual. `short` is false for a constant with too many bits to nudge."""
    slope = anchor.slope
    twos = (slope.denominator & -slope.denominator).bit_length() - 1
    denominator = slope.denominator >> twos
    base = float(slope or anchor.constant)
    x_sign = math.copysign(1.0, span.value(0)) if slope else 1.0
    nudge = side * x_sign * (abs(base) * evaluators.NUDGE or 2.0 ** (TINY_EXPONENT - 1))
    if not short or denominator > evaluators.NUDGEABLE_DENOMINATOR:
        # A plain interval about the anchor, which the slope and the product each round; near-ties are then refined.
        nudge, bound = 0.0, abs(base) * (2.0**-49 if largest < 2.0**-50 else 2.0**-44)
    else:
        bound = abs(nudge) * evaluators.NUDGE_SHARE if side else abs(base) * 2.0**-51 if denominator > 1 else 0.0
    row = {
        evaluators.SIDE: side,
        evaluators.CONSTANT: float(anchor.constant),
        evaluators.NUMERATOR: float(slope * denominator),
        evaluators.DENOMINATOR: denominator,
        evaluators.NUDGED: base + nudge if side else base,
        evaluators.NUDGED_BOUND: bound,
        evaluators.LARGEST: abs(side) * (2.0 ** math.frexp(largest)[1] if largest else 2.0**TINY_EXPONENT),
    }
    return Piece(span.first, evaluators.ANCHORED, row | dict(residual))


def constant_piece(span: Span, value: float) -> Piece:
    """An exact constant: a zero, an infinity or NaN."""
    row = {evaluators.CONSTANT: value, evaluators.DENOMINATOR: 1.0, evaluators.NUDGED: value}
    return Piece(span.first, evaluators.ANCHORED, row)


def is_short(value: float) -> bool:
    """Whether a constant has few enough bits to nudge."""
    return math.frexp(value)[0] * 2**30 % 1 == 0


@lru_cache(maxsize=64)
def residual_of(anchor: Anchor) -> Quantity:
    """One object for equal anchors, so that what is proved of it is found again."""
    return anchor.residual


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
