"""The contract between a screen, which says where a function's value lies, and the kernel that scores against it."""

import math
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from ulpcheck.kernels.columns import edges_of
from ulpcheck.kernels.graph import Value
from ulpcheck.kernels.program import Program
from ulpcheck.numbers.arrays import Bits, Columns
from ulpcheck.records.caveat import Caveat

# Of a value that is past the error cap, or under every subnormal, only the sign counts.
VAST_EXPONENT, VANISHING_EXPONENT = 2200, -1300
LARGEST_SHIFT = 2400  # Of an enclosure. It is beyond both.
# For an evaluator's `registers`. With one vector of f64 lanes, balls compile four times as fast as with four, and spill
# so much less that they run faster too.
BALL_REGISTERS = 0.5

GAP = 2.0**-39  # A bound that says only "on this side" stops less than this part of itself short of the anchor.


class Enclosure(NamedTuple):
    """The exact value is within `bound` of anchor + residual, all three times 2^shift. All are f64 lanes.

    The anchor alone carries a NaN, an exact infinity or the sign of an exact zero. A bound of 0 means that the sum is
    exact; any other must be at least 2^-50 |residual|, which pays for the scorer's own roundings. An infinite
    one says nothing.
    """

    anchor: Value
    residual: Value
    bound: Value
    shift: Value | None = None  # An integer.


NO_ENCLOSURE = (1.0, 0.0, math.inf, 0.0)  # The fields of one that says nothing.


class TrivialResult(NamedTuple):
    """A float32 that the value is within 2^-45 of, or rounds to by overflow or underflow. All are uniform f64 lanes."""

    usable: Value  # 0 or 1.
    factor: Value  # If not 0, the trivial result is x / factor, and this is a power of two of at least 1.
    constant: Value  # The trivial result if `factor` is 0.
    side: Value  # 0 if the exact value equals the trivial result.
    largest: Value  # A bound on their distance: as a share of the trivial result, unless that is 0.


@dataclass(frozen=True)
class Estimate:
    """An evaluator's answer: one float64 within `bound` of the exact value, and a way to do better where that fails."""

    value: Value | None  # None: go straight to `refine`, as a float64 result always must.
    bound: Value | None  # None: `value` is exact. Unless 0, it has 2^-54 |value| to spare for the scorer's roundings.
    refine: Callable[[], Enclosure] | None = None  # None: there is nothing better than the value and its bound.
    may_be_exact: bool = False  # Whether the bound is 0 in some lanes.
    # The exact value lies beside an anchor, and may be between the interval and that anchor; see `float32.evaluators`.
    # That is taken to be so in just the lanes whose bound is from 2^-48 to 2^-45 of the value.
    one_sided: bool = False
    trivial_result: TrivialResult | None = None
    tight: bool = False  # The bound is everywhere under 2^-47 of the value, so no lane need check that.
    # For the signed error, where `one_sided`: the anchor itself, and a bound that is as small as the residual.
    unnudged: tuple[Value, Value] | None = None

    @property
    def whole_bound(self) -> Value | None:
        """One that takes in the gap beside an anchor."""
        return self.bound * 1.125 if self.one_sided and self.bound is not None else self.bound

    def enclosure(self) -> Enclosure | None:
        """None if nothing is known, and the judge must decide."""
        if self.refine:
            return self.refine()
        if self.value is None:
            return None
        zero = self.value.type(0.0)
        return Enclosure(self.value, zero, zero if self.bound is None else self.bound)


class Evaluator(Hashable, Protocol):
    """One way to compute a function in a kernel. It is hashable, since each is compiled once."""

    def estimate(self, program: Program, arguments: Sequence[Value]) -> Estimate:
        """`arguments` are f64 lanes. What varies from part to part comes from `program.row`."""


def registers_for(evaluator: Evaluator, usual: float) -> float:
    """How many vectors of 32-bit lanes a step of its kernel should work on."""
    return min(getattr(evaluator, "registers", usual), usual)


class Partition(NamedTuple):
    """A batch cut into consecutive parts, each with an evaluator and a row of constants."""

    starts: NDArray[np.int64]  # Strictly ascending, from 0.
    evaluators: Sequence[Evaluator]
    evaluator_of: NDArray[np.int64]  # For each part, an index into `evaluators`.
    rows: NDArray[np.float64]  # One for each part. A screen's rows always have the same width.

    @staticmethod
    def end_to_end(partitions: Sequence["Partition"], lengths: Sequence[int]) -> "Partition":
        """Of batches of these lengths. They must list the same evaluators."""
        starts, (evaluators, *_), evaluator_of, rows = zip(*partitions, strict=True)
        moved = list(map(np.add, starts, edges_of(lengths)))
        return Partition(np.concatenate(moved), evaluators, np.concatenate(evaluator_of), np.concatenate(rows))


class SortedInputs(Protocol):
    """A batch as a screen sees it. Inputs of one argument ascend by bit pattern."""

    @property
    def parts(self) -> "Sequence[SortedInputs]":
        """The batches that it was joined from, if any."""

    def __len__(self) -> int: ...

    def columns(self) -> Columns: ...

    def positions(self, patterns: Bits) -> NDArray[np.int64]:
        """For one argument: how many inputs lie below each pattern."""


class Screen(Protocol):
    """Says which evaluator, with which constants, encloses the function at each input of a batch."""

    @property
    def caveats(self) -> set[Caveat]:
        """Of the partitions that it has given."""

    def partition(self, inputs: SortedInputs) -> Partition: ...

    def gives_up(self, arguments: Columns) -> NDArray[np.bool_]:
        """A cheap guess at which of these inputs lie in ranges that are left wholly to the judge."""


@dataclass(frozen=True)
class JudgeOnly:
    """Leaves every input to the judge."""

    def estimate(self, program: Program, arguments: Sequence[Value]) -> Estimate:
        return Estimate(None, None)


class Fallback(NamedTuple):
    """What takes over where a table has no piece."""

    evaluator: Evaluator = JudgeOnly()
    reaches_all: bool = False  # Whether it leaves the judge only a few inputs, whatever their size.


@dataclass(frozen=True)
class SingleEvaluator:
    """A screen that treats all inputs alike."""

    evaluator: Evaluator
    caveats: set[Caveat] = field(default_factory=set)

    def partition(self, inputs: SortedInputs) -> Partition:
        first = np.zeros(1, np.int64)
        return Partition(first, [self.evaluator], first, np.zeros((1, 1)))

    def gives_up(self, arguments: Columns) -> NDArray[np.bool_]:
        return np.full(len(arguments[0]), self.evaluator == JudgeOnly())
