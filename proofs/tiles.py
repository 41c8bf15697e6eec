"""The models that a tile of consecutive float32 inputs is scored against.

Every rounding is taken as a relative error, so what holds for positive unknowns holds for either sign.
"""

import struct
from typing import Any
from unittest.mock import patch

from flint import arb

from proofs.claims import claim, require_bound
from proofs.interpreter import ONE, PROGRAM, ZERO, Run, U, is_power, trace
from proofs.polynomials import Number, horner, require, require_close, require_same, unknown, within
from ulpcheck.kernels.graph import Value, emit, f32, f64, u32
from ulpcheck.screens.float32 import circular, evaluators
from ulpcheck.screens.tiles import cubic, model, rotation
from ulpcheck.screens.tiles.cubic import HALF

_U32 = 2.0**-24
_SPARE = 2.0**-30  # The share by which a cubic's own bound may fall short. Its users widen it by far more.
_OPERATIONS = {
    "add": lambda a, b: a + b, "sub": lambda a, b: a - b, "mul": lambda a, b: a * b, "div": lambda a, b: a / b,
    "fma": lambda a, b, c: a * b + c, "convert": lambda a: a,
}  # fmt: skip


class _Rounding(Run):
    """Runs float32 and float64 operations. Each rounding widens every coefficient, or if `named` is a new factor."""

    def __init__(self, named: bool = False) -> None:
        super().__init__()
        self.named, self.factors, self.narrowed = named, [], []
        self.condition = False  # That of every choice between floats.

    def _rounded(self, exact: Number, unit: float) -> Number:
        if self.named:
            self.factors.append(unknown(1 - arb(unit), 1 + arb(unit)))
        return exact * (self.factors[-1] if self.named else 1 + within(unit))

    def _evaluated(self, node: Value) -> Any:
        if node.op == "constant" and node.type == f32:
            return Number.of(*struct.unpack("f", struct.pack("I", node.detail)))
        if node.op == "max" and node.type.kind == "f":  # It only ever raises a margin.
            return self.value(node.args[0])
        if node.op == "select" and node.type.kind == "f":
            return self.value(node.args[1 if self.condition else 2])
        if node.op == "neg":
            return -self.value(node.args[0])
        if node.op not in _OPERATIONS or node.type.kind != "f":
            return super()._evaluated(node)
        operands = list(map(self.value, node.args))
        exact = _OPERATIONS[node.op](*operands)
        if node.op == "convert" and node.type == f32:
            for wide, narrow in self.narrowed:
                if not (exact - wide).terms:
                    return narrow
        is_scaling = node.op == "mul" and any(each.constant() is not None and is_power(each) for each in operands)
        is_exact = is_scaling or (node.op == "convert" and node.type == f64) or node.id in self.facts
        return exact if is_exact else self._rounded(exact, U if node.type == f64 else _U32)


def _narrow(value: Value) -> Value:
    """An input, as the float32 that it is."""
    return emit("input", f32, detail=value.detail)


@claim("A table's polynomial as a cubic, beside the table's own bound")
def polynomial_to_cubic() -> None:
    """The table's bound covers the value at the middle."""
    parts = trace(lambda x, step: cubic.of_polynomial(PROGRAM, x, step), 2, {})
    coefficients = [unknown(0, 1) for _ in range(evaluators.DEGREE + 1)]
    (at,) = _nodes(parts[0].value, lambda node: any(each.op == "input" for each in node.args))
    for reach in (2.0**-halvings for halvings in range(26)):
        run, t, share = _Rounding(), unknown(1 - reach), unknown(1)
        run.rows = {evaluators.SCALE: 1, evaluators.BOUND: 0} | dict(enumerate(coefficients, evaluators.COEFFICIENTS))
        run.values[at.id] = t  # The position t is exact, as in the table.
        _, *terms, bound = run(parts, t, reach / HALF)
        change = horner(t + share * reach, coefficients) - horner(t, coefficients)
        found = horner(share * HALF, [ZERO, *terms])
        require_close(found, change, bound * (1 + _SPARE), "the cubic is within its bound")


