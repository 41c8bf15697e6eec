"""An output that is known only by its mpmath formula. Its limits and its hard inputs come from the expression."""

import math
from collections.abc import Callable, Sequence
from fractions import Fraction
from functools import cache
from typing import Any

import mpmath

from ulpcheck.formulas.expression import Node
from ulpcheck.functions.output import ANYTHING, SPECIAL_ARGUMENTS, Real, RealOutput, Spans
from ulpcheck.numbers.formats import F32


def real_value(formula: Callable[..., Any], *arguments: Real) -> Real:
    """NaN where the formula is complex or has no value."""
    try:
        value = mpmath.mpmathify(formula(*arguments))
    except ValueError:
        return mpmath.nan
    return +value.real if value.imag == 0 else mpmath.nan


def output_of(
    name: str, define: Callable[..., Real], arity: int, traced: Callable[[], Node], **facts: Any
) -> RealOutput:
    def limit(*arguments: float) -> Fraction | float | None:
        from ulpcheck.formulas.limits import limit_at

        return limit_at(traced(), arguments)

    facts.setdefault("limit", limit)
    facts.setdefault("arguments", (F32,) * arity)
    return RealOutput(
        name, define, signs_prescribed=False, in_catalogue=False, has_signed_zeros=False, traced=traced, **facts
    )


def output_of_formula(name: str, formula: Callable[..., Any], arity: int, **facts: Any) -> RealOutput:
    """For a formula of ulpcheck's own. With several arguments, a form such as 0 * inf allows any result."""

    def define(*arguments: Real) -> Real:
        return real_value(formula, *arguments)

    @cache
    def traced() -> Node:
        from ulpcheck.formulas.tracing.trace import trace

        return trace(formula, arity)[0]

    def is_indeterminate(arguments: Sequence[float]) -> bool:
        if not any(map(math.isinf, arguments)) or any(map(math.isnan, arguments)):
            return False
        try:
            return bool(mpmath.isnan(define(*map(mpmath.mpf, arguments))))
        except ZeroDivisionError:
            return True

    def rule(*arguments: float) -> float | None:
        return math.nan if is_indeterminate(arguments) else None

    def latitude(*arguments: float) -> Spans:
        return ANYTHING if is_indeterminate(arguments) else ()

    own = {"rule": rule, "latitude": latitude} if arity > 1 else {"examples": SPECIAL_ARGUMENTS}
    return output_of(name, define, arity, traced, is_derived=True, **own | facts)


def side_of(x: Real) -> Real:
    """1 or -1. At a zero it divides by zero, so the limit from the side of that zero's sign is taken."""
    return mpmath.sign(x) if x else x / abs(x)
