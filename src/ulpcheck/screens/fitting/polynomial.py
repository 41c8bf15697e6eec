"""Cuts a series down to a polynomial in floats, and proves how far that is from the function."""

import math
from collections.abc import Sequence
from functools import cache, lru_cache

import numpy as np
from flint import arb, arb_mat, fmpq_mat, fmpz_poly
from numpy.typing import NDArray

from ulpcheck.formulas.series import UNIT, Undecided

_POINTS = np.cos(np.linspace(0, math.pi, 23))


@cache
def _from_chebyshev(count: int) -> fmpq_mat:
    columns = [fmpz_poly.chebyshev_t(degree) for degree in range(count)]
    return fmpq_mat([[column[power] for column in columns] for power in range(count)])


@cache
def _to_chebyshev(count: int) -> arb_mat:
    return arb_mat(_from_chebyshev(count).inv())


@cache
def _economising(count: int, terms: int) -> arb_mat:
    kept = fmpq_mat([[int(row == column < terms) for column in range(count)] for row in range(count)])
    return arb_mat(_from_chebyshev(count) * kept * _from_chebyshev(count).inv())


def _times(matrix: arb_mat, vector: Sequence[arb]) -> list[arb]:
    found: list[arb] = (matrix * arb_mat(len(vector), 1, vector)).entries()
    return found


def _extended(series: Sequence[arb], count: int) -> list[arb]:
    return [*series, *[arb(0)] * (count - len(series))]


def shortened(series: Sequence[arb], count: int) -> list[arb]:
    """For |u| <= 1. The terms that are left off widen the first."""
    return [series[0] + UNIT * sum(map(abs, series[count:])), *series[1:count]]


def economised(series: Sequence[arb], terms: int) -> list[arb]:
    """Nearly the best polynomial of so many terms for |u| <= 1. Nothing need be trusted of it: see `distance`."""
    if not sum(map(abs, series)) < 2.0**900:
        raise Undecided
    middles = _extended([each.mid() for each in series], terms)
    return [each.mid() for each in _times(_economising(len(middles), terms), middles)[:terms]]


def distance(series: Sequence[arb], coefficients: Sequence[arb | float]) -> float:
    """A proved bound on the difference for |u| <= 1, where no Chebyshev polynomial is over 1 in size."""
    count = max(len(series), len(coefficients))
    difference = [a - b for a, b in zip(_extended(series, count), _extended(coefficients, count), strict=True)]  # type: ignore[arg-type]
    total = sum(map(abs, _times(_to_chebyshev(count), difference)), arb(0))
    return math.nextafter(float(total.upper()), math.inf)


@lru_cache(maxsize=8)
def _powers(count: int, low: float, high: float) -> NDArray[np.float64]:
    return np.vander((low + high) / 2 + (high - low) / 2 * _POINTS, count, increasing=True)


def some_values(coefficients: Sequence[arb | float], low: float = -1.0, high: float = 1.0) -> NDArray[np.float64]:
    """Rough ones, from u = low to high, by which to say whether a bound is small enough."""
    return _powers(len(coefficients), low, high) @ np.fromiter(map(float, coefficients), np.float64)
