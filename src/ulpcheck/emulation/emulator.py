"""Runs a traced routine on this CPU as a device model would."""

from collections.abc import Callable, Mapping
from functools import cached_property, lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ulpcheck.emulation.counting import SEGMENT, counting_program
from ulpcheck.emulation.lowering import exact_program, hopeful_program
from ulpcheck.emulation.models import Model
from ulpcheck.kernels.cpu.fpstate import TargetState
from ulpcheck.kernels.cpu.kernel import Kernel, Segments, kernel_of, register_lanes
from ulpcheck.kernels.cpu.script import Step
from ulpcheck.kernels.program import Program
from ulpcheck.numbers.arrays import Bits
from ulpcheck.numbers.formats import Rounding

Arrays = Mapping[str, NDArray[Any]]


@lru_cache(maxsize=16)
def _segments(length: int) -> Segments:
    starts = np.arange(0, length, SEGMENT, dtype=np.int64)
    return np.column_stack([starts, np.minimum(starts + SEGMENT, length), starts])


@lru_cache(maxsize=16)
def _places(length: int) -> NDArray[np.uint32]:
    return np.arange(length, dtype=np.uint32)


class Emulator:
    """Runs everything at the host's speed, and then exactly wherever a subnormal or a NaN left a doubt."""

    def __init__(self, source: Program, model: Model, rounding: Rounding, state: Callable[[], TargetState]) -> None:
        """`state()` is one in which the CPU rounds as `rounding` says and flushes nothing."""
        self._source, self._model, self._rounding, self._state = source, model, rounding, state
        self._hopeful = kernel_of(hopeful_program, source, model, rounding)

    @cached_property
    def _exact(self) -> Kernel:
        return kernel_of(exact_program, self._source, self._model, self._rounding)

    @cached_property
    def _counting(self) -> Kernel:
        registers = 4 if register_lanes() == 16 else 2  # AVX-512 also has twice as many.
        return kernel_of(counting_program, self._source, self._model, self._rounding, registers=registers)

    def _segments_of(self, length: int, arrays: Arrays) -> tuple[Segments, NDArray[np.uint32]]:
        """Also a place for each one's doubts."""
        if any(len(array) != length for array in arrays.values()):
            raise ValueError("arguments and results must have one length")
        segments = _segments(length)
        return segments, np.zeros(len(segments), np.uint32)

    def _settle(self, segments: Segments, doubts: NDArray[np.uint32], arrays: Arrays) -> None:
        if np.count_nonzero(doubts):
            exact = self._exact  # Compiled in the checker's own state.
            with self._state():
                exact.run(segments[doubts != 0], arrays)

    def run(self, length: int, arrays: Arrays) -> None:
        segments, doubts = self._segments_of(length, arrays)
        with self._state():
            self._hopeful.run(segments, {**arrays, "summary": doubts})
        self._settle(segments, doubts, arrays)

    def counting_step(self, length: int, argument: str, first: Bits, results: Arrays, soon: Bits) -> Step:
        """For a script: on consecutive patterns of its one argument, from whatever `first` then holds."""
        (segments, doubts), places = self._segments_of(length, results), _places(length)

        def settle() -> None:
            self._settle(segments, doubts, {argument: places.astype(first.dtype) + first[0], **results})

        arrays = {**results, "first": first, "places": places, "soon": soon, "summary": doubts}
        hopeful = self._counting.steps(segments, arrays)(0, len(segments))
        return hopeful._replace(state=self._state(), alarms=doubts, finish=settle)
