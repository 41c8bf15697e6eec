import math
import operator
from fractions import Fraction

import numpy as np
import pytest
from emulation_harness import apply, bare, bits, outputs

from ulpcheck.emulation import (
    copysign,
    f32,
    f64,
    fma,
    i32,
    i64,
    leading_zeros,
    lookup,
    routine,
    sqrt,
    trailing_zeros,
    u32,
    when,
)
from ulpcheck.emulation.h100.tables import reciprocal_steps
from ulpcheck.kernels.cpu import fpstate
from ulpcheck.kernels.cpu.kernel import Kernel
from ulpcheck.numbers.formats import BF16, F16, F32

ONE, INF, QUIET, SIGNALLING = 0x3F800000, 0x7F800000, 0x7FC00011, 0xFF800022
QUIETED = SIGNALLING | F32.quiet_bit
NAN_CASES = [INF, QUIET, ONE, QUIET, SIGNALLING], [INF, ONE, SIGNALLING, SIGNALLING, QUIET]
TO_CONVERT = bits(-2.75, 2.0**31, -(2.0**31), -3e9, math.inf, math.nan, 2147483520)


@pytest.mark.parametrize(
    ("model", "due"),
    [
        ("x86", [0xFFC00000, QUIET, QUIETED, QUIET, QUIETED]),
        ("aarch64", [0x7FC00000, QUIET, QUIETED, QUIETED, QUIETED]),
        ("aarch64,nan=default", [0x7FC00000] * 5),
        ("nvidia", [0x7FFFFFFF] * 5),
    ],
)
def test_nan_results(model, due):
    assert apply(model, operator.sub, f32, *NAN_CASES, singly=True) == due
    assert apply(model, operator.mul, f32, *NAN_CASES, singly=True)[1:] == due[1:]
    assert apply(model, sqrt, f32, bits(-1)) == due[:1]


def test_nans_and_conversions_match_this_cpus_own():
    model = "x86" if fpstate.layout() is fpstate.X86 else "aarch64"
    for operation, columns in ((operator.sub, NAN_CASES), (f64, NAN_CASES[:1]), (i32, [TO_CONVERT])):
        program, arrays = bare(operation, f32, columns)
        Kernel(program).map(len(columns[0]), arrays)
        assert apply(model, operation, f32, *columns) == arrays["result"].tolist()


def test_fma_ranks_its_nans():
    columns = [QUIET, 0], [ONE, INF], [QUIET + 1, QUIET + 1]
    assert apply("x86", fma, f32, *columns) == [QUIET, QUIET + 1]
    assert apply("aarch64", fma, f32, *columns) == [QUIET + 1, 0x7FC00000]


def test_nvidia_keeps_float64_payloads():
    infinity = 0x7FF0 << 48
    assert apply("nvidia", operator.sub, f64, [infinity + 5, infinity], [0, infinity]) == [
        (0x7FF8 << 48) + 5,
        0xFFF8 << 48,
    ]


def test_a_nans_bits_are_the_models_wherever_they_are_read():
    for model, sign in (("x86", -1), ("aarch64", 1)):
        assert apply(model, lambda x: copysign(1, x - x), f32, [INF]) == bits(sign)
        assert apply(model, lambda x: (-when(x > 0, lambda: [x * 0], [x])[0]).view(u32) >> 31, f32, [INF]) == [sign > 0]
    assert apply("x86", lambda x: x * 1, f32, [SIGNALLING]) == [QUIETED]
    assert apply("x86", f32, f64, [0xFFF4 << 48]) == [0xFFE00000]


def test_float_to_integer():
    least, most = 1 << 31, (1 << 31) - 1
    assert apply("x86", i32, f32, TO_CONVERT) == [2**32 - 2, *[least] * 5, 2147483520]
    for model in ("aarch64", "nvidia", "amd-cdna", "intel-xe"):
        assert apply(model, i32, f32, TO_CONVERT) == [2**32 - 2, most, least, least, most, 0, 2147483520]
    assert apply("aarch64", u32, f32, bits(-0.5, -2, 3e9, 5e9)) == [0, 0, 3000000000, 2**32 - 1]
    assert apply("x86", u32, f32, bits(-0.5, -2, 3e9, 5e9)) == [0, 2**32 - 1, 3000000000, 2**32 - 1]
    nan = bits(math.nan, dtype=np.float64)
    assert (apply("nvidia", i32, f64, nan), apply("amd-gcn", i32, f64, nan)) == ([least], [0])
    assert apply("nvidia", i64, f32, bits(math.nan)) == [1 << 63]


def test_shift_counts():
    columns = [0x80000003] * 4, [1, 32, 33, 2**32 - 1]
    assert apply("x86", operator.lshift, u32, *columns) == [6, 0x80000003, 6, 0x80000000]
    assert apply("nvidia", operator.lshift, u32, *columns) == [6, 0, 0, 0]
    assert apply("nvidia", operator.rshift, u32, *columns) == [0x40000001, 0, 0, 0]
    assert apply("nvidia", operator.rshift, i32, *columns) == [0xC0000001, *[2**32 - 1] * 3]
    assert [apply(model, lambda x: x << 33, u32, [1]) for model in ("x86", "nvidia")] == [[2], [0]]


@pytest.mark.parametrize(("model", "for_zero"), [("x86", 32), ("nvidia", 32), ("amd-gcn", 2**32 - 1)])
def test_counting_zeros(model, for_zero):
    assert apply(model, leading_zeros, u32, [0, 8]) == [for_zero, 28]
    assert apply(model, trailing_zeros, u32, [0, 8]) == [for_zero, 3]


