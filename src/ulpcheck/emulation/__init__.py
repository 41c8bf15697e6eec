"""What a routine is written with. Its operations, Python's operators included, behave as the device model says."""

from ulpcheck.emulation.definition import Device, Routine, lookup, routine
from ulpcheck.functions.special import SpecialCase
from ulpcheck.kernels.graph import Value, f32, f64, i32, i64, u32, u64
from ulpcheck.kernels.ops import (
    ceil,
    copysign,
    floor,
    fma,
    is_nan,
    leading_zeros,
    maximum,
    minimum,
    reverse_bits,
    rint,
    sqrt,
    trailing_zeros,
    trunc,
    when,
    where,
)
from ulpcheck.limits.claim import Claim

__all__ = [
    "Claim", "Device", "Routine", "SpecialCase", "Value", "ceil", "copysign", "f32", "f64", "floor", "fma", "i32",
    "i64", "is_nan", "leading_zeros", "lookup", "maximum", "minimum", "reverse_bits", "rint", "routine", "sqrt",
    "trailing_zeros", "trunc", "u32", "u64", "when", "where",
]  # fmt: skip
