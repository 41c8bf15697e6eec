"""--gradient and --derivative."""

import math
import re
import shlex
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from planted import on_values, run
from support import ulpcheck as command
from target_support import in_subprocess, need_module, write

import ulpcheck
from ulpcheck.functions.reference import Reference
from ulpcheck.functions.variation import varied
from ulpcheck.judge.judgement import judge
from ulpcheck.judge.outcome import INCORRECT
from ulpcheck.judge.rules import Rules
from ulpcheck.numbers.formats import F16, F32
from ulpcheck.support.errors import IncompleteError, UsageError

INF, NAN = math.inf, math.nan
FEW = {"inputs": [-2.5, -0.75, 0.0, 0.375, 3.0], "jobs": 1}


def accepted(definition, arguments, results, gradient=1):
    rules = Rules(varied(definition, (), gradient), (F32,) * len(arguments), F32)
    patterns = list(map(F32.encode, arguments))
    return [y for y in results if not judge(rules, patterns, F32.encode(y)).flags & INCORRECT]


TRIED = [-INF, -1.0, -0.25, 0.0, 0.5, 1.0, 1.25, INF, NAN]


@pytest.mark.parametrize(
    ("name", "arguments", "right"),
    [
        ("relu", [0.0], [0.0, 0.5, 1.0]), ("relu", [-0.0], [0.0, 0.5, 1.0]), ("relu", [1e-45], [1.0]),
        ("relu", [INF], [1.0]), ("relu", [NAN], TRIED), ("fabs", [0.0], [-1.0, -0.25, 0.0, 0.5, 1.0]),
        ("hardswish", [-3.0], [-0.25, 0.0]), ("hardswish", [3.0], [1.0, 1.25]), ("hardshrink", [0.5], [0.0, 0.5, 1.0]),
        ("elu", [0.0], [1.0]), ("sinc", [0.0], [0.0]), ("softsign", [0.0], [1.0]), ("floor", [3.0], [0.0]),
        ("frac", [3.0], [1.0]), ("maximum", [2.0, 2.0], [0.0, 0.5, 1.0]), ("hypot", [0.0, 0.0], TRIED[1:6]),
        ("sqrt", [0.0], [INF]), ("sqrt", [-0.0], TRIED), ("sqrt", [-1.0], TRIED), ("acos", [1.0], [-INF]),
        ("log", [-1.0], TRIED), ("log", [0.0], TRIED), ("log", [2.0], [0.5]), ("lgamma", [-2.0], TRIED),
        ("tgamma", [-2.0], TRIED), ("sin", [INF], TRIED), ("gelu", [INF], [1.0]), ("tanh", [-INF], [0.0]),
        ("copysign", [0.0, INF], TRIED), ("copysign", [-2.0, INF], [-1.0]), ("floor_mod", [INF, 2.0], TRIED),
        ("copysign", [2.0, 0.0], [1.0]), ("copysign", [2.0, -0.0], [-1.0]), ("copysign", [-2.0, -0.0], [1.0]),
        ("pow", [0.0, -2.0], TRIED), ("pow", [0.0, 2.0], [0.0]), ("pow", [0.0, 0.5], [INF]),
    ],
)  # fmt: skip
def test_what_is_right_at_kinks_ends_and_poles(name, arguments, right):
    assert repr(accepted(name, arguments, TRIED)) == repr(right)


@pytest.mark.parametrize("body", ["abs(x - 1) + x * floor(x) / 4", "abs(x - 1) + x * floor(x) / 4 + 0 * hash(x)"])
def test_the_kinks_of_a_reference_even_if_it_cannot_be_traced(body):
    reference = Reference("ref.py", "f", f"from mpmath import floor\ndef f(x):\n    return {body}\n")
    assert accepted(reference, [1.0], TRIED) == [-1.0, -0.25, 0.0, 0.5, 1.0, 1.25]
    assert accepted(reference, [1.5], TRIED) == [1.25]


@pytest.mark.thorough
@pytest.mark.parametrize(
    ("name", "slope"),
    [
        ("tanh", lambda x: np.cosh(x) ** -2.0),
        ("relu6", lambda x: np.where((x > 0) & (x < 6), 1.0, 0.0)),
        ("log", lambda x: 1 / x),
    ],
)
def test_a_right_derivative_passes_everywhere_and_one_wrong_input_is_found(name, slope):
    def compute(x, wrong):
        right = slope(x.astype(np.float64)).astype(np.float16)
        return np.where(x == wrong, (right.view(np.uint16) + 3).view(np.float16), right)

    options = {"derivative": 1, "spec": "correctly-rounded", "jobs": 1}
    result = run(on_values(name, lambda x: compute(x, NAN), F16), **options)
    assert (result.verdict, result.coverage.exhaustive, result.oracle.proved) == ("pass", True, True)
    result = run(on_values(name, lambda x: compute(x, 2.125), F16), **options)
    assert (result.verdict, result.misrounded, result.worst[0].input) == ("fail", 1, F16.hex(F16.encode(2.125)))


