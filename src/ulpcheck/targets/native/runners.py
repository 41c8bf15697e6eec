"""Calls a compiled function on whole arrays: from a compiled loop, or once if it takes a batch."""

import ctypes
import errno
from abc import abstractmethod
from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np

from ulpcheck.kernels.cpu.fpstate import TargetState
from ulpcheck.kernels.cpu.native import address_of
from ulpcheck.kernels.cpu.script import MAX_OPERANDS, Step
from ulpcheck.numbers.arrays import Bits, Columns, bits_dtype
from ulpcheck.numbers.formats import FloatFormat
from ulpcheck.support.errors import IncompleteError, UsageError
from ulpcheck.targets.base import Observation, Runner, Target
from ulpcheck.targets.native.abi import STORED, Abi
from ulpcheck.targets.native.call_loop import loop_source
from ulpcheck.targets.unwritten import call_exposing_gaps, unwritten

_ALIGNMENT = 64
_GUARD = 1024  # Bytes either side of a batch: more than an unrolled SIMD loop overruns by.
_GUARD_BYTE = 0xA5


class CompiledRunner(Runner):
    def __init__(self, target: Target, abi: Abi, address: int, state: TargetState, details: dict[str, str]) -> None:
        self._target, self._abi, self._address, self._state, self._details = target, abi, address, state, details
        self._prepare()

    @abstractmethod
    def _prepare(self) -> None: ...

    def observe(self, arguments: tuple[int, ...]) -> Observation:
        pairs = zip(arguments, self._target.arguments, strict=True)
        columns = tuple(np.array([bits], bits_dtype(format)) for bits, format in pairs)
        results = tuple(np.empty(1, bits_dtype(format)) for format in self._target.results)
        ctypes.set_errno(0)
        self.run(columns, results)
        code = ctypes.get_errno()
        return Observation(self._state.flags(), errno.errorcode.get(code, str(code)))

    def observer(self, watched: int, in_blocks: bool) -> Runner:
        from ulpcheck.targets.native.observer import Observer

        return Observer(self, self._target, self._abi, self._address, self._state, watched, in_blocks)

    def state_faults(self) -> list[str]:
        return self._state.faults()

    def details(self) -> dict[str, str]:
        return self._details


class LoopRunner(CompiledRunner):
    """A function of scalars, or of SIMD vectors by value."""

    def __init__(
        self, target: Target, abi: Abi, address: int, state: TargetState, details: dict[str, str], loop: int = 0
    ) -> None:
        """`loop` is the address of code that stands in for both the loop and the function."""
        self._has_own_loop = not loop
        self._loop_address = loop or address_of(loop_source(abi, target.arguments, target.results), "loop")
        super().__init__(target, abi, address, state, details)

    def _prepare(self) -> None:
        arguments, results = self._target.arguments, self._target.results
        arrays = [ctypes.c_void_p] * (len(arguments) + len(results))
        signature = ctypes.CFUNCTYPE(None, ctypes.c_void_p, ctypes.c_int64, *arrays, use_errno=True)
        self._loop = signature(self._loop_address)
        self._fillers, self._every_lane = list(map(unwritten, results)), np.arange(self._abi.lanes)
        self._vectors = [aligned_copy(np.zeros(self._abi.lanes, bits_dtype(each))) for each in (*arguments, *results)]
        self._vector_addresses = [vector.ctypes.data for vector in self._vectors]
        self._is_by_value = not any(passing in STORED for passing in self._abi.arguments + self._abi.results)
        pairs = zip(results, self._abi.results, strict=True)
        self._stores_floats = any(isinstance(format, FloatFormat) and passing in STORED for format, passing in pairs)

    def run(self, arguments: Columns, results: Columns) -> None:
        if self._stores_floats:
            call_exposing_gaps(self._call_in_vectors, arguments, results, self._target)
        else:
            self._call_in_vectors(arguments, results, self._fillers)

    def _native_step(self, loop: int, arguments: Columns, results: Columns) -> Step | None:
        abi, count, columns = self._abi, len(results[0]), arguments + results
        needs_care = count % abi.lanes or not self._is_by_value
        operands = self._address, count, *(column.ctypes.data for column in columns)
        if needs_care or len(operands) > MAX_OPERANDS or not all(column.flags.c_contiguous for column in columns):
            return None
        return Step((loop, *operands), columns, self._state)

    def step(self, arguments: Columns, results: Columns) -> Step:
        return self._native_step(self._loop_address, arguments, results) or super().step(arguments, results)

    @cached_property
    def _counting_loop(self) -> int:
        return address_of(loop_source(self._abi, self._target.arguments, self._target.results, counts=True), "loop")

    def counting_step(self, first: Bits, results: Columns, soon: Bits) -> Step | None:
        return self._native_step(self._counting_loop, (first,), (*results, soon)) if self._has_own_loop else None

    def _call_in_vectors(self, arguments: Columns, results: Columns, fillers: Sequence[int]) -> None:
        count, lanes = len(results[0]), self._abi.lanes
        whole = count - count % lanes
        if whole:
            self._call([column[:whole] for column in arguments], [column[:whole] for column in results], fillers)
        if whole < count:
            self._call_on_tail(
                [column[whole:] for column in arguments], [column[whole:] for column in results], fillers
            )

    def _call_on_tail(self, arguments: list[Bits], results: list[Bits], fillers: Sequence[int]) -> None:
        """The vector is filled with repeats of its own inputs, which bring no new value into it."""
        outputs = self._vectors[len(arguments) :]
        for column, vector in zip(arguments, self._vectors, strict=False):
            vector[:] = column.take(self._every_lane, mode="wrap")
        for output, filler in zip(outputs, fillers, strict=True):
            output.fill(filler)
        with self._state:
            self._loop(self._address, self._abi.lanes, *self._vector_addresses)
        for column, output in zip(results, outputs, strict=True):
            column[:] = output[: len(column)]

    def _call(self, arguments: list[Bits], results: list[Bits], fillers: Sequence[int]) -> None:
        # A function that is given addresses may write to its arguments, and rely on a vector's alignment.
        abi = self._abi
        inputs = [
            _contiguous(column, passing == "reference")
            for column, passing in zip(arguments, abi.arguments, strict=True)
        ]
        outputs = [
            _contiguous(column, passing == "reference" and abi.lanes > 1)
            for column, passing in zip(results, abi.results, strict=True)
        ]
        for output, passing, filler in zip(outputs, abi.results, fillers, strict=True):
            if passing in STORED:
                output.fill(filler)
        with self._state:
            self._loop(self._address, len(outputs[0]), *(column.ctypes.data for column in inputs + outputs))
        for column, output in zip(results, outputs, strict=True):
            if output is not column:
                column[:] = output


