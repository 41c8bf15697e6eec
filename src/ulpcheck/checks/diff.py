"""Where two targets differ in bits."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ulpcheck.checks.choose_inputs import choose_inputs
from ulpcheck.checks.options import Options
from ulpcheck.checks.plan import special_cases_of
from ulpcheck.checks.sweep.run import Progress
from ulpcheck.inputs.base import InputSet
from ulpcheck.inputs.batch import Batch
from ulpcheck.judge.cases import spell_input
from ulpcheck.judge.rules import Rules
from ulpcheck.numbers.arrays import Bits, columns_of, picked
from ulpcheck.numbers.formats import FloatFormat, Format
from ulpcheck.records.result import Input
from ulpcheck.support.errors import UsageError
from ulpcheck.tally.figures import INTERVALS
from ulpcheck.tally.finding_intervals import FIRST, LAST, RESULTS, Cells, least_shift, rows_of_lanes
from ulpcheck.targets.base import Target
from ulpcheck.workers.caller import Callers
from ulpcheck.workers.last_call import LastCall
from ulpcheck.workers.pool import local_executor

_STEP_EDGES = (0, 1, 2, 4, 16, 256, 65536)
_STEP_KINDS = (
    "the sign of zero", "1 step", "2 steps", "3 to 4 steps", "5 to 16 steps", "17 to 256 steps", "257 to 65,536 steps",
    "more than 65,536 steps",
)  # fmt: skip
_OTHER_KINDS = ("NaN and a number", "different NaNs", "the exponent")


@dataclass
class Example:
    input: Input
    left: str
    right: str


@dataclass
class Difference:
    left: str
    right: str
    format: str
    result_format: str
    exhaustive: bool
    inputs: int
    differing: int
    by_kind: dict[str, int]
    max_steps: int | None  # None if no two numbers differ.
    largest: Example | None
    intervals: list[list[Input]]
    examples: list[Example]  # The first input of each interval.
    notes: list[str] = field(default_factory=list)


@dataclass
class _Part:
    inputs: int = 0
    kinds: Counter[str] = field(default_factory=Counter)
    cells: Cells | None = None
    largest: list[tuple[int, tuple[int, ...], int, int]] = field(default_factory=list)  # -steps, input, left, right.

    def add(self, other: "_Part") -> None:
        self.inputs += other.inputs
        self.kinds += other.kinds
        self.cells = other.cells | self.cells if other.cells else self.cells
        self.largest = sorted(self.largest + other.largest)[:1]


class _Sides(Callers):
    def __init__(self, targets: Sequence[Target], inputs: InputSet, last_call: LastCall | None) -> None:
        super().__init__(targets, last_call)
        self.inputs, self.seen = inputs, _Part()


def _steps(left: Bits, right: Bits, format: Format) -> tuple[NDArray[np.uint64], Any]:
    """How many steps apart two results are, and how many of the two are NaN."""
    if not isinstance(format, FloatFormat):
        signed = f"i{left.itemsize}"
        return np.abs(left.view(signed).astype(np.int64) - right.view(signed)).astype(np.uint64), np.zeros(
            len(left), int
        )
    one, other = ((bits & format.magnitude_mask).astype(np.uint64) for bits in (left, right))
    steps = np.where(
        (left ^ right) & format.sign_bit != 0, one + other, np.maximum(one, other) - np.minimum(one, other)
    )
    last_number = format.max_bits + format.has_infinity
    return steps, (one > last_number).astype(np.int8) + (other > last_number)


def _compare(sides: _Sides, batch: Batch) -> _Part:
    left, right = (caller.evaluate_on_host(batch, with_predecessor=False) for caller in sides.callers)
    lanes = np.flatnonzero(
        np.logical_or.reduce([one != other for one, other in zip(left.results, right.results, strict=True)])
    )
    if not len(lanes):
        return _Part(len(batch))
    target = sides.callers[0].target
    arguments, results = picked(left.arguments, lanes), (left.results[0][lanes], right.results[0][lanes])
    steps, nans = _steps(*results, target.results[0])
    kinds = np.where(nans > 0, len(_STEP_KINDS) - 1 + nans, np.searchsorted(np.array(_STEP_EDGES, np.uint64), steps))
    kinds[results[0] == results[1]] = len(_STEP_KINDS) + 2
    counts = Counter(dict(zip(_STEP_KINDS + _OTHER_KINDS, np.bincount(kinds).tolist(), strict=False)))
    width, shift = target.arguments[0].width, least_shift(len(lanes), [sides.seen.cells])
    part = _Part(len(batch), counts, Cells.of(width, shift, rows_of_lanes(arguments, results, shift, width)))
    steps[nans > 0] = 0
    if steps[widest := int(steps.argmax())]:
        case = tuple(int(column[widest]) for column in arguments)
        part.largest = [(-int(steps[widest]), case, int(results[0][widest]), int(results[1][widest]))]
    return part


def _compare_task(sides: _Sides, task: int) -> _Part:
    total = _Part()
    for batch in sides.inputs.batches(task):
        total.add(_compare(sides, batch))
    sides.seen.add(total)
    return total


def _inputs(left: Target, options: Options) -> InputSet:
    """The function is wanted only for its hard inputs, so any will do for a target that has none."""
    fallback = "div" if len(left.arguments) == 2 else "cast" if isinstance(left.arguments[0], FloatFormat) else "ctz"
    rules = Rules(options.function or left.function or fallback, left.arguments, left.results)
    return choose_inputs(options, rules, columns_of(list(special_cases_of(left, rules)), left.arguments))


def difference(left: Target, right: Target, options: Options, progress: Progress) -> Difference:
    if (left.arguments, left.results) != (right.arguments, right.results):
        raise UsageError(
            f"{left.name} is {left.signature} and {right.name} is {right.signature}: their bits cannot be compared"
        )
    inputs, total = _inputs(left, options), _Part()
    setup = partial(_Sides, [left, right], inputs)
    with local_executor(setup, [left, right], inputs.size, options.jobs, options.timeout) as executor:
        for _, part in executor.map(_compare_task, range(inputs.task_count)):
            total.add(part)
            progress(total.inputs, inputs.size)

    def spell(words: Sequence[int]) -> Input:
        return spell_input(left.arguments, words[-len(left.arguments) :])

    def example(words: Sequence[int], *results: int) -> Example:
        return Example(spell(words), *map(left.results[0].hex, results))

    rows = [total.cells.rows[[first, last]] for first, last in total.cells.intervals(INTERVALS)] if total.cells else []
    return Difference(
        left=left.name,
        right=right.name,
        format=left.arguments[0].name,
        result_format=left.results[0].name,
        exhaustive=inputs.kind == "exhaustive",
        inputs=total.inputs,
        differing=total.kinds.total(),
        by_kind={kind: total.kinds[kind] for kind in _STEP_KINDS + _OTHER_KINDS if total.kinds[kind]},
        max_steps=-total.largest[0][0] if total.largest else None,
        largest=example(*total.largest[0][1:]) if total.largest else None,
        intervals=[[spell(first[FIRST].tolist()), spell(last[LAST].tolist())] for first, last in rows],
        examples=[example(first[FIRST].tolist(), *first[RESULTS].tolist()) for first, _ in rows],
        notes=list(inputs.notes),
    )
