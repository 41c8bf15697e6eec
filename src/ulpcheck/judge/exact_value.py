"""Exact values from mpmath, as intervals that narrow until a question about them is settled."""

import math
import threading
from collections.abc import Iterator, Sequence
from fractions import Fraction
from typing import NamedTuple

import mpmath

from ulpcheck.functions.output import Real, RealOutput
from ulpcheck.numbers.formats import F32, FloatFormat, floor_log2, power_of_two

Exact = Fraction | float  # A float only for zeros, infinities and NaN.
# Magnitudes are held within 2^+-5000. That is beyond the error cap and the resolution of any format.
MAX_EXPONENT = 5000
_GUARD_BITS = 64
_lock = threading.RLock()  # mpmath's precision is global, and users' definitions read it.


class Approximation(NamedTuple):
    """The exact value is within `radius` of `middle`."""

    middle: Exact
    radius: Fraction


def _exact(value: float) -> Exact:
    return Fraction(value) if value and math.isfinite(value) else value


def _from_mpmath(value: Real) -> Exact:
    sign, mantissa, exponent, length = value._mpf_
    if not mantissa:
        return float(value)
    if abs(exponent + length) > MAX_EXPONENT:
        mantissa, exponent = 1, MAX_EXPONENT if exponent + length > 0 else -MAX_EXPONENT
    mantissa = -int(mantissa) if sign else int(mantissa)
    return Fraction(mantissa << int(exponent)) if exponent >= 0 else Fraction(mantissa, 1 << -int(exponent))


def approximations(function: RealOutput, xs: Sequence[float], precision: int) -> list[Exact]:
    """`approximate` at many inputs of a function of one argument."""
    with _lock, mpmath.workprec(precision):
        return [_evaluate(function, (x,)) for x in xs]


def _evaluate(function: RealOutput, arguments: Sequence[float]) -> Exact:
    if (result := function.prescribed(*arguments)) is not None:
        return _exact(result)
    value = _from_mpmath(mpmath.mpf(function.define(*map(mpmath.mpf, arguments))))
    negative_zero = function.odd_in_first and arguments[0] == 0 and math.copysign(1.0, arguments[0]) < 0
    return -value if negative_zero else value


def approximate(function: RealOutput, arguments: Sequence[float], precision: int) -> Exact:
    """One evaluation, with no check on its accuracy."""
    with _lock, mpmath.workprec(precision):
        return _evaluate(function, arguments)


def top_precision(*formats: FloatFormat) -> int:
    """The highest precision tried, in bits: 4 * (emax - emin + p), and never less than for float32.

    Values that still agree at this precision are taken to be equal.
    """
    return max(4 * (format.emax - format.emin + format.precision) for format in (F32, *formats))


def shorten(value: Exact, bits: int) -> Exact:
    """The nearest number of `bits` significant bits."""
    if not isinstance(value, Fraction):
        return value
    if value.numerator.bit_length() <= bits and value.denominator.bit_count() == 1:
        return value
    step = power_of_two(floor_log2(value) - bits + 1)
    return round(value / step) * step


def at_top_precision(function: RealOutput, arguments: Sequence[float], precision: int) -> Exact:
    """The value at the top precision. Rounding off the guard bits makes an exact value exact: log10(1000) is 3."""
    if function.keeps_precision:
        return shorten(approximate(function, arguments, precision + _GUARD_BITS), precision)
    # A user's formula may add a small argument to 1, as log(exp(x)) does, and so lose that many bits.
    value = approximate(function, arguments, precision + _GUARD_BITS + _smallness(arguments))
    if isinstance(value, Fraction) and floor_log2(value) < -precision:
        # So small a value is real, as exp(-1000) is, if half the precision agrees. If not, it is noise about zero.
        rough = approximate(function, arguments, precision // 2)
        if not isinstance(rough, Fraction) or abs(rough - value) * 2**32 > abs(value):
            return 0.0
    return shorten(value, precision)


def _smallness(arguments: Sequence[float]) -> int:
    return max((-math.frexp(x)[1] for x in arguments if abs(x) < 1), default=0)


def _first_precision(arguments: Sequence[float]) -> int:
    """Enough, as a rule, to tell sin(x) from x."""
    return 128 + 2 * _smallness(arguments)


def narrowing(function: RealOutput, arguments: Sequence[float], top: int) -> Iterator[Approximation]:
    """Ever narrower intervals around the value. The last has radius 0."""
    if function.keeps_precision:
        if (result := function.prescribed(*arguments)) is not None:
            yield Approximation(_exact(result), Fraction(0))
            return
        precision = _first_precision(arguments)
        while precision < top:
            rough, fine = (approximate(function, arguments, precision + extra) for extra in (0, 32))
            if isinstance(rough, Fraction) and isinstance(fine, Fraction):
                # The difference shows what cancellation cost; the second term covers agreement by chance.
                yield Approximation(fine, abs(fine - rough) + abs(fine) * power_of_two(8 - precision))
            precision *= 3
    # A user's formula can agree with itself at two precisions and be wrong at both, so it gets only the top one.
    yield Approximation(at_top_precision(function, arguments, top), Fraction(0))
