"""Chooses the kind of piece that suits a function over a span of float64 inputs, and fills in its row."""

import math
from collections.abc import Callable, Sequence
from contextlib import suppress
from fractions import Fraction
from functools import partial
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from flint import arb, arb_poly
from numpy.typing import NDArray

from ulpcheck.formulas.expansion import Expansion
from ulpcheck.formulas.series import Undecided, log2_above
from ulpcheck.numbers.formats import F64, floor_log2, power_of_two
from ulpcheck.screens.double_double import piece
from ulpcheck.screens.double_double.enclose import FAINT, TINY
from ulpcheck.screens.double_double.piece import PieceKind, polynomial_columns
from ulpcheck.screens.evaluator import VANISHING_EXPONENT, VAST_EXPONENT
from ulpcheck.screens.fitting.fitter import Fitter
from ulpcheck.screens.fitting.interval import Interval, Local, value_itself
from ulpcheck.screens.fitting.polynomial import some_values

Row = NDArray[np.float64]
TOLERANCE = 2.0**-80  # Relative. It leaves the judge at most about one input in 2^25.
_RATIO_TOLERANCE = 2.0**-51  # With three roundings, this is within `enclose.RESIDUAL_ERROR`.
_BITS, _RATIO_BITS = 100, 60  # Of the series that are cut down to these.
_VAST_LOG, _VANISHING_LOG = 1550.0, -1000.0  # The logarithms that stand for saturated values.
_WIDEST_RANGE = 20  # In bits, of the values of one polynomial.
_ANCHOR_BITS = 72  # A value this near an anchor would be in doubt under a plain polynomial's bound.
_LARGEST_DIVISOR = 4095
_NEWTON_STEPS = 8


class Float64Span(NamedTuple):
    """The float64 patterns from `first` up to `stop`, finite, nonzero and of one sign."""

    first: int
    stop: int

    @property
    def size(self) -> int:
        return self.stop - self.first

    def halves(self) -> tuple["Float64Span", "Float64Span"]:
        """Cut at the roundest pattern, where functions defined by cases tend to change."""
        place = (self.first ^ (self.stop - 1)).bit_length() - 1
        middle = (self.stop - 1) >> place << place
        return Float64Span(self.first, middle), Float64Span(middle, self.stop)

    def interval(self, centre: float | None = None) -> Interval:
        return Interval.between(F64, self.first, self.stop - 1, centre)


class _Anchor(NamedTuple):
    """x * factor / divisor * 2^shift, or factor * 2^shift if the divisor is 0."""

    factor: float
    divisor: int
    shift: int

    @property
    def number(self) -> Fraction:
        return Fraction(self.factor) * power_of_two(self.shift) / (self.divisor or 1)

    def ratio(self, x: Expansion, y: Expansion) -> Expansion:
        """y / anchor - 1."""
        anchor = x * self.number if self.divisor else Expansion.of(self.number)
        return (y - anchor) / anchor


def _normalised(value: Fraction) -> tuple[float, int]:
    shift = floor_log2(value)
    mantissa = float(value / power_of_two(shift))
    return (mantissa / 2, shift + 1) if abs(mantissa) == 2 else (mantissa, shift)


def _anchors_at(fitter: Fitter, pattern: int) -> set[_Anchor]:
    x = F64.decode(pattern)
    y = fitter.value(x)
    if not isinstance(y, Fraction) or not VANISHING_EXPONENT <= floor_log2(y) < VAST_EXPONENT:
        return set()
    (constant, shift), (slope, slope_shift) = _normalised(y), _normalised(y / Fraction(x))
    short = Fraction(slope).limit_denominator(_LARGEST_DIVISOR)
    candidates = {
        _Anchor(constant, 0, shift): y,
        _Anchor(short.numerator, short.denominator, slope_shift): y / Fraction(x),
    }
    return {anchor for anchor, own in candidates.items() if abs(own / anchor.number - 1) * 2**_ANCHOR_BITS < 1}


def row_of(kind: PieceKind, columns: dict[int, float] | None = None) -> Row:
    row = np.zeros(piece.ROW_WIDTH)
    for column, value in ({piece.KIND: kind} | (columns or {})).items():
        row[column] = value
    return row


def _of_logarithm(kind: PieceKind, local: Local, series: Sequence[arb], tolerance: float) -> Row | None:
    columns = polynomial_columns(local.interval, series)
    return row_of(kind, columns) if columns[piece.BOUND] <= tolerance else None


def _scaled(kind: PieceKind, interval: Interval, series: Sequence[arb]) -> Row | None:
    """The tolerance is relative to the least value."""
    shift = max(map(log2_above, series))
    if not VANISHING_EXPONENT - _WIDEST_RANGE < shift < VAST_EXPONENT + _WIDEST_RANGE:
        return None
    series = [each * arb((1, -shift)) for each in series]
    values = some_values(series, *(float(interval.position(end)) for end in interval.ends))
    least = max(values.min(), -values.max())
    if least < 2.0**-_WIDEST_RANGE or float(sum(each.rad() for each in series)) > TOLERANCE * least:
        return None
    columns = polynomial_columns(interval, series)
    return row_of(kind, columns | {piece.SHIFT: shift}) if columns[piece.BOUND] <= TOLERANCE * least else None


