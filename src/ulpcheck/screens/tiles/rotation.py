"""The circular functions over one tile, by the addition formulas: its first input's angle, and a tabulated one.

The tabulated angle is the difference of two inputs of the binade. So a lane's value comes from three values of the
circular formulas, each good to 2^-49 of itself.
"""

import math
from dataclasses import dataclass
from typing import ClassVar

from ulpcheck.kernels import ops
from ulpcheck.kernels.graph import Value, boolean, f32, f64, u32
from ulpcheck.kernels.program import Program
from ulpcheck.screens.float32.circular import Circular
from ulpcheck.screens.tiles.model import FOOT, TOP, Deviation, Error, Named, Read, Scale

SINE_ERROR = 5 * 2.0**-49  # Absolute. Each of four products is good to 3.25 * 2^-49, and their sizes sum to sqrt(2).
ANGLE_ERROR = 2.0**-48  # Of the tangent. Each of the three makes 2^-50, and five roundings 2^-54 each.
_NARROWED = 8.0  # In ULPs: more than the value's float32 form is from the exact value.
_UNDER_ONE = 1 - 2.0**-24


def _at(program: Program, function: Circular, bits: Value) -> Value:
    value = function.estimate(program, [f64(bits.view(f32))]).value
    assert value is not None
    return value


def _point(program: Program, bits: Value) -> tuple[Value, Value]:
    return _at(program, Circular(cosine=True), bits), _at(program, Circular(), bits)


def _units(value: Value) -> tuple[Value, Value]:
    """A float32's ULP, and its inverse. The inverse is negative for a value under 2^-104."""
    foot = value.view(u32) & 0x7F800000
    return (foot - (23 << 23)).view(f32), (((2 * 127 + 23) << 23) - foot).view(f32)


def _deviation(difference: Error, error: Error, value: Value, position: Value, clearance: Value) -> Deviation:
    """`position` is the value's size in its ULPs."""
    errors = {"ulp": error, "abs": difference, "rel": Error(error.nominal * (FOOT / position), error.margin)}
    rooms = position - (FOOT + _NARROWED), (TOP - _NARROWED) - position
    return Deviation(errors, ops.copysign(1.0, value), *rooms, clearance)


class _Rotation:
    def scales(self, constant: Read) -> dict[str, Scale]:
        return {"abs": Scale(f64(1.0), f64(0.0)), "rel": Scale(f64(1 / FOOT), f64(1.5 * _NARROWED / FOOT))}


@dataclass(frozen=True)
class SineRotation(_Rotation):
    cosine: bool
    largest_error: ClassVar[float] = math.inf

    def tabulate(self, program: Program, foot: Value, place: Value) -> Named:
        (cosine, sine), (foot_cosine, foot_sine) = _point(program, foot + place), _point(program, foot)
        along = ops.fma(cosine, foot_cosine, sine * foot_sine)
        return {"step cosine": along, "step sine": ops.fma(sine, foot_cosine, -(cosine * foot_sine))}

    def expand(self, program: Program, first: Value) -> tuple[Named, Value]:
        cosine, sine = _point(program, first)
        value, slope = (cosine, -sine) if self.cosine else (sine, cosine)
        return {"value": value, "slope": slope}, boolean(True)

    def deviation(self, constant: Read, entry: Read, returned: Value) -> Deviation:
        exact = ops.fma(constant("value"), entry("step cosine"), constant("slope") * entry("step sine"))
        value, difference = f32(exact), f32(f64(returned) - exact)
        size = ops.minimum(abs(value), _UNDER_ONE)  # The exact value is never 1.
        per_ulp = _units(size)[1]
        error, position = Error(difference * per_ulp, per_ulp * SINE_ERROR), size * per_ulp
        # The value is rounded to nearest, so the exact one cannot be in the binade above.
        return _deviation(Error(difference, f32(SINE_ERROR)), error, value, position, position - (FOOT + _NARROWED))


@dataclass(frozen=True)
class TangentRotation(_Rotation):
    # The value is worked back from the error, and so takes on its three roundings.
    largest_error: ClassVar[float] = 2.0**25

    def tabulate(self, program: Program, foot: Value, place: Value) -> Named:
        own, origin = (_at(program, Circular(tangent=True), bits) for bits in (foot + place, foot))
        return {"step tangent": (own - origin) / ops.fma(own, origin, 1.0)}

    def expand(self, program: Program, first: Value) -> tuple[Named, Value]:
        return {"value": _at(program, Circular(tangent=True), first)}, boolean(True)

    def deviation(self, constant: Read, entry: Read, returned: Value) -> Deviation:
        first, step = constant("value"), entry("step tangent")
        above, below = first + step, ops.fma(-first, step, 1.0)
        difference = f32(ops.fma(f64(returned), below, -above)) / f32(below)
        value = returned - difference
        ulp, per_ulp = _units(value)
        margin = ops.fma(ulp, TOP * TOP, per_ulp) * ANGLE_ERROR  # The slope is 1 + y^2.
        position = abs(value) * per_ulp
        clearance = (FOOT / 2 - _NARROWED) - abs(position - 1.5 * FOOT)
        error = Error(difference * per_ulp, margin)
        return _deviation(Error(difference, margin * ulp), error, value, position, clearance)
