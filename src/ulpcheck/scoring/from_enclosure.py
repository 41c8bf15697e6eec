"""The last tier: scores from an enclosure, without losing a tiny residual, for results of any format.

It works in ULPs of the exact value y, and on its magnitude: the sign of y is taken out of both y and the result.
"""

import math
from typing import Any

from ulpcheck.judge import outcome
from ulpcheck.judge.judgement import FLUSH_MEASURES, GAP_BELOW_MEASURES, floor_exponent
from ulpcheck.judge.outcome import FATAL, FLUSHED, MISROUNDED, OVER_LIMIT, UNDECIDED, UNSCORED, WRONG_CLASS, ZERO_SIGN
from ulpcheck.kernels import ops
from ulpcheck.kernels.graph import Operand, Value, boolean, f64, i32, u32, u64
from ulpcheck.limits.model import Bound
from ulpcheck.numbers.formats import F64
from ulpcheck.scoring.lane_case import DUE_SPECIAL, LaneCase, Score, flag
from ulpcheck.scoring.signed_errors import ROUNDINGS, SHARE_BITS, ULP_BITS, Errors, Signed, relative, resolved
from ulpcheck.screens.evaluator import GAP, Enclosure
from ulpcheck.screens.float32.evaluators import power_of_two

VAST = 2.0**1010  # Past the error cap, with room left to add.
SPECK = 2.0**-1000  # Stands in for a nonzero number too small to scale, and keeps its sign.
# In ULPs. An error under this has the same bin and rank in the ULPs of either binade, as where the result is 1 and the
# exact value is too near 1 for its side to be known.
_SLIGHT = 2.0**-24
_LAST_EXACT_EDGE = 2.0**10  # An error within its bound of a higher histogram edge is counted above it.


def exponent_of(value: Value) -> Value:
    """floor(log2 |value|); -1023 for zero and subnormals."""
    return f64(((ops.high_word(value) >> 20) & 0x7FF).view(i32) - 1023)


def scaled(value: Value, exponent: Value) -> Value:
    """value * 2^exponent for any exponent, held between SPECK and VAST in size."""
    exponent = ops.clamp(exponent, -2100.0, 2100.0)
    third = ops.trunc(exponent * (1 / 3))
    product = value * power_of_two(third) * power_of_two(third) * power_of_two(exponent - 2 * third)
    return ops.where(value == 0, value, ops.copysign(ops.clamp(abs(product), SPECK, VAST), value))


def two_sum(a: Value, b: Value) -> tuple[Value, Value]:
    total = a + b
    part = total - a
    return total, (a - (total - part)) + (b - part)


def _nearest_with(value: Value, dropped_bits: int) -> Value:
    """The nearest float64 whose low bits are zero."""
    return ((value.view(u64) + (1 << (dropped_bits - 1))) & -(1 << dropped_bits)).view(f64)


def _is_odd(whole: Value) -> Value:
    return ops.rint(whole * 0.5) != whole * 0.5


