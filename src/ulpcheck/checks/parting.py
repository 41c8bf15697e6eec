"""Finds the first operation at which two device models part, on one input."""

from collections.abc import Sequence
from dataclasses import dataclass
from difflib import SequenceMatcher
from itertools import zip_longest

from ulpcheck.checks.evaluate import lone_executor
from ulpcheck.checks.explain import Explanation
from ulpcheck.checks.options import Options
from ulpcheck.emulation.operation_log import Operation
from ulpcheck.numbers.signature import Patterns
from ulpcheck.targets.base import Target
from ulpcheck.workers.caller import Callers

_LOOK_AHEAD = 1000  # Operations, past the first that differ.
Pair = tuple[Operation | None, Operation | None]


@dataclass
class Side:
    model: str
    explanation: Explanation
    operation: Operation | None = None  # At which it parts from the other. None also if it has none left by then.


@dataclass
class Parting:
    sides: list[Side]
    results_differ: bool


def _operations(state: Callers, arguments: Patterns) -> list[Operation]:
    return state.callers[0].operations(arguments)


def logged_operations(target: Target, options: Options, spellings: Sequence[str]) -> list[Operation]:
    with lone_executor(target, options) as executor:
        return executor.call(_operations, target.signature.parse(spellings))


def _task(operation: Operation) -> tuple[object, ...]:
    return operation.name.partition(".")[0], *(each.bits for each in operation.operands)


def _agree(one: Operation | None, other: Operation | None) -> bool:
    return bool(one and other and (_task(one), one.result.bits) == (_task(other), other.result.bits))


def _first_parting(left: list[Operation], right: list[Operation], results_differ: bool) -> Pair:
    """Compiler flags can give one side further steps. Those count only if no shared step explains the results."""
    pairs = list(zip_longest(left, right))
    if (first := next((at for at, pair in enumerate(pairs) if not _agree(*pair)), None)) is None:
        return None, None
    left, right = (side[first : first + _LOOK_AHEAD] for side in (left, right))
    matcher = SequenceMatcher(None, list(map(_task, left)), list(map(_task, right)), autojunk=False)
    blocks = matcher.get_matching_blocks()
    shared = ((left[one + step], right[other + step]) for one, other, size in blocks for step in range(size))
    return next((pair for pair in shared if not _agree(*pair)), pairs[first] if results_differ else (None, None))


def parting(runs: Sequence[tuple[Side, list[Operation]]]) -> Parting:
    (left, left_log), (right, right_log) = runs
    results = ([own.case.output for own in each.explanation.outputs or [each.explanation]] for each in (left, right))
    results_differ = next(results) != next(results)
    left.operation, right.operation = _first_parting(left_log, right_log, results_differ)
    return Parting([left, right], results_differ)
