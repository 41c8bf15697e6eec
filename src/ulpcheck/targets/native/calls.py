"""Calls a compiled function on whole arrays: from a compiled loop, or once if it takes a batch."""

import ctypes
import errno
from abc import abstractmethod
from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from ulpcheck.functions import FUNCTIONS
from ulpcheck.kernels.cpu.fpstate import TargetState
from ulpcheck.kernels.cpu.native import address_of
from ulpcheck.numbers.arrays import Bits, Columns, bits_dtype, values_of
from ulpcheck.numbers.formats import FloatFormat, Format
from ulpcheck.support.errors import IncompleteError
from ulpcheck.targets.base import Observation, Runner, Target
from ulpcheck.targets.native.abi import Abi, Passing

_UNROLL = 4
_ALIGNMENT = 64
_GUARD = 1024  # Bytes either side of a batch: more than an unrolled SIMD loop overruns by.
_GUARD_BYTE = 0xA5


def _register_type(format: Format, passing: Passing, lanes: int) -> str:
    bits = format.storage_bits
    if lanes > 1:
        return f"<{lanes} x {({32: 'float', 64: 'double'}).get(bits, f'i{bits}')}>"
    return f"i{max(bits, 32)}" if passing in ("integer", "signed") else "double" if bits == 64 else "float"


def _call(tag: str, abi: Abi, arguments: tuple[Format, ...], results: tuple[Format, ...]) -> list[str]:
    """One call, on the elements from index %{tag}.

    A narrow scalar travels in the low bits of a 32-bit register of its kind, so that nothing converts it.
    """
    lines, operands = [], []
    for index, format in enumerate((*arguments, *results)):
        lines.append(f"%{tag}.at{index} = getelementptr i{format.storage_bits}, ptr %array{index}, i64 %{tag}")
    for index, (format, passing) in enumerate(zip(arguments, abi.arguments, strict=True)):
        value, type = f"%{tag}.x{index}", _register_type(format, passing, abi.lanes)
        if passing == "reference":
            value, type = f"%{tag}.at{index}", "ptr"
        elif abi.lanes == 1 and format.storage_bits < 32:
            lines.append(f"{value}.narrow = load i{format.storage_bits}, ptr %{tag}.at{index}, align 1")
            extend = "sext" if passing == "signed" else "zext"
            lines.append(f"{value}.wide = {extend} i{format.storage_bits} {value}.narrow to i32")
            lines.append(f"{value} = bitcast i32 {value}.wide to {type}")
        else:
            lines.append(f"{value} = load {type}, ptr %{tag}.at{index}, align 1")
        operands.append(f"{type} {value}")
    if len(results) > 1:
        lines.append(f"store i32 -2147483648, ptr %{tag}.at{len(arguments) + 1}, align 1")  # Never a stale exponent.
        operands.append(f"ptr %{tag}.at{len(arguments) + 1}")
    if abi.result == "reference":
        return [*lines, f"call void %function({', '.join(operands)}, ptr %{tag}.at{len(arguments)})"]
    value, type = f"%{tag}.y", _register_type(results[0], abi.result, abi.lanes)
    lines.append(f"{value} = call {type} %function({', '.join(operands)})")
    if abi.lanes == 1 and results[0].storage_bits < 32:
        lines.append(f"{value}.wide = bitcast {type} {value} to i32")
        lines.append(f"{value}.narrow = trunc i32 {value}.wide to i{results[0].storage_bits}")
        value, type = f"{value}.narrow", f"i{results[0].storage_bits}"
    return [*lines, f"store {type} {value}, ptr %{tag}.at{len(arguments)}, align 1"]


def loop_source(abi: Abi, arguments: tuple[Format, ...], results: tuple[Format, ...]) -> str:
    """LLVM IR for `loop(function, count, arrays...)`. The count is a multiple of the lanes."""
    arrays = ", ".join(f"ptr %array{index}" for index in range(len(arguments) + len(results)))
    lines = [f'define void @loop(ptr %function, i64 %count, {arrays}) "min-legal-vector-width"="512" {{']
    lines += ["start:", "br label %unrolled"]
    stages = (("unrolled", _UNROLL, "0, %start", "single"), ("single", 1, "%unrolled.index, %unrolled", "done"))
    for stage, calls, origin, following in stages:
        lines += [
            f"{stage}:",
            f"%{stage}.index = phi i64 [{origin}], [%{stage}.next, %{stage}.body]",
            f"%{stage}.next = add nuw i64 %{stage}.index, {calls * abi.lanes}",
            f"%{stage}.fits = icmp ule i64 %{stage}.next, %count",
            f"br i1 %{stage}.fits, label %{stage}.body, label %{following}",
            f"{stage}.body:",
        ]
        for call in range(calls):
            lines.append(f"%{stage}{call} = add nuw i64 %{stage}.index, {call * abi.lanes}")
            lines += _call(f"{stage}{call}", abi, arguments, results)
        lines.append(f"br label %{stage}")
    return "\n".join([*lines, "done:", "ret void", "}"])


def unwritten(format: Format) -> int:
    """What a result holds before the call, so that one the target skips is wrong and not left over."""
    return format.magnitude_mask if isinstance(format, FloatFormat) else 1 << (format.width - 1)


def _outside_domain(target: Target, arguments: Columns) -> NDArray[np.bool_]:
    low, high = getattr(FUNCTIONS.get(target.function or ""), "domain", (-np.inf, np.inf))
    values = map(values_of, arguments, target.arguments)
    inside: NDArray[np.bool_] = np.logical_and.reduce([(each >= low) & (each <= high) for each in values])
    return ~inside


