"""The programs that score tiles against a model, in the order in which they run.

`table_program` has a lane for each place of a tile in each binade, `lane_program` one for each input, and the other two
one for each tile. Tile t is the inputs from t * TILE in the batch, whose first pattern is the scalar `first`. The
programs hand on what they find in arrays with an element for each tile.
"""

import math
from collections.abc import Collection

from ulpcheck.judge.rules import Rules
from ulpcheck.kernels import ops
from ulpcheck.kernels.graph import Type, Value, boolean, f32, f64, u8, u32
from ulpcheck.kernels.program import Program, trace
from ulpcheck.scoring.lane_case import LaneCase
from ulpcheck.scoring.programs import lane_case
from ulpcheck.scoring.range_and_order import may_hold_non_monotonic, out_of_range
from ulpcheck.scoring.summary import ABOVE, MEASURES, TOTALS, declare_totals
from ulpcheck.scoring.tiles.lanes import USUAL_ERROR, add_unusual, add_usual, clearance_of_edges, plain_limit
from ulpcheck.screens.float32.evaluators import ROW_WIDTH
from ulpcheck.screens.tiles.model import ROUNDING, TILE, TILE_BITS, Deviation, Read, TileModel

TABLE_SIZE = 512 * TILE  # A tile for each binade.


def begin_tile_lanes(program: Program) -> None:
    """Makes it a program whose segments are tiles. Its arguments are worked out, and not loaded."""
    program.totals_by_row, program.whole_vectors, program.sum_lanes = True, True, 16
    program.computed["x0"] = lambda: program.scalar("first", u32) + program.index
    program.computed["previous x"] = lambda: program.computed["x0"]() - 1


def table_program(model: TileModel) -> Program:
    def body(program: Program) -> None:
        foot, place = program.index >> TILE_BITS << 23, program.index & TILE - 1
        for name, value in model.tabulate(program, foot, place).items():
            program.store(name, value)
        program.count("lanes", program.active)

    return trace(body, ROW_WIDTH)


def expansion_program(model: TileModel) -> Program:
    """Counts the tiles that can be used."""

    def body(program: Program) -> None:
        first = program.scalar("first", u32) + (program.index << TILE_BITS)
        constants, usable = model.expand(program, first)
        for name, value in (constants | {"table": first >> 23 << TILE_BITS, "usable": u32(usable)}).items():
            program.store(name, value)
        program.count("usable", usable & program.active)

    return trace(body, ROW_WIDTH)


def _array_types(model: TileModel) -> dict[str, Type]:
    return table_program(model).arrays | expansion_program(model).arrays


def _deviation(program: Program, model: TileModel, returned: Value) -> Deviation:
    types = _array_types(model)
    table = program.shared("table", u32) & TABLE_SIZE - TILE  # So a tile that was never expanded does no harm.
    return model.deviation(
        lambda name: program.shared(name, types[name]), lambda name: program.window(name, types[name], table), returned
    )


def lane_program(rules: Rules, model: TileModel, unusual: bool = False) -> Program:
    """The first pass, or the second."""

    def body(program: Program) -> None:
        begin_tile_lanes(program)
        lane, types = lane_case(program, rules), _array_types(model)
        scales = model.scales(lambda name: program.shared(name, types[name]))
        (add_unusual if unusual else add_usual)(lane, _deviation(program, model, lane.returned), scales)

    return trace(body)


def _is_unusual(program: Program, rules: Rules, read: Read, found: Collection[str]) -> Value:
    """Whether the second pass may find anything in a tile, beside large errors."""
    unusual = read("suspects") != 0 if "suspects" in found else boolean(False)
    for result in (read(name) for name in found if name.endswith(" result")):
        unusual |= out_of_range(LaneCase(program, rules, [], result.view(u32), result))
    if "least change" in found:
        first = program.scalar("first", u32) + (program.index << TILE_BITS)
        ends = [f64(bits.view(f32)) for bits in (first - u32(first << 1 != 0), first + (TILE - 1))]
        up, down, negative = read("greatest change") > 0, read("least change") < 0, ends[1] < 0
        rose, fell = ops.where(negative, down, up), ops.where(negative, up, down)
        unusual |= may_hold_non_monotonic(rules.real_output, ops.minimum(*ends), ops.maximum(*ends), rose, fell)
    return unusual


