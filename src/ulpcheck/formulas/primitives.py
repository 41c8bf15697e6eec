"""The functions that expressions are made of: each one's value as a ball, and its Taylor series.

Numbers are those of the DLMF.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from operator import methodcaller
from typing import Any

from flint import arb, arb_poly, arb_series, ctx, fmpq

from ulpcheck.formulas.series import (
    UNIT,
    Coefficients,
    Singular,
    Undecided,
    composed,
    from_bounds,
    from_ends,
    is_narrow,
    log2_above,
    padded,
    power_series,
    precision_over,
    solving,
    working,
)

_LEAST_GAMMA = arb(1.4616321449683622, 2.0**-48)  # It holds the place of gamma's minimum.


@dataclass(frozen=True)
class Primitive:
    value: Callable[..., Any]  # Of a ball and the parameters. That of an elementary function takes a complex ball too.
    series: Callable[..., arb_series]
    monotonic: bool = False
    above: float = -math.inf  # It is defined, and analytic, strictly between these.
    below: float = math.inf
    # For a ball or a polynomial, if it is that simple: 1 over the slope, or over the slope of the function's logarithm.
    inverse_slope: Callable[..., Any] | None = None
    slope_is_relative: bool = False

    def where_defined(self, x: arb, *parameters: arb) -> arb:
        """Elsewhere the ball is not finite."""
        try:
            return self.value(x, *parameters) if self.above < x < self.below else arb.nan()
        except Undecided:
            return arb.nan()

    def __call__(self, x: arb, *parameters: arb) -> arb:
        if not (value := self.where_defined(x, *parameters)).is_finite():
            raise Singular if x.is_exact() and float(x) in (self.above, self.below) else Undecided
        return value


def _arbs(name: str, monotonic: bool = False, above: float = -math.inf, **facts: Any) -> Primitive:
    return Primitive(methodcaller(name), methodcaller(name), monotonic, above, **facts)


def _from_coefficients(coefficients: Coefficients, **facts: Any) -> Primitive:
    return Primitive(lambda x, *parameters: coefficients(x, 1, *parameters)[0], composed(coefficients), **facts)


def _power(x: Any, exponent: arb) -> Any:
    return x.sqrt() if exponent == 0.5 else x**exponent


def _expm1_series(x: arb_series) -> arb_series:
    return arb_series([x[0].expm1(), *x.exp().coeffs()[1:]])


def _erfcx(x: arb, count: int) -> list[arb]:
    """e^(x^2) erfc(x), which solves y' = 2 x y - 2 / sqrt(pi). Each step cancels as much as x^2 is large."""
    with working(ctx.prec + 2 * count * max(log2_above(x), 0) + 32, ctx.cap):
        root = arb.const_sqrt_pi()
        y = [(x * x).hypgeom_u(0.5, 0.5) / root if x > 64 else (x * x).exp() * x.erfc()]
        y.append(2 * (x * y[0] - 1 / root))
        for n in range(2, count):
            y.append(2 * (x * y[-1] + y[-2]) / n)
    return y[:count]


def _dawson(x: arb, count: int) -> list[arb]:
    """sqrt(pi) e^(-x^2) erfi(x) / 2, which solves y' = 1 - 2 x y, and cancels as `_erfcx` does."""
    with working(ctx.prec + 2 * count * max(log2_above(x), 0) + 32, ctx.cap):
        y = [(-x * x).exp() * x.erfi() * arb.const_sqrt_pi() / 2]
        y.append(1 - 2 * x * y[0])
        for n in range(2, count):
            y.append(-2 * (x * y[-1] + y[-2]) / n)
    return y[:count]


def _dawson_bound(x: arb, n: int) -> arb:
    """By Cauchy's estimate. It is sqrt(pi) Im w(x) / 2, and by 7.4.3 |w| <= 3 within 45 degrees of the real axis."""
    return 3 * (arb(2).sqrt() / x) ** n


def _scaled_ei(x: arb, count: int) -> list[arb]:
    """e^-x Ei(x), which solves y' = 1 / x - y. Each step cancels as much as x is large."""
    with working(ctx.prec + count * max(log2_above(x), 0) + 32, ctx.cap):
        y = [(-x).exp() * x.ei()]
        for n in range(1, count):
            y.append(-(y[-1] + (-x) ** -n) / n)
    return y


def _scaled_ei_bound(x: arb, n: int) -> arb:
    """Its nth derivative is, but for the sign, the remainder of 6.12.2 after n terms; and 1 + chi(n + 1) < n + 3."""
    return (n + 3) / x ** (n + 1)


def _erfinv(x: arb, count: int) -> list[arb]:
    y = x.erfinv()
    with working(ctx.prec, count + 1):
        return [y, *padded(arb_series([0, *arb_series([y, 1]).erf().coeffs()[1:]]).reversion(), count)[1:]]


def _erfcinv_of_exp(t: arb) -> arb:
    """The y at which erfc(y) = e^-t. Unlike erfcinv itself, it is as smooth far out as it is near 1."""
    return (-t).exp().erfcinv()


