"""The arrays that a target is called on."""

import numpy as np

from ulpcheck.numbers.arrays import Bits, bits_dtype
from ulpcheck.numbers.formats import Format

ALIGNMENT = 64
MARGIN = 256  # Bytes on each side, so that a target that overruns by a vector harms nothing.


def aligned(length: int, format: Format, offset: int = 0, stride: int = 1) -> Bits:
    """An array that starts `offset` elements past a 64-byte boundary."""
    dtype = bits_dtype(format)
    raw = np.zeros((offset + length * stride) * dtype.itemsize + 2 * MARGIN + ALIGNMENT, np.uint8)
    start = MARGIN + -raw.ctypes.data % ALIGNMENT
    return raw[start : start + (offset + length * stride) * dtype.itemsize].view(dtype)[offset::stride]


def with_predecessor(length: int, format: Format) -> Bits:
    """An aligned array with one more element before it, for the lane before the first."""
    return aligned(length + 1, format, ALIGNMENT * 8 // format.storage_bits - 1)
