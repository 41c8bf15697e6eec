"""Turns the cells that a run gathered into its error profile, whose cells are short where the error varies."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ulpcheck.judge.outcome import ERROR_CAP
from ulpcheck.judge.signed_error import MEASURES
from ulpcheck.numbers.arrays import are_nan, bits_dtype, values_of
from ulpcheck.numbers.formats import FloatFormat, Format
from ulpcheck.records.result import ErrorFigures, ProfileCell
from ulpcheck.records.variation import Floats, is_varying
from ulpcheck.tally.keyed_totals import KeyedTotals, Keys
from ulpcheck.tally.profile_cells import CELL_COLUMNS

_MOST, _FEWEST, _FOR_STILL_PARTS = 2048, 512, 128  # Cells in a result.


class Envelope(NamedTuple):
    low: Floats
    mean: Floats
    high: Floats

    @property
    def peak(self) -> Floats:
        return np.maximum(-self.low, self.high)


@dataclass(frozen=True)
class FineCells:
    """Ascending in value. `first` has each one's lowest value, as a pattern."""

    format: Format
    first: Keys
    last: Keys
    count: Floats
    errors: dict[str, Envelope]  # By measure.
    outward: Floats  # The mean, in ULPs.

    @staticmethod
    def of(totals: KeyedTotals, format: Format) -> "FineCells":
        """A cell of NaNs has no place on the axis, and is left out."""
        keys, lines = totals.table()
        first, last = (keys + lines[:, CELL_COLUMNS.index(end)].astype(np.uint64) for end in ("first", "last"))
        order = np.flatnonzero(~are_nan(first.astype(bits_dtype(format)), format))
        is_negative = (first >> format.width - 1 == 1) & format.signed
        below, above = order[is_negative[order]], order[~is_negative[order]]
        if isinstance(format, FloatFormat):
            largest = np.uint64(format.max_bits + format.has_infinity)
            last, below = (
                np.minimum(last, np.where(is_negative, largest | np.uint64(format.sign_bit), largest)),
                below[::-1],
            )
            first, last = np.where(is_negative, last, first), np.where(is_negative, first, last)
        order = np.concatenate((below, above))
        columns = dict(zip(CELL_COLUMNS, lines.T.take(order, axis=1), strict=True))

        def envelope(measure: str) -> Envelope:
            low, total, high = (columns[f"{part} {measure}"] for part in ("low", "sum", "high"))
            return Envelope(low, np.clip(np.nan_to_num(total) / columns["count"], low, high), high)

        outward = np.clip(np.nan_to_num(columns["outward ulp"]) / columns["count"], -ERROR_CAP, ERROR_CAP)
        errors = {measure: envelope(measure) for measure in MEASURES}
        return FineCells(format, first[order], last[order], columns["count"], errors, outward)

    def values(self, patterns: Keys) -> Floats:
        return values_of(patterns.astype(bits_dtype(self.format)), self.format)

    def joined(self, groups: NDArray[Any]) -> "FineCells":
        """One cell for each run of cells that have the same number in `groups`, and the same sign."""
        signs = self.first >> self.format.width - 1
        starts = np.flatnonzero(np.append(True, (groups[1:] != groups[:-1]) | (signs[1:] != signs[:-1])))
        if len(starts) == len(groups):
            return self
        count, lengths = np.add.reduceat(self.count, starts), np.diff(starts, append=len(groups))
        shares = self.count / np.repeat(count, lengths)

        def join(low: Floats, mean: Floats, high: Floats) -> Envelope:
            mean = np.add.reduceat(mean * shares, starts)
            return Envelope(np.minimum.reduceat(low, starts), mean, np.maximum.reduceat(high, starts))

        errors = {measure: join(*envelope) for measure, envelope in self.errors.items()}
        outward = np.add.reduceat(self.outward * shares, starts)
        return FineCells(self.format, self.first[starts], self.last[starts + lengths - 1], count, errors, outward)


def _condensed(cells: FineCells, measure: str, precision: int) -> FineCells:
    # With its neighbours, so that no cell that varies is joined to a long still stretch.
    varies = np.convolve(is_varying(*cells.errors[measure], measure, precision), np.ones(3), "same") > 0
    varying = int(varies.sum())
    for_still = max(_FEWEST + 1 - varying, _FOR_STILL_PARTS) / max(len(varies) - varying, 1)
    widths = np.minimum(np.where(varies, (_MOST - _FOR_STILL_PARTS - 2) / max(varying, 1), for_still), 1)
    return cells.joined(np.floor(np.cumsum(widths) - widths + 2.0**-20))


def profile_of(cells: FineCells, measure: str, figures: ErrorFigures, precision: int) -> list[ProfileCell]:
    """The screens give bounds a little wider than the errors. They are cut to the run's own extremes."""
    if len(cells.count) > _MOST:
        cells = _condensed(cells, measure, precision)
    low, mean, high = np.clip(cells.errors[measure], figures.low, figures.high) + 0.0
    low, high = (np.where(cells.count == 1, mean, each) for each in (low, high))
    ends = (map(cells.format.hex, each.tolist()) for each in (cells.first, cells.last))
    # Later digits would depend on the order of additions.
    errors = (map(float, map("{:.6g}".format, each.tolist())) for each in (low, mean, high))
    return list(map(ProfileCell, *ends, cells.count.astype(np.int64).tolist(), *errors))
