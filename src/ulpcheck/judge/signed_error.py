"""The signed error of a result, which is the result minus the exact value, in each measure."""

from fractions import Fraction
from typing import NamedTuple

from ulpcheck.judge.judgement import Judgement, floor_exponent, stand_in
from ulpcheck.judge.outcome import ERROR_CAP
from ulpcheck.numbers.formats import FloatFormat, power_of_two
from ulpcheck.records.result import MEASURES as MEASURES

_CAP = Fraction(ERROR_CAP)


class SignedError(NamedTuple):
    ulp: float
    abs: float
    rel: float
    sign: float  # Of the exact value: -1, 0 or 1.


def signed_error(format: FloatFormat, result: int, judgement: Judgement) -> SignedError:
    """For a scored result. Zero in place of a value that is not zero is wrong by all of it, however small it is."""
    if not judgement.error or judgement.exact is None:  # It is exact, or is the largest value and is due on overflow.
        return SignedError(0.0, 0.0, 0.0, 0.0)
    y = Fraction(judgement.exact) if format.has_zero else max(Fraction(judgement.exact), power_of_two(format.emin))
    returned = stand_in(format, format.decode(result))
    size = max(abs(y), power_of_two(floor_exponent(format))) if returned else abs(y)
    ulp, absolute, relative = (float(min(max((returned - y) / unit, -_CAP), _CAP)) for unit in (format.ulp(y), 1, size))
    return SignedError(ulp, absolute, relative, float((y > 0) - (y < 0)))
