"""The versioned record of a gate: each check's result, and what the gate made of it."""

import json
from dataclasses import asdict, dataclass, field
from typing import Literal

from ulpcheck.result import SCHEMA, Result, Verdict

Status = Literal["fail", "error", "incomplete", "known-failure", "measured", "pass"]  # The most urgent first.


@dataclass(kw_only=True)
class Check:
    name: str
    target: str
    status: Status
    reasons: list[str] = field(default_factory=list)  # Why it did not pass; for an error, the message.
    notes: list[str] = field(default_factory=list)  # Such as how it stands against the baseline.
    result: Result | None = None  # None if the check was not run, or broke.


@dataclass(kw_only=True)
class Suite:
    schema: int = SCHEMA
    kind: Literal["suite"] = "suite"
    title: str
    profile: str | None = None
    verdict: Verdict
    command: str = ""
    notes: list[str] = field(default_factory=list)
    checks: list[Check]

    def to_json(self) -> str:
        return json.dumps(asdict(self), indent=1, allow_nan=False) + "\n"


def overall_verdict(checks: list[Check]) -> Verdict:
    statuses = {check.status for check in checks}
    if "fail" in statuses:
        return "fail"
    return "incomplete" if not statuses or statuses & {"error", "incomplete"} else "pass"


def as_suite(record: Result | Suite) -> Suite:
    """A single result is reported as a suite of one."""
    if isinstance(record, Suite):
        return record
    status: Status = "measured" if record.passed and record.limit is None else record.verdict
    check = Check(name=record.target, target=record.target, status=status, reasons=record.reasons, result=record)
    return Suite(title=record.target, verdict=record.verdict, checks=[check])
