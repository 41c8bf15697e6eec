"""Neighbouring binades as one batch, results that stay out of memory, and calls that count their own inputs."""

from dataclasses import replace
from operator import length_hint

import numpy as np
import pytest
from planted import figures, planted, run, via_float64
from target_support import build_library, need_library, target

from ulpcheck import check
from ulpcheck.checks.options import Options
from ulpcheck.checks.plan import make_plan
from ulpcheck.checks.sweep import jobs
from ulpcheck.checks.sweep.batches import neighbours_together
from ulpcheck.checks.sweep.session import Session, run_task
from ulpcheck.inputs.base import MOST_STORED_TASKS, MOST_TASKS
from ulpcheck.inputs.batch import Consecutive
from ulpcheck.numbers.arrays import bits_dtype
from ulpcheck.numbers.formats import F32
from ulpcheck.numbers.signature import Signature
from ulpcheck.support.errors import IncompleteError
from ulpcheck.tally import finding_cells
from ulpcheck.tally.tally import RunTally
from ulpcheck.workers import buffers, consecutive
from ulpcheck.workers.buffers import TaskResults
from ulpcheck.workers.caller import Caller
from ulpcheck.workers.even_results import UNIT, EvenResults
from ulpcheck.workers.packed_lanes import Packer

BINADE = 1 << 23
SINE = via_float64(np.sin)


