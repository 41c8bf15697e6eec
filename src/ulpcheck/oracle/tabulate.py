"""Covers a binade of float32 inputs with pieces, by bisection until each has a model with a small enough bound."""

import math
from collections.abc import Callable, Iterator, Sequence
from fractions import Fraction

from ulpcheck.formats import F32, floor_log2, power_of_two
from ulpcheck.functions.base import Function
from ulpcheck.oracle import forms, pieces
from ulpcheck.oracle.fit import MIN_SIZE, fit, sample_points
from ulpcheck.oracle.pieces import BINADE, NEAR, TINY, Anchor, Piece, Span
from ulpcheck.oracle.truth import Exact, Interval, approximate, final, narrowing, top_precision

_TOP = top_precision()
_DEEP = power_of_two(pieces.DEEP_EXPONENT)
_RESOLVED = Fraction(1, 2**48)  # A polynomial can tell a relative residual above this from zero.
_ATTEMPTS_BEFORE_DOUBT = 64
_MAX_ATTEMPTS = 6000
_PROBE_SIZE = 1 << 12


class Values:
    """The function's values at float32 patterns, each at no more precision than it needs."""

    def __init__(self, function: Function) -> None:
        self.function = function
        self._narrowing: dict[int, tuple[Interval, Iterator[Interval]]] = {}

    def sure(self, bits: int, origin: Fraction = Fraction(0), accuracy: int = 70) -> Exact:
        """The value, with its distance from `origin` known to `accuracy` bits."""
        if bits not in self._narrowing:
            intervals = narrowing(self.function, [F32.decode(bits)], _TOP)
            self._narrowing[bits] = next(intervals), intervals
        interval, intervals = self._narrowing[bits]
        while interval.radius and interval.radius * 2**accuracy > abs(interval.middle - origin):
            interval = next(intervals)
        self._narrowing[bits] = interval, intervals
        return interval.middle

    def sampled(self, span: Span, anchor: Anchor = Anchor(), accuracy: int = 70) -> list[Exact]:  # noqa: B008
        """The values at the span's sample points, at the lowest precision that is enough for both of its ends."""
        ends = {}
        for index in (0, span.size - 1):
            origin = anchor.at(span.value(index))
            ends[index] = self.sure(span.first + index, origin, accuracy), origin

        def enough(precision: int) -> bool:
            return all(
                isinstance(value, Fraction)
                and abs(approximate(self.function, [span.value(index)], precision) - value) * 2**accuracy
                < abs(value - origin)
                for index, (value, origin) in ends.items()
            )

        inner = [index for index in sample_points(span.size) if index not in ends]
        precision = next(filter(enough, (128, 256, 512)), None) if inner else None
        found = {index: value for index, (value, _) in ends.items()}
        for index in inner:
            if precision:
                found[index] = approximate(self.function, [span.value(index)], precision)
            elif self.function.trusted:
                found[index] = self.sure(span.first + index, anchor.at(span.value(index)), accuracy)
            else:
                found[index] = final(self.function, [span.value(index)], _TOP)
        return [found[index] for index in sample_points(span.size)]


def _class_of(value: Exact) -> str:
    if isinstance(value, float):
        return repr(value)
    if TINY <= abs(value) < forms.HUGE:
        return "ordinary"
    return ("tiny" if abs(value) < TINY else "huge") + ("+" if value > 0 else "-")


def _sign(value: Exact) -> int:
    return (value > 0) - (value < 0)


