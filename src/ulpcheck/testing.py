"""Accuracy assertions for pytest and unittest."""

import io
from collections.abc import Callable
from typing import Any

from ulpcheck import api
from ulpcheck.records.result import Result
from ulpcheck.reports import wording
from ulpcheck.reports.terminal.result import add_faults, add_summary, each_output
from ulpcheck.reports.terminal.styled_text import StyledText
from ulpcheck.support.errors import UsageError
from ulpcheck.support.host_state import checker_state

__all__ = ["assert_ulp"]


def assert_ulp(target: str | Callable[..., Any], max_ulp: float | None = None, **options: Any) -> Result:
    """Raises AssertionError, showing the worst cases, unless the target is within `max_ulp` and otherwise passes.

    The options are those of `ulpcheck.check`. `max_ulp` is not needed if they, or the routine, set another limit.
    """
    __tracebackhide__ = True
    result = api.check(target, max_ulp=max_ulp, **options)
    if not result.passed:
        raise AssertionError(_explanation(result))
    if not result.has_limit and options.get("max_misrounded") is None:
        raise UsageError("assert_ulp needs a limit: give max_ulp, or an option such as spec")
    return result


@checker_state()
def _explanation(result: Result) -> str:
    out = StyledText(io.StringIO())
    out.line(f"{result.target}: {result.reasons[0] if result.reasons else result.verdict}")
    add_summary(out, result)
    for own in each_output(out, result):
        if own.worst:
            out.heading("Worst cases")
            for case, _ in wording.worst_cases(own):
                out.line("  ", wording.case_line(case, own))
        add_faults(out, own)
    return out.text()
