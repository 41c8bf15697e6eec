"""mpmath's special functions as expressions.

Each is reduced to a primitive that is smooth and of modest size, with its poles, logarithms and exponential tails
written out. A function raises TypeError for parameters that it has no such form for. Numbers are those of the DLMF.
"""

from collections.abc import Callable
from fractions import Fraction
from functools import partial, reduce
from math import comb, factorial

from ulpcheck.formulas.beyond_mpmath import cotangent_derivative
from ulpcheck.formulas.expression import (
    NEGATIVE,
    NONREAL,
    PI,
    POSITIVE,
    ZERO,
    Node,
    as_node,
    node,
    prefer,
    where,
)
from ulpcheck.formulas.tracing.elementary import HALF, exp, log, log1p, power, sqrt, whole, with_sign_of

_LARGEST_ORDER = 32
_ZERO, _ONE, _TWO = map(as_node, range(3))
EULER = node("constant", detail="const_euler")


def _order(value: Node, least: int = 0) -> int:
    order = whole(value)
    if order is None or not least <= order <= _LARGEST_ORDER:
        raise TypeError
    return order


def _erfc_tail(x: Node) -> Node:
    return exp(-(x * x)) * node("erfcx", abs(x))


def _erf(x: Node) -> Node:
    return prefer(x * x - 4, with_sign_of(x, 1 - _erfc_tail(x)), node("erf", x))


def _erfc(x: Node) -> Node:
    return prefer(x * x - 4, where(x, POSITIVE, _erfc_tail(x), 2 - _erfc_tail(x)), 1 - node("erf", x))


def erfcx(x: Node) -> Node:
    near = exp(x * x) * (1 - node("erf", x))
    return prefer(x * x - 1, where(x, POSITIVE, node("erfcx", abs(x)), 2 * exp(x * x) - node("erfcx", abs(x))), near)


def _erfi(x: Node) -> Node:
    return prefer(x * x - 16, with_sign_of(x, exp(x * x) * node("dawson", abs(x))) * 2 / sqrt(PI), node("erfi", x))


def erfcinv(x: Node) -> Node:
    tail = node("erfcinv of exp", -log(where(x - 1, POSITIVE, 2 - x, x)))
    return prefer((1 - x) ** 2 - Fraction(1, 4), with_sign_of(1 - x, tail), node("erfinv", 1 - x))


def _npdf(x: Node, mu: Node = _ZERO, sigma: Node = _ONE) -> Node:
    return exp(-((x - mu) ** 2) / (2 * sigma**2)) / (sigma * sqrt(2 * PI))


def _log_gamma_size(x: Node) -> Node:
    reflected = log(PI / abs(node("sinpi", x))) - node("lgamma", 1 - x)
    near_zero = node("lgamma", 1 + x) - log(abs(x))
    return prefer(x - HALF, node("lgamma", x), prefer(-HALF - x, reflected, near_zero))


def _gamma(x: Node) -> Node:
    reflected = PI / (node("sinpi", x) * exp(node("lgamma", 1 - x)))
    return prefer(x - HALF, exp(node("lgamma", x)), prefer(-HALF - x, reflected, exp(node("lgamma", 1 + x)) / x))


def _reciprocal_gamma(x: Node) -> Node:
    return prefer(x - HALF, exp(-node("lgamma", x)), node("sinpi", x) * exp(node("lgamma", 1 - x)) / PI)


def _polygamma(m: Node, x: Node) -> Node:
    """5.15.5 and 5.15.6."""
    order = _order(m)
    pole: Node = PI ** (order + 1) * cotangent_derivative(order, node("cospi", x) / node("sinpi", x))
    reflected = (-1) ** order * node("polygamma", 1 - x, m) - pole
    near_zero = node("polygamma", 1 + x, m) - (-1) ** order * factorial(order) / x ** (order + 1)
    return prefer(x - HALF, node("polygamma", x, m), prefer(-HALF - x, reflected, near_zero))


def _polylog(s: Node, z: Node) -> Node:
    """Near 1 by 25.12.12, and far out by the inversion formula."""
    order = _order(s, 1)
    if order == 1:
        return -log1p(-z)

    def inside(z: Node) -> Node:
        return prefer(Fraction(1, 16) - z * z, z * node("polylog at 0", z, s), node("polylog", z, s))

    mu, harmonic = log(z), sum(Fraction(1, k) for k in range(1, order))
    near_one = node("polylog at 1", mu, s) + mu ** (order - 1) * (harmonic - log(-mu)) / factorial(order - 1)
    inverted = (-1) ** (order + 1) * inside(1 / z) - log(-z) ** order / factorial(order)
    for k in range(2, order + 1, 2):
        inverted -= (2 - Fraction(4, 2**k)) * node("zeta", k) * log(-z) ** (order - k) / factorial(order - k)
    below_one = prefer(z - Fraction(3, 4), near_one, prefer(-4 - z, inverted, inside(z)))
    return where(z - 1, NEGATIVE, below_one, where(z - 1, ZERO, node("zeta", s), NONREAL))


