"""Over one tile a smooth function, counted in ULPs of its value, is a cubic in the lane's position."""

from collections.abc import Callable
from dataclasses import dataclass
from math import comb, inf
from typing import ClassVar, NamedTuple

from ulpcheck.kernels import ops
from ulpcheck.kernels.graph import Value, f32, f64, i32, u32, u64
from ulpcheck.kernels.program import Program
from ulpcheck.screens.float32 import evaluators
from ulpcheck.screens.tiles.model import FOOT, TILE, TOP, Deviation, Error, Named, Read, Scale

HALF = TILE // 2  # Positions run from -HALF to HALF - 1.
_LARGEST_MARGIN = 2.0**-17  # In ULPs. Means are promised to 10^-5.
_SMALLEST_MARGIN = 2.0**-60  # Keeps it a normal float32.
_STEEPEST = 2.0**-8  # The change of the value over half a tile, relative to the value.
_LEVEL = 2.0**-17  # Under this, that change is left in the relative error's spread.


class Cubic(NamedTuple):
    """The exact value at i is within `bound` of value + slope i + curvature i^2 + third i^3. All are f64."""

    value: Value
    slope: Value
    curvature: Value
    third: Value
    bound: Value


def of_polynomial(program: Program, x: Value, step: Value) -> Cubic:
    """Expands a polynomial piece about the input x. The tile lies within the piece, so |t| <= 1 throughout."""
    t, stride = (
        ops.fma(x, program.row(evaluators.SCALE), program.row(evaluators.OFFSET)),
        step * program.row(evaluators.SCALE),
    )
    given = [program.row(evaluators.COEFFICIENTS + power) for power in range(evaluators.DEGREE + 1)]
    taylor, terms = [], given
    for _ in range(4):  # Each division by (T - t) leaves the next Taylor coefficient.
        partial = [terms[-1]]
        for term in reversed(terms[:-1]):
            partial.append(ops.fma(partial[-1], t, term))
        taylor.append(partial.pop())
        terms = partial[::-1]
    value, first, second, third = taylor

    reach = abs(stride) * HALF  # A power of two, and at most 1.
    # Lagrange's remainder. The piece's own bound covers the roundings of `value`. Each other coefficient takes at most
    # 14 roundings of terms that sum to less than `weight`, and is multiplied by at most `reach`.
    fourth = sum((abs(each) * comb(power, 4) for power, each in enumerate(given) if power > 4), abs(given[4]))
    weight = sum((abs(each) * (2**power - 1) for power, each in enumerate(given) if power > 1), abs(given[1]))
    bound = program.row(evaluators.BOUND) + fourth * (reach * reach) * (reach * reach) + weight * reach * 2.0**-49
    return Cubic(value, first * stride, second * (stride * stride), third * (stride * stride * stride), bound)


def of_anchor(program: Program, x: Value, step: Value) -> Cubic:
    row = program.row
    ratio = row(evaluators.NUMERATOR) / row(evaluators.DENOMINATOR)
    value = ops.fma(x, ratio, row(evaluators.CONSTANT))
    inexact = ops.where(row(evaluators.DENOMINATOR) == 1, f64(0.0), 2.0**-51)  # The ratio and the product round.
    bound = abs(value) * (1 + 2 * _STEEPEST) * (row(evaluators.LARGEST) + inexact)
    return Cubic(value, step * ratio, f64(0.0), f64(0.0), bound)


@dataclass(frozen=True)
class CubicModel:
    of_piece: Callable[[Program, Value, Value], Cubic]  # Given the tile's middle input, and the step to the next.
    largest_error: ClassVar[float] = inf

    def tabulate(self, program: Program, foot: Value, place: Value) -> Named:
        return {"position": f32(place.view(i32) - HALF)}

    def expand(self, program: Program, first: Value) -> tuple[Named, Value]:
        x, following = (f64((first + place).view(f32)) for place in (HALF, HALF + 1))
        cubic = self.of_piece(program, x, following - x)
        exponent = (ops.high_word(cubic.value) >> 20 & 0x7FF).view(i32) - 1023
        usable = (exponent > -126) & (exponent < 127)
        shift = 23 - ops.where(usable, exponent, 0)
        per_ulp = (u64((shift + 1023).view(u32)) << 52).view(f64)
        value, slope, curvature, third, bound = (part * per_ulp for part in cubic)

        whole, steep = ops.rint(value), f32(slope)
        offset, gentle = value - whole, slope - f64(steep)
        bend = ops.fma(abs(third), HALF, abs(curvature)) * HALF**2
        # The small terms are rounded once each, and twice more in their sum, or thrice for the bend. Their size also
        # counts twice in the roundings of the differences; the rest of those is within `ROUNDING` of the error.
        small = abs(offset) + abs(gentle) * HALF + bend * 1.2
        margin = ops.maximum(ops.fma(small, 5.01 * 2.0**-24, bound) * (1 + 2.0**-20), _SMALLEST_MARGIN)
        change = ops.fma(abs(slope), HALF, bend) + bound
        reach = ops.fma(change, 1 + 2.0**-20, 2.0**-27)  # The last term covers the roundings of the rooms.
        below, above = (abs(value) - FOOT) - reach, (TOP - abs(value)) - reach
        inverse = 1.0 / abs(value)
        tilt = change * inverse
        usable &= (below > 0) & (above > 0) & (margin < _LARGEST_MARGIN) & (tilt < _STEEPEST)

        # A float32 cannot hold every `per_ulp`, so it is applied in two halves.
        halves = shift >> 1, shift - (shift >> 1)
        constants = dict(zip(("prescale", "scale"), (((half + 127) << 23).view(f32) for half in halves), strict=True))
        constants |= {"whole": whole, "steep": steep, "gentle": gentle, "offset": offset, "margin": margin}
        constants |= {"curvature": curvature, "third": third}
        constants |= {"below": below * (1 - 2.0**-20), "above": above * (1 - 2.0**-20)}
        # 1 / |y| is taken to first order, which is off by the square of the tilt, and by the bend.
        is_level = tilt < _LEVEL
        spread = ops.fma(tilt * tilt, 1.02, ops.fma((bend + bound) * inverse, 1.02, 2.0**-21))
        spread = ops.where(is_level, ops.fma(tilt, 1.02, spread), spread)
        constants |= {"tilt": ops.where(is_level, 0.0, -slope / value), "inverse": inverse, "spread": spread}
        return {name: f32(each) for name, each in constants.items()}, usable

    def scales(self, constant: Read) -> dict[str, Scale]:
        ulp = 1.0 / (f64(constant("prescale")) * f64(constant("scale")))
        return {"abs": Scale(ulp, f64(0.0)), "rel": Scale(f64(constant("inverse")), f64(constant("spread")))}

    def deviation(self, constant: Read, entry: Read, returned: Value) -> Deviation:
        position, whole = entry("position"), constant("whole")
        # This is exact, unless the result is so far off that its rounding is a small part of the error.
        apart = ops.fma(returned * constant("prescale"), constant("scale"), -whole)
        small = ops.polynomial(position, list(map(constant, ("offset", "gentle", "curvature", "third"))))
        error = ops.fma(-constant("steep"), position, apart) - small
        margin, relative = constant("margin"), error * ops.fma(constant("tilt"), position, 1.0)
        errors = {"ulp": Error(error, margin), "rel": Error(relative, margin * (1 + 2 * _STEEPEST))}
        rooms = constant("below"), constant("above")
        return Deviation(errors, ops.copysign(1.0, whole), *rooms, is_tilted=constant("tilt") != 0)