def summary_program(rules: Rules, model: TileModel, unusual: bool = False) -> Program:
    """Adds up the tiles that are certain, and stores which they are as `scored`.

    After the first pass alone, it counts as `undecided` those that need only the second.
    """
    types, found, is_uniform = _array_types(model), lane_program(rules, model).totals, dict[str, bool]()
    found |= lane_program(rules, model, unusual).totals

    def note_margins(program: Program) -> None:
        errors = _deviation(program, model, program.load("r0", f32)).errors
        is_uniform.update({measure: error.margin.uniform for measure, error in errors.items()})

    trace(note_margins)

    def body(program: Program) -> None:
        def load(name: str) -> Value:
            return program.load(name, found[name].type if name in found else types[name])

        def read(name: str) -> Value:
            if name.endswith(" rel") and deviation.is_tilted is not None:
                return ops.where(deviation.is_tilted, load(name), load(name.replace(" rel", " ulp")))
            return load(name)

        declare_totals(program)
        deviation, scales = model.deviation(load, lambda name: types[name](0), f32(0.0)), model.scales(load)
        largest = ops.maximum(-read("low ulp"), read("high ulp"))
        scored = program.active & (read("usable") != 0) & (largest < model.largest_error)
        for name in found:
            if name == "off edge":
                scored &= clearance_of_edges(read(name), deviation.errors["ulp"].margin) > 0
            elif name in ("clearance", "doubts"):
                scored &= read(name) > 0 if name == "clearance" else read(name) == 0
            elif name.startswith("squares"):
                scored &= read(name) < math.inf
        if not unusual:
            waits = (largest >= USUAL_ERROR) | _is_unusual(program, rules, read, found)
            if bound := plain_limit(rules):
                most = f64(largest) + f64(deviation.errors["ulp"].margin if is_uniform["ulp"] else 0.0)
                waits |= most * (1 + 4 * ROUNDING) >= program.parameter(float(bound.size), f64)
            program.count("undecided", scored & waits)
            scored &= ~waits
        program.store("scored", u8(scored))

        def add(name: str, value: Value) -> None:
            kind, type = total = TOTALS[name]
            keep = {"greatest": program.greatest, "least": program.least}.get(kind, program.sum)
            keep(name, ops.where(scored, type(value), total.neutral))

        for name, total in found.items():
            if total.type.kind != "f" and name in TOTALS:
                add(name, read(name))
        if "misrounded" not in found:
            add("misrounded", read(ABOVE[0]))
        for measure in MEASURES:
            own = measure if measure in deviation.errors else "ulp"
            scale, spread = scales.get(measure, (1.0, 0.0))
            low, high, signed, squares = (f64(read(f"{name} {own}")) for name in ("low", "high", "sum", "squares"))
            margin = f64(deviation.errors[own].margin if is_uniform[own] else 0.0)
            pad = spread + (ROUNDING + 2.0**-23)  # With the rounding of the sum with the margin.
            low, high = (low - margin - (abs(low) + margin) * pad), (high + margin + (abs(high) + margin) * pad)
            outward = f64(read(f"outward {own}")) if f"outward {own}" in found else signed * f64(deviation.sign)
            parts = {"low": low, "high": high, "sum": signed, "outward": outward, "squares": squares * scale}
            for name, value in parts.items():
                add(f"{name} {measure}", value * scale)
            if measure == "ulp":
                add("peak", ops.high_word(ops.maximum(-low, high)) + 1)

    return trace(body)
