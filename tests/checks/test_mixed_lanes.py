"""Faults that depend on where in a call an input lies."""

import numpy as np
import pytest
from planted import planted, run, via_float64
from target_support import X86, build_library

from ulpcheck import check

ONE = 0x3F800000
exp, sin = via_float64(np.exp), via_float64(np.sin)


def vector(function, compute):
    return planted(function, compute, takes_vectors=True)


def in_tail(length, width):
    return np.arange(length) >= length - length % width


def alike(bits):
    return len(bits) >= 8 and (bits == bits[0]).all()


FAULTS = {
    "when all lanes are alike": lambda bits: exp(bits) + np.uint32(9 * alike(bits)),
    "in a tail of six": lambda bits: exp(bits) + np.uint32(9) * (in_tail(len(bits), 8) & (len(bits) % 8 == 6)),
    "in the tail of a long call": lambda bits: (
        exp(bits) + np.uint32(9) * (in_tail(len(bits), 16) & (1024 < len(bits) < 5000))
    ),
    "with a stride": lambda bits: exp(bits) + np.uint32(9 * (bits.strides[0] > 4)),
    "when misaligned": lambda bits: exp(bits) + np.uint32(9 * (bits.ctypes.data % 16 != 0)),
    "beside a NaN": lambda bits: exp(bits) + np.uint32(9) * np.isnan(np.roll(bits, 1).view(np.float32)),
}


@pytest.mark.thorough
@pytest.mark.parametrize("fault", FAULTS)
def test_a_fault_that_the_sweep_cannot_see_fails_the_run_and_has_its_batch(fault):
    result = run(vector("exp", FAULTS[fault]), range=(1, 1.01), exhaustive=True, max_ulp=1)
    worst = result.worst[0]
    assert (result.verdict, result.max_ulp) == ("fail", pytest.approx(9, abs=0.5))
    assert result.finding("lane-dependent")
    assert worst.batch is None or worst.batch.inputs[worst.batch.lane] == worst.input
    assert worst.batch or fault == "with a stride"
    assert result.histogram[0].count == result.coverage.inputs


def test_an_input_that_is_wrong_everywhere_is_counted_once():
    result = run(vector("exp", lambda bits: exp(bits) + np.uint32(9)), range=(1, 1.001), exhaustive=True, max_ulp=1)
    assert result.finding("over-limit").count == result.coverage.inputs
    assert (result.finding("lane-dependent"), result.worst[0].batch) == (None, None)


@pytest.mark.parametrize(
    "function, compute, case",
    [
        ("exp", lambda bits: exp(bits) - (~in_tail(len(bits), 8) & (bits == 0)), "exp(+0)"),
        (
            "sin",
            lambda bits: np.where(in_tail(len(bits), 8) & (len(bits) > 8) & (bits == 1 << 31), 0, sin(bits)),
            "sin(-0)",
        ),
    ],
)
def test_special_cases_hold_in_the_body_and_the_tail(function, compute, case):
    result = run(vector(function, compute), range=(-1e-40, 1e-40), samples=100, max_ulp=2)
    assert [(each.name, "in lane" in each.note) for each in result.special_cases if not each.ok] == [(case, True)]
    assert result.verdict == "fail"


@pytest.mark.thorough
def test_a_state_that_only_mixed_lanes_leave_is_seen_before_the_next_vector_clears_it(tmp_path):
    if not X86:
        pytest.skip("needs SSE")
    source = """#include <xmmintrin.h>
    __m128 same(__m128 x) {
      int signs = _mm_movemask_ps(x);
      _mm_setcsr(_mm_getcsr() & ~0x8000 | (signs == 6) << 15);
      return _mm_andnot_ps(_mm_set1_ps(-0.0f), x);
    }"""
    result = check(f"{build_library(tmp_path, source)}:same", function="fabs", format="f32", abi="sse", samples=1000)
    assert result.finding("fp-state")
