"""However tasks are grouped into jobs, the target gets the same calls and the run finds the same."""

from dataclasses import replace

import numpy as np
import pytest
from planted import figures, on_values, planted, run, via_float64

from ulpcheck.checks.loop import carry_out
from ulpcheck.checks.options import Options
from ulpcheck.checks.plan import make_plan
from ulpcheck.checks.sweep import jobs
from ulpcheck.checks.sweep.run import Sweep
from ulpcheck.numbers.formats import F16, F64
from ulpcheck.targets.registry import resolve


def noisy_exp(bits):
    return via_float64(np.exp)(bits) + (bits * np.uint32(2654435761) >> 30)


def other_when_alone(bits):
    return via_float64(np.exp)(bits) + np.uint32(50 * (len(bits) == 1))


CASES = {
    "every f16": (on_values("exp", np.exp, F16), {}),
    "a sample": (planted("exp", noisy_exp), {"samples": 200_000, "max_ulp": 2}),
    "flushing": (planted("exp", noisy_exp), {"samples": 100_000, "spec": "opencl-full", "subnormals": "flush"}),
    "a measure": (planted("exp", noisy_exp), {"samples": 100_000, "measure": "rel"}),
    "ties": (on_values("sqrt", np.sqrt), {"samples": 100_000, "rounding": "up"}),
    "float64": (on_values("log", np.log, F64), {"samples": 100_000}),
    "pairs": (on_values("hypot", np.hypot), {"samples": 100_000}),
    "two results": (on_values("sincos", lambda x: (np.sin(x), np.cos(x))), {"samples": 100_000}),
    "a derivative": (planted("sin", via_float64(np.cos)), {"derivative": 1, "range": [1024, 2047], "samples": 8000}),
    "lanes": (planted("exp", other_when_alone, takes_vectors=True), {"exhaustive": True, "range": [1, 1.01]}),
}


def swept(target, options):
    sweep = Sweep(make_plan(target, Options.parse({"jobs": 1, **options})))
    return figures(carry_out(sweep)), [tally.errors.sums for tally in sweep.found.outputs], sweep.plan


@pytest.mark.parametrize(
    "case", [*list(CASES)[:2], *(pytest.param(each, marks=pytest.mark.thorough) for each in list(CASES)[2:])]
)
def test_tasks_that_are_scored_together_give_what_they_do_alone(case, monkeypatch):
    *together, plan = swept(*CASES[case])
    assert jobs.are_scored_together(plan)
    assert len(next(jobs.in_jobs(plan, range(plan.inputs.task_count), 1))) > 1
    monkeypatch.setattr(jobs, "_goes_singly", lambda plan: True)
    assert list(swept(*CASES[case])[:2]) == together


def test_the_target_gets_each_small_task_as_a_call_of_its_own():
    calls = []

    def noting(bits):
        calls.append((len(bits), bits.ctypes.data % 64))
        return bits

    run(planted("floor", noting, F16), jobs=1)
    assert calls.count((1024, 0)) == 64


@pytest.mark.parametrize("workers", [1, 2, 16])
@pytest.mark.parametrize("options", [{"exhaustive": True}, {"samples": 100_000}, {"samples": 100}])
def test_each_task_is_in_one_job_and_every_worker_has_some(options, workers):
    plan = make_plan(planted("exp", noisy_exp), Options.parse(options))
    if workers == 1:  # Alone, only a target that may be slow has its work cut up.
        plan = replace(plan, target=resolve("libm:expf", plan.options))
    tasks = list(range(plan.inputs.task_count))
    grouped = list(jobs.in_jobs(plan, tasks, workers))
    assert [task for job in grouped for task in job] == tasks
    assert len(grouped) >= min(2 * workers, len(tasks))


def test_a_small_run_of_a_built_in_in_one_process_is_one_job():
    options = Options.parse({})
    plan = make_plan(resolve("expf16", options), options)
    assert list(map(len, jobs.in_jobs(plan, range(plan.inputs.task_count), 1))) == [plan.inputs.task_count]


def test_a_small_run_with_a_checkpoint_goes_task_by_task(tmp_path):
    plan = make_plan(planted("exp", noisy_exp, F16), Options.parse({"checkpoint": str(tmp_path / "saved.json")}))
    assert set(map(len, jobs.in_jobs(plan, range(plan.inputs.task_count), 2))) == {1}


@pytest.mark.thorough
def test_the_ends_of_a_profiles_cells_do_not_depend_on_the_jobs(tmp_path, monkeypatch):
    """Most of these powers are NaN, so a cell has inputs with no error in one task and others in the next."""
    x, y = np.random.default_rng(0).uniform(-4, 4, (2, 20_000)).astype(np.float32)
    np.save(path := tmp_path / "pairs.npy", np.column_stack((x, np.where(np.arange(len(y)) % 5, y, np.rint(y)))))
    case = on_values("pow", np.power), {"inputs": str(path)}
    together = swept(*case)[0]
    monkeypatch.setattr(jobs, "_goes_singly", lambda plan: True)
    assert swept(*case)[0] == together
