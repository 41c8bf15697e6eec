"""Each operator is what its libraries compute, and each derivative is what mpmath finds by differences."""

import math
from fractions import Fraction
from importlib import import_module
from importlib.util import find_spec

import mpmath
import numpy as np
import pytest
from support import need

from ulpcheck.functions import FORMULAS, FUNCTIONS, OPERATORS
from ulpcheck.functions.output import RealOutput
from ulpcheck.functions.variation import function_defined_by, varied
from ulpcheck.judge.by_mpmath import top_precision
from ulpcheck.judge.exact_value import accurate, confirm
from ulpcheck.numbers.formats import F64
from ulpcheck.screens.float32 import evaluators
from ulpcheck.screens.float32.tabulate import fitter_for, tabulate
from ulpcheck.support.errors import UsageError
from ulpcheck.support.isolation import isolated
from ulpcheck.support.parameters import spell_parameters
from ulpcheck.targets.naming import implied_parameters, python_function
from ulpcheck.targets.python.binding import given_parameters, in_its_shape
from ulpcheck.targets.python.preload import prepare_for_cpu

MODULES = {
    "numpy": "numpy", "scipy.special": "numpy", "torch": "torch", "torch.special": "torch",
    "torch.nn.functional": "torch", "jax.nn": "jax", "jax.lax": "jax", "jax.numpy": "jax", "jax.scipy.special": "jax",
}  # fmt: skip
ORDINARY = (-7.3, -2.6, -0.9, -0.2, 0.3, 0.7, 1.4, 4.1, 23.2)
# With these, where a library's function takes them.
SETTINGS = {
    "leaky_relu": {"negative_slope": 0.2}, "elu": {"alpha": 1.7}, "celu": {"alpha": 0.6}, "prelu": {"weight": -0.4},
    "rrelu": {"lower": 0.1, "upper": 0.5}, "hardtanh": {"min_val": -0.3, "max_val": 2}, "hardshrink": {"lambd": 0.8},
    "softshrink": {"lambd": 0.25}, "threshold": {"threshold": 1, "value": 3.5}, "squareplus": {"b": 0.3},
    "softplus": {"beta": 2, "threshold": 5}, "gelu": {"approximate": "tanh"}, "gelu_tanh": {"approximate": False},
    "logit": {"eps": 0.35}, "polygamma": {"n": 2}, "multigammaln": {"p": 3}, "lerp": {"weight": 0.8},
    "addcmul": {"value": 0.3}, "addcdiv": {"value": -2}, "rsub": {"alpha": 3}, "add": {"alpha": 0.5},
    "sub": {"alpha": 0.5}, "pow": {"exponent": 2.5}, "integer_pow": {"y": -2}, "legendre_p": {"n": 8},
    "clamp": {"min": -2, "max": 0.5},
}  # fmt: skip
# Some library's own is good to only so much in float64.
ROUGH = {
    "polygamma": 1e-6,
    "airy_ai": 1e-5,
    "beta": 1e-7,
    "betaln": 1e-7,
    "hyp1f1": 1e-9,
    "hardsigmoid": 1e-7,
    "hardswish": 1e-7,
    "gammainc": 1e-8,
    "gammaincc": 1e-8,
}
TOP = top_precision(F64)


def cases_for(function):
    """Ordinary inputs, each argument in its usual range."""
    ranges = [*function.usual_ranges, *[None] * function.arity]

    def inside(x, place):
        low, high = (float.fromhex(end) if "0x" in end else float(end) for end in ranges[place] or ("-inf", "inf"))
        return x if low < x < high else low + (min(high, 5) - low) * (abs(x) % 1 * 0.9 + 0.05)

    return [
        [inside(ORDINARY[(at + 4 * place) % len(ORDINARY)], place) for place in range(function.arity)]
        for at in range(len(ORDINARY))
    ]


def disagreements(module, with_settings):
    prepare_for_cpu(wide=True)
    library, compared, wrong = MODULES[module], set(), []
    wrap = {"numpy": np.asarray, "torch": import_module(library).asarray if library == "torch" else None}.get(library)
    wrap = wrap or import_module("jax.numpy").asarray
    for name, found in vars(import_module(module)).items():
        named = python_function(module, name)
        if name.startswith("_") or isinstance(found, type) or not callable(found):
            continue
        if named not in (SETTINGS if with_settings else {*OPERATORS, "softplus", "gelu", "floor_mod", "heaviside"}):
            continue
        operator = FORMULAS.get(named)
        settings = SETTINGS[named] if with_settings else {**operator.needs, **operator.example} if operator else {}
        function = function_defined_by(
            varied(named, spell_parameters(settings), None, implied_parameters(module, named))
        )
        cases = cases_for(function)
        try:
            call, _ = given_parameters(in_its_shape(found, named, library), settings, named, name)
            with np.errstate(all="ignore"):
                theirs = np.asarray(call(*(wrap(np.array(column)) for column in zip(*cases, strict=True)))).tolist()
        except (UsageError, TypeError):
            assert with_settings, name  # This library's has no such parameter.
            continue
        compared.add(named)
        for case, their in zip(cases, theirs, strict=True):
            own = float(accurate(function.outputs[0], case, TOP, 60))
            if their != pytest.approx(own, rel=ROUGH.get(named, 1e-10), abs=1e-14, nan_ok=True):
                wrong.append((name, case, own, their))
    return compared, wrong


