"""Arrays of bit patterns, and their values."""

from collections.abc import Sequence
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ulpcheck.numbers.formats import F32, F64, Format

Bits = NDArray[Any]  # Unsigned integers of the format's storage width.
Columns = tuple[Bits, ...]  # One array for each argument, or for each result.


def bits_dtype(format: Format) -> np.dtype[Any]:
    return np.dtype(f"u{format.storage_bits // 8}")


@cache
def value_table(format: Format) -> NDArray[np.float64]:
    """The value of every pattern of a format of at most 16 bits."""
    return np.array([format.decode(bits) for bits in range(1 << format.storage_bits)], np.float64)


def values_of(bits: Bits, format: Format) -> NDArray[np.float64]:
    """The values of floating-point patterns. NaN payloads are lost."""
    if format == F64:
        return bits.view(np.float64)
    if format == F32:
        with np.errstate(invalid="ignore"):
            return bits.view(np.float32).astype(np.float64)
    values: NDArray[np.float64] = value_table(format)[bits]
    return values


def joined(*parts: Columns) -> Columns:
    return tuple(map(np.concatenate, zip(*parts, strict=True)))


def picked(columns: Columns, selection: NDArray[Any] | slice) -> Columns:
    return tuple(column[selection] for column in columns)


def columns_of(cases: Sequence[Sequence[int]], formats: Sequence[Format]) -> Columns:
    return tuple(np.array([case[place] for case in cases], bits_dtype(format)) for place, format in enumerate(formats))
