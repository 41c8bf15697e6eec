"""Tries to fit one piece, a polynomial with its error bound, to a function over a span of float64 inputs."""

import math
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from fractions import Fraction
from functools import cache
from itertools import islice, pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ulpcheck.functions.output import RealOutput
from ulpcheck.judge.exact_value import Exact
from ulpcheck.numbers.formats import F64, floor_log2, power_of_two
from ulpcheck.screens.double_double import piece
from ulpcheck.screens.double_double.arithmetic import parts, precise
from ulpcheck.screens.double_double.enclose import FAINT, TINY
from ulpcheck.screens.double_double.interpolate import BITS, NODES, ONE, interpolate, leja_points
from ulpcheck.screens.double_double.piece import PieceKind
from ulpcheck.screens.double_double.values import Float64Anchor, Float64Values, is_saturated
from ulpcheck.screens.float32.branch_points import execution_path

Row = NDArray[np.float64]
TOLERANCE = 2.0**-80  # Relative. It leaves the judge at most about one input in 2^25.
_RATIO_TOLERANCE = 2.0**-51  # With three roundings, this is within `enclose.RESIDUAL_ERROR`.
_SURVEYED = 16  # The nodes that decide a piece's kind. The rest must then conform.
_VAST_LOG, _VANISHING_LOG = 1550.0, -1000.0  # The logarithms that stand for saturated values.
_SECANT_STEPS = 12
_MOST_BRANCH_POINTS = 8  # If so many leave a fit unharmed, they come from a series' length or rounding noise.
_BESIDE_BRANCH_POINT = (-1, 0, *(side << power for side in (-1, 1) for power in (10, 20, 30, 40)))


class Float64Span(NamedTuple):
    """The float64 patterns from `first` up to `stop`, finite, nonzero and of one sign."""

    first: int
    stop: int

    @property
    def size(self) -> int:
        return self.stop - self.first

    @property
    def ends(self) -> tuple[float, float]:
        return F64.decode(self.first), F64.decode(self.stop - 1)

    def halves(self) -> tuple["Float64Span", "Float64Span"]:
        """Cut at the roundest pattern, where functions defined by cases tend to change."""
        place = (self.first ^ (self.stop - 1)).bit_length() - 1
        middle = (self.stop - 1) >> place << place
        return Float64Span(self.first, middle), Float64Span(middle, self.stop)


class _Misfit(Exception):
    """A node does not conform to the kind of piece being tried."""


def row_of(kind: PieceKind, columns: dict[int, float] | None = None) -> Row:
    row = np.zeros(piece.ROW_WIDTH)
    for column, value in ({piece.KIND: kind} | (columns or {})).items():
        row[column] = value
    return row


def _fixed(value: Fraction) -> int:
    return (value.numerator << BITS) // value.denominator


def _fixed_log(value: Fraction) -> int:
    return int(precise.ldexp(precise.ln(precise.mpf(abs(value.numerator)) / value.denominator), BITS))


def _sign(value: Exact) -> int:
    return (value > 0) - (value < 0)


def _of_one_sign(quantity: Callable[[float], Fraction], x: float) -> tuple[int, Callable[[float], Fraction]]:
    """Its sign at x, and the quantity made to refuse a node at which it is zero or has the other."""
    side = _sign(quantity(x))

    def checked(x: float) -> Fraction:
        if _sign(value := quantity(x)) != side or not side:
            raise _Misfit
        return value

    return side, checked


