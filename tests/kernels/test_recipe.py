"""A kernel is found by what it is made from, and must never be found for anything else."""

import math
import shutil
import subprocess
import sys
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import pytest

import ulpcheck
from ulpcheck.emulation import lookup, routine
from ulpcheck.emulation.models import parse_model
from ulpcheck.functions import FUNCTIONS
from ulpcheck.functions.reference import Reference
from ulpcheck.inputs.batch import Listed
from ulpcheck.judge.rules import Rules
from ulpcheck.kernels.cpu import kernel
from ulpcheck.kernels.cpu.kernel import Kernel
from ulpcheck.kernels.recipe import Recipe
from ulpcheck.numbers.formats import F16, F32, F64
from ulpcheck.scoring import scorer
from ulpcheck.scoring.programs import summary_program
from ulpcheck.support.description import description


def test_a_stored_kernel_is_not_traced_until_its_program_is_wanted(tmp_path, monkeypatch):
    monkeypatch.setenv("ULPCHECK_CACHE_DIR", str(tmp_path))
    first, second = (Kernel(Recipe(summary_program)) for _ in range(2))
    assert "program" in vars(first.recipe)
    assert "program" not in vars(second.recipe)
    assert second.totals == second.program.totals


def test_values_that_differ_have_descriptions_that_differ():
    rules = Rules("exp", (F32,), F32)
    outputs = {id(output): output for function in FUNCTIONS.values() for output in function.outputs}
    values = [
        *(0, 0.0, -0.0, False, "0", float("nan"), -float("nan"), ("a", "b"), ("a','b",)),
        *(np.zeros(2, "u4"), np.zeros(2, "f4"), np.zeros((1, 2), "u4"), np.ones(2, "u4")),
        *(rules, replace(rules, result_format=F16), replace(rules, rounding="up"), replace(rules, flush=True)),
        *(partial(summary_program, 1), partial(summary_program, 2), *outputs.values()),
    ]
    found = list(map(description, values))
    assert None not in found
    assert len(set(found)) == len(values)


def test_code_that_is_not_ulpchecks_has_no_description():
    (exp,) = FUNCTIONS["exp"].outputs
    for value in (lambda: 1, object(), [].append, replace(exp, define=abs), (1, partial(lambda: 1))):
        assert description(value) is None


def test_a_reference_is_described_by_what_it_computes(tmp_path, monkeypatch):
    source = "import os\ndef f(x):\n    return x * int(os.environ['FACTOR'])\n"
    found = set()
    for factor in "23":
        monkeypatch.setenv("FACTOR", factor)
        found.add(description(Rules(Reference(str(tmp_path / f"f{factor}.py"), "f", source), (F32,), F32)))
    assert len(found - {None}) == 2


def test_a_routine_is_described_by_its_operations_and_tables():
    def described(factor, entry):
        def body(device, x):
            return x * factor + lookup(np.array([1, entry], "f4"), x.view(ulpcheck.emulation.u32))

        return description(routine("exp")(body).trace(parse_model("ieee")))

    assert len({described(2, 5), described(2, 5), described(3, 5), described(2, 6)} - {None}) == 3


@pytest.mark.thorough
def test_a_change_to_the_source_is_never_met_with_old_bytes(tmp_path):
    shutil.copytree(Path(ulpcheck.__file__).parent, tmp_path / "ulpcheck")
    edit = "open('ulpcheck/scoring/summary.py', 'a').write('#')"
    pause = "__import__('time').sleep(0.02)"  # A file's clock is coarse.

    def found(*steps):
        script = (
            "from ulpcheck.support.own_source import built_by\nget = lambda new: print(built_by(None, 's', 'k', new))\n"
        )
        environment = {"ULPCHECK_CACHE_DIR": str(tmp_path / "cache")}
        command = [sys.executable, "-c", script + "\n".join(steps)]
        return subprocess.check_output(command, cwd=tmp_path, env=environment, text=True).strip()

    assert found("get(lambda: b'1')") == found("get(lambda: b'2')") == "b'1'"
    assert (
        found(pause, edit, "get(lambda: b'3')") == "b'3'"
    )  # Edited under a running program, which must store nothing.
    assert found(f"get(lambda: {pause} or {edit} and b'4')") == "b'4'"
    assert found("get(lambda: b'5')") == found("get(lambda: b'6')") == "b'5'"


def test_a_draft_that_another_worker_has_just_made_is_not_optimised_at_once(tmp_path, monkeypatch):
    monkeypatch.setenv("ULPCHECK_CACHE_DIR", str(tmp_path))
    monkeypatch.setattr(kernel, "_DRAFT_SHARE", 1e9)
    monkeypatch.setattr(kernel, "_OLD_DRAFT_SHARE", -1)
    stored = []
    for began in (0, 0, math.inf):
        monkeypatch.setattr(kernel, "IMPORTED_AT", began)
        monkeypatch.setattr(kernel, "_kernels", {})
        ulpcheck.check("expf16", range=(1, 1.01), jobs=1)
        stored.append(len(list((tmp_path / "kernels").iterdir())))
    assert stored[0] == stored[1] < stored[2]


@pytest.mark.thorough
def test_a_draft_is_optimised_once_it_has_run_and_then_scores_alike(tmp_path, monkeypatch):
    monkeypatch.setenv("ULPCHECK_CACHE_DIR", str(tmp_path))
    results, stored = [], []
    for share in (1e9, -1, 1e9):
        monkeypatch.setattr(kernel, "_DRAFT_SHARE", share)
        monkeypatch.setattr(kernel, "_OLD_DRAFT_SHARE", share)
        monkeypatch.setattr(kernel, "_kernels", {})
        results.append(replace(ulpcheck.check("tanf", range=(1, 2), samples=5000, jobs=1), timing={}).to_json())
        stored.append(len(list((tmp_path / "kernels").iterdir())))
    assert len(set(results)) == 1
    assert stored[0] < stored[1] == stored[2]


def test_a_large_run_does_not_draft_its_kernel_of_balls_and_is_told_the_same(monkeypatch):
    drafted, claims = [], []

    def spy(*recipe, registers, draft):
        drafted.append(draft)
        return kernel.kernel_of(*recipe, registers=registers, draft=draft)

    monkeypatch.setattr(scorer, "kernel_of", spy)
    rules, pairs = Rules("logaddexp", (F64, F64), F64), (np.linspace(1, 9, 99).view(np.uint64),) * 2
    for inputs in (1 << 12, 1 << 22):
        own = scorer.Scorer(rules, inputs=inputs)
        claims.append(own.claims(pairs, own.layout(Listed(pairs), 99)))
    assert drafted == [True, False]
    assert np.isfinite(claims[0][:, :3]).all() and np.array_equal(*claims)


@pytest.mark.parametrize(("format", "is_wide"), [(F16, True), (F32, False), (F64, False)])
def test_a_kernel_is_wide_only_where_a_rough_estimate_spares_it_the_balls(format, is_wide):
    evaluator = scorer.Scorer(Rules("swiglu", (format, format), format)).screen.evaluator
    assert (evaluator.registers > 1) == is_wide
