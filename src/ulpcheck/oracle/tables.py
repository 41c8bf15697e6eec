"""The screen for one argument of at most 32 bits: tables over the float32 axis, built a binade at a time."""

from functools import cache
from pathlib import Path

import mpmath
import numpy as np
from numpy.typing import NDArray

from ulpcheck.arrays import Bits, Columns, bits_dtype, value_table
from ulpcheck.cache import cached, digest
from ulpcheck.formats import F32, FloatFormat
from ulpcheck.functions.base import Function
from ulpcheck.oracle import forms
from ulpcheck.oracle.form import Direct, Form, Partition, SortedInputs
from ulpcheck.oracle.formulas import formula_for
from ulpcheck.oracle.pieces import BINADE
from ulpcheck.oracle.tabulate import defies_tables, tabulate

Table = NDArray[np.float64]  # A line for each piece: its first pattern, its kind, and its row.
_BINADE_STARTS = np.arange(512, dtype=np.uint32) * np.uint32(BINADE)


@cache
def source_digest() -> str:
    """Changes with any code that could change a table."""
    package = Path(__file__).parent.parent
    files = sorted([package / "formats.py", *package.glob("functions/**/*.py"), *package.glob("oracle/**/*.py")])
    return digest(mpmath.__version__, *(file.read_bytes() for file in files))


class Tables:
    def __init__(self, function: Function, format: FloatFormat, scratch: Path | None) -> None:
        """A user's definition may depend on anything, so its tables are shared only through this run's `scratch`."""
        self._function, self._format, self._scratch = function, format, scratch
        self._formula = formula_for(function)
        self._tables: dict[int, Table] = {}
        self._forms: list[Form] = [Direct(), forms.Polynomial(function.is_exact), forms.Anchored(), forms.Overflowing()]
        self._forms += self._formula.forms() if self._formula else []
        self._widened: Bits | None = None
        if format != F32:
            codes = np.arange(1 << format.width, dtype=np.uint32)
            magnitudes = np.abs(value_table(format)[codes]).astype(np.float32).view(np.uint32)
            self._widened = magnitudes | ((codes & format.sign_bit) << (32 - format.width))

    def _build(self, binade: int) -> bytes:
        pieces = (self._formula and self._formula.pieces(binade)) or tabulate(self._function, binade)
        table = np.zeros((len(pieces), 2 + forms.ROW_WIDTH), "<f8")
        for line, piece in zip(table, pieces, strict=True):
            line[:2] = piece.first, piece.kind
            line[2:][list(piece.row)] = list(piece.row.values())
        return table.tobytes()

    def table(self, binade: int) -> Table:
        if binade not in self._tables:
            if self._function.trusted or self._scratch:
                key = f"{source_digest()} {self._function.name} {binade}"
                root = None if self._function.trusted else self._scratch
                data = cached(f"tables/{self._function.name}", key, lambda: self._build(binade), root)
            else:
                data = self._build(binade)
            self._tables[binade] = np.frombuffer(data, "<f8").reshape(-1, 2 + forms.ROW_WIDTH)
        return self._tables[binade]

    def _positions(self, inputs: SortedInputs, patterns: Bits) -> NDArray[np.int64]:
        """How many inputs lie below each float32 pattern."""
        if self._widened is None:
            return inputs.positions(patterns)
        codes = np.searchsorted(self._widened, patterns)
        last = len(self._widened) - 1
        below = inputs.positions(np.minimum(codes, last).astype(bits_dtype(self._format)))
        return np.where(codes > last, len(inputs), below)

    def partition(self, inputs: SortedInputs) -> Partition:
        occupied = _occupied(self._positions(inputs, _BINADE_STARTS), len(inputs))
        table = np.concatenate([self.table(binade) for binade in occupied.tolist()])
        starts = self._positions(inputs, table[:, 0].astype(np.uint32))
        used = _occupied(starts, len(inputs))
        return Partition(starts[used], self._forms, table[used, 1].astype(np.int64), table[used, 2:].copy())

    def gives_up(self, arguments: Columns) -> NDArray[np.bool_]:
        binades = (arguments[0] if self._widened is None else self._widened[arguments[0]]) // BINADE
        return np.isin(binades, [each for each in np.unique(binades).tolist() if defies_tables(self._function, each)])


def _occupied(starts: NDArray[np.int64], length: int) -> NDArray[np.intp]:
    """Which of the consecutive parts that begin at `starts` are not empty."""
    return np.flatnonzero(starts < np.concatenate((starts[1:], (length,))))