class _Attempt:
    def __init__(self, values: Float64Values, span: Float64Span, extra_checks: Sequence[float] = ()) -> None:
        """`extra_checks` are further inputs at which the piece must hold."""
        self.values, self.span, self.extra_checks = values, span, extra_checks
        first, last = span.ends
        self.logarithmic = last / first > 2
        low, high = (math.log(abs(end)) if self.logarithmic else end for end in (first, last))
        self.centre, radius = low + (high - low) / 2, (high - low) / 2
        self.scale = 2.0 ** -max(math.ceil(math.log2(abs(radius))), -1022)
        # log errs by 2^-102 absolutely, and by 2^-102 of itself in adding the exponent's share and then the centre.
        self.t_error = (max(abs(low), abs(high)) + 1) * 2.0**-100 * self.scale if self.logarithmic else 0.0
        inner = (self.centre + radius * place for place in leja_points()[2:])
        inner = (math.copysign(math.exp(each), first) if self.logarithmic else each for each in inner)
        self.nodes = list(
            dict.fromkeys([first, last, *(x for x in inner if abs(first) < abs(x) < abs(last)), *extra_checks])
        )
        self.surveyed = list(dict.fromkeys([*self.nodes[:_SURVEYED], *extra_checks]))
        self.t = cache(self._t)

    def _t(self, x: float) -> int:
        if self.logarithmic:
            return int((_fixed_log(Fraction(x)) - _fixed(Fraction(self.centre))) * Fraction(self.scale))
        return _fixed((Fraction(x) - Fraction(self.centre)) * Fraction(self.scale))

    def y(self, x: float) -> Fraction:
        y = self.values(x).y
        if isinstance(y, float) and y != 0:
            raise _Misfit
        return Fraction(y)

    def _fitted(self, kind: PieceKind, target: Callable[[float], int], tolerance: float, nodes: list[float]) -> Row:
        """The tolerance is absolute for a logarithm, and otherwise relative to the least value."""
        target = cache(target)
        sizes = [abs(target(x)) / ONE for x in nodes[:_SURVEYED]]
        size, least = (1.0, 1.0) if kind >= PieceKind.EXPONENTIAL else (max(sizes), min(sizes))
        if len(nodes) < NODES:
            raise _Misfit
        extra_checks = [(self.t(x), target(x)) for x in self.extra_checks if x in nodes]
        fit = interpolate(
            lambda at: (self.t(nodes[at]), target(nodes[at])), extra_checks, size, tolerance * least, self.t_error
        )
        if fit is None:
            raise _Misfit
        columns = {piece.LOGARITHMIC: self.logarithmic, piece.CENTRE: self.centre, piece.SCALE: self.scale}
        columns |= dict(enumerate(fit.highs, piece.HIGHS)) | dict(enumerate(fit.lows, piece.LOWS))
        return row_of(kind, columns | {piece.BOUND: fit.bound})

    def _scaled(self, kind: PieceKind, quantity: Callable[[float], Fraction], nodes: list[float]) -> Row:
        exponents = [floor_log2(quantity(x)) for x in nodes[:_SURVEYED]]
        shift = max(exponents)
        if shift - min(exponents) > 20:
            raise _Misfit

        def target(x: float) -> int:
            if floor_log2(value := quantity(x)) > shift + 20:
                raise _Misfit
            return _fixed(value / power_of_two(shift))

        row = self._fitted(kind, target, TOLERANCE, nodes)
        row[piece.SHIFT] = shift
        return row

    def plain(self) -> Row:
        return self._scaled(PieceKind.PLAIN, _of_one_sign(self.y, self.nodes[0])[1], self.nodes)

    def _least_place(self) -> float:
        """Where the secant method finds the value least. Any place gives a true bound, and this one a tight one."""
        (low, high), tried = sorted(self.span.ends), list(self.surveyed)
        for _ in range(_SECANT_STEPS):
            best, second = sorted(tried, key=lambda x: abs(self.y(x)))[:2]
            if self.y(best) == self.y(second):
                break
            step = self.y(best) * (Fraction(best) - Fraction(second)) / (self.y(best) - self.y(second))
            if (x := float(min(max(Fraction(best) - step, Fraction(low)), Fraction(high)))) in tried:
                break
            tried.append(x)
        return min(tried, key=lambda x: abs(self.y(x)))

    def pivoted(self) -> Row:
        surveyed = [self.y(x) for x in sorted(self.surveyed)]
        crossings = sum(a * b < 0 for a, b in pairwise(surveyed))
        if self.logarithmic or crossings > 1:
            raise _Misfit
        pivot = self._least_place()
        least, others = self.y(pivot), [x for x in self.nodes if x != pivot]

        def slope(x: float) -> Fraction:
            return (self.y(x) - least) / ((Fraction(x) - Fraction(pivot)) * Fraction(self.scale))

        row = self._scaled(PieceKind.PIVOTED, _of_one_sign(slope, others[0])[1], others)
        row[piece.PIVOT] = pivot
        row[piece.AT_PIVOT : piece.AT_PIVOT + 2] = parts(least / power_of_two(int(row[piece.SHIFT])))
        if least and not 2.0**-500 < abs(row[piece.AT_PIVOT]) < 2.0**20:
            raise _Misfit
        return row

    def exponential(self) -> Row:
        side, y = _of_one_sign(self.y, self.nodes[0])
        vast = abs(y(self.nodes[0])) > 1
        if all(is_saturated(y(x)) and (abs(y(x)) > 1) == vast for x in self.surveyed):
            row = row_of(PieceKind.EXPONENTIAL, {piece.HIGHS: _VAST_LOG if vast else _VANISHING_LOG})
        else:
            row = self._fitted(PieceKind.EXPONENTIAL, lambda x: _fixed_log(y(x)), TOLERANCE, self.nodes)
        row[piece.SIDE] = side
        return row

    def anchored(self, anchor: Float64Anchor) -> Row:
        @cache
        def small_ratio(x: float) -> Fraction:
            if abs(ratio := anchor.ratio(x, self.y(x))) > TINY:
                raise _Misfit
            return ratio

        side, ratio = _of_one_sign(small_ratio, self.nodes[0])
        if not any(map(small_ratio, self.surveyed)):
            row = row_of(PieceKind.ANCHORED)
        elif max(abs(ratio(x)) for x in self.surveyed) < FAINT / 8:
            row = row_of(PieceKind.ANCHORED, {piece.HIGHS: _VANISHING_LOG})
        else:
            row = self._fitted(PieceKind.ANCHORED, lambda x: _fixed_log(ratio(x)), _RATIO_TOLERANCE, self.nodes)
        row[[piece.SIDE, piece.FACTOR, piece.DIVISOR, piece.SHIFT]] = side, *anchor
        return row

    def _ways(self) -> list[Callable[[], Row]]:
        first, last = map(self.values, self.span.ends)
        # Deep in the tail of a user's function a node needs the slow top precision, so only the ends get it.
        if first.at_top and last.at_top and not self.values.top_only:
            if first.is_exact != last.is_exact:
                return []
            if all(self.values.looks_like(x, first) for x in self.surveyed[2:]):
                self.surveyed = self.nodes[:2]
        nodes = [self.values(x) for x in self.surveyed]
        constant = first.y
        if isinstance(constant, float) and all(isinstance(n.y, float) and repr(n.y) == repr(constant) for n in nodes):
            return [lambda: row_of(PieceKind.CONSTANT, {piece.FACTOR: constant})]
        for anchor, count in Counter(anchor for node in nodes for anchor in node.anchors).most_common(1):
            if count > 1:
                return [lambda: self.anchored(anchor)]  # noqa: B023
        if all(is_saturated(node.y) for node in nodes):
            return [self.exponential]
        return [self.plain, self.exponential, self.pivoted]

    def row(self) -> Row | None:
        for way in self._ways():
            try:
                return way()
            except _Misfit:
                continue
        return None


