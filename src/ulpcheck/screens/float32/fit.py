"""Polynomials through exact values at Chebyshev nodes, with a bound on their error.

A piece holds `size` evenly spaced inputs, a power of two of them. Input i is at t = 2i / size - 1.
"""

import math
from collections.abc import Sequence
from fractions import Fraction
from functools import cache
from operator import mul
from typing import NamedTuple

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
    to_coefficients: list[tuple[int, ...]]


def _lagrange(nodes: Sequence[int], own: int, size: int) -> list[int]:
    """The coefficients in t of the polynomial that is 1 at one node and 0 at the others. Nodes are t * size."""
    product, divisor = [1 << _BITS], 1
    for node in nodes:
        if node != own:
            product = [size * low - node * high for low, high in zip([0, *product], [*product, 0], strict=True)]
            divisor *= own - node
    return [coefficient // divisor for coefficient in product]


def _horner(coefficients: Sequence[int], index: int, size: int) -> int:
    total = 0
    for coefficient in reversed(coefficients):
        total = total * (2 * index - size) // size + coefficient
    return total


@cache
def _grid(size: int) -> _Grid:
    half_turns = 2 * (DEGREE + 1)
    indices = [round((size - 1) * math.sin(math.pi * step / half_turns / 2) ** 2) for step in range(half_turns + 1)]
    nodes = indices[1::2]
    positions = [2 * index - size for index in nodes]
    bases = [_lagrange(positions, own, size) for own in positions]
    return _Grid(nodes, sorted(set(indices[::2]) - set(nodes)), list(zip(*bases, strict=True)))


def sample_points(size: int) -> list[int]:
    """The inputs whose values `fit` needs, in its order. The first and the last input are among them."""
    return list(range(size)) if size < MIN_SIZE else _grid(size).nodes + _grid(size).checks


def fit(size: int, values: Sequence[Fraction | float], extra_checks: Sequence[int] = ()) -> Fit:
    """`values` are at the sample points, and then at `extra_checks`, where the polynomial is checked too."""
    grid, ratios = _grid(size), [value.as_integer_ratio() for value in values]
    exponent = max((above.bit_length() - below.bit_length() for above, below in ratios if above), default=0) - _BITS
    fixed = [(above << max(-exponent, 0)) // (below << max(exponent, 0)) for above, below in ratios]
    exact = [sum(map(mul, row, fixed)) >> _BITS for row in grid.to_coefficients]
    checks = zip([*grid.checks, *extra_checks], fixed[DEGREE + 1 :], strict=True)
    misfit = math.ldexp(max(abs(_horner(exact, index, size) - value) for index, value in checks), exponent)
    coefficients = [math.ldexp(coefficient, exponent) for coefficient in exact]
    # With |t| <= 1, coefficient k is rounded once when stored and takes part in k + 1 fused steps.
    rounding = sum((power + 2) * abs(coefficient) for power, coefficient in enumerate(coefficients)) * 2.0**-53
    return Fit(coefficients, (_SAFETY * misfit + rounding) * (1 + 2.0**-20))
