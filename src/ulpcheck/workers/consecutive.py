"""Runs consecutive inputs on the host, a chunk at a time, so that each is made, run and scored within the cache."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cache, partial
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from ulpcheck.inputs.batch import Consecutive
from ulpcheck.kernels.cpu.kernel import Kernel, Segments, kernel_of
from ulpcheck.kernels.graph import Type, u32
from ulpcheck.kernels.program import Program, trace
from ulpcheck.numbers.arrays import Columns, bits_dtype
from ulpcheck.numbers.signature import Signature
from ulpcheck.scoring.lanes import Indices, Lanes, Summary
from ulpcheck.scoring.tiles.programs import TABLE_SIZE
from ulpcheck.scoring.tiles.scorer import Pass
from ulpcheck.screens.tiles.model import TILE_BITS
from ulpcheck.workers.buffers import aligned, with_predecessor

_CHUNK = 1 << 18  # No more than `CALL_SIZE`.
Binder = Callable[[Columns, Columns], Callable[[], None]]  # As `Runner.bound`.


def _counting_program(bits: int) -> Program:
    def body(program: Program) -> None:
        type = Type("u", bits)
        program.store("x0", program.scalar("first", type) + type(program.index))

    return trace(body)


class HostSweep:
    """The memory for batches of up to `capacity` inputs, and the one that it now holds."""

    def __init__(self, signature: Signature, capacity: int, bind: Binder) -> None:
        (format,), self.capacity, self._bind = signature.arguments, capacity, bind
        # The inputs are written only where needed.
        self._inputs, *self.results = (with_predecessor(capacity, each) for each in signature.formats)
        self._chunk, self._first = aligned(_CHUNK, format), np.zeros(1, bits_dtype(format))
        self._counting = kernel_of(_counting_program, format.storage_bits)
        self._whole_chunk = np.array([[0, _CHUNK, 0]])
        fill = self._counting.bound({"x0": self._chunk, "first": self._first})
        self._fill_chunk = partial(fill, self._whole_chunk.ctypes.data, 1)
        self._tile_arrays: dict[str, NDArray[Any]] = {"first": np.zeros(1, u32.dtype)}
        self._call_for, self._pass_for = cache(self._new_call), cache(self._new_pass)
        self._arrays_of = cache(self._new_arrays)
        self._predecessor: Callable[[], Sequence[int]] | None = None
        self._has_run = True

    def evaluate(self, batch: Consecutive, predecessor: Callable[[], Sequence[int]] | None) -> list["ConsecutiveLanes"]:
        """`predecessor` gives the results for the input before the batch. The target runs once results are needed."""
        self.batch, self._predecessor, self._has_run = batch, predecessor, False
        self._tile_arrays["first"][0] = batch.first & 0xFFFFFFFF
        return [ConsecutiveLanes(self, place) for place in range(len(self.results))]

    def _new_call(self, start: int, stop: int) -> Callable[[], None]:
        return self._bind((self._chunk[: stop - start],), tuple(each[1 + start : 1 + stop] for each in self.results))

    def _new_arrays(self, kernel: Kernel, *others: str) -> dict[str, NDArray[Any]]:
        """All that the kernel uses, but for the `others`. Each has room for any type."""
        sizes = {name: size for name, size in kernel.item_sizes.items() if name not in others}
        for name in sizes.keys() - self._tile_arrays.keys():
            self._tile_arrays[name] = np.zeros(max(self.capacity >> TILE_BITS, TABLE_SIZE), np.uint64)
        return {name: self._tile_arrays[name].view(f"u{size}") for name, size in sizes.items()}

    def _new_pass(self, kernel: Kernel, place: int, unit: int) -> Callable[[int, int], None]:
        """It takes the first unit, and the one after the last."""
        results, rows = {"r0": self.results[place][1:], "previous r": self.results[place]}, self.capacity // unit
        segments = np.arange(rows)[:, None] * (unit, unit, 1) + (0, unit, 0)
        run, address = kernel.bound(self._arrays_of(kernel, *results) | results), segments.ctypes.data
        return lambda start, stop: run(address + start * segments.strides[0], stop - start)

    def _call(self, start: int, stop: int) -> None:
        self._first[0] = self.batch.first + start
        self._fill_chunk()
        self._call_for(start, stop)()
        if not start:
            before = self._predecessor() if self._predecessor else [each[1] for each in self.results]
            for buffer, result in zip(self.results, before, strict=True):
                buffer[0] = result

    def complete(self, passes: Sequence[Pass] = (), place: int = 0) -> None:
        """Runs the target if it has not run, and the passes over one of its results."""
        pending = [(self._pass_for(each.kernel, place, each.unit), *each[1:]) for each in reversed(passes)]
        length, has_run, self._has_run = len(self.batch), self._has_run, True
        for start in range(0, length, step := length if has_run else _CHUNK):
            if not has_run:
                self._call(start, min(start + step, length))
            while pending and pending[-1][1] < (ready := (start + step) // pending[-1][3]):
                run, first, stop, unit = pending.pop()
                run(first, min(stop, ready))
                if stop > ready:
                    pending.append((run, ready, stop, unit))

    def over_tiles(self, kernel: Kernel, segments: Segments, rows: NDArray[np.float64]) -> NDArray[Any]:
        summary = kernel.empty_summary(len(segments))
        kernel.run(segments, self._arrays_of(kernel, "rows", "summary") | {"rows": rows, "summary": summary})
        return summary

    def fetch(self, name: str, dtype: DTypeLike, count: int) -> NDArray[Any]:
        return self._tile_arrays[name].view(dtype)[:count]

    def lanes(self, place: int, segments: Segments) -> Lanes:
        """Only the lanes of these segments have their arguments."""
        self.complete()
        batch, inputs, results = self.batch, self._inputs, self.results[place]
        self._first[0] = batch.first - 1 & np.iinfo(self._first.dtype).max
        self._counting.run(np.add(segments, (0, 1, 0)), {"x0": inputs, "first": self._first})
        inputs[0] = batch.first - batch.continues
        return Lanes(
            (inputs[1 : len(batch) + 1],), results[1 : len(batch) + 1], inputs[: len(batch)], results[: len(batch)]
        )

    def take(self, place: int, indices: Indices) -> Lanes:
        self.complete()
        batch, results = self.batch, self.results[place]
        (previous,) = batch.take(indices - 1 if batch.continues else np.maximum(indices - 1, 0))
        return Lanes(batch.take(indices), results[1:][indices], previous, results[indices])


@dataclass(frozen=True)
class ConsecutiveLanes:
    """One output of the batch that a `HostSweep` holds."""

    sweep: HostSweep
    place: int
    last_tier_only: bool = False
    segment_size, longest_segment, tiled_segment_size = Lanes.segment_size, Lanes.longest_segment, 1 << 15

    def summarise(self, kernel: Kernel, segments: Segments, rows: NDArray[np.float64]) -> Summary:
        lanes = self.sweep.lanes(self.place, segments)
        return (lanes.by_last_tier() if self.last_tier_only else lanes).summarise(kernel, segments, rows)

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
