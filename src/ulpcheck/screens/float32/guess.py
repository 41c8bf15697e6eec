"""What a function's values at a few inputs suggest about a span. It guides the proof, and nothing is trusted of it."""

import math
from fractions import Fraction
from functools import lru_cache
from typing import NamedTuple, TypeGuard

from ulpcheck.judge.by_mpmath import Exact
from ulpcheck.numbers.formats import floor_log2
from ulpcheck.screens.fitting.fitter import Fitter
from ulpcheck.screens.float32 import evaluators, pieces, quadratic
from ulpcheck.screens.float32.pieces import NEAR, TINY_EXPONENT, Anchor, Span

_RESOLVED = 2.0**-48  # A polynomial can tell a relative residual above this from zero.
_OVERFLOW_SERIES = 24  # Enough for the logarithm of a power of x over a whole binade.
_FEW_INPUTS = 16
_STEEPEST = 20  # In bits over a span. Each of its 16 polynomials follows an exponential for little more than one.
_TIES_ALLOWED = 128  # At one end of a piece.


class Guess(NamedTuple):
    terms: int = pieces.SHORT_SERIES  # A long series serves several polynomials, or a residual that cancels deeply.
    anchor: Anchor | None = None  # One that both ends lie beside.
    curve: Anchor | None = None  # The same, of degree two.
    must_split: bool = False


POLYNOMIALS = Guess(pieces.LONG_SERIES)


def _is_in_range(y: Exact) -> TypeGuard[Fraction]:
    return isinstance(y, Fraction) and TINY_EXPONENT <= floor_log2(y) < math.log2(evaluators.HUGE)


@lru_cache(maxsize=16)
def _anchors_near(x: float, y: Fraction) -> dict[Anchor, float]:
    return {anchor: abs(float(y / anchor.at(x) - 1)) for anchor in pieces.anchors_near(x, float(y))}


def _anchors_at(fitter: Fitter, span: Span, index: int) -> dict[Anchor, float]:
    """Those that the value at one input lies beside, each with the size of its relative residual."""
    x = span.value(index)
    y = fitter.value(x)
    return _anchors_near(x, y) if _is_in_range(y) else {}


def _shared_anchor(fitter: Fitter, span: Span) -> Anchor | None:
    first, last = (_anchors_at(fitter, span, index) for index in span.ends)
    return next((anchor for anchor, residual in first.items() if max(residual, last.get(anchor, 1.0)) < NEAR), None)


def _is_too_steep(fitter: Fitter, span: Span) -> bool:
    """For the polynomials that one series gives, which so need not be found."""

    def size_at(index: int) -> float:
        return floor_log2(y) if isinstance(y := fitter.value(span.value(index)), Fraction) else math.nan

    first, last = map(size_at, span.ends)
    if span.size <= _FEW_INPUTS or not abs(last - first) > _STEEPEST:
        return False
    return abs(size_at(span.size // 2) - (first + last) / 2) < abs(last - first) / 4  # Beside a zero it is not so.


def _ends_in_ties(fitter: Fitter, span: Span) -> bool:
    """One end may land on an anchor by chance. If a run of inputs does, a polynomial would leave near-ties."""
    for index in span.ends:
        anchors, inner = _anchors_at(fitter, span, index), abs(index - min(_TIES_ALLOWED, span.size - 1))
        for anchor in (anchor for anchor, residual in anchors.items() if residual < _RESOLVED):
            if _anchors_at(fitter, span, inner).get(anchor, 1.0) < 2 * _RESOLVED:
                return True
    return False


def guess_for(fitter: Fitter, span: Span) -> Guess:
    if span.size == 1:
        return Guess()
    first, last = (fitter.value(span.value(index)) for index in span.ends)
    terms = pieces.LONG_SERIES if _is_in_range(first) else pieces.SHORT_SERIES
    if isinstance(first, Fraction) and abs(first) >= evaluators.HUGE:
        terms = _OVERFLOW_SERIES
    if span.size <= _FEW_INPUTS or fitter.sampling:
        terms = pieces.SHORT_SERIES
    if not (_is_in_range(first) or _is_in_range(last)):
        return Guess(terms)
    if (anchor := _shared_anchor(fitter, span)) is not None:
        return Guess(anchor=anchor)
    if not fitter.function.in_catalogue and (curve := quadratic.quadratic_anchor(span, fitter.value)):
        return Guess(terms, curve=curve)
    return Guess(terms, must_split=_is_too_steep(fitter, span) or _ends_in_ties(fitter, span))
