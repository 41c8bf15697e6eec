"""The operations of lane programs that Python has no operator for."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from ulpcheck.kernels.graph import Block, Operand, Type, Value, boolean, current, emit, u32, u64, unify


def _apply(op: str, kinds: str, *operands: Operand) -> Value:
    values = unify(*operands)
    if values[0].type.kind not in kinds:
        raise TypeError(f"{op} is not defined for {values[0].type}")
    return emit(op, values[0].type, *values)


def _unary(op: str, kinds: str) -> Callable[[Value], Value]:
    return lambda value: _apply(op, kinds, value)


sqrt = _unary("sqrt", "f")
floor = _unary("floor", "f")
ceil = _unary("ceil", "f")
trunc = _unary("trunc", "f")
rint = _unary("rint", "f")
# Both counts give the width for zero.
leading_zeros = _unary("clz", "iu")
trailing_zeros = _unary("ctz", "iu")
population = _unary("popcount", "iu")
reverse_bits = _unary("reverse", "iu")


def fma(a: Operand, b: Operand, c: Operand) -> Value:
    """a * b + c with one rounding."""
    return _apply("fma", "f", a, b, c)


def minimum(a: Operand, b: Operand) -> Value:
    """a if a < b, else b: so a NaN on either side gives b."""
    return _apply("min", "fiu", a, b)


def maximum(a: Operand, b: Operand) -> Value:
    """a if a > b, else b: so a NaN on either side gives b."""
    return _apply("max", "fiu", a, b)


def clamp(value: Value, low: Operand, high: Operand) -> Value:
    return minimum(maximum(value, low), high)


def copysign(magnitude: Operand, sign: Value) -> Value:
    return _apply("copysign", "f", magnitude, sign)


def is_nan(value: Value) -> Value:
    return value != value


def sign_set(value: Value) -> Value:
    """Whether the sign bit is set, as it is in -0."""
    return value.view(Type("i", value.type.bits)) < 0


def high_word(value: Value) -> Value:
    """The upper half of a 64-bit value, as u32."""
    return emit("word", u32, value.view(u64), detail=1)


def low_word(value: Value) -> Value:
    return emit("word", u32, value.view(u64), detail=0)


def wide_product(a: Operand, b: Operand) -> Value:
    """The full u64 product of two u32."""
    return emit("wide_product", u64, u32(a), u32(b))


def divided(a: Operand, b: Operand) -> tuple[Value, Value]:
    """The quotient and remainder of unsigned integers. The divisor must not be 0 in any lane, even an unused one."""
    quotient = _apply("div", "u", a, b)
    return quotient, a - quotient * b


def polynomial(x: Value, coefficients: Sequence[Operand]) -> Value:
    """Horner's rule with fused steps. The constant term comes first."""
    total = x.type(coefficients[-1])
    for coefficient in reversed(coefficients[:-1]):
        total = fma(total, x, coefficient)
    return total


def lookup(table: np.ndarray[Any, Any], index: Value) -> Value:
    """table[index] for a flat table. The index must be in range in every lane, even one whose result is unused."""
    if table.ndim != 1 or not table.flags.c_contiguous:
        raise TypeError("a lookup table must be a flat, contiguous array")
    tables = current().tables
    slot = next((slot for slot, known in enumerate(tables) if known is table), len(tables))
    if slot == len(tables):
        tables.append(table)
    type = Type(table.dtype.kind, table.itemsize * 8)
    return emit("lookup", type, u32(index), detail=slot)


def where(condition: Value | bool, chosen: Operand, otherwise: Operand) -> Value:
    """`chosen` in the lanes where the condition holds. Both sides are computed."""
    values = unify(chosen, otherwise)
    if not isinstance(condition, Value):
        return values[0] if condition else values[1]
    if condition.type != boolean:
        raise TypeError(f"a condition must be a comparison, not {condition.type}")
    if values[0].type == boolean:
        return (condition & values[0]) | (~condition & values[1])
    return emit("select", values[0].type, condition, *values)


def when(
    condition: Value,
    compute: Callable[[], Sequence[Operand]],
    otherwise: Sequence[Value] = (),
    *,
    rare: bool = False,
    afresh: bool = False,
) -> tuple[Value, ...]:
    """Like `where` over several values, but `compute` is skipped for a vector in which no lane needs it.

    Lanes that do not need it may still run it, so a count or an extreme taken inside must be neutral for them.
    `afresh` recomputes inside what was already computed outside, so that the common path need not keep it in memory.
    """
    if condition.type != boolean:
        raise TypeError(f"a condition must be a comparison, not {condition.type}")
    if condition.op == "constant" and not condition.detail:
        return tuple(otherwise)
    block = _block(lambda: [unify(new, old)[0] for new, old in zip(compute(), otherwise, strict=True)], afresh)
    return _merged(condition, block, otherwise, rare)


def branches(
    condition: Value, chosen: Callable[[], Sequence[Value]], otherwise: Callable[[], Sequence[Value]]
) -> tuple[Value, ...]:
    """Like `when`, but either side may be skipped. A value that both give alike is passed on as it is."""
    blocks = _block(chosen), _block(otherwise)
    results = list(blocks[0].results)
    places = [place for place, other in enumerate(blocks[1].results) if other is not results[place]]
    merged = tuple(results[place].type(0) for place in places)
    for taken, block in zip((condition, ~condition), blocks, strict=True):
        block.results = tuple(block.results[place] for place in places)
        merged = _merged(taken, block, merged)
    differing = dict(zip(places, merged, strict=True))
    return tuple(differing.get(place, value) for place, value in enumerate(results))


def _block(compute: Callable[[], Sequence[Value]], afresh: bool = False) -> Block:
    graph, block = current(), Block(afresh=afresh)
    graph.blocks.append(block)
    try:
        block.results = tuple(compute())
    finally:
        graph.blocks.pop()
    return block


def _merged(condition: Value, block: Block, otherwise: Sequence[Value], rare: bool = False) -> tuple[Value, ...]:
    node = emit("when", boolean, condition, *otherwise, detail=(block, rare))
    return tuple(emit("result", old.type, node, detail=position) for position, old in enumerate(otherwise))
