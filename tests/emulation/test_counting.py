"""What the rewrite for consecutive inputs computes once for a segment, it gets right wherever that changes."""

from dataclasses import replace

import numpy as np
import pytest

from ulpcheck.checks.options import Options
from ulpcheck.emulation import f32, i32, is_nan, lookup, routine, u32, when, where
from ulpcheck.inputs.batch import Consecutive
from ulpcheck.numbers.arrays import bits_dtype
from ulpcheck.targets.registry import resolve
from ulpcheck.workers.caller import Caller

TABLE = np.arange(512, dtype=np.uint32) * np.uint32(2654435761)


@routine("exp", "f32")
def narrow_tests(device, x):
    bits = x.view(u32)
    tests = [
        x < 0,
        x <= 0,
        -x > 1.2345,
        abs(x) >= 1e-39,
        abs(x) == 1.2345,
        is_nan(x),
        bits.view(i32) < -0x40000123,
        (bits | 0x7F800000).view(f32) > 1,
        (bits ^ 0x40000000).view(f32) < 3.1,
        bits & 0x7FFFFF > 0x1E0000,
        bits ^ 0x300 < 0x3F9E0400,  # These are not monotonic.
        bits & 0xFFFFFDFF < 0x3F9E0100,
        bits != 0x3F9E0419,
    ]
    found = sum((where(test, u32(1 << place), 0) for place, test in enumerate(tests)), lookup(TABLE, bits >> 23))
    found ^= (bits >> 22) + (bits & 0xFF800000) + (bits & 0xFF800100) + (bits.view(i32) >> 31).view(u32)
    return when(abs(x) > 1.2345, lambda: [found + (x * x).view(u32)], [found])[0].view(f32)


@routine("exp", "f64")
def wide_tests(device, x):
    return where(abs(x) < 1.2345, x, where(x > 1e-310, -x, x * 3))


def assert_counts_rightly(own, model, middle):
    caller = Caller(replace(resolve(own, Options.parse({"emulate": model})), foreign=False))
    for first in (middle - (1 << 15), middle - 5001):
        batch = Consecutive(max(first, 0), 1 << 16, bits_dtype(caller.target.arguments[0]))
        caller.evaluate(batch)
        assert np.array_equal(caller.last_results()[0], caller.call(batch.columns())[0]), hex(first)


@pytest.mark.parametrize("model", ["ieee", pytest.param("nvidia-fast", marks=pytest.mark.thorough)])
def test_float32(model):
    edges = np.array([0, 1e-39, 2.0**-126, 0.775, 1.2345, 2, np.inf], np.float32).view(np.uint32).tolist()
    for middle in [*edges, 0x3FFFFEDD, 0x3F9E0000, 0x7FFFFFFF - (1 << 16)]:
        for sign in (0, 1 << 31):
            assert_counts_rightly(narrow_tests, model, sign + middle)


def test_float64():
    for middle in np.array([1e-310, 1.2345, -1.2345, -0.0, 2, np.inf]).view(np.uint64).tolist():
        assert_counts_rightly(wide_tests, "ieee", middle)
