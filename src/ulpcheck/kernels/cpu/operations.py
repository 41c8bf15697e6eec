"""Writes the operations of a program as LLVM IR on explicit vectors, so that it is SIMD code by construction."""

from collections.abc import Callable

from ulpcheck.kernels.graph import Block, Type, Value, boolean, u32
from ulpcheck.kernels.program import Program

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


def element_of(type: Type) -> str:
    return {32: "float", 64: "double"}[type.bits] if type.kind == "f" else f"i{type.bits}"


class OperationWriter:
    """A condition is held as a mask as wide as what was compared: AVX2 cannot carry a vector of bits cheaply."""

    rarely = "!0"  # The weights of a branch that is seldom taken.

    def __init__(self, program: Program, lanes: int) -> None:
        self.program, self.lanes = program, lanes
        self.lines: list[str] = []
        self.declarations: dict[str, str] = {}
        self.names: dict[int, str] = {}
        self.mask_bits: dict[int, int] = {}
        self.compared: dict[tuple[int, str], str] = {}  # A mask's vector of bits, within the block that made it.
        self.merged: dict[int, list[str]] = {}
        self.sources: dict[str, str] = {}  # Where each array is loaded from.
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
