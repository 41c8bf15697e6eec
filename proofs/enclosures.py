"""What formulas may assume of the primitives, and the check that an enclosure holds a value.

A proof first writes the exact value with the functions here. Each gives an unknown for its result, and records it.
When the code calls the same primitive, it gets that unknown, blurred by the proved bound and by its argument's error.
"""

from collections.abc import Callable
from typing import Any

from flint import arb

from proofs import primitives as proved
from proofs import turns as angles
from proofs.arithmetic import CITED, OPERATIONS, opened, pair
from proofs.claims import claim, require_bound
from proofs.interpreter import SLOP, ZERO, Range, Run, U, both_signs, grain_of, prove, trace, underflowed, with_grain
from proofs.polynomials import (
    Number,
    Pair,
    Real,
    distance,
    is_within,
    require,
    require_close,
    require_same,
    share,
    unknown,
    within,
)
from ulpcheck.screens.double_double import enclose, primitives
from ulpcheck.screens.double_double.arithmetic import DoubleDouble
from ulpcheck.screens.double_double.turns import Angle
from ulpcheck.screens.evaluator import Enclosure

RATIO_ERROR = 10 * U  # What `beside` allows its ratio, unless that and the true one are both under NEGLIGIBLE.
NEGLIGIBLE = 2.0**-96
_GAP = 2.0**-39  # The scorer takes a one-sided bound to reach this much further, and so up to its anchor.
_ANCHOR_LOW, _LOW_ERROR = 3 * U, 3 * U  # The size of an anchor's low part, and that part's relative error.
SMALL_EXP = 1.01 * U


def require_encloses(enclosure: Enclosure, exact: Real, shift: Real = 0) -> None:
    require_same(enclosure.shift or ZERO, Number.of(shift), "the shift is right")
    tag = enclosure.residual.pair
    total = tag[1] if tag and tag[0] is enclosure.anchor else enclosure.anchor + enclosure.residual
    require_bound(total, Number.of(exact), enclosure.bound)
    _require_spare(enclosure.residual, enclosure.bound)


def _require_spare(residual: Number, bound: Number) -> None:
    require(not bound.terms or is_within(residual * 2.0**-50, bound), "a bound is at least 2^-50 of the residual")


def _argument(number: DoubleDouble | Number) -> Number:
    total, ulps = opened(number)
    require(ulps <= proved.ULPS, "an argument's low part is small")
    return total


def _result(exact: Number, error: Real, ulps: int = 1, absolute: float = proved.UNDERFLOW) -> Pair:
    return pair(underflowed(exact.blurred(error), arb(absolute) * arb(2) ** 1075), ulps)


def exp(run: Run, z: Number) -> Pair:
    """e^z as a factor and a shift. Beyond the limit, the limit stands in for z."""
    return run.know("exp", z, (unknown(0.99, 2), unknown(2310, kind="whole")))


def _exp(run: Run, argument: DoubleDouble) -> tuple[Number, Number, Number]:
    z, limit = _argument(argument), primitives.EXP_LIMIT
    ideal, (factor, shift) = run.recall("exp", z)
    beyond = min(z.least(), ideal.least()) > limit * (1 + SLOP) and z.sign() == ideal.sign()
    moved = arb(0) if beyond else (z - ideal).most()
    error = proved.EXP + proved.EXP_GROWTH * min(z.most(), arb(limit + 1)) + moved.expm1()
    return *_result(factor, error * (1 + SLOP), proved.ULPS), shift


def _expm1(run: Run, argument: DoubleDouble) -> tuple[Number, ...]:
    z = _argument(argument)
    ideal, (factor, shift, one) = run.recall("expm1", z)
    require(not (z - ideal).terms and z.ends()[0] > -100, "expm1's argument is exact and in range")
    return *_result(factor, proved.EXPM1), shift, one


def _log(run: Run, argument: DoubleDouble | Number) -> Pair:
    x, exact = _argument(argument), not isinstance(argument, DoubleDouble)
    ideal, value = run.recall("log", x)
    if exact:
        require(not (abs(x) - ideal).terms and x.least() > 0, "log's argument is exact and not zero")
        return _result(value, proved.LOG)
    require(x.ends()[0] > 2.0**-1022 and x.most() < 2.0**1022, "log's argument is in range")
    return pair(
        value.blurred(proved.LOG) + within(proved.LOG_ABSOLUTE + arb(proved.UNDERFLOW) - (1 - distance(x, ideal)).log())
    )


