"""The totals that a kernel keeps for each segment."""

from functools import partial

import numpy as np
from numpy.typing import NDArray

from ulpcheck.judge import outcome
from ulpcheck.judge.outcome import EDGES, FINDING_FLAGS, MISROUNDED, OVER_LIMIT, error_code_of
from ulpcheck.judge.signed_error import MEASURES as MEASURES
from ulpcheck.kernels import ops
from ulpcheck.kernels.graph import Value, f64, i32, u32
from ulpcheck.kernels.program import Program, Total
from ulpcheck.scoring.lane_case import Score

Summary = NDArray[np.float64]  # A line for each segment, and the columns of `COLUMN`.

_COUNTED = {"unscored": outcome.UNSCORED, "outside": outcome.OUTSIDE, "undecided": outcome.UNDECIDED}
_FATAL = {outcome.WRONG_CLASS: "fatal-class", outcome.ZERO_SIGN: "fatal-sign"}
_KINDS = {flag: kind for kind, flag in FINDING_FLAGS.items()}
ABOVE = [f"above {edge}" for edge in EDGES]
# The counts come first, so that one sum over segments serves for them all. Positions in the batch come last.
COUNTS = ["misrounded", *ABOVE, *_COUNTED, *_FATAL.values(), *FINDING_FLAGS]
# A peak is the largest error code: of all lanes, and of those over the limit.
_EXTREMES = {"peak": "greatest", "peak over": "greatest"}
_EXTREMES |= {f"first {kind}": "least" for kind in FINDING_FLAGS}
_EXTREMES |= {f"last {kind}": "greatest" for kind in FINDING_FLAGS}
# Of the signed error of the scored lanes, in each measure. `low` and `high` are bounds on it. `outward` sums the error
# times the sign of the exact value. Errors beyond 2^+-400 in size are scaled by 2^-+600, and their squares kept apart.
_SIGNED = {"least": ["low"], "greatest": ["high"], "sum": ["sum", "outward", "squares", "vast squares", "tiny squares"]}
TOTALS = dict.fromkeys(COUNTS, Total("sum")) | {name: Total(kind) for name, kind in _EXTREMES.items()}
TOTALS |= {f"{name} {each}": Total(kind, f64) for kind in _SIGNED for name in _SIGNED[kind] for each in MEASURES}
COLUMN = {name: column for column, name in enumerate(TOTALS)}
LOWS, HIGHS = ([COLUMN[f"{end} {measure}"] for measure in MEASURES] for end in ("low", "high"))
POSITIONS = slice(COLUMN["peak over"] + 1, len(COUNTS) + len(_EXTREMES))
_LOCATED = [COLUMN[kind] for kind in FINDING_FLAGS] * 2  # For each of `POSITIONS`, the count that it belongs to.
NEUTRAL_LINE = np.array([total.neutral for total in TOTALS.values()], np.float64)
_JOINS = [
    (join, np.flatnonzero([total.kind == kind for total in TOTALS.values()]))
    for join, kind in ((np.add, "sum"), (np.maximum, "greatest"), (np.minimum, "least"))
]
_GROUP_ENDS = (5, 9, len(EDGES))  # Errors above 1, and above 4, are counted only in vectors that have one.


def declare_totals(program: Program) -> None:
    program.totals.update(TOTALS)


def merged(summary: Summary, starts: NDArray[np.integer]) -> Summary:
    """One line for each run of lines. No run is empty."""
    whole = np.empty((len(starts), len(COLUMN)))
    for join, columns in _JOINS:
        whole[:, columns] = join.reduceat(summary[:, columns], starts)
    return whole


def joined(left: Summary, right: Summary) -> Summary:
    """Line by line."""
    whole = np.empty_like(left)
    for join, columns in _JOINS:
        whole[:, columns] = join(left[:, columns], right[:, columns])
    return whole


def moved(summary: Summary, shifts: NDArray[np.integer] | int) -> Summary:
    """Adds to the positions of its findings, in place, for lanes that were scored elsewhere than they lie."""
    summary[:, POSITIONS] += shifts * (summary[:, _LOCATED] > 0)
    return summary


def count_edges(program: Program, error_code: Value, first: int = 0) -> list[Value]:
    """Counts the errors above each histogram edge, from the one numbered `first` on."""
    end = next(end for end in _GROUP_ENDS if end > first)
    for edge in range(first, end):
        above = error_code.view(i32) > error_code_of(EDGES[edge])
        program.count(ABOVE[edge], above)
    if end < len(EDGES):
        ops.when(above, partial(count_edges, program, error_code, end))
    return []


def locate(program: Program, flag: int, found: Value, error_code: Value | None = None) -> list[Value]:
    """Counts the lanes that have a finding, and keeps the positions of the first and the last."""
    kind = _KINDS[flag]
    program.count(kind, found)
    program.least(f"first {kind}", program.index | ops.where(found, 0, u32(-1)))
    program.greatest(f"last {kind}", ops.where(found, program.index, 0))
    if flag == OVER_LIMIT and error_code is not None:
        program.greatest("peak over", ops.where(found, error_code, 0))
    return []


def summarise(program: Program, score: Score, counted: Value) -> list[Value]:
    """Adds the scores of the `counted` lanes."""
    error_code, flags = (ops.where(counted, part, 0) for part in score)

    def has(mask: int) -> Value:
        return flags & mask != 0

    def count_finding(flag: int) -> list[Value]:
        if flag in _FATAL:
            program.count(_FATAL[flag], has(flag) & has(outcome.FATAL))
        return locate(program, flag, has(flag), error_code)

    def count_findings() -> list[Value]:
        for flag in _KINDS:
            ops.when(has(flag), partial(count_finding, flag))
        return []

    def count_unusual() -> list[Value]:
        for name, mask in _COUNTED.items():
            program.count(name, has(mask))
        ops.when(has(sum(_KINDS)), count_findings)
        return []

    program.greatest("peak", error_code)
    program.count("misrounded", has(MISROUNDED))
    ops.when(error_code.view(i32) > error_code_of(EDGES[0]), partial(count_edges, program, error_code))
    ops.when(has(~MISROUNDED), count_unusual)
    return []
