"""The float32 formulas for the circular functions: the reduction, the sine's series and the tangent's fraction."""

import math
from collections.abc import Callable
from fractions import Fraction
from itertools import product
from typing import Any

from flint import arb

from proofs.arithmetic import CITED
from proofs.claims import claim, require_bound
from proofs.interpreter import (
    HALF,
    ONE,
    PROGRAM,
    SLOP,
    Contracts,
    Run,
    Traced,
    U,
    both_signs,
    grain_of,
    prove,
    trace,
    underflowed,
    with_grain,
)
from proofs.polynomials import Number, distance, horner, require, require_same, unknown, within
from proofs.turns import closest_approach, per_angle
from ulpcheck.screens.float32 import circular, formulas
from ulpcheck.screens.float32.evaluators import ROUNDER

REDUCTION, REDUCTION_ABSOLUTE, SINE = 3.01 * U, 2.0**-133, 8 * U
_TANGENT = 10.4 * U
REACH = 0.505  # Of the sine, in half turns. A Bessel function's phase passes 1/2.
_CLOSEST = 2.0**-32
_FARTHEST = 0.5 + SLOP * 0.75  # Of a fraction.
_FLATTEST = 1.97  # The least of sin(pi f) / f within reach.
_LAMBERT = [
    [Fraction(each, 34459425) for each in terms]
    for terms in ((34459425, -4729725, 135135, -990, 1), (34459425, -16216200, 945945, -13860, 45))
]
# For each formula that reduces: its angle in half turns, the offset, and its first exponent.
_REDUCED = {
    "sin": (1, 0, 0), "cos": (1, 0.5, 0), "tan": (0.5, 0, 0),
    "j0": (1, -0.25, 5), "j1": (1, 0.25, 5), "y0": (1, 0.25, 5), "y1": (1, 0.75, 5),
}  # fmt: skip


def formula(name: str) -> Any:
    return formulas._FORMULAS[name]


def estimate_of(name: str, contracts: Contracts) -> Traced:
    return trace(lambda x: formula(name).estimate(PROGRAM, [x]), 1, contracts)


def require_estimate(estimate: Any, exact: Number, size: Number) -> None:
    """The bound holds with 2^-54 of the value to spare. `size` is at least |exact|."""
    require_bound(estimate.value, exact, estimate.bound * (1 - arb(U) / 2) - size * (U / 2))
    require(not estimate.tight or (size * 2.0**-47.1 - estimate.bound).sign() > 0, "a tight bound is under 2^-47")


@claim("x c - offset in each binade, plus 2^-133; no float32 is within 2^-32 of a zero", REDUCTION)
def reduction() -> None:
    def case(run: Run, fraction: Number, traced: Traced, row: dict[int, float], exponent: int, offset: float) -> None:
        run.rows, run.termwise, factor = row, True, sum(map(arb, row.values()))
        whole = unknown((factor * 2 ** (exponent + 1) + 2).upper(), kind="whole")
        run.know("nearest", whole + fraction, whole)
        rounded, found = run(traced, with_grain((whole + offset + fraction) / factor, exponent - 23))
        require_same(rounded, whole + ROUNDER, "the low bits hold the whole number")
        require_bound(found, fraction, abs(fraction) * REDUCTION + REDUCTION_ABSOLUTE / 2)

    done = set()
    for name, (angle, offset, first) in _REDUCED.items():
        traced = trace(lambda x, offset=offset: circular.reduce(PROGRAM, x, offset), 1, {})
        for binade in range(512):
            exponent, pieces = (binade & 0xFF) - 127, formula(name).pieces(binade)
            if pieces is None or (key := (angle, offset, exponent, *pieces[0].row.items())) in done:
                continue
            require(first <= exponent < 128 and len(pieces) == 1, "a formula is used only where it is proved")
            done.add(key)
            row, ratio = pieces[0].row, per_angle(exponent - 23, angle)
            left_out = sum(map(arb, row.values())) * arb(2) ** (exponent - 23) - ratio
            left_out -= 4 * (left_out / 4 + 0.5).floor()
            require(abs(left_out) * 2**24 < REDUCTION_ABSOLUTE / 2.01, "the factor is right modulo 4")
            # Twice the turns are near a whole number at the zeros of the sine and the cosine alike.
            require(closest_approach(ratio * 2 * angle, 2**24) / (2 * angle) > _CLOSEST * 1.01, "no float32 is closer")
            # Under this, the first step is exact.
            edge = min(2.0 ** (grain_of(Number.of(row[circular.TURN])) + exponent - 23 + 52), 0.25)
            ranges = *both_signs(0, edge), *both_signs(edge, HALF)
            prove(case, *ranges, traced=traced, row=row, exponent=exponent, offset=offset)


