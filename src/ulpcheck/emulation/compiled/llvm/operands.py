"""Reads the operands of an instruction, and applies a primitive to each lane of them."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from ulpcheck.emulation.compiled.code import Code
from ulpcheck.emulation.compiled.primitive import Primitive, width_of
from ulpcheck.numbers.formats import Rounding

FLOAT_TYPES = {"half": "f16", "bfloat": "bf16", "float": "f32", "double": "f64"}
NAME = r'(?:"[^"]*"|[-\w.$]+)'
_ATTRIBUTES = re.compile(
    r"\b(?:noundef|signext|zeroext|inreg|nonnull|noalias|immarg|writeonly|readonly|align \d+"
    r"|(?:dereferenceable|dereferenceable_or_null|nofpclass|range|captures)\([^)]*\)) "
)
_TYPED = re.compile(r"(<[^>]*>|\S+) (.*)")


class Typed(NamedTuple):
    type: str
    value: str = ""

    @property
    def lanes(self) -> int:
        """0 for a scalar."""
        return int(self.type[1:].partition(" ")[0]) if self.type[0] == "<" else 0

    @property
    def element(self) -> str:
        return self.type.rstrip(">").rpartition(" ")[2] if self.lanes else self.type

    def of(self, element: str) -> str:
        """The type with as many lanes of another element."""
        return f"<{self.lanes} x {element}>" if self.lanes else element

    def __str__(self) -> str:
        return f"{self.type} {self.value}"


class Unsupported(Exception):
    """May hold advice."""


def without_attributes(text: str) -> str:
    return _ATTRIBUTES.sub("", text)


def split(text: str) -> list[str]:
    """At the commas outside all brackets."""
    parts, depth, start = [], 0, 0
    for mark in re.finditer(r'"[^"]*"|[][(){}<>,]', text):
        depth += (mark[0] in "([{<") - (mark[0] in ")]}>")
        if mark[0] == "," and not depth:
            parts.append(text[start : mark.start()])
            start = mark.end()
    return [part.strip() for part in (*parts, text[start:]) if part.strip()]


def typed(text: str) -> Typed:
    match = _TYPED.fullmatch(without_attributes(text))
    assert match, text
    return Typed(*match.groups())


def _primitive_type(element: str, integers: str, as_patterns: bool) -> str:
    if element in FLOAT_TYPES:
        return f"u{width_of(FLOAT_TYPES[element])}" if as_patterns else FLOAT_TYPES[element]
    if not re.fullmatch(r"i\d+", element):
        raise Unsupported(f"only f16, bf16, f32 and f64 are modelled, and this is {element}")
    return "pred" if element == "i1" else integers + element[1:]


def lanewise(
    code: Code,
    name: str,
    result: str,
    operands: Sequence[Typed],
    modifiers: Sequence[str] = (),
    signs: str = "ss",
    rounding: Rounding | None = None,
    as_patterns: bool = False,
) -> Typed:
    """`signs` says, of the result and then of the operands, whether integers are signed: s or u."""
    whole, element = Typed(result, "poison"), Typed(result).element
    types = tuple(_primitive_type(each.element, signs[1], as_patterns) for each in operands)
    primitive = Primitive(name, _primitive_type(element, signs[0], as_patterns), types, tuple(modifiers), rounding)
    for lane in range(whole.lanes or 1):
        patterns = []
        for each, type in zip(operands, types, strict=True):
            value = code.let(f"extractelement {each}, i32 {lane}") if each.lanes else each.value
            patterns.append(code.let(f"bitcast {each.element} {value} to i{width_of(type)}"))
        value = code.let(f"bitcast i{width_of(primitive.result)} {code.apply(primitive, patterns)} to {element}")
        whole = Typed(
            result, code.let(f"insertelement {whole}, {element} {value}, i32 {lane}") if whole.lanes else value
        )
    return whole
