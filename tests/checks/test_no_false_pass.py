"""Ways in which a run could seem to pass without having checked."""

import shutil
import threading
from importlib.util import find_spec

import mpmath
import numpy as np
import pytest
from planted import planted, run, via_float64
from support import need

import ulpcheck

exp = via_float64(np.exp)
SMALL = {"range": (1, 1.001), "max_ulp": 4}


def test_a_result_is_true_only_if_it_passed():
    assert ulpcheck.check("tanf", **SMALL)
    failed = ulpcheck.check("tanf", **SMALL | {"max_ulp": 0.1})
    assert not failed
    assert "over the limit" in repr(failed)
    assert len(repr(failed)) < 200


@pytest.mark.parametrize("interval", [(5, 6), (1.00000001, 1.00000002)])
def test_a_limit_must_bind_some_input(interval):
    with pytest.raises(ulpcheck.UsageError, match="range"):
        run(planted("exp", exp), range=(1, 1.001), limits=[{"range": interval, "max-ulp": 1}])


def test_what_cannot_be_checked_cannot_be_required():
    assert run(planted("exp", exp), require="flags", **SMALL).verdict == "incomplete"
    with pytest.raises(ulpcheck.UsageError, match="cannot be checked"):
        ulpcheck.check(np.exp, reference=mpmath.exp, require="non-monotonic")


def test_overflow_must_overflow_even_with_no_limit():
    result = run(planted("exp", lambda bits: np.full_like(bits, 0x40A00000)), range=(32768, 32768))
    assert [case.ok for case in result.special_cases] == [False]


def test_correct_rounding_includes_the_sign_of_an_underflow():
    target, options = planted("exp", lambda bits: np.full_like(bits, 1 << 31)), {"range": (-201, -200)}
    assert run(target, max_ulp=1, **options).passed
    assert not run(target, spec="correctly-rounded", **options).passed


def test_a_rule_for_any_partner_is_tried_on_more_than_the_listed_ones():
    def power(x, y):
        return np.where((x == 1) & (y > 5), np.nextafter(x, 0), x**y)

    result = ulpcheck.check(power, function="pow", range=[(1, 1), (4, 100)], samples=1000, max_ulp=2)
    assert result.reasons == ["special case failed: pow(1, y)"]


def test_an_unwritten_output_is_not_a_nan(tmp_path):
    need(shutil.which("cc"), "a C compiler")
    source = "#include <math.h>\nvoid my_logf(const float *x, float *y, long n) {"
    source += " while (n--) if (x[n] >= 0) y[n] = logf(x[n]); }"
    (tmp_path / "skip.c").write_text(source)
    result = ulpcheck.check(f"{tmp_path}/skip.c:my_logf", range=(-1.001, -1))
    assert result.classes.wrong_class == result.coverage.inputs


@pytest.mark.thorough
@pytest.mark.parametrize(
    ("options", "least"),
    [
        ({"function": "tgamma", "range": (-(2**24), -(2**24))}, 1),
        ({"function": "tgamma", "range": (-(2**24), -(2**24) + 100_000)}, 40_000),
        ({"reference": mpmath.sqrt, "range": (-1.001, -1)}, 3000),
        ({"reference": mpmath.sin, "range": (-1.001, -1)}, 3000),
    ],
)
def test_an_unwritten_output_is_wrong_where_no_domain_says_what_is_due(tmp_path, options, least):
    need(shutil.which("cc"), "a C compiler")
    (tmp_path / "idle.c").write_text("void idle(const float *x, float *y, long n) {}")
    assert ulpcheck.check(f"{tmp_path}/idle.c:idle", exhaustive=True, **options).classes.wrong_class >= least


def test_a_worker_sees_what_was_set_in_the_users_modules(tmp_path, monkeypatch):
    (tmp_path / "knobs.py").write_text("SCALE = 1\n")
    (tmp_path / "scaled.py").write_text("import knobs, numpy\n\ndef exp(x):\n    return numpy.exp(x) * knobs.SCALE\n")
    monkeypatch.syspath_prepend(tmp_path)
    import knobs
    import scaled

    knobs.SCALE, release = 2, threading.Event()
    threading.Thread(target=release.wait).start()  # A second thread rules out forking.
    try:
        assert ulpcheck.check(scaled.exp, **SMALL).verdict == "fail"
    finally:
        release.set()


