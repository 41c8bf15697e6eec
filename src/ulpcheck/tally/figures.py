"""Writes a tally's figures and findings into a result."""

from collections.abc import Sequence
from decimal import ROUND_CEILING, Context, Decimal
from functools import lru_cache
from itertools import pairwise
from typing import cast

import numpy as np

from ulpcheck.functions import FUNCTIONS
from ulpcheck.functions.output import ExactOutput
from ulpcheck.inputs.regions import Regions
from ulpcheck.judge.outcome import EDGES, error_at
from ulpcheck.numbers.formats import FORMATS, FloatFormat, Format
from ulpcheck.numbers.signature import Signature
from ulpcheck.records.caveat import record_proof, texts
from ulpcheck.records.outputs import for_output
from ulpcheck.records.result import FINDING_KINDS, Bin, Case, Classes, Errors, Finding, OutputFigures, Region, Result
from ulpcheck.records.verdict import apply_verdict, mark_failures
from ulpcheck.scoring.summary import ABOVE
from ulpcheck.tally.diagnosis import diagnose
from ulpcheck.tally.error_figures import by_size, errors_of, normwise_figures, take_averages, worst_errors
from ulpcheck.tally.error_totals import IN_DOMAIN, kept
from ulpcheck.tally.finding_intervals import MAX_CELLS, Cells
from ulpcheck.tally.keyed_totals import KeyedTotals
from ulpcheck.tally.loaded_code import PROBE_RESULTS
from ulpcheck.tally.profile import FineCells, profile_of
from ulpcheck.tally.signal_faults import breakdown
from ulpcheck.tally.tally import EXAMPLES, REGION_COUNTS, REGION_JOINS, RunTally, Tally
from ulpcheck.tally.worst_cases import LARGEST

_THREE_DIGITS = Context(3, ROUND_CEILING)
_OVER_LIMIT = 1 + REGION_COUNTS.index("over-limit")  # In a region's line.
_UNPROMISED = "are measured but held to nothing: the specification makes no promise there."
_VALUELESS = (
    "are held to nothing: the reference has no value there, or a specification makes no promise. "
    "Those without a value count as correct."
)
_JOINT = "An earlier release did not record which output was wrong, so the faults that it found count against each."


def example_rows(cells: Cells, for_merging: bool) -> list[int]:
    """The cells whose first inputs serve as examples. A merged interval may begin at any run of a shard."""
    return [first for first, _ in (cells.intervals(MAX_CELLS) if for_merging else cells.intervals()[:EXAMPLES])]


def _finding(kind: str, tally: Tally, signature: Signature) -> Finding:
    cells, spell, arity = tally.cells[kind], signature.spell, signature.arity
    rows = cells.intervals()
    intervals = [[spell(cells.first(first, arity)), spell(cells.last(last, arity))] for first, last in rows]
    # Of two cases for one input, the mixed-lane pass's wins, since it records the batch that reproduces it.
    judged = {str(case.input): case for case in sorted(tally.examples.get(kind, []), key=lambda case: bool(case.batch))}
    examples = [judged[str(first)] for first, _ in intervals[:EXAMPLES] if str(first) in judged]
    coarsened = sum(cells.span(*interval) for interval in rows) > cells.count
    note = breakdown(kind, tally.counts)
    return Finding(kind, cells.count, intervals[0][0], intervals, coarsened, examples=examples, note=note)


@lru_cache(maxsize=1024)
def _rounded_up(error_code: int) -> float | None:
    # A code exceeds its error by up to 2^-20 of it, which must not turn 0.5 into 0.501.
    if error_code < 0:
        return None
    return float(_THREE_DIGITS.create_decimal(Decimal(float(error_at(max(error_code - 1, 0))))))


def _classes(tally: Tally) -> Classes:
    """The worst counts of several outputs can add up to more than the inputs, and then none is called correct."""
    incorrect = [tally.counts[name] for name in ("flushed", "wrong-class", "zero-sign", "misrounded")]
    return Classes(max(tally.counts["inputs"] - sum(incorrect), 0), *incorrect)


