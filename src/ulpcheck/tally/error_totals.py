"""The sums and the extremes of the signed error. The sums are integers, so they merge exactly in any order."""

import math
from dataclasses import asdict, dataclass, field
from typing import Any, NamedTuple

import numpy as np

from ulpcheck.judge.signed_error import MEASURES
from ulpcheck.records.result import SignedCase, from_plain
from ulpcheck.scoring.lanes import Summary
from ulpcheck.scoring.signed_errors import RESCALING
from ulpcheck.scoring.summary import COLUMN
from ulpcheck.tally.bars import Rank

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


class Extreme(NamedTuple):
    rank: Rank
    case: SignedCase

    @property
    def precedence(self) -> tuple[Rank, bool, str]:
        """As in `Ranking.leaders`."""
        return self.rank, self.case.batch is not None, self.case.output


@dataclass
class ErrorTotals:
    sums: dict[str, int] = field(default_factory=dict)  # "sum", "outward" and "squares", as in "sum ulp".
    extremes: dict[str, Extreme] = field(default_factory=dict)  # "low" and "high" likewise, and "largest" in ULPs.

    @staticmethod
    def of(summary: Summary, totals: list[float], extremes: dict[str, Extreme]) -> "ErrorTotals":
        """For a batch. `totals` has the sum of each column."""
        sums: dict[str, int] = {}
        for column, name, exponent in _SUMMED:
            if not math.isfinite(total := totals[column]):
                total, exponent = float(np.ldexp(summary[:, column], -_HEADROOM).sum()), exponent + _HEADROOM
            if total:
                numerator, denominator = total.as_integer_ratio()
                sums[name] = sums.get(name, 0) + (numerator << FRACTION_BITS + exponent + 1 - denominator.bit_length())
        return ErrorTotals(sums, extremes)

    def add(self, other: "ErrorTotals") -> None:
        for name, total in other.sums.items():
            self.sums[name] = self.sums.get(name, 0) + total
        for name, extreme in other.extremes.items():
            if name not in self.extremes or extreme.precedence < self.extremes[name].precedence:
                self.extremes[name] = extreme

    def to_dict(self) -> dict[str, Any]:
        extremes = sorted(self.extremes.items())
        return {
            "sums": {name: hex(total) for name, total in sorted(self.sums.items()) if total},
            "extremes": {name: [rank[0] + 0, list(rank[1]), asdict(case)] for name, (rank, case) in extremes},
        }

    @staticmethod
    def from_dict(data: dict[str, Any]) -> "ErrorTotals":
        extremes = {
            name: Extreme((score, tuple(patterns)), from_plain(case, SignedCase))
            for name, (score, patterns, case) in data["extremes"].items()
        }
        return ErrorTotals({name: int(total, 16) for name, total in data["sums"].items()}, extremes)
