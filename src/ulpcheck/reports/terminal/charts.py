"""The histogram, and the map of where the error lies, drawn in characters."""

import math

from ulpcheck.records.result import Result
from ulpcheck.reports import numbers
from ulpcheck.reports.axis import Axis, Cell, ChartLayout, Scale, bar_length, is_over_limit, largest_error, layout_of
from ulpcheck.reports.terminal.styled_text import Styled, StyledText

_COLUMN_TOPS = " ▁▂▃▄▅▆▇█"
_BAR_ENDS = " ▏▎▍▌▋▊▉"
_SHADES = "·░▒▓█"
_PROFILE_ROWS = 4
_MAP_ROWS = 12
_MARGIN = 11  # For the labels of the vertical axis.


def _colour(ulp: float, fails: bool) -> str:
    return "red" if fails else "cyan" if ulp <= 0.5 else "yellow"


def draw_histogram(out: StyledText, result: Result) -> None:
    bars = numbers.bars(result.histogram)
    if not bars:
        return
    out.heading("Error in ULPs", "results in each bin, log scale")
    total, largest = sum(bar.inputs for bar in bars), max(bar.inputs for bar in bars)
    room = out.width - 17 - max(len(bar.label) for bar in bars) - len(f"{largest:,}")
    rows: list[list[Styled | str]] = []
    for bar in bars:
        whole, eighths = divmod(math.ceil(bar_length(bar.inputs, largest) * room * 8), 8)
        colour = _colour(math.inf if bar.upper is None else bar.upper, is_over_limit(bar, result))
        drawn = ("█" * whole + _BAR_ENDS[eighths].strip(), colour)
        rows.append([bar.label, drawn, f"{bar.inputs:,}", (numbers.share(bar.inputs, total), "dim")])
    out.table(rows, "><>>")


def draw_regions(out: StyledText, result: Result) -> None:
    if len(result.by_binade) < 2 or not any(each.max_ulp or each.wrong_class for each in result.by_binade):
        return
    layout, columns = layout_of(result), out.width - _MARGIN - 3
    scale = Scale(largest_error(result))
    if len(layout.axes) == 1:
        _draw_profile(out, result, layout, columns, scale)
    else:
        _draw_map(out, result, layout, columns, scale)
    out.line(" " * (_MARGIN + 1), (_tick_labels(layout.axes[0], columns), "dim"))


def _frame(label: str) -> Styled:
    return f"{label:>{_MARGIN - 1}} {'┤' if label else '│'}", "dim"


def _draw_profile(out: StyledText, result: Result, layout: ChartLayout, columns: int, scale: Scale) -> None:
    grid = layout.cells(result.by_binade, (columns,))
    scored = result.max_ulp is not None
    legend = ["largest ULP error by input" if scored else "by input", *["log scale"] * scale.logarithmic]
    legend += ["▲ worst"] * bool(result.worst)
    out.heading("Where", ", ".join(legend + ["! fails"] * any(cell.fails for cell in grid.values())))
    for row in reversed(range(_PROFILE_ROWS if scored else 0)):
        label = numbers.error(scale.top, 3) if row == _PROFILE_ROWS - 1 else ""
        out.line(_frame(label), *(_column(grid.get((column,)), row, scale) for column in range(columns)))
    marks: list[Styled] = [("!", "red") if (c,) in grid and grid[c,].fails else ("─", "dim") for c in range(columns)]
    if result.worst:
        marks[layout.axes[0].cell(numbers.arguments(result.worst[0].input)[0], columns)] = ("▲", "bold")
    out.line((f"{'0' if scored else '':>{_MARGIN - 1}} └", "dim"), *marks)


def _column(cell: Cell | None, row: int, scale: Scale) -> Styled:
    if cell is None or cell.max_ulp is None:
        return " ", ""
    eighths = math.ceil(scale.height(cell.max_ulp) * _PROFILE_ROWS * 8) - 8 * row
    return _COLUMN_TOPS[min(max(eighths, 0), 8)], _colour(cell.max_ulp, cell.fails)


def _draw_map(out: StyledText, result: Result, layout: ChartLayout, columns: int, scale: Scale) -> None:
    grid = layout.cells(result.by_binade, (columns, _MAP_ROWS))
    out.heading("Where", f"x across, y up; {_SHADES} 0 to {numbers.error(scale.top, 3)} ULP, ▲ worst, ! fails")
    marks = {index: _shade(cell, scale) for index, cell in grid.items()}
    if result.worst:
        places = zip(layout.axes, numbers.arguments(result.worst[0].input), (columns, _MAP_ROWS), strict=False)
        marks[tuple(axis.cell(pattern, size) for axis, pattern, size in places)] = ("▲", "bold")
    labels = {min(int(at * _MAP_ROWS), _MAP_ROWS - 1): text for at, text in reversed(layout.axes[1].ticks()[:5])}
    for row in reversed(range(_MAP_ROWS)):
        out.line(_frame(labels.get(row, "")[: _MARGIN - 1]), *(marks.get((c, row), " ") for c in range(columns)))
    out.line((" " * _MARGIN + "└" + "─" * columns, "dim"))


def _shade(cell: Cell, scale: Scale) -> Styled:
    if cell.fails:
        return "!", "bold red"
    ulp = cell.max_ulp or 0
    return _SHADES[math.ceil(scale.height(ulp) * (len(_SHADES) - 1))], _colour(ulp, False)


def _tick_labels(axis: Axis, columns: int) -> str:
    line = " " * columns
    for fraction, label in axis.ticks():
        start = min(max(round(fraction * columns - len(label) / 2), 0), columns - len(label))
        if line[max(start - 3, 0) : start + len(label) + 3].isspace():
            line = line[:start] + label + line[start + len(label) :]
    return line
