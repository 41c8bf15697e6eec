"""Inputs drawn on a device, against the CPU's. It runs on a stand-in, and on the real GPU if there is one."""

import json
import subprocess
import sys
from pathlib import Path

import drawn_inputs
import pytest
from gpu_support import Machine, findings_of

RECORDED = json.loads((Path(__file__).parents[2] / "data" / "drawn-inputs.json").read_text())
ON_THE_STAND_IN = "exp 1e5 f64", "pow 3e5 f32 f32", "fma 7e4 f64:1:0x1.00000000000ffp0 f64 f64"


@pytest.fixture(params=[False, pytest.param(True, marks=pytest.mark.gpu)], ids=["stand-in", "gpu"])
def machine(request, tmp_path):
    return Machine(tmp_path, real=request.param)


def slow(*values):
    return pytest.param(*values, marks=pytest.mark.slow)


@pytest.mark.thorough
@pytest.mark.parametrize("name", drawn_inputs.SAMPLES)
def test_the_cpu_draws_the_recorded_sample(name):
    assert drawn_inputs.digest_of(name) == RECORDED[name]


@pytest.mark.thorough
def test_the_device_draws_the_recorded_samples(machine):
    names = drawn_inputs.SAMPLES if machine.real else ON_THE_STAND_IN
    command = [sys.executable, drawn_inputs.__file__, "gpu" if machine.real else "stand-in", *names]
    found = json.loads(subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout)
    assert found == {name: RECORDED[name] for name in names}


@pytest.mark.thorough
@pytest.mark.parametrize(
    ("name", "options", "rounds"),
    [
        ("garbage2", "--function hypot --max-ulp 1", (12, 60)),
        slow("jittery", "--function tan --spec opencl-full", (12, 60)),
        slow("stepped64", "--function sqrt --max-ulp 1 --range 1 16", (54, 80)),
    ],
)
def test_a_search_goes_the_same_way(machine, name, options, rounds):
    """The last is long enough to breed."""
    on_device, on_cpu = machine.run_both(name, *options.split(), "--rounds", rounds[machine.real])
    assert on_device["misrounded"] > 100
    assert findings_of(on_device) == findings_of(on_cpu)


@pytest.mark.thorough
def test_tasks_that_share_a_batch_are_scored_as_if_alone(machine):
    """Neighbouring results are out of order half the time, so it would show if two tasks' lanes were compared."""
    options = "planted.cu:garbage", "--function", "exp", "--samples", "3e5", "--range", "1", "80"
    whole = machine.run(*options)
    for shard in (1, 2):
        machine.write(f"{shard}.json", json.dumps(machine.run(*options, "--shard", f"{shard}/2")))
    assert findings_of(machine.json("merge", "1.json", "2.json")) == findings_of(whole)
    assert findings_of(machine.run("planted.cpp:garbage_all", *options[1:])) == findings_of(whole)


@pytest.mark.slow
def test_a_fault_is_traced_to_an_input_that_was_drawn_on_the_device(machine):
    source = "__device__ float f(float x) { if (__float_as_uint(x) == 0x4012543f) __trap(); return 1; }"
    machine.write("trap.cu", source)
    done = machine.call("run", "trap.cu:f", "--function", "exp", "--samples", "1e5", "--range", "2", "4")
    assert (done.returncode, "trap.cu:f faulted on the GPU" in done.stderr) == (3, True), done.stderr
    assert "on input 0x4012543f" in done.stderr


@pytest.mark.thorough
def test_a_search_whose_workers_share_the_device_goes_the_same_way(machine):
    options = "--function", "exp", "--range", "1", "80"
    shared = machine.run("planted.cu:garbage", *options, "--search", "2", "--jobs", "2")
    alone = machine.run("planted.cu:garbage", *options, "--rounds", str(shared["coverage"]["rounds"]), "--jobs", "1")
    assert (shared["timing"]["jobs"], alone["timing"]["jobs"]) == (2, 1)
    assert findings_of(shared) == findings_of(alone)
