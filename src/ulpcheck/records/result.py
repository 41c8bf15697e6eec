"""The one versioned record of a run. Bit patterns are lower-case hex strings of the format's full width."""

import json
import types
from collections.abc import Callable
from dataclasses import asdict, dataclass, field, is_dataclass, replace
from functools import cache
from typing import Any, Literal, Union, get_args, get_origin, get_type_hints

from ulpcheck.numbers.signature import Input

SCHEMA = 1
FINDING_KINDS = (
    "over-limit", "wrong-class", "zero-sign", "early-overflow", "flushed", "out-of-range", "non-monotonic",
    "lane-dependent", "fp-state",
)  # fmt: skip


Verdict = Literal["pass", "fail", "incomplete"]


@dataclass
class Coverage:
    exhaustive: bool  # Every input in the stated range was run.
    inputs: int
    kind: str = "exhaustive"  # What was planned: exhaustive, sample, file or search.
    planned: int = 0  # More than `inputs` for a shard or an interrupted run.
    range: list[list[str]] = field(default_factory=list)  # [lowest, highest] patterns for each argument, if limited.
    seed: int | None = None
    input_set: str = ""  # Equal for two runs of the same inputs, apart from any that --include added.
    shard: list[int] | None = None
    interrupted: bool = False
    rounds: int | None = None  # Of a search; --rounds repeats it.
    mixed_lane_inputs: int = 0  # Not counted in `inputs`.


@dataclass
class Batch:
    """The call in which a lane-dependent result occurred."""

    inputs: list[Input]
    lane: int
    offset: int  # In elements, from a 64-byte boundary.
    stride: int
    alone: str  # The output for the same input by itself.


@dataclass
class Case:
    input: Input
    output: str
    expected: str
    ulp: float | None  # None where the result is not scored.
    exact: str = ""  # The true value, in decimal.
    over_limit: bool = False
    note: str = ""
    batch: Batch | None = None
    output_name: str = ""  # Which result it is, where the function has several.


@dataclass
class Bin:
    upto: float | None  # Closed above; None is the open last bin.
    count: int


@dataclass
class SpecialOutcome:
    name: str
    input: Input
    output: str
    expected: str
    ok: bool
    flags: list[str] | None = None  # Raised by the call; None if the target has none to read.
    flags_ok: bool | None = None
    errno: str | None = None
    errno_ok: bool | None = None
    note: str = ""  # What was due, where something is wrong; a routine's status.
    output_name: str = ""


@dataclass
class Finding:
    kind: str
    count: int
    input: Input | None  # The first one; None if no input is to blame, as when loading left flushing on.
    intervals: list[list[Input]]
    coarsened: bool = False  # The intervals also hold inputs that are not affected.
    fails: bool = False
    examples: list[Case] = field(default_factory=list)  # The first input of each of the leading intervals.
    note: str = ""


@dataclass
class Region:
    """A binade of inputs; for two arguments, a rectangle from corner `first` to corner `last`."""

    first: Input
    last: Input
    inputs: int
    misrounded: int
    wrong_class: int
    over_limit: int
    max_ulp: float | None  # From the screen, rounded up to three digits.


@dataclass
class Classes:
    """Every input is in exactly one."""

    correct: int = 0
    flushed: int = 0
    wrong_class: int = 0
    zero_sign: int = 0
    misrounded: int = 0


@dataclass
class LimitRecord:
    description: str  # As in "1 ULP" or "2 steps from the rounded value".
    source: str  # As in "the routine's claim" or "cuda".
    max_ulp: float | None = None  # The line to draw, where one constant in true ULPs serves for all inputs.


@dataclass
class OracleRecord:
    judged: int = 0  # Inputs that the screen left to mpmath.
    audited: int = 0  # Inputs on which the screen's bound was checked.
    assumptions: list[str] = field(default_factory=list)


@dataclass(kw_only=True)
class OutputFigures:
    """What was found of one result of a function that has several. The fields are those of `Result`."""

    name: str
    result_format: str
    limit: LimitRecord | None = None
    max_ulp: float | None = None
    misrounded: int = 0
    classes: Classes = field(default_factory=Classes)
    worst: list[Case] = field(default_factory=list)
    largest: Case | None = None
    histogram: list[Bin] = field(default_factory=list)
    special_cases: list[SpecialOutcome] = field(default_factory=list)
    findings: list[Finding] = field(default_factory=list)
    by_binade: list[Region] = field(default_factory=list)


