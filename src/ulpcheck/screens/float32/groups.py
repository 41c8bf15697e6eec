"""Binades far from 1 come in groups. Those of a group share one proof, and mostly their guess or their very pieces."""

import math
from collections.abc import Sequence
from functools import lru_cache, partial

from flint import ctx

from ulpcheck.formulas.series import working
from ulpcheck.numbers.formats import F32
from ulpcheck.screens.fitting.fitter import Fitter
from ulpcheck.screens.fitting.interval import Interval
from ulpcheck.screens.fitting.wide import PowerLaw, Wide
from ulpcheck.screens.float32 import evaluators
from ulpcheck.screens.float32.choose_piece import choose_pieces
from ulpcheck.screens.float32.guess import POLYNOMIALS, Guess, guess_for
from ulpcheck.screens.float32.pieces import BINADE, Piece, Span

_GROUP = 16  # Binades.


def _exponents(exponent: int) -> range:
    """Nearer to 1, the higher powers of x count, and are too steep in log |x| for one series to follow them as far."""
    distance = max(exponent, ~exponent)
    size = 1 if distance < _GROUP else _GROUP // 2 if distance < 2 * _GROUP else _GROUP
    return range(start := exponent // size * size, start + size)


def neighbourhood(span: Span) -> Interval | None:
    """The group of a whole binade, if it has one."""
    ends = [abs(span.value(index)) for index in span.ends]
    if not 0 < 1.99 * ends[0] < ends[1] < math.inf or len(group := _exponents(math.frexp(ends[0])[1] - 1)) == 1:
        return None
    first, stop = (
        F32.encode(math.copysign(max(x, 2.0**-149), span.value(0))) for x in (2.0**group.start, 2.0**group.stop)
    )
    return Interval.between(F32, first, stop - 1)


def proved_together(binade: int) -> range:
    """The normal binades that share its `neighbourhood`."""
    field, first = binade & 0xFF, binade & ~0xFF
    if field in (0, 0xFF):
        return range(binade, binade + 1)
    group = _exponents(field - F32.bias)
    return range(first + max(group.start + F32.bias, 1), first + group.stop + F32.bias)


def _binade_around(pattern: int) -> Span:
    size = min(1 << (pattern & F32.magnitude_mask).bit_length() - 1, BINADE)
    return Span(pattern & -size, size)


@lru_cache(maxsize=4)
def _shared_guess(fitter: Fitter, group: Interval) -> Guess | None:
    first, last = (guess_for(fitter, _binade_around(pattern)) for pattern in (group.first, group.last))
    return first if first == last else None


def _scaled(piece: Piece, binades: int, law: PowerLaw) -> Piece:
    """A polynomial piece, moved up by so many binades that its values change by a power of two."""
    factor, row = 2.0 ** int(law.exponent * binades), dict(piece.row)
    largest = math.fsum(abs(row[column]) for column in range(evaluators.BOUND, evaluators.SPARE))
    row[evaluators.BOUND] = (row[evaluators.BOUND] + law.error * largest) * (1 + 2.0**-20)
    row |= {column: row[column] * factor for column in range(evaluators.BOUND, evaluators.SPARE)}
    row[evaluators.SCALE] /= 2.0**binades
    return Piece(piece.first + binades * BINADE, piece.kind, row)


@lru_cache(maxsize=8)
def _from_proof(fitter: Fitter, span: Span, wide: Wide) -> Sequence[Piece] | None:
    part = wide.part(span.interval)  # First, so that no value is sought in a group that is not traced throughout.
    guess = (shared := _shared_guess(fitter, wide.interval)) or guess_for(fitter, span)
    if shared == POLYNOMIALS and span.size == BINADE and (law := wide.power_law):
        binade = span.first // BINADE
        apart = (binade - proved_together(binade).start) // law.exponent.denominator * law.exponent.denominator
        model = _from_proof(fitter, Span(span.first - apart * BINADE, BINADE), wide) if apart else None
        if model and all(piece.kind == evaluators.POLYNOMIAL for piece in model):
            return [_scaled(piece, apart, law) for piece in model]
    with working(ctx.prec, guess.terms):
        return choose_pieces(span, guess, part)


def pieces_from_group(fitter: Fitter, span: Span) -> Sequence[Piece] | None:
    """None if the span is in no group, or needs a proof of its own."""
    group = neighbourhood(span)
    return group and fitter.within(group, partial(_from_proof, fitter, span))
