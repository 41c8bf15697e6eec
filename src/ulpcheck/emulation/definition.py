"""Declares routines, and traces them into programs of bare operations."""

import inspect
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from ulpcheck.emulation.h100.instructions import APPROXIMATIONS
from ulpcheck.emulation.halves import narrow, widen
from ulpcheck.emulation.models import Model
from ulpcheck.functions import FUNCTIONS
from ulpcheck.kernels import ops
from ulpcheck.kernels.graph import Block, Operand, Type, Value, current, emit, f32, i32, u32, unify, unsigned
from ulpcheck.kernels.program import Program, trace
from ulpcheck.limits.claim import Claim
from ulpcheck.numbers.formats import BF16, F16, F32, F64, Format, IntegerFormat, Rounding
from ulpcheck.numbers.signature import ARGUMENT_NAMES, MAX_ARGUMENTS, Signature, names_complex, parse_formats
from ulpcheck.support.errors import UsageError, unknown
from ulpcheck.support.user_python.introspection import parameters_of
from ulpcheck.support.user_python.tracebacks import place_of

STATUS = "status"


def argument_name(position: int) -> str:
    return f"argument{position}"


def result_name(position: int) -> str:
    return f"result{position}"


class Device:
    """A routine's first parameter: the choices that a compiler makes for the device."""

    def __init__(self, model: Model, rounding: Rounding, tuned: bool = False) -> None:
        self.model, self.rounding = model, rounding
        # A built-in is being emulated under its own name. It may then reach the same bits in ways that suit a CPU.
        # Anywhere else its operations are a fingerprint that checkpoints hold, and must not change.
        self.tuned = tuned
        self._status: Value | None = None

    def mad(self, a: Operand, b: Operand, c: Operand) -> Value:
        """a * b + c, rounded once or twice as the model says."""
        if current().on_node:  # In a log, it is one operation under every model.
            return emit("mad", ops.fma(a, b, c).type, *unify(a, b, c))
        if self.model.mad == "fused":
            return ops.fma(a, b, c)
        a, b, c = unify(a, b, c)
        return a * b + c

    def approximate(self, name: str, x: Value) -> Value:
        """The device's own instruction for rcp, rsqrt, sqrt, ex2, lg2, sin, cos or tanh of a float32."""
        if name not in APPROXIMATIONS:
            raise unknown("approximate instruction", str(name), APPROXIMATIONS)
        if not isinstance(x, Value) or x.type != f32:
            raise TypeError(f"{name}.approx takes a float32 lane value")
        if self.model.approximations != "h100":
            raise UsageError(f"the model does not know the bits of {name}.approx; --emulate nvidia has the H100's")
        if self.rounding != "nearest":
            raise UsageError(f"--rounding {self.rounding} cannot apply to {name}.approx, which has no rounding modes")
        return emit("approximate", f32, x, detail=name)

    def set_status(self, status: Operand) -> None:
        """Reports an integer beside the result, for the special cases that prescribe one."""
        if len(current().blocks) > 1:
            raise TypeError("set the status outside when()")
        self._status = i32(status)


def lookup(table: np.ndarray[Any, Any], index: Value) -> Value:
    """table[index] for a flat NumPy array. An index outside the table reads its last entry."""
    if not isinstance(table, np.ndarray) or table.size == 0 or table.dtype.str[1:] not in _TABLE_TYPES:
        raise TypeError("a table must be a NumPy array of float32, float64, or 32- or 64-bit integers")
    if not isinstance(index, Value) or index.type.kind not in "iu":
        raise TypeError("a table's index must be an integer lane value")
    if not (table.flags.c_contiguous and table.dtype.isnative):
        table = np.ascontiguousarray(table, table.dtype.newbyteorder("="))
    return ops.lookup(table, ops.minimum(unsigned(max(index.type.bits, 32))(index), table.size - 1))


_TABLE_TYPES = ("f4", "f8", "i4", "i8", "u4", "u8")


def _lane_type(format: Format) -> Type:
    """How a routine sees a format: 16-bit floats as float32, and narrower ones as their codes."""
    if isinstance(format, IntegerFormat):
        return Type("i" if format.signed else "u", format.width)
    return Type("f", max(format.width, 32)) if format in (F64, F32, F16, BF16) else u32


