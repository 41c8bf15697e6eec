"""A batch with its results, on the host or a GPU, and its layout in segments: runs of lanes that share a summary."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from ulpcheck.kernels.cpu.kernel import Kernel, Segments
from ulpcheck.numbers.arrays import Bits, Columns, picked
from ulpcheck.numbers.signature import Patterns
from ulpcheck.scoring.signed_errors import STORED
from ulpcheck.scoring.summary import COLUMN
from ulpcheck.scoring.summary import Summary as Summary
from ulpcheck.screens.evaluator import Evaluator, Partition

Indices = NDArray[np.int64]


class Evaluated(Protocol):
    """The arguments of a batch and its results for one output, in host or device memory."""

    segment_size: int  # A power of two.
    longest_segment: int  # For an exact output, which has no worst cases to find within a segment.

    def summarise(self, kernel: Kernel, segments: Segments, rows: NDArray[np.float64]) -> Summary:
        """Runs the kernel's program over the segments, and keeps only their totals."""

    def by_last_tier(self) -> "Evaluated":
        """The same lanes, to be summarised by the last tier alone. That is slower, but its peak errors are tight."""

    def take(self, indices: Indices) -> "Lanes":
        """These lanes, on the host."""


WITH_ERRORS, WITH_CLAIMS = 2, 3  # Settings of a scoring program's `detail`.
# The arrays that a scoring program needs even when it stores nothing.
NO_DETAIL: dict[str, NDArray[Any]] = dict.fromkeys(("detail", "error_code", "flags"), np.zeros(1, np.uint32))
NO_DETAIL |= dict.fromkeys(STORED, np.zeros(1))


@dataclass(frozen=True)
class Lanes:
    """Arguments and results on the host, each with the previous lane's for the monotonicity check.

    A lane with no predecessor has itself for one.
    """

    arguments: Columns
    results: Bits
    previous_x: Bits
    previous_r: Bits
    last_tier_only: bool = False
    all_results: Columns = ()  # Of every output of the function. See `Rules.needs_other_results`.
    given: Mapping[str, NDArray[np.float64]] = field(default_factory=dict)  # Stored enclosures, by array.
    segment_size, longest_segment = 1 << 13, 1 << 17

    @staticmethod
    def unordered(arguments: Columns, results: Bits, all_results: Columns = ()) -> "Lanes":
        return Lanes(arguments, results, arguments[0], results, all_results=all_results)

    def __len__(self) -> int:
        return len(self.previous_x)

    @property
    def result_columns(self) -> Columns:
        """Those that a finding keeps."""
        return (self.results,)

    def arrays(self) -> dict[str, Any]:
        named = {**self.given, **{f"x{place}": column for place, column in enumerate(self.arguments)}}
        return named | {"r0": self.results, "previous x": self.previous_x, "previous r": self.previous_r}

    def summarise(self, kernel: Kernel, segments: Segments, rows: NDArray[np.float64]) -> Summary:
        summary = np.empty((len(segments), len(COLUMN)))
        detail = NO_DETAIL
        if self.last_tier_only:
            unread = np.empty(len(self), np.uint32)
            detail = detail | {"detail": np.ones(1, np.uint32), "error_code": unread, "flags": unread}
        kernel.run(segments, self.arrays() | detail | {"rows": rows, "summary": summary})
        return summary

    def by_last_tier(self) -> "Lanes":
        return replace(self, last_tier_only=True)

    def take(self, indices: Indices | slice) -> "Lanes":
        picks = self.results[indices], self.previous_x[indices], self.previous_r[indices]
        given = {name: column[indices] for name, column in self.given.items()}
        return type(self)(picked(self.arguments, indices), *picks, False, picked(self.all_results, indices), given)

    def case(self, lane: int) -> tuple[Patterns, int]:
        return tuple(int(column[lane]) for column in self.arguments), int(self.results[lane])


class WithAllResults:
    """One output of a batch, whose `take` also fetches the results of all the outputs."""

    def __init__(self, own: Evaluated, outputs: Sequence[Evaluated]) -> None:
        self._own, self._outputs = own, outputs
        self.segment_size, self.longest_segment = own.segment_size, own.longest_segment

    def summarise(self, kernel: Kernel, segments: Segments, rows: NDArray[np.float64]) -> Summary:
        return self._own.summarise(kernel, segments, rows)

    def by_last_tier(self) -> "WithAllResults":
        return WithAllResults(self._own.by_last_tier(), self._outputs)

    def take(self, indices: Indices) -> Lanes:
        return replace(self._own.take(indices), all_results=tuple(each.take(indices).results for each in self._outputs))


@dataclass(frozen=True)
class Layout:
    """Segments, each within one part of a partition."""

    segments: Segments
    partition: Partition

    @staticmethod
    def of(partition: Partition, length: int, cuts: Sequence[Indices]) -> "Layout":
        starts = np.concatenate([partition.starts, *cuts])
        starts.sort()
        stops = np.concatenate((starts[1:], (length,)))
        parts = partition.starts.searchsorted(starts, "right") - 1
        return Layout(np.array((starts, stops, parts)).T[starts < stops], partition)

    def by_evaluator(self) -> list[tuple[Evaluator, Indices | slice]]:
        """Each evaluator in use, with its segments."""
        kinds = self.partition.evaluator_of[self.segments[:, 2]]
        used = np.flatnonzero(np.bincount(kinds)).tolist()
        if len(used) == 1:
            return [(self.partition.evaluators[used[0]], slice(None))]
        return [(self.partition.evaluators[kind], np.flatnonzero(kinds == kind)) for kind in used]

    def recut(self, chosen: Indices, size: int, offset: int = 0) -> tuple["Layout", Indices]:
        """The chosen segments, cut again wherever a position plus `offset` is a multiple of `size`.

        Also gives the first piece of each.
        """
        starts, stops, parts = self.segments[chosen].T
        counts = (stops + (offset - 1)) // size - (starts + offset) // size + 1
        owners, firsts = np.repeat(np.arange(len(chosen)), counts), np.cumsum(counts) - counts
        edges = (np.arange(len(owners)) + ((starts + offset) // size - firsts)[owners]) * size - offset
        pieces = np.maximum(edges, starts[owners]), np.minimum(edges + size, stops[owners]), parts[owners]
        return Layout(np.stack(pieces, axis=1), self.partition), firsts

    def packed(self, chosen: Indices) -> tuple["Layout", Indices]:
        """The chosen segments laid end to end, and the lanes that they came from."""
        starts, stops, parts = self.segments[chosen].T
        ends = np.cumsum(stops - starts)
        origins = np.arange(ends[-1]) + np.repeat(stops - ends, stops - starts)
        return Layout(np.stack([ends - (stops - starts), ends, parts], axis=1), self.partition), origins
