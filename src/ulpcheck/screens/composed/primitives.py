"""The primitives of expressions on lanes of balls. Each adds its slope times the argument's bound to its own error."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

from flint import arb, arb_series

from ulpcheck.formulas.primitives import PRIMITIVES
from ulpcheck.formulas.series import Undecided, log2_above, padded, working
from ulpcheck.kernels import ops
from ulpcheck.kernels.graph import Value, boolean, f64
from ulpcheck.kernels.ops import fma
from ulpcheck.screens.composed.ball import FAR, Ball, choose, either
from ulpcheck.screens.composed.tabled import tabled
from ulpcheck.screens.double_double import primitives
from ulpcheck.screens.double_double.arithmetic import DoubleDouble, exact_sum, is_whole, precise
from ulpcheck.screens.double_double.turns import Angle

_ERROR = 2.0**-88  # Relative. Each primitive in double-double is good to 2^-90.
_REDUCTION_ERROR = 2.0**-96  # Absolute, in radians, of the sum of two reduced angles. It falls with an angle under 1.
_SERIES_BITS = 90  # Near zero, two terms of a series are used where the third is this far under the first.
_LARGEST_EXPONENT = 1500.0  # Of what `primitives.exp` is given.
_LAST_BINADE = 1023.0  # Of float64.
_LOG2_E_BELOW = 1.4  # By more than the widest bound.


def _from(x: Ball, value: DoubleDouble, error: Value, shift: Value | float = 0.0) -> Ball:
    return Ball.around(value, fma(abs(value.high), _ERROR, error), shift).unless(x.unknown | x.is_vague)


def _exp(x: Ball) -> Ball:
    z, bound = x.plain()

    def ordinary() -> Ball:
        factor, shift = primitives.exp(z)
        return _from(x, factor, 4 * bound, shift)

    def saturated() -> Ball:
        shift = ops.trunc(ops.clamp(z.high, -(2.0**30), 2.0**30) * _LOG2_E_BELOW)
        found = replace(Ball.one(), shift=shift, smaller=z.high < 0, larger=z.high > 0)
        return found.unless(x.unknown | x.nonreal | x.smaller)

    return either(abs(z.high) <= _LARGEST_EXPONENT, ordinary, saturated)


def _expm1(x: Ball) -> Ball:
    def small() -> Ball:
        z, bound = x.plain()
        factor, shift, _ = primitives.expm1(z)
        return _from(x, factor, 16 * bound, shift)  # The slope is under e, and the shift at least -2.

    return either(x.shift < 0, small, lambda: _exp(x) - Ball.one())


def _exp2(x: Ball) -> Ball:
    whole = ops.rint(ops.clamp(x.plain()[0].high, -(2.0**20), 2.0**20))
    factor = apply("exp", (x - Ball.of(whole)) * Ball.constant(arb.const_log2()))
    return replace(factor, shift=factor.shift + whole)


def _log1p_of_small(x: Ball) -> Ball:
    z, bound = x.plain()
    return _from(x, primitives.log1p(z), 3 * bound)


def _log_far_from_one(x: Ball) -> Ball:
    value = primitives.log(abs(DoubleDouble(x.anchor, x.residual))) + DoubleDouble.constant(precise.ln2) * x.shift
    found = Ball.around(value, fma(abs(value.high) + 1, _ERROR, 2 * x.bound))
    found = choose(x.anchor < 0, replace(Ball.one(), nonreal=boolean(True)), found.unless(x.is_vague))
    return found.unless(x.unknown | x.nonreal | x.is_zero)


def _log1p(x: Ball) -> Ball:
    return either(x.shift < -1, lambda: _log1p_of_small(x), lambda: _log_far_from_one(x + Ball.one()))


def _log(x: Ball) -> Ball:
    excess = x - Ball.one()
    return either(
        excess.shift < -1,
        lambda: _unless_near_zero("log1p", _log1p_of_small, excess, ()),
        lambda: _log_far_from_one(x),
    )


def _atan(x: Ball) -> Ball:
    z, bound = x.plain()
    arc = primitives.angle(abs(z), DoubleDouble.of(1.0)).scaled(ops.copysign(1.0, z.high))
    return _from(x, arc, bound).unless(x.shift > FAR)


def _signed_angle(x: Value) -> Angle:
    angle, sign, small = Angle.of_radians(x), ops.copysign(1.0, x), abs(x) < 2.0**-60
    rest = angle.rest.scaled(sign)
    rest = DoubleDouble(ops.where(small, x, rest.high), ops.where(small, 0.0, rest.low))
    return Angle(ops.where(small, 0.0, angle.steps * sign), rest)


def _sine(turns: float, x: Ball) -> Ball:
    """Both parts of the argument are reduced, so that an exact product keeps all its bits."""
    z, bound = x.plain(_LAST_BINADE)
    high, low = _signed_angle(z.high), _signed_angle(z.low)
    value = Angle(high.steps + low.steps, high.rest).plus(low.rest).turned(turns).sine()
    return _from(x, value, fma(ops.minimum(abs(z.high), 1.0), _REDUCTION_ERROR, bound)).unless(x.shift > _LAST_BINADE)


def _sine_of_half_turns(turns: float, x: Ball) -> Ball:
    z, bound = x.plain()
    total = exact_sum(*(part * 0.5 - ops.rint(part * 0.5) for part in (z.high, z.low)))
    value = Angle.of_turns(total.high, DoubleDouble.of(total.low)).turned(turns).sine()
    exact = (bound == 0) & (total.low == 0) & is_whole(total.high * 4)
    found = choose(exact, Ball.of(ops.rint(value.high)).unless(x.unknown | x.is_vague), _from(x, value, 4 * bound))
    return found.unless((x.shift > 1000) & ((x.residual != 0) | (x.bound != 0)))


def floor(x: Ball) -> Ball:
    z, bound = x.plain()
    on_whole = is_whole(z.high)
    part = ops.where(on_whole, z.low, z.high)  # The one that holds the fraction.
    reach = 2 * ops.where(on_whole, bound, abs(z.low) + bound)
    one_sided = on_whole & (x.above ^ x.below) & (reach < 1)
    known = (abs(part - ops.rint(part)) > reach) | (reach == 0) | one_sided
    whole = exact_sum(ops.where(on_whole, z.high, 0.0), ops.floor(part) - f64(one_sided & x.below))
    found = choose(x.shift > 1000, x, Ball.around(whole, f64(0.0)))
    # Where the bound spans a whole number, the floor is still within 1 of the value.
    found = choose(known & ((x.shift <= 1000) | (x.bound == 0)), found, x.widened(2 / ops.maximum(abs(z.high), 1.0)))
    found = choose(x.shift < -1, Ball.of(-f64(x.anchor < 0)), found.unless(x.smaller))
    return found.unless(x.unknown | x.larger | x.nonreal)


def rounded(x: Ball, bits: int) -> Ball:
    """To float64 if `bits` is 53, where the anchor is the nearest one unless the rest is near half a step."""
    plain = (abs(x.residual) + x.bound < ops.where(abs(x.anchor) == 1, f64(2.0**-54), 2.0**-53)) & (bits == 53)
    nearest = replace(Ball.of(x.anchor), shift=x.shift)
    found = choose(plain, nearest, x.widened(2.0 ** -min(bits, FAR)))
    return found.unless(x.unknown | x.is_vague | (~x.is_zero & (abs(x.shift) > 1000)))


_FORMULAS: dict[str, Callable[[Ball], Ball]] = {
    "exp": _exp, "expm1": _expm1, "exp2": _exp2, "log": _log, "log1p": _log1p, "atan": _atan,
    "sin": partial(_sine, 0.0), "cos": partial(_sine, 0.25),
    "sinpi": partial(_sine_of_half_turns, 0.0), "cospi": partial(_sine_of_half_turns, 0.25),
}  # fmt: skip


def _unless_near_zero(op: str, formula: Callable[[Ball], Ball], x: Ball, parameters: Sequence[arb]) -> Ball:
    """Near zero, Taylor's theorem gives a x^j (1 + b x^k (1 + e)), where e is a multiple of a power of x."""
    try:
        with working(192, count := 8):
            reach = arb(0, 2.0**-8)
            PRIMITIVES[op](reach, *parameters)
            at, near = (padded(PRIMITIVES[op].series(arb_series([z, 1]), *parameters), count) for z in (arb(0), reach))
            first, second, third, *_ = (power for power, each in enumerate(at) if not each.is_zero())
            ratio, spread = at[second] / at[first], near[third] / at[second]
    except (Undecided, ValueError):
        return formula(x)
    if not spread.is_finite():
        return formula(x)

    def series() -> Ball:
        size = abs(x.plain()[0].high) * 2
        share = math.prod([ops.maximum(size, 2.0**-100)] * (third - second), start=f64(2.0 ** log2_above(spread)))
        term = x ** (second - first) if ratio == 1 else x ** (second - first) * Ball.constant(ratio)
        total = Ball.one() + term.widened(share)
        total = total * x**first if first else total
        return (total if at[first] == 1 else total * Ball.constant(at[first])).unless(x.larger | x.nonreal)

    return either(x.shift < -max(-(-_SERIES_BITS // (third - first)), 9), series, lambda: formula(x))


def apply(op: str, x: Ball, parameters: Sequence[arb] = ()) -> Ball:
    if op == "exp2":
        return _exp2(x)
    return _unless_near_zero(op, _FORMULAS.get(op) or partial(tabled, op, parameters), x, parameters)


def has_formula(op: str) -> bool:
    return op in _FORMULAS
