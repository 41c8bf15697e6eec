"""The screens for one argument, where it or the result is float64."""

import math
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from fractions import Fraction
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ulpcheck.formulas.evaluation import Untraced
from ulpcheck.functions.output import RealOutput
from ulpcheck.kernels.graph import Value
from ulpcheck.kernels.program import Program
from ulpcheck.numbers.arrays import Bits, Columns, values_of
from ulpcheck.numbers.formats import F64, FloatFormat
from ulpcheck.records.caveat import Caveat
from ulpcheck.screens.double_double import piece
from ulpcheck.screens.double_double.elementary import FORMULAS
from ulpcheck.screens.double_double.enclose import with_points
from ulpcheck.screens.double_double.higher import modelling_of
from ulpcheck.screens.double_double.model import Float64Span, Row, choose_row, row_of
from ulpcheck.screens.double_double.piece import PieceKind
from ulpcheck.screens.evaluator import Enclosure, Estimate, Evaluator, Fallback, JudgeOnly, Partition, SortedInputs
from ulpcheck.screens.fitting.fitter import Fitter
from ulpcheck.support.build_lock import work_through

_BINADE = 1 << F64.mantissa_bits
_SERIES_TERMS = 46
_SMALLEST_SPAN = 128  # The judge is quicker for fewer inputs.
# A user's function that needs more pieces a binade is followed in lanes; the second is for lanes that are sure to do.
_PIECES_A_BINADE, _PIECES_BESIDE_LANES = 512, 16
_POLE_RATIO = 1 << 24  # Of the value at the end of a span to that in its middle.
# A reference may do anything between samples, so no sampled piece spans more than one binade near 1, or 64 elsewhere.
_CENTRE = range(F64.encode(2.0**-31), F64.encode(2.0**33))
_WIDEST = 64 * _BINADE

Positions = Callable[[Bits], NDArray[np.int64]]


@dataclass(frozen=True)
class OneArgument:
    """Evaluates a function of one argument, by its formula if it has one and otherwise from a piece of its model."""

    function: RealOutput

    def estimate(self, program: Program, arguments: Sequence[Value]) -> Estimate:
        function, (x,) = self.function, arguments

        def compute() -> Enclosure:
            if has_formula(function):
                return FORMULAS[function.key](x)
            mirrored = program.row(piece.MIRRORED) != 0
            return modelling_of(function).formula(x, mirrored, partial(piece.evaluate, program, x))

        return Estimate(None, None, lambda: with_points(function, x, compute))


def has_formula(function: RealOutput) -> bool:
    return function.key in FORMULAS


class _Leaf(NamedTuple):
    """Consecutive patterns with one row, or with none yet and the span of the model that they fall in."""

    first: int
    stop: int
    row: Row | None
    span: Float64Span = Float64Span(0, 0)
    mirrored: bool = False


