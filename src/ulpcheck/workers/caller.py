"""Calls a target on aligned arrays. Each call of foreign code is noted first, so that a crash can name its inputs."""

from collections.abc import Sequence
from contextlib import AbstractContextManager, nullcontext
from functools import cached_property
from typing import TYPE_CHECKING, cast

import numpy as np

from ulpcheck.inputs.batch import Batch, Consecutive, Listed
from ulpcheck.kernels.columns import Processor
from ulpcheck.kernels.cpu.columns import CPU
from ulpcheck.numbers.arrays import Bits, Columns, columns_of
from ulpcheck.numbers.formats import F32, U8
from ulpcheck.numbers.signature import Signature
from ulpcheck.scoring.lanes import Evaluated, Lanes
from ulpcheck.targets.base import Observation, Runner, Target
from ulpcheck.targets.cuda.base import DeviceRunner
from ulpcheck.workers import buffers
from ulpcheck.workers.buffers import aligned
from ulpcheck.workers.last_call import CALL_SIZE, CALLING, LOADING, Call, LastCall

if TYPE_CHECKING:
    from ulpcheck.emulation.operation_log import Operation
    from ulpcheck.workers.consecutive import HostSweep
    from ulpcheck.workers.gpu_batches import DeviceSweep
    from ulpcheck.workers.gpu_tiles import TiledSweep

_LONG_BATCH = 1 << 16  # From so many consecutive inputs on, the target runs as its results are scored.
_BEFORE, _FIRST = np.array([-1]), np.array([0])
CONSECUTIVE = 0  # A stride that means: the call's two noted inputs are the first and last of a consecutive run.


