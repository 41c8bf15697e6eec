"""Whether a run's inputs enter the ranges of its limits. A limit that none enters checks nothing."""

from collections.abc import Iterator, Sequence

import numpy as np

from ulpcheck.checks.options import RangedLimit
from ulpcheck.inputs.base import InputSet
from ulpcheck.inputs.extent import Extent, extent_of
from ulpcheck.judge.rules import Rules
from ulpcheck.numbers.arrays import Columns, picked
from ulpcheck.support.errors import UsageError

_PROBES = 1 << 12


def _overlap(extents: Sequence[Extent], inputs: InputSet) -> bool:
    """Whether these ranges of the leading arguments meet those that the inputs are drawn from."""
    return all(
        any(first <= end and start <= last for first, last in one.runs for start, end in other.runs)
        for one, other in zip(extents, inputs.extents, strict=False)
    )


def _enter(arguments: Columns, extents: list[Extent]) -> bool:
    return bool(np.all([extent.holds(column) for extent, column in zip(extents, arguments, strict=False)], 0).any())


def _certain(inputs: InputSet) -> Iterator[Columns]:
    """The inputs that are sure to be run. A few probes come first, as they settle all but narrow ranges."""
    from ulpcheck.inputs.search_seeds import SMALLEST_ROUND, SearchInputs

    if isinstance(inputs, SearchInputs):
        # The user's own inputs, and half of the first round, come from the seeds.
        yield picked(inputs.seeds.inputs, slice(inputs.seeds.given + SMALLEST_ROUND // 2))
    else:
        yield inputs.probes(_PROBES)
        yield from (batch.columns() for task in range(inputs.task_count) for batch in inputs.batches(task))


def is_entered(limit: RangedLimit, rules: Rules, inputs: InputSet) -> bool | None:
    """None for a search that may or may not come there."""
    extents = list(map(extent_of, rules.arguments, limit.range))  # Refuses a range that holds no value.
    if not _overlap(extents, inputs):
        return False
    if inputs.kind == "exhaustive" or any(_enter(each, extents) for each in _certain(inputs)):
        return True
    return None if inputs.kind == "search" else False


def require_a_binding_limit(limits: Sequence[RangedLimit], rules: Rules, inputs: InputSet) -> None:
    """If all of a run's limits are on ranges that it never enters, it would pass unchecked."""
    entered = [is_entered(limit, rules, inputs) for limit in limits]
    if rules.limit and len(rules.limit.clauses) == len(limits) and all(each is False for each in entered):
        raise UsageError(f"no input of this run is in the range of its limit, {rules.limit.description}")
