"""Writes a program as LLVM IR on explicit vectors, so that it is SIMD code by construction."""

from collections.abc import Callable, Iterable, Iterator
from functools import partial, reduce

from ulpcheck.kernels.graph import TOTALS, Block, Type, Value, boolean, u32
from ulpcheck.kernels.program import Program, Total

ENTRY = "kernel"  # void kernel(int64 segments[][3], int64 count, void *arrays[]); then come parameters and tables.

_INSTRUCTIONS = {
    "add": ("fadd", "add", "add"), "sub": ("fsub", "sub", "sub"), "mul": ("fmul", "mul", "mul"),
    "div": ("fdiv", "", "udiv"), "and": ("", "and", "and"), "or": ("", "or", "or"), "xor": ("", "xor", "xor"),
    "fmod": ("frem", "", ""), "shl": ("", "shl", "shl"), "shr": ("", "ashr", "lshr"),
    "lt": ("fcmp olt", "icmp slt", "icmp ult"), "le": ("fcmp ole", "icmp sle", "icmp ule"),
    "eq": ("fcmp oeq", "icmp eq", "icmp eq"), "ne": ("fcmp une", "icmp ne", "icmp ne"),
}  # fmt: skip
_INTRINSICS = {
    "sqrt": "sqrt", "floor": "floor", "ceil": "ceil", "trunc": "trunc", "rint": "rint", "fma": "fma",
    "copysign": "copysign", "clz": "ctlz", "ctz": "cttz", "popcount": "ctpop", "reverse": "bitreverse",
}  # fmt: skip
_CACHE_LINE = 64


def element_of(type: Type) -> str:
    return {32: "float", 64: "double"}[type.bits] if type.kind == "f" else f"i{type.bits}"


def walk(block: Block) -> Iterator[Value]:
    for node in block.nodes:
        yield node
        if node.op == "when":
            yield from walk(node.detail[0])


def _is_float_sum(total: Total) -> bool:
    return total.kind == "sum" and total.type.kind == "f"


