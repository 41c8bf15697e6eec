"""Faults that shipping libraries have had. No test gives ulpcheck the input at fault."""

import ctypes
import importlib.metadata
import json
import math
import platform
import subprocess
import sys
from pathlib import Path

import gmpy2
import numpy as np
import psutil
import pytest
from support import ulpcheck
from target_support import X86, build_library, need_compiler, need_library, need_module, need_opencl, write


def run(*arguments, exits):
    done = ulpcheck("run", *arguments, "--json", "-")
    assert done.returncode == exits, done.stderr
    result = json.loads(done.stdout)
    return result | {"found": {finding["kind"]: finding for finding in result["findings"]}}


def value(pattern):
    return float(np.uint32(int(pattern, 16)).view(np.float32))


def failed_cases(result):
    return {case["input"] for case in result["special_cases"] if not case["ok"]}


def only_in(present, version):
    """A later release may have mended the fault."""
    if not present:
        pytest.skip(f"the fault is known in {version}")


def need_sleef(*features):
    need_library("sleef", *features)
    only_in(list(Path("/usr/lib").glob("*/libsleef.so.3.5.1")), "SLEEF 3.5.1")


def need_torch():
    need_module("torch")
    only_in(X86 and importlib.metadata.version("torch").startswith("2.13."), "PyTorch 2.13 on x86-64")


def source(folder, text):
    need_compiler()
    return write(folder, "planted.c", f"#include <math.h>\n{text}")


@pytest.mark.thorough
def test_pocl_lets_one_lane_corrupt_another():
    need_opencl()
    script = "import pyopencl; print([platform.version for platform in pyopencl.get_platforms()])"
    only_in("PoCL 3.1" in subprocess.check_output([sys.executable, "-c", script], text=True), "PoCL 3.1")
    result = run("opencl:sin", "--platform", "pocl", "--spec", "opencl-full", exits=1)
    assert "lane-dependent" in result["found"]
    assert result["worst"][0]["batch"]["alone"] != result["worst"][0]["output"]


@pytest.mark.slow
def test_a_planted_lane_fault_that_no_sweep_in_order_meets(tmp_path):
    path = source(tmp_path, """
typedef float quad __attribute__((vector_size(16)));
quad my_sqrt(quad x) {
    quad y = {sqrtf(x[0]), sqrtf(x[1]), sqrtf(x[2]), sqrtf(x[3])};
    if (x[0] > 0 && x[0] < 1e-20f && x[1] > 1e20f) y[0] *= 2;
    return y;
}""")  # fmt: skip
    result = run(f"{path}:my_sqrt", "--max-ulp", 0.5, exits=1)
    assert "lane-dependent" in result["found"]
    assert 0 < value(result["worst"][0]["input"]) < 1e-20


@pytest.mark.slow
def test_pytorch_sinh_overflows_early_in_its_vector_body_only():
    need_torch()
    found = run("torch:sinh", "--max-ulp", 4, exits=1)["found"]
    assert 88 < abs(value(found["early-overflow"]["input"])) < 89.5
    assert "lane-dependent" in found


@pytest.mark.slow
def test_a_planted_difference_between_body_and_tail(tmp_path):
    path = source(tmp_path, """
void my_sinh(const float *x, float *y, int n) {
    for (int i = 0; i < n; i++) y[i] = i < (n & ~15) && fabsf(x[i]) > 88.73f ? x[i] * INFINITY : sinh(x[i]);
}""")  # fmt: skip
    assert {"early-overflow", "lane-dependent"} <= run(f"{path}:my_sinh", "--max-ulp", 1, exits=1)["found"].keys()


@pytest.mark.thorough
def test_sleef_erf_exceeds_its_claim_without_fma():
    need_sleef("sse2", "avx2", "fma")
    result = run("libsleef.so.3:Sleef_erff4_u10sse2", "--max-ulp", 1, exits=1)
    assert 1.33 < result["max_ulp"] < 2
    assert abs(value(result["worst"][0]["input"])) < 2.0**-120
    assert run("libsleef.so.3:Sleef_erff8_u10avx2", exits=0)["max_ulp"] < result["max_ulp"]


@pytest.mark.thorough
def test_sleef_acosh_overflows_early():
    need_sleef()
    found = run("libsleef.so.3:Sleef_acoshf_u10", "--max-ulp", 1, exits=1)["found"]
    assert 2.0**63 < value(found["early-overflow"]["input"]) < 2.0**65


@pytest.mark.thorough
@pytest.mark.parametrize(
    ("name", "real", "result", "right"),
    [
        ("Sleef_frfrexp", ctypes.c_double, ctypes.c_double, lambda x: math.frexp(x)[0]),
        ("Sleef_expfrexpd1_purec", ctypes.c_double, ctypes.c_int, lambda x: math.frexp(x)[1]),
        ("Sleef_expfrexpf1_purec", ctypes.c_float, ctypes.c_int, lambda x: math.frexp(x)[1]),
    ],
    ids=["a number for NaN", "subnormals off by 63", "always 0"],
)
def test_sleefs_halves_of_frexp_are_not_those_of_c(name, real, result, right):
    """Its manual says that they are. Each fault is confirmed by calling the routine without ulpcheck."""
    need_sleef()
    pattern = run(f"libsleef.so.3:{name}", "--samples", 1000, exits=1)["found"]["wrong-class"]["input"]
    x = double(pattern) if real is ctypes.c_double else value(pattern)
    assert repr(ctypes.CFUNCTYPE(result, real)((name, ctypes.CDLL("libsleef.so.3")))(x)) != repr(right(x))