def _branch_points(function: RealOutput, surveyed: list[float]) -> Iterator[int]:
    """The patterns at which a user's reference takes another path than at the one before; see `branch_points`."""

    @cache
    def path_at(pattern: int) -> list[object]:
        return execution_path(function, F64.decode(pattern))

    pending = list(pairwise(sorted(map(F64.encode, surveyed))))
    while pending:
        low, high = pending.pop()
        if path_at(low) == path_at(high):
            continue
        if high - low == 1:
            yield high
        else:
            pending += pairwise((low, (low + high) // 2, high))


def model(values: Float64Values, span: Float64Span) -> Row | None:
    """A piece for the whole span, if one will do."""
    attempt = _Attempt(values, span)
    row = attempt.row()
    if row is None or values.function.is_smooth:
        return row
    branch_points = islice(_branch_points(values.function, attempt.nodes[:_SURVEYED]), _MOST_BRANCH_POINTS)
    patterns = sorted({point + offset for point in branch_points for offset in _BESIDE_BRANCH_POINT})
    extra_checks = [F64.decode(pattern) for pattern in patterns if span.first <= pattern < span.stop]
    if not all(map(values.is_confirmed, span.ends)):
        return _Attempt(Float64Values(values.function, top_only=True), span, extra_checks).row()
    return _Attempt(values, span, extra_checks).row() if extra_checks else row
