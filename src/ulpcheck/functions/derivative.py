"""The derivative of an output. Arb follows the expression's derivative, and mpmath takes differences of the definition.

Where the function has no finite value, any result is right. At a kink, any between the one-sided derivatives is.
"""

import math
from collections.abc import Sequence
from contextlib import suppress
from fractions import Fraction
from functools import cache, lru_cache, partial

import mpmath

from ulpcheck.formulas.balls import ball_of
from ulpcheck.formulas.derivative import derivative, with_kinks_marked
from ulpcheck.formulas.evaluation import Evaluation, Untraced
from ulpcheck.formulas.expansion import Expansion
from ulpcheck.formulas.expression import Node
from ulpcheck.formulas.limits import limit_at, one_sided
from ulpcheck.formulas.series import Singular, Undecided, working
from ulpcheck.functions.formula import output_of, real_value
from ulpcheck.functions.output import ANYTHING, SPECIAL_ARGUMENTS, Real, RealOutput, Spans

_BITS = 256
_LEAST_BEND = 2.0**-64  # One-sided differences that are further apart, for their size, show a kink.


def _value(output: RealOutput, arguments: Sequence[Real]) -> Real:
    if len(arguments) > 1:  # A quick form need not know where such a function is complex.
        return real_value(output.define, *arguments)
    inside = output.domain[0] <= arguments[0] <= output.domain[1]
    return real_value(output.quickly or output.define, *arguments) if inside else mpmath.nan


def _difference(output: RealOutput, place: int, arguments: Sequence[Real], low: int, high: int) -> Real:
    """The slope from `low` to `high` steps away. A step is one last bit of the argument, or of 1 if that is less."""
    if not all(map(mpmath.isfinite, arguments)):
        return mpmath.nan
    bits, x = mpmath.mp.prec, arguments[place]
    step = mpmath.ldexp(1, min(mpmath.mag(x or 1), 0) - bits)

    def at(steps: int) -> Real:
        return _value(output, (*arguments[:place], x + steps * step, *arguments[place + 1 :]))

    with mpmath.workprec(2 * bits + 2 * sum(abs(mpmath.mag(each or 1)) for each in arguments) + 64):
        slope = (at(high) - at(low)) / ((high - low) * step)
    return +slope


def _slope(output: RealOutput, place: int, *arguments: Real) -> Real:
    """From just above the input, where the function may jump; or from below, at the end of its domain."""
    with suppress(ZeroDivisionError):  # It may have a limit there.
        if all(map(mpmath.isfinite, arguments)) and not mpmath.isfinite(_value(output, arguments)):
            return mpmath.nan
    above = _difference(output, place, arguments, 1, 2)
    return _difference(output, place, arguments, -2, -1) if mpmath.isnan(above) else above


def _by_differences(output: RealOutput, place: int, arguments: Sequence[float]) -> Spans:
    """For what has no expression."""
    with mpmath.workprec(_BITS), suppress(ZeroDivisionError):
        values = list(map(mpmath.mpf, arguments))
        low, high = sorted(_difference(output, place, values, *steps) for steps in ((-2, -1), (1, 2)))
        if high - low > max(abs(low), abs(high), 1) * _LEAST_BEND:
            return ((float(low), float(high)),)
    return ()


def _is_finite(output: RealOutput, arguments: Sequence[float]) -> bool:
    if (value := output.prescribed(*arguments)) is None:
        if ball_of(output.expression, arguments).is_finite():
            return True
        value = output.limit(*arguments) if output.limit else None
    return isinstance(value, Fraction) or (value is not None and math.isfinite(value))


def _is_pole(output: RealOutput, arguments: Sequence[float]) -> bool:
    return output.limit is not None and output.limit(*arguments) in (math.inf, -math.inf)


def derivative_of(output: RealOutput, place: int) -> RealOutput:
    smooth = cache(lambda: derivative(output.expression, place))

    @cache
    def traced() -> Node:
        return with_kinks_marked(smooth(), place)

    def at_kink(arguments: Sequence[float]) -> Spans:
        if not _is_finite(output, arguments):
            return ANYTHING
        sides = one_sided(smooth(), arguments, place)
        if None in sides:
            return _by_differences(output, place, arguments)
        real = [each for each in sides if each is not None and each == each]
        # -0 lies on the side where sqrt has no values, and its slope is taken there as often as not.
        is_outside = not real or (sides[0] != sides[0] and repr(arguments[place]) == "-0.0")
        return ANYTHING if is_outside else ((min(real), max(real)),)

    @lru_cache(maxsize=4096)
    def spans(*spelled: str) -> Spans:
        arguments = list(map(float, spelled))
        with working(_BITS):
            try:
                if all(map(math.isfinite, arguments)) and not ball_of(traced(), arguments).is_finite():
                    Evaluation(list(map(Expansion.of, arguments)))(traced())
            except Singular:
                return at_kink(arguments)
            except Untraced:
                return _by_differences(output, place, arguments)
            except Undecided:
                pass
        return ()

    def latitude(*arguments: float) -> Spans:
        return spans(*(repr(float(each)) for each in arguments))  # As text, -0 is not +0.

    def limit(*arguments: float) -> Fraction | float | None:
        """At an infinity there is no derivative, so only a plain limit is held to."""
        if all(map(math.isfinite, arguments)):
            return math.nan if _is_pole(output, arguments) else limit_at(smooth(), arguments)
        if (value := output.prescribed(*arguments)) != value:
            return math.nan
        found = limit_at(smooth(), arguments)
        if arguments[place] == 0:  # There may be a kink, whose other side has another limit.
            other = limit_at(smooth(), (*arguments[:place], -arguments[place], *arguments[place + 1 :]))
            found = found if other == found else None
        return math.nan if found is None else found

    return output_of(
        output.name,
        partial(_slope, output, place),
        output.arity,
        traced,
        arguments=output.arguments,
        examples=SPECIAL_ARGUMENTS * (output.arity == 1),
        domain=output.domain,
        landmarks=output.landmarks,
        limit=limit,
        nan_is_open=True,
        is_derived=True,
    ).with_latitude(latitude)
