"""The special functions that PyTorch and JAX share with SciPy, and that C has none for."""

import math
from collections.abc import Callable
from functools import partial

import mpmath
from mpmath import exp, floor, inf, isinf, log, log1p, mpf, nan, pi, sqrt

from ulpcheck.formulas.beyond_mpmath import erfc, erfcx, polygamma
from ulpcheck.functions.activations import clamp
from ulpcheck.functions.formula import side_of
from ulpcheck.functions.operator import Operator
from ulpcheck.functions.output import INF, NAN, RISING, Real, Stretch
from ulpcheck.numbers.numerals import Interval

_POSITIVE, _MODEST, _UNIT = ("0x1p-10", "100"), ("0.125", "10"), ("0", "1")
_POLES = tuple(map(float, range(-1, -41, -1)))


def _is_pole(x: Real) -> bool:
    """Of gamma, other than 0, whose value depends on its sign."""
    return bool(x < 0 and x == floor(x))


def _polygamma(n: int, x: Real) -> Real:
    """At a pole the two sides agree only for an odd order."""
    return nan if x == -inf else (inf if n % 2 else nan) if _is_pole(x) else polygamma(n, x)


def _logit(x: Real, eps: Real = None) -> Real:
    x = x if eps is None else eps if x < eps else clamp(x, None, 1 - eps)
    return nan if x < 0 or x > 1 else -inf if x == 0 else inf if x == 1 else log(x / (1 - x))


def _log_ndtr(x: Real) -> Real:
    return log(erfcx(-x / sqrt(2)) / 2) - x * x / 2 if x < -1 else log1p(-erfc(x / sqrt(2)) / 2)


def _times_log(x: Real, y: Real, logarithm: Callable[[], Real]) -> Real:
    """`y` is what the logarithm is of."""
    return 0 if x == 0 else nan if y < 0 else (inf if x < 0 else -inf) if y == 0 else x * logarithm()


def _rel_entr(x: Real, y: Real) -> Real:
    return x * log(x / y) if x > 0 and y > 0 else 0 if x == 0 and y >= 0 else inf


def _kl_div(x: Real, y: Real) -> Real:
    return x * log(x / y) - x + y if x > 0 and y > 0 else y if x == 0 and y >= 0 else inf


def _box_cox(logarithm: Real, power: Real) -> Real:
    return logarithm if power == 0 else mpmath.expm1(power * logarithm) / power


def _multigammaln(x: Real, p: int) -> Real:
    terms = [mpmath.loggamma(x - mpf(i) / 2).real for i in range(p)] if x > mpf(p - 1) / 2 else None
    return mpmath.fsum(terms) + p * (p - 1) * log(pi) / 4 if terms else nan


def _expn(n: int, x: Real) -> Real:
    return nan if x < 0 else 0 if isinf(x) else mpmath.expint(n, x) if x > 0 else 1 / mpf(n - 1) if n > 1 else inf


def _over_its_poles(p: int) -> tuple[Interval, ...]:
    """Below them the libraries raise, or give what they do not document."""
    return ((repr(math.nextafter((p - 1) / 2, INF)), "inf"),)


def _bessel_k(order: int, scaled: bool) -> Callable[[Real], Real]:
    return lambda x: nan if x < 0 else inf if x == 0 else mpmath.besselk(order, x) * (exp(x) if scaled else 1)


def _scaled_bessel_i(order: int) -> Callable[[Real], Real]:
    return lambda x: 0 if isinf(x) else mpmath.besseli(order, abs(x)) * exp(-abs(x)) * (-1 if order and x < 0 else 1)


def _polynomial(name: str, first: Callable[[Real], Real], following: Callable[..., Real], shifted: bool) -> Operator:
    """By its recurrence: `following` takes k, x, and the polynomials of degrees k and k - 1."""

    def formula(x: Real, n: int) -> Real:
        if isinf(x) and n:
            return nan  # So that the limit is taken.
        x = 2 * x - 1 if shifted else x
        before, value = 1, first(x)
        for k in range(1, n):
            before, value = value, following(k, x, value, before)
        return value if n else 1

    return Operator("shifted_" * shifted + name, formula, needs={"n": 5}, counts={"n": range(33)}, degree="n")


_CHEBYSHEV: dict[str, Callable[[Real], Real]] = {
    "t": lambda x: x, "u": lambda x: 2 * x, "v": lambda x: 2 * x - 1, "w": lambda x: 2 * x + 1,
}  # fmt: skip
_POLYNOMIALS = (
    *(
        _polynomial(f"chebyshev_{kind}", first, lambda k, x, p, q: 2 * x * p - q, shifted)
        for shifted in (False, True)
        for kind, first in _CHEBYSHEV.items()
    ),
    _polynomial("hermite_h", lambda x: 2 * x, lambda k, x, p, q: 2 * x * p - 2 * k * q, False),
    _polynomial("hermite_he", lambda x: x, lambda k, x, p, q: x * p - k * q, False),
    _polynomial("laguerre_l", lambda x: 1 - x, lambda k, x, p, q: ((2 * k + 1 - x) * p - k * q) / (k + 1), False),
    _polynomial("legendre_p", lambda x: x, lambda k, x, p, q: ((2 * k + 1) * x * p - k * q) / (k + 1), False),
)
_EVEN, _ODD = {"parity": 1}, {"parity": -1}
_AT_POLES = {"landmarks": (1.4616321449683622, *_POLES)}