@pytest.mark.thorough
@pytest.mark.parametrize("with_settings", [False, True])
def test_every_definition_agrees_with_its_libraries_in_float64(with_settings):
    need(find_spec("torch") and find_spec("jax"), "PyTorch and JAX")
    found = isolated(
        "the libraries", lambda _: [disagreements(module, with_settings) for module in MODULES], fresh=True
    )
    assert [each for _, wrong in found for each in wrong] == []
    in_no_library = {"reglu", "swiglu", "geglu", "geglu_tanh"}
    assert set(SETTINGS if with_settings else OPERATORS) - in_no_library <= set().union(*(each for each, _ in found))


@pytest.mark.parametrize(
    ("gated", "activation"), [("reglu", "relu"), ("swiglu", "silu"), ("geglu", "gelu"), ("geglu_tanh", "gelu_tanh")]
)
def test_a_gated_form_is_its_activation_of_the_first_argument_times_the_second(gated, activation):
    for x in ORDINARY:
        product, alone = (FUNCTIONS[name].outputs[0] for name in (gated, activation))
        assert float(accurate(product, [x, -3.0], TOP, 60)) == pytest.approx(-3 * accurate(alone, [x], TOP, 60), 1e-15)


def differentiable():
    for name, function in FUNCTIONS.items():
        (output, *others), operator = function.outputs, FORMULAS.get(name)
        if isinstance(output, RealOutput) and not (others or function.complex_arguments):
            plain = bool(operator) or not (output.exactly or output.computed_as)
            if plain and all(each.name == "f32" for each in output.arguments):
                yield name, operator.needs if operator else {}
    yield from SETTINGS.items()


@pytest.mark.thorough
@pytest.mark.parametrize(("name", "settings"), list(differentiable()), ids=str)
def test_each_derivative_is_what_mpmath_finds(name, settings):
    parameters = spell_parameters(settings)
    function = function_defined_by(varied(name, parameters))
    (output,), compared = function.outputs, 0

    def value(*arguments):
        if output.exactly or output.special_values or output.computed_as:  # Its own definition takes only floats.
            return FORMULAS[name].formula(*arguments) if name in FORMULAS else output.define(*arguments)
        return output.define(*arguments)

    for place in range(function.arity):
        (slope,) = function_defined_by(varied(name, parameters, place + 1)).outputs
        for case in cases_for(function):
            exact, own = accurate(output, case, top_precision(), 60), accurate(slope, case, top_precision(), 80)
            if not isinstance(exact, Fraction) and not math.isfinite(exact):
                assert math.isnan(own), case
            elif not slope.latitude(*case):
                with mpmath.workprec(120):
                    assert float(value(*map(mpmath.mpf, case))) == pytest.approx(float(exact), rel=1e-14), case
                    due = mpmath.diff(value, case, [at == place for at in range(function.arity)])
                assert float(own) == pytest.approx(float(due), rel=1e-14, abs=1e-30), (place, case)
                compared += 1
    assert compared


EXTREME = (1e-40, 3e-10, 0.999999, 1.0, 2.0, 17.0, 88.5, 1e4, 16777216.0, 1e30)


@pytest.mark.slow
@pytest.mark.parametrize(("name", "settings"), list(differentiable()), ids=str)
def test_mpmath_confirms_each_value_and_derivative_at_every_size(name, settings):
    """As the audit of a run does. It raises where the two disagree."""
    parameters, values = spell_parameters(settings), [sign * x for x in EXTREME for sign in (1, -1)]
    function = function_defined_by(varied(name, parameters))
    cases = [
        [values[at * (1 + 6 * place) % len(values)] for place in range(function.arity)] for at in range(len(values))
    ]
    for gradient in range(name not in OPERATORS, function.arity + 1):
        (output,) = function_defined_by(varied(name, parameters, gradient or None)).outputs
        for case in cases_for(function)[:3] if function.usual_ranges else cases:
            assert confirm(output, case, top_precision()) is None


@pytest.mark.parametrize("exponent", [-126, -100, -70, -20, -2])
def test_the_sign_of_gamma_has_a_table_just_below_zero(exponent):
    """Without one, a default sample takes a minute."""
    (piece,) = tabulate(fitter_for(FUNCTIONS["gammasgn"].outputs[0]), 256 + 127 + exponent)
    assert (piece.kind, piece.row[evaluators.CONSTANT]) == (evaluators.ANCHORED, -1)


@pytest.mark.parametrize("binade", [1, 40, 256 + 20, 256 + 100])
def test_the_exponential_integral_has_tables_beside_zero(binade):
    pieces = tabulate(fitter_for(FUNCTIONS["expi"].outputs[0]), binade)
    assert {piece.kind for piece in pieces} == {evaluators.POLYNOMIAL}
