"""Sets two stored results, or two results of a gate, side by side."""

from dataclasses import dataclass, field
from itertools import islice

from ulpcheck.gate.figures import AVERAGES, Change, Trend, changes, figures_of, is_measured, key_of, newcomers, paired
from ulpcheck.records.outputs import by_output
from ulpcheck.records.result import UNITS, Measure, Region, Result
from ulpcheck.records.suite import Check, Suite, overall_verdict
from ulpcheck.reports import numbers, wording
from ulpcheck.support.errors import UsageError

_NAMED = 3


@dataclass
class CheckChanges:
    name: str
    changes: list[Change]
    remarks: list[str] = field(default_factory=list)
    results: tuple[Result, Result] | None = field(default=None, repr=False, compare=False)  # The old and the new.

    @property
    def trend(self) -> str:
        trends = {change.trend for change in self.changes}
        return next((trend for trend in ("worse", "better") if trend in trends), "same")


def compare(old: Result | Suite, new: Result | Suite, measure: Measure | None = None) -> list[CheckChanges]:
    """In the measure given, or else the one that a run's own --measure names, or else in ULPs."""
    if isinstance(old, Result) and isinstance(new, Result):
        if _included(old) != _included(new):
            raise UsageError("the results are of different inputs: their --include options differ")
        return [_compare_results(f"{new.computed} in {new.format}", old, new, measure)]
    if isinstance(old, Result) or isinstance(new, Result):
        raise UsageError("one file is the result of a run and the other that of a gate; compare two of a kind")
    before, after = ({check.name: check for check in suite.checks} for suite in (old, new))
    if not before.keys() & after.keys():
        raise UsageError("the two gates have no check in common")
    return [_compare_checks(name, before.get(name), after.get(name), measure) for name in before | after]


def as_report(title: str, comparisons: list[CheckChanges]) -> tuple[Suite, dict[str, Result]]:
    """A suite of the new results, in which what got worse fails; and the old results, by name."""
    checks = []
    for each in comparisons:
        old, new = each.results or (None, None)
        worse = [f"Worse: {change}" for change in each.changes if change.trend == "worse"]
        better = "; ".join(str(change) for change in each.changes if change.trend == "better")
        notes = [f"Better: {better}"] * bool(better) + each.remarks  # A note for each would push the plot out of sight.
        if old is not None and new is not None and old.measure != new.measure:
            notes.append("The old profile is in another measure, and is not drawn. Give both runs one --measure.")
        target = "" if new is None else new.target
        checks.append(
            Check(
                name=each.name,
                target=target,
                status="fail" if worse else "pass",
                reasons=worse,
                notes=notes,
                result=new,
            )
        )
    earlier = {each.name: each.results[0] for each in comparisons if each.results}
    return Suite(title=title, verdict=overall_verdict(checks), checks=checks), earlier


def _compare_checks(name: str, old: Check | None, new: Check | None, measure: Measure | None) -> CheckChanges:
    before, after = (check.result if check and _is_whole(check.result) else None for check in (old, new))
    if before is not None and after is not None:
        try:
            return _compare_results(name, before, after, measure)
        except UsageError as error:
            raise UsageError(f"check {name!r}: {error}") from None
    # A check that no longer gives a result could be hiding anything.
    sound = new is not None and new.status in ("pass", "known-failure", "measured")
    was, now = (check.status if check else "absent" for check in (old, new))
    return CheckChanges(name, [Change("status", was, now, "better" if sound else "same" if was == now else "worse")])


def _is_whole(result: Result | None) -> bool:
    return result is not None and not result.coverage.interrupted


def _included(result: Result) -> set[str]:
    cases = [] if result.coverage.exhaustive else result.options.get("include")
    return {",".join(map(str, case)) for case in cases if isinstance(case, list)} if isinstance(cases, list) else set()


