"""The integer primitives of PTX and of OpenCL's library, which mean the same on every device."""

from collections.abc import Callable
from functools import partial, reduce
from operator import add, and_, eq, ge, gt, le, lt, mul, ne, or_, sub, xor

from ulpcheck.emulation.integers import shift
from ulpcheck.emulation.models import Model
from ulpcheck.kernels import ops
from ulpcheck.kernels.graph import Type, Value, emit, u32, u64, unsigned
from ulpcheck.kernels.ops import clamp, maximum, minimum, where

_CLAMPING = Model(shift="clamp")


def _wide(value: Value) -> Value:
    return Type(value.type.kind, 2 * value.type.bits)(value)


def _roomy(value: Value) -> Value:
    """Signed, with room for any sum or product."""
    return Type("i", 2 * value.type.bits + 8)(value)


def saturated(value: Value, type: Type) -> Value:
    least = -(1 << type.bits - 1) if type.kind == "i" else 0
    return type(clamp(Type("i", max(value.type.bits, type.bits) + 8)(value), least, least + (1 << type.bits) - 1))


def _high_product(a: Value, b: Value) -> Value:
    return a.type(_wide(a) * _wide(b) >> a.type.bits)


def _product_of_24_bits(a: Value, b: Value) -> Value:
    return _wide(a << 8 >> 8) * _wide(b << 8 >> 8)


def _distance(a: Value, b: Value) -> Value:
    return maximum(a, b) - minimum(a, b)


def _quotient(a: Value, b: Value) -> Value:
    """Toward zero. Division by zero has no result, and is left to stop the program."""
    sizes = (abs(_roomy(each)).view(unsigned(_roomy(each).type.bits)) for each in (a, b))
    size = a.type(emit("div", unsigned(a.type.bits), *map(unsigned(a.type.bits), sizes)))
    return where((a < 0) ^ (b < 0), -size, size)


def _shifted(op: str, value: Value, count: Value) -> Value:
    return shift(_CLAMPING, op, value, value.type(minimum(u32(count), value.type.bits)))


def _low_bits(type: Type, count: Value) -> Value:
    return ~_shifted("shl", type(-1), count)


def _funnel(is_left: bool, wraps: bool, low: Value, high: Value, count: Value) -> Value:
    both, count = u64(high) << 32 | u64(low), u64(count & 31 if wraps else minimum(count, 32))
    return u32(both << count >> 32 if is_left else both >> count)


def _extract(value: Value, position: Value, length: Value) -> Value:
    position, length = (each & 255 if value.type.bits == 32 else each for each in (position, length))
    field, mask = _shifted("shr", value, position), _low_bits(value.type, length)
    is_negative = (_shifted("shr", field, length - 1) & 1 != 0) & (length != 0) & (value.type.kind == "i")
    return where(is_negative, field | ~mask, field & mask)


def _insert(field: Value, value: Value, position: Value, length: Value) -> Value:
    mask = _shifted("shl", _low_bits(value.type, length & 255), position & 255)
    return value & ~mask | _shifted("shl", field, position & 255) & mask


def _highest_bit(as_shift: bool, value: Value) -> Value:
    """The highest that differs from the sign, or all ones."""
    value = where(value < 0, ~value, value)
    zeros = u32(ops.leading_zeros(value))
    return where(value == 0, -1, zeros if as_shift else value.type.bits - 1 - zeros)


def _permute(low: Value, high: Value, choices: Value) -> Value:
    def byte(place: int) -> Value:
        choice = choices >> 4 * place
        chosen = u32((u64(high) << 32 | u64(low)) >> u64(8 * (choice & 7))) & 255
        return where(choice & 8 != 0, (chosen >> 7) * 255, chosen) << 8 * place

    return reduce(or_, map(byte, range(4)))


def _by_truth_table(a: Value, b: Value, c: Value, table: Value) -> Value:
    rows = ((a if row & 4 else ~a) & (b if row & 2 else ~b) & (c if row & 1 else ~c) for row in range(8))
    return reduce(or_, (where(table >> row & 1 != 0, bits, 0) for row, bits in enumerate(rows)))


