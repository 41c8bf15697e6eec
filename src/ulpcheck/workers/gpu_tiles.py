"""Scores consecutive float32 inputs by tiles on a GPU: in the target's own kernel, where its source is at hand."""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, replace
from functools import cache, partial
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from ulpcheck.inputs.batch import Consecutive
from ulpcheck.kernels.cpu.kernel import Kernel, Segments
from ulpcheck.kernels.cuda import tiles
from ulpcheck.kernels.cuda.driver import Buffer, Gpu
from ulpcheck.kernels.cuda.launch import kernels_on, own_code_for
from ulpcheck.kernels.cuda.segments import READ_AHEAD, SEGMENT_SIZE
from ulpcheck.kernels.program import Program
from ulpcheck.scoring.lanes import Indices, Lanes, Summary
from ulpcheck.scoring.summary import merged
from ulpcheck.scoring.tiles.programs import TABLE_SIZE
from ulpcheck.scoring.tiles.scorer import Pass
from ulpcheck.screens.tiles.model import TILE, TILE_BITS
from ulpcheck.targets.cuda.base import DeviceRunner
from ulpcheck.workers.gpu_batches import DeviceLanes, DeviceSweep

_ARRAY_BYTES = 8 * TABLE_SIZE + READ_AHEAD  # Has room for any type, in the largest batch.
_ARRAYS_A_BUFFER = 64  # Each allocation takes long.
_RESULT_BYTES = 4
_BLOCKS_WANTED = 256  # Fewer leave the GPU waiting on each block's own length.
_GAP_WORTH_A_LAUNCH = 1 << 24  # In inputs. A launch takes as long as its slowest thread, however few tiles it has.
FIRST = {"first": "first"}


def _bridged(passes: Sequence[Pass]) -> list[Pass]:
    """Joins neighbouring passes of one kernel. What it finds between them is never read."""
    joined: list[Pass] = []
    for each in passes:
        if (
            joined
            and joined[-1].kernel is each.kernel
            and each.start - joined[-1].stop < _GAP_WORTH_A_LAUNCH // each.unit
        ):
            each = each._replace(start=joined.pop().start)
        joined.append(each)
    return joined


class TileMemory:
    """The arrays in which the programs for tiles hand on what they find, and the kernels loaded for one target."""

    def __init__(self, runner: DeviceRunner) -> None:
        self.runner, self._buffers = runner, list[Buffer]()
        self._addresses: dict[str, int] = {}
        self.reading, self.fused = cache(self._reading), cache(self._fused)

    def address(self, name: str) -> int:
        if name not in self._addresses:
            if not (place := len(self._addresses) % _ARRAYS_A_BUFFER):
                self._buffers.append(Buffer(self.runner.device))
            self._addresses[name] = self._buffers[-1].reserve(_ARRAYS_A_BUFFER * _ARRAY_BYTES) + place * _ARRAY_BYTES
        return self._addresses[name]

    def _reading(self, kernel: Kernel, unit: int) -> Any:
        def write(program: Program) -> str:
            return "".join(tiles.to_tile_kernel(program, None, unit))

        device, entry = self.runner.device, tiles.entry_for(unit)
        return device.load(own_code_for(kernel, entry, write, device.architecture), entry)[0]

    def _fused(self, kernel: Kernel, unit: int) -> Any:
        """None if the target cannot be compiled into it."""
        return self.runner.fused_with(kernel.recipe, partial(tiles.to_tile_kernel, length=unit), tiles.entry_for(unit))


