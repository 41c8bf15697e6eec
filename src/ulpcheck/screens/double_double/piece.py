"""One piece of a function's piecewise model: its row of constants, and the lane program that evaluates it.

P is a polynomial in t = (v - CENTRE) * SCALE, where v is x, or log |x| in a piece that spans binades. BOUND bounds the
error of P.
"""

from enum import IntEnum

from ulpcheck.kernels import ops
from ulpcheck.kernels.graph import Value
from ulpcheck.kernels.ops import fma
from ulpcheck.kernels.program import Program
from ulpcheck.screens.double_double.arithmetic import (
    DoubleDouble,
    exact_product,
    exact_sum,
    is_whole,
    ordered_sum,
    split,
)
from ulpcheck.screens.double_double.enclose import amended, around, beside, corrected, exactly, unless
from ulpcheck.screens.double_double.primitives import exp, log
from ulpcheck.screens.evaluator import Enclosure
from ulpcheck.screens.float32.evaluators import power_of_two


class PieceKind(IntEnum):
    CONSTANT = 0  # FACTOR: a zero, an infinity or NaN.
    PLAIN = 1  # P * 2^SHIFT.
    PIVOTED = 2  # (AT_PIVOT + (x - PIVOT) * P) * 2^SHIFT, which keeps its relative accuracy beside a zero.
    EXPONENTIAL = 3  # SIDE * e^P.
    # anchor * (1 + SIDE * e^P) * 2^SHIFT. The anchor is x * FACTOR / DIVISOR, or FACTOR if DIVISOR is 0.
    ANCHORED = 4
    UNKNOWN = 5  # Left to the judge.


KIND, MIRRORED, LOGARITHMIC, CENTRE, SCALE, BOUND, SHIFT, SIDE, FACTOR, DIVISOR, PIVOT, AT_PIVOT = range(12)
TERMS, LEADING_TERMS = 24, 12  # Only the leading coefficients are double-doubles.
HIGHS = AT_PIVOT + 2
LOWS = HIGHS + TERMS
ROW_WIDTH = LOWS + LEADING_TERMS


def _polynomial(program: Program, x: Value) -> DoubleDouble:
    row = program.row
    linear = exact_sum(x, -row(CENTRE))

    def logarithmic() -> tuple[Value, Value]:
        offset = log(x) - row(CENTRE)
        return offset.high, offset.low

    t = DoubleDouble(*ops.when(row(LOGARITHMIC) != 0, logarithmic, (linear.high, linear.low))).scaled(row(SCALE))
    total = DoubleDouble.of(ops.polynomial(t.high, [row(HIGHS + power) for power in range(LEADING_TERMS, TERMS)]))
    for power in reversed(range(LEADING_TERMS)):
        product = total * t
        step = exact_sum(product.high, row(HIGHS + power))
        total = DoubleDouble(step.high, product.low + (step.low + row(LOWS + power)))
    return ordered_sum(total.high, total.low)


def _pivoted(program: Program, x: Value, slope: DoubleDouble) -> Enclosure:
    row = program.row
    distance = (x - row(PIVOT)) * row(SCALE)  # Exact, within one binade.
    value = slope * distance + DoubleDouble(row(AT_PIVOT), row(AT_PIVOT + 1))
    return Enclosure(value.high, value.low, fma(abs(distance), row(BOUND), abs(row(AT_PIVOT)) * 2.0**-102), row(SHIFT))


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
