"""Times checks against users' references beside checks of the catalogue, and cold runs beside warm ones.

Usage: python benchmarks/references.py [--against SOURCE_FOLDER] [SECTION...]
"""

import argparse
import os
import sys
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
from measure import CORES, ULPCHECK, measure, row, warm

from ulpcheck.functions import FORMULAS, FUNCTIONS
from ulpcheck.numbers.formats import F32, F64, Format

PLAINLY_CHEAP = 0.5  # Seconds. A cold run that adds more is timed three times.
REFERENCES = """
from mpmath import exp, polylog, psi
fused = lambda x, y: x * y / (1 + exp(-y))
dilog = lambda x: polylog(2, 1 - x)
trigamma = lambda x: psi(1, x)
"""
TARGETS = """
import numpy as np
from scipy import special

def fused(x, y):
    wide = y.astype(np.float32)
    return (x.astype(np.float32) * (wide / (1 + np.exp(-wide)))).astype(x.dtype)

dilog = lambda x: special.spence(x)
trigamma = lambda x: special.polygamma(1, x)
"""
# Both cost little, so that the checker's own time shows.
PAIRS = """
#include <math.h>
#include <stdint.h>
_Float16 hypot16(_Float16 x, _Float16 y) { return sqrtf((float)x * x + (float)y * y); }
typedef union { uint32_t bits; float value; } word;
static float wide(uint16_t half) { return (word){(uint32_t)half << 16}.value; }
static float silu[1 << 16];
__attribute__((constructor)) static void fill(void) {
    for (int y = 0; y < 1 << 16; y++) silu[y] = wide(y) / (1 + exp(-wide(y)));
}
uint16_t fused(uint16_t x, uint16_t y) {
    word product = {.value = wide(x) * silu[y]};
    return isnan(product.value) ? 0x7fc0 : (product.bits + 0x7fff + (product.bits >> 16 & 1)) >> 16;
}
"""


def _own(folder: Path, name: str, format: str) -> list[str]:
    return ["run", f"{folder}/targets.py:{name}", "--reference", f"{folder}/exact.py:{name}", "--format", format]


def _cold(*arguments: object) -> float:
    with tempfile.TemporaryDirectory() as cache:
        return measure([*ULPCHECK, *arguments], Path(cache)).seconds


def samples(folder: Path, against: str | None) -> None:
    row("libm:exp", base := warm("run", "libm:exp", repeats=3))
    for name, format, *extent in (("fused", "f32"), ("dilog", "f64", 0, 2), ("trigamma", "f64", 0, "inf")):
        seconds = _cold(*_own(folder, name, format), "--samples", 1 << 22, *["--range", *extent] * bool(extent))
        row(f"{name} in {format}, 2^22 inputs, cold", seconds, f"{seconds / base:.1f} times as long")


def pairs(folder: Path, against: str | None) -> None:
    (source := folder / "pairs.c").write_text(PAIRS)
    sweep = ("--exhaustive", "--cflags", "-O3 -march=native -fno-math-errno")
    base = warm("run", f"{source}:hypot16", "--function", "hypot", "--format", "f16", *sweep, repeats=1)
    row("all f16 pairs of hypot", base)
    seconds = warm("run", f"{source}:fused", *_own(folder, "fused", "bf16")[2:], *sweep, repeats=1)
    row("all bf16 pairs of the fused function", seconds, f"{seconds / base:.1f} times as long")


def near_ties(folder: Path, against: str | None) -> None:
    """e^x is 1 + x + x^2 / 2 to 2^-130 here, and each x is chosen to put that within 2^-95 of a midpoint."""
    midpoints = np.arange(1, 1 << 17, 2) * 2.0**-53
    (folder / "hard.txt").write_text("".join(f"{x.hex()}\n" for x in np.log1p(midpoints).tolist()))
    command = ("run", "libm:exp", "--inputs", folder / "hard.txt")
    row(f"{len(midpoints):,} near-ties of exp", ours := warm(*command))
    if against:
        os.environ["PYTHONPATH"] = against
        row("  on the other source", theirs := warm(*command), f"{theirs / ours:.1f} times as long")
        del os.environ["PYTHONPATH"]


def _costing_nothing(folder: Path, name: str, format: Format) -> list[str]:
    """The arguments of a run whose target returns a constant: NaN, where a real float is due."""
    usual, size = FUNCTIONS[name].usual, format.width // 8
    fills = [("nan", f"f{size}") if each == F32 else ("0", f"i{each.width // 8}") for each in usual.results]
    fills = [("1", f"c{2 * size}")] if usual.complex_results else fills
    arguments = ", ".join(f"x{place}" for place in range(usual.arity // (2 if usual.complex_arguments else 1)))
    results = ", ".join(f"full(len(x0), {value}, {dtype!r})" for value, dtype in fills)
    (source := folder / f"nothing_{name}.py").write_text(f"from numpy import *\nf = lambda {arguments}: ({results})")
    options = [f"--param={key}={value}" for key, value in FORMULAS[name].needs.items()] if name in FORMULAS else []
    options += ["--to", format.name] if name in ("cast", "nan") else []
    given = format.name if F32 in usual.arguments else f"u{format.width}"
    return [f"{source}:f", "--function", name, "--format", given, *options]


def cold(format: Format, folder: Path, against: str | None) -> None:
    """The default sample of every function of the catalogue, which meets every binade."""
    for name in FUNCTIONS:
        command, cache = [*ULPCHECK, "run", *_costing_nothing(folder, name, format)], folder / f"{name}-{format.name}"
        # The second run optimises what the first only drafted, so only those after it are warm.
        first, _, later = (measure(command, cache).seconds for _ in range(3))
        # Cold and warm runs take turns, so that a slow spell of the machine falls on both.
        for _ in range(2 if first - later > PLAINLY_CHEAP else 0):
            first = min(first, _cold(*command[len(ULPCHECK) :]))
            later = min(later, measure(command, cache).seconds)
        row(f"{name}, cold", first, f"{first - later:+.2f} s")


SECTIONS = {"samples": samples, "pairs": pairs, "near-ties": near_ties}
SECTIONS |= {f"cold-{format.name}": partial(cold, format) for format in (F32, F64)}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sections", nargs="*", metavar="SECTION", help=f"of {', '.join(SECTIONS)}; default: all")
    parser.add_argument("--against", help="the src folder of another version, to time on the near-ties too")
    arguments = parser.parse_args()
    print(f"{CORES} cores, Python {sys.version.split()[0]}")
    with tempfile.TemporaryDirectory() as scratch:
        (Path(scratch) / "exact.py").write_text(REFERENCES)
        (Path(scratch) / "targets.py").write_text(TARGETS)
        for section in arguments.sections or SECTIONS:
            print(section)
            SECTIONS[section](Path(scratch), arguments.against)
