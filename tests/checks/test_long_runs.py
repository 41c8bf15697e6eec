"""However a run is carried out, it finds the same."""

import contextlib
import json
import os
import shutil
import signal
import subprocess
import sys
import time
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import planted
import psutil
import pytest
from support import need, ulpcheck

from ulpcheck import check
from ulpcheck.checks.sweep import listing
from ulpcheck.checks.sweep.run import Sweep
from ulpcheck.numbers.formats import F32
from ulpcheck.support.errors import Interrupted
from ulpcheck.workers.executor import Inline

TARGET = """
import os, time
import numpy as np

def faulty_exp(x):
    time.sleep(float(os.environ.get("PAUSE", 0)) * (len(x) > 10_000))
    bits = x.view(np.uint32)
    result = np.exp(x.astype(np.float64)).astype(np.float32).view(np.uint32)
    result += np.where(bits % 1009 == 0, bits % 7, 0).astype(np.uint32)
    result[(bits >> 8) == 0x3F9123] = 0x7FC00000
    return result.view(np.float32)
"""
OPTIONS = ("--function", "exp", "--exhaustive", "--range", 1, 2, "--max-ulp", 2)
SAMPLES = Path(__file__).parents[1] / "data" / "schema-1"


def findings(text):
    return {key: value for key, value in json.loads(text).items() if key not in ("timing", "environment")}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("long")
    (folder / "mine.py").write_text(TARGET)
    return folder


def run(folder, *options):
    return ulpcheck("run", "mine.py:faulty_exp", *OPTIONS, *options, cwd=folder)


def start(folder, *options, pause=0.08):
    command = [sys.executable, "-m", "ulpcheck", "run", "mine.py:faulty_exp", *map(str, OPTIONS + options)]
    environment = os.environ | {"PAUSE": str(pause)}
    return subprocess.Popen(
        command, cwd=folder, env=environment, text=True, stdout=subprocess.PIPE, stderr=subprocess.PIPE
    )


def wait_for(condition, process=None):
    deadline = time.monotonic() + 120
    while not (value := condition()):
        assert time.monotonic() < deadline
        assert process is None or process.poll() is None, process.communicate()
        time.sleep(0.02)
    return value


def tasks_done(checkpoint):
    return len(json.loads(checkpoint.read_text())["content"]["progress"]["done"]) if checkpoint.exists() else 0


def is_running(process):
    with contextlib.suppress(psutil.NoSuchProcess):
        return process.status() != psutil.STATUS_ZOMBIE
    return False


@pytest.fixture(scope="module")
def whole(folder):
    done = run(folder, "--jobs", 1, "--json", "-")
    assert done.returncode == 1, done.stderr
    found = findings(done.stdout)
    assert {finding["kind"] for finding in found["findings"]} >= {"over-limit", "wrong-class", "non-monotonic"}
    return found


@pytest.fixture(scope="module")
def shards(folder):
    for number in (1, 2, 3):
        run(folder, "--shard", f"{number}/3", "--json", f"{number}.json")
    return [folder / f"{number}.json" for number in (1, 2, 3)]


@pytest.mark.thorough
def test_three_shards_merge_into_the_whole(whole, shards):
    merged = ulpcheck("merge", *shards[::-1], "-o", "-")
    assert merged.returncode == 1
    assert findings(merged.stdout) == whole


@pytest.mark.thorough
def test_missing_repeated_foreign_and_damaged_shards_are_refused_by_name(folder, shards):
    run(folder, "--shard", "3/3", "--max-ulp", 3, "--json", "other.json")
    damaged = json.loads(shards[2].read_text())
    damaged["partial"]["content"]["tally"]["counts"]["misrounded"] = 0
    (folder / "damaged.json").write_text(json.dumps(damaged))
    for parts, message in [
        (["1.json", "3.json"], "missing shard 2/3"),
        (["1.json", "2.json", "3.json", "2.json"], "shard 2/3 is repeated"),
        (["other.json", "1.json", "2.json"], "other.json is not from the same run"),
        (["1.json", "2.json", "damaged.json"], "damaged.json is damaged"),
    ]:
        done = ulpcheck("merge", *parts, "-o", "merged.json", cwd=folder)
        assert (done.returncode, message in done.stderr) == (2, True), done.stderr
    assert not (folder / "merged.json").exists()


@pytest.mark.thorough
def test_a_clean_shard_is_incomplete_and_exits_0():
    done = ulpcheck("run", "tanf", "--range", 1, 1.1, "--exhaustive", "--shard", "2/2", "--json", "-")
    result = json.loads(done.stdout)
    assert (done.returncode, result["verdict"], result["coverage"]["exhaustive"]) == (0, "incomplete", False)


