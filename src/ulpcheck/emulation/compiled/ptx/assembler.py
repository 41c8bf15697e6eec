"""What NVIDIA's assembler does before it fuses: it follows copies, folds constants and expands quotients."""

from collections import Counter
from collections.abc import Callable, Iterator

import numpy as np

from ulpcheck.emulation.compiled.ptx.parser import Function, Instruction, Variable, names_in, renamed
from ulpcheck.numbers.formats import F32

MODES = {"rn", "rz", "rm", "rp"}
_ONE = "0f3f800000"
_FOLDED: dict[str, Callable[..., float]] = {"rcp": np.reciprocal, "rsqrt": lambda x: 1 / np.sqrt(x), "sqrt": np.sqrt}
_FOLDED |= {"ex2": np.exp2, "lg2": np.log2, "sin": np.sin, "cos": np.cos, "mul": np.multiply}
_WITHOUT_RESULT = ("st", "bra", "label", "call", "ret", "exit", "trap")


def written(instruction: Instruction) -> list[str]:
    return [] if instruction.name in _WITHOUT_RESULT or not instruction.operands else names_in(instruction.operands[0])


def names_read(instruction: Instruction) -> list[str]:
    return [name for each in instruction.operands[bool(written(instruction)) :] for name in names_in(each)]


def is_free(instruction: Instruction) -> bool:
    """Whether it is a floating-point instruction that names no rounding, and so may be fused."""
    return "f" in instruction.modifiers[-1] and not instruction.guard and not MODES & set(instruction.modifiers)


def _renamed(instruction: Instruction, names: dict[str, str], in_result: bool, in_sources: bool) -> Instruction:
    results = bool(written(instruction))
    operands = (
        renamed(each, names) if (in_result if place < results else in_sources) else each
        for place, each in enumerate(instruction.operands)
    )
    guard = renamed(instruction.guard, names) if in_sources else instruction.guard
    return instruction._replace(operands=tuple(operands), guard=guard)


class Registers:
    def __init__(self, function: Function) -> None:
        self._function = function
        self.writes = Counter(name for each in function.body for name in written(each))
        self._constants: dict[str, str] = {}

    def new(self, type: str) -> str:
        name = f"$own{len(self._function.variables)}"
        self._function.variables[name], self.writes[name] = Variable("reg", type, 1), 1
        return name

    def value(self, operand: str) -> float | None:
        literal = self._constants.get(operand, operand).lower()
        return F32.decode(int(literal[2:], 16)) if literal.startswith("0f") else None


class _Expander(Registers):
    def __init__(self, function: Function) -> None:
        super().__init__(function)
        self._copies: dict[str, str] = {}
        self._in_block: set[str] = set()  # What has been written since the last label or branch.

    def with_own_names(self, body: list[Instruction]) -> list[Instruction]:
        """Gives a register of its own to a value that is overwritten within its block."""
        body, latest = list(body), dict[str, int]()
        for at, each in enumerate(body):
            for name in written(each):
                if (start := latest.pop(name, None)) is not None and not each.guard:
                    own = {name: self.new(self._function.variables[name].type)}
                    self.writes[name] -= 1
                    for between in range(start, at + 1):
                        body[between] = _renamed(body[between], own, between < at, between > start)
                if not each.guard and name in self._function.variables:
                    latest[name] = at
            if each.name in ("label", "bra", "call"):
                latest.clear()
        return body

    def _folded(self, instruction: Instruction) -> Instruction:
        """An approximation of a constant is worked out in full precision."""
        values = list(map(self.value, instruction.operands[1:]))
        folds = "approx" in instruction.modifiers or (instruction.name == "mul" and is_free(instruction))
        if not folds or instruction.name not in _FOLDED or instruction.modifiers[-1] != "f32" or None in values:
            return instruction
        with np.errstate(all="ignore"):
            value = float(_FOLDED[instruction.name](*values))
        if not all(2.0**-126 <= abs(each or 0) < F32.max_value for each in (value, *values)):
            return instruction
        return instruction._replace(
            name="mov", modifiers=("f32",), operands=(instruction.operands[0], f"0f{F32.encode(value):08x}")
        )

    def expanded(self, instruction: Instruction) -> Iterator[Instruction]:
        """An approximate quotient ends in a product, which can be fused like any other."""
        if instruction.name not in _WITHOUT_RESULT and instruction.operands:
            result, *sources = instruction.operands
            sources = [self._copies.get(each, each) for each in sources]
            instruction = self._folded(instruction._replace(operands=(result, *sources)))
        name, modifiers, operands, _, guard = instruction
        if name == "mov" and not guard and self.writes[operands[0]] == 1:
            if self.value(operands[1]) is not None:
                self._constants[operands[0]] = self._constants.get(operands[1], operands[1])
            elif self.writes[operands[1]] == 1 and operands[1] in self._in_block:
                self._copies[operands[0]] = operands[1]
        self._in_block = set() if name in ("label", "bra") else self._in_block.union(written(instruction))
        if str(instruction) == "rcp.approx.f32":
            name, modifiers, operands = "div", ("full", "f32"), (operands[0], _ONE, operands[1])
        if name != "div" or not {"full", "approx"} & set(modifiers):
            yield instruction
            return
        factors = {part: self.new("f32") for part in ("dividend", "reciprocal")}
        folded = ("folded",) * (self.value(operands[2]) is not None)
        for part, register in factors.items():
            yield instruction._replace(name=part, modifiers=folded + modifiers, operands=(register, *operands[1:]))
        yield instruction._replace(name="mul", modifiers=modifiers[1:], operands=(operands[0], *factors.values()))

    def without_idle_copies(self, body: list[Instruction]) -> list[Instruction]:
        read = {name for each in body for name in names_read(each)}
        return [each for each in body if each.name != "mov" or each.operands[0] not in self._copies.keys() - read]


def expand(function: Function) -> Registers:
    """Rewrites the function's body, and returns what is then known of its registers."""
    expander = _Expander(function)
    parts = (part for each in expander.with_own_names(function.body) for part in expander.expanded(each))
    function.body = expander.without_idle_copies(list(parts))
    return expander
