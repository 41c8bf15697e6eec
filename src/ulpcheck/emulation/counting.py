"""The hopeful rewrite for consecutive patterns of one argument, which computes once what a segment's lanes share."""

from typing import Literal

from ulpcheck.emulation.definition import result_name
from ulpcheck.emulation.lowering import Hopeful
from ulpcheck.emulation.models import Model
from ulpcheck.kernels.graph import Type, Value, boolean, u32
from ulpcheck.kernels.program import Program, trace
from ulpcheck.numbers.formats import F32, F64, Rounding

SEGMENT = 1 << 12  # How many inputs are run again for one doubt.
_MANTISSA_BITS = {32: F32.mantissa_bits, 64: F64.mantissa_bits}  # By the argument's width. Integers are split alike.


def _effect_on_mantissa(node: Value) -> Literal["keeps", "drops", "compares"] | None:
    """For an operation on constants and one value."""
    op, places = node.op, _MANTISSA_BITS[node.args[0].type.bits]
    constant = next((arg.detail for arg in node.args if arg.op == "constant"), None)
    if constant is None:
        is_on_sign = op in ("abs", "neg") and node.type.kind == "f"
        return "keeps" if op == "view" or is_on_sign else "compares" if op == "ne" else None  # The last finds NaN.
    low_bits = constant % (1 << places)
    if (op in ("or", "xor") and not low_bits) or (op == "and" and low_bits.bit_count() == places):
        return "keeps"
    shifts_out = op == "shr" and node.args[1].op == "constant" and places <= constant < node.type.bits
    return "drops" if shifts_out or (op == "and" and not low_bits) else "compares" if op in ("lt", "le") else None


class _Counting(Hopeful):
    """Within a binade the sign and the exponent are fixed, and a comparison with a constant changes at most once.

    So they are taken from a segment's first input. It is a doubt if its last has another binade, or compares otherwise.
    """

    def __init__(self, source: Program, model: Model, rounding: Rounding, program: Program) -> None:
        super().__init__(source, model, rounding, program)
        # For the source's nodes that have the input's mantissa and a fixed rest: the values at a segment's two ends.
        self.ends: dict[int, list[Value]] = {}
        self.spans_binades = self.changes = boolean(False)

    def run(self) -> None:
        super().run()
        for name in (node.detail for node in self.source.body.nodes if node.op == "store"):
            self.program.prefetch("soon" if name == result_name(0) else name, self.program.arrays[name])
        if self.changes.op != "constant":
            self.program.count("doubts", self.changes)

    def first_of(self, array: str, type: Type) -> Value:
        return self.program.scalar("first", type) + type(self.program.shared("places", u32))

    def load(self, node: Value) -> Value:
        if places := _MANTISSA_BITS.get(node.type.bits):
            first = self.first_of(node.detail, node.type)
            self.ends[node.id] = [first, last := first + (SEGMENT - 1)]
            self.spans_binades = (first ^ last) >> places != 0
        return self.program.scalar("first", node.type) + node.type(self.program.index)

    def at_end(self, node: Value, args: list[Value], end: int) -> Value:
        pairs = zip(node.args, args, strict=True)
        return super().node(node, [self.ends[old.id][end] if old.id in self.ends else new for old, new in pairs])

    def node(self, node: Value, args: list[Value]) -> Value:
        if node.op == "load":
            return self.load(node)
        varying = {arg.id for arg in node.args if arg.op != "constant"}
        is_unary = len(varying) == 1 and varying <= self.ends.keys() and node.args[0].type != boolean
        if not is_unary or not (effect := _effect_on_mantissa(node)):
            return super().node(node, args)
        first, last = (self.at_end(node, args, end) for end in (0, 1))
        if effect == "keeps":
            self.ends[node.id] = [first, last]
            return super().node(node, args)
        self.changes |= self.spans_binades | (effect == "compares" and first ^ last)
        return first


def counting_program(source: Program, model: Model, rounding: Rounding) -> Program:
    """As `hopeful_program`, from the scalar `first`. `places` counts from 0, and `soon` is prefetched."""
    return trace(lambda program: _Counting(source, model, rounding, program).run())
