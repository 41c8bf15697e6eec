"""Scores a flat stretch at the speed of a comparison. About half of all float32 inputs lie in one.

There the function is all but a level line, or x times a power of two, so a result's pattern should be an offset plus 0
or 1 times the input's. If it is, within one binade, the error is linear in the input and each verdict changes at most
once on each side of zero. So if the tiers give the two ends the same verdicts, those are every lane's. They are told
only what holds of the function throughout the piece.
"""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from ulpcheck.functions.float_expression import evaluate
from ulpcheck.inputs.batch import Consecutive
from ulpcheck.judge.rules import Rules
from ulpcheck.kernels.cpu.kernel import Segments
from ulpcheck.kernels.graph import Value, boolean, f32, f64, u32, u64
from ulpcheck.kernels.ops import where
from ulpcheck.kernels.program import Program, trace
from ulpcheck.numbers.arrays import Bits
from ulpcheck.scoring.lanes import Indices, Lanes
from ulpcheck.scoring.summary import COLUMN, COUNTS, HIGHS, LOWS, TOTALS, Summary
from ulpcheck.scoring.tiles.programs import begin_tile_lanes

OFFSETS = ("least offset", "greatest offset")
_SAMPLED = 4  # Lanes of a stretch, evenly spread from its first to its last.
# How far an error may vary, relative to itself. Within a segment, the sampled lanes' means are then good to 3e-5. Over
# a longer stretch it is less than would tell one segment's extremes from another's.
_IN_A_SEGMENT, _IN_A_STRETCH = 2.0**-6, 2.0**-19
_NEGLIGIBLE = 2.0**-19  # In ULPs.
_IS_SUM = np.array([total.kind == "sum" for total in TOTALS.values()])
_FIRSTS, _LASTS = ([column for name, column in COLUMN.items() if name.startswith(end)] for end in ("first", "last"))


def offset_program(rules: Rules, step: int) -> Program:
    """The extremes of a result's pattern less `step` times the input's. They also differ where the rules change."""

    def body(program: Program) -> None:
        begin_tile_lanes(program)
        result, changes = program.load("r0", u32), boolean(False)
        offset = result - program.load("x0", u32) if step else result
        for text in rules.expressions:
            now, before = (evaluate(text, [f64(program.load(name, u32).view(f32))]) for name in ("x0", "previous x"))
            if isinstance(now, Value):
                changes |= now ^ before if now.type == boolean else now.view(u64) != before.view(u64)
        program.least(OFFSETS[0], where(changes, 0, offset))
        program.greatest(OFFSETS[1], where(changes, u32(-1), offset))

    return trace(body)


class EvenSegments:
    """Ascending segments of one length, whose results are known from their offsets."""

    def __init__(self, batch: Consecutive, segments: Segments, steps: Bits, offsets: Bits) -> None:
        self._batch, self._segments, self._steps, self._offsets = batch, segments, steps, offsets

    def _sampled(self, heads: Indices, counts: Indices, before: Lanes) -> Lanes:
        """For stretches of `counts` segments from `heads`. `before` has the first lane of each."""
        starts, stops = self._segments[heads, :1], self._segments[heads + counts - 1, 1:2]
        (inputs,) = self._batch.take(starts + (stops - 1 - starts) * np.arange(_SAMPLED) // (_SAMPLED - 1))
        steps = self._steps[heads, None]
        results = inputs * steps + self._offsets[heads, None]
        previous_x, previous_r = inputs - 1, results - steps
        previous_x[:, 0], previous_r[:, 0] = before.previous_x, before.previous_r
        return Lanes((inputs.ravel(),), results.ravel(), previous_x.ravel(), previous_r.ravel())

    def _spread(self, lines: Summary, counts: Indices, members: Indices) -> Summary:
        """Turns the line of each stretch's sampled lanes into a line for each of its segments."""
        starts, stops, _ = self._segments[members].T
        lines = lines * np.where(_IS_SUM, (stops[0] - starts[0]) / _SAMPLED, 1)
        summary, has_findings = np.repeat(lines, counts, axis=0), lines[:, _FIRSTS] <= lines[:, _LASTS]
        for kind in np.flatnonzero(has_findings.any(axis=0)).tolist():
            found = np.repeat(has_findings[:, kind], counts)
            summary[found, _FIRSTS[kind]], summary[found, _LASTS[kind]] = starts[found], stops[found] - 1
        return summary

    def score(
        self, take: Callable[[Indices], Lanes], screen: Callable[[Lanes, Segments], Summary]
    ) -> list[tuple[Indices, Summary]]:
        """The segments that it could score, with their summary. Whole stretches are tried before single segments."""
        (starts, stops, parts), offsets, scored = self._segments.T, self._offsets, []
        is_head = np.append(
            True, (starts[1:] != stops[:-1]) | (parts[1:] != parts[:-1]) | (offsets[1:] != offsets[:-1])
        )
        heads = np.flatnonzero(is_head)
        counts, left = np.diff(heads, append=len(starts)), np.arange(len(starts))
        for variation in (_IN_A_STRETCH, _IN_A_SEGMENT):
            sampled, at = self._sampled(heads, counts, take(starts[heads])), np.arange(len(heads)) * _SAMPLED
            lines = screen(sampled, np.array((at, at + _SAMPLED, parts[heads])).T)
            right = _holds_throughout(sampled, lines, variation)
            if len(members := left[is_scored := np.repeat(right, counts)]):
                scored.append((members, self._spread(lines[right], counts[right], members)))
            if not len(heads := left[~is_scored]):
                break
            counts, left = np.ones_like(heads), heads
        return scored


def _holds_throughout(sampled: Lanes, lines: Summary, variation: float) -> NDArray[np.bool_]:
    linear = sampled.results[::_SAMPLED] >> 23 == sampled.results[_SAMPLED - 1 :: _SAMPLED] >> 23
    agree = ~(lines[:, : len(COUNTS)].astype(np.uint8) % _SAMPLED).any(axis=1) & (lines[:, COLUMN["undecided"]] == 0)
    lows, highs = lines[:, LOWS], lines[:, HIGHS]
    steady = (highs - lows <= variation * np.minimum(abs(lows), abs(highs))).all(axis=1) | (lows[:, 0] > highs[:, 0])
    # An error that passes through zero may meet its limit there, and at no sampled lane.
    may_dip = (lows[:, 0] < 0) & (highs[:, 0] > 0) & (lines[:, COLUMN["over-limit"]] > 0)
    steady |= (np.maximum(-lows[:, 0], highs[:, 0]) <= _NEGLIGIBLE) & ~may_dip
    holds: NDArray[np.bool_] = linear & agree & steady
    return holds
