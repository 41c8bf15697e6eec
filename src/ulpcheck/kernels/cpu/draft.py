"""Writes a program so that it is quick to compile. LLVM's time goes by how many instructions it has to choose."""

from collections.abc import Callable

from ulpcheck.kernels.cpu.llvm import Writer
from ulpcheck.kernels.graph import Value, boolean
from ulpcheck.kernels.program import Program


class DraftWriter(Writer):
    """An operation is on one register, a condition stays a vector of bits, and what many totals need is a function."""

    def __init__(self, program: Program, lanes: int, register_bits: int) -> None:
        super().__init__(program, min(lanes, max(register_bits // 64, 4)), 0, register_bits)
        self._functions: dict[str, str] = {}  # Their names, by their text.

    def widen(self, node: Value, predicate: str, bits: int) -> str:
        self.mask_bits[node.id] = 1
        return predicate

    def predicate(self, node: Value) -> str:
        return self.names[node.id] if self.mask_bits[node.id] == 1 else super().predicate(node)

    def mask(self, node: Value, bits: int) -> str:
        return self.predicate(node) if bits == 1 else super().mask(node, bits)

    def lower(self, node: Value) -> str:
        if node.op == "constant" and node.type == boolean:
            return self.widen(node, self.literal(boolean, node.detail), 1)
        return super().lower(node)

    def on_pointers(self, write: Callable[..., None], *pointers: str) -> None:
        own, outer = [f"%pointer{place}" for place in range(len(pointers))], (self.lines, self.serial)
        self.lines, self.serial = [f"({', '.join(f'ptr {each}' for each in own)}) nounwind {{"], 0
        write(*own)
        text, (self.lines, self.serial) = "\n".join(self.lines), outer
        name = self._functions.setdefault(text, f"@part{len(self._functions)}")
        self.declarations[name] = f"define internal void {name}{text}\n  ret void\n}}"
        self.lines.append(f"  call void {name}({', '.join(f'ptr {each}' for each in pointers)})")
