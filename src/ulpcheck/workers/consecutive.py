"""Runs consecutive inputs on the host, a chunk at a time, so that each is made, run and scored within the cache."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache, lru_cache, partial
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from ulpcheck.inputs.base import MAX_TASK_SIZE, MOST_TASKS
from ulpcheck.inputs.batch import Consecutive
from ulpcheck.kernels.cpu.kernel import Kernel, Segments, kernel_of
from ulpcheck.kernels.cpu.script import Script, Step, copying
from ulpcheck.kernels.graph import u32
from ulpcheck.kernels.program import Program, trace
from ulpcheck.numbers.arrays import Bits, Columns
from ulpcheck.numbers.formats import F64
from ulpcheck.numbers.signature import Patterns, Signature
from ulpcheck.scoring.lanes import Indices, Lanes, Summary
from ulpcheck.scoring.summary import COLUMN, moved
from ulpcheck.scoring.tiles.flat import OFFSETS
from ulpcheck.scoring.tiles.programs import TABLE_SIZE
from ulpcheck.scoring.tiles.scorer import Pass
from ulpcheck.screens.tiles.model import TILE_BITS
from ulpcheck.targets.base import Runner
from ulpcheck.workers.buffers import ALIGNMENT, TaskResults, aligned
from ulpcheck.workers.even_results import UNIT, EvenResults
from ulpcheck.workers.last_call import CALL_SIZE, Recording
from ulpcheck.workers.packed_lanes import Packer, counting_program

_SCRIPTS_KEPT = 64
_AHEAD = 1024  # Results. Their memory is fetched so far before the target writes it.
Predecessor = Callable[[Patterns], Patterns]  # The results of one input, from a call of its own.


def _comparing_program(flipped: int) -> Program:
    """Finds whether any new result differs from the stored one in other bits than these."""

    def body(program: Program) -> None:
        program.totals_by_row = program.whole_vectors = True
        program.greatest("differences", program.load("r0", u32) ^ program.load("stored", u32) ^ flipped)

    return trace(body)


@lru_cache(maxsize=4)
def _units(start: int, stop: int, unit: int) -> Segments:
    """Each is its own row."""
    return np.arange(start // unit, stop // unit)[:, None] * (unit, unit, 1) + (0, unit, 0)


def _due(passes: Sequence[Pass], start: int, stop: int) -> tuple[Pass, ...]:
    """The units of the passes whose last result is one of these."""
    return tuple(
        Pass(kernel, max(first, start // unit), min(last, stop // unit), unit)
        for kernel, first, last, unit in passes
        if max(first, start // unit) < min(last, stop // unit)
    )


def _is_flat(due: Sequence[Pass], size: int) -> bool:
    """Whether one pass over offsets covers so many results."""
    return len(due) == 1 and due[0].unit == UNIT and due[0].size == size


class HostSweep:
    """The memory for batches of tasks of up to `task_size` inputs, and the batch that it now holds."""

    def __init__(
        self, signature: Signature, task_size: int, runner: Runner, recording: Recording, noted_span: Bits | None
    ) -> None:
        (format,), self.task_size, self._runner = signature.arguments, task_size, runner
        self._recording, self._noted_span, self._chunk_size = recording, noted_span, runner.chunk
        self._capacity = task_size * (tasks := MOST_TASKS if task_size == MAX_TASK_SIZE else 1)
        self._results = TaskResults(signature.results, task_size, tasks)
        self._packer = Packer(signature, self._results)
        self._inputs = aligned(task_size, format)  # Only `all_arguments` touches it.
        self._chunk, self._counting = aligned(runner.chunk, format), kernel_of(counting_program, format.storage_bits)
        self._arrays_of, self._pass_steps = cache(self._new_arrays), cache(self._new_pass_steps)
        self._call_steps, self._script = cache(self._new_call_steps), lru_cache(_SCRIPTS_KEPT)(self._new_script)
        self._flat_steps, self._comparison = cache(self._new_flat_steps), cache(self._new_comparison)
        # In the task that runs: each chunk's first input, and the ends of each noted call.
        self._firsts = np.empty(-(-task_size // self._chunk_size), self._chunk.dtype)
        self._spans = np.empty((-(-task_size // CALL_SIZE), 2), self._chunk.dtype)
        self._stored: Consecutive | None = None  # The batch whose results the memory holds.
        self._even = EvenResults(self._results, self._capacity, self._chunk_size)
        self._tile_arrays: dict[str, NDArray[Any]] = {"first": np.zeros(1, u32.dtype), **self._even.offsets}
        self._even_lead = 1  # By how many the flat units that were even have lately outnumbered the others.

    @property
    def expects_even(self) -> bool:
        """Otherwise a flat stretch's results would be copied again."""
        return self._results.outputs == 1 and self._even_lead > 0

    def evaluate(self, batch: Consecutive, predecessor: Predecessor) -> list["ConsecutiveLanes"]:
        """The target runs once results are needed."""
        self.batch, self._predecessor, self._has_run = batch, predecessor, False
        self._tile_arrays["first"][0] = batch.first & 0xFFFFFFFF
        return [ConsecutiveLanes(self, place) for place in range(self._results.outputs)]

    def _chunks(self, start: int, stop: int) -> Iterator[tuple[int, int]]:
        return pairwise([*range(start, stop, self._chunk_size), stop])

    def _target_steps(self, start: int, stop: int, results: Columns, soon: Bits) -> list[Step]:
        first, steps = self._firsts[start % self.task_size // self._chunk_size :], []
        if self._noted_span is not None and not start % CALL_SIZE:
            steps.append(copying(self._spans[start % self.task_size // CALL_SIZE], self._noted_span))
        if counting := self._runner.counting_step(first, results, soon):
            return [*steps, counting]
        fill = self._counting.steps(np.array([[0, stop - start, 0]]), {"x0": self._chunk, "first": first})
        return [*steps, fill(0, 1), self._runner.step((self._chunk[: stop - start],), results)]

    def _new_call_steps(self, start: int, stop: int) -> list[Step]:
        results = self._results.of(start, stop)
        return self._target_steps(start, stop, results, results[0][_AHEAD:])

    def _new_scratch_steps(self, start: int, stop: int, soon: Bits | None = None) -> list[Step]:
        scratch = self._even.scratch[: stop - start]
        return self._target_steps(start, stop, (scratch,), scratch if soon is None else soon)

    def _new_flat_steps(self, start: int, kernel: Kernel) -> list[Step]:
        """For a chunk that one pass over offsets covers, at this position in any task."""
        kept = self._even.steps(start, kernel, self._firsts[start // self._chunk_size :])
        return self._new_scratch_steps(start, start + self._chunk_size) + kept

    def _stand_in_for_predecessor(self) -> None:
        if not self.batch.continues:
            self._results.set_predecessor(0, [each[0] ^ self._results.flipped for each in self._results.of(0, 1)])

    def _new_arrays(self, kernel: Kernel, *others: str) -> dict[str, NDArray[Any]]:
        """All that the kernel uses, but for the `others`. Each has room for any type.

        Each starts at another place in its page, or a tile's dozens of elements would compete for one set of the cache.
        """
        sizes = {name: size for name, size in kernel.item_sizes.items() if name not in others}
        length = max(self._capacity >> TILE_BITS, TABLE_SIZE)
        for name in sorted(sizes.keys() - self._tile_arrays.keys()):
            self._tile_arrays[name] = aligned(length, F64, offset=len(self._tile_arrays) * ALIGNMENT // 8)
        return {name: self._tile_arrays[name].view(f"u{size}") for name, size in sizes.items()}

    def _new_pass_steps(self, kernel: Kernel, place: int, unit: int, task: int) -> Callable[[int, int], Step]:
        """Gives the step for the units from a start to a stop."""
        previous, first = self._results.previous(place, start := task * self.task_size), start // unit
        results = {"r0": previous[1:], "previous r": previous}
        step = kernel.steps(_units(start, start + self.task_size, unit), self._arrays_of(kernel, *results) | results)
        return lambda start, stop: step(start - first, stop - first)

    def _steps_within(self, start: int, due: Sequence[Pass], place: int) -> list[Step]:
        """For passes within the task of `start`."""
        task = start // self.task_size
        return [self._pass_steps(kernel, place, unit, task)(first, last) for kernel, first, last, unit in due]

    def _new_script(self, start: int, stop: int, passes: tuple[Pass, ...], place: int, expects_even: bool) -> Script:
        """For one task."""
        steps = []
        for chunk in self._chunks(start, stop):
            due = _due(passes, *chunk)
            if expects_even and _is_flat(due, self._chunk_size):
                made, scored = self._flat_steps(chunk[0] % self.task_size, due[0].kernel), []
            else:
                made, scored = self._call_steps(*chunk), self._steps_within(start, due, place)
            steps += made + [Step(finish=self._stand_in_for_predecessor)] * (not chunk[0]) + scored
        return Script(steps)

    def _script_for(self, passes: Sequence[Pass], place: int, start: int, stop: int) -> Script:
        """Tasks that are flat throughout share the first one's."""
        due = _due(passes, start, stop)
        has_whole_chunks = not self.task_size % self._chunk_size and not self._chunk_size % UNIT
        if self.expects_even and has_whole_chunks and _is_flat(due, self.task_size):
            start, stop, due = (
                0,
                self.task_size,
                (Pass(due[0].kernel, 0, self.task_size // UNIT, UNIT),),
            )
        return self._script(start, stop, due, place, self.expects_even)

    def _new_comparison(self, start: int, stop: int, flipped: int) -> Script:
        """For one task. Only a chunk that differs is written, as memory is read in half the time. See `mirrors`."""
        kernel, steps = kernel_of(_comparing_program, flipped, registers=4), []
        arrays = self._arrays_of(kernel, "r0", "stored")
        for first, last in self._chunks(start, stop):
            row, new = first // self._chunk_size, self._even.scratch[: last - first]
            (stored,) = self._results.of(first, last)
            compare = kernel.steps(np.array([(0, last - first, row)]), arrays | {"r0": new, "stored": stored})(0, 1)
            store = partial(np.bitwise_xor, new, np.uint32(flipped), out=stored)
            steps += self._new_scratch_steps(first, last, stored)
            steps.append(compare._replace(alarms=arrays["differences"][row : row + 1], finish=store))
        return Script(steps)

    def _run(self, script_of: Callable[[int, int], Script], flipped: int = 0) -> None:
        batch, self._has_run, self._stored, self._results.flipped = self.batch, True, None, flipped
        self._even.begin_batch()
        for start in (edges := batch.edges.tolist())[not batch.continues : -1]:
            self._results.set_predecessor(start, self._predecessor((batch.first + start - 1,)))
        starts, call_ends = (
            batch.edges[:-1, None],
            np.arange(len(self._spans))[:, None] * CALL_SIZE + (0, CALL_SIZE - 1),
        )
        (firsts,) = batch.take(starts + np.arange(len(self._firsts)) * self._chunk_size)
        (spans,) = batch.take(np.minimum(starts[..., None] + call_ends, len(batch) - 1))
        for task, (start, stop) in enumerate(pairwise(edges)):
            script, self._firsts[:], self._spans[:] = script_of(start, stop), firsts[task], spans[task]
            self._even.begin_task(start)
            with self._recording((self._spans[0],), True):
                script.play()
        self._stored = None if flipped else batch

    def mirrors(self, earlier: Consecutive, flipped: int) -> bool | None:
        """See `Mirrorable`."""
        is_at_hand = self._stored == earlier and self._results.outputs == 1 and not self._even.has_gaps
        if self._has_run or not is_at_hand or len(earlier) % UNIT:
            return None
        _, before = self._results.take(0, starts := self.batch.edges[:-1])
        self._run(lambda start, stop: self._comparison(start, stop, flipped), flipped)
        self._stand_in_for_predecessor()
        differences = self.fetch("differences", np.uint32, -(-len(earlier) // self._chunk_size))
        return not differences.any() and np.array_equal(self._results.take(0, starts)[1], before ^ flipped)

    def complete(self, passes: Sequence[Pass] = (), place: int = 0) -> None:
        """Runs the target if it has not run, and the passes over one of its results."""
        if not self._has_run:
            self._run(partial(self._script_for, passes, place))
            if self._results.outputs == 1 and (flat := next((each for each in passes if each.unit == UNIT), None)):
                least, greatest = (self.fetch(name, np.uint32, flat.stop)[flat.start :] for name in OFFSETS)
                lead = max(self._even_lead, 0) + 2 * int(np.count_nonzero(least == greatest)) - len(least)
                self._even_lead = min(lead, self._capacity // UNIT - 1)
        elif passes:
            self._results.unflip(len(self.batch))
            self._even.restore(*np.array([(each.start * each.unit, each.stop * each.unit) for each in passes]).T)
            for start, stop in pairwise(self.batch.edges.tolist()):
                Script(self._steps_within(start, _due(passes, start, stop), place)).play()

    def over_tiles(self, kernel: Kernel, segments: Segments, rows: NDArray[np.float64]) -> NDArray[Any]:
        summary = kernel.empty_summary(len(segments))
        kernel.run(segments, self._arrays_of(kernel, "rows", "summary") | {"rows": rows, "summary": summary})
        return summary

    def fetch(self, name: str, dtype: DTypeLike, count: int) -> NDArray[Any]:
        return self._tile_arrays[name].view(dtype)[:count]

    def summarise(self, place: int, segments: Segments, of_lanes: Callable[[Lanes, Segments], Summary]) -> Summary:
        self.complete()
        self._even.restore(segments[:, 0], segments[:, 1])
        summary, shifts = np.empty((len(segments), len(COLUMN))), segments[:, :1].copy()
        for own, lanes, packed in self._packer.lots(self.batch, place, segments):
            summary[own] = of_lanes(lanes, packed)
            shifts[own] -= packed[:, :1]
        return moved(summary, shifts)

    def all_arguments(self) -> Columns:
        """Of a batch of one task."""
        self.batch.fill(arguments := (self._inputs[: len(self.batch)],))
        return arguments

    def all_results(self) -> Columns:
        """Likewise, for a target with watched signals. With its several results, none is left out as even."""
        self.complete()
        return self._results.of(0, len(self.batch))

    def take(self, place: int, indices: Indices) -> Lanes:
        self.complete()
        inner = indices[indices % UNIT > 0]  # A unit's first result, and the one before, are always there.
        self._even.restore(inner, inner + 1)
        batch, (results, previous_results) = self.batch, self._results.take(place, indices)
        (previous,) = batch.take(indices - 1 if batch.continues else np.maximum(indices - 1, 0))
        return Lanes(batch.take(indices), results, previous, previous_results)


@dataclass(frozen=True)
class ConsecutiveLanes:
    """One output of the batch that a `HostSweep` holds."""

    sweep: HostSweep
    place: int
    last_tier_only: bool = False
    segment_size, longest_segment, tiled_segment_size = Lanes.segment_size, Lanes.longest_segment, UNIT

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

    def mirrors(self, earlier: Consecutive, flipped: int) -> bool | None:
        return self.sweep.mirrors(earlier, flipped)

    def fetch(self, name: str, dtype: DTypeLike, count: int) -> NDArray[Any]:
        return self.sweep.fetch(name, dtype, count)
