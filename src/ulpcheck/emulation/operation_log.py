"""The operations that one input meets, in order, so that two device models can be compared step by step."""

import os
import sys
from dataclasses import dataclass
from pathlib import Path
from types import FrameType

import numpy as np

from ulpcheck.emulation.lowering import Exact
from ulpcheck.emulation.models import Model
from ulpcheck.kernels.cpu.fpstate import TargetState
from ulpcheck.kernels.cpu.kernel import Kernel
from ulpcheck.kernels.graph import Value, boolean, u64, unsigned
from ulpcheck.kernels.program import Program, trace
from ulpcheck.numbers.arrays import Bits
from ulpcheck.numbers.formats import Rounding

_PACKAGE = Path(__file__).parent.parent
_MACHINERY = tuple(f"{_PACKAGE / name}{os.sep}" for name in ("emulation", "kernels", "targets"))
_ON_INTEGERS = ("shl", "shr", "clz", "ctz")
_ON_BITS = ("load", "store", "constant", "view", "select", "lookup", "neg", "abs", "copysign", "when", "result")
_LANES = 64  # All hold the one input, so that no branch is taken for another's sake.


@dataclass
class Operand:
    type: str  # As in f32, s64, u8 or pred.
    bits: int


@dataclass
class Operation:
    name: str
    place: str
    operands: list[Operand]
    result: Operand


def place_in_routine() -> str:
    """The line that is being traced."""
    frame: FrameType | None = sys._getframe()
    while frame and frame.f_code.co_filename.startswith(_MACHINERY):
        frame = frame.f_back
    file = frame.f_code.co_filename.removeprefix(f"{_PACKAGE.parent}{os.sep}") if frame else ""
    return f"{file}:{frame.f_lineno}" if frame else ""


def _spelled(value: Value) -> str:
    return "pred" if value.type == boolean else f"{value.type.kind.replace('i', 's')}{value.type.bits}"


class _Logging(Exact):
    def __init__(self, source: Program, model: Model, rounding: Rounding, program: Program) -> None:
        super().__init__(source, model, rounding, program)
        self.logged: list[Value] = []

    def _mad(self, a: Value, b: Value, c: Value) -> Value:
        if self.model.mad == "fused":
            return self.arithmetic("fma", a, b, c)
        return self.arithmetic("add", self.arithmetic("mul", a, b), c)

    def node(self, node: Value, args: list[Value]) -> Value:
        value = self._mad(*args) if node.op == "mad" else super().node(node, args)
        on_floats = any(each.type.kind == "f" for each in (node, *args))
        if node.op in _ON_INTEGERS or (on_floats and node.op not in _ON_BITS):
            self.logged.append(node)
            for place, each in enumerate((u64(1), value, *args)):
                bits = each if each.type == boolean else each.view(unsigned(each.type.bits))
                self.program.store(f"{node.id} {place}", u64(bits))
        return value


def routine_operations(
    source: Program, places: dict[int, str], model: Model, rounding: Rounding, arguments: dict[str, Bits]
) -> list[Operation]:
    """`source` keeps each `mad` as one node, and `places` has each node's line."""
    logged: list[Value] = []

    def body(program: Program) -> None:
        rewriter = _Logging(source, model, rounding, program)
        rewriter.run()
        logged.extend(rewriter.logged)

    kernel = Kernel(trace(body), registers=1)
    arrays = {name: np.zeros(_LANES, f"u{size}") for name, size in kernel.item_sizes.items()}
    with TargetState(rounding):
        kernel.map(_LANES, arrays | {name: np.resize(column, _LANES) for name, column in arguments.items()})
    operations = []
    for node in (node for node in logged if arrays[f"{node.id} 0"][0]):
        values = enumerate((node, *node.args), 1)
        result, *operands = (Operand(_spelled(each), int(arrays[f"{node.id} {at}"][0])) for at, each in values)
        name = f"{node.detail}.approx" if node.op == "approximate" else node.op
        operations.append(Operation(f"{name}.{result.type}", places[node.id], operands, result))
    return operations