def _first_kind(sign: int, nu: Node, x: Node) -> Node:
    """J, or I if the sign is 1. Near zero by 10.16.9 and 10.39.9."""
    if (order := whole(nu)) is not None and order < 0:
        return _first_kind(sign, -nu, x) * (sign if order % 2 else 1)
    series = node("hyp0f1", sign * x * x / 4, nu + 1)
    near_zero = (
        power(x / 2, nu) * series * (_reciprocal_gamma(nu + 1) if order is None else Fraction(1, factorial(order)))
    )
    size = abs(x)
    far = node("besselj", size, nu) if sign < 0 else exp(size) * power(size, nu) * node("besseli scaled", size, nu)
    return prefer(1 - x * x, near_zero, power(where(x, NEGATIVE, -1, 1), nu) * far)


def _logarithmic_part(sign: int, order: int, x: Node) -> Node:
    """What Y and K share near zero, for the orders 0 and 1: 10.8.1 and 10.31.1."""
    regular = (x / 2) ** order * node("bessely at 0", sign * x * x / 4, order) / 2
    return (log(x / 2) + EULER) * _first_kind(sign, as_node(order), x) - regular


def _bessel_y(nu: Node, x: Node) -> Node:
    value, order = node("bessely", x, nu), whole(nu)
    if order in (0, 1):
        value = prefer(1 - x * x, (_logarithmic_part(-1, order, x) - (1 / x if order else 0)) * 2 / PI, value)
    return where(x, NEGATIVE, NONREAL, value) if order is not None else value


def _bessel_k(nu: Node, x: Node) -> Node:
    """10.39.6."""
    size, order = abs(nu), whole(nu)
    value = sqrt(PI) * power(2 * x, size) * exp(-x) * node("hyperu", 2 * x, size + HALF, 2 * size + 1)
    if order in (0, 1):
        part = _logarithmic_part(1, order, x)
        return prefer(1 - x * x, part + 1 / x if order else -part, value)
    return value


def _airy_ai(x: Node) -> Node:
    """9.6.1 shows how it decays, which no series of its own does for long."""
    size = abs(x)
    decaying = sqrt(size / 3) * _bessel_k(as_node(Fraction(1, 3)), size * sqrt(size) * Fraction(2, 3)) / PI
    return prefer(x - 32, decaying, node("airyai", x))


def _ei_near_zero(x: Node) -> Node:
    """6.6.1."""
    return EULER + log(abs(x)) + x * node("ei at 0", x, _ZERO)


def _upper_gamma(s: Node, x: Node) -> Node:
    """8.5.3."""
    return exp(-x) * node("hyperu", x, 1 - s, 1 - s)


def _expint(n: Node, x: Node) -> Node:
    """8.19.1. For a whole order, 8.19.12 shows near zero on which side of its limit it lies."""
    far, order = power(x, n - 1) * _upper_gamma(1 - n, x), whole(n)
    if order is None or not 1 <= order <= _LARGEST_ORDER:
        return far
    near = reduce(lambda lower, k: (exp(-x) - x * lower) / k, range(1, order), -_ei_near_zero(-x))
    return where(x, NEGATIVE, NONREAL, prefer(Fraction(1, 4) - x, near, far))


def _exponential_integral(x: Node) -> Node:
    middle = prefer(Fraction(1, 16) - x * x, _ei_near_zero(x), node("ei", x))
    return prefer(-1 - x, -_upper_gamma(_ZERO, -x), prefer(x - 8, exp(x) * node("ei scaled", x), middle))


def _incomplete_gamma(z: Node, a: Node = _ZERO, b: Node | None = None, regularized: Node = _ZERO) -> Node:
    def lower(x: Node) -> Node:
        return prefer(x - 4, _gamma(z) - _upper_gamma(z, x), power(x, z) / z * node("hyp1f1", -x, z, z + 1))

    if b is None or b is as_node(float("inf")):
        value = _gamma(z) if a is _ZERO else _upper_gamma(z, a)
    else:
        value = lower(b) if a is _ZERO else _upper_gamma(z, a) - _upper_gamma(z, b)
    return value if regularized is _ZERO else value / _gamma(z)


def _beta(a: Node, b: Node) -> Node:
    return _gamma(a) * _gamma(b) / _gamma(a + b)


def _incomplete_beta(a: Node, b: Node, x1: Node = _ZERO, x2: Node = _ONE, regularized: Node = _ZERO) -> Node:
    def up_to(x: Node) -> Node:
        """8.17.7."""
        return x if x is _ZERO else _beta(a, b) if x is _ONE else power(x, a) / a * _hyp2f1(a, 1 - b, a + 1, x)

    return (up_to(x2) - up_to(x1)) / (_ONE if regularized is _ZERO else _beta(a, b))


