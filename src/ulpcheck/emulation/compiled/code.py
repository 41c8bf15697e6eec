"""LLVM IR in which every operation that a device model decides is a call of a primitive."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from ulpcheck.emulation.compiled.meaning import is_known
from ulpcheck.emulation.compiled.primitive import Primitive, width_of
from ulpcheck.emulation.models import Model

ITEM = "ulpcheck.item"  # Takes a pointer to each argument and to each result of one call.
PRIMITIVE, UNKNOWN = "@ulpcheck.primitive", "@ulpcheck.unknown"  # A number follows each.


def primitives_in(text: str) -> list[int]:
    return sorted(set(map(int, re.findall(rf"{PRIMITIVE}(\d+)", text))))


class Site(NamedTuple):
    """Where an operation stands in the user's source, and what it is called there."""

    place: str
    name: str
    primitive: Primitive


@dataclass
class Code:
    """A call's first operand is the number of its site."""

    model: Model
    lines: list[str] = field(default_factory=list)
    primitives: dict[Primitive, int] = field(default_factory=dict)
    sites: list[Site] = field(default_factory=list)
    refusals: list[str] = field(default_factory=list)  # Each is raised only if its call can be reached.
    place: str = ""  # Of what is being written.

    def let(self, expression: str) -> str:
        self.lines.append(f"  %ulpcheck.{len(self.lines)} = {expression}")
        return f"%ulpcheck.{len(self.lines) - 1}"

    def refuse(self, what: str, why: str = "") -> None:
        self.lines.append(f"  call void {UNKNOWN}{len(self.refusals)}()")
        where = f"{self.place}: " * bool(self.place)
        self.refusals.append(f"{where}the model does not know the bits of {what}{f'; {why}' * bool(why)}")

    def apply(self, primitive: Primitive, patterns: Sequence[str], name: str = "") -> str:
        """Operands and result are integers of their types' widths."""
        if not is_known(primitive, self.model):
            why = "only the H100's approximations have been measured" if primitive.is_approximate else ""
            self.refuse(name or str(primitive), why)
            return "0"
        number = self.primitives.setdefault(primitive, len(self.primitives))
        self.sites.append(Site(self.place, name or str(primitive), primitive))
        pairs = zip(primitive.operands, patterns, strict=True)
        operands = "".join(f", i{width_of(type)} {pattern}" for type, pattern in pairs)
        return self.let(f"call i{width_of(primitive.result)} {PRIMITIVE}{number}(i32 {len(self.sites) - 1}{operands})")

    def resized(self, value: str, bits: int, wanted: int, signed: bool = False) -> str:
        if bits == wanted:
            return value
        return self.let(f"{'trunc' if wanted < bits else 'sext' if signed else 'zext'} i{bits} {value} to i{wanted}")
