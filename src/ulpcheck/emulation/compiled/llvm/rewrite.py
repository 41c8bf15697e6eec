"""Replaces each floating-point operation, conversion and shift in a module by a primitive."""

import re
from collections.abc import Callable
from typing import NamedTuple

from ulpcheck.emulation.compiled.code import Code
from ulpcheck.emulation.compiled.llvm.library import LibraryCall
from ulpcheck.emulation.compiled.llvm.module import OWN
from ulpcheck.emulation.compiled.llvm.operands import (
    NAME,
    Typed,
    Unsupported,
    lanewise,
    split,
    typed,
    without_attributes,
)
from ulpcheck.emulation.compiled.llvm.places import Places
from ulpcheck.emulation.compiled.llvm.runtime import HOST_SYMBOLS, THROWS, WITHOUT_EFFECT
from ulpcheck.emulation.models import Model

_ARITHMETIC = {"fadd": "add", "fsub": "sub", "fmul": "mul", "fdiv": "div", "frem": "fmod"}
_SHIFTS = {"shl": ("<<", "uu"), "lshr": (">>", "uu"), "ashr": (">>", "ss")}
_CASTS = {"fpext": "ss", "fptrunc": "ss", "sitofp": "ss", "uitofp": "su", "fptosi": "ss", "fptoui": "us"}
_COUNTS = {"ctlz": "leading_zeros", "cttz": "trailing_zeros"}
_SPELLED_APART = {"ord": "num", "uno": "nan", "true": "leu.gt", "false": ""}  # Comparisons.
_LICENCES = r"(?:fast|reassoc|nnan|ninf|nsz|arcp|contract|afn) "
_INSTRUCTION = re.compile(
    rf"  (?:(%{NAME}) = )?(?:(?:must|no)?tail )?(\w+) ?((?:{_LICENCES})*)(?:(?:nuw|nsw|exact|nneg) )*(.*)"
)
_CALL = re.compile(rf"(.*?) (?:\([^@%]*\) )?(?:@({NAME})|asm [a-z ]*\"([^\"]*)\", \"[^\"]*\")\((.*)\)")
_METADATA = re.compile(r"(?:,? ![\w.]+ !\d+| #\d+)+(?= \{$|$)| #\d+|(?<=^declare) !dbg !\d+")
_DEVICE_ONLY = re.compile(r" addrspace\(\d+\)| spir_(?:func|kernel)|(?<=[ (])comdat(?:\([^)]*\))?(?=,| \{|$| align)")
_INTRINSIC_ON_BITS = re.compile(r"llvm\.(?:is\.fpclass|masked\.|arithmetic\.fence)")
_FLOAT_TYPE = re.compile(r"\b(?:half|bfloat|float|double|x86_fp80|fp128)\b")
_DROPPED = re.compile(r"[!$;]|attributes |target |source_filename|module asm| +#dbg|@llvm\.(compiler\.)?used")
# What a compiler makes an instruction of, even where the source defines a function of that name.
_INSTRUCTIONS = re.compile(r"(sqrt|fma|fabs|copysign|floor|ceil|trunc|rint|nearbyint|round)f?")
_TRAP = "  call void @llvm.trap()"
_MANGLED = re.compile(r"_Z(\d+)(.*)")


class Language(NamedTuple):
    is_opencl: bool = False
    divides_exactly: bool = False  # In float32, whatever the device's own divider does.


