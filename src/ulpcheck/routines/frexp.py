"""libclc's generic frexp in float32, float64 and float16.

Claim: the mantissa and the exponent are exact. Measured: they are, for every float32 and float16. On a device that
flushes float64 inputs, a float64 subnormal compares equal to zero and comes back as it is, with exponent 0.
"""

import math

from ulpcheck.emulation import Claim, Device, SpecialCase, Value, i32, is_nan, routine, when, where
from ulpcheck.kernels.graph import Type
from ulpcheck.numbers.formats import F32, F64, FloatFormat

_CLAIM = Claim(
    spec="opencl-full",
    flush=False,
    cases=(
        *(SpecialCase("frexp(±0) is ±0, with exponent 0", (x,), x) for x in (0.0, -0.0)),
        *(SpecialCase("frexp(±inf) is ±inf, with exponent 0", (x,), x) for x in (math.inf, -math.inf)),
        SpecialCase("frexp(NaN) is NaN, with exponent 0", (math.nan,), math.nan),
    ),
)


def _split(x: Value, format: FloatFormat, scaling: int, is_zero: Value) -> tuple[Value, Value]:
    integer, places = Type("i", format.width), format.mantissa_bits
    bits = x.view(integer)
    magnitude = bits & format.magnitude_mask
    subnormal = (magnitude > 0) & (magnitude < 1 << places)

    def scaled_up() -> list[Value]:
        # Setting an exponent and subtracting its implicit one multiplies by 2^scaling, with no subnormal operand.
        with_one = (magnitude | (scaling + 1) << places).view(x.type)
        return [(with_one - 2.0 ** (format.emin + scaling)).view(integer)]

    (normal,) = when(subnormal, scaled_up, [magnitude])
    exponent = (normal >> places) - (format.bias - 1) - where(subnormal, integer(scaling), 0)
    mantissa = (bits & format.sign_bit) | (format.bias - 1) << places | (normal & (1 << places) - 1)
    unchanged = is_zero | (abs(x) == math.inf) | is_nan(x)
    return where(unchanged, x, mantissa.view(x.type)), i32(where(unchanged, 0, exponent))


def _split_f32(x: Value) -> tuple[Value, Value]:
    return _split(x, F32, 26, is_zero=x.view(i32) & F32.magnitude_mask == 0)


@routine("frexp", "f32", claim=_CLAIM)
def frexpf(device: Device, x: Value) -> tuple[Value, Value]:
    """libclc's frexp."""
    return _split_f32(x)


@routine("frexp", "f64", claim=_CLAIM)
def frexp(device: Device, x: Value) -> tuple[Value, Value]:
    """libclc's frexp."""
    return _split(x, F64, 54, is_zero=x == 0)


@routine("frexp", "f16", claim=_CLAIM)
def frexpf16(device: Device, x: Value) -> tuple[Value, Value]:
    """libclc's frexp, computed in float32."""
    return _split_f32(x)
