"""Measures samples and searches on an NVIDIA GPU, and prints their tables of docs/search.md.

python benchmarks/gpu_draws.py [samples] [searches] [--seconds 60]

A rate counts the whole run, with its set-up, once a short run has filled the cache.
"""

import argparse

from gpu import figures, heading, row, timed

SAMPLES = {"cuda:powf": "2e10", "cuda:atan2f": "2e10", "cuda:exp": "1e10", "cuda:pow": "5e9"}
# The largest errors that Gladman et al. have published for CUDA 13.3, in ULP.
PUBLISHED = {"cuda:powf": 2.60, "cuda:exp": 0.928}


def speed(result):
    inputs, timing = result["coverage"]["inputs"], result["timing"]
    seconds = f"{timing['seconds']:.1f} s", timing["jobs"]
    return f"{inputs:.2e}", *seconds, f"{inputs / timing['seconds']:.2e}"


def samples(_):
    heading("Target", "Inputs", "Time", "Workers", "Inputs a second", "Max ULP", "At")
    for target, count in SAMPLES.items():
        timed("run", target, "--samples", "1e8")
        result, _ = timed("run", target, "--samples", count)
        row(f"`{target}`", *speed(result), *figures(result))
    return result


def searches(seconds):
    heading("Target", "Inputs", "Time", "Workers", "Inputs a second", "Rounds", "Found", "At", "Published", "Share")
    for target, published in PUBLISHED.items():
        timed("run", target, "--rounds", "70")
        result, _ = timed("run", target, "--search", str(seconds))
        share = f"{result['max_ulp'] / published:.1%}"
        row(f"`{target}`", *speed(result), result["coverage"]["rounds"], *figures(result), published, share)
    return result


def main():
    parts = {"samples": samples, "searches": searches}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", help=f"any of {', '.join(parts)}; all by default")
    parser.add_argument("--seconds", type=float, default=60, help="of each search")
    arguments = parser.parse_args()
    for name in arguments.parts or parts:
        print(f"\n{parts[name](arguments.seconds)['target_details']}")


if __name__ == "__main__":
    main()