ALL = (
    Operator("logit", _logit, edges=("eps",), facts={"stretches": (Stretch(0.0, 1.0, True),), "landmarks": (0.5,)}),
    Operator("sinc", lambda x: 0 if isinf(x) else mpmath.sincpi(x), facts=_EVEN),
    Operator("log_ndtr", _log_ndtr, facts={"stretches": RISING, "bounds": (-INF, 0.0)}),
    Operator("entr", lambda x: -inf if x < 0 else 0 if x == 0 else -x * log(x)),
    Operator("xlogy", lambda x, y: _times_log(x, y, lambda: log(y))),
    Operator("xlog1py", lambda x, y: _times_log(x, 1 + y, lambda: log1p(y))),
    Operator("rel_entr", _rel_entr),
    Operator("kl_div", _kl_div),
    Operator("boxcox", lambda x, lmbda: _box_cox(log(x), lmbda), ranges=(_POSITIVE, ("-8", "8"))),
    Operator("boxcox1p", lambda x, lmbda: _box_cox(log1p(x), lmbda), ranges=(("-0.99", "100"), ("-8", "8"))),
    Operator("digamma", partial(_polygamma, 0), facts=_AT_POLES),
    Operator("polygamma", _polygamma, needs={"n": 1}, aliases={"m": "n"}, counts={"n": range(32)}),
    Operator(
        "multigammaln",
        _multigammaln,
        needs={"p": 2},
        aliases={"d": "p"},
        counts={"p": range(1, 17)},
        ranges=_over_its_poles,
    ),
    Operator("factorial", lambda x: 0 if x < 0 else mpmath.gamma(x + 1)),
    Operator(
        "gammasgn",
        lambda x: nan if x == -inf or _is_pole(x) else 1 if x > 0 else side_of(mpmath.sinpi(x)),
    ),
    Operator("beta", lambda a, b: mpmath.beta(a, b), ranges=(_POSITIVE,) * 2),
    Operator("betaln", lambda a, b: log(mpmath.beta(a, b)), ranges=(_POSITIVE,) * 2),
    Operator("poch", lambda z, m: mpmath.rf(z, m), ranges=(_POSITIVE,) * 2),
    Operator("gammainc", lambda a, x: mpmath.gammainc(a, 0, x, regularized=True), ranges=(_POSITIVE,) * 2),
    Operator("gammaincc", lambda a, x: mpmath.gammainc(a, x, regularized=True), ranges=(_POSITIVE,) * 2),
    Operator("betainc", lambda a, b, x: mpmath.betainc(a, b, 0, x, regularized=True), ranges=(_MODEST, _MODEST, _UNIT)),
    Operator("zeta", lambda x, q: mpmath.zeta(x, q), ranges=(("1.0625", "32"), _POSITIVE)),
    Operator("hyp1f1", lambda a, b, x: mpmath.hyp1f1(a, b, x), ranges=(_MODEST, _MODEST, ("-30", "30"))),
    Operator("hyp2f1", lambda a, b, c, x: mpmath.hyp2f1(a, b, c, x), ranges=(*(_MODEST,) * 3, ("-0.75", "0.75"))),
    Operator("i0e", _scaled_bessel_i(0), facts=_EVEN),
    Operator("i1e", _scaled_bessel_i(1), facts=_ODD),
    *(Operator(f"k{order}{'e' * scaled}", _bessel_k(order, scaled)) for order in (0, 1) for scaled in (False, True)),
    Operator("spherical_j0", lambda x: 0 if isinf(x) else mpmath.sinc(x), facts=_EVEN),
    Operator("airy_ai", lambda x: mpmath.airyai(x), ranges=(("-100", "100"),)),
    Operator("exp1", partial(_expn, 1)),
    Operator("expn", _expn, needs={"n": 2}, counts={"n": range(1, 33)}),
    Operator("expi", lambda x: -inf if x == 0 else mpmath.ei(x), ranges=(("-1000", "1000"),)),
    Operator("dawsn", lambda x: sqrt(pi) / 2 * exp(-x * x) * mpmath.erfi(x), facts=_ODD, ranges=(("-1000", "1000"),)),
    Operator(
        "spence",
        lambda x: nan if x < 0 else mpmath.polylog(2, mpmath.fsub(1, x, exact=True)),
        facts={"points": ((INF, NAN),)},
    ),
    *_POLYNOMIALS,
)
