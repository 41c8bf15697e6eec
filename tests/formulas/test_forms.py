"""Every function that is traced has mpmath's value, at a point and throughout an interval."""

import math
import re
from fractions import Fraction

import mpmath
import pytest
from flint import arb, arb_poly, arb_series
from references import output_of

from ulpcheck.formulas.evaluation import _FAR, Evaluation, _dawson_far, _scaled_ei_far
from ulpcheck.formulas.expansion import Expansion, keeping
from ulpcheck.formulas.primitives import PRIMITIVES
from ulpcheck.formulas.series import Undecided, padded, working
from ulpcheck.formulas.tracing.elementary import ELEMENTARY
from ulpcheck.formulas.tracing.special import SPECIAL
from ulpcheck.judge.by_mpmath import approximate, top_precision
from ulpcheck.judge.exact_value import narrowing
from ulpcheck.numbers.formats import F32, F64
from ulpcheck.screens.fitting.interval import Interval, value_itself
from ulpcheck.screens.fitting.proved import Proved
from ulpcheck.screens.float32.pieces import Span

CALLS = [
    "root(x, 5)", "nthroot(x, 3)", "power(x, 2.5)", "power(1.5, x)", "power(x, x)", "hypot(x, 3)", "powm1(x, 3)",
    "log(x, 7)", "cos_sin(x)[1]", "cospi_sinpi(x)[0]", "atan2(x, -2)", "atan2(-2, x)", "fmod(x, 0.37)", "ldexp(x, -7)",
    "fadd(x, 1)", "fsub(1, x)", "fmul(x, x)", "fdiv(1, x)", "fsum([x, 1, x * x])", "fprod([x, 3, x])",
    "fdot([x, 2], [x, 3])", "polyval([1, -2, 3], x)", "re(log(x))", "npdf(x, 1, 2)", "ncdf(x, 1, 2)", "beta(x, 2.5)",
    "binomial(x, 3)", "rf(x, 2.5)", "ff(x, 2.5)", "psi(1, x)", "psi(4, x)", "polygamma(2, x)", "gammainc(2.5, x)",
    "gammainc(2.5, 0, abs(x), regularized=True)", "betainc(2, 3.5, 0, x / 64)", "polylog(2, x)", "polylog(3, -x * x)",
    "expint(1, x)", "expint(2, x)", "expint(7, x)",
    "besselj(2, x)", "besselj(0.5, x)", "bessely(0, x)", "bessely(1, x)", "bessely(3, x)",
    "besseli(1, x)", "besseli(-1.5, x)", "besselk(0, x)", "besselk(1, x)", "besselk(1.5, x)",
    "hyp0f1(1.5, x)", "hyp1f1(0.5, 2, x)",
    "hyp2f1(1, 0.5, 2.25, x / 64)", "hyperu(1.5, 2, abs(x))", "agm(x)",
    "agm(x, -x / 3 if x > 1 else x / 3)", "legendre(5, x)", "chebyt(4, x)",
    "chebyu(3, x)", "hermite(4, x)",
]  # fmt: skip
CALLS += ["polyval([1, -2, 3], x, asc=True)"] * (not mpmath.__version__.startswith("1.3"))
_WITH_PARAMETERS = {re.match(r"\w+", call)[0] for call in CALLS}
CALLS += [f"{name}(x)" for name in ELEMENTARY | SPECIAL if name not in _WITH_PARAMETERS and hasattr(mpmath, name)]
POINTS = [sign * F32.decode(F32.encode(x)) for x in (1e-5, 0.21, 0.6, 0.93, 1.7, 5.3, 23.4) for sign in (1, -1)]


def close(value, due):
    return abs(Fraction(value) - Fraction(due)) <= abs(Fraction(due)) / 2**90


@pytest.mark.thorough
@pytest.mark.parametrize("call", CALLS)
def test_a_form_has_mpmaths_value_at_points_and_over_intervals(call):
    function, covered = output_of(call), 0
    assert not [node.detail for node in function.expression.walk() if node.op == "untraced"]
    for x in POINTS:
        due = approximate(function, [x], 200)
        intervals = narrowing(function, [x], top_precision())
        value, _, caveat = next(
            each for each in intervals if each.radius * 2**100 <= abs(each.middle) or not each.radius
        )
        if due != due:
            assert value != value, x
            continue
        assert close(value, due) and not caveat, x
        span = Span(F32.encode(x) & -(1 << 17), 1 << 17)
        with working(224, 19):
            try:
                local = Proved(function, span.interval)
                series = arb_poly([0] if local.special == 0 else local.series(value_itself, 100))
            except Undecided:
                continue
            for index in (0, 77777, span.size - 1):
                y = Fraction(approximate(function, [span.value(index)], 200))
                ball = series(span.interval.position(span.value(index)))
                assert (ball * arb(1, 2.0**-150)).overlaps(arb(y.numerator) / y.denominator), (x, index)
                covered += not y or ball.rel_accuracy_bits() > 50
    assert covered >= 6


