"""Measures the tables of NVIDIA's approximate instructions on a GPU, or checks the emulation against one.

Usage: python scripts/h100_tables.py measure|check

`measure` rewrites the package's tables. `check` compares them with the GPU's, and then each instruction on every input.
"""

import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

import ulpcheck
from ulpcheck.emulation.h100 import tables
from ulpcheck.emulation.h100.instructions import APPROXIMATIONS
from ulpcheck.emulation.h100.unit import TANH_INPUTS

HALF, ONE, TWO, FOUR = 0x3F000000, 0x3F800000, 0x40000000, 0x40800000
HALVES = ("ex2.approx.f16", "ex2.approx.ftz.bf16", "tanh.approx.f16", "tanh.approx.bf16")
# For each of the 2^23 angles of a quadrant, an argument that the multiplication before the unit takes to it.
QUADRANT = """
__device__ float of_angle(float step) {
  const float turns = step * 0x1p-25f;
  return __sinf(__fdiv_ru(turns, 0.15915494f));
}
"""
DOUBLES = "".join(
    f"""
__device__ unsigned {name}_f64(unsigned high) {{
  double y, x = __hiloint2double(high, high * 0x9e3779b9u);
  asm("{name}.approx.ftz.f64 %0, %1;" : "=d"(y) : "d"(x));
  return __double2hiint(y) ^ __double2loint(y);
}}"""
    for name in ("rcp", "rsqrt")
)


def on_gpu(target: str, *spans: range, **options: str) -> np.ndarray:
    patterns = np.concatenate([np.arange(each.start, each.stop, each.step, np.uint32) for each in spans])
    return ulpcheck.evaluate(target, patterns.view(np.float32), **options).view(np.uint32)


def measured(folder: Path) -> dict[str, np.ndarray]:
    import ml_dtypes

    spans = {"rcp": (ONE, TWO), "rsqrt": (ONE, FOUR), "sqrt": (ONE, FOUR), "ex2": (ONE, TWO), "lg2": (HALF, TWO)}
    found = {name: on_gpu(f"cuda:{name}.approx.ftz.f32", range(*span)) for name, span in spans.items()}
    found["tanh"] = on_gpu("cuda:tanh.approx.f32", *TANH_INPUTS)
    steps = np.arange(1 << 23, dtype=np.float32)
    found["sin"] = ulpcheck.evaluate(f"{folder}/own.cu:of_angle", steps).view(np.uint32)
    for name in HALVES:
        every = np.arange(1 << 16, dtype=np.uint16).view(ml_dtypes.bfloat16 if "bf16" in name else np.float16)
        results = ulpcheck.evaluate(f"cuda:{name}", every).view(np.uint16)
        found[name.replace(".approx", "").replace(".ftz", "")] = results.astype(np.uint32)
    return found


def content(name: str, results: np.ndarray) -> bytes:
    if name != "rcp":
        return tables.as_steps(results)
    rounded = 1 / np.arange(ONE, TWO, dtype=np.uint32).view(np.float32)
    return (results - rounded.view(np.uint32)).astype(np.int8).tobytes()


def differs(arguments: list[str]) -> bool:
    target, *options = arguments
    command = ["diff", target, target, "--exhaustive", "--device=cuda", "--device=cpu", "--jobs=4", *options]
    done = subprocess.run([sys.executable, "-m", "ulpcheck", *command], capture_output=True, text=True)
    print(
        Path(target).name,
        "is the same on every input" if not done.returncode else done.stdout + done.stderr,
        flush=True,
    )
    return bool(done.returncode)


def check(found: dict[str, np.ndarray], folder: Path) -> bool:
    changed = [name for name, results in found.items() if content(name, results) != tables.stored(name)]
    print(f"Tables that differ: {', '.join(changed) or 'none'}", flush=True)
    names = [f"{name}.approx{ftz}.f32" for name in APPROXIMATIONS for ftz in ("", ".ftz")[: 2 - (name == "tanh")]]
    targets = [[f"cuda:{name}"] for name in (*names, *HALVES)]
    targets += [[f"{folder}/own.cu:{name}_f64", "--format=f32", "--function=recip"] for name in ("rcp", "rsqrt")]
    with ThreadPoolExecutor(4) as pool:
        return not any([*pool.map(differs, targets), changed])


if __name__ == "__main__":
    if sys.argv[1:] not in (["measure"], ["check"]):
        sys.exit(__doc__)
    with TemporaryDirectory() as scratch:
        Path(scratch, "own.cu").write_text(QUADRANT + DOUBLES)
        found = measured(Path(scratch))
        if sys.argv[1] == "check":
            sys.exit(not check(found, Path(scratch)))
    for name, results in found.items():
        tables.store(name, content(name, results))
