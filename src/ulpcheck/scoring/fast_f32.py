"""The fast tier for results of up to 32 bits: counts the plain lanes in few operations, and passes on the rest.

It serves rounding to nearest. A lane is plain when the exact value y is in the normal range, the screen's bound is at
most 2^-22 ULP, and the error is clear of every histogram edge and of the limit. `error` is the high word (see
`high_words`) of an upper bound on the error, less a constant. At 0.5 ULP one unit of it is 2^-21 ULP, so the true
error's high word is at most two below.
"""

from functools import partial
from typing import Any

from ulpcheck.functions.float_expression import evaluate
from ulpcheck.judge.outcome import EDGES, OVER_LIMIT, error_code_of
from ulpcheck.kernels import ops
from ulpcheck.kernels.graph import Value, boolean, f64, i32, u32
from ulpcheck.limits.model import Bound
from ulpcheck.scoring.high_words import EXPONENT, MAGNITUDE, between, high_i32
from ulpcheck.scoring.lane_case import LaneCase
from ulpcheck.scoring.signed_errors import add_errors, add_no_errors, estimated_errors, plain_errors
from ulpcheck.scoring.summary import ABOVE, count_edges, locate
from ulpcheck.screens.evaluator import Estimate

_BOUND_BITS = 45  # A plain lane's bound is under 2^-45 of y's binade.
_SLACK = 16  # Units of `error` that cover the bound for errors from _SMALL up.
_SMALL = 2.0**-4
_LARGE = 0.62  # Just under the second histogram edge. Larger errors are rare, so the work for them is mostly skipped.
_MANTISSA = 0xFFFFF


