"""The judge's budget: a run that would take too long says so, and never guesses."""

import numpy as np

from ulpcheck.arrays import Columns, picked, values_of
from ulpcheck.errors import IncompleteError
from ulpcheck.oracle.form import Screen
from ulpcheck.sweep.cases import describe_input
from ulpcheck.sweep.plan import Plan

_SURVEY_SIZE = 1024
_SPENT_BEFORE_FORECAST = 5.0


def _duration(seconds: float) -> str:
    for unit, size in (("days", 86400), ("hours", 3600), ("minutes", 60)):
        if seconds >= 2 * size:
            return f"{seconds / size:,.0f} {unit}"
    return f"{seconds:.2g} seconds" if seconds < 10 else f"{seconds:.0f} seconds"


def _refusal(plan: Plan, count: float, where: str, seconds: float) -> IncompleteError:
    return IncompleteError(
        f"{plan.rules.function.name} cannot be tabulated closely enough to decide about {count:,.0f} inputs {where}; "
        f"mpmath would need about {_duration(seconds)} of processor time for them, and the budget is "
        f"{_duration(plan.options.judge_budget)}. Narrow the --range, take fewer --samples, or raise --judge-budget"
    )


def require(plan: Plan, undecided: Columns, count: float, seconds: float) -> None:
    """Refuses to spend `seconds` on `count` inputs, of which `undecided` are some or all."""
    if seconds <= plan.options.judge_budget:
        return
    formats, values = plan.rules.arguments, values_of(undecided[0], plan.rules.arguments[0])
    ranges = []
    for side in (values < 0, ~(values < 0)):
        if side.any():
            ends = np.flatnonzero(side)[np.argsort(values[side], kind="stable")[[0, -1]]]
            low, high = (describe_input(formats, [int(column[end]) for column in undecided]) for end in ends)
            ranges.append(f"from {low} to {high}")
    raise _refusal(plan, count, " and ".join(ranges), seconds)


def survey(plan: Plan, screen: Screen, seconds_each: float) -> None:
    """Looks over the whole run once the judge has much to do, so that a hopeless one stops at once."""
    if not plan.rules.real_function.trusted or plan.rules.function.arity > 1:
        probes = plan.inputs.probes(_SURVEY_SIZE)
        lost = screen.gives_up(probes)
        count = plan.inputs.size * float(lost.mean())
        require(plan, picked(probes, lost), count, count * seconds_each)


def project(plan: Plan, spent: float, judged: int, share_done: float) -> None:
    """Stops a run whose judging so far, carried on at that rate, would be over the budget."""
    if (
        spent > min(_SPENT_BEFORE_FORECAST, plan.options.judge_budget)
        and spent / share_done > plan.options.judge_budget
    ):
        extent = plan.inputs.extents[0]
        ends = extent.ends or (extent.runs[0][0], extent.runs[-1][1])
        where = "spread from {} to {}".format(*map(extent.format.hex, ends))
        if judged:
            raise _refusal(plan, judged / share_done, where, spent / share_done)
