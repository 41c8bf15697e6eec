import re

import llvmlite.binding as llvm
import numpy as np
import pytest
from planted import planted

from ulpcheck.checks.options import Options
from ulpcheck.checks.plan import make_rules
from ulpcheck.kernels import ops
from ulpcheck.kernels.cpu.kernel import Kernel
from ulpcheck.kernels.cpu.llvm import to_llvm
from ulpcheck.kernels.graph import f32, f64, u32
from ulpcheck.kernels.program import trace
from ulpcheck.scoring.programs import scoring_program
from ulpcheck.screens.float32.circular import Circular
from ulpcheck.screens.float32.evaluators import ROW_WIDTH


def root_of_the_large(program):
    x = program.load("x", f32)
    (y,) = ops.when(x > 20, lambda: [ops.sqrt(f64(x))], [f64(x) * program.row(0)])
    program.store("y", y)
    program.count("large", (x > 20) & program.active)
    program.least("first", ops.where((x > 20) & program.active, program.index, u32(-1)))


@pytest.mark.parametrize("draft", [False, True])
@pytest.mark.parametrize("cut", [0, 1, 17, 32, 36])
def test_segments_of_any_length_touch_only_their_own_lanes(cut, draft):
    x, y, summary = np.arange(40, dtype=np.float32), np.full(40, -1.0), np.zeros((2, 2), np.uint32)
    segments = np.array([[0, cut, 0], [cut, 37, 1]])
    Kernel(trace(root_of_the_large, 1), draft=draft).run(
        segments, {"x": x, "y": y, "rows": np.array([2.0, 3.0]), "summary": summary}
    )
    assert y.tolist() == [n**0.5 if n > 20 else n * (2 if n < cut else 3) for n in range(37)] + [-1] * 3
    assert (summary[:, 0].sum(), summary[:, 1].min()) == (16, 21)


def sum_in_two_tiers(program):
    x = ops.where(program.active, program.load("x", f64), 0.0)
    program.sum("all", ops.where(x > 2, 0.0, x))
    ops.when(x > 2, lambda: program.sum("all", ops.where(x > 2, x, 0.0)) or [])
    program.greatest("most", x)


def test_a_draft_rounds_its_sums_as_the_optimised_kernel_does():
    x, segments = np.random.default_rng(0).normal(size=9000), np.array([[0, 5, 0], [5, 4001, 0], [4001, 9000, 0]])
    found = np.zeros((3, 3, 2))
    for summary, options in zip(found, ({"draft": True}, {}, {"registers": 4}), strict=True):
        Kernel(trace(sum_in_two_tiers), **options).run(segments, {"x": x, "summary": summary})
    assert found[0].tolist() == found[1].tolist() == found[2].tolist()
    assert found[0].tolist() == [[pytest.approx(x[a:b].sum(), 1e-12), x[a:b].max()] for a, b, _ in segments]


def test_branching_on_a_lane_value_says_what_to_use():
    with pytest.raises(TypeError, match="use where"):
        trace(lambda program: bool(program.load("x", f32) > 0))


@pytest.mark.thorough
@pytest.mark.parametrize(
    "triple, cpu, lanes, fused_vector",
    [
        ("x86_64-unknown-linux-gnu", "haswell", 16, r"vfmadd\d+pd\s.*ymm"),
        ("aarch64-unknown-linux-gnu", "generic", 8, r"fmla\s+v\d+\.2d"),
    ],
)
def test_the_scorer_is_vector_code_on_both_architectures(triple, cpu, lanes, fused_vector):
    llvm.initialize_all_targets()
    llvm.initialize_all_asmprinters()
    (rules,), _ = make_rules(planted("tan", None), Options(max_ulp=1))
    module = llvm.parse_assembly(to_llvm(scoring_program(rules, Circular("tan"), ROW_WIDTH), lanes))
    assembly = llvm.Target.from_triple(triple).create_target_machine(cpu).emit_assembly(module)
    assert re.search(fused_vector, assembly)
    assert not re.search(r"vfmadd\d+sd|\bfmadd\s+d", assembly)