def _least_place(interval: Interval, series: Sequence[arb]) -> float:
    """Where Newton's method finds the value least. Any place gives a true bound, and this one a tight one."""
    slope = (curve := arb_poly([each.mid() for each in series])).derivative()
    low, high = sorted(interval.position(end).mid() for end in interval.ends)
    tried = [(low + (high - low) * part / 16).mid() for part in range(17)]
    values = [curve(u).mid() for u in tried]
    if sum(before * after < 0 for before, after in pairwise(values)) > 1:
        raise Undecided  # A pivot takes out only one zero.
    place = min(zip(map(abs, values), tried, strict=True))[1]
    for _ in range(_NEWTON_STEPS):
        if (step := curve(place) / slope(place)).is_finite():
            place = min(max((place - step).mid(), low), high)
    least, most = sorted(interval.ends)
    return min(max(float(place * interval.radius + interval.centre), least), most)


def _pivoted(span: Float64Span, local: Local) -> Row | None:
    interval = span.interval(_least_place(local.interval, local.series(value_itself, _BITS)))
    at_pivot, *slope = local.over(interval).series(value_itself, _BITS)
    stretch = arb(interval.radius) * piece.scale_of(interval)  # t / u.
    row = _scaled(PieceKind.PIVOTED, interval, [each / stretch for each in slope])
    if row is None or not abs(at_pivot := at_pivot * arb((1, -int(row[piece.SHIFT])))) < 2.0**_WIDEST_RANGE:
        return None
    high = float(at_pivot) if abs(at_pivot) > 2.0**-500 else 0.0
    low = float(at_pivot - high) if high else 0.0
    miss = at_pivot - high - low
    row[piece.AT_PIVOT : piece.AT_PIVOT + 3] = (
        high,
        low,
        0.0 if miss.is_zero() else 2.0 ** max(log2_above(miss) + 1, -600),
    )
    return row if row[piece.AT_PIVOT + 2] <= TOLERANCE else None


def _anchored(local: Local, anchor: _Anchor) -> Row | None:
    size, row = local.extent(anchor.ratio), None
    if size.is_zero:
        row = row_of(PieceKind.ANCHORED)
    elif size.sign and size.most < math.log2(FAINT / 8):
        row = row_of(PieceKind.ANCHORED, {piece.HIGHS: _VANISHING_LOG})
    elif size.sign and size.most <= math.log2(TINY):
        row = _of_logarithm(
            PieceKind.ANCHORED, local, local.series(anchor.ratio, _RATIO_BITS, logarithm=True), _RATIO_TOLERANCE
        )
    if row is not None:
        row[[piece.SIDE, piece.FACTOR, piece.DIVISOR, piece.SHIFT]] = size.sign, *anchor
    return row


def _exponential(local: Local, side: int) -> Row | None:
    row = _of_logarithm(PieceKind.EXPONENTIAL, local, local.series(value_itself, _BITS, logarithm=True), TOLERANCE)
    if row is not None:
        row[piece.SIDE] = side
    return row


def choose_row(fitter: Fitter, span: Float64Span, local: Local) -> Row | None:
    """A piece for the whole span, if one will do."""
    if local.special is not None:
        return row_of(PieceKind.CONSTANT, {piece.FACTOR: local.special})
    size = local.extent(value_itself)
    if size.sign and (size.most < VANISHING_EXPONENT or size.least >= VAST_EXPONENT):
        logarithm = _VAST_LOG if size.most > 0 else _VANISHING_LOG
        return row_of(PieceKind.EXPONENTIAL, {piece.HIGHS: logarithm, piece.SIDE: size.sign})
    # One input may land on an anchor by chance. If two near an end do, a polynomial would leave near-ties.
    reach = min(span.size, 1 << F64.mantissa_bits) // 47
    for end, step in ((span.first, reach), (span.stop - 1, -reach)) if size.sign else ():
        if (anchors := _anchors_at(fitter, end + step)) and (anchors := anchors & _anchors_at(fitter, end + 2 * step)):
            return _anchored(local, min(anchors))
    ways: list[Callable[[], Row | None]] = []
    if size.most - size.least < _WIDEST_RANGE:
        ways.append(lambda: _scaled(PieceKind.PLAIN, local.interval, local.series(value_itself, _BITS)))
    if size.sign and size.most - size.least > 2:
        ways.append(partial(_exponential, local, size.sign))
    if not local.interval.logarithmic and size.most - size.least > 8:
        ways.append(partial(_pivoted, span, local))
    for way in ways:
        with suppress(Undecided):
            if (row := way()) is not None:
                return row
    return None
