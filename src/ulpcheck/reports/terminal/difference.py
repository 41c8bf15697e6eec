"""A comparison of two targets' bits, for a person at a terminal."""

from typing import TextIO

from ulpcheck.records.difference import Difference, Example
from ulpcheck.reports import numbers
from ulpcheck.reports.terminal.styled_text import StyledText, badge

_INTERVALS_SHOWN = 8


def _both(example: Example) -> str:
    """An example holds one result of each side. Where those agree, the difference is in another."""
    return "another result differs" if example.left == example.right else f"{example.left}  {example.right}"


def print_difference(found: Difference, file: TextIO) -> None:
    out = StyledText(file)
    scope = f"{found.inputs:,} inputs, {'exhaustive' if found.exhaustive else 'not exhaustive'}"
    if found.shard:
        scope = f"{found.inputs:,} inputs, shard {found.shard[0]} of {found.shard[1]}: join them with `ulpcheck merge`"
    elif found.inputs < found.planned:
        scope = f"{found.inputs:,} inputs, interrupted before the other {found.planned - found.inputs:,}"
    if found.differing:
        out.line(badge("fail", "DIFFERENT"), f" on {found.differing:,} of {scope}")
    elif found.inputs < found.planned:
        out.line(badge("incomplete", "INCOMPLETE"), f" no difference on {scope}")
    else:
        out.line(badge("pass", "IDENTICAL"), f" on {scope}")
    out.paragraph(found.left, ("  left   ", "dim"))
    out.paragraph(found.right, ("  right  ", "dim"))
    for note in found.notes:
        out.paragraph(note, ("  note   ", "dim"))
    if found.differing:
        out.heading("By how much")
        out.table([(kind, f"{count:,}") for kind, count in found.by_kind.items()], "<>")
    if found.largest and found.max_steps:
        out.heading("Farthest apart", numbers.counted(found.max_steps, "step"))
        out.line(("  input  ", "dim"), numbers.both(found.largest.input, found.format))
        out.line(("  left   ", "dim"), numbers.both(found.largest.left, found.result_format))
        out.line(("  right  ", "dim"), numbers.both(found.largest.right, found.result_format))
    if found.intervals:
        out.heading("Where", "with both results at each interval's first input")
        pairs = list(zip(found.intervals, found.examples, strict=True))[:_INTERVALS_SHOWN]
        rows = [(numbers.interval(*ends), numbers.decimals(ends[0], found.format), _both(each)) for ends, each in pairs]
        if out.fits(rows):
            out.table(rows)
        else:
            for interval, first, results in rows:
                out.paragraph(interval)
                out.paragraph(f"at {first}: {results}", "    ", "dim")
        if len(found.intervals) > len(pairs):
            out.line((f"  and {len(found.intervals) - len(pairs)} more; --json lists them", "dim"))
    out.show()
