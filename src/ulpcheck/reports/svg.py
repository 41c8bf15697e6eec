"""The charts of the HTML report.

Text is placed by percentages and shapes are stretched inside a nested viewBox, so a chart takes any width while its
lettering keeps its size.
"""

import math
from collections.abc import Iterator
from itertools import groupby

from markupsafe import Markup, escape

from ulpcheck.records.result import Result
from ulpcheck.reports import numbers
from ulpcheck.reports.axis import Axis, Cell, ChartLayout, Scale, bar_length, is_over_limit, largest_error, layout_of

_COLUMNS, _LEVELS = 512, 200
_SHADES = 6
_BAR_PITCH = 22


def _percent(fraction: float) -> str:
    return f"{round(100 * fraction, 2):g}%"


def _svg(kind: str, label: str, parts: list[str], height: int) -> Markup:
    return Markup(f'<svg class="{kind}" height="{height}" role="img" aria-label="{label}">{"".join(parts)}</svg>')


def _stretched(width: int, height: int, shapes: str, kind: str = "") -> str:
    return f'<svg class="{kind}" viewBox="0 0 {width} {height}" preserveAspectRatio="none">{shapes}</svg>'


def _path(kind: str, outline: str) -> str:
    return f'<path class="{kind}" d="{outline}"/>' if outline else ""


def histogram(result: Result, most_bars: int) -> Markup:
    bars = numbers.bars(result.histogram, most_bars)
    total, largest = sum(bar.inputs for bar in bars), max((bar.inputs for bar in bars), default=0)
    rows = []
    for index, bar in enumerate(bars):
        over = is_over_limit(bar, result)
        kind = "bad" if over else "good" if bar.upper is not None and bar.upper <= 0.5 else "fair"
        top = index * _BAR_PITCH
        rows.append(
            f"<g><title>{bar.label} ULP: {escape(numbers.share(bar.inputs, total))} of the scored results</title>"
            f'<text x="-8" y="{top + 15}">{bar.label}</text><text class="n" x="100%" y="{top + 15}">{bar.inputs:,}'
            f'</text><rect class="{kind}" y="{top + 3}" width="{_percent(bar_length(bar.inputs, largest))}" '
            'height="16"/></g>'
        )
    return _svg("bars", "Histogram of the error", rows, len(bars) * _BAR_PITCH) if bars else Markup()


def error_by_input(result: Result, bands: int) -> Markup:
    """A profile for one argument, a heat map for more. `bands` is about how many parts give detail on hover."""
    layout = layout_of(result)
    if not layout.axes:
        return Markup()
    return (_profile if len(layout.axes) == 1 else _heat_map)(result, layout, bands)


def _profile(result: Result, layout: ChartLayout, bands: int) -> Markup:
    (axis,) = layout.axes
    limit = result.limit.max_ulp if result.limit else None
    scale = Scale(min(max(largest_error(result), limit or 0) * 1.15, 1e308))
    grid = layout.cells(result.by_binade, (_COLUMNS,))
    columns = [grid.get((index,)) for index in range(_COLUMNS)]
    heights = [math.ceil(scale.height(cell.max_ulp or 0) * _LEVELS) if cell else 0 for cell in columns]
    over = [height if cell and cell.over_limit else 0 for height, cell in zip(heights, columns, strict=True)]
    wrong = _runs([bool(cell and cell.wrong_class) for cell in columns], 0, 5)
    shapes = _path("area", _steps(heights)) + _path("over", _steps(over)) + _path("over", wrong)
    parts = [*_error_ticks(scale), _stretched(_COLUMNS, _LEVELS, shapes), *_input_ticks(axis)]
    if limit is not None:
        y = _percent(1 - scale.height(limit))
        parts.append(f'<line class="limit" x2="100%" y1="{y}" y2="{y}"/>')
        parts.append(f'<text class="limit" x="4" y="{y}" dy="-5">limit {limit:g}</text>')
    parts.append(_hover(result, layout, (bands,)))
    if result.worst:
        case = result.worst[0]
        height = 1.0 if case.ulp is None else scale.height(case.ulp)
        parts.append(_worst_mark(result, axis.fraction(numbers.arguments(case.input)[0]), height))
    return _svg("plot", "Largest error against the input", parts, 220)


def _steps(heights: list[int]) -> str:
    """The outline of columns of these heights, which stand on the bottom edge."""
    moves, x, level = [], 0, 0
    for height, run in groupby(heights):
        width = len(list(run))
        if height:
            moves.append(f"{'' if level else f'M{x} {_LEVELS}'}v{level - height}h{width}")
        elif level:
            moves.append(f"v{level}z")
        x, level = x + width, height
    return "".join(moves) + (f"v{level}z" if level else "")


