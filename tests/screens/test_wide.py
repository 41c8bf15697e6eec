"""What is proved once for many binades holds in each of them."""

from fractions import Fraction

import pytest
from flint import arb, arb_poly, fmpq
from references import output_of
from table_checks import audit_pieces

from ulpcheck.formulas.series import working
from ulpcheck.judge.by_mpmath import approximate
from ulpcheck.judge.rules import Rules
from ulpcheck.numbers.formats import F32
from ulpcheck.screens.fitting.interval import value_itself
from ulpcheck.screens.fitting.wide import Wide, _powers_of_logarithm
from ulpcheck.screens.float32.groups import neighbourhood, proved_together
from ulpcheck.screens.float32.pieces import BINADE, Span


@pytest.mark.parametrize("terms", [4, 16, 52])
@pytest.mark.parametrize("logarithm", [False, True])
@pytest.mark.parametrize(
    ("call", "x"),
    [
        ("log(x)", 1e30),
        ("log(-x) - 1 / x", -1e6),
        ("sqrt(-log(x))", 1e-12),
        ("-7 / x", -1e-10),
        ("1 / x - euler", 1e-16),
        ("loggamma(x)", 1e12),
        ("exp(x) * besselk(1, x)", 1e5),
        ("exp(-x) * besseli(0, x)", 1e8),
    ],
)
def test_each_binade_gets_a_series_and_an_extent_that_hold_its_values(call, x, logarithm, terms):
    function, binade = output_of(call), F32.encode(x) >> 23
    with working(300, terms):
        wide = Wide(function, neighbourhood(Span(binade * BINADE, BINADE)))
        for span in (Span(each * BINADE, BINADE) for each in proved_together(binade)):
            part = wide.part(span.interval)
            series, extent = arb_poly(part.series(value_itself, 60, logarithm)), part.extent(value_itself)
            for index in (0, 777777, BINADE - 1):
                y = arb(fmpq(*Fraction(approximate(function, [span.value(index)], 200)).as_integer_ratio()))
                ball, size = series(span.interval.position(span.value(index))), abs(y).log()
                assert ball.overlaps((size if logarithm else y) * arb(1, 2.0**-150))
                assert terms < 52 or (ball.rad() < 2.0**-14 if logarithm else ball.rel_accuracy_bits() >= 48)
                assert y * extent.sign > 0 and extent.least <= size / arb.const_log2() <= extent.most
            assert extent.most - extent.least <= 8


@pytest.mark.parametrize("u", [-1, -0.3, 1])
@pytest.mark.parametrize("divisor", [3, -3])
def test_the_powers_of_the_logarithm_keep_what_a_short_series_leaves_off(u, divisor):
    with working(192):
        reach, powers = _powers_of_logarithm(fmpq(1, divisor), 6)
        for power, column in enumerate(powers.transpose().tolist()):
            assert arb_poly(column)(arb(u)).overlaps(((1 + arb(u) / divisor).log() / reach) ** power)


@pytest.mark.thorough
@pytest.mark.parametrize("name", ["erfcinv", "spence", "k1e", "i1e", "squareplus", "log_ndtr", "exp1"])
def test_the_bounds_of_far_pieces_hold(name):
    exponents = (-126, -70, -49, -33, -25, -17, 16, 23, 24, 31, 32, 54, 127)
    binades = [sign | F32.bias + exponent for sign in (0, 256) for exponent in exponents]
    assert audit_pieces(Rules(name, (F32,), F32), binades) >= 2 * len(binades)