@pytest.mark.thorough
def test_a_run_stopped_three_ways_resumes_to_the_whole(folder, whole):
    checkpoint, before = folder / "progress.json", 0
    for number in (signal.SIGKILL, signal.SIGINT, signal.SIGTERM):
        process = start(folder, "--checkpoint", checkpoint, "--jobs", 1, "--json", "-")
        before = wait_for(lambda before=before: tasks_done(checkpoint) > before and tasks_done(checkpoint), process)
        workers = psutil.Process(process.pid).children(recursive=True)
        process.send_signal(number)
        output, errors = process.communicate()
        wait_for(lambda workers=workers: not any(map(is_running, workers)))
        if number != signal.SIGKILL:
            partial = json.loads(output)
            assert (process.returncode, partial["verdict"], "Traceback" in errors) == (130, "incomplete", False)
            assert 0 < partial["coverage"]["inputs"] < whole["coverage"]["inputs"]
        before = tasks_done(checkpoint)
    assert findings(run(folder, "--checkpoint", checkpoint, "--json", "-").stdout) == whole


@pytest.mark.thorough
def test_a_checkpoint_of_another_plan_or_a_changed_target_is_refused_and_kept(tmp_path):
    (tmp_path / "mine.py").write_text(TARGET)
    options = ("run", "mine.py:faulty_exp", "--function", "exp", "--range", 1, 1.001, "--checkpoint", "saved.json")
    assert ulpcheck(*options, cwd=tmp_path).returncode == 0
    saved = (tmp_path / "saved.json").read_bytes()
    other = ulpcheck(*options, "--max-ulp", 1, cwd=tmp_path)
    (tmp_path / "mine.py").write_text(TARGET.replace("1009", "1013"))
    changed = ulpcheck(*options, cwd=tmp_path)
    assert (other.returncode, "other options" in other.stderr) == (2, True)
    assert (changed.returncode, "has since changed" in changed.stderr) == (2, True)
    assert (tmp_path / "saved.json").read_bytes() == saved


@pytest.mark.thorough
def test_a_stored_checkpoint_and_stored_shards_still_open(tmp_path):
    """Written by the first release. The checkpoint was interrupted part of the way through."""
    options = ("run", "expf", "--exhaustive", "--range", -88, -87, "--subnormals", "strict")
    due = findings(ulpcheck(*options, "--json", "-").stdout)
    checkpoint = Path(shutil.copy(SAMPLES / "checkpoint.json", tmp_path))
    assert 0 < tasks_done(checkpoint) < 64
    resumed = findings(ulpcheck(*options, "--checkpoint", checkpoint, "--json", "-").stdout)
    merged = findings(ulpcheck("merge", SAMPLES / "shard-1.json", SAMPLES / "shard-2.json", "-o", "-").stdout)
    for key in ("coverage", "max_ulp", "misrounded", "classes", "worst", "histogram", "findings", "verdict"):
        assert resumed[key] == merged[key] == due[key]


@contextlib.contextmanager
def cluster(folder, *environments):
    """A scheduler and worker processes on loopback. Their folder holds no target, so that must be shipped."""
    need(find_spec("distributed"), "Dask")
    folder.mkdir()
    where, local = (
        folder / "scheduler.json",
        ("--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"),
    )

    def launch(*arguments, environment=None):
        command = [sys.executable, "-m", "dask", *arguments, *local]
        return subprocess.Popen(command, cwd=folder, env=os.environ | (environment or {}), stderr=subprocess.DEVNULL)

    processes = [launch("scheduler", "--port", "0", "--scheduler-file", where)]
    try:
        address = json.loads(
            wait_for(
                lambda: where.exists() and where.read_text().rstrip().endswith("}") and where.read_text(), processes[0]
            )
        )["address"]
        processes += [
            launch("worker", address, "--no-nanny", "--nthreads", "1", environment=each) for each in environments
        ]
        from distributed import Client

        with Client(address, set_as_default=False) as client:
            client.wait_for_workers(len(environments), timeout=120)
        yield address, processes[1:]
    finally:
        for process in processes:
            process.kill()
            process.wait()


@pytest.mark.thorough
def test_a_dask_run_that_loses_a_worker_finds_the_whole(folder, whole, tmp_path):
    with cluster(tmp_path / "cluster", {"PAUSE": "0.05"}, {"PAUSE": "0.05"}) as (address, workers):
        checkpoint = tmp_path / "progress.json"
        process = start(folder, "--scheduler", address, "--checkpoint", checkpoint, "--json", "-")
        wait_for(lambda: tasks_done(checkpoint) and psutil.Process(workers[0].pid).children(), process)
        workers[0].kill()
        assert tasks_done(checkpoint) < 64
        output, errors = process.communicate()
        assert process.returncode == 1, errors
        assert findings(output) == whole
        wait_for(lambda: not any(map(is_running, psutil.Process(workers[1].pid).children())))

        (tmp_path / "crash.py").write_text(
            "import os\n\ndef exp(x):\n    return os.abort() if (x == 1.25).any() else x\n"
        )
        crashed = ulpcheck("run", tmp_path / "crash.py:exp", "--range", 1.24, 1.26, "--scheduler", address)
        assert (crashed.returncode, F32.hex(F32.encode(1.25)) in crashed.stderr) == (3, True), crashed.stderr
        assert workers[1].poll() is None


