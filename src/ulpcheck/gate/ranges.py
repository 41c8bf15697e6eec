"""Which inputs a range holds. Ranges are compared by value, since one value has many spellings."""

from collections.abc import Sequence
from itertools import zip_longest

from ulpcheck.inputs.extent import extent_of, within
from ulpcheck.numbers.arrays import Columns, columns_of, picked
from ulpcheck.numbers.formats import Format
from ulpcheck.numbers.signature import Signature


class ArgumentRanges:
    """An interval for each argument. An argument that has none, or an empty one, may take any pattern."""

    def __init__(self, formats: Sequence[Format], intervals: Sequence[Sequence[str]], skip: Sequence[str] = ()) -> None:
        self._formats = formats
        self._extents = [
            extent_of(format, (ends[0], ends[-1]) if ends else None).without(skip)
            for format, ends in zip_longest(formats, intervals[: len(formats)])
        ]

    def inside(self, inputs: Columns) -> Columns:
        return picked(inputs, within(self._extents, inputs))

    def holds(self, case: Sequence[str]) -> bool:
        """`case` has the spelling of each argument."""
        return len(self.inside(columns_of([Signature(tuple(self._formats), ()).parse(case)], self._formats))[0]) > 0

    def contains(self, other: "ArgumentRanges") -> bool:
        return all(
            any(start <= first and last <= end for start, end in outer.runs)
            for outer, inner in zip(self._extents, other._extents, strict=True)
            for first, last in inner.runs
        )
