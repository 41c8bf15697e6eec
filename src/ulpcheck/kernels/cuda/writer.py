"""Writes a program as CUDA C++, one thread to a lane."""

from collections.abc import Iterator, Sequence

from ulpcheck.kernels.graph import Block, Type, Value, boolean, f32, unsigned
from ulpcheck.kernels.program import Program
from ulpcheck.numbers.formats import Rounding

_INTEGERS = {8: "char", 16: "short", 32: "int", 64: "long long"}
_OPERATORS = {
    "add": "+", "sub": "-", "mul": "*", "div": "/", "and": "&", "or": "|", "xor": "^", "shl": "<<", "shr": ">>",
    "lt": "<", "le": "<=", "eq": "==", "ne": "!=",
}  # fmt: skip
_LIBRARY = ("sqrt", "floor", "ceil", "trunc", "rint", "fma")
_COMPARISONS = ("lt", "le", "eq", "ne")
_DIRECTED = {"zero": ("rz", "trunc"), "up": ("ru", "ceil"), "down": ("rd", "floor")}

HELPERS = """\
template <class To, class From> static __device__ __forceinline__ To view(From from) {
  To to;
  memcpy(&to, &from, sizeof to);
  return to;
}
// A GPU's own abs and neg leave the sign of a NaN as it was. The asm keeps the compiler from seeing them in this.
static __device__ __forceinline__ unsigned masked(unsigned word, unsigned kept, unsigned flipped) {
#ifdef __CUDA_ARCH__
  asm("lop3.b32 %0, %1, %2, %3, 0x6a;" : "=r"(word) : "r"(word), "r"(kept), "r"(flipped));
  return word;
#else
  return (word & kept) ^ flipped;
#endif
}
static __device__ __forceinline__ float with_sign(float x, unsigned kept, unsigned flipped) {
  return view<float>(masked(view<unsigned>(x), kept, flipped));
}
static __device__ __forceinline__ double with_sign(double x, unsigned kept, unsigned flipped) {
  return __hiloint2double(masked(__double2hiint(x), kept, flipped), __double2loint(x));
}
"""


def c_type(type: Type) -> str:
    if type.kind in "fb":
        return {1: "bool", 32: "float", 64: "double"}[type.bits]
    return f"{'signed' if type.kind == 'i' else 'unsigned'} {_INTEGERS[type.bits]}"


def _word(type: Type) -> str:
    """The unsigned type in which arithmetic on `type` wraps."""
    return c_type(unsigned(max(type.bits, 32)))


def from_bits(type: Type, bits: str) -> str:
    if type.kind == "f":
        return f"view<{c_type(type)}>(({_word(type)}){bits})"
    return f"({c_type(type)}){bits}"


def _bit_count(op: str, type: Type, operand: str) -> str:
    wide, spare = "ll" * (type.bits == 64), max(32 - type.bits, 0)
    word = f"({_word(type)})({c_type(unsigned(type.bits))}){operand}"
    return {
        "clz": f"__clz{wide}({word}) - {spare}",
        "ctz": f"min(__clz{wide}(__brev{wide}({word})), {type.bits})",
        "popcount": f"__popc{wide}({word})",
        "reverse": f"__brev{wide}({word}) >> {spare}",
    }[op]


def common_nodes(block: Block, depth: int = 0) -> Iterator[tuple[int, Value]]:
    """The nodes that are in no rare block within this one, each with how deep it lies."""
    for node in block.nodes:
        yield depth, node
        if node.op == "when" and not node.detail[1]:
            yield from common_nodes(node.detail[0], depth + 1)