def _nodes(root: Value, wanted: Any) -> list[Value]:
    seen = {root.id: root}
    for node in (pending := [root]):
        pending += [seen.setdefault(each.id, each) for each in node.args if each.id not in seen]
    return list(filter(wanted, pending))


def _lane_of_cubic(*inputs: Value) -> tuple[Any, ...]:
    *curve, position, returned = inputs
    tile = cubic.CubicModel(lambda *_: cubic.Cubic(*curve))
    constants = tile.expand(PROGRAM, u32(0))[0] | {"prescale": f32(1.0), "scale": f32(1.0)}  # These scale exactly.
    deviation = tile.deviation(constants.__getitem__, lambda _: _narrow(position), _narrow(returned))
    relative = tile.scales(constants.__getitem__)["rel"]
    return *deviation.errors.values(), deviation.room_below, deviation.room_above, relative


def _in_ulps(run: _Rounding, traced: Any) -> None:
    """Makes the cubic's unit one ULP, which only scales it."""
    for output in (traced[0][0].nominal, traced[0][-1].size):
        run.values |= {node.id: ONE for node in _nodes(output, lambda node: node.op == "view" and node.type == f64)}


@claim("A result's error against a cubic, in float32 lanes", model.ROUNDING)
def cubic_in_lanes() -> None:
    """The result less the whole number is exact, or over 2^22 and then within 2% of the error."""
    traced, run = trace(_lane_of_cubic, 7, {}), _Rounding()
    whole, steep = unknown(model.FOOT, model.TOP), unknown(0, 2**8)
    offset, gentle, curvature, third, bound = (unknown(0, 0.5) for _ in range(5))
    position, error = unknown(HALF), unknown(0, 2.0**128)
    terms = [whole + offset, steep + gentle, curvature, third]
    exact = horner(position, terms) + bound * within(1 + _SPARE)
    _in_ulps(run, traced)
    run.narrowed = [(whole, whole), (steep + gentle, steep)]
    (nominal, margin), *_ = traced[0]
    run.values |= {node.id: whole for node in _nodes(nominal, lambda node: node.op == "rint")}
    (apart,) = _nodes(nominal, lambda node: node.op == "fma" and node.args[2].op == "neg")
    returned = horner(position, terms) + error
    run.values[apart.id] = returned - whole + error * within(1.02 * _U32)
    found, allowed = run(((nominal, margin), []), *terms, bound, position, returned)
    require_bound(found, returned - exact, allowed + error * (model.ROUNDING * (1 - 2.0**-20)))


@claim("The relative error against a cubic, and its value's room in the binade")
def cubic_in_its_binade() -> None:
    for is_level in (False, True):
        _cubic_in_its_binade(is_level)


def _cubic_in_its_binade(is_level: bool) -> None:
    traced, run = trace(_lane_of_cubic, 7, {}), _Rounding()
    run.condition = is_level
    value, position, steepest = unknown(model.FOOT, model.TOP), unknown(HALF), cubic._STEEPEST * 1.001
    *terms, bound = (value * unknown(0, steepest / HALF**power) for power in (1, 2, 3, 0))
    exact = horner(position, [value, *terms]) + bound * within(1 + _SPARE)
    _in_ulps(run, traced)
    (in_ulps, _), (relative, _), below, above, scale = traced[0]
    run.values[in_ulps.id] = ONE
    run.inverse = lambda number, roughly=False: ONE / number
    found, (inverse, spread) = run(((relative, scale), []), value, *terms, bound, position, 0)
    require_close(found * inverse * exact, ONE, spread * (1 - 2.0**-7), "the relative error is within its spread")
    for room, edge, side in ((below, model.FOOT, 1), (above, model.TOP, -1)):
        # The difference with the edge is exact, and what follows it rounds in proportion to the room.
        (gap,) = _nodes(room, lambda node: node.op == "sub" and any(each.op == "abs" for each in node.args))
        (less,) = _nodes(room, lambda node, gap=gap: node.op == "sub" and node.args[0] is gap)
        run.facts |= {gap.id: (), less.id: ()}
        slack = (exact - edge) * side - run.value(less)
        require_close(ZERO, ZERO, slack, "the room is no more than there is")
        run.values[less.id] = ONE
        require(run.value(room).most() < 1 - 2 * U, "its roundings are allowed for")


