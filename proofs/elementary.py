"""The float64 formulas of one argument. Each case writes the function by the identity that the code relies on."""

import math
import sys
from collections.abc import Callable, Iterator
from itertools import product
from typing import Any

from flint import arb, arb_series

from proofs.arithmetic import binary, floating
from proofs.claims import claim, lemma
from proofs.enclosures import CONTRACTS, angle, beside, exp, require_encloses, sine, small_exp, with_each_error
from proofs.interpreter import INF, ONE, ZERO, Range, Run, Traced, U, above, below, both_signs, prove, trace
from proofs.polynomials import Number, Pair, Real, horner, unknown, within
from proofs.turns import CLOSEST, REST
from ulpcheck.screens.double_double import elementary, enclose

LEAST, MOST = math.ulp(0.0), sys.float_info.max
EXPONENTS = -1074, 1023
# Steps of an angle: each eighth of a turn, and what lies between them.
_INDEXES = [(each, each) for each in range(0, 513, 64)] + [(each + 1, each + 63) for each in range(0, 512, 64)]


@lemma
def _formula(name: str) -> Traced:
    return trace(elementary.FORMULAS[name], 1, CONTRACTS)


def check(
    name: str, exact: Callable[..., tuple[Real, ...]], *ranges: Range, parity: int | None = None, **fixed: Any
) -> None:
    """exact(run, unknown) gives x, the function's value there, and its shift if any. A parity adds -x."""
    traced = _formula(name)

    def case(run: Run, given: Number, sign: int, name: str) -> None:
        x, value, *shift = exact(run, given, **fixed)
        require_encloses(run(traced, x * sign), value * (parity if sign < 0 else 1), *shift)

    for sign in (1, -1) if parity else (1,):
        prove(case, *ranges, sign=sign, name=name)


def _sinh(x: arb_series) -> arb_series:
    return (x.exp() - (-x).exp()) / 2


def _cosh(x: arb_series) -> arb_series:
    return (x.exp() + (-x).exp()) / 2


AT_ZERO = {
    "exp": lambda x: x.exp(),
    "exp2": lambda x: (x * arb.const_log2()).exp(),
    "exp10": lambda x: (x * arb.const_log10()).exp(),
    "expm1": lambda x: x.exp() - 1,
    "sinh": _sinh,
    "cosh": _cosh,
    "tanh": lambda x: _sinh(x) / _cosh(x),
    "asinh": lambda x: (x + (1 + x * x).sqrt()).log(),
    "atanh": lambda x: ((1 + x) / (1 - x)).log() / 2,
    "log1p": lambda x: (1 + x).log(),
    **{name: getattr(arb_series, name) for name in ("sin", "cos", "tan", "asin", "atan")},
    **{f"{name}pi": getattr(arb_series, f"{name}_pi") for name in ("sin", "cos")},
    "tanpi": lambda x: x.sin_pi() / x.cos_pi(),
}


def near_zero(traced: Traced, function: Callable[..., Any], pole: bool = False) -> None:
    """By Taylor's theorem, with the last coefficient taken over the whole range. With a pole, function(x) / x."""
    at_zero, anywhere = ([*function(arb_series([x, 1], prec=6)).coeffs(), *[0] * 6] for x in (0, within(enclose.TINY)))
    terms = [arb(each) for each in (*at_zero[:5], anywhere[5])]
    power = -1 if pole else int(terms[0] == 0)
    first, *later = terms[max(power, 0) :]
    # A coefficient that Arb cannot tell from zero vanishes by the function's parity.
    later = [0, *(0 if place < 3 and abs(each) < 2.0**-300 else each / first for place, each in enumerate(later))]

    def case(run: Run, scale: Number, sign: int) -> None:
        mantissa, exponent = unknown(sign, below(2) * sign), unknown(-1074, -36, "whole")
        ends = scale.ends()
        run.know("binary", exponent, unknown(*ends, "power"))
        x, run.outcome = floating(run, mantissa, exponent), True
        anchor, ratio = {-1: ONE / mantissa, 0: ONE, 1: mantissa}[power], horner(x, later)
        exact = beside(run, anchor, ratio) if abs(first - 1) < 2.0**-300 else anchor * (1 + ratio) * first
        require_encloses(run(traced, x), exact, exponent * power)

    for sign in (1, -1):
        # The code raises |x| to 2^-184, which must then make no difference.
        ranges = (LEAST, 2.0**-185), (2.0**-184, enclose.TINY / 2)
        (with_each_error if pole else prove)(case, *ranges, sign=sign)


@claim("each function under 2^-36, by its series", enclose.ERROR)
def series_at_zero() -> None:
    for name, function in AT_ZERO.items():
        near_zero(_formula(name), function)


