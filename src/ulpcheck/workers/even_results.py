"""Keeps a flat stretch's results out of memory, since writing them there takes longer than a fast routine does."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ulpcheck.kernels.cpu.native import address_of
from ulpcheck.kernels.cpu.script import Step
from ulpcheck.numbers.arrays import Bits
from ulpcheck.numbers.formats import F32
from ulpcheck.scoring.lanes import Indices
from ulpcheck.scoring.tiles.flat import OFFSETS
from ulpcheck.workers.buffers import aligned

UNIT = 1 << 15  # The results that one pair of extreme offsets speaks for.
_KEEP = f"""
define void @keep(ptr %kept, ptr %made, ptr %least, ptr %greatest, ptr %is_missing) nounwind {{
  %low = load i32, ptr %least
  %high = load i32, ptr %greatest
  %is_even = icmp eq i32 %low, %high
  %mark = zext i1 %is_even to i8
  store i8 %mark, ptr %is_missing
  br i1 %is_even, label %ends, label %all
ends:
  %first = load i32, ptr %made
  store i32 %first, ptr %kept
  %made.last = getelementptr i32, ptr %made, i64 {UNIT - 1}
  %kept.last = getelementptr i32, ptr %kept, i64 {UNIT - 1}
  %last = load i32, ptr %made.last
  store i32 %last, ptr %kept.last
  ret void
all:
  call void @llvm.memcpy.p0.p0.i64(ptr %kept, ptr %made, i64 {4 * UNIT}, i1 false)
  ret void
}}
declare void @llvm.memcpy.p0.p0.i64(ptr, ptr, i64, i1)
"""


class EvenResults:
    """The target writes to `scratch`. A unit whose results are constant or count up by one leaves only its two ends."""

    def __init__(self, units: list[Bits], chunk_size: int) -> None:
        """`units` are the places of a batch's results."""
        self._units, self.scratch = units, aligned(chunk_size, F32)
        self._addresses = [unit.ctypes.data for unit in units]
        self._is_missing, self._counting = np.zeros(len(units), bool), np.arange(UNIT, dtype=np.uint32)

    def begin_batch(self) -> None:
        self._is_missing.fill(False)

    @property
    def has_gaps(self) -> bool:
        return bool(self._is_missing.any())

    def steps(self, units: range, offsets: Mapping[str, NDArray[Any]]) -> list[Step]:
        """For the units that `scratch` holds. They follow the pass that found the extreme offsets."""
        keep, arrays = address_of(_KEEP, "keep"), (self.scratch, *(offsets[name] for name in OFFSETS), self._is_missing)
        made, least, greatest, is_missing = (each.ctypes.data for each in arrays)
        return [
            Step(
                (keep, self._addresses[at], made + 4 * UNIT * place, least + 4 * at, greatest + 4 * at, is_missing + at)
            )
            for place, at in enumerate(units)
        ]

    def restore(self, starts: Indices, stops: Indices) -> None:
        """Writes out the units that these runs of results touch."""
        if not len(starts) or not self.has_gaps:
            return
        begun, ended = (np.bincount(at, minlength=len(self._units) + 1) for at in (starts // UNIT, -(-stops // UNIT)))
        for unit in np.flatnonzero(self._is_missing & ((begun - ended).cumsum()[:-1] > 0)).tolist():
            results, self._is_missing[unit] = self._units[unit], False
            results[:] = self._counting + results[0] if results[0] != results[-1] else results[0]
