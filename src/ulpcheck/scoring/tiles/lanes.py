"""What one lane adds to its tile's totals. They hold if the least `clearance` is above 0, and all are finite."""

import math
from functools import partial

from ulpcheck.judge.outcome import EDGES, NON_MONOTONIC, OUT_OF_RANGE, OVER_LIMIT
from ulpcheck.kernels import ops
from ulpcheck.kernels.graph import Value, boolean, f32, i32, u16, u32
from ulpcheck.kernels.program import Program
from ulpcheck.limits.expression import evaluate
from ulpcheck.numbers.formats import F32
from ulpcheck.scoring import range_and_order
from ulpcheck.scoring.lane_case import LaneCase
from ulpcheck.scoring.summary import ABOVE, locate
from ulpcheck.scoring.tiles.verdicts import Verdicts
from ulpcheck.screens.tiles.model import ROUNDING, TILE_BITS, Deviation, Scale

_LARGE = (
    0.62  # Just under the second histogram edge. A good routine has few larger errors, so work for them is skipped.
)
_GROUP_ENDS = (9, len(EDGES))  # So is the counting of errors above 4.
_UNDER_EVERY_EDGE = 0.47


def _count_edges(program: Program, size: Value, first: int = 1) -> list[Value]:
    """No size is on an edge, so its upper half places it. Twice as many halves fit in a register."""
    end, upper = next(end for end in _GROUP_ENDS if end > first), u16(size.view(u32) >> 16)
    for name, edge in zip(ABOVE[first:end], EDGES[first:end], strict=True):
        program.sum(name, (F32.encode(edge) >> 16) - 1 - upper >> 15)  # The borrow.
    if end < len(EDGES):
        ops.when(size > EDGES[end - 1], partial(_count_edges, program, size, end))
    return []


def _clearance_of_edges(size: Value, margin: Value) -> Value:
    """Above 0 if no histogram edge is within the error's uncertainty, and then the margin is under 1/32.

    An edge has three significant bits. The other 21, read as a signed number, count the float32 steps to the nearest
    such value. A step is at least 2^-25, and `ROUNDING` is at most 8 of them.
    """
    steps = f32(abs(ops.maximum(size, _UNDER_EVERY_EDGE).view(i32) << 11))
    return ops.fma(margin, -(2.0 ** (25 + 11)), steps) - 10 * 2.0**11


def _add_signed(program: Program, deviation: Deviation) -> None:
    """A margin or a sign that is the same throughout the tile is left to the summary."""
    for measure, (error, margin) in deviation.errors.items():
        program.least(f"low {measure}", error if margin.uniform else error - margin)
        program.greatest(f"high {measure}", error if margin.uniform else error + margin)
        program.sum(f"sum {measure}", error)
        program.sum(f"squares {measure}", error, times=error)
        if not deviation.sign.uniform:
            program.sum(f"outward {measure}", error, times=deviation.sign)


def _error_code(size: Value) -> Value:
    """Of an f32. See `outcome.error_code_of`."""
    return ((size.view(u32) + 7) >> 3) + ((1023 - 127) << 20)


def _check_order(lane: LaneCase) -> None:
    program, output = lane.program, lane.rules.real_output

    def examine() -> list[Value]:
        x, previous_x, previous = (program.load(name, u32).view(f32) for name in ("x0", "previous x", "previous r"))
        return locate(program, NON_MONOTONIC, range_and_order.non_monotonic(lane, x, previous_x, previous))

    def screen() -> list[Value]:
        x, previous = (program.load(name, u32).view(f32) for name in ("x0", "previous r"))
        ops.when(range_and_order.may_be_non_monotonic(lane, x, previous), examine, rare=True)
        return []

    if output.turns:
        ops.when(
            abs((program.shared("table", u32) << 23 - TILE_BITS).view(f32))
            < range_and_order.LAST_TURN * output.turns.spacing,
            screen,
        )
    elif output.stretches:
        screen()


def add_lane(lane: LaneCase, deviation: Deviation, scales: dict[str, Scale]) -> None:
    program, rules, verdicts = lane.program, lane.rules, Verdicts(lane, deviation, scales)
    size = verdicts.size
    clearance = abs(size - 0.5) - (verdicts.margin + ROUNDING * 0.75)
    for other in (deviation.clearance, verdicts.clearance, abs(lane.returned) if rules.flush else None):
        clearance = clearance if other is None else ops.minimum(clearance, other)
    program.least("clearance", clearance)
    program.count(ABOVE[0], size > 0.5)
    if rules.rounding != "nearest":
        program.count("misrounded", ~verdicts.correct)
    _add_signed(program, deviation)

    promised = boolean(True if rules.domain is None else evaluate(rules.domain, lane.arguments))
    if rules.domain is not None:
        program.count("outside", ~promised)
    suspect = promised & ~verdicts.meets_limit(surely=True) if rules.limit else boolean(False)
    out_of_range = range_and_order.out_of_range(lane)

    def count_over_limit() -> list[Value]:
        program.least("clearance", ops.where(suspect & verdicts.meets_limit(surely=False), f32(0.0), math.inf))
        return locate(program, OVER_LIMIT, suspect, _error_code(verdicts.most))

    def count_findings() -> list[Value]:
        ops.when(suspect, count_over_limit)
        ops.when(out_of_range, partial(locate, program, OUT_OF_RANGE, out_of_range), rare=True)
        return []

    def count_unusual() -> list[Value]:
        program.least("clearance", _clearance_of_edges(size, verdicts.margin))
        _count_edges(program, size)
        ops.when(suspect | out_of_range, count_findings)
        return []

    ops.when((verdicts.most > _LARGE) | suspect | out_of_range, count_unusual)
    _check_order(lane)
