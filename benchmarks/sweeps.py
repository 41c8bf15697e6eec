"""Times whole commands beside what a user would otherwise run, on the same cores in one run, and prints ratios.

Usage: python benchmarks/sweeps.py [--stride N] [SECTION...]
"""

import argparse
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import mpmath
import numpy as np
from measure import CORES, ULPCHECK, c_loop, measure, row, warm

ALL = 1 << 32
MPFR_STRIDE, MPMATH_STRIDE, NUMPY_CHUNK = 1021, 65521, 1 << 16


def _mpmath_share(core: int) -> None:
    mpmath.mp.prec = 100
    values = np.arange(core * MPMATH_STRIDE, ALL, CORES * MPMATH_STRIDE).astype(np.uint32).view(np.float32)
    values = values[np.isfinite(values)]
    for x, result in zip(values.tolist(), np.tan(values).tolist(), strict=True):
        exact = mpmath.tan(x)
        mpmath.ldexp(abs(result - exact), 24 - mpmath.frexp(exact)[1])


def _numpy_share(first: int) -> tuple[float, int]:
    worst, misrounded = 0.0, 0
    with np.errstate(all="ignore"):
        for start in range(first, first + (1 << 22), NUMPY_CHUNK):
            x = np.arange(start, start + NUMPY_CHUNK, dtype=np.uint32).view(np.float32)
            result, exact = np.exp(x), np.exp(x.astype(np.float64))
            rounded = exact.astype(np.float32)
            ulp = np.ldexp(1.0, np.clip(np.frexp(exact)[1] - 1, -126, 127) - 23)
            finite = np.isfinite(rounded)
            worst = max(worst, np.max(np.abs(result - exact) / ulp, where=finite, initial=0.0))
            misrounded += np.count_nonzero((result != rounded) & finite)
    return worst, misrounded


def _in_processes(work, shares) -> float:
    started = time.perf_counter()
    with ProcessPoolExecutor(CORES) as pool:
        list(pool.map(work, shares))
    return time.perf_counter() - started


def main_job(folder: Path, stride: int) -> None:
    command = [*ULPCHECK, "run", "tanf", "--exhaustive"]
    cold = measure(command, folder / "cache").seconds
    ours = min(measure(command, folder / "cache").seconds for _ in range(2))
    memory = measure(command, folder / "cache", watch_memory=True).megabytes
    row("run tanf --exhaustive", ours, f"{memory:.0f} MB")
    row("  with cold caches", cold, f"{cold - ours:+.1f} s")
    others = {
        "C loop, glibc's tanf against its float64 tan": c_loop(folder, "tanf", "tan", stride),
        "C loop against MPFR, from a stride": c_loop(folder, "tanf", "tan", MPFR_STRIDE, mpfr=True),
        "mpmath on every input, from a stride": _in_processes(_mpmath_share, range(CORES)) * MPMATH_STRIDE,
    }
    for label, seconds in others.items():
        row(label, seconds, f"{seconds / ours:,.1f} times as long")
    row("run tanf", warm("run", "tanf"))
    row("--help", warm("--help", repeats=5))


def routines(folder: Path, stride: int) -> None:
    tanf = warm("run", "tanf", "--exhaustive")
    row("tanf", tanf)
    others = [(name, "ieee") for name in ("expf", "frexpf", "encode_ue4m3", "encode_ue5m3", "ctz32", "ctz32_constexpr")]
    others += [("tanf", model) for model in ("x86,ftz=on", "nvidia-fast", "amd-gcn", "intel-xe")]
    others += [("expf", "nvidia-fast"), ("expf", "aarch64,ftz=on"), ("frexpf", "amd-gcn"), ("ctz32", "nvidia")]
    for name, model in others:
        warm("run", name, "--emulate", model, repeats=1)
        seconds = warm("run", name, "--emulate", model, "--exhaustive", repeats=1)
        row(f"{name} under {model}", seconds, f"{seconds / tanf:.2f} of tanf")


def libraries(folder: Path, stride: int) -> None:
    for name in ("tan", "exp"):
        ours, loop = warm("run", f"libm:{name}f", "--exhaustive"), c_loop(folder, f"{name}f", name, stride)
        row(f"libm:{name}f", ours)
        row("  C loop with a float64 reference", loop, f"{loop / ours:.1f} times as long")
    ours = warm("run", "numpy:exp", "--exhaustive")
    script = _in_processes(_numpy_share, range(0, ALL, stride << 22)) * stride
    row("numpy:exp", ours)
    row("  NumPy script with a float64 reference", script, f"{script / ours:.1f} times as long")


def long_runs(folder: Path, stride: int) -> None:
    sweep, checkpoint = ("run", "tanf", "--exhaustive"), folder / "checkpoint.json"
    plain, saving = [], []
    for _ in range(3):
        checkpoint.unlink(missing_ok=True)
        plain.append(warm(*sweep, "--jobs", 2, repeats=1))
        saving.append(warm(*sweep, "--jobs", 2, "--checkpoint", checkpoint, repeats=1))
    row("two local jobs", min(plain))
    row("  with --checkpoint", min(saving), f"{min(saving) / min(plain) - 1:+.1%}")
    from distributed import LocalCluster

    with LocalCluster(n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None) as cluster:
        seconds = warm(*sweep, "--scheduler", cluster.scheduler_address, repeats=3)
    row("two Dask workers", seconds, f"{seconds / min(plain):.2f} times as long")
    for label, extent in (("2^28", ("--range", 1, "0x1.fffffep31")), ("2^32", ())):
        cost = measure([*ULPCHECK, *sweep, *extent], watch_memory=True)
        row(f"{label} inputs", cost.seconds, f"{cost.megabytes:.0f} MB")
    for lines in (10**6, 10**7):
        values = np.random.default_rng(0).standard_normal(lines).astype(np.float32) * 100
        (folder / "inputs.txt").write_text("".join(f"{value:.9g}\n" for value in values.tolist()))
        row(f"--inputs with {lines:,} lines", warm("run", "tanf", "--inputs", folder / "inputs.txt"))


def emulated(folder: Path, stride: int) -> None:
    """Needs the cuda extra."""
    row("libm:expf", base := warm("run", "libm:expf", "--exhaustive", repeats=1))
    seconds = warm("run", "cuda:expf", "--exhaustive", "--emulate", "nvidia", repeats=1)
    row("cuda:expf, emulated", seconds, f"{seconds / base:.1f} times as long")


SECTIONS = {
    "main-job": main_job,
    "routines": routines,
    "libraries": libraries,
    "long-runs": long_runs,
    "emulated": emulated,
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sections", nargs="*", metavar="SECTION", help=f"of {', '.join(SECTIONS)}; default: all")
    parser.add_argument("--stride", type=int, default=1, help="run the float64 baselines on every N-th input")
    arguments = parser.parse_args()
    print(f"{CORES} cores, Python {sys.version.split()[0]}")
    with tempfile.TemporaryDirectory() as scratch:
        for section in arguments.sections or SECTIONS:
            print(section)
            SECTIONS[section](Path(scratch), arguments.stride)
