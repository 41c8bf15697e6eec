"""Keeps a flat stretch's results out of memory, since writing them there takes longer than a fast routine does."""

from collections.abc import Mapping
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ulpcheck.kernels.cpu.kernel import address_in_memory
from ulpcheck.kernels.cpu.native import address_of
from ulpcheck.kernels.cpu.script import Step
from ulpcheck.numbers.arrays import Bits
from ulpcheck.numbers.formats import F32
from ulpcheck.scoring.lanes import Indices
from ulpcheck.scoring.tiles.flat import OFFSETS
from ulpcheck.workers.buffers import TaskResults, aligned

UNIT = 1 << 15  # The results that one pair of extreme offsets speaks for.
_KEEP = f"""
define void @keep(ptr %kept.all, ptr %made.all, ptr %least, ptr %greatest, ptr %is_missing, i64 %units) nounwind {{
entry:
  br label %unit
unit:
  %at = phi i64 [0, %entry], [%next, %done]
  %kept = getelementptr [{UNIT} x i32], ptr %kept.all, i64 %at
  %made = getelementptr [{UNIT} x i32], ptr %made.all, i64 %at
  %low.at = getelementptr i32, ptr %least, i64 %at
  %high.at = getelementptr i32, ptr %greatest, i64 %at
  %mark.at = getelementptr i8, ptr %is_missing, i64 %at
  %low = load i32, ptr %low.at
  %high = load i32, ptr %high.at
  %is_even = icmp eq i32 %low, %high
  %mark = zext i1 %is_even to i8
  store i8 %mark, ptr %mark.at
  br i1 %is_even, label %ends, label %all
ends:
  %first = load i32, ptr %made
  store i32 %first, ptr %kept
  %made.last = getelementptr i32, ptr %made, i64 {UNIT - 1}
  %kept.last = getelementptr i32, ptr %kept, i64 {UNIT - 1}
  %last = load i32, ptr %made.last
  store i32 %last, ptr %kept.last
  br label %done
all:
  call void @llvm.memcpy.p0.p0.i64(ptr %kept, ptr %made, i64 {4 * UNIT}, i1 false)
  br label %done
done:
  %next = add i64 %at, 1
  %has_more = icmp ult i64 %next, %units
  br i1 %has_more, label %unit, label %end
end:
  ret void
}}
declare void @llvm.memcpy.p0.p0.i64(ptr, ptr, i64, i1)
"""


@cache
def _keep() -> int:
    return address_of(_KEEP, "keep")


class EvenResults:
    """The target writes to `scratch`. A unit whose results are constant or count up by one leaves only its two ends."""

    def __init__(self, results: TaskResults, capacity: int, chunk_size: int) -> None:
        self._results, self.scratch = results, aligned(chunk_size, F32)
        self._is_missing, self._counting = np.zeros(capacity // UNIT, bool), np.arange(UNIT, dtype=np.uint32)

    def _place_of(self, unit: int) -> Bits:
        return self._results.of(unit * UNIT, (unit + 1) * UNIT)[0]

    def begin_batch(self) -> None:
        self._is_missing.fill(False)

    @property
    def has_gaps(self) -> bool:
        return bool(self._is_missing.any())

    def steps(self, units: range, offsets: Mapping[str, NDArray[Any]]) -> list[Step]:
        """For the units that `scratch` holds. They follow the pass that found the extreme offsets."""
        marks = (*(offsets[name] for name in OFFSETS), self._is_missing)
        arrays = self._place_of(units.start), self.scratch, *(each[units.start :] for each in marks)
        return [Step((_keep(), *map(address_in_memory, arrays), len(units)))]

    def restore(self, starts: Indices, stops: Indices) -> None:
        """Writes out the units that these runs of results touch."""
        if not len(starts) or not self.has_gaps:
            return
        begun, ended = (
            np.bincount(at, minlength=len(self._is_missing) + 1) for at in (starts // UNIT, -(-stops // UNIT))
        )
        for unit in np.flatnonzero(self._is_missing & ((begun - ended).cumsum()[:-1] > 0)).tolist():
            results, self._is_missing[unit] = self._place_of(unit), False
            results[:] = self._counting + results[0] if results[0] != results[-1] else results[0]
