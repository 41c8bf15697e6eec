"""The tables' bounds hold in every piece, and they leave the judge next to nothing."""

from dataclasses import replace

import mpmath
import pytest
from catalogue import OUTPUTS
from references import output_of, reference_of
from second_opinion import DEFINITIONS, MODES
from table_checks import audit_pieces, undecided_inputs

from ulpcheck.formulas.series import working
from ulpcheck.functions.variation import Variation
from ulpcheck.judge.by_mpmath import approximate
from ulpcheck.judge.rules import Rules
from ulpcheck.numbers.formats import F32
from ulpcheck.screens.choose import screen_for
from ulpcheck.screens.evaluator import Fallback
from ulpcheck.screens.fitting.interval import value_itself
from ulpcheck.screens.fitting.proved import Proved
from ulpcheck.screens.float32 import evaluators
from ulpcheck.screens.float32.formulas import formula_for
from ulpcheck.screens.float32.groups import proved_together
from ulpcheck.screens.float32.pieces import BINADE, Piece, Span, error_bound
from ulpcheck.screens.float32.quadratic import Quadratic
from ulpcheck.screens.float32.reflection import HIGHEST_ORDER, ReflectedPolygamma
from ulpcheck.screens.float32.tables import Tables
from ulpcheck.screens.float32.tabulate import QUICK_ATTEMPTS, bisect, fitter_for, tabulate
from ulpcheck.support.errors import InternalError

EVERY_BINADE = range(512)
# One function for each kind of anchor and formula. Each needs kernels of its own, which take long to compile.
NEAR_TIES = ("cos", "mish", "tanh", "sqrt", "exp", "tanpi", "tgamma", "j1", "cbrt", "lgamma", "softplus", "erfc")
SOME_BINADES = [sign | field for sign in (0, 256) for field in (1, 100, 114, 126, 127, 130, 132, 140, 150, 254, 255)]


def rules_for(name, rounding="nearest"):
    return Rules(name, (F32,), F32, rounding)


@pytest.mark.thorough
@pytest.mark.parametrize("name", ["tan", "exp", "cbrt", "tgamma", "lgamma", "j1", "y0", "mish"])
def test_bounds_hold_in_some_binades(name):
    assert audit_pieces(rules_for(name), SOME_BINADES) >= 2 * len(SOME_BINADES)


@pytest.mark.slow
@pytest.mark.parametrize("name", DEFINITIONS)
def test_bounds_hold_in_every_piece(name):
    assert audit_pieces(rules_for(name), EVERY_BINADE) >= 2 * len(EVERY_BINADE)


@pytest.mark.slow
@pytest.mark.parametrize("name", NEAR_TIES)
def test_results_on_or_beside_the_right_one_are_decided_without_the_judge(name):
    mode = MODES[NEAR_TIES.index(name) % 4]
    assert len(undecided_inputs(rules_for(name, mode), EVERY_BINADE, 256)) <= 4


@pytest.mark.parametrize("name", ["j0", "j1", "y0", "y1", "lgamma"])
def test_formulas_hold_beside_zeros(name):
    function = OUTPUTS[name]
    starts = [-2.4, -2.7, -3.1, -3.9, -4.001, -5.0001] if name == "lgamma" else [32.5, 60.0, 1e3, 1e5]
    beside = []
    for start in starts:
        low, high = F32.encode(start), F32.encode(start + (-0.09 if start < 0 else 3.1))

        def positive(bits):
            return approximate(function, [F32.decode(bits)], 64) > 0

        assert positive(low) != positive(high)
        while high - low > 1:
            middle = (low + high) // 2
            low, high = (middle, high) if positive(middle) == positive(low) else (low, middle)
        beside += [low, high]
    assert audit_pieces(rules_for(name), [], beside) == len(beside)


def test_digamma_holds_beside_its_zeros_and_poles_with_no_gap():
    beside = []
    for pole in (-1, -2, -7, -1000, -(2**20)):
        low, high = F32.encode(pole) + 1, F32.encode(pole - 1) - 1
        while high - low > 1:
            middle = (low + high) // 2
            low, high = (middle, high) if mpmath.psi(0, 1 - F32.decode(middle)) > cot(middle) else (low, middle)
        beside += [low, high, *(F32.encode(pole) + step for step in (-1, 0, 1)), F32.encode(pole - 0.5)]
    rules, binades = rules_for("digamma"), [256 + F32.bias + exponent for exponent in (-2, -1, 0, 9, 22, 23, 90)]
    assert audit_pieces(rules, [], beside) == len(set(beside))
    assert audit_pieces(rules, binades) >= 2 * len(binades)
    assert len(undecided_inputs(rules, binades, 256)) <= 4


@pytest.mark.parametrize("order", [1, 2, HIGHEST_ORDER])
def test_polygamma_holds_beside_its_poles_with_no_gap(order):
    rules = rules_for(Variation("polygamma", (f"n={order}",)))
    assert formula_for(rules.real_output) == ReflectedPolygamma(order)
    places = (-0.5, -1, -1.5, -2, -7.5, -1000, -(2**20) - 0.5, -(2**22) - 0.5, -(2**23))
    beside = [F32.encode(x) + step for x in places for step in (-1, 0, 1)]
    binades = [256 + F32.bias + exponent for exponent in (-1, 0, 9, 22, 23)]
    assert audit_pieces(rules, [], beside) == len(beside)
    assert audit_pieces(rules, binades) >= 2 * len(binades)
    assert len(undecided_inputs(rules, binades, 256)) <= 4


