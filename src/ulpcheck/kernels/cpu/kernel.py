"""Runs a lane program on this CPU."""

import ctypes
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ulpcheck.kernels.cpu.llvm import ENTRY, to_llvm
from ulpcheck.kernels.cpu.native import address_of, has_feature
from ulpcheck.kernels.program import Program

Segments = NDArray[np.int64]
_SIGNATURE = ctypes.CFUNCTYPE(None, ctypes.c_void_p, ctypes.c_int64, ctypes.c_void_p)
_PREFETCH_BYTES = 1024  # A batch outgrows the cache, and without this the lightest kernels wait for memory.


def register_lanes() -> int:
    """How many 32-bit lanes one SIMD register holds."""
    return 16 if has_feature("avx512f") else 8 if has_feature("avx") else 4


class Kernel:
    """A compiled program. Each step works on `registers` vectors: more hide latency, but spill to memory."""

    def __init__(self, program: Program, registers: int = 2) -> None:
        self.program = program
        self._code = _SIGNATURE(address_of(to_llvm(program, register_lanes() * registers, _PREFETCH_BYTES), ENTRY))
        self._parameters = np.array(program.parameters, np.uint64)
        self._fixed = [array.ctypes.data for array in (self._parameters, *program.tables)]
        self._pointers = ctypes.c_void_p * (len(program.arrays) + len(self._fixed))
        self._item_sizes = [(name, type.bits // 8) for name, type in program.arrays.items()]

    def run(self, segments: Segments, arrays: Mapping[str, NDArray[Any]]) -> None:
        """Lengths are not checked: every segment must lie within the arrays."""
        pointers = []
        for name, item_size in self._item_sizes:
            array = arrays[name]
            if array.itemsize != item_size or not array.flags.c_contiguous:
                raise TypeError(f"array {name} must be contiguous, with items of {item_size} bytes")
            pointers.append(array.ctypes.data)
        segments = np.ascontiguousarray(segments, np.int64)
        self._code(segments.ctypes.data, len(segments), self._pointers(*pointers, *self._fixed))

    def map(self, length: int, arrays: Mapping[str, NDArray[Any]]) -> None:
        """Runs the first `length` lanes as one segment."""
        self.run(np.array([[0, length, 0]], np.int64), arrays)
