"""Ways to get proved Taylor series where Arb has none.

A series here may be expanded about a wide ball. Its coefficients then hold those about every point of the ball.
"""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import lru_cache, reduce
from itertools import chain
from math import comb
from operator import mul
from threading import RLock
from typing import Any

from flint import arb, arb_poly, arb_series, ctx

from ulpcheck.support.errors import InternalError

Coefficients = Callable[..., Sequence[arb]]  # From a centre, how many are wanted, and the function's parameters.
Spelling = tuple[Any, ...]
UNIT = arb(0, 1)  # Every number from -1 to 1.
_lock = RLock()


class Undecided(Exception):
    """The balls are too wide to tell, or lie where the expression has no value. Narrower ones may do."""


class Singular(Undecided):
    """A step has no finite value, as a quotient by exactly zero has none. No precision will help."""


@contextmanager
def working(precision: int, terms: int = 1) -> Iterator[None]:
    """Sets Arb's precision and length of series. They are global, and the caller's own are put back."""
    with _lock:
        before, (ctx.prec, ctx.cap) = (ctx.prec, ctx.cap), (precision, terms)
        try:
            yield
        finally:
            ctx.prec, ctx.cap = before


def padded(series: arb_series | arb_poly, count: int) -> list[arb]:
    """The first coefficients, with the zeros that python-flint leaves off."""
    if isinstance(series, arb_series) and series.prec < count:
        raise InternalError(f"a series has {series.prec} terms where {count} are needed; please report this")
    found: list[arb] = series.coeffs()[:count]
    return found + [arb(0)] * (count - len(found))


def log2_above(value: arb) -> int:
    """An integer n with |value| < 2^n, for a finite ball."""
    mantissa, exponent = value.abs_upper().man_exp()
    return int(exponent) + int(mantissa.bit_length()) if mantissa else -(1 << 62)


def spelling_of(ball: arb) -> Spelling:
    """What can be hashed, and `arb(*spelling)` makes a ball of again."""
    return tuple(tuple(map(int, part.man_exp())) for part in (ball.mid(), ball.rad()))


def is_narrow(value: arb) -> bool:
    return bool(value.rel_accuracy_bits() > 40)


def precision_over(ball: arb) -> int:
    """The bits that are of use to a function over a ball. Arb is far quicker with few, and no less sure."""
    return int(ctx.prec) if is_narrow(ball) else 56


def composed(coefficients: Coefficients) -> Callable[..., arb_series]:
    """Makes a function of a series from one that expands about a point."""

    def of_series(inner: arb_series, *parameters: arb) -> arb_series:
        centre, *rest = padded(inner, ctx.cap)
        return arb_series(list(coefficients(centre, ctx.cap, *parameters)))(arb_series([0, *rest]))

    return of_series


def from_ends(coefficients: Coefficients, *turns: arb) -> Coefficients:
    """For a function whose derivatives are monotonic but for `turns`, so that a ball's ends and those bound them."""

    def over_ball(centre: arb, count: int, *parameters: arb) -> Sequence[arb]:
        if is_narrow(centre):
            found = coefficients(centre, count, *parameters)
            if centre.is_exact() or is_narrow(found[-1]):  # A recurrence may magnify even the radius of a rounding.
                return found
        points = centre.lower(), centre.upper(), *filter(centre.overlaps, turns)
        return [
            reduce(arb.union, each) for each in zip(*(coefficients(x, count, *parameters) for x in points), strict=True)
        ]

    return over_ball


def from_bounds(coefficients: Coefficients, bound: Callable[[arb, int], arb]) -> Coefficients:
    """For a function whose coefficient n is at most `bound(x, n)` in size, at any positive x and all beyond it."""

    def over_ball(centre: arb, count: int) -> Sequence[arb]:
        if not (low := centre.lower()) > 0:
            raise Undecided
        if not is_narrow(centre):
            return [UNIT * bound(low, n) for n in range(count)]
        found, reach = coefficients(centre.mid(), count), UNIT * centre.rad()
        return found if centre.is_exact() else [y + reach * (n + 1) * bound(low, n + 1) for n, y in enumerate(found)]

    return over_ball


def solving(equation: Callable[..., Sequence[Any]], start: Callable[..., Sequence[arb]]) -> Coefficients:
    """For the solution of p y'' + q y' + r y = 0. `equation` gives p, q and r, and `start` y and y' at a point."""

    def recurrence(centre: arb, values: Sequence[arb], count: int, parameters: Sequence[arb]) -> list[arb]:
        p, q, r = (arb_poly(each).coeffs() for each in equation(arb_poly([centre, 1]), *parameters))
        # The coefficients of y, y' and y''. In the equation, those of one power sum to zero.
        y, slope, bend, lead = list(values), [values[1]], list[arb](), -p.pop(0)
        for n in range(2, count):
            terms = chain(map(mul, p, reversed(bend)), map(mul, q, reversed(slope)), map(mul, r, y[-2::-1]))
            bend.append(sum(terms) / lead)
            slope.append(bend[-1] / (n - 1))
            y.append(slope[-1] / n)
        return y[:count]

    def coefficients(centre: arb, count: int, *parameters: arb) -> Sequence[arb]:
        if is_narrow(centre):
            return recurrence(centre, start(centre, *parameters), count, parameters)
        # Guess a box for y and y' over the ball. If Taylor's theorem, with the remainder that the box gives, keeps
        # them strictly inside it, they can never leave it (Corliss and Rihm, 1996).
        order, middle = max(count - 1, 8), centre.mid()
        leading, offset = (
            recurrence(middle, start(middle, *parameters), order, parameters),
            arb_poly([centre - middle, 1]),
        )
        box = [each + each.rad() * UNIT for each in padded(arb_poly(leading)(offset), 2)]
        found = padded(arb_poly([*leading, recurrence(centre, box, order + 1, parameters)[-1]])(offset), count + 1)
        if not all(map(arb.contains_interior, box, found)):
            raise Undecided
        return found[:count]

    return coefficients


def power_series(coefficient: Callable[[int, int], arb]) -> Coefficients:
    """For |z| <= 1/2, from coefficients at zero that are at most 2 in size. They take a whole parameter too."""

    @lru_cache(maxsize=64)
    def polynomial(parameter: int, length: int, precision: int) -> arb_poly:
        return arb_poly([coefficient(k, parameter) for k in range(length)])

    def coefficients(centre: arb, count: int, parameter: arb) -> Sequence[arb]:
        if not (reach := centre.abs_upper()) <= 0.5:
            raise Undecided
        length = 1 << (2 * count + ctx.prec // max(-log2_above(reach), 1)).bit_length()
        leading = padded(polynomial(round(float(parameter)), length, ctx.prec)(arb_poly([centre, 1])), count)
        # The terms from z^L on add at most 2 C(L, k) |z|^(L-k) / (1 - |z|)^(k+1) to coefficient k.
        return [each + UNIT * reach ** (length - k) * (comb(length, k) << (k + 2)) for k, each in enumerate(leading)]

    return coefficients
