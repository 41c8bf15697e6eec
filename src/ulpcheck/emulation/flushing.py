"""Flushing to zero, built from IEEE operations so that it is the same on every host and in every rounding mode."""

from collections.abc import Sequence

from ulpcheck.emulation.nans import bits_of, format_of
from ulpcheck.kernels.graph import Type, Value
from ulpcheck.kernels.ops import copysign, fma, sign_set, where


def smallest_normal(type: Type) -> float:
    return 2.0 ** format_of(type).emin


def signed_zero(value: Value) -> Value:
    return (bits_of(value) & format_of(value.type).sign_bit).view(value.type)


def flushed(value: Value) -> Value:
    return where(abs(value) < smallest_normal(value.type), signed_zero(value), value)


def was_tiny(op: str, operands: Sequence[Value], result: Value, tininess: str) -> Value:
    """Whether a result that rounded to the smallest normal counts as tiny.

    The operation is repeated 2^(3p) times larger, where nothing underflows. Nothing overflows either: a * b has 2p
    bits, so an addend that cancels it to the smallest normal is at most 2^(2p+1) times that.
    """
    scale = 2.0 ** (3 * format_of(result.type).precision)
    edge = smallest_normal(result.type) * scale
    if op == "convert":
        scaled = operands[0] * scale
        return abs(result.type(scaled) if tininess == "after" else scaled) < edge
    if op == "div":  # A quotient below a power of two is a whole step below it, so both rules agree.
        return abs(operands[0] * scale / operands[1]) < edge
    a, b, c = (*operands, signed_zero(result))[:3]
    ordered = abs(a) < abs(b)
    a, b, c = where(ordered, a, b) * scale, where(ordered, b, a), c * scale
    if tininess == "after":
        return abs(fma(a, b, c)) < edge
    sign = copysign(1.0, result)
    return _falls_short(a * sign, b, c * sign, edge)


def _falls_short(a: Value, b: Value, c: Value, edge: float) -> Value:
    """Whether a * b + c < edge exactly, given that it is within one step of it."""
    product = a * b
    # A large product cancels against c exactly. Beside a small one, c - edge is exact.
    excess = where(abs(product) >= 2 * edge, ((product + c) - edge) + fma(a, b, -product), fma(a, b, c - edge))
    negative_product = (a != 0) & (b != 0) & (sign_set(a) ^ sign_set(b))  # Even one that underflows.
    return where(c == edge, negative_product, excess < 0)