def _contiguous(column: Bits, copy: bool) -> Bits:
    return aligned_copy(column) if copy else np.ascontiguousarray(column)


def aligned_copy(column: Bits, address: int = 0, step: int = 1) -> Bits:
    """A copy that lies in its cache line where `address` does, with `step` elements from one to the next."""
    size = column.nbytes * step
    space = np.empty(size + _ALIGNMENT, np.uint8)
    copy = space[(address - space.ctypes.data) % _ALIGNMENT :][:size].view(column.dtype)[::step]
    copy[:] = column
    return copy


def copy_like(values: Any, column: Bits) -> Any:
    """A copy with the column's stride and alignment, counted in elements."""
    step = max(abs(column.strides[0]) // column.itemsize, 1)
    return aligned_copy(values, column.ctypes.data * (values.itemsize // column.itemsize), step)


class _GuardedBuffer:
    """Space for one array of a batch, so that a write past either end is caught and harms nothing."""

    def __init__(self) -> None:
        self._space = self._used = np.empty(0, np.uint8)

    def like(self, column: Bits, parts: int = 1) -> Bits:
        """An array with the column's length and alignment, and a row of so many parts for each element."""
        size = column.nbytes * parts + 2 * _GUARD
        if len(self._space) < size + _ALIGNMENT:
            self._space = np.empty(size + _ALIGNMENT, np.uint8)
        self._used = self._space[(column.ctypes.data * parts - self._space.ctypes.data) % _ALIGNMENT :][:size]
        self._used[:_GUARD] = self._used[-_GUARD:] = _GUARD_BYTE
        return self._used[_GUARD:-_GUARD].view(column.dtype).reshape(-1, parts)

    def overrun(self) -> bool:
        return self._used[:_GUARD].tobytes() + self._used[-_GUARD:].tobytes() != bytes([_GUARD_BYTE]) * (2 * _GUARD)


class BatchRunner(CompiledRunner):
    """A function of pointers and a count."""

    def _prepare(self) -> None:
        # A count of any integer type is read from the low bits of the register that a pointer would take.
        self._function = ctypes.CFUNCTYPE(None, *[ctypes.c_void_p] * len(self._abi.batch), use_errno=True)(
            self._address
        )
        self._buffers = [_GuardedBuffer() for _ in self._abi.batch]

    def observer(self, watched: int, in_blocks: bool) -> Runner:
        if self._abi.interleaved:
            raise UsageError("flags and errno cannot be read from a batch of complex values; check a scalar function")
        return super().observer(watched, in_blocks)

    def run(self, arguments: Columns, results: Columns) -> None:
        call_exposing_gaps(self._call_batch, arguments, results, self._target)

    def _call_batch(self, arguments: Columns, results: Columns, fillers: Sequence[int]) -> None:
        count, columns, signature = ctypes.c_int64(len(results[0])), iter(arguments), self._target.signature
        operands: list[int] = []
        outputs: list[Bits] = []
        for role, buffer in zip(self._abi.batch, self._buffers, strict=True):
            if role in ("n", "&n"):
                operands.append(count.value if role == "n" else ctypes.addressof(count))
                continue
            parts = 1 + (self._abi.interleaved and (role != "out" or signature.complex_results))
            given = [results[len(outputs)] if role == "out" else next(columns) for _ in range(parts)]
            array = buffer.like(given[0], parts)
            for part, column in zip(array.T, given, strict=True):
                part[:] = fillers[len(outputs)] if role == "out" else column
            operands.append(array.ctypes.data)
            if role != "in":
                outputs.extend(array.T)
        with self._state:
            self._function(*operands)
        pairs = zip(self._abi.batch, self._buffers, strict=True)
        if any(buffer.overrun() for role, buffer in pairs if role not in ("n", "&n")):
            raise IncompleteError(f"{self._target.name} wrote outside an array of {len(results[0])} element(s)")
        for column, output in zip(results, outputs, strict=True):
            column[:] = output


def compiled_runner(target: Target, abi: Abi, address: int, state: TargetState, details: dict[str, str]) -> Runner:
    return (BatchRunner if abi.batch else LoopRunner)(target, abi, address, state, details)
