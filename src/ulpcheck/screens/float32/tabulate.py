"""Covers a binade of float32 inputs with pieces, by bisection until each has a model with a small enough bound."""

import math
from collections.abc import Callable, Sequence
from fractions import Fraction
from functools import cache

from ulpcheck.functions.output import RealOutput
from ulpcheck.judge.exact_value import Exact, top_precision
from ulpcheck.numbers.formats import floor_log2
from ulpcheck.screens.float32 import evaluators, pieces, quadratic
from ulpcheck.screens.float32.branch_points import beside_branch_points, has_branch_points
from ulpcheck.screens.float32.fit import MIN_SIZE, fit
from ulpcheck.screens.float32.pieces import BINADE, NEAR, TINY_EXPONENT, Anchor, Piece, Span
from ulpcheck.screens.float32.values import Float32Values

MAX_ATTEMPTS = 10_000
_DEEP = 2.0**pieces.DEEP_EXPONENT
_FAINTEST = 2.0**-800  # Times any anchor, a residual of this size is still a normal float64.
_RESOLVED = 2.0**-48  # A polynomial can tell a relative residual above this from zero.
_NOISE_BITS = top_precision() - 16
_HUGE_EXPONENT = round(math.log2(evaluators.HUGE))
_TIES_ALLOWED = 128  # At one end of a piece.
_ATTEMPTS_BEFORE_DOUBT = 4
_PROBE_SIZE = 1 << 12

PieceFitter = Callable[[Span], Piece | None]  # None if the span must be split.


def _class_of(value: Exact) -> str:
    if isinstance(value, float):
        return repr(value)
    exponent = floor_log2(value)
    if TINY_EXPONENT <= exponent < _HUGE_EXPONENT:
        return "ordinary"
    return ("tiny" if exponent < 0 else "huge") + ("+" if value.numerator > 0 else "-")


def _saturated(values: Sequence[Exact]) -> bool:
    return all(floor_log2(Fraction(value)) >= evaluators.SATURATED_EXPONENT for value in values)


def _sign(value: Exact) -> int:
    return (value > 0) - (value < 0)


def _residual(value: Exact, anchor: Anchor, x: float) -> float:
    """(value - anchor) / |anchor|, held between half of _FAINTEST and 1 in size unless it is zero."""
    origin = anchor.at(x)
    if not (isinstance(value, Fraction) and origin):
        return float(value != origin)
    gap = value.numerator * origin.denominator - origin.numerator * value.denominator
    whole = abs(origin.numerator) * value.denominator
    if abs(gap) << _NOISE_BITS < whole and any(term.denominator.bit_count() > 1 for term in anchor):
        return 0.0  # No precision holds x / 3, so this is only its rounding.
    return _sign(gap) * max(min(abs(gap), whole) / whole, _FAINTEST / 2)


