"""Routines written on the device primitives, built in or the user's own, run under a device model."""

import sys
from contextlib import redirect_stdout
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np

from ulpcheck.checks.options import Options
from ulpcheck.emulation.definition import STATUS, Routine, argument_name, result_name
from ulpcheck.emulation.emulator import Emulator
from ulpcheck.emulation.models import Model, parse_model
from ulpcheck.emulation.source_file import with_routine_in_file
from ulpcheck.kernels.cpu.fpstate import TargetState
from ulpcheck.kernels.cpu.llvm import to_llvm
from ulpcheck.kernels.graph import Block, f32
from ulpcheck.kernels.program import Program
from ulpcheck.numbers.arrays import Columns, bits_dtype
from ulpcheck.numbers.formats import Rounding
from ulpcheck.routines import ROUTINES
from ulpcheck.support.cache import digest
from ulpcheck.support.errors import UsageError
from ulpcheck.support.fpenv import flushes, reset_environment
from ulpcheck.targets.base import Observation, Runner, Target
from ulpcheck.targets.naming import own_name
from ulpcheck.targets.spelling import parse_spelling


@dataclass(frozen=True, kw_only=True)
class EmulatedTarget(Target):
    """Holds the traced routine and none of its Python code, so a worker never needs the user's file."""

    model: Model
    rounding: Rounding
    # Bare operations, for real hardware to give its own meaning to. The arrays are argument0, argument1, result0 and
    # result1, of unsigned bit patterns. The model has decided only mad, the ctz path and 16-bit conversions.
    native: Program
    native_status: Program  # Stores the i32 array `status`, if the routine has one.

    def open(self) -> Runner:
        return _EmulatedRunner(self)


class _EmulatedRunner(Runner):
    """Threads may share one."""

    def __init__(self, target: EmulatedTarget) -> None:
        self._target = target
        self._results = self._emulator(target.native)

    def _emulator(self, program: Program) -> Emulator:
        return Emulator(program, self._target.model, self._target.rounding, partial(TargetState, self._target.rounding))

    @cached_property
    def _status(self) -> Emulator:
        return self._emulator(self._target.native_status)

    def run(self, arguments: Columns, results: Columns) -> None:
        arrays = {argument_name(position): np.ascontiguousarray(each) for position, each in enumerate(arguments)}
        arrays.update((result_name(position), each) for position, each in enumerate(results))
        self._results.run(len(results[0]), arrays)

    def observe(self, arguments: tuple[int, ...]) -> Observation:
        if STATUS not in self._target.native_status.arrays:
            return Observation()
        arrays = {STATUS: np.zeros(1, np.int32)}
        for position, (bits, format) in enumerate(zip(arguments, self._target.arguments, strict=True)):
            arrays[argument_name(position)] = np.array([bits], bits_dtype(format))
        self._status.run(1, arrays)
        return Observation(status=int(arrays[STATUS][0]))


def builtin_names() -> list[str]:
    return list(ROUTINES)


def _reject_contradictions(routine: Routine, name: str, options: Options) -> None:
    facts = {"function": routine.function, "format": routine.arguments[0].name, "to": routine.results[0].name}
    for option, fact in facts.items():
        given = getattr(options, option)
        if fact is not None and given not in (None, fact):
            verb = {"function": "computes", "format": "takes", "to": "returns"}[option]
            raise UsageError(f"{name} {verb} {fact}, so --{option} {given} cannot apply to it")
    on_gpu = (options.device or "").startswith("cuda")
    for option in ("compiler", "abi", "platform", "width", *(() if on_gpu else ("cflags",))):
        if getattr(options, option) is not None:
            raise UsageError(f"--{option} does not apply to {name}, which is written on the device primitives")


def _divides(*blocks: Block) -> bool:
    nodes = (node for block in blocks for node in block.nodes)
    return any(
        _divides(node.detail[0]) if node.op == "when" else (node.op, node.type) == ("div", f32) for node in nodes
    )


def _fingerprint(*programs: Program) -> str:
    tables = (table.tobytes() for program in programs for table in program.tables)
    return digest(*(to_llvm(program, 4) for program in programs), *tables)


def resolve_emulated(target: object, options: Options) -> EmulatedTarget | None:
    """The target for a built-in's name, a routine, or FILE.py:NAME of a routine. None for anything else."""
    if not isinstance(target, str):
        return _traced(target, target.name, options) if isinstance(target, Routine) else None
    spelling = parse_spelling(target)
    if spelling is None:
        return _traced(ROUTINES[target], target, options) if target in ROUTINES else None
    if not spelling.place.endswith(".py"):
        return None
    return with_routine_in_file(spelling.place, spelling.name, partial(_traced, name=target, options=options))


def _traced(routine: Routine, name: str, options: Options) -> EmulatedTarget:
    emulate = "ieee" if options.emulate is None else options.emulate
    _reject_contradictions(routine, name, options)
    model, rounding = parse_model(emulate), options.rounding
    with redirect_stdout(sys.stderr):
        native = routine.trace(model, rounding)
        if flushes():  # The routine has loaded a library built with -ffast-math, which may have spoiled its constants.
            reset_environment()
            native = routine.trace(model, rounding)
        status = routine.trace(model, rounding, status=True)
    if rounding != "nearest" and model.div == "h100" and _divides(native.prelude, native.body):
        raise UsageError(f"--rounding {rounding} needs another div knob: the H100's divider has no rounding modes")
    return EmulatedTarget(
        name=name,
        function=routine.function or own_name(routine.name).function,
        arguments=routine.arguments,
        results=routine.results,
        claim=routine.claim,
        foreign=False,
        details={"model": "".join(emulate.lower().split())},
        # A built-in's bits are fixed by its name, which keeps a checkpoint good when the code generator changes.
        fingerprint=f"{name} {emulate}" if ROUTINES.get(name) is routine else _fingerprint(native, status),
        model=model,
        rounding=rounding,
        native=native,
        native_status=status,
    )
