"""Tallies: the counts, findings and worst cases of a run so far. Merging is associative and commutative."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np

from ulpcheck.records.caveat import EARLIER_RELEASE, Caveat
from ulpcheck.records.result import Case, from_plain
from ulpcheck.tally.bars import Rank
from ulpcheck.tally.error_totals import ErrorTotals
from ulpcheck.tally.finding_intervals import Cells
from ulpcheck.tally.keyed_totals import KeyedTotals
from ulpcheck.tally.loaded_code import LoadedCode
from ulpcheck.tally.worst_cases import LARGEST, WORST

REGION_COUNTS = ("misrounded", "wrong-class", "over-limit")
# A region's line has its inputs, those counts, and its peak error code or -1.
REGION_JOINS = (np.add, np.add, np.add, np.add, np.maximum)
EXAMPLES = 16  # Of each kind of finding, in a result.


@dataclass
class Tally:
    """What has been found for one output."""

    counts: Counter[str] = field(default_factory=Counter)  # The summary's counts, and inputs, judged and audited.
    regions: KeyedTotals = field(default_factory=partial(KeyedTotals, REGION_JOINS))
    cells: dict[str, Cells] = field(default_factory=dict)  # By kind of finding.
    worst: list[Case] = field(default_factory=list)
    largest: list[Case] = field(default_factory=list)
    examples: dict[str, list[Case]] = field(default_factory=dict)  # By kind: cases that are already judged.
    errors: ErrorTotals | None = field(default_factory=ErrorTotals)  # The first release kept none.

    def add_cells(self, kind: str, cells: Cells) -> None:
        self.cells[kind] = cells | self.cells.get(kind)

    def add(self, other: "Tally") -> None:
        self.counts.update(other.counts)
        self.regions.add(other.regions)
        for kind, cells in other.cells.items():
            self.add_cells(kind, cells)
        if other.worst:
            self.worst = WORST.leaders(self.worst + other.worst)
        if other.largest:
            self.largest = LARGEST.leaders(self.largest + other.largest)
        for kind, cases in other.examples.items():
            self.examples[kind] = self.examples.get(kind, []) + cases
        if self.errors and other.errors:
            self.errors.add(other.errors)
        else:
            self.errors = None

    def bars(self) -> dict[str, Rank]:
        """What a case must beat to change this tally; and for each kind of finding, how coarse its cells are."""
        bars: dict[str, Rank] = {kind: (-cells.shift, ()) for kind, cells in self.cells.items()}
        for ranking, leaders in ((WORST, self.worst), (LARGEST, self.largest)):
            if len(leaders) == ranking.kept:
                bars[ranking.name] = ranking.of_case(leaders[-1])
        return bars | (self.errors.bars() if self.errors else {})

    def with_mixed(self, mixed: "Tally") -> "Tally":
        """Adds the mixed-lane pass, without counting again an input that may already be in a finding."""
        unseen = {kind: cells.outside(self.cells.get(kind)) for kind, cells in mixed.cells.items()}
        whole = Tally()
        whole.add(self)
        whole.add(replace(mixed, cells={kind: cells for kind, cells in unseen.items() if len(cells.rows)}))
        for name in ("fatal-class", "fatal-sign"):
            whole.counts[name] = max(self.counts[name], mixed.counts[name])
        return whole

    @staticmethod
    def worst_of(tallies: Sequence["Tally"]) -> "Tally":
        """For the outputs of one run: each figure, and each kind of finding, from the output that is worst in it."""
        worst = Tally(regions=KeyedTotals([np.maximum] * len(REGION_JOINS)))
        for tally in tallies:
            worst.counts |= tally.counts
            for kind, cells in tally.cells.items():
                if kind not in worst.cells or cells.count > worst.cells[kind].count:
                    worst.cells[kind], worst.examples[kind] = cells, tally.examples.get(kind, [])
            worst.add(Tally(regions=tally.regions, worst=tally.worst, largest=tally.largest))
        for name, combined in (("unscored", min), ("outside", min), ("judged", sum), ("audited", sum)):
            worst.counts[name] = combined(tally.counts[name] for tally in tallies)
        return worst

    def to_dict(self) -> dict[str, Any]:
        return {
            "counts": {name: count for name, count in sorted(self.counts.items()) if count},
            "regions": self.regions.rows(),
            "cells": {kind: cells.to_dict() for kind, cells in sorted(self.cells.items())},
            "worst": list(map(asdict, self.worst)),
            "largest": list(map(asdict, self.largest)),
            "examples": {kind: list(map(asdict, cases)) for kind, cases in sorted(self.examples.items())},
            "errors": self.errors and self.errors.to_dict(),
        }

    @staticmethod
    def from_dict(data: dict[str, Any]) -> "Tally":
        errors = data.get("errors", None if data["counts"] else ErrorTotals().to_dict())
        regions = np.array(data["regions"], np.float64).reshape(-1, 1 + len(REGION_JOINS))
        return Tally(
            Counter(data["counts"]),
            KeyedTotals(REGION_JOINS, regions[:, 0].astype(np.uint64), regions[:, 1:]),
            {kind: Cells.from_dict(stored) for kind, stored in data["cells"].items()},
            from_plain(data["worst"], list[Case]),
            from_plain(data["largest"], list[Case]),
            from_plain(data["examples"], dict[str, list[Case]]),
            errors and ErrorTotals.from_dict(errors),
        )


@dataclass
class RunTally:
    """A tally for each output, and what concerns the target as a whole."""

    outputs: list[Tally]
    state_faults: set[str] = field(default_factory=set)
    code: LoadedCode = field(default_factory=LoadedCode)
    # Some faults were counted by the first release, which did not record in which output of frexp they lay.
    has_joint_faults: bool = False
    seconds: dict[str, float] = field(default_factory=dict)  # Spent in the judge or on a GPU. Not reproducible.
    caveats: set[Caveat] = field(default_factory=set)
    listed: list[tuple[Any, ...]] = field(default_factory=list)  # For --csv: a row for each result. Not stored.

    @staticmethod
    def empty(outputs: int) -> "RunTally":
        return RunTally([Tally() for _ in range(outputs)])

    @property
    def inputs(self) -> int:
        return self.outputs[0].counts["inputs"]

    @property
    def judged(self) -> int:
        return sum(tally.counts["judged"] for tally in self.outputs)

    def add(self, other: "RunTally") -> None:
        for own, theirs in zip(self.outputs, other.outputs, strict=True):
            own.add(theirs)
        self.state_faults |= other.state_faults
        self.caveats |= other.caveats
        self.listed += other.listed
        self.code.add(other.code)
        self.has_joint_faults |= other.has_joint_faults
        for activity, seconds in other.seconds.items():
            self.seconds[activity] = self.seconds.get(activity, 0.0) + seconds

    def with_mixed(self, mixed: "RunTally") -> "RunTally":
        whole = RunTally.empty(len(self.outputs))
        whole.add(self)
        whole.add(replace(mixed, outputs=RunTally.empty(len(self.outputs)).outputs))
        return replace(whole, outputs=list(map(Tally.with_mixed, self.outputs, mixed.outputs)))

    def to_dict(self) -> dict[str, Any]:
        first, *others = (tally.to_dict() for tally in self.outputs)
        own = {"other outputs": others, "state_faults": sorted(self.state_faults), "joint": self.has_joint_faults}
        return first | own | asdict(self.code) | {"caveats": list(map(list, sorted(self.caveats)))}

    @staticmethod
    def from_dict(data: dict[str, Any], outputs: int) -> "RunTally":
        tallies = [Tally.from_dict(each) for each in (data, *data.get("other outputs", ()))]
        joint = len(tallies) < outputs
        if joint:  # The first release kept one tally for both results of frexp, so it is counted against each.
            tallies = [Tally.from_dict(data) for _ in range(outputs)]
            for place, tally in enumerate(tallies):
                tally.cells = {kind: cells.with_result(place) for kind, cells in tally.cells.items()}
                tally.examples = {} if place else tally.examples
        has_joint_faults = data.get("joint", joint and bool(data["cells"]))
        stored = data.get("caveats", [EARLIER_RELEASE] if data["counts"] else [])
        faults, caveats = set(data["state_faults"]), set(map(Caveat._make, stored))
        return RunTally(tallies, faults, LoadedCode.from_dict(data), has_joint_faults, caveats=caveats)
