"""Writes, in LLVM IR, the loop that calls a function of scalars or SIMD vectors on whole arrays."""

import platform
from collections.abc import Callable

from ulpcheck.numbers.formats import Format
from ulpcheck.targets.native.abi import STORED, Abi, Passing, pointers_in_register

_UNROLL, _CACHE_LINE_BITS = 4, 512
_LONG_DOUBLE = {"x86_64": "x86_fp80", "aarch64": "fp128"}  # By machine. Elsewhere, as on Apple's arm64, it is double.


def _register_type(format: Format, passing: Passing, lanes: int) -> str:
    """A narrow scalar travels in the low bits of a 32-bit register of its kind, so that nothing converts it."""
    bits = format.storage_bits
    if lanes > 1:
        return f"<{lanes} x {({32: 'float', 64: 'double'}).get(bits, f'i{bits}')}>"
    return f"i{max(bits, 32)}" if passing in ("integer", "signed") else "double" if bits == 64 else "float"


class _Call:
    """The instructions of one call, on the elements from index %{tag}. See `loop_source` for `counts`."""

    def __init__(
        self, tag: str, abi: Abi, arguments: tuple[Format, ...], results: tuple[Format, ...], counts: bool = False
    ) -> None:
        self._tag, self._abi = tag, abi
        self.lines: list[str] = []
        self._half_filled = ""  # A register that has the first of a packed pair.
        self._slots: dict[str, str] = {}  # For the address of each paired part, that of its copy beside the other.
        parts = [
            (self._emit(f"getelementptr i{format.storage_bits}, ptr %array{index}, i64 %{tag}"), format, passing)
            for index, (format, passing) in enumerate(
                zip(arguments + results, abi.arguments + abi.results, strict=True)
            )
        ]
        if counts:
            parts[0] = self._counted(arguments[0].storage_bits), *parts[0][1:]
        returned = [part for part in parts[len(arguments) :] if part[2] not in STORED]
        operands = [operand for part in parts if part not in returned for operand in self._operands(*part)]
        types = [_register_type(format, passing, abi.lanes) for _, format, passing in returned]
        for value, type, (address, format, _) in zip(self._call(operands, types), types, returned, strict=True):
            self._store(value, type, address, format)
        for address, format, passing in parts[len(arguments) :]:
            if passing == "paired":
                self._copy(self._slots[address], address, format)

    def _counted(self, bits: int) -> str:
        """The address of this call's patterns. LLVM keeps them in a register."""
        lanes, word = self._abi.lanes, f"i{bits}"
        vector, steps = f"<{lanes} x {word}>", ", ".join(f"{word} {lane}" for lane in range(lanes))
        index = f"%{self._tag}" if bits == 64 else self._emit(f"trunc i64 %{self._tag} to {word}")
        first = self._emit(f"insertelement {vector} poison, {word} {self._emit(f'add {word} %first, {index}')}, i32 0")
        spread = self._emit(f"shufflevector {vector} {first}, {vector} poison, <{lanes} x i32> zeroinitializer")
        self.lines.append(f"store {vector} {self._emit(f'add {vector} {spread}, <{steps}>')}, ptr %patterns")
        return "%patterns"

    def _copy(self, source: str, destination: str, format: Format) -> None:
        value = self._emit(f"load i{format.storage_bits}, ptr {source}, align 1")
        self.lines.append(f"store i{format.storage_bits} {value}, ptr {destination}, align 1")

    def _emit(self, instruction: str) -> str:
        """Adds an instruction, and gives the name of its value."""
        name = f"%{self._tag}.{len(self.lines)}"
        self.lines.append(f"{name} = {instruction}")
        return name

    def _operands(self, address: str, format: Format, passing: Passing) -> list[str]:
        """What is passed for an argument, or for a result that is stored."""
        bits, lanes = format.storage_bits, self._abi.lanes
        if passing == "reference":
            return [f"ptr {address}"]
        if passing == "paired":
            slot = self._slots[address] = self._emit(f"getelementptr i{bits}, ptr %struct, i64 {len(self._slots)}")
            self._copy(address, slot, format)
            return [f"ptr {slot}"] * (len(self._slots) % 2)
        if passing == "addresses":
            count = min(pointers_in_register(self._abi), lanes)
            groups = (", ".join(f"i64 {first + lane}" for lane in range(count)) for first in range(0, lanes, count))
            vectors = [self._emit(f"getelementptr i{bits}, ptr {address}, <{count} x i64> <{each}>") for each in groups]
            return [f"<{count} x ptr> {vector}" for vector in vectors]
        type = _register_type(format, passing, lanes)
        if lanes > 1 or bits >= 32:
            return self._passed(type, self._emit(f"load {type}, ptr {address}, align 1"), passing)
        narrow = self._emit(f"load i{bits}, ptr {address}, align 1")
        wide = self._emit(f"{'sext' if passing == 'signed' else 'zext'} i{bits} {narrow} to i32")
        return [f"{type} {self._emit(f'bitcast i32 {wide} to {type}')}"]

    def _passed(self, type: str, value: str, passing: Passing) -> list[str]:
        if passing == "extended" and (wide := _LONG_DOUBLE.get(platform.machine())):
            return [f"{wide} {self._emit(f'fpext {type} {value} to {wide}')}"]
        if passing != "packed":
            return [f"{type} {value}"]
        pair, first = f"<2 x {type}>", self._half_filled
        filled = self._emit(
            f"insertelement {pair} {first or 'zeroinitializer'}, {type} {value}, i32 {int(bool(first))}"
        )
        self._half_filled = "" if first else filled
        return [f"{pair} {filled}"] if first else []

    def _call(self, operands: list[str], types: list[str]) -> list[str]:
        """Gives the names of the values returned, which have these types."""
        listed, struct, places = ", ".join(operands), f"{{{', '.join(types)}}}", range(len(types))
        if not types:
            self.lines.append(f"call void %function({listed})")
            return []
        if len(types) == 1:
            return [self._emit(f"call {types[0]} %function({listed})")]
        if self._abi.results[0] == "packed":
            vector = f"<{len(types)} x {types[0]}>"
            value = self._emit(f"call {vector} %function({listed})")
            return [self._emit(f"extractelement {vector} {value}, i32 {place}") for place in places]
        if self._abi.results[0] == "memory":
            self.lines.append(f"call void %function(ptr sret({struct}) %struct, {listed})")
            value = self._emit(f"load {struct}, ptr %struct")
        else:
            value = self._emit(f"call {struct} %function({listed})")
        return [self._emit(f"extractvalue {struct} {value}, {place}") for place in places]

    def _store(self, value: str, type: str, address: str, format: Format) -> None:
        if self._abi.lanes == 1 and format.storage_bits < 32:
            wide, type = self._emit(f"bitcast {type} {value} to i32"), f"i{format.storage_bits}"
            value = self._emit(f"trunc i32 {wide} to {type}")
        self.lines.append(f"store {type} {value}, ptr {address}, align 1")


