"""A reference that cannot be traced, over an interval, from its values at some inputs. Nothing here is proved."""

import math
from collections.abc import Callable, Iterator, Sequence
from fractions import Fraction
from functools import cache, lru_cache

from flint import arb, arb_poly

from ulpcheck.formulas.expansion import Expansion
from ulpcheck.formulas.series import UNIT, Undecided, padded
from ulpcheck.functions.output import RealOutput
from ulpcheck.judge.by_mpmath import NO_VALUE, Exact, approximate, at_top_precision, smallness
from ulpcheck.numbers.formats import floor_log2, power_of_two
from ulpcheck.screens.fitting.interval import Extent, Interval, Quantity

_SAFETY = 4  # The checks sit at the peaks of the error curve, so for a smooth function 1.1 would do.
_FIRST_PRECISION, _AGREEMENT, _NOISE_BITS = 160, 100, 16
_LARGEST_DIVISOR = 4096


def _unrounded(value: Exact, top: int) -> Exact:
    """No precision holds x / 3. This gives it back, so that its rounding does not pass for a residual."""
    if not isinstance(value, Fraction):
        return value
    scale = power_of_two(floor_log2(value) - top // 4)
    simple = (value / scale).limit_denominator(_LARGEST_DIVISOR) * scale
    return simple if abs(simple / value - 1) < power_of_two(_NOISE_BITS - top) else value


class Samples:
    """A reference's values, which are kept for the next interval."""

    def __init__(self, function: RealOutput, top: int) -> None:
        self.function, self.top = function, top
        self.at: Callable[[float, int], Exact] = lru_cache(1 << 12)(self._at)

    def _at(self, x: float, precision: int) -> Exact:
        if precision < self.top:
            return approximate(self.function, [x], precision)
        return _unrounded(at_top_precision(self.function, [x], self.top), self.top)


class Sampled:
    def __init__(self, samples: Samples, interval: Interval, degree: int, extra_checks: Sequence[int] = ()) -> None:
        """A polynomial goes through every second one of Chebyshev's points, and is checked at the others."""
        self._samples, self.interval, self._degree, self._extra_checks = samples, interval, degree, extra_checks
        (first, last), steps = interval.ends, 2 * degree + 2
        shares = [math.sin(math.pi * step / steps / 2) ** 2 for step in range(steps + 1)]
        # Patterns follow x within a binade, and roughly log |x| across many.
        self.patterns = [interval.first + round(Fraction(each) * (interval.last - interval.first)) for each in shares]
        if interval.last - interval.first < 4 * steps:
            self.patterns = list(range(interval.first, interval.last + 1))
        self._xs = list(map(interval.format.decode, (*self.patterns, *extra_checks)))
        self._values = cache(self._at_every_input)
        ends = [samples.at(x, samples.top) for x in (first, last)]
        self.special: float | None = None
        if any(y is NO_VALUE for y in ends):
            raise Undecided
        if isinstance(ends[0], float) and repr(ends[0]) == repr(ends[1]):
            agreeing = (each for each in self._precisions() if all(samples.at(x, each) == 0 for x in (first, last)))
            precision = next(agreeing if ends[0] == 0 else self._precisions(), samples.top)
            if any(not isinstance(y := samples.at(x, precision), float) or repr(y) != repr(ends[0]) for x in self._xs):
                raise Undecided
            self.special = ends[0]

    def _precisions(self) -> Iterator[int]:
        precision = _FIRST_PRECISION + smallness(self.interval.ends)
        while precision < self._samples.top:
            yield precision
            precision *= 2

    def _at(self, quantity: Quantity, x: float, precision: int) -> Expansion:
        y = self._samples.at(x, precision)
        if isinstance(y, float) and y != 0:
            raise Undecided
        return quantity(Expansion.of(x), Expansion.of(y))

    def _suffices(self, quantity: Quantity, precision: int) -> bool:
        """A formula may cancel, so a precision is tried out at the ends."""
        try:
            pairs = [
                [self._at(quantity, x, each) for each in (precision, self._samples.top)] for x in self.interval.ends
            ]
        except Undecided:
            return False
        return all(Extent.of(rough - fine).most <= Extent.of(fine).most - _AGREEMENT for rough, fine in pairs)

    def _at_every_input(self, quantity: Quantity) -> list[Expansion]:
        precision = next((each for each in self._precisions() if self._suffices(quantity, each)), self._samples.top)
        return [self._at(quantity, x, precision) for x in self._xs]

    def extent(self, quantity: Quantity) -> Extent:
        signs, least, most = zip(*map(Extent.of, self._values(quantity)), strict=True)
        return Extent(signs[0], min(least), max(most)) if len(set(signs)) == 1 else Extent(0, -math.inf, max(most))

    def series(self, quantity: Quantity, bits: int, logarithm: bool = False) -> list[arb]:
        values = [(abs(each).log() if logarithm else each).plain().ball.mid() for each in self._values(quantity)]
        if len(values) == 1:
            return values
        positions, count = [self.interval.position(x).mid() for x in self._xs], len(self.patterns)
        spread = sorted({round((count - 1) * (k + 0.5) / (self._degree + 1)) for k in range(self._degree + 1)})
        fitted = arb_poly.interpolate([positions[at] for at in spread], [values[at] for at in spread])
        coefficients = [each.mid() for each in padded(fitted, self._degree + 1)]
        found = arb_poly(coefficients).evaluate(positions, algorithm="iter")
        misfit = max((own - due).abs_upper() for own, due in zip(found, values, strict=True))
        return [coefficients[0] + UNIT * misfit * _SAFETY, *coefficients[1:]]

    def over(self, interval: Interval) -> "Sampled":
        return Sampled(self._samples, interval, self._degree, self._extra_checks)