def test_a_checkpoint_is_refused_when_the_targets_data_has_changed(tmp_path):
    data = tmp_path / "scale.txt"
    (tmp_path / "mine.py").write_text(
        f"import numpy\n\ndef exp(x):\n    return numpy.exp(x) * int(open({str(data)!r}).read())\n"
    )
    options = SMALL | {"checkpoint": tmp_path / "saved.json"}
    data.write_text("1")
    assert ulpcheck.check(f"{tmp_path}/mine.py:exp", **options).passed
    data.write_text("2")
    with pytest.raises(ulpcheck.UsageError, match="has since changed"):
        ulpcheck.check(f"{tmp_path}/mine.py:exp", **options)


def test_python_objects_serve_as_options():
    due = ulpcheck.check(np.exp, inputs=np.float16([0.5, 1, 2]), format=np.float16)
    for reference in (mpmath.exp, lambda x: mpmath.exp(x / 2) ** 2):
        result = ulpcheck.check(
            np.exp, reference=reference, inputs=[0.5, 1, "0x1p1"], format="f16", range=np.array([0, 4.0])
        )
        assert (result.coverage.inputs, result.max_ulp) == (3, pytest.approx(due.max_ulp))


def test_an_unwritten_output_of_an_opencl_kernel_is_not_a_nan(tmp_path):
    need(find_spec("pyopencl"), "PyOpenCL")
    (tmp_path / "skip.cl").write_text(
        "__kernel void my_log(__global const float *x, __global float *y) {"
        " size_t i = get_global_id(0); if (x[i] >= 0) y[i] = log(x[i]); }"
    )
    result = ulpcheck.check(f"{tmp_path}/skip.cl:my_log", range=(-1.0001, -1))
    assert result.classes.wrong_class == result.coverage.inputs


@pytest.mark.thorough
@pytest.mark.parametrize("format", ["f32", "tf32"])
def test_one_unwritten_output_is_wrong_whatever_a_reference_has_there(tmp_path, format):
    need(shutil.which("cc"), "a C compiler")
    (tmp_path / "idle.c").write_text("void idle(const float *x, float *y, long n) {}")
    for x in (-1, -1.25, -1.5, -3, 1, 1.25, 1.5, 3):
        result = ulpcheck.check(f"{tmp_path}/idle.c:idle", reference=mpmath.sqrt, inputs=[x], format=format)
        assert result.classes.wrong_class == 1, x


def test_floor_division_by_infinity_has_its_limit():
    inputs = {"inputs": [(x, y) for x in (-2, 0, 2) for y in (-np.inf, np.inf)], "format": "f32", "max_ulp": 0}
    assert ulpcheck.check("numpy:floor_divide", **inputs).passed
    assert not ulpcheck.check(lambda x, y: np.floor(x / y), function="floor_divide", **inputs).passed


@pytest.mark.thorough
@pytest.mark.parametrize(("function", "parameter"), [("integer_pow", "y"), ("legendre_p", "n")])
def test_a_constant_of_degree_zero_may_stand_for_nan_but_no_other_number(function, parameter):
    def verdict(for_nan):
        target = lambda x: np.where(np.isnan(x), x.dtype.type(for_nan), x.dtype.type(1))  # noqa: E731
        return ulpcheck.check(target, function=function, param={parameter: 0}, format="f16", max_ulp=0).verdict

    assert [verdict(each) for each in (1, np.nan, 2)] == ["pass", "pass", "fail"]


@pytest.mark.thorough
def test_a_result_left_unwritten_outside_the_range_does_not_reach_the_reference(tmp_path):
    need(shutil.which("cc"), "a C compiler")
    source = "#include <math.h>\nvoid root(const float *x, float *y, long n) {"
    (tmp_path / "root.c").write_text(source + " while (n--) if (x[n] > 0 && x[n] < 1e30) y[n] = sqrtf(x[n]); }")
    (tmp_path / "exact.py").write_text(
        "import mpmath\n\ndef root(x):\n    if x <= 0:\n        raise RuntimeError\n    return mpmath.sqrt(x)\n"
    )
    options = {"reference": f"{tmp_path}/exact.py:root", "range": (1, 4), "samples": 2000, "max_ulp": 0.5}
    assert ulpcheck.check(f"{tmp_path}/root.c:root", **options).passed
