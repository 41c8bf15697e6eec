"""Runs a target in a format that is held in float32, as tf32 is. To every kind of target, such a format is f32."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, fields, replace
from typing import TYPE_CHECKING, Self

import numpy as np
from numpy.typing import NDArray

from ulpcheck.functions.variation import Definition
from ulpcheck.inputs.extent import Extent
from ulpcheck.limits.claim import Claim
from ulpcheck.numbers.arrays import Columns
from ulpcheck.numbers.formats import BY_DTYPE, FloatFormat, Format, from_memory, to_memory
from ulpcheck.support.errors import UsageError
from ulpcheck.support.fork_server.preloading import Preload
from ulpcheck.targets.base import Runner, Target
from ulpcheck.targets.request import Request

if TYPE_CHECKING:
    from ulpcheck.emulation.operation_log import Operation


@dataclass(frozen=True, kw_only=True)
class PaddedTarget(Target):
    """The host scores its results, wherever it runs."""

    inner: Target

    def held_to(self, definition: Definition, extents: Sequence[Extent]) -> Self:
        return replace(self, inner=self.inner.held_to(definition, extents))

    @property
    def uses_gpu(self) -> bool:
        return self.inner.uses_gpu

    @property
    def preload(self) -> Preload:
        return self.inner.preload

    @property
    def only_inputs(self) -> Columns | None:
        stored = self.inner.only_inputs
        return stored and tuple(map(from_memory, stored, self.arguments))

    def can_run(self, arguments: Columns) -> NDArray[np.bool_]:
        return self.inner.can_run(tuple(map(to_memory, arguments, self.arguments)))

    def module_digests(self) -> dict[str, str]:
        return self.inner.module_digests()

    def open(self) -> Runner:
        return _PaddedRunner(self, self.inner.open())


class _PaddedRunner(Runner):
    def __init__(self, target: Target, inner: Runner) -> None:
        self._target, self._inner, self.chunk = target, inner, inner.chunk

    def run(self, arguments: Columns, results: Columns) -> None:
        from ulpcheck.targets.native.runners import copy_like

        stored = tuple(
            copy_like(to_memory(column, format), column) if format.padding else column
            for column, format in zip(arguments, self._target.arguments, strict=True)
        )
        self._inner.run(stored, results)
        for column, format in zip(results, self._target.results, strict=True):
            if format.padding:
                column[:] = from_memory(column, format)

    def operations(self, arguments: tuple[int, ...]) -> "list[Operation]":
        return self._inner.operations(tuple(map(to_memory, arguments, self._target.arguments)))

    def state_faults(self) -> list[str]:
        return self._inner.state_faults()

    def details(self) -> dict[str, str]:
        return self._inner.details()


def _container(format: Format) -> Format:
    return BY_DTYPE[format.dtype] if format.padding else format


def _as_asked(found: Sequence[Format], asked: Sequence[Format]) -> tuple[Format, ...]:
    """A single format stands for every place that has its container."""
    pairs = zip(found, asked if len(asked) == len(found) else [asked[0]] * len(found), strict=True)
    return tuple(wanted if own == _container(wanted) else own for own, wanted in pairs)


def resolve_padded(request: Request, resolve: Callable[[Request], Target | None]) -> Target | None:
    """Resolves the target with containers in place of any padded formats."""
    if not (padded := next((format for format in (*request.formats, *request.to) if format.padding), None)):
        return resolve(request)
    formats, to = (tuple(map(_container, side)) for side in (request.formats, request.to))
    try:
        inner = resolve(replace(request, formats=formats, to=to))
    except UsageError as error:
        if _container(padded).name not in str(error):
            raise
        raise UsageError(f"{error} ({padded.name} is passed as {_container(padded).name})") from None
    if inner is None:
        return None
    arguments = _as_asked(inner.arguments, request.formats or inner.arguments)
    first_float = [format for format in arguments if isinstance(format, FloatFormat)][:1]
    results = _as_asked(inner.results, request.to or first_float or inner.results)
    if padded not in arguments + results:
        raise UsageError(f"{inner.name} is {inner.signature}, which has no place for {padded.name}")
    shared = {each.name: getattr(inner, each.name) for each in fields(Target)}
    signature = replace(inner.signature, arguments=arguments, results=results)
    # A routine's claim is about the formats that it was written for.
    return replace(PaddedTarget(**shared, inner=inner), signature=signature, claim=Claim())
