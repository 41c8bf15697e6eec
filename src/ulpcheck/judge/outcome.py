"""The flags and error codes that describe a scored result, shared by the judge and the kernels."""

import math
import struct
from fractions import Fraction
from typing import Any

import numpy as np

MISROUNDED = 1 << 0
UNSCORED = 1 << 1  # Has no place in the histogram or the maximum.
OUTSIDE = 1 << 2  # The specification promises nothing at this input.
OVER_LIMIT = 1 << 3
WRONG_CLASS = 1 << 4
ZERO_SIGN = 1 << 5
EARLY_OVERFLOW = 1 << 6
FLUSHED = 1 << 7
OUT_OF_RANGE = 1 << 8
NON_MONOTONIC = 1 << 9
FATAL = 1 << 10  # A wrong class where one is promised, or a wrong sign on a zero whose sign is prescribed.
UNDECIDED = 1 << 11  # The screen cannot tell; only the next line's two flags may be set with it.

RANGE_OR_ORDER = OUT_OF_RANGE | NON_MONOTONIC
INCORRECT = MISROUNDED | WRONG_CLASS | ZERO_SIGN | FLUSHED
FINDING_FLAGS = {
    "over-limit": OVER_LIMIT,
    "wrong-class": WRONG_CLASS,
    "zero-sign": ZERO_SIGN,
    "early-overflow": EARLY_OVERFLOW,
    "flushed": FLUSHED,
    "out-of-range": OUT_OF_RANGE,
    "non-monotonic": NON_MONOTONIC,
}

# The histogram's edges. Each has at most three significant bits, which is how the kernels recognise one.
EDGES = (0.5, 0.625, 0.75, 0.875, 1.0, 1.5, 2.0, 3.0, 4.0, *(2.0**n for n in (3, 4, 5, 6, 7, 8, 9, 10, 16, 24)))
ERROR_CAP = 2.0**1000  # In ULPs. A larger error is reported as this.
KEY_STEP = 2.0**-20  # Errors are ranked in steps of this many ULPs; see `key_of`.


def error_code_of(error: float) -> int:
    """An error code: the upper 32 bits of the float64, rounded up. It keeps 21 significant bits and the order."""
    bits: int = struct.unpack("<Q", struct.pack("<d", error))[0]
    return (bits + 0xFFFFFFFF) >> 32


def error_at(error_code: Any) -> Any:
    """The error that a code stands for. For arrays too."""
    return (np.asarray(error_code, np.uint64) << np.uint64(32)).view(np.float64)


def key_of(error_code: Any) -> Any:
    """The code by which an error is ranked: rounded up to a multiple of 2^-20, or above 1 to 20 significant bits."""
    error = np.minimum(error_at(error_code), 2.0)
    stepped = np.asarray(np.ceil(error / KEY_STEP) * KEY_STEP).view(np.int64) >> 32
    return np.where(error <= 1, stepped, (np.asarray(error_code, np.int64) + 1) & ~1)


def key_of_error(error: float) -> int:
    """`key_of(error_code_of(error))`, without NumPy's overhead."""
    return error_code_of(math.ceil(error / KEY_STEP) * KEY_STEP) if error <= 1 else (error_code_of(error) + 1) & ~1


def to_float(error: Fraction) -> float:
    """Rounds to odd, so that an error just beside a limit stays on its side of it."""
    nearest = float(error)
    if nearest == error or struct.pack("<d", nearest)[0] & 1:
        return nearest
    return math.nextafter(nearest, math.inf if error > nearest else 0.0)