def need_libmvec():
    need_library("mvec", "avx2", "fma")
    only_in(platform.libc_ver() == ("glibc", "2.36"), "glibc 2.36")


@pytest.mark.thorough
def test_libmvec_log_is_within_its_own_limit_and_over_opencls():
    need_libmvec()
    assert 3 < run("libmvec.so.1:_ZGVdN8v_logf", "--spec", "opencl-full", exits=1)["max_ulp"] < 4
    assert run("libmvec.so.1:_ZGVdN8v_logf", "--spec", "libmvec", exits=0)["verdict"] == "pass"


@pytest.mark.slow
def test_libmvec_logs_worst_case():
    need_libmvec()
    worst = run("libmvec.so.1:_ZGVdN8v_logf", "--exhaustive", "--range", 0, "inf", exits=0)["worst"][0]
    assert (value(worst["input"]), round(worst["ulp"], 2)) == (float.fromhex("0x1.c3dff4p-1"), 3.94)


@pytest.mark.thorough
@pytest.mark.parametrize("real", [False, pytest.param(True, marks=pytest.mark.slow)], ids=["planted", "pytorch"])
def test_gelu_cancels_and_gives_nan_at_minus_infinity(tmp_path, real):
    if real:
        need_torch()
    planted = source(tmp_path, "float my_gelu(float x) { return 0.5f * x * (1 + erff(x * 0.70710678f)); }")
    result = run("torch.nn.functional:gelu" if real else f"{planted}:my_gelu", "--max-ulp", 100, exits=1)
    assert "0xff800000" in failed_cases(result)
    # With AVX-512, PyTorch's also overflows from 2^127 on, and those inputs take all the places for examples.
    assert any(-15 < value(last) <= value(first) < -2 for first, last in result["found"]["over-limit"]["intervals"])


@pytest.mark.thorough
def test_fast_math_leaves_flushing_on_and_the_reference_alone(tmp_path):
    # The code itself is exact. GCC 13 stopped linking the start-up file that -ffast-math brought, so it is named.
    need_compiler()
    start_up = subprocess.check_output(["cc", "-print-file-name=crtfastmath.o"], text=True).strip()
    library = build_library(tmp_path, "float my_recipf(float x) { return 1 / x; }", "-x", "none", start_up)
    result = run(f"{library}:my_recipf", "--exhaustive", "--range", "0x1p126", "0x1.01p126", exits=0)
    assert "flush-to-zero" in result["found"]["fp-state"]["note"]
    assert result["misrounded"] == 2**15  # Every subnormal result, which a flushing reference would excuse.
    assert run(f"{library}:my_recipf", "--samples", 1000, "--require", "fp-state", exits=1)["found"]["fp-state"][
        "fails"
    ]


def test_a_lost_sign_of_zero(tmp_path):
    result = run(f"{source(tmp_path, 'float my_sin(float x) { return sin(x) + 0.0; }')}:my_sin", exits=1)
    assert result["found"]["zero-sign"]["input"] == "0x80000000"
    assert failed_cases(result) == {"0x80000000"}


@pytest.mark.thorough
def test_a_reduction_that_assumes_rounding_to_nearest(tmp_path):
    path = source(tmp_path, """
float my_sin(float x) {
    if (!(fabsf(x) > 1 && fabsf(x) < 1000)) return sin(x);
    double n = (x * 0.3183098861837907 + 0x1.8p52) - 0x1.8p52;
    double r = (x - n * 0x1.921fb544p1) - n * 0x1.0b4611a626331p-33, sum = 1;
    for (int k = 14; k > 0; k -= 2) sum = 1 - sum * r * r / (k * (k + 1));
    return (long)n & 1 ? -r * sum : r * sum;
}""")  # fmt: skip
    options = (f"{path}:my_sin", "--max-ulp", 2, "--cflags", "-frounding-math")
    assert run(*options, exits=0)["max_ulp"] < 0.51
    assert 1 < abs(value(run(*options, "--rounding", "zero", exits=1)["worst"][0]["input"])) < 1000


@pytest.mark.thorough
@pytest.mark.parametrize("real", [False, pytest.param(True, marks=pytest.mark.slow)], ids=["planted", "pytorch"])
def test_a_cast_that_rounds_twice(tmp_path, real):
    if real:
        need_torch()
    planted = write(tmp_path, "twice.py", "import ml_dtypes\nf = lambda x: x.astype('f4').astype(ml_dtypes.bfloat16)")
    options = ("--format", "f64", "--to", "bf16", "--spec", "correctly-rounded")
    result = run("torch:bfloat16" if real else f"{planted}:f", *options, exits=1)
    assert result["misrounded"] > 60_000  # Beside every midpoint.
    assert result["max_ulp"] < 0.5001


