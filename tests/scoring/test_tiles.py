"""Tiles and flat segments give what the tiers do, and leave them little."""

import mpmath
import numpy as np
import pytest
from planted import figures, planted, run, via_float64
from tiled import FAULTS, Tiling

import ulpcheck
from ulpcheck.numbers.formats import F32
from ulpcheck.scoring.tiles import lanes
from ulpcheck.screens.float32.evaluators import BOUND, COEFFICIENTS, ROW_WIDTH, Polynomial
from ulpcheck.screens.tiles.choose import flattened
from ulpcheck.support.errors import InternalError

MIDDLE = 1 << 15  # So that the value is in the middle of the run.
CASES = [
    ("exp", {"max_ulp": 1}, (1e-30, 2.0**-30, -(2.0**-30), 0.3, np.log(2), -3, 88.72284, 1e4, -87.3365, -1e9, np.inf)),
    ("exp", {"spec": "cuda", "rounding": "down"}, (1e-30, -1e-30, 2.0**-24, -(2.0**-27), np.log(4), 1e4, -1e9)),
    ("exp", {"spec": "opencl-full", "subnormals": "flush"}, (1e-39, 0.7, -87.3365, -1e9, 1e9)),
    ("exp", {"spec": "vulkan"}, (1e-30, 1e-9, 0.5, -2, -1e9)),
    ("log", {"max_abs": 1e-7, "max_rel": 2e-7, "rounding": "up"}, (1e-40, 0.5, 1, 1.01, np.e, 1e30, -1)),
    ("sin", {"spec": "cuda"}, (1e-39, 2.0**-126, 2.0**-40, 2.0**-20, np.pi / 6, np.pi / 2, np.pi, 5e4, 1.3e7, -1e30)),
    (
        "cos",
        {"max_abs": 1e-7, "rounding": "zero", "limits": [{"range": [1, 100], "max-ulp": 0.8}]},
        (1e-20, 1e-4, 1, 100, 1e20),
    ),
    ("tan", {"max_rel": 1.5e-7}, (1e-20, 0.5, np.pi / 2, -np.pi, 1000, 1e7, 3e38)),
    ("cosh", {"spec": "correctly-rounded"}, (0, 1e-20, 1e-5, -2)),
    ("silu", {"max_ulp": 2.0000001}, (2.0**-125, 1e-20, -1.278464, 20, 40, 1e20, -1e20)),
    ("sin", {"atol": 6e-8, "rtol": 1e-7}, (1e-20, 0.1, 1, np.pi, 5e4)),
    (
        "exp",
        {"max_ulp": 0.7},
        (2.0**-45, 2.0**-24, 0.7 * 2.0**-23, 3 * 2.0**-24, -(2.0**-25), -0.7 * 2.0**-24, 12, -50),
    ),
    ("exp", {"max_rel": 1e-8, "rounding": "up"}, (1e-8, -1e-8, 2.0**-23, -(2.0**-24), -(2.0**-22), 63)),
]


def first_of(value):
    return max(F32.encode(float(value)) - MIDDLE, 0)


@pytest.mark.thorough
@pytest.mark.parametrize(("function", "options", "places"), CASES)
def test_tiles_agree_with_the_tiers(function, options, places):
    tiling = Tiling(function, **options)
    for seed, value in enumerate(places):
        for fault in FAULTS:
            tiling.compare(first_of(value) & ~511, fault, seed)
        tiling.compare(first_of(value) + 77, "noise", seed, 70_001)


@pytest.mark.thorough
@pytest.mark.parametrize(
    ("case", "places", "faults"),
    [
        (0, (1e-30, -1e9, 1e4), ("none", "constant")),
        (0, (0.3, -3, 12, -50), ("none", "one step up", "noise", "scaled", "negated")),
        (1, (0.3, 1e-30, 1e9), ("none",)),
        (5, (1e-20, 0.3, 5e4, -1e30), ("none", "one step up", "scaled")),
        (7, (1000, 3e38), ("none", "two steps down", "scaled")),
    ],
)
def test_little_is_left_to_the_tiers(case, places, faults):
    tiling = Tiling(CASES[case][0], **CASES[case][1])
    for value in places:
        for fault in faults:
            assert tiling.compare((first_of(value) & ~511) + (1 << 17), fault) < 0.2, (value, fault)