def _fatal(tally: Tally) -> dict[str, int]:
    return {"wrong-class": tally.counts["fatal-class"], "zero-sign": tally.counts["fatal-sign"]}


def _max_ulp(tally: Tally) -> tuple[float | None, Case | None]:
    """With its case, if that is not the first of the worst."""
    if tally.worst and LARGEST.of_case(tally.largest[0])[0] < LARGEST.of_case(tally.worst[0])[0]:
        return tally.largest[0].ulp, tally.largest[0]
    return tally.worst[0].ulp if tally.worst else None, None


def _write_errors(record: Result | OutputFigures, tally: Tally, result: Result, format: Format) -> None:
    """After the other figures of one output. `format` is that of the first argument."""
    totals, scored = tally.errors, tally.counts["inputs"] - tally.counts["unscored"]
    measure = "ulp" if result.measure == "norm" else result.measure
    record.errors = errors_of(totals, scored, record.max_ulp, measure)
    record.worst_in_domain, record.profile, record.diagnosis, record.region_errors = None, None, [], []
    if totals is None or record.errors is None:
        return
    if tally.counts["outside"] and IN_DOMAIN in totals.extremes:
        record.worst_in_domain = by_size(each.case for each in totals.extremes[IN_DOMAIN])
    cells, rounded_to = FineCells.of(totals.cells, format), FORMATS[record.result_format]
    record.profile = []
    if len(cells.count) and isinstance(rounded_to, FloatFormat):
        record.profile = profile_of(cells, measure, getattr(record.errors, measure), rounded_to.precision)
        if result.coverage.kind != "search":  # Its inputs crowd where the error is large.
            record.diagnosis = diagnose(
                cells,
                record.worst,
                result.rounding,
                measure,
                has_others=len(result.values(record.worst[0].input)) > 1,
            )
    if peaks := dict(zip(*(each.ravel().tolist() for each in totals.regions.table()), strict=True)):
        sizes = (peaks.get(key, -1.0) for key, *_ in tally.regions.rows())
        record.region_errors = [
            None if size < 0 else float(_THREE_DIGITS.create_decimal(Decimal(size))) for size in sizes
        ]


def _join_errors(result: Result) -> None:
    """Of several outputs. The profile is that of the one with the largest error."""
    outputs = [for_output(result, each) for each in result.outputs]
    worst = max(outputs, key=lambda each: each.max_by(each.measure) or 0)
    result.errors = worst_errors([each.errors for each in outputs], result.max_ulp)
    result.profile, result.diagnosis, result.region_errors = worst.profile, worst.diagnosis, worst.region_errors
    in_domain = [case for each in outputs for case in each.worst_in_domain or ()]
    result.worst_in_domain = by_size(in_domain, kept(IN_DOMAIN)) or None


def _with_normwise_findings(tally: Tally, norm: Tally) -> None:
    """Under a normwise limit the parts have none of their own."""
    if "over-limit" in norm.cells:
        keys, lines = norm.regions.table()
        regions = KeyedTotals(REGION_JOINS, keys, np.where(np.arange(len(REGION_JOINS)) == _OVER_LIMIT, lines, -1))
        tally.add(Tally(regions=regions, cells=norm.cells, examples=norm.examples))


def _write_normwise(result: Result, norm: Tally, regions: KeyedTotals, format: Format) -> None:
    """After the parts' errors are joined. Under --measure norm, the top level's plots and listed cases are its."""
    assert result.errors and norm.errors
    scored = norm.counts["inputs"] - norm.counts["unscored"]
    figures = result.errors.norm = normwise_figures(norm.errors, scored, norm.worst + norm.largest)
    if result.measure != "norm":
        return
    cells, in_domain = FineCells.of(norm.errors.cells, format), norm.errors.extremes.get(IN_DOMAIN, [])
    precision = cast(FloatFormat, FORMATS[result.result_format]).precision
    result.profile, result.diagnosis = profile_of(cells, "ulp", figures, precision) if len(cells.count) else [], []
    result.worst_in_domain = by_size(each.case for each in in_domain if norm.counts["outside"]) or None
    peaks = {key: peak for key, *_, peak in norm.regions.rows()}
    result.region_errors = [_rounded_up(peaks.get(key, -1)) for key, *_ in regions.rows()]


