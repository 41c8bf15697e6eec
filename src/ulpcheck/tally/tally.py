"""What a run has found so far. Merging tallies is associative and commutative."""

from collections import Counter
from dataclasses import asdict, dataclass, field, replace
from typing import Any

import numpy as np

from ulpcheck.records.result import Case, builder
from ulpcheck.tally.finding_intervals import Cells
from ulpcheck.tally.worst_cases import LARGEST, WORST

WITNESS = "digest of results on probe inputs"  # A detail that is compared but not reported.
REGION_COUNTS = ("misrounded", "wrong-class", "over-limit")


def disagreement(known: dict[str, str], new: dict[str, str]) -> str | None:
    """How the details of two loaded copies of a target differ, if they do."""
    differing = (name for name in known | new if known.get(name) != new.get(name))
    return next(
        (f"the {name} is {known.get(name)} in one and {new.get(name)} in the other" for name in differing), None
    )


def reuse_note(source: str, unverified: bool, reference: bool, python_target: bool) -> str | None:
    """What could not be verified of the work that was taken from `source`."""
    if unverified and (reference or python_target):
        unknown = "the reference's values and modules" if reference else "the modules that the target imports"
        return (
            f"Work was taken from {source}. An earlier release saved some of it with no record of {unknown}, "
            "so a change in those could not be detected."
        )
    if reference:
        return (
            f"Work was taken from {source}. The reference's code, modules and values on probe inputs agreed; "
            "any data files and environment variables that it reads were not compared."
        )
    return None


@dataclass
class Tally:
    counts: Counter[str] = field(default_factory=Counter)  # The summary's counts, and inputs, judged and audited.
    regions: dict[int, list[int]] = field(default_factory=dict)  # Inputs, REGION_COUNTS and the peak level, or -1.
    cells: dict[str, Cells] = field(default_factory=dict)  # By kind of finding.
    worst: list[Case] = field(default_factory=list)
    largest: list[Case] = field(default_factory=list)
    examples: dict[str, list[Case]] = field(default_factory=dict)  # By kind: cases that are already judged.
    state_faults: set[str] = field(default_factory=set)
    details: dict[str, str] = field(default_factory=dict)  # Of the loaded target; the same in every worker.
    dependencies: dict[str, str] = field(default_factory=dict)  # Of Python code. Compared, but not reported.
    unverified: bool = False  # Some of the work was saved by a release that recorded no dependencies.
    seconds: dict[str, float] = field(default_factory=dict)  # Spent in the judge or on a GPU. Not reproducible.

    def disagreement(self, other: "Tally") -> str | None:
        """Why the two may not be joined. Dependencies are compared where both have a record of them."""
        recorded = all(each.dependencies or not each.unverified for each in (self, other))
        changed = disagreement(self.dependencies, other.dependencies) if recorded else None
        return changed or disagreement(self.details, other.details)

    def add_region(self, region: int, row: list[int]) -> None:
        old = self.regions.get(region)
        self.regions[region] = [*map(sum, zip(old[:-1], row, strict=False)), max(old[-1], row[-1])] if old else row

    def add_cells(self, kind: str, cells: Cells) -> None:
        self.cells[kind] = cells | self.cells.get(kind)

    def add_seconds(self, activity: str, seconds: float) -> None:
        self.seconds[activity] = self.seconds.get(activity, 0.0) + seconds

    def add(self, other: "Tally") -> None:
        self.counts.update(other.counts)
        for region, row in other.regions.items():
            self.add_region(region, row)
        for kind, cells in other.cells.items():
            self.add_cells(kind, cells)
        if other.worst:
            self.worst = WORST.leaders(self.worst + other.worst)
        if other.largest:
            self.largest = LARGEST.leaders(self.largest + other.largest)
        for kind, cases in other.examples.items():
            self.examples[kind] = self.examples.get(kind, []) + cases
        self.state_faults |= other.state_faults
        self.details |= other.details
        self.dependencies |= other.dependencies
        self.unverified |= other.unverified
        for activity, seconds in other.seconds.items():
            self.add_seconds(activity, seconds)

    def with_mixed(self, mixed: "Tally") -> "Tally":
        """Adds the mixed-lane pass, without counting again an input that may already be in a finding."""
        unseen = {kind: cells.outside(self.cells.get(kind)) for kind, cells in mixed.cells.items()}
        whole = Tally()
        whole.add(self)
        whole.add(replace(mixed, cells={kind: cells for kind, cells in unseen.items() if len(cells.rows)}))
        for name in ("fatal-class", "fatal-sign"):
            whole.counts[name] = max(self.counts[name], mixed.counts[name])
        return whole

    def to_dict(self) -> dict[str, Any]:
        return {
            "counts": {name: count for name, count in sorted(self.counts.items()) if count},
            "regions": [[region, *row] for region, row in sorted(self.regions.items())],
            "cells": {
                kind: {"width": cells.width, "shift": cells.shift, "rows": cells.rows.astype(">u8").tobytes().hex()}
                for kind, cells in sorted(self.cells.items())
            },
            "worst": list(map(asdict, self.worst)),
            "largest": list(map(asdict, self.largest)),
            "examples": {kind: list(map(asdict, cases)) for kind, cases in sorted(self.examples.items())},
            "state_faults": sorted(self.state_faults),
            "details": self.details,
            "dependencies": self.dependencies,
            "unverified": self.unverified,
        }

    @staticmethod
    def from_dict(data: dict[str, Any]) -> "Tally":
        def cells(stored: dict[str, Any]) -> Cells:
            rows = np.frombuffer(bytes.fromhex(stored["rows"]), ">u8").astype(np.uint64).reshape(-1, 7)
            return Cells(stored["width"], stored["shift"], rows)

        return Tally(
            Counter(data["counts"]),
            {region: row for region, *row in data["regions"]},
            {kind: cells(stored) for kind, stored in data["cells"].items()},
            builder(list[Case])(data["worst"]),
            builder(list[Case])(data["largest"]),
            {kind: builder(list[Case])(cases) for kind, cases in data["examples"].items()},
            set(data["state_faults"]),
            dict(data["details"]),
            dict(data.get("dependencies", {})),
            data.get("unverified", True),
        )
