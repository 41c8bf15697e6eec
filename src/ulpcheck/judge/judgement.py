"""The judge: scores one result in exact arithmetic. Every fast path is tested against it."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from fractions import Fraction
from itertools import product
from typing import Any

from ulpcheck.functions.float_expression import on_floats
from ulpcheck.functions.output import ExactOutput, Spans
from ulpcheck.functions.special_values import ANY
from ulpcheck.judge import outcome
from ulpcheck.judge.by_mpmath import NO_VALUE, Exact, exact, top_precision
from ulpcheck.judge.exact_value import narrowing
from ulpcheck.judge.outcome import FATAL, FLUSHED, MISROUNDED, OUTSIDE, OVER_LIMIT, UNSCORED, WRONG_CLASS, ZERO_SIGN
from ulpcheck.judge.rules import Rules
from ulpcheck.limits.model import Bound
from ulpcheck.numbers.formats import F32, F64, FloatFormat, Format, Rounding, power_of_two
from ulpcheck.records.caveat import Caveat

# A limit in these measures lets a result be flushed to zero even if the exact value is just above the subnormals.
# An absolute bound is not among them: zero is within it or not, whatever the device does.
FLUSH_MEASURES = ("ulp", "ulp-opencl", "steps", "rel")
GAP_BELOW_MEASURES = ("ulp-opencl", "overflow")  # At an exact power of two, their ULP is the gap below it.
_UP_DOWN: tuple[Rounding, ...] = ("up", "down")


@dataclass(frozen=True)
class Judgement:
    expected: int
    flags: int
    error: float | None = None  # In ULPs, if the result is scored.
    exact: Exact | None = None
    caveat: Caveat | None = None
    radius: Fraction = field(default=Fraction(0), compare=False)  # How far `exact` may be from the true value.

    @property
    def key(self) -> int:
        return outcome.key_of_error(self.error or 0.0)


def judge(rules: Rules, arguments: Sequence[int], result: int, others: Sequence[tuple[Rules, int]] = ()) -> Judgement:
    """Scores the result pattern that a target gave for these argument patterns.

    `others` has the rules and the result of each other output, for `Rules.needs_other_results`.
    """
    judgement = _judge_as_given(rules, arguments, result)
    if judgement.flags & WRONG_CLASS and is_infinite_as_due(rules, arguments, [bits for _, bits in others]):
        return Judgement(result, UNSCORED)
    if rules.flush and judgement.flags & outcome.INCORRECT and not judgement.flags & FLUSHED:
        outputs = [(rules, result), *(others if rules.flushes_jointly else ())]
        for zeroed in flushed_variants(rules, arguments):
            at = rules.signature.values(zeroed)
            if all(excuses(_judge_as_given(own, zeroed, bits).flags, own.has_limit_at(at)) for own, bits in outputs):
                return replace(judgement, flags=FLUSHED | UNSCORED | (judgement.flags & OUTSIDE), error=None)
    return judgement


def is_infinite_as_due(rules: Rules, arguments: Sequence[int], parts: Sequence[int]) -> bool:
    """Where a complex infinity is due, one infinite part makes it so, whatever the other is."""
    where = rules.function.infinite_where
    has_infinite_part = where and any(math.isinf(rules.result.decode(part)) for part in parts)
    return bool(where and has_infinite_part and on_floats(where, rules.signature.values(arguments)))


def flushed_variants(rules: Rules, arguments: Sequence[int]) -> list[tuple[int, ...]]:
    """The arguments with one or more subnormals replaced by a zero of either sign."""
    choices = [
        (bits, *format.zeros) if isinstance(format, FloatFormat) and format.is_subnormal(bits) else (bits,)
        for format, bits in zip(rules.arguments, arguments, strict=True)
    ]
    return list(product(*choices))[1:]


def excuses(flags: Any, limited: Any) -> Any:
    """Whether a result is acceptable, given its flags when subnormal arguments are taken as zero. For arrays too.

    These are OpenCL's flush-to-zero rules 3 and 4.
    """
    held_to_limit = limited & (flags & OUTSIDE == 0)
    return (flags & (OVER_LIMIT | WRONG_CLASS) == 0) & ((flags & MISROUNDED == 0) | held_to_limit)


def _is_signalling(format: Format, bits: int) -> bool:
    return isinstance(format, FloatFormat) and format.is_nan(bits) and bits & format.quiet_bit != format.quiet_bit


def _judge_as_given(rules: Rules, arguments: Sequence[int], result: int) -> Judgement:
    output = rules.output
    if isinstance(output, ExactOutput):
        return _judge_exact(rules, output, arguments, result)
    values = rules.signature.values(arguments)
    returned = rules.result.decode(result)
    # IEEE 754 gives pow(1, NaN) and hypot(inf, NaN) a value only for a quiet NaN, and C leaves signalling ones open.
    if (returned != returned or not rules.result.has_nan) and any(map(_is_signalling, rules.arguments, arguments)):
        return assess(rules, values, math.nan, result)
    if spans := output.latitude and output.latitude(*values):
        return assess(rules, values, _nearest_in(spans, returned), result)
    if row := output.special_value(values):
        if row.value == ANY:
            return Judgement(result, UNSCORED)
        if row.takes_either_sign:
            due = exact(output.prescribed(*values) or 0.0)
            return assess(rules, values, due if math.copysign(1, due) == math.copysign(1, returned) else -due, result)
    for y, radius, caveat in narrowing(output, values, top_precision(*rules.float_formats)):
        if y is NO_VALUE:
            return Judgement(result, UNSCORED | OUTSIDE, caveat=caveat)
        y = -y if rules.result.negative == "magnitude" and y < 0 else y
        if radius == 0:
            break
        # The error must be known to 40 bits, and nothing may change from one end of the interval to the other.
        if returned == returned and abs(stand_in(rules.result, returned) - Fraction(y)) < radius * 2**40:
            continue
        # So must what a relative error is a share of.
        if -(reach := radius * 2**40) < y < reach and power_of_two(floor_exponent(rules.result)) < reach:
            continue
        low, high = (assess(rules, values, y + offset, result) for offset in (-radius, radius))
        if (low.expected, low.flags, low.key) == (high.expected, high.flags, high.key):
            return replace(low, exact=y, radius=radius)
    return replace(assess(rules, values, y, result), caveat=caveat)


def _nearest_in(spans: Spans, returned: float) -> Exact:
    """Of all the values that are right, the one that is kindest to this result."""
    if returned != returned:
        return exact(next((low for low, _ in spans if low != low), spans[0][0]))
    nearest = [min(max(returned, low), high) for low, high in spans if low == low] or [math.nan]
    return exact(min(nearest, key=lambda y: 0 if y == returned else abs(y - returned)))


def _judge_exact(rules: Rules, output: ExactOutput, arguments: Sequence[int], result: int) -> Judgement:
    signature, format = rules.signature, rules.result_format
    values = signature.values(arguments)
    is_free = rules.is_unspecified(values) or (output.allows and output.allows(signature, result, *arguments))
    due = result if is_free else output.expect(signature, *arguments)
    right = result == due
    if isinstance(format, FloatFormat):
        both_zero = format.decode(result) == format.decode(due) == 0
        right |= (format.is_nan(result) and format.is_nan(due)) or (both_zero and not rules.requires_specials)
        right &= format.is_padded(result)
    flags = UNSCORED if right else UNSCORED | WRONG_CLASS | FATAL
    return Judgement(due, _as_promised(rules, flags, rules.is_promised_at(values)))


def floor_exponent(format: FloatFormat) -> int:
    """A relative error is a share of the exact value, or of 2 to this power if that is larger.

    It is 2^-22 of the smallest float32 or float64. Of a smaller value the screens keep only the sign.
    """
    widest = F64 if format == F64 else F32
    return widest.emin - widest.mantissa_bits - 22


def stand_in(format: FloatFormat, returned: float) -> Fraction:
    """What a result counts as. An infinity stands for the next power of two after the largest value."""
    if math.isfinite(returned):
        return Fraction(returned)
    return power_of_two(format.emax + 1) * (1 if returned > 0 else -1)


def _will_do_for_nan(rules: Rules, result: int) -> bool:
    format = rules.result
    quiet_enough = not rules.quiet_nan or result & format.quiet_bit == format.quiet_bit
    return rules.needs_no_nan or (format.is_nan(result) and quiet_enough and format.is_padded(result))


def _as_promised(rules: Rules, flags: int, promised: bool) -> int:
    """Clears the flags that would fail the run, where the specification promises nothing."""
    if flags & ZERO_SIGN and not rules.requires_specials:
        flags &= ~FATAL
    return flags if promised else flags & ~(OVER_LIMIT | FATAL) | OUTSIDE


def assess(rules: Rules, arguments: Sequence[float], y: Exact, result: int) -> Judgement:
    """Scores a result against a value that is known exactly."""
    format, output = rules.result, rules.real_output
    due = format.encode(y, rules.rounding, rules.overflow)
    promised = rules.is_promised_at(arguments) and (rules.requires_specials or format.is_finite(due))

    def verdict(flags: int, error: Fraction | None = None) -> Judgement:
        flags = _as_promised(rules, flags, promised)
        if error is None:
            return Judgement(due, flags | UNSCORED, None, y)
        return Judgement(due, flags, outcome.to_float(min(error, Fraction(outcome.ERROR_CAP))), y)

    if format.is_nan(due) or format.is_nan(result):
        return verdict(0 if format.is_nan(due) and _will_do_for_nan(rules, result) else WRONG_CLASS | FATAL)
    infinite = isinstance(y, float) and math.isinf(y)

    def overflows() -> bool:
        return infinite or format.rounded_magnitude(Fraction(y), rules.rounding) > format.max_bits

    if result == due and overflows():
        return verdict(0, Fraction(0) if format.is_finite(due) else None)
    if infinite:
        return verdict(WRONG_CLASS | FATAL)

    value = Fraction(y) if format.has_zero else max(Fraction(y), power_of_two(format.emin))
    returned = format.decode(result)
    # mpmath has no -0, so a user's definition cannot say which zero is due.
    correct = result == due or (returned == 0 and value == 0 and not output.has_signed_zeros)
    if not correct and returned == 0 and rules.flush and _may_flush(rules, arguments, value):
        return verdict(FLUSHED)
    if not correct and returned == 0 and format.decode(due) == 0:
        return verdict(ZERO_SIGN | (FATAL if value == 0 and output.signs_prescribed else 0))

    distance = abs(stand_in(format, returned) - value)

    def within(bound: Bound, size: float) -> bool:
        match bound.measure:
            case "correct":
                return correct
            case "neighbour":
                return any(format.decode(format.encode(value, mode, rules.overflow)) == returned for mode in _UP_DOWN)
            case "steps":
                return abs(format.ordinal(result) - format.ordinal(due)) <= size
            case "equal":
                return returned == size
            case "overflow":
                infinite = math.isinf(returned) and (returned > 0) == (value > 0)
                return infinite and (Fraction(format.max_value) - abs(value)) / _unit(format, bound, value) < size
        if bound.finite and math.isinf(returned) and not overflows():
            return False
        if not math.isfinite(size):
            return size > 0
        allowed = Fraction(size) * _unit(format, bound, value) + Fraction(bound.share) * abs(value)
        return distance < allowed if bound.strict else distance <= allowed

    flags = (0 if correct else MISROUNDED) | (0 if rules.meets_limit(arguments, within) else OVER_LIMIT)
    if math.isinf(returned) and format.is_finite(due):
        flags |= outcome.EARLY_OVERFLOW
    return verdict(flags, distance / format.ulp(value))


def _unit(format: FloatFormat, bound: Bound, value: Fraction) -> Fraction:
    """What a bound of size 1 allows."""
    if bound.measure in ("abs", "rel"):
        return abs(value) if bound.measure == "rel" else Fraction(1)
    exponent = format.exponent(value)
    gap_below = bound.measure in GAP_BELOW_MEASURES and exponent > format.emin and abs(value) == power_of_two(exponent)
    return format.ulp(value) / (2 if gap_below else 1)


def _may_flush(rules: Rules, arguments: Sequence[float], value: Fraction) -> bool:
    """Whether zero may be returned: some value within the limit is subnormal before rounding (OpenCL's rule 2)."""
    excess = abs(value) - power_of_two(rules.result.emin)

    def reaches(bound: Bound, size: float) -> bool:
        return bound.measure in FLUSH_MEASURES and excess / _unit(rules.result, bound, value) < size

    return value != 0 and (excess < 0 or (rules.has_limit_at(arguments) and rules.meets_limit(arguments, reaches)))
