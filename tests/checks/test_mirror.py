"""Negative inputs that are scored from their magnitudes give what they do alone, and hide no fault."""

from itertools import product

import numpy as np
import pytest
from planted import planted, via_float64
from scipy import special

from ulpcheck.checks.options import Options
from ulpcheck.checks.plan import make_plan
from ulpcheck.checks.sweep import jobs
from ulpcheck.checks.sweep.session import Session, run_task
from ulpcheck.functions import FUNCTIONS, OPERATORS
from ulpcheck.judge.by_mpmath import approximate
from ulpcheck.numbers.formats import F32
from ulpcheck.scoring.mirror import parity_of_verdicts
from ulpcheck.tally.tally import RunTally
from ulpcheck.workers.consecutive import HostSweep

BINADE, NEGATIVE = 1 << 23, 256
WIDE = {"sin": np.sin, "cos": np.cos, "tan": np.tan, "tanh": np.tanh, "cosh": np.cosh, "cbrt": np.cbrt}
WIDE |= {"erf": special.erf, "j0": special.j0, "recip": np.reciprocal, "sinpi": lambda x: np.sin(np.pi * x)}


def noisy(function):
    """Up to 7 steps off, and alike for both signs."""
    exact = via_float64(WIDE[function])
    return lambda bits: exact(bits) + ((bits << 1) * np.uint32(2654435761) >> 29) * (bits & 7 == 0)


def plan_for(function, compute, **options):
    return make_plan(planted(function, compute, takes_vectors=True), Options.parse({"exhaustive": True, **options}))


def together(plan, tasks, monkeypatch):
    """Checks the tally against that of each task alone. Returns it, and what each comparison found."""
    alone, answers, compare = RunTally.empty(1), [], HostSweep.mirrors
    for task in tasks:
        alone.add(run_task(Session(plan), task))
    monkeypatch.setattr(HostSweep, "mirrors", lambda *given: answers.append(compare(*given)) or answers[-1])
    found = run_task(Session(plan), *tasks)
    assert found.to_dict() == alone.to_dict()
    return found.outputs[0], answers


@pytest.mark.parametrize(
    ("function", "binade", "options"),
    [
        ("sin", 131, {"max_ulp": 3}),
        *(
            pytest.param(*case, marks=pytest.mark.thorough)
            for case in [
                ("sin", 126, {"rounding": "zero"}),
                ("sin", 20, {"max_ulp": 3}),
                ("sin", 128, {"spec": "cuda-intrinsic"}),
                ("cos", 140, {"rounding": "up", "max_ulp": 3}),
                ("tan", 200, {"spec": "opencl-full"}),
                ("tanh", 129, {"max_abs": 1e-7}),
                ("cosh", 133, {"max_rel": 3e-7}),
                ("cbrt", 90, {"measure": "rel"}),
                ("erf", 127, {"atol": 1e-7, "rtol": 1e-7}),
                ("j0", 130, {}),
                ("recip", 253, {"subnormals": "flush", "max_ulp": 3}),
                ("sinpi", 126, {}),
            ]
        ),
    ],
)
def test_a_mirrored_binade_gives_what_it_does_alone(function, binade, options, monkeypatch):
    tally, answers = together(plan_for(function, noisy(function), **options), [binade, NEGATIVE + binade], monkeypatch)
    assert answers == [True]
    assert tally.counts["misrounded"] > BINADE // 16


@pytest.mark.thorough
@pytest.mark.parametrize("place", [0, 1, (1 << 17) - 1, BINADE - 1, BINADE, 2 * BINADE - 1])
@pytest.mark.parametrize("sign", [0, F32.sign_bit], ids=["positive", "negative"])
def test_one_fault_of_one_sign_is_counted_once(place, sign, monkeypatch):
    wrong, sine = sign + 130 * BINADE + place, via_float64(np.sin)
    plan = plan_for("sin", lambda bits: sine(bits) + np.uint32(2) * (bits == wrong), max_ulp=1)
    tally, answers = together(plan, [130, 131, NEGATIVE + 130, NEGATIVE + 131], monkeypatch)
    assert answers == [False]
    assert (tally.counts["over-limit"], tally.worst[0].input) == (1, F32.hex(wrong))


@pytest.mark.thorough
@pytest.mark.parametrize("binade", [124, 125])
def test_a_binade_whose_predecessor_alone_differs_is_not_mirrored(binade, monkeypatch):
    before, sine = F32.sign_bit + binade * BINADE - 1, via_float64(np.sin)
    plan = plan_for("sin", lambda bits: sine(bits) + np.uint32(50 * (len(bits) == 1)) * (bits == before))
    tally, answers = together(plan, [124, 125, NEGATIVE + 124, NEGATIVE + 125], monkeypatch)
    assert answers == [False]
    assert tally.counts["non-monotonic"] == 1


@pytest.mark.parametrize(
    ("function", "options", "parity"),
    [
        ("sin", {"rounding": "zero"}, -1),
        ("sin", {"rounding": "down"}, 0),
        ("cos", {"rounding": "down"}, 1),
        ("sin", {"limits": [{"range": [1, 2], "max-ulp": 1}]}, 0),
        ("sin", {"derivative": 1}, 0),
        ("exp", {}, 0),
    ],
)
def test_rules_that_tell_the_signs_apart_are_never_mirrored(function, options, parity):
    assert parity_of_verdicts(plan_for(function, None, **options).rules[0]) == parity


def test_a_function_with_a_parity_has_a_range_and_stretches_that_mirror():
    outputs = [each for function in FUNCTIONS.values() for each in function.outputs if getattr(each, "parity", 0)]
    assert len(outputs) > 20
    for output in outputs:
        is_odd = output.parity < 0
        assert not is_odd or output.bounds[0] == -output.bounds[1], output.name
        assert {(-high, -low, rising == is_odd) for low, high, rising in output.stretches} == set(output.stretches)
        if turns := output.turns:  # The stretch that holds 0, or else the two beside it.
            assert turns.phase == 0.5 if is_odd else (turns.phase, turns.even_rising) == (0, not turns.odd_rising)


def test_an_operator_has_the_parity_that_it_states():
    outputs = [each for name in OPERATORS for each in FUNCTIONS[name].outputs if each.parity]
    assert outputs
    for output, x in product(outputs, (1e-30, 0.3, 1.0, 2.75, 41.5, 1e9 / 7)):
        assert approximate(output, [-x], 200) == output.parity * approximate(output, [x], 200), (output.name, x)


@pytest.mark.parametrize("workers", [1, 16])
def test_both_signs_of_a_binade_are_in_one_job(workers):
    plan = plan_for("sin", None)
    every = list(jobs.in_jobs(plan, range(2 * NEGATIVE), workers))
    assert sorted(task for job in every for task in job) == list(range(2 * NEGATIVE))
    assert all({task ^ NEGATIVE for task in job} == set(job) for job in every)