@pytest.mark.thorough
@pytest.mark.parametrize(
    ("library", "its", "other"),
    [("ml_dtypes", "nan", "saturate"), pytest.param("torch", "saturate", "nan", marks=pytest.mark.slow)],
)
def test_overflow_conventions_differ(library, its, other):
    if library == "torch":
        need_torch()
    options = (f"{library}:float8_e4m3fn", "--spec", "correctly-rounded", "--overflow")
    assert run(*options, its, exits=0)["misrounded"] == 0
    assert any(f"--overflow {its}" in note for note in run(*options, other, exits=1)["notes"])


@pytest.mark.parametrize("rounding", ["zero", "up", "down"])
@pytest.mark.slow
def test_a_correct_function_passes_in_every_mode(rounding):
    assert run("libm:sqrtf", "--rounding", rounding, "--samples", "1e5", exits=0)["misrounded"] == 0


@pytest.mark.thorough
@pytest.mark.parametrize(
    "mishap", ["*(volatile int *)0 = 0", "abort()", "exit(0)", "for (volatile int i = 0;; i = 1) {}"],
    ids=["segfault", "abort", "exit", "hang"],
)  # fmt: skip
def test_a_target_that_does_not_survive_is_named_by_its_input(tmp_path, mishap):
    path = source(
        tmp_path, f"#include <stdlib.h>\nfloat my_sqrt(float x) {{ if (x == 1.25f) {mishap}; return sqrtf(x); }}"
    )
    done = ulpcheck("run", f"{path}:my_sqrt", "--exhaustive", "--range", 1, 2, "--timeout", 1, cwd=tmp_path)
    assert done.returncode == 3
    assert "0x3fa00000" in done.stderr and "Traceback" not in done.stderr
    assert not [each for each in psutil.process_iter(["cwd"]) if each.info["cwd"] == str(tmp_path)]


def test_what_a_target_prints_stays_out_of_the_json(tmp_path):
    path = source(tmp_path, '#include <stdio.h>\nfloat my_sqrt(float x) { puts("noise"); return sqrtf(x); }')
    assert run(f"{path}:my_sqrt", "--samples", 100, exits=0)["misrounded"] == 0


def double(pattern):
    return float(np.uint64(int(pattern, 16)).view(np.float64))


def ulps(pattern, exact):
    return float(abs(double(pattern) - exact) / math.ulp(float(exact)))


@pytest.mark.slow
def test_numpys_complex_log1p_loses_its_real_part_near_zero():
    only_in(np.log1p(np.complex128(1e-18)) == 0, "NumPy 2.4")
    examples = run("numpy:log1p", "--format", "c128", "--max-ulp", 16, exits=1)["found"]["over-limit"]["examples"]
    cases = [(complex(*map(double, each["input"])), each["output"]) for each in examples]
    z, output = next((z, output) for z, output in cases if 0 < abs(z.real) < 1e-8 and abs(z.imag) < 1e-8)
    with gmpy2.context(precision=5000):
        assert ulps(output, gmpy2.log(1 + gmpy2.mpc(z)).real) > 1e6


@pytest.mark.slow
def test_pytorchs_vector_fmod_gives_nan_for_large_quotients():
    need_torch()
    found = run("torch:fmod", "--max-ulp", 0, exits=1)["found"]
    example = found["wrong-class"]["examples"][0]
    x, y = map(value, example["input"])
    assert math.isnan(value(example["output"])) and abs(x / y) > 2.0**120
    assert gmpy2.fmod(gmpy2.mpfr(x), gmpy2.mpfr(y)) == value(example["expected"])
    assert "lane-dependent" in found


@pytest.mark.slow
def test_sleefs_sincos_is_far_off_beside_multiples_of_half_pi():
    need_sleef()
    worst = run("libsleef.so.3:Sleef_sincos_u10", "--max-ulp", 1, exits=1)["worst"][0]
    with gmpy2.context(precision=300):
        exact = getattr(gmpy2, worst["output_name"])(gmpy2.mpfr(double(worst["input"])))
        assert abs(exact) < 1e-12
        assert 1000 < worst["ulp"] == pytest.approx(ulps(worst["output"], exact))


@pytest.mark.slow
def test_pytorchs_gradient_of_expm1_is_zero_where_exp_is_not():
    need_torch()
    worst = run("torch:expm1", "--gradient", 1, "--samples", 10_000, "--max-ulp", 4, exits=1)["worst"][0]
    assert value(worst["output"]) == 0
    assert value(worst["expected"]) == pytest.approx(math.exp(value(worst["input"])), rel=1e-7, abs=0) != 0


@pytest.mark.slow
def test_pytorchs_trigamma_is_finite_at_poles():
    need_torch()
    example = run("torch:polygamma", "--param", "n=1", "--samples", 10_000, exits=1)["found"]["wrong-class"][
        "examples"
    ][0]
    x = value(example["input"])
    assert x < 0 and x.is_integer()
    assert math.isfinite(value(example["output"])) and value(example["expected"]) == math.inf