@dataclass(frozen=True)
class Routine:
    """What `@routine` makes. Calling it inside another routine inlines it."""

    name: str
    body: Callable[..., Any]
    function: str | None
    arguments: tuple[Format, ...]
    results: tuple[Format, ...]
    claim: Claim
    summary: str

    def __call__(self, device: Device, *arguments: Value) -> Any:
        if not isinstance(device, Device):
            raise UsageError(
                f"routine {self.name} takes a device first. To run it, use ulpcheck.evaluate, "
                "or name it as FILE.py:NAME in a file that imports ulpcheck.emulation"
            )
        return self.body(device, *arguments)

    def trace(
        self,
        model: Model,
        rounding: Rounding = "nearest",
        *,
        status: bool = False,
        tuned: bool = False,
        on_node: Callable[[Value], None] | None = None,
    ) -> Program:
        """The routine in bare operations. It stores its results, or else its status if it has one."""

        def body(program: Program) -> None:
            current().on_node = on_node
            self._record(program, Device(model, rounding, tuned), status)

        try:
            program = trace(body)
            _check(program.body, {node.id for node in program.prelude.nodes})
        except (Exception, SystemExit) as error:
            raise UsageError(f"routine {self.name}{self._place(error)}: {_explain(error)}") from error
        return program

    def _record(self, program: Program, device: Device, status: bool) -> None:
        arguments = []
        for position, format in enumerate(self.arguments):
            bits = program.load(argument_name(position), unsigned(format.storage_bits))
            arguments.append(_unpack(bits, format, device.model))
        returned = self.body(device, *arguments)
        values = returned if isinstance(returned, tuple | list) else (returned,)
        if len(values) != len(self.results):
            raise TypeError(
                f"it returns {len(values)} values, and should return {len(self.results)} for its function and `to`"
            )
        if not status:
            for position, (value, format) in enumerate(zip(values, self.results, strict=True)):
                program.store(result_name(position), _pack(value, format, device.model, device.rounding))
        elif device._status is not None:
            program.store(STATUS, device._status)

    def _place(self, error: BaseException) -> str:
        place = place_of(error, getattr(getattr(self.body, "__code__", None), "co_filename", ""))
        return f" ({place})" if place else ""


def _check(block: Block, outer: set[int]) -> None:
    known = set(outer)
    for node in block.nodes:
        _require_known(node.args, known)
        if node.op == "when":
            _check(node.detail[0], known)
        known.add(node.id)
    _require_known(block.results, known)


def _require_known(values: Sequence[Value], known: set[int]) -> None:
    if any(value.id not in known for value in values):
        raise TypeError("a value made inside when() is used outside it: return it from there instead")


def _unpack(bits: Value, format: Format, model: Model) -> Value:
    if format in (F16, BF16):
        return widen(bits, F16 if format == F16 else BF16, model)
    return u32(bits) if format.storage_bits < 32 else bits.view(_lane_type(format))


def _pack(value: object, format: Format, model: Model, rounding: Rounding) -> Value:
    due, storage = _lane_type(format), unsigned(format.storage_bits)
    if isinstance(value, int | float):
        value = due(value)
    if not isinstance(value, Value):
        raise TypeError(f"it returns {'nothing' if value is None else type(value).__name__}, not a lane value")
    if due.kind != "f" and value.type.kind != "f":
        return storage(value)
    if value.type != due:
        raise TypeError(f"it returns {value.type}, and a result in {format.name} must be {due}")
    if format in (F16, BF16):
        return narrow(f32(value), F16 if format == F16 else BF16, model, rounding)
    return value.view(storage)


def _explain(error: BaseException) -> str:
    message = " ".join(str(error).split())
    if "Value" in message or isinstance(error, IndexError):
        return f"{message}. Lane values work with + - * /, comparisons, bit operators and ulpcheck.emulation only"
    return message if isinstance(error, TypeError | UsageError) else f"{type(error).__name__}: {message}"


def _arity(body: Callable[..., Any]) -> int:
    parameters: Sequence[inspect.Parameter] = parameters_of(body)
    required = [each for each in parameters if each.default is each.empty and each.kind <= each.POSITIONAL_OR_KEYWORD]
    return len(required) - 1


def _signature(function: str | None, formats: tuple[Format, ...], to: tuple[Format, ...], arity: int) -> Signature:
    if not function or function not in FUNCTIONS:
        return Signature(formats * arity if len(formats) == 1 else formats, to or formats[:1])
    definition = FUNCTIONS[function]
    # A lone result of the same kind as the first argument has its format, as that of a cast or of ctz does.
    alike = [type(format) for format in definition.usual.results] == [type(formats[0])]
    return definition.signature(formats, to or (formats[:1] if alike else ()))


def routine(
    function: str | None = None,
    format: str = "f32",
    *,
    to: str | None = None,
    claim: Claim | None = None,
    name: str | None = None,
) -> Callable[[Callable[..., Any]], Routine]:
    """Declares `def name(device, x, ...)` as a routine that computes `function`. Several results are a tuple.

    `format` and `to` are as --format and --to: the arguments' formats and, where they differ, the results'.
    """
    if not isinstance(function, str | None):
        raise UsageError('@routine needs its arguments, as in @routine("exp", "f32")')
    if not isinstance(claim, Claim | None):
        raise UsageError(f"a routine's claim is written as Claim(max_ulp=1), not {claim!r}")
    if names_complex(format) or (function and function in FUNCTIONS and FUNCTIONS[function].complex_arguments):
        raise UsageError("a routine on the device primitives cannot take complex values")
    formats, results = parse_formats(format), parse_formats(to) if to else ()

    def declare(body: Callable[..., Any]) -> Routine:
        title = name or body.__name__
        signature = _signature(function, formats, results, _arity(body))
        if signature.arity != _arity(body) or not 0 < signature.arity <= MAX_ARGUMENTS:
            names = ", ".join(ARGUMENT_NAMES[: max(signature.arity, 1)])
            raise UsageError(f"routine {title} must take (device, {names})")
        summary = (inspect.getdoc(body) or "").partition("\n")[0]
        return Routine(title, body, function, signature.arguments, signature.results, claim or Claim(), summary)

    return declare
