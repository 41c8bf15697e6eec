"""The tables' bounds hold in every piece, and they leave the judge next to nothing."""

import random
from fractions import Fraction

import numpy as np
import pytest
from catalogue import OUTPUTS
from second_opinion import DEFINITIONS, MODES
from table_checks import audit_pieces, undecided_inputs

from ulpcheck.judge.by_mpmath import approximate
from ulpcheck.judge.rules import Rules
from ulpcheck.numbers.formats import F32
from ulpcheck.screens.float32 import evaluators
from ulpcheck.screens.float32.fit import fit, sample_points
from ulpcheck.screens.float32.tables import Tables
from ulpcheck.support.errors import InternalError

EVERY_BINADE = range(512)
# One function for each kind of anchor and formula. Each needs kernels of its own, which take long to compile.
NEAR_TIES = ("cos", "mish", "tanh", "sqrt", "exp", "tanpi", "tgamma", "j1", "cbrt", "lgamma", "softplus", "erfc")
SOME_BINADES = [sign | field for sign in (0, 256) for field in (1, 100, 114, 126, 127, 130, 132, 140, 150, 254, 255)]


def rules_for(name, rounding="nearest"):
    return Rules(name, (F32,), F32, rounding)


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


def test_the_audit_notices_a_wrong_table(monkeypatch):
    load = Tables._load

    def spoiled(*arguments):
        table = load(*arguments).copy()
        table[:, 2 + evaluators.COEFFICIENTS] *= 1 + 2.0**-46
        return table

    monkeypatch.setattr(Tables, "_load", spoiled)
    with pytest.raises(InternalError, match="outside its bound"):
        audit_pieces(rules_for("exp"), [127])


@pytest.mark.parametrize("size", [32, 1 << 10, 1 << 23])
def test_a_fit_is_within_its_bound_everywhere(size):
    def exact(index):
        return 1 / (8 + Fraction(2 * index, size))

    fitted = fit(size, [exact(index) for index in sample_points(size)])
    indices = random.Random(size).sample(range(size), 32)
    values = np.polyval(fitted.coefficients[::-1], np.array(indices) * 2 / size - 1)
    assert max(abs(Fraction(value) - exact(index)) for index, value in zip(indices, values, strict=True)) < fitted.bound
    assert fitted.bound < 2.0**-42


def test_a_fit_is_checked_at_the_extra_inputs_given():
    values = [Fraction(1)] * len(sample_points(1024))
    assert fit(1024, values).bound < 2.0**-50
    assert fit(1024, [*values, 1.001], extra_checks=[77]).bound > 0.001
