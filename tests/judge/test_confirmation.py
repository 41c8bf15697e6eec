from fractions import Fraction

import pytest

from ulpcheck.judge.exact_value import _agrees


@pytest.mark.parametrize("value", [Fraction(0), Fraction(-7, 3), Fraction(3, 2**900), Fraction(5 << 300)])
@pytest.mark.parametrize("side", [1, -1])
def test_mpmath_confirms_a_value_to_80_bits_or_to_half_the_top_precision(value, side):
    allowed = side * (abs(value) / 2**80 + Fraction(1, 2**554))
    assert _agrees(value + allowed, value or 0.0, 1108)
    assert not _agrees(value + allowed * (1 + Fraction(1, 2**700)), value or 0.0, 1108)
