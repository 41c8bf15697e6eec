"""Checks beside the error: whether a result is in the function's range, and monotonic with the previous lane's."""

from fractions import Fraction
from math import isfinite
from operator import and_

from ulpcheck.functions.output import RealOutput, Stretch, Turns
from ulpcheck.kernels import ops
from ulpcheck.kernels.graph import Value, boolean, f64, unsigned
from ulpcheck.numbers.formats import F32, F64, FloatFormat, Rounding
from ulpcheck.scoring.lane_case import LaneCase

# x / spacing is good to 2^-30 up to the last turn checked. Inputs nearer than this to a turn are not checked.
_TURN_MARGIN = 2.0**-28
LAST_TURN = 2.0**22


def _rounded(lane: LaneCase, value: float, format: FloatFormat, rounding: Rounding, like: Value) -> Value:
    if isfinite(value) and value:
        rounded = format.decode(format.encode(Fraction(value), rounding))
        value = rounded if rounded == rounded else value
    return lane.program.parameter(value, like.type)


def out_of_range(lane: LaneCase) -> Value:
    """The range is rounded outward, so that no correct result is outside it in any mode."""
    format, returned = lane.rules.result, lane.returned
    low, high = lane.rules.real_output.bounds
    outside = boolean(False)
    if isfinite(low):
        outside |= returned < _rounded(lane, low, format, "down", returned)
    if isfinite(high):
        outside |= returned > _rounded(lane, high, format, "up", returned)
    return outside


def _against_turns(turns: Turns, low: Value, high: Value, rose: Value, fell: Value) -> tuple[Value, Value]:
    """Whether the result moves against the function as it is at `low`, and whether no turn comes before `high`."""
    first = ops.floor(ops.fma(f64(low), 1 / turns.spacing, turns.phase - _TURN_MARGIN))
    last = ops.floor(ops.fma(f64(high), 1 / turns.spacing, turns.phase + _TURN_MARGIN))
    even = ops.floor(first * 0.5) == first * 0.5
    against = ops.where(even, fell if turns.even_rising else rose, fell if turns.odd_rising else rose)
    return against, first == last


def non_monotonic(lane: LaneCase, x: Value, previous_x: Value, previous: Value) -> Value:
    output, returned = lane.rules.real_output, lane.returned
    ascending = x > previous_x
    descending = x < previous_x
    larger, smaller = returned > previous, returned < previous
    rose = (ascending & larger) | (descending & smaller)
    fell = (ascending & smaller) | (descending & larger)
    low, high = ops.minimum(x, previous_x), ops.maximum(x, previous_x)
    format = F64 if x.type == f64 else F32

    def against(stretch: Stretch) -> Value:
        wrong = fell if stretch.rising else rose
        if isfinite(stretch.low):
            wrong &= low >= _rounded(lane, stretch.low, format, "up", x)
        if isfinite(stretch.high):
            wrong &= high <= _rounded(lane, stretch.high, format, "down", x)
        return wrong

    broken = boolean(False)
    for stretch in output.stretches:
        broken |= against(stretch)
    if turns := output.turns:
        # The listed stretches reach at least half a spacing from zero.
        periodic = (abs(x) > turns.spacing / 2) & (abs(x) < LAST_TURN * turns.spacing)
        (broken,) = ops.when(periodic, lambda: [broken | and_(*_against_turns(turns, low, high, rose, fell))], [broken])
    return broken


def reach_of_order(output: RealOutput) -> float:
    """No input of this size or more, nor the one before it, is checked for its order."""
    ends = [abs(end) for stretch in output.stretches for end in (stretch.low, stretch.high)]
    return 1.02 * max([*ends, LAST_TURN * output.turns.spacing if output.turns else 0.0])


def may_hold_non_monotonic(output: RealOutput, low: Value, high: Value, rose: Value, fell: Value) -> Value:
    """For a run of inputs of one sign, given whether the result ever rose and ever fell as x grew. All are f64."""
    suspect = boolean(False)
    for stretch in output.stretches:
        suspect |= (fell if stretch.rising else rose) & (high > stretch.low) & (low < stretch.high)
    if turns := output.turns:
        sizes, directions = (abs(low), abs(high)), {turns.even_rising, turns.odd_rising}
        periodic = (ops.maximum(*sizes) > turns.spacing / 4) & (ops.minimum(*sizes) < 1.01 * LAST_TURN * turns.spacing)
        against, has_no_turn = _against_turns(turns, low, high, rose, fell)
        either_way = (fell & (True in directions)) | (rose & (False in directions))
        suspect |= periodic & ops.where(has_no_turn, against, either_way)
    return suspect


def may_be_non_monotonic(lane: LaneCase, x: Value, previous: Value) -> Value:
    """A cheap test that misses nothing. Patterns ascend, so x falls from lane to lane where it is negative."""
    output, bits = lane.rules.real_output, unsigned(x.type.bits)
    change = lane.returned - previous
    if change.type != x.type:
        return change != 0
    change = (change.view(bits) ^ (x.view(bits) & (1 << bits.bits - 1))).view(x.type)
    suspect, turns = boolean(False), output.turns
    if turns:
        reach = abs(x) < LAST_TURN * turns.spacing
        if turns.even_rising and turns.odd_rising:
            return reach & (change < 0)
        suspect = reach & (abs(x) > turns.spacing / 2)
    for stretch in output.stretches:
        against = change < 0 if stretch.rising else change > 0
        for end, mode, inside in ((stretch.low, "up", x.__ge__), (stretch.high, "down", x.__le__)):
            if isfinite(end):
                against &= inside(_rounded(lane, end, F64 if x.type == f64 else F32, mode, x))  # type: ignore[arg-type]
        suspect |= against
    return suspect
