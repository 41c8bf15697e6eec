"""The reduction of angles, and their sine."""

import math
from fractions import Fraction
from itertools import product

from flint import arb, ctx

from proofs.arithmetic import CITED, pair, series_at, taylor
from proofs.claims import claim
from proofs.interpreter import HALF, SLOP, Range, Run, below, both_signs, grain_of, prove, trace, with_grain
from proofs.polynomials import Number, require, require_close, require_same, unknown
from proofs.primitives import CONTRACTS, ULPS, require_result
from ulpcheck.screens.double_double.arithmetic import DoubleDouble
from ulpcheck.screens.double_double.turns import Angle

REDUCTION, REDUCTION_ABSOLUTE, PLUS, SINE = 2.0**-101, 2.0**-151, 2.0**-100, 2.0**-92
REST = math.pi / 256 * (HALF + SLOP)  # The largest rest of an Angle.
CLOSEST = 2.0**-62  # No float64 from 1 up is nearer a multiple of pi / 2.
_TAIL, _TAIL_LOW, _TAIL_ERROR = 2.0**-50, 2.0**-103, 2.0**-155.5  # In turns.
_SIN = taylor(lambda n: Fraction((-1) ** n, math.factorial(2 * n + 1)))
_COS = taylor(lambda n: Fraction((-1) ** n, math.factorial(2 * n)))


def per_angle(exponent: int, half_turns: float) -> arb:
    """2^exponent / (half_turns pi), less the nearest multiple of 4."""
    with ctx.workprec(1500):
        ratio = arb(2) ** exponent / (half_turns * arb.pi())
        return ratio - 4 * (ratio / 4 + 0.5).floor()


def closest_approach(ratio: arb, most: int) -> arb:
    """A lower bound on the distance of m * ratio from the whole numbers, for 0 < m <= most.

    No m under a convergent's denominator comes closer than the denominator before it.
    """
    nearby = ratio.mid().fmpq()
    above, under, earlier, last = int(nearby.q), int(nearby.p) % int(nearby.q), 0, 1
    while (following := above // under * last + earlier) <= most:
        above, under, earlier, last = under, above % under, last, following
    return (arb(under) / nearby.q - ratio.rad() * most).lower()


@claim("no float64 is within 2^-62 of a multiple of pi / 2")
def float64_avoids_right_angles() -> None:
    for exponent in range(-52, 972):
        require(closest_approach(per_angle(exponent, 0.5), 2**53) * arb.pi() / 2 > CLOSEST, "no float64 is closer")


@claim("the rest of Angle.of_turns, plus 2^-151 if it has a tail", REDUCTION)
def of_turns() -> None:
    """For a head under 2^20, and no tail or one whose parts are under _TAIL and _TAIL_LOW."""
    alone = trace(Angle.of_turns, 1, CONTRACTS)
    with_tail = trace(lambda head, *tail: Angle.of_turns(head, DoubleDouble(*tail)), 3, CONTRACTS)

    def case(run: Run, rest: Number, steps: Range, tailed: bool) -> None:
        steps, tail = unknown(*steps, "whole"), [unknown(_TAIL), unknown(_TAIL_LOW)] * tailed
        head = steps / 512 + rest - sum(tail)
        run.know("nearest", steps + rest * 512, steps)
        head = with_grain(head, -62 if steps.terms else -1074)  # A head that rounds to a step is at least 2^-10.
        found = run(with_tail if tailed else alone, head, *tail)
        require_same(found.steps, steps, "the steps are right")
        exact, absolute = rest * (2 * arb.pi()), REDUCTION_ABSOLUTE - 2 * arb.pi() * _TAIL_ERROR
        require_result(found.rest, exact, abs(exact) * REDUCTION + absolute * tailed, ULPS)

    for steps, tailed in product([(0, 0), *both_signs(1, 2**29)], (False, True)):
        prove(case, *both_signs(0, HALF / 512), steps=steps, tailed=tailed)


@claim("Angle.of_radians gives of_turns the right head and tail in every binade")
def of_radians() -> None:
    """In each binade, the head and tail given to `of_turns` make up |x| / 2 pi, modulo 1."""
    traced = trace(
        Angle.of_radians, 1, CITED | {(Angle, "of_turns"): lambda _, head, tail: (head, tail.high, tail.low)}
    )
    for exponent, sign in product(range(-64, 1024), (1, -1)):
        run, whole, ratio = Run(), unknown(2**52, below(2**53)), per_angle(exponent - 52, 2)
        run.named = True
        found = run(traced, whole * arb(2) ** (exponent - 52) * sign)
        head, tail = found.steps, found.rest
        require(not run.choices and head.most() < 3, "the head is small")
        require(tail.high.most() <= _TAIL and tail.low.most() <= _TAIL_LOW, "the tail is small")
        dropped = sum(result for _, result in run.facts.get("whole", ()))
        error = head + tail.high + tail.low + dropped - whole * (ratio - (ratio + 0.5).floor())
        require(min((error + whole_turns).most() for whole_turns in (0, 1, -1)) < _TAIL_ERROR, "the turns are right")


@claim("Angle.plus, as a share of both angles", PLUS)
def plus() -> None:
    """For up to 2^20 radians."""
    traced = trace(
        lambda steps, *parts: Angle(steps, DoubleDouble(*parts[:2])).plus(DoubleDouble(*parts[2:])), 5, CONTRACTS
    )

    def case(run: Run, radians: Number, sign: int) -> None:
        run.termwise = True
        steps, rest, left = unknown(2**29, kind="whole"), unknown(0, REST * sign), unknown(1 + SLOP)
        # Rounding to a whole number of steps moves the total by at most itself.
        total = (rest + radians) * (256 / arb.pi())
        more = run.know("nearest", total, total * (1 - left))
        found = run(traced, steps, *pair(rest, ULPS), *pair(radians, ULPS))
        require_close(found.steps, steps + more, Number.of(SLOP), "the steps are right")
        require(grain_of(found.steps) >= 0, "the steps are whole")
        require_result(found.rest, (rest + radians) * left, (abs(rest) + abs(radians)) * PLUS)

    for sign in (1, -1):
        prove(case, *both_signs(0, 2.0**20), sign=sign)


@claim("Angle.sine", SINE)
def sine() -> None:
    traced = trace(lambda steps, *rest: Angle(steps, DoubleDouble(*rest)).sine(), 3, CONTRACTS)

    def case(run: Run, rest: Number, index: int) -> None:
        height, slope = (arb(index) / 256).sin_cos_pi()
        exact = series_at(run, _COS, rest * rest) * height + rest * series_at(run, _SIN, rest * rest) * slope
        steps = with_grain(unknown(2**20, kind="whole") * 512 + index, 0)
        require_result(run(traced, steps, *pair(rest, ULPS)), exact, abs(exact) * SINE)

    for index in range(512):
        prove(case, *([(-REST, REST)] if index % 256 else both_signs(0, REST)), index=index)
