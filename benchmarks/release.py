"""Times the working tree beside an earlier release, turn by turn in one run, and checks that they find the same.

Usage: python benchmarks/release.py [--revision COMMIT | --installed FOLDER] [--repeats N] [--no-avx512] [SECTION...]

Each time is the best of the repeats, after a run that fills the cache and gives the figures.
"""

import argparse
import compileall
import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from pathlib import Path

from measure import CORES, ULPCHECK

ROOT = Path(__file__).resolve().parent.parent
SLEEF = ("expf8_u10avx2", "logf8_u35avx2", "tanhf8_u35avx2", "sinf8_u35avx2")
# Every result that is not NaN is five to eight steps off.
WRONG = """
#include <immintrin.h>
__m256 Sleef_logf8_u35avx2(__m256);
__m256 wrong(__m256 x) {
  __m256i steps = _mm256_add_epi32(_mm256_and_si256((__m256i)x, _mm256_set1_epi32(3)), _mm256_set1_epi32(5));
  __m256 size = _mm256_andnot_ps(_mm256_set1_ps(-0.0f), x);
  return (__m256)_mm256_add_epi32((__m256i)Sleef_logf8_u35avx2(size), steps);
}
"""
FIFTY_CHECKS = """
import torch
from ulpcheck.testing import assert_ulp
for name in ("exp", "log", "sin", "cos", "tanh", "sqrt", "log2", "atan", "expm1", "log1p"):
    for seed in range(5):
        assert_ulp(getattr(torch, name), max_ulp=4, samples=10_000, seed=seed)
"""
# As sitecustomize.py. It waits for LLVM to be imported, which a warm run may never do.
WITHOUT_AVX512 = """
import importlib.machinery, sys

class Loader(importlib.machinery.SourceFileLoader):
    def exec_module(self, module):
        super().exec_module(module)
        found = module.get_host_cpu_features()
        found.update({name: False for name in found if name.startswith(("avx512", "avx10", "evex", "amx"))})
        module.get_host_cpu_features, module.get_host_cpu_name = lambda: found, lambda: "x86-64-v3"

class Finder:
    def find_spec(name, path, target=None):
        if name == "llvmlite.binding":
            spec = importlib.machinery.PathFinder.find_spec(name, path)
            spec.loader = Loader(name, spec.origin)
            return spec

sys.meta_path.insert(0, Finder)
"""
FIGURES = ("verdict", "max_ulp", "misrounded", "classes", "histogram", "worst", "findings")


class Rivals:
    def __init__(self, installed: Path, folder: Path, repeats: int) -> None:
        self.folder, self.repeats = folder, repeats
        inherited = os.environ.get("PYTHONPATH", "")
        self._environments = [
            os.environ | {"PYTHONPATH": f"{source}{os.pathsep}{inherited}", "ULPCHECK_CACHE_DIR": str(folder / name)}
            for name, source in (("release", installed), ("tree", ROOT / "src"))
        ]

    def _once(self, command: list[str], environment: dict[str, str]) -> tuple[float, bytes]:
        started = time.perf_counter()
        done = subprocess.run(command, env=environment, capture_output=True, cwd=self.folder)
        if done.returncode not in (0, 1):
            raise SystemExit(f"{' '.join(command)} exited with {done.returncode}\n{done.stderr.decode()}")
        return time.perf_counter() - started, done.stdout

    def race(self, command: list[str], repeats: int = 0, beside: Sequence[str] = ()) -> tuple[list[float], list[bytes]]:
        """The seconds and the outputs of the release, of the tree, and of any command that runs `beside` them."""
        runs = [(command, each) for each in self._environments] + [(list(beside), dict(os.environ))] * bool(beside)
        turns = [[self._once(*run) for run in runs] for _ in range(repeats or self.repeats)]
        return [min(own)[0] for own in zip(*turns, strict=True)], [output for _, output in turns[-1]]

    def run(self, arguments: str, repeats: int = 0, beside: Sequence[str] = ()) -> list[float]:
        command = [*ULPCHECK, "run", *arguments.split()]
        before, now = map(json.loads, self.race([*command, "--json", "-"], 1)[1])
        if differing := [name for name in FIGURES if not _is_kept(before[name], now[name])]:
            raise SystemExit(f"run {arguments}: the release and the tree differ in {', '.join(differing)}")
        return self.race(command, repeats, beside)[0]


