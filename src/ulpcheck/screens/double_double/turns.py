"""Angles as fractions of a turn: reduction from any float64, and the sine and cosine."""

from dataclasses import dataclass
from fractions import Fraction
from functools import cache
from math import factorial, ldexp

import numpy as np
from numpy.typing import NDArray

from ulpcheck.functions.output import Real
from ulpcheck.kernels import ops
from ulpcheck.kernels.graph import Value, i32, u64
from ulpcheck.kernels.ops import fma
from ulpcheck.screens.double_double.arithmetic import (
    DoubleDouble,
    exact_product,
    exact_sum,
    is_whole,
    ordered_sum,
    precise,
    series,
)
from ulpcheck.screens.double_double.primitives import TERMS, look_up
from ulpcheck.screens.float32.evaluators import ROUNDER

STEPS = 512  # In a full turn.
_FIRST_FIELD = 1023 - 64  # Smaller arguments are not reduced here.
_FRACTION_BITS = 300


def _sine_entry(index: int) -> Real:
    return precise.sinpi(precise.mpf(2 * index) / STEPS)


@cache
def _turns_per_ulp() -> list[NDArray[np.float64]]:
    """For each exponent field, ulp / 2 pi modulo 1 in four parts. The first two are multiples of 2^-52 and 2^-104."""
    scale = 1100 + _FRACTION_BITS
    context = precise.clone()
    context.prec = scale + 20
    inverse = int(context.ldexp(1 / (2 * context.pi), scale))
    table = np.zeros((4, 2048))
    for field in range(_FIRST_FIELD, 2047):
        rest = inverse >> (1100 + 1075 - field)
        for place, bits in enumerate((0, 52, 104)):
            drop = _FRACTION_BITS - bits
            rounded = (rest + (1 << (drop - 1))) >> drop
            rest -= rounded << drop
            if bits:
                table[place - 1, field] = ldexp(rounded, -bits)
        table[2:, field] = [ldexp(each, -_FRACTION_BITS) for each in (float(rest), float(rest - int(float(rest))))]
    return list(table)


@dataclass(frozen=True)
class Angle:
    """A whole number of steps, and a rest in radians of at most half a step."""

    steps: Value
    rest: DoubleDouble

    @staticmethod
    def of_turns(head: Value, tail: DoubleDouble | None = None) -> "Angle":
        """From head + tail turns, where the tail is under 2^-50."""
        steps = ops.rint(head * STEPS)
        rest = fma(steps, -1 / STEPS, head)
        turn = DoubleDouble.constant(2 * precise.pi)
        if tail is None:
            return Angle(steps, turn * rest)
        total = exact_sum(rest, tail.high)
        return Angle(steps, turn * ordered_sum(total.high, total.low + tail.low))

    @staticmethod
    def of_radians(x: Value) -> "Angle":
        """Of |x|, which must be 2^-64 or more. The rest is good to 2^-101 of itself plus 2^-151."""
        field = ((ops.high_word(x) >> 20) & 0x7FF).view(i32)
        whole = ((x.view(u64) & ((1 << 52) - 1)) | (1075 << 52)).view(x.type)
        first, second, third, fourth = (ops.lookup(column, field) for column in _turns_per_ulp())
        # All exact: each is a multiple of 2^-52 under 2, or of 2^-104 under 2^-51.
        coarse = fma(whole, first, -ops.rint(whole * first))
        carried = fma(whole, second, ROUNDER * 2.0**-51) - ROUNDER * 2.0**-51
        left, fine = fma(whole, second, -carried), exact_product(whole, third)
        tail = exact_sum(left, fine.high)
        return Angle.of_turns(coarse + carried, DoubleDouble(tail.high, tail.low + fma(whole, fourth, fine.low)))

    def turned(self, turns: float) -> "Angle":
        return Angle(self.steps + turns * STEPS, self.rest)

    def plus(self, radians: DoubleDouble) -> "Angle":
        """Adds a small angle, with an error of 2^-100 of that angle and of the rest."""
        total = self.rest + radians
        steps = ops.rint(total.high * float(STEPS / (2 * precise.pi)))
        return Angle(self.steps + steps, total - DoubleDouble.constant(2 * precise.pi / STEPS) * steps)

    def is_beside(self, period: float, phase: float = 0.0) -> Value:
        """Whether the whole steps make `phase` turns, modulo `period`."""
        return is_whole((self.steps - phase * STEPS) * (1 / (period * STEPS)))

    def sine(self) -> DoubleDouble:
        """To 2^-92 of itself. Little cancels, since the table's entry is 0 or at least twice the rest."""
        square, radius = self.rest * self.rest, 2**-14.6
        sine = self.rest * series(square, (Fraction((-1) ** n, factorial(2 * n + 1)) for n in TERMS), radius)
        cosine = series(square, (Fraction((-1) ** n, factorial(2 * n)) for n in TERMS), radius)
        height, slope = (look_up(_sine_entry, STEPS, steps) for steps in (self.steps, self.turned(0.25).steps))
        return height * cosine + slope * sine
