"""Writes a program as an LLVM function: the loops over its segments and their lanes, and the totals that they keep."""

from collections.abc import Callable, Iterable, Iterator
from functools import partial, reduce

from ulpcheck.kernels.cpu.operations import OperationWriter, element_of
from ulpcheck.kernels.graph import TOTALS, Block, Type, Value, boolean, u32
from ulpcheck.kernels.program import Program, Total

ENTRY = "kernel"  # void kernel(int64 segments[][3], int64 count, void *arrays[]); then come parameters and tables.
_CACHE_LINE = 64


def walk(block: Block) -> Iterator[Value]:
    for node in block.nodes:
        yield node
        if node.op == "when":
            yield from walk(node.detail[0])


def _is_float_sum(total: Total) -> bool:
    return total.kind == "sum" and total.type.kind == "f"


class Writer(OperationWriter):
    def __init__(self, program: Program, lanes: int, prefetch_bytes: int, register_bits: int) -> None:
        super().__init__(program, max(program.sum_lanes or 0, lanes))
        self.prefetch_bytes, self.register_bits = prefetch_bytes, register_bits
        nodes = list(walk(program.body))
        self.loaded = list(dict.fromkeys(node.detail for node in nodes if node.op == "load"))
        self.totals = program.totals  # As they are kept within a loop.
        # Where they are kept. Each operation on a sum of floats has a place of its own, which takes the lanes in their
        # order. So the sum is the same however many lanes a step has.
        self.places = {name: [f"%total{slot}"] for slot, name in enumerate(program.totals)}
        self.place_of: dict[int, str] = {}  # By operation.
        taken = set[str]()
        for node in (node for node in nodes if node.op in TOTALS):
            places = self.places[node.detail]
            if places[0] in taken and _is_float_sum(program.totals[node.detail]) and not program.sum_lanes:
                places.append(f"{places[0]}.{len(places)}")
            self.place_of[node.id] = places[-1]
            taken.add(places[0])
        self.used_totals = {name for name, places in self.places.items() if places[0] in taken}

    def lower(self, node: Value) -> str:
        return self.total(node) if node.op in TOTALS else super().lower(node)

    def prefetch(self) -> None:
        """Asks early for the lanes that come later. A prefetch past the end of an array does not fault."""
        used = (node.detail for node in self.program.body.nodes if node.op in ("load", "store"))
        for name in self.program.prefetched or dict.fromkeys(used):
            type = self.program.arrays[name]
            here = self.address(name, type, "%at")
            for line in range(0, self.lanes * type.bits // 8, _CACHE_LINE):
                ahead = self.let(f"getelementptr i8, ptr {here}, i64 {self.prefetch_bytes + line}")
                hint = ("ptr", ahead), ("i32", "0"), ("i32", "3"), ("i32", "1")  # To read, to keep, and as data.
                self.lines.append("  " + self.call("llvm.prefetch.p0", "void", *hint))

    def find_sources(self) -> None:
        """Points each loaded array at this vector's lanes: for a segment's last vector, at a padded copy of them."""
        arrays, slots = self.program.arrays, list(self.program.arrays)
        pointers = {name: self.address(name, arrays[name], "%at") for name in self.loaded}
        if self.program.whole_vectors:
            self.sources = pointers
            return
        self.lines.append("  br i1 %partial, label %pad, label %lanes, !prof !0")
        self.start("pad")
        in_range = self.in_range()
        for name, pointer in pointers.items():
            vector = self.vector(arrays[name])
            args = ("ptr", pointer), ("i32", "1"), (self.vector(boolean), in_range), (vector, "zeroinitializer")
            lanes = self.let(self.call(f"llvm.masked.load.{self.suffix(arrays[name])}.p0", vector, *args))
            self.lines.append(f"  store {vector} {lanes}, ptr %padded{slots.index(name)}")
        active = self.let(f"sext {self.vector(boolean)} {in_range} to {self.vector(u32)}")
        self.lines.append(f"  store {self.vector(u32)} {active}, ptr %active\n  br label %lanes")
        self.start("lanes")
        for name, pointer in pointers.items():
            self.sources[name] = self.let(f"phi ptr [{pointer}, %body], [%padded{slots.index(name)}, %pad]")

    def total_lanes(self, total: Total) -> int:
        """A vector is folded before it joins a total, so that the total is one register."""
        if _is_float_sum(total):
            return self.program.sum_lanes or min(self.register_bits // 64, self.lanes)
        return min(self.register_bits // total.type.bits, self.lanes)

    def joined(self, total: Total, lanes: int, left: str, right: str) -> str:
        vector, real = f"<{lanes} x {element_of(total.type)}>", total.type.kind == "f"
        if total.kind == "sum":
            return self.let(f"{'fadd' if real else 'add'} {vector} {left}, {right}")
        if not real:
            name = f"llvm.{'umax' if total.kind == 'greatest' else 'umin'}.v{lanes}i{total.type.bits}"
            return self.let(self.call(name, vector, (vector, left), (vector, right)))
        wins = self.let(f"fcmp {'ogt' if total.kind == 'greatest' else 'olt'} {vector} {left}, {right}")
        return self.let(f"select <{lanes} x i1> {wins}, {vector} {left}, {vector} {right}")

    def parts(self, type: Type, value: str, lanes: int, wanted: int) -> list[str]:
        """A vector, cut into shorter ones."""
        vector = f"<{lanes} x {element_of(type)}>"
        picks = (", ".join(f"i32 {first + lane}" for lane in range(wanted)) for first in range(0, lanes, wanted))
        return [
            self.let(f"shufflevector {vector} {value}, {vector} poison, <{wanted} x i32> <{each}>") for each in picks
        ]

    def folded(self, total: Total, value: str, lanes: int, wanted: int) -> str:
        """Joins the halves of a vector until it has the lanes wanted."""
        while lanes > wanted:
            value, lanes = self.joined(total, lanes // 2, *self.parts(total.type, value, lanes, lanes // 2)), lanes // 2
        return value

    def total(self, node: Value) -> str:
        total, slot = self.totals[node.detail], self.place_of[node.id]
        lanes = self.total_lanes(total)
        vector = self.total_vector(total)
        new = self.let(f"load {vector}, ptr {slot}")
        if node.op == "count":
            mask = self.mask(node.args[0], total.type.bits)
            new = self.let(f"sub {vector} {new}, {self.folded(total, mask, self.lanes, lanes)}")
        elif len(node.args) == 1 and not _is_float_sum(total):
            new = self.joined(total, lanes, self.folded(total, self.names[node.args[0].id], self.lanes, lanes), new)
        else:
            fma = f"llvm.fma.v{lanes}f{total.type.bits}"
            factors = (self.parts(total.type, self.names[arg.id], self.lanes, lanes) for arg in node.args)
            for part in zip(*factors, strict=True):
                operands = ((vector, operand) for operand in (*part, new))
                new = (
                    self.let(self.call(fma, vector, *operands)) if part[1:] else self.joined(total, lanes, part[0], new)
                )
        self.lines.append(f"  store {vector} {new}, ptr {slot}")
        return ""

    def total_vector(self, total: Total) -> str:
        return f"<{self.total_lanes(total)} x {element_of(total.type)}>"

    def on_pointers(self, write: Callable[..., None], *pointers: str) -> None:
        """Writes lines that use nothing else, and are much like others."""
        write(*pointers)

    def _store_total(self, total: Total, type: Type, cell: str, *places: str) -> None:
        """Its value at the end of a segment. With no places, it is neutral."""
        value, lanes = self.scalar(total.type, total.neutral_bits), self.total_lanes(total)
        if places:
            kept = (self.let(f"load {self.total_vector(total)}, ptr {place}") for place in places)
            one = self.folded(total, reduce(partial(self.joined, total, lanes), kept), lanes, 1)
            element = element_of(total.type)
            value = f"{element} " + self.let(f"extractelement <1 x {element}> {one}, i32 0")
        if type != total.type:
            op = "fpext" if total.type.kind == "f" else "uitofp" if type.kind == "f" else "zext"
            value = f"{element_of(type)} " + self.let(f"{op} {value} to {element_of(type)}")
        self.lines.append(f"  store {value}, ptr {cell}")

    def write_summary(self, names: Iterable[str], neutral: bool = False) -> None:
        program, columns = self.program, {name: column for column, name in enumerate(self.totals)}
        for name in names:
            total = self.totals[name]
            if program.totals_by_row:
                cell = self.address(name, type := total.type, "%row")
            else:
                place = self.let(f"add i64 {self.let(f'mul i64 %segment, {len(columns)}')}, {columns[name]}")
                cell = self.address("summary", type := program.arrays["summary"], place)
            places = self.places[name] if name in self.used_totals and not neutral else ()
            self.on_pointers(partial(self._store_total, total, type), cell, *places)

    def write_allocas(self) -> None:
        for name, total in self.totals.items():
            self.lines += [f"  {place} = alloca {self.total_vector(total)}" for place in self.places[name]]
        arrays = self.program.arrays.values()
        self.lines += [f"  %padded{slot} = alloca {self.vector(type)}" for slot, type in enumerate(arrays)]
        self.lines.append(f"  %active = alloca {self.vector(u32)}")

    def clear_totals(self, names: Iterable[str]) -> None:
        for name in names:
            total = self.totals[name]
            neutral = f"{self.total_vector(total)} {self.literal(total.type, total.neutral_bits)}"
            self.lines += [f"  store {neutral}, ptr {place}" for place in self.places[name]]

    def write_segment(self) -> None:
        """From the block `prelude` to the end of the block `summarise`."""
        self.lines.append(f"  store {self.vector(u32)} {self.literal(u32, -1)}, ptr %active")
        self.clear_totals(self.totals)
        self.write(self.program.prelude)
        self.lines.append(_VECTOR_HEAD.format(lanes=self.lanes))
        self.label = "body"
        if self.prefetch_bytes:
            self.prefetch()
        self.find_sources()
        self.write(self.program.body)
        self.lines.append(_VECTOR_FOOT.format(lanes=self.lanes))
        self.write_summary(self.totals)

    def module(self) -> str:
        program, lines = self.program, self.lines
        lines.append(f"define void @{ENTRY}(ptr %segments, i64 %count, ptr %arrays) nounwind {{\nentry:")
        for slot in range(len(program.arrays) + 1 + len(program.tables)):
            lines.append(f"  %array{slot} = load ptr, ptr {self.let(f'getelementptr ptr, ptr %arrays, i64 {slot}')}")
        self.write_allocas()
        lines.append(_SEGMENT_HEAD.format(row_width=program.row_width))
        self.write_segment()
        lines.append(_SEGMENT_FOOT)
        return "\n".join([*lines, *self.declarations.values()])


_SEGMENT_HEAD = """\
  br label %next_segment
next_segment:
  %segment = phi i64 [0, %entry], [%following, %summarise]
  %finished = icmp eq i64 %segment, %count
  br i1 %finished, label %exit, label %prelude
prelude:
  %start_cell = getelementptr [3 x i64], ptr %segments, i64 %segment, i64 0
  %stop_cell = getelementptr i64, ptr %start_cell, i64 1
  %row_cell = getelementptr i64, ptr %start_cell, i64 2
  %start = load i64, ptr %start_cell
  %stop = load i64, ptr %stop_cell
  %row = load i64, ptr %row_cell
  %row_start = mul i64 %row, {row_width}"""
_VECTOR_HEAD = """\
  %empty = icmp sge i64 %start, %stop
  br i1 %empty, label %summarise, label %body
body:
  %at = phi i64 [%start, %prelude], [%ahead, %advance]
  %left = sub i64 %stop, %at
  %partial = icmp slt i64 %left, {lanes}"""
_VECTOR_FOOT = """\
  br label %advance
advance:
  %ahead = add i64 %at, {lanes}
  %done = icmp sge i64 %ahead, %stop
  br i1 %done, label %summarise, label %body, !prof !0
summarise:"""
_SEGMENT_FOOT = """\
  %following = add i64 %segment, 1
  br label %next_segment
exit:
  ret void
}
!0 = !{!"branch_weights", i32 1, i32 200}"""


def to_llvm(program: Program, lanes: int) -> str:
    return Writer(program, lanes, prefetch_bytes=0, register_bits=256).module()
