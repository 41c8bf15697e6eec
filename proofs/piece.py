"""What a float64 piece makes of its polynomial P. That P is near what it models is for its builder to prove."""

from itertools import product

from proofs.arithmetic import EXACT, binary, opened, pair
from proofs.claims import claim, require_bound
from proofs.enclosures import CONTRACTS, NEGLIGIBLE, RATIO_ERROR, beside, require_encloses
from proofs.interpreter import (
    ONE,
    PROGRAM,
    ZERO,
    Contracts,
    Range,
    Run,
    Traced,
    U,
    both_signs,
    prove,
    trace,
    with_grain,
)
from proofs.polynomials import Number, distance, require, require_same, unknown
from proofs.several_arguments import any_float
from ulpcheck.screens.double_double import arithmetic, enclose, piece
from ulpcheck.screens.double_double.arithmetic import DoubleDouble
from ulpcheck.screens.double_double.piece import (
    AT_PIVOT,
    BOUND,
    CENTRE,
    DIVISOR,
    FACTOR,
    KIND,
    MIRRORED,
    SCALE,
    SHIFT,
    SIDE,
    PieceKind,
)

# The premise: P is within SHARE of BOUND of what it models, and BOUND is at least LEAST_BOUND of |P|.
SHARE, LEAST_BOUND = 1 - 2.0**-6, 2.0**-95
LOOSEST_EXPONENT, LOOSEST_RATIO = 2.0**-20, 2.0**-50  # The largest BOUND of an EXPONENTIAL and of an ANCHORED piece.
_LOW_ERROR = 2.01 * U
_GRID = 2.0**-70  # The low part of an anchor, times its divisor, must be a multiple of this.
_MOST_DIVISOR = 2**12


def _evaluated(contracts: Contracts) -> Traced:
    polynomial = {(piece, "_polynomial"): lambda run, *_: pair(run.recall("polynomial", 0)[1])}
    return trace(lambda x: piece.evaluate(PROGRAM, x), 1, contracts | polynomial)


@claim("a PLAIN piece, and a PIVOTED one, plus its BOUND", 2.0**-100)
def linear() -> None:
    traced = _evaluated(CONTRACTS)

    def case(run: Run, value: Number, distances: Range, pivots: Range, kind: PieceKind) -> None:
        run.termwise, shift, bound = True, unknown(5000, kind="whole"), abs(value) * LEAST_BOUND + unknown(0, 1)
        run.know("polynomial", 0, value)
        # x and CENTRE share a binade, which is taken to be [1, 2). AT_PIVOT is the value there, with a bound.
        gap, at_pivot, pivot = unknown(*distances), unknown(*pivots), unknown(1, 2)
        run.rows = {
            KIND: kind,
            MIRRORED: 0,
            BOUND: bound,
            SHIFT: shift,
            CENTRE: pivot,
            SCALE: unknown(1, 2**52, "power"),
        }
        run.rows[AT_PIVOT], run.rows[AT_PIVOT + 1] = pair(at_pivot)
        miss = run.rows[AT_PIVOT + 2] = unknown(0, 1)
        exact = value + bound * unknown(SHARE)
        if kind == PieceKind.PIVOTED:
            exact = at_pivot + miss * unknown(SHARE) + gap * run.rows[SCALE] * exact
        require_encloses(run(traced, with_grain(pivot + gap, -52)), exact, shift)

    values, pivots = both_signs(2.0**-300, 2.0**300), [(0, 0), *both_signs(2.0**-500, 2.0**300)]
    prove(case, *values, distances=(0, 0), pivots=(0, 0), kind=PieceKind.PLAIN)
    for distances, at_pivot in product([(0, 0), *both_signs(2 * U, 1)], pivots):
        prove(case, *values, distances=distances, pivots=at_pivot, kind=PieceKind.PIVOTED)


def _exponential(run: Run, shifts: Range, bound: Number) -> tuple[Number, Number]:
    """The factor and the shift of e to the power that P models. e^d is within |d| (1 + |d|) of 1."""
    z = run.know("polynomial", 0, unknown(1600))
    factor, shift = run.know("exp", z, (unknown(0.99, 2), unknown(*shifts, "whole")))
    return factor * (1 + bound * unknown(SHARE * (1 + bound.most()))), shift


@claim("an EXPONENTIAL piece, plus its BOUND", 2.0**-91)
def exponential() -> None:
    traced = _evaluated(CONTRACTS)

    def case(run: Run, bound: Number, side: int) -> None:
        run.termwise, run.rows = True, {KIND: PieceKind.EXPONENTIAL, MIRRORED: 0, BOUND: bound, SIDE: side}
        factor, shift = _exponential(run, (-2310, 2310), bound)
        require_encloses(run(traced, unknown(1, 2)), factor * side, shift)

    for side in (1, -1):
        prove(case, (0, LOOSEST_EXPONENT), side=side)


