"""Covers a binade of float32 inputs with pieces, by bisection until each has a small enough bound."""

import math
from collections import deque
from collections.abc import Callable
from fractions import Fraction
from functools import partial
from pathlib import Path

from ulpcheck.formulas.evaluation import Untraced
from ulpcheck.functions.output import RealOutput
from ulpcheck.numbers.formats import F32
from ulpcheck.screens.fitting.fitter import Fitter
from ulpcheck.screens.float32 import evaluators, pieces
from ulpcheck.screens.float32.choose_piece import choose_pieces
from ulpcheck.screens.float32.groups import pieces_from_group
from ulpcheck.screens.float32.guess import guess_for
from ulpcheck.screens.float32.pieces import BINADE, Piece, Span

QUICK_ATTEMPTS, MAX_ATTEMPTS = 64, 10_000
_STEADY_SPANS = 6
_ATTEMPTS_BEFORE_DOUBT = 4
_PROBE_SIZE = 1 << 13
_FEWEST_COMPOSED = 1 << 8  # For fewer inputs, a kernel is not worth compiling.

PieceMaker = Callable[[Span], list[Piece] | None]  # None if the span must be split.


def fitter_for(function: RealOutput, sampling: bool = False, scratch: Path | None = None) -> Fitter:
    return Fitter(function, F32, evaluators.DEGREE, sampling, scratch)


def _pieces(fitter: Fitter, span: Span) -> list[Piece] | None:
    if shared := pieces_from_group(fitter, span):
        return list(shared)
    if (guess := guess_for(fitter, span)).must_split and fitter.is_traced:
        return None
    try:
        found, mark = fitter.attempt(span.interval, partial(choose_pieces, span, guess), guess.terms)
    except Untraced:
        return [Piece(span.first, evaluators.JUDGE_ONLY, {})]
    return found and [piece._replace(row={**piece.row, evaluators.SAMPLED: mark}) for piece in found]


def _gap(span: Span) -> Piece:
    return Piece(span.first, evaluators.COMPOSED if span.size >= _FEWEST_COMPOSED else evaluators.JUDGE_ONLY, {})


def bisect(
    whole: Span, make: PieceMaker, attempts: int = MAX_ATTEMPTS, instead: PieceMaker = lambda whole: None
) -> list[Piece]:
    """Pieces that cover the span, in order. What has no piece after so many attempts is left as a gap.

    After a few attempts, `instead` may give pieces for the whole.
    """
    found: list[Piece] = []
    pending, made, sizes = [whole], 0, deque[int](maxlen=_STEADY_SPANS)
    while pending and made < attempts:
        span, made = pending.pop(), made + 1
        if made == _ATTEMPTS_BEFORE_DOUBT and (gaps := instead(whole)):
            return gaps
        if (some := make(span)) is None and span.size > 1:
            pending += reversed(span.halves())
            continue
        found += some or [_gap(span)]
        sizes.append(span.size)
        # A quick table is given up where spans of one size keep coming, and those left are too many for it.
        is_steady = sizes.count(span.size) == _STEADY_SPANS and span.size >= _FEWEST_COMPOSED
        if is_steady and sum(each.size for each in pending) // span.size > attempts and attempts <= QUICK_ATTEMPTS:
            break
    return found + list(map(_gap, reversed(pending)))


def _has_no_pieces(fitter: Fitter, whole: Span) -> bool:
    slots = whole.size // _PROBE_SIZE
    return slots > 1 and fitter.is_hopeless(
        whole.first, whole.size, whole.size, slots, lambda *span: bool(_pieces(fitter, Span(*span)))
    )


def _has_pole(fitter: Fitter, span: Span) -> bool:
    """At its first input."""
    first, second = (isinstance(y := fitter.value(span.value(index)), Fraction) or y == 0 for index in (0, 1))
    return second and not first


def gap_kind(fitter: Fitter, binade: int) -> int | None:
    """A quick guess at the kind of gap that a binade is, if it is wholly one."""
    if binade & 0xFF in (0, 0xFF):
        return None
    whole = Span(binade * BINADE, BINADE)
    if not fitter.sampling and (found := _pieces(fitter, whole)):
        return found[0].kind if found[0].kind == evaluators.JUDGE_ONLY else None
    return evaluators.COMPOSED if _has_no_pieces(fitter, whole) else None


def tabulate(fitter: Fitter, binade: int, attempts: int = MAX_ATTEMPTS) -> list[Piece]:
    """`binade` is the sign and exponent field of a float32."""
    whole, make = Span(binade * BINADE, BINADE), partial(_pieces, fitter)

    def gaps(span: Span) -> list[Piece] | None:
        if _has_no_pieces(fitter, span):
            return [_gap(span)]
        # A pole takes most of a quick table's attempts. Two gaps, unlike one, show that a longer table may do better.
        is_lost = (
            attempts <= QUICK_ATTEMPTS and span.size == BINADE and all(_has_pole(fitter, h) for h in span.halves())
        )
        return list(map(_gap, span.halves())) if is_lost else None

    cover = partial(bisect, make=make, attempts=attempts, instead=gaps)
    if math.isfinite(whole.value(0)) and whole.value(0):
        return cover(whole)
    # Zero and infinity stand alone. NaNs follow one, and the subnormals, binade by binade, the other.
    found = cover(Span(whole.first, 1))
    if whole.value(0):
        nans = Span(whole.first + 1, BINADE - 1)
        return [*found, pieces.constant_piece(nans, math.nan) if math.isnan(fitter.function.at_nan) else _gap(nans)]
    for size in (1 << power for power in range(23)):
        found += cover(Span(whole.first + size, size))
    return found
