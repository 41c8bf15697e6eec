"""Fits a polynomial on [-1, 1] in fixed point, and bounds its error as a piece evaluates it."""

from collections.abc import Callable
from functools import cache
from typing import NamedTuple

import numpy as np

from ulpcheck.screens.double_double.piece import LEADING_TERMS, TERMS

BITS = 192
ONE = 1 << BITS
CHECKS = 8
NODES = TERMS + CHECKS
_SAFETY = 4
# How many terms are tried, and the relative error at that stage beyond which more terms will not be enough.
_STAGES = ((8, 2.0**-12), (16, 2.0**-40), (TERMS, 0.0))


NodeValue = tuple[int, int]  # t and the value there.


class Float64Fit(NamedTuple):
    highs: list[float]
    lows: list[float]
    bound: float


@cache
def leja_points() -> list[float]:
    """Leja's sequence: each place is where a polynomial through all the earlier ones is likely to be worst."""
    grid = np.arange(-2048, 2049) / 2048
    found, distance = [-1.0], np.ones_like(grid)
    while len(found) < 2 * NODES:
        distance *= 2 * np.abs(grid - found[-1])
        found.append(float(grid[distance.argmax()]))
    return found


def _through(points: list[NodeValue]) -> list[int]:
    """The coefficients of the polynomial through the points, constant first, by Newton's divided differences."""
    nodes, differences = [t for t, _ in points], [value for _, value in points]
    for order in range(1, len(points)):
        for at in range(len(points) - 1, order - 1, -1):
            differences[at] = ((differences[at] - differences[at - 1]) << BITS) // (nodes[at] - nodes[at - order])
    total: list[int] = []
    for node, difference in zip(nodes[::-1], differences[::-1], strict=True):
        total = [low - (high * node >> BITS) for low, high in zip([difference, *total], [*total, 0], strict=True)]
    return total


def _miss(coefficients: list[int], t: int, value: int) -> float:
    total = 0
    for coefficient in reversed(coefficients):
        total = (total * t >> BITS) + coefficient
    return abs(total - value) / ONE


def _rounded(coefficients: list[int], miss: float, t_error: float) -> Float64Fit:
    highs = [each / ONE for each in coefficients]
    lows = [(each - int(high * ONE)) / ONE for each, high in zip(coefficients[:LEADING_TERMS], highs, strict=False)]
    # A term is rounded once itself and then in each step of Horner's rule from its own on: by 2^-53 in float64, and by
    # under 2^-101 in double-double. An error in t, such as from dropping its low part, moves the term by its power
    # times that.
    rounding = sum(
        abs(high)
        * ((power + 1) * (2.0**-101 + t_error) + (power >= LEADING_TERMS) * (power - LEADING_TERMS + 1) * 2.0**-51)
        for power, high in enumerate(highs)
    )
    return Float64Fit(highs, lows, _SAFETY * miss + rounding)


def interpolate(
    point: Callable[[int], NodeValue], extra_checks: list[NodeValue], size: float, tolerance: float, t_error: float
) -> Float64Fit | None:
    """A fit within `tolerance`, if there is one, through the numbered points. `size` is that of the values.

    It is checked at the points that follow those it passes through, and at `extra_checks`.
    """
    for terms, hopeless in _STAGES:
        points = [point(node) for node in range(terms + CHECKS)]
        coefficients = _through(points[:terms])
        miss = max(_miss(coefficients, *each) for each in points[terms:] + extra_checks)
        # More terms are taken while they still help much, since a tighter bound spares the judge.
        if miss * _SAFETY <= tolerance * (1 if terms == TERMS else 2.0**-8):
            fit = _rounded(coefficients, miss, t_error)
            return fit if fit.bound <= tolerance else None
        if miss > hopeless * size:
            break
    return None