def _lane_of_rotation(tile: Any, values: list[Value], returned: Value) -> tuple[Any, ...]:
    """`values` are what the circular formulas give, in the order in which they are asked."""
    with patch.object(rotation, "_at", lambda *_: values.pop(0)):
        table, constants = tile.tabulate(PROGRAM, u32(0), u32(0)), tile.expand(PROGRAM, u32(0))[0]
    errors = tile.deviation(constants.__getitem__, table.__getitem__, _narrow(returned)).errors
    return *table.values(), errors["abs"].nominal


@claim("sin and cos over a tile, by the addition formula", rotation.SINE_ERROR)
def sine_rotation() -> None:
    """By Cauchy and Schwarz, the sizes of the formula's four products add up to no more than the root of 2."""
    for cosine in (False, True):
        tile = rotation.SineRotation(cosine)
        traced = trace(lambda *inputs, tile=tile: _lane_of_rotation(tile, list(inputs[:6]), inputs[6]), 7, {})
        c1, s1, c0, s0, c2, s2 = exact = [unknown(0, 1) for _ in range(6)]
        along, across, error = c1 * c0 + s1 * s0, s1 * c0 - c1 * s0, unknown(0, 2.0**128)
        value = c2 * along - s2 * across if cosine else s2 * along + c2 * across
        found = _Rounding()(traced, *(each * (1 + within(circular.RELATIVE_ERROR)) for each in exact), value + error)[
            -1
        ]
        sizes = Number({monomial: abs(each) for monomial, each in value.terms.items()})
        require_bound(found, error, sizes * (rotation.SINE_ERROR / 1.415) + error * (model.ROUNDING / 2))


@claim("tan over a tile, as an error in its angle", rotation.ANGLE_ERROR)
def tangent_rotation() -> None:
    """A tangent that is off by a share e of itself has an angle that is off by at most e / 2, and angles add."""

    def relative_error(found: Number, ideal: Number, factors: list[Number]) -> arb:
        roundings = {each for factor in factors for ((each, _),) in factor.terms}
        blur = Number({tuple(item for item in next(iter(found.terms)) if item[0] in roundings): arb(1)})
        require_same(found, ideal * blur, "only whole values are rounded")
        return (blur - 1).most()

    traced = trace(lambda *inputs: _lane_of_rotation(rotation.TangentRotation(), list(inputs[:3]), inputs[3]), 4, {})
    (step, difference), run = traced[0], _Rounding(named=True)
    origin, below, tangent, returned = (unknown(2.0**-200, 2.0**200) for _ in range(4))
    own = (below - 1) / origin
    (found,) = run(((step,), []), own, origin, 0, 0)
    in_step = relative_error(found, (own - origin) / below, run.factors)

    run, first = _Rounding(named=True), (1 - below) / tangent
    run.values[step.id] = tangent
    (found,) = run(((difference,), []), 0, 0, first, returned)
    outer = Number({next(key for key in found.terms if next(iter(returned.terms))[0] in key): arb(1)}) / returned
    require((outer - 1).most() < model.ROUNDING / 2, "the difference is good to a share of itself")
    in_sum = relative_error(returned - found / outer, (first + tangent) / below, run.factors)
    angle = (3 * circular.RELATIVE_ERROR + in_step + in_sum) / 2
    # The slope 1 + y^2 is taken at the top of the binade, and the margin is rounded twice.
    require_bound(Number.of(within(angle)), Number.of(0), Number.of(rotation.ANGLE_ERROR * (1 - 2.0**-20)))