class Caller:
    def __init__(self, target: Target, last_call: LastCall | None = None, side: int = 0) -> None:
        self.target, self._side = target, side
        self._watched, self._signature = 0, target.signature  # With the signals of each input as a last result.
        self._observers: dict[bool, Runner] = {}
        self._evaluated: Sequence[Evaluated] = ()
        self._last_call = last_call if target.foreign else None
        self._buffers: list[Bits] = []
        self._sweep: HostSweep | None = None
        self._last: tuple[int, tuple[int, ...]] | None = None

    def recorded(self, state: int, call: Call | None = None) -> AbstractContextManager[None]:
        return self._last_call.during(state, call) if self._last_call else nullcontext()

    @cached_property
    def runner(self) -> Runner:
        with self.recorded(LOADING):
            return self.target.open()

    def watch(self, signals: int) -> None:
        """Before any batch: has `evaluate` note which of these flags and values of errno each input gives."""
        self._watched, self._signature = signals, Signature(self.target.arguments, (*self.target.results, U8))

    def _runner_of_batches(self, batch: Batch) -> Runner:
        """Listed inputs are too few, and too unlike their neighbours, for blocks to save time."""
        if not self._watched:
            return self.runner
        if (in_blocks := not isinstance(batch, Listed)) not in self._observers:
            self._observers[in_blocks] = self.runner.observer(self._watched, in_blocks)
        return self._observers[in_blocks]

    def last_arguments(self) -> Columns:
        """Those of the last batch, which ran on the host."""
        first = self._evaluated[0]
        return first.arguments if isinstance(first, Lanes) else cast("HostSweep", self._sweep).all_arguments()

    def last_results(self) -> Columns:
        """Likewise. The watched signals come last."""
        if isinstance(self._evaluated[0], Lanes):
            return tuple(cast(Lanes, each).results for each in self._evaluated)
        return cast("HostSweep", self._sweep).all_results()

    def _run(self, runner: Runner, arguments: Columns, results: Columns, offset: int = 0, stride: int = 1) -> None:
        length = len(arguments[0])
        step = CALL_SIZE if self.target.foreign else max(length, 1)
        for start in range(0, length, step):
            part, out = (tuple(column[start : start + step] for column in side) for side in (arguments, results))
            with self.recorded(CALLING, Call(self._side, part, offset, stride)):
                runner.run(part, out)

    def call(self, arguments: Columns, offset: int = 0, stride: int = 1) -> Columns:
        """Places the arguments `offset` elements past a 64-byte boundary, and the results `offset` modulo 5.

        So an offset can misalign both sides, or either alone.
        """
        length, target = len(arguments[0]), self.target
        placed = tuple(aligned(length, format, offset, stride) for format in target.arguments)
        results = tuple(aligned(length, format, offset % 5, stride) for format in target.results)
        for column, argument in zip(placed, arguments, strict=True):
            column[:] = argument
        self._run(self.runner, placed, results, offset, stride)
        return tuple(map(np.ascontiguousarray, results))

    def call_on_scratch(self, arguments: Columns, results: Columns, offset: int, stride: int) -> None:
        """One short call, on arrays that are already placed and that nothing else will use."""
        runner = self.runner
        with self.recorded(CALLING, Call(self._side, arguments, offset, stride)):
            runner.run_on_scratch(arguments, results)

    def call_on_parts(self, arguments: Columns, blocks: Columns, parts: Sequence[Sequence[slice]]) -> Columns:
        """See `Runner.run_parts`. They are noted as one call, on the `arguments` that the parts hold."""
        runner, results = self.runner, tuple(aligned(len(arguments[0]), each) for each in self.target.results)
        with self.recorded(CALLING, Call(self._side, arguments, 0, 1)):
            runner.run_parts(blocks, parts, results)
        return results

    def alone(self, arguments: Sequence[int]) -> tuple[int, ...]:
        return tuple(int(column[0]) for column in self.call(columns_of([arguments], self.target.arguments)))

    def observe(self, arguments: tuple[int, ...]) -> Observation:
        runner = self.runner
        with self.recorded(CALLING, Call(self._side, columns_of([arguments], self.target.arguments), 0, 1)):
            return runner.observe(arguments)

    def signals(self, arguments: tuple[int, ...], watched: int) -> int:
        """Those that one input gives, as a run would see them."""
        observer, columns = self.runner.observer(watched, False), columns_of([arguments], self.target.arguments)
        results = tuple(aligned(1, format) for format in (*self.target.results, U8))
        self._run(observer, columns, results)
        return int(results[-1][0])

    def operations(self, arguments: tuple[int, ...]) -> "list[Operation]":
        runner = self.runner
        with self.recorded(CALLING, Call(self._side, columns_of([arguments], self.target.arguments), 0, 1)):
            return runner.operations(arguments)

    def evaluate(self, batch: Batch) -> Sequence[Evaluated]:
        """Runs a batch, and returns each output's lanes. The next batch overwrites them."""
        return self.as_last(self._evaluate(batch))

    def as_last(self, evaluated: Sequence[Evaluated]) -> Sequence[Evaluated]:
        """Keeps a batch's lanes for `last_results`, and returns those of the outputs."""
        self._evaluated = evaluated
        return evaluated[: len(self.target.results)]

    def _evaluate(self, batch: Batch) -> Sequence[Evaluated]:
        is_long = isinstance(batch, Consecutive) and len(batch) >= _LONG_BATCH
        if self._on_device:
            predecessor = self._predecessor(batch)[1] if batch.continues else None
            if isinstance(batch, Consecutive) and is_long and set(self.target.signature.formats) == {F32}:
                return self._tiles_on_device.evaluate(batch, predecessor)
            return self._on_device.evaluate(batch, predecessor)
        if not isinstance(batch, Consecutive) or not is_long:
            return self.evaluate_on_host(batch)
        if self._sweep is None or self._sweep.task_size < len(batch) // batch.tasks:
            from ulpcheck.workers.consecutive import HostSweep

            self.alone(tuple(int(column[0]) for column in batch.take(_FIRST)))  # Its steps may be quicker after a call.
            runner = self._runner_of_batches(batch)
            span = self._last_call.span(batch.dtype) if self._last_call else None
            self._sweep = HostSweep(self._signature, len(batch) // batch.tasks, runner, self._recording, span)
        return self._sweep.evaluate(batch, self.alone)

    @property
    def expects_even(self) -> bool:
        """Whether a flat stretch's results are likely to take no memory. See `EvenResults`."""
        return self._sweep is not None and self._sweep.expects_even

    def _recording(self, arguments: Columns, span: bool) -> AbstractContextManager[None]:
        return self.recorded(CALLING, Call(self._side, arguments, 0, CONSECUTIVE if span else 1))

    @cached_property
    def _on_device(self) -> "DeviceSweep | None":
        if not isinstance(self.runner, DeviceRunner):
            return None
        from ulpcheck.workers.gpu_batches import DeviceSweep

        return DeviceSweep(self.runner, self._recording)

    @cached_property
    def _tiles_on_device(self) -> "TiledSweep":
        from ulpcheck.workers.gpu_tiles import TiledSweep

        assert isinstance(self.runner, DeviceRunner) and self._on_device
        return TiledSweep(self.runner, self._on_device)

    @property
    def processor(self) -> Processor:
        """Where its inputs are best drawn."""
        return self._on_device.processor if self._on_device else CPU

    def note_every_input(self) -> None:
        """From now on, even those that were drawn on a GPU."""
        if self._on_device:
            self._on_device.notes_all = True

    def take_gpu_seconds(self) -> float | None:
        """The time in kernels since this was last asked. None on a CPU."""
        return self.runner.device.take_seconds() if isinstance(self.runner, DeviceRunner) else None

    def _predecessor(self, batch: Batch) -> tuple[int, tuple[int, ...]]:
        """The input before the batch, and its results."""
        before = int(batch.take(_BEFORE)[0][0])
        if self._last and self._last[0] == before and not self.target.takes_vectors:
            return self._last  # A scalar target has just given what a separate call would.
        return before, self.alone((before,))

    def evaluate_on_host(self, batch: Batch, with_predecessor: bool = True) -> list[Lanes]:
        length, arity = len(batch), len(self.target.arguments)
        if not self._buffers or len(self._buffers[0]) <= length:
            self._buffers = [buffers.with_predecessor(length, each) for each in self._signature.formats]
        columns = tuple(buffer[1 : length + 1] for buffer in self._buffers)
        batch.fill(columns[:arity])
        if self._on_device:
            for lanes, column in zip(self._on_device.evaluate(batch, None), columns[arity:], strict=True):
                lanes.download(column)
        else:
            self._run(self._runner_of_batches(batch), columns[:arity], columns[arity:])
        inputs, outputs = self._buffers[0], self._buffers[arity:]
        own = inputs[1], [buffer[1] for buffer in outputs]
        inputs[0], previous = self._predecessor(batch) if batch.continues and with_predecessor else own
        for buffer, result in zip(outputs, previous, strict=not self._watched):
            buffer[0] = result
        self._last = int(inputs[length]), tuple(int(buffer[length]) for buffer in outputs)
        return [Lanes(columns[:arity], each[1 : length + 1], inputs[:length], each[:length]) for each in outputs]


class Callers:
    """The least that a worker holds: a caller for each target."""

    def __init__(self, targets: Sequence[Target], last_call: LastCall | None) -> None:
        self.callers = [Caller(target, last_call, side) for side, target in enumerate(targets)]
