"""Users' own references in float64."""

import numpy as np
import pytest
from screened import check_bounds, check_scores, left_to_the_judge

from ulpcheck.functions.reference import Reference
from ulpcheck.inputs.batch import Listed
from ulpcheck.judge.rules import Rules
from ulpcheck.numbers.formats import F32, F64
from ulpcheck.screens.choose import screen_for
from ulpcheck.screens.float32.tabulate import fitter_for, tabulate

slow = pytest.mark.slow


def rules_of(formula, rounding="nearest"):
    source = f"from mpmath import *\ndef mine(x):\n    return {formula}\n"
    return Rules(Reference("/nowhere/mine.py", "mine", source), (F64,), F64, rounding)


def around(*centres, count=6):
    """Inputs with full mantissas within a few percent of each centre."""
    spread = np.random.default_rng(0).uniform(0.95, 1.05, count)
    return (np.unique(np.outer(centres, spread).view(np.uint64)),)


@pytest.mark.parametrize(
    "formula, centres",
    [
        ("x**3 - 2*x + 1", (-1e200, -1.618, 1e-30, 0.618, 1.0, 1e50)),
        ("x if x > 0 else 0", (-3.0, 1e-310, 3.0, 1e300)),
        ("sqrt(x - 3)", (-1.0, 3.0, 1e30)),
        pytest.param("log(1 + exp(x))", (-1e5, -700.0, -95.0, 1e-200, 1.0, 50.0, 900.0), marks=slow),
        pytest.param("1 - cos(x)", (1e-300, 1e-100, 1e-9, 2.0, 6.283), marks=slow),
        pytest.param("1 / (x - mpf(1) / 3)", (-5.0, 0.3333, 1e200), marks=slow),
    ],
)
def test_a_reference_is_modelled_within_its_bounds(formula, centres):
    rules = rules_of(formula, "up")
    check_bounds(rules, around(*centres))
    check_scores(rules, around(*centres, count=2), undecided_share=0)


@pytest.mark.parametrize("formula", ["sin(3*x)", "3*x", "x/100", "9*x/5 + sin(x)**3"])
def test_ties_of_a_rational_anchor_are_decided_in_the_kernel(formula):
    odd = 5.0 * np.arange(2**50 + 1, 2**50 + 41, 2)
    arguments = (np.concatenate([odd * 2.0**-400, odd * 2.0**-120]).view(np.uint64),)
    check_bounds(rules_of(formula), arguments)
    assert left_to_the_judge(rules_of(formula), arguments) == 0


def test_a_model_holds_after_work_with_shorter_series():
    """Constants are shared by every table that a process builds."""
    narrow = Rules("tgamma", (F32,), F32, "nearest")
    tabulate(fitter_for(narrow.output), 131)
    rules = rules_of("loggamma(x) - exp(-x)")
    check_bounds(rules, around(2.0**33, 7.7))


def test_a_narrow_case_between_smooth_ones_is_seen():
    rules = rules_of("x + 1 if 1000 < x < 1300 else x")
    check_bounds(rules, around(3.0, 1000.0, 1100.0, 1300.0, 1e9))


@pytest.mark.parametrize(
    "formula", ["5 if x == 1.3 else x / 7", "x + (abs(x - 1.3) < 1e-12)", "x / 7 + exp(-((x - 1.3) * 1e9) ** 2)"]
)
def test_a_feature_that_no_node_meets_is_found_from_the_course_of_the_reference(formula):
    check_bounds(rules_of(formula), (np.array([1.1, 1.3, 1.9]).view(np.uint64),), spoken_for=0.6)


def test_agreement_at_low_precisions_is_not_trusted():
    rules = rules_of("exp(x) / 3 + mpf(1) / 7 + ((1 + ldexp(x, -3000)) - 1) * ldexp(1, 2990)")
    check_bounds(rules, around(0.7, 5.5))


def test_the_screen_gives_up_only_where_the_reference_defies_models_and_lanes():
    screen = screen_for(rules_of("besselj(3, x)"))
    arguments = (np.array([1e300, 0.7, -1e20, 100.0]).view(np.uint64),)
    assert screen.gives_up(arguments).tolist() == [True, False, True, False]


def test_a_piece_does_not_depend_on_what_was_asked_before():
    rules, (inputs,) = rules_of("exp(x) - 2"), around(0.693, 30.0)
    together = screen_for(rules).partition(Listed((inputs,)))
    alone = screen_for(rules).partition(Listed((inputs[-1:],)))
    assert together.rows[-1].tolist() == alone.rows[0].tolist()


@pytest.mark.thorough
def test_sampled_models_stay_out_of_the_shared_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("ULPCHECK_CACHE_DIR", str(tmp_path / "shared"))
    screen_for(rules_of("exp(x) + 0 * hash(x)"), tmp_path / "scratch", sampling=True).partition(Listed(around(1.5)))
    assert any((tmp_path / "scratch").glob("*/*"))
    # The first use of any cache in a process keeps a digest of ulpcheck's own source there.
    assert {path.name for path in tmp_path.glob("shared/*")} <= {"source", "lock"}