def _log1p(run: Run, argument: DoubleDouble) -> Pair:
    """For x > 0 the condition number is under 1."""
    x = _argument(argument)
    ideal, value = run.recall("log1p", x)
    lone = not argument.low.terms and not (x - ideal).terms
    require(x.ends()[0] > -1 if lone else x.ends()[0] > 0 and x.most() < 2.0**1022, "log1p's argument is in range")
    return _result(value, (proved.LOG1P + distance(x, ideal)) * (1 + SLOP))


def angle(run: Run, y: Real, x: Real) -> Number:
    y, x = Number.of(y), Number.of(x)
    least = 1 if x.ends()[1] <= 0 else y.least() / (2 * (y.least() + x.most()))
    return run.know("angle", y, (x, unknown(least, 4) if least > 0 else ZERO))[1]


def _angle(run: Run, rise: DoubleDouble, across: DoubleDouble) -> Pair:
    """The condition number in each argument is under 1."""
    y, x = _argument(rise), _argument(across)
    ideal_y, (ideal_x, value) = run.recall("angle", y)
    require(y.sign() > 0 and 2.0**-500 < max(y.least(), x.least()) <= max(y.most(), x.most()) < 2.0**500, "in range")
    error = (proved.ANGLE + distance(y, ideal_y) + distance(x, ideal_x)) * (1 + SLOP)
    return _result(value, error, absolute=proved.ANGLE_UNDERFLOW)


def _reduced(name: str, absolute: float) -> Callable[..., Any]:
    def contract(run: Run, argument: Number) -> tuple[Number, Number, Number]:
        ideal, (steps, rest) = run.recall(name, argument)
        require_same(abs(argument), ideal, "the angle is the one that the proof expects")
        require(argument.least() >= 2.0**-64 if absolute else argument.most() < 2**20, "an angle is in range")
        require(absolute or not rest.terms or rest.least() > 2.0**-900, "a rest does not underflow")
        return with_grain(steps, 0), *pair(rest.blurred(angles.REDUCTION * (1 + SLOP)) + within(absolute), proved.ULPS)

    return contract


def sine(run: Run, turns: Number, index: Number, rest: Number) -> Number:
    """sin(2 pi (turns + index / 512) + rest), for whole turns."""
    place = index.constant()
    if place is not None and (place / 256).is_integer():
        value = rest * unknown(0.99, 1) * (place / 256).cos_pi()
    else:
        ends = [(each / 256 * arb.pi() + side * angles.REST).sin() for each in index.ends() for side in (1, -1)]
        value = unknown(min(map(abs, ends)), 1) * ends[0].sgn()
        require((index.ends()[0] / 256).floor() == (index.ends()[1] / 256).floor(), "the sine has one sign")
    return run.know("sine", turns * 512 + index, (rest, value))[1]


def _sine(run: Run, argument: Angle) -> Pair:
    steps, (rest, value) = run.recall("sine", argument.steps)
    require_same(argument.steps, steps, "the steps are those that the proof expects")
    require(rest.most() <= angles.REST, "a rest is in range")
    return _result(value, (angles.SINE + ((_argument(argument.rest) - rest) / value).most()) * (1 + SLOP))


def beside(run: Run, anchor: Number, ratio: Number) -> Number:
    """anchor * (1 + ratio), which the code must enclose by `enclose.beside`."""
    return run.know("beside", anchor, (ratio, unknown(0.5, 2) * anchor))[1]


def _beside(
    run: Run, anchor: DoubleDouble, ratio: Number, shift: Real = 0.0, low_is_exact: bool = False
) -> tuple[Number, ...]:
    """If the conditions of `near_anchor` hold, the true enclosure is as good as the exact value."""
    ideal, (true_ratio, value) = run.recall("beside", anchor.high)
    high, low = anchor.high, anchor.low
    require(high.least() >= 0.25 and high.most() <= 4 and share(low, high) <= _ANCHOR_LOW, "an anchor is near 1")
    require_close(
        high + low, ideal, abs(low) * (_LOW_ERROR * (not low_is_exact)), "an anchor is as good as its low part"
    )
    require(not low_is_exact or grain_of(low) >= -92, "a faint offset adds exactly")
    tiny = max(ratio.most(), true_ratio.most()) <= NEGLIGIBLE and ratio.sign() == true_ratio.sign()
    require(tiny or distance(ratio, true_ratio) <= RATIO_ERROR, "a ratio is right")
    require(ratio.least() >= 2.0**-900 and ratio.most() <= 2.0**-20 and true_ratio.least() > 0, "a ratio is in range")
    return value, ZERO, ZERO, Number.of(shift)