def reduced(run: Run, name: str, x: Number, quadrant: int, fraction: Number) -> Number:
    """Records that x / (angle pi) - offset is the quadrant plus the fraction, modulo 4. Gives the whole number."""
    return run.know("reduce", x, (_REDUCED[name][1], unknown(2**26, kind="whole") * 4 + quadrant, fraction))[1]


def _reduce(run: Run, program: Any, x: Number, offset: float = 0.0) -> tuple[Number, Number]:
    ideal, (expected, whole, fraction) = run.recall("reduce", x)
    require(not (x - ideal).terms and offset == expected, "the reduction is the one that the proof expects")
    if fraction.least() >= _CLOSEST:
        return whole + ROUNDER, fraction.blurred(REDUCTION + REDUCTION_ABSOLUTE / _CLOSEST)
    return whole + ROUNDER, fraction.blurred(REDUCTION, termwise=True) + within(REDUCTION_ABSOLUTE)


def _series(fraction: Number, angle: arb, power: int) -> Number:
    """cos(angle f) for a power of 0, or the sine for 1, with Lagrange's remainder."""
    *terms, last = ((-1) ** k * angle ** (2 * k + power) / math.factorial(2 * k + power) for k in range(15))
    return horner(fraction * fraction, [*terms, within(last)]) * (fraction if power else ONE)


@claim("sin(pi f) by its series", SINE)
def sine_series() -> None:
    traced = trace(circular.sine_of_half_turns, 1, {})

    def case(run: Run, fraction: Number) -> None:
        run.termwise, exact = True, _series(fraction, arb.pi(), 1)
        require_bound(run(traced, fraction), exact, abs(exact) * SINE + 2.0**-1000)

    require(arb(REACH).sin_pi() / REACH > _FLATTEST, "the sine is no flatter")
    prove(case, *both_signs(0, 2.0**-400), *both_signs(2.0**-400, REACH))


def sine(run: Run, fraction: Number) -> Number:
    """sin(pi f), where f is a single unknown."""
    slope = unknown(_FLATTEST, arb.pi())
    return fraction * run.know("sine", fraction, slope)


def _sine(run: Run, argument: Number) -> list[Number]:
    """By the mean value theorem. The error that is in proportion to f is written in proportion to the sine."""
    if argument.constant() is not None:
        return [Number.of(argument.constant().sin_pi()).blurred(SINE)]
    ideal, slope = run.recall("sine", argument)
    require(argument.most() <= REACH >= ideal.most(), "the sine is used within reach")
    error = argument - ideal
    relative = Number({key: each for key, each in error.terms.items() if key in ideal.terms})
    absolute = Number({key: each for key, each in error.terms.items() if key not in ideal.terms})
    exact = ideal * slope + (relative * slope / _FLATTEST + absolute) * within(arb.pi())
    return [underflowed(exact.blurred(SINE, termwise=True), 2**75)]


@claim("tan(pi / 2 (n + f)) by Lambert's fraction", _TANGENT)
def tangent_fraction() -> None:
    traced, angle = trace(circular.tangent_of_quarter_turns, 2, CITED), arb.pi() / 2

    def case(run: Run, fraction: Number, parity: int) -> None:
        # tan = above / below, whatever `below` is. Lambert's is chosen so that little is left over.
        run.termwise, square = True, fraction * fraction * angle**2
        above, below = horner(square, _LAMBERT[0]) * fraction * angle, horner(square, _LAMBERT[1])
        left = _series(fraction, angle, 1) * below - _series(fraction, angle, 0) * above
        above += left * arb(1).union(1 / (angle * HALF).cos())
        exact = -below * run.inverse(above) if parity else above * run.inverse(below)
        found = run(traced, fraction, unknown(2**30, kind="whole") * 2 + parity + ROUNDER)
        require_bound(found, exact, abs(exact) * _TANGENT)

    for parity in (0, 1):
        prove(case, *both_signs(_CLOSEST / 2, HALF), parity=parity)


