"""The special function unit: each function brings a bit pattern into the range of its table, and scales the entry.

The unit reads a subnormal as zero and returns none, except in tanh. The host must round to nearest.
"""

from typing import NamedTuple

from ulpcheck.emulation.h100.tables import reciprocal_steps, results
from ulpcheck.kernels.graph import Value, f32, f64, i32, u32, u64
from ulpcheck.kernels.ops import clamp, lookup, minimum, trunc, where, wide_product

_NAN, _SIGN, _ONE, _MANTISSA = 0x7FFFFFFF, 0x80000000, 0x3F800000, 0x7FFFFF
_TURNS = 0x3E22F983  # 1 / (2 pi)
# The inputs in tanh's table, whose last bits the unit ignores. Under them it returns x, and above them 1.
TANH_INPUTS = range(0x3B800000, _ONE, 16), range(_ONE, 0x41000000, 4)


class Layout(NamedTuple):
    mantissa_bits: int
    bias: int


SINGLE, HIGH_WORD = Layout(23, 127), Layout(20, 1023)  # Of a float64, the unit reads and writes only the high word.


class _Parts:
    def __init__(self, bits: Value, layout: Layout = SINGLE) -> None:
        self._layout, width, magnitude = layout, layout.mantissa_bits, bits & _NAN
        self.sign, self.infinity = bits & _SIGN, 2 * layout.bias + 1 << width
        self.exponent = (magnitude >> width).view(i32) - layout.bias
        self.mantissa = (bits << 23 - width) & _MANTISSA
        self.is_zero, self.is_nan = magnitude < 1 << width, magnitude > self.infinity
        self.is_infinite, self.is_negative = magnitude == self.infinity, (self.sign != 0) & ~self.is_zero

    def scaled(self, entry: Value, exponent: Value) -> Value:
        """A positive float32 times a power of two, in this layout. Zero if that is under the normal range."""
        width, bias = self._layout
        bits = (entry >> 23 - width).view(i32) + (exponent + (bias - 127) << width)
        return where(bits < 1 << width, 0, bits).view(u32)

    def root_index(self) -> Value:
        """Into a table of [1, 4)."""
        return (self.exponent.view(u32) & 1) << 23 | self.mantissa


def rcp(bits: Value, layout: Layout = SINGLE) -> Value:
    x = _Parts(bits, layout)
    steps = (lookup(reciprocal_steps(), x.mantissa >> 4) >> ((x.mantissa & 15) << 1)) & 3
    entry = (1 / (x.mantissa | _ONE).view(f32)).view(u32) + steps - 1
    return where(x.is_nan, _NAN, where(x.is_zero, x.infinity, x.scaled(entry, -x.exponent)) | x.sign)


def rsqrt(bits: Value, layout: Layout = SINGLE) -> Value:
    x = _Parts(bits, layout)
    root = where(x.is_infinite, 0, x.scaled(lookup(results("rsqrt"), x.root_index()), -(x.exponent >> 1)))
    return where(x.is_nan | x.is_negative, _NAN, where(x.is_zero, x.sign | x.infinity, root))


def sqrt(bits: Value) -> Value:
    x = _Parts(bits)
    root = where(x.is_infinite, bits, x.scaled(lookup(results("sqrt"), x.root_index()), x.exponent >> 1))
    return where(x.is_nan | x.is_negative, _NAN, where(x.is_zero, x.sign, root))


def ex2(bits: Value) -> Value:
    """It reads x in fixed point, cut toward zero. The table is of [1, 2)."""
    x = _Parts(bits)
    fixed = i32(trunc(clamp(bits.view(f32), -128.0, 128.0) * 2.0**23))
    fixed -= i32((fixed < 0) & (fixed & _MANTISSA != 0))
    power = x.scaled(lookup(results("ex2"), fixed & _MANTISSA), (fixed >> 23) - 1)
    return where(x.is_nan, _NAN, where(fixed >= 128 << 23, x.infinity, power))


def lg2(bits: Value) -> Value:
    """The table is of [0.5, 2). The sum with the exponent is exact in float64, and is then cut toward zero."""
    x = _Parts(bits)
    is_small = x.exponent < 0
    entry = lookup(results("lg2"), u32(~is_small) << 23 | x.mantissa).view(f32)
    total = f64(x.exponent + i32(is_small)) + f64(entry)
    logarithm = where(x.is_infinite, bits, f32((total.view(u64) >> 29 << 29).view(f64)).view(u32))
    return where(x.is_nan | x.is_negative, _NAN, where(x.is_zero, _SIGN | x.infinity, logarithm))


def _circular(bits: Value, quarter_turns: int, sign: Value) -> Value:
    """The angle in turns is a float32 product, cut toward zero. The unit reads 25 bits of its fraction."""
    x = _Parts(bits)
    product = wide_product(x.mantissa | 1 << 23, _TURNS & _MANTISSA | 1 << 23)
    carry = u32(product >> 47)
    turns, left = u32(product >> u64(23 + carry)), x.exponent + carry.view(i32) - 1
    distance = minimum(abs(left), 31).view(u32)
    angle = where(left < 0, turns >> distance, turns << distance) + (quarter_turns << 23)
    entry = lookup(results("sin"), where(angle & 1 << 23 != 0, ~angle, angle) & _MANTISSA)
    return where(x.is_nan | x.is_infinite, _NAN, entry ^ (angle >> 24 << 31) ^ sign)


def sin(bits: Value) -> Value:
    return _circular(bits, 0, bits & _SIGN)


def cos(bits: Value) -> Value:
    return _circular(bits, 1, u32(0))


def tanh(bits: Value) -> Value:
    x, magnitude, (low, high) = _Parts(bits), bits & _NAN, TANH_INPUTS
    index = where(magnitude < _ONE, magnitude - low.start >> 4, (magnitude - _ONE >> 2) + len(low))
    entry = lookup(results("tanh"), minimum(index, len(low) + len(high) - 1))
    size = where(magnitude < low.start, magnitude, where(magnitude < high.stop, entry, _ONE))
    return where(x.is_nan, _NAN, size | x.sign)
