"""What the proofs take on trust, against a second opinion."""

import math
import random
from fractions import Fraction

import pytest
from flint import arb, ctx

from proofs.bessel import modulus_and_phase
from proofs.interpreter import Run, prove, trace
from proofs.polynomials import Number, Unproved, ball, horner, is_within, require, unknown
from proofs.turns import closest_approach
from ulpcheck.kernels import ops


def at(number, x):
    """The ball that a number in one unknown, and perhaps in rounding errors, gives at x."""
    first = min((each for monomial in number.terms for each, _ in monomial), default=None)
    total = arb(0)
    for monomial, coefficient in number.terms.items():
        for each, power in monomial:
            coefficient *= arb(x) ** power if each is first else math.prod([each.low.union(each.high)] * power)
        total += coefficient
    return total


@pytest.mark.parametrize("mode", ["plain", "termwise", "named"])
def test_a_run_encloses_what_floats_give(mode):
    def program(x, fma):
        return fma(x, 0.1, -0.15) * (x + 0.3) - 0.7 / x

    def exact_fma(a, b, c):
        return float(Fraction(a) * Fraction(b) + Fraction(c))

    with ctx.workprec(320):
        run, generator = Run(), random.Random(1)
        run.termwise, run.named = mode == "termwise", mode == "named"
        found = run(trace(lambda x: program(x, ops.fma), 1, {}), unknown(1, 2))
        for x in (generator.uniform(1, 2) for _ in range(200)):
            assert at(found, x).contains(program(x, exact_fma))
            assert at(found, x).rad() < 2.0**-50


def test_every_path_is_taken():
    paths = []
    prove(lambda run, x: paths.append((run.fork(), run.fork() and run.fork())))
    assert sorted(paths) == [(False, False), (False, False), (False, True), (True, False), (True, False), (True, True)]


def test_a_range_is_halved_until_it_holds_and_no_gap_is_left():
    ranges = []

    def case(run, x):
        require(x.most() < 3 * x.least(), "narrow")
        ranges.append(x.ends())

    prove(case, (1, 1000))
    lows, highs = zip(*sorted(ranges), strict=True)
    assert (lows[0], *highs) == (1, *lows[1:], 1000)


def test_a_claim_that_fails_at_one_point_is_not_proved():
    with pytest.raises(Unproved):
        prove(lambda run, x: require((x - math.pi).least() > 0, "not pi"), (1, 4))


def test_one_term_covers_another_only_where_it_is_larger():
    x = unknown(0, 1)
    assert is_within(x * x, x)
    assert not is_within(x, x * x)
    assert not is_within(x * x * 0.6 + x * x * x * 0.6, x)


def test_the_closest_approach_is_that_of_a_search():
    ratio = Fraction(math.pi)
    least = min(abs(m * ratio - round(m * ratio)) for m in range(1, 1001))
    assert float(closest_approach(ball(ratio), 1000)) == pytest.approx(float(least))


@pytest.mark.parametrize("order", [0, 1])
@pytest.mark.parametrize("x", [32, 50, 1000])
def test_the_modulus_and_phase_give_arbs_bessel_functions(order, x):
    with ctx.workprec(320):
        x = arb(x)
        square, lead = (horner(Number.of(1 / x**2), each).hull() for each in modulus_and_phase(order, 32, 14))
        modulus, phase = (2 * square / arb.pi() / x).sqrt(), x - (2 * order + 1) * arb.pi() / 4 + lead / x
        assert (modulus * phase.cos()).contains(x.bessel_j(order))
        assert (modulus * phase.sin()).contains(x.bessel_y(order))
        assert phase.rad() < 2.0**-60
