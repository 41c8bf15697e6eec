"""Encloses many undecided lanes at once with Arb, for the last tier to score."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from flint import arb
from numpy.typing import NDArray

from ulpcheck.formulas.balls import balls_of
from ulpcheck.formulas.series import working
from ulpcheck.functions.output import RealOutput
from ulpcheck.judge.exact_value import FIRST_PRECISION
from ulpcheck.kernels.graph import Value, f64
from ulpcheck.kernels.program import Program
from ulpcheck.screens.double_double.enclose import FAINT, ONE_SIDED
from ulpcheck.screens.evaluator import LARGEST_SHIFT, NO_ENCLOSURE, Enclosure, Estimate

_PRECISIONS = (FIRST_PRECISION, 512, 2560)  # The last holds the sum of any two float64 values.
_ACCURACY = 100


@dataclass(frozen=True)
class Given:
    """Reads each lane's enclosure from arrays."""

    registers: float = 2  # See `registers_for`.

    def estimate(self, program: Program, arguments: Sequence[Value]) -> Estimate:
        return Estimate(None, None, lambda: Enclosure(*(program.load(name, f64) for name in Enclosure._fields)))


def _enclosure(ball: arb) -> tuple[float, float, float, float] | None:
    """None if a narrower ball is needed: it is wide, or holds a float64 or the midpoint of two and is not exact."""
    accuracy = ball.rel_accuracy_bits()
    if accuracy < _ACCURACY:
        return None
    mantissa, exponent = map(int, ball.mid().man_exp())
    if not mantissa:
        return 0.0, 0.0, 0.0, 0.0
    # In units of 2^-bits, the midpoint is from 1 to 2 in size. The radius is under 2^(1 - accuracy).
    bits = max(length := mantissa.bit_length(), 129) - 1
    mantissa, shift = mantissa << bits + 1 - length, min(max(exponent + length - 1, -LARGEST_SHIFT), LARGEST_SHIFT)
    halves = (mantissa + (1 << bits - 54)) >> bits - 53
    offset, anchor = mantissa - (halves << bits - 53), math.ldexp(halves >> 1, -52)
    residual = math.ldexp(halves & 1, -53)
    if abs(offset).bit_length() > bits - 92:
        return anchor, residual + offset / (1 << bits), 2.0**-98, shift
    if ball.is_exact() and not offset:
        return anchor, residual, 0.0, shift
    if not offset or abs(offset).bit_length() < bits + 4 - accuracy:
        return None
    return anchor, residual + (FAINT if offset > 0 else -FAINT), FAINT * ONE_SIDED, shift


def enclosures(function: RealOutput, cases: Sequence[Sequence[float]]) -> dict[str, NDArray[np.float64]]:
    """The arrays that `Given` reads. Special values, and whatever has no ball, are left to the judge."""
    found = np.tile(NO_ENCLOSURE, (len(cases), 1))
    pending = np.arange(len(found))
    if function.in_catalogue:
        sees_zeros = bool(function.special_values)
        pending = pending[[(sees_zeros or all(case)) and function.prescribed(*case) is None for case in cases]]
    folded, negated = zip(*map(function.folded, cases), strict=True)
    for precision in _PRECISIONS:
        with working(precision):
            columns = [[folded[at][place] for at in pending.tolist()] for place in range(function.arity)]
            balls = balls_of(function.expression, columns)
        rows = list(map(_enclosure, balls))
        if settled := [at for at, row in enumerate(rows) if row]:
            found[pending[settled]] = [rows[at] for at in settled]
        pending = np.delete(pending, settled)
        if not len(pending):
            break
    found[np.array(negated, bool), :2] *= -1
    return dict(zip(Enclosure._fields, found.T.copy(), strict=True))