class _Modeller:
    def __init__(self, function: RealOutput) -> None:
        self.function, self.values = function, Float32Values(function)
        # The tails of a catalogue function are monotonic, so there the ends of a span speak for all of it.
        self.ends_suffice = function.is_smooth and not function.rule

    def checked_model(self, whole: Span) -> PieceFitter:
        """`model`, for parts of `whole`, with a user's reference checked at its branch points too."""
        branches = cache(lambda: not self.function.is_smooth and has_branch_points(self.function, whole))

        def model(span: Span) -> Piece | None:
            piece = self.model(span)
            if (
                piece
                and span.size >= MIN_SIZE
                and branches()
                and (extra_checks := beside_branch_points(self.function, span))
            ):
                return self.model(span._replace(extra_checks=extra_checks))
            return piece

        return model

    def model(self, span: Span) -> Piece | None:
        ends = self.values.at_ends(span)
        classes = set(map(_class_of, ends))
        if classes == {"ordinary"}:
            return self._ordinary(span, ends)
        if len(classes) == 1:
            return self._extreme(span, ends)
        return self._smooth(span) if classes == {"ordinary", "0.0"} else None

    def _extreme(self, span: Span, ends: Sequence[Exact]) -> Piece | None:
        """A span whose ends are the same special value, or both tiny, or both huge."""
        end, kind = ends[0], _class_of(ends[0])
        size_matters = kind.startswith("huge") and not _saturated(ends)
        span = span._replace(sparse=not size_matters)
        values = self.values.sampled(span, accuracy=44) if size_matters or not self.ends_suffice else ends
        if any(_class_of(value) != kind for value in values):
            return None
        if isinstance(end, float):
            return pieces.constant_piece(span, end)
        if kind.startswith("tiny"):
            return pieces.anchored_piece(span, Anchor(), _sign(end), pieces.side_only_row(TINY_EXPONENT))
        row: dict[int, float] | None = {
            evaluators.COEFFICIENTS: evaluators.SATURATED_EXPONENT,
            evaluators.BOUND: evaluators.EXP2_ERROR,
        }
        if not _saturated(values):
            row = pieces.logarithm_row(span, [pieces.log2(Fraction(value)) for value in values])
        return (row and Piece(span.first, evaluators.OVERFLOWING, row | {evaluators.SIDE: _sign(end)})) or None

    def _residuals(self, span: Span, anchor: Anchor, indices: Sequence[int], values: Sequence[Exact]) -> list[float]:
        return [_residual(value, anchor, span.value(index)) for index, value in zip(indices, values, strict=True)]

    def _ordinary(self, span: Span, ends: Sequence[Exact]) -> Piece | None:
        if span.size < MIN_SIZE and float(ends[0]) == float(ends[1]):
            return self._anchored(span, Anchor(constant=Fraction(float(ends[0]))), short=False)
        xs, depth = map(span.value, span.ends), min(_TIES_ALLOWED, span.size - 1)
        anchors = dict.fromkeys(
            each for x, y in zip(xs, ends, strict=True) for each in pieces.anchors_near(x, float(y))
        )
        sizes = {anchor: list(map(abs, self._residuals(span, anchor, span.ends, ends))) for anchor in anchors}
        for anchor in anchors:
            if max(sizes[anchor]) < NEAR:
                return self._anchored(span, anchor)
        if piece := self._quadratic(span):
            return piece
        # One end may land on an anchor by chance. If a run of inputs does, a polynomial would leave near-ties.
        for anchor in anchors:
            for size, index in zip(sizes[anchor], (depth, span.size - 1 - depth), strict=True):
                if size < _RESOLVED:
                    value = self.values.accurate(span.first + index)
                    if abs(_residual(value, anchor, span.value(index))) < 2 * _RESOLVED:
                        return None
        return self._polynomial(span)

    def _residual_model(self, span: Span, anchor: Anchor, near: float) -> tuple[int, dict[int, float], float] | None:
        """The side of the anchor that the span lies on, the row for its residual, and the largest residual seen."""
        residuals = self._residuals(span, anchor, span.ends, self.values.at_ends(span, anchor, 42))
        largest = max(map(abs, residuals))
        if len(set(map(_sign, residuals))) > 1 or largest >= near:
            return None
        span = span._replace(sparse=largest < _DEEP)
        if not self.ends_suffice or largest >= _DEEP:
            residuals = self._residuals(span, anchor, span.points(), self.values.sampled(span, anchor, 42))
        side, sizes = _sign(residuals[0]), list(map(abs, residuals))
        if any(_sign(residual) != side for residual in residuals) or max(sizes) >= near:
            return None
        if max(sizes) < _DEEP:
            return side, pieces.side_only_row(pieces.DEEP_EXPONENT), _DEEP
        row = pieces.logarithm_row(span, list(map(math.log2, sizes))) if min(sizes) >= _FAINTEST else None
        return None if row is None else (side, row, max(sizes))

    def _anchored(self, span: Span, anchor: Anchor, short: bool = True) -> Piece | None:
        found = self._residual_model(span, anchor, NEAR)
        return None if found is None else pieces.anchored_piece(span, anchor, *found, short)

    def _quadratic(self, span: Span) -> Piece | None:
        if self.function.is_smooth or span.size < 4 or not (anchor := quadratic.quadratic_anchor(span, self.values)):
            return None
        found = self._residual_model(span, anchor, quadratic.NEAR)
        return None if found is None else quadratic.quadratic_piece(span, anchor, *found[:2])

    def _smooth(self, span: Span) -> Piece | None:
        return self._quadratic(span) or self._polynomial(span)

    def _polynomial(self, span: Span) -> Piece | None:
        if span.size < MIN_SIZE:
            return None
        values = self.values.sampled(span)
        if not set(map(_class_of, values)) <= {"ordinary", "0.0"}:
            return None
        fitted = fit(span.size, values, span.extra_checks)
        if not is_tight(span, fitted.bound, list(map(float, values[: len(values) - len(span.extra_checks)]))):
            return None
        return Piece(span.first, evaluators.POLYNOMIAL, pieces.polynomial_row(span, fitted))


