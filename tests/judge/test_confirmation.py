from fractions import Fraction

import pytest
from references import reference_of

from ulpcheck.judge.cases import case_of, spell_exact
from ulpcheck.judge.exact_value import _agrees
from ulpcheck.judge.judgement import judge
from ulpcheck.judge.rules import Rules
from ulpcheck.judge.signed_error import signed_error
from ulpcheck.numbers.formats import F32


@pytest.mark.parametrize("value", [Fraction(0), Fraction(-7, 3), Fraction(3, 2**900), Fraction(5 << 300)])
@pytest.mark.parametrize("side", [1, -1])
def test_mpmath_confirms_a_value_to_80_bits_or_to_half_the_top_precision(value, side):
    allowed = side * (abs(value) / 2**80 + Fraction(1, 2**554))
    assert _agrees(value + allowed, value or 0.0, 1108)
    assert not _agrees(value + allowed * (1 + Fraction(1, 2**700)), value or 0.0, 1108)


@pytest.mark.parametrize("exponent", range(-100, -68, 2))
def test_a_formula_that_cancels_is_shown_and_measured_to_every_digit(exponent):
    rules, x = Rules(reference_of("(9 / (3 - x) - 3 - x) / x"), (F32,), F32), 1.25 * 2.0**exponent
    due, arguments, result = Fraction(x) / (3 - Fraction(x)), [F32.encode(x)], F32.encode(1.0)
    judgement = judge(rules, arguments, result)
    assert case_of(rules, arguments, result, judgement).exact == spell_exact(due, 17)
    assert signed_error(F32, result, judgement).rel == pytest.approx(float((1 - due) / due), rel=2.0**-39)
