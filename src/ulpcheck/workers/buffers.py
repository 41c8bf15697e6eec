"""The arrays that a target is called on."""

import mmap
from collections.abc import Sequence
from contextlib import suppress
from typing import TypeVar

import numpy as np
from numpy.typing import NDArray

from ulpcheck.inputs.base import MOST_STORED_TASKS
from ulpcheck.numbers.arrays import Bits, Columns, bits_dtype
from ulpcheck.numbers.formats import Format
from ulpcheck.workers.executor import available_cores

_Positions = TypeVar("_Positions", int, NDArray[np.int64])
ALIGNMENT = 64
MARGIN = 256  # Bytes on each side, so that a target that overruns by a vector harms nothing.
# With so many, a sweep is short enough for its page faults to show. With fewer, huge pages save little, and may cost
# more on a virtual machine, which gives whole free ones back to its host.
_MANY_CORES = 8


def aligned(length: int, format: Format, offset: int = 0, stride: int = 1) -> Bits:
    """An array that starts `offset` elements past a 64-byte boundary."""
    dtype = bits_dtype(format)
    raw = np.zeros((offset + length * stride) * dtype.itemsize + 2 * MARGIN + ALIGNMENT, np.uint8)
    start = MARGIN + -raw.ctypes.data % ALIGNMENT
    return raw[start : start + (offset + length * stride) * dtype.itemsize].view(dtype)[offset::stride]


def with_predecessor(length: int, format: Format) -> Bits:
    """An aligned array with one more element before it, for the lane before the first."""
    return aligned(length + 1, format, ALIGNMENT * 8 // format.storage_bits - 1)


def _sparse(length: int, dense: int, format: Format) -> Bits:
    """As `with_predecessor`. Past `dense` it has small pages. A flat stretch touches few, but every huge one."""
    dtype = bits_dtype(format)
    memory = mmap.mmap(-1, length * dtype.itemsize + 2 * MARGIN, mmap.MAP_PRIVATE)
    with suppress(AttributeError, OSError):  # The system has no huge pages.
        memory.madvise(mmap.MADV_NOHUGEPAGE)
        memory.madvise(mmap.MADV_HUGEPAGE, 0, dense * dtype.itemsize)
    return np.frombuffer(memory, dtype, length + 1, MARGIN - dtype.itemsize)


class TaskResults:
    """The results of some tasks of consecutive inputs. Positions count from the start of the first task.

    Each task's follow those of its own predecessor, which come from a separate call. So a gap lies between two tasks.
    """

    def __init__(self, formats: Sequence[Format], task_size: int, tasks: int) -> None:
        dense = task_size * min(tasks, MOST_STORED_TASKS) if available_cores() >= _MANY_CORES else 0
        self._buffers = [_sparse((task_size + ALIGNMENT) * tasks, dense, format) for format in formats]
        self.task_size, self.outputs = task_size, len(formats)
        self.flipped = 0  # The bits in which `previous` and `of` differ from the results. Only a lone output has any.

    def unflip(self, length: int) -> None:
        if self.flipped:
            self._buffers[0][: length + self._gaps(length - 1) + 1] ^= self.flipped
            self.flipped = 0

    def _gaps(self, positions: _Positions) -> _Positions:
        return positions // self.task_size * ALIGNMENT

    def previous(self, place: int, position: int) -> Bits:
        """An array in which each position of this one's task has the result before its own."""
        return self._buffers[place][self._gaps(position) :]

    def of(self, start: int, stop: int) -> Columns:
        """Within one task."""
        return tuple(self.previous(place, start)[start + 1 : stop + 1] for place in range(self.outputs))

    def set_predecessor(self, start: int, results: Sequence[int]) -> None:
        """Watched signals, which come last, have none."""
        for place, result in enumerate(results):
            self.previous(place, start)[start] = result ^ self.flipped

    def take(self, place: int, positions: NDArray[np.int64]) -> tuple[Bits, Bits]:
        """These results, and the one before each."""
        buffer, before = self._buffers[place], positions + self._gaps(positions)
        return buffer[1:][before] ^ self.flipped, buffer[before] ^ self.flipped
