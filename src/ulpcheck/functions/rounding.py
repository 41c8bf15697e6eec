"""Functions that involve no rounding of their own: the rounding functions, and the cast."""

import math
from collections.abc import Callable

from ulpcheck.functions.function import Function
from ulpcheck.functions.output import RISING, RealOutput
from ulpcheck.kernels import ops
from ulpcheck.kernels.graph import Value

_HALVES = (0.5, -0.5, 1.5, -1.5, 2.5, -2.5)


def _round_away(x: float) -> int:
    whole = math.trunc(x)
    return whole + (x - whole >= 0.5) - (x - whole <= -0.5)


def _round_away_lanes(x: Value) -> Value:
    whole = ops.trunc(x)
    return ops.where(abs(x - whole) >= 0.5, whole + ops.copysign(1.0, x), whole)


def _rounding(name: str, to_integer: Callable[[float], int], exactly: Callable[[Value], Value]) -> RealOutput:
    def rule(x: float) -> float:
        return math.copysign(to_integer(x), x) if math.isfinite(x) else x

    return RealOutput(
        name,
        lambda x: rule(float(x)),
        rule=rule,
        examples=((0.25,), (-0.25,)),
        stretches=RISING,
        landmarks=_HALVES,
        exactly=exactly,
    )


ALL = (
    _rounding("floor", math.floor, ops.floor),
    _rounding("ceil", math.ceil, ops.ceil),
    _rounding("trunc", math.trunc, ops.trunc),
    _rounding("round", _round_away, _round_away_lanes),
    _rounding("rint", round, ops.rint),
    # C's rint and nearbyint, which round in the current mode.
    Function(
        "nearbyint",
        (_rounding("nearbyint", round, ops.rint),),
        by_rounding={"nearest": "rint", "up": "ceil", "down": "floor", "zero": "trunc"},
    ),
    RealOutput("cast", lambda x: x, rule=lambda x: x, stretches=RISING, exactly=lambda x: x, converts=True),
)
