"""Times the scoring of float64 results beside an MPFR loop in C, and the sweep of all float16 pairs of hypot.

Both scorers get the same inputs and the C library's results, on one thread, and must find the same figures. The time
for ulpcheck takes in the screen, the judge and the tally, with its caches warm.

Usage: python benchmarks/float64.py [--samples N] [--skip-pairs]
"""

import argparse
import ctypes
import subprocess
import tempfile
import time
from pathlib import Path

import numpy as np
from measure import CORES, ULPCHECK, measure, row

from ulpcheck.inputs.batch import Listed
from ulpcheck.judge.rules import Rules
from ulpcheck.numbers.formats import F64
from ulpcheck.scoring.lanes import Lanes
from ulpcheck.scoring.scorer import Scorer
from ulpcheck.tally.collector import Collector
from ulpcheck.tally.tally import Tally

# Sizes are uniform in their logarithm, between these, where no result is a constant or the argument itself.
SIZES = {"exp": (1e-6, 700.0), "log": (1e-6, 1e6), "sin": (1e-6, 1e6), "erf": (1e-6, 6.0)}
REPEATS = 3
HALF_HYPOT = """
#include <math.h>
_Float16 hypot16(_Float16 x, _Float16 y) { return sqrtf((float)x * x + (float)y * y); }
"""


def _library(folder: Path, name: str) -> ctypes.CDLL:
    path, source = folder / f"{name}.so", Path(__file__).with_suffix(".c")
    choice = [f"-DROUTINE={name}", f"-DREFERENCE=mpfr_{name}"]
    subprocess.run(["cc", "-O2", "-shared", "-fPIC", *choice, source, "-lmpfr", "-lm", "-o", path], check=True)
    library = ctypes.CDLL(str(path))
    library.score.restype = ctypes.c_double
    return library


def _inputs(name: str, count: int) -> np.ndarray:
    generator = np.random.default_rng(0)
    values = np.exp(generator.uniform(*np.log(SIZES[name]), count))
    return np.unique((values if name == "log" else values * generator.choice((-1, 1), count)).view(np.uint64))


def _with_ulpcheck(scorer: Scorer, arguments: np.ndarray, results: np.ndarray) -> tuple[float, Tally]:
    started, tally = time.process_time(), Tally()
    batch = Listed((arguments,))
    lanes = Lanes((arguments,), results, np.roll(arguments, 1), np.roll(results, 1))
    Collector(scorer).collect(batch, lanes, scorer.layout(batch, lanes.segment_size), tally)
    return time.process_time() - started, tally


def compare(folder: Path, name: str, count: int) -> None:
    library, arguments = _library(folder, name), _inputs(name, count)
    results, misrounded = np.empty_like(arguments), ctypes.c_size_t()
    arrays = (arguments.ctypes, results.ctypes, ctypes.c_size_t(len(arguments)))
    library.compute(*arrays)
    started = time.process_time()
    worst = library.score(*arrays, ctypes.byref(misrounded))
    theirs = time.process_time() - started

    scorer = Scorer(Rules(name, (F64,), F64))
    ours, tally = min((_with_ulpcheck(scorer, arguments, results) for _ in range(REPEATS)), key=lambda run: run[0])
    if tally.counts["misrounded"] != misrounded.value or abs(tally.largest[0].ulp - worst) > 2.0**-19:
        raise SystemExit(f"{name}: ulpcheck and MPFR disagree")
    each = 1e9 / len(arguments)
    print(
        f"  {name}  ulpcheck {ours * each:5.1f} ns   MPFR {theirs * each:6,.0f} ns   {theirs / ours:4.0f} times as fast"
    )


def all_pairs(folder: Path) -> None:
    source = folder / "hypot16.c"
    source.write_text(HALF_HYPOT)
    choice = ["--function", "hypot", "--format", "f16", "--cflags", "-O3 -march=native -fno-math-errno"]
    seconds = measure([*ULPCHECK, "run", f"{source}:hypot16", *choice, "--exhaustive"]).seconds
    row(f"all 2^32 float16 pairs of hypot, on {CORES} cores", seconds)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--samples", type=int, default=1 << 20)
    parser.add_argument("--skip-pairs", action="store_true")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        print("Scoring one float64 sample")
        for name in SIZES:
            compare(Path(folder), name, options.samples)
        if not options.skip_pairs:
            all_pairs(Path(folder))


if __name__ == "__main__":
    main()
