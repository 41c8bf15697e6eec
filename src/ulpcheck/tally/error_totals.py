"""The sums and the extremes of the signed error. The sums are integers, so they merge exactly in any order."""

import math
from collections.abc import Iterable
from dataclasses import asdict, dataclass, field
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from ulpcheck.judge.signed_error import MEASURES
from ulpcheck.records.result import SignedCase, from_plain
from ulpcheck.scoring.lanes import Indices, Summary
from ulpcheck.scoring.signed_errors import RESCALING
from ulpcheck.scoring.summary import COLUMN
from ulpcheck.tally.bars import Rank
from ulpcheck.tally.keyed_totals import KeyedTotals
from ulpcheck.tally.profile_cells import CELL_JOINS

# The largest errors in the run's measure: of all results, and of those for which a specification promises anything.
LISTED = OF_ALL, IN_DOMAIN = "size", "size in domain"
_LISTED_CASES = 10
REGION_PEAKS = (np.maximum,)
FRACTION_BITS = 1074 + 2 * RESCALING  # Of a sum. Every column that goes into one is then a whole number.
_HEADROOM = 32  # A segment's sum may be nearly 2^1024, so a batch's is taken this many bits lower if it overflows.
_SOURCES = {"sum": ("sum", 0), "outward": ("outward", 0), "squares": ("squares", 0)}
_SOURCES |= {"vast squares": ("squares", 2 * RESCALING), "tiny squares": ("squares", -2 * RESCALING)}
# Each column of a summary, with the sum that it goes into and the power of two that it is short of.
_SUMMED = [
    (COLUMN[f"{column} {measure}"], f"{name} {measure}", exponent)
    for column, (name, exponent) in _SOURCES.items()
    for measure in MEASURES
]
_SUMMED_COLUMNS = [column for column, _, _ in _SUMMED]


class Extreme(NamedTuple):
    rank: Rank
    case: SignedCase

    @property
    def precedence(self) -> tuple[Rank, bool, str, str]:
        """As in `Ranking.leaders`."""
        return self.rank, self.case.batch is not None, self.case.output, str(self.case.input)


def kept(name: str) -> int:
    return _LISTED_CASES if name in LISTED else 1


def leaders(name: str, extremes: Iterable[Extreme]) -> list[Extreme]:
    """The worst few, each input once."""
    by_input: dict[str, Extreme] = {}
    for extreme in sorted(extremes, key=lambda each: each.precedence):
        by_input.setdefault(str(extreme.case.input), extreme)
    return list(by_input.values())[: kept(name)]


@dataclass
class ErrorTotals:
    sums: dict[str, int] = field(default_factory=dict)  # "sum", "outward" and "squares", as in "sum ulp".
    # "low" and "high" likewise, "largest" in ULPs, and the two of `LISTED`. The worst of each comes first.
    extremes: dict[str, list[Extreme]] = field(default_factory=dict)
    cells: KeyedTotals = field(default_factory=partial(KeyedTotals, CELL_JOINS))  # Of the profile.
    regions: KeyedTotals = field(default_factory=partial(KeyedTotals, REGION_PEAKS))  # See `region_errors`.

    @staticmethod
    def of(summary: Summary, tasks: Indices, extremes: dict[str, list[Extreme]]) -> "ErrorTotals":
        """For a batch. `tasks` has the first line of each, whose sums are rounded as they would be alone."""
        sums: dict[str, int] = {}
        with np.errstate(over="ignore", invalid="ignore"):
            totals = np.add.reduceat(terms := summary.T[_SUMMED_COLUMNS], tasks, axis=1)
        for line, task in zip(*(each.tolist() for each in totals.nonzero()), strict=True):
            _, name, exponent = _SUMMED[line]
            if not math.isfinite(total := totals.item(line, task)):
                lowered = np.add.reduceat(np.ldexp(terms[line], -_HEADROOM), tasks)
                total, exponent = lowered.item(task), exponent + _HEADROOM
            numerator, denominator = total.as_integer_ratio()
            sums[name] = sums.get(name, 0) + (numerator << FRACTION_BITS + exponent + 1 - denominator.bit_length())
        return ErrorTotals(sums, extremes)

    def add(self, other: "ErrorTotals") -> None:
        for name, total in other.sums.items():
            self.sums[name] = self.sums.get(name, 0) + total
        for name, extremes in other.extremes.items():
            self.extremes[name] = leaders(name, self.extremes.get(name, []) + extremes)
        self.cells.add(other.cells)
        self.regions.add(other.regions)

    def bars(self) -> dict[str, Rank]:
        return {name: own[-1].rank for name, own in self.extremes.items() if len(own) == kept(name)}

    def to_dict(self) -> dict[str, Any]:
        return {
            "sums": {name: hex(total) for name, total in sorted(self.sums.items()) if total},
            "extremes": {
                name: [[rank[0] + 0, list(rank[1]), asdict(case)] for rank, case in own]
                for name, own in sorted(self.extremes.items())
            },
            "cells": self.cells.to_text(),
            "regions": self.regions.to_text(),
        }

    @staticmethod
    def from_dict(data: dict[str, Any]) -> "ErrorTotals":
        extremes = {
            name: [Extreme((score, tuple(patterns)), from_plain(case, SignedCase)) for score, patterns, case in own]
            for name, own in data["extremes"].items()
        }
        sums = {name: int(total, 16) for name, total in data["sums"].items()}
        cells, regions = map(KeyedTotals.from_text, (CELL_JOINS, REGION_PEAKS), (data["cells"], data["regions"]))
        return ErrorTotals(sums, extremes, cells, regions)
