"""Runs a batch on a GPU and leaves it there. Only summaries, and the few lanes that need a closer look, come back."""

from contextlib import AbstractContextManager
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from ulpcheck.inputs.base import spread
from ulpcheck.inputs.batch import Batch, Consecutive, Listed
from ulpcheck.kernels.cpu.kernel import Kernel, Segments
from ulpcheck.kernels.cuda.columns import DeviceColumn, GpuColumns, columns_on
from ulpcheck.kernels.cuda.launch import kernels_on
from ulpcheck.kernels.cuda.segments import SEGMENT_SIZE
from ulpcheck.numbers.arrays import Bits, bits_dtype, picked
from ulpcheck.numbers.formats import Format
from ulpcheck.scoring.lanes import NO_DETAIL, Indices, Lanes, Summary
from ulpcheck.scoring.summary import COLUMN, COUNTS
from ulpcheck.support.errors import InternalError
from ulpcheck.targets.cuda.base import DeviceRunner
from ulpcheck.workers.last_call import CALL_SIZE, Recording

_AUDITED_SEGMENTS = 2  # For each evaluator in each batch.
WITHOUT_DETAIL = dict.fromkeys(NO_DETAIL, "0")
# Consecutive arguments are computed from the lane's index. A first lane with no predecessor is given its own result as
# the previous one, so its previous argument does not matter.
COUNTED = WITHOUT_DETAIL | {"x0": "first + at", "previous x": "first + at - 1"}


def _size(format: Format) -> int:
    return format.storage_bits // 8


@dataclass(frozen=True)
class DeviceLanes:
    """One output of a batch. Consecutive arguments are never stored: a kernel works each out from its index."""

    runner: DeviceRunner
    batch: Batch
    arguments: list[int]  # Addresses.
    results: int
    previous: int  # Each lane's previous result.
    format: Format  # Of the results.
    last_tier_only: bool = False
    detail: tuple[DeviceColumn, ...] = ()  # Where the last tier stores error codes and flags, if anywhere.
    segment_size = longest_segment = SEGMENT_SIZE

    @property
    def processor(self) -> GpuColumns:
        return columns_on(self.runner.device)

    def summarise(self, kernel: Kernel, segments: Segments, rows: NDArray[np.float64]) -> Summary:
        target = self.runner.target
        arrays = {f"x{place}": address for place, address in enumerate(self.arguments)}
        arrays |= {"r0": self.results, "previous r": self.previous}
        if isinstance(self.batch, Consecutive):
            known, first = COUNTED, self.batch.first
        else:
            known, first = WITHOUT_DETAIL, 0
            arrays["previous x"] = self.arguments[0] - _size(target.arguments[0])
        known = known | {"detail": str(int(self.last_tier_only))}
        if self.detail:
            arrays |= {"error_code": self.detail[0].address, "flags": self.detail[1].address}
            known = {name: value for name, value in known.items() if name not in ("error_code", "flags")}
        summary = kernels_on(self.runner.device).summarise(kernel, segments, rows, arrays, known, first)
        for audited in spread(_AUDITED_SEGMENTS, len(segments), first).tolist():
            self._audit(kernel, segments[audited].tolist(), rows, summary[audited])
        return summary

    def _audit(self, kernel: Kernel, segment: list[int], rows: NDArray[np.float64], claimed: Summary) -> None:
        """Scores a segment again on the CPU, since GPUs and their compilers differ in corner cases."""
        start, stop, row = segment
        lanes = self.take(np.arange(start, stop))
        (due,) = lanes.summarise(kernel, np.array([[0, stop - start, row]]), rows)
        decided = not due[COLUMN["undecided"]] and not claimed[COLUMN["undecided"]]
        if decided and (due != claimed)[: len(COUNTS)].any():
            where = self.runner.target.signature.describe(lanes.case(0)[0])
            raise InternalError(
                f"the GPU and the CPU scored the results from input {where} differently; please report this"
            )

    def by_last_tier(self) -> "DeviceLanes":
        return replace(self, last_tier_only=True)

    def in_detail(self) -> tuple["DeviceLanes", DeviceColumn, DeviceColumn]:
        """The same, with the columns to which summarising stores each lane's error code and flags."""
        error_code, flags = (self.processor.empty(len(self.batch), np.uint32) for _ in range(2))
        return replace(self, last_tier_only=True, detail=(error_code, flags)), error_code, flags

    def take(self, indices: Indices) -> Lanes:
        batch, kernels = self.batch, kernels_on(self.runner.device)
        arrays = [(address, bits_dtype(self.format)) for address in (self.results, self.previous)]
        if isinstance(batch, Listed) and batch.processor is self.processor:
            arrays += [(each.address, each.dtype) for each in batch.arguments]
            address, dtype = arrays[2]
            results, previous, *arguments, before = kernels.gather(
                [*arrays, (address - dtype.itemsize, dtype)], indices
            )
            return Lanes(tuple(arguments), results, before, previous)
        results, previous = kernels.gather(arrays, indices)
        (before, *_) = batch.take(indices - 1 if batch.continues else np.maximum(indices - 1, 0))
        return Lanes(batch.take(indices), results, before, previous)

    def download(self, results: Bits) -> None:
        self.runner.device.download(self.results, results)


