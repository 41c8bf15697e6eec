"""The error, gamma and Bessel functions."""

import math

import mpmath

from ulpcheck.functions.base import (
    FALLING,
    INF,
    NAN,
    ONE_AT_ZERO,
    RISING,
    SIGNED_ZEROS,
    Function,
    Real,
    Stretch,
    beside,
    enormous,
    is_odd,
    vanishing,
)
from ulpcheck.functions.elementary import FAR

_TINY = math.ulp(0.0)
# Just below and just above the minimum of gamma, at 1.46163214496836234...
_GAMMA_STRETCHES = (Stretch(_TINY, 1.4616321449683622, False), Stretch(1.4616321449683625, INF, True))
_GAMMA_LANDMARKS = (1.0, 2.0, 1.4616321449683622, *map(float, range(-1, -41, -1)))
_NO_WAVE_AT_INFINITY = ((0.0, -INF), (-0.0, -INF), (INF, 0.0))


def erfc(x: Real) -> Real:
    if x < -24:
        return beside(2, -1)
    return vanishing() if x > 100 else mpmath.erfc(x)


def _erf(x: Real) -> Real:
    return mpmath.sign(x) * beside(1, -1) if abs(x) > 24 else mpmath.erf(x)


def _gamma(x: Real) -> Real:
    if abs(x) < 1000:
        return mpmath.gamma(x)
    return enormous() if x > 0 else vanishing(-1 if is_odd(float(mpmath.floor(x))) else 1)


def _log_gamma(x: Real) -> Real:
    if x > 0:
        return mpmath.loggamma(x)
    return mpmath.ln(mpmath.pi / abs(x * mpmath.sinpi(x))) - mpmath.loggamma(-x)


def _is_gamma_pole(x: float) -> bool:
    return x < 0 and x.is_integer()


ALL = (
    Function("erf", _erf, points=(*SIGNED_ZEROS, (INF, 1.0), (-INF, -1.0)), bounds=(-1.0, 1.0), stretches=RISING),
    Function(
        "erfc",
        erfc,
        points=(*ONE_AT_ZERO, (INF, 0.0), (-INF, 2.0)),
        extremes={FAR: "underflow"},
        bounds=(0.0, 2.0),
        stretches=FALLING,
    ),
    Function(
        "erfinv", mpmath.erfinv, domain=(-1.0, 1.0), points=(*SIGNED_ZEROS, (1.0, INF), (-1.0, -INF)), stretches=RISING
    ),
    Function(
        "tgamma",
        _gamma,
        points=((0.0, INF), (-0.0, -INF), (INF, INF), (-INF, NAN)),
        rule=lambda x: NAN if _is_gamma_pole(x) else None,
        examples=((-1.0,), (-2.0,)),
        extremes={FAR: "overflow"},
        stretches=_GAMMA_STRETCHES,
        landmarks=_GAMMA_LANDMARKS,
    ),
    Function(
        "lgamma",
        _log_gamma,
        points=((0.0, INF), (-0.0, INF), (1.0, 0.0), (2.0, 0.0), (INF, INF), (-INF, INF)),
        rule=lambda x: INF if _is_gamma_pole(x) else None,
        examples=((-1.0,), (-2.0,)),
        stretches=_GAMMA_STRETCHES,
        landmarks=_GAMMA_LANDMARKS,
    ),
    Function(
        "j0",
        lambda x: mpmath.besselj(0, x),
        points=(*ONE_AT_ZERO, (INF, 0.0), (-INF, 0.0)),
        signs_prescribed=False,
        bounds=(-0.40275939570255304, 1.0),
        stretches=(Stretch(-3.8317, 0.0, True), Stretch(0.0, 3.8317, False)),
    ),
    Function(
        "j1",
        lambda x: mpmath.besselj(1, x),
        points=(*SIGNED_ZEROS, (INF, 0.0), (-INF, -0.0)),
        signs_prescribed=False,
        bounds=(-0.5818652242815965, 0.5818652242815965),
        stretches=(Stretch(-1.8411, 1.8411, True),),
    ),
    Function(
        "y0",
        lambda x: mpmath.bessely(0, x),
        domain=(0.0, INF),
        points=_NO_WAVE_AT_INFINITY,
        signs_prescribed=False,
        stretches=(Stretch(0.0, 2.1971, True),),
    ),
    Function(
        "y1",
        lambda x: mpmath.bessely(1, x),
        domain=(0.0, INF),
        points=_NO_WAVE_AT_INFINITY,
        signs_prescribed=False,
        stretches=(Stretch(0.0, 3.683, True),),
    ),
)
