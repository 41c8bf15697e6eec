import io
import json
import re
import subprocess
import sys
from types import SimpleNamespace

import numpy as np
import pytest
from catalogue import OUTPUTS
from support import ulpcheck

import ulpcheck as package
from ulpcheck.cli import progress
from ulpcheck.inputs.hard.one_argument import hard_inputs
from ulpcheck.numbers.formats import F32
from ulpcheck.targets.registry import KINDS


def test_help_and_version_load_no_heavy_library():
    program = "import sys, atexit; from ulpcheck.cli import main; atexit.register(lambda: print(*sys.modules)); main()"
    loaded = subprocess.run(
        [sys.executable, "-c", program, "--help"], capture_output=True, text=True, check=True
    ).stdout
    assert "Exit codes" in loaded
    assert not {"numpy", "mpmath", "llvmlite", "rich"} & set(loaded.split())
    assert ulpcheck("--version").stdout == f"ulpcheck {package.__version__}\n"


def test_the_help_of_run_shows_every_kind_of_target():
    shown = set(re.findall(r"\w+:|\.\w+", ulpcheck("run", "--help").stdout.partition("Options:")[0]))
    for name, kind in KINDS.items():
        for spellings in ({f"{place}:" for place in kind.places}, set(kind.suffixes)):
            assert not spellings or spellings & shown, name


@pytest.mark.thorough
@pytest.mark.parametrize(
    "arguments, message",
    [
        ("run tnaf", "Did you mean tanf"),
        ("rnu tanf", "Did you mean run"),
        ("run libm:tanf --function tna", "Did you mean tan"),
        ("run tanf --max-ulp one", "'one' is not a number"),
        ("run tanf --max-ulp -1", "cannot be negative"),
        ("run tanf --max-ulp nan", "not a finite number"),
        ("run tanf --samples 0", "at least 1"),
        ("run tanf --samples 5 --exhaustive", "cannot be used together"),
        ("run tanf --range 2 1", "is empty"),
        ("run tanf --range 0.1 0.1", "holds no f32 value"),
        ("run tanf --range 0 0x1ffffffff", "does not fit"),
        ("run tanf --shard 4/3", "expected I/N"),
        ("run tanf --exhaustive --json /nowhere/result.json", "cannot write /nowhere/result.json"),
        ("run tanf --inputs same.txt --json same.txt", "would overwrite"),
        ("run tanf --max-upl 1", "--max-ulp"),
        ("run exp --exhaustive", "narrow the --range"),
        ("run libm:lgammaf --spec opencl-full", "no limit that can be checked"),
        ("explain tanf 1 2", "takes 1 argument"),
        ("diff tanf expf16", "cannot be compared"),
        ("list modles", "Did you mean models"),
    ],
)
def test_bad_usage_is_one_clear_line(arguments, message, tmp_path):
    done = ulpcheck(*arguments.split(), cwd=tmp_path)
    assert (done.returncode, done.stdout, done.stderr.count("\n")) == (2, "", 1), done.stderr
    assert message in done.stderr


def test_a_default_run_is_a_marked_sample_in_plain_text(tmp_path):
    done = ulpcheck("run", "tanf", "--json", tmp_path / "result.json")
    result = json.loads((tmp_path / "result.json").read_text())
    assert (done.returncode, result["verdict"], result["coverage"]["exhaustive"]) == (0, "pass", False)
    assert "sample" in done.stdout
    assert "\x1b" not in done.stdout
    assert max(map(len, done.stdout.splitlines())) <= 80
    assert len(result["by_binade"]) == 512
    assert len(result["special_cases"]) == 5


def test_a_terminal_gets_a_progress_bar_with_rate_and_time_left(monkeypatch):
    class Terminal(io.StringIO):
        def isatty(self):
            return True

    clock = iter([0.0, 1.0, 3.0])
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setattr(sys, "stderr", Terminal())
    monkeypatch.setattr(progress, "time", SimpleNamespace(monotonic=lambda: next(clock)))
    with progress.progress_bar("[red]tanf") as report:
        report(0, 10**9)
        report(2 * 10**8, 10**9)
    assert "[red]tanf" in sys.stderr.getvalue()
    assert "20%, 100 M inputs/s, 8.0 s left" in sys.stderr.getvalue()


def test_the_recorded_command_repeats_the_run():
    options = ("--samples", 5000, "--seed", 7, "--range", -3, "0x1p9", "--limit", 0, 1, "ulp=0.51", "--include", "-0.3")
    first = json.loads(ulpcheck("run", "tanf", *options, "--json", "-").stdout)
    command = first["command"].replace("ulpcheck", f"{sys.executable} -m ulpcheck", 1)
    again = json.loads(subprocess.run(f"{command} --json -", shell=True, capture_output=True, check=False).stdout)
    assert first["verdict"] == "fail"
    assert first | {"timing": None} == again | {"timing": None}


