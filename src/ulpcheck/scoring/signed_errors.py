"""The signed errors of lanes, as `judge.signed_error` defines them, and how every tier adds them to the totals."""

import math
from collections.abc import Callable, Collection
from functools import partial
from typing import NamedTuple

from ulpcheck.judge.judgement import floor_exponent
from ulpcheck.judge.signed_error import MEASURES
from ulpcheck.kernels import ops
from ulpcheck.kernels.graph import Operand, Value, f64, u64
from ulpcheck.kernels.program import Program
from ulpcheck.scoring.lane_case import LaneCase
from ulpcheck.screens.evaluator import Estimate

# The square of an error within 2^+-400 is safe to sum. Any other error is first scaled by 2^-+RESCALING.
_SAFE, RESCALING = 2.0**400, 600
ROUNDINGS = 2.0**-49  # Of an error: covers the few roundings in working it out.
# A guess at an error needs a bound under 2^-ULP_BITS ULP, which `resolved` may double, or 2^-SHARE_BITS of it.
ULP_BITS, SHARE_BITS = 18, 14
_BINADE = 0x7FF << 52


class Signed(NamedTuple):
    """An error in one measure: the best guess, between a lower and an upper bound."""

    low: Value
    error: Value
    high: Value

    @staticmethod
    def around(error: Value, spread: Operand) -> "Signed":
        return Signed(error - spread, error, error + spread)

    def only(self, counted: Value) -> "Signed":
        """The other lanes then change no total."""
        return Signed(*map(partial(ops.where, counted), self, (math.inf, 0.0, -math.inf)))

    def each(self, change: Callable[[Value], Value]) -> "Signed":
        """`change` must keep the order."""
        return Signed(*map(change, self))

    def times(self, factor: Value) -> "Signed":
        """The factor must be positive and finite in every lane."""
        return self.each(lambda part: part * factor)

    def unless(self, condition: Value, error: Operand) -> "Signed":
        """Exactly `error` where the condition holds."""
        return self.each(lambda part: ops.where(condition, error, part))


class Errors(NamedTuple):
    ulp: Signed
    abs: Signed
    rel: Signed
    sign: Value  # Of the exact value: -1, 0 or 1.

    def only(self, counted: Value) -> "Errors":
        return Errors(self.ulp.only(counted), self.abs.only(counted), self.rel.only(counted), self.sign)


STORED = [*(f"{part} {measure}" for measure in MEASURES for part in Signed._fields), "sign"]  # Arrays, by lane.


def store_errors(program: Program, errors: Errors) -> list[Value]:
    for name, value in zip(STORED, (*errors.ulp, *errors.abs, *errors.rel, errors.sign), strict=True):
        program.store(name, value)
    return []


def load_errors(program: Program) -> Errors:
    *parts, sign = (program.load(name, f64) for name in STORED)
    return Errors(Signed(*parts[:3]), Signed(*parts[3:6]), Signed(*parts[6:]), sign)


def _ordinary(program: Program, measure: str, error: Value) -> Value:
    """Sums the squares of the vast and the tiny errors, and leaves the others."""
    vast, tiny = abs(error) > _SAFE, (abs(error) < 1 / _SAFE) & (error != 0)

    def add_rescaled() -> list[Value]:
        for name, lanes, exponent in (("vast", vast, -RESCALING), ("tiny", tiny, RESCALING)):
            scaled = ops.where(lanes, error, 0.0) * 2.0**exponent
            program.sum(f"{name} squares {measure}", scaled * scaled)
        return []

    ops.when(vast | tiny, add_rescaled, rare=True)
    return ops.where(vast | tiny, 0.0, error)


def add_bounds(program: Program, measure: str, low: Value, high: Value) -> None:
    """All that an error needs whose best guess is 0."""
    program.least(f"low {measure}", low)
    program.greatest(f"high {measure}", high)


def add_no_errors(program: Program, counted: Value) -> list[Value]:
    """For lanes whose error is exactly 0."""
    high = ops.where(counted, f64(0.0), -math.inf)
    for measure in MEASURES:
        add_bounds(program, measure, 0.0 - high, high)
    return []


def add_errors(program: Program, errors: Errors, unbounded: Collection[str] = ()) -> list[Value]:
    """In the `unbounded` measures an error that matters may be beyond 2^+-400."""
    for measure, (low, error, high) in zip(MEASURES, errors[:3], strict=True):
        add_bounds(program, measure, low, high)
        program.sum(f"sum {measure}", error)
        program.sum(f"outward {measure}", error * errors.sign)
        ordinary = _ordinary(program, measure, error) if measure in unbounded else error
        program.sum(f"squares {measure}", ordinary * ordinary)
    return []


def per_ulp(size: Value, mantissa_bits: int) -> Value:
    """The inverse of the ULP in the binade of a float64 that is far from that format's ends."""
    return (((2 * 1023 + mantissa_bits) << 52) - (size.view(u64) & _BINADE)).view(f64)


def resolved(error: Value, spread: Value) -> Value:
    """The best guess at an error: 0 if it may be that, or the bound on a sliver beside a vast anchor would count."""
    return ops.where(abs(error) <= spread, 0.0, error)


def relative(error: Value, spread: Value, size: Value, doubt: Value, floor: float) -> Signed:
    """For an exact value whose size is within `doubt` of `size`, and a result that is not 0."""
    least, most = (ops.maximum(each, floor) for each in (size - doubt, size + doubt))
    inverse = 1 / least
    return Signed.around(error, ops.fma(abs(error), (most - least) * inverse, spread)).times(inverse)


def _unnudged(estimate: Estimate, y: Value) -> tuple[Value, Value]:
    if estimate.unnudged:
        return estimate.unnudged
    return y, f64(0.0) if (bound := estimate.whole_bound) is None else bound


def plain_errors(lane: LaneCase, estimate: Estimate, y: Value, counted: Value) -> Errors:
    """For lanes in which the estimate y is normal, in the true binade, and good to 2^-44 of itself."""
    centre, spread = _unnudged(estimate, y)
    error, y = f64(lane.returned) - centre, ops.where(counted, y, 1.0)
    absolute = Signed.around(error, ops.fma(abs(error), 2.0**-43, spread)).only(counted)
    in_ulps = absolute.times(per_ulp(y, lane.rules.result.mantissa_bits))
    return Errors(in_ulps, absolute, absolute.times(1 / abs(y)), ops.copysign(1.0, y))


def estimated_errors(lane: LaneCase, estimate: Estimate, y: Value, counted: Value, faultless: Value) -> Errors:
    """For lanes in which the estimate y has the true sign and ULP. The `faultless` ones have an error of 0."""
    format, measured = lane.rules.result, counted & ~faultless
    y, returned, centre, doubt = (
        ops.where(measured, each, 0.0) for each in (y, f64(lane.returned), *_unnudged(estimate, y))
    )
    error, sign = returned - centre, ops.where(y == 0, 0.0, ops.copysign(1.0, y))
    spread = ops.fma(abs(error), ROUNDINGS, doubt)
    absolute = Signed.around(error, spread).only(counted)
    in_ulps = absolute.times(per_ulp(ops.maximum(abs(y), 2.0**format.emin), format.mantissa_bits))
    share = relative(error, spread, abs(centre), doubt, 2.0 ** floor_exponent(format))
    return Errors(in_ulps, absolute, share.unless(returned == 0, 0.0 - sign).only(counted), sign)
