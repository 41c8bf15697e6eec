"""The first tier: for inputs at which the function all but equals a constant or x, and the result is exactly that.

That is about half of all float32 inputs: the tiny ones, the tails, overflow, and NaN. Where NaN is due, any other
result is settled here too, since a fast approximation gives one for every input outside its domain.
"""

import math
from typing import Any

from ulpcheck.judge.outcome import WRONG_CLASS, error_code_of
from ulpcheck.judge.rules import Rules
from ulpcheck.kernels import ops
from ulpcheck.kernels.graph import Value, boolean, f32, f64, i32, u32, u64
from ulpcheck.limits.model import Bound
from ulpcheck.scoring.high_words import MAGNITUDE
from ulpcheck.scoring.lane_case import LaneCase
from ulpcheck.scoring.signed_errors import Errors, Signed, add_bounds, add_errors, add_no_errors
from ulpcheck.scoring.summary import locate
from ulpcheck.screens.evaluator import TrivialResult

_ERROR = 2.0**-21  # In ULPs: 2^-45 of a value.


def applies(rules: Rules) -> bool:
    return rules.result.signed and rules.overflow == "inf" and rules.domain is None and rules.requires_specials


def _add_errors(lane: LaneCase, trivial_result: TrivialResult, scored: Value) -> None:
    """They are taken as 0, but for the relative error of a value that has underflowed."""
    program, format, (_, factor, constant, side, largest) = lane.program, lane.rules.result, trivial_result
    underflows = (factor == 0) & (constant == 0) & (side != 0)

    def near_zero(spread: Value) -> Signed:
        return Signed(-spread, f64(0.0), spread).only(scored)

    def add_underflows() -> list[Value]:
        in_ulps, all_of_it = near_zero(largest * 2.0 ** (format.mantissa_bits - format.emin)), Signed(*[-side] * 3)
        return add_errors(program, Errors(in_ulps, near_zero(largest), all_of_it.only(scored), side))

    def add_others() -> list[Value]:
        share = largest * (1 + 2.0**-40)  # The exact value may be that much smaller than the result.
        spreads = {"ulp": share * 2.0**format.precision, "abs": share * abs(f64(lane.returned)), "rel": share}
        for measure, spread in spreads.items():
            high = ops.where(scored, spread, -math.inf)
            add_bounds(program, measure, -high, high)
        return []

    ops.when(scored & underflows, add_underflows)
    ops.when(scored & ~underflows, add_others)


def count_exact_results(lane: LaneCase, value: Value, set_aside: Value) -> Value:
    """For a function that float64 computes exactly: counts the lanes that returned it, and returns the others."""
    program, returned = lane.program, f64(lane.returned)

    def within(bound: Bound, size: Any) -> Value:
        is_sized = bound.measure not in ("correct", "neighbour", "equal", "overflow")
        return lane.size(bound, size) > 0 if is_sized else boolean(bound.measure in ("correct", "neighbour"))

    finite = abs(value) < math.inf
    right = ops.where(ops.is_nan(value), lane.is_acceptable_nan(), returned.view(u64) == value.view(u64))
    right &= ~set_aside & (~finite | boolean(lane.rules.meets_limit(lane.arguments, within)))
    program.count("unscored", right & ~finite)
    add_no_errors(program, right & finite)
    return ~right


def count_trivial_results(lane: LaneCase, trivial_result: TrivialResult, x: Value, set_aside: Value) -> Value:
    """Adds the lanes that returned the trivial result to the totals, and returns the others."""
    program, rules, returned = lane.program, lane.rules, lane.returned
    constant = f32(trivial_result.constant)
    finite, follows_x = abs(constant) < float("inf"), f32(trivial_result.factor) != 0
    exact = f32(trivial_result.side) == 0

    def within(bound: Bound, size: Any) -> Value:
        if bound.measure in ("equal", "overflow"):
            return boolean(False)
        if bound.measure in ("abs", "rel"):
            return exact & (not bound.strict)
        return f32(lane.size(bound, size)) > _ERROR if bound.measure.startswith("ulp") else boolean(True)

    usable = (f32(trivial_result.usable) != 0) & (~finite | rules.meets_limit(lane.arguments, within))
    either_zero = exact & (constant == 0) & ~follows_x & (not rules.real_output.has_signed_zeros)
    compared = ops.where(either_zero, i32(MAGNITUDE), -1)
    scaled = returned * ops.where(follows_x, f32(trivial_result.factor), 1.0)
    same = (scaled.view(i32) & compared) == ops.where(follows_x, x, constant).view(i32)
    trivial: Value = (ops.is_nan(constant) | same) & usable & ~set_aside
    wrong_class = trivial & ops.is_nan(constant) & ~lane.is_acceptable_nan()

    def count_wrong_class() -> list[Value]:
        program.count("fatal-class", wrong_class)
        return locate(program, WRONG_CLASS, wrong_class)

    ops.when(wrong_class, count_wrong_class, rare=True)
    program.count("unscored", trivial & ~finite)
    program.greatest("peak", ops.where(trivial, ops.where(finite & ~exact, u32(error_code_of(_ERROR)), 0), 0))
    _add_errors(lane, trivial_result, trivial & finite)
    return ~trivial
