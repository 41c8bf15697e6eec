"""Keeps a flat stretch's results out of memory, since writing them there takes longer than a fast routine does."""

from functools import cache

import numpy as np

from ulpcheck.kernels.cpu.kernel import Kernel, address_in_memory
from ulpcheck.kernels.cpu.native import address_of
from ulpcheck.kernels.cpu.script import Step
from ulpcheck.numbers.arrays import Bits
from ulpcheck.numbers.formats import F32
from ulpcheck.scoring.lanes import Indices
from ulpcheck.scoring.tiles.flat import OFFSETS
from ulpcheck.workers.buffers import TaskResults, aligned

UNIT = 1 << 15  # The results that one pair of extreme offsets speaks for.
_KEEP = f"""
define void @keep(ptr %made.all, ptr %offsets, ptr %places, i64 %start, i64 %units) nounwind {{
entry:
  %all.places = load [4 x ptr], ptr %places
  %kept.all = extractvalue [4 x ptr] %all.places, 0
  %least = extractvalue [4 x ptr] %all.places, 1
  %greatest = extractvalue [4 x ptr] %all.places, 2
  %is_missing = extractvalue [4 x ptr] %all.places, 3
  %greatest.made = getelementptr i32, ptr %offsets, i64 %units
  br label %unit
unit:
  %at = phi i64 [0, %entry], [%next, %done]
  %row = add i64 %start, %at
  %kept = getelementptr [{UNIT} x i32], ptr %kept.all, i64 %row
  %made = getelementptr [{UNIT} x i32], ptr %made.all, i64 %at
  %low.made = getelementptr i32, ptr %offsets, i64 %at
  %high.made = getelementptr i32, ptr %greatest.made, i64 %at
  %low.at = getelementptr i32, ptr %least, i64 %row
  %high.at = getelementptr i32, ptr %greatest, i64 %row
  %mark.at = getelementptr i8, ptr %is_missing, i64 %row
  %low = load i32, ptr %low.made
  %high = load i32, ptr %high.made
  store i32 %low, ptr %low.at
  store i32 %high, ptr %high.at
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
        self.offsets = {name: np.zeros(capacity // UNIT, np.uint32) for name in OFFSETS}  # For each unit of a batch.
        self._new_offsets = np.zeros((len(OFFSETS), chunk_size // UNIT), np.uint32)
        self._places = np.zeros(4, np.uint64)  # Where the task's results, offsets and marks go.
        self._places_of = cache(self._new_places)

    def _place_of(self, unit: int) -> Bits:
        return self._results.of(unit * UNIT, (unit + 1) * UNIT)[0]

    def begin_batch(self) -> None:
        self._is_missing.fill(False)

    def _new_places(self, unit: int) -> list[int]:
        marks = (each[unit:] for each in (*self.offsets.values(), self._is_missing))
        return list(map(address_in_memory, (self._place_of(unit), *marks)))

    def begin_task(self, start: int) -> None:
        self._places[:] = self._places_of(start // UNIT)

    @property
    def has_gaps(self) -> bool:
        return bool(self._is_missing.any())

    def steps(self, start: int, kernel: Kernel, first: Bits) -> list[Step]:
        """For a full `scratch`, from this position in whichever task has begun. `kernel` finds the extreme offsets."""
        units = np.arange(self._new_offsets.shape[1])[:, None] * (UNIT, UNIT, 1) + (0, UNIT, 0)
        arrays = dict(zip(OFFSETS, self._new_offsets, strict=True)) | {"r0": self.scratch, "first": first}
        addresses = map(address_in_memory, (self.scratch, self._new_offsets, self._places))
        return [kernel.steps(units, arrays)(0, len(units)), Step((_keep(), *addresses, start // UNIT, len(units)))]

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
