"""A function's values at the inputs that a fit needs, each at no more precision than it needs."""

from collections.abc import Iterator, Sequence
from fractions import Fraction

from ulpcheck.functions.output import RealOutput
from ulpcheck.judge.exact_value import Approximation, Exact, approximations, at_top_precision, narrowing, top_precision
from ulpcheck.numbers.formats import floor_log2
from ulpcheck.screens.float32.pieces import Anchor, Span, value_at

_TOP = top_precision()
_ZERO = Fraction(0)
_SPARE_BITS = 32


class Float32Values:
    def __init__(self, function: RealOutput) -> None:
        self.function = function
        self._narrowing: dict[int, tuple[Approximation, Iterator[Approximation]]] = {}

    def accurate(self, bits: int, origin: Fraction = _ZERO, accuracy: int = 70) -> Exact:
        """The value at a float32 pattern, with its distance from `origin` known to `accuracy` bits."""
        if bits not in self._narrowing:
            intervals = narrowing(self.function, [value_at(bits)], _TOP)
            self._narrowing[bits] = next(intervals), intervals
        interval, intervals = self._narrowing[bits]
        while interval.radius and interval.radius * 2**accuracy > abs(interval.middle - origin):
            interval = next(intervals)
        self._narrowing[bits] = interval, intervals
        return interval.middle

    def at_ends(self, span: Span, anchor: Anchor | None = None, accuracy: int = 70) -> list[Exact]:
        if anchor is None:
            return [self.accurate(span.first + index, accuracy=accuracy) for index in span.ends]
        return [self.accurate(span.first + index, anchor.at(span.value(index)), accuracy) for index in span.ends]

    def _precision(
        self, xs: Sequence[float], ends: Sequence[Exact], anchor: Anchor | None, accuracy: int
    ) -> int | None:
        """A precision that is enough at both ends, or None if it takes the top one."""
        origins = [anchor.at(x) if anchor else _ZERO for x in xs]
        gaps = [(end, end - origin) for end, origin in zip(ends, origins, strict=True) if isinstance(end, Fraction)]
        if not gaps or not all(gap for _, gap in gaps):
            return None
        precision = accuracy + _SPARE_BITS + max(floor_log2(end) - floor_log2(gap) for end, gap in gaps)
        # A user's formula may cancel, so its precision is tried out.
        while not self.function.keeps_precision and precision < _TOP:
            rough = approximations(self.function, xs, precision)
            if all(
                isinstance(value, Fraction) and abs(value - end) * 2**accuracy < abs(end - origin)
                for value, end, origin in zip(rough, ends, origins, strict=True)
                if isinstance(end, Fraction)
            ):
                break
            precision *= 2
        return precision if precision < _TOP else None

    def sampled(self, span: Span, anchor: Anchor | None = None, accuracy: int = 70) -> list[Exact]:
        """The values at the span's points, with their distances from the anchor known to `accuracy` bits."""
        ends, points = self.at_ends(span, anchor, accuracy), span.points()
        found = dict(zip(span.ends, ends, strict=True))
        if inner := [index for index in points if index not in found]:
            xs = list(map(span.value, inner))
            if precision := self._precision(list(map(span.value, span.ends)), ends, anchor, accuracy):
                found.update(zip(inner, approximations(self.function, xs, precision), strict=True))
            else:
                found.update(zip(inner, (at_top_precision(self.function, [x], _TOP) for x in xs), strict=True))
        return [found[index] for index in points]
