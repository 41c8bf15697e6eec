"""Measures ulpcheck on an NVIDIA GPU, and prints the tables of docs/gpu.md.

python benchmarks/gpu.py [speed] [suite] [more] [torch] [--output FOLDER]

It needs PyTorch, for its profiler too.
"""

import argparse
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np

from ulpcheck.checks.options import Options
from ulpcheck.checks.plan import make_plan
from ulpcheck.checks.sweep.run import Sweep
from ulpcheck.checks.sweep.session import Session, do_task
from ulpcheck.kernels.cuda.compiler import Nvrtc
from ulpcheck.kernels.cuda.driver import Buffer, open_device
from ulpcheck.reports.numbers import error
from ulpcheck.targets.registry import resolve

CONFIGS = Path(__file__).parent.parent / "configs"
REPEATS = 5
ACTIVATIONS = ("sigmoid", "tanh", "silu", "gelu", "softplus", "mish")

# What one would write by hand: it trusts CUDA's float64 function, finds only the maximum, and touches no memory.
FUSED = """
extern "C" __global__ void fused(unsigned long long *largest) {
  double worst = 0;
  for (unsigned step = 0; step < 256; ++step) {
    const float x = __uint_as_float((blockIdx.x * 256 + step) * 256 + threadIdx.x), result = NAMEf(x);
    const double exact = NAME((double)x);
    const int exponent = min(max((__double2hiint(exact) >> 20 & 0x7ff) - 1023, -126), 127);
    const double ulps = fabs(result - exact) * __hiloint2double((1023 + 23 - exponent) << 20, 0);
    if (fabs(exact) < 0x1.fffffep127) worst = fmax(worst, ulps);
  }
  for (int away = 16; away; away /= 2) worst = fmax(worst, __shfl_xor_sync(~0u, worst, away));
  if (threadIdx.x % 32 == 0) atomicMax(largest, (unsigned long long)__double_as_longlong(worst));
}
"""


def fused(name):
    """The median seconds of the hand-fused kernel, and the maximum that it finds."""
    device, largest, seconds = open_device(0), np.zeros(1), []
    (kernel,) = device.load(Nvrtc(()).build(FUSED.replace("NAME", name), device.architecture), "fused")
    address = Buffer(device).holding(largest)
    for _ in range(1 + REPEATS):
        device.launch(kernel, 1 << 16, 256, address)
        seconds.append(device.take_seconds())
    device.download(address, largest)
    return statistics.median(seconds[1:]), float(largest[0])


def in_kernels(name):
    """The seconds of a sweep's kernels, by NVIDIA's profiler. A run's own figure also has the delay of each launch."""
    from torch.profiler import ProfilerActivity, profile

    options = Options.parse({"exhaustive": True, "jobs": 1})
    sweep = Sweep(make_plan(resolve(f"cuda:{name}f", options), options))
    session = Session(sweep.plan)
    with profile(activities=[ProfilerActivity.CUDA], acc_events=True) as profiler:
        for job in next(sweep.rounds()):
            do_task(session, job)
    return sum(each.device_time_total for each in profiler.key_averages() if not each.key.startswith("Mem")) / 1e6


def in_a_new_process(function, name):
    with ProcessPoolExecutor(1) as pool:
        return pool.submit(function, name).result()


def timed(*arguments):
    """The command's JSON, and its seconds from start to exit."""
    started = time.perf_counter()
    done = subprocess.run([sys.executable, "-m", "ulpcheck", *arguments, "--json", "-"], capture_output=True, text=True)
    if not done.stdout:
        sys.exit(done.stderr)
    return json.loads(done.stdout), time.perf_counter() - started


def row(*cells):
    print(f"| {' | '.join(map(str, cells))} |", flush=True)


def heading(*cells):
    print()
    row(*cells)
    print("|---" * len(cells) + "|")


def speed(output):
    heading(
        "Target", "Kernels", "With launches", "Command, warm", "Command, cold", "Max ULP", "Fused kernel", "Its max ULP"
    )
    for name in ("tan", "exp", "log"):
        (_, cold), *runs = (timed("run", f"cuda:{name}f", "--exhaustive") for _ in range(1 + REPEATS))
        on_gpu = statistics.median(result["timing"]["gpu_seconds"] for result, _ in runs)
        whole, result = statistics.median(seconds for _, seconds in runs), runs[0][0]
        own, (by_hand, largest) = in_a_new_process(in_kernels, name), in_a_new_process(fused, name)
        times = f"{own * 1e3:.1f} ms", f"{on_gpu * 1e3:.1f} ms", f"{whole:.2f} s", f"{cold:.1f} s"
        row(f"`{result['target']}`", *times, f"{result['max_ulp']:.7f}", f"{by_hand * 1e3:.1f} ms", f"{largest:.7f}")
    print(f"\n{result['target_details']}")


def figures(result):
    worst = (result["largest"] or result["worst"][0])["input"]
    return error(result["max_ulp"]), f"`{worst if isinstance(worst, str) else ','.join(worst)}`"


def gate(name, output):
    """Runs a suite, prints its table, and returns its seconds."""
    found, seconds = timed("gate", os.path.relpath(CONFIGS / f"{name}.toml"))
    (output / f"{name}.json").write_text(json.dumps(found))
    heading("Function", "Limit", "Max ULP", "Worst input", "Misrounded", "Verdict")
    for check in found["checks"]:
        if result := check["result"]:
            limit = result["limit"]["description"].replace(" from the rounded value", "")
            row(f"`{check['name']}`", limit, *figures(result), f"{result['misrounded']:,}", check["status"])
        else:
            row(f"`{check['name']}`", *check["reasons"])
    return seconds


def suite(output):
    _, cold = timed("gate", os.path.relpath(CONFIGS / "cuda.toml"))
    print(f"\nThe suite takes {cold:.1f} s cold and {gate('cuda', output):.1f} s warm.")


def more(output):
    gate("cuda-more", output)


def activations(output):
    heading("Function", "Format", "Max ULP", "Worst input", "Misrounded", "Wrong class")
    for name in ACTIVATIONS:
        for format in ("f32", "f16", "bf16"):
            options = "--device", "cuda", "--format", format, "--exhaustive"
            result, _ = timed("run", f"torch.nn.functional:{name}", *options)
            wrong = sum(each["count"] for each in result["findings"] if each["kind"] == "wrong-class")
            row(f"`{name}`", format, *figures(result), f"{result['misrounded']:,}", f"{wrong:,}")
    print(f"\n{result['target_details']}")


def main():
    parts = {"speed": speed, "suite": suite, "more": more, "torch": activations}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", help=f"any of {', '.join(parts)}; all by default")
    parser.add_argument("--output", type=Path, default=Path(), help="where the suites' JSON goes")
    arguments = parser.parse_args()
    for name in arguments.parts or parts:
        with tempfile.TemporaryDirectory() as cache:  # So that a first run is a cold one.
            os.environ["ULPCHECK_CACHE_DIR"] = cache
            parts[name](arguments.output.absolute())


if __name__ == "__main__":
    main()