def _runs(filled: list[bool], top: int, height: int = 1) -> str:
    outline, x = "", 0
    for is_filled, run in groupby(filled):
        width = len(list(run))
        outline += f"M{x} {top}h{width}v{height}H{x}" if is_filled else ""
        x += width
    return outline


def _error_ticks(scale: Scale) -> Iterator[str]:
    if scale.logarithmic:
        powers = (0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 12, 15, 20, 30, 50, 100, 200, 300)
        candidates = [0, 0.5, *(10.0**power for power in powers)]
    else:
        step = next(step for step in (0.25, 0.5, 1, 2, 4) if scale.top / step < 6)
        candidates = [step * index for index in range(6)]
    previous = -1.0
    for ulp in candidates:
        if ulp <= scale.top and scale.height(ulp) - previous > 0.09:
            previous = scale.height(ulp)
            y, label = _percent(1 - previous), f"{ulp:g}" if ulp < 1e4 else f"1e{round(math.log10(ulp))}"
            yield f'<line x2="100%" y1="{y}" y2="{y}"/><text class="y" x="-6" y="{y}">{label}</text>'


def _spaced(axis: Axis, gap: float) -> list[tuple[float, str]]:
    chosen: list[tuple[float, str]] = []
    for fraction, label in axis.ticks():
        if all(abs(fraction - other) >= gap * (1.3 if other in (0, 1) else 1) for other, _ in chosen):
            chosen.append((fraction, label))
    return chosen


def _input_ticks(axis: Axis) -> Iterator[str]:
    always = _spaced(axis, 0.18)
    for tick in dict.fromkeys(always + _spaced(axis, 0.09)):
        kind = {0.0: " first", 1.0: " last"}.get(tick[0], "") + ("" if tick in always else " wide")
        yield f'<text class="x{kind}" x="{_percent(tick[0])}" y="100%" dy="17">{tick[1]}</text>'


def _worst_mark(result: Result, x: float, height: float) -> str:
    case = result.worst[0]
    size = "wrong class" if case.ulp is None else f"{numbers.error(case.ulp)} ULP"
    return (
        f'<circle class="worst" cx="{_percent(x)}" cy="{_percent(1 - height)}" r="5">'
        f"<title>Worst: {size} at {numbers.both(case.input, result.format)}</title></circle>"
    )


def _hover(result: Result, layout: ChartLayout, sizes: tuple[int, ...]) -> str:
    """Invisible bands, each titled with the figures of the regions in it."""
    grid = layout.cells(result.by_binade, sizes)
    rows = sizes[1] if len(sizes) > 1 else 1
    bands = (
        f'<path d="M{x} {rows - 1 - sum(y)}h1v1h-1">'
        f"<title>{_summary(layout.caption(sizes, (x, *y)), cell)}</title></path>"
        for (x, *y), cell in grid.items()
    )
    return _stretched(sizes[0], rows, "".join(bands), "hover")


def _summary(caption: str, cell: Cell) -> str:
    counts = {"misrounded": cell.misrounded, "over the limit": cell.over_limit, "wrong class": cell.wrong_class}
    lines = [caption] if cell.max_ulp is None else [caption, f"max {numbers.error(cell.max_ulp, 4)} ULP"]
    return "\n".join(lines + [f"{count:,} {name}" for name, count in counts.items() if count])


def _heat_map(result: Result, layout: ChartLayout, bands: int) -> Markup:
    across, up = layout.axes
    scale, side = Scale(largest_error(result)), 64 if bands >= 64 else 20
    grid = layout.cells(result.by_binade, (side, side))
    kinds = {
        index: "over" if cell.fails else f"h{math.ceil(scale.height(cell.max_ulp or 0) * _SHADES)}"
        for index, cell in grid.items()
    }
    shapes = "".join(
        _path(kind, "".join(_runs([kinds.get((x, y)) == kind for x in range(side)], side - 1 - y) for y in range(side)))
        for kind in sorted(set(kinds.values()))
    )
    parts = [_stretched(side, side, shapes, "cells"), *_input_ticks(across)]
    parts += [f'<text class="y" x="-6" y="{_percent(1 - at)}">{text}</text>' for at, text in _spaced(up, 0.09)]
    parts.append(_hover(result, layout, (16, 16) if bands >= 64 else (4, 4)))
    if result.worst and len(patterns := numbers.arguments(result.worst[0].input)) > 1:
        parts.append(_worst_mark(result, across.fraction(patterns[0]), up.fraction(patterns[1])))
    return _svg("plot map", "Largest error against x and y", parts, 380)