def call_lines(tag: str, abi: Abi, arguments: tuple[Format, ...], results: tuple[Format, ...]) -> list[str]:
    """One call of %function, on the elements of %array0 and so on from index %{tag}. It needs `struct_space`."""
    return _Call(tag, abi, arguments, results).lines


def struct_space(results: tuple[Format, ...]) -> str:
    return f"%struct = alloca [{len(results)} x <8 x double>], align 64"


def loop_blocks(first: str, lanes: int, call: Callable[[str], list[str]]) -> list[str]:
    """The blocks from the end of `start` to the label `done`: a `call` at each %{tag} from `first` to %count."""
    lines = ["br label %unrolled"]
    stages = (("unrolled", _UNROLL, f"{first}, %start", "single"), ("single", 1, "%unrolled.index, %unrolled", "done"))
    for stage, calls, origin, following in stages:
        lines += [
            f"{stage}:",
            f"%{stage}.index = phi i64 [{origin}], [%{stage}.next, %{stage}.body]",
            f"%{stage}.next = add nuw i64 %{stage}.index, {calls * lanes}",
            f"%{stage}.fits = icmp ule i64 %{stage}.next, %count",
            f"br i1 %{stage}.fits, label %{stage}.body, label %{following}",
            f"{stage}.body:",
        ]
        for each in range(calls):
            lines += [f"%{stage}{each} = add nuw i64 %{stage}.index, {each * lanes}", *call(f"{stage}{each}")]
        lines.append(f"br label %{stage}")
    return [*lines, "done:"]


def loop_source(abi: Abi, arguments: tuple[Format, ...], results: tuple[Format, ...], counts: bool = False) -> str:
    """LLVM IR for `loop(function, count, arrays...)`. The count is a multiple of the lanes.

    With `counts`, the first array holds only the first of consecutive patterns, which are passed by value. One more
    array follows the results, and is only prefetched. See `Runner.counting_step`.
    """
    arrays = ", ".join(f"ptr %array{index}" for index in range(len(arguments) + len(results) + counts))

    def call(tag: str) -> list[str]:
        lines, bits = _Call(tag, abi, arguments, results, counts).lines, results[0].storage_bits
        if counts and tag.startswith("unrolled") and int(tag[-1]) * abi.lanes * bits % _CACHE_LINE_BITS == 0:
            lines.append(f"%{tag}.soon = getelementptr i{bits}, ptr %array{1 + len(results)}, i64 %{tag}")
            lines.append(f"call void @llvm.prefetch.p0(ptr %{tag}.soon, i32 0, i32 2, i32 1)")
        return lines

    head = f'define void @loop(ptr %function, i64 %count, {arrays}) "min-legal-vector-width"="512" {{'
    word = f"i{arguments[0].storage_bits}"
    start = [f"%patterns = alloca <{abi.lanes} x {word}>", f"%first = load {word}, ptr %array0"] * counts
    end = "ret void", "}", "declare void @llvm.prefetch.p0(ptr, i32, i32, i32)"
    return "\n".join([head, "start:", struct_space(results), *start, *loop_blocks("0", abi.lanes, call), *end])
