"""The regions by which error is reported: binades, or for several arguments a grid of 32 by 32 over the first two."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ulpcheck.inputs.batch import Batch, CrossProduct
from ulpcheck.numbers.arrays import Bits, Columns, bits_dtype
from ulpcheck.numbers.formats import FloatFormat, Format
from ulpcheck.numbers.signature import Patterns

_GRID_BITS = 5


@dataclass(frozen=True)
class Regions:
    formats: tuple[Format, ...]  # Of the arguments.

    @cached_property
    def _shifts(self) -> list[int]:
        """For each argument, how many of its low bits vary within a region."""
        if len(self.formats) == 1 and isinstance(self.formats[0], FloatFormat):
            return [self.formats[0].mantissa_bits]
        return [max(format.width - _GRID_BITS * (place < 2), 0) for place, format in enumerate(self.formats)]

    @cached_property
    def firsts(self) -> list[Bits]:
        """For each argument, the patterns at which a region begins."""
        return [
            (np.arange(1 << format.width - shift, dtype=np.uint64) << np.uint64(shift)).astype(bits_dtype(format))
            for format, shift in zip(self.formats, self._shifts, strict=True)
        ]

    def of(self, arguments: Columns) -> NDArray[Any]:
        ids = (arguments[0] >> self._shifts[0]).astype(np.int16)
        return ids if len(arguments) == 1 else ids << _GRID_BITS | (arguments[1] >> self._shifts[1]).astype(np.int16)

    def cuts(self, batch: Batch) -> NDArray[np.int64]:
        """The positions in the batch at which a new region may begin."""
        if len(self.formats) == 1:
            starts = batch.positions(self.firsts[0])
            return starts[(starts > 0) & (starts < len(batch))]
        if isinstance(batch, CrossProduct):
            return np.zeros(0, np.int64)
        ids = self.of(batch.columns())
        return np.flatnonzero(ids[1:] != ids[:-1]) + 1

    def ordered(self, arguments: Columns) -> NDArray[np.intp]:
        """The order in which to score these inputs: by region, then by pattern. Equal inputs keep their order."""
        if len(arguments) == 1:
            return np.argsort(arguments[0], kind="stable")
        # One sort by as many leading arguments as fit in 64 bits orders most inputs. Only the ties need the rest.
        keys, spare, rest = arguments[0].astype(np.uint64), 64 - self.formats[0].width, arguments[1:]
        for format in self.formats[1:]:
            if (spare := spare - format.width) >= 0:
                keys, rest = keys << np.uint64(format.width) | rest[0], rest[1:]
        order = np.argsort(keys, kind="stable")
        if rest and (same := np.diff(keys[order]) == 0).any():
            places = np.flatnonzero(np.append(same, False) | np.append(False, same))
            tied = order[places]
            order[places] = tied[np.lexsort([column[tied] for column in (*rest[::-1], keys)])]
        return order[np.argsort(self.of(arguments)[order], kind="stable")]

    def corners(self, region: int) -> tuple[Patterns, Patterns]:
        """The region's lowest and highest pattern of each argument."""
        arity = len(self.formats)
        tops = (region,) if arity == 1 else (*divmod(region, 1 << _GRID_BITS), *[0] * (arity - 2))
        sides = list(zip(tops, self._shifts, strict=True))
        return tuple(top << shift for top, shift in sides), tuple((top + 1 << shift) - 1 for top, shift in sides)

    def may_hold_subnormals(self, region: int) -> bool:
        return any(
            isinstance(format, FloatFormat) and bits & format.magnitude_mask < 1 << format.mantissa_bits
            for format, bits in zip(self.formats, self.corners(region)[0], strict=True)
        )
