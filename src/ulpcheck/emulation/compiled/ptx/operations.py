"""The primitive that a PTX instruction is."""

import re

from ulpcheck.emulation.compiled.primitive import COMPARISONS, FLOATS, Primitive, width_of
from ulpcheck.emulation.compiled.ptx.parser import Instruction
from ulpcheck.numbers.formats import Rounding

TYPE = re.compile(r"[subf]\d+|(?:f16|bf16|e\dm\d)(?:x2)?|tf32|pred")
JOINS = ("and", "or", "xor")  # Of a comparison with a further predicate.
_ROUNDINGS: dict[str, Rounding] = {"rn": "nearest", "rz": "zero", "rm": "down", "rp": "up"}
_ON_FLOATS = {"ftz", "sat", "relu", "satfinite", "approx", "full", "folded", "NaN", "xorsign", "abs", "rna"}
_ON_FLOATS |= {"rni", "rzi", "rmi", "rpi", "finite", "infinite", "number", "notanumber", "normal", "subnormal"}
_TO_A_WORD = ("popc", "clz", "bfind")
_COUNTS_FROM = {"shl": 1, "shr": 1, "bfe": 1, "bfi": 2}  # The place of the first operand that is a count of bits.


def is_float(type: str) -> bool:
    return type.removesuffix("x2") in FLOATS


def types_of(instruction: Instruction) -> tuple[str, list[str]]:
    """Of its result, and of its operands."""
    name, modifiers, count = instruction.name, instruction.modifiers, len(instruction.operands) - 1
    types = list(filter(TYPE.fullmatch, modifiers)) or [""]
    result, operands = types[0], [types[-1]] * count
    if name in ("setp", "set", "testp"):
        return result if name == "set" else "pred", operands[:2]
    if "wide" in modifiers:
        result = f"{result[0]}{2 * width_of(result)}"
        operands[2:] = [result] * (count - 2)
    if name in _COUNTS_FROM:
        operands[_COUNTS_FROM[name] :] = ["u32"] * (count - _COUNTS_FROM[name])
    if name == "selp":
        operands[2] = "pred"
    return "u32" if name in _TO_A_WORD else result, operands


def primitive_of(instruction: Instruction, result: str, operands: list[str]) -> Primitive | None:
    """For one lane of it. None if it has a modifier whose meaning is not known."""
    name = "compare" if instruction.name in ("setp", "set") else instruction.name
    modifiers = [each for each in instruction.modifiers if not TYPE.fullmatch(each) and each not in JOINS]
    if name in ("selp", "copysign"):
        result, *operands = (f"u{width_of(each)}" if is_float(each) else each for each in (result, *operands))
    if not any(map(is_float, (result, *operands))):
        return Primitive(name, result, tuple(operands), tuple(modifiers))
    rounding = next((_ROUNDINGS[each] for each in modifiers if each in _ROUNDINGS), None)
    modifiers = [each for each in modifiers if each not in _ROUNDINGS and (each != "sat" or is_float(result))]
    if not set(modifiers) <= _ON_FLOATS | COMPARISONS.keys() or (name in ("min", "max") and len(operands) > 2):
        return None
    return Primitive("fma" if name == "mad" else name, result, tuple(operands), tuple(modifiers), rounding)
