"""Typed values that record the operations applied to them.

A lane program says what happens to one input. Arithmetic is IEEE in the stated type, with no contraction and no
implicit widening; integers wrap; a Python number takes the type of the value beside it.
"""

from __future__ import annotations

import struct
from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any, Literal, TypeVar, cast

import numpy as np


@dataclass(frozen=True)
class Type:
    """Calling a type converts a value to it, or makes a constant of it."""

    kind: Literal["f", "i", "u", "b"]
    bits: int

    @property
    def dtype(self) -> np.dtype[Any]:
        return np.dtype(f"{self.kind}{self.bits // 8}")

    def __repr__(self) -> str:
        return "bool" if self.kind == "b" else f"{self.kind}{self.bits}"

    def __call__(self, value: Operand) -> Value:
        """Converts as C does. A float outside an integer type's range gives an unspecified value."""
        if isinstance(value, Value):
            return value if value.type == self else emit("convert", self, value)
        if self is f64:
            pattern = int.from_bytes(struct.pack("<d", value), "little")
        elif self.kind == "f":
            with np.errstate(over="ignore"):
                pattern = int(np.array(value, self.dtype).view(f"u{self.bits // 8}"))
        elif self.kind == "b":
            pattern = int(bool(value))
        elif not isinstance(value, int | np.integer):
            raise TypeError(f"{value} is not an integer, and the other operand is {self}")
        else:
            pattern = int(value) & ((1 << self.bits) - 1)
        return emit("constant", self, detail=pattern)


f32, f64 = Type("f", 32), Type("f", 64)
i32, i64 = Type("i", 32), Type("i", 64)
u8, u16, u32, u64 = Type("u", 8), Type("u", 16), Type("u", 32), Type("u", 64)
boolean = Type("b", 1)


def unsigned(bits: int) -> Type:
    return Type("u", bits)


def _binary(op: str, kinds: str, *, swap: bool = False, compares: bool = False) -> Callable[[Value, Operand], Value]:
    def method(self: Value, other: Operand) -> Value:
        left, right = unify(self, other)
        if left.type.kind not in kinds:
            raise TypeError(f"{op} is not defined for {left.type}")
        if left.type.kind == "b":
            for fixed, free in ((left, right), (right, left)):
                if fixed.op == "constant" and (op != "xor" or not fixed.detail):
                    return fixed if op != "xor" and bool(fixed.detail) == (op == "or") else free
        return emit(op, boolean if compares else left.type, *((right, left) if swap else (left, right)))

    return method


class Value:
    """One lane's value: a node of the program being traced."""

    __slots__ = ("args", "detail", "id", "op", "type", "uniform")
    __array_ufunc__ = None  # NumPy scalars defer to the operators below.

    def __init__(self, id: int, op: str, type: Type, args: tuple[Value, ...], detail: Any, uniform: bool) -> None:
        self.id, self.op, self.type, self.args, self.detail = id, op, type, args, detail
        self.uniform = uniform  # The same in every lane of a segment.

    __add__, __radd__ = _binary("add", "fiu"), _binary("add", "fiu", swap=True)
    __sub__, __rsub__ = _binary("sub", "fiu"), _binary("sub", "fiu", swap=True)
    __mul__, __rmul__ = _binary("mul", "fiu"), _binary("mul", "fiu", swap=True)
    __truediv__, __rtruediv__ = _binary("div", "f"), _binary("div", "f", swap=True)
    __and__ = __rand__ = _binary("and", "iub")
    __or__ = __ror__ = _binary("or", "iub")
    __xor__ = __rxor__ = _binary("xor", "iub")
    # A shift count must be below the width. Right shifts of signed types copy the sign.
    __lshift__, __rlshift__ = _binary("shl", "iu"), _binary("shl", "iu", swap=True)
    __rshift__, __rrshift__ = _binary("shr", "iu"), _binary("shr", "iu", swap=True)
    __lt__, __gt__ = _binary("lt", "fiu", compares=True), _binary("lt", "fiu", compares=True, swap=True)
    __le__, __ge__ = _binary("le", "fiu", compares=True), _binary("le", "fiu", compares=True, swap=True)

    __eq__ = _binary("eq", "fiu", compares=True)  # type: ignore[assignment]
    __ne__ = _binary("ne", "fiu", compares=True)  # type: ignore[assignment]

    def __neg__(self) -> Value:
        """For floats, flips the sign bit and nothing else."""
        return emit("neg", self.type, self) if self.type.kind == "f" else 0 - self

    def __abs__(self) -> Value:
        return self if self.type.kind in "ub" else emit("abs", self.type, self)

    def __invert__(self) -> Value:
        return self ^ -1

    def __bool__(self) -> bool:
        """Refuses, since Python's `if` would pick one branch for all lanes."""
        raise TypeError("a lane value has no single truth value: use where(), & and | in place of if, and, or")

    def view(self, type: Type) -> Value:
        """The same bits, read as another type."""
        if type.bits != self.type.bits:
            raise TypeError(f"cannot view {self.type} as {type}")
        if self.op == "view":
            return self.args[0].view(type)
        return self if type == self.type else emit("view", type, self)


