"""Rewrites a program of bare operations into one that computes, on any IEEE host, what a device model would.

There are two rewrites. The exact one applies the model's flushing and NaN rules to every operation. The hopeful one
leaves them out, and reports the segments in which they could have mattered.
"""

from abc import ABC, abstractmethod
from collections import ChainMap
from collections.abc import Callable

from ulpcheck.emulation.division import divide
from ulpcheck.emulation.flushing import flushed, signed_zero, smallest_normal, was_tiny
from ulpcheck.emulation.h100.instructions import approximate
from ulpcheck.emulation.integers import count_zeros, shift, to_integer
from ulpcheck.emulation.models import Model
from ulpcheck.emulation.nans import bits_of, chosen_nan, converted_nan, format_of
from ulpcheck.kernels.graph import Block, Type, Value, boolean, emit, f32, i32, u32
from ulpcheck.kernels.ops import high_word, is_nan, lookup, minimum, when, where
from ulpcheck.kernels.program import Program, trace
from ulpcheck.numbers.formats import Rounding

_ARITHMETIC = frozenset({"add", "sub", "mul", "div", "fma", "sqrt", "floor", "ceil", "trunc", "rint"})
_COMPARISONS = frozenset({"lt", "le", "eq", "ne"})
_ON_BITS = frozenset({"constant", "view", "and", "or", "xor", "shr", "add", "sub", "min", "max"})
_FITS_A_REGISTER = 8
_NEVER_TINY = frozenset({"sqrt", "floor", "ceil", "trunc", "rint"})
_EXACT_IF_TINY = frozenset({"add", "sub", "fmod"})


def _is_normal_constant(value: Value) -> bool:
    format = format_of(value.type)
    return value.op == "constant" and value.detail & format.magnitude_mask > 1 << format.mantissa_bits


def _may_be_subnormal(value: Value) -> bool:
    if value.op in ("neg", "abs"):
        return _may_be_subnormal(value.args[0])
    if value.op == "constant":
        return format_of(value.type).is_subnormal(value.detail)
    return value.op != "convert" or value.args[0].type.kind == "f"


