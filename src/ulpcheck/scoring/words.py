"""A word is the upper half of a float64, as an i32.

Words of positive numbers order as the numbers do, and dividing by a power of two, such as the ULP, is a subtraction.
Twice as many fit in a register.
"""

from ulpcheck.kernels import ops
from ulpcheck.kernels.graph import Value, i32, u64

EXPONENT = 0x7FF00000
MAGNITUDE = 0x7FFFFFFF


def word(value: Value) -> Value:
    return ops.high_word(value).view(i32)


def word_above(value: Value) -> Value:
    """The word, rounded up."""
    return word(value.view(u64) + 0xFFFFFFFF)


def between(value: Value, low: int, high: int) -> Value:
    """low <= value < high, in one addition and one signed comparison."""
    return value + (-(1 << 31) - low) < high - low - (1 << 31)