class Writer:
    """A condition is held as a mask as wide as what was compared: AVX2 cannot carry a vector of bits cheaply."""

    rarely = "!0"  # The weights of a branch that is seldom taken.

    def __init__(self, program: Program, lanes: int, prefetch_bytes: int, register_bits: int) -> None:
        self.program, self.lanes = program, max(program.sum_lanes or 0, lanes)
        self.prefetch_bytes, self.register_bits = prefetch_bytes, register_bits
        self.lines: list[str] = []
        self.declarations: dict[str, str] = {}
        self.names: dict[int, str] = {}
        self.mask_bits: dict[int, int] = {}
        self.compared: dict[tuple[int, str], str] = {}  # A mask's vector of bits, within the block that made it.
        self.merged: dict[int, list[str]] = {}
        nodes = list(walk(program.body))
        self.loaded = list(dict.fromkeys(node.detail for node in nodes if node.op == "load"))
        self.sources: dict[str, str] = {}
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
        self.label, self.at = "entry", "%at"  # The block being written, and the index of the vector's first lane.
        self.serial = 0

    def vector(self, type: Type) -> str:
        return f"<{self.lanes} x {element_of(type)}>"

    def fresh(self, stem: str) -> str:
        self.serial += 1
        return f"{stem}{self.serial}"

    def let(self, expression: str) -> str:
        name = self.fresh("%v")
        self.lines.append(f"  {name} = {expression}")
        return name

    def start(self, label: str) -> None:
        self.label = label
        self.lines.append(f"{label}:")

    def call(self, name: str, returns: str, *args: tuple[str, str]) -> str:
        self.declarations[name] = f"declare {returns} @{name}({', '.join(type for type, _ in args)})"
        return f"call {returns} @{name}({', '.join(f'{type} {value}' for type, value in args)})"

    def suffix(self, type: Type) -> str:
        return f"v{self.lanes}{'f' if type.kind == 'f' else 'i'}{type.bits}"

    def intrinsic(self, name: str, type: Type, *operands: str, flag: bool = False) -> str:
        args = [(self.vector(type), operand) for operand in operands] + [("i1", "false")] * flag
        return self.let(self.call(f"llvm.{name}.{self.suffix(type)}", self.vector(type), *args))

    def scalar(self, type: Type, pattern: int) -> str:
        element = f"i{type.bits} {pattern}"
        return f"{element_of(type)} bitcast ({element} to {element_of(type)})" if type.kind == "f" else element

    def literal(self, type: Type, pattern: int) -> str:
        return f"splat ({self.scalar(type, pattern)})"

    def splat(self, type: Type, scalar: str) -> str:
        vector = self.vector(type)
        first = self.let(f"insertelement {vector} poison, {element_of(type)} {scalar}, i32 0")
        return self.let(f"shufflevector {vector} {first}, {vector} poison, {self.vector(u32)} zeroinitializer")

    def held_as(self, node: Value) -> Type:
        return Type("i", self.mask_bits[node.id]) if node.type == boolean else node.type

    def word(self, wide: str, half: int) -> str:
        words = f"<{2 * self.lanes} x i32>"
        cast = self.let(f"bitcast <{self.lanes} x i64> {wide} to {words}")
        picks = ", ".join(f"i32 {2 * lane + half}" for lane in range(self.lanes))
        return self.let(f"shufflevector {words} {cast}, {words} poison, {self.vector(u32)} <{picks}>")

    def mask(self, node: Value, bits: int) -> str:
        name = self.names[node.id]
        if node.op == "constant" or self.mask_bits[node.id] == bits:
            return self.literal(Type("i", bits), -node.detail) if node.op == "constant" else name
        if (self.mask_bits[node.id], bits) == (64, 32):
            return self.word(name, 1)
        return self.let(f"sext {self.vector(boolean)} {self.predicate(node)} to {self.vector(Type('i', bits))}")

    def predicate(self, node: Value) -> str:
        if made := self.compared.get((node.id, self.label)):
            return made
        return self.let(f"icmp slt {self.vector(self.held_as(node))} {self.names[node.id]}, zeroinitializer")

    def widen(self, node: Value, predicate: str, bits: int) -> str:
        self.mask_bits[node.id] = max(bits, 16)
        if bits < 32:  # LLVM does not see through so narrow a mask.
            self.compared[node.id, self.label] = predicate
        return self.let(f"sext {self.vector(boolean)} {predicate} to {self.vector(self.held_as(node))}")

    def select(self, predicate: str, type: Type, chosen: str, otherwise: str) -> str:
        vector = self.vector(type)
        return self.let(f"select {self.vector(boolean)} {predicate}, {vector} {chosen}, {vector} {otherwise}")

    def address(self, array: str, type: Type, index: str) -> str:
        slot = list(self.program.arrays).index(array)
        return self.let(f"getelementptr {element_of(type)}, ptr %array{slot}, i64 {index}")

    def in_range(self) -> str:
        left = self.splat(u32, self.let("trunc i64 %left to i32"))
        return self.let(f"icmp slt {self.vector(u32)} {self.iota()}, {left}")

    def iota(self) -> str:
        return f"<{', '.join(f'i32 {lane}' for lane in range(self.lanes))}>"

    def load(self, node: Value) -> str:
        return self.let(f"load {self.vector(node.type)}, ptr {self.sources[node.detail]}, align 1")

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

    def store(self, node: Value) -> str:
        vector, pointer = self.vector(node.type), self.address(node.detail, node.type, "%at")
        value = self.names[node.args[0].id]

        whole, tail, joined = (self.fresh(stem) for stem in ("whole", "tail", "joined"))
        self.lines.append(f"  br i1 %partial, label %{tail}, label %{whole}, !prof !0\n{whole}:")
        self.lines.append(f"  store {vector} {value}, ptr {pointer}, align 1\n  br label %{joined}\n{tail}:")
        args = (vector, value), ("ptr", pointer), ("i32", "1"), (self.vector(boolean), self.in_range())
        self.lines.append("  " + self.call(f"llvm.masked.store.{self.suffix(node.type)}.p0", "void", *args))
        self.lines.append(f"  br label %{joined}")
        self.start(joined)
        return ""

    def lookup(self, node: Value) -> str:
        element, pointers = element_of(node.type), f"<{self.lanes} x ptr>"
        table = f"%array{len(self.program.arrays) + 1 + node.detail}"
        if self.program.tables[node.detail].shape == (8,) and node.type.bits == 32:
            return self.permute(node, self.let(f"load <8 x {element}>, ptr {table}, align 1"))
        addresses = self.let(f"getelementptr {element}, ptr {table}, {self.vector(u32)} {self.names[node.args[0].id]}")
        vector = self.vector(node.type)
        args = (pointers, addresses), ("i32", "1"), (self.vector(boolean), "splat (i1 true)"), (vector, "poison")
        return self.let(self.call(f"llvm.masked.gather.{self.suffix(node.type)}.v{self.lanes}p0", vector, *args))

    def gather(self, node: Value) -> str:
        array, vector = f"%array{list(self.program.arrays).index(node.detail)}", self.vector(node.type)
        indices = f"{self.vector(u32)} {self.names[node.args[0].id]}"
        addresses = f"<{self.lanes} x ptr>", self.let(f"getelementptr {element_of(node.type)}, ptr {array}, {indices}")
        args = addresses, ("i32", "1"), (self.vector(boolean), self.in_range()), (vector, "zeroinitializer")
        return self.let(self.call(f"llvm.masked.gather.{self.suffix(node.type)}.v{self.lanes}p0", vector, *args))

    def permute(self, node: Value, table: str) -> str:
        """A lookup in a table that fits a register. LLVM makes one shuffle of each eight lanes."""
        element, found = element_of(node.type), "poison"
        for lane in range(self.lanes):
            index = self.let(f"extractelement {self.vector(u32)} {self.names[node.args[0].id]}, i32 {lane}")
            entry = self.let(f"extractelement <8 x {element}> {table}, i32 {index}")
            found = self.let(f"insertelement {self.vector(node.type)} {found}, {element} {entry}, i32 {lane}")
        return found

    def convert(self, node: Value) -> str:
        source, old, new = node.args[0], node.args[0].type, node.type
        name = self.names[source.id]
        if old == boolean:
            name, old = self.predicate(source), Type("u", 1)
        if new == boolean:
            raise TypeError("compare a value with zero to make a condition of it")
        if old.kind == "f" and new.kind == "f":
            op = "fpext" if new.bits > old.bits else "fptrunc"
        elif old.kind == "f":
            op = "fptosi" if new.kind == "i" else "fptoui"
        elif new.kind == "f":
            op = "sitofp" if old.kind == "i" else "uitofp"
        elif new.bits == old.bits:
            return name
        else:
            op = "trunc" if new.bits < old.bits else "sext" if old.kind == "i" else "zext"
        name = self.let(f"{op} {self.vector(old)} {name} to {self.vector(new)}")
        return self.let(f"freeze {self.vector(new)} {name}") if op.startswith("fpto") else name

    def when(self, node: Value) -> str:
        (condition, *otherwise), (block, rare) = node.args, node.detail
        lanes_set = self.let(f"bitcast {self.vector(boolean)} {self.predicate(condition)} to i{self.lanes}")
        needed = self.let(f"icmp ne i{self.lanes} {lanes_set}, 0")
        inside, after, before = self.fresh("when"), self.fresh("after"), self.label
        self.lines.append(
            f"  br i1 {needed}, label %{inside}, label %{after}{f', !prof {self.rarely}' if rare else ''}"
        )
        self.start(inside)
        self.write(block)
        chosen = []
        for new, old in zip(block.results, otherwise, strict=True):
            type = self.held_as(old)
            name = self.mask(new, type.bits) if old.type == boolean else self.names[new.id]
            chosen.append(self.select(self.predicate(condition), type, name, self.names[old.id]))
        last = self.label
        self.lines.append(f"  br label %{after}")
        self.start(after)
        self.merged[node.id] = [
            self.let(f"phi {self.vector(self.held_as(old))} [{new}, %{last}], [{self.names[old.id]}, %{before}]")
            for new, old in zip(chosen, otherwise, strict=True)
        ]
        return ""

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

    def offset_of(self, uniform: Value) -> str:
        first = self.let(f"extractelement {self.vector(u32)} {self.names[uniform.id]}, i32 0")
        return self.let(f"zext i32 {first} to i64")

    def window(self, node: Value) -> str:
        index = self.let(f"add i64 {self.offset_of(node.args[0])}, {self.let(f'sub i64 {self.at}, %start')}")
        return self.let(f"load {self.vector(node.type)}, ptr {self.address(node.detail, node.type, index)}, align 1")

    def uniform_source(self, node: Value) -> str:
        if node.op == "parameter":
            pointer = self.let(f"getelementptr i64, ptr %array{len(self.program.arrays)}, i64 {node.detail}")
        elif node.op == "row":
            pointer = self.address("rows", node.type, self.let(f"add i64 %row_start, {node.detail}"))
        else:
            pointer = self.address(node.detail, node.type, "%row" if node.op == "shared" else "0")
        return self.splat(node.type, self.let(f"load {element_of(node.type)}, ptr {pointer}"))

    def instruction(self, node: Value) -> str:
        type = node.args[0].type
        if type == boolean:
            widths = {self.mask_bits[arg.id] for arg in node.args if arg.op != "constant"}
            self.mask_bits[node.id] = bits = widths.pop() if len(widths) == 1 else 32
            left, right = (self.mask(arg, bits) for arg in node.args)
            return self.let(f"{node.op} {self.vector(self.held_as(node))} {left}, {right}")
        left, right = (self.names[arg.id] for arg in node.args)
        name = self.let(f"{_INSTRUCTIONS[node.op]['fiu'.index(type.kind)]} {self.vector(type)} {left}, {right}")
        return self.widen(node, name, type.bits) if node.type == boolean else name

    def extreme(self, node: Value, left: str, right: str) -> str:
        if node.type.kind != "f":
            return self.intrinsic(("s" if node.type.kind == "i" else "u") + node.op, node.type, left, right)
        wins = self.let(f"fcmp {'olt' if node.op == 'min' else 'ogt'} {self.vector(node.type)} {left}, {right}")
        return self.select(wins, node.type, left, right)

    def lower(self, node: Value) -> str:
        op, type, args = node.op, node.type, [self.names[arg.id] for arg in node.args]
        match op:
            case "constant" if type == boolean:
                self.mask_bits[node.id] = 32
                return self.literal(u32, -node.detail)
            case "constant":
                return self.literal(type, node.detail)
            case "parameter" | "row" | "scalar" | "shared":
                return self.uniform_source(node)
            case "index":
                return self.let(
                    f"add {self.vector(u32)} {self.splat(u32, self.let(f'trunc i64 {self.at} to i32'))}, {self.iota()}"
                )
            case "active":
                self.mask_bits[node.id] = 32
                return self.let(f"load {self.vector(u32)}, ptr %active")
            case "load" | "store" | "lookup" | "gather" | "convert" | "when" | "window":
                handler: Callable[[Value], str] = getattr(self, op)
                return handler(node)
            case "count" | "sum" | "greatest" | "least":
                return self.total(node)
            case "result":
                if type == boolean:
                    self.mask_bits[node.id] = self.mask_bits[node.args[0].args[1 + node.detail].id]
                return self.merged[node.args[0].id][int(node.detail)]
            case "approximate":  # Only in the text that stands for a routine. A device model gives it a meaning.
                return self.intrinsic(f"{op}.{node.detail}", type, *args)
            case "select":
                return self.select(self.predicate(node.args[0]), type, args[1], args[2])
            case "view":
                return self.let(f"bitcast {self.vector(node.args[0].type)} {args[0]} to {self.vector(type)}")
            case "word":
                return self.word(args[0], node.detail)
            case "wide_product":
                left, right = (self.let(f"zext {self.vector(u32)} {arg} to {self.vector(type)}") for arg in args)
                return self.let(f"mul {self.vector(type)} {left}, {right}")
            case "neg":
                return self.let(f"fneg {self.vector(type)} {args[0]}")
            case "abs":
                return self.intrinsic("fabs" if type.kind == "f" else "abs", type, *args, flag=type.kind != "f")
            case "min" | "max":
                return self.extreme(node, *args)
            case _ if op in _INTRINSICS:
                return self.intrinsic(_INTRINSICS[op], type, *args, flag=op in ("clz", "ctz"))
        return self.instruction(node)

    def write(self, block: Block) -> None:
        for node in block.nodes:
            self.names[node.id] = self.lower(node)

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


def to_llvm(program: Program, lanes: int, prefetch_bytes: int = 0, register_bits: int = 256) -> str:
    return Writer(program, lanes, prefetch_bytes, register_bits).module()
