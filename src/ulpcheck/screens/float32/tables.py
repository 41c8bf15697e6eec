"""The screen for one argument of at most 32 bits: tables over the float32 axis, built a binade at a time."""

from functools import cache, partial
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from ulpcheck.functions.output import RealOutput
from ulpcheck.numbers.arrays import Bits, Columns, bits_dtype, value_table
from ulpcheck.numbers.formats import F32, FloatFormat
from ulpcheck.screens.code_digest import source_digest
from ulpcheck.screens.evaluator import Evaluator, JudgeOnly, Partition, SortedInputs
from ulpcheck.screens.float32 import evaluators
from ulpcheck.screens.float32.formulas import formula_for
from ulpcheck.screens.float32.pieces import BINADE
from ulpcheck.screens.float32.tabulate import MAX_ATTEMPTS, cannot_be_tabulated, tabulate
from ulpcheck.support.cache import cached

PieceTable = NDArray[np.float64]  # A line for each piece: its first pattern, its kind, and its row.
_BINADE_STARTS = np.arange(512, dtype=np.uint32) * np.uint32(BINADE)
_SIGN = 0x100
# An attempt to model a span of a user's reference costs about as much as judging this many inputs. So a batch with few
# inputs in a difficult binade gets a table built with fewer attempts, and leaves more to the judge.
_INPUTS_AN_ATTEMPT = 16
_EFFORTS = (64, 512, MAX_ATTEMPTS)
_SURVEY_STEP = 16


class Tables:
    def __init__(self, function: RealOutput, format: FloatFormat, scratch: Path | None) -> None:
        """A user's definition may depend on anything, so its tables are shared only through this run's `scratch`."""
        self._function, self._format, self._scratch = function, format, scratch
        self._formula = formula_for(function)
        self._cannot_tabulate = cache(partial(cannot_be_tabulated, function))
        self._tables: dict[tuple[int, int], PieceTable] = {}
        self._evaluators: list[Evaluator] = [
            JudgeOnly(),
            evaluators.Polynomial(function.is_exact),
            evaluators.Anchored(),
            evaluators.Overflowing(),
        ]
        self._evaluators += self._formula.evaluators() if self._formula else []
        self._widened: Bits | None = None
        if format != F32:
            codes = np.arange(1 << format.width, dtype=np.uint32)
            magnitudes = np.abs(value_table(format)[codes]).astype(np.float32).view(np.uint32)
            self._widened = magnitudes | ((codes & format.sign_bit) << (32 - format.width))

    def _build(self, binade: int, attempts: int) -> bytes:
        pieces = (self._formula and self._formula.pieces(binade)) or tabulate(self._function, binade, attempts)
        table = np.zeros((len(pieces), 2 + evaluators.ROW_WIDTH), "<f8")
        for line, piece in zip(table, pieces, strict=True):
            line[:2] = piece.first, piece.kind
            line[2:][list(piece.row)] = list(piece.row.values())
        return table.tobytes()

    def _load(self, binade: int, attempts: int) -> PieceTable:
        function = self._function
        if function.parity and binade & _SIGN:
            positive = self.table(binade - _SIGN, attempts)
            if (positive[:, 1] < evaluators.FORMULA).all():
                return _mirrored(positive, function.parity)
        if function.in_catalogue or self._scratch:
            key, root = f"{source_digest()} {function.name} {binade} {attempts}", self._scratch
            build = partial(self._build, binade, attempts)
            data = cached(f"tables/{function.name}", key, build, None if function.in_catalogue else root)
        else:
            data = self._build(binade, attempts)
        return np.frombuffer(data, "<f8").reshape(-1, 2 + evaluators.ROW_WIDTH)

    def table(self, binade: int, attempts: int = MAX_ATTEMPTS) -> PieceTable:
        if (binade, attempts) not in self._tables:
            self._tables[binade, attempts] = self._load(binade, attempts)
        return self._tables[binade, attempts]

    def _table_for(self, binade: int, inputs: int) -> PieceTable:
        for attempts in () if self._function.is_smooth else _EFFORTS[:-1]:
            table = self.table(binade, attempts)
            if inputs <= attempts * _INPUTS_AN_ATTEMPT or (table[:, 1] != evaluators.JUDGE_ONLY).all():
                return table
        return self.table(binade)

    def _positions(self, inputs: SortedInputs, patterns: Bits) -> NDArray[np.int64]:
        """How many inputs lie below each float32 pattern."""
        if self._widened is None:
            return inputs.positions(patterns)
        codes = np.searchsorted(self._widened, patterns)
        last = len(self._widened) - 1
        below = inputs.positions(np.minimum(codes, last).astype(bits_dtype(self._format)))
        return np.where(codes > last, len(inputs), below)

    def partition(self, inputs: SortedInputs) -> Partition:
        edges = np.concatenate((self._positions(inputs, _BINADE_STARTS), (len(inputs),)))
        occupied = np.flatnonzero(edges[:-1] < edges[1:]).tolist()
        table = np.concatenate([self._table_for(binade, edges[binade + 1] - edges[binade]) for binade in occupied])
        starts = self._positions(inputs, table[:, 0].astype(np.uint32))
        used = _occupied(starts, len(inputs))
        return Partition(starts[used], self._evaluators, table[used, 1].astype(np.int64), table[used, 2:].copy())

    def gives_up(self, arguments: Columns) -> NDArray[np.bool_]:
        binades = (arguments[0] if self._widened is None else self._widened[arguments[0]]) // BINADE
        present, lost = np.unique(binades).tolist(), []

        def between(low: int, high: int) -> list[int]:
            """Binades between two near ones that agree are taken to be like them."""
            verdicts = self._cannot_tabulate(present[low]), self._cannot_tabulate(present[high])
            if high - low > 1 and (high - low > _SURVEY_STEP or verdicts[0] != verdicts[1]):
                return between(low, (low + high) // 2) + between((low + high) // 2, high)
            return present[low:high] if verdicts[0] else []

        if present and not self._function.is_smooth:
            lost = between(0, len(present) - 1) + list(filter(self._cannot_tabulate, present[-1:]))
        return np.isin(binades, lost)


def _mirrored(table: PieceTable, parity: int) -> PieceTable:
    """The table at -x. The position t stays as it is."""
    mirrored = table.copy()
    mirrored[:, 0] += _SIGN * BINADE
    kinds, rows = mirrored[:, 1], mirrored[:, 2:]
    rows[:, evaluators.SCALE] *= -1
    rows[:, evaluators.SIDE] *= parity
    rows[kinds == evaluators.POLYNOMIAL, evaluators.COEFFICIENTS : evaluators.SPARE] *= parity
    rows[:, evaluators.CONSTANT] *= parity
    rows[:, evaluators.NUDGED] *= np.where(rows[:, evaluators.NUMERATOR] == 0, parity, -parity)
    rows[:, evaluators.NUMERATOR] *= -parity
    return mirrored


def _occupied(starts: NDArray[np.int64], length: int) -> NDArray[np.intp]:
    """Which of the consecutive parts that begin at `starts` are not empty."""
    return np.flatnonzero(starts < np.concatenate((starts[1:], (length,))))
