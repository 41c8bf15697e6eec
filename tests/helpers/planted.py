"""A target that returns whatever a test plants, through the same path as a built-in routine."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from ulpcheck.api import run_plan
from ulpcheck.checks.options import Options
from ulpcheck.checks.plan import make_plan
from ulpcheck.functions import FUNCTIONS
from ulpcheck.numbers.formats import F32
from ulpcheck.numbers.signature import Signature
from ulpcheck.targets.base import Runner, Target


@dataclass(frozen=True, kw_only=True)
class Planted(Target):
    compute: Callable  # From arrays of argument patterns to an array of result patterns, or a tuple of those.

    def open(self):
        return _Runner(self.compute)


class _Runner(Runner):
    def __init__(self, compute):
        self.compute = compute

    def run(self, arguments, results):
        computed = self.compute(*arguments)
        for result, patterns in zip(results, computed if isinstance(computed, tuple) else [computed], strict=False):
            result[:] = patterns


def planted(function, compute, source=F32, result=None, **fields):
    fields = {"foreign": False} | fields
    signature = Signature((source,), result if isinstance(result, tuple) else (result or source,))
    return Planted(name="planted", function=function, signature=signature, compute=compute, **fields)


def on_values(function, compute, format=F32):
    """A target of the function's own shape, whose `compute` takes and gives NumPy values."""
    signature = FUNCTIONS[function].signature([format])

    def on_patterns(*patterns):
        with np.errstate(all="ignore"):
            values = compute(*(bits.view(own.dtype) for bits, own in zip(patterns, signature.arguments, strict=True)))
        return tuple(each.view(f"u{each.itemsize}") for each in (values if isinstance(values, tuple) else [values]))

    return Planted(name="planted", function=function, signature=signature, compute=on_patterns, foreign=False)


def run(target, **options):
    options = Options.parse(options)
    return run_plan(make_plan(target, options))


def via_float64(function):
    """Patterns to patterns through a float64 function: correctly rounded but for a few inputs in a billion."""

    def compute(bits):
        with np.errstate(all="ignore"):
            return function(bits.view(np.float32).astype(np.float64)).astype(np.float32).view(np.uint32)

    return compute


def figures(result):
    """All of a result that must not depend on how it was run."""
    return {key: value for key, value in result.to_dict().items() if key not in ("timing", "environment")}
