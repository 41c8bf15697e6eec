"""The versioned record of a comparison of two targets' bits."""

import json
from dataclasses import asdict, dataclass, field
from typing import Any, Literal

from ulpcheck.numbers.signature import Input
from ulpcheck.records.result import SCHEMA


@dataclass
class Example:
    input: Input
    left: str
    right: str


@dataclass(kw_only=True)
class Difference:
    schema: int = SCHEMA
    kind: Literal["difference"] = "difference"
    left: str
    right: str
    format: str  # Of the arguments, as in `Result`.
    result_format: str  # Of the results in the examples.
    exhaustive: bool = False
    inputs: int = 0
    planned: int = 0  # More than `inputs` for a shard.
    differing: int = 0
    by_kind: dict[str, int] = field(default_factory=dict)
    max_steps: int | None = None  # None if no two numbers differ.
    largest: Example | None = None
    intervals: list[list[Input]] = field(default_factory=list)
    examples: list[Example] = field(default_factory=list)  # The first input of each interval.
    notes: list[str] = field(default_factory=list)
    shard: list[int] | None = None
    partial: dict[str, Any] | None = None  # What `ulpcheck merge` needs of a shard.

    def to_json(self) -> str:
        return json.dumps(asdict(self), indent=1) + "\n"
