"""Writes a PTX module as LLVM IR. Each register is a variable that holds an integer, and each parameter a pointer."""

import re
from collections import defaultdict
from functools import reduce

from ulpcheck.emulation.compiled.code import ITEM, Code
from ulpcheck.emulation.compiled.primitive import FLOATS, Primitive, width_of
from ulpcheck.emulation.compiled.ptx.assembler import expand, written
from ulpcheck.emulation.compiled.ptx.fusing import fuse
from ulpcheck.emulation.compiled.ptx.operations import JOINS, TYPE, is_float, primitive_of, types_of
from ulpcheck.emulation.compiled.ptx.parser import Function, Instruction, Module, Variable, names_in, parse, size_of
from ulpcheck.emulation.models import Model
from ulpcheck.numbers.formats import F32, F64

_CARRY = "$carry"
_ADDRESS = re.compile(r"\[([^+\]]+)(?:\+(.*))?\]")
_BETWEEN_THREADS = "each input is run alone, with no other threads and no shared memory"
_OF_THREADS = ("shfl", "vote", "bar", "barrier", "match", "redux", "activemask", "atom", "red")


class _Unknown(Exception):
    """Holds the name of what is not known, and may hold the reason."""


def _literal(text: str, type: str) -> int:
    digits = text.lower().rstrip("u")
    if not (real := re.fullmatch(r"0([fd])([0-9a-f]+)|-?\d*(?:\.\d*|\d(?=e))(?:e[-+]?\d+)?", digits)):
        try:
            return int(digits, 8 if re.fullmatch(r"0\d+", digits) else 0) % (1 << width_of(type))
        except ValueError:
            raise _Unknown(text, _BETWEEN_THREADS * text.startswith("%")) from None
    format = F32 if real[1] == "f" else F64
    if real[1] and format.width == width_of(type):
        return int(real[2], 16)
    return FLOATS.get(type, F32).encode(format.decode(int(real[2], 16)) if real[1] else float(digits))