class _FastF32:
    def __init__(self, lane: LaneCase, estimate: Estimate, y: Value, set_aside: Value) -> None:
        self.lane, self.estimate, self.y, self.set_aside = lane, estimate, y, set_aside
        self.program, self.rules, self.format = lane.program, lane.rules, lane.rules.result
        self.origin = error_code_of(2.0**self.format.mantissa_bits)
        distance = abs(f64(lane.returned) - y)
        self.distance = distance if estimate.bound is None else distance + estimate.bound
        self.y_word = high_i32(y)
        self.magnitude_word = self.y_word & MAGNITUDE
        self.error = high_i32(self.distance) - (self.magnitude_word & EXPONENT)
        # Beside an anchor the estimate is on the true side of every histogram edge. An exact value may be on one.
        self.beside = estimate.bound > abs(y) * 2.0**-48 if estimate.one_sided and estimate.bound is not None else None

    def _at(self, ulps: float) -> int:
        """The value of `error` for an error of so many ULPs."""
        return error_code_of(ulps) - self.origin

    def _error_code(self, error: Value, plain: Value) -> Value:
        error_code = ops.maximum(error + (self.origin + 1), 1)
        if self.estimate.may_be_exact:
            plain &= self.distance != 0
        return ops.where(plain, error_code, 0).view(u32)

    def _tight(self, binade: Value) -> Value:
        if self.estimate.bound is None or self.estimate.tight:
            return boolean(True)
        return high_i32(self.estimate.bound) & MAGNITUDE < binade - (_BOUND_BITS << 20)

    def _threshold(self, bound: Bound, size: Value, binade: Value) -> Value:
        """An `error` under which a result is within the bound, but for the slack."""
        match bound.measure:
            case "abs" if bound.share:  # Either part alone will do.
                relative = self._threshold(bound.relative_part, self.lane.share(bound), binade)
                return ops.maximum(high_i32(size) - binade, relative)
            case "abs":
                return high_i32(size) - binade
            case "rel":  # A normal y is at least 2^(p-1) ULPs; a smaller one is never plain under this measure.
                return ops.where(binade > self.magnitude_word, self._at(_SMALL), high_i32(size) - error_code_of(1.0))
            case "correct" | "neighbour":
                return i32(self._at(0.5) + _SLACK)
            case "equal" | "overflow":  # No error is small enough to show that.
                return i32(self._at(_SMALL))
            case "steps":  # Below a power of two the steps are half as long.
                # They halve again in each lower binade, so at most half a binade is allowed here.
                size = ops.clamp(ops.floor(size) * 0.5, 0.5 + 2.0**-17, 2.0 ** (self.format.mantissa_bits - 1))
            case "ulp-opencl" if self.estimate.may_be_exact:
                size = ops.where(
                    self.magnitude_word & _MANTISSA == 0, ops.minimum(size, ops.maximum(size * 0.5, 0.49)), size
                )
        return high_i32(size) - self.origin

    def _within_limit(self, error: Value, binade: Value) -> Value:
        def within(bound: Bound, size: Any) -> Value:
            threshold = self._threshold(bound, self.lane.size(bound, size), binade)
            return ops.maximum(error, self._at(_SMALL)) < threshold - _SLACK

        return boolean(self.rules.meets_limit(self.lane.arguments, within))

    def _unless_beside(self, doubt: Value) -> Value:
        return doubt if self.beside is None else doubt & ~(self.beside & (self.error < self._at(2.0**26)))

    def _count_large(self, doubt: Value, limit: Bound | None) -> list[Value]:
        error, program = self.error, self.program
        doubt |= ~(abs(self.lane.returned) < float("inf"))
        doubt |= self._unless_beside((error & 0x3FFFC == 0) & (error >= self._at(_LARGE)))
        # Beside a power of two the ULP itself is in doubt. An error under 4 is then beside an edge as well.
        doubt |= self._unless_beside(((self.magnitude_word + 1) & _MANTISSA < 2) & (error >= self._at(3.75)))
        if self.estimate.one_sided:
            doubt |= self.lane.is_far_below(self.y)
        if self.rules.flush:
            doubt |= self.lane.returned == 0
        if limit:
            threshold = high_i32(self.lane.size(limit, float(limit.size))) - self.origin
            near = between(error - threshold, -1, 4)
            doubt |= self._unless_beside(near) if float(limit.size) * 8 % 1 == 0 and float(limit.size) < 2**16 else near
            over = (error >= threshold) & ~doubt
            ops.when(over, lambda: locate(program, OVER_LIMIT, over, self._error_code(error, over)))
        count_edges(program, ops.where(doubt, 0, error + (self.origin + 1)), first=1)
        return [doubt]

    def _count_extremes(self, extreme: Value, passed_on: Value) -> list[Value]:
        """Correct results outside the normal range. Returns the lanes that are still to be passed on."""
        format, rules, returned = self.format, self.rules, self.lane.returned
        negative, smallest = self.y_word < 0, error_code_of(2.0**format.emin)
        same_sign = ~(negative ^ ops.sign_set(returned))
        if format.nan_for_negative_zero:
            same_sign |= returned == 0
        error = high_i32(self.distance) - smallest
        small = (self.magnitude_word < smallest) & same_sign & (error < self._at(0.49)) & format.has_zero
        if self.estimate.bound is not None:
            small &= (self.estimate.bound < abs(self.y)) | (self.estimate.bound == 0)
        small &= self._within_limit(error, i32(smallest)) & self._tight(i32(smallest))

        due = self.lane.due_beyond(negative, returned.type)
        beyond = between(self.magnitude_word, error_code_of(2.0 ** (format.emax + 2)), EXPONENT) & self._tight(
            self.magnitude_word
        )
        nan_due = ops.is_nan(self.y) | (beyond & ops.is_nan(due))
        if not format.signed:
            nan_due |= (self.y < 0) & self._tight(self.magnitude_word)
        special = ((beyond & (returned == due)) | (nan_due & self.lane.is_acceptable_nan())) & rules.requires_specials

        usable = extreme & ~self.set_aside
        finite = abs(returned) < float("inf")
        if not format.has_nan:  # A number that stands in for NaN has no error.
            finite &= ~nan_due
        self.program.count("unscored", usable & special & ~finite)
        self.program.greatest("peak", self._error_code(error, usable & small))
        measured, faultless = usable & small, usable & special & finite & ~small
        errors = partial(estimated_errors, self.lane, self.estimate, self.y, measured, boolean(False))
        ops.when(measured, lambda: add_errors(self.program, errors()))
        ops.when(faultless, partial(add_no_errors, self.program, faultless))
        return [passed_on & ~(usable & (small | special))]

    def count(self) -> Value:
        format, program, error, limit = self.format, self.program, self.error, self.rules.limit_in_ulps
        limit = limit if limit and float(limit.size) >= 0.5 else None
        # From just over the smallest normal, so that the binade is not in doubt, to just under the largest value.
        lowest = error_code_of(2.0**format.emin) + 1
        sizes = lowest, max(error_code_of(format.max_value) - 2, lowest)
        extreme = ~between(self.magnitude_word if format.signed else self.y_word, *sizes)
        at_half = self._unless_beside(between(error, self._at(0.5), self._at(0.5) + 4))
        doubt = self.set_aside | extreme | at_half | ~self._tight(self.magnitude_word & EXPONENT)
        large = error >= self._at(_LARGE if not limit or float(limit.size) >= EDGES[1] else 0.49)
        if not limit:
            doubt |= ~self._within_limit(error, self.magnitude_word & EXPONENT)
        elif limit.measure == "ulp-opencl" and self.estimate.may_be_exact:
            doubt |= large & self._unless_beside(self.magnitude_word & _MANTISSA == 0)
        (doubt,) = ops.when(large, lambda: self._count_large(doubt | ~large, limit), [doubt])
        misrounded = (error >= self._at(0.5)) & ~doubt
        program.count("misrounded", misrounded)
        program.count(ABOVE[0], misrounded)
        program.greatest("peak", self._error_code(error, ~doubt))
        ops.when(~doubt, lambda: add_errors(program, plain_errors(self.lane, self.estimate, self.y, ~doubt)))
        return ops.when(extreme, lambda: self._count_extremes(extreme, doubt), [doubt])[0]


def count_plain_lanes(lane: LaneCase, estimate: Estimate, value: Value, set_aside: Value) -> Value:
    """Adds the plain lanes to the totals, and returns the others, among them those `set_aside`."""
    if lane.rules.domain:
        set_aside |= ~boolean(evaluate(lane.rules.domain, lane.arguments))
    return _FastF32(lane, estimate, value, set_aside).count()
