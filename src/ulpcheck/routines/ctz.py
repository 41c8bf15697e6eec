"""libcu++'s count of trailing zeros: the runtime path that the device selects, and the constexpr bisection.

Claim: exact, with the width for zero. Measured: it is, for all 2^32 inputs of 32 bits.
"""

from ulpcheck.emulation import Claim, Device, SpecialCase, Value, leading_zeros, reverse_bits, routine, u32
from ulpcheck.kernels.ops import trailing_zeros, where
from ulpcheck.numbers.numerals import Pattern


def _claim(width: int) -> Claim:
    return Claim(max_ulp=0, cases=(SpecialCase("ctz(0) is the width", (Pattern(0),), width),))


def _at_run_time(device: Device, x: Value) -> Value:
    count = leading_zeros(reverse_bits(x)) if device.model.ctz == "reverse" else trailing_zeros(x)
    # Upstream tests for zero on the host. On a GPU the compiler does, where the instruction does not give the width.
    return where(x == 0, x.type.bits, count)


def _by_bisection(x: Value) -> Value:
    rest, position = x, u32(1)
    for step in (16, 8, 4, 2):
        empty = rest & (1 << step) - 1 == 0
        rest, position = where(empty, rest >> step, rest), position + where(empty, u32(step), 0)
    return where(x == 0, 32, where(x & 1 == 1, 0, position - (rest & 1)))


@routine("ctz", "u32", to="i32", claim=_claim(32))
def ctz32(device: Device, x: Value) -> Value:
    """libcu++'s count of trailing zeros, at run time."""
    return _at_run_time(device, x)


@routine("ctz", "u64", to="i32", claim=_claim(64))
def ctz64(device: Device, x: Value) -> Value:
    """libcu++'s count of trailing zeros, at run time."""
    return _at_run_time(device, x)


@routine("ctz", "u32", to="i32", claim=_claim(32))
def ctz32_constexpr(device: Device, x: Value) -> Value:
    """libcu++'s count of trailing zeros, by bisection."""
    return _by_bisection(x)


@routine("ctz", "u64", to="i32", claim=_claim(64))
def ctz64_constexpr(device: Device, x: Value) -> Value:
    """libcu++'s count of trailing zeros, by bisection."""
    lower = _by_bisection(u32(x))
    return where(lower != 32, lower, 32 + _by_bisection(u32(x >> 32)))
