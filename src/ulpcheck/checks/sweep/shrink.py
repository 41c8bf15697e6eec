"""A default sample that is over the judge's budget is run again, smaller."""

from dataclasses import replace
from typing import Any

from ulpcheck.checks.checkpoint import discard, stored_progress
from ulpcheck.checks.choose_inputs import DEFAULT_SAMPLES
from ulpcheck.checks.loop import Progress, carry_out
from ulpcheck.checks.options import Options
from ulpcheck.checks.plan import Plan, make_plan
from ulpcheck.checks.sweep.budget import OverBudget
from ulpcheck.checks.sweep.run import Sweep
from ulpcheck.records.result import Result
from ulpcheck.support.errors import IncompleteError, UsageError

_SHARE_OF_BUDGET = 0.1  # A default run should be quick, and a forecast can be low.
_SMALLEST = 1 << 6


class _Shrunk(Sweep):
    """Its checkpoint holds its size, which the command that resumes it does not give."""

    def __init__(self, default: Plan, samples: int) -> None:
        super().__init__(make_plan(default.target, replace(default.options, samples=samples)))

    def saved(self) -> dict[str, Any]:
        return super().saved() | {"shrunk to": self.options.samples}

    def record(self, timing: dict[str, float], notes: list[str], interrupted: bool) -> Result:
        note = (
            "The default inputs would have taken mpmath longer than --judge-budget allows, so they were cut to "
            f"--samples {self.options.samples}. For more, give a larger --samples, and raise --judge-budget if need be."
        )
        return super().record(timing, [note, *notes], interrupted)


def can_shrink(options: Options) -> bool:
    """Not if the user chose the inputs, nor in a shard, whose fellows might each choose another size."""
    return not any((options.samples, options.exhaustive, options.inputs, options.search, options.rounds, options.shard))


def _smaller(default: Plan, refused: Plan, seconds: float) -> Sweep | None:
    """None if there is no smaller sample to try."""
    count = refused.options.samples or min(refused.inputs.size, DEFAULT_SAMPLES)
    if count <= _SMALLEST:
        return None
    # The hard inputs do not shrink, so this may still be too many. At least halving it comes to an end.
    affordable = min(int(count * _SHARE_OF_BUDGET * default.options.judge_budget / seconds), count // 2)
    try:
        return _Shrunk(default, 1 << max(affordable, _SMALLEST).bit_length() - 1)
    except UsageError:  # It would miss the ranges of all its limits.
        return None


def sweep_within_budget(plan: Plan, progress: Progress | None) -> Result:
    path = plan.options.checkpoint
    saved = stored_progress(path) if path else {}
    sweep = _Shrunk(plan, saved["shrunk to"]) if "shrunk to" in saved else Sweep(plan)
    first: OverBudget | None = None
    while True:
        try:
            return carry_out(sweep, progress)
        except OverBudget as refusal:
            if saved.get("done"):
                raise IncompleteError(
                    f"{refusal}. Or delete the checkpoint {path}, whose work a smaller sample cannot use"
                ) from None
            first = first or refusal
            smaller = _smaller(plan, sweep.plan, refusal.seconds)
        if path and (smaller or isinstance(sweep, _Shrunk)):
            discard(path)
        if smaller is None:
            tried = f". Even --samples {sweep.options.samples}, with the hard inputs that join it, is over the budget"
            raise IncompleteError(f"{first}{tried * isinstance(sweep, _Shrunk)}")
        sweep = smaller