def _tangent(run: Run, fraction: Number, rounded: Number) -> list[Number]:
    """The condition number is at most y / sin y, where y = pi f."""
    ideal, (whole, value) = run.recall("tangent", fraction)
    require_same(rounded, whole + ROUNDER, "the whole number is the one that the proof expects")
    require(fraction.least() >= _CLOSEST / 2 and fraction.most() <= HALF, "the tangent is used within reach")
    return [value.blurred((_TANGENT + distance(fraction, ideal) * arb.pi() * HALF) * 1.001)]


CONTRACTS = CITED | {
    (circular, "reduce"): _reduce,
    (circular, "sine_of_half_turns"): _sine,
    (circular, "tangent_of_quarter_turns"): _tangent,
}


def _value(run: Run, name: str, whole: Number, quadrant: int, fraction: Number) -> Number:
    """(-1)^n sin(pi f), or tan(pi / 2 (n + f))."""
    if not name.startswith("tan"):
        return sine(run, fraction) * (-1) ** quadrant
    return run.know("tangent", fraction, (whole, unknown(2.0**-40, 2.0**40) * fraction.sign() * (-1) ** quadrant))[1]


@claim("sin, cos and tan", circular.RELATIVE_ERROR)
def radians() -> None:
    def case(run: Run, fraction: Number, name: str, quadrant: int) -> None:
        run.termwise, x = True, unknown(2.0**128)
        whole = reduced(run, name, x, quadrant, fraction)
        # cos(pi (n + 1/2 + f)) = (-1)^n sin(-pi f).
        exact = _value(run, name, whole, quadrant, -fraction if name == "cos" else fraction)
        require_estimate(run(traced[name], x), exact, abs(exact))

    traced = {name: estimate_of(name, CONTRACTS) for name in ("sin", "cos", "tan")}
    for name, quadrant in product(traced, range(4)):
        prove(case, *both_signs(_CLOSEST, _FARTHEST), name=name, quadrant=quadrant)


@claim("sinpi, cospi and tanpi", circular.RELATIVE_ERROR)
def half_turns() -> None:
    def case(run: Run, fraction: Number, name: str, quadrant: int, sign: int, far: bool) -> None:
        run.termwise, whole = True, (unknown(1, 2**23, "whole") * 4 if far else 0) + Number.of(quadrant)
        turns = run.know("nearest", whole + fraction, whole) + fraction
        size = turns / 2 if name == "tanpi" else turns - 0.5 if name == "cospi" else turns
        if size.ends()[1] <= 0:
            return
        # A float32 from 1/8 up is a multiple of 2^-26.
        x, parity = with_grain(size * sign, -26), 1 if name == "cospi" else sign
        exact = _value(run, name, whole, quadrant, fraction) * parity
        if fraction.constant() is None:
            require_estimate(run(traced[name], x), exact, abs(exact))
        else:
            exact = fraction * (2 * parity * (-1) ** quadrant)
            require_same(run(traced[name], x).value, exact, "the zeros and ones are exact")

    traced = {name: estimate_of(name, CONTRACTS) for name in ("sinpi", "cospi", "tanpi")}
    for name, quadrant, sign, far in product(traced, range(4), (1, -1), (False, True)):
        ranges = *both_signs(2.0**-26, 0.5 - 2.0**-26), *both_signs(0.5, 0.5), *[(0, 0)] * (name != "tanpi")
        prove(case, *ranges, name=name, quadrant=quadrant, sign=sign, far=far)
    for name in traced:
        require_used_within(name, range(-3, 24), lambda exponent: exponent >= 24)


def require_used_within(name: str, exponents: range, is_constant: Callable[[int], bool]) -> None:
    for binade in range(512):
        exponent, kinds = (binade & 0xFF) - 127, {each.kind for each in formula(name).pieces(binade) or ()}
        proved = exponent in exponents if circular.evaluators.FORMULA in kinds else not kinds or is_constant(exponent)
        require(proved, "a formula is used only where it is proved")
