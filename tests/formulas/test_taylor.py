"""A series holds its function at every point of the piece, however short it is, and is then mostly remainder."""

import operator
from contextlib import suppress
from typing import Any, NamedTuple

import pytest
from flint import arb, arb_poly, arb_series, fmpq_poly
from hypothesis import given, settings
from hypothesis import strategies as st
from references import output_of

from ulpcheck.formulas.primitives import PRIMITIVES
from ulpcheck.formulas.series import UNIT, Undecided, working
from ulpcheck.formulas.taylor import Taylor
from ulpcheck.numbers.formats import F32
from ulpcheck.screens.fitting.interval import value_itself
from ulpcheck.screens.fitting.proved import Proved
from ulpcheck.screens.float32.pieces import LONG_SERIES, Span

PLACES = [arb(eighths) / 8 for eighths in range(-8, 9)]
ARITHMETIC = (operator.add, operator.mul, operator.truediv)
STEPS = [(name,) for name in ("exp", "expm1", "log", "log1p", "atan", "sin", "erf", "lgamma", "erfcx")]
STEPS += [("power", power) for power in (0.5, -0.5, -1, 2.5, -3)]


class Sampled(NamedTuple):
    taylor: Taylor
    values: list[Any]  # At `PLACES`.


def line(centre, radius):
    low, high = arb(centre) - radius, arb(centre) + radius
    course = fmpq_poly([low.fmpq(), (high - low).fmpq()])
    taylor = Taylor(low, high, lambda: arb_series([centre, radius]), course)
    return Sampled(taylor, [centre + radius * t for t in PLACES])


def jagged(size):
    """It has no series, and jumps from one end of its range to the other."""
    return Sampled(Taylor(1 + UNIT * size), [1 + arb(size) * (-1) ** place for place in range(len(PLACES))])


def built(tree):
    head, *rest = tree
    if head in (line, jagged):
        return head(*rest)
    operands = list(map(built, rest))
    if head in ARITHMETIC:
        return Sampled(head(*(each.taylor for each in operands)), list(map(head, *(each.values for each in operands))))
    (x,), primitive, parameters = operands, PRIMITIVES[head[0]], list(map(arb, head[1:]))
    return Sampled(x.taylor.apply(primitive, parameters), [primitive(value, *parameters) for value in x.values])


def assert_holds(tree, terms):
    with working(200, terms):
        taylor, values = built(tree)
        series, ball = arb_poly(taylor.series.coeffs()), taylor.tightened().ball
        for place, value in zip(PLACES, values, strict=True):
            assert series(place).overlaps(value) and ball.overlaps(value), place
        return series(PLACES[0]).rad() < ball.rad() / 2


@pytest.mark.parametrize("terms", [1, 2, 3, 6])
@pytest.mark.parametrize("radius", [0.125, -0.125, 0.5])
@pytest.mark.parametrize("step", [*STEPS, *ARITHMETIC[1:]], ids=str)
def test_each_step_holds_on_a_line_and_on_a_curve(step, radius, terms):
    straight = line, 2.0, radius
    square = operator.mul, straight, (line, 0.5, radius / 4)
    for x in (straight, square, (("power", -1), straight), (operator.mul, straight, (jagged, 2.0**-12))):
        says_more_than_its_range = assert_holds(
            (step, (("log",), straight), x)[:: 1 if step in ARITHMETIC else 2], terms
        )
        assert says_more_than_its_range or terms < 6 or radius == 0.5


LEAVES = st.tuples(
    st.just(line), st.sampled_from([-3.0, 0.75, 1.5, 4.0]), st.sampled_from([2.0**-6, -0.125, 0.25, 0.5])
)
TREES = st.recursive(
    LEAVES | st.tuples(st.just(jagged), st.sampled_from([2.0**-20, 2.0**-5])),
    lambda tree: st.tuples(st.sampled_from(STEPS), tree) | st.tuples(st.sampled_from(ARITHMETIC), tree, tree),
    max_leaves=4,
)


@settings(max_examples=600, deadline=None)
@given(TREES, st.sampled_from([1, 2, 3, 4, 8]))
def test_any_expression_holds(tree, terms):
    with suppress(Undecided):
        assert_holds(tree, terms)


@pytest.mark.parametrize(
    ("call", "x", "size"),
    [("1 / (x + sqrt(x * x + 4))", 4.0, 23), ("log(1 + x) / atan(x)", 8.0, 23), ("acos(x)", 0.625, 21)],
)
def test_one_series_is_tight_on_a_piece_as_long_as_its_distance_from_a_singularity(call, x, size):
    with working(224, LONG_SERIES):
        series = Proved(output_of(call), Span(F32.encode(x), 1 << size).interval).series(value_itself, 60)
        assert arb_poly(series)(arb(1)).rel_accuracy_bits() > 60
