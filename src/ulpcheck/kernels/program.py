"""Traces a Python function into a program: its nodes, the arrays it touches and the totals it keeps.

A program runs over segments, each a line (start, stop, row) of an int64 array. The lanes of a segment are the indices
start to stop - 1 of every per-lane array. They share one row of the float64 array `rows`, and their totals go to the
segment's line of the array `summary`, which is float64 if any total is a float, and otherwise uint32.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from ulpcheck.kernels.graph import EFFECTS, Block, Type, Value, boolean, current, emit, f64, recording, u32


class Total(NamedTuple):
    kind: str  # sum, greatest or least. A count is a sum.
    type: Type = u32  # Unsigned or a float.

    @property
    def neutral(self) -> float:
        """Its value over no lanes."""
        if self.type.kind == "f":
            return {"greatest": -math.inf, "least": math.inf}.get(self.kind, 0.0)
        return (1 << self.type.bits) - 1 if self.kind == "least" else 0

    @property
    def neutral_bits(self) -> int:
        return int(np.array(self.neutral, self.type.dtype).view(f"u{self.type.bits // 8}"))


class Stage(NamedTuple):
    """See `Program.begin_stage`."""

    first_node: int
    registers: int
    needed: Value | None


@dataclass
class Program:
    prelude: Block = field(default_factory=Block)
    body: Block = field(default_factory=Block)
    arrays: dict[str, Type] = field(default_factory=dict)  # What a caller passes, by name.
    tables: list[np.ndarray[Any, Any]] = field(default_factory=list)
    parameters: list[int] = field(default_factory=list)  # Bit patterns, kept out of the code so that it is reused.
    totals: dict[str, Total] = field(default_factory=dict)  # The columns of `summary`.
    row_width: int = 0
    # Each total goes to the element `row` of an array of its own name and type, and there is no `summary`.
    totals_by_row: bool = False
    computed: dict[str, Callable[[], Value]] = field(default_factory=dict)  # While tracing: stand-ins for loads.
    whole_vectors: bool = False  # Each segment's length is a multiple of 32. Code for a tail would cost registers.
    sum_lanes: int | None = None  # How many partial sums a float sum has, if it must be the same on every CPU.
    stages: tuple[Stage, ...] = ()
    prefetched: tuple[str, ...] = ()  # See `prefetch`.

    @property
    def summary_type(self) -> Type:
        return f64 if any(total.type.kind == "f" for total in self.totals.values()) else u32

    def _declare(self, name: str, type: Type) -> str:
        if self.arrays.setdefault(name, type) != type:
            raise TypeError(f"array {name} is used as both {self.arrays[name]} and {type}")
        return name

    def load(self, name: str, type: Type) -> Value:
        """This lane's element of an array."""
        if name in self.computed:
            return self.computed[name]()
        return emit("load", type, detail=self._declare(name, type))

    def gather(self, name: str, type: Type, index: Value) -> Value:
        """Any element of an array that the program does not store to. The index must vary by lane, and be in range."""
        return emit("gather", type, u32(index), detail=self._declare(name, type))

    def store(self, name: str, value: Value) -> None:
        """Inside `when`, store only under a condition that is the same in every lane."""
        emit("store", value.type, value, detail=self._declare(name, value.type))

    def prefetch(self, name: str, type: Type) -> None:
        """Has a CPU fetch this array into its cache, in place of those that it uses. The array may be too short."""
        self.prefetched += (self._declare(name, type),)

    def scalar(self, name: str, type: Type) -> Value:
        """The first element of an array: a setting that can change from call to call."""
        return emit("scalar", type, detail=self._declare(name, type))

    def shared(self, name: str, type: Type) -> Value:
        """The element `row` of an array, which the segment's lanes share."""
        return emit("shared", type, detail=self._declare(name, type))

    def window(self, name: str, type: Type, first: Value) -> Value:
        """Consecutive elements of an array, of which the segment's first lane reads `first`, a uniform u32.

        The array must be long enough for the lanes that pad the segment's last vector.
        """
        return emit("window", type, first, detail=self._declare(name, type))

    def parameter(self, value: float | int, type: Type) -> Value:
        """A constant that the compiled code does not depend on."""
        self.parameters.append(int(np.array(value, type.dtype).view(f"u{type.bits // 8}")))
        return emit("parameter", type, detail=len(self.parameters) - 1)

    def row(self, column: int) -> Value:
        """A column of the segment's row."""
        if column >= self.row_width:
            raise IndexError(f"rows have {self.row_width} columns")
        self._declare("rows", f64)
        return emit("row", f64, detail=column)

    @property
    def index(self) -> Value:
        """The lane's position in the arrays."""
        return emit("index", u32)

    @property
    def active(self) -> Value:
        """False in the lanes that pad a segment's last vector. A total must be given a neutral value there."""
        return emit("active", boolean)

    def begin_stage(self, registers: int = 2, needed: Value | None = None) -> None:
        """Lets the totals that follow have a loop of their own on a CPU, over so many vectors of 32-bit lanes a step.

        It is for `totals_by_row`, and segments of one tile. They may stay neutral unless the uniform `needed` holds.
        """
        self.stages += (Stage(current().size, registers, needed),)

    def _total(self, kind: str, name: str, value: Value, *factor: Value) -> None:
        type = value.type if value.type.kind in "fu" else u32
        total = Total("sum" if kind == "count" else kind, type)
        if self.totals.setdefault(name, total) != total:
            raise TypeError(f"total {name} is used as both {self.totals[name]} and {total}")
        if self.totals_by_row:
            self._declare(name, type)
        else:
            self.arrays["summary"] = self.summary_type
        emit(kind, type, value if kind == "count" else type(value), *factor, detail=name)

    def count(self, name: str, condition: Value) -> None:
        self._total("count", name, condition)

    def sum(self, name: str, value: Value, times: Value | None = None) -> None:
        """It is kept in the value's own type. A float may be multiplied as it is added, with one rounding."""
        self._total("sum", name, value, *([] if times is None else [times]))

    def greatest(self, name: str, value: Value) -> None:
        """Of floats, none may be NaN."""
        self._total("greatest", name, value)

    def least(self, name: str, value: Value) -> None:
        self._total("least", name, value)


def _prune(block: Block, live: set[int]) -> bool:
    """Drops the nodes that no effect depends on. Returns whether the block has an effect."""
    kept, has_effect = [], False
    for node in reversed(block.nodes):
        effect = node.op in EFFECTS
        if node.op == "when":
            inner = node.detail[0]
            needed = {result.id for result in inner.results}
            effect = _prune(inner, needed)
            live |= needed if effect or node.id in live else set()
        if effect or node.id in live:
            kept.append(node)
            live.update(arg.id for arg in node.args)
        has_effect |= effect
    block.nodes = kept[::-1]
    return has_effect


def trace(body: Callable[[Program], object], row_width: int = 0) -> Program:
    program = Program(row_width=row_width)
    with recording() as graph:
        body(program)
    program.prelude, program.body, program.tables = graph.prelude, graph.blocks[0], graph.tables
    program.computed.clear()
    live: set[int] = set()
    _prune(program.body, live)
    _prune(program.prelude, live | {stage.needed.id for stage in program.stages if stage.needed is not None})
    return program