class DeviceSweep:
    def __init__(self, runner: DeviceRunner, recording: Recording) -> None:
        self._runner, self._device, self._target, self._recording = runner, runner.device, runner.target, recording
        self.processor = columns_on(runner.device)
        self.notes_all = False  # Whether inputs that were drawn on the GPU are fetched and noted too, which is slow.
        self._held: list[DeviceColumn] = []  # Those of the last batch.

    def _new(self, count: int, format: Format) -> DeviceColumn:
        self._held.append(self.processor.empty(count, bits_dtype(format)))
        return self._held[-1]

    def calling(self, batch: Consecutive) -> AbstractContextManager[None]:
        return self._recording(batch.take(np.array([0, len(batch) - 1])), True)

    def evaluate(self, batch: Batch, predecessor: tuple[int, ...] | None, launch: bool = True) -> list[DeviceLanes]:
        """`predecessor` has the results for the input before the batch. The next call overwrites the lanes.

        Without `launch`, the results of consecutive inputs only get their place.
        """
        device, count, self._held = self._device, len(batch), []
        device.make_current()
        outputs = [self._new(count, format) for format in self._target.results]
        results, arguments = [column.address for column in outputs], []
        if isinstance(batch, Consecutive):
            if launch:
                with self.calling(batch):
                    self._runner.launch_from(batch.first, count, results)
                    device.wait()
        else:
            arguments = self._run_listed(batch, outputs)
        lanes = []
        for place, (column, format) in enumerate(zip(outputs, self._target.results, strict=True)):
            previous = column.address - column.itemsize
            if predecessor is None:
                device.copy(previous, column.address, column.itemsize)
            else:
                device.upload(previous, np.array([predecessor[place]], column.dtype))
            if isinstance(batch, Listed) and len(batch.seams) and len(arguments) == 1:
                # The first lane of a task has no predecessor.
                patched, seams = self._new(count, format), batch.seams[batch.seams < count]
                device.copy(patched.address, previous, count * column.itemsize)
                patched[seams], previous = column[seams], patched.address
            lanes.append(DeviceLanes(self._runner, batch, arguments, column.address, previous, format))
        return lanes

    def _run_listed(self, batch: Batch, outputs: list[DeviceColumn]) -> list[int]:
        """Returns the addresses of the arguments."""
        drawn = batch.arguments if isinstance(batch, Listed) and batch.processor is self.processor else ()
        noted = () if drawn and not self.notes_all else batch.columns()
        inputs = list(drawn or map(self.processor.column, noted))
        self._held += inputs
        self._device.copy(inputs[0].address - inputs[0].itemsize, inputs[0].address, inputs[0].itemsize)
        for start in range(0, len(batch), step := CALL_SIZE if noted else len(batch)):
            addresses = ([column.address + start * column.itemsize for column in side] for side in (inputs, outputs))
            with self._recording(picked(noted, slice(start, start + step)), False):
                self._runner.launch(min(step, len(batch) - start), *addresses)
                self._device.wait()
        return [column.address for column in inputs]
