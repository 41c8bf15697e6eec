"""Gives a primitive the meaning that it has under a device model, as a function in LLVM IR."""

from collections.abc import Callable
from typing import NamedTuple

from ulpcheck.emulation.compiled.arithmetic import Arithmetic, lane_type
from ulpcheck.emulation.compiled.float_functions import FLOAT_FUNCTIONS, PATTERN_FUNCTIONS
from ulpcheck.emulation.compiled.integer_functions import INTEGER_FUNCTIONS, saturated
from ulpcheck.emulation.compiled.primitive import FLOATS, Primitive, width_of
from ulpcheck.emulation.integers import count_zeros, shift
from ulpcheck.emulation.lowering import Provisional
from ulpcheck.emulation.models import Model
from ulpcheck.kernels.cpu.scalar import TableSymbol, to_scalar
from ulpcheck.kernels.graph import Value, u32, unsigned
from ulpcheck.kernels.program import Program, trace
from ulpcheck.numbers.formats import Rounding

SINK = "@ulpcheck.sink"  # The module defines it. A volatile store there holds a result within its rounding mode.
_MODES = {"zero": 0, "nearest": 1, "up": 2, "down": 3}  # As llvm.set.rounding numbers them.
# The integer operations that the C language leaves to the device.
_DEVICE_FUNCTIONS: dict[str, Callable[..., Value]] = {
    "<<": lambda model, value, count: shift(model, "shl", value, count),
    ">>": lambda model, value, count: shift(model, "shr", value, count),
    "leading_zeros": lambda model, value: count_zeros(model, "clz", value),
    "trailing_zeros": lambda model, value: count_zeros(model, "ctz", value),
}


def _is_on_floats(primitive: Primitive) -> bool:
    return any(type in FLOATS for type in (primitive.result, *primitive.operands))


def follows_model(primitive: Primitive) -> bool:
    return _is_on_floats(primitive) or primitive.name in _DEVICE_FUNCTIONS


def _function(primitive: Primitive) -> Callable[..., Value] | None:
    name = primitive.name
    if not follows_model(primitive):
        if (name, primitive.modifiers) == ("cvt", ("sat",)):
            return lambda value: saturated(value, lane_type(primitive.result))
        return INTEGER_FUNCTIONS.get(".".join((name, *primitive.modifiers)))
    if "approx" in primitive.modifiers and len(primitive.operands) == 1:
        name += ".approx of halves" if width_of(primitive.result) == 16 else ".approx"
    return (FLOAT_FUNCTIONS | PATTERN_FUNCTIONS if _is_on_floats(primitive) else _DEVICE_FUNCTIONS).get(name)


def is_known(primitive: Primitive, model: Model) -> bool:
    return _function(primitive) is not None and (not primitive.is_approximate or model.approximations == "h100")


class Setting(NamedTuple):
    model: Model
    rounding: Rounding
    table_symbol: TableSymbol


def _result(do: Arithmetic, patterns: list[Value]) -> Value:
    primitive, function = do.primitive, _function(do.primitive)
    assert function
    if function in PATTERN_FUNCTIONS.values():
        return function(do, *patterns)
    values = list(map(do.unpacked, patterns, primitive.operands))
    do.rules.already_flushed.update(values[place].id for place in primitive.flushed)
    context = [do] if _is_on_floats(primitive) else [do.model] if follows_model(primitive) else []
    return do.packed(function(*context, *values))


def definition(head: str, primitive: Primitive, setting: Setting, provisional: bool = False) -> dict[str, str]:
    """By name, the function and the declarations that it needs. Its parameters in `head` are x0, x1 and so on.

    A provisional one also has the pointer `doubt`, to a word that it sets where its result may be wrong.
    """
    modes = [setting.rounding]

    def body(program: Program) -> None:
        do = Arithmetic(primitive, setting.model, setting.rounding, program, provisional)
        do.rules.checks_nan = not primitive.passes_nan
        patterns = [program.load(f"x{at}", unsigned(width_of(type))) for at, type in enumerate(primitive.operands)]
        program.store("result", _result(do, patterns))
        modes.append(do.host_rounding)
        if isinstance(do.rules, Provisional):
            program.store("doubt", u32(do.rules.doubt))

    lines, stored, declarations = to_scalar(trace(body), setting.table_symbol)
    result = f"i{width_of(primitive.result)} {stored['result']}"
    if modes[0] != modes[1]:
        declarations["llvm.set.rounding"] = "declare void @llvm.set.rounding(i32)"
        leave, enter = (f"call void @llvm.set.rounding(i32 {_MODES[mode]})" for mode in modes)
        lines = [enter, *lines, f"store volatile {result}, ptr {SINK}", leave]
    if provisional:
        lines += ["%before = load i32, ptr %doubt", f"%now = or i32 %before, {stored['doubt']}"]
        lines.append("store i32 %now, ptr %doubt")
    return declarations | {
        head: "\n".join([f"define internal {head} alwaysinline {{\nentry:", *lines, f"ret {result}\n}}"])
    }
