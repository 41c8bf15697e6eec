"""Runs consecutive inputs on the host, a chunk at a time, so that each is made, run and scored within the cache."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cache, lru_cache
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from ulpcheck.inputs.base import MAX_TASK_SIZE, MOST_TASKS
from ulpcheck.inputs.batch import Consecutive
from ulpcheck.kernels.cpu.kernel import Kernel, Segments, kernel_of
from ulpcheck.kernels.cpu.script import Script, Step, copying
from ulpcheck.kernels.graph import Type, u32
from ulpcheck.kernels.program import Program, trace
from ulpcheck.numbers.arrays import Bits, Columns
from ulpcheck.numbers.signature import Patterns, Signature
from ulpcheck.scoring.lanes import Indices, Lanes, Summary
from ulpcheck.scoring.summary import COLUMN, moved
from ulpcheck.scoring.tiles.programs import TABLE_SIZE
from ulpcheck.scoring.tiles.scorer import Pass
from ulpcheck.screens.tiles.model import TILE_BITS
from ulpcheck.targets.base import Runner
from ulpcheck.workers.buffers import ALIGNMENT, aligned, with_predecessor
from ulpcheck.workers.last_call import CALL_SIZE, Recording

_NATIVE_CHUNK = 1 << 15  # How many inputs are made, run and scored at a time; see also `Runner.chunk`.
_SCRIPTS_KEPT, _SCHEDULES_KEPT = 1024, 48
_GAP = ALIGNMENT  # In results, which so stay aligned.
Predecessor = Callable[[Patterns], Patterns]  # The results of one input, from a call of its own.


def _counting_program(bits: int) -> Program:
    def body(program: Program) -> None:
        type = Type("u", bits)
        program.store("x0", program.scalar("first", type) + type(program.index))

    return trace(body)


@lru_cache(maxsize=4)
def _units(length: int, unit: int) -> Segments:
    """Each is its own row."""
    return np.arange(length // unit)[:, None] * (unit, unit, 1) + (0, unit, 0)


def _due(passes: Sequence[Pass], start: int, stop: int) -> tuple[Pass, ...]:
    """The units of the passes whose last result is one of these."""
    return tuple(
        Pass(kernel, max(first, start // unit), min(last, stop // unit), unit)
        for kernel, first, last, unit in passes
        if max(first, start // unit) < min(last, stop // unit)
    )


class HostSweep:
    """The memory for batches of tasks of up to `task_size` inputs, and the batch that it now holds.

    Each task's results follow those of its own predecessor, which come from a separate call. So they lie `_GAP` further
    on in memory for each task before them.
    """

    def __init__(
        self, signature: Signature, task_size: int, runner: Runner, recording: Recording, noted_span: Bits | None
    ) -> None:
        (format,), self.task_size, self._runner = signature.arguments, task_size, runner
        self._recording, self._noted_span = recording, noted_span
        self._capacity = task_size * (tasks := MOST_TASKS if task_size == MAX_TASK_SIZE else 1)
        self._inputs = with_predecessor(task_size, format)  # One task's, and written only where needed.
        self._results = [with_predecessor(self._capacity + tasks * _GAP, each) for each in signature.results]
        self._chunk, self._counting = aligned(runner.chunk, format), kernel_of(_counting_program, format.storage_bits)
        self._tile_arrays: dict[str, NDArray[Any]] = {"first": np.zeros(1, u32.dtype)}
        self._arrays_of, self._pass_steps = cache(self._new_arrays), cache(self._new_pass_steps)
        self._call_steps, self._script = cache(self._new_call_steps), lru_cache(_SCRIPTS_KEPT)(self._new_script)
        self._schedule = lru_cache(_SCHEDULES_KEPT)(self._new_schedule)
        inputs, results = self._chunk[:_NATIVE_CHUNK], self._results_for(0, _NATIVE_CHUNK)
        is_native = (runner.counting_step(inputs, results) or runner.step((inputs,), results)).call
        self._chunk_size = _NATIVE_CHUNK if is_native else runner.chunk
        self._firsts = np.empty(-(-self._capacity // self._chunk_size), self._chunk.dtype)  # Each chunk's first input.
        self._spans = np.empty((-(-self._capacity // CALL_SIZE), 2), self._chunk.dtype)  # The ends of each noted call.
        self._predecessor: Predecessor | None = None  # Until the target has run.

    def evaluate(self, batch: Consecutive, predecessor: Predecessor) -> list["ConsecutiveLanes"]:
        """The target runs once results are needed."""
        self.batch, self._predecessor = batch, predecessor
        self._tile_arrays["first"][0] = batch.first & 0xFFFFFFFF
        (self._firsts[:],) = batch.take(np.arange(0, self._capacity, self._chunk_size))
        ends = np.arange(0, self._capacity, CALL_SIZE)[:, None] + (0, CALL_SIZE - 1)
        (self._spans[:],) = batch.take(np.minimum(ends, len(batch) - 1))
        return [ConsecutiveLanes(self, place) for place in range(len(self._results))]

    def _results_for(self, start: int, stop: int) -> Columns:
        shift = 1 + start // self.task_size * _GAP
        return tuple(each[start + shift : stop + shift] for each in self._results)

    def _new_call_steps(self, start: int, stop: int) -> list[Step]:
        first, results = self._firsts[start // self._chunk_size :], self._results_for(start, stop)
        steps = []
        if self._noted_span is not None and not start % CALL_SIZE:
            steps.append(copying(self._spans[start // CALL_SIZE], self._noted_span))
        if counting := self._runner.counting_step(first, results):
            steps.append(counting)
        else:
            fill = self._counting.steps(np.array([[0, stop - start, 0]]), {"x0": self._chunk, "first": first})
            steps += fill(0, 1), self._runner.step((self._chunk[: stop - start],), results)
        return steps if start else [*steps, Step(finish=self._stand_in_for_predecessor)]

    def _stand_in_for_predecessor(self) -> None:
        if not self.batch.continues:
            for buffer in self._results:
                buffer[0] = buffer[1]

    def _new_arrays(self, kernel: Kernel, *others: str) -> dict[str, NDArray[Any]]:
        """All that the kernel uses, but for the `others`. Each has room for any type."""
        sizes = {name: size for name, size in kernel.item_sizes.items() if name not in others}
        for name in sizes.keys() - self._tile_arrays.keys():
            self._tile_arrays[name] = np.zeros(max(self._capacity >> TILE_BITS, TABLE_SIZE), np.uint64)
        return {name: self._tile_arrays[name].view(f"u{size}") for name, size in sizes.items()}

    def _new_pass_steps(self, kernel: Kernel, place: int, unit: int, task: int) -> Callable[[int, int], Step]:
        previous = self._results[place][task * _GAP :]
        results = {"r0": previous[1:], "previous r": previous}
        return kernel.steps(_units(self._capacity, unit), self._arrays_of(kernel, *results) | results)

    def _steps_within(self, start: int, stop: int, passes: Sequence[Pass], place: int) -> list[Step]:
        return [
            self._pass_steps(kernel, place, unit, start // self.task_size)(first, last)
            for kernel, first, last, unit in _due(passes, start, stop)
        ]

    def _new_script(self, start: int, stop: int, passes: tuple[Pass, ...], place: int) -> Script:
        steps = []
        for chunk in pairwise([*range(start, stop, self._chunk_size), stop]):
            steps += self._call_steps(*chunk) + self._steps_within(*chunk, passes, place)
        return Script(steps)

    def _new_schedule(self, start: int, stop: int, passes: tuple[Pass, ...], place: int) -> Script:
        """For one task."""
        calls = pairwise([*range(start, stop, CALL_SIZE), stop])
        return Script.end_to_end([self._script(*call, _due(passes, *call), place) for call in calls])

    def complete(self, passes: Sequence[Pass] = (), place: int = 0) -> None:
        """Runs the target if it has not run, and the passes over one of its results."""
        batch, predecessor, self._predecessor = self.batch, self._predecessor, None
        for task, (start, stop) in enumerate(pairwise(batch.edges.tolist()) if passes or predecessor else ()):
            if not predecessor:
                Script(self._steps_within(start, stop, passes, place)).play()
                continue
            if task or batch.continues:
                for buffer, result in zip(self._results, predecessor((batch.first + start - 1,)), strict=False):
                    buffer[start + task * _GAP] = result
            script = self._schedule(start, stop, _due(passes, start, stop), place)
            with self._recording((self._spans[start // CALL_SIZE],), True):
                script.play()

    def over_tiles(self, kernel: Kernel, segments: Segments, rows: NDArray[np.float64]) -> NDArray[Any]:
        summary = kernel.empty_summary(len(segments))
        kernel.run(segments, self._arrays_of(kernel, "rows", "summary") | {"rows": rows, "summary": summary})
        return summary

    def fetch(self, name: str, dtype: DTypeLike, count: int) -> NDArray[Any]:
        return self._tile_arrays[name].view(dtype)[:count]

    def _lanes(self, place: int, start: int, segments: Segments) -> Lanes:
        """Of the task from `start`. Only the lanes of these of its segments have their arguments."""
        batch, inputs, length = self.batch, self._inputs, len(self.batch) // self.batch.tasks
        results = self._results[place][start + start // self.task_size * _GAP :]
        first = self._firsts[start // self._chunk_size :][:1]
        self._counting.run(np.add(segments, (0, 1, 0)), {"x0": inputs, "first": first - 1})
        inputs[0] = batch.first + start - bool(start or batch.continues)
        return Lanes((inputs[1 : length + 1],), results[1 : length + 1], inputs[:length], results[:length])

    def summarise(self, place: int, segments: Segments, of_lanes: Callable[[Lanes, Segments], Summary]) -> Summary:
        """A task at a time."""
        self.complete()
        if self.batch.tasks == 1:
            return of_lanes(self._lanes(place, 0, segments), segments)
        summary, tasks = np.empty((len(segments), len(COLUMN))), segments[:, 0] // self.task_size
        for task in set(tasks.tolist()):
            own, start = tasks == task, task * self.task_size
            local = segments[own] - (start, start, 0)
            summary[own] = moved(of_lanes(self._lanes(place, start, local), local), start)
        return summary

    def all_arguments(self) -> Columns:
        """Of a batch of one task."""
        return self._lanes(0, 0, np.array([[0, len(self.batch), 0]])).arguments

    def all_results(self) -> Columns:
        """Likewise."""
        self.complete()
        return self._results_for(0, len(self.batch))

    def take(self, place: int, indices: Indices) -> Lanes:
        self.complete()
        batch, results, places = self.batch, self._results[place], indices + indices // self.task_size * _GAP
        (previous,) = batch.take(indices - 1 if batch.continues else np.maximum(indices - 1, 0))
        return Lanes(batch.take(indices), results[1:][places], previous, results[places])


@dataclass(frozen=True)
class ConsecutiveLanes:
    """One output of the batch that a `HostSweep` holds."""

    sweep: HostSweep
    place: int
    last_tier_only: bool = False
    segment_size, longest_segment, tiled_segment_size = Lanes.segment_size, Lanes.longest_segment, 1 << 15

    def summarise(self, kernel: Kernel, segments: Segments, rows: NDArray[np.float64]) -> Summary:
        def of_lanes(lanes: Lanes, own: Segments) -> Summary:
            return (lanes.by_last_tier() if self.last_tier_only else lanes).summarise(kernel, own, rows)

        return self.sweep.summarise(self.place, segments, of_lanes)

    def by_last_tier(self) -> "ConsecutiveLanes":
        return replace(self, last_tier_only=True)

    def take(self, indices: Indices) -> Lanes:
        return self.sweep.take(self.place, indices)

    def over_tiles(self, kernel: Kernel, segments: Segments, rows: NDArray[np.float64]) -> NDArray[Any]:
        return self.sweep.over_tiles(kernel, segments, rows)

    def within_tiles(self, passes: Sequence[Pass]) -> None:
        self.sweep.complete(passes, self.place)

    def fetch(self, name: str, dtype: DTypeLike, count: int) -> NDArray[Any]:
        return self.sweep.fetch(name, dtype, count)
