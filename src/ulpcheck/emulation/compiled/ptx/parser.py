"""Reads PTX into functions of instructions. A name that is declared in an inner block is made unique."""

import re
from collections import ChainMap
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from ulpcheck.emulation.compiled.primitive import width_of

_COMMENT = re.compile(r'("[^"\n]*")|//[^\n]*|/\*.*?\*/', re.DOTALL)
_NAME = r"[%$A-Za-z_][\w$]*"
_STATEMENT = re.compile(
    rf"\s*(?:(?P<brace>[{{}}])|(?P<line>\.(?:loc|file|version|target|address_size)\b[^\n]*)|\.section[^}}]*\}}"
    rf"|(?P<label>{_NAME}):(?!:)|(?P<head>[.\w\s]*\.(?:entry|func)\b[^{{;]*)|(?P<other>[^;]*);)"
)
_VARIABLE = re.compile(
    r"(?P<external>\.extern )?[.\w\s]*?\.(?P<space>reg|local|param|global|const|shared)\s*(?:\.align \d+\s*)?"
    r"(?:\.v(?P<lanes>\d)\s*)?\.(?P<type>\w+)\s+(?P<names>[^=]*)(?:=(?P<values>.*))?",
    re.DOTALL,
)
_TOOLKIT = re.compile(r"(.*/)?(cuda_\w+\.(h|hpp)|crt/.*|(sm|device)_\w+\.hpp|__nv_nvrtc\w*\.h|cuda/std/.*)")


class Instruction(NamedTuple):
    name: str
    modifiers: tuple[str, ...]  # All that follows the name, its types too.
    operands: tuple[str, ...]
    place: str = ""
    guard: str = ""  # A predicate, which may begin with !.

    def __str__(self) -> str:
        return ".".join((self.name, *self.modifiers))


class Variable(NamedTuple):
    space: str
    type: str
    length: int
    values: tuple[str, ...] = ()


@dataclass
class Function:
    parameters: list[str] = field(default_factory=list)  # Its results come first.
    variables: dict[str, Variable] = field(default_factory=dict)
    body: list[Instruction] = field(default_factory=list)  # A label is an instruction named `label`.


class Module(NamedTuple):
    functions: dict[str, Function]
    variables: dict[str, Variable]


def _declared(match: re.Match[str]) -> dict[str, Variable]:
    found, values = dict[str, Variable](), tuple(re.findall(r"[^\s,{}]+", match["values"] or ""))
    for name, numbered, count in re.findall(rf"({_NAME})(?:<(\d+)>)?(?:\[(\d*)\])?", match["names"]):
        space = "extern" if match["external"] else match["space"]
        variable = Variable(space, match["type"], int(count or 1) * int(match["lanes"] or 1), values)
        found |= dict.fromkeys([f"{name}{number}" for number in range(int(numbered))] if numbered else [name], variable)
    return found


def size_of(variable: Variable) -> int:
    return max(width_of(variable.type) // 8, 1) * variable.length


class _Parser:
    def __init__(self, text: str) -> None:
        self.module, self._function, self._place = Module({}, {}), Function(), ""
        self._files = dict(re.findall(r'\.file\s+(\d+)\s+"([^"]*)"', text))
        self._names: ChainMap[str, str] = ChainMap()
        self._inlined: dict[tuple[str, ...], str] = {}
        self._pending: list[tuple[Instruction, ChainMap[str, str]]] = []  # A branch may precede its label.
        self._blocks = 0

    def _locate(self, line: str) -> None:
        """A line of the toolkit's headers counts as that which it is inlined into."""
        own, *caller = re.findall(r"(?:\.loc|inlined_at)\s+(\d+) (\d+) (\d+)", line)
        file = self._files.get(own[0], "")
        if _TOOLKIT.fullmatch(file):
            self._place = self._inlined.get(caller[0], self._place) if caller else self._place
        else:
            self._place = "" if file.endswith("ulpcheck.cu") else f"{file}:{own[1]}"
        self._inlined[own] = self._place

    def _unique(self, name: str) -> str:
        self._names[name] = f"{name}${self._blocks}" if len(self._names.maps) > 2 else name
        return self._names[name]

    def _begin(self, head: str) -> None:
        self._function, name = Function(), re.search(rf"\.(?:entry|func)\s*(?:\([^)]*\))?\s*({_NAME})", head)
        assert name
        self._function.parameters = re.findall(rf"\.(?:param|reg)\s[^,)]*?({_NAME})(?:\[\d+\])?\s*[,)]", head)
        self._name = name[1]

    def _brace(self, opens: bool) -> None:
        self._names, self._blocks = self._names.new_child() if opens else self._names.parents, self._blocks + 1
        if len(self._names.maps) > 1:
            return
        for instruction, names in self._pending:
            guard, *operands = (renamed(each, names) for each in (instruction.guard, *instruction.operands))
            self._function.body.append(instruction._replace(operands=tuple(operands), guard=guard))
        self.module.functions[self._name], self._pending = self._function, []

    def _statement(self, text: str) -> None:
        if declaration := text.startswith(".") and _VARIABLE.fullmatch(text):
            is_local = len(self._names.maps) > 1
            for name, variable in _declared(declaration).items():
                (self._function if is_local else self.module).variables[self._unique(name)] = variable
        elif match := re.fullmatch(rf"(?:@(!?{_NAME})\s*)?([a-z][\w.:]*)\s*(.*)", text, re.DOTALL):
            name, *modifiers = match[2].split(".")
            operands = tuple(
                re.sub(r"\s", "", each) for each in re.findall(r"(?:\{.*?\}|\(.*?\)|[^,])+", match[3], re.DOTALL)
            )
            self._pending.append(
                (Instruction(name, tuple(modifiers), operands, self._place, match[1] or ""), self._names)
            )

    def read(self, match: re.Match[str]) -> None:
        if match["brace"]:
            self._brace(match["brace"] == "{")
        elif (match["line"] or "").startswith(".loc"):
            self._locate(match["line"])
        elif match["label"]:
            self._unique(match["label"])
            self._pending.append((Instruction("label", (), (match["label"],)), self._names))
        elif match["head"]:
            self._begin(match["head"])
        elif match["other"]:
            self._statement(match["other"].strip())


def renamed(operand: str, names: Mapping[str, str]) -> str:
    return re.sub(rf"(?<![\w$.]){_NAME}", lambda name: names.get(name[0], name[0]), operand)


def names_in(operand: str) -> list[str]:
    return re.findall(rf"(?<![\w$.]){_NAME}", operand)


def parse(ptx: str) -> Module:
    text = _COMMENT.sub(lambda match: match[1] or " ", ptx)
    parser, at = _Parser(text), 0
    while match := _STATEMENT.match(text, at):
        parser.read(match)
        at = match.end()
    return parser.module