def _require_comparable(old: Result, new: Result) -> None:
    for what, before, after in (
        ("functions", old.computed, new.computed),
        ("formats", old.format, new.format),
        ("result formats", old.rounded_to, new.rounded_to),
    ):
        if before != after:
            raise UsageError(f"the results are of different {what}, {before} and {after}")
    if not (_is_whole(old) and _is_whole(new)):
        raise UsageError(f"the {'new' if _is_whole(old) else 'old'} run was interrupted; finish it first")
    before_set, after_set = (
        (
            each.exhaustive,
            each.range,
            each.shard,
            each.inputs if each.exhaustive else each.input_set or each.inputs,
        )
        for each in (old.coverage, new.coverage)
    )
    if before_set != after_set or old.skipped != new.skipped:
        raise UsageError(f"the results are of different inputs: {wording.coverage(old)}; and {wording.coverage(new)}")


def _compare_results(name: str, old: Result, new: Result, asked: Measure | None) -> CheckChanges:
    _require_comparable(old, new)
    measure = asked or next((each.measure for each in (new, old) if "measure" in each.options), "ulp")
    if measure != "ulp" and None in (old.errors, new.errors):
        raise UsageError("a result of the first release has errors only in ULPs; run it again, or give --measure ulp")
    if measure == "norm" and not all(each.errors and each.errors.norm for each in (old, new)):
        raise UsageError(f"--measure norm is for a complex result, and {new.function} has none")
    if not (is_measured(old, measure) and is_measured(new, measure)):
        raise UsageError(
            f"a result has no {UNITS[measure]} error for within its specification's domain; "
            f"run it again with --measure {measure}, or give --measure ulp"
        )
    before, after = figures_of(old, measure), figures_of(new, measure)
    # A gate adds its baseline's worst inputs to a sample, and the baseline may have changed between the two.
    added = {
        key: {output: each.worst.get(key, 0.0) for output, each in after.by_output().items()}
        for key in _included(new) - _included(old)
    }
    found, remarks = changes(before, after, added), []
    if _included(new) != _included(old) and any(change.figure in AVERAGES for change in found):
        found = [change for change in found if change.figure not in AVERAGES]
        remarks.append("The bias and the RMS error are not compared, as the runs include different inputs.")
    if new.coverage.kind == "search":
        found = [change for change in found if change.figure not in before.by_output()[change.output].counts]
    olds, news = (dict(by_output(each, measure)) | {"": each} for each in (old, new))
    sides = [(output, olds[output], news[output]) for output, _, _ in paired(before, after)]
    found += [change for side in sides for change in _limit_changes(*side, len(added))]
    order = {output: place for place, output in enumerate(news)}
    comparison = CheckChanges(name, sorted(found, key=lambda change: order[change.output]), remarks, (old, new))
    if old.measure == new.measure != measure and not asked:
        sizes = " to ".join(numbers.error(wording.headline(each), 4) for each in (old, new))
        comparison.remarks.append(
            f"The largest {UNITS[new.measure]} error went from {sizes}; --measure {new.measure} compares by that."
        )
    if comparison.trend == "worse":
        named = islice(newcomers(before, new), _NAMED)
        comparison.remarks += [f"New among the worst: {wording.case_line(case, new)}" for case in named]
        comparison.remarks += [
            remark for side in sides if measure == "ulp" for remark in _worse_regions(*side)[:_NAMED]
        ]
    return comparison


def _limit_changes(output: str, old: Result, new: Result, allowance: int) -> list[Change]:
    if not (old.limit and new.limit and old.limit.description == new.limit.description):
        return []
    before, after = (finding.count if (finding := each.finding("over-limit")) else 0 for each in (old, new))
    trend: Trend = "worse" if after > before + allowance else "better" if after < before else "same"
    return [Change("over the limit", f"{before:,}", f"{after:,}", trend, output)]


def _worse_regions(output: str, old: Result, new: Result) -> list[str]:
    def faults(region: Region) -> int:
        return region.misrounded + region.wrong_class

    of = f" of {output}" if output else ""
    before = {(key_of(region.first), key_of(region.last)): faults(region) for region in old.by_binade}
    gains = [(faults(each) - before.get((key_of(each.first), key_of(each.last)), 0), each) for each in new.by_binade]
    return [
        f"{numbers.counted(gain, 'more wrong result')}{of} from {numbers.both(region.first, new.format)} "
        f"to {numbers.both(region.last, new.format)}"
        for gain, region in sorted(gains, key=lambda pair: -pair[0])
        if gain > 0
    ]
