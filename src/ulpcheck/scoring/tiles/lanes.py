"""What one lane adds to its tile's totals, in two passes. The second is only for tiles that the first finds unusual.

The first has no branch, since a good routine's errors fall at random and no branch on them can be foreseen.
"""

import math
from functools import partial

from ulpcheck.functions.float_expression import evaluate
from ulpcheck.judge.outcome import EDGES, NON_MONOTONIC, OUT_OF_RANGE, OVER_LIMIT
from ulpcheck.judge.rules import Rules
from ulpcheck.kernels import ops
from ulpcheck.kernels.graph import Type, Value, boolean, f32, i32, u32
from ulpcheck.kernels.program import Program
from ulpcheck.limits.model import Bound
from ulpcheck.numbers.formats import F32
from ulpcheck.scoring import range_and_order
from ulpcheck.scoring.lane_case import LaneCase
from ulpcheck.scoring.summary import ABOVE, locate
from ulpcheck.scoring.tiles.verdicts import Verdicts
from ulpcheck.screens.tiles.model import TILE_BITS, Deviation, Scale

USUAL_ERROR = 4.0  # In ULPs. The first pass counts the errors above each histogram edge under this.
_USUAL_EDGES = EDGES.index(USUAL_ERROR)
_UNDER_EVERY_EDGE = 0.47
_HALF_WORD, _BYTE = Type("i", 16), Type("i", 8)


def _count_edges(program: Program, size: Value, edges: slice) -> None:
    """No size is on an edge, so three significant bits place it. Four times as many bytes fit in a register."""
    one = F32.encode(1.0) >> 21
    quarters = _BYTE(ops.clamp(_HALF_WORD(size.view(u32) >> 21) - one, -128, 127))
    for name, edge in zip(ABOVE[edges], EDGES[edges], strict=True):
        program.count(name, quarters >= (F32.encode(edge) >> 21) - one)


def _off_edge(size: Value) -> Value:
    """An edge has three significant bits. The other 21, read as a signed number, count the float32 steps to the nearest
    such value. This is 2^11 times their size.
    """
    return abs(ops.maximum(size, _UNDER_EVERY_EDGE).view(i32) << 11).view(u32)


def clearance_of_edges(off_edge: Value, margin: Value) -> Value:
    """Above 0 if no histogram edge is within the error's uncertainty, and then the margin is under 1/32.

    A step is at least 2^-25, and `ROUNDING` is at most 8 of them. A signed conversion errs only toward doubt.
    """
    return ops.fma(margin, -(2.0 ** (25 + 11)), f32(off_edge.view(i32))) - 10 * 2.0**11


def _add_signed(program: Program, deviation: Deviation) -> None:
    """A margin or a sign that is the same throughout the tile is left to the summary."""
    for measure, (error, margin) in deviation.errors.items():
        program.begin_stage(needed=deviation.is_tilted if measure == "rel" else None)
        program.least(f"low {measure}", error if margin.uniform else error - margin)
        program.greatest(f"high {measure}", error if margin.uniform else error + margin)
        program.sum(f"sum {measure}", error)
        program.sum(f"squares {measure}", error, times=error)
        if not deviation.sign.uniform:
            program.sum(f"outward {measure}", error, times=deviation.sign)


def _is_promised(lane: LaneCase) -> Value:
    return boolean(True if lane.rules.domain is None else evaluate(lane.rules.domain, lane.arguments))


def _add_changes(lane: LaneCase) -> None:
    """Of a tile that is used, only the first lane's change can be NaN. An extreme passes over a NaN in that lane."""
    program, reach = lane.program, range_and_order.reach_of_order(lane.rules.real_output)
    foot = (program.shared("table", u32) >> TILE_BITS << 23).view(f32)  # Of the tile's binade.
    program.begin_stage(needed=abs(foot) < reach if math.isfinite(reach) else None)
    change = lane.returned - program.load("previous r", u32).view(f32)
    program.least("least change", change)
    program.greatest("greatest change", change)


def plain_limit(rules: Rules) -> Bound | None:
    """A bound in ULPs within which any result meets the limit. A tile's extremes then show whether all of it does."""
    return None if rules.domain else rules.limit_in_ulps


def add_usual(lane: LaneCase, deviation: Deviation, scales: dict[str, Scale]) -> None:
    program, rules, verdicts = lane.program, lane.rules, Verdicts(lane, deviation, scales)
    output = rules.real_output
    _add_signed(program, deviation)
    if output.stretches:
        _add_changes(lane)
    program.begin_stage()
    for bound, name, keep in zip(output.bounds, ("least", "greatest"), (program.least, program.greatest), strict=True):
        if math.isfinite(bound):
            keep(f"{name} result", lane.returned)
    if rules.rounding != "nearest":
        program.count("misrounded", ~verdicts.correct)
    if rules.domain is not None:
        program.count("outside", ~_is_promised(lane))
    if rules.limit and not plain_limit(rules):
        program.count("suspects", _is_promised(lane) & ~verdicts.meets_limit(surely=True))
    clearances = [deviation.clearance, verdicts.clearance]
    if not verdicts.margin.uniform:
        clearances.append(clearance_of_edges(_off_edge(verdicts.size), verdicts.margin))
    for clearance in (each for each in clearances if each is not None):
        program.least("clearance", clearance)
    program.begin_stage(registers=4)
    if verdicts.margin.uniform:
        program.least("off edge", _off_edge(verdicts.size))
    _count_edges(program, verdicts.size, slice(_USUAL_EDGES))


def _error_code(size: Value) -> Value:
    """Of an f32. See `outcome.error_code_of`."""
    return ((size.view(u32) + 7) >> 3) + ((1023 - 127) << 20)


def add_unusual(lane: LaneCase, deviation: Deviation, scales: dict[str, Scale]) -> None:
    """Large errors, and findings."""
    program, rules, verdicts = lane.program, lane.rules, Verdicts(lane, deviation, scales)
    _count_edges(program, verdicts.size, slice(_USUAL_EDGES, None))
    doubtful = lane.returned == 0 if rules.flush else boolean(False)
    if rules.limit:
        suspect = _is_promised(lane) & ~verdicts.meets_limit(surely=True)
        doubtful |= suspect & verdicts.meets_limit(surely=False)
        locate(program, OVER_LIMIT, suspect, _error_code(verdicts.most))
    if rules.limit or rules.flush:
        program.count("doubts", doubtful)
    out_of_range = range_and_order.out_of_range(lane)
    ops.when(out_of_range, partial(locate, program, OUT_OF_RANGE, out_of_range), rare=True)
    if rules.real_output.stretches:
        x, previous_x, previous = (program.load(name, u32).view(f32) for name in ("x0", "previous x", "previous r"))
        ops.when(
            range_and_order.may_be_non_monotonic(lane, x, previous),
            lambda: locate(program, NON_MONOTONIC, range_and_order.non_monotonic(lane, x, previous_x, previous)),
        )
