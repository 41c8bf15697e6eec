"""A quick estimate of an expression in plain float64, for results of up to 32 bits. Balls refine what it leaves.

A part that depends on one argument of at most 16 bits is looked up in a table of all its values, whatever its steps.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from functools import cache, lru_cache, reduce
from operator import and_
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ulpcheck.formulas.expression import Node
from ulpcheck.kernels import ops
from ulpcheck.kernels.cpu.kernel import Kernel
from ulpcheck.kernels.graph import Value, f32, f64, u32, u64, unsigned
from ulpcheck.kernels.program import Program, trace
from ulpcheck.numbers.arrays import bits_dtype, values_of
from ulpcheck.numbers.formats import FloatFormat, Format
from ulpcheck.screens.composed.ball import Ball
from ulpcheck.screens.composed.composition import Composition, has_sign
from ulpcheck.screens.double_double.arithmetic import exact_sum
from ulpcheck.screens.evaluator import Estimate
from ulpcheck.screens.float32.evaluators import HUGE, NUDGE, NUDGE_SHARE, power_of_two
from ulpcheck.screens.float32.pieces import NEAR, TINY_EXPONENT

_WIDEST_TABLE = 16
_ROUNDING, _LEAST_ERROR = 2.0**-52, 2.0**-60
_MOST_ERROR = (
    2.0**-30
)  # So that, in some hundred steps, terms of second order and roundings of errors are under _SPARE.
_SPARE = 2.0**-10
# In bits from 1. Two arguments times a table's least value still vanish, and no remainder of a product underflows.
_ARGUMENT_REACH, _TABLE_REACH, _FARTHEST = 149, 440, 910


class Unsuitable(Exception):
    """The expression has a step that only balls can take."""


class Rough(NamedTuple):
    """The true size is from 1 - `under` to 1 + `over` times the value's, and the sign is the value's.

    If just one is 0, it is strictly on the other side. An infinite one allows any size that way, and NaN says nothing.
    """

    value: Value
    over: Value  # Both are float32.
    under: Value
    reach: int  # Unless the value is 0, it is within 2^+-reach.

    def unless(self, unknown: Value) -> Rough:
        return self._replace(over=ops.where(unknown, math.nan, self.over))


def _of_ball(ball: Ball) -> tuple[Value, Value, Value]:
    error = ops.maximum(f32(abs(ball.residual) + ball.bound), _LEAST_ERROR)
    clear, negative = abs(ball.residual) > ball.bound, ball.anchor < 0
    above, below = ops.where(clear, ball.residual > 0, ball.above), ops.where(clear, ball.residual < 0, ball.below)
    over, under = (ops.where(ops.where(negative, *sides), error, 0.0) for sides in ((below, above), (above, below)))
    over = ops.where(ball.larger | (ball.shift > _TABLE_REACH), math.inf, over)
    under = ops.where(ball.smaller | ((ball.shift < -_TABLE_REACH) & ~ball.is_zero), math.inf, under)
    value = ball.anchor * power_of_two(ops.clamp(ball.shift, -float(_TABLE_REACH), float(_TABLE_REACH)))
    return value, ops.where(ball.unknown | ball.nonreal | (error > _MOST_ERROR), math.nan, over), under


@lru_cache(maxsize=32)
def _table(part: Node, format: Format) -> tuple[NDArray[np.float64], NDArray[Any]]:
    """At each pattern, the value, and both errors in one word."""

    def body(program: Program) -> None:
        value, over, under = _of_ball(Composition([program.load("x", f64)] * (max(part.uses) + 1)).ball(part))
        program.store("value", value)
        program.store("errors", u64(over.view(u32)) << 32 | u64(under.view(u32)))

    xs = values_of(np.arange(1 << format.storage_bits).astype(bits_dtype(format)), format).astype(np.float64)
    values, errors = np.empty(len(xs)), np.empty(len(xs), np.uint64)
    Kernel(trace(body), registers=1).map(len(xs), {"x": xs, "value": values, "errors": errors})
    return values, errors


def _rounded(value: Value, remainder: Value, over: Value, under: Value, reach: int) -> Rough:
    """The remainder is exact, and is NaN after a division by zero or the root of a negative number."""
    if reach > _FARTHEST:
        raise Unsuitable
    error = ops.where(remainder == 0, f32(0.0), _ROUNDING)
    return Rough(value, over + error, under + error, reach).unless(ops.is_nan(remainder))


def _product(a: Rough, b: Rough) -> Rough:
    value = a.value * b.value
    return _rounded(value, ops.fma(a.value, b.value, -value), a.over + b.over, a.under + b.under, a.reach + b.reach + 1)


def _quotient(a: Rough, b: Rough) -> Rough:
    value = a.value / b.value
    remainder = ops.fma(-value, b.value, a.value)
    return _rounded(value, remainder, a.over + b.under, a.under + b.over, a.reach + b.reach + 1)


def _power(x: Rough, node: Node) -> Rough:
    if abs(node.detail.numerator) > _FARTHEST or node.detail.denominator > 2:
        raise Unsuitable
    if node.detail.denominator == 2:
        root = ops.sqrt(x.value)
        x = _rounded(root, ops.fma(-root, root, x.value), x.over, x.under, x.reach // 2 + 1)
    power = reduce(_product, [x] * abs(node.detail.numerator))
    return power if node.detail > 0 else _quotient(Rough(f64(1.0), f32(0.0), f32(0.0), 0), power)


def _sum(a: Rough, b: Rough) -> Rough:
    total = exact_sum(a.value, b.value)
    size, negative = ops.maximum(abs(total.high), 2.0**-1000), total.high < 0
    over, under = (
        ops.where(ops.where(negative, *sides), f32(_ROUNDING), 0.0)
        for sides in ((total.low < 0, total.low > 0), (total.low > 0, total.low < 0))
    )
    for term in (a, b):
        share = f32(ops.minimum(abs(term.value) / size, 2.0**100))
        # So slight a term is the sum's low part, whose side is all that counts.
        slight, opposed = (share < 2.0**-56) & (term.over < 1) & ~ops.is_nan(term.under), negative ^ (term.value < 0)
        over += ops.where(slight, 0.0, ops.where(opposed, term.under, term.over) * share)
        under += ops.where(slight, 0.0, ops.where(opposed, term.over, term.under) * share)
    unknown = ~(over + under < _MOST_ERROR)
    over, under = (ops.where(each > 0, ops.maximum(each, _LEAST_ERROR), 0.0) for each in (over, under))
    return Rough(total.high, over, under, max(a.reach, b.reach) + 53).unless(unknown)


def _chosen(node: Node, test: Rough, chosen: Rough, otherwise: Rough) -> Rough:
    unknown = ops.is_nan(test.over + test.under)
    taken = has_sign(test.value, node.detail) if node.op == "where" else (test.value > 0) & ~unknown
    value, over, under = (ops.where(taken, *each) for each in zip(chosen[:3], otherwise[:3], strict=True))
    found = Rough(value, over, under, max(chosen.reach, otherwise.reach))
    return found.unless(unknown) if node.op == "where" else found


_ARITHMETIC: dict[str, Callable[[Rough, Rough], Rough]] = {"add": _sum, "mul": _product, "div": _quotient}


def may_suit(expression: Node, formats: Sequence[Format]) -> bool:
    """False if a step is neither arithmetic nor of an argument that is narrow enough for a table."""
    others = (
        node for node in expression.walk() if node.op not in (*_ARITHMETIC, "argument", "where", "prefer", "power")
    )
    return all(len(node.uses) <= 1 and all(formats[at].width <= _WIDEST_TABLE for at in node.uses) for node in others)


def _followed(program: Program, expression: Node, formats: Sequence[Format], arguments: Sequence[Value]) -> Rough:
    @cache
    def follow(node: Node) -> Rough:
        if node.op == "argument":
            return Rough(arguments[node.detail], f32(0.0), f32(0.0), _ARGUMENT_REACH)
        if not node.uses:
            size = (
                abs(math.log2(abs(node.detail.numerator) or 1) - math.log2(node.detail.denominator))
                if node.op == "number"
                else _TABLE_REACH
            )
            return Rough(*_of_ball(Composition(()).ball(node)), min(int(size), _TABLE_REACH) + 1)
        is_light = node.op in _ARITHMETIC and all(each.depth == 1 for each in node.operands)
        if len(node.uses) == 1 and not is_light and (format := formats[place := min(node.uses)]).width <= _WIDEST_TABLE:
            pattern = program.load(f"x{place}", unsigned(format.storage_bits))
            value, errors = (ops.lookup(column, pattern) for column in _table(node, format))
            return Rough(value, ops.high_word(errors).view(f32), ops.low_word(errors).view(f32), _TABLE_REACH + 1)
        if node.op in _ARITHMETIC:
            return _ARITHMETIC[node.op](*map(follow, node.operands))
        if node.op in ("where", "prefer"):
            return _chosen(node, *map(follow, node.operands))
        if node.op == "power":
            return _power(follow(node.operands[0]), node)
        raise Unsuitable

    return follow(expression)


def estimate(program: Program, expression: Node, formats: Sequence[Format], arguments: Sequence[Value]) -> Estimate:
    """Beside a short value it is nudged to one side, as in `float32.evaluators`."""
    if not all(isinstance(each, FloatFormat) for each in formats):
        raise Unsuitable
    value, over, under, _ = _followed(program, expression, formats, arguments)
    size, error = abs(value), (over + under) * (1 + _SPARE)
    beside = ((over == 0) ^ (under == 0)) & (error < NEAR) & (value.view(u64) << 52 == 0)
    plain = ops.where(error == 0, 0.0, error + ops.where(error < 2.0**-49, f32(2.0**-53), 2.0**-44))
    vanishes, overflows = (over < 2.0**-8) & (size < 2.0 ** (TINY_EXPONENT - 1)), (under < 2.0**-8) & (size > 2 * HUGE)
    only_sign = (under == math.inf) & vanishes
    share = ops.where(
        beside,
        NUDGE * NUDGE_SHARE,
        ops.where(only_sign, NUDGE_SHARE, ops.where(overflows & (over == math.inf), 0.0, plain)),
    )
    nudge = ops.where(beside, ops.where(under == 0, f32(NUDGE), -NUDGE), 0.0)
    known = reduce(and_, (abs(x) < math.inf for x in arguments), share < 1)  # Even one that the lane does not use.
    nudged, bound = ops.fma(value, f64(nudge), value) + 0.0, ops.where(known, size * f64(share), math.inf)
    unnudged = value, size * f64(ops.where(only_sign, 1.0, ops.where(beside, error, share)))
    return Estimate(ops.where(known, nudged, 1.0), bound, may_be_exact=True, one_sided=True, unnudged=unnudged)
