"""Ball arithmetic on lanes. Exact results stay exact, and a value a sliver from an exact one keeps its side."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

from flint import arb

from ulpcheck.formulas.series import log2_above
from ulpcheck.kernels import ops
from ulpcheck.kernels.graph import Operand, Value, boolean, f64, i32, u64, unify
from ulpcheck.kernels.ops import fma
from ulpcheck.kernels.values import split
from ulpcheck.screens.double_double.arithmetic import DoubleDouble, exact_product, exact_sum
from ulpcheck.screens.double_double.elementary import with_even_exponent
from ulpcheck.screens.float32.evaluators import power_of_two

FAR = 480  # In bits. No residual or bound is less than 2^-FAR unless it is 0, so no product of two underflows.
_FLOOR = 2.0**-FAR
_WIDEST = 2.0**-8  # Of a bound. It keeps the sign certain, and terms of second order under 2^-6 of the first.
_SECOND_ORDER = 1 + 2.0**-6
_ROUNDINGS = 2.0**-49  # Of the residuals that go into a product, quotient or root: at most 8 roundings of twice each.
_NOTHING = -(2.0**44)  # The shift of zero, and the depth of an exact value.
_LARGEST_SHIFT = 2.0**40


@dataclass(frozen=True)
class Ball:
    """The value is within `bound` of anchor + residual, times 2^shift. The anchor is from 1 to 2 in size, or is 0."""

    anchor: Value
    residual: Value
    bound: Value
    shift: Value
    # Whether it may be above or below the anchor. One alone is a certainty, and is set only with a residual of 0.
    above: Value
    below: Value
    depth: Value  # It is within 2^depth of the anchor, which may be far less than a bound can say.
    # Whether its size may be anything smaller, though not zero, or anything larger. Only these reach e^(10^30).
    smaller: Value
    larger: Value
    nonreal: Value  # It is complex, and not real. The fields above then say nothing.
    unknown: Value  # All of them say nothing.

    @staticmethod
    def one() -> Ball:
        zero, no = f64(0.0), boolean(False)
        return Ball(f64(1.0), zero, zero, zero, no, no, f64(_NOTHING), no, no, no, no)

    @staticmethod
    def of(x: Value) -> Ball:
        mantissa, exponent = split(x)
        anchor, shift = ops.where(x == 0, 0.0, ops.copysign(mantissa, x)), ops.where(x == 0, _NOTHING, exponent)
        return replace(Ball.one(), anchor=anchor, shift=shift, unknown=~(abs(x) < math.inf))

    @staticmethod
    def constant(ball: arb) -> Ball:
        shift = 0 if ball.is_zero() or not ball.is_finite() else log2_above(ball)
        if not ball.is_finite() or abs(shift) > _LARGEST_SHIFT:
            return Ball.one().unless(True)
        ball *= arb((1, -shift))
        rest = ball - (high := float(ball))
        miss = rest - (low := float(rest))
        bound = 0.0 if miss.is_zero() else 2.0 ** max(log2_above(miss), -FAR)
        return Ball.around(DoubleDouble(f64(high), f64(low)), f64(bound), shift)

    @staticmethod
    def around(value: DoubleDouble, bound: Value, shift: Operand = 0.0) -> Ball:
        """The parts must be 0 or within 2^+-1000."""
        yes, no = boolean(True), boolean(False)
        return _normalised(Ball(value.high, value.low, bound, f64(shift), yes, yes, f64(0.0), no, no, no, no))

    @property
    def is_zero(self) -> Value:
        return self.anchor == 0

    @property
    def is_vague(self) -> Value:
        """Whether its size is not known."""
        return self.smaller | self.larger | self.nonreal

    def unless(self, unknown: Value | bool) -> Ball:
        return replace(self, unknown=self.unknown | unknown)

    def plain(self, top: float = 1000.0) -> tuple[DoubleDouble, Value]:
        """The value and its bound with no shift, which holds if that is from -FAR to `top` or the value is zero."""
        scale = power_of_two(ops.clamp(self.shift, -float(FAR), top))
        return DoubleDouble(self.anchor, self.residual).scaled(scale), self.bound * scale

    def widened(self, share: Operand) -> Ball:
        """Times a factor that is within `share` of 1."""
        inexact, bound = (
            ~self.is_zero,
            fma(abs(self.anchor) * _SECOND_ORDER, ops.maximum(f64(share), _FLOOR), self.bound),
        )
        return replace(self, bound=bound, above=inexact, below=inexact, depth=f64(0.0)).unless(~(bound <= _WIDEST))

    def __neg__(self) -> Ball:
        return replace(self, anchor=-self.anchor, residual=-self.residual, above=self.below, below=self.above)

    def _aligned(self, shift: Value) -> tuple[Ball, Value]:
        """As a term of a sum with this shift, and whether it is so far down that only its sign is left."""
        drop = self.shift - shift
        far = drop < -FAR
        scale = ops.where(far, 0.0, power_of_two(ops.maximum(drop, -float(FAR))))
        term = replace(
            self,
            anchor=self.anchor * scale,
            residual=self.residual * scale,
            bound=ops.where(far & ~self.is_zero, 2 * _FLOOR, self.bound * scale),
            above=ops.where(far, self.anchor > 0, self.above),
            below=ops.where(far, self.anchor < 0, self.below),
            depth=drop + ops.where(far, 2.0, self.depth),
            smaller=self.smaller & (~far | self.larger),
        )
        return term, far & ~self.larger

    def __add__(self, other: Ball) -> Ball:
        shift = ops.maximum(self.shift, other.shift)
        (a, a_is_slight), (b, b_is_slight) = self._aligned(shift), other._aligned(shift)
        head, residuals = exact_sum(a.anchor, b.anchor), exact_sum(a.residual, b.residual)
        rest = exact_sum(head.low, residuals.high)
        bound = (a.bound + b.bound) + (abs(residuals.low) + abs(rest.low))
        smaller, larger = a.smaller | b.smaller, a.larger | b.larger
        # Terms of unknown size may cancel, unless one is surely far the larger.
        opposed = (self.anchor * other.anchor < 0) & (smaller | (larger & ~a_is_slight & ~b_is_slight))
        nonreal = a.nonreal ^ b.nonreal
        unknown = a.unknown | b.unknown | (a.nonreal & b.nonreal)
        above, below, depth = a.above | b.above, a.below | b.below, ops.maximum(a.depth, b.depth) + 1
        # Where the anchors cancel and leave a sliver with a side, that is the value.
        sliver = (head.high == 0) & (above ^ below)
        total = Ball(
            ops.where(sliver, ops.where(above, f64(1.0), -1.0), head.high), rest.high, ops.where(sliver, 0.0, bound),
            ops.where(sliver, shift + depth, shift), above, below, depth, smaller | sliver, larger, nonreal,
            unknown | (opposed & ~nonreal),
        )  # fmt: skip
        return _normalised(total)

    def __sub__(self, other: Ball) -> Ball:
        return self + -other

    def _outward(self) -> tuple[Value, Value]:
        """Whether its size may be over that of its anchor, and whether under."""
        return _swapped(self.anchor < 0, self.above, self.below)

    def _product(self, other: Ball, value: DoubleDouble, bound: Value) -> Ball:
        (out, back), (other_out, other_back) = self._outward(), other._outward()
        above, below = _swapped(value.high < 0, out | other_out, back | other_back)
        nonzero, nonreal = value.high != 0, self.nonreal | other.nonreal
        made_real = (self.nonreal & (other.nonreal | other.is_zero)) | (other.nonreal & self.is_zero)
        product = Ball(
            value.high, value.low, ops.where(nonzero, bound, 0.0), self.shift + other.shift, above, below,
            ops.maximum(self.depth, other.depth) + 4, (self.smaller | other.smaller) & nonzero,
            (self.larger | other.larger) & nonzero, nonreal, self.unknown | other.unknown | made_real,
        )  # fmt: skip
        return _normalised(product)

    def __mul__(self, other: Ball) -> Ball:
        product = exact_product(self.anchor, other.anchor)
        cross = fma(self.anchor, other.residual, other.anchor * self.residual)
        rest = product.low + cross
        # A sum is never farther off than either of its terms is large.
        rounding = fma(
            abs(self.residual) + abs(other.residual), _ROUNDINGS, ops.minimum(abs(rest) * 2.0**-53, abs(cross))
        )
        bound = fma(fma(abs(self.anchor), other.bound, abs(other.anchor) * self.bound), _SECOND_ORDER, rounding)
        return self._product(other, DoubleDouble(product.high, rest), bound)

    def __truediv__(self, other: Ball) -> Ball:
        divisor = ops.where(other.is_zero, 1.0, other.anchor)
        quotient = self.anchor / divisor
        remainder = fma(-quotient, divisor, self.anchor)
        rest = (remainder + fma(-quotient, other.residual, self.residual)) / divisor
        rounding = (abs(remainder) + abs(self.residual) + abs(other.residual)) * _ROUNDINGS
        bound = fma(fma(abs(quotient), other.bound, self.bound), _SECOND_ORDER, rounding)
        inverse = replace(
            other, shift=-other.shift, above=other.below, below=other.above, smaller=other.larger, larger=other.smaller
        )
        return self._product(inverse.unless(other.is_zero), DoubleDouble(quotient, rest), bound)

    def sqrt(self) -> Ball:
        square, half = with_even_exponent(abs(self.anchor), self.shift)
        root, residual = ops.sqrt(square), self.residual * fma(half, -2.0, self.shift + 1)
        remainder = fma(-root, root, square)
        rest = (remainder + residual) / ops.maximum(root + root, 1.0)
        bound = fma(abs(remainder) + abs(residual), _ROUNDINGS, self.bound)
        found = replace(self, anchor=root, residual=rest, bound=bound, shift=half, depth=self.depth + 1)
        return _normalised(replace(found, nonreal=self.anchor < 0).unless(self.nonreal))

    def __pow__(self, exponent: int) -> Ball:
        if exponent <= 1:
            return self if exponent == 1 else Ball.one() / self**-exponent if exponent else Ball.one()
        half = self ** (exponent // 2)
        return half * half * self if exponent % 2 else half * half


def _swapped(condition: Value, first: Value, second: Value) -> tuple[Value, Value]:
    return _where(condition, second, first), _where(condition, first, second)


def _normalised(raw: Ball) -> Ball:
    """From one whose anchor and residual have any sizes, and whose sides and depth hold only if the residual is 0."""
    total = exact_sum(raw.anchor, raw.residual)
    field = ops.maximum(((ops.high_word(total.high) >> 20) & 0x7FF).view(i32), 1)
    exponent, zero = f64(field - 1023), (total.high == 0) & ~raw.nonreal
    scale = ((2046 - u64(field)) << 52).view(f64)
    residual = total.low * scale
    slight = abs(residual) < _FLOOR
    # The factor covers the roundings of the bound itself.
    bound = fma(raw.bound * scale, 1 + 2.0**-48, ops.where(slight, 2 * abs(residual), 0.0))
    inexact, moved, shift = (bound > 0) | ~slight, raw.residual != 0, raw.shift + exponent
    lost = ~(bound <= _WIDEST) | (~zero & ~(abs(shift) <= _LARGEST_SHIFT))
    return replace(
        raw,
        anchor=_where(raw.nonreal, 1.0, total.high * scale),
        residual=ops.where(slight, 0.0, residual),
        bound=ops.where(bound > 0, ops.maximum(bound, _FLOOR), 0.0),
        shift=ops.where(zero, _NOTHING, shift),
        above=(raw.above | moved) & inexact,
        below=(raw.below | moved) & inexact,
        depth=ops.where(inexact, ops.where(moved, 0.0, ops.minimum(raw.depth - exponent, 0.0)), _NOTHING),
        unknown=raw.unknown | (lost & ~raw.nonreal),
    )


def _where(condition: Value, chosen: Operand, otherwise: Operand) -> Value:
    """Many flags are constant in a given formula, and then need no code."""
    if chosen is otherwise or condition.op == "constant":
        return unify(chosen, otherwise)[not condition.detail]
    return ops.where(condition, chosen, otherwise)


def choose(condition: Value, chosen: Ball, otherwise: Ball) -> Ball:
    return Ball(*map(partial(_where, condition), vars(chosen).values(), vars(otherwise).values()))


def either(condition: Value, chosen: Callable[[], Ball], otherwise: Callable[[], Ball]) -> Ball:
    """Like `choose`, but a vector does not compute what none of its lanes takes."""
    return Ball(*ops.branches(condition, lambda: [*vars(chosen()).values()], lambda: [*vars(otherwise()).values()]))
