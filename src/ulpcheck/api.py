"""The Python interface. The command line is a thin layer over it."""

import tempfile
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from ulpcheck.checks.options import Options
from ulpcheck.checks.placement import with_target
from ulpcheck.checks.plan import make_plan
from ulpcheck.checks.python_options import plain_options
from ulpcheck.checks.sweep.run import Progress, dependencies_of, run_plan
from ulpcheck.records.result import Result
from ulpcheck.support.host_state import checker_state

TargetLike = str | Callable[..., Any]


def validate(target: TargetLike, options: Options) -> None:
    """Raises what `run` would raise before it sweeps. Sources are built, but no target is loaded."""
    plan_identity(target, options)


def plan_identity(target: TargetLike, options: Options, include: Sequence[Sequence[str]] | None = None) -> str:
    """Changes with the options and with the target's and the reference's own code. `dependencies` has the rest.

    `include` stands in for the option of that name, which may have been cut to the range.
    """
    counted = options if include is None else replace(options, include=tuple(map(tuple, include)))
    return with_target(target, options, lambda found, _: replace(make_plan(found, options), options=counted).identity)


def dependencies(target: TargetLike, options: Options) -> dict[str, str]:
    """What a result depends on beyond `plan_identity`, and only loading reveals. The keys are worded for messages."""
    return with_target(target, options, lambda found, _: dependencies_of(make_plan(found, options)))


def run(target: TargetLike, options: Options, progress: Progress | None = None) -> Result:
    return with_target(target, options, lambda found, report: run_plan(make_plan(found, options), report), progress)


def check(
    target: TargetLike,
    *,
    function: str | None = None,
    exhaustive: bool = False,
    max_ulp: float | None = None,
    **options: Any,
) -> Result:
    """Measures a target: a spelling such as "libm:tanf", or a function over arrays.

    Takes every option of `ulpcheck run`, with underscores for hyphens: `range=(0, 1)`, `spec="cuda"`. `reference` may
    be an mpmath function, and `inputs` an array or a list. A failure is
    the result's verdict. Bad usage raises UsageError, and a check that could not be completed IncompleteError.
    """
    given = {"function": function, "exhaustive": exhaustive, "max_ulp": max_ulp, **options}
    with checker_state(), tempfile.TemporaryDirectory(prefix="ulpcheck-") as folder:
        return run(target, Options.parse(plain_options(given, Path(folder))))


def evaluate(target: TargetLike, x: Any, y: Any = None, *, emulate: str | None = None, **options: Any) -> Any:
    """The target's results for an array, in the target's own dtypes; for frexp, a tuple of two arrays."""
    from ulpcheck.checks.evaluate import evaluate_arrays

    with checker_state():
        parsed = Options.parse({"emulate": emulate, **options})
        return with_target(
            target, parsed, lambda found, _: evaluate_arrays(found, parsed, [x] if y is None else [x, y])
        )
