"""Functions whose results are simply right or wrong, each defined twice: in Python for the judge, and for kernels."""

import math
from typing import cast

from ulpcheck.functions.function import Function
from ulpcheck.functions.output import INF, NAN, ExactOutput
from ulpcheck.kernels.graph import Value, i32, unsigned
from ulpcheck.kernels.ops import is_nan, leading_zeros, when, where
from ulpcheck.kernels.values import value_of
from ulpcheck.numbers.formats import F32, I32, U32, FloatFormat, Format


def _fraction(format: Format, bits: int) -> int:
    return cast(FloatFormat, format).encode(math.frexp(format.decode(bits))[0])


def _fraction_misfit(argument: Format, result: Format) -> str | None:
    if result != argument:
        return "its fraction must have the format of its argument"
    if cast(FloatFormat, result).emin >= 0:
        return f"its fraction is from 1/2 to 1, where {result.name} has no normal numbers"
    return None


def _split(format: FloatFormat, bits: Value) -> tuple[Value, ...]:
    """frexp on lanes: the fraction's pattern, and the exponent."""
    integer, shift = unsigned(max(format.width, 32)), format.mantissa_bits
    bits = integer(bits)
    magnitude = bits & format.magnitude_mask

    def of_normal(normal: Value, lift: Value | int = 0) -> list[Value]:
        fraction = (normal & (format.sign_bit | (1 << shift) - 1)) | ((format.bias - 1) << shift)
        return [fraction, i32((normal & format.magnitude_mask) >> shift) - (format.bias - 1) - lift]

    def of_any() -> list[Value]:
        lift = leading_zeros(magnitude | 1) - (integer.bits - 1 - shift)
        lifted = (bits & format.sign_bit) | magnitude << (lift & (integer.bits - 1))
        fraction, exponent = of_normal(lifted, i32(lift))
        unchanged = (magnitude == 0) | (magnitude > format.max_bits)
        return [where(unchanged, bits, fraction), where(unchanged, 0, exponent)]

    least_normal = 1 << shift if format.has_zero else 0
    is_normal = magnitude - least_normal <= format.max_bits - least_normal
    return when(~is_normal, of_any, of_normal(bits), rare=True)


def _fraction_holds(format: Format, bits: Value, result: Value) -> Value:
    due, _ = _split(cast(FloatFormat, format), bits)
    return (due.type(result) == due) | (is_nan(value_of(bits, format)) & is_nan(value_of(result, format)))


def _ctz(format: Format, bits: int) -> int:
    return next((position for position in range(format.width) if bits >> position & 1), format.width)


def _ctz_holds(format: Format, bits: Value, count: Value) -> Value:
    named_bit = 1 << bits.type(count & (format.width - 1))
    return where(bits == 0, count == format.width, ((bits & -bits) == named_bit) & (count < format.width))


def _exponent_field(format: Format, bits: int) -> int:
    described = cast(FloatFormat, format)
    return (bits & described.magnitude_mask) >> described.mantissa_bits


def _exponent_field_holds(format: Format, bits: Value, result: Value) -> Value:
    described = cast(FloatFormat, format)
    return result == result.type((bits & described.magnitude_mask) >> described.mantissa_bits)


_SPECIAL = (0.0, -0.0, INF, -INF, NAN)

ALL = (
    Function(
        "frexp",
        (
            ExactOutput("fraction", _fraction, _fraction_holds, result=F32, examples=_SPECIAL, misfit=_fraction_misfit),
            ExactOutput(
                "exponent",
                lambda format, bits: I32.encode(math.frexp(format.decode(bits))[1]),
                lambda format, bits, result: result.view(i32) == _split(cast(FloatFormat, format), bits)[1],
                examples=_SPECIAL,
                unspecified="not abs(x) < inf",
                misfit=lambda _, result: None if result.width == 32 else "its exponent is a 32-bit integer",
            ),
        ),
    ),
    ExactOutput("ctz", _ctz, _ctz_holds, arguments=(U32,), examples=(0.0,)),
    ExactOutput(
        "isnan",
        lambda format, bits: int(math.isnan(format.decode(bits))),
        lambda format, bits, result: result == result.type(is_nan(value_of(bits, format))),
    ),
    ExactOutput("exponent_field", _exponent_field, _exponent_field_holds),
)