@claim("exp, exp2 and exp10", enclose.ERROR)
def exponentials() -> None:
    tiny = enclose.TINY
    for name, base in ("exp", 1), ("exp10", arb.const_log10()):
        check(name, lambda run, x, base: (x, *exp(run, x * base)), *both_signs(tiny, MOST), base=base)

    def exp2(run: Run, fraction: Number, wholes: Range) -> tuple[Number, Number, Number]:
        whole = unknown(*wholes, "whole")
        run.know("nearest", whole + fraction, whole)
        factor, shift = exp(run, fraction * arb.const_log2()) if fraction.terms else (ONE, 0)
        return whole + fraction, factor, whole + shift

    check("exp2", exp2, *both_signs(tiny, 0.5), wholes=(0, 0))
    for wholes in both_signs(1, 2399):
        check("exp2", exp2, (0, 0), *both_signs(U, 0.5), wholes=wholes)
    for sign in (1, -1):
        check("exp2", exp2, (-0.5 * sign, -U * sign)[::sign], wholes=(2400 * sign,) * 2)
        check("exp2", lambda run, x: (x, ONE, 2400 * x.sign()), (2400 * sign,) * 2, (above(2400) * sign, MOST * sign))


def _expm1(run: Run, z: Number, regime: int) -> tuple[Number, Number, Number]:
    """(e^z - 1) * one, the shift, and one = 2^-shift, for z > 0. Past a shift of 300 the code's `one` stays put."""
    shift = unknown(*[(0, 0), (1, 300), (301, 2310)][regime], "whole")
    excess, one = unknown(0.49, 2) if regime else unknown(2.0**-40, 1), binary(run, -shift)
    run.know("expm1", z, (excess, shift, one if regime < 2 else Number.of(2.0**-300)))
    return excess, shift, one


@claim("expm1, sinh, cosh and tanh", enclose.ERROR)
def hyperbolic() -> None:
    tiny = enclose.TINY

    def sinh(run: Run, x: Number, regime: int) -> tuple[Number, Number, Number]:
        excess, shift, one = _expm1(run, x, regime)
        return x, excess + excess * one * run.inverse(excess + one), shift - 1

    def cosh(run: Run, x: Number, regime: int) -> tuple[Number, Number, Number]:
        excess, shift, one = _expm1(run, x, regime)
        return x, excess + one + one * one * run.inverse(excess + one), shift - 1

    def tanh(run: Run, x: Number, regime: int) -> Pair:
        excess, _, one = _expm1(run, 2 * x, regime)
        return x, excess * run.inverse(excess + 2 * one)

    def tanh_tail(run: Run, x: Number) -> Pair:
        small = small_exp(run, -2 * x)
        return x, beside(run, ONE, -2 * small.blurred(small.most()))  # The ratio is -2 e / (1 + e).

    def expm1(run: Run, x: Number) -> tuple[Number, Number, Number]:
        excess, shift = unknown(2.0**-40, 2.0**60) * x.sign(), unknown(2310, kind="whole")
        run.know("expm1", x, (excess, shift, None))
        return x, excess, shift

    for regime in range(3):
        check("sinh", sinh, (tiny, MOST), parity=-1, regime=regime)
        check("cosh", cosh, (tiny, MOST), parity=1, regime=regime)
        check("tanh", tanh, (tiny, 20), parity=-1, regime=regime)
    check("tanh", tanh_tail, (above(20), 100), (100, MOST), parity=-1)
    check("expm1", expm1, (-40, -tiny), (tiny, MOST))
    check("expm1", lambda run, x: (x, beside(run, -ONE, -small_exp(run, x))), (-200, -above(40)), (-MOST, -200))


@claim("log, log2, log10, log1p, asinh, acosh and atanh", enclose.ERROR)
def logarithms() -> None:
    tiny, large = enclose.TINY, 2.0**60

    def log1p(run: Run, x: Number) -> Number:
        return run.know("log1p", x, unknown(2.0**-40, 800) * x.sign())

    def far(run: Run, x: Number) -> Pair:
        """log(x + sqrt(x^2 +- 1)) is within 1 / x^2 of log 2x."""
        return x, run.know("log", x, unknown(1, 800)) + arb.const_log2() + within(1 / x.least() ** 2)

    def log(run: Run, mantissa: Number, base: Real | None, sign: int) -> Pair:
        exponent = unknown(*EXPONENTS, "whole")
        x = floating(run, mantissa, exponent)
        return x, run.know("log", x, unknown(U / 2, 800) * sign) / base if base else exponent

    def atanh(run: Run, given: Number, near_one: bool) -> tuple[Number, Number, int]:
        x = 1 - given if near_one else given
        return x, log1p(run, 2 * x * run.inverse(1 - x)), -1

    check("log1p", lambda run, x: (x, log1p(run, x)), (below(-1), -tiny), (tiny, MOST))
    for sign in (1, -1):
        check("log", log, (1, below(2)), base=1, sign=sign)
        check("log10", log, (1, below(2)), base=arb.const_log10(), sign=sign)
        check("log2", log, (above(1), below(2)), base=arb.const_log2(), sign=sign)
    check("log2", log, (1, 1), base=None, sign=1)
    check("atanh", atanh, (tiny, 0.5), parity=-1, near_one=False)
    check("atanh", atanh, (U, 0.5), parity=-1, near_one=True)
    check("asinh", far, (above(large), MOST), parity=-1)
    check("acosh", far, (above(large), MOST))
    check(
        "asinh",
        lambda run, x: (x, log1p(run, x + x * x * run.inverse(1 + run.root(1 + x * x)))),
        (tiny, large),
        parity=-1,
    )
    check("acosh", lambda run, d: (1 + d, log1p(run, d + run.root(d * (2 + d)))), (2 * U, arb(large) - 1))