def test_explain_shows_the_neighbours_and_takes_negative_numbers():
    done = ulpcheck("explain", "tanf", "0x7a90c25a")
    for text in ("0x1.2184b4p+118", "-0.993179988307697", "0xbf7e410b", "0xbf7e410c", "0.8092843"):
        assert text in done.stdout
    assert json.loads(ulpcheck("explain", "expf", "-inf", "--json", "-").stdout)["case"]["output"] == "0x00000000"
    assert "0xbfc00000" in ulpcheck("explain", "tanf", "-1.5", "--max-ulp", 2).stdout


def test_list_names_everything():
    shown = ulpcheck("list").stdout
    for text in ("tanf", "gelu_tanh", "e4m3fn", "nvidia-fast", "checked on hardware", "assumed", "opencl-full"):
        assert text in shown
    assert max(map(len, shown.splitlines())) <= 80


def test_diff_counts_and_places_what_differs():
    inputs = np.arange(F32.encode(1.0), F32.encode(1.125) + 1, dtype=np.uint32)
    left, right = (package.evaluate("expf", inputs.view(np.float32), emulate=model) for model in ("x86", "nvidia-fast"))
    steps = np.abs(left.view(np.int32) - right.view(np.int32))
    sides = ("diff", "expf", "expf", "--exhaustive", "--range", 1, 1.125, "--emulate", "x86", "--emulate")
    done = ulpcheck(*sides, "nvidia-fast", "--json", "-")
    found = json.loads(done.stdout)
    assert (done.returncode, found["differing"], found["max_steps"]) == (1, np.count_nonzero(steps), steps.max())
    assert found["intervals"][0][0] == F32.hex(int(inputs[steps > 0][0]))
    assert ulpcheck(*sides, "aarch64").returncode == 0


def test_evaluate_keeps_shapes_dtypes_and_signalling_nans():
    signalling = np.array([[0x7F800001], [0]], np.uint32).view(np.float32)
    assert package.evaluate("tanf", signalling).view(np.uint32).tolist() == [[0x7FC00001], [0]]
    mantissa, exponent = package.evaluate("frexp", [8.0])
    assert (mantissa.tolist(), exponent.tolist(), exponent.dtype) == ([0.5], [4], np.int32)
    assert package.evaluate("ctz64", [0, 1 << 63, 12]).tolist() == [64, 63, 2]
    assert package.evaluate("libm:powf", [2.0, 3.0], 2.0).tolist() == [4, 9]
    with pytest.raises(package.UsageError, match="float32"):
        package.evaluate("tanf", np.array([0.1]))


def test_a_sample_holds_the_floats_nearest_to_multiples_of_half_pi():
    # pi/2 itself, and the float32 that comes nearest of all: 16367173 * 2^72.
    assert {0x3FC90FDB, F32.encode(16367173 * 2.0**72)} <= set(hard_inputs(OUTPUTS["tan"], F32, F32).tolist())


def test_a_small_run_of_a_built_in_imports_nothing_that_only_other_runs_need():
    program = "import sys, atexit; from ulpcheck.cli import main; atexit.register(lambda: print(*sys.modules)); main()"
    command = [sys.executable, "-c", program, "run", "expf16"]
    loaded = set(subprocess.run(command, capture_output=True, text=True, check=True).stdout.split())
    others = "workers.pool support.isolation scoring.tiles.scorer scoring.complex_results inputs.sample"
    assert "ulpcheck.scoring.scorer" in loaded
    assert not loaded & {f"ulpcheck.{name}" for name in others.split()}


@pytest.mark.parametrize("jobs", [1, 2])
@pytest.mark.parametrize("failure", ["MemoryError()", "OSError(12, 'Cannot allocate memory')"])
def test_running_out_of_memory_is_no_internal_error(failure, jobs):
    program = f"""
from ulpcheck import cli
from ulpcheck.workers import buffers
def refuse(*arguments):
    raise {failure}
buffers._sparse = refuse
cli.main()
"""
    command = [sys.executable, "-c", program, "run", "tanf", "--exhaustive", "--range", "1", "4", "--jobs", str(jobs)]
    done = subprocess.run(command, capture_output=True, text=True, timeout=100)
    assert done.returncode == 3 and done.stderr.startswith("ulpcheck: error: out of memory: use fewer --jobs")
