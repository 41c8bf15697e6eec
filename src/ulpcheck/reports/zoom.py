"""What the page's script needs to zoom a chart, and to spell the command that sweeps the zoomed range."""

import json
import math
import shlex
from collections.abc import Iterator
from contextlib import suppress
from itertools import groupby, islice
from typing import Any

from ulpcheck.numbers.formats import Format
from ulpcheck.records.result import UNITS, ProfileCell, Result
from ulpcheck.reports import numbers
from ulpcheck.reports.axis import ChartLayout
from ulpcheck.reports.plot import Plot, joined, ordinal_of, pattern_of, value_of

# The flags that choose a run's inputs, or whose limit is on all of them together, with how many words follow each.
_OF_THE_WHOLE = dict.fromkeys(("samples", "seed", "inputs", "include", "search", "rounds", "distribution"), 1)
_OF_THE_WHOLE |= {"range": 2, "exhaustive": 0, "max-misrounded": 1, "max-bias": 1, "max-rms": 1, "measure": 1}


def _kept_words(result: Result) -> Iterator[str]:
    """A run refuses limits that are all on ranges which it does not enter."""
    dropped = _OF_THE_WHOLE | ({} if result.options.keys() & {"max-ulp", "spec"} else {"limit": 3})
    with suppress(ValueError):
        words = iter(shlex.split(result.command))
        for word in words:
            name, equals, _ = word.removeprefix("--").partition("=")
            if word.startswith("--") and name in dropped:
                list(islice(words, 0 if equals else dropped[name]))
            else:
                yield word


def _about(result: Result, zoomed: int) -> dict[str, Any]:
    """`zoomed` arguments get their ranges from the script."""
    words = [*_kept_words(result), *["--measure", result.measure] * (result.measure != "ulp")]
    later = "".join(f" --range {' '.join(ends or ('-inf', 'inf'))}" for ends in result.coverage.range[zoomed:])
    arity = len(numbers.arguments(result.by_binade[0].first)) if result.by_binade else 1
    return {"command": shlex.join(words) if result.command else "", "later": later, "arity": arity}


def _stretch(format: Format, span: tuple[float, float], first: str, last: str) -> list[Any]:
    values = (value_of(format, ordinal_of(format, end)) for end in (first, last))
    spelled = (f"{value:.{9 if format.width <= 32 else 17}g}".replace("inf", "Infinity") for value in values)
    return [*(round(end, 6) for end in span), first, last, *spelled]


def _rows(plot: Plot, cells: list[ProfileCell], most: int) -> list[list[Any]]:
    if len(cells) > most:
        cells = [joined(list(run)) for _, run in groupby(cells, lambda cell: int(plot.place_of(cell.first) * most))]
    return [
        [
            *_stretch(plot.format, plot.across.span(cell.first, cell.last), cell.first, cell.last),
            cell.count,
            *(None if math.isnan(each) else float(f"{each:.5g}") for each in (cell.low, cell.mean, cell.high)),
        ]
        for cell in cells
    ]


def _text(data: dict[str, Any]) -> str:
    return json.dumps(data, separators=(",", ":"))


def of_plot(plot: Plot, most_cells: int) -> str:
    """A row has a stretch's two places along the axis, its patterns and its values; then its count and errors."""
    rows, earlier = (_rows(plot, cells, most_cells) for cells in (plot.cells, plot.earlier))
    faults = [[round(end, 6) for end in plot.across.span(*each)] for each in plot.faults[:most_cells]]
    drawn = {"earlier": earlier, "faults": faults, "limit": plot.limit, "linear": plot.up.unit}
    return _text(_about(plot.result, 1) | drawn | {"axes": [rows], "unit": UNITS[plot.result.measure]})


def of_map(result: Result, layout: ChartLayout) -> str:
    axes = []
    for place, axis in enumerate(layout.axes):
        format, rows = axis.format, []
        asked = [ordinal_of(format, end) for ends in result.coverage.range[place : place + 1] for end in ends]
        for ends in {
            (numbers.arguments(each.first)[place], numbers.arguments(each.last)[place]) for each in result.by_binade
        }:
            low, high = sorted(ordinal_of(format, end) for end in ends)
            ordinals = (max(low, asked[0]), min(high, asked[1])) if asked else (low, high)
            first, last = (pattern_of(format, each) for each in ordinals)
            rows.append(_stretch(format, (axis.fraction(first), axis.fraction(last)), first, last))
        axes.append(sorted(rows))
    return _text(_about(result, 2) | {"axes": axes})