def _write_figures(record: Result | OutputFigures, tally: Tally, signature: Signature) -> None:
    counts, regions = tally.counts, Regions(signature.arguments)
    record.misrounded, record.classes, record.worst = counts["misrounded"], _classes(tally), tally.worst
    record.max_ulp, record.largest = _max_ulp(tally)
    above = [counts["inputs"] - counts["unscored"], *(counts[name] for name in ABOVE), 0]
    record.histogram = [
        Bin(edge, more - fewer) for edge, (more, fewer) in zip((*EDGES, None), pairwise(above), strict=True)
    ]
    record.by_binade = []
    for region, inputs, misrounded, wrong_class, over_limit, peak in tally.regions.rows():
        first, last = map(signature.spell, regions.shown_corners(region))
        record.by_binade.append(Region(first, last, inputs, misrounded, wrong_class, over_limit, _rounded_up(peak)))
    record.findings = [_finding(kind, tally, signature) for kind in FINDING_KINDS if kind in tally.cells]


def _all_errors(result: Result) -> list[Errors | None]:
    return [result.errors, *(each.errors for each in result.outputs)]


def _is_exact(result: Result) -> bool:
    function = None if "reference" in result.options else FUNCTIONS.get(result.function)
    return function is not None and all(isinstance(output, ExactOutput) for output in function.outputs)


def fill_in(result: Result, found: RunTally, arguments: Sequence[Format], sample: Result | None = None) -> None:
    """The result must already list its outputs, if it has several. `sample` gives a search its means."""
    outputs, normwise = found.outputs[: len(result.outputs) or 1], found.outputs[len(result.outputs) or 1 :]
    tally, signature = Tally.worst_of(outputs), Signature(tuple(arguments), ())
    for norm in normwise:
        _with_normwise_findings(tally, norm)
    counts, coverage = tally.counts, result.coverage
    coverage.inputs, coverage.mixed_lane_inputs = counts["inputs"], counts["mixed"]
    coverage.exhaustive = coverage.kind == "exhaustive" and counts["inputs"] == coverage.planned
    _write_figures(result, tally, signature)
    if any(each.errors is None for each in found.outputs):
        result.measure, result.limit_in_measure = "ulp", None
    for output, own in zip(result.outputs, found.outputs, strict=False):
        _write_figures(output, own, signature)
        _write_errors(output, own, result, arguments[0])
        mark_failures(output.findings, _fatal(own), result)
    if result.outputs:
        _join_errors(result)
        for norm in normwise:
            _write_normwise(result, norm, tally.regions, arguments[0])
    else:
        _write_errors(result, found.outputs[0], result, arguments[0])
    if sample is not None:
        for own_errors, source in zip(_all_errors(result), _all_errors(sample), strict=True):
            take_averages(own_errors, source)
    if found.state_faults:
        note = "; ".join(sorted(found.state_faults))
        result.findings.append(Finding("fp-state", len(found.state_faults), None, [], note=note))

    noted, lacks_values = texts(found.caveats, "untraced", "no-value"), bool(texts(found.caveats, "no-value"))
    outside = f"{counts['outside']:,} of the inputs {_VALUELESS if lacks_values else _UNPROMISED}"
    # A merged result starts as a copy of one shard's, which has these notes for its own share.
    own_notes = [note for note in result.notes if not note.endswith((_UNPROMISED, _VALUELESS, _JOINT, *noted))]
    result.notes = own_notes + noted + [outside] * bool(counts["outside"]) + [_JOINT] * found.has_joint_faults
    result.target_details |= {name: value for name, value in found.code.details.items() if name != PROBE_RESULTS}
    result.oracle.judged, result.oracle.audited = found.judged, counts["audited"]
    record_proof(result.oracle, found.caveats)
    apply_verdict(result, _fatal(tally), counts["inputs"] - counts["outside"], lacks_values, _is_exact(result))