@pytest.mark.parametrize(
    ("formula", "x", "side_of"),
    [
        ("tanh(x)", 1e30, (1, -1)),
        ("erf(x)", -1e30, (-1, 1)),
        ("2**x - 1", -1e30, (-1, 1)),
        ("log(1 + exp(x))", 2.0**100, (2**100, 1)),
        ("x * (1 + erf(x / sqrt(2))) / 2", -50.0, (0, -1)),
        ("x * (1 + erf(x / sqrt(2))) / 2", -1e30, (0, -1)),
        ("cos(x)", math.ulp(0.0), (1, -1)),
        ("1 - 1 / (1 + exp(-exp(x)))", 1e30, (0, 1)),
    ],
)
def test_a_tail_beyond_any_precision_has_its_side(formula, x, side_of):
    *_, (value, _, caveat) = narrowing(output_of(formula), [x], top_precision())
    anchor, side = side_of
    assert 0 < (value - anchor) * side < Fraction(1, 2**1000) and not caveat


_DAWSON = "sqrt(pi) / 2 * exp(-x * x) * erfi(x)"


@pytest.mark.parametrize("call", [_DAWSON, "exp(-x) * ei(x)", "exp(x * x / 2) * erfc(x / sqrt(2))"])
@pytest.mark.parametrize("x", [9.5, 37.0, 100.0, 250.0, 260.0, 600.0, 1e5, 3e12])
def test_a_scaled_form_is_tight_over_a_long_span_however_far_out(call, x):
    function, span = output_of(call), Span(F32.encode(x) & -(1 << 21), 1 << 21)
    with working(224, 52), keeping(3, 64):
        series = arb_poly(Proved(function, span.interval).series(value_itself, 60))
        for index in (0, 777777, span.size - 1):
            y = Fraction(approximate(function, [span.value(index)], 400))
            ball = series(span.interval.position(span.value(index)))
            assert ball.contains(arb(y.numerator) / y.denominator) and ball.rel_accuracy_bits() > 50, index


@pytest.mark.parametrize("x", [50_000, 2**20, 3 * 10**12])
@pytest.mark.parametrize(
    ("name", "parameters"),
    [
        *(("hyperu", pair) for pair in ((0.5, 1), (1.5, 3), (1, 1), (1, 4), (8, -8), (0.125, 8))),
        *(("besseli scaled", (order,)) for order in (0, 0.25, 0.5, 1, 2.5, 8)),
    ],
)
def test_a_confluent_far_form_holds_the_value(name, parameters, x):
    with working(900):
        parameters = list(map(arb, parameters))
        far = _FAR[name](Expansion.of(x), *parameters).plain().ball
        assert far.overlaps(PRIMITIVES[name](arb(x), *parameters)) and far.rel_accuracy_bits() > 110


@pytest.mark.parametrize(
    ("name", "parameters"), [("hyperu", (-0.5, 1)), ("hyperu", (1, 30)), ("besseli scaled", (-0.75,))]
)
def test_a_confluent_far_form_is_not_used_beyond_its_bound(name, parameters):
    with working(200):
        assert _FAR[name](Expansion.of(2**20), *map(arb, parameters)) is None


@pytest.mark.parametrize("name", ["dawson", "ei scaled"])
@pytest.mark.parametrize("low", [2.01, 3.0, 7.0, 20.0, 45.0, 1000.0])
@pytest.mark.parametrize("width", [1.0, 2.0**-45])
def test_coefficients_over_a_ball_hold_those_at_its_points(name, low, width):
    def coefficients(centre):
        return padded(PRIMITIVES[name].series(arb_series([centre, 1])), 60)

    with working(300, 60):
        points = [arb(low) * (1 + width * eighths / 8) for eighths in range(9)]
        over_ball = coefficients(points[0].union(points[-1]))
        assert all(all(map(arb.contains, over_ball, coefficients(x))) for x in points)


@pytest.mark.parametrize(("call", "form"), [(_DAWSON, _dawson_far), ("exp(-x) * ei(x)", _scaled_ei_far)])
@pytest.mark.parametrize("x", [32.5, 40.0, 300.0])
def test_an_asymptotic_form_holds_even_where_it_is_mostly_remainder(call, form, x):
    y = Fraction(approximate(output_of(call), [x], 400))
    with working(224), keeping(3, 8):
        ball = form(Expansion.of(x)).plain().ball
        assert ball.contains(arb(y.numerator) / y.denominator) and 20 < ball.rel_accuracy_bits() < 100


@pytest.mark.parametrize("call", [_DAWSON, "exp(-x) * ei(x)", "exp(x * x) * erfc(x)", "airyai(x) * exp(x**1.5 / 1.5)"])
@pytest.mark.parametrize("x", [31.5, 32.5, 300.0, 5700.0, 5900.0, 1e5])
def test_no_form_is_used_where_it_is_too_loose_for_float64(call, x):
    function = output_of(call)
    y = Fraction(approximate(function, [x], 400))
    with working(224), keeping(3, 64):
        ball = Evaluation([Expansion.of(x)]).real(function.expression).plain().ball
        assert ball.contains(arb(y.numerator) / y.denominator) and ball.rel_accuracy_bits() > 95


@pytest.mark.parametrize("exponent", [200, 600])
def test_a_function_of_a_vanishing_sum_keeps_its_sign_over_many_binades(exponent):
    interval = Interval.between(F64, F64.encode(2.0**exponent), F64.encode(2.0 ** (exponent + 64)))
    with working(224, 8), keeping(2, 64):
        extent = Proved(output_of("log1p(-erfc(x) / 2)"), interval).extent(value_itself)
    assert extent.sign == -1 and extent.most < -(2.0**100)
