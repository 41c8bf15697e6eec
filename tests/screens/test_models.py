"""The piecewise models of float64: their arithmetic, and which spans are given to them."""

import random
from fractions import Fraction

import numpy as np
import pytest
from screened import check_bounds, left_to_the_judge, rules_for

from ulpcheck.inputs.batch import Listed
from ulpcheck.kernels.cpu.kernel import Kernel
from ulpcheck.kernels.graph import f64
from ulpcheck.kernels.program import trace
from ulpcheck.screens.choose import screen_for
from ulpcheck.screens.composed import tabled
from ulpcheck.screens.double_double import piece
from ulpcheck.screens.double_double.arithmetic import DoubleDouble
from ulpcheck.screens.double_double.screen import OneArgument


def column(values):
    return (np.unique(np.array(values, float).view(np.uint64)),)


@pytest.mark.parametrize("horner", [piece.POLYNOMIAL, tabled._POLYNOMIAL])
@pytest.mark.parametrize("decay", [1, 2.0**-2, 2.0**-5])
def test_horners_rule_rounds_by_no_more_than_it_says(horner, decay):
    generator, count = random.Random(0), 300

    def pair(size):
        high = generator.uniform(-size, size)
        return high, high * generator.uniform(-1, 1) * 2.0**-53

    highs, lows = zip(*(pair(decay**power) for power in range(horner.terms)), strict=True)
    lows = [*lows[: horner.leading], *[0.0] * (horner.terms - horner.leading)]

    def body(program):
        t = DoubleDouble(program.load("t", f64), program.load("rest", f64))
        value = horner.at(t, lambda power: f64(highs[power]), lambda power: f64(lows[power]))
        program.store("high", value.high)
        program.store("low", value.low)

    (t, rest), (high, low) = np.array([pair(1) for _ in range(count)]).T.copy(), np.empty((2, count))
    Kernel(trace(body), draft=True).map(count, {"t": t, "rest": rest, "high": high, "low": low})
    for parts in zip(t.tolist(), rest.tolist(), high.tolist(), low.tolist(), strict=True):
        a, b, c, d = map(Fraction, parts)
        exact = sum((Fraction(highs[k]) + Fraction(lows[k])) * (a + b) ** k for k in range(horner.terms))
        assert abs(c + d - exact) <= horner.rounding_error(highs)


@pytest.mark.parametrize("name", ["dawsn", "i0e", "tanhshrink", "cyl_bessel_i1"])
def test_an_even_or_odd_function_has_one_model_for_both_signs(name):
    rules, sizes = rules_for(name), [5e-324, 1e-200, 3e-12, 0.3, 7.7, 600.0]
    screen = screen_for(rules)
    screen.partition(Listed(column(sizes)))
    fitted = len(screen._attempts)
    screen.partition(Listed(negative := column([-x for x in sizes])))
    assert len(screen._attempts) == fitted
    check_bounds(rules, negative, spoken_for=0.99)


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("expi", [300.0, 700.0]),
        ("dawsn", [300.0, 999.0]),
        ("log_ndtr", [-400.0, 1e70, 1e300]),
        ("airy_ai", [40.0, 99.0]),
    ],
)
def test_a_smooth_stretch_far_out_has_a_model(name, values):
    rules, arguments = rules_for(name), column(values)
    partition = screen_for(rules).partition(Listed(arguments))
    assert {type(partition.evaluators[kind]) for kind in partition.evaluator_of} == {OneArgument}
    check_bounds(rules, arguments, spoken_for=0.99)


def test_lanes_take_the_approach_to_a_pole_and_the_vast_poles_themselves():
    rules = rules_for("digamma")
    near = column([-1 + side * 2.0**-power for side in (1, -1) for power in range(6, 52, 3)])
    screen = screen_for(rules)
    screen.partition(Listed(near))
    assert min(span.size for span in screen._attempts) == 1 << 48
    check_bounds(rules, near, spoken_for=0.99)
    assert left_to_the_judge(rules, near) == left_to_the_judge(rules, column([-3e302, -1.7e308])) == 0
