import math
from fractions import Fraction

import mpmath
import numpy as np
import pytest
from catalogue import OUTPUTS

from ulpcheck.inputs.extent import extent_of
from ulpcheck.inputs.hard.landmarks import hard_reductions, turning_points
from ulpcheck.numbers.formats import F32, F64


def is_beside(patterns, value):
    return np.abs(patterns.view(np.int64) - np.float64(value).view(np.int64)).min() <= 2


@pytest.mark.parametrize(("name", "zero_of"), [("j0", mpmath.besseljzero), ("y0", mpmath.besselyzero)])
def test_the_zeros_and_extrema_of_bessel_functions_are_found(name, zero_of):
    found = turning_points(OUTPUTS[name], extent_of(F64, ("0", "12")), F64)
    for order, number in ((0, 1), (0, 2), (0, 3), (1, 1), (1, 2)):  # The slope is minus the function of order 1.
        assert is_beside(found, float(zero_of(order, number)))


def test_zeros_of_lgamma_are_found_however_close_to_a_pole():
    found = turning_points(OUTPUTS["lgamma"], extent_of(F64, ("-13", "-1")), F64)
    for bracket in ((-2.4, -2.5), (-2.7, -2.8), (-3.9, -3.99), (-12 - 1e-9, -12 - 4e-9)):
        with mpmath.workprec(200):
            zero = mpmath.findroot(lambda x: abs(mpmath.gamma(x)) - 1, bracket, solver="anderson", verify=False)
        assert is_beside(found, float(zero))


def test_a_range_far_out_gets_its_own_zeros():
    found = turning_points(OUTPUTS["j1"], extent_of(F64, ("1000", "1010")), F64)
    assert is_beside(found, float(mpmath.besseljzero(1, 319)))


@pytest.mark.parametrize("binade", [3, 12, 23, 24, 46, 90, 127])
def test_the_nearest_multiples_of_a_right_angle_are_those_that_trying_every_float_gives(binade):
    with mpmath.workprec(400):
        step = int(mpmath.frac(mpmath.ldexp(2, binade - 23) / mpmath.pi) * 2**64)
    distances = np.abs((np.arange(1 << 23, 1 << 24, dtype=np.uint64) * np.uint64(step)).view(np.int64))
    found = hard_reductions(OUTPUTS["sin"], F32)
    own = found[found >> 23 == 127 + binade] & (1 << 23) - 1
    assert len(own) >= 48
    assert distances[own].max() == np.partition(distances, len(own) - 1)[len(own) - 1]


def test_the_float64_nearest_to_a_multiple_of_a_right_angle_is_among_them():
    hardest = Fraction(6381956970095103) * 2**797  # Muller, Elementary Functions, on range reduction.
    assert F64.encode(hardest) in hard_reductions(OUTPUTS["cos"], F64)
    assert F64.encode(math.pi) in hard_reductions(OUTPUTS["cos"], F64)