def call_exposing_gaps(
    call: Callable[[Columns, Columns, int], None], arguments: Columns, results: Columns, target: Target
) -> None:
    """The filler is a NaN, which is right where NaN is due. If it survives, a second call has a number there."""
    format = target.results[0]
    call(arguments, results, unwritten(format))
    if not isinstance(format, FloatFormat) or not (suspect := results[0] == unwritten(format)).any():
        return
    first, number = results[0].copy(), format.max_bits - 1
    call(arguments, results, number)
    skipped = suspect & (results[0] == number) & _outside_domain(target, arguments)
    results[0][:] = np.where(skipped, results[0], first)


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

    def state_faults(self) -> list[str]:
        return self._state.faults()

    def details(self) -> dict[str, str]:
        return self._details


class LoopRunner(CompiledRunner):
    """A function of scalars, or of SIMD vectors by value."""

    def _prepare(self) -> None:
        arguments, results = self._target.arguments, self._target.results
        arrays = [ctypes.c_void_p] * (len(arguments) + len(results))
        signature = ctypes.CFUNCTYPE(None, ctypes.c_void_p, ctypes.c_int64, *arrays, use_errno=True)
        self._loop = signature(address_of(loop_source(self._abi, arguments, results), "loop"))

    def run(self, arguments: Columns, results: Columns) -> None:
        if self._abi.result == "reference":
            call_exposing_gaps(self._call_in_vectors, arguments, results, self._target)
        else:
            self._call_in_vectors(arguments, results, unwritten(self._target.results[0]))

    def _call_in_vectors(self, arguments: Columns, results: Columns, filler: int) -> None:
        count, lanes = len(results[0]), self._abi.lanes
        whole = count - count % lanes
        if whole:
            self._call([column[:whole] for column in arguments], [column[:whole] for column in results], filler)
        if whole < count:
            # The last vector is filled with repeats of its own inputs, which bring no new value into it.
            padded = [np.empty(lanes, column.dtype) for column in results]
            self._call([np.resize(column[whole:], lanes) for column in arguments], padded, filler)
            for column, values in zip(results, padded, strict=True):
                column[whole:] = values[: count - whole]

    def _call(self, arguments: list[Bits], results: list[Bits], filler: int) -> None:
        # A function that is given addresses may rely on their alignment, write to them, or fail to.
        by_address = "reference" in (*self._abi.arguments, self._abi.result)
        prepare: Callable[[Bits], Bits] = aligned_copy if by_address else np.ascontiguousarray
        inputs, outputs = [prepare(column) for column in arguments], [prepare(column) for column in results]
        if by_address:
            outputs[0][:] = filler
        pointers = [column.ctypes.data for column in (*inputs, *outputs)]
        with self._state:
            self._loop(self._address, len(outputs[0]), *pointers)
        for column, output in zip(results, outputs, strict=True):
            if output is not column:
                column[:] = output


def aligned_copy(column: Bits, address: int = 0, step: int = 1) -> Bits:
    """A copy that lies in its cache line where `address` does, with `step` elements from one to the next."""
    size = column.nbytes * step
    space = np.empty(size + _ALIGNMENT, np.uint8)
    copy = space[(address - space.ctypes.data) % _ALIGNMENT :][:size].view(column.dtype)[::step]
    copy[:] = column
    return copy


class _GuardedBuffer:
    """Space for one array of a batch, so that a write past either end is caught and harms nothing."""

    def __init__(self) -> None:
        self._space = self._used = np.empty(0, np.uint8)

    def like(self, column: Bits) -> Bits:
        """An array with the column's length and alignment."""
        size = column.nbytes + 2 * _GUARD
        if len(self._space) < size + _ALIGNMENT:
            self._space = np.empty(size + _ALIGNMENT, np.uint8)
        self._used = self._space[(column.ctypes.data - self._space.ctypes.data) % _ALIGNMENT :][:size]
        self._used[:_GUARD] = self._used[-_GUARD:] = _GUARD_BYTE
        return self._used[_GUARD:-_GUARD].view(column.dtype)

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

    def run(self, arguments: Columns, results: Columns) -> None:
        call_exposing_gaps(self._call_batch, arguments, results, self._target)

    def _call_batch(self, arguments: Columns, results: Columns, filler: int) -> None:
        count, columns = ctypes.c_int64(len(results[0])), iter(arguments)
        operands, output = [], results[0]
        for role, buffer in zip(self._abi.batch, self._buffers, strict=True):
            if role in ("n", "&n"):
                operands.append(count.value if role == "n" else ctypes.addressof(count))
                continue
            column = results[0] if role == "out" else next(columns)
            array = buffer.like(column)
            array[:] = filler if role == "out" else column
            operands.append(array.ctypes.data)
            output = output if role == "in" else array
        with self._state:
            self._function(*operands)
        pairs = zip(self._abi.batch, self._buffers, strict=True)
        if any(buffer.overrun() for role, buffer in pairs if role not in ("n", "&n")):
            raise IncompleteError(f"{self._target.name} wrote outside an array of {len(output)} element(s)")
        results[0][:] = output


def compiled_runner(target: Target, abi: Abi, address: int, state: TargetState, details: dict[str, str]) -> Runner:
    return (BatchRunner if abi.batch else LoopRunner)(target, abi, address, state, details)