class _FunctionWriter:
    def __init__(self, code: Code, module: Module, function: Function, is_entry: bool) -> None:
        self._code, self._let, self._module, self._function, self._is_entry = code, code.let, module, function, is_entry
        function.variables[_CARRY] = Variable("reg", "pred", 1)
        self._registers = {
            name: width_of(each.type) for name, each in function.variables.items() if each.space == "reg"
        }
        self._writers: dict[str, list[Instruction]] = defaultdict(list)
        for each in function.body:
            for name in written(each):
                self._writers[name].append(each)

    def _pointer(self, name: str) -> str | None:
        own = self._function.variables.get(name) or self._module.variables.get(name)
        if own and own.space in ("shared", "extern"):
            raise _Unknown(name, _BETWEEN_THREADS if own.space == "shared" else "it is defined elsewhere")
        if name in self._function.parameters or (name in self._function.variables and name not in self._registers):
            return f'%"{name}"'
        return f'@"{name}"' if own and name not in self._registers else None

    def _origins(self, name: str, seen: set[str]) -> set[str | None]:
        """The variables into which a register may point. None stands for any other value."""
        if name not in self._registers:
            return {self._pointer(name)}
        found: set[str | None] = set()
        for each in () if name in seen else self._writers[name]:
            sources = [names_in(operand)[:1] or [""] for operand in each.operands[1:3]]
            follows = each.name in ("mov", "cvta", "selp", "add") or (self._is_entry and each.modifiers[0] == "param")
            own = (
                {origin for (source,) in sources for origin in self._origins(source, seen | {name})}
                if follows
                else {None}
            )
            found |= own - {None} if each.name == "add" and own != {None} else own
        return found

    def _address(self, operand: str) -> str:
        """Derived from its variable where that is known, so that LLVM can keep the variable in registers."""
        match = _ADDRESS.fullmatch(operand)
        assert match, operand
        name, let = match[1], self._let
        if not (pointer := self._pointer(name)):
            value, origins = self._read(name, "u64"), self._origins(name, set())
            if len(origins) == 1 and (origin := origins.pop()):
                distance = let(f"sub i64 {value}, {let(f'ptrtoint ptr {origin} to i64')}")
                pointer = let(f"getelementptr i8, ptr {origin}, i64 {distance}")
            else:
                pointer = let(f"inttoptr i64 {value} to ptr")
        return let(f"getelementptr i8, ptr {pointer}, i64 {int(match[2] or '0', 0)}")

    def _read(self, operand: str, type: str) -> str:
        bits, name = width_of(type), operand.lstrip("!-")
        if operand.startswith("{"):
            parts = operand[1:-1].split(",")
            return self._joined([self._read(part, f"b{bits // len(parts)}") for part in parts], bits)
        if operand != name and (name in self._registers or name[:2].lower() in ("0f", "0d")):
            signs = 0x80008000 if type.endswith("x2") else 1 << bits - 1
            return self._let(f"xor i{bits} {self._read(name, type)}, {signs}")
        if name in self._registers:
            loaded = self._let(f'load i{self._registers[name]}, ptr %"{name}"')
            return self._code.resized(loaded, self._registers[name], bits)
        if self._pointer(name.partition("+")[0]):
            return self._let(f"ptrtoint ptr {self._address(f'[{name}]')} to i{bits}")
        return str(_literal(operand, type))

    def _joined(self, parts: list[str], bits: int) -> str:
        size = bits // len(parts)
        moved = (
            self._let(f"shl i{bits} {self._code.resized(part, size, bits)}, {size * at}")
            for at, part in enumerate(parts)
        )
        return reduce(lambda low, high: self._let(f"or i{bits} {low}, {high}"), moved)

    def _parts(self, value: str, bits: int, count: int) -> list[str]:
        size = bits // count
        return [self._code.resized(self._let(f"lshr i{bits} {value}, {size * at}"), bits, size) for at in range(count)]

    def _write(self, operand: str, value: str, type: str) -> None:
        bits = width_of(type)
        if operand.startswith("{"):
            names = operand[1:-1].split(",")
            for name, part in zip(names, self._parts(value, bits, len(names)), strict=True):
                self._write(name, part, f"b{bits // len(names)}")
        elif operand != "_":
            if operand not in self._registers:
                raise _Unknown(operand)
            held = self._code.resized(value, bits, self._registers[operand], signed=type[0] == "s")
            self._code.lines.append(f'  store i{self._registers[operand]} {held}, ptr %"{operand}"')

    def _load_or_store(self, instruction: Instruction) -> None:
        type, is_load = instruction.modifiers[-1], instruction.name != "st"
        values, address = instruction.operands[:2] if is_load else instruction.operands[1::-1]
        if "shared" in str(instruction):
            raise _Unknown(str(instruction), _BETWEEN_THREADS)
        if self._is_entry and address[1:-1] in self._function.parameters:
            return self._write(values, self._read(address[1:-1], "u64"), type)
        bits, first = width_of(type), self._address(address)
        for at, value in enumerate(values.strip("{}").split(",")):
            pointer = self._let(f"getelementptr i{bits}, ptr {first}, i64 {at}")
            if is_load:
                self._write(value, self._let(f"load i{bits}, ptr {pointer}, align 1"), type)
            else:
                self._code.lines.append(f"  store i{bits} {self._read(value, type)}, ptr {pointer}, align 1")

    def _call(self, instruction: Instruction) -> None:
        callee = next(each for each in instruction.operands if not each.startswith("("))
        passed = [name for each in instruction.operands if each.startswith("(") for name in names_in(each)]
        if callee == "__assertfail":
            self._code.lines.append("  call void @llvm.trap()")
        elif callee not in self._module.functions or any(name in self._registers for name in passed):
            raise _Unknown(
                "a call through a pointer" if callee in self._registers else callee, "its source is not at hand"
            )
        else:
            self._code.lines.append(
                f'  call void @"{callee}"({", ".join(f"ptr {self._pointer(name)}" for name in passed)})'
            )

    def _with_carry(self, instruction: Instruction) -> None:
        """Whatever a subtraction leaves in the flag is a borrow."""
        name, modifiers, (result, *sources) = instruction.name, instruction.modifiers, instruction.operands
        type, bits = modifiers[-1], width_of(modifiers[-1])
        values = [self._read(each, type) for each in sources]
        if name.startswith("mad"):
            values[:2] = [self._code.apply(Primitive("mul", type, (type, type), modifiers[:1]), values[:2])]
        carry = self._read(_CARRY, "pred") if name.endswith("c") else "0"
        primitive = Primitive(
            "sub" if name.startswith("sub") else "add", f"u{2 * bits}", (type, type, "pred"), ("carry",)
        )
        total, carried = self._parts(self._code.apply(primitive, [*values, carry]), 2 * bits, 2)
        self._write(result, total, type)
        if "cc" in modifiers:
            self._write(_CARRY, carried, type)

    def _selected(self, operand: str, type: str) -> str:
        """A selection changes its operand's sign itself, and keeps a NaN."""
        source = self._writers[operand][0] if len(self._writers[operand]) == 1 else None
        if source and str(source) in ("neg.f32", "abs.f32") and len(self._writers[source.operands[1]]) == 1:
            change = "xor i32 {}, 2147483648" if source.name == "neg" else "and i32 {}, 2147483647"
            return self._let(change.format(self._read(source.operands[1], type)))
        return self._read(operand, type)

    def _lanes(self, instruction: Instruction, result: str, types: list[str]) -> list[str]:
        """Its result for each lane. The first of two float32s goes to the upper half of a pair."""
        read = self._selected if instruction.name == "selp" else self._read
        values = list(map(read, instruction.operands[1:], types))
        lanes = [values[::-1] if instruction.name == "copysign" else values]
        if types[0].endswith("x2"):
            halves = (self._parts(value, width_of(types[0]), 2) for value in values)
            lanes = list(map(list, zip(*halves, strict=True)))
        elif result.endswith("x2"):
            lanes = [[value] for value in reversed(values)]
        types = [type.removesuffix("x2") for type in types[: len(lanes[0])]]
        if not (primitive := primitive_of(instruction, result.removesuffix("x2"), types)):
            raise _Unknown(str(instruction))
        shown = str(instruction)
        if instruction.name in ("dividend", "reciprocal"):
            shown = f"div.{shown.partition('.')[2].removeprefix('folded.')}'s {instruction.name}"
        return [self._code.apply(primitive, lane, shown) for lane in lanes]

    def _compare(self, instruction: Instruction, result: str, types: list[str]) -> None:
        found, let = self._lanes(instruction, "pred", types), self._let
        names = instruction.operands[0].split("|")
        found += [let(f"xor i1 {found[0]}, true")] * (len(names) - len(found))
        for join in set(JOINS) & set(instruction.modifiers):
            found = [let(f"{join} i1 {each}, {self._read(instruction.operands[3], 'pred')}") for each in found]
        if instruction.name == "set":
            bits = width_of(result) // len(found)
            true = FLOATS[result.removesuffix("x2")].encode(1.0) if is_float(result) else -1
            found = [
                self._joined([let(f"select i1 {each}, i{bits} {true}, i{bits} 0") for each in found], width_of(result))
            ]
        for name, value in zip(names, found, strict=True):
            self._write(name, value, result)

    def _operate(self, instruction: Instruction) -> None:
        if instruction.name in _OF_THREADS or not any(map(TYPE.fullmatch, instruction.modifiers)):
            raise _Unknown(str(instruction), _BETWEEN_THREADS * (instruction.name in _OF_THREADS))
        result, types = types_of(instruction)
        if not types or "[" in "".join(instruction.operands):
            raise _Unknown(str(instruction))
        if instruction.name in ("setp", "set"):
            self._compare(instruction, result, types)
        else:
            self._write(
                instruction.operands[0], self._joined(self._lanes(instruction, result, types), width_of(result)), result
            )

    def _jump(self, ending: str, label: str = "") -> None:
        self._code.lines += [f"  {ending}", f'"{label or f"after {len(self._code.lines)}"}":']

    def _instruction(self, instruction: Instruction) -> None:
        name, modifiers, operands = instruction[:3]
        match name:
            case "label" | "bra":
                self._jump(f'br label %"{operands[0]}"', operands[0] * (name == "label"))
            case "ret" | "exit":
                self._jump("ret void")
            case "trap" | "brkpt":
                self._code.lines.append("  call void @llvm.trap()")
            case "mov" | "cvta":
                self._write(operands[0], self._read(operands[1], modifiers[-1]), modifiers[-1])
            case "ld" | "ldu" | "st":
                self._load_or_store(instruction)
            case "call":
                self._call(instruction)
            case _ if "cc" in modifiers or name in ("addc", "subc", "madc"):
                self._with_carry(instruction)
            case _:
                self._operate(instruction)

    def write(self, name: str) -> None:
        code, function = self._code, self._function
        parameters = ", ".join(f'ptr %"{each}"' for each in function.parameters)
        code.lines.append(f'define void @"{name}"({parameters}) {{')
        used = {
            _CARRY,
            *(name for each in function.body for text in (each.guard, *each.operands) for name in names_in(text)),
        }
        for each in sorted(used & function.variables.keys()):
            type = (
                f"i{self._registers[each]}"
                if each in self._registers
                else f"[{size_of(function.variables[each])} x i8]"
            )
            code.lines += [f'  %"{each}" = alloca {type}, align 16', f'  store {type} zeroinitializer, ptr %"{each}"']
        for number, instruction in enumerate(function.body):
            code.place, skipped = instruction.place, f"skipped {number}"
            if instruction.guard:
                holds = self._read(instruction.guard, "pred")
                self._jump(f'br i1 {holds}, label %"guarded {number}", label %"{skipped}"', f"guarded {number}")
            try:
                self._instruction(instruction)
            except _Unknown as unknown:
                code.refuse(*unknown.args)
            if instruction.guard:
                self._jump(f'br label %"{skipped}"', skipped)
        code.lines += ["  ret void", "}"]