@pytest.mark.parametrize(
    ("terms", "step"), [((1, 2.0**-30, 2.0**-50), 0), ((1, 2.0**-10, 0), -1), ((1, 0, 2.0**-30), -1), ((0, 0, 0), -1)]
)
def test_a_polynomial_is_flat_only_where_it_is_level_and_straight(terms, step):
    rows = np.zeros((1, ROW_WIDTH))
    rows[0, BOUND], rows[0, COEFFICIENTS : COEFFICIENTS + 3] = 2.0**-52, terms
    steps, coarse = flattened(Polynomial(), rows)
    assert steps.tolist() == [step]
    assert coarse[0, BOUND] >= 2 * (2.0**-52 + terms[2])
    assert flattened(Polynomial(is_exact=lambda x, y: y * y == x), rows)[0].tolist() == [-1]


@pytest.mark.thorough
@pytest.mark.parametrize(("zero", "limit"), [(1.5, 1e-14), (1.2345, 1e-16)])
def test_a_level_line_meets_a_tiny_limit_only_where_it_crosses_the_result(zero, limit):
    def line(x):
        return 1.5 + (x - zero) * mpmath.pi / 2**44 if 1 <= x < 2 else mpmath.mpf(1.5)

    def constant(x):
        return np.full_like(x, 1.5)

    options = {"format": "f32", "abi": "numpy", "exhaustive": True, "range": [1e-10, 1e10], "jobs": 1}
    result = ulpcheck.check(constant, reference=line, max_abs=limit, **options)
    errors = abs(1 + np.arange(1 << 23) / 2**23 - zero) * np.pi / 2**44
    assert result.finding("over-limit").count == np.count_nonzero(errors > limit)


@pytest.mark.thorough
@pytest.mark.parametrize("rounding", ["nearest", "zero"])
@pytest.mark.parametrize("value", [100, 200, 850])
def test_an_overflow_is_flat_only_for_results_that_overflow(value, rounding, monkeypatch):
    """Here the error of any other result is under the cap, and differs from one input to the next."""
    tiling, first = Tiling("exp", max_rel=0.5, rounding=rounding), first_of(value) & ~511
    assert tiling.compare(first, "none") == 0 or rounding == "zero"
    for pattern in (F32.max_bits, F32.max_bits + 1, F32.max_bits - 1, F32.encode(-np.inf), 0):
        monkeypatch.setitem(FAULTS, "fixed", lambda random, x, r, pattern=pattern: np.full_like(r, pattern))
        tiling.compare(first, "fixed")
    tiling.compare(first, "rare wild")


@pytest.mark.thorough
@pytest.mark.parametrize("value", [1e-30, 0.3, 1e4])
def test_one_bad_input_is_found_in_any_place_of_a_tile(value):
    first = F32.encode(value) & ~0x3FFFFF
    bad = first + np.array([0, 511, 512, 77_777, (1 << 22) - 1])
    target = planted("sin", lambda bits: via_float64(np.sin)(bits) + np.isin(bits, bad) * np.uint32(3))
    options = {"exhaustive": True, "range": [hex(first), hex(first + (1 << 22) - 1)], "max_ulp": 1}
    result = run(target, jobs=1, **options)
    assert result.finding("over-limit").count == len(bad)
    assert sorted(int(case.input, 16) for case in result.worst[: len(bad)]) == bad.tolist()
    assert figures(run(target, jobs=2, **options)) == figures(result)


def test_the_audit_stops_a_tile_kernel_that_miscounts(monkeypatch):
    monkeypatch.setattr("ulpcheck.kernels.recipe.description", lambda value: None)
    count = lanes._count_edges
    monkeypatch.setattr(lanes, "_count_edges", lambda program, size, edges: count(program, size * 0.5, edges))
    with pytest.raises(InternalError, match="two scorers differ"):
        Tiling("exp", max_ulp=1).compare(first_of(0.3) & ~511, "noise")


@pytest.mark.thorough
def test_a_step_function_has_rows_too_short_for_tiles():
    result = run(planted("floor", via_float64(np.floor)), exhaustive=True, range=[1, 2], jobs=1)
    assert (result.max_ulp, result.misrounded, result.coverage.inputs) == (0, 0, (1 << 23) + 1)


@pytest.mark.thorough
@pytest.mark.parametrize(
    ("function", "options", "place"),
    [("asin", {}, 3), ("sqrt", {"subnormals": "flush"}, -1e-39), ("sqrt", {"spec": "cuda"}, -1), ("sin", {}, np.nan)],
)
def test_range_order_and_flushing_still_count_where_nan_is_due(function, options, place):
    tiling = Tiling(function, **options)
    for fault in FAULTS:
        tiling.compare(first_of(place), fault)
