"""The arithmetic of the array libraries that C has no function for. Parameters have PyTorch's names."""

import mpmath
from mpmath import exp, expm1, floor, inf, isinf, log, log1p, mpf, nan, sign

from ulpcheck.functions.activations import clamp
from ulpcheck.functions.formula import side_of
from ulpcheck.functions.operator import Operator
from ulpcheck.functions.output import RISING, Real, RealOutput, exact_real
from ulpcheck.functions.special_values import special_pairs, table
from ulpcheck.numbers.formats import F32


def _trunc(x: Real) -> Real:
    return -floor(-x) if x < 0 else floor(x)


def _log_of_sum(x: Real, y: Real, log_of_base: Real) -> Real:
    larger, lesser = (x, y) if x > y else (y, x)
    return larger if isinf(larger) else larger + log1p(exp((lesser - larger) * log_of_base)) / log_of_base


def _floor_divide(x: Real, y: Real) -> Real:
    if isinf(y) and not isinf(x):  # The limit, as Python has it.
        return -1 if x < 0 < y or y < 0 < x else 0
    return nan if isinf(x) else x / y if y == 0 else floor(x / y)


def _log1mexp(x: Real) -> Real:
    return nan if x < 0 else log(-expm1(-x)) if x < 1 else log1p(-exp(-x))


def _lgamma(x: Real) -> Real:
    return inf if x < 0 and x == floor(x) else mpmath.loggamma(x).real


_LOW, _HIGH = {"min": -1.0}, {"max": 1.0}
_OPERATORS = (
    Operator("identity", lambda x: x, facts={"stretches": RISING}),
    Operator("square", lambda x: x * x),
    Operator("sign", lambda x: sign(x), facts={"stretches": RISING}),
    Operator("frac", lambda x: x - _trunc(x)),
    Operator(
        "clamp",
        lambda x, min=None, max=None: clamp(x, min, max),
        example=_LOW | _HIGH,
        aliases={"a_min": "min", "a_max": "max"},
        edges=("min", "max"),
    ),
    Operator("clamp_min", lambda x, min: clamp(x, min, None), needs=_LOW, edges=("min",)),
    Operator("clamp_max", lambda x, max: clamp(x, None, max), needs=_HIGH, edges=("max",)),
    Operator("integer_pow", lambda x, y: x**y, needs={"y": 3}, counts={"y": range(-256, 257)}, degree="y"),
    Operator("log1mexp", _log1mexp, facts={"stretches": RISING}),
    Operator("rsub", lambda x, other, alpha=1: other - alpha * x),
    Operator("floor_divide", _floor_divide),
    Operator("logaddexp", lambda x, y: _log_of_sum(x, y, 1)),
    Operator("logaddexp2", lambda x, y: _log_of_sum(x, y, mpmath.ln2)),
    Operator("lerp", lambda start, end, weight: start + weight * (end - start)),
    Operator("addcmul", lambda x, y, z, value=1: x + value * y * z),
    Operator("addcdiv", lambda x, y, z, value=1: x + value * y / z),
)

# Entries of the catalogue as plain formulas, for their parameters and for derivatives that their own would not give.
FORMULAS = (
    Operator("add", lambda x, other, alpha=1: x + alpha * other),
    Operator("sub", lambda x, other, alpha=1: x - alpha * other),
    Operator("mul", lambda x, other: x * other),
    Operator("div", lambda x, other: x / other),
    Operator("pow", lambda x, exponent: x**exponent, aliases={"y": "exponent"}),
    Operator("lgamma", _lgamma),
    Operator("fabs", lambda x: abs(x)),
    Operator("neg", lambda x: -x),
    Operator("cast", lambda x: x),
    Operator("saturate", lambda x: clamp(x, 0, 1)),
    Operator(
        "copysign", lambda x, other: nan if x == 0 and other == 0 else abs(x) * side_of(other), divisors=("other",)
    ),
    Operator("heaviside", lambda x, values: values if x == 0 else 1 if x > 0 else 0),
    Operator("fdim", lambda x, y: x - y if x > y else 0),
    Operator("fmod", lambda x, other: nan if other == 0 else x - other * _trunc(x / other)),
    Operator("floor_mod", lambda x, other: nan if other == 0 else x - other * floor(x / other)),
    Operator("remainder", lambda x, y: nan if y == 0 else x - y * mpmath.nint(x / y)),
    *(Operator(name, lambda x, other: x if x > other else other) for name in ("maximum", "fmax")),
    *(Operator(name, lambda x, other: x if x < other else other) for name in ("minimum", "fmin")),
    *(
        Operator(name, formula)
        for name, formula in {
            "floor": lambda x: floor(x),
            "ceil": lambda x: -floor(-x),
            "trunc": _trunc,
            "round": lambda x: _trunc(x + sign(x) / mpf(2)),
            **dict.fromkeys(("rint", "nearbyint"), lambda x: mpmath.nint(x)),
        }.items()
    ),
)

_SAME_SIGNS = "not (signbit(x) ^ signbit(y))"
ALL = (
    *_OPERATORS,
    exact_real("heaviside", "y if x == 0 else 1 if x > 0 else 0 if x < 0 else nan", 2, examples=special_pairs()),
    # Python's %, which has the divisor's sign. Only x + y, for a lesser x of the other sign, is ever rounded.
    RealOutput(
        "floor_mod",
        lambda x, y: x + y,
        (F32, F32),
        special_values=table(
            ("not isfinite(x) or isnan(y) or y == 0", "nan"),
            ("x == 0", "±0"),
            ("isinf(y)", f"x if {_SAME_SIGNS} else y"),
            ("fmod(x, y) == 0", "±0", None, False),
            (_SAME_SIGNS, "fmod(x, y)", None, False),
            ("abs(x) > abs(y)", "fmod(x, y) + y", None, False),
        ),
        examples=special_pairs(),
        signs_prescribed=False,
        inputs_like="fmod",
    ),
)
