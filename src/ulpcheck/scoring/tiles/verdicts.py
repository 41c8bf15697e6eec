"""Whether a result is correctly rounded, and whether it is within the limit, given its deviation in float32 lanes."""

from typing import Any

from ulpcheck.kernels import ops
from ulpcheck.kernels.graph import Value, boolean, f32
from ulpcheck.limits.model import Bound
from ulpcheck.scoring.lane_case import LaneCase
from ulpcheck.screens.tiles.model import FOOT, ROUNDING, Deviation, Error, Scale

_PAD = ROUNDING + 2.0**-22  # Also covers the roundings of a comparison's two sides.
_TWO_BINADES = 2.0**21  # A smaller error cannot reach past the binade below.


def _extreme_size(error: Error, most: bool) -> Value:
    return ops.fma(abs(error.nominal), 1 + _PAD if most else 1 - _PAD, error.margin if most else -error.margin)


class Verdicts:
    """They hold for an error that is clear of 0.5 and 1, in a lane whose `clearance` is above 0."""

    def __init__(self, lane: LaneCase, deviation: Deviation, scales: dict[str, Scale]) -> None:
        self._lane, self._deviation, self._scales = lane, deviation, scales
        (error, self.margin), rounding = deviation.errors["ulp"], lane.rules.rounding
        self.size = abs(error)
        self.most, self._least = (_extreme_size(deviation.errors["ulp"], most) for most in (True, False))
        self._inward = error * deviation.sign < 0
        self.clearance: Value | None = None
        if rounding == "nearest":
            self._off_centre, self.correct = self.size, self.size < 0.5
            return
        ahead = {"up": error, "down": -error, "zero": -(error * deviation.sign)}[rounding]
        self._off_centre, self.correct = abs(ahead - 0.5), (ahead > 0) & (ahead < 1)
        # The side must be certain. Under the binade values lie closer, so one can be within an ULP and not be due.
        under = self._inward & self.correct & (self.most > deviation.room_below + 0.25)
        self.clearance = ops.where(under, 0.0, self._least)

    def _steps(self, steps: Value, surely: bool) -> Value:
        """From the value due. They are an ULP long in the binade, half that below it, and twice that above."""
        deviation, most = self._deviation, self.most
        blur = ops.fma(self.size + 1.0, _PAD, self.margin)
        if not surely:
            over = ops.minimum(ops.fma(self._least, 0.5, -2.0), FOOT) <= steps
            return (self._off_centre - blur <= steps + 0.5) | (~self._inward & (most > deviation.room_above) & over)
        due_off = 0.5 if self._lane.rules.rounding == "nearest" else 1.0
        under = (most < _TWO_BINADES) & (ops.fma(most, 2.0, due_off) < steps + 1.0)
        return ops.where(self._inward & (most > deviation.room_below), under, self._off_centre + blur < steps + 0.5)

    def _within(self, bound: Bound, size: Value, surely: bool) -> Value:
        match bound.measure:
            case "correct":
                return self.correct
            case "equal":
                return size.type(self._lane.returned) == size
            case "overflow":  # An infinite result is never scored in a tile.
                return boolean(False)
            case "neighbour":
                under = self._inward & (self.most > self._deviation.room_below)
                return self.correct | ((self.most < 1) & ~under) if surely else self._least < 1
            case "steps":  # Rounding a count down or up to a float32 leaves room for the half step that is added.
                count = ops.floor(size)
                padded = ops.where(count < _TWO_BINADES, count, count * (1 - _PAD if surely else 1 + _PAD))
                return self.correct | self._steps(f32(padded), surely)
        error, allowed = self._compared(bound.measure, size, surely)
        if bound.share:  # Each part covers a share of the error.
            relative, share = self._compared("rel", self._lane.share(bound), surely)
            covered = allowed / error + share / relative
            return covered > 1 + _PAD if surely else (covered >= 1 - _PAD) | (ops.minimum(error, relative) <= 0)
        # No error here is under 2^-100, so an allowance that underflows is as good as any other under that.
        return error < allowed if surely else error <= allowed

    def _compared(self, measure: str, size: Value, surely: bool) -> tuple[Value, Value]:
        """The error, and the size of a bound in the same unit."""
        errors = self._deviation.errors
        if not measure.startswith("ulp"):  # OpenCL's differs only at a power of two.
            scale, spread = self._scales[measure]
            size = size / (scale * (1.0 + spread if surely else 1.0 - spread))
        return _extreme_size(errors.get(measure, errors["ulp"]), surely), f32(size)

    def meets_limit(self, surely: bool) -> Value:
        """Whether it surely does, or else whether it may."""

        def within(bound: Bound, size: Any) -> Value:
            return self._within(bound, self._lane.size(bound, size), surely)

        return boolean(self._lane.rules.meets_limit(self._lane.arguments, within))
