"""The cells in which the error profile is gathered: aligned blocks of 2^shift patterns of the first argument.

The shift follows from the set of inputs alone, so that any split of a run has the same cells.
"""

from collections.abc import Callable, Sequence

import numpy as np

from ulpcheck.inputs.batch import Batch, Consecutive, Listed
from ulpcheck.inputs.extent import Extent
from ulpcheck.kernels.columns import Indices
from ulpcheck.numbers.arrays import Columns

_FEWEST = 1 << 10  # Where there are so many inputs. Half as many for a search, and for several arguments.
_MOST, _INPUTS_A_CELL = 1 << 15, 128
_FREE_SHIFT = 16  # Cells of this size or more cut no segment of a sweep, and so cost nothing.
_LARGEST_SHIFT = 53  # A place in a cell must fit a float64.


def _shift(cells_at: Callable[[int], int], inputs: int | None) -> int:
    """None asks for coarse cells."""
    fewest, most = (_FEWEST // 2, 0) if inputs is None else (_FEWEST, min(inputs // _INPUTS_A_CELL, _MOST))
    shift = next((shift for shift in range(_LARGEST_SHIFT, 0, -1) if cells_at(shift) >= fewest), 0)
    while shift > _FREE_SHIFT and cells_at(shift - 1) <= most:
        shift -= 1
    return shift


def shift_over(extents: Sequence[Extent], inputs: int | None) -> int:
    """For inputs that may lie anywhere in the extents."""

    def cells_at(shift: int) -> int:
        return sum((last >> shift) - (first >> shift) + 1 for first, last in extents[0].runs)

    return _shift(cells_at, inputs if len(extents) == 1 else None)


def shift_for(arguments: Columns, inputs: int) -> int:
    """For inputs like these, which may crowd in a small part of their extents."""
    patterns = np.sort(arguments[0][:: max(len(arguments[0]) // (4 * _MOST), 1)]).astype(np.uint64)
    changes = np.sort(patterns[1:] ^ patterns[:-1])

    def cells_at(shift: int) -> int:
        return 1 + len(changes) - int(changes.searchsorted(np.uint64(1 << shift)))

    return _shift(cells_at, inputs if len(arguments) == 1 else None)


def cuts(batch: Batch, shift: int) -> Indices:
    """The positions in the batch at which a new cell begins."""
    if isinstance(batch, Listed):
        return batch.processor.changes(batch.arguments[:1], [shift])
    side = batch if isinstance(batch, Consecutive) else batch.sides[0]
    return np.arange(-side.first % (1 << shift), side.count, 1 << shift) * (len(batch) // side.count)