def is_tight(span: Span, bound: float, values: Sequence[float]) -> bool:
    """Whether a bound leaves the judge about one input in 2^23, or one in four pieces.

    A value is undecided when a midpoint is within the bound of it, a chance of about 2^24.5 bound / |value|. The
    smallest sample is left out, as it may sit on a zero of the function and then speaks for one input alone.
    """
    magnitudes = sorted(map(abs, values))[1:]
    if magnitudes[0] == 0:
        return False
    share = math.fsum(bound * 2**24.5 / magnitude for magnitude in magnitudes) / len(magnitudes)
    return share < max(2.0**-23, min(0.25 / span.size, 2.0**-16))


def bisect(
    whole: Span, model: PieceFitter, attempts: int = MAX_ATTEMPTS, hopeless: Callable[[], bool] = lambda: False
) -> list[Piece]:
    """Pieces that cover the span, in order. What defies modelling within so many attempts is left to the judge."""
    found: list[Piece] = []
    pending, made = [whole], 0
    while pending:
        span = pending.pop()
        made += 1
        if made == _ATTEMPTS_BEFORE_DOUBT and hopeless():
            return [Piece(whole.first, evaluators.JUDGE_ONLY, {})]
        piece = model(span) if made <= attempts else None
        if piece is None and span.size > 1 and made <= attempts:
            pending += reversed(span.halves())
        else:
            found.append(piece or Piece(span.first, evaluators.JUDGE_ONLY, {}))
    return found


def _is_hopeless(whole: Span, model: PieceFitter) -> bool:
    """Whether even small spans fail, at places that are unlikely to be special."""
    slots = whole.size // _PROBE_SIZE
    probes = (Span(whole.first + int(slots * share) * _PROBE_SIZE, _PROBE_SIZE) for share in (0.137, 0.571, 0.859))
    return slots > 1 and not any(map(model, probes))


def cannot_be_tabulated(function: RealOutput, binade: int) -> bool:
    return binade & 0xFF not in (0, 0xFF) and _is_hopeless(Span(binade * BINADE, BINADE), _Modeller(function).model)


def tabulate(function: RealOutput, binade: int, attempts: int = MAX_ATTEMPTS) -> list[Piece]:
    """`binade` is the sign and exponent field of a float32."""
    whole, modeller = Span(binade * BINADE, BINADE), _Modeller(function)

    def cover(span: Span) -> list[Piece]:
        return bisect(
            span,
            modeller.checked_model(span),
            attempts,
            lambda: not function.is_smooth and _is_hopeless(span, modeller.model),
        )

    if math.isfinite(whole.value(0)) and whole.value(0):
        return cover(whole)
    # Zero and infinity stand alone. NaNs follow one, and the subnormals, binade by binade, the other.
    found = cover(Span(whole.first, 1))
    if whole.value(0):
        return [*found, pieces.constant_piece(Span(whole.first + 1, 1), math.nan)]
    for size in (1 << power for power in range(23)):
        found += cover(Span(whole.first + size, size))
    return found