def wrong_at_seams(bits):
    return SINE(bits) + np.uint32(9) * np.isin(bits % BINADE, (0, 1, UNIT - 1, BINADE // 2 + 5, BINADE - 1))


def other_when_alone(bits):
    return SINE(bits) + np.uint32(50 * (len(bits) == 1))


@pytest.mark.thorough
@pytest.mark.parametrize("compute", [wrong_at_seams, other_when_alone])
@pytest.mark.parametrize(
    ("first", "size"),
    [*((at, MOST_TASKS) for at in (0, 30, 255)), *((at, MOST_STORED_TASKS) for at in (100, 104, 126, 200, 250))],
)
def test_neighbours_give_what_they_do_alone(compute, first, size):
    plan = make_plan(planted("sin", compute, takes_vectors=True), Options.parse({"exhaustive": True, "max_ulp": 1}))
    tasks, session = range(first, first + MOST_TASKS), Session(plan)
    run_task(session, 40)  # Its results are even, but for a few.
    assert jobs.joins_neighbours(plan)
    lengths = [batch.tasks for batch, _ in neighbours_together(plan, tasks, session.is_unstored)]
    assert lengths == [size] * (MOST_TASKS // size)
    alone = RunTally.empty(1)
    for task in tasks:
        alone.add(run_task(Session(plan), task))
    fresh = Session(plan)
    fresh.caller = session.caller
    assert run_task(fresh, *tasks).to_dict() == alone.to_dict()
    assert alone.outputs[0].cells or compute is other_when_alone


@pytest.mark.parametrize(("seconds", "longest"), [(0.01, 2 * MOST_TASKS), (1.0, 2 * MOST_STORED_TASKS)])
def test_only_quick_tasks_make_long_jobs_and_the_last_are_short(seconds, longest):
    plan = make_plan(planted("sin", SINE), Options.parse({"exhaustive": True}))
    every = list(jobs.in_jobs(plan, range(512), 2, lambda: seconds))
    assert sorted(task for job in every for task in job) == list(range(512))
    assert max(map(len, every)) == longest
    assert list(map(len, every[-2:])) == [2, 2]


def test_binades_that_are_often_dear_are_not_left_to_the_end():
    plan = make_plan(planted("sin", SINE), Options.parse({"exhaustive": True}))
    dear = [*range(127, 135), *range(383, 391)]
    others = [task for task in range(512) if task not in dear]
    order = jobs.dear_ones_earlier(plan, others + dear)
    assert [task for task in order if task not in dear] == others
    assert max(map(order.index, dear)) < 0.8 * 512


def test_a_pool_can_tell_when_few_jobs_are_left():
    countdown = jobs.Countdown(iter([(0, 1, 2, 3), (4, 5), (6, 7), (8,)]), 9)
    assert [(job, length_hint(countdown)) for job in countdown] == [
        (None, 9), ((0, 1, 2, 3), 1), ((4, 5), 1), ((6, 7), 0), ((8,), 0),
    ]  # fmt: skip


@pytest.mark.parametrize("flipped", [0, 1 << 31])
@pytest.mark.parametrize("first", [0, 0xC0000000])
def test_packed_lanes_are_those_of_their_segments(first, flipped, monkeypatch):
    monkeypatch.setattr("ulpcheck.workers.packed_lanes._LOT", 1 << 18)
    size, random = 1 << 19, np.random.default_rng(first)
    batch, results = Consecutive(first, 3 * size, np.dtype(np.uint32), first > 0, 3), TaskResults([F32], size, 3)
    results.flipped = flipped
    for start in batch.edges[:-1].tolist():
        results.previous(0, start)[start : start + size + 1] = random.integers(0, 1 << 32, size + 1)
    edges = np.union1d(np.arange(0, len(batch) + 1, 1 << 17), random.integers(0, size + 99, 60))
    every = np.column_stack((edges[:-1], edges[1:], np.arange(len(edges) - 1)))
    segments, seen = np.concatenate((every, random.permutation(every)[:40])), 0
    for own, lanes, packed in Packer(Signature((F32,), (F32,)), results).lots(batch, 0, segments):
        assert np.array_equal(packed[:, 2], segments[own, 2])
        for (start, stop, _), (begin, end, _) in zip(segments[own], packed, strict=True):
            found, places, seen = lanes.take(np.arange(begin, end)), np.arange(start, stop), seen + 1
            assert np.array_equal(found.arguments[0], first + places)
            assert np.array_equal(found.previous_x, np.maximum(first + places - 1, 0))
            assert np.array_equal((found.results, found.previous_r), results.take(0, places))
    assert seen == len(segments)


def test_only_whole_tasks_that_follow_one_another_are_joined():
    plan = make_plan(planted("sin", SINE), Options.parse({"exhaustive": True, "range": [-3e30, 1.5]}))
    tasks, session = [task for task in range(plan.inputs.task_count) if task != 50], Session(plan)
    run_task(session, 40)
    every = list(jobs.in_jobs(plan, tasks, 2, lambda: 0.0))
    assert sorted(task for job in every for task in job) == tasks
    batches = [batch for job in every for batch, _ in neighbours_together(plan, sorted(job), session.is_unstored)]
    assert {batch.tasks for batch in batches} == {1, MOST_STORED_TASKS, 5, MOST_TASKS}  # 5 beside the gap.
    assert all(len(batch) == batch.tasks * BINADE for batch in batches if batch.tasks > 1)
    covered = sorted(batch.first + int(start) for batch in batches for start in batch.edges[:-1])
    assert covered == sorted(next(plan.inputs.batches(task)).first for task in tasks)


@pytest.mark.thorough
@pytest.mark.parametrize(
    "compute",
    [lambda bits: bits, lambda bits: bits + np.uint32(3), lambda bits: bits * 0, lambda bits: bits + (bits >> 14 & 5)],
)
def test_even_results_that_were_never_stored_give_the_same_figures(compute, monkeypatch):
    options = {"exhaustive": True, "range": [hex(20 * BINADE + 77), hex(29 * BINADE + 77)], "max_ulp": 1, "jobs": 1}
    steps, make_step = [], EvenResults.steps
    monkeypatch.setattr(EvenResults, "steps", lambda *given: steps.append(given) or make_step(*given))
    kept_out = figures(run(planted("sin", compute), **options))
    assert steps
    monkeypatch.setattr(consecutive, "_is_flat", lambda due, size: False)
    assert figures(run(planted("sin", compute), **options)) == kept_out


@pytest.mark.parametrize(
    ("spelling", "options", "first"),
    [
        ("libm:expf", {}, 0x3F7FF001),
        ("libm:exp", {}, 0xBFEFFFFFFFFF8123),
        ("libm:ilogbf", {}, 0xFFFE0000 - 1000),
        ("libsleef.so:Sleef_sinf8_u35avx2", {}, 0x4AFFF003),
        ("libsleef.so:Sleef_logd4_u10avx2", {}, 0x3FEFFFFFFFFF8123),
        ("tanf", {}, 0x49FFF003),
        ("tanf", {"emulate": "nvidia-fast"}, 0x007F8003),
        ("frexpf", {"emulate": "amd-gcn"}, 0x7F7F8003),
        ("exp", {}, 0xC0874910D52D0000),
    ],
)
def test_a_call_that_counts_gives_what_one_on_an_array_does(spelling, options, first):
    if "sleef" in spelling:
        need_library("sleef", "avx2", "fma")
    caller = Caller(replace(target(spelling, **options), foreign=False))
    batch = Consecutive(first, (1 << 17) + 1000 * ("sleef" not in spelling), bits_dtype(caller.target.arguments[0]))
    results = caller.call(batch.columns())
    assert caller.runner.counting_step(batch.columns()[0], results, results[0])
    caller.evaluate(batch)
    assert all(map(np.array_equal, caller.last_results(), caller.call(batch.columns())))


@pytest.mark.thorough
def test_the_timeout_is_for_one_call_and_not_for_a_whole_task(tmp_path):
    source = """#include <unistd.h>
    static uint32_t bits(float x) { union { float x; uint32_t bits; } both = {x}; return both.bits; }
    float slow(float x) { if (bits(x) >> 23 == 20 && bits(x) % (1 << 18) == 9) usleep(100000); return x; }
    float stuck(float x) { while (bits(x) == 0x0a345678) usleep(1000); return x; }"""
    library = build_library(tmp_path, source)
    options = {"function": "sin", "format": "f32", "exhaustive": True, "range": [0, 1e-15], "timeout": 1.5}
    assert check(f"{library}:slow", **options).misrounded == 0
    with pytest.raises(IncompleteError, match=r"hung .* on input 0x0a345678"):
        check(f"{library}:stuck", **options)


@pytest.mark.parametrize("every", [29, 1500])
def test_cells_are_the_same_however_coarsely_their_segments_are_first_cut(every, monkeypatch):
    def unsteady(bits):
        return SINE(bits) - np.uint32(3) * (bits * np.uint32(2654435761) < 2**32 // every)

    options = {"exhaustive": True, "range": [0.125, 0.25], "jobs": 1}
    found = run(planted("sin", unsteady), **options)
    assert found.finding("non-monotonic").count > 4096
    monkeypatch.setattr(finding_cells, "MAX_CELLS", 1 << 30)  # So they are cut to the finest at once.
    assert figures(run(planted("sin", unsteady), **options)) == figures(found)


@pytest.mark.parametrize("cores", [2, 16])
def test_results_are_kept_in_pages_of_either_size(cores, monkeypatch):
    monkeypatch.setattr(buffers, "available_cores", lambda: cores)
    results, ends = TaskResults((F32,), BINADE, MOST_TASKS), np.arange(1, MOST_TASKS + 1) * BINADE - 1
    for end in ends.tolist():
        results.of(end, end + 1)[0][:] = end
    assert np.array_equal(results.take(0, ends)[0], ends)
