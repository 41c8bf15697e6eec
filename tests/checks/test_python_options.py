"""Objects that a Python caller passes in place of an option's text."""

import mpmath
import numpy as np
import pytest

import ulpcheck


@pytest.mark.parametrize("format", [(np.float32, np.int32), ["f32", np.dtype("i4")]])
def test_each_argument_may_have_its_own_dtype(format):
    result = ulpcheck.check(np.ldexp, format=format, inputs=[(np.float32(1.5), np.int32(3))], max_ulp=0)
    assert (result.format, result.verdict) == ("f32,i32", "pass")


def test_a_reference_may_be_a_function_of_mpmath_with_two_results():
    def cos_and_sin(x):
        return np.cos(x), np.sin(x) * np.float32(1.001)

    result = ulpcheck.check(cos_and_sin, reference=mpmath.cos_sin, inputs=[0.5, 1.0], max_ulp=4)
    assert [output.max_ulp < 4 for output in result.outputs] == [True, False]
    assert result.verdict == "fail"


def test_a_callable_reference_may_hold_names_imported_from_mpmath():
    from mpmath import exp, mp, pi

    result = ulpcheck.check(np.exp, reference=lambda x: exp(x) * mp.sin(pi / 2), inputs=[0.5, 1.0], max_ulp=4)
    assert (result.verdict, result.oracle.proved) == ("pass", True)
