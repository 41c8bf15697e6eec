"""The activation functions of neural networks, written so that they do not cancel."""

from collections.abc import Callable
from dataclasses import replace

from mpmath import exp, expm1, log1p, mpf, pi, sqrt, tanh

from ulpcheck.formulas.beyond_mpmath import by_sign, erfc
from ulpcheck.functions.operator import Operator
from ulpcheck.functions.output import INF, RISING, SIGNED_ZEROS, Real, RealOutput, Stretch


def _sigmoid(x: Real) -> Real:
    return 1 / (1 + exp(-x))


def _softplus(x: Real) -> Real:
    return log1p(exp(x))


def _silu(x: Real) -> Real:
    return x * _sigmoid(x)


def _gelu(x: Real) -> Real:
    return x * erfc(-x / sqrt(2)) / 2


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


def softplus_up_to(x: Real, beta: Real = 1, threshold: Real = INF) -> Real:
    """PyTorch's is x itself beyond its threshold."""
    return x if x * beta > threshold else _softplus(x * beta) / beta


def clamp(x: Real, low: Real, high: Real) -> Real:
    """An end that is None is open. If the ends cross, the upper one wins."""
    x = low if low is not None and x < low else x
    return high if high is not None and x > high else x


def _leaky(x: Real, slope: Real) -> Real:
    return x if x > 0 else slope * x


def _elu(x: Real, alpha: Real = 1.0) -> Real:
    return x if x > 0 else alpha * expm1(x)


def _selu(x: Real) -> Real:
    alpha, scale = (mpf(digits) / 10**31 for digits in _SELU_DIGITS)
    return scale * _elu(x, alpha)


def _hardswish(x: Real) -> Real:
    return 0 if x <= -3 else x if x >= 3 else x * (x + 3) / 6


def _log_sigmoid(x: Real) -> Real:
    return -_softplus(-x) if x > -1 else x - _softplus(x)


def _squareplus(x: Real, b: Real = 4) -> Real:
    root = sqrt(x * x + b)
    return (x + root) / 2 if x > -1 else b / (2 * (root - x))


def _softsign(x: Real) -> Real:
    return by_sign(x, lambda: x / (1 - x), lambda: x, lambda: x / (1 + x))


def _rising(name: str, formula: Callable[..., Real], low: float, high: float = INF, *edges: str) -> Operator:
    return Operator(name, formula, edges=edges, facts={"stretches": RISING, "bounds": (low, high)})


PRELU_WEIGHT = 0.25  # That of a new module.
_SELU_DIGITS = (16732632423543772848170429916717, 10507009873554804934193349852946)
_OPERATORS = (
    _rising("relu", lambda x: x if x > 0 else 0, 0.0),
    _rising("relu6", lambda x: clamp(x, 0, 6), 0.0, 6.0),
    _rising("leaky_relu", lambda x, negative_slope=0.01: _leaky(x, negative_slope), -INF),
    Operator("prelu", lambda x, weight=PRELU_WEIGHT: _leaky(x, weight), aliases={"init": "weight"}),
    _rising("rrelu", lambda x, lower=1 / 8, upper=1 / 3: _leaky(x, (lower + upper) / 2), -INF),  # When not training.
    _rising("elu", _elu, -1.0),
    replace(_rising("celu", lambda x, alpha=1.0: x if x > 0 else alpha * expm1(x / alpha), -1.0), divisors=("alpha",)),
    _rising("selu", _selu, -1.758099340847377),
    _rising(
        "hardtanh", lambda x, min_val=-1.0, max_val=1.0: clamp(x, min_val, max_val), -1.0, 1.0, "min_val", "max_val"
    ),
    _rising("hardsigmoid", lambda x: clamp(x + 3, 0, 6) / mpf(6), 0.0, 1.0),
    Operator("hardswish", _hardswish, facts={"bounds": (-0.375, INF), "landmarks": (-1.5,)}),
    _rising("hardshrink", lambda x, lambd=0.5: x if x > lambd or x < -lambd else 0, -INF, INF, "lambd"),
    _rising(
        "softshrink",
        lambda x, lambd=0.5: x - lambd if x > lambd else x + lambd if x < -lambd else 0,
        -INF,
        INF,
        "lambd",
    ),
    Operator("tanhshrink", lambda x: x - tanh(x), facts={"stretches": RISING, "parity": -1}),
    Operator(
        "threshold",
        lambda x, threshold, value: x if x > threshold else value,
        needs={"threshold": 0.5, "value": -1.0},
        edges=("threshold",),
    ),
    _rising("logsigmoid", _log_sigmoid, -INF, 0.0),
    _rising("softsign", _softsign, -1.0, 1.0),
    _rising("squareplus", _squareplus, 0.0),
    _rising("sparse_plus", lambda x: 0 if x <= -1 else x if x >= 1 else (x + 1) ** 2 / 4, 0.0),
    _rising("sparse_sigmoid", lambda x: clamp(x + 1, 0, 2) / mpf(2), 0.0, 1.0),
    # The gated forms. GLU's gate is its second half, and that of the later ones their first argument.
    Operator("glu", lambda x, gate: x * _sigmoid(gate)),
    Operator("reglu", lambda gate, y: (gate if gate > 0 else 0) * y),
    Operator("swiglu", lambda gate, y: _silu(gate) * y),
    Operator("geglu", lambda gate, y: _gelu(gate) * y),
    Operator("geglu_tanh", lambda gate, y: _gelu_tanh(gate) * y),
)
FORMULAS = (
    Operator("softplus", softplus_up_to, edges=("threshold",), scaled_edge=("beta", "threshold"), divisors=("beta",)),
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
    _gated("silu", _silu, -1.278464542761, -0.27846454276107385),
    _gated("gelu", _gelu, -0.751791524694, -0.16997120747990369),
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
    *_OPERATORS,
)
