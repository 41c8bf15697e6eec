"""Writes a program for one lane as plain LLVM instructions, to stand inside code that has its own control flow."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from ulpcheck.kernels.cpu.operations import OperationWriter, element_of
from ulpcheck.kernels.graph import Type, Value, u32
from ulpcheck.kernels.program import Program

HIDDEN_ZERO = "@ulpcheck.zero"  # An i32 that the module defines. It stands for every parameter.
TableSymbol = Callable[[np.ndarray[Any, Any]], str]


class Body(NamedTuple):
    """It follows the label `entry`, and reads each array that the program loads from the value of that name."""

    lines: list[str]
    stored: dict[str, str]  # By array, the name of the value.
    declarations: dict[str, str]


class _ScalarWriter(OperationWriter):
    rarely = '!{!"branch_weights", i32 1, i32 200}'

    def __init__(self, program: Program, table_symbol: TableSymbol) -> None:
        super().__init__(program, 1)
        self.stored, self._table_symbol = dict[str, str](), table_symbol

    def vector(self, type: Type) -> str:
        return element_of(type)

    def suffix(self, type: Type) -> str:
        return f"{'f' if type.kind == 'f' else 'i'}{type.bits}"

    def literal(self, type: Type, pattern: int) -> str:
        return self.scalar(type, pattern).partition(" ")[2]

    def word(self, wide: str, half: int) -> str:
        return self.let(f"trunc i64 {self.let(f'lshr i64 {wide}, {32 * half}')} to i32")

    def load(self, node: Value) -> str:
        return f"%{node.detail}"

    def store(self, node: Value) -> str:
        self.stored[node.detail] = self.names[node.args[0].id]
        return ""

    def uniform_source(self, node: Value) -> str:
        assert (node.op, node.type, self.program.parameters[node.detail]) == ("parameter", u32, 0)
        return self.let(f"load volatile i32, ptr {HIDDEN_ZERO}")

    def lookup(self, node: Value) -> str:
        element, table = element_of(node.type), self._table_symbol(self.program.tables[node.detail])
        address = self.let(f"getelementptr inbounds {element}, ptr {table}, i32 {self.names[node.args[0].id]}")
        return self.let(f"load {element}, ptr {address}")


def to_scalar(program: Program, table_symbol: TableSymbol) -> Body:
    """The program stores only outside `when`, and keeps no totals."""
    writer = _ScalarWriter(program, table_symbol)
    writer.write(program.prelude)
    writer.write(program.body)
    return Body(writer.lines, writer.stored, writer.declarations)