@claim("the ratio of an ANCHORED piece is near enough for beside, or both it and the true one are negligible")
def ratio() -> None:
    def anchored(run: Run, program: object, x: Number, found: Number) -> tuple[Number, ...]:
        exact = run.recall("ratio", 0)[1]
        negligible = max(found.most(), exact.most()) <= NEGLIGIBLE and found.sign() == exact.sign()
        require(
            found.least() > 2.0**-900 and (negligible or distance(found, exact) <= RATIO_ERROR), "the ratio is right"
        )
        return ONE, ZERO, ZERO, ZERO

    def case(run: Run, bound: Number, side: int, shifts: Range) -> None:
        run.termwise, run.rows = True, {KIND: PieceKind.ANCHORED, MIRRORED: 0, BOUND: bound, SIDE: side}
        factor, shift = _exponential(run, shifts, bound)
        run.know("ratio", 0, factor * binary(run, shift) * side)
        require_same(run(traced, unknown(1, 2)).anchor, ONE, "the piece is anchored")

    traced = _evaluated(CONTRACTS | {(piece, "_anchored"): anchored})
    for side, shifts in product((1, -1), [(-2310, -201), (-200, -22)]):
        prove(case, (0, LOOSEST_RATIO), side=side, shifts=shifts)


@claim("the anchor of an ANCHORED piece, as a share of its low part", enclose.RESIDUAL_ERROR)
def anchor() -> None:
    """For an anchor from 0.26 to 3.99 and a ratio under 2^-22."""

    def quotient(run: Run, top: DoubleDouble, bottom: DoubleDouble) -> tuple[Number, Number]:
        """By `division`. A low part on the grid is exact: any other true one would be _GRID / divisor away."""
        low, on_grid = run.recall("quotient", 0)[1]
        exact = opened(top)[0] / bottom.high
        require(not bottom.low.terms and distance(exact, run.recall("beside", 0)[0]) < 2.0**-300, "the anchor is right")
        require(low.most() * _LOW_ERROR < _GRID / _MOST_DIVISOR, "a low part on the grid is exact")
        found = with_grain(low, -70) if on_grid else with_grain(low.blurred(_LOW_ERROR), -300)
        return run.recall("beside", 0)[0] - low, run.know("low", 0, found)

    def is_whole(run: Run, scaled: Number) -> list[bool]:
        low = run.recall("low", 0)[1]
        require(distance(scaled, low / _GRID) < 2.0**-40, "the grid is the one that the proof expects")
        return [run.recall("quotient", 0)[1][1]]

    def case(run: Run, size: Number, side: int, sign: int, constant: bool, lows: Range, on_grid: bool) -> None:
        run.termwise, (x, mantissa, exponent), shift = True, any_float(run, sign), unknown(5000, kind="whole")
        divisor, ratio = unknown(1, _MOST_DIVISOR), unknown(2.0**-900, 2.0**-20) * (side or 1)
        run.rows = {SIDE: side, SHIFT: shift, DIVISOR: 0 if constant else divisor}
        run.rows[FACTOR] = with_grain(size if constant else size * divisor / mantissa, -100)
        run.know("quotient", 0, (size * unknown(*lows), on_grid))
        value = beside(run, size, ratio)
        require_encloses(run(traced, x, ratio), value if side else size, shift if constant else shift + exponent)

    contracts = CONTRACTS | {(DoubleDouble, "__truediv__"): quotient, (arithmetic, "is_whole"): is_whole}
    traced = trace(lambda x, ratio: piece._anchored(PROGRAM, x, ratio), 2, contracts)
    lows = [((0, 0), True), *product(both_signs(2.0**-200, 2.01 * U), (False, True))]
    for side, sign, constant, (each, on_grid) in product((1, 0, -1), (1, -1), (False, True), lows):
        prove(case, *both_signs(0.26, 3.99), side=side, sign=sign, constant=constant, lows=each, on_grid=on_grid)


@claim("an exact product over a float, as a share of the low part", _LOW_ERROR)
def division() -> None:
    traced = trace(lambda high, low, divisor: DoubleDouble(high, low) / DoubleDouble.of(divisor), 3, EXACT)

    def case(run: Run, left: Number) -> None:
        """The quotient's high part errs by `error` of itself, and with the product's low part that leaves `left`."""
        run.termwise, high, divisor, error = True, unknown(0.25, 2**14), unknown(1, _MOST_DIVISOR), unknown(U)
        run.errors, low = [error], with_grain(high * (left + error), -200)
        found = run(traced, high, low, divisor)
        require_bound(found.high + found.low, (high + low) / divisor, abs(high * left / divisor) * _LOW_ERROR)

    prove(case, (0, 0), *both_signs(0, 2 * U))
