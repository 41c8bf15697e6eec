"""A program gives the same totals in stages as in one loop, whatever the width of a register."""

import numpy as np
import pytest

from ulpcheck.kernels import ops
from ulpcheck.kernels.cpu import kernel
from ulpcheck.kernels.cpu.stages import has_stages
from ulpcheck.kernels.graph import Type, f32, i32, u32
from ulpcheck.kernels.program import trace

TILE, TILES = 512, 5


def staged(program):
    program.totals_by_row, program.whole_vectors, program.sum_lanes = True, True, 16
    x = program.load("x", f32) * program.window("weights", f32, program.shared("offset", u32))
    program.begin_stage()
    program.sum("squares", x, times=x)
    tripled, is_large = x * 3.0, x > 1.0
    program.begin_stage(needed=program.shared("offset", u32) != 0)
    program.greatest("greatest", tripled)
    program.begin_stage()
    program.sum("tripled", tripled)
    program.count("large", is_large & (program.index & 1 == 0))
    program.begin_stage(registers=4)
    program.count("bytes", Type("i", 8)(ops.clamp(i32(x), -128, 127)) >= -100)


def totals_of(program, arrays):
    found = {name: np.zeros(TILES, total.type.dtype) for name, total in program.totals.items()}
    kernel.Kernel(program).run(np.arange(TILES)[:, None] * (TILE, TILE, 1) + (0, TILE, 0), arrays | found)
    return found


@pytest.mark.parametrize("register_lanes", [4, 8, 16])
def test_stages_change_no_total(register_lanes, monkeypatch):
    monkeypatch.setattr(kernel, "register_lanes", lambda: register_lanes)
    random, offsets = np.random.default_rng(0), np.array([3, 0, 40, 0, 1], np.uint32)
    arrays = {"x": random.normal(0, 30, TILE * TILES), "weights": random.normal(0, 2, 2 * TILE)}
    arrays = {name: each.astype(np.float32) for name, each in arrays.items()} | {"offset": offsets}
    arrays["x"][:TILE] = 0  # Every lane of the first tile is counted.
    program = trace(staged)
    assert has_stages(program)
    in_stages = totals_of(program, arrays)
    program.stages = ()
    due = totals_of(program, arrays)
    due["greatest"][offsets == 0] = -np.inf
    assert {name: each.tolist() for name, each in in_stages.items()} == {name: due[name].tolist() for name in due}
    assert due["bytes"][0] == TILE > due["bytes"][1]
