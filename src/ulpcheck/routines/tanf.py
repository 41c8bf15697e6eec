"""Intel SVML's high-accuracy tanf, as the Intel Graphics Compiler ships it.

Claim: 1 ULP. Measured: 0.8092843 ULP at 0x7a90c25a, where it returns 0xbf7e410c.

x / pi is reduced in 64-bit fixed point to a quadrant and r in [-1/4, 1/4]. sin(pi r) and cos(pi r) are then
evaluated as pairs of floats, and one is divided by the other.
"""

import math
import struct
from collections.abc import Iterator, Sequence
from functools import cache

import numpy as np
from numpy.typing import NDArray

from ulpcheck.emulation import Claim, Device, SpecialCase, Value, f32, fma, i32, lookup, maximum, routine, u32
from ulpcheck.kernels.ops import when, where, wide_product
from ulpcheck.numbers.formats import F32
from ulpcheck.numbers.numerals import Pattern

Pair = tuple[Value, Value]  # High and low parts.

DOMAIN_ERROR = 1
_FIRST_REDUCED, _FIRST_LARGE, _NOT_FINITE = 127 - 12, 127 + 21, 255  # Exponent fields.
# Upstream reduces in two ways: from 2^21 up with a moving window on these words of 1 / pi, and below that with one
# rounded 66-bit constant. Both take the same bits of an exact product, so here they are rows of one table.
_INVERSE_PI = (0, 0x28BE60DB, 0x9391054A, 0x7F09D5F4, 0x7D4D3770, 0x36D8A566, 0x4F10E410, 0x7F9458EA)
_SHORT_INVERSE_PI = (0x0517CC1B << 39) + (0x727220A9 << 7) + 0x28
_ROWS = [
    *(_INVERSE_PI[start : start + 4] for start in range(5)),
    *(struct.unpack(">4I", window.to_bytes(16)) for window in (_SHORT_INVERSE_PI >> 3, _SHORT_INVERSE_PI << 29)),
    (0, 0, 0, 0),  # A table of eight fits one register.
]
_COLUMNS = [np.array(column, np.uint32) for column in zip(*_ROWS, strict=True)]
# Added to the exponent field, these give 32 * row + how far to shift the product.
_LARGE_OFFSET, _SHORT_OFFSET = 32 - (127 + 23), 5 * 32 + 28 - _FIRST_REDUCED
# sin(pi r) / r and cos(pi r) in powers of r^2, and the low parts of two of the coefficients.
_SIN = [F32.decode(bits) for bits in (0x40490FDB, 0xC0A55DE7, 0x402335DD, 0xBF196543, 0x3DA5E12B)]
_COS = [F32.decode(bits) for bits in (0x3F800000, 0xC09DE9E6, 0x4081E0EE, 0xBFAAE2BE, 0x3E6CE1B2)]
_SIN0_LOW, _COS1_LOW = F32.decode(0xB3BBC50A), F32.decode(0xB3E646A5)


def _special_cases() -> Iterator[SpecialCase]:
    # The first and last value of every binade below 2^-12, the subnormal ones included.
    firsts = [1 << bit for bit in range(23)] + [field << 23 for field in range(1, _FIRST_REDUCED + 1)]
    tiny = sorted({*firsts[:-1], *(first - 1 for first in firsts[1:])})
    for name, magnitudes, is_nan, status in (
        ("tan(±inf) is a quiet NaN, with a domain error", [0x7F800000], True, DOMAIN_ERROR),
        ("tan(±0) is ±0", [0], False, 0),
        ("a quiet NaN gives a quiet NaN", [0x7FC00000, 0x7FFFFFFF], True, 0),
        ("a signalling NaN gives a quiet NaN", [0x7F800001, 0x7FA00000, 0x7FBFFFFF], True, 0),
        ("tan(x) is x for |x| < 2^-12", tiny, False, 0),
    ):
        for bits in (sign | magnitude for sign in (0, F32.sign_bit) for magnitude in magnitudes):
            expected = math.nan if is_nan else F32.decode(bits)
            yield SpecialCase(name, (Pattern(bits),), expected, "invalid" if status else None, status)


def _reaches(magnitude: Value, field: int) -> Value:
    return magnitude.view(i32) >= field << 23


def _high_product(a: Value, b: Value) -> Value:
    return u32(wide_product(a, b) >> 32)


def _carry(before: Value, after: Value) -> Value:
    """The carry out of a word to which less than 2^31 was added."""
    return (before & ~after) >> 31


def _upper_words(mantissa: Value, words: Sequence[Value]) -> list[Value]:
    """All but the last word of a product that is as long as `words`, the highest first."""
    lows, found = [mantissa * word for word in words[:-1]], list[Value]()
    for place in reversed(range(len(lows))):
        word = lows[place] + _high_product(mantissa, words[place + 1])
        found.insert(0, word + _carry(lows[place + 1], found[0]) if found else word)
    return found