@pytest.mark.thorough
@pytest.mark.parametrize("library", ["torch", pytest.param("jax.numpy", marks=pytest.mark.slow)])
def test_each_argument_as_the_library_differentiates_it(library):
    need_module(library.partition(".")[0])
    inputs = [(0.5, 2.0), (3.0, -1.5), (1.25, 0.125)]
    for gradient in (1, 2):
        result = ulpcheck.check(f"{library}:pow", gradient=gradient, inputs=inputs, max_ulp=4, jobs=1)
        assert (result.verdict, result.gradient) == ("pass", gradient)


@pytest.mark.thorough
def test_a_wrong_backward_is_caught_though_the_forward_is_right():
    need_module("torch")
    in_subprocess(__file__, "a_wrong_backward_is_caught_though_the_forward_is_right")


def a_wrong_backward_is_caught_though_the_forward_is_right():
    import torch

    def my_tanh(x):
        return torch.tanh(x).detach() + (x - x.detach())

    assert ulpcheck.check(my_tanh, max_ulp=2, **FEW).passed
    assert not ulpcheck.check(my_tanh, gradient=1, max_ulp=2, **FEW).passed
    with pytest.raises(IncompleteError, match="autograd cannot follow"):
        ulpcheck.check(lambda x: torch.tanh(x.detach()), function="tanh", gradient=1, **FEW)


@pytest.mark.thorough
def test_a_target_may_use_autograd_itself_or_need_it_off():
    need_module("torch")
    in_subprocess(__file__, "a_target_may_use_autograd_itself_or_need_it_off")


def a_target_may_use_autograd_itself_or_need_it_off():
    import torch

    def slope(x):
        torch.sin(x.requires_grad_()).sum().backward()
        return x.grad

    def in_inference(x):
        return torch.from_numpy((x.mul_(2) * torch.ones((), requires_grad=True) / 2).cos().numpy())

    assert ulpcheck.check(slope, function="sin", derivative=1, max_ulp=1, **FEW).passed
    for each in (slope, in_inference):
        assert ulpcheck.check(each, function="cos", max_ulp=1, **FEW).passed


@pytest.mark.parametrize(
    ("target", "options", "message"),
    [
        ("numpy:exp", {"gradient": 1}, "needs a function of PyTorch or JAX"),
        ("libm:expf", {"gradient": 1}, "give --derivative"),
        ("libm:expf", {"derivative": 2}, "no floating-point argument 2"),
        ("libm:ldexpf", {"derivative": 2}, "no floating-point argument 2"),
        ("libm:sincosf", {"derivative": 1}, "one real result"),
        ("libm:logbf", {"derivative": 1}, "no derivative of logb"),
        ("libm:expf", {"derivative": 1, "spec": "opencl-full"}, "no limit on a derivative"),
        ("numpy:exp", {"derivative": 1, "format": "e4m3fn"}, "cannot be checked in e4m3fn"),
    ],
)
def test_what_cannot_be_differentiated(target, options, message):
    with pytest.raises(UsageError, match=message):
        ulpcheck.check(target, **options)


@pytest.mark.slow
def test_the_manual_page(tmp_path):
    need_module("torch")
    page = (Path(__file__).parents[2] / "docs/machine-learning.md").read_text()
    outputs = []
    for language, text in re.findall(r"```(\w+)\n(.*?)```", page, re.DOTALL):
        if language != "sh":
            write(tmp_path, text.split()[1], text)
        for line in text.splitlines() if language == "sh" else ():
            done = command(*shlex.split(line, comments=True)[1:], cwd=tmp_path)
            assert done.returncode == 0, done.stdout + done.stderr
            outputs.append(done.stdout)
    value, gradient = (float(re.search(r"Max error +([0-9.]+)", each)[1]) for each in outputs[:2])
    assert (value <= 0.5, int(gradient)) == (True, 255)
    done = subprocess.run(
        [sys.executable, "-m", "pytest", "-q"], cwd=tmp_path, capture_output=True, text=True, check=False
    )
    assert "4 passed" in done.stdout
