"""Functions of several arguments. Their special cases are combinations of special values."""

import math
from dataclasses import replace
from fractions import Fraction
from itertools import product

import mpmath

from ulpcheck.functions.output import INF, NAN, Real, RealOutput, is_odd
from ulpcheck.numbers.formats import F32, I32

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
    return mpmath.exp(y * mpmath.ln(abs(x))) * (-1 if x < 0 and y % 2 == 1 else 1)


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


def _fma_rule(x: float, y: float, z: float) -> float | None:
    if x and y and all(map(math.isfinite, (x, y, z))):
        return None
    # A finite factor counts only by its sign here, and its size could overflow the product.
    x, y = (math.copysign(1.0, each) if each and math.isfinite(each) else each for each in (x, y))
    return x * y + z


def _fma_rule_rounding_down(x: float, y: float, z: float) -> float | None:
    """Terms that cancel give -0 in this mode, and +0 in the others."""
    result = _fma_rule(-x, y, -z)
    if result is None:
        return -0.0 if Fraction(x) * Fraction(y) == -z else None
    return -result


_FMA = RealOutput(
    "fma",
    lambda x, y, z: mpmath.fadd(mpmath.fmul(x, y, exact=True), z),
    arguments=(F32, F32, F32),
    rule=_fma_rule,
    # IEEE 754 leaves it open whether 0 times infinity is invalid when the addend is NaN, so no addend here is.
    examples=(
        *product((0.0, -0.0, INF, -INF, NAN, 1.0), (1.0, -1.0, 0.0, INF), (0.0, -0.0, INF, -1.0)),
        (1.0, 1.0, NAN),
    ),
)

ALL = (
    RealOutput(
        "pow",
        mpmath.power,
        quickly=_pow,
        arguments=(F32, F32),
        rule=_pow_rule,
        examples=(*_pairs(), (1.0, 3.0), (-2.0, 0.5), (-0.5, -0.5)),
    ),
    RealOutput(
        "atan2",
        _atan2,
        arguments=(F32, F32),
        rule=_atan2_rule,
        odd_in_first=True,
        examples=_pairs(),
        bounds=(-math.nextafter(math.pi, INF), math.nextafter(math.pi, INF)),
    ),
    RealOutput(
        "hypot",
        lambda x, y: mpmath.sqrt(x * x + y * y),
        arguments=(F32, F32),
        rule=_hypot_rule,
        examples=_pairs(),
        bounds=(0.0, INF),
    ),
    RealOutput("div", lambda x, y: x / y, arguments=(F32, F32), rule=_div_rule, examples=_pairs()),
    replace(_FMA, in_mode={"down": replace(_FMA, rule=_fma_rule_rounding_down, variant="rounding down")}),
    RealOutput(
        "ldexp",
        lambda x, n: mpmath.ldexp(x, int(n)),
        arguments=(F32, I32),
        rule=lambda x, n: None if x and math.isfinite(x) else x,
        examples=(*product((0.0, -0.0, INF, -INF, NAN), (0.0, 1.0, -1.0, 32768.0, -32768.0)), (1.0, 0.0)),
    ),
)
