"""Composable Kernel's ScaleFormat: unsigned block-scale formats of at most 8 bits.

Claim: round to nearest even, saturating. Measured: encode misses it on 11,534,331 inputs in both UE4M3 and UE5M3,
because it flushes a subnormal result too early or rounds it twice. With no mantissa bits it also overflows to NaN.
"""

import math
from collections.abc import Iterator

from ulpcheck.emulation import Claim, Device, Routine, SpecialCase, Value, f32, i32, routine, u32, when, where
from ulpcheck.numbers.formats import F32, FloatFormat
from ulpcheck.numbers.numerals import Pattern

JOBS = "encode", "decode", "is_nan", "exponent"  # A routine is named for its job and its format.


def _rounded_shift(value: Value, count: Value | int, odd: Value) -> Value:
    """value / 2^count to nearest. A tie goes up where `odd` is 1."""
    return (value + (1 << (count - 1)) - 1 + odd) >> count


def _encode(x: Value, format: FloatFormat) -> Value:
    places, nan = format.mantissa_bits, format.magnitude_mask
    mantissa_mask, dropped = (1 << places) - 1, F32.mantissa_bits - places
    # Upstream's `a | mask - 1` is a | (mask - 1) in a byte: all ones when there is no mantissa.
    largest = (nan - mantissa_mask | mantissa_mask - 1) & 0xFF

    magnitude = x.view(i32) & F32.magnitude_mask
    field = magnitude >> 23
    # With no mantissa bits there is no odd one, and every tie goes down.
    rounded = _rounded_shift(magnitude & 0x7FFFFF, dropped, (magnitude >> dropped) & mantissa_mask & 1)
    code = ((field - F32.bias + format.bias) << places) + rounded
    exponent = code >> places

    def subnormal() -> list[Value]:
        significand, count = (code & mantissa_mask) + (1 << places), 1 - exponent
        return [_rounded_shift(significand, count, (significand >> count) & 1)]

    normal = where(exponent <= 0, 0, where(code >= nan, largest, code))
    (finite,) = when((exponent <= 0) & (exponent > -places), subnormal, [normal])
    return where((x < 0) | (field == 0xFF), nan, where(field == 0, 0, finite))


def _is_nan(code: Value, format: FloatFormat) -> Value:
    return code & format.magnitude_mask == format.magnitude_mask


def _decode(code: Value, format: FloatFormat) -> Value:
    field = (code >> format.mantissa_bits) & (1 << format.exponent_bits) - 1
    mantissa, step = f32(i32(code & (1 << format.mantissa_bits) - 1)), 2.0**-format.mantissa_bits
    power = ((field + F32.bias - format.bias) << 23).view(f32)
    value = where(field == 0, 2.0**format.emin * mantissa * step, power * (1 + mantissa * step))
    return where(_is_nan(code, format), u32(F32.nan_bits).view(f32), value)


def _encoder_cases(format: FloatFormat) -> Iterator[SpecialCase]:
    yield from (SpecialCase("±0 gives 0", (x,), 0.0) for x in (0.0, -0.0))
    yield from (SpecialCase("a negative value gives NaN", (x,), math.nan) for x in (-1.0, -F32.max_value))
    yield from (SpecialCase("±inf and NaN give NaN", (x,), math.nan) for x in (math.inf, -math.inf, math.nan))
    yield SpecialCase("too large a value saturates", (F32.max_value,), format.max_value)


def scale_routines(format: FloatFormat) -> Iterator[Routine]:
    name = format.name
    nearest = Claim(spec="correctly-rounded", flush=False, overflow="saturate", cases=tuple(_encoder_cases(format)))
    decoder_cases = (
        SpecialCase("code 0 gives +0", (Pattern(0),), 0.0),
        SpecialCase("the NaN code gives a quiet NaN", (Pattern(format.nan_bits),), math.nan),
    )

    @routine("cast", "f32", to=name, claim=nearest, name=f"encode_{name}")
    def encode(device: Device, x: Value) -> Value:
        """Composable Kernel's ScaleFormat::encode."""
        return _encode(x, format)

    @routine("cast", name, to="f32", claim=Claim(max_ulp=0, quiet_nan=True, cases=decoder_cases), name=f"decode_{name}")
    def decode(device: Device, code: Value) -> Value:
        """Composable Kernel's ScaleFormat::decode."""
        return _decode(code, format)

    @routine("isnan", name, to="i32", claim=Claim(max_ulp=0), name=f"is_nan_{name}")
    def is_nan(device: Device, code: Value) -> Value:
        """Composable Kernel's ScaleFormat::is_nan."""
        return i32(_is_nan(code, format))

    @routine("exponent_field", name, to="i32", claim=Claim(max_ulp=0), name=f"exponent_{name}")
    def exponent(device: Device, code: Value) -> Value:
        """Composable Kernel's ScaleFormat::exponent."""
        return code >> format.mantissa_bits

    yield from (encode, decode, is_nan, exponent)