def _carried(op: Callable[[Value, Value], Value], a: Value, b: Value, carry: Value) -> Value:
    """The sum or the difference, with the carry or the borrow in the bit above it."""
    wide = unsigned(2 * a.type.bits)
    return op(op(wide(a.view(unsigned(a.type.bits))), wide(b.view(unsigned(b.type.bits)))), wide(carry))


def _rotate(value: Value, count: Value) -> Value:
    bits, mask = value.view(unsigned(value.type.bits)), value.type.bits - 1
    return bits << (count.view(bits.type) & mask) | bits >> (-count.view(bits.type) & mask)


# By name and modifiers. Each takes values of its operands' types; a result is then cut or extended to its own.
INTEGER_FUNCTIONS: dict[str, Callable[..., Value]] = {
    "add": add, "sub": sub, "and": and_, "or": or_, "xor": xor, "mul.lo": mul, "min": minimum, "max": maximum,
    "mov": lambda a: a, "cvt": lambda a: a, "not": Value.__invert__, "neg": Value.__neg__, "abs": abs, "clamp": clamp,
    **{f"compare.{name}": test for name, test in {"eq": eq, "ne": ne, "lt": lt, "le": le, "gt": gt, "ge": ge}.items()},
    **{f"compare.{name}": test for name, test in {"lo": lt, "ls": le, "hi": gt, "hs": ge}.items()},
    "cnot": lambda a: a == 0,
    "selp": lambda a, b, chosen: where(chosen, a, b),
    "mul.hi": _high_product,
    "mul.wide": lambda a, b: _wide(a) * _wide(b),
    "mad.lo": lambda a, b, c: a * b + c,
    "mad.hi": lambda a, b, c: _high_product(a, b) + c,
    "mad.wide": lambda a, b, c: _wide(a) * _wide(b) + c,
    "mul24.lo": _product_of_24_bits,
    "mul24.hi": lambda a, b: _product_of_24_bits(a, b) >> 16,
    "mad24.lo": lambda a, b, c: a.type(_product_of_24_bits(a, b)) + c,
    "add.sat": lambda a, b: saturated(_roomy(a) + _roomy(b), a.type),
    "sub.sat": lambda a, b: saturated(_roomy(a) - _roomy(b), a.type),
    "mad.sat": lambda a, b, c: saturated(_roomy(a) * _roomy(b) + _roomy(c), a.type),
    "add.carry": partial(_carried, add),
    "sub.carry": partial(_carried, sub),
    "div": _quotient,
    "rem": lambda a, b: a - _quotient(a, b) * b,
    "abs_diff": _distance,
    "sad": lambda a, b, c: _distance(a, b) + c,
    "hadd": lambda a, b: _roomy(a) + _roomy(b) >> 1,
    "rhadd": lambda a, b: _roomy(a) + _roomy(b) + 1 >> 1,
    "upsample": lambda high, low: _wide(high) << high.type.bits | _wide(high).type(low.view(unsigned(low.type.bits))),
    "popc": ops.population, "clz": ops.leading_zeros, "ctz": ops.trailing_zeros, "brev": ops.reverse_bits,
    "shl": partial(_shifted, "shl"), "shr": partial(_shifted, "shr"), "rotate": _rotate,
    **{f"shf.{side}.{how}": partial(_funnel, side == "l", how == "wrap") for side in "lr" for how in ("wrap", "clamp")},
    "bfe": _extract, "bfi": _insert, "prmt": _permute, "lop3": _by_truth_table,
    "bfind": partial(_highest_bit, False), "bfind.shiftamt": partial(_highest_bit, True),
    "bitselect": lambda a, b, mask: a & ~mask | b & mask,
    "select": lambda a, b, chosen: where(chosen != 0, b, a),
    "select.by sign": lambda a, b, chosen: where(ops.sign_set(chosen), b, a),
    "fabs": lambda a: a & (1 << a.type.bits - 1) - 1,
    "copysign": lambda size, sign: size << 1 >> 1 | sign & 1 << sign.type.bits - 1,
    "signbit": ops.sign_set,
}  # fmt: skip
