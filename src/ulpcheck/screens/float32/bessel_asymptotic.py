"""A formula for the Bessel functions at large x, as a modulus times the sine of a phase (DLMF 10.18)."""

from collections.abc import Sequence
from dataclasses import dataclass
from fractions import Fraction
from functools import cache

from ulpcheck.kernels import ops
from ulpcheck.kernels.graph import Value
from ulpcheck.kernels.program import Program
from ulpcheck.numbers.formats import F32
from ulpcheck.screens.evaluator import Estimate, Evaluator
from ulpcheck.screens.float32 import evaluators
from ulpcheck.screens.float32.circular import flip_if_odd, pi, reduce, sine_of_half_turns, turn_factor
from ulpcheck.screens.float32.pieces import BINADE, Piece

_FIRST_EXPONENT = 5
_TERMS = 10  # From x = 32 on, the first term left out of either series is under 2^-58 of its sum.
# In units of 2^-53. The phase, in half turns, is fraction + lag. The fraction is rounded three times and the sum once;
# the lag takes 1 each from the reciprocal, the first coefficient, the last step and the product, and 0.1 from the rest.
# As |fraction| <= |phase| + |lag|, the phase is within 4 |phase| + 7.1 |lag|. The first share, times a condition number
# of at most 1, joins 11 from the sine, 3 from the modulus and 1 from the product. The second is multiplied by pi.
_RELATIVE_ERROR = 20 * 2.0**-53
_LAG_ERROR = 24 * 2.0**-53


@cache
def _series(order: int) -> tuple[list[float], list[float]]:
    """In powers of 1 / x^2: x times the squared modulus, and x times the phase's lag in half turns."""
    square = [Fraction(1)]
    for k in range(1, _TERMS + 1):
        square.append(square[-1] * Fraction((2 * k - 1) * (4 * order - (2 * k - 1) ** 2), 8 * k))
    # By the Wronskian, the phase's derivative is the reciprocal of that series.
    slope = [Fraction(1)]
    for k in range(1, _TERMS + 1):
        slope.append(-sum((square[j] * slope[k - j] for j in range(1, k + 1)), Fraction(0)))
    lag = [slope[k] / (1 - 2 * k) / pi() for k in range(1, _TERMS + 1)]
    return [float(2 * term / pi()) for term in square[:_TERMS]], list(map(float, lag))


@dataclass(frozen=True)
class BesselAsymptotic:
    """j0, j1, y0 or y1, from |x| = 32 up."""

    order: int
    second_kind: bool

    def pieces(self, binade: int) -> list[Piece] | None:
        field = binade if self.second_kind else binade & 0xFF
        if not F32.bias + _FIRST_EXPONENT <= field < 0xFF:
            return None
        return [Piece(binade * BINADE, evaluators.FORMULA, turn_factor(binade, Fraction(1)))]

    def evaluators(self) -> Sequence[Evaluator]:
        return [self]

    def estimate(self, program: Program, arguments: Sequence[Value]) -> Estimate:
        (x,) = arguments
        square_series, lag_series = _series(self.order)
        inverse = 1.0 / abs(x)
        modulus = ops.sqrt(inverse * ops.polynomial(inverse * inverse, square_series))
        lag = inverse * ops.polynomial(inverse * inverse, lag_series)
        rounded, fraction = reduce(program, abs(x), (self.order + self.second_kind) / 2 - 0.25)
        value = flip_if_odd(sine_of_half_turns(fraction + lag), rounded) * modulus
        if self.order and not self.second_kind:
            value *= ops.copysign(1.0, x)
        # The reduction's three parts leave out 2^-133, which counts here because the lag can cancel the fraction.
        return Estimate(value, ops.fma(abs(value), _RELATIVE_ERROR, modulus * ops.fma(abs(lag), _LAG_ERROR, 2.0**-128)))
