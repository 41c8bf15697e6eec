"""Makes a `Function` of a user's formula: finds its shape, its values where it has none, and its lapses into floats."""

import math
from collections.abc import Callable
from contextlib import suppress
from fractions import Fraction
from typing import Any

import mpmath
import numpy as np

from ulpcheck.functions.function import Function
from ulpcheck.functions.output import NAN, Real, RealOutput
from ulpcheck.numbers.formats import F32
from ulpcheck.numbers.signature import MAX_ARGUMENTS
from ulpcheck.support.errors import IncompleteError, UsageError
from ulpcheck.support.user_python.introspection import parameters_of
from ulpcheck.support.user_python.reference_file import ReferenceFile, spell_arguments

# Of both signs and many sizes, so that one is likely to lie in the formula's domain.
_TRIAL_INPUTS = [sign * 1.375 * 2.0**power for power in (-2, 0, 1, 2, 3, 4, 6, -6, 10, -20, 20) for sign in (1, -1)]


def _arity(definition: Callable[..., Any], name: str) -> int:
    try:
        parameters = parameters_of(definition)
    except ValueError:
        return 1
    required = sum(each.default is each.empty and each.kind <= each.POSITIONAL_OR_KEYWORD for each in parameters)
    if required > MAX_ARGUMENTS:
        raise UsageError(f"the reference {name} takes {required} arguments, and the limit is {MAX_ARGUMENTS}")
    return max(required, 1)


def _too_coarse(name: str, what: str) -> UsageError:
    return UsageError(f"the reference {name} {what}, which has too few bits; use mpmath throughout")


def _real(value: Any, name: str) -> Real:
    if isinstance(value, complex | mpmath.mpc):
        return _real(value.real, name) if value.imag == 0 else mpmath.nan
    if isinstance(value, np.floating) and not isinstance(value, float):
        raise _too_coarse(name, f"returned a NumPy {value.dtype}")
    # A constant such as 0.5 is meant exactly; a float with a full mantissa came from float arithmetic.
    if isinstance(value, float) and math.isfinite(value) and math.frexp(value)[0] * 2**30 % 1:
        raise _too_coarse(name, "returned a Python float")
    if isinstance(value, Fraction):
        return mpmath.mpf(value.numerator) / value.denominator
    if isinstance(value, int | float | np.integer) or hasattr(value, "_mpf_"):
        return +mpmath.mpmathify(value)
    raise UsageError(f"the reference {name} returned {type(value).__name__}, not a number")


def _refuse_floats(define: Callable[..., Real], arity: int, name: str) -> None:
    """Catches mpf(math.sin(x)): the value follows the argument's first 53 bits, and none after them."""
    with mpmath.workprec(256):
        for x in (mpmath.ln2 / 2, mpmath.pi / 2):
            try:
                base, near, nearer = (
                    define(*(x + step + place for place in range(arity))) for step in (0, 2**-30, 2**-90)
                )
            except UsageError:
                continue  # The run may never come here.
            if mpmath.isfinite(base) and base == nearer != near:
                raise _too_coarse(name, "passes its argument through a Python float")


def _is_extreme(x: float) -> bool:
    return x == 0 or math.isinf(x)


def _limit_along(define: Callable[..., Real], arguments: tuple[float, ...], fastest: int | None) -> float:
    """The argument at `fastest` nears its zero or infinity as the square of the others."""

    def nearer(place: int, exponent: int) -> Real:
        x, exponent = arguments[place], 2 * exponent if place == fastest else exponent
        return mpmath.ldexp(math.copysign(1.0, x), exponent if x else -exponent) if _is_extreme(x) else mpmath.mpf(x)

    near, nearest = (define(*(nearer(place, exponent) for place in range(len(arguments)))) for exponent in (200, 400))
    if abs(nearest) > 2**100 and abs(nearest) > 2 * abs(near):
        return math.copysign(math.inf, mpmath.sign(nearest))
    if abs(nearest) < 2.0**-100 and abs(nearest) <= abs(near):
        return 0.0
    return float(nearest) if abs(nearest - near) < abs(nearest) * 2.0**-80 else NAN


def _limit(define: Callable[..., Real], arguments: tuple[float, ...]) -> float:
    """The limit as the zero and infinite arguments are approached, or NaN if there seems to be none.

    With several such arguments it must not depend on the path, as that of x / y at two infinities does.
    """
    limit = _limit_along(define, arguments, None)
    extremes = [place for place, x in enumerate(arguments) if _is_extreme(x)]
    agree = len(extremes) == 1 or all(_limit_along(define, arguments, place) == limit for place in extremes)
    return limit if agree else NAN


def _at_singularity(define: Callable[..., Real], x: Real) -> Real:
    """Where the formula divides by zero: the limit, if both sides share one; and +inf at a pole of both signs."""
    precision = mpmath.mp.prec
    with mpmath.workprec(5 * precision):
        (left, right), (_, farther) = (
            [define(x + mpmath.ldexp(side * abs(x), -bits)) for side in (-1, 1)] for bits in (2 * precision, precision)
        )
    if abs(right) > 2 * abs(farther):
        return -mpmath.inf if max(left, right) < 0 else mpmath.inf
    if 2 * abs(right) < abs(farther):
        return mpmath.mpf(0)
    return +right if abs(left - right) <= mpmath.ldexp(abs(right), -precision) else mpmath.nan


def _count_results(file: ReferenceFile, arity: int) -> int:
    """As many as it returns at the first trial input where it has a value."""
    with mpmath.workprec(256), suppress(IncompleteError):
        for x in _TRIAL_INPUTS:
            with suppress(UsageError, ZeroDivisionError):  # The run may never come here.
                if values := file.results(*(mpmath.mpf(x) + place for place in range(arity))):
                    return len(values)
    return 1


def _output(file: ReferenceFile, arity: int, place: int, count: int) -> RealOutput:
    """The result at `place` among the `count` that the reference returns."""
    name = file.name

    def value(*arguments: Real, at_zero_divisor: Callable[[], Real] = lambda: mpmath.nan) -> Real:
        try:
            values = file.results(*arguments)
        except ZeroDivisionError:
            return at_zero_divisor()
        if values and len(values) != count:
            raise UsageError(
                f"the reference {name} returned {len(values)} result(s) at {spell_arguments(arguments)}, where {count} "
                "were expected; it must return as many at every input, with nan for one that has no value"
            )
        return _real(values[place], name) if values else mpmath.nan

    def define(*arguments: Real) -> Real:
        if arity == 1 and arguments[0] and mpmath.isfinite(arguments[0]):
            return value(*arguments, at_zero_divisor=lambda: _at_singularity(value, arguments[0]))
        return value(*arguments)

    def rule(*arguments: float) -> float | None:
        if any(map(math.isnan, arguments)):
            return NAN
        if not any(map(_is_extreme, arguments)):
            return None
        with mpmath.workprec(2400):
            return _limit(value, arguments) if mpmath.isnan(value(*map(mpmath.mpf, arguments))) else None

    _refuse_floats(value, arity, name)
    return RealOutput(
        name if count == 1 else f"result {place + 1}", define, (F32,) * arity, rule=rule, signs_prescribed=False,
        in_catalogue=False, is_smooth=False, keeps_precision=False, has_signed_zeros=False,
    )  # fmt: skip


def function_from(file: ReferenceFile) -> Function:
    arity = _arity(file.definition, file.name)
    count = _count_results(file, arity)
    return Function(file.name, tuple(_output(file, arity, place, count) for place in range(count)))