def _is_kept(before: object, now: object) -> bool:
    """A record may have gained fields."""
    if isinstance(before, dict) and isinstance(now, dict):
        return all(_is_kept(value, now.get(name)) for name, value in before.items())
    if isinstance(before, list) and isinstance(now, list):
        return len(before) == len(now) and all(map(_is_kept, before, now))
    return before == now


def _row(label: str, seconds: list[float], remark: str = "") -> None:
    before, now = seconds
    print(f"  {label:52}{before:8.2f} s {now:8.2f} s {before / now:6.2f} times as fast  {remark}", flush=True)


def beyond_bare_loop(rivals: Rivals) -> None:
    for name in SLEEF:
        program, source = rivals.folder / name, Path(__file__).with_name("bare.c")
        build = ["cc", "-O2", "-mavx2", f"-DROUTINE=Sleef_{name}", source, "-lsleef", "-pthread", "-o", program]
        subprocess.run(build, check=True)
        before, now, bare = rivals.run(f"libsleef.so:Sleef_{name} --exhaustive", beside=[str(program), str(CORES)])
        _row(
            f"Sleef_{name}",
            [before, now],
            f"bare loop {bare:.2f} s; beyond it, {(now - bare) / (before - bare):.2f} of the release's",
        )


def sweeps(rivals: Rivals) -> None:
    for target in ("tanf", "expf", "numpy:exp"):
        _row(target, rivals.run(f"{target} --exhaustive"))


def harder_sweeps(rivals: Rivals) -> None:
    (rivals.folder / "wrong.c").write_text(WRONG)
    subprocess.run(
        ["cc", "-O2", "-mavx2", "-shared", "wrong.c", "-lsleef", "-o", "wrong.so"], cwd=rivals.folder, check=True
    )
    _row(
        "a log that is wrong everywhere",
        rivals.run("./wrong.so:wrong --function log --format f32 --abi avx2 --max-ulp 1 --exhaustive"),
    )
    _row("SLEEF's expf under --rounding up", rivals.run(f"libsleef.so:Sleef_{SLEEF[0]} --rounding up --exhaustive"))


def small_checks(rivals: Rivals) -> None:
    _row("run expf16", rivals.run("expf16", repeats=5 * rivals.repeats))
    command = [sys.executable, "-c", FIFTY_CHECKS]
    rivals.race(command, 1)
    _row("fifty assert_ulp checks of PyTorch's functions", rivals.race(command, 1)[0])


SECTIONS = {"bare-loop": beyond_bare_loop, "sweeps": sweeps, "harder": harder_sweeps, "small": small_checks}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sections", nargs="*", metavar="SECTION", help=f"of {', '.join(SECTIONS)}; default: all")
    parser.add_argument("--revision", default="90c2047", help="the release to install, from this repository")
    parser.add_argument("--installed", type=Path, help="a folder that holds the release's package already")
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--no-avx512", action="store_true", help="keep the kernels of both, and NumPy, to AVX2")
    arguments = parser.parse_args()
    print(f"{CORES} cores, Python {sys.version.split()[0]}{'release':>35}{'tree':>11}")
    with tempfile.TemporaryDirectory() as scratch:
        if not (installed := arguments.installed):
            installed, source = Path(scratch, "installed"), f"git+{ROOT.as_uri()}@{arguments.revision}"
            install = [sys.executable, "-m", "pip", "install", "--quiet", "--no-deps", "--target", installed, source]
            subprocess.run(install, check=True)
        for source in (installed, ROOT / "src"):  # Python may have been told not to keep what it compiles.
            compileall.compile_dir(source, quiet=1)
        if arguments.no_avx512:
            Path(scratch, "sitecustomize.py").write_text(WITHOUT_AVX512)
            os.environ["PYTHONPATH"] = os.pathsep.join(filter(None, [scratch, os.environ.get("PYTHONPATH")]))
            os.environ["NPY_DISABLE_CPU_FEATURES"] = "X86_V4 AVX512_ICL AVX512_SPR"
        for section in arguments.sections or SECTIONS:
            print(section)
            SECTIONS[section](Rivals(installed.resolve(), Path(scratch), arguments.repeats))
