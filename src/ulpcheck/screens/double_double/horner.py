"""Horner's rule to about 100 bits: how a polynomial is stored, how lanes evaluate it, and what that rounds away."""

import math
from collections.abc import Callable, Sequence
from itertools import zip_longest
from typing import NamedTuple

from flint import arb

from ulpcheck.kernels import ops
from ulpcheck.kernels.graph import Value
from ulpcheck.screens.double_double.arithmetic import DoubleDouble, exact_sum


class Horner(NamedTuple):
    terms: int
    leading: int  # Only so many coefficients are double-doubles.

    def stored(self, coefficients: Sequence[arb]) -> tuple[list[float], list[float], list[arb]]:
        """Their high parts, the leading ones' low parts, and what those add up to. No part is near the subnormals."""

        def part(value: arb) -> float:
            return float(value) if abs(value.mid()) > 2.0**-800 else 0.0

        highs = list(map(part, coefficients))
        lows = [part(each - high) for each, high in zip(coefficients[: self.leading], highs, strict=False)]
        return highs, lows, [arb(high) + low for high, low in zip_longest(highs, lows, fillvalue=0.0)]

    def at(self, t: DoubleDouble, high: Callable[[int], Value], low: Callable[[int], Value]) -> DoubleDouble:
        total = DoubleDouble.of(ops.polynomial(t.high, [high(power) for power in range(self.leading, self.terms)]))
        for power in reversed(range(self.leading)):
            product = total * t
            step = exact_sum(product.high, high(power))
            total = DoubleDouble(step.high, product.low + (step.low + low(power)))
        return exact_sum(total.high, total.low)

    def rounding_error(self, highs: Sequence[float], t_error: float = 0.0) -> float:
        """For |t| <= 1. An error in t moves each term by its power times that.

        Let S be the sum of the sizes of the terms taken so far, and u = 2^-53. A step in float64 rounds by u S and
        drops as much with the low part of t. Each of the n in double-double adds at most 4 u S to the low part, which
        so stays under 4 n u S. It rounds that three times, and drops its product with the low part of t: 16 n u^2 S.
        """
        each_step = (self.leading + 4) * 2.0**-102 + t_error
        return math.fsum(
            abs(high) * ((power + 1) * each_step + max(power - self.leading + 1, 0) * 2.0**-51)
            for power, high in enumerate(highs)
        )
