"""Integer arithmetic on high words: the upper 32 bits of a float64, as an i32.

High words of positive numbers order as the numbers do, and dividing by a power of two, such as the ULP, is a
subtraction. Twice as many fit in a register.
"""

from ulpcheck.kernels import ops
from ulpcheck.kernels.graph import Value, i32, u64

EXPONENT = 0x7FF00000
MAGNITUDE = 0x7FFFFFFF


def high_i32(value: Value) -> Value:
    return ops.high_word(value).view(i32)


def high_i32_rounded_up(value: Value) -> Value:
    """The high word, plus 1 if any lower bit is set."""
    return high_i32(value.view(u64) + 0xFFFFFFFF)


def between(value: Value, low: int, high: int) -> Value:
    """low <= value < high, in one addition and one signed comparison."""
    return value + (-(1 << 31) - low) < high - low - (1 << 31)