def _hyp2f1(a: Node, b: Node, c: Node, z: Node) -> Node:
    return node("hyp2f1", z, a, b, c)


def _elliptic(a: Fraction, m: Node) -> Node:
    """19.5.1 and 19.5.2."""
    return where(m - 1, POSITIVE, NONREAL, PI / 2 * _hyp2f1(as_node(a), as_node(HALF), _ONE, m))


def _agm(a: Node, b: Node = _ONE) -> Node:
    """19.8.5. mpmath's is complex if either is negative, unless they cancel."""
    mean = (a + b) / 2 / _hyp2f1(as_node(HALF), as_node(HALF), _ONE, ((a - b) / (a + b)) ** 2)
    of_signs = where(a * b, POSITIVE, where(a, POSITIVE, mean, NONREAL), where(a + b, ZERO, 0, NONREAL))
    return where(a * b, ZERO, 0, of_signs)


def _orthogonal(coefficient: Callable[[int, int], Fraction]) -> Callable[[Node, Node], Node]:
    """A polynomial of degree n, from its coefficient of x^(n - 2k)."""

    def polynomial(n: Node, x: Node) -> Node:
        degree = _order(n, 1)
        return sum(((-1) ** k * coefficient(degree, k) * x ** (degree - 2 * k) for k in range(degree // 2 + 1)), _ZERO)

    return polynomial


def _primitive(op: str, x: Node) -> Node:
    return node(op, x)


def _from(least: Node | int, op: str) -> Callable[[Node], Node]:
    return lambda x: where(x - least, NEGATIVE, NONREAL, node(op, x))


SPECIAL: dict[str, Callable[..., Node]] = {
    "erf": _erf, "erfc": _erfc, "erfi": _erfi, "npdf": _npdf,
    "ncdf": lambda x, mu=_ZERO, sigma=_ONE: _erfc((mu - x) / (sigma * sqrt(_TWO))) / 2,
    "gamma": _gamma, "rgamma": _reciprocal_gamma, "factorial": lambda x: _gamma(x + 1), "fac": lambda x: _gamma(x + 1),
    "loggamma": lambda x: where(x, POSITIVE, _log_gamma_size(x), node("nonreal", _log_gamma_size(x))),
    "beta": _beta, "binomial": lambda n, k: _gamma(n + 1) * _reciprocal_gamma(k + 1) * _reciprocal_gamma(n - k + 1),
    "rf": lambda x, n: _gamma(x + n) / _gamma(x), "ff": lambda x, n: _gamma(x + 1) / _gamma(x - n + 1),
    "psi": _polygamma, "polygamma": _polygamma, "digamma": partial(_polygamma, _ZERO),
    "harmonic": lambda x: _polygamma(_ZERO, x + 1) + EULER,
    "gammainc": _incomplete_gamma, "betainc": _incomplete_beta, "polylog": _polylog,
    "zeta": lambda s, a=_ONE: node("zeta", s, *[a] * (a is not _ONE)),
    "altzeta": lambda s: (1 - power(_TWO, 1 - s)) * node("zeta", s),
    "e1": partial(_expint, _ONE),
    "expint": _expint,
    "ei": _exponential_integral, "li": lambda x: _exponential_integral(log(x)),
    "ci": _from(0, "ci"), "chi": _from(0, "chi"), "lambertw": _from(-exp(-1), "lambertw"),
    **{op: partial(_primitive, op) for op in ("erfinv", "si", "shi", "fresnels", "fresnelc")},
    "airyai": _airy_ai,
    "airybi": partial(_primitive, "airybi"),
    "besselj": partial(_first_kind, -1), "besseli": partial(_first_kind, 1),
    "j0": partial(_first_kind, -1, _ZERO), "j1": partial(_first_kind, -1, _ONE),
    "bessely": _bessel_y, "besselk": lambda nu, x: where(x, NEGATIVE, NONREAL, _bessel_k(nu, x)),
    "hyp0f1": lambda b, z: node("hyp0f1", z, b), "hyp1f1": lambda a, b, z: node("hyp1f1", z, a, b),
    "hyp2f1": _hyp2f1, "hyperu": lambda a, b, z: node("hyperu", z, a, b),
    "ellipk": partial(_elliptic, HALF), "ellipe": lambda m: _elliptic(-HALF, m),
    "agm": _agm,
    "legendre": _orthogonal(lambda n, k: Fraction(comb(n, k) * comb(2 * n - 2 * k, n), 2**n)),
    "chebyt": _orthogonal(lambda n, k: Fraction(n * comb(n - k, k) * 2 ** (n - 2 * k), 2 * (n - k))),
    "chebyu": _orthogonal(lambda n, k: Fraction(comb(n - k, k) * 2 ** (n - 2 * k))),
    "hermite": _orthogonal(lambda n, k: Fraction(factorial(n) * 2 ** (n - 2 * k), factorial(k) * factorial(n - 2 * k))),
}  # fmt: skip
