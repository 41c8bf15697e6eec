"""The Python interface. The command line is a thin layer over it."""

import tempfile
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ulpcheck.checks.loop import Progress, carry_out
from ulpcheck.checks.options import Options
from ulpcheck.checks.placement import with_target
from ulpcheck.checks.plan import Plan, make_plan, make_rules, measure_of
from ulpcheck.checks.python_options import plain_options
from ulpcheck.checks.sweep.run import Sweep, dependencies_of
from ulpcheck.checks.sweep.shrink import can_shrink, sweep_within_budget
from ulpcheck.numbers.formats import Format
from ulpcheck.records.result import Result
from ulpcheck.support.errors import UsageError
from ulpcheck.support.host_state import checker_state
from ulpcheck.tally.loaded_code import disagreement
from ulpcheck.targets import registry
from ulpcheck.targets.candidate import Candidate as Candidate
from ulpcheck.targets.registry import resolve
from ulpcheck.targets.spelling import split_spelling as split_spelling

if TYPE_CHECKING:
    from ulpcheck.checks.discovery import Discovery, Select
    from ulpcheck.checks.explain import Explanation, Replay
    from ulpcheck.checks.parting import Parting
    from ulpcheck.checks.write_inputs import Written
    from ulpcheck.records.difference import Difference

TargetLike = str | Callable[..., Any]


def _for_notebook(result: Result) -> str:
    from ulpcheck.reports.pictures import for_notebook

    with checker_state():
        return for_notebook(result)


Result.as_html = _for_notebook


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


def changed_dependency(then: dict[str, str], now: dict[str, str]) -> str | None:
    """How two answers of `dependencies` differ, if they do."""
    return disagreement(then, now)


def argument_formats(target: TargetLike, options: Options) -> tuple[Format, ...]:
    return resolve(target, options).arguments


def claims_a_limit(target: TargetLike, options: Options) -> bool:
    """Whether the target states its own accuracy, as a built-in routine does."""
    claim = resolve(target, options).claim
    return claim.max_ulp is not None or claim.spec is not None


def runs_on_gpu(target: TargetLike, device: str | None, emulate: str | None = None) -> bool:
    return registry.runs_on_gpu(target, device, emulate)


def own_options(target: str, device: str | None, emulate: str | None, runner: str | None = None) -> set[str]:
    return registry.own_options(target, device, emulate, runner)


def run_measure(target: TargetLike, options: Options) -> str:
    """A specification or a claim may imply it."""
    return with_target(target, options, lambda found, _: measure_of(options, make_rules(found, options)[0]))


def is_code(path: str) -> bool:
    """Whether a file of this name could be a target's source code or library."""
    return registry.kind_of(path) is not None


def local_module(place: str) -> str | None:
    """The file in the current directory that the name of a Python module stands for."""
    files = (f"{place.replace('.', '/')}{ending}" for ending in ("/__init__.py", ".py"))
    is_module = registry.kind_of(place) == "python" and not place.endswith(".py")
    return next((file for file in files if is_module and Path(file).is_file()), None)


def discover(library: str, options: Options, select: "Select") -> "Discovery":
    """The runs that check a library's math functions, and the names that none can. `select` narrows the candidates."""
    from ulpcheck.checks.discovery import discover

    with checker_state():
        return discover(library, options, select)


def run_plan(plan: Plan, progress: Progress | None = None, may_shrink: bool = True) -> Result:
    if plan.inputs.kind == "search":
        from ulpcheck.checks.search.run import search

        return search(plan, progress)
    if may_shrink and can_shrink(plan.options) and plan.target.only_inputs is None:
        return sweep_within_budget(plan, progress)
    return carry_out(Sweep(plan), progress)


def run(target: TargetLike, options: Options, progress: Progress | None = None, may_shrink: bool = True) -> Result:
    """Unless `may_shrink`, a default sample that is over the judge's budget is refused, as any other inputs are."""
    return with_target(
        target, options, lambda found, report: run_plan(make_plan(found, options), report, may_shrink), progress
    )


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


def evaluate(target: TargetLike, x: Any, y: Any = None, *more: Any, emulate: str | None = None, **options: Any) -> Any:
    """The target's results for an array of each argument, in its own dtypes. Several results come as a tuple."""
    from ulpcheck.checks.evaluate import evaluate_arrays

    arrays = [x] if y is None and not more else [x, y, *more]
    with checker_state():
        parsed = Options.parse({"emulate": emulate, **options})
        return with_target(target, parsed, lambda found, _: evaluate_arrays(found, parsed, arrays))


def write_inputs(path: str, options: Options) -> "Written":
    """Writes those that a run with these options would use."""
    from ulpcheck.checks.write_inputs import elsewhere, write_inputs

    return with_target(elsewhere(options), options, lambda target, _: write_inputs(path, options, target))


def explain(target: TargetLike, options: Options, numerals: Sequence[str], replay: "Replay | None") -> "Explanation":
    from ulpcheck.checks.explain import explain

    return with_target(target, options, lambda found, _: explain(found, options, numerals, replay))


def explain_parting(target: TargetLike, sides: Sequence[Options], numerals: Sequence[str]) -> "Parting":
    """Explains one input under two device models."""
    from ulpcheck.checks.parting import Side, logged_operations, parting

    runs = []
    for options in sides:
        side = Side(options.emulate or "", explain(target, options, numerals, None))
        with checker_state():
            runs.append((side, logged_operations(resolve(target, options, logs_operations=True), options, numerals)))
    return parting(runs)


def diff(
    targets: Sequence[TargetLike], sides: Sequence[Options], labels: Sequence[str], progress: Progress | None = None
) -> "Difference":
    """Compares the bits of two targets. Each has its own options, and a label for the record."""
    from ulpcheck.checks.diff import Comparison

    with checker_state():
        return carry_out(Comparison(list(map(resolve, targets, sides)), sides, labels), progress)


def merge(shards: "Sequence[tuple[str, Result | Difference]]", require_proof: bool = False) -> "Result | Difference":
    """Joins the shards of one run or one comparison. Each comes with its name, for messages."""
    from ulpcheck.checks.diff import merge_differences
    from ulpcheck.checks.sweep.merge import merge_results

    results = [(name, each) for name, each in shards if isinstance(each, Result)]
    differences = [(name, each) for name, each in shards if not isinstance(each, Result)]
    if results and differences:
        raise UsageError(f"{results[0][0]} is a shard of a run, and {differences[0][0]} one of a diff")
    return merge_results(results, require_proof) if results else merge_differences(differences)
