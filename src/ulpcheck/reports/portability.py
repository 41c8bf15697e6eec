"""A gate whose matrix is `emulate`, as a table: a row for each function, and a column for each device model."""

import re
from typing import NamedTuple

from ulpcheck.records.suite import Check, Suite
from ulpcheck.reports import wording


class Portability(NamedTuple):
    models: list[str]
    rows: dict[str, list[Check | None]]


def _row_and_model(check: Check) -> tuple[str, str] | None:
    """From the tags in the name of a cell of a matrix."""
    given = None if check.result is None else check.result.options.get("emulate")
    model = re.escape(given) if isinstance(given, str) else ".*?"
    if not (tag := re.search(rf"(?<=\[)emulate=({model})(?:, |(?=\]$))|, emulate=({model})(?=, |\]$)", check.name)):
        return None
    return (check.name[: tag.start()] + check.name[tag.end() :]).removesuffix("[]"), tag[1] or tag[2]


def portability(suite: Suite) -> Portability | None:
    """None unless there are models to compare."""
    cells = {place: check for check in suite.checks if (place := _row_and_model(check))}
    models = list(dict.fromkeys(model for _, model in cells))
    rows = {row: [cells.get((row, model)) for model in models] for row, _ in cells}
    return Portability(models, rows) if len(models) > 1 else None


def caption(suite: Suite) -> str:
    return f"{wording.maximum_title(*(check.result for check in suite.checks))} under each device model"
