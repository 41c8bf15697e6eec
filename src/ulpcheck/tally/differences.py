"""Where two targets have been seen to differ in bits. Merging is associative and commutative."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ulpcheck.numbers.arrays import Bits, Columns, are_nan, picked
from ulpcheck.numbers.formats import FloatFormat, Format
from ulpcheck.numbers.signature import Patterns, Signature
from ulpcheck.records.difference import Difference, Example
from ulpcheck.tally.finding_intervals import Cells, argument_width, least_shift, rows_of_lanes
from ulpcheck.tally.loaded_code import LoadedCode

_STEP_EDGES = np.array((0, 1, 2, 4, 16, 256, 65536), np.uint64)
_KINDS = (
    "the sign of zero", "1 step", "2 steps", "3 to 4 steps", "5 to 16 steps", "17 to 256 steps", "257 to 65,536 steps",
    "more than 65,536 steps", "NaN and a number", "different NaNs",
)  # fmt: skip


def _steps(left: Bits, right: Bits, format: Format) -> NDArray[np.uint64]:
    """How many representable values apart two results are."""
    if not isinstance(format, FloatFormat):
        signed = f"i{left.itemsize}"
        steps: NDArray[np.uint64] = np.abs(left.view(signed).astype(np.int64) - right.view(signed)).astype(np.uint64)
        return steps
    one, other = ((bits & format.magnitude_mask).astype(np.uint64) for bits in (left, right))
    return np.where((left ^ right) & format.sign_bit != 0, one + other, np.maximum(one, other) - np.minimum(one, other))


@dataclass
class Differences:
    inputs: int = 0
    kinds: Counter[str] = field(default_factory=Counter)
    cells: Cells | None = None
    largest: list[tuple[int, Patterns, int, int]] = field(default_factory=list)  # -steps, input, left, right.
    code: LoadedCode = field(default_factory=LoadedCode)

    @staticmethod
    def between(
        signature: Signature,
        names: Sequence[str],
        arguments: Columns,
        left: Columns,
        right: Columns,
        seen: Cells | None,
    ) -> "Differences":
        """An input is classed by the result that is farthest apart, of those in the first one's format.

        If only another kind of result differs, such as frexp's exponent, it is classed under that result's name.
        """
        lanes = np.flatnonzero(np.logical_or.reduce([one != other for one, other in zip(left, right, strict=True)]))
        found = Differences(len(arguments[0]))
        if not len(lanes):
            return found
        arguments, left, right = (picked(columns, lanes) for columns in (arguments, left, right))
        format, shown = signature.results[0], (left[0], right[0])
        kinds, steps = np.full(len(lanes), -1), np.zeros(len(lanes), np.uint64)
        for one, other in (pair for own, *pair in zip(signature.results, left, right, strict=True) if own == format):
            nans = are_nan(one, format).astype(np.int8) + are_nan(other, format)
            own_steps = np.where(nans > 0, 0, _steps(one, other, format))
            own_kinds = np.where(nans > 0, len(_STEP_EDGES) + nans, _STEP_EDGES.searchsorted(own_steps))
            farther = (one != other) & ((own_kinds > kinds) | ((own_kinds == kinds) & (own_steps > steps)))
            kinds, steps = np.where(farther, own_kinds, kinds), np.where(farther, own_steps, steps)
            shown = np.where(farther, one, shown[0]), np.where(farther, other, shown[1])
        for place in range(1, len(names)):
            kinds[(kinds < 0) & (left[place] != right[place])] = len(_KINDS) + place
        labels = (*_KINDS, *(f"the {name}" for name in names))
        found.kinds += Counter(dict(zip(labels, np.bincount(kinds).tolist(), strict=False)))
        width, shift = argument_width(signature.arguments), least_shift(len(lanes), [seen])
        found.cells = Cells.of(width, shift, rows_of_lanes(arguments, shown, shift, width))
        if steps[widest := int(steps.argmax())]:
            case = tuple(int(column[widest]) for column in arguments)
            found.largest = [(-int(steps[widest]), case, int(shown[0][widest]), int(shown[1][widest]))]
        return found

    def add(self, other: "Differences") -> None:
        self.inputs += other.inputs
        self.kinds += other.kinds
        self.cells = other.cells | self.cells if other.cells else self.cells
        self.largest = sorted(self.largest + other.largest)[:1]
        self.code.add(other.code)

    def fill_in(self, record: Difference, signature: Signature) -> None:
        def example(patterns: Patterns, *results: int) -> Example:
            return Example(signature.spell(patterns), *map(signature.results[0].hex, results))

        record.inputs, record.differing = self.inputs, self.kinds.total()
        record.by_kind = {kind: self.kinds[kind] for kind in (*_KINDS, *sorted(self.kinds)) if self.kinds[kind]}
        record.max_steps = -self.largest[0][0] if self.largest else None
        record.largest = example(*self.largest[0][1:]) if self.largest else None
        record.intervals, record.examples = [], []
        for first, last in cells.intervals() if (cells := self.cells) else ():
            assert cells
            ends = cells.first(first, signature.arity), cells.last(last, signature.arity)
            record.intervals.append(list(map(signature.spell, ends)))
            record.examples.append(example(ends[0], *cells.results(first)))

    def to_dict(self) -> dict[str, Any]:
        # As text, since tools that rewrite JSON round integers beyond 2^53.
        largest = [" ".join(map(str, (steps, left, right, *case))) for steps, case, left, right in self.largest]
        own = {"inputs": self.inputs, "kinds": dict(self.kinds), "cells": self.cells and self.cells.to_dict()}
        return own | {"largest": largest} | asdict(self.code)

    @staticmethod
    def from_dict(data: dict[str, Any]) -> "Differences":
        rows = (map(int, text.split()) for text in data["largest"])
        largest = [(steps, tuple(case), left, right) for steps, left, right, *case in rows]
        cells = Cells.from_dict(data["cells"]) if data["cells"] else None
        return Differences(data["inputs"], Counter(data["kinds"]), cells, largest, LoadedCode.from_dict(data))
