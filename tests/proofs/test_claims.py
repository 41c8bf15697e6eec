"""Every claim holds, and stops holding when the shipped code is made wrong."""

import inspect
import sys
import textwrap

import pytest

from proofs.__main__ import claims, main
from proofs.claims import forget
from proofs.polynomials import Unproved
from ulpcheck.screens.double_double import (
    arithmetic,
    elementary,
    enclose,
    higher,
    piece,
    primitives,
    several_arguments,
    turns,
)
from ulpcheck.screens.float32 import bessel_asymptotic, circular, evaluators, reflection
from ulpcheck.screens.tiles import cubic, model, rotation

CLAIMS = claims()


@pytest.mark.thorough
@pytest.mark.parametrize("name", CLAIMS)
def test_claim_holds(name):
    assert CLAIMS[name].check() <= 1


@pytest.fixture
def patch(monkeypatch):
    forget()
    yield monkeypatch
    forget()


def assert_refuted(name):
    with pytest.raises(Unproved):
        CLAIMS[name].check()


@pytest.mark.thorough
@pytest.mark.parametrize(
    ("name", "module", "constant", "wrong"),
    [
        ("circular.radians", circular, "RELATIVE_ERROR", 2.0**-50),
        ("circular.half_turns", circular, "RELATIVE_ERROR", 2.0**-51),
        ("bessel.asymptotic", bessel_asymptotic, "_LAG_ERROR", 2.0**-51),
        ("bessel.asymptotic", bessel_asymptotic, "_RELATIVE_ERROR", 2.0**-50),
        ("circular.reduction", bessel_asymptotic, "_FIRST_EXPONENT", 4),
        ("tiles.sine_rotation", rotation, "SINE_ERROR", 2.0**-47),
        ("tiles.tangent_rotation", rotation, "ANGLE_ERROR", 2.0**-49),
        ("tiles.cubic_in_lanes", model, "ROUNDING", 2.0**-24),
        ("reflection.gamma", reflection, "_SINE_ERROR", 2.0**-52),
        ("reflection.log_gamma", reflection, "_SINE_ERROR", 2.0**-52),
        ("reflection.polygamma", reflection, "_COTANGENT_ERROR", 2.0**-50),
        ("reflection.logarithm", reflection, "_ATANH_SERIES", reflection._ATANH_SERIES[:8]),
        ("reflection.vanished", reflection, "_VANISHED", -40.0),
        ("evaluators.power_series", evaluators, "_EXP2_SERIES", evaluators._EXP2_SERIES[:-1]),
        ("evaluators.anchored", evaluators, "EXP2_ERROR", 2.0**-47),
        ("evaluators.nudge", evaluators, "NUDGE_SHARE", 1 / 2),
        ("enclosures.near_anchor", enclose, "RESIDUAL_ERROR", 2.0**-51),
        ("roots.cube_root", enclose, "RESIDUAL_ERROR", 2.0**-52),
        ("several_arguments.hypot_of_near", several_arguments, "RESIDUAL_ERROR", 2.0**-53),
        ("several_arguments.fused", several_arguments, "RESIDUAL_ERROR", 2.0**-54),
        ("elementary.logarithms", elementary, "_LARGE", 2.0**30),
        ("higher.bessel", higher, "_ASYMPTOTIC_FROM", 40.0),
        ("higher.gamma_at_zero", higher, "_EULER", 0.57721566490153),
    ],
)
def test_a_wrong_constant_is_refuted(patch, name, module, constant, wrong):
    patch.setattr(module, constant, wrong)
    assert_refuted(name)


