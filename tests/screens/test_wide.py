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
from ulpcheck.screens.fitting.wide import PowerLaw, Wide, _powers_of_logarithm
from ulpcheck.screens.float32.evaluators import BOUND, COEFFICIENTS, OFFSET, POLYNOMIAL, SCALE, SPARE
from ulpcheck.screens.float32.groups import _scaled, neighbourhood, proved_together
from ulpcheck.screens.float32.pieces import BINADE, Piece, Span
from ulpcheck.screens.float32.tabulate import fitter_for, tabulate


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


@pytest.mark.parametrize(
    ("call", "x", "exponent"),
    [
        ("-7 / x", -1e-10, -1),
        ("pi / sqrt(x)", 1e20, Fraction(-1, 2)),
        ("e * cbrt(x)**2", 1e-30, Fraction(2, 3)),
        ("gamma(x)", 1e-25, -1),
        ("1 / x + 16", 2.0**-70, -1),
        ("1 / x + 16384", 2.0**-70, None),
        ("pi * power(x, 1 + ldexp(1, -56))", 1e9, 1),  # As far from a power as one may be.
        ("pi * power(x, 1 + ldexp(1, -50))", 1e9, None),
        ("log(x)", 1e30, None),
    ],
)
def test_the_pieces_of_a_power_serve_every_binade_of_its_group(call, x, exponent):
    function, binade = output_of(call), F32.encode(x) >> 23
    with working(300):
        law = Wide(function, neighbourhood(Span(binade * BINADE, BINADE))).power_law
        assert (law and law.exponent) == exponent
        fitter = fitter_for(function)
        for each in proved_together(binade):
            found = tabulate(fitter, each)
            for piece, stop in zip(found, [*(later.first for later in found[1:]), each + 1 << 23], strict=True):
                assert piece.kind == POLYNOMIAL and piece.first >> 23 == each
                curve = arb_poly([piece.row[column] for column in range(COEFFICIENTS, SPARE)])
                for at in map(F32.decode, (piece.first, (piece.first + stop) // 2, stop - 1)):
                    y = arb(fmpq(*Fraction(approximate(function, [at], 200)).as_integer_ratio()))
                    miss = abs(curve(arb(at) * piece.row[SCALE] + piece.row[OFFSET]) - y)
                    assert miss < piece.row[BOUND] < abs(y) * 2.0**-45


def test_a_scaled_piece_pays_for_the_error_of_the_law():
    row = dict.fromkeys(range(SPARE), 0.0) | {SCALE: 2.0, BOUND: 2.0**-60, COEFFICIENTS: 3.0, COEFFICIENTS + 1: -1.0}
    moved = _scaled(Piece(BINADE, POLYNOMIAL, row), 4, PowerLaw(Fraction(-1, 2), 2.0**-40))
    assert (moved.first, moved.row[SCALE], moved.row[COEFFICIENTS]) == (5 * BINADE, 0.125, 0.75)
    assert 2.0**-40 + 2.0**-62 < moved.row[BOUND] < 2.0**-39