def cot(bits):
    return mpmath.pi * mpmath.cospi(F32.decode(bits)) / mpmath.sinpi(F32.decode(bits))


def test_only_the_very_expression_of_digamma_gets_its_formula():
    assert formula_for(rules_for("digamma").real_output) == ReflectedPolygamma(0)
    assert isinstance(formula_for(replace(output_of("digamma(x) + 1"), name="digamma")), Quadratic)


@pytest.mark.parametrize(("name", "x"), [("celu", -40.0), ("logsigmoid", -40.0), ("tanhshrink", 20.0)])
def test_a_quick_table_outlasts_a_steep_start(name, x):
    found = tabulate(fitter_for(rules_for(name).real_output), F32.encode(x) >> 23, QUICK_ATTEMPTS)
    assert all(piece.kind >= evaluators.POLYNOMIAL for piece in found)


def test_a_quick_table_is_given_up_early_where_it_cannot_be_finished():
    whole, tried = Span(F32.encode(1.0), 1 << 23), []

    def make(span):
        tried.append(span)
        return [Piece(span.first, evaluators.POLYNOMIAL, {})] if span.size <= 1 << 14 else None

    assert bisect(whole, make, QUICK_ATTEMPTS)[-1].kind == evaluators.COMPOSED and len(tried) < QUICK_ATTEMPTS / 2
    assert len(bisect(whole, make)) == 512


def test_a_residual_that_cancels_deeply_beside_a_quadratic_leaves_no_gap():
    found = tabulate(fitter_for(output_of("expint(2.5, x)")), 30, QUICK_ATTEMPTS)
    assert {piece.kind for piece in found} == {evaluators.FORMULA}


@pytest.mark.parametrize("order", [2, 4, 32])
def test_an_exponential_integral_has_one_piece_to_a_binade_near_zero(order):
    rules = rules_for(Variation("expn", (f"n={order}",)))
    assert [len(tabulate(fitter_for(rules.real_output), binade, QUICK_ATTEMPTS)) for binade in (1, 30)] == [1, 1]
    assert audit_pieces(rules, [1, 30, 70, 100, 124, 125]) >= 12


def test_a_quick_table_leaves_a_binade_of_poles_to_a_longer_one():
    tables, binade = screen_for(Rules(reference_of("psi(1, x)"), (F32,), F32)), F32.encode(-2.0) >> 23
    assert tables._table_for(binade, 1)[:, 1].tolist() == [evaluators.COMPOSED] * 2
    assert evaluators.COMPOSED not in tables._table_for(binade, BINADE)[:, 1]


def test_a_piece_of_few_inputs_is_as_tight_as_any():
    for piece in tabulate(fitter_for(OUTPUTS["sqrt"]), 0):
        if piece.kind == evaluators.POLYNOMIAL:
            assert piece.row[evaluators.BOUND] < piece.row[evaluators.COEFFICIENTS] * 2.0**-45


def test_the_audit_notices_a_wrong_table(monkeypatch):
    load = Tables._load

    def spoiled(*arguments):
        table = load(*arguments).copy()
        table[:, 2 + evaluators.COEFFICIENTS] *= 1 + 2.0**-46
        return table

    monkeypatch.setattr(Tables, "_load", spoiled)
    with pytest.raises(InternalError, match="outside its bound"):
        audit_pieces(rules_for("exp"), [127])


@pytest.mark.parametrize("name", ["exp", "log", "erf", "lgamma", "j0"])
@pytest.mark.parametrize("column", [0, 1, 5, 10])
def test_the_proof_rejects_a_corrupted_piece(name, column):
    function = OUTPUTS[name]
    piece, following = tabulate(fitter_for(function), 128)[:2]
    span = Span(piece.first, following.first - piece.first)
    coefficients = [piece.row[each] for each in range(evaluators.COEFFICIENTS, evaluators.SPARE)]
    with working(224, 52):
        series = Proved(function, span.interval).series(value_itself, 60)
        assert error_bound(series, coefficients) <= piece.row[evaluators.BOUND] * (1 + 2.0**-10)
        coefficients[column] += 3 * piece.row[evaluators.BOUND] * 2 ** max(column - 1, 0)
        assert error_bound(series, coefficients) > piece.row[evaluators.BOUND]


def test_each_binade_is_in_one_group_and_gets_its_own_part_of_that_table():
    groups = {proved_together(binade) for binade in EVERY_BINADE}
    assert sorted(binade for group in groups for binade in group) == list(EVERY_BINADE)
    tables = Tables(rules_for("log").real_output, F32, Fallback(), None, False)
    for binade in (0, 1, 14, 15, 110, 111, 142, 143, 254, 255, 257, 510):
        firsts = tables.table(binade)[:, 0]
        assert firsts[0] == binade << 23 and firsts[-1] < binade + 1 << 23


@pytest.mark.parametrize(("name", "x"), [("dawsn", 40.0), ("dawsn", 900.0), ("expi", 300.0), ("log_ndtr", -200.0)])
def test_a_far_range_needs_few_pieces_and_has_no_gap(name, x):
    rules, binade = Rules(name, (F32,), F32), F32.encode(x) >> 23
    found = tabulate(fitter_for(rules.real_output), binade, attempts=16)
    assert all(piece.kind >= evaluators.POLYNOMIAL for piece in found)
    assert audit_pieces(rules, [binade]) >= 2 * len(found)
