"""Writes a program as a loop for each of its stages. One loop with all its totals would not fit 16 registers.

AVX-512 has 32, so there only a stage that may be skipped has a loop of its own.
"""

import math
from itertools import pairwise
from typing import NamedTuple

from ulpcheck.kernels.cpu.llvm import Writer, walk
from ulpcheck.kernels.cpu.operations import element_of
from ulpcheck.kernels.graph import TOTALS, Block, Value, boolean, u32
from ulpcheck.kernels.program import Program, Stage, Total

_LONGEST_SEGMENT = 512
# It adds up the bits of each mask. That leaves the vector units free, and needs no fold. Told apart by identity.
_SCALAR_COUNT = Total("sum", u32)
_LANES_A_TURN = 64  # Of a loop. Its own counting would be a sixth of a shorter one.
_CHEAP = frozenset({"load", "window", "index", "view", "abs"})  # Quicker to do again than to store.


class _Loop(NamedTuple):
    nodes: list[Value]  # In order.
    taken: set[int]  # Those of them that an earlier loop has stored.
    stage: Stage


def has_stages(program: Program) -> bool:
    return bool(program.stages) and all(node.op not in ("when", "store", "active") for node in walk(program.body))


def _totals_by_stage(program: Program, joins: bool) -> list[tuple[Stage, set[int]]]:
    """With `joins`, the stages that are never skipped make one, which comes first."""
    totals = [node.id for node in program.prelude.nodes + program.body.nodes if node.op in TOTALS]
    spans = pairwise([0, *(stage.first_node for stage in program.stages[1:]), math.inf])
    stages = [
        (stage, {id for id in totals if first <= id < stop})
        for stage, (first, stop) in zip(program.stages, spans, strict=True)
    ]
    if joins:
        whole = Stage(0, max(stage.registers for stage in program.stages), None)
        stages = [(stage, own) for stage, own in stages if stage.needed is not None]
        stages.insert(0, (whole, set(totals).difference(*(own for _, own in stages))))
    return [(stage, own) for stage, own in stages if own]


def _loops(program: Program, joins: bool) -> list[_Loop]:
    """Each value is computed in the first loop that needs it and is never skipped."""
    loops, made, every = [], set[int](), program.prelude.nodes + program.body.nodes
    for stage, wanted in _totals_by_stage(program, joins):
        wanted, taken = wanted | ({stage.needed.id} if stage.needed is not None else set()), set()
        for node in (node for node in reversed(every) if node.id in wanted):
            if node.id in made and not (node.uniform or node.op in _CHEAP or node.type == boolean):
                taken.add(node.id)
            else:
                wanted.update(arg.id for arg in node.args)
        made |= wanted if stage.needed is None else set()
        loops.append(_Loop([node for node in every if node.id in wanted], taken, stage))
    return loops


class StagedWriter(Writer):
    def __init__(self, program: Program, register_bits: int) -> None:
        super().__init__(program, register_bits // 32, 0, register_bits)
        self._loops, self.totals = _loops(program, joins=register_bits >= 512), dict(program.totals)
        self._offsets: dict[int, str] = {}
        self._stored = {node.id: node for loop in self._loops for node in loop.nodes if node.id in loop.taken}
        for node in program.body.nodes:
            if node.op == "count":
                self.totals[node.detail] = _SCALAR_COUNT

    def _lanes_of(self, loop: _Loop) -> int:
        return max(loop.stage.registers * self.register_bits // 32, self.program.sum_lanes or 0)

    def write_allocas(self) -> None:
        self.lanes = max(map(self._lanes_of, self._loops))
        super().write_allocas()
        for id, node in self._stored.items():
            self.lines.append(f"  %stored{id} = alloca [{_LONGEST_SEGMENT} x {element_of(node.type)}], align 64")

    def total_lanes(self, total: Total) -> int:
        return 1 if total is _SCALAR_COUNT else super().total_lanes(total)

    def total(self, node: Value) -> str:
        if node.op != "count":
            return super().total(node)
        slot, word = self.place_of[node.id], f"i{self.lanes}"
        bits = self.let(f"bitcast {self.vector(boolean)} {self.predicate(node.args[0])} to {word}")
        count = self.let(self.call(f"llvm.ctpop.{word}", word, (word, bits)))
        if self.lanes != 32:
            count = self.let(f"{'trunc' if self.lanes > 32 else 'zext'} {word} {count} to i32")
        before = self.let(f"load i32, ptr {slot}")
        self.lines.append(f"  store i32 {self.let(f'add i32 {before}, {count}')}, ptr {slot}")
        return ""

    def _write_lanes(self, loop: _Loop, place: str) -> None:
        for node in (node for node in loop.nodes if not node.uniform):
            vector, element = self.vector(node.type), element_of(node.type)
            if node.id in self._stored:
                address = self.let(f"getelementptr {element}, ptr %stored{node.id}, i64 {place}")
            if node.id in loop.taken:
                self.names[node.id] = self.let(f"load {vector}, ptr {address}, align 16")
                continue
            if node.op == "load":
                self.sources[node.detail] = self.address(node.detail, node.type, self.at)
            self.names[node.id] = self.lower(node)
            if node.id in self._stored:
                self.lines.append(f"  store {vector} {self.names[node.id]}, ptr {address}, align 16")

    def offset_of(self, uniform: Value) -> str:
        """Found before the loop, since LLVM would not move it there."""
        return self._offsets[uniform.id]

    def _write_loop(self, loop: _Loop, length: str) -> None:
        before, body, after, ahead = self.label, self.fresh("stage"), self.fresh("after"), self.fresh("%ahead")
        self.lines.append(f"  br label %{body}")
        self.start(body)
        first = self.let(f"phi i64 [0, %{before}], [{ahead}, %{body}]")
        for step in range(0, _LANES_A_TURN, self.lanes):
            self.at = self.let(f"add i64 %start, {(place := self.let(f'add i64 {first}, {step}'))}")
            self._write_lanes(loop, place)
        self.lines.append(f"  {ahead} = add i64 {first}, {_LANES_A_TURN}")
        self.lines.append(f"  br i1 {self.let(f'icmp slt i64 {ahead}, {length}')}, label %{body}, label %{after}")
        self.start(after)

    def write_segment(self) -> None:
        self.label, length = "prelude", self.let("sub i64 %stop, %start")
        for loop in self._loops:
            self.lanes, (work, done) = self._lanes_of(loop), map(self.fresh, ("work", "done"))
            self.clear_totals(totals := dict.fromkeys(node.detail for node in loop.nodes if node.op in TOTALS))
            self.write(Block([node for node in loop.nodes if node.uniform]))
            firsts = (node.args[0] for node in loop.nodes if node.op == "window")
            self._offsets = {first.id: Writer.offset_of(self, first) for first in firsts}
            if (needed := loop.stage.needed) is not None:
                # Unwritten totals may lie in an untouched page, where a masked load takes hundreds of cycles.
                self.write_summary(totals, neutral=True)
                holds = self.let(f"extractelement {self.vector(boolean)} {self.predicate(needed)}, i32 0")
                self.lines.append(f"  br i1 {holds}, label %{work}, label %{done}")
                self.start(work)
            self._write_loop(loop, length)
            self.write_summary(totals)
            self.lines.append(f"  br label %{done}")
            self.start(done)
        self.lines.append("  br label %summarise\nsummarise:")