@pytest.mark.slow
def test_dask_workers_with_different_libraries_are_not_mixed(tmp_path):
    environments = []
    for version in ("1.0", "2.0"):
        (tmp_path / version).mkdir()
        source = f"import numpy\n__version__ = '{version}'\ndef exp(x):\n    return numpy.exp(x)\n"
        (tmp_path / version / "vendored.py").write_text(source)
        environments.append({"PYTHONPATH": str(tmp_path / version)})
    with cluster(tmp_path / "cluster", *environments) as (address, _):
        done = ulpcheck(
            "run", "vendored:exp", "--range", 1, 2, "--scheduler", address, env=os.environ | environments[0]
        )
    assert (done.returncode, "could give different bits" in done.stderr) == (3, True), done.stderr


@pytest.mark.thorough
def test_a_comparison_on_dask_finds_what_a_local_one_does(folder, tmp_path):
    words = (
        "diff",
        "mine.py:faulty_exp",
        "numpy:exp",
        "--function",
        "exp",
        "--exhaustive",
        "--range",
        1,
        1.1,
        "--json",
        "-",
    )
    with cluster(tmp_path / "cluster", {}) as (address, _):
        done = ulpcheck(*words, "--scheduler", address, cwd=folder)
    assert done.returncode == 1, done.stderr
    assert json.loads(done.stdout) == json.loads(ulpcheck(*words, cwd=folder).stdout)


@pytest.mark.parametrize("step", [(Sweep, "record"), (Inline, "close")], ids=["recording", "closing"])
def test_an_interruption_after_the_last_task_loses_nothing(step, monkeypatch, request):
    inherited = signal.signal(signal.SIGINT, signal.default_int_handler)  # A shell's background job ignores it.
    request.addfinalizer(lambda: signal.signal(signal.SIGINT, inherited))
    options = {"samples": 1000, "jobs": 1, "max_ulp": 0.5}
    whole, finish = check("expf", **options), getattr(*step)

    def interrupted_once(*given):
        monkeypatch.undo()
        signal.raise_signal(signal.SIGINT)
        return finish(*given)

    monkeypatch.setattr(*step, interrupted_once)
    with pytest.raises(Interrupted) as interruption:
        check("expf", **options)
    kept = interruption.value.result
    assert (kept.coverage.inputs, kept.worst, kept.notes) == (whole.coverage.inputs, whole.worst, whole.notes)
    assert step[1] == "record" or (kept.verdict, kept.coverage.interrupted) == ("fail", False)


def test_an_interrupted_csv_is_not_begun_again(tmp_path, monkeypatch):
    begun = []

    def interrupted(*given):
        begun.append(given)
        raise KeyboardInterrupt

    monkeypatch.setattr(listing, "write_csv", interrupted)
    with pytest.raises(Interrupted) as interruption:
        check("expf", samples=1000, jobs=1, csv=tmp_path / "errors.csv")
    assert len(begun) == 1
    assert "The CSV may lack rows" in interruption.value.result.notes[-1]


def test_a_command_that_is_interrupted_as_it_ends_gives_its_verdict_and_exits_130():
    script = """
import signal
from ulpcheck.cli import main
from ulpcheck.workers.executor import Inline
Inline.close = lambda self: signal.raise_signal(signal.SIGINT)
main()
"""
    arguments = ["run", "expf", "--samples", "1000", "--jobs", "1", "--json", "-"]
    done = subprocess.run([sys.executable, "-c", script, *arguments], capture_output=True, timeout=120)
    assert (done.returncode, json.loads(done.stdout)["verdict"]) == (130, "pass")


def test_a_search_that_is_interrupted_as_it_ends_still_fails_if_its_sample_did(monkeypatch):
    def rarely_wrong(bits):
        return planted.via_float64(np.exp)(bits) + np.uint32(9) * (bits >> 7 == 0x3FC19300 >> 7)

    options = {"range": [1, 2], "rounds": 2, "max_ulp": 1, "max_rms": 1, "jobs": 1}
    undisturbed, closed = planted.run(planted.planted("exp", rarely_wrong), **options), []
    assert "This is the sample that ran before it" in undisturbed.notes[-1]

    def close(executor):
        closed.append(executor)
        if len(closed) == 2:
            raise KeyboardInterrupt

    monkeypatch.setattr(Inline, "close", close)
    with pytest.raises(Interrupted) as interruption:
        planted.run(planted.planted("exp", rarely_wrong), **options)
    assert (interruption.value.result.verdict, interruption.value.result.reasons) == ("fail", undisturbed.reasons)
