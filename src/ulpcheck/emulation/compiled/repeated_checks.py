"""Spares provisional primitives the checks that their neighbours make. That is most of them."""

import re
from collections.abc import Sequence

from ulpcheck.emulation.compiled.code import PRIMITIVE
from ulpcheck.emulation.compiled.llvm.operands import NAME
from ulpcheck.emulation.compiled.primitive import Primitive
from ulpcheck.emulation.models import Model

_CALL = re.compile(rf"(%{NAME}) = [\w ]*call i\d+ {PRIMITIVE}(\d+)\(i32 0, (.*)\)")
_NEGATION = re.compile(rf"(%{NAME}) = xor i\d+ (%{NAME}), -(?:2147483648|9223372036854775808)$", re.MULTILINE)
_LABEL = re.compile(rf"^(?={NAME}:)", re.MULTILINE)


def _is_plain(primitive: Primitive) -> bool:
    """It gives a NaN for any NaN, and is one rounding or two."""
    is_arithmetic = primitive.name in ("add", "sub", "mul", "fma", "mad") and primitive.result in ("f32", "f64")
    return is_arithmetic and set(primitive.modifiers) <= {"ftz"}


def without_repeated_checks(
    function: str, primitives: Sequence[Primitive], model: Model
) -> tuple[str, list[Primitive]]:
    """The function with its primitives numbered anew, and those."""
    negated, numbers = dict(_NEGATION.findall(function)), dict[Primitive, int]()
    flushed = {
        name: own.result
        for name, number, _ in _CALL.findall(function)
        if _is_plain(own := primitives[int(number)])
        and ("ftz" in own.modifiers or model.flushes_results(int(own.result[1:])))
    }

    def operands(listed: str) -> list[str]:
        return [negated.get(name := each.partition(" ")[2], name) for each in listed.split(", ")]

    def rewrite(block: str) -> str:
        calls = [(primitives[int(number)], listed) for _, number, listed in _CALL.findall(block)]
        passed_on = {(name, own.result) for own, listed in calls if _is_plain(own) for name in operands(listed)}

        def spared(call: re.Match[str]) -> str:
            own = primitives[int(call[2])]
            known = (at for at, name in enumerate(operands(call[3])) if flushed.get(name) == own.operands[at])
            own = own._replace(flushed=tuple(known), passes_nan=_is_plain(own) and (call[1], own.result) in passed_on)
            return call[0].replace(f"{PRIMITIVE}{call[2]}(", f"{PRIMITIVE}{numbers.setdefault(own, len(numbers))}(")

        return _CALL.sub(spared, block)

    return "".join(map(rewrite, _LABEL.split(function))), list(numbers)