class _Rewriter:
    def __init__(self, module: str, model: Model, language: Language) -> None:
        self.code, self._language, self._places = Code(model), language, Places(module)
        self._defined = set(re.findall(rf"^define [^@]*@({NAME})\(", module, re.MULTILINE))
        self._defined |= set(re.findall(rf"^@({NAME}) = [\w ]*\balias ", module, re.MULTILINE))
        self._function = ""

    def _operation(self, op: str, result: str, operands: list[Typed], predicate: str = "") -> Typed:
        if op in _CASTS:
            return lanewise(self.code, "cvt", result, operands, signs=_CASTS[op])
        if op in _SHIFTS:
            return lanewise(self.code, _SHIFTS[op][0], result, operands, signs=_SHIFTS[op][1])
        if op in _ARITHMETIC:
            exact = ["exact"] * (op == "fdiv" and self._language.divides_exactly)
            return lanewise(self.code, _ARITHMETIC[op], result, operands, exact)
        holds = _SPELLED_APART.get(predicate, predicate[1:] + "u" * predicate.startswith("u"))
        return lanewise(self.code, "compare", result, operands, holds.split("."))

    def _intrinsic(self, callee: str, result: str, operands: list[Typed]) -> Typed | None:
        name = callee.removeprefix("llvm.").removeprefix("experimental.constrained.").partition(".")[0]
        values = [each for each in operands if each.type != "metadata"]
        if name in ("fcmp", "fcmps"):
            return self._operation("fcmp", result, values, operands[2].value.strip('!"'))
        if name in _ARITHMETIC or name in _CASTS:
            return self._operation(name, result, values)
        if name in _COUNTS:  # Its second operand says that the count of zero is undefined.
            return lanewise(self.code, _COUNTS[name], result, values[:1]) if values[1].value == "true" else None
        if name == "threadlocal":
            return values[0]
        if name in ("x86", "aarch64"):
            raise Unsupported("it is one processor's own instruction")
        if _INTRINSIC_ON_BITS.match(callee) or not _FLOAT_TYPE.search(" ".join([result, *map(str, values)])):
            return None
        if name == "convert":  # From or to the pattern of an __fp16.
            source = Typed("half", self.code.let(f"bitcast {values[0]} to half")) if "from" in callee else values[0]
            converted = lanewise(self.code, "cvt", result if "from" in callee else "half", [source])
            return Typed(result, self.code.let(f"bitcast {converted} to {result}"))
        return LibraryCall(self.code, result, values).of_c(name)

    def _external(self, callee: str, result: str, operands: list[Typed]) -> Typed | None:
        if callee.startswith("llvm."):
            return self._intrinsic(callee, result, operands)
        if THROWS.fullmatch(callee):
            self.code.lines.append(_TRAP)
        if WITHOUT_EFFECT.fullmatch(callee) or THROWS.fullmatch(callee):
            return Typed(result, "zeroinitializer")
        if self._language.is_opencl and (mangled := _MANGLED.fullmatch(callee)):
            name, parameters = mangled[2][: int(mangled[1])], mangled[2][int(mangled[1]) :]
            signed = not re.match(r"(Dv\d+_)?[htjm]", parameters)
            return LibraryCall(self.code, result, operands, signed).of_opencl(name, self._language.divides_exactly)
        if callee in HOST_SYMBOLS:
            return None
        if not operands or not _FLOAT_TYPE.search(operands[0].type):
            raise Unsupported("its source is not at hand")
        name = callee.removesuffix("f16" if operands[0].type == "half" else "f" * (operands[0].type == "float"))
        if name == "ilogb":
            return lanewise(self.code, name, result, operands, ["least for NaN"])
        return LibraryCall(self.code, result, operands).of_c(name)

    def _replacement(self, op: str, rest: str) -> tuple[str, str, Callable[[], Typed | None]] | None:
        """What the operation is called, the type of its result, and what writes it. None if it stays as it is."""
        if op in _CASTS:
            source, _, result = rest.rpartition(" to ")
            return "a conversion", result, lambda: self._operation(op, result, [typed(source)])
        if op in _ARITHMETIC or op in _SHIFTS or op == "fcmp":
            predicate, _, rest = rest.partition(" ") if op == "fcmp" else ("", "", rest)
            first, second = split(rest)
            left = typed(first)
            if op in _SHIFTS and (not left.lanes and second.isdigit() and int(second) < int(left.type[1:])):
                return None
            result = left.of("i1") if predicate else left.type
            return op, result, lambda: self._operation(op, result, [left, Typed(left.type, second)], predicate)
        if op == "atomicrmw" and _FLOAT_TYPE.search(rest):
            return "an atomic operation", typed(split(rest)[1]).type, _refuse
        if op != "call" or not (call := _CALL.fullmatch(without_attributes(rest))):
            return None
        result, callee, assembly, listed = call.groups()
        if callee in self._defined or assembly == "":
            self._places.note_call(callee, self.code.place)
            return None
        if callee is None:
            return f"the inline assembly {assembly!r}", result, _refuse
        shown = mangled[2][: int(mangled[1])] if (mangled := _MANGLED.fullmatch(callee)) else callee
        shown = re.sub(r"^llvm\.(\w+)\.(?:(f)32|f64)$", r"\1\2", shown)  # As C spells it.
        if callee.startswith("llvm.") and OWN + shown in self._defined and not _INSTRUCTIONS.fullmatch(shown):
            return shown, result, lambda: Typed(result, self.code.let(f"call {result} @{OWN}{shown}({listed})"))
        return shown, result, lambda: self._external(callee, result, list(map(typed, split(listed))))

    def _instruction(self, line: str) -> None:
        code, match = self.code, _INSTRUCTION.fullmatch(line)
        name, op, licences, rest = match.groups() if match else ("",) * 4
        if op == "unreachable":
            code.lines.append(_TRAP)
        found = self._replacement(op, rest)
        if found and licences and (licences, "num." in rest) != ("nsz ", True):
            why = "the flags let the compiler change them. Build without -ffast-math, -ffp-contract=fast and their kin"
            code.refuse(f"{found[0]} with `{licences.strip()}`", why)
        try:
            value = found[2]() if found else None
        except Unsupported as refusal:
            assert found
            code.refuse(found[0], str(refusal))
            value = Typed(found[1], "zeroinitializer")
        if value is None:
            code.lines.append(line.replace(f"{op} {licences}", f"{op} ", 1))
        elif name:
            code.lines.append(f"  {name} = select i1 true, {value}, {value}")

    def add(self, line: str) -> None:
        if _DROPPED.match(line):
            return
        plain = line.replace("addrspacecast", "bitcast")
        head, quote, tail = plain.rpartition('"') if line.startswith("@") else ("", "", plain)
        plain = re.sub(r" addrspace\(\d+\)", "", head) + quote + _DEVICE_ONLY.sub("", _METADATA.sub("", tail))
        plain = plain.replace(", ,", ",").rstrip(", ")
        if definition := re.match(rf"define [^@]*@({NAME})\(", plain):
            self._function = definition[1]
        if line.startswith("  "):
            self.code.place = self._places.of(line, self._function)
            self._instruction(plain)
        elif not plain.startswith("declare void @llvm.trap"):
            self.code.lines.append(plain)


def _refuse() -> None:
    raise Unsupported


def rewritten(module: str, model: Model, language: Language) -> Code:
    """`module` is as this LLVM prints it. What only the compiler's own target understands is dropped."""
    rewriter = _Rewriter(module, model, language)
    for line in module.splitlines():
        rewriter.add(line)
    return rewriter.code
