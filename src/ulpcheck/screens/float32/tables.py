"""The screen for one argument of at most 32 bits: tables over the float32 axis, built a binade at a time."""

from collections import deque
from functools import cache, partial
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from ulpcheck.functions import FUNCTIONS
from ulpcheck.functions.output import RealOutput
from ulpcheck.numbers.arrays import Bits, Columns, bits_dtype, values_of
from ulpcheck.numbers.formats import F32, FloatFormat
from ulpcheck.records.caveat import Caveat
from ulpcheck.screens.evaluator import Evaluator, Fallback, JudgeOnly, Partition, SortedInputs
from ulpcheck.screens.float32 import evaluators
from ulpcheck.screens.float32.formulas import formula_for
from ulpcheck.screens.float32.groups import proved_together
from ulpcheck.screens.float32.pieces import BINADE, Piece
from ulpcheck.screens.float32.tabulate import MAX_ATTEMPTS, QUICK_ATTEMPTS, fitter_for, gap_kind, tabulate
from ulpcheck.support.build_lock import work_through

PieceTable = NDArray[np.float64]  # A line for each piece: its first pattern, its kind, and its row.
_BINADE_STARTS = np.arange(512, dtype=np.uint32) * np.uint32(BINADE)
_SIGN = 0x100
# An attempt to model a span of a user's reference costs about as much as judging this many inputs. So a batch with few
# inputs in a difficult binade gets a table built with fewer attempts, and more gaps.
_INPUTS_AN_ATTEMPT = 16
_EFFORTS = (QUICK_ATTEMPTS, 512, MAX_ATTEMPTS)
# Where lanes can take over, a gap is far cheaper, and more attempts than these cost more than they save.
_INPUTS_BESIDE_LANES, _EFFORT_BESIDE_LANES = 4096, 1024
_SURVEY_STEP = 16


class Tables:
    def __init__(
        self, function: RealOutput, format: FloatFormat, fallback: Fallback, scratch: Path | None, sampling: bool
    ) -> None:
        self._fallback = fallback
        self._function, self._format, self._formula = function, format, formula_for(function)
        self._fitter = fitter_for(function, sampling, scratch)
        self._gap_kind = cache(partial(gap_kind, self._fitter))
        self.caveats: set[Caveat] = set()
        self._efforts, self._inputs_an_attempt = _EFFORTS[2:] if function.in_catalogue else _EFFORTS, _INPUTS_AN_ATTEMPT
        if fallback.reaches_all:
            self._efforts, self._inputs_an_attempt = (*_EFFORTS[:2], _EFFORT_BESIDE_LANES), _INPUTS_BESIDE_LANES
        self._tables: dict[tuple[int, int], PieceTable] = {}
        self._stored = cache(self._read)
        self._evaluators: list[Evaluator] = [
            JudgeOnly(),
            fallback.evaluator,
            evaluators.Polynomial(function.is_exact),
            evaluators.Anchored(),
            evaluators.Overflowing(),
        ]
        self._evaluators += self._formula.evaluators() if self._formula else []
        self._widened: Bits | None = None
        # Any binade of a user's reference may be dear, so none is built only because its neighbour is needed.
        self._is_cheap = function.in_catalogue or (function.name in FUNCTIONS and self._fitter.is_traced)
        if format != F32:
            codes = np.arange(1 << format.width, dtype=np.uint32)
            magnitudes = np.abs(values_of(codes, format)).astype(np.float32).view(np.uint32)
            self._widened = magnitudes | ((codes & format.sign_bit) << (32 - format.width))

    def _build(self, binades: range, attempts: int) -> bytes:
        @cache
        def pieces_of(binade: int) -> list[Piece]:
            return (self._formula and self._formula.pieces(binade)) or tabulate(self._fitter, binade, attempts)

        # Where lanes can take over, the binades between two that have no piece are not tried.
        ends = (*pieces_of(binades[0]), *pieces_of(binades[-1]))
        is_gap = self._fallback.reaches_all and [each.kind for each in ends] == [evaluators.COMPOSED] * 2
        gaps = [Piece(binade * BINADE, evaluators.COMPOSED, {}) for binade in binades]
        pieces = gaps if is_gap else [piece for binade in binades for piece in pieces_of(binade)]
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
        together = self._is_cheap and attempts == self._efforts[0]
        together |= self._format != F32 and self._fitter.is_traced  # A run of a narrow format mostly needs them all.
        table = self._stored(proved_together(binade) if together else range(binade, binade + 1), attempts)
        return table[slice(*table[:, 0].searchsorted((binade * BINADE, (binade + 1) * BINADE)))]

    def _read(self, binades: range, attempts: int) -> PieceTable:
        data = self._fitter.stored("tables", f"{binades} {attempts}", partial(self._build, binades, attempts))
        return np.frombuffer(data, "<f8").reshape(-1, 2 + evaluators.ROW_WIDTH)

    def table(self, binade: int, attempts: int = MAX_ATTEMPTS) -> PieceTable:
        if (binade, attempts) not in self._tables:
            self._tables[binade, attempts] = self._load(binade, attempts)
        return self._tables[binade, attempts]

    def _table_for(self, binade: int, inputs: int) -> PieceTable:
        for attempts in self._efforts:
            table = self.table(binade, attempts)
            if (
                inputs <= attempts * self._inputs_an_attempt
                or len(table) == 1
                or (table[:, 1] != evaluators.COMPOSED).all()
            ):
                break
        return table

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
        may_try_harder = len(self._efforts) > 1 and np.diff(edges).max() > self._efforts[0] * self._inputs_an_attempt
        if may_try_harder and (tasks := inputs.parts):  # Each must get the effort that it would alone.
            return Partition.end_to_end(list(map(self.partition, tasks)), list(map(len, tasks)))
        occupied = np.flatnonzero(edges[:-1] < edges[1:]).tolist()
        missing = (binade for binade in occupied if (binade, self._efforts[0]) not in self._tables)
        work_through(deque(missing), partial(self.table, attempts=self._efforts[0]))
        table = np.concatenate([self._table_for(binade, edges[binade + 1] - edges[binade]) for binade in occupied])
        starts = self._positions(inputs, table[:, 0].astype(np.uint32))
        used = _occupied(starts, len(inputs))
        self.caveats.update(map(self._fitter.caveat, set(table[used, 2 + evaluators.SAMPLED].tolist()) - {0}))
        return Partition(starts[used], self._evaluators, table[used, 1].astype(np.int64), table[used, 2:].copy())

    def _is_for_judge(self, binade: int) -> bool:
        kind = self._gap_kind(binade)
        return kind == evaluators.JUDGE_ONLY or (kind is not None and not self._fallback.reaches_all)

    def gives_up(self, arguments: Columns) -> NDArray[np.bool_]:
        binades = (arguments[0] if self._widened is None else self._widened[arguments[0]]) // BINADE
        present, lost = np.unique(binades).tolist(), []

        def between(low: int, high: int) -> list[int]:
            """Binades between two near ones that agree are taken to be like them."""
            verdicts = self._is_for_judge(present[low]), self._is_for_judge(present[high])
            if high - low > 1 and (high - low > _SURVEY_STEP or verdicts[0] != verdicts[1]):
                return between(low, (low + high) // 2) + between((low + high) // 2, high)
            return present[low:high] if verdicts[0] else []

        if present and not self._function.in_catalogue:
            lost = between(0, len(present) - 1) + list(filter(self._is_for_judge, present[-1:]))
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
