"""The versioned record of a gate: each check's result, and what the gate made of it."""

import json
from collections import Counter
from dataclasses import dataclass, field, replace
from typing import Literal

from ulpcheck.records.result import SCHEMA, Result, Verdict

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
    schema: Literal[1] = SCHEMA
    kind: Literal["suite"] = "suite"
    title: str
    profile: str | None = None
    verdict: Verdict
    command: str = ""
    notes: list[str] = field(default_factory=list)
    checks: list[Check]

    def to_json(self) -> str:
        """One check a line: a suite runs to megabytes, and indenting it takes longer than a quick check."""
        head = json.dumps(vars(self) | {"checks": []}, indent=1).removesuffix("]\n}")
        checks = ",\n".join(json.dumps(check, default=vars, allow_nan=False) for check in self.checks)
        return f"{head}\n{checks}\n ]\n}}\n"


def overall_verdict(checks: list[Check]) -> Verdict:
    statuses = {check.status for check in checks}
    if "fail" in statuses:
        return "fail"
    return "incomplete" if not statuses or statuses & {"error", "incomplete"} else "pass"


def as_suite(record: Result | Suite) -> Suite:
    """A single result is reported as a suite of one."""
    if isinstance(record, Suite):
        return record
    status: Status = "measured" if record.passed and not record.has_limit else record.verdict
    check = Check(name=record.target, target=record.target, status=status, reasons=record.reasons, result=record)
    return Suite(title=record.target, verdict=record.verdict, checks=[check])


def joined(records: list[Result | Suite]) -> Suite:
    """Several stored records as one suite. Checks that share a name are told apart."""
    suites = [as_suite(record) for record in records]
    if len(suites) == 1:
        return suites[0]
    seen: Counter[str] = Counter()
    checks = []
    for check in (check for suite in suites for check in suite.checks):
        seen[check.name] += 1
        checks.append(replace(check, name=f"{check.name} ({seen[check.name]})") if seen[check.name] > 1 else check)
    notes = [f"{suite.title}: {note}" for suite in suites for note in suite.notes]
    return Suite(title="Accuracy report", verdict=overall_verdict(checks), notes=notes, checks=checks)