@cache
def _shifted_columns() -> list[NDArray[np.uint32]]:
    """A row for each exponent field, shifted as its product would be."""
    rows = []
    for field in range(_NOT_FINITE + 1):
        row, left = divmod(field + (_LARGE_OFFSET if field >= _FIRST_LARGE else _SHORT_OFFSET), 32)
        window = int.from_bytes(struct.pack(">4I", *_ROWS[row])) << left
        rows.append(struct.unpack(">4I", (window % 2**128).to_bytes(16)))
    return [np.array(column, np.uint32) for column in zip(*rows, strict=True)]


def _reduce(device: Device, magnitude: Value) -> Pair:
    """x / pi modulo 2 in units of 2^-63, as two words."""
    mantissa = (magnitude & 0x7FFFFF) | 0x800000
    if device.tuned:  # Neighbouring inputs share their row, so a large table costs an emulator less than the shifts.
        # For no input does the last word carry into a bit that `_remainder` uses. A test tries them all.
        high, middle = _upper_words(mantissa, [lookup(column, magnitude >> 23) for column in _shifted_columns()[:3]])
        return high, middle
    position = (magnitude >> 23) + where(_reaches(magnitude, _FIRST_LARGE), u32(_LARGE_OFFSET), _SHORT_OFFSET)
    high, middle, low = _upper_words(mantissa, [lookup(column, position >> 5) for column in _COLUMNS])
    left = position & 31
    return (high << left) | (middle >> 1 >> (31 - left)), (middle << left) | (low >> 1 >> (31 - left))


def _remainder(high: Value, low: Value) -> Pair:
    """What is left of x / pi after the nearest multiple of 1/2, as two floats."""
    leading = f32((high << 2).view(i32))
    shift = maximum(127 + 32 - ((leading.view(u32) >> 23) & 0xFF), 2)  # At most 30: no float is nearer a pole or root.
    normalised = ((high << shift) | (low >> (32 - shift))).view(i32)
    head = f32(normalised)
    scale = ((127 - 31 - shift) << 23).view(f32)
    return fma(head, scale, 0), fma(f32(normalised - i32(head)), scale, 0)


def _product(a: Value, b: Value) -> Pair:
    high = fma(a, b, 0)
    return high, fma(a, b, -high)


def _times(a: Pair, b: Pair) -> Pair:
    high, error = _product(a[0], b[0])
    return high, fma(a[0], b[1], fma(a[1], b[0], error))


def _plus(a: Pair, constant: float, constant_low: float | None = None) -> Pair:
    high = a[0] + constant
    low = a[1] if constant_low is None else a[1] + constant_low
    return high, low + (a[0] - (high - constant))


def _sin_and_cos(r: Pair) -> tuple[Pair, Pair]:
    square = _times(r, r)
    z = square[0]
    sin = fma(fma(fma(_SIN[4], z, _SIN[3]), z, _SIN[2]), z, _SIN[1])
    cos = fma(fma(_COS[4], z, _COS[3]), z, _COS[2])
    return (
        _times(_plus(_product(sin, z), _SIN[0], _SIN0_LOW), r),
        _plus(_times(_plus(_product(cos, z), _COS[1], _COS1_LOW), square), _COS[0]),
    )


def _quotient(a: Pair, b: Pair) -> Value:
    reciprocal = 1 / b[0]
    residual = fma(b[1], -reciprocal, fma(b[0], -reciprocal, 1))
    correction = fma(a[0], fma(reciprocal, residual, 0), fma(a[1], reciprocal, 0))
    return fma(a[0], reciprocal, correction)


def _tan_of_magnitude(device: Device, magnitude: Value) -> Value:
    high, low = _reduce(device, magnitude)
    sin, cos = _sin_and_cos(_remainder(high, low))
    odd = ((high + 0x20000000) << 1).view(i32) < 0
    numerator = where(odd, cos[0], sin[0]), where(odd, cos[1], sin[1])
    denominator = where(odd, -sin[0], cos[0]), where(odd, -sin[1], cos[1])
    return _quotient(numerator, denominator)


@routine("tan", "f32", claim=Claim(max_ulp=1, quiet_nan=True, cases=tuple(_special_cases())))
def tanf(device: Device, x: Value) -> Value:
    """Intel SVML's high-accuracy tan."""
    bits = x.view(u32)
    magnitude = bits & F32.magnitude_mask
    device.set_status(where(magnitude == _NOT_FINITE << 23, i32(DOMAIN_ERROR), 0))

    def unless_tiny() -> list[Value]:
        signed = _tan_of_magnitude(device, magnitude).view(u32) ^ (bits & F32.sign_bit)
        return [where(_reaches(magnitude, _NOT_FINITE), bits | F32.quiet_bit, signed)]

    return when(_reaches(magnitude, _FIRST_REDUCED), unless_tiny, [bits])[0].view(f32)
