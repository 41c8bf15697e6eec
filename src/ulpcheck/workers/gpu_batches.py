"""Runs a batch on a GPU and leaves it there. Only summaries, and the few lanes that need a closer look, come back."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from ulpcheck.inputs.base import spread
from ulpcheck.inputs.batch import Batch, Consecutive
from ulpcheck.kernels.cpu.kernel import Kernel, Segments
from ulpcheck.kernels.cuda.driver import Buffer
from ulpcheck.kernels.cuda.launch import kernels_on
from ulpcheck.kernels.cuda.segments import READ_AHEAD, SEGMENT_SIZE
from ulpcheck.numbers.arrays import Bits, Columns, bits_dtype
from ulpcheck.numbers.formats import Format
from ulpcheck.scoring.lanes import NO_DETAIL, Indices, Lanes, Summary
from ulpcheck.scoring.summary import COLUMN, COUNTS
from ulpcheck.support.errors import InternalError
from ulpcheck.targets.cuda.base import DeviceRunner
from ulpcheck.workers.last_call import CALL_SIZE

_AUDITED_SEGMENTS = 2  # For each evaluator in each batch.
_MARGIN = 256  # Before each array: keeps it aligned, and its last element holds the first lane's predecessor.
WITHOUT_DETAIL = dict.fromkeys(NO_DETAIL, "0")
# Consecutive arguments are computed from the lane's index. A first lane with no predecessor is given its own result as
# the previous one, so its previous argument does not matter.
COUNTED = WITHOUT_DETAIL | {"x0": "first + at", "previous x": "first + at - 1"}
# Notes the arguments of a call, or with `span` the first and last of consecutive ones.
Recording = Callable[[Columns, bool], AbstractContextManager[None]]


def _size(format: Format) -> int:
    return format.storage_bits // 8


@dataclass(frozen=True)
class DeviceLanes:
    """One output of a batch. Consecutive arguments are never stored: a kernel works each out from its index."""

    runner: DeviceRunner
    batch: Batch
    arguments: list[int]  # Addresses.
    results: int
    format: Format  # Of the results.
    last_tier_only: bool = False
    segment_size = longest_segment = SEGMENT_SIZE

    def summarise(self, kernel: Kernel, segments: Segments, rows: NDArray[np.float64]) -> Summary:
        target = self.runner.target
        arrays = {f"x{place}": address for place, address in enumerate(self.arguments)}
        arrays |= {"r0": self.results, "previous r": self.results - _size(self.format)}
        if isinstance(self.batch, Consecutive):
            known, first = COUNTED, self.batch.first
        else:
            known, first = WITHOUT_DETAIL, 0
            arrays["previous x"] = self.arguments[0] - _size(target.arguments[0])
        known = known | {"detail": str(int(self.last_tier_only))}
        summary = kernels_on(self.runner.device).summarise(kernel, segments, rows, arrays, known, first)
        for audited in spread(_AUDITED_SEGMENTS, len(segments), first).tolist():
            self._audit(kernel, segments[audited].tolist(), rows, summary[audited])
        return summary

    def _audit(self, kernel: Kernel, segment: list[int], rows: NDArray[np.float64], claimed: Summary) -> None:
        """Scores a segment again on the CPU, since GPUs and their compilers differ in corner cases."""
        start, stop, row = segment
        lanes = self._between(start, stop)
        (due,) = lanes.summarise(kernel, np.array([[0, stop - start, row]]), rows)
        decided = not due[COLUMN["undecided"]] and not claimed[COLUMN["undecided"]]
        if decided and (due != claimed)[: len(COUNTS)].any():
            where = self.runner.target.signature.describe(lanes.case(0)[0])
            raise InternalError(
                f"the GPU and the CPU scored the results from input {where} differently; please report this"
            )

    def _between(self, start: int, stop: int) -> Lanes:
        results = np.empty(stop - start + 1, bits_dtype(self.format))
        self.runner.device.download(self.results + (start - 1) * results.itemsize, results)
        return self._lanes(np.arange(start, stop), results[1:], results[:-1])

    def _lanes(self, indices: Indices, results: Bits, previous: Bits) -> Lanes:
        before = indices - 1 if self.batch.continues else np.maximum(indices - 1, 0)
        return Lanes(self.batch.take(indices), results, self.batch.take(before)[0], previous)

    def by_last_tier(self) -> "DeviceLanes":
        return replace(self, last_tier_only=True)

    def take(self, indices: Indices) -> Lanes:
        if len(indices) and (np.diff(indices) == 1).all():
            return self._between(int(indices[0]), int(indices[-1]) + 1)
        with_previous = np.concatenate((indices, indices - 1))
        gathered = kernels_on(self.runner.device).gather(self.results, bits_dtype(self.format), with_previous)
        return self._lanes(indices, *np.split(gathered, 2))

    def download(self, results: Bits) -> None:
        self.runner.device.download(self.results, results)


class DeviceSweep:
    def __init__(self, runner: DeviceRunner, recording: Recording) -> None:
        self._runner, self._device, self._target, self._recording = runner, runner.device, runner.target, recording
        self._arguments, self._results = (
            [(Buffer(runner.device), _size(format)) for format in formats]
            for formats in (self._target.arguments, self._target.results)
        )

    def calling(self, batch: Consecutive) -> AbstractContextManager[None]:
        return self._recording(batch.take(np.array([0, len(batch) - 1])), True)

    def evaluate(self, batch: Batch, predecessor: tuple[int, ...] | None, launch: bool = True) -> list[DeviceLanes]:
        """`predecessor` has the results for the input before the batch. The next call overwrites the lanes.

        Without `launch`, the results of consecutive inputs only get their place.
        """
        device, count = self._device, len(batch)
        device.make_current()
        results = [buffer.reserve(_MARGIN + count * size + READ_AHEAD) + _MARGIN for buffer, size in self._results]
        arguments = []
        if isinstance(batch, Consecutive) and launch:
            with self.calling(batch):
                self._runner.launch_from(batch.first, count, results)
                device.wait()
        elif launch:
            arguments = [
                buffer.reserve(_MARGIN + count * size + READ_AHEAD) + _MARGIN for buffer, size in self._arguments
            ]
            self._run_listed(batch.columns(), arguments, results)
        outputs = list(zip(results, self._target.results, strict=True))
        for place, (address, format) in enumerate(outputs):
            if predecessor is None:
                device.copy(address - _size(format), address, _size(format))
            else:
                device.upload(address - _size(format), np.array([predecessor[place]], bits_dtype(format)))
        return [DeviceLanes(self._runner, batch, arguments, address, format) for address, format in outputs]

    def _run_listed(self, columns: Columns, arguments: list[int], results: list[int]) -> None:
        for address, column in zip(arguments, columns, strict=True):
            self._device.upload(address, column)
        self._device.upload(arguments[0] - columns[0].itemsize, columns[0][:1])
        for start in range(0, len(columns[0]), CALL_SIZE):
            part = tuple(column[start : start + CALL_SIZE] for column in columns)
            inputs, outputs = (
                [address + start * size for address, (_, size) in zip(addresses, buffers, strict=True)]
                for addresses, buffers in ((arguments, self._arguments), (results, self._results))
            )
            with self._recording(part, False):
                self._runner.launch(len(part[0]), inputs, outputs)
                self._device.wait()
