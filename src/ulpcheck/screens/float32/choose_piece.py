"""Chooses the kind of piece that suits a function over a span of float32 inputs, and fills in its row."""

import math
from fractions import Fraction

import numpy as np

from ulpcheck.screens.fitting.interval import Extent, Local, value_itself
from ulpcheck.screens.fitting.polynomial import some_values
from ulpcheck.screens.float32 import evaluators, pieces, quadratic
from ulpcheck.screens.float32.guess import Guess
from ulpcheck.screens.float32.pieces import NEAR, TINY_EXPONENT, Anchor, Piece, Row, Span

_FAINTEST_EXPONENT = -800  # Times any anchor, a residual of this size is still a normal float64.
_LARGEST_EXPONENT = 400  # Of a polynomial's values, and of their inverses.
# Relative. Errors are ranked to 20 bits, or to 2^-20 ULP, and a residual is under 2^-21 ULP.
_OVERFLOW_TOLERANCE, _RESIDUAL_TOLERANCE = 2.0**-22, 2.0**-12
_LOOSEST = 2.0**-46  # Of a polynomial's bound, relative to its largest value. Errors then rank to within a step.


def choose_pieces(span: Span, guess: Guess, local: Local) -> list[Piece] | None:
    """Pieces that cover the span, or None if it must be split."""
    if local.special is not None:
        return [pieces.constant_piece(span, local.special)]
    size = local.extent(value_itself)
    if size.sign and size.most < TINY_EXPONENT:
        return [pieces.anchored_piece(span, Anchor(), size.sign, pieces.side_only_row(TINY_EXPONENT))]
    if size.least >= math.log2(evaluators.HUGE):
        return _overflowing(span, local, size)
    if not -_LARGEST_EXPONENT < size.most < _LARGEST_EXPONENT:
        return None
    if span.size == 1:
        value = float(local.series(value_itself, pieces.BITS)[0])
        return _anchored(span, local, Anchor(Fraction(value)), pieces.is_short(value)) if size.sign else None
    if guess.anchor is not None:
        return _anchored(span, local, guess.anchor)
    if guess.curve is not None:
        found = _residual(span, local, guess.curve, quadratic.NEAR) if quadratic.is_exact(span, guess.curve) else None
        return None if found is None else [quadratic.quadratic_piece(span, guess.curve, *found[:2])]
    if guess.must_split:
        return None
    return pieces.polynomial_pieces(span, local.series(value_itself, pieces.BITS), evaluators.POLYNOMIAL, _is_tight)


def _overflowing(span: Span, local: Local, size: Extent) -> list[Piece] | None:
    row: Row | None = {
        evaluators.COEFFICIENTS: evaluators.SATURATED_EXPONENT,
        evaluators.BOUND: evaluators.EXP2_ERROR,
    }
    if size.least < evaluators.SATURATED_EXPONENT:
        row = pieces.logarithm_row(span, local, value_itself, _OVERFLOW_TOLERANCE)
    return None if row is None else [Piece(span.first, evaluators.OVERFLOWING, row | {evaluators.SIDE: size.sign})]


def _residual(span: Span, local: Local, anchor: Anchor, near: float) -> tuple[int, Row, float] | None:
    """The side of the anchor that the span lies on, the row for its relative residual, and a bound on that."""
    size = local.extent(residual := pieces.residual_of(anchor))
    if size.is_zero:
        return 0, pieces.side_only_row(pieces.DEEP_EXPONENT), 0.0
    if not size.sign or size.most >= math.log2(near):
        return None
    if size.most < pieces.DEEP_EXPONENT:
        ceiling = math.ceil(max(size.most, _FAINTEST_EXPONENT))
        return size.sign, pieces.side_only_row(ceiling), 2.0**ceiling
    if size.least < _FAINTEST_EXPONENT:
        return None
    row = pieces.logarithm_row(span, local, residual, _RESIDUAL_TOLERANCE)
    return None if row is None else (size.sign, row, 2.0**size.most)


def _anchored(span: Span, local: Local, anchor: Anchor, short: bool = True) -> list[Piece] | None:
    found = _residual(span, local, anchor, NEAR)
    return None if found is None else [pieces.anchored_piece(span, anchor, *found, short)]


def _is_tight(span: Span, row: Row) -> bool:
    """Whether the bound leaves the judge about one input in 2^23, or one in four pieces.

    A value is undecided when a midpoint is within the bound of it, a chance of about 2^24.5 bound / |value|. The
    smallest value is left out, as it may sit on a zero of the function and then speaks for one input alone.
    """
    coefficients = [row[column] for column in range(evaluators.COEFFICIENTS, evaluators.SPARE)]
    magnitudes = np.sort(abs(some_values(coefficients)))[1:]
    if not min(magnitudes[0], magnitudes[-1] * _LOOSEST) > row[evaluators.BOUND]:
        return False
    share = float((row[evaluators.BOUND] / magnitudes).sum()) / len(magnitudes) * 2**24.5
    return share < max(2.0**-23, min(0.25 / span.size, 2.0**-16))