Operand = Value | float | int


@dataclass
class Block:
    """Nodes in execution order. A `when` node holds a nested block."""

    nodes: list[Value] = field(default_factory=list)
    results: tuple[Value, ...] = ()
    known: dict[Hashable, Any] = field(default_factory=dict)
    afresh: bool = False  # Does not share the nodes of the blocks around it.


@dataclass
class Graph:
    prelude: Block = field(default_factory=Block)  # Uniform nodes, computed once a segment.
    blocks: list[Block] = field(default_factory=lambda: [Block()])  # The body, then the blocks still open.
    tables: list[np.ndarray[Any, Any]] = field(default_factory=list)
    size: int = 0
    on_node: Callable[[Value], None] | None = None


_graph: ContextVar[Graph] = ContextVar("graph")
_UNIFORM_SOURCES = frozenset({"constant", "parameter", "row", "scalar", "shared"})
TOTALS = frozenset({"count", "sum", "greatest", "least"})
EFFECTS = TOTALS | {"store"}
_IMPURE = EFFECTS | {"when"}
Traced = TypeVar("Traced")


@contextmanager
def recording() -> Iterator[Graph]:
    graph = Graph()
    token = _graph.set(graph)
    try:
        yield graph
    finally:
        _graph.reset(token)


def current() -> Graph:
    try:
        return _graph.get()
    except LookupError:
        raise TypeError("lane values exist only while a routine is being traced") from None


def _in_scope(graph: Graph, key: Hashable) -> Any:
    for block in reversed(graph.blocks):
        if (found := block.known.get(key)) is not None or block.afresh:
            return found
    return None


def traced_once(key: Hashable, compute: Callable[[], Traced]) -> Traced:
    """What `compute` gave for the same key, if that is still in scope. Unlike `emit`, this shares a `when` too."""
    graph = current()
    if (found := _in_scope(graph, key)) is None:
        found = graph.blocks[-1].known[key] = compute()
    return cast(Traced, found)


def emit(op: str, type: Type, *args: Value, detail: Any = None) -> Value:
    """Adds a node, or returns the equal one that is already in scope."""
    graph, pure = current(), op not in _IMPURE
    uniform, ids = pure and op != "window" and bool(args), []
    for arg in args:
        ids.append(arg.id)
        uniform = uniform and arg.uniform
    uniform = uniform or op in _UNIFORM_SOURCES
    key = (op, type.kind, type.bits, detail, *ids) if pure else graph.size
    node: Value | None = graph.prelude.known.get(key) if uniform else _in_scope(graph, key)
    if node is not None:
        return node
    node = Value(graph.size, op, type, args, detail, uniform)
    graph.size += 1
    if graph.on_node:
        graph.on_node(node)
    home = graph.prelude if uniform else graph.blocks[-1]
    home.nodes.append(node)
    home.known[key] = node
    return node


def unify(*operands: Operand) -> tuple[Value, ...]:
    """The operands as values of one type."""
    types = [operand.type for operand in operands if isinstance(operand, Value)]
    if not types or types.count(types[0]) != len(types):
        found = " and ".join(sorted(set(map(str, types)))) or "only Python numbers"
        raise TypeError(f"operands need one common type, but are {found}: convert with f32(), i32() and so on")
    return tuple([operand if isinstance(operand, Value) else types[0](operand) for operand in operands])