@pytest.mark.thorough
@pytest.mark.parametrize(
    ("name", "function", "right", "wrong"),
    [
        ("arithmetic.error_free_code", arithmetic.exact_sum, "(b - part)", "(b - total)"),
        ("primitives.exp", arithmetic.series, "(45, 97)", "(25, 97)"),
        ("circular.reduction", circular.reduce, "ops.fma(x, third,", "ops.fma(x, third * 0.5,"),
        ("circular.sine_series", circular.sine_of_half_turns, "range(11)", "range(9)"),
        ("circular.tangent_fraction", circular.tangent_of_quarter_turns, "-13860, 45", "-13860, 46"),
        ("circular.radians", circular.flip_if_odd, "_parity_sign(rounded)", "_parity_sign(rounded + 1)"),
        ("bessel.asymptotic", bessel_asymptotic._series, "slope[k] / (1 - 2 * k)", "slope[k] * (k != 5) / (1 - 2 * k)"),
        ("tiles.polynomial_to_cubic", cubic.of_polynomial, "comb(power, 4)", "comb(power, 4) / 2"),
        ("tiles.polynomial_to_cubic", cubic.of_polynomial, "2.0**-49", "2.0**-53"),
        ("tiles.cubic_in_lanes", cubic.CubicModel.expand, "5.01", "3.01"),
        ("tiles.cubic_in_lanes", cubic.CubicModel.expand, "bend * 1.2", "bend * 0.9"),
        ("tiles.cubic_in_its_binade", cubic.CubicModel.expand, "tilt * tilt, 1.02", "tilt * tilt, 0.9"),
        ("tiles.cubic_in_its_binade", cubic.CubicModel.expand, "fma(tilt, 1.02", "fma(tilt, 0.9"),
        ("tiles.sine_rotation", rotation.SineRotation.expand, "(cosine, -sine)", "(cosine, sine)"),
        ("reflection.log_gamma", reflection.ReflectedLogGamma.estimate, "+ abs(value)", "+ abs(value) * 0.5"),
        ("reflection.polygamma", reflection.ReflectedPolygamma.estimate, "2.0**-52", "2.0**-53"),
        ("reflection.polygamma", reflection.ReflectedPolygamma.estimate, "steep * tangent", "steep * -tangent"),
        ("primitives.logarithm", primitives._log_reduced, "fma(low, inverse, product.low)", "low * inverse"),
        ("primitives.logarithm_beside_one", primitives.log1p, "choose(head.high == 0, x, rest)", "rest"),
        ("primitives.arctangent", primitives.angle, "2**-15.9", "2**-17"),
        ("turns.of_radians", turns.Angle.of_radians, "fma(whole, fourth, fine.low)", "fine.low"),
        ("elementary.hyperbolic", elementary._tanh, "abs(x) > 20", "abs(x) > 15"),
        ("elementary.circular", elementary._sine_of, "-0.5 * rest", "0.5 * rest"),
        ("elementary.half_turns", elementary._tanpi, "(1.0, math.inf, -1.0,", "(1.0, math.inf, 1.0,"),
        ("roots.cube_root", elementary._cbrt, "(0.8,", "(0.9,"),
        ("roots.reciprocal_root", elementary._rsqrt, "2.0**-100", "2.0**-106"),
        ("several_arguments.hypot", several_arguments._hypot, "2.0**-30", "2.0**-20"),
        ("several_arguments.arctangent", several_arguments._atan2, "(-1 / 3)", "(-0.33333333333333)"),
        ("several_arguments.narrow", several_arguments._rough_hypot, "2.0**-51", "2.0**-52"),
        ("powers.power", several_arguments._positive_power, "2.0**-92, 2.0**-92", "2.0**-95, 2.0**-92"),
        ("powers.short_power", several_arguments._short_power, "& (product.low == 0)", ""),
        ("higher.bessel", higher._asymptotic, "2.0**-150", "2.0**-152"),
        ("higher.gamma", higher._gamma, "1.001", "0.999"),
        ("higher.log_gamma", higher._log_gamma, "2.0**-91", "2.0**-93"),
        ("piece.linear", piece._pivoted, "2.0**-100", "2.0**-106"),
        ("piece.exponential", piece.evaluate, "2.0**-91", "2.0**-94"),
        ("piece.anchor", piece._anchored, "2.0**70", "2.0**100"),
    ],
    ids=lambda each: getattr(each, "__name__", None),
)
def test_wrong_code_is_refuted(patch, name, function, right, wrong):
    """The function's code is swapped in place, so that every name for it sees the change."""
    real, scope = inspect.unwrap(function), {}
    source = textwrap.dedent(inspect.getsource(real))
    assert source.count(right) == 1
    exec(source.replace(right, wrong), dict(vars(sys.modules[real.__module__])), scope)
    patch.setattr(real, "__code__", inspect.unwrap(scope[real.__name__]).__code__)
    clear = getattr(function, "cache_clear", lambda: None)
    clear()
    try:
        assert_refuted(name)
    finally:
        clear()


@pytest.mark.thorough
@pytest.mark.parametrize(
    ("name", "entry", "size"),
    [
        ("primitives.exp", primitives._exp_entry, 256),
        ("primitives.logarithm", primitives._log_entry, 512),
        ("turns.sine", turns._sine_entry, 512),
    ],
)
def test_a_wrong_table_entry_is_refuted(patch, name, entry, size):
    real = primitives._table
    highs, lows = (column.copy() for column in real(entry, size))
    lows[200] += 2.0**-100
    patch.setattr(primitives, "_table", lambda *key: [highs, lows] if key == (entry, size) else real(*key))
    assert_refuted(name)


def test_the_program_prints_both_bounds(capsys):
    assert main(["evaluators.overflowing"]) == 0
    assert capsys.readouterr().out.splitlines()[1].split() == [
        "evaluators.overflowing",
        "2^-45.00",
        "2^-45.98",
        "Overflowing",
    ]


def test_the_program_fails_with_the_reason(patch, capsys):
    patch.setattr(circular, "RELATIVE_ERROR", 2.0**-52)
    assert main(["circular.radians"]) == 1
    assert "not shown: the error is within its bound" in capsys.readouterr().out


def test_the_program_refuses_an_unknown_claim(capsys):
    assert main(["circle"]) == 2
    assert "circle" in capsys.readouterr().err