def _initial(value: str, type: str, module: Module) -> str:
    address = re.fullmatch(r"(?:generic\()?([^()+]+)\)?(?:\+(\d+))?", value)
    if address and address[1] in module.variables and width_of(type) == 64:
        return f'ptrtoint (ptr getelementptr (i8, ptr @"{address[1]}", i64 {address[2] or 0}) to i64)'
    return str(_literal(value, type))


def _variable(name: str, variable: Variable, module: Module) -> str:
    """One that holds a function's address is left undefined, so that only code that uses it is refused."""
    try:
        patterns = [_initial(each, variable.type, module) for each in variable.values]
    except _Unknown:
        return f'@"{name}" = external global i8'
    type, kind = f"i{width_of(variable.type)}", "constant" if variable.space == "const" else "global"
    listed = ", ".join(f"{type} {each}" for each in patterns + ["0"] * (variable.length - len(patterns)))
    return f'@"{name}" = {kind} [{variable.length} x {type}] [{listed}], align 16'


def translated(ptx: str, entry: str, model: Model, may_fuse: bool) -> tuple[Code, bool]:
    """The entry becomes `ITEM`. Also whether the bits depend on what the assembler fuses."""
    module, code, depends = parse(ptx), Code(model), False
    code.lines += [
        _variable(name, each, module) for name, each in module.variables.items() if each.space in ("global", "const")
    ]
    reached = [entry]
    for name in reached:
        function = module.functions[name]
        calls = (operand for each in function.body if each.name == "call" for operand in each.operands)
        reached += [callee for callee in dict.fromkeys(calls) if callee in module.functions and callee not in reached]
        registers = expand(function)
        depends |= may_fuse and fuse(function, registers)
        _FunctionWriter(code, module, function, name == entry).write(ITEM if name == entry else name)
    return code, depends