@dataclass(kw_only=True, repr=False)
class Result:
    """True only if it passed, so that `assert check(...)` means what it seems to."""

    schema: int = SCHEMA
    target: str
    function: str
    format: str  # Of the arguments, as --format takes it: "f32", or "f32,i32" where they differ.
    result_format: str  # Of the first result.
    verdict: Verdict
    reasons: list[str] = field(default_factory=list)  # Why the verdict is not "pass".
    coverage: Coverage
    limit: LimitRecord | None = None
    max_ulp: float | None
    misrounded: int
    classes: Classes = field(default_factory=Classes)
    worst: list[Case]
    largest: Case | None = None  # The case of `max_ulp`, where a smaller error ranks first for being over its limit.
    histogram: list[Bin]
    special_cases: list[SpecialOutcome]
    findings: list[Finding]
    by_binade: list[Region] = field(default_factory=list)
    outputs: list[OutputFigures] = field(default_factory=list)  # For several results. Above is the worst of them.
    ulp_definition: str = ""
    rounding: str = "nearest"
    subnormals: str = "strict"
    overflow: str | None = None
    notes: list[str] = field(default_factory=list)
    options: dict[str, Any] = field(default_factory=dict)  # As given, without those that only say how to execute.
    command: str = ""  # Quoted for a POSIX shell.
    target_details: dict[str, str] = field(default_factory=dict)
    oracle: OracleRecord = field(default_factory=OracleRecord)
    environment: dict[str, str] = field(default_factory=dict)
    timing: dict[str, float] = field(default_factory=dict)  # "seconds" and "jobs"; on a GPU also "gpu_seconds".
    partial: dict[str, Any] | None = None  # What `ulpcheck merge` needs of a shard.

    @property
    def passed(self) -> bool:
        return self.verdict == "pass"

    def __bool__(self) -> bool:
        return self.passed

    def __repr__(self) -> str:
        reasons = f": {'; '.join(self.reasons)}" if self.reasons else ""
        return (
            f"<Result {self.target} {self.verdict}, max_ulp={self.max_ulp} on {self.coverage.inputs:,} inputs{reasons}>"
        )

    def finding(self, kind: str) -> Finding | None:
        return next((finding for finding in self.findings if finding.kind == kind), None)

    def for_output(self, output: OutputFigures) -> "Result":
        """The run as if it had that result alone."""
        return replace(self, outputs=[], **{key: value for key, value in vars(output).items() if key != "name"})

    def format_of(self, case: Case | SpecialOutcome) -> str:
        """The format of a case's output."""
        return next((each.result_format for each in self.outputs if each.name == case.output_name), self.result_format)

    def to_dict(self) -> dict[str, Any]:
        return asdict(self)

    def to_json(self) -> str:
        return json.dumps(self.to_dict(), indent=1, allow_nan=False) + "\n"

    @staticmethod
    def from_dict(data: dict[str, Any]) -> "Result":
        """Rebuilds a result from data that is already known to fit the schema."""
        result: Result = builder(Result)(data)
        return result


def _as_it_is(data: Any) -> Any:
    return data


@cache
def builder(kind: Any) -> Callable[[Any], Any]:
    """The inverse of `dataclasses.asdict`, for data that fits the schema. Unknown keys are ignored."""
    if isinstance(kind, type) and is_dataclass(kind):
        return _record_builder(kind)
    if get_origin(kind) not in (list, types.UnionType, Union) or (build := builder(get_args(kind)[0])) is _as_it_is:
        return _as_it_is
    if get_origin(kind) is list:
        return lambda data: list(map(build, data))
    return lambda data: None if data is None else build(data)


def _record_builder(kind: type) -> Callable[[Any], Any]:
    parts = {name: builder(hint) for name, hint in get_type_hints(kind).items()}
    flat = set(parts.values()) == {_as_it_is}

    def build(data: dict[str, Any]) -> Any:
        if flat and data.keys() <= parts.keys():  # A suite has tens of thousands of regions.
            return kind(**data)
        return kind(**{name: parts[name](value) for name, value in data.items() if name in parts})

    return build
