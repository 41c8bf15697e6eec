"""Number formats as data, with exact rounding and spelling. Values travel as bit patterns."""

import math
import re
from collections.abc import Iterable
from dataclasses import dataclass, replace
from fractions import Fraction
from functools import cached_property
from typing import Any, ClassVar, Literal

from ulpcheck.support.errors import unknown

Rounding = Literal["nearest", "zero", "up", "down"]
Overflow = Literal["inf", "nan", "saturate"]
# What libraries disagree on in a format with no zero or no sign. Each is a field of `FloatFormat`, its default first.
CONVENTIONS = {"zero": ("smallest", "nan"), "negative": ("nan", "magnitude")}
Flag = Literal["invalid", "divide-by-zero", "overflow", "underflow", "inexact"]  # IEEE 754's exceptions.


@dataclass(frozen=True)
class IntegerFormat:
    name: str
    width: int
    signed: bool
    padding: ClassVar[int] = 0

    @property
    def dtype(self) -> str:
        return f"{'' if self.signed else 'u'}int{self.width}"

    @property
    def storage_bits(self) -> int:
        return self.width

    @property
    def lowest(self) -> int:
        return -self.signed << self.width - 1

    @property
    def highest(self) -> int:
        return (1 << self.width - self.signed) - 1

    def decode(self, bits: int) -> int:
        return bits - (1 << self.width) if self.signed and bits >> (self.width - 1) else bits

    def encode(self, value: int) -> int:
        return value & ((1 << self.width) - 1)

    def hex(self, bits: int) -> str:
        return f"0x{bits:0{self.width // 4}x}"

    def from_hex(self, text: str) -> int:
        return int(text, 16)

    def decimal(self, bits: int) -> str:
        return str(self.decode(bits))

    def hex_float(self, bits: int) -> str:
        return self.decimal(bits)