class _Rewriter(ABC):
    def __init__(self, source: Program, model: Model, rounding: Rounding, program: Program) -> None:
        self.source, self.model, self.program = source, model, program
        self.rewritten: ChainMap[int, Value] = ChainMap()
        self.branches: dict[int, tuple[Value, ...]] = {}
        self.hidden_zero = None if rounding == "nearest" else program.parameter(0, u32)

    @abstractmethod
    def operand(self, value: Value) -> Value:
        """The value as an operation that flushes its inputs reads it."""

    @abstractmethod
    def result(self, op: str, operands: list[Value], value: Value) -> Value:
        """The model's result, given the host's."""

    def run(self) -> None:
        self.block(Block(self.source.prelude.nodes + self.source.body.nodes))

    def block(self, block: Block) -> list[Value]:
        self.rewritten = self.rewritten.new_child()
        for node in block.nodes:
            self.rewritten[node.id] = self.node(node, [self.rewritten[arg.id] for arg in node.args])
        results = [self.rewritten[result.id] for result in block.results]
        self.rewritten = self.rewritten.parents
        return results

    def node(self, node: Value, args: list[Value]) -> Value:
        op, on_floats = node.op, bool(args) and args[0].type.kind == "f"
        match op:
            case "load":
                return self.program.load(node.detail, node.type)
            case "store":
                self.program.store(node.detail, args[0])
                return args[0]
            case "lookup":
                return lookup(self.source.tables[node.detail], args[0])
            case "when":
                inner, rare = node.detail
                self.branches[node.id] = when(args[0], lambda: self.block(inner), args[1:], rare=rare)
                return args[0]
            case "result":
                return self.branches[node.args[0].id][int(node.detail)]
            case "convert":
                return self.convert(args[0], node.type)
            case "shl" | "shr":
                return shift(self.model, op, *args)
            case "clz" | "ctz":
                return count_zeros(self.model, op, args[0])
            case "approximate":
                return approximate(self.model, self.arithmetic, node.detail, args[0])
            case "div" if node.type == f32:
                return divide(self.model, self.arithmetic, *args)
            case _ if on_floats and op in _ARITHMETIC:
                return self.arithmetic(op, *args)
            case _ if on_floats and op in _COMPARISONS and any(map(_is_normal_constant, args)):
                pass  # Zero and every subnormal lie on the same side of it.
            case _ if on_floats and (op in _COMPARISONS or op in ("min", "max")):
                args = [self.read(arg) for arg in args]
        return emit(op, node.type, *args, detail=node.detail)

    def read(self, value: Value) -> Value:
        flushes = self.model.flushes_inputs(value.type.bits) and _may_be_subnormal(value)
        return self.operand(value) if flushes else value

    def opaque(self, value: Value) -> Value:
        """Hides constants and signs from LLVM, which would fold them as if rounding were to nearest."""
        if self.hidden_zero is None or value.type == boolean or value.op in _ARITHMETIC:  # Its operands are hidden.
            return value
        bits = bits_of(value)
        return (bits ^ bits.type(self.hidden_zero.view(i32))).view(value.type)

    def arithmetic(self, op: str, *args: Value) -> Value:
        operands = [self.opaque(self.read(arg)) for arg in args]
        return self.result(op, operands, emit(op, args[0].type, *operands))

    def convert(self, value: Value, type: Type) -> Value:
        if value.type.kind == "f" and type.kind == "f":
            operand = self.opaque(self.read(value))
            return self.result("convert", [operand], type(operand))
        if value.type.kind == "f":
            return to_integer(self.model, value, type)
        if type.kind != "f":
            return type(value)
        converted = type(self.opaque(value))
        if self.hidden_zero is not None and value.type.kind == "u":
            return abs(self.opaque(converted))  # LLVM converts with a subtraction, which gives -0 when rounding down.
        return converted


class Exact(_Rewriter):
    def __init__(self, source: Program, model: Model, rounding: Rounding, program: Program) -> None:
        super().__init__(source, model, rounding, program)
        self.already_flushed: set[int] = set()
        self.checks_nan = True

    def operand(self, value: Value) -> Value:
        return value if value.id in self.already_flushed else flushed(value)

    def result(self, op: str, operands: list[Value], value: Value) -> Value:
        type, model = value.type, self.model
        flushes = model.flushes_results(type.bits) and op not in _NEVER_TINY
        doubtful = flushes and op not in _EXACT_IF_TINY
        on_edge = abs(value) == smallest_normal(type)

        def repair() -> list[Value]:
            nan = converted_nan(model, operands[0], type) if op == "convert" else chosen_nan(model, operands)
            if not doubtful:
                return [nan]
            tiny = was_tiny(op, operands, value, model.tininess)
            return [where(is_nan(value), nan, where(tiny, signed_zero(value), value))]

        unusual = (is_nan(value) & self.checks_nan) | (on_edge & doubtful)
        final = self.repaired(unusual, repair, flushed(value) if flushes else value)
        if flushes:
            self.already_flushed.add(final.id)
        return final

    def repaired(self, unusual: Value, repair: Callable[[], list[Value]], value: Value) -> Value:
        return when(unusual, repair, [value], rare=True)[0]


class Provisional(Exact):
    """Has no branches. It flushes as the model does, and only notes a NaN or a result on the edge of being flushed."""

    def __init__(self, source: Program, model: Model, rounding: Rounding, program: Program) -> None:
        super().__init__(source, model, rounding, program)
        self.doubt = boolean(False)

    def repaired(self, unusual: Value, repair: Callable[[], list[Value]], value: Value) -> Value:
        self.doubt |= unusual
        return value


