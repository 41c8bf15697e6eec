"""Functions with no double-double formula: the ranges that get a fitted model, and how other inputs are computed.

Those come from the model by symmetry or reflection, or from a series.
"""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from fractions import Fraction
from functools import partial
from itertools import pairwise
from typing import NamedTuple

from ulpcheck.functions.output import INF, NAN, RealOutput
from ulpcheck.kernels import ops
from ulpcheck.kernels.graph import Value, f64
from ulpcheck.kernels.ops import fma
from ulpcheck.kernels.values import split
from ulpcheck.screens.double_double.arithmetic import DoubleDouble, exact_sum, is_whole, precise, series
from ulpcheck.screens.double_double.elementary import half_turns, with_even_exponent
from ulpcheck.screens.double_double.enclose import (
    ERROR,
    TINY,
    SeriesAtZero,
    amended,
    around,
    either,
    exactly,
    signed,
    unless,
)
from ulpcheck.screens.double_double.primitives import TERMS, log
from ulpcheck.screens.double_double.turns import Angle
from ulpcheck.screens.evaluator import Enclosure
from ulpcheck.screens.float32.evaluators import power_of_two

_LEAST = math.ulp(0.0)
_ASYMPTOTIC_FROM = 64.0  # From here on, the asymptotic series of the Bessel functions reach 2^-97 before they diverge.
_LAST_POLE = 14  # Beyond it, a zero of lgamma lies within a thousand floats of the pole.
_EULER = 0.5772156649015329


class ModelledRange(NamedTuple):
    """The inputs from `near` up to `far`, which have one sign and grow in size."""

    near: float
    far: float
    mirrored: bool = False  # Served by the model of the first range, at -x.


FormulaOnModel = Callable[
    [Value, Value, Callable[[], Enclosure]], Enclosure
]  # From x, whether mirrored, and the model.


@dataclass(frozen=True)
class Modelling:
    """The ranges of a function that are modelled, and the formula that gives its value from the model."""

    ranges: Callable[[], list[ModelledRange]]
    formula: FormulaOnModel = lambda x, mirrored, model: model()


def _symmetric(far: float) -> Callable[[], list[ModelledRange]]:
    return lambda: [ModelledRange(_LEAST, far), ModelledRange(-_LEAST, -far, mirrored=True)]


def _odd(x: Value, mirrored: Value, model: Callable[[], Enclosure]) -> Enclosure:
    return signed(model(), x)


def _asymptotic_series(order: int) -> tuple[list[Fraction], list[Fraction]]:
    """In powers of 1 / x^2: the squared modulus times pi x / 2, and x times the phase's lead. DLMF 10.18.17 and .8."""
    modulus = [Fraction(1)]
    for k in TERMS[1:]:
        modulus.append(modulus[-1] * (2 * k - 1) * (4 * order**2 - (2 * k - 1) ** 2) / (8 * k))
    speed = [Fraction(1)]  # The phase's derivative, which is the inverse of that modulus.
    for k in TERMS[1:]:
        speed.append(-sum((modulus[j] * speed[k - j] for j in range(1, k + 1)), Fraction(0)))
    return modulus, [speed[k] / (1 - 2 * k) for k in TERMS[1:]]


def _asymptotic(order: int, eighths: int, x: Value) -> Enclosure:
    """modulus * sin(|x| + eighths of a turn + lead)."""
    inverse = DoubleDouble.of(1.0) / DoubleDouble.of(ops.minimum(abs(x), 2.0**200))
    modulus, lead = (series(inverse * inverse, each, _ASYMPTOTIC_FROM**-2) for each in _asymptotic_series(order))
    lead, reduced = lead * inverse, Angle.of_radians(x)
    mantissa, half = with_even_exponent(*split(x))
    height = (modulus * DoubleDouble.constant(2 / precise.pi) / DoubleDouble.of(mantissa)).sqrt()
    value = height * reduced.turned(eighths / 8).plus(lead).sine()
    # Beside a zero the phase's absolute error is what counts. The height is under 1.
    phase_error = fma(abs(lead.high), 2.0**-94, fma(abs(reduced.rest.high), 2.0**-99, 2.0**-150))
    return Enclosure(value.high, value.low, fma(abs(value.high), ERROR, phase_error), -half)


