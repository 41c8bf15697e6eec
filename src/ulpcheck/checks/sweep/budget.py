"""The judge's budget: a run that would take too long says so, and never guesses."""

import time

import numpy as np

from ulpcheck.checks.plan import Plan
from ulpcheck.functions.output import RealOutput
from ulpcheck.judge.by_mpmath import at_top_precision, top_precision
from ulpcheck.judge.exact_value import is_untraced
from ulpcheck.judge.rules import Rules
from ulpcheck.numbers.arrays import Columns, picked, values_of
from ulpcheck.screens.evaluator import Screen
from ulpcheck.support.errors import IncompleteError

_SURVEY_SIZE = 1024
_SPENT_BEFORE_FORECAST = 5.0
_JUDGE_SECONDS = 5e-5  # The least that the judge adds to an evaluation.
_MARGIN = 2  # A forecast that is a little low must not end in a refusal.
_TIMED_INPUTS = 16
_TIMING_SECONDS = 2.0
_EVALUATIONS_A_BINADE = 12  # At the top precision, or as many cheaper ones as cost the same.


class OverBudget(IncompleteError):
    """The judge would need about `seconds`, or more. Fewer inputs would need less."""

    def __init__(self, message: str, seconds: float = 0.0) -> None:
        """Unpickling gives only the message, and sets `seconds` afterwards."""
        super().__init__(message)
        self.seconds = seconds


def _duration(seconds: float) -> str:
    for unit, size in (("days", 86400), ("hours", 3600), ("minutes", 60)):
        if seconds >= 2 * size:
            return f"{seconds / size:,.0f} {unit}"
    return f"{seconds:.2g} seconds" if seconds < 10 else f"{seconds:.0f} seconds"


def _refusal(plan: Plan, count: float, where: str, seconds: float) -> OverBudget:
    return OverBudget(
        f"{plan.rules[0].function.name} cannot be tabulated closely enough to decide about {count:,.0f} inputs "
        f"{where}; judging them one by one would need about {_duration(seconds)} of processor time, and the budget is "
        f"{_duration(plan.options.judge_budget)}. Narrow the --range, take fewer --samples, or raise --judge-budget",
        seconds,
    )


def _where(plan: Plan, inputs: Columns) -> str:
    describe, values = plan.target.signature.describe, values_of(inputs[0], plan.inputs.formats[0])
    ranges = []
    for side in (values < 0, values >= 0):
        if side.any():
            ends = np.flatnonzero(side)[np.argsort(values[side], kind="stable")[[0, -1]]]
            low, high = (describe([int(column[end]) for column in inputs]) for end in ends)
            ranges.append(f"from {low} to {high}")
    return " and ".join(ranges) or "that are NaN"


def require(plan: Plan, undecided: Columns, count: float, seconds: float) -> None:
    """Refuses to spend `seconds` on `count` inputs, of which `undecided` are some or all."""
    if seconds > plan.options.judge_budget:
        raise _refusal(plan, count, _where(plan, undecided), seconds)


def survey(plan: Plan, rules: Rules, screen: Screen, seconds_each: float) -> None:
    """Looks over the whole run once the judge has much to do, so that a hopeless one stops at once."""
    if not rules.real_output.in_catalogue or len(rules.arguments) > 1:
        probes = plan.inputs.probes(_SURVEY_SIZE)
        lost = screen.gives_up(probes)
        count = plan.inputs.size * float(lost.mean())
        require(plan, picked(probes, lost), count, count * seconds_each)


def _untraced(plan: Plan, rules: Rules) -> Columns:
    """The probe inputs at which the reference's expression says nothing."""
    expression, probes = rules.real_output.expression, plan.inputs.probes(_SURVEY_SIZE)
    if not any(node.op == "untraced" for node in expression.walk()):
        return picked(probes, slice(0))
    cases = zip(*(values_of(*each).tolist() for each in zip(probes, rules.arguments, strict=True)), strict=True)
    return picked(probes, np.flatnonzero([is_untraced(expression, case) for case in cases]))


def _seconds_each(rules: Rules, probes: Columns) -> float:
    """What one evaluation costs at the top precision, leaving out the first, which fills mpmath's caches."""
    costs, step = list[float](), -(-len(probes[0]) // _TIMED_INPUTS)
    for arguments in zip(*map(values_of, picked(probes, slice(None, None, step)), rules.arguments), strict=True):
        started = time.perf_counter()
        at_top_precision(rules.real_output, list(map(float, arguments)), top_precision(*rules.float_formats))
        costs.append(time.perf_counter() - started)
        if len(costs) > 2 and sum(costs) > _TIMING_SECONDS:
            break
    # Without the dearest, one pause of the machine does not count either.
    return (sum(costs) - max(costs)) / (len(costs) - 1) if len(costs) > 1 else 0.0


def needs_sampling(plan: Plan, rules: Rules) -> bool:
    """Whether what cannot be traced of a reference is too much to judge. Refuses one that is too slow to tabulate."""
    function, format = rules.output, rules.arguments[0]
    if not isinstance(function, RealOutput) or function.in_catalogue or function.arity > 1:
        return False
    if not len((probes := _untraced(plan, rules))[0]):
        return False
    seconds_each = _seconds_each(rules, probes)
    count = plan.inputs.size * len(probes[0]) / len(plan.inputs.probes(_SURVEY_SIZE)[0])
    if count * (seconds_each + _JUDGE_SECONDS) * _MARGIN <= plan.options.judge_budget:
        return False
    values = values_of(probes[0], format)
    binades = len(np.unique(2 * np.frexp(values)[1] + np.signbit(values)))
    evaluations = binades * (_EVALUATIONS_A_BINADE if format.width <= 32 else 1)  # float64's pieces span many.
    if (seconds := evaluations * seconds_each) > plan.options.judge_budget:
        raise IncompleteError(
            f"{function.name} takes {seconds_each:.2g} s a call, so tabulating it {_where(plan, probes)} would need "
            f"about {_duration(seconds)} of processor time, and the budget is {_duration(plan.options.judge_budget)}. "
            "Narrow the --range, make the reference faster, or raise --judge-budget"
        )
    return True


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
