"""Polynomials through exact values at Chebyshev nodes, with a bound on their error.

A piece holds `size` evenly spaced inputs, a power of two of them. Input i is at t = 2i / size - 1.
"""

import math
from collections.abc import Sequence
from fractions import Fraction
from functools import cache
from operator import mul
from typing import NamedTuple

from ulpcheck.formats import floor_log2, power_of_two

DEGREE = 10
MIN_SIZE = 32
_BITS = 110  # Of the fixed-point arithmetic; the matrices' entries are below 2^12, which leaves over 90.
_SAFETY = 4  # The checks sit at the peaks of the error curve, so for a smooth function 1.1 would do.


class Fit(NamedTuple):
    coefficients: list[float]  # The constant term first.
    bound: float  # On the error of Horner's rule in float64, anywhere in the piece.


class _Grid(NamedTuple):
    nodes: list[int]
    checks: list[int]
    to_coefficients: list[list[int]]
    to_checks: list[list[int]]


def _lagrange(nodes: Sequence[Fraction], own: Fraction) -> list[Fraction]:
    basis = [Fraction(1)]
    for node in nodes:
        if node != own:
            basis = [(low - node * high) / (own - node) for low, high in zip([0, *basis], [*basis, 0], strict=True)]
    return basis


@cache
def _grid(size: int) -> _Grid:
    half_turns = 2 * (DEGREE + 1)
    indices = [round((size - 1) * math.sin(math.pi * step / half_turns / 2) ** 2) for step in range(half_turns + 1)]
    nodes = indices[1::2]
    checks = sorted(set(indices[::2]) - set(nodes))
    positions = [Fraction(2 * index, size) - 1 for index in nodes]
    bases = [_lagrange(positions, own) for own in positions]
    to_coefficients = [[round(basis[power] * 2**_BITS) for basis in bases] for power in range(DEGREE + 1)]
    to_checks = [
        [
            sum(row[node] * (2 * check - size) ** power // size**power for power, row in enumerate(to_coefficients))
            for node in range(DEGREE + 1)
        ]
        for check in checks
    ]
    return _Grid(nodes, checks, to_coefficients, to_checks)


def sample_points(size: int) -> list[int]:
    """The inputs whose values `fit` needs, in its order. The first and the last input are among them."""
    return list(range(size)) if size < MIN_SIZE else _grid(size).nodes + _grid(size).checks


def fit(size: int, values: Sequence[Fraction]) -> Fit:
    grid = _grid(size)
    largest = max(map(abs, values))
    unit = power_of_two((floor_log2(largest) if largest else 0) - _BITS)
    fixed = [value.numerator * unit.denominator // (value.denominator * unit.numerator) for value in values]
    at_nodes, at_checks = fixed[: DEGREE + 1], fixed[DEGREE + 1 :]
    scale = float(unit)
    coefficients = [(sum(map(mul, row, at_nodes)) >> _BITS) * scale for row in grid.to_coefficients]
    misfit = max(
        abs((sum(map(mul, row, at_nodes)) >> _BITS) - value)
        for row, value in zip(grid.to_checks, at_checks, strict=True)
    )
    # With |t| <= 1, coefficient k is rounded once when stored and takes part in k + 1 fused steps.
    rounding = sum((power + 2) * abs(coefficient) for power, coefficient in enumerate(coefficients)) * 2.0**-53
    return Fit(coefficients, (_SAFETY * misfit * scale + rounding) * (1 + 2.0**-20))