def _bessel(order: int, eighths: int, x: Value, mirrored: Value, model: Callable[[], Enclosure]) -> Enclosure:
    value = either(abs(x) < _ASYMPTOTIC_FROM, model, lambda: _asymptotic(order, eighths, x))
    return signed(value, x) if order else value


def _gamma(x: Value, mirrored: Value, model: Callable[[], Enclosure]) -> Enclosure:
    def reflected(opposite: Enclosure) -> Enclosure:
        divisor = half_turns(x).sine() * x * exact_sum(opposite.anchor, opposite.residual)
        error = fma(opposite.bound / abs(opposite.anchor), 1.001, ERROR)
        return unless(
            around(DoubleDouble.constant(precise.pi) / divisor, -_shift(opposite), error), is_whole(x), exactly(NAN)
        )

    def ordinary(x: Value) -> Enclosure:
        value = model()
        return amended(value, (mirrored, lambda: reflected(value)))

    return SeriesAtZero(-1, 1, -_EULER, _EULER**2 / 2 + math.pi**2 / 12).before(ordinary)(x)


def _log_gamma(x: Value, mirrored: Value, model: Callable[[], Enclosure]) -> Enclosure:
    opposite = model()

    def reflected() -> Enclosure:
        scale = power_of_two(ops.clamp(_shift(opposite), -200.0, 200.0))
        first = log(DoubleDouble.constant(precise.pi) / abs(half_turns(x).sine() * x))
        second = exact_sum(opposite.anchor, opposite.residual).scaled(scale)
        value, rounding = first - second, (abs(first.high) + abs(second.high) + 1) * 2.0**-91
        enclosure = Enclosure(value.high, value.low, fma(opposite.bound, scale, rounding))
        return unless(enclosure, is_whole(x), exactly(INF))

    return amended(opposite, (mirrored, reflected))


def _shift(enclosure: Enclosure) -> Value:
    return f64(0.0) if enclosure.shift is None else enclosure.shift


def _beside_log_gamma_zeros() -> Iterator[float]:
    """The ends of an interval around each negative zero, where the reflection would cancel, in order of size."""
    for pole in range(-2, -_LAST_POLE - 1, -1):
        for side in (1, -1) if pole < -2 else (-1,):
            distance = 0.5
            while math.lgamma(pole + side * distance) < 0:
                distance *= 0.9375
            yield from sorted((pole + side * distance * share for share in (0.8, 1.25)), reverse=True)


def _gamma_ranges(least: float, patches: Callable[[], Iterator[float]] = lambda: iter(())) -> list[ModelledRange]:
    edges = pairwise([-least, -0.5, *patches(), -INF])
    return [
        ModelledRange(least, INF),
        *(ModelledRange(near, far, mirrored=bool(place % 2)) for place, (near, far) in enumerate(edges)),
    ]


_MODELLING = {
    "erfinv": Modelling(_symmetric(1.0), _odd),
    "tgamma": Modelling(partial(_gamma_ranges, TINY), _gamma),
    "lgamma": Modelling(partial(_gamma_ranges, _LEAST, _beside_log_gamma_zeros), _log_gamma),
    "j0": Modelling(_symmetric(_ASYMPTOTIC_FROM), partial(_bessel, 0, 1)),
    "j1": Modelling(_symmetric(_ASYMPTOTIC_FROM), partial(_bessel, 1, -1)),
    "y0": Modelling(lambda: [ModelledRange(_LEAST, _ASYMPTOTIC_FROM)], partial(_bessel, 0, -1)),
    "y1": Modelling(lambda: [ModelledRange(_LEAST, _ASYMPTOTIC_FROM)], partial(_bessel, 1, -3)),
}
_BY_PARITY = {
    0: Modelling(lambda: [ModelledRange(_LEAST, INF), ModelledRange(-_LEAST, -INF)]),
    1: Modelling(_symmetric(INF)),
    -1: Modelling(_symmetric(INF), _odd),
}
# These have no formula beside their model.
_WHOLLY_MODELLED = (
    "erf", "erfc", "normcdf", "cyl_bessel_i0", "cyl_bessel_i1",
    "sigmoid", "silu", "gelu", "gelu_tanh", "softplus", "mish",
)  # fmt: skip


def is_modelled(function: RealOutput) -> bool:
    return function.key in (*_MODELLING, *_WHOLLY_MODELLED)


def modelling_of(function: RealOutput) -> Modelling:
    return _MODELLING.get(function.key) or _BY_PARITY[function.parity]