class _Modeller:
    def __init__(self, function: Function) -> None:
        self.values = Values(function)
        # The tails of a catalogue function are monotonic, so there the ends of a span speak for all of it.
        self.ends_suffice = function.trusted and not function.rule

    def model(self, span: Span) -> Piece | None:
        """None if the span must be split."""
        ends = [self.values.sure(span.first + index) for index in (0, span.size - 1)]
        classes = set(map(_class_of, ends))
        if classes == {"ordinary"}:
            return self._ordinary(span, [Fraction(end) for end in ends])
        if len(classes) == 1:
            return self._extreme(span, ends)
        return self._polynomial(span) if classes == {"ordinary", "0.0"} else None

    def _extreme(self, span: Span, ends: Sequence[Exact]) -> Piece | None:
        """A span whose ends are the same special value, or both tiny, or both huge."""
        end, kind = ends[0], _class_of(ends[0])
        saturation = 2**forms.SATURATED_EXPONENT
        size_matters = kind.startswith("huge") and min(map(abs, ends)) < saturation
        values = self.values.sampled(span, accuracy=40) if size_matters or not self.ends_suffice else ends
        if any(_class_of(value) != kind for value in values):
            return None
        if isinstance(end, float):
            return pieces.constant_piece(span, end)
        if kind.startswith("tiny"):
            return pieces.anchored_piece(span, Anchor(), _sign(end), pieces.side_only_row(floor_log2(TINY)))
        row: dict[int, float] | None = {forms.COEFFICIENTS: forms.SATURATED_EXPONENT, forms.BOUND: forms.EXP2_ERROR}
        if min(map(abs, values)) < saturation:
            row = pieces.logarithm_row(span, list(map(Fraction, values)))
        return (row and Piece(span.first, forms.OVERFLOWING, row | {forms.SIDE: _sign(end)})) or None

    def _ordinary(self, span: Span, ends: Sequence[Fraction]) -> Piece | None:
        xs = [span.value(0), span.value(span.size - 1)]
        if span.size == 1:
            return self._anchored(span, Anchor(constant=Fraction(float(ends[0]))), short=False)
        for anchor in dict.fromkeys(
            each for x, y in zip(xs, ends, strict=True) for each in pieces.candidate_anchors(x, y)
        ):
            ratios = [abs(y - anchor.at(x)) / abs(y) for x, y in zip(xs, ends, strict=True)]
            if max(ratios) < NEAR:
                return self._anchored(span, anchor)
            # One end may land on an anchor by chance. If its neighbour does too, a polynomial would leave near-ties.
            for ratio, index in zip(ratios, (1, span.size - 2), strict=True):
                if ratio < _RESOLVED:
                    origin, value = anchor.at(span.value(index)), self.values.sure(span.first + index)
                    if isinstance(value, Fraction) and abs(value - origin) < 2 * _RESOLVED * abs(origin):
                        return None
        return self._polynomial(span)

    def _residuals(self, span: Span, anchor: Anchor, indices: Sequence[int], values: Sequence[Exact]) -> list[Fraction]:
        origins = [anchor.at(span.value(index)) for index in indices]
        return [
            (value - origin) / abs(origin) if isinstance(value, Fraction) else Fraction(1)
            for value, origin in zip(values, origins, strict=True)
        ]

    def _anchored(self, span: Span, anchor: Anchor, short: bool = True) -> Piece | None:
        ends = (0, span.size - 1)
        values = [self.values.sure(span.first + index, anchor.at(span.value(index)), 42) for index in ends]
        residuals = self._residuals(span, anchor, ends, values)
        if len(set(map(_sign, residuals))) > 1:
            return None
        if not self.ends_suffice or max(map(abs, residuals)) >= _DEEP:
            residuals = self._residuals(span, anchor, sample_points(span.size), self.values.sampled(span, anchor, 42))
        side, largest = _sign(residuals[0]), max(map(abs, residuals))
        if any(_sign(residual) != side for residual in residuals) or largest >= NEAR:
            return None
        row = pieces.side_only_row(pieces.DEEP_EXPONENT) if largest < _DEEP else pieces.logarithm_row(span, residuals)
        return None if row is None else pieces.anchored_piece(span, anchor, side, row, short)

    def _polynomial(self, span: Span) -> Piece | None:
        if span.size < MIN_SIZE:
            return None
        values = self.values.sampled(span)
        if any(_class_of(value) not in ("ordinary", "0.0") for value in values):
            return None
        fitted = fit(span.size, list(map(Fraction, values)))
        if not is_tight(span, fitted.bound, [float(value) for value in values]):
            return None
        return Piece(span.first, forms.POLYNOMIAL, pieces.polynomial_row(span, fitted))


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


def bisect(whole: Span, model: Callable[[Span], Piece | None]) -> list[Piece]:
    """Pieces that cover the span, in order. What defies modelling is left to the judge."""
    found: list[Piece] = []
    pending, attempts = [whole], 0
    while pending:
        span = pending.pop()
        attempts += 1
        if attempts == _ATTEMPTS_BEFORE_DOUBT and _is_hopeless(whole, model):
            return [Piece(whole.first, forms.DIRECT, {})]
        piece = model(span) if attempts <= _MAX_ATTEMPTS else None
        if piece is None and span.size > 1 and attempts <= _MAX_ATTEMPTS:
            pending += reversed(span.halves())
        else:
            found.append(piece or Piece(span.first, forms.DIRECT, {}))
    return found


def _is_hopeless(whole: Span, model: Callable[[Span], Piece | None]) -> bool:
    """Whether even small spans fail, at places that are unlikely to be special."""
    slots = whole.size // _PROBE_SIZE
    probes = (Span(whole.first + int(slots * share) * _PROBE_SIZE, _PROBE_SIZE) for share in (0.137, 0.571, 0.859))
    return slots > 1 and not any(map(model, probes))


def defies_tables(function: Function, binade: int) -> bool:
    return binade & 0xFF not in (0, 0xFF) and _is_hopeless(Span(binade * BINADE, BINADE), _Modeller(function).model)


def tabulate(function: Function, binade: int) -> list[Piece]:
    """`binade` is the sign and exponent field of a float32."""
    whole, modeller = Span(binade * BINADE, BINADE), _Modeller(function)
    if math.isfinite(whole.value(0)) and whole.value(0):
        return bisect(whole, modeller.model)
    # Zero and infinity stand alone. NaNs follow one, and the subnormals, binade by binade, the other.
    found = bisect(Span(whole.first, 1), modeller.model)
    if whole.value(0):
        return [*found, pieces.constant_piece(Span(whole.first + 1, 1), math.nan)]
    for size in (1 << power for power in range(23)):
        found += bisect(Span(whole.first + size, size), modeller.model)
    return found
