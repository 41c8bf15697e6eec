"""The regions by which error is reported: binades, or for two arguments a grid of 32 by 32."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ulpcheck.inputs.batch import Batch, Block
from ulpcheck.numbers.arrays import Bits, Columns, bits_dtype
from ulpcheck.numbers.formats import FloatFormat, Format

_GRID_BITS = 5


@dataclass(frozen=True)
class Regions:
    format: Format
    arity: int

    @cached_property
    def _shift(self) -> int:
        if self.arity == 1 and isinstance(self.format, FloatFormat):
            return self.format.mantissa_bits
        return max(self.format.width - _GRID_BITS, 0)

    @cached_property
    def firsts(self) -> Bits:
        count = 1 << (self.format.width - self._shift)
        return (np.arange(count, dtype=np.uint64) << np.uint64(self._shift)).astype(bits_dtype(self.format))

    def of(self, arguments: Columns) -> NDArray[Any]:
        ids = (arguments[0] >> self._shift).astype(np.int16)
        return ids if self.arity == 1 else ids << _GRID_BITS | (arguments[1] >> self._shift).astype(np.int16)

    def cuts(self, batch: Batch) -> NDArray[np.int64]:
        """The positions in the batch at which a new region may begin."""
        if self.arity == 1:
            starts = batch.positions(self.firsts)
            return starts[(starts > 0) & (starts < len(batch))]
        if isinstance(batch, Block):
            return np.zeros(0, np.int64)
        ids = self.of(batch.columns())
        return np.flatnonzero(ids[1:] != ids[:-1]) + 1

    def ordered(self, arguments: Columns) -> NDArray[np.intp]:
        """The order in which to score these inputs: by region, then by pattern."""
        if self.arity == 1:
            return np.argsort(arguments[0], kind="stable")
        first, second = arguments
        if self.format.width <= 32:
            order = np.argsort(first.astype(np.uint64) << np.uint64(32) | second, kind="stable")
        else:
            order = np.argsort(first, kind="stable")
            # Few pairs of wide values share their first, so only those are sorted by the second.
            ascending = first[order]
            same = ascending[1:] == ascending[:-1]
            tied = np.flatnonzero(np.append(same, False) | np.append(False, same)) if same.any() else order[:0]
            order[tied] = order[tied][np.lexsort((second[order[tied]], ascending[tied]))]
        return order[np.argsort(self.of(arguments)[order], kind="stable")]

    def corners(self, region: int) -> tuple[tuple[int, ...], tuple[int, ...]]:
        tops = (region,) if self.arity == 1 else divmod(region, 1 << _GRID_BITS)
        return tuple(top << self._shift for top in tops), tuple((top + 1 << self._shift) - 1 for top in tops)

    def may_hold_subnormals(self, region: int) -> bool:
        format = self.format
        return isinstance(format, FloatFormat) and any(
            bits & format.magnitude_mask < 1 << format.mantissa_bits for bits in self.corners(region)[0]
        )
