"""A gate at the terminal: a line for each check as it finishes, then what went wrong, then the verdict."""

from typing import TextIO

from ulpcheck.records.suite import Check, Status, Suite
from ulpcheck.reports import numbers, wording
from ulpcheck.reports.terminal.result import add_findings, add_measurements, add_special_cases
from ulpcheck.reports.terminal.styled_text import Screen, Span, badge
from ulpcheck.reports.text import one_line

_MARKS: dict[Status, Span] = {
    "pass": ("pass ", "green"),
    "measured": ("pass ", "green"),
    "known-failure": ("known", "yellow"),
    "incomplete": ("part ", "bold yellow"),
    "fail": ("FAIL ", "bold red"),
    "error": ("ERROR", "bold red"),
}
_MARK_WIDTH = 6
_FIGURES_WIDTH = 46  # With room for a short limit. A longer one gets a line of its own.


class SuitePrinter:
    def __init__(self, names: list[str]) -> None:
        self._count = len(names)
        self._longest = max(len(one_line(name)) for name in ("check", *names))

    def _name_width(self, screen: Screen) -> int:
        return min(self._longest, screen.width - _FIGURES_WIDTH - _MARK_WIDTH)

    def _figures(self, maximum: str, misrounded: str, coverage: str) -> str:
        return f" {maximum:>10} {misrounded:>13}  {coverage:<10}  "

    def begin(self, title: str, profile: str | None, file: TextIO) -> None:
        screen = Screen(file)
        screen.line(
            (title, "bold"), f"  {numbers.counted(self._count, 'check')}", f", profile {profile}" * bool(profile)
        )
        titles = self._figures("max ULP", "misrounded", "inputs")
        screen.line((f"      {'check':<{self._name_width(screen)}}{titles}limit", "dim"))
        screen.show()

    def add(self, check: Check, file: TextIO) -> None:
        screen, name, result = Screen(file), one_line(check.name), check.result
        width = self._name_width(screen)
        start: list[Span | str] = [_MARKS[check.status], f" {name:<{width}}"]
        if result is None or len(name) > width:
            screen.line(*start)
            start = [" " * (width + _MARK_WIDTH)]
        if result is not None:
            maximum, limit = wording.short_maximum(result), wording.whole_limit(result)
            figures = self._figures(maximum, f"{result.misrounded:,}", wording.coverage_kind(result))
            fits = _MARK_WIDTH + width + len(figures) + len(limit) <= screen.width
            screen.line(*start, figures, limit if fits else "")
            if not fits:
                screen.paragraph(limit, (" " * _MARK_WIDTH + "  limit ", "dim"))
        screen.show()

    def end(self, suite: Suite, file: TextIO) -> None:
        screen = Screen(file)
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
