"""Lines of totals, each under a key: those of a region, or of a cell of the error profile."""

import zlib
from base64 import b64decode, b64encode
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

Keys = NDArray[np.uint64]
Lines = NDArray[np.float64]
_SLACK = 1 << 12  # Lines that may wait to be joined, beyond as many as have been.


class KeyedTotals:
    def __init__(self, joins: Sequence[np.ufunc], keys: Keys | None = None, lines: Lines | None = None) -> None:
        """`joins` has one for each column. The keys may repeat, in any order."""
        self._joins = joins
        self._parts = [] if keys is None or lines is None or not len(keys) else [self._joined(keys, lines)]
        self._waiting = 0

    def _joined(self, keys: Keys, lines: Lines) -> tuple[Keys, Lines]:
        if (keys[1:] < keys[:-1]).any():
            order = np.argsort(keys, kind="stable")
            keys, lines = keys[order], lines.take(order, axis=0)
        if not (same := keys[1:] == keys[:-1]).any():
            return keys, lines
        starts = np.flatnonzero(np.concatenate(((True,), ~same)))
        joined = np.empty((len(starts), len(self._joins)))
        with np.errstate(over="ignore", invalid="ignore"):
            for join, column, total in zip(self._joins, lines.T, joined.T, strict=True):
                join.reduceat(column, starts, out=total)
        return keys[starts], joined

    def table(self) -> tuple[Keys, Lines]:
        """Each key once, ascending."""
        if not self._parts:
            return np.zeros(0, np.uint64), np.zeros((0, len(self._joins)))
        if len(self._parts) > 1:
            self._parts, self._waiting = [self._joined(*map(np.concatenate, zip(*self._parts, strict=True)))], 0
        return self._parts[0]

    def add(self, other: "KeyedTotals") -> None:
        if other._parts:
            self._parts.append(other.table())
            self._waiting += len(self._parts[-1][0])
            if self._waiting > len(self._parts[0][0]) + _SLACK:
                self.table()

    def rows(self) -> list[list[int]]:
        """Of whole numbers: each key with its line."""
        keys, lines = self.table()
        return [[key, *line] for key, line in zip(keys.tolist(), lines.astype(np.int64).tolist(), strict=True)]

    def to_text(self) -> str:
        keys, lines = self.table()
        words = np.column_stack((keys, np.ascontiguousarray(lines).view(np.uint64))).astype("<u8")
        return b64encode(zlib.compress(words.T.tobytes(), 1)).decode()

    @staticmethod
    def from_text(joins: Sequence[np.ufunc], text: str) -> "KeyedTotals":
        keys, *columns = np.frombuffer(zlib.decompress(b64decode(text)), "<u8").reshape(1 + len(joins), -1)
        return KeyedTotals(joins, keys, np.array(columns).view("<f8").T)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, KeyedTotals) and all(map(np.array_equal, self.table(), other.table()))
