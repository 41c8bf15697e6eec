"""The totals that a kernel keeps for each segment."""

from ulpcheck.kernels import ops
from ulpcheck.kernels.graph import Value, i32, u32
from ulpcheck.kernels.program import Program
from ulpcheck.oracle import outcome
from ulpcheck.oracle.outcome import EDGES, FINDING_FLAGS, MISROUNDED, OVER_LIMIT, level_of
from ulpcheck.scoring.subject import Score

_COUNTED = {"unscored": outcome.UNSCORED, "outside": outcome.OUTSIDE, "undecided": outcome.UNDECIDED}
_FATAL = {"fatal-class": outcome.WRONG_CLASS, "fatal-sign": outcome.ZERO_SIGN}
ABOVE = [f"above {edge}" for edge in EDGES]
# The counts come first, so that one sum over segments serves for them all.
COUNTS = ["misrounded", *ABOVE, *_COUNTED, *_FATAL, *FINDING_FLAGS]
_EXTREMES = {"peak": "greatest", "peak over": "greatest"}
_EXTREMES |= {f"first {kind}": "least" for kind in FINDING_FLAGS} | {
    f"last {kind}": "greatest" for kind in FINDING_FLAGS
}
COLUMN = {name: column for column, name in enumerate([*COUNTS, *_EXTREMES])}
_GROUPS = (5, 9, len(EDGES))  # Errors above 1, and above 4, are counted only in vectors that have one.


def summarise(program: Program, score: Score) -> None:
    program.totals.update(dict.fromkeys(COUNTS, "count") | _EXTREMES)
    level, flags = (ops.where(program.active, part, 0) for part in score)

    def has(mask: int) -> Value:
        return flags & mask != 0

    def count_edges(group: int) -> list[Value]:
        for edge in range(_GROUPS[group - 1] if group else 0, _GROUPS[group]):
            above = level.view(i32) > level_of(EDGES[edge])
            program.count(ABOVE[edge], above)
        if group + 1 < len(_GROUPS):
            ops.when(above, lambda: count_edges(group + 1))
        return []

    def locate(kind: str, mask: int) -> list[Value]:
        program.count(kind, has(mask))
        program.least(f"first {kind}", ops.where(has(mask), program.index, u32(-1)))
        program.greatest(f"last {kind}", ops.where(has(mask), program.index, 0))
        if mask == OVER_LIMIT:
            program.greatest("peak over", ops.where(has(mask), level, 0))
        for name in (name for name, fatal in _FATAL.items() if fatal == mask):
            program.count(name, has(mask) & has(outcome.FATAL))
        return []

    def locate_findings() -> list[Value]:
        for kind, mask in FINDING_FLAGS.items():
            ops.when(has(mask), lambda kind=kind, mask=mask: locate(kind, mask))  # type: ignore[misc]
        return []

    def count_unusual() -> list[Value]:
        for name, mask in _COUNTED.items():
            program.count(name, has(mask))
        ops.when(has(sum(FINDING_FLAGS.values())), locate_findings)
        return []

    program.greatest("peak", level)
    program.count("misrounded", has(MISROUNDED))
    count_edges(0)
    ops.when(has(~MISROUNDED), count_unusual)
