"""Functions with integer results. Each is defined twice: in Python for the judge, and as a test on lanes."""

import math
from collections.abc import Sequence
from typing import cast

from ulpcheck.functions.base import INF, NAN, DiscreteFunction
from ulpcheck.kernels.graph import Value, i32, u32, unsigned
from ulpcheck.kernels.ops import is_nan, leading_zeros, when, where
from ulpcheck.kernels.values import value_of
from ulpcheck.numbers.formats import I32, FloatFormat, Format


def _frexp(format: Format, bits: int) -> tuple[int, int]:
    mantissa, exponent = math.frexp(format.decode(bits))
    return cast(FloatFormat, format).encode(mantissa), I32.encode(exponent)


def _frexp_holds(any_format: Format, bits: Value, results: Sequence[Value]) -> list[Value]:
    format = cast(FloatFormat, any_format)
    word = unsigned(max(format.width, 32))
    bits, mantissa, shift = word(bits), word(results[0]), format.mantissa_bits
    magnitude = bits & format.magnitude_mask

    def normalised() -> tuple[Value, Value]:
        lift = leading_zeros(magnitude | 1) - (word.bits - 1 - shift)
        return magnitude << (lift & (word.bits - 1)), 1 - i32(lift)

    field = i32(magnitude >> shift)
    fraction, field = when(field == 0, normalised, (magnitude, field))
    due = (bits & format.sign_bit) | ((format.bias - 1) << shift) | (fraction & ((1 << shift) - 1))
    unchanged = (magnitude == 0) | (magnitude > format.max_bits)
    both_nan = is_nan(value_of(bits, format)) & is_nan(value_of(mantissa, format))
    exponent_holds = results[1].view(i32) == where(unchanged, 0, field - (format.bias - 1))
    return [(mantissa == where(unchanged, bits, due)) | both_nan, exponent_holds]


def _ctz(format: Format, bits: int) -> tuple[int]:
    return (next((position for position in range(format.width) if bits >> position & 1), format.width),)


def _ctz_holds(format: Format, bits: Value, results: Sequence[Value]) -> list[Value]:
    count = results[0]
    named_bit = 1 << bits.type(count & (format.width - 1))
    return [where(bits == 0, count == format.width, ((bits & -bits) == named_bit) & (count < format.width))]


def _exponent_field(format: Format, bits: int) -> tuple[int]:
    described = cast(FloatFormat, format)
    return ((bits & described.magnitude_mask) // 2**described.mantissa_bits,)


def _exponent_field_holds(format: Format, bits: Value, results: Sequence[Value]) -> list[Value]:
    described = cast(FloatFormat, format)
    return [results[0] == u32((bits & described.magnitude_mask) >> described.mantissa_bits)]


ALL = (
    DiscreteFunction(
        "frexp",
        _frexp,
        _frexp_holds,
        result_count=2,
        examples=(0.0, -0.0, INF, -INF, NAN),
        labels={1: "exponent"},
        unspecified={1: "not abs(x) < inf"},
    ),
    DiscreteFunction("ctz", _ctz, _ctz_holds, examples=(0.0,)),
    DiscreteFunction(
        "isnan",
        lambda format, bits: (int(math.isnan(format.decode(bits))),),
        lambda format, bits, results: [results[0] == u32(is_nan(value_of(bits, cast(FloatFormat, format))))],
    ),
    DiscreteFunction("exponent_field", _exponent_field, _exponent_field_holds),
)
