import functools
import os
import pickle
import shutil
import sys
import threading
import types
import warnings

import ml_dtypes
import numpy as np
import pytest
from target_support import call, floats, in_subprocess, need_module, target, write

import ulpcheck
from ulpcheck.support.errors import IncompleteError, UsageError
from ulpcheck.support.user_python.own_modules import has_own_extension

PATTERNS = {
    "f64": np.uint64([0x7FF0000000000001, 1]), "f32": np.uint32([0x7F800001, 1]), "f16": np.uint16([0x7C01, 1]),
    "bf16": np.uint16([0x7F81, 1]), "e4m3fn": np.uint8([0xFF, 1]), "e5m2": np.uint8([0x7D, 1]),
    "e8m0": np.uint8([0xFF, 0]), "ue4m3": np.uint8([0x7F, 1]),
}  # fmt: skip


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    """Opening a target changes its process, as befits a worker."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("os.environ", dict(os.environ))
    monkeypatch.setattr(sys, "path", list(sys.path))
    monkeypatch.setattr(sys, "meta_path", list(sys.meta_path))
    return tmp_path


def keeps_every_bit(kind):
    for format, patterns in PATTERNS.items():
        assert call(target(lambda x: x, format=format, abi=kind), patterns).tolist() == patterns.tolist()


def test_numpy_keeps_every_bit():
    keeps_every_bit("numpy")


def test_ufuncs_agree_with_themselves_on_every_call_and_stay_quiet():
    found, x = target("numpy:log"), np.linspace(-1, 9, 40_001, dtype="f4")
    runner = found.open()
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        first, second = call(found, x, runner=runner), call(found, x, runner=runner)
    with np.errstate(all="ignore"):
        assert np.array_equal(first, second) and np.array_equal(first, np.log(x).view("u4"))
    assert runner.details()["numpy"] == np.__version__


def test_other_shapes_of_function():
    assert call(target("numpy:hypot", format="f16"), np.float16([3]), np.float16([4])).view("f2") == [5]
    assert call(target("numpy:frexp"), floats(12))[1] == [4]
    assert call(target("numpy:isnan"), floats(1, np.nan)).tolist() == [0, 1]
    assert call(target("numpy:reciprocal", rounding="down"), floats(3)) == [0x3EAAAAAA]
    cast = target("ml_dtypes:float8_e4m3fn")
    assert (cast.function, cast.results[0].name, call(cast, floats(448))) == ("cast", "e4m3fn", [0x7E])
    assert call(target(lambda x: (x.view("u4") >> 16).astype("u2"), to="bf16"), floats(1)) == [0x3F80]
    assert call(target(lambda x: x.astype(ml_dtypes.bfloat16), format="f64", to="bf16"), np.ones(1)) == [0x3F80]
    assert call(target(lambda x: x.astype(">f4")), floats(1)) == [0x3F800000]


def test_any_number_of_arguments_and_results():
    def my_sincos(x):
        return x + 1, x + 2

    def my_fma(x, y, z):
        return x * y + z

    assert [each.view("f4") for each in call(target(my_sincos), floats(1))] == [[2], [3]]
    assert ulpcheck.evaluate(my_fma, [2, 3], 5, [7, 11]).tolist() == [17, 26]
    assert call(target("numpy:ldexp", format="f16"), np.float16([3]), np.int32([-2])).view("f2") == [0.75]
    with pytest.raises(IncompleteError, match="must return 2 arrays, not 3"):
        call(target(lambda x: (x, x, x), function="sincos"), floats(1))
    with pytest.raises(IncompleteError, match="returned the dtype float64"):
        call(target(lambda x: (x, x.astype(float)), function="sincos"), floats(1))


def test_a_ufunc_of_two_results_writes_both_on_every_call():
    found = target("numpy:frexp")
    runner = found.open()
    for x, exponent in ((12, 4), (24, 5)):
        assert [each.item() for each in call(found, floats(x), runner=runner)] == [0x3F400000, exponent]


def test_a_fault_in_one_of_two_results_is_laid_to_it():
    def my_sincos(x):
        sine, cosine = (function(x.astype(float)).astype("f4") for function in (np.sin, np.cos))
        return sine, (cosine.view("u4") + np.uint32(4) * (x == 1)).view("f4")

    result = ulpcheck.check(my_sincos, exhaustive=True, range=(0.9999, 1.0001), jobs=1)
    assert [output.misrounded for output in result.outputs] == [0, 1]
    assert 3.5 <= result.max_ulp <= 4.5


def test_four_bit_floats_are_results_and_arguments():
    cast = target("ml_dtypes:float4_e2m1fn")
    assert (cast.function, call(cast, floats(2.5, -np.inf)).tolist()) == ("cast", [0x4, 0xF])
    result = ulpcheck.check("numpy:floor", format="e2m1fn", spec="correctly-rounded", jobs=1)
    assert (result.verdict, result.coverage.inputs) == ("pass", 16)


def test_a_function_may_write_in_place():
    x = floats(1, 2)
    assert call(target(lambda x: np.negative(x, out=x)), x).view("f4").tolist() == [-1, -2]
    assert x.tolist() == [1, 2]


def test_stride_and_alignment_are_handed_on():
    x = np.ones(20, "f4")[1::3]
    seen = call(target(lambda x: np.full(len(x), 1000 * x.strides[0] + x.ctypes.data % 64, "f4")), x)
    assert seen.view("f4")[0] == 12_000 + x.ctypes.data % 64


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (lambda x: x.astype(float), "returned the dtype float64 .* float32 is due"),
        (lambda x: x.view("u4"), "returned the dtype uint32"),
        (lambda x: x[:-1], r"returned the shape \(2,\)"),
        (lambda x: x.sum(), r"returned the shape \(\)"),
        (lambda x: x.tolist(), "returned list, not an array"),
        (lambda x: None, "returned None"),
        (lambda x: 1 // 0, r"raised ZeroDivisionError \(.*test_python.py, line \d+\): integer"),
        (lambda x: sys.exit(0), "raised SystemExit"),
        (lambda x: float(x), "must work on whole arrays"),
    ],
)
def test_bad_results(function, message):
    with pytest.raises(IncompleteError, match=message):
        call(target(function, abi="numpy"), floats(1, 2, 3))


def test_a_file_travels_with_its_imports(folder):
    write(folder, "src/math.py", "from helpers.deep import K\nimport flat\ndef my_exp(x): return x * K + flat.C")
    write(folder, "src/flat.py", "C = 1")
    versions = []
    for constant in (2, 3):
        write(folder, "src/helpers/deep.py", f"K = {constant}")
        versions.append(target("src/math.py:my_exp"))
    shutil.rmtree(folder / "src")
    assert [call(pickle.loads(pickle.dumps(each)), floats(10)).view("f4") for each in versions] == [[21], [31]]
    assert versions[0].fingerprint != versions[1].fingerprint
    assert versions[0].function == "exp"


def test_packages_in_the_current_directory(folder):
    write(folder, "kernels/__init__.py", "")
    write(folder, "kernels/k.py", "K = 2")
    write(folder, "kernels/fast.py", "from .k import K\ndef f(x): return K * x")
    for spelling in ("kernels.fast:f", "kernels/fast.py:f"):
        assert call(target(spelling), floats(4)).view("f4") == [8]


@pytest.mark.parametrize(
    ("source", "spelling", "error", "message"),
    [
        ("def my_tan(x): pass", "m.py:my_tn", UsageError, "Did you mean my_tan"),
        ("f = 3", "m.py:f", UsageError, "is int, not a function"),
        ("\nimport absent_module", "m.py:f", IncompleteError, r"m.py, line 2\): No module named 'absent_module'"),
        ("def f(:", "m.py:f", IncompleteError, "SyntaxError.*line 1"),
        ("", "absent.py:f", UsageError, "cannot read Python file"),
        ("", "nunpy:exp", UsageError, "Did you mean numpy"),
        ("", "numpy.absent:exp", UsageError, "no module numpy.absent"),
        ("", "libsleef:Sleef_sin_u10", UsageError, "libsleef.so"),
    ],
)
def test_refusals(folder, source, spelling, error, message):
    write(folder, "m.py", source)
    with pytest.raises(error, match=message):
        target(spelling).open()


def test_callables():
    lock = threading.Lock()
    with pytest.raises(UsageError, match="cannot be sent to a worker"):
        target(lambda x: lock and x)
    assert (target(np.round).function, target(np.arcsinh).name) == ("rint", "numpy:arcsinh")
    assert target(functools.partial(np.round, decimals=1)).function is None
    assert target(lambda x: x + 1).fingerprint != target(lambda x: x + 2).fingerprint


def test_scipy():
    need_module("scipy")
    from scipy import special

    for found in (target("scipy.special:gamma"), target(special.gamma)):
        assert (found.function, call(found, floats(5)).view("f4")) == ("tgamma", [24])


def torch_checks():
    import torch

    keeps_every_bit("torch")
    takers = [
        "torch:neg", "torch:Tensor.neg_", torch.neg, lambda x: torch.neg(x), lambda x: x.neg(),
        lambda x: torch.from_numpy(x).neg().numpy(), lambda x: x * torch.tensor(-1.0, requires_grad=True),
    ]  # fmt: skip
    for taker in takers:
        assert call(target(taker), floats(1, 0, 2)[::2]).view("f4").tolist() == [-1, -2]
    assert call(target("torch:ldexp"), floats(3), np.int32([-2])).view("f4") == [0.75]
    with pytest.raises(UsageError, match="has no dtype float4_e2m1fn"):
        call(target("torch:floor", format="e2m1fn"), np.uint8([1]))
    assert torch.get_num_threads() == 1
    assert call(target("torch:bfloat16", format="f64"), np.ones(1)) == [0x3F80]
    assert call(target("torch.nn:Sigmoid"), floats(0)).view("f4") == [0.5]
    assert call(target("torch:reciprocal", rounding="down"), floats(3)) == [0x3EAAAAAA]
    named = [torch.round, torch.nn.GELU(), torch.nn.GELU("tanh"), torch.nn.Softplus(), torch.nn.Softplus(2)]
    named += [torch.special.erfinv, functools.partial(torch.nn.functional.gelu, approximate="tanh")]
    assert [target(each).function for each in named] == [
        "rint",
        "gelu",
        "gelu_tanh",
        "softplus",
        "softplus",
        "erfinv",
        "gelu_tanh",
    ]


def jax_checks():
    x = np.arange(70_001, dtype="f4")
    assert np.array_equal(call(target("jax.numpy:negative"), x).view("f4"), -x)
    import jax

    assert call(target(lambda x: jax.lax.neg(x.at[0].set(5))), floats(1, 2)).view("f4").tolist() == [-5, -2]
    assert call(target("jax.numpy:ldexp"), floats(3, 3), np.int32([-2, 1])).view("f4").tolist() == [0.75, 6]
    assert call(target("jax.numpy:negative", format="e2m1fn"), np.uint8([1, 15])).tolist() == [9, 7]
    keeps_every_bit("jax")
    named = (jax.nn.gelu, jax.numpy.round, jax.lax.round, jax.numpy.cbrt, jax.nn.silu, jax.scipy.special.erf)
    assert [target(each).function for each in named] == ["gelu_tanh", "rint", "round", "cbrt", "silu", "erf"]
    for taker in ("jax.numpy:exp", lambda x: jax.numpy.exp(x)):
        with pytest.raises(UsageError, match="cannot apply to JAX"):
            target(taker, rounding="up").open()


@pytest.mark.thorough
@pytest.mark.parametrize("library", ["torch", "jax"])
def test_frameworks(library):
    need_module(library)
    in_subprocess(__file__, f"{library}_checks")


@pytest.mark.parametrize(("name", "is_the_users"), [("flint.types.planted", False), ("mine.fast", True)])
def test_the_checkers_own_extensions_are_not_the_users_wherever_they_lie(monkeypatch, name, is_the_users):
    module = types.ModuleType(name)
    module.__file__ = "/opt/elsewhere/planted.so"
    monkeypatch.setattr(sys, "modules", {name: module})
    found = has_own_extension()
    monkeypatch.undo()
    assert found == is_the_users
