"""Searches the C library's float64 functions, and prints the table of docs/search.md.

python benchmarks/search.py [FUNCTION ...] [--seconds 60] [--jobs 2] [--output FOLDER]

With --output, each search keeps its result and its checkpoint there, and a later, longer one carries on from it.
"""

import argparse
import csv
import json
import math
from pathlib import Path

import gmpy2

import ulpcheck
from ulpcheck.numbers.formats import F64

PUBLISHED = Path(__file__).with_name("published-glibc.csv")
MPFR_NAMES = {"tgamma": "gamma"}


def error_by_mpfr(name, case):
    x, result = (F64.decode(int(bits, 16)) for bits in (case.input, case.output))
    with gmpy2.context(precision=400):
        exact = getattr(gmpy2, MPFR_NAMES.get(name, name))(gmpy2.mpfr(x))
        exact = exact[0] if name == "lgamma" else exact
        exponent = max(gmpy2.get_exp(exact) - 1, F64.emin)
        return float(gmpy2.mul_2exp(abs(exact - result), 1074) / gmpy2.mul_2exp(gmpy2.mpfr(1), exponent + 1022))


def row(*cells):
    print(f"| {' | '.join(map(str, cells))} |", flush=True)


def search(name, published, settings):
    options = {"search": settings.seconds, "jobs": settings.jobs}
    if settings.output:
        options["checkpoint"] = settings.output / f"{name}.checkpoint"
    result = ulpcheck.check(f"libm:{name}", **options)
    worst = result.worst[0]
    if not math.isclose(confirmed := error_by_mpfr(name, worst), worst.ulp, rel_tol=1e-12):
        raise SystemExit(f"{name} at {worst.input}: MPFR gives {confirmed} ULP, and ulpcheck {worst.ulp}")
    if settings.output:
        (settings.output / f"{name}.json").write_text(json.dumps(result.to_dict()))
    share, covered = worst.ulp / float(published), result.coverage
    found = f"{worst.ulp:.4g}", f"{share:.1%}" if share < 2 else f"{share:,.1f} times"
    spent = f"{settings.seconds:g} s", covered.rounds, f"{covered.inputs:.1e}"
    row(name, published, *found, f"`{F64.hex_float(int(worst.input, 16))}`", *spent)
    return share


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("functions", nargs="*", help="all by default")
    parser.add_argument("--seconds", type=float, default=60)
    parser.add_argument("--jobs", type=int, default=2)
    parser.add_argument("--output", type=Path)
    settings = parser.parse_args()
    lines = (line for line in PUBLISHED.read_text().splitlines() if not line.startswith("#"))
    published = {each["function"]: each["max_ulp"] for each in csv.DictReader(lines)}
    if unknown := set(settings.functions) - set(published):
        parser.error(f"no published figure for {', '.join(sorted(unknown))}")
    if settings.output:
        settings.output.mkdir(parents=True, exist_ok=True)
    heading = "Function", "Published", "Found", "Share", "At", "Time", "Rounds", "Inputs"
    row(*heading)
    print("|---" * len(heading) + "|")
    shares = [search(name, published[name], settings) for name in settings.functions or published]
    print(
        f"\nOf {len(shares)}: " + ", ".join(f"{sum(s >= bar for s in shares)} reach {bar:.0%}" for bar in (0.9, 0.97))
    )


if __name__ == "__main__":
    main()
