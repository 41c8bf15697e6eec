"""The figures by which one result is better or worse than another."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from ulpcheck.numbers.signature import Input
from ulpcheck.records import bounded
from ulpcheck.records.result import Result
from ulpcheck.reports import numbers

Trend = Literal["worse", "better", "same"]
_EXACT_EDGES_UP_TO = 1024  # Counts at other edges of the histogram may come from the screen alone.
# The findings that depend on neither the limit nor the other inputs of a run.
_OF_ONE_INPUT = ("wrong-class", "zero-sign", "early-overflow", "flushed", "out-of-range")


def key_of(patterns: Input) -> str:
    """An input as `include` spells it."""
    return ",".join(numbers.arguments(patterns))


@dataclass
class Figures:
    max_ulp: bounded.Size | None
    counts: dict[str, bounded.Count] = field(default_factory=dict)  # Of results at fault, by kind, without zeros.
    wrong_special_cases: list[str] = field(default_factory=list)
    worst: dict[str, bounded.Size | None] = field(default_factory=dict)  # By input, worst first. None: wrong class.


def figures_of(result: Result) -> Figures:
    """Nothing here depends on the limit, so that changing a limit is not taken for a change in accuracy."""
    counts = {"misrounded": result.misrounded}
    above = sum(each.count for each in result.histogram)
    for each in result.histogram:
        above -= each.count
        if each.upto and each.upto % 1 == 0 and each.upto <= _EXACT_EDGES_UP_TO:
            counts[f"over {each.upto:g} ULP"] = above
    counts |= {finding.kind: finding.count for finding in result.findings if finding.kind != "over-limit"}
    wrong = [
        special.name + aspect
        for special in result.special_cases
        for aspect, ok in (("", special.ok), (" (flags)", special.flags_ok), (" (errno)", special.errno_ok))
        if ok is False
    ]
    worst = {key_of(case.input): case.ulp for case in result.worst}
    return Figures(result.max_ulp, {kind: count for kind, count in counts.items() if count}, wrong, worst)


class Change(NamedTuple):
    figure: str
    old: str
    new: str
    trend: Trend

    def __str__(self) -> str:
        return f"{self.figure}: {self.old} -> {self.new}"


def _trend(old: float, new: float, tolerance: float = 0) -> Trend:
    return "worse" if new > old + tolerance else "better" if new < old - tolerance else "same"


def _slack(max_ulp: float) -> float:
    """By how much another input may exceed the reported maximum."""
    return 2**-20 if max_ulp <= 1 else max_ulp * 2**-19


def _size(ulp: float | None) -> float:
    return math.inf if ulp is None else ulp


def _spelled(ulp: float | None, missing: str) -> str:
    return missing if ulp is None else f"{numbers.error(ulp)} ULP"


def changes(old: Figures, new: Figures, added: dict[str, float | None] | None = None) -> list[Change]:
    """Compares runs of the same inputs. `added` has those that only `new` ran, with the errors expected of them."""
    added = added or {}
    ceiling = max([old.max_ulp or 0, *(ulp or 0 for ulp in added.values())])
    trend = _trend(ceiling, new.max_ulp or 0, _slack(ceiling))
    maximum = Change("max error", _spelled(ceiling if added else old.max_ulp, "-"), _spelled(new.max_ulp, "-"), trend)
    counts = []
    for kind in dict.fromkeys(["misrounded", *new.counts, *old.counts]):
        before, after = old.counts.get(kind, 0), new.counts.get(kind, 0)
        allowance = sum(_may_count_as(kind, ulp, old) for ulp in added.values())
        counts.append(Change(kind, f"{before:,}", f"{after:,}", _trend(before, _less(after, allowance, before))))
    return [maximum, *counts, *_special_changes(old, new), *_input_changes(added | old.worst, new)]


def _less(count: int, allowance: int, floor: int) -> int:
    return max(count - allowance, min(count, floor))


def _may_count_as(kind: str, ulp: float | None, old: Figures) -> bool:
    """Whether an added input with this error can have raised the count of `kind`."""
    if kind == "misrounded":
        return ulp is not None
    if kind.startswith("over "):
        return ulp is not None and ulp >= float(kind.split()[1])
    return ulp is None if kind == "wrong-class" else kind in old.counts


def regressions(whole: Figures, part: Figures, counted_once: bool) -> list[Change]:
    """What a run of other inputs shows to be worse, if `whole` is taken to hold the worst there is.

    A count can be compared only if the inputs are distinct and among those of `whole`; else only a new kind is news.
    """
    worse = [change for change in changes(whole, part) if change.trend == "worse"]
    # The mixed-lane pass picks its own inputs, and may meet more faults in a part than in the whole.
    loose = whole.counts.keys() & {"lane-dependent"} if counted_once else whole.counts.keys()
    return [change for change in worse if change.figure not in loose]


def beyond(whole: Figures, result: Result, measured: Callable[[Input], bool]) -> list[Change]:
    """What the inputs that a result names show to be worse, among those that `whole` has `measured`."""
    found = []
    ceiling = whole.max_ulp or 0
    for case in [*result.worst, *filter(None, [result.largest])]:
        if case.ulp is not None and case.ulp > ceiling + _slack(ceiling) and measured(case.input):
            old = f"at most {_spelled(ceiling, '')}"
            found.append(Change(f"error at {key_of(case.input)}", old, _spelled(case.ulp, ""), "worse"))
    for finding in result.findings:
        if finding.kind in _OF_ONE_INPUT and finding.kind not in whole.counts:
            ends = (end for interval in finding.intervals for end in interval)
            if (input := next(filter(measured, ends), None)) is not None:
                found.append(Change(finding.kind, "none", f"at {key_of(input)}", "worse"))
    return found


def _special_changes(old: Figures, new: Figures) -> Iterator[Change]:
    for name in dict.fromkeys(new.wrong_special_cases + old.wrong_special_cases):
        before, after = (name in each.wrong_special_cases for each in (old, new))
        spelled = ("wrong" if wrong else "right" for wrong in (before, after))
        yield Change(f"special case {name}", next(spelled), next(spelled), _trend(before, after))


def _input_changes(known: dict[str, float | None], new: Figures) -> Iterator[Change]:
    for key, ulp in new.worst.items():
        # The tolerance covers only the rounding of an error to float64.
        if key in known and _size(ulp) > _size(known[key]) * (1 + 2**-40):
            yield Change(f"error at {key}", _spelled(known[key], ""), _spelled(ulp, "wrong class"), "worse")


def worse_inputs(known: dict[str, float | None], new: Figures) -> list[Change]:
    """Those of the known worst inputs whose error has grown."""
    return list(_input_changes(known, new))


def newcomers(old: Figures, new: Figures) -> list[str]:
    """Inputs that would have been among the old worst cases had they been as bad then, and so have become worse."""
    least = min((ulp for ulp in old.worst.values() if ulp is not None), default=0.0)
    return [key for key, ulp in new.worst.items() if key not in old.worst and _size(ulp) > least + _slack(least)]
