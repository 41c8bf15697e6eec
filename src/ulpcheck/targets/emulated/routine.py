"""Routines written on the device primitives, built in or the user's own, run under a device model."""

import sys
import threading
from contextlib import redirect_stdout
from dataclasses import dataclass
from functools import cached_property, partial
from typing import TYPE_CHECKING

import numpy as np

from ulpcheck.emulation.definition import STATUS, Routine, argument_name, result_name
from ulpcheck.emulation.division import require_divider
from ulpcheck.emulation.emulator import Emulator
from ulpcheck.emulation.models import Model, parse_model
from ulpcheck.kernels.cpu.fpstate import TargetState
from ulpcheck.kernels.cpu.script import Step
from ulpcheck.kernels.graph import Block, f32
from ulpcheck.kernels.program import Program
from ulpcheck.numbers.arrays import Bits, Columns, bits_dtype, columns_of
from ulpcheck.numbers.formats import Rounding
from ulpcheck.numbers.signature import Signature, spell_formats
from ulpcheck.routines import ROUTINES
from ulpcheck.support.cache import digest
from ulpcheck.support.errors import UsageError
from ulpcheck.support.fpenv import flushes, reset_environment
from ulpcheck.targets.base import Observation, Runner, Target
from ulpcheck.targets.naming import own_name
from ulpcheck.targets.request import Request
from ulpcheck.targets.spelling import Spelling

if TYPE_CHECKING:
    from ulpcheck.emulation.operation_log import Operation


@dataclass(frozen=True, kw_only=True)
class EmulatedTarget(Target):
    """Holds the traced routine and none of its Python code, so a worker never needs the user's file."""

    model: Model
    rounding: Rounding
    # Bare operations, for real hardware to give its own meaning to. The arrays are argument0, argument1, ... and
    # result0, ..., of unsigned bit patterns. The model has decided only mad, the ctz path and 16-bit conversions.
    native: Program
    native_status: Program  # Stores the i32 array `status`, if the routine has one.
    logged: tuple[Program, dict[int, str]] | None = None  # For `routine_operations`.

    def open(self) -> Runner:
        return _EmulatedRunner(self)


class _EmulatedRunner(Runner):
    """Threads may share one."""

    def __init__(self, target: EmulatedTarget) -> None:
        self._target, self._of_thread = target, threading.local()
        self._names = [*map(argument_name, range(len(target.arguments))), *map(result_name, range(len(target.results)))]
        self._results = self._emulator(target.native)

    def _state(self) -> TargetState:
        if not hasattr(self._of_thread, "state"):
            self._of_thread.state = TargetState(self._target.rounding)
        state: TargetState = self._of_thread.state
        return state

    def _emulator(self, program: Program) -> Emulator:
        return Emulator(program, self._target.model, self._target.rounding, self._state)

    @cached_property
    def _status(self) -> Emulator:
        return self._emulator(self._target.native_status)

    def run(self, arguments: Columns, results: Columns) -> None:
        columns = *map(np.ascontiguousarray, arguments), *results
        self._results.run(len(results[0]), dict(zip(self._names, columns, strict=True)))

    def counting_step(self, first: Bits, results: Columns, soon: Bits) -> Step:
        argument, *names = self._names
        named = dict(zip(names, results, strict=True))
        return self._results.counting_step(len(results[0]), argument, first, named, soon)

    def observe(self, arguments: tuple[int, ...]) -> Observation:
        if STATUS not in self._target.native_status.arrays:
            return Observation()
        arrays = {STATUS: np.zeros(1, np.int32)}
        for position, (bits, format) in enumerate(zip(arguments, self._target.arguments, strict=True)):
            arrays[argument_name(position)] = np.array([bits], bits_dtype(format))
        self._status.run(1, arrays)
        return Observation(status=int(arrays[STATUS][0]))

    def operations(self, arguments: tuple[int, ...]) -> "list[Operation]":
        from ulpcheck.emulation.operation_log import routine_operations

        target = self._target
        columns = dict(zip(self._names, columns_of([arguments], target.arguments), strict=False))
        return routine_operations(*target.logged, target.model, target.rounding, columns) if target.logged else []


def _reject_contradictions(routine: Routine, name: str, request: Request) -> None:
    request.require_real("a routine on the device primitives", routine.function)
    if routine.function is not None and request.function not in (None, routine.function):
        raise UsageError(f"{name} computes {routine.function}, so --function {request.function} cannot apply to it")
    sides = (("takes", "format", routine.arguments, request.formats), ("returns", "to", routine.results, request.to))
    for verb, option, own, given in sides:
        if given not in ((), own, own[:1]):
            raise UsageError(
                f"{name} {verb} {spell_formats(own)}, so --{option} {spell_formats(given)} cannot apply to it"
            )


def _divides(*blocks: Block) -> bool:
    nodes = (node for block in blocks for node in block.nodes)
    return any(
        _divides(node.detail[0]) if node.op == "when" else (node.op, node.type) == ("div", f32) for node in nodes
    )


def _fingerprint(*programs: Program) -> str:
    """Stored checkpoints hold it, so the plain IR of a routine must stay the same from release to release."""
    from ulpcheck.kernels.cpu.llvm import to_llvm

    tables = (table.tobytes() for program in programs for table in program.tables)
    return digest(*(to_llvm(program, 4) for program in programs), *tables)


def resolve_emulated(
    target: object, request: Request, emulate: str | None = None, tuned: bool = True
) -> EmulatedTarget | None:
    """The target for a built-in's name, a routine, or the spelling of one in a Python file. None for anything else."""
    trace = partial(
        _traced, request=request, emulate=request.model_spelling("ieee" if emulate is None else emulate), tuned=tuned
    )
    if isinstance(target, Spelling):
        from ulpcheck.emulation.source_file import with_routine_in_file

        return with_routine_in_file(target.place, target.name, partial(trace, name=str(target)))
    if isinstance(target, str):
        return trace(ROUTINES[target], target) if target in ROUTINES else None
    return trace(target, target.name) if isinstance(target, Routine) else None


def _logged(routine: Routine, model: Model, rounding: Rounding) -> tuple[Program, dict[int, str]]:
    from ulpcheck.emulation.operation_log import place_in_routine

    places: dict[int, str] = {}
    return routine.trace(model, rounding, on_node=lambda node: places.update({node.id: place_in_routine()})), places


def _traced(routine: Routine, name: str, request: Request, emulate: str, tuned: bool) -> EmulatedTarget:
    _reject_contradictions(routine, name, request)
    model, rounding = parse_model(emulate), request.rounding
    built_in = ROUTINES.get(name) is routine
    with redirect_stdout(sys.stderr):
        native = routine.trace(model, rounding, tuned=built_in and tuned)
        if flushes():  # The routine has loaded a library built with -ffast-math, which may have spoiled its constants.
            reset_environment()
            native = routine.trace(model, rounding, tuned=built_in and tuned)
        status = routine.trace(model, rounding, status=True)
        logged = _logged(routine, model, rounding) if request.logs_operations else None
    if _divides(native.prelude, native.body):
        require_divider(model, rounding)
    return EmulatedTarget(
        name=name,
        function=routine.function or own_name(routine.name).function,
        signature=Signature(routine.arguments, routine.results),
        claim=routine.claim,
        foreign=False,
        details={"model": "".join(emulate.lower().split())},
        # A built-in's bits are fixed by its name, which keeps a checkpoint good when the code generator changes.
        fingerprint=f"{name} {emulate}" if built_in else _fingerprint(native, status),
        model=model,
        rounding=rounding,
        native=native,
        native_status=status,
        logged=logged,
    )
