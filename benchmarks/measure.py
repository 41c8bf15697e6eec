"""What the benchmarks share: timing whole commands, and building the C loops that they are compared with."""

import os
import subprocess
import sys
import threading
import time
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import psutil

from ulpcheck.workers.executor import available_cores

CORES = available_cores()
ULPCHECK = (sys.executable, "-m", "ulpcheck")


class Cost(NamedTuple):
    seconds: float
    megabytes: float  # The peak of the resident memory of the command and its workers, summed.


def _resident(pid: int) -> int:
    try:
        process = psutil.Process(pid)
        return sum(each.memory_info().rss for each in (process, *process.children(recursive=True)))
    except psutil.Error:
        return 0


def measure(command: Sequence[object], cache: Path | None = None, watch_memory: bool = False) -> Cost:
    """Exit code 1 is a finished check of a routine that fails, so it counts as a run."""
    environment = os.environ | ({"ULPCHECK_CACHE_DIR": str(cache)} if cache else {})
    started, peak, ended = time.perf_counter(), 0, threading.Event()
    process = subprocess.Popen(list(map(str, command)), stdout=subprocess.DEVNULL, env=environment)

    def watch() -> None:
        nonlocal peak
        while watch_memory and not ended.wait(0.05):
            peak = max(peak, _resident(process.pid))

    watcher = threading.Thread(target=watch)
    watcher.start()
    status = process.wait()
    seconds = time.perf_counter() - started
    ended.set()
    watcher.join()
    if status not in (0, 1):
        raise SystemExit(f"{' '.join(map(str, command))} exited with {status}")
    return Cost(seconds, peak / 1e6)


def warm(*arguments: object, repeats: int = 2) -> float:
    """The seconds of an ulpcheck command with warm caches: the best of several runs, of which the first may be cold."""
    return min(measure([*ULPCHECK, *arguments]).seconds for _ in range(repeats))


def c_loop(folder: Path, routine: str, reference: str, stride: int, mpfr: bool = False) -> float:
    """The seconds that loops.c takes for all 2^32 inputs, from a run on every `stride`-th."""
    program = folder / f"{routine}-{mpfr}"
    choice = [f"-DWITH_MPFR=mpfr_{reference}", "-lmpfr"] if mpfr else [f"-DREFERENCE={reference}"]
    source = Path(__file__).with_name("loops.c")
    build = ["cc", "-O2", "-march=native", f"-DROUTINE={routine}", source, *choice, "-lm", "-pthread", "-o", program]
    subprocess.run(build, check=True)
    return measure([program, CORES, stride]).seconds * stride


def row(label: str, seconds: float, remark: str = "") -> None:
    print(f"  {label:52}{seconds:12,.2f} s  {remark}", flush=True)
