"""What --csv writes: every input of a small run with its errors, or else the profile."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from ulpcheck.checks.plan import Plan
from ulpcheck.judge.outcome import FINDING_FLAGS, MISROUNDED, OVER_LIMIT, UNSCORED
from ulpcheck.judge.rules import Rules
from ulpcheck.judge.signed_error import MEASURES
from ulpcheck.numbers.arrays import values_of
from ulpcheck.numbers.formats import IntegerFormat
from ulpcheck.numbers.signature import ARGUMENT_NAMES
from ulpcheck.records.result import Result
from ulpcheck.scoring.scorer import Detail
from ulpcheck.scoring.signed_errors import STORED
from ulpcheck.support.files import write_atomically

MOST_ROWS = 1 << 17
Row = tuple[Any, ...]
_FLAGS = {"misrounded": MISROUNDED, **FINDING_FLAGS}


def lists_inputs(plan: Plan) -> bool:
    return bool(plan.options.csv) and plan.inputs.kind != "search" and plan.inputs.size <= MOST_ROWS


def _errors(detail: Detail, measure: str) -> list[float | None]:
    errors = zip(detail.flags.tolist(), (detail.errors[STORED.index(f"error {measure}")] + 0.0).tolist(), strict=True)
    return [None if flags & UNSCORED else float(f"{error:.9g}") for flags, error in errors]


def rows_of(plan: Plan, details: Sequence[Detail]) -> Iterator[Row]:
    """From a whole batch's detail for each tally, or from none. Both parts of a result get its normwise error."""
    for rules, detail in zip(plan.rules, details, strict=False):
        yield from _rows_of_output(rules, detail, details[len(plan.rules) :])


def _rows_of_output(rules: Rules, detail: Detail, normwise: Sequence[Detail]) -> Iterator[Row]:
    sides = list(zip((*detail.lanes.arguments, detail.lanes.results), rules.signature.formats, strict=True))
    flags = np.bitwise_or.reduce([detail.flags, *(whole.flags & OVER_LIMIT for whole in normwise)]).tolist()
    remarks = {each: " ".join(name for name, flag in _FLAGS.items() if each & flag) for each in set(flags)}
    return zip(
        *(
            (bits.view(format.dtype) if isinstance(format, IntegerFormat) else values_of(bits, format)).tolist()
            for bits, format in sides
        ),
        *(_errors(detail, measure) for measure in MEASURES),
        *(_errors(whole, "ulp") for whole in normwise),
        *(map(format.hex, bits.tolist()) for bits, format in sides),
        map(remarks.__getitem__, flags),
        [rules.output.name * (len(rules.function.outputs) > 1)] * len(flags),
        strict=True,
    )


def write_csv(plan: Plan, result: Result, rows: Sequence[Row]) -> None:
    from ulpcheck.records.suite import as_suite
    from ulpcheck.reports import table

    assert plan.options.csv
    if not lists_inputs(plan):
        return write_atomically(plan.options.csv, table.render(as_suite(result)))
    names = [*ARGUMENT_NAMES[: (arity := len(plan.inputs.formats))], "result"]
    titles = [*names, *MEASURES, *["norm"] * bool(plan.norm), *(f"{name}_bits" for name in names), "remarks", "output"]
    ordered = sorted(rows, key=lambda row: ([(x != x, x if x == x else 0) for x in row[:arity]], row[-arity - 3 :]))
    write_atomically(plan.options.csv, table.as_csv(titles, ordered))
