"""The versioned record of a comparison of two targets' bits."""

from __future__ import annotations

import json
from dataclasses import asdict, dataclass, field
from typing import Any, Literal

from ulpcheck.records import bounded
from ulpcheck.records.result import SCHEMA


@dataclass
class Example:
    input: bounded.Input
    left: bounded.Pattern
    right: bounded.Pattern


@dataclass(kw_only=True)
class Difference:
    schema: Literal[1] = SCHEMA
    kind: Literal["difference"] = "difference"
    left: str
    right: str
    format: bounded.Formats  # Of the arguments, as in `Result`.
    result_format: bounded.Format  # Of the results in the examples.
    exhaustive: bool = False
    inputs: bounded.Count = 0
    planned: bounded.Natural = 0  # More than `inputs` for a shard, or if it was interrupted.
    differing: bounded.Count = 0
    by_kind: dict[str, bounded.Count] = field(default_factory=dict)
    max_steps: bounded.Natural | None = None  # None if no two numbers differ.
    largest: Example | None = None
    intervals: list[bounded.Interval] = field(default_factory=list)
    examples: list[Example] = field(default_factory=list)  # The first input of each interval.
    notes: list[str] = field(default_factory=list)
    shard: bounded.Shard | None = None
    partial: dict[str, Any] | None = None  # What `ulpcheck merge` needs of a shard.

    def to_json(self) -> str:
        return json.dumps(asdict(self), indent=1) + "\n"
