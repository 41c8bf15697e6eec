"""Arrays of bit patterns, and their values."""

from collections.abc import Sequence
from functools import cache
from importlib import import_module
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ulpcheck.numbers.formats import F32, F64, Format, IntegerFormat, to_memory
from ulpcheck.support.errors import UsageError

Bits = NDArray[Any]  # Unsigned integers of the format's storage width.
Columns = tuple[Bits, ...]  # One array for each argument, or for each result.


@cache
def bits_dtype(format: Format) -> np.dtype[Any]:
    return np.dtype(f"u{format.storage_bits // 8}")


@cache
def value_dtype(format: Format) -> np.dtype[Any]:
    """NumPy's dtype for the format's values. ml_dtypes is imported only for one that NumPy lacks."""
    home = np if hasattr(np, format.dtype) else import_module("ml_dtypes")
    if not hasattr(home, format.dtype):
        raise UsageError(f"ml_dtypes {home.__version__} has no dtype {format.dtype}, for {format.name}; upgrade it")
    dtype: np.dtype[Any] = np.dtype(getattr(home, format.dtype))
    return dtype


def as_values(bits: Bits, format: Format) -> NDArray[Any]:
    """The patterns as an array of the format's own dtype."""
    values: NDArray[Any] = to_memory(bits, format).view(value_dtype(format))
    return values


@cache
def value_table(format: Format) -> NDArray[np.float64]:
    """The value of every pattern of a format of at most 16 bits."""
    bits = np.arange(1 << format.storage_bits, dtype=bits_dtype(format))
    if isinstance(format, IntegerFormat):
        return values_of(bits, format)
    fields, steps = np.arange(1 << format.exponent_bits)[:, None], 1 << format.mantissa_bits
    normal = (fields != 0) | (not format.has_zero)
    units = np.ldexp(1.0, np.where(normal, fields - format.bias, format.emin) - format.mantissa_bits)
    sizes = ((np.arange(steps, dtype=np.float64) + normal * steps) * units).ravel()
    sizes[format.max_bits + 1 :] = np.inf
    values = np.resize(np.append(sizes, -sizes) if format.signed else sizes, len(bits))
    values[are_nan(bits, format)] = np.nan
    return values


def values_of(bits: Bits, format: Format) -> NDArray[np.float64]:
    """The values of patterns. NaN payloads are lost, as are the low bits of an integer beyond 2^53."""
    if isinstance(format, IntegerFormat):
        return bits.view(format.dtype).astype(np.float64)
    if format == F64:
        return bits.view(np.float64)
    if format == F32:
        with np.errstate(invalid="ignore"):
            return bits.view(np.float32).astype(np.float64)
    if format.padding:
        return np.where(format.is_padded(bits), values_of(to_memory(bits, format), F32), np.nan)
    values: NDArray[np.float64] = value_table(format)[bits]
    return values


def are_nan(bits: Bits, format: Format) -> NDArray[np.bool_]:
    """`FloatFormat.is_nan` for an array. No integer is."""
    if isinstance(format, IntegerFormat):
        return np.zeros(len(bits), bool)
    nan: NDArray[np.bool_] = bits & format.magnitude_mask > format.max_bits + format.has_infinity
    if format.nan_for_negative_zero:
        nan |= bits == format.sign_bit
    return nan | (bits >> format.width != 0) if format.width < format.storage_bits else nan


def joined(*parts: Columns) -> Columns:
    return tuple(map(np.concatenate, zip(*parts, strict=True)))


def picked(columns: Columns, selection: NDArray[Any] | slice) -> Columns:
    return tuple(column[selection] for column in columns)


def columns_of(cases: Sequence[Sequence[int]], formats: Sequence[Format]) -> Columns:
    return tuple(np.array([case[place] for case in cases], bits_dtype(format)) for place, format in enumerate(formats))
