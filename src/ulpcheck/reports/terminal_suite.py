"""A gate at the terminal: a line for each check as it finishes, then what went wrong, then the verdict."""

from typing import TextIO

from ulpcheck.reports import numbers, wording
from ulpcheck.reports.screen import Screen, Span, badge
from ulpcheck.reports.terminal import add_findings, add_measurements, add_special_cases
from ulpcheck.reports.text import one_line
from ulpcheck.suite import Check, Status, Suite

_MARKS: dict[Status, Span] = {
    "pass": ("pass ", "green"),
    "measured": ("pass ", "green"),
    "known-failure": ("known", "yellow"),
    "incomplete": ("part ", "bold yellow"),
    "fail": ("FAIL ", "bold red"),
    "error": ("ERROR", "bold red"),
}
_FIGURES_WIDTH = 37


class SuitePrinter:
    def __init__(self, names: list[str], file: TextIO) -> None:
        self._screen = Screen(file)
        self._count = len(names)
        longest = max(len(one_line(name)) for name in names)
        self._name_width = min(max(longest, len("check")), self._screen.width - _FIGURES_WIDTH - 6)

    def _figures(self, maximum: str, misrounded: str, coverage: str) -> str:
        return f" {maximum:>10} {misrounded:>13}  {coverage}"

    def begin(self, title: str, profile: str | None) -> None:
        screen = self._screen
        screen.line(
            (title, "bold"), f"  {numbers.counted(self._count, 'check')}", f", profile {profile}" * bool(profile)
        )
        screen.line((f"      {'check':<{self._name_width}}{self._figures('max ULP', 'misrounded', 'inputs')}", "dim"))
        screen.show()

    def add(self, check: Check) -> None:
        name, result = one_line(check.name), check.result
        start: list[Span | str] = [_MARKS[check.status], f" {name:<{self._name_width}}"]
        if result is not None and len(name) > self._name_width:
            self._screen.line(*start)
            start = [" " * (self._name_width + 6)]
        if result is not None:
            misrounded = f"{result.misrounded:,}"
            start.append(self._figures(wording.short_maximum(result), misrounded, wording.coverage_kind(result)))
        self._screen.line(*start)
        self._screen.show()

    def end(self, suite: Suite) -> None:
        screen = self._screen
        _add_notes(screen, [check for check in suite.checks if not wording.needs_attention(check)])
        for check in suite.checks:
            if wording.needs_attention(check) and (check.result is not None or check.status != "incomplete"):
                screen.line()
                add_check(screen, check)
        screen.line()
        for note in suite.notes:
            screen.paragraph(note, "")
        screen.line(badge(suite.verdict, suite.verdict.upper()), " ", ", ".join(wording.tally(suite).values()))
        screen.show()


def _add_notes(screen: Screen, checks: list[Check]) -> None:
    """The cells of a matrix tend to share a note, which is then given once."""
    names: dict[str, list[str]] = {}
    for check in checks:
        for note in check.notes:
            names.setdefault(note, []).append(check.name)
    for note, (first, *others) in names.items():
        screen.heading(first, f"and {len(others)} more" if others else "")
        screen.paragraph(note)


def add_check(screen: Screen, check: Check) -> None:
    kind = "fail" if check.status == "error" else check.status
    screen.line(badge(kind, wording.STATUSES[check.status].upper()), " ", (check.name, "bold"))
    for reason in check.reasons:
        if "\n" in reason:
            screen.quote(reason)
        else:
            screen.paragraph(reason, style="red")
    for note in check.notes:
        screen.paragraph(note)
    if (result := check.result) is not None:
        add_measurements(screen, result)
        if not all(special.ok for special in result.special_cases):
            add_special_cases(screen, result)
        add_findings(screen, result, [finding for finding in result.findings if finding.fails])
        if result.command:
            screen.line()
            screen.line(("  $ ", "dim"), (result.command, "cyan"))
