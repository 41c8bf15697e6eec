"""What the gate makes of a finished run: its limit, its known failure and its baseline, in that order."""

from dataclasses import replace

from ulpcheck.gate.baseline import Record, record_of, subject_of
from ulpcheck.gate.figures import Change, Figures, changes, key_of, newcomers, regressions, worse_inputs
from ulpcheck.gate.known import objections
from ulpcheck.gate.plan import Job, has_limit, is_search
from ulpcheck.reports import wording
from ulpcheck.result import Result
from ulpcheck.suite import Check

_NEWCOMERS_NAMED = 3


def judge(job: Job, result: Result, retry: Result | None, update: bool) -> tuple[Check, Record | None]:
    """The check, and the record that would accept it. `retry` is the run of the stored inputs beside a search."""
    check = Check(name=job.entry.name, target=job.entry.target, status=result.verdict, result=result)
    if result.verdict == "incomplete":
        check.reasons = list(result.reasons)
        return check, None
    _apply_limit(check, job, retry if retry is not None and result.passed and not retry.passed else result)
    if job.records is None:
        return check, None
    record = record_of(check.name, job.label, result, job.included)
    if retry is not None:
        record.figures = _with_worst_of(record.figures, record_of(check.name, job.label, retry, []).figures)
    _apply_baseline(check, job, result, record, update)
    return check, record if check.status in ("pass", "known-failure") else None


def _apply_limit(check: Check, job: Job, result: Result) -> None:
    known = job.entry.known
    if known is None:
        check.status, check.reasons = result.verdict, list(result.reasons)
    else:
        check.reasons = objections(known, result, job.options)
        check.status = "fail" if check.reasons else "known-failure"
        check.notes.append(f"Known failure: {known.reason}")
    if result is not check.result and check.status == "fail" and result.worst:
        check.reasons.append(f"stored input {wording.case_line(result.worst[0], result)}")


def _with_worst_of(figures: Figures, other: Figures) -> Figures:
    ranked = sorted((other.worst | figures.worst).items(), key=lambda item: (item[1] is not None, -(item[1] or 0)))
    maxima = [each.max_ulp for each in (figures, other) if each.max_ulp is not None]
    worst = dict(ranked[: max(len(figures.worst), len(other.worst))])
    return replace(figures, max_ulp=max(maxima, default=None), worst=worst)


def _fail(check: Check, *reasons: str) -> None:
    check.status = "fail"
    check.reasons += [reason for reason in dict.fromkeys(reasons) if reason not in check.reasons]


def _apply_baseline(check: Check, job: Job, result: Result, now: Record, update: bool) -> None:
    records = [record for record in job.records or () if record.subject == now.subject]
    if not records and job.records and not update:
        recorded = job.records[0].subject
        _fail(check, f"the baseline is of {recorded}, not {subject_of(result)}; record it anew with --update-baseline")
        return
    compared = False
    for record in records:
        if update and now.supersedes(record):
            continue
        found = _changes_from(record, now, job, result)
        compared |= found is not None
        if found is None and not update:
            found = worse_inputs(record.figures.worst, now.figures)
        _report(check, record, now, result, found or [], update)
    if not compared and not update:
        message = f"the baseline has no record of these inputs ({job.label}); record them with --update-baseline"
        if has_limit(job.entry) and job.own_record is None:
            check.notes.append(f"Only the stored worst inputs were compared: {message}.")
        else:
            _fail(check, message)


def _changes_from(record: Record, now: Record, job: Job, result: Result) -> list[Change] | None:
    """None if the record sets no bound on this run."""
    if record.inputs == job.label and is_search(job.options):
        # Where a search goes depends on what it finds, so its counts mean nothing.
        return regressions(record.figures, now.figures, counted_once=False)
    if record.has_same_inputs(now) or (record.inputs == job.label and record.input_set == now.input_set):
        added = {key: job.stored.get(key) for key in now.included if key not in record.included}
        return changes(record.figures, now.figures, added)
    if record.covers(result):
        return regressions(record.figures, now.figures, counted_once=result.coverage.kind != "search")
    return None


def _report(check: Check, record: Record, now: Record, result: Result, found: list[Change], update: bool) -> None:
    source = "the baseline" if record.inputs == now.inputs else f"the baseline of another run ({record.inputs})"
    worse = [f"worse than {source} in {change}" for change in found if change.trend == "worse"]
    if not worse:
        if better := [str(change) for change in found if change.trend == "better"]:
            check.notes.append(f"Better than the baseline; --update-baseline would keep it so. {'; '.join(better)}")
        return
    cases = {key_of(case.input): case for case in result.worst}
    comparable = record.inputs == now.inputs or record.covers(result)
    named = [key for key in newcomers(record.figures, now.figures) if key in cases and comparable][:_NEWCOMERS_NAMED]
    _fail(check, *worse, *(f"new among the worst: {wording.case_line(cases[key], result)}" for key in named))
    if update:
        _fail(check, f"to accept that, first update the baseline of that run ({record.inputs})")