@dataclass(frozen=True)
class FloatFormat:
    """A binary floating-point format.

    One with NaN but no infinities has a single NaN magnitude, all ones, unless NaN has the pattern of -0.
    """

    name: str
    exponent_bits: int
    mantissa_bits: int
    signed: bool = True
    has_infinity: bool = True
    has_zero: bool = True  # Without zero there are no subnormals either.
    has_nan: bool = True
    dtype: str = "uint8"  # Its name in NumPy or ml_dtypes, PyTorch, CuPy and JAX. uint8 if they have no such type.
    extra_bias: int = 0  # Beyond that of an IEEE 754 format with as many exponent bits.
    nan_for_negative_zero: bool = False
    padding: int = 0  # Zero bits below the pattern in memory. See `to_memory`.
    overflow: Overflow | None = None  # Where it is not the usual one for such a format.
    zero: str = "smallest"  # What is due for an exact zero, if the format has none.
    negative: str = "nan"  # What is due for a negative value, if the format has no sign.

    @cached_property
    def width(self) -> int:
        return self.signed + self.exponent_bits + self.mantissa_bits

    @cached_property
    def storage_bits(self) -> int:
        return max(self.width + self.padding, 8)

    @cached_property
    def precision(self) -> int:
        return self.mantissa_bits + 1

    @cached_property
    def bias(self) -> int:
        return (1 << (self.exponent_bits - 1)) - 1 + self.extra_bias

    @cached_property
    def emin(self) -> int:
        return int(self.has_zero) - self.bias

    @cached_property
    def emax(self) -> int:
        return max((self.max_bits >> self.mantissa_bits) - self.bias, self.emin)

    @cached_property
    def sign_bit(self) -> int:
        return 1 << (self.width - 1) if self.signed else 0

    @property
    def has_negative_zero(self) -> bool:
        return self.signed and not self.nan_for_negative_zero

    @property
    def zeros(self) -> tuple[int, ...]:
        return (0, self.sign_bit) if self.has_negative_zero else (0,)

    @property
    def conventions(self) -> list[str]:
        """Those of `CONVENTIONS` that bear on it."""
        return ["zero"] * (not self.has_zero) + ["negative"] * (not self.signed)

    @cached_property
    def magnitude_mask(self) -> int:
        return (1 << (self.exponent_bits + self.mantissa_bits)) - 1

    @cached_property
    def max_bits(self) -> int:
        """The largest finite value. Infinity, where there is one, is the next pattern."""
        if self.nan_for_negative_zero:
            return self.magnitude_mask
        return self.magnitude_mask - (1 << self.mantissa_bits if self.has_infinity else self.has_nan)

    @cached_property
    def quiet_bit(self) -> int:
        return 1 << (self.mantissa_bits - 1) if self.has_infinity else 0

    @cached_property
    def nan_bits(self) -> int:
        """A format with no NaN is narrower than its storage, so a pattern with spare bits set stands in for one."""
        return (self.max_bits + 1) | self.quiet_bit if self.has_nan else (1 << self.storage_bits) - 1

    @cached_property
    def max_value(self) -> float:
        return self.decode(self.max_bits)

    @property
    def default_overflow(self) -> Overflow:
        if self.overflow or self.has_infinity:
            return self.overflow or "inf"
        return "saturate" if not self.has_nan or (self.has_zero and not self.signed) else "nan"

    def is_nan(self, bits: int) -> bool:
        """A pattern with spare bits set has no value, and so counts as one."""
        if self.nan_for_negative_zero and bits == self.sign_bit:
            return True
        return bits & self.magnitude_mask > self.max_bits + self.has_infinity or bits >> self.width != 0

    def is_padded(self, bits: Any) -> Any:
        """Whether its padding is all zeros, without which it will not do even as a NaN. For lanes too."""
        return not self.padding or bits >> self.width == 0

    def is_finite(self, bits: int) -> bool:
        return bits & self.magnitude_mask <= self.max_bits and not self.is_nan(bits)

    def is_subnormal(self, bits: int) -> bool:
        return self.has_zero and 0 < bits & self.magnitude_mask < 1 << self.mantissa_bits and self.is_finite(bits)

    def ordinal(self, bits: int) -> int:
        """The number of steps from zero, with its sign. Both zeros are 0."""
        return -(bits & self.magnitude_mask) if bits & self.sign_bit else bits

    def from_ordinal(self, ordinal: int) -> int:
        return ordinal if ordinal >= 0 else self.sign_bit | -ordinal

    def decode(self, bits: int) -> float:
        """The exact value: every format here fits in a Python float."""
        if self.is_nan(bits):
            return math.nan
        field, mantissa = divmod(bits & self.magnitude_mask, 1 << self.mantissa_bits)
        if not self.is_finite(bits):
            value = math.inf
        elif field == 0 and self.has_zero:
            value = math.ldexp(mantissa, self.emin - self.mantissa_bits)
        else:
            value = math.ldexp(mantissa + (1 << self.mantissa_bits), field - self.bias - self.mantissa_bits)
        return -value if bits & self.sign_bit else value

    def exponent(self, value: Fraction) -> int:
        """floor(log2 |value|), held within the format's exponents."""
        return self.emin if value == 0 else min(max(floor_log2(value), self.emin), self.emax)

    def ulp(self, value: Fraction) -> Fraction:
        return power_of_two(self.exponent(value) - self.mantissa_bits)

    def rounded_magnitude(self, value: Fraction, rounding: Rounding) -> int:
        """The pattern of |value| after one rounding. It exceeds `max_bits` when the value overflows."""
        exponent = self.exponent(value)
        shift = self.mantissa_bits - exponent
        divisor = value.denominator << max(-shift, 0)
        steps, rest = divmod(abs(value.numerator) << max(shift, 0), divisor)
        if rounding == "nearest":
            steps += 2 * rest > divisor or (2 * rest == divisor and steps % 2 == 1)
        elif rounding == ("down" if value < 0 else "up"):
            steps += rest != 0
        return max(steps + ((exponent + self.bias - 1) << self.mantissa_bits), 0)

    def encode(self, value: Fraction | float, rounding: Rounding = "nearest", overflow: Overflow | None = None) -> int:
        """The pattern due for an exact value, rounded once."""
        overflow = overflow or self.default_overflow
        value = -value if self.negative == "magnitude" and value < 0 else value
        if value != value or (not self.signed and (value < 0 or value == math.inf)):
            return self.nan_bits
        if value == 0 and self.zero == "nan":
            return self.nan_bits
        negative = value < 0 or (value == 0 and math.copysign(1.0, value) < 0)
        sign = self.sign_bit if negative else 0
        if not (isinstance(value, float) and math.isinf(value)):
            magnitude = self.rounded_magnitude(Fraction(value), rounding)
            if magnitude <= self.max_bits:
                return sign | magnitude if magnitude or self.has_negative_zero else 0
            if rounding in ("zero", "up" if negative else "down"):
                return sign | self.max_bits
        return {"inf": sign | (self.max_bits + 1), "nan": self.nan_bits, "saturate": sign | self.max_bits}[overflow]

    def hex(self, bits: int) -> str:
        """The bit pattern as it is in memory, at its full width."""
        return "0x" + f"{to_memory(bits, self):x}".zfill(self.storage_bits // 4)

    def from_hex(self, text: str) -> int:
        return int(from_memory(int(text, 16), self))

    def hex_float(self, bits: int) -> str:
        """The value as C's %a writes it, as in 0x1.8p+3."""
        return re.sub(r"\.?0*p", "p", self.decode(bits).hex())

    def decimal(self, bits: int) -> str:
        """The shortest decimal that reads back as this pattern; six digits at least, where the value has them."""
        value = self.decode(bits)
        if not math.isfinite(value) or value == 0:
            return f"{value:g}"
        spellings = (f"{value:.{digits}g}" for digits in range(6, 18))
        return next(text for text in spellings if self.encode(Fraction(text)) == bits)


Format = FloatFormat | IntegerFormat


def _rotated(bits: Any, count: int, width: int) -> Any:
    return (bits << count) & ((1 << width) - 1) | bits >> (width - count)


def to_memory(bits: Any, format: Format) -> Any:
    """Patterns as a target holds them and a user writes them. For arrays too.

    Within ulpcheck a format's padding lies above its pattern, so that neighbouring values differ by 1 in any format.
    """
    return _rotated(bits, format.padding, format.storage_bits) if format.padding else bits


def from_memory(stored: Any, format: Format) -> Any:
    """The inverse. Padding that is not zero gives a pattern too wide for the format."""
    return _rotated(stored, format.width, format.storage_bits) if format.padding else stored


def departures(choices: Iterable[str]) -> list[str]:
    """Of choices such as zero=nan, those that are not the default."""
    return [each for each in choices if each not in (f"{name}={values[0]}" for name, values in CONVENTIONS.items())]


def with_conventions(format: Format, choices: Iterable[str]) -> Format:
    """The format as a result is rounded to it, under those of the choices that bear on it."""
    if not isinstance(format, FloatFormat):
        return format
    chosen: dict[str, Any] = dict(each.split("=") for each in choices)
    return replace(format, **{name: chosen[name] for name in format.conventions if name in chosen})


def power_of_two(exponent: int) -> Fraction:
    return Fraction(1 << exponent) if exponent >= 0 else Fraction(1, 1 << -exponent)


def floor_log2(value: Fraction) -> int:
    numerator, denominator = abs(value.numerator), value.denominator
    guess = numerator.bit_length() - denominator.bit_length()
    return guess - (numerator << max(-guess, 0) < denominator << max(guess, 0))


def scale_format(exponent_bits: int, mantissa_bits: int) -> FloatFormat:
    """An unsigned block-scale format, such as ue4m3."""
    name = f"ue{exponent_bits}m{mantissa_bits}"
    return FloatFormat(name, exponent_bits, mantissa_bits, signed=False, has_infinity=False)


def _fnuz(name: str, exponent_bits: int, mantissa_bits: int, extra_bias: int) -> FloatFormat:
    """Finite, with NaN in place of -0."""
    return FloatFormat(
        name, exponent_bits, mantissa_bits, has_infinity=False, dtype=f"float8_{name}", extra_bias=extra_bias,
        nan_for_negative_zero=True,
    )  # fmt: skip


F64 = FloatFormat("f64", 11, 52, dtype="float64")
F32 = FloatFormat("f32", 8, 23, dtype="float32")
F16 = FloatFormat("f16", 5, 10, dtype="float16")
BF16 = FloatFormat("bf16", 8, 7, dtype="bfloat16")
E4M3FN = FloatFormat("e4m3fn", 4, 3, has_infinity=False, dtype="float8_e4m3fn")
E5M2 = FloatFormat("e5m2", 5, 2, dtype="float8_e5m2")
E8M0 = FloatFormat("e8m0", 8, 0, signed=False, has_infinity=False, has_zero=False, dtype="float8_e8m0fnu")
E2M1FN = FloatFormat("e2m1fn", 2, 1, has_infinity=False, has_nan=False, dtype="float4_e2m1fn")
TF32 = FloatFormat("tf32", 8, 10, dtype="float32", padding=13)
_OTHER_NARROW = (
    FloatFormat("e4m3", 4, 3, dtype="float8_e4m3"),
    FloatFormat("e3m4", 3, 4, dtype="float8_e3m4"),
    _fnuz("e4m3fnuz", 4, 3, extra_bias=1),
    _fnuz("e5m2fnuz", 5, 2, extra_bias=1),
    _fnuz("e4m3b11fnuz", 4, 3, extra_bias=4),
    FloatFormat("e5m3fnu", 5, 3, signed=False, has_infinity=False, dtype="float8_e5m3fnu", overflow="nan"),
    FloatFormat("e2m3fn", 2, 3, has_infinity=False, has_nan=False, dtype="float6_e2m3fn"),
    FloatFormat("e3m2fn", 3, 2, has_infinity=False, has_nan=False, dtype="float6_e3m2fn"),
)
INTEGER_FORMATS = tuple(
    IntegerFormat(f"{sign}{width}", width, sign == "i") for sign in "iu" for width in (8, 16, 32, 64)
)
I8, I16, I32, I64, U8, U16, U32, U64 = INTEGER_FORMATS

SCALE_FORMATS = tuple(scale_format(e, m) for e in range(1, 9) for m in range(9 - e))
_ALL: tuple[Format, ...] = (
    F64, F32, TF32, F16, BF16, E4M3FN, E5M2, E8M0, *_OTHER_NARROW, E2M1FN, *SCALE_FORMATS, *INTEGER_FORMATS,
)  # fmt: skip
FORMATS: dict[str, Format] = {each.name: each for each in _ALL}
# The format that each dtype stands for. Others only borrow one.
BY_DTYPE = {each.dtype: each for each in _ALL if each not in SCALE_FORMATS and not each.padding}
_ALIASES = {
    "double": "f64", "binary64": "f64", "float": "f32", "binary32": "f32", "half": "f16", "binary16": "f16",
    **{dtype: each.name for dtype, each in BY_DTYPE.items()},
}  # fmt: skip


# A complex value is two columns, each in the format of its parts.
COMPLEX_FORMATS = {"c64": F32, "c128": F64}
_COMPLEX_ALIASES = {"complex64": "c64", "complex128": "c128"}


def complex_format(name: str) -> str | None:
    """The usual spelling, if this names a complex format."""
    spelling = name.strip().lower()
    return spelling if spelling in COMPLEX_FORMATS else _COMPLEX_ALIASES.get(spelling)


def find_format(name: str) -> Format:
    """For a complex format, that of its parts."""
    if spelling := complex_format(name):
        return COMPLEX_FORMATS[spelling]
    spelling = name.strip().lower()
    try:
        return FORMATS[_ALIASES.get(spelling, spelling)]
    except KeyError:
        raise unknown("format", name, [*FORMATS, *COMPLEX_FORMATS]) from None