def _erfcinv_of_exp_coefficients(t: arb, count: int) -> list[arb]:
    """By reverting t = y^2 - log(erfcx(y)), about every y that the ball's ends enclose."""
    y = _erfcinv_of_exp(t.lower()).union(_erfcinv_of_exp(t.upper()))
    with working(ctx.prec, count + 1):
        line = arb_series([y, 1])
        rise = padded(line * line - PRIMITIVES["erfcx"].series(line).log(), count + 1)
        if not rise[1] > 0:
            raise Undecided
        return [y, *padded(arb_series([0, *rise[1:]]).reversion(), count)[1:]]


def _polygamma(x: arb, count: int, order: arb | int) -> list[arb]:
    """Order -1 is log gamma."""
    skipped = int(float(order)) + 1
    with working(ctx.prec, count + skipped):
        found = padded(arb_series([x, 1]).lgamma(), count + skipped)
    return [each * math.perm(k, skipped) for k, each in enumerate(found) if k >= skipped]


def _polylog(z: arb, count: int, order: arb) -> list[arb]:
    """The derivative of each order is the one before, over z."""
    with working(ctx.prec + 4 * count, count):
        series = -arb_series([1 - z, -1]).log()
        for s in range(2, int(float(order)) + 1):
            series = (series / arb_series([z, 1])).integral() + z.polylog(s)
    return padded(series, count)


def _polylog_at_one(k: int, order: int) -> arb:
    return arb(0) if k == order - 1 else arb(order - k).zeta() / math.factorial(k)


def _bessel_y_at_zero(k: int, order: int) -> arb:
    return arb((fmpq.harmonic(k) + fmpq.harmonic(k + order)) / (math.factorial(k) * math.factorial(k + order)))


def _bessel(value: Callable[[arb, arb], arb]) -> Primitive:
    """10.6.2 gives the slope."""
    coefficients = solving(
        lambda x, nu: (x * x, x, x * x - nu * nu),
        lambda x, nu: (y := value(x, nu), nu * y / x - value(x, nu + 1)),
    )
    return Primitive(value, composed(coefficients), above=0.0)


def _hypergeometric(uppers: int, equation: Callable[..., Sequence[Any]], below: float = math.inf) -> Primitive:
    """By 16.3.1, each derivative is the same function with its parameters raised by 1."""

    function: Callable[..., arb] = getattr(arb, f"hypgeom_{uppers}f1")

    def value(z: arb, a: Sequence[arb], b: arb) -> arb:
        """Arb may take a second over a wide ball. The series with every term positive bounds the slope there."""
        if is_narrow(z) or not b > 0:
            return function(z, *a, b)
        slope = math.prod(a) / b * function(z.abs_upper(), *(abs(each) + 1 for each in a), b + 1)
        return function(z.mid(), *a, b) + UNIT * z.rad() * slope

    def derivatives(z: arb, count: int, *parameters: arb) -> Sequence[arb]:
        found, factor = [], arb(1)
        for k in range(count):
            a, b = [each + k for each in parameters[:uppers]], parameters[uppers] + k
            found.append(factor * value(z, a, b))
            factor *= math.prod(a) / (b * (k + 1))
        return found

    far = solving(equation, lambda z, *parameters: derivatives(z, 2, *parameters))

    def coefficients(z: arb, count: int, *parameters: arb) -> Sequence[arb]:
        _require_narrow(parameters)
        return (derivatives if abs(z) < 0.3 or is_narrow(z) else far)(z, count, *parameters)

    return _from_coefficients(coefficients, below=below)


def _require_narrow(parameters: Sequence[arb]) -> None:
    if not all(map(is_narrow, parameters)):
        raise Undecided


def _kummers_equation(z: arb_poly, a: arb, b: arb) -> Sequence[Any]:
    return z, b - z, [-a]


_kummer = solving(_kummers_equation, lambda z, a, b: (z.hypgeom_u(a, b), -a * z.hypgeom_u(a + 1, b + 1)))


