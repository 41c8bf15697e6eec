"""A user's source, compiled and given a device model's arithmetic."""

import ctypes
import re
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from ulpcheck.emulation.compiled.code import ITEM, Code, Site, primitives_in
from ulpcheck.emulation.compiled.driver import LOOP, Shape
from ulpcheck.emulation.compiled.link import LOG_WIDTH, SET_UP, Linked
from ulpcheck.emulation.compiled.optimise import with_opaque_primitives
from ulpcheck.emulation.compiled.primitive import Primitive
from ulpcheck.emulation.models import Model
from ulpcheck.emulation.operation_log import Operand, Operation
from ulpcheck.kernels.cpu.fpstate import TargetState
from ulpcheck.kernels.cpu.script import Step
from ulpcheck.numbers.arrays import Columns, columns_of
from ulpcheck.numbers.formats import Rounding
from ulpcheck.numbers.signature import Signature
from ulpcheck.support.cache import digest
from ulpcheck.targets.base import Runner, Target
from ulpcheck.targets.native.abi import Abi, Passing
from ulpcheck.targets.native.runners import BatchRunner, LoopRunner
from ulpcheck.targets.request import Request

_LOGGED_OPERATIONS = 1 << 18


@dataclass(frozen=True, kw_only=True)
class CompiledTarget(Target):
    code: str = field(repr=False)  # LLVM IR, whose primitives are only declared.
    primitives: tuple[Primitive, ...] = field(repr=False)
    sites: tuple[Site, ...] = field(repr=False)  # None, unless its operations are logged.
    model: Model
    rounding: Rounding
    abi: Abi

    def open(self) -> Runner:
        return _CompiledRunner(self)

    def reachable_primitives(self) -> list[Primitive]:
        return [self.primitives[number] for number in primitives_in(self.code)]


class _CompiledRunner(Runner):
    """The host's flags and errno are not the device's, so it observes none."""

    def __init__(self, target: CompiledTarget) -> None:
        self._target, abi, state = target, target.abi, TargetState(target.rounding)
        self._log = np.zeros((_LOGGED_OPERATIONS, LOG_WIDTH), np.uint64) if target.sites else None
        arguments, results = (tuple(each.storage_bits for each in side) for side in (target.arguments, target.results))
        shape = None if abi.batch else Shape(arguments, results, abi.lanes, "reference" not in abi.results)
        self._linked = Linked(target.code, target.primitives, target.model, target.rounding, shape, self._log)
        with state:
            ctypes.CFUNCTYPE(None)(self._linked.address(SET_UP))()
        if abi.batch:
            self._calls: Runner = BatchRunner(target, abi, self._linked.address(ITEM), state, {})
        else:
            self._calls = LoopRunner(target, abi, 0, state, {}, self._linked.address(LOOP))

    def run(self, arguments: Columns, results: Columns) -> None:
        self._calls.run(arguments, results)

    def step(self, arguments: Columns, results: Columns) -> Step:
        return self._calls.step(arguments, results)

    def operations(self, arguments: tuple[int, ...]) -> list[Operation]:
        target, log = self._target, self._log
        if log is None:
            return []
        log.fill(0)
        self.run(columns_of([arguments], target.arguments), columns_of([(0,) * len(target.results)], target.results))
        operations: list[Operation] = []
        for number, result, *operands in log[1 : min(int(log[0, 0]) + 1, len(log) - 1)].tolist():
            place, name, primitive = target.sites[number]
            given = list(map(Operand, primitive.operands, operands))
            operation = Operation(name, place, given, Operand(primitive.result, result))
            if primitive.name == "mul" and len(operations) > 1 and operations[-1].name.endswith("'s reciprocal"):
                name, given = operations[-1].name.partition("'")[0], operations[-1].operands
                operations[-2:], operation = [], replace(operation, name=name, operands=given)  # One quotient.
            operations.append(operation)
        return operations


def _passing(text: str, signature: Signature, lanes: int) -> tuple[Passing, ...]:
    """Whether each result may be left unwritten. LLVM marks a pointer through which all bytes surely are."""
    head = text.partition(f" @{ITEM}(")[2].partition("\n")[0]
    parameters = re.split(r"\bptr ", head)[1 + signature.arity :]
    sizes = (re.search(r"initializes\(\(0, (\d+)\)", each) for each in parameters)
    return tuple(
        "float" if size and 8 * int(size[1]) >= format.storage_bits * lanes else "reference"
        for size, format in zip(sizes, signature.results, strict=True)
    )


def compiled_target(
    code: Code, request: Request, signature: Signature, abi: Abi, rounding: Rounding = "nearest", **fields: Any
) -> CompiledTarget:
    """`abi` gives only the lanes of a call, or the parameters of a batch."""
    text = with_opaque_primitives(code, keeps_sites=request.logs_operations)
    if not abi.batch:
        by_value: tuple[Passing, ...] = ("float",)
        abi = abi._replace(arguments=by_value * signature.arity, results=_passing(text, signature, abi.lanes))
    return CompiledTarget(
        signature=signature,
        takes_vectors=abi.takes_vectors,
        fingerprint=digest(*code.lines, repr(list(code.primitives)), repr(code.model)),
        code=text,
        primitives=tuple(code.primitives),
        sites=tuple(code.sites) if request.logs_operations else (),
        model=code.model,
        rounding=rounding,
        abi=abi,
        **fields,
    )
