"""What a result notes about its plan: a function that was read as another, and limits that no input is held to."""

from collections.abc import Iterator

import numpy as np

from ulpcheck.checks.choose_limit import spell_range
from ulpcheck.checks.plan import Plan, overlaps
from ulpcheck.functions import name_in_mode
from ulpcheck.inputs.base import InputSet
from ulpcheck.inputs.extent import Extent, extent_of
from ulpcheck.inputs.search_seeds import SMALLEST_ROUND, SearchInputs
from ulpcheck.numbers.arrays import Columns, picked

_PROBES = 1 << 12


def plan_notes(plan: Plan) -> Iterator[str]:
    yield from plan.inputs.notes
    options, rules, inputs = plan.options, plan.rules[0], plan.inputs
    asked = options.function or plan.target.function
    if asked and isinstance(rules.definition, str) and rules.definition != name_in_mode(asked, "nearest"):
        by_mode = rules.definition == name_in_mode(asked, rules.rounding)
        cause = f"--rounding {rules.rounding}" if by_mode else options.spec or plan.target.claim.spec
        yield f"Under {cause}, {asked} is {rules.definition}, and was judged as that."
    for limit in options.limits:
        extents = list(map(extent_of, rules.arguments, limit.range))
        possible = overlaps(extents, inputs)
        if possible and (inputs.kind == "exhaustive" or any(_enter(each, extents) for each in _certain(inputs))):
            continue
        subject = f"the limit on {spell_range(limit)}"
        if possible and inputs.kind == "search":
            yield f"The search may not have checked {subject}: its first inputs are all outside that range."
        else:
            yield f"No input was held to {subject}: all are outside that range."


def _enter(arguments: Columns, extents: list[Extent]) -> bool:
    return bool(np.all([extent.holds(column) for extent, column in zip(extents, arguments, strict=False)], 0).any())


def _certain(inputs: InputSet) -> Iterator[Columns]:
    """The inputs that are sure to be run. A few probes come first, as they settle all but narrow ranges."""
    if isinstance(inputs, SearchInputs):
        # The user's own inputs, and half of the first round, come from the seeds.
        yield picked(inputs.seeds.inputs, slice(inputs.seeds.given + SMALLEST_ROUND // 2))
    else:
        yield inputs.probes(_PROBES)
        yield from (batch.columns() for task in range(inputs.task_count) for batch in inputs.batches(task))