class _FromEnclosure:
    def __init__(self, lane: LaneCase, enclosure: Enclosure) -> None:
        self.lane, self.rules, self.format = lane, lane.rules, lane.rules.result
        # With a shift or with float64, scaling to ULPs could leave float64's range.
        self.needs_clamping = enclosure.shift is not None or F64 in self.rules.float_formats
        anchor, residual, bound, shift = enclosure
        self.total = anchor + residual
        self.inexact = bound > 0
        self.negative = ops.sign_set(ops.where(self.total == 0, anchor, self.total))
        self.negative &= (self.total != 0) | self.format.signed
        self.sign = ops.where(self.negative, f64(-1.0), 1.0)
        self.sign_in_doubt = self.inexact & (abs(self.total) <= bound)
        anchor, residual = anchor * self.sign, residual * self.sign
        if self.format.negative == "magnitude":
            self.total, self.negative, self.sign = abs(self.total), boolean(False), f64(1.0)

        # Adding the residual may have carried the sum onto a power of two from below.
        power = _nearest_with(abs(self.total), 52)
        power = ops.where(power == math.inf, 2.0**1023, power)
        past_power = (anchor - power) + residual
        exponent = exponent_of(power) - f64(past_power < 0) + (0.0 if shift is None else shift)
        exponent = ops.where(self.total == 0, self.format.emin, exponent)
        in_range = (exponent >= self.format.emin - 1) & (exponent <= self.format.emax + 1)
        self.binade_in_doubt = self.inexact & (abs(past_power) <= bound) & in_range
        self.at_power = (
            ~self.inexact & (past_power == 0) & (exponent > self.format.emin) & (exponent <= self.format.emax)
        )
        self.exponent = ops.clamp(exponent, self.format.emin, self.format.emax)

        self.to_ulps = self.format.mantissa_bits - self.exponent
        from_enclosure = self.to_ulps if shift is None else self.to_ulps + shift
        self.anchor, self.residual, self.bound = (
            self._scale(part, from_enclosure) for part in (anchor, residual, bound)
        )
        if self.needs_clamping:
            # Parts that were clamped have lost their proportions, but the value then overflows or vanishes anyway.
            speck, vast = (abs(self.anchor) <= 4 * SPECK) & (anchor != 0), abs(self.anchor) == VAST
            self.residual = ops.where(speck | vast, 0.0, self.residual)
            faint = self.inexact & (self.bound == SPECK) & (abs(residual) > bound)
            self.bound = ops.where(speck | vast | faint, ops.minimum(self.bound, SPECK / 2), self.bound)
        if not self.format.has_zero:
            under = exponent < self.format.emin
            under |= self.total == 0
            self.anchor = ops.where(under, 2.0**self.format.mantissa_bits, self.anchor)
            self.residual, self.bound = (ops.where(under, 0.0, part) for part in (self.residual, self.bound))
            self.inexact &= ~under
        self.value = self.anchor + self.residual

        self.returned = f64(lane.returned)
        self.infinite = abs(self.returned) == math.inf
        stand_in = self._scale(ops.copysign(2.0**self.format.emax, self.returned), self.to_ulps + 1)
        self.result = ops.where(self.infinite, stand_in, self._scale(self.returned, self.to_ulps)) * self.sign
        # The error is head + tail - residual, with its sign taken out of each.
        head, tail = two_sum(self.result, -self.anchor)
        difference = (head - self.residual) + tail
        self.direction = ops.copysign(1.0, difference)
        self.head, self.tail, self.rest = (part * self.direction for part in (head, tail, self.residual))
        self.error = abs(difference)
        if self.needs_clamping:  # A result can be small enough to reach into the GAP beside an anchor.
            opposed = (self.tail != 0) & ~(ops.sign_set(self.tail) ^ ops.sign_set(self.rest))
            self.bound = ops.where(opposed, self.bound * (1 + GAP), self.bound)
        self.due, self.due_in_doubt = self._round()
        self.overflows = (self.due > self._largest()) & (self.exponent == self.format.emax)

    def _scale(self, value: Value, exponent: Value) -> Value:
        return scaled(value, exponent) if self.needs_clamping else value * power_of_two(exponent)

    def _in_doubt(self, margin: Value, slack: Operand = 0.0) -> Value:
        return (abs(margin) <= self.bound + slack) & (self.bound + slack > 0)

    def _margin(self, threshold: Operand) -> Value:
        """error - threshold. Where that is small, the first difference is exact."""
        return ((self.head - threshold) + self.tail) - self.rest

    def _neighbours(self) -> tuple[Value, Value]:
        """The whole number nearest the value, to within a rounding, and the anchor's exact offset from it."""
        whole = ops.rint(self.anchor)
        whole += ops.rint((self.anchor - whole) + self.residual)
        return whole, self.anchor - whole

    def _round(self) -> tuple[Value, Value]:
        """The magnitude due, as if the exponent had no upper end."""
        whole, offset = self._neighbours()
        if self.rules.rounding == "nearest":
            over, under, odd = (offset - 0.5) + self.residual, (offset + 0.5) + self.residual, _is_odd(whole)
            step = f64((over > 0) | ((over == 0) & odd)) - f64((under < 0) | ((under == 0) & odd))
            return whole + step, self._in_doubt(over) | self._in_doubt(under)
        rest = offset + self.residual
        outward = {"zero": boolean(False), "up": ~self.negative, "down": self.negative}[self.rules.rounding]
        return whole + ops.where(outward, f64(rest > 0), -f64(rest < 0)), self._in_doubt(rest)

    def _steps(self, due_value: Value, overflows: Value) -> Value:
        """How many representable values the result lies from the one due."""
        format, per_binade = self.format, 2.0**self.format.mantissa_bits
        exponent = ops.clamp(exponent_of(self.returned), format.emin, format.emax)
        own = ops.where(self.infinite, 2 * per_binade, self._scale(abs(self.returned), format.mantissa_bits - exponent))
        due = ops.where(overflows, self._largest() + f64(abs(due_value) == math.inf), self.due)
        apart = abs((own - due) + (exponent - self.exponent) * per_binade)
        across_zero = own + due + (exponent + self.exponent - 2 * format.emin) * per_binade
        return ops.where(self.result < 0, across_zero, apart)

    def _largest(self) -> float:
        return math.ldexp(self.format.max_value, self.format.mantissa_bits - self.format.emax)

    def _allowance(self, bound: Bound, size: Value) -> Value:
        """A bound's size in ULPs."""
        if bound.measure == "abs":
            fixed = self._scale(size, self.to_ulps)
            return ops.fma(self.lane.share(bound), self.value, fixed) if bound.share else fixed
        if bound.measure == "rel":
            return size * self.value
        return ops.where(self.at_power, size * 0.5, size) if bound.measure in GAP_BELOW_MEASURES else size

    def _within(self, bound: Bound, size: Value, correct: Value, steps: Value) -> tuple[Value, Value]:
        """Whether the result is surely within the bound, and whether it may be."""
        if bound.measure in ("correct", "steps"):
            within = correct if bound.measure == "correct" else steps <= size
            return within, within
        if bound.measure == "equal":
            return self.returned == size, self.returned == size
        if bound.measure == "overflow":
            largest = self._scale(f64(self.format.max_value), self.to_ulps)
            excess = (self.value - largest) + self._allowance(bound, size)
            slack = self.bound + largest * 2.0**-50  # The sums round.
            infinite = self.infinite & (self.result > 0)
            return infinite & (excess > slack), infinite & (excess >= -slack)
        if bound.measure == "neighbour":
            whole, offset = self._neighbours()
            rest = offset + self.residual
            largest = ops.where(self.exponent == self.format.emax, f64(self._largest()), math.inf)
            below = ops.minimum(whole - f64(rest < 0), largest)
            above = ops.minimum(whole + f64(rest > 0), largest + float(self.rules.overflow == "inf"))
            within = (self.result == below) | (self.result == above)
            doubt = self._in_doubt(rest) & (self.result != whole)
            return within & ~doubt, within | doubt
        allowance = self._allowance(bound, size)
        margin = self._margin(allowance)
        if bound.measure == "rel" or bound.share:
            # The value is on both sides, so its uncertainty counts (direction + share) times, and the product rounds.
            share = self.lane.share(bound) if bound.share else size
            spread = ops.fma(self.bound, abs(self.direction + share), allowance * 2.0**-51)
            doubt = (abs(margin) <= spread) & (spread > 0)
        else:
            doubt = self._in_doubt(margin)
        if self.needs_clamping:  # An allowance can be small enough to end in the gap beside an anchor.
            doubt |= (allowance > 0) & (allowance < self.bound) & self._in_doubt(margin, self.bound * GAP)
        if bound.measure == "abs" and self.needs_clamping:
            # Where both were clamped, y is nothing beside them, and they are compared as they came.
            clamped = (allowance >= VAST) & (abs(self.result) == VAST)
            margin = ops.where(clamped, abs(self.returned) - size, margin)
            doubt |= clamped & ~(abs(margin) > 0)
        within = margin < 0 if bound.strict else margin <= 0
        if bound.finite:
            within, doubt = (each & (self.overflows | ~self.infinite) for each in (within, doubt))
        return within & ~doubt, within | doubt

    def _meets(self, test: Any) -> tuple[Value, Value]:
        """Applies the limit to a test that gives (surely, possibly)."""
        lane = self.lane
        surely, possibly = (
            boolean(self.rules.meets_limit(lane.arguments, lambda b, size, i=i: test(b, lane.size(b, size))[i]))  # type: ignore[misc]
            for i in (0, 1)
        )
        return surely, possibly

    def _may_flush(self) -> tuple[Value, Value]:
        """Whether the result may be flushed to zero, by OpenCL's rule 2: (surely, possibly)."""
        smallest_normal = self._scale(f64(1.0), self.to_ulps + self.format.emin)
        excess = (self.anchor - smallest_normal) + self.residual

        def reaches(bound: Bound, size: Value) -> tuple[Value, Value]:
            if bound.measure not in FLUSH_MEASURES:
                return boolean(False), boolean(False)
            allowance = self._allowance(bound, size)
            margin = excess - allowance
            doubt = self._in_doubt(margin, allowance * 2.0**-51)
            return (margin < 0) & ~doubt, (margin < 0) | doubt

        limited = self.rules.has_limit_at(self.lane.arguments)
        surely, possibly = (reach & limited for reach in self._meets(reaches))
        doubt, nonzero = self._in_doubt(excess), self.total != 0
        return (surely | ((excess < 0) & ~doubt)) & nonzero, (possibly | (excess < 0) | doubt) & nonzero

    def _allows_slight_errors(self) -> Value:
        """Whether no bound in ULPs is so tight that a slight error, doubled, could be over it."""
        sizes = (bound.size for bound in self.rules.bounds if bound.measure.startswith("ulp"))
        return boolean(all(not isinstance(size, str) and size > 2 * _SLIGHT for size in sizes))

    def _error_code(self) -> tuple[Value, Value]:
        """An upper bound on the error code, and whether the histogram's bin is in doubt."""
        step = _nearest_with(self.error + self.bound, 32)
        error_code = ops.high_word(step) + u32(self._margin(step) + self.bound > 0)
        edge = ops.maximum(_nearest_with(self.error, 50), 0.5)
        # Edges are an eighth of themselves apart, so a bound under 1/32 of one reaches no other.
        doubt = (self._in_doubt(self._margin(edge)) & (edge <= _LAST_EXACT_EDGE)) | (self.bound * 32 > edge)
        doubt &= self.error - self.bound <= 2 * outcome.EDGES[-1]
        return ops.minimum(error_code, outcome.error_code_of(outcome.ERROR_CAP)), doubt

    def _signed_errors(self, faultless: Value) -> Errors:
        format, doubt = self.format, self.bound * (1 + GAP)
        floor = 2.0 ** (floor_exponent(format) - format.emin + format.mantissa_bits)
        doubt = ops.where(self.binade_in_doubt, 2 * doubt + self.error, doubt)
        spread, sign = ops.fma(self.error, ROUNDINGS, doubt), ops.where(self.value == 0, 0.0, self.sign)
        error = self.error * self.direction * self.sign
        in_ulps = Signed(error - spread, resolved(error, spread), error + spread)
        half = ops.trunc(self.to_ulps * 0.5)
        absolute = in_ulps.times(power_of_two(-half)).times(power_of_two(half - self.to_ulps))
        boost = f64(1.0)
        if format == F64:  # A result that was clamped is all of the error. 2^-64 of it still fits, or is over the cap.
            clamped, finite = abs(self.result) == VAST, ops.clamp(self.returned, -F64.max_value, F64.max_value)
            absolute, boost = absolute.unless(clamped, self.returned), ops.where(clamped, 2.0**64, boost)
            error = ops.where(clamped, scaled(finite, self.to_ulps - 64), error)
            spread = ops.fma(abs(error), ROUNDINGS, doubt)
        share = relative(error, spread, self.value, doubt, floor).times(boost)
        share = share._replace(error=ops.where(in_ulps.error == 0, 0.0, share.error))

        def capped(signed: Signed) -> Signed:
            return signed.each(lambda part: ops.clamp(part, -outcome.ERROR_CAP, outcome.ERROR_CAP)).unless(
                faultless, 0.0
            )

        return Errors(capped(in_ulps), capped(absolute), capped(share.unless(self.returned == 0, 0.0 - sign)), sign)

    def score(self) -> tuple[Score, Errors]:
        format, rules, output = self.format, self.rules, self.rules.real_output
        exact_infinity = abs(self.total) == math.inf
        in_top_binade = self.exponent == format.emax
        overflows = self.overflows | exact_infinity
        beyond = ops.where(
            exact_infinity,
            self.lane.due_beyond(self.negative, f64, math.inf),
            self.lane.due_beyond(self.negative, f64),
        )
        nan_due = ops.is_nan(self.total) | (overflows & ops.is_nan(beyond))
        if not format.signed:
            nan_due |= self.total < 0
        if format.zero == "nan":
            nan_due |= self.total == 0
        due_special = nan_due | (overflows & (abs(beyond) == math.inf))
        overflowed = overflows & (self.returned == beyond)

        zero, exact_zero = self.returned == 0, self.total == 0
        wrong_zero = zero & (self.negative ^ ops.sign_set(self.returned)) & format.has_negative_zero
        if not output.has_signed_zeros:
            wrong_zero &= ~exact_zero
        on_value = ~overflows & (self.result == self.due)
        correct = on_value & ~wrong_zero
        steps = self._steps(beyond, overflows)
        within, may_be_within = self._meets(lambda bound, size: self._within(bound, size, correct, steps))
        error_code, bin_in_doubt = self._error_code()
        flags = flag(~correct, MISROUNDED) | flag(~within, OVER_LIMIT)
        flags |= flag(self.infinite & ~due_special, outcome.EARLY_OVERFLOW)

        # Far from the result, and from overflow, it does not matter which way y rounds.
        near = (self.error - self.bound < 2) | ((abs(self.value - self._largest()) < 2 + self.bound) & in_top_binade)
        counts_steps = any(bound.measure == "steps" for bound in rules.bounds)
        far_past = self.value - self.bound > 2 * self._largest() + 2
        doubt = (self.due_in_doubt & (near | counts_steps) & ~far_past) | self.sign_in_doubt
        vague = self.bound > ops.maximum(self.error * 2.0**-SHARE_BITS, 2.0**-ULP_BITS)  # For the signed error.
        binade_matters = self.binade_in_doubt & ~((self.error + self.bound < _SLIGHT) & self._allows_slight_errors())
        scored_doubt = bin_in_doubt | (may_be_within & ~within) | binade_matters | vague

        sign_flags = ZERO_SIGN | flag(exact_zero & output.signs_prescribed, FATAL)
        unscored = on_value & wrong_zero
        flags = ops.where(unscored, sign_flags | UNSCORED, flags)
        if rules.flush:
            flushed, may_be_flushed = (side & zero & ~correct for side in self._may_flush())
            flags = ops.where(flushed, FLUSHED | UNSCORED, flags)
            unscored |= flushed
            doubt |= may_be_flushed & ~flushed
        wrong_class = ops.is_nan(self.returned) | nan_due | (exact_infinity & ~overflowed)
        flags = ops.where(overflowed, flag(self.infinite, UNSCORED), flags)
        flags = ops.where(
            wrong_class, flag(~(nan_due & self.lane.is_acceptable_nan()), WRONG_CLASS | FATAL) | UNSCORED, flags
        )
        settled = unscored | overflowed | wrong_class
        undecided = (doubt | (scored_doubt & ~settled)) & (abs(self.total) < math.inf)
        flags = ops.where(undecided, UNDECIDED, flags | flag(due_special, DUE_SPECIAL))
        return Score(ops.where(settled | undecided, 0, error_code), flags), self._signed_errors(overflowed)


def score_from_enclosure(lane: LaneCase, enclosure: Enclosure) -> tuple[Score, Errors]:
    """The errors mean nothing in a lane that is unscored or undecided."""
    return _FromEnclosure(lane, enclosure).score()
