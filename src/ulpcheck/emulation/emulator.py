"""Runs a traced routine on this CPU as a device model would."""

from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager
from functools import cached_property, lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ulpcheck.emulation.lowering import exact_program, hopeful_program
from ulpcheck.emulation.models import Model
from ulpcheck.kernels.cpu.kernel import Kernel, Segments, kernel_of
from ulpcheck.kernels.program import Program
from ulpcheck.numbers.formats import Rounding

_SEGMENT = 1 << 12  # How many inputs are run again for one doubt.


@lru_cache(maxsize=16)
def _segments(length: int) -> Segments:
    starts = np.arange(0, length, _SEGMENT, dtype=np.int64)
    return np.column_stack([starts, np.minimum(starts + _SEGMENT, length), starts])


class Emulator:
    """Runs everything at the host's speed, and then exactly wherever a subnormal or a NaN left a doubt."""

    def __init__(
        self, source: Program, model: Model, rounding: Rounding, state: Callable[[], AbstractContextManager[None]]
    ) -> None:
        """`state()` is a context in which the CPU rounds as `rounding` says and flushes nothing."""
        self._source, self._model, self._rounding, self._state = source, model, rounding, state
        self._hopeful = kernel_of(hopeful_program, source, model, rounding)

    @cached_property
    def _exact(self) -> Kernel:
        return kernel_of(exact_program, self._source, self._model, self._rounding)

    def bound(self, length: int, arrays: Mapping[str, NDArray[Any]]) -> Callable[[], None]:
        """Each call runs the routine on what the arrays then hold."""
        if any(len(array) != length for array in arrays.values()):
            raise ValueError("arguments and results must have one length")
        segments = _segments(length)
        doubts, address = np.zeros(len(segments), np.uint32), segments.ctypes.data
        hopeful = self._hopeful.bound({**arrays, "summary": doubts})

        def run() -> None:
            with self._state():
                hopeful(address, len(segments))
            if np.count_nonzero(doubts):
                exact = self._exact  # Compiled in the checker's own state.
                with self._state():
                    exact.run(segments[doubts != 0], arrays)

        return run

    def run(self, length: int, arrays: Mapping[str, NDArray[Any]]) -> None:
        self.bound(length, arrays)()