class Hopeful(_Rewriter):
    """Counts as a doubt any operand or result that might be flushed, and any computed NaN whose bits are read.

    Until the first value that is flushed, the host agrees with the model on which values are NaN. So a NaN's bits
    need no check while it only passes from one operation to the next.
    """

    def __init__(self, source: Program, model: Model, rounding: Rounding, program: Program) -> None:
        super().__init__(source, model, rounding, program)
        self.computed: set[int] = set()  # The source's nodes that can hold a NaN of the host's making.
        self.firsts: dict[int, Value | None] = {}
        self.watched: ChainMap[int, None] = ChainMap()
        self.least: dict[Type, Value] = {}  # By type, the smallest key that this block has watched.

    def block(self, block: Block) -> list[Value]:
        outer, self.least, self.watched = self.least, {}, self.watched.new_child()
        results = super().block(block)
        for type, least in self.least.items():
            self.program.count("doubts", least < 2 << (format_of(type).mantissa_bits % 32))
        self.least, self.watched = outer, self.watched.parents
        return results

    def node(self, node: Value, args: list[Value]) -> Value:
        read = {"view": node.args, "copysign": node.args[1:]}.get(node.op, ())
        for source, value in zip(read, args[len(args) - len(read) :], strict=True):
            if source.id in self.computed:
                self.program.count("doubts", is_nan(value))
        if node.type.kind == "f" and self.passes_computed(node):
            self.computed.add(node.id)
        if node.op == "lookup" and self.source.tables[node.detail].size > _FITS_A_REGISTER:
            return self.look_up(node, args[0])
        return super().node(node, args)

    def first_of(self, array: str, type: Type) -> Value:
        return self.program.shared(array, type)

    def at_first_input(self, node: Value) -> Value | None:
        """An integer as it is for the segment's first input. None unless bit operations on the inputs give it."""
        if node.id not in self.firsts:
            found = None
            if node.op == "load":
                found = self.first_of(node.detail, node.type)
            elif node.op in _ON_BITS and (node.op == "view" or node.type.kind in "iu"):
                args = [arg for arg in map(self.at_first_input, node.args) if arg is not None]
                found = super().node(node, args) if len(args) == len(node.args) else None
            self.firsts[node.id] = found
        return self.firsts[node.id]

    def look_up(self, node: Value, index: Value) -> Value:
        """Gathering is slow, and an index made from an exponent is mostly the same for a whole segment."""
        table = self.source.tables[node.detail]
        if index.uniform or (first := self.at_first_input(node.args[0])) is None:
            return lookup(table, index)
        return when(index != first, lambda: [lookup(table, index)], [lookup(table, first)], rare=True)[0]

    def passes_computed(self, node: Value) -> bool:
        sources = node.args
        if node.op == "result":
            branch = node.args[0]
            sources = (branch.args[1 + node.detail], branch.detail[0].results[node.detail])
        converts = node.op == "convert" and node.args[0].type.kind == "f"
        computes = converts or node.op in _ARITHMETIC or node.op == "approximate"
        return computes or any(source.id in self.computed for source in sources)

    def operand(self, value: Value) -> Value:
        watched = value.args[0] if value.op in ("neg", "abs") else value
        if watched.id not in self.watched:
            self.watched[watched.id] = None
            key = (bits_of(watched) << 1) - 1  # Doubling drops the sign, and taking 1 then sends zero to the top.
            key = key if value.type == f32 else high_word(key)
            self.least[value.type] = minimum(self.least.get(value.type, key), key)
        return value

    def result(self, op: str, operands: list[Value], value: Value) -> Value:
        if self.model.flushes_results(value.type.bits) and op not in _NEVER_TINY:
            self.operand(value)
        return value


def exact_program(source: Program, model: Model, rounding: Rounding) -> Program:
    return trace(lambda program: Exact(source, model, rounding, program).run())


def hopeful_program(source: Program, model: Model, rounding: Rounding) -> Program:
    """Its results are the model's in every segment whose summary is zero. If it keeps no summary, they always are.

    A segment's row must be its start.
    """
    return trace(lambda program: Hopeful(source, model, rounding, program).run())