class Models:
    """The screen for a function with no formula. It bisects the axis into pieces, only where inputs fall.

    Whether a span is fitted or halved depends on that span alone, so every worker arrives at the same pieces.
    """

    def __init__(
        self, function: RealOutput, format: FloatFormat, fallback: Fallback, scratch: Path | None, sampling: bool
    ) -> None:
        self._function, self._format = function, format
        self._fitter = Fitter(function, F64, piece.POLYNOMIAL.terms - 1, sampling, scratch)
        self.caveats: set[Caveat] = set()
        self._lanes_suffice = fallback.reaches_all
        self._evaluators: list[Evaluator] = [OneArgument(function), fallback.evaluator, JudgeOnly()]
        self._attempts: dict[Float64Span, Row | None] = {}
        self._adopt(self._first_leaves())

    def _first_leaves(self) -> Iterator[_Leaf]:
        ranges = modelling_of(self._function).ranges()
        spans = [Float64Span(F64.encode(each.near), F64.encode(each.far)) for each in ranges]
        leaves = [
            _Leaf(*span, None, spans[0] if each.mirrored else span, each.mirrored)
            for each, span in zip(ranges, spans, strict=True)
        ]
        listed = {F64.encode(point) for point, _ in self._function.points}
        for pattern in set(map(F64.encode, (0.0, -0.0, math.inf, -math.inf))) - listed:
            leaves.append(_Leaf(pattern, pattern + 1, row_of(PieceKind.UNKNOWN)))
        # The formula needs no model in the gaps.
        reached = 0
        for leaf in sorted(leaves, key=lambda leaf: leaf.first):
            yield from [_Leaf(reached, leaf.first, row_of(PieceKind.CONSTANT)), leaf][reached == leaf.first :]
            reached = leaf.stop
        yield _Leaf(reached, 1 << 64, row_of(PieceKind.CONSTANT))

    def _adopt(self, leaves: Iterable[_Leaf]) -> None:
        self._leaves = list(leaves)
        self._firsts = np.array([leaf.first for leaf in self._leaves], np.uint64)
        self._pending = np.array([leaf.row is None for leaf in self._leaves])
        self._rows = np.array([row_of(PieceKind.UNKNOWN) if leaf.row is None else leaf.row for leaf in self._leaves])
        self._rows[:, piece.MIRRORED] = [leaf.mirrored for leaf in self._leaves]

    def _fit(self, span: Float64Span) -> bytes:
        first = span.first & F64.magnitude_mask
        central = first < _CENTRE.stop and first + span.size > _CENTRE.start
        may_sample = span.size <= (_BINADE if central else _WIDEST)
        try:
            row, mark = self._fitter.attempt(
                span.interval(), partial(choose_row, self._fitter, span), _SERIES_TERMS, may_sample
            )
        except Untraced:
            row, mark = row_of(PieceKind.UNKNOWN), 0
        if row is None:
            return b""
        row[piece.SAMPLED] = mark
        return row.astype("<f8").tobytes()

    def _attempt(self, span: Float64Span) -> Row | None:
        """The span's piece, if one fits."""
        if span not in self._attempts:
            data = self._fitter.stored("models", str(span), partial(self._fit, span))
            self._attempts[span] = np.frombuffer(data, "<f8") if data else None
        return self._attempts[span]

    def _ends_at_a_pole(self, span: Float64Span) -> bool:
        middle, *ends = (
            self._fitter.value(F64.decode(at)) for at in (span.first + span.size // 2, span.first + 1, span.stop - 1)
        )
        if not isinstance(middle, Fraction):  # It is 0, infinite or NaN.
            return False
        limit = abs(middle) * _POLE_RATIO
        return any(end > limit or end < -limit for end in ends)

    def _needs_lanes(self, span: Float64Span) -> bool:
        """Whether halving it further is of no use. In a binade, asks at every eighth halving."""

        def fits(start: int, size: int) -> bool:
            return size < _SMALLEST_SPAN or self._attempt(Float64Span(start, start + size)) is not None

        # Every halving towards a pole takes a few more pieces.
        if self._lanes_suffice and span.size == _BINADE // _PIECES_BESIDE_LANES and self._ends_at_a_pole(span):
            return self._fitter.is_traced
        asks = span.size <= _WIDEST and (span.size >= _BINADE or span.size.bit_length() % 8 == 5)
        if not asks or self._function.in_catalogue:
            return False
        slots = _PIECES_BESIDE_LANES if self._lanes_suffice else _PIECES_A_BINADE
        return self._fitter.is_hopeless(span.first, span.size, min(span.size, _BINADE), slots, fits)

    def _row(self, span: Float64Span) -> Row | None:
        """None if the span must be halved."""
        if span.size < _SMALLEST_SPAN:
            return row_of(PieceKind.UNKNOWN)
        row = self._attempt(span)
        return row_of(PieceKind.COMPOSED) if row is None and self._needs_lanes(span) else row

    def _grown(self, positions: Positions) -> list[_Leaf]:
        """The leaves, once every input falls in one with a row."""
        grown, queue = list[_Leaf](), deque(self._leaves)

        def grow(leaf: _Leaf) -> None:
            if leaf.row is not None or not np.diff(positions(np.array(leaf[:2], np.uint64)))[0]:
                grown.append(leaf)
            elif (row := self._row(leaf.span)) is not None:
                grown.append(leaf._replace(row=row))
            else:
                offset = F64.sign_bit * leaf.mirrored
                for half in leaf.span.halves():
                    first, stop = max(leaf.first, half.first + offset), min(leaf.stop, half.stop + offset)
                    if first < stop:
                        queue.append(_Leaf(first, stop, None, half, leaf.mirrored))

        work_through(queue, grow)
        return sorted(grown, key=lambda leaf: leaf.first)

    def _widened(self, column: Bits) -> Bits:
        """The float64 patterns of the same values, in the same order."""
        if self._format == F64:
            return column
        magnitudes = np.abs(values_of(column, self._format)).view(np.uint64)
        return np.where(column & self._format.sign_bit != 0, magnitudes | np.uint64(F64.sign_bit), magnitudes)

    def _partition(self, positions: Positions, length: int) -> Partition:
        starts = positions(self._firsts)
        used = np.flatnonzero(starts < np.append(starts[1:], length))
        if self._pending[used].any():
            self._adopt(self._grown(positions))
            return self._partition(positions, length)
        rows = self._rows[used]
        self.caveats.update(map(self._fitter.caveat, set(rows[:, piece.SAMPLED].tolist()) - {0}))
        gap = np.maximum(rows[:, piece.KIND].astype(np.int64) - (PieceKind.COMPOSED - 1), 0)
        return Partition(starts[used], self._evaluators, gap, rows)

    def partition(self, inputs: SortedInputs) -> Partition:
        if self._format == F64:
            return self._partition(inputs.positions, len(inputs))
        return self._partition(self._widened(inputs.columns()[0]).searchsorted, len(inputs))

    def gives_up(self, arguments: Columns) -> NDArray[np.bool_]:
        patterns = self._widened(arguments[0])
        self._partition(np.sort(patterns).searchsorted, len(patterns))
        kinds = self._rows[self._firsts.searchsorted(patterns, "right") - 1, piece.KIND]
        lost: NDArray[np.bool_] = kinds >= (PieceKind.UNKNOWN if self._lanes_suffice else PieceKind.COMPOSED)
        return lost
