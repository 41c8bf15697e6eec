"""Functions of two arguments. Their special cases are every pair of special values."""

import math
from itertools import product

import mpmath

from ulpcheck.functions.base import INF, NAN, Function, Real, is_odd
from ulpcheck.functions.elementary import exp

_SPECIAL = (0.0, -0.0, INF, -INF, NAN, 1.0, -1.0, 0.5, -0.5, 2.0, -2.0, 3.0, -3.0)


def _pairs() -> tuple[tuple[float, ...], ...]:
    """The pairs in which at least one value is a zero, an infinity or NaN."""
    pairs = product(_SPECIAL, repeat=2)
    return tuple(pair for pair in pairs if any(x == 0 or not math.isfinite(x) for x in pair))


def _pow_rule(x: float, y: float) -> float | None:
    if y == 0 or x == 1:
        return 1.0
    if math.isnan(x) or math.isnan(y):
        return NAN
    if math.isinf(y):
        return 1.0 if x == -1 else INF if (abs(x) > 1) == (y > 0) else 0.0
    if x == 0 or math.isinf(x):
        return math.copysign(INF if (x == 0) == (y < 0) else 0.0, x if is_odd(y) else 1.0)
    if x < 0 and not y.is_integer():
        return NAN
    return (-1.0 if is_odd(y) else 1.0) if x == -1 else None


def _pow(x: Real, y: Real) -> Real:
    return exp(y * mpmath.ln(abs(x))) * (-1 if x < 0 and is_odd(float(y)) else 1)


def _atan2_rule(y: float, x: float) -> float | None:
    if math.isnan(x) or math.isnan(y):
        return NAN
    flat = y == 0 or (math.isinf(x) and math.isfinite(y))
    if flat and math.copysign(1.0, x) > 0:
        return math.copysign(0.0, y)
    return None


def _atan2(y: Real, x: Real) -> Real:
    """mpmath has no -0, so the sign for y = -0 is put back by `odd_in_first`."""
    if mpmath.isinf(y):
        y, x = mpmath.sign(y), mpmath.sign(x) if mpmath.isinf(x) else 0
    if y == 0 or mpmath.isinf(x):
        return -mpmath.pi if y < 0 else +mpmath.pi
    return mpmath.atan2(y, x)


def _hypot_rule(x: float, y: float) -> float | None:
    if math.isinf(x) or math.isinf(y):
        return INF
    return abs(x) + abs(y) if x == 0 or y == 0 else None


def _div_rule(x: float, y: float) -> float | None:
    if math.isnan(x) or math.isnan(y) or (x == 0 and y == 0) or (math.isinf(x) and math.isinf(y)):
        return NAN
    sign = math.copysign(1.0, x) * math.copysign(1.0, y)
    if math.isinf(x) or y == 0:
        return sign * INF
    return sign * 0.0 if x == 0 or math.isinf(y) else None


ALL = (
    Function("pow", _pow, arity=2, rule=_pow_rule, examples=(*_pairs(), (1.0, 3.0), (-2.0, 0.5), (-0.5, -0.5))),
    Function(
        "atan2",
        _atan2,
        arity=2,
        rule=_atan2_rule,
        odd_in_first=True,
        examples=_pairs(),
        bounds=(-math.nextafter(math.pi, INF), math.nextafter(math.pi, INF)),
    ),
    Function(
        "hypot",
        lambda x, y: mpmath.sqrt(x * x + y * y),
        arity=2,
        rule=_hypot_rule,
        examples=_pairs(),
        bounds=(0.0, INF),
    ),
    Function("div", lambda x, y: x / y, arity=2, rule=_div_rule, examples=_pairs()),
)