def _laplace(coefficients: Coefficients, least: float, value: Callable[..., arb]) -> Primitive:
    """For a Laplace transform of something positive, if its first parameter is over `least`.

    Its derivatives are then monotonic. Step n of its recurrence may cancel about as many bits as z / n is large.
    """

    def over_ball(find: Coefficients, z: arb, count: int, *parameters: arb) -> Sequence[arb]:
        _require_narrow(parameters)
        cancelled = count * min(max(log2_above(z) - count.bit_length() // 2, 0), 1100)
        with working(precision_over(z) + cancelled, ctx.cap):
            return (from_ends(find) if parameters[0] > least else coefficients)(z, count, *parameters)

    def alone(z: arb, *parameters: arb) -> arb:
        return over_ball(lambda z, _, *parameters: [value(z, *parameters)], z, 1, *parameters)[0]

    return Primitive(alone, composed(partial(over_ball, coefficients)), above=0.0)


def _scaled_bessel_i(x: arb, nu: arb) -> tuple[arb, arb]:
    """I(x) / (e^x x^nu), and its slope."""
    own, following = (x.bessel_i(order, scaled=True) / x**nu for order in (nu, nu + 1))
    return own, following - own


PRIMITIVES: dict[str, Primitive] = {
    "power": Primitive(
        _power,
        _power,
        monotonic=True,
        above=0.0,
        inverse_slope=lambda x, power: x * (1 / power),
        slope_is_relative=True,
    ),
    "exp": _arbs("exp", monotonic=True, inverse_slope=lambda x: 1, slope_is_relative=True),
    "expm1": Primitive(methodcaller("expm1"), _expm1_series, monotonic=True),
    "exp2": Primitive(lambda x: 2**x, lambda x: (x * arb.const_log2()).exp(), monotonic=True),
    "log": _arbs("log", monotonic=True, above=0.0, inverse_slope=lambda x: x),
    "log1p": Primitive(
        methodcaller("log1p"), lambda x: (1 + x).log(), monotonic=True, above=-1.0, inverse_slope=lambda x: 1 + x
    ),
    **{name: _arbs(name) for name in ("sin", "cos", "si", "ei")},
    "zeta": Primitive(arb.zeta, arb_series.zeta),  # With a parameter, it is Hurwitz's.
    **{name: _arbs(name, monotonic=True) for name in ("erf", "erfi", "shi")},
    "atan": _arbs("atan", monotonic=True, inverse_slope=lambda x: 1 + x * x),
    "sinpi": _arbs("sin_pi"),
    "cospi": _arbs("cos_pi"),
    "ci": _arbs("ci", above=0.0),
    "chi": _arbs("chi", monotonic=True, above=0.0),
    "lambertw": _arbs("lambertw", monotonic=True),
    "fresnels": _arbs("fresnel_s"),
    "fresnelc": _arbs("fresnel_c"),
    "airyai": _arbs("airy_ai"),
    "airybi": _arbs("airy_bi"),
    "erfcx": _from_coefficients(from_ends(_erfcx), monotonic=True, above=0.0),
    "dawson": _from_coefficients(from_bounds(_dawson, _dawson_bound), monotonic=True, above=1.0),
    "ei scaled": _from_coefficients(from_bounds(_scaled_ei, _scaled_ei_bound), monotonic=True, above=2.0),
    "erfinv": Primitive(arb.erfinv, composed(from_ends(_erfinv, arb(0))), monotonic=True, above=-1.0, below=1.0),
    "erfcinv of exp": Primitive(_erfcinv_of_exp, composed(_erfcinv_of_exp_coefficients), monotonic=True, above=0.0),
    "lgamma": Primitive(arb.lgamma, composed(from_ends(partial(_polygamma, order=-1), _LEAST_GAMMA)), above=0.0),
    "polygamma": _from_coefficients(from_ends(_polygamma), monotonic=True, above=0.0),
    "polylog": Primitive(arb.polylog, composed(from_ends(_polylog)), monotonic=True, below=1.0),
    "polylog at 0": _from_coefficients(power_series(lambda k, order: 1 / arb(k + 1) ** order)),
    "polylog at 1": _from_coefficients(power_series(_polylog_at_one)),
    "ei at 0": _from_coefficients(power_series(lambda k, _: 1 / arb((k + 1) * math.factorial(k + 1)))),
    "besselj": _bessel(arb.bessel_j),
    "bessely": _bessel(arb.bessel_y),
    "besseli scaled": _laplace(
        solving(lambda x, nu: (x, 2 * x + 2 * nu + 1, [2 * nu + 1]), _scaled_bessel_i),
        -0.5,
        lambda x, nu: _scaled_bessel_i(x, nu)[0],
    ),  # 10.32.2.
    "bessely at 0": _from_coefficients(power_series(_bessel_y_at_zero)),
    "hyp0f1": _hypergeometric(0, lambda z, b: (z, [b], [-1])),
    "hyp1f1": _hypergeometric(1, _kummers_equation),
    "hyp2f1": _hypergeometric(2, lambda z, a, b, c: (z * (1 - z), c - (a + b + 1) * z, [-a * b]), below=1.0),
    "hyperu": _laplace(_kummer, 0.0, arb.hypgeom_u),  # 13.4.4.
}


def slope_name(name: str) -> str:
    return f"slope of {name}"


def _slope(primitive: Primitive) -> Primitive:
    def coefficients(centre: arb, count: int, *parameters: arb) -> list[arb]:
        primitive(centre, *parameters)
        with working(ctx.prec, count + 1):
            return padded(primitive.series(arb_series([centre, 1]), *parameters).derivative(), count)

    return _from_coefficients(coefficients, above=primitive.above, below=primitive.below)


PRIMITIVES |= {slope_name(name): _slope(primitive) for name, primitive in PRIMITIVES.items()}
