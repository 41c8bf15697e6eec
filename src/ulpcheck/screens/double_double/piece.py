"""One piece of a function's piecewise model: its row of constants, and the lane program that evaluates it.

P is a polynomial in t = (v - CENTRE) * SCALE, where v is x, or log |x| in a piece that spans binades. BOUND bounds the
error of P.
"""

import math
from collections.abc import Sequence
from enum import IntEnum

from flint import arb

from ulpcheck.kernels import ops
from ulpcheck.kernels.graph import Value
from ulpcheck.kernels.ops import fma
from ulpcheck.kernels.program import Program
from ulpcheck.kernels.values import split
from ulpcheck.screens.double_double.arithmetic import (
    DoubleDouble,
    exact_product,
    exact_sum,
    is_whole,
)
from ulpcheck.screens.double_double.enclose import amended, around, beside, corrected, exactly, unless
from ulpcheck.screens.double_double.horner import Horner
from ulpcheck.screens.double_double.primitives import exp, log
from ulpcheck.screens.evaluator import Enclosure
from ulpcheck.screens.fitting.interval import Interval
from ulpcheck.screens.fitting.polynomial import distance, economised
from ulpcheck.screens.float32.evaluators import power_of_two


class PieceKind(IntEnum):
    CONSTANT = 0  # FACTOR: a zero, an infinity or NaN.
    PLAIN = 1  # P * 2^SHIFT.
    PIVOTED = 2  # (AT_PIVOT + t * P) * 2^SHIFT, which keeps its relative accuracy beside a zero.
    EXPONENTIAL = 3  # SIDE * e^P.
    # anchor * (1 + SIDE * e^P) * 2^SHIFT. The anchor is x * FACTOR / DIVISOR, or FACTOR if DIVISOR is 0.
    ANCHORED = 4
    COMPOSED = 5  # No piece will do, and the expression is followed in lanes.
    UNKNOWN = 6  # Left to the judge.


KIND, MIRRORED, LOGARITHMIC, CENTRE, SCALE, BOUND, SHIFT, SIDE, FACTOR, DIVISOR = range(10)
SAMPLED = DIVISOR + 1  # Not 0 in a piece whose bound is not proved.
AT_PIVOT = SAMPLED + 1  # The value at CENTRE: its high part, its low part and its bound.
POLYNOMIAL = Horner(terms=28, leading=16)
HIGHS = AT_PIVOT + 3
LOWS = HIGHS + POLYNOMIAL.terms
ROW_WIDTH = LOWS + POLYNOMIAL.leading


def scale_of(interval: Interval) -> float:
    """The power of two that keeps |t| <= 1."""
    return 2.0 ** -max(math.frexp(interval.radius)[1], -1022)


def polynomial_columns(interval: Interval, series: Sequence[arb]) -> dict[int, float]:
    """For a series in the interval's u. BOUND is proved from the very floats that are stored."""
    scale = scale_of(interval)
    stretch = arb(interval.radius) * scale  # t / u.
    powers = [stretch**power for power in range(POLYNOMIAL.terms)]
    in_t = [each / power for each, power in zip(economised(series, POLYNOMIAL.terms), powers, strict=True)]
    highs, lows, kept = POLYNOMIAL.stored(in_t)
    in_u = [each * power for each, power in zip(kept, powers, strict=True)]
    # log errs by under 2^-102 absolutely, and by 2^-102 of itself in adding the exponent's share and then the centre.
    t_error = (
        (abs(interval.centre) + interval.radius + 1) * 2.0**-100 / interval.radius if interval.logarithmic else 0.0
    )
    # What follows the polynomial is proved given this much to spare.
    sizes = [abs(float(each)) for each in in_u]
    bound = (distance(series, in_u) + POLYNOMIAL.rounding_error(sizes, t_error) + sum(sizes) * 2.0**-95) * (1 + 2.0**-5)
    columns = {LOGARITHMIC: interval.logarithmic, CENTRE: interval.centre, SCALE: scale, BOUND: bound}
    return columns | dict(enumerate(highs, HIGHS)) | dict(enumerate(lows, LOWS))


def _polynomial(program: Program, x: Value) -> DoubleDouble:
    row = program.row
    linear = exact_sum(x, -row(CENTRE))

    def logarithmic() -> tuple[Value, Value]:
        offset = log(x) - row(CENTRE)
        return offset.high, offset.low

    t = DoubleDouble(*ops.when(row(LOGARITHMIC) != 0, logarithmic, (linear.high, linear.low))).scaled(row(SCALE))
    return POLYNOMIAL.at(t, lambda power: row(HIGHS + power), lambda power: row(LOWS + power))


def _pivoted(program: Program, x: Value, slope: DoubleDouble) -> Enclosure:
    row = program.row
    t = (x - row(CENTRE)) * row(SCALE)  # Exact, within one binade.
    product = slope * t
    value = product + DoubleDouble(row(AT_PIVOT), row(AT_PIVOT + 1))
    rounding = fma(abs(product.high) + abs(row(AT_PIVOT)), 2.0**-100, row(AT_PIVOT + 2))
    return Enclosure(value.high, value.low, fma(abs(t), row(BOUND), rounding), row(SHIFT))


def _anchored(program: Program, x: Value, ratio: Value) -> Enclosure:
    row = program.row
    mantissa, exponent = split(x)
    constant = row(DIVISOR) == 0
    divisor = ops.where(constant, 1.0, row(DIVISOR))
    product = exact_product(ops.where(constant, 1.0, ops.copysign(mantissa, x)), row(FACTOR))
    quotient = product / DoubleDouble.of(divisor)
    # The low part is a multiple of 2^-53 / divisor, and the divisor has 12 bits. If it is this short, it is exact.
    exact = is_whole(quotient.low * 2.0**70)
    shift = row(SHIFT) + ops.where(constant, 0.0, exponent)
    on_anchor = corrected(quotient, shift)
    on_anchor = on_anchor._replace(bound=ops.where(exact, 0.0, on_anchor.bound))
    return unless(beside(quotient, ratio, shift, exact), row(SIDE) == 0, on_anchor)


def evaluate(program: Program, argument: Value) -> Enclosure:
    """The model's value at the argument, or at its negative in a mirrored piece."""
    row = program.row
    x = ops.where(row(MIRRORED) != 0, -argument, argument)
    polynomial = _polynomial(program, x)

    def exponential() -> Enclosure:
        factor, shift = exp(polynomial)
        factor = factor.scaled(row(SIDE))

        def anchored() -> Enclosure:
            return _anchored(program, x, (factor.high + factor.low) * power_of_two(ops.clamp(shift, -200.0, 0.0)))

        return amended(around(factor, shift, row(BOUND) + 2.0**-91), (row(KIND) == PieceKind.ANCHORED, anchored))

    return amended(
        Enclosure(polynomial.high, polynomial.low, row(BOUND), row(SHIFT)),
        (row(KIND) == PieceKind.PIVOTED, lambda: _pivoted(program, x, polynomial)),
        (row(KIND) >= PieceKind.EXPONENTIAL, exponential),
        (row(KIND) == PieceKind.CONSTANT, lambda: exactly(row(FACTOR))),
    )