class _Run:
    """One batch, on which the target may be yet to run."""

    def __init__(
        self, memory: TileMemory, batch: Consecutive, calling: Callable[[], AbstractContextManager[None]] | None
    ) -> None:
        self.memory, self.batch, self._calling = memory, batch, calling
        self.device: Gpu = memory.runner.device

    def _launch(self, code: Any, each: Pass, results: int) -> None:
        kernel, start, stop, unit = each
        arrays = (self.memory.address(name) for name in kernel.item_sizes if name not in tiles.GIVEN)
        arguments = start, stop, self.batch.first, self.batch.continues, results, *arrays, *kernel.parameters
        self.device.launch(code, tiles.blocks_for(unit, stop - start), tiles.THREADS, *arguments)

    def _make(self, start: int, stop: int, results: int) -> None:
        if start < stop:
            self.memory.runner.launch_from(self.batch.first + start, stop - start, [results + start * _RESULT_BYTES])

    def complete(self, passes: Sequence[Pass], results: int) -> None:
        """Runs the target if it has not run, and the passes over the results at this address."""
        if calling := self._calling:
            self._calling, made = None, 0
            fused = {each: code for each in passes if (code := self.memory.fused(each.kernel, each.unit))}
            with calling():
                for each, code in fused.items():
                    self._make(made, each.start * each.unit, results)
                    self._launch(code, each, results)
                    made = each.stop * each.unit
                self._make(made, len(self.batch), results)
                self.device.wait()
            if not self.batch.continues:
                self.device.copy(results - _RESULT_BYTES, results, _RESULT_BYTES)
            passes = [each for each in passes if each not in fused]
        for each in passes:
            self._launch(self.memory.reading(each.kernel, each.unit), each, results)


@dataclass(frozen=True)
class DeviceTiles:
    """One output of a batch."""

    run: _Run
    lanes: DeviceLanes
    segment_size = longest_segment = SEGMENT_SIZE
    tiled_segment_size = 1 << 16

    def summarise(self, kernel: Kernel, segments: Segments, rows: NDArray[np.float64]) -> Summary:
        self.within_tiles(())
        starts, stops, parts = segments.T
        size = min(max(int((stops - starts).sum()) // _BLOCKS_WANTED & -TILE, TILE), SEGMENT_SIZE)  # A block's share.
        counts = -((starts - stops) // size)
        firsts, owners = np.cumsum(counts) - counts, np.repeat(np.arange(len(counts)), counts)
        begins = starts[owners] + (np.arange(len(owners)) - firsts[owners]) * size
        blocks = np.stack([begins, np.minimum(begins + size, stops[owners]), parts[owners]], axis=1)
        summary = self.lanes.summarise(kernel, blocks, rows)
        return merged(summary, firsts) if len(blocks) > len(segments) else summary

    def by_last_tier(self) -> "DeviceTiles":
        return replace(self, lanes=self.lanes.by_last_tier())

    def take(self, indices: Indices) -> Lanes:
        self.within_tiles(())
        return self.lanes.take(indices)

    def over_tiles(self, kernel: Kernel, segments: Segments, rows: NDArray[np.float64]) -> NDArray[Any]:
        names = kernel.item_sizes.keys() - {"first", "rows", "summary"}
        arrays = {name: self.run.memory.address(name) for name in sorted(names)}
        return kernels_on(self.run.device).summarise(kernel, segments, rows, arrays, FIRST, self.run.batch.first)

    def within_tiles(self, passes: Sequence[Pass]) -> None:
        self.run.complete(_bridged(passes), self.lanes.results)

    def fetch(self, name: str, dtype: DTypeLike, count: int) -> NDArray[Any]:
        self.run.device.download(self.run.memory.address(name), fetched := np.empty(count, dtype))
        return fetched


class TiledSweep:
    def __init__(self, runner: DeviceRunner, sweep: DeviceSweep) -> None:
        self._memory, self._sweep, self._fuses = TileMemory(runner), sweep, runner.can_fuse

    def evaluate(self, batch: Consecutive, predecessor: tuple[int, ...] | None) -> list[DeviceTiles]:
        """As `DeviceSweep.evaluate`. A target that can share a kernel runs only once its results are needed."""
        assert len(batch) >> TILE_BITS <= TABLE_SIZE
        run = _Run(self._memory, batch, partial(self._sweep.calling, batch) if self._fuses else None)
        return [DeviceTiles(run, lanes) for lanes in self._sweep.evaluate(batch, predecessor, launch=not self._fuses)]