def small_exp(run: Run, x: Number) -> Number:
    """e^x. Under 2^-500 it stands for anything from zero to that."""
    low, high = (max(end, arb(-346)).exp() for end in x.ends())
    return run.know("small_exp", x, unknown(low, high) if x.ends()[0] >= -346 else unknown(2.0**-502, high))


def _small_exp(run: Run, x: Number) -> list[Number]:
    ideal, value = run.recall("small_exp", x)
    require(not (x - ideal).terms and x.sign() < 0, "small_exp's argument is exact and negative")
    return [value.blurred(SMALL_EXP) if x.ends()[0] >= -346 else unknown(2.0**-502, 2 * value.most())]


PRIMITIVES = OPERATIONS | {
    **{(primitives, each.__name__[1:]): each for each in (_exp, _expm1, _log, _log1p, _angle)},
    (Angle, "of_radians"): _reduced("radians", angles.REDUCTION_ABSOLUTE),
    (Angle, "of_turns"): _reduced("turns", 0),
    (Angle, "sine"): _sine,
}
CONTRACTS = PRIMITIVES | {(enclose, "beside"): _beside, (primitives, "small_exp"): _small_exp}


@claim("small_exp", 2.0**-52)
def small_exponential() -> None:
    traced = trace(primitives.small_exp, 1, PRIMITIVES)

    def case(run: Run, x: Number, shifts: Range) -> None:
        factor, shift = run.know("exp", x, (unknown(0.99, 2), unknown(*shifts, "whole")))
        scale = run.know("binary", shift, unknown(arb(2) ** shifts[0], arb(2) ** shifts[1], "power"))
        exact = factor * (scale if shifts[0] >= -500 else 2.0**-500)
        found = run(traced, x)
        require(distance(found, exact) <= SMALL_EXP, "small_exp is within what the formulas assume")
        require_bound(found, exact, exact * 2.0**-52)

    for shifts in (-2310, -501), (-500, 0):
        prove(case, (-(arb(2) ** 1025), 0), shifts=shifts)


@claim("beside, as a share of its residual", enclose.RESIDUAL_ERROR)
def near_anchor() -> None:
    traced = {
        flag: trace(lambda high, low, ratio, f=flag: enclose.beside(DoubleDouble(high, low), ratio, 0.0, f), 3, CITED)
        for flag in (False, True)
    }

    def case(run: Run, offset: Number, sign: int, lows: Range, flag: bool, tiny: bool) -> None:
        run.termwise, high = True, unknown(0.25 * sign, 4 * sign)
        low, ratio = with_grain(high * unknown(*lows), -92 if flag else -1074), offset / high
        true_ratio = unknown(0, NEGLIGIBLE * ratio.sign()) if tiny else ratio.blurred(RATIO_ERROR)
        exact = (high + low.blurred(_LOW_ERROR * (not flag))) * (1 + true_ratio)
        anchor, residual, bound, _ = run(traced[flag], high, low, ratio)
        one_sided = run.less(abs(offset), Number.of(enclose.FAINT * 1.5))
        require_bound(anchor + residual, exact, bound * (1 + _GAP * one_sided))
        _require_spare(residual, bound)

    for sign in (1, -1):
        for lows, flag in [(lows, flag) for lows in [(0, 0), *both_signs(0, _ANCHOR_LOW)] for flag in (False, True)]:
            prove(case, *both_signs(2.0**-902, 4 * NEGLIGIBLE), sign=sign, lows=lows, flag=flag, tiny=True)
            prove(case, *both_signs(2.0**-902, 2.0**-18), sign=sign, lows=lows, flag=flag, tiny=False)


def with_each_error(case: Callable[..., Any], *ranges: Range, **fixed: Any) -> None:
    """Gives the first quotient or root each relative error in turn: none, a positive one and a negative one."""

    def with_error(run: Run, x: Number, errors: Range, **fixed: Any) -> None:
        run.errors = [unknown(*errors)]
        case(run, x, **fixed)

    with_error.__qualname__ = case.__qualname__
    for errors in (0, 0), *both_signs(0, U):
        prove(with_error, *ranges, errors=errors, **fixed)
