"""Finds where an untraced reference may have a feature so narrow that a fit's samples would miss it.

Such a feature needs a comparison, a rounding to a whole number, or an intermediate value that passes through zero. So
the reference is watched as it runs. Where two inputs take different paths through it, bisection finds the branch point:
the neighbours between which the path changes. The fit is then checked there too.
"""

import math
import sys
from collections.abc import Iterator
from functools import lru_cache
from itertools import islice, pairwise
from types import FrameType
from typing import Any

import mpmath

from ulpcheck.functions.output import RealOutput
from ulpcheck.judge.by_mpmath import approximate
from ulpcheck.numbers.formats import FloatFormat

_PARTS = 4  # A span is cut into at least this many parts, and the paths at their ends are compared.
_ORDINARY_PARTS = 32  # Of a binade within 2^8 of 1, where most features are.
_MOST_BRANCH_POINTS = 16  # In one part. If so many leave the fit unharmed, they come from a series' length or noise.


def _package(frame: FrameType) -> str:
    return str(frame.f_globals.get("__name__")).partition(".")[0]


def _is_part_of_formula(frame: FrameType) -> bool:
    """The user's own code is, and so are the two functions of mpmath that take a centre and a width."""
    return _package(frame) not in ("mpmath", "ulpcheck") or frame.f_code.co_name in ("npdf", "ncdf")


def _sign(value: Any) -> object:
    if parts := getattr(value, "_mpf_", None):
        return parts[0] if parts[1] else parts
    return value if isinstance(value, int) else type(value)


def _order(frame: FrameType) -> object:
    """Equality is nearly always false, but which side is larger changes where it holds."""
    first, second = (frame.f_locals.get(name) for name in frame.f_code.co_varnames[:2])
    comparable = all(isinstance(each, int | float | mpmath.mpf) for each in (first, second))
    return comparable and first < second  # type: ignore[operator]


def execution_path(function: RealOutput, x: float) -> list[object]:
    """For each step of the reference that mpmath carried out: its place in the code, and its result's sign or value."""
    steps: list[object] = []

    def watch(frame: FrameType, event: str, result: Any) -> None:
        if event != "return" or not (caller := frame.f_back):
            return
        name = frame.f_code.co_name
        if name == "mpf_round_int":  # Under floor, ceil, nint and frac.
            steps.append(result)
        elif _package(frame) == "mpmath" and _is_part_of_formula(caller):
            steps.append((caller.f_lasti, _sign(result), name in ("__eq__", "__ne__") and _order(frame)))

    before = sys.getprofile()
    sys.setprofile(watch)
    try:
        approximate(function, [x], 96 + 3 * abs(math.frexp(x)[1]))
    finally:
        # A profiler written in C cannot be put back through this call.
        sys.setprofile(before if callable(before) else None)
    return steps


class BranchPoints:
    def __init__(self, function: RealOutput, format: FloatFormat) -> None:
        self._format = format
        self._path_at = lru_cache(1 << 12)(lambda pattern: execution_path(function, format.decode(pattern)))

    def _between(self, low: int, high: int) -> Iterator[int]:
        if self._path_at(low) == self._path_at(high):
            return
        if high - low == 1:
            yield high
        else:
            yield from self._between(low, (low + high) // 2)
            yield from self._between((low + high) // 2, high)

    def beside(self, first: int, last: int) -> list[int]:
        """The patterns from `first` to `last` that lie beside a branch point."""
        bits, ordinary = self._format.mantissa_bits, abs(math.frexp(self._format.decode(first))[1]) <= 8
        parts = max(_ORDINARY_PARTS * (last + 1 - first) * ordinary >> bits, _PARTS)
        ends = (first + (last - first) * part // parts for part in range(parts + 1))
        found = (point for pair in pairwise(ends) for point in islice(self._between(*pair), _MOST_BRANCH_POINTS))
        # A feature may be flat at its very centre, so inputs farther off are checked too.
        offsets = (-1, 0, *(side << bits * sixths // 6 for side in (-1, 1) for sixths in range(1, 5)))
        return sorted({point + offset for point in found for offset in offsets if first <= point + offset <= last})