def test_mad_rounds_as_the_model_says():
    square_less_one = routine()(lambda device, x: device.mad(x, x, -1))
    x = bits(1 + 2.0**-12)
    assert outputs(square_less_one, x, emulate="x86").tolist() == bits(2.0**-11 + 2.0**-24)
    for model in ("x86-sse2", "amd-gcn", "nvidia,mad=unfused"):
        assert outputs(square_less_one, x, emulate=model).tolist() == bits(2.0**-11)


@pytest.mark.parametrize("steps", [-2, -1, 0, 1, 2])
def test_a_quotient_moves_by_steps_unless_it_is_special(steps):
    given = apply(f"ieee,div-steps={steps}", operator.truediv, f32, bits(1, -1, 0, 1, 0), bits(3, 3, 3, 0, 0))
    assert given == [0x3EAAAAAB + steps, 0xBEAAAAAB + steps, 0, INF, 0xFFC00000]


def test_division_by_reciprocal_rounds_twice():
    a, b = np.random.default_rng(0).uniform(1, 9, (2, 1000)).astype(np.float32)
    assert apply("intel-xe", operator.truediv, f32, bits(*a), bits(*b)) == bits(*(a * (1 / b))) != bits(*(a / b))


def test_the_h100_divides_by_its_measured_reciprocal():
    rng = np.random.default_rng(0)
    a, b = (rng.uniform(-1, 1, 5000).astype(np.float32) * np.float32(scale) for scale in (1e9, 1e-9))
    mantissa = b.view(np.uint32) & 0x7FFFFF
    steps = (reciprocal_steps()[mantissa >> 4] >> 2 * (mantissa & 15)) & 3
    assert set(steps.tolist()) == {0, 1, 2}
    due = a * ((1 / b).view(np.uint32) + steps - 1).view(np.float32)
    assert apply("nvidia-fast", operator.truediv, f32, bits(*a), bits(*b)) == bits(*due)


def test_the_h100_divider_at_the_ends_of_the_range():
    a = bits(2.0**127, 1, 1, 1, 0, math.inf, 1, -1e-40, 2.0**-125)
    b = bits(2.0**127, 2.0**127, 1e-40, -math.inf, 0, math.inf, math.nan, 1, 4)
    due = [ONE, 0, INF, 0x80000000, *[0x7FFFFFFF] * 3, 0x80000000, 0]
    assert apply("nvidia-fast", operator.truediv, f32, a, b, singly=True) == due
    assert apply("nvidia-fast,ftz=off", operator.truediv, f32, [4], [2]) == bits(2)


def test_directed_rounding_is_not_folded_away():
    third = {"nearest": 0x3EAAAAAB, "up": 0x3EAAAAAB, "down": 0x3EAAAAAA, "zero": 0x3EAAAAAA}
    for rounding, due in third.items():
        assert apply("ieee", lambda x: x * (f32(1) / 3), f32, [ONE], rounding=rounding) == [due]
    x = 0x3F800001
    assert apply("ieee", lambda x: -(x * 3), f32, [x], rounding="up") == [
        F32.encode(3 * Fraction(F32.decode(x)), "up") | F32.sign_bit
    ]
    assert apply("ieee", lambda x: x - 0, f32, [0], rounding="down") == [0x80000000]
    assert apply("ieee", f32, u32, [0, 2**32 - 1], rounding="down") == [0, 0x4F7FFFFF]


@pytest.mark.parametrize("size", [3, 8, 100])
def test_a_lookup_stays_in_its_table(size):
    table = np.arange(size, dtype=np.uint32) + 7
    assert apply("ieee", lambda at: lookup(table, at), i32, [0, 2, size, 2**32 - 1]) == [7, 9, size + 6, size + 6]


@pytest.mark.parametrize("format", [F16, BF16], ids=lambda format: format.name)
def test_every_half_widens_exactly_and_returns(format):
    codes = [code for code in range(1 << 16) if not format.is_nan(code)]
    wide = outputs(routine("cast", format.name, to="f32")(lambda device, x: x), codes)
    assert wide.tolist() == bits(*map(format.decode, codes))
    assert outputs(routine("cast", "f32", to=format.name)(lambda device, x: x), wide).tolist() == codes


@pytest.mark.parametrize("rounding", ["nearest", "zero", "up", "down"])
@pytest.mark.parametrize("format", [F16, BF16], ids=lambda format: format.name)
def test_narrowing_rounds_once(format, rounding):
    mantissas = (0, 1, 0x1000, 0x1001, 0x3000, 0x8000, 0x18000, 0x400000, 0x7FEFFF, 0x7FF000, 0x7FFFFF)
    patterns = [INF, *(top << 23 | mantissa for top in range(512) if top & 255 < 255 for mantissa in mantissas)]
    given = outputs(routine("cast", "f32", to=format.name)(lambda device, x: x), patterns, rounding=rounding)
    assert given.tolist() == [format.encode(F32.decode(pattern), rounding) for pattern in patterns]


def test_half_conversions_follow_the_model():
    same = routine(format="f16")(lambda device, x: x)
    codes = [0x8001, 0x0400, 0xFD01]
    assert outputs(same, codes, emulate="x86,ftz=on").tolist() == [0x8001, 0x0400, 0xFF01]
    assert outputs(same, codes, emulate="nvidia").tolist() == [0x8001, 0x0400, 0x7FFF]
    assert outputs(same, codes, emulate="intel-xe").tolist() == [0x8000, 0x0400, 0xFF01]
