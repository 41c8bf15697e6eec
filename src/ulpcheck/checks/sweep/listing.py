"""What --csv writes: every input of a small run with its errors, or else the profile."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from ulpcheck.checks.plan import Plan
from ulpcheck.judge.outcome import FINDING_FLAGS, MISROUNDED, UNSCORED
from ulpcheck.judge.signed_error import MEASURES
from ulpcheck.numbers.arrays import values_of
from ulpcheck.numbers.signature import ARGUMENT_NAMES
from ulpcheck.records.result import Result
from ulpcheck.records.suite import as_suite
from ulpcheck.scoring.lanes import Evaluated, Layout
from ulpcheck.scoring.scorer import Scorer
from ulpcheck.scoring.signed_errors import STORED
from ulpcheck.support.files import write_atomically

MOST_ROWS = 1 << 17
Row = tuple[Any, ...]
_FLAGS = {"misrounded": MISROUNDED, **FINDING_FLAGS}


def lists_inputs(plan: Plan) -> bool:
    return bool(plan.options.csv) and plan.inputs.kind != "search" and plan.inputs.size <= MOST_ROWS


def rows_of(scorer: Scorer, evaluated: Evaluated, layout: Layout) -> Iterator[Row]:
    rules, detail = scorer.rules, scorer.detail(evaluated, layout, np.arange(len(layout.segments)), with_errors=True)
    sides = list(zip((*detail.lanes.arguments, detail.lanes.results), rules.signature.formats, strict=True))
    errors = (detail.errors[STORED.index(f"error {measure}")] + 0.0 for measure in MEASURES)
    flags = detail.flags.tolist()
    remarks = {each: " ".join(name for name, flag in _FLAGS.items() if each & flag) for each in set(flags)}
    return zip(
        *(values_of(bits, format).tolist() for bits, format in sides),
        *(
            [None if own & UNSCORED else float(f"{error:.9g}") for own, error in zip(flags, each.tolist(), strict=True)]
            for each in errors
        ),
        *(map(format.hex, bits.tolist()) for bits, format in sides),
        map(remarks.__getitem__, flags),
        [rules.output.name * (len(rules.function.outputs) > 1)] * len(flags),
        strict=True,
    )


def write_csv(plan: Plan, result: Result, rows: Sequence[Row]) -> None:
    from ulpcheck.reports import table

    assert plan.options.csv
    if not lists_inputs(plan):
        return write_atomically(plan.options.csv, table.render(as_suite(result)))
    names = [*ARGUMENT_NAMES[: (arity := len(plan.inputs.formats))], "result"]
    titles = [*names, *MEASURES, *(f"{name}_bits" for name in names), "remarks", "output"]
    ordered = sorted(rows, key=lambda row: ([(x != x, x if x == x else 0) for x in row[:arity]], row[-arity - 3 :]))
    write_atomically(plan.options.csv, table.as_csv(titles, ordered))
