"""Writes a tally's figures and findings into a result."""

from decimal import ROUND_CEILING, Context, Decimal
from itertools import pairwise

from ulpcheck.checks.mixed_lanes.mixed_pass import EXAMPLES
from ulpcheck.checks.options import FINDING_KINDS
from ulpcheck.inputs.regions import Regions
from ulpcheck.judge.cases import spell_input
from ulpcheck.judge.outcome import EDGES, error_at
from ulpcheck.numbers.formats import Format
from ulpcheck.records.result import Bin, Classes, Finding, Input, Region, Result
from ulpcheck.records.verdict import apply_verdict
from ulpcheck.scoring.summary import ABOVE
from ulpcheck.tally.finding_intervals import FIRST, LAST, MAX_CELLS, Cells
from ulpcheck.tally.tally import WITNESS, Tally
from ulpcheck.tally.worst_cases import LARGEST

INTERVALS = 256
_NOTED_EXAMPLES = 3
_UNPROMISED = "are measured but held to nothing: the specification makes no promise there."


def example_rows(cells: Cells, for_merging: bool) -> list[int]:
    """The cells whose first inputs serve as examples. A merged interval may begin at any run of a shard."""
    return [first for first, _ in cells.intervals(MAX_CELLS if for_merging else INTERVALS)][
        : None if for_merging else EXAMPLES
    ]


def _finding(kind: str, cells: Cells, tally: Tally, formats: tuple[Format, ...]) -> Finding:
    def spell(row: int, columns: slice) -> Input:
        return spell_input(formats, cells.rows[row, columns].tolist()[-len(formats) :])

    rows = cells.intervals(INTERVALS)
    intervals = [[spell(first, FIRST), spell(last, LAST)] for first, last in rows]
    # Of two cases for one input, that of the mixed-lane pass has the batch.
    judged = {str(case.input): case for case in sorted(tally.examples.get(kind, []), key=lambda case: bool(case.batch))}
    examples = [judged[str(first)] for first, _ in intervals[:EXAMPLES] if str(first) in judged]
    coarsened = sum(cells.span(*interval) for interval in rows) > cells.count
    # A table of examples shows only the first result, and the fault may be in another.
    note = "; ".join([f"{case.input} gives {case.note}" for case in examples if case.note][:_NOTED_EXAMPLES])
    return Finding(kind, cells.count, intervals[0][0], intervals, coarsened, examples=examples, note=note)


def _rounded_up(error_code: int) -> float | None:
    # A level exceeds its error by up to 2^-20 of it, which must not turn 0.5 into 0.501.
    return (
        None
        if error_code < 0
        else float(Context(3, ROUND_CEILING).create_decimal(Decimal(float(error_at(max(error_code - 1, 0))))))
    )


def fill_in(result: Result, tally: Tally, formats: tuple[Format, ...]) -> None:
    """`formats` are those of the arguments."""
    counts, regions = tally.counts, Regions(formats[0], len(formats))
    result.coverage.inputs, result.coverage.mixed_lane_inputs = counts["inputs"], counts["mixed"]
    result.coverage.exhaustive = result.coverage.kind == "exhaustive" and counts["inputs"] == result.coverage.planned
    result.misrounded = counts["misrounded"]
    incorrect = [counts[name] for name in ("flushed", "wrong-class", "zero-sign", "misrounded")]
    result.classes = Classes(counts["inputs"] - sum(incorrect), *incorrect)
    result.worst = tally.worst
    result.max_ulp, result.largest = tally.worst[0].ulp if tally.worst else None, None
    if tally.worst and LARGEST.of_case(tally.largest[0])[0] < LARGEST.of_case(tally.worst[0])[0]:
        result.max_ulp, result.largest = tally.largest[0].ulp, tally.largest[0]
    above = [counts["inputs"] - counts["unscored"], *(counts[name] for name in ABOVE), 0]
    result.histogram = [
        Bin(edge, more - fewer) for edge, (more, fewer) in zip((*EDGES, None), pairwise(above), strict=True)
    ]
    result.by_binade = [
        Region(*(spell_input(formats, corner) for corner in regions.corners(region)), *row[:-1], _rounded_up(row[-1]))  # type: ignore[call-arg, arg-type]
        for region, row in sorted(tally.regions.items())
    ]
    result.findings = [
        _finding(kind, tally.cells[kind], tally, formats) for kind in FINDING_KINDS if kind in tally.cells
    ]
    if tally.state_faults:
        note = "; ".join(sorted(tally.state_faults))
        result.findings.append(Finding("fp-state", len(tally.state_faults), None, [], note=note))
    result.notes = [note for note in result.notes if not note.endswith(_UNPROMISED)]
    if counts["outside"]:
        result.notes.append(f"{counts['outside']:,} of the inputs {_UNPROMISED}")
    result.target_details |= {name: value for name, value in tally.details.items() if name != WITNESS}
    result.oracle.judged, result.oracle.audited = counts["judged"], counts["audited"]
    fatal = {"wrong-class": counts["fatal-class"], "zero-sign": counts["fatal-sign"]}
    apply_verdict(result, fatal, counts["inputs"] - counts["outside"])