class Writer:
    """The operations that do not depend on where a lane's data lies."""

    def __init__(self, program: Program, rounding: Rounding = "nearest") -> None:
        self.program, self.rounding = program, rounding
        self.lines: list[str] = []
        self.rare = False  # Whether the block being written is.
        self.uniforms: set[int] = set()  # Those in scope.

    def tables(self) -> str:
        return "".join(
            f"static __device__ const {c_type(unsigned(8 * table.itemsize))} table{slot}[] = "
            f"{{{', '.join(map(hex, table.view(f'u{table.itemsize}').tolist()))}}};\n"
            for slot, table in enumerate(self.program.tables)
        )

    def access(self, node: Value, args: list[str]) -> str | None:
        """The value of a node that reads the outside; None, having written it, for one with an effect."""
        raise NotImplementedError(f"{node.op} cannot be written as CUDA")

    def convert(self, node: Value, operand: str) -> str:
        old, new = node.args[0].type, node.type
        if self.rounding == "nearest" or new.kind != "f" or old.bits < 32 or old.bits < new.bits:
            return f"({c_type(new)}){operand}"
        source = "double" if old.kind == "f" else "u" * (old.kind == "u") + ("ll" if old.bits == 64 else "int")
        return f"__{source}2{c_type(new)}_{_DIRECTED[self.rounding][0]}({operand})"

    def real(self, node: Value, args: list[str]) -> str | None:
        op, single = node.op, node.type == f32
        if self.rounding != "nearest":
            suffix, to_whole = _DIRECTED[self.rounding]
            if op == "fma":
                return f"__fma{'f' * single}_{suffix}({', '.join(args)})"
            if op in ("add", "sub", "mul", "div", "sqrt"):
                return f"__{'f' if single else 'd'}{op}_{suffix}({', '.join(args)})"
            op = to_whole if op == "rint" else op
        if op in _LIBRARY:
            return f"{op}{'f' * single}({', '.join(args)})"
        if op == "copysign":
            word = f"view<unsigned>({args[1]})" if single else f"__double2hiint({args[1]})"
            return f"with_sign({args[0]}, 0x7fffffff, {word} & 0x80000000)"
        masks = {"abs": "0x7fffffff, 0", "neg": "0xffffffff, 0x80000000"}.get(op)
        return masks and f"with_sign({args[0]}, {masks})"

    def integer(self, node: Value, args: list[str]) -> str | None:
        op, word = node.op, _word(node.type)
        if op in ("add", "sub", "mul", "shl"):
            return f"({word}){args[0]} {_OPERATORS[op]} ({word}){args[1]}"
        if op == "abs":
            return f"{args[0]} < 0 ? 0 - ({word}){args[0]} : ({word}){args[0]}"
        return _bit_count(op, node.type, args[0]) if op in ("clz", "ctz", "popcount", "reverse") else None

    def expression(self, node: Value) -> str | None:
        op, type, args = node.op, node.type, [f"v{arg.id}" for arg in node.args]
        if op in _COMPARISONS and node.args[0].type.kind == "f":  # These ignore a NaN's sign, so abs can be free.
            args = [f"fabs(v{arg.args[0].id})" if arg.op == "abs" else f"v{arg.id}" for arg in node.args]
        if type != boolean and (found := (self.real if type.kind == "f" else self.integer)(node, args)):
            return found
        match op:
            case "constant":
                return from_bits(type, f"{node.detail:#x}ull")
            case "active":
                return "true"
            case "lookup":
                return from_bits(type, f"table{node.detail}[{args[0]}]")
            case "convert":
                return self.convert(node, args[0])
            case "result":
                return f"{args[0]}_{node.detail}"
            case "select":
                return f"{args[0]} ? {args[1]} : {args[2]}"
            case "view":
                return f"view<{c_type(type)}>({args[0]})"
            case "word":
                return f"{args[0]} >> {32 * node.detail}"
            case "wide_product":
                return f"({c_type(type)}){args[0]} * {args[1]}"
            case "min" | "max":
                return f"{args[0]} {'<' if op == 'min' else '>'} {args[1]} ? {args[0]} : {args[1]}"
            case _ if op in _OPERATORS:
                return f"{args[0]} {_OPERATORS[op]} {args[1]}"
        return self.access(node, args)

    def prelude_of(self, block: Block) -> Block:
        """The uniform nodes that a block's common path needs. A rare one makes its own, so no register holds them."""
        needed = {result.id for result in block.results}
        for _, node in common_nodes(block):
            inner = node.detail[0].results if node.op == "when" and not node.detail[1] else ()
            needed.update(value.id for value in (*node.args, *inner))
        for node in reversed(self.program.prelude.nodes):
            needed.update(arg.id for arg in node.args if node.id in needed)
        nodes = [node for node in self.program.prelude.nodes if node.id in needed and node.id not in self.uniforms]
        self.uniforms.update(node.id for node in nodes)
        return Block(nodes)

    def when(self, node: Value) -> None:
        (condition, *otherwise), (block, rare) = node.args, node.detail
        self.lines += [f"{c_type(old.type)} v{node.id}_{place} = v{old.id};" for place, old in enumerate(otherwise)]
        self.lines.append(f"if (__builtin_expect(v{condition.id}, 0)) {{" if rare else f"if (v{condition.id}) {{")
        outer, self.rare = (self.rare, set(self.uniforms)), self.rare or rare
        if rare:
            self.write(self.prelude_of(block))
        self.write(block)
        self.rare, self.uniforms = outer
        self.lines += [*(f"v{node.id}_{place} = v{new.id};" for place, new in enumerate(block.results)), "}"]

    def write(self, block: Block) -> None:
        for node in block.nodes:
            if node.op == "when":
                self.when(node)
            elif (expression := self.expression(node)) is not None:
                self.lines.append(f"const {c_type(node.type)} v{node.id} = {expression};")

    def text_of(self, block: Block) -> str:
        self.lines = []
        self.write(block)
        return "\n".join(self.lines)


class _FunctionWriter(Writer):
    flushes = False  # The compiler's flags do not reach inline assembly.

    def integer(self, node: Value, args: list[str]) -> str | None:
        """C++ leaves a shift past the width undefined. Here it is to mean what the instruction does."""
        if node.op not in ("shl", "shr") or node.type.bits < 32:
            return super().integer(node, args)
        bits, count = node.type.bits, f"({_word(node.type)}){args[1]}"
        if node.op == "shr" and node.type.kind == "i":
            return f"{args[0]} >> ({count} < {bits} ? {count} : {bits - 1})"
        return f"{count} < {bits} ? ({_word(node.type)}){args[0]} {_OPERATORS[node.op]} {count} : 0"

    def access(self, node: Value, args: list[str]) -> str | None:
        if node.op == "load":
            return str(node.detail)
        if node.op == "approximate":
            name = f"{node.detail}.approx{'.ftz' * (self.flushes and node.detail != 'tanh')}.f32"
            return f'[](float x) {{ float y; asm("{name} %0, %1;" : "=f"(y) : "f"(x)); return y; }}({args[0]})'
        if node.op != "store":
            return super().access(node, args)
        self.lines.append(f"{node.detail} = {args[0]};")
        return None


def to_cuda_function(
    program: Program, namespace: str, parameters: Sequence[str], rounding: Rounding, flushes: bool = False
) -> str:
    """`namespace::lane`, whose declared `parameters` are named after the arrays that the program loads and stores."""
    writer = _FunctionWriter(program, rounding)
    writer.flushes = flushes
    return (
        f"namespace {namespace} {{\n{HELPERS}{writer.tables()}"
        f"static __device__ __forceinline__ void lane({', '.join(parameters)}) {{\n"
        f"{writer.text_of(writer.prelude_of(program.body))}\n{writer.text_of(program.body)}\n}}\n}}\n"
    )
