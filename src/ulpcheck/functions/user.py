"""Makes a `Function` of a user's formula: finds its shape, its expression, and its lapses into floats."""

import math
from collections.abc import Callable, Sequence
from contextlib import suppress
from fractions import Fraction
from functools import cache
from typing import Any

import mpmath
import numpy as np

from ulpcheck.formulas.balls import ball_of
from ulpcheck.formulas.evaluation import Evaluation
from ulpcheck.formulas.expansion import Expansion
from ulpcheck.formulas.expression import Node, untraced
from ulpcheck.formulas.limits import Limit, at_extremes, at_zero_divisor
from ulpcheck.formulas.series import Undecided, working
from ulpcheck.formulas.tracing.trace import is_short, trace
from ulpcheck.functions.function import Function
from ulpcheck.functions.output import Real, RealOutput
from ulpcheck.numbers.formats import F32
from ulpcheck.numbers.signature import MAX_ARGUMENTS
from ulpcheck.support.errors import IncompleteError, UsageError
from ulpcheck.support.user_python.introspection import parameters_of
from ulpcheck.support.user_python.reference_file import ReferenceFile, spell_arguments

# Of both signs and many sizes, so that one is likely to lie in the formula's domain.
_TRIAL_INPUTS = [sign * 1.375 * 2.0**power for power in (-2, 0, 1, 2, 3, 4, 6, -6, 10, -20, 20) for sign in (1, -1)]
_TRIAL_BITS = 256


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
    if isinstance(value, float) and not is_short(value):
        raise _too_coarse(name, "returned a Python float")
    if isinstance(value, Fraction):
        return mpmath.mpf(value.numerator) / value.denominator
    if isinstance(value, int | float | np.integer) or hasattr(value, "_mpf_"):
        return +mpmath.mpmathify(value)
    raise UsageError(f"the reference {name} returned {type(value).__name__}, not a number")


def _refuse_floats(define: Callable[..., Real], arity: int, name: str) -> None:
    """Catches mpf(math.sin(x)): the value follows the argument's first 53 bits, and none after them."""
    with mpmath.workprec(_TRIAL_BITS):
        for x in (mpmath.ln2 / 2, mpmath.pi / 2):
            try:
                base, near, nearer = (
                    define(*(x + step + place for place in range(arity))) for step in (0, 2**-30, 2**-90)
                )
            except (UsageError, ZeroDivisionError):
                continue  # The run may never come here.
            if mpmath.isfinite(base) and base == nearer and abs(near - base) > abs(base) * 2.0**-64:
                raise _too_coarse(name, "passes its argument through a Python float")


def _count_results(file: ReferenceFile, arity: int) -> int:
    """As many as it returns at the first trial input where it has a value."""
    with mpmath.workprec(_TRIAL_BITS), suppress(IncompleteError):
        for x in _TRIAL_INPUTS:
            with suppress(UsageError, ZeroDivisionError):  # The run may never come here.
                if values := file.results(*(mpmath.mpf(x) + place for place in range(arity))):
                    return len(values)
    return 1


def _limit(expression: Node, arguments: Sequence[float]) -> Limit:
    if not any(x == 0 or math.isinf(x) for x in arguments):
        return at_zero_divisor(expression, arguments)
    with working(_TRIAL_BITS), suppress(Undecided):
        if all(map(math.isfinite, arguments)):
            value = Evaluation(list(map(Expansion.of, arguments)))(expression)
            if not isinstance(value, Expansion):
                return math.nan  # It is complex there, or the reference itself says that NaN is due.
    return at_extremes(expression, arguments)


def _departs(expression: Node, define: Callable[..., Real], arguments: Sequence[float]) -> bool:
    """Whether the reference gives another value than its trace, as one that tells symbols from numbers may."""
    with working(_TRIAL_BITS):
        ball = ball_of(expression, arguments)
    if ball.rel_accuracy_bits() < _TRIAL_BITS // 2 or ball.is_zero():
        return False
    with mpmath.workprec(_TRIAL_BITS), suppress(UsageError, IncompleteError, ZeroDivisionError):
        value, traced = define(*map(mpmath.mpf, arguments)), mpmath.mpf(tuple(map(int, ball.mid().man_exp())))
        return not abs(value / traced - 1) < 2.0**-64
    return False


def _output(
    file: ReferenceFile, arity: int, place: int, count: int, traces: Callable[[], tuple[Node, ...]]
) -> RealOutput:
    """The result at `place` among the `count` that the reference returns."""
    name = file.name

    def define(*arguments: Real) -> Real:
        values = file.results(*arguments)
        if values and len(values) != count:
            raise UsageError(
                f"the reference {name} returned {len(values)} result(s) at {spell_arguments(arguments)}, where {count} "
                "were expected; it must return as many at every input, with nan for one that has no value"
            )
        return _real(values[place], name) if values else mpmath.nan

    @cache
    def traced() -> Node:
        expression = traces()[place]
        if any(_departs(expression, define, [x + each for each in range(arity)]) for x in _TRIAL_INPUTS[:6]):
            return untraced("it computes something else for a number than for a symbol")
        return expression

    _refuse_floats(define, arity, name)
    return RealOutput(
        name if count == 1 else f"result {place + 1}",
        define,
        (F32,) * arity,
        signs_prescribed=False,
        in_catalogue=False,
        has_signed_zeros=False,
        traced=traced,
        limit=lambda *arguments: _limit(traced(), arguments),
    )


def function_from(file: ReferenceFile) -> Function:
    arity = _arity(file.definition, file.name)
    count = _count_results(file, arity)

    @cache
    def traces() -> tuple[Node, ...]:
        found = file.within_time(lambda: trace(file.definition, arity, count))
        return found or (untraced("following all of its branches takes too long"),) * count

    return Function(file.name, tuple(_output(file, arity, place, count, traces) for place in range(count)))