@claim("asin, acos and atan", enclose.ERROR)
def inverse_circular() -> None:
    def arc(run: Run, given: Number, near_one: bool, sign: int) -> Pair:
        x = 1 - given if near_one else given
        leg = run.root((1 - x) * (1 + x)) if (1 - x).terms else 0
        return (x * sign, angle(run, leg, x * sign)) if sign else (x, angle(run, x, leg))

    for near_one, ranges in (False, [(enclose.TINY, 0.5)]), (True, [(U, 0.5), (0, 0)]):
        check("asin", arc, *ranges, parity=-1, near_one=near_one, sign=0)
        for sign in (1, -1):
            # 1 is a listed point.
            check("acos", arc, *(ranges[: 1 + (sign < 0)] if near_one else [(0, 0.5)]), near_one=near_one, sign=sign)
    check("atan", lambda run, x: (x, angle(run, x, 1)), (enclose.TINY, 2.0**200), parity=-1)
    check("atan", lambda run, x: (x, angle(run, 2.0**200, 1) + within(2.0**-200)), (above(2.0**200), MOST), parity=-1)


def _circular(run: Run, name: str, turns: Number, index: Number, rest: Number) -> Number:
    """The function at 2 pi (turns + index / 512) + rest."""
    quarter = 128 * name.startswith("cos")
    place = (index + quarter).constant()
    eighth = int(place.fmpq()) // 64 if place is not None else None
    if name.startswith("tan"):
        if not rest.terms and eighth is not None:
            return Number.of([0, 1, INF, -1, 0, 1, -INF, -1][eighth % 8])
        return sine(run, turns, index, rest) / sine(run, turns, index + 128, rest)
    if eighth is not None and eighth % 4 == 2:
        top = ONE * (-1) ** (eighth // 4)
        value = beside(run, top, (rest * rest / -2).blurred(rest.most() ** 2)) if rest.terms else top
        return run.know("sine", turns * 512 + index + quarter, (rest, value))[1]
    return sine(run, turns, index + quarter, rest) if rest.terms or place is None or eighth % 4 else ZERO


@claim("sin, cos and tan", enclose.ERROR)
def circular() -> None:
    def radians(run: Run, rest: Number, function: str, indexes: Range) -> Pair:
        x, turns, index = unknown(enclose.TINY, MOST), unknown(4, kind="whole"), unknown(*indexes, "whole")
        run.know("radians", x, (turns * 512 + index, rest))
        return x, _circular(run, function, turns, index, rest)

    for name, parity in ("sin", -1), ("cos", 1), ("tan", -1):
        for indexes in _INDEXES:
            rests = both_signs(CLOSEST, REST) if indexes[0] % 128 == 0 else [(-REST, REST)]
            check(name, radians, *rests, parity=parity, function=name, indexes=indexes)


def half_turn(run: Run, offset: Number, function: str, indexes: Range, wholes: Range) -> Pair:
    """x = 2 (whole + index / 512 + offset), and the function there."""
    index, rest = unknown(*indexes, "whole"), offset * (2 * arb.pi())
    run.know("turns", index / 512 + offset, (index, rest))
    return 2 * (unknown(*wholes, "whole") + index / 512 + offset), _circular(run, function, 0, index, rest)


def half_turn_places(with_wholes: bool = True) -> Iterator[tuple[list[Range], dict[str, Range]]]:
    """Ranges of the offset, and the other arguments of `half_turn`, that cover every x from TINY up."""
    # Half a step is 2^-10 turns, and from there up a float is a multiple of 2^-62.
    for wholes, indexes in product([(0, 0), (1, 2.0**1022)], _INDEXES):
        index, least = indexes[0], 2.0**-62 if wholes[0] or indexes[0] else enclose.TINY / 2
        offsets = [(least, 2.0**-10)] * (index < 512) + [(-(2.0**-10), -least)] * (index > 0)
        if index % 256 or (with_wholes and index < 512 and (wholes[0] or index)):
            offsets.append((0, 0))
        yield offsets, {"indexes": indexes, "wholes": wholes}


@claim("sinpi, cospi and tanpi", enclose.ERROR)
def half_turns() -> None:
    for name, parity in ("sinpi", -1), ("cospi", 1), ("tanpi", -1):
        for offsets, fixed in half_turn_places():
            check(name, half_turn, *offsets, parity=parity, function=name, **fixed)
