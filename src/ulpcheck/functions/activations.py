"""The activation functions of neural networks, written so that they do not cancel."""

from collections.abc import Callable

from mpmath import erfc, exp, log1p, mpf, pi, sqrt, tanh

from ulpcheck.functions.output import INF, RISING, SIGNED_ZEROS, Real, RealOutput, Stretch


def _sigmoid(x: Real) -> Real:
    return 1 / (1 + exp(-x))


def _softplus(x: Real) -> Real:
    return log1p(exp(x))


def _gelu_tanh(x: Real) -> Real:
    # (1 + tanh(u)) / 2 is the sigmoid of 2u.
    return x * _sigmoid(2 * sqrt(2 / pi) * (x + mpf(44715) / 10**6 * x**3))


def _gated(name: str, define: Callable[[Real], Real], dip: float, least: float) -> RealOutput:
    """x times a factor that rises from 0 to 1. It falls from -0 to about `least` at about `dip`, then rises."""
    return RealOutput(
        name,
        define,
        points=(*SIGNED_ZEROS, (INF, INF), (-INF, -0.0)),
        signs_prescribed=False,
        bounds=(least, INF),
        stretches=(Stretch(-INF, dip - 1e-9, False), Stretch(dip + 1e-9, INF, True)),
        landmarks=(dip,),
    )


ALL = (
    RealOutput(
        "sigmoid",
        _sigmoid,
        points=((INF, 1.0), (-INF, 0.0)),
        signs_prescribed=False,
        bounds=(0.0, 1.0),
        stretches=RISING,
    ),
    _gated("silu", lambda x: x * _sigmoid(x), -1.278464542761, -0.27846454276107385),
    _gated("gelu", lambda x: x * erfc(-x / sqrt(2)) / 2, -0.751791524694, -0.16997120747990369),
    _gated("gelu_tanh", _gelu_tanh, -0.752461422071, -0.1700407505712541),
    RealOutput(
        "softplus",
        _softplus,
        points=((INF, INF), (-INF, 0.0)),
        signs_prescribed=False,
        bounds=(0.0, INF),
        stretches=RISING,
    ),
    _gated("mish", lambda x: x * tanh(_softplus(x)), -1.192431214515, -0.3088434130172505),
)
