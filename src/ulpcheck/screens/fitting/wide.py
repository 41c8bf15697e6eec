"""One proof for many binades. Far from 1, most functions are a power of x, or a smooth function of its logarithm."""

import math
from collections.abc import Callable
from contextlib import suppress
from fractions import Fraction
from functools import cache, cached_property, lru_cache, partial
from itertools import accumulate, repeat
from operator import mul
from typing import Any, NamedTuple

from flint import arb, arb_mat, arb_poly, arb_series, ctx, fmpq

from ulpcheck.formulas.expansion import LN2, keeping
from ulpcheck.formulas.primitives import PRIMITIVES
from ulpcheck.formulas.series import UNIT, Undecided, padded, working
from ulpcheck.formulas.taylor import Taylor
from ulpcheck.functions.output import RealOutput
from ulpcheck.screens.fitting.interval import Extent, Interval, Local, Quantity, value_itself
from ulpcheck.screens.fitting.polynomial import shortened
from ulpcheck.screens.fitting.proved import Proved

_BITS_APART = 8  # Powers of x stay apart, and each is then exact in log |x|.
_FEWEST_TERMS, _BITS_KEPT = 3, 60  # The first power that is not kept lies at least so far under the first.
_SHORT_SERIES, _LONG_SERIES, _SERIES_OF_A_PART = 8, 52, 18  # The last is in log |x| over at most one binade.
_BLUR_OF_LOGARITHM, _BLUR_OF_VALUE = 2.0**-15, 2.0**-54  # A series with more is of no use. The second is relative.
_LOOSE_EXTENT = 8  # A part narrows an extent that spans more bits than this.
_STEEPEST_POWER, _DEEPEST_ROOT = 32, 4
_LARGEST_EXPONENT, _SLACK = 2.0**20, 2.0**-30  # The second covers the roundings of floats under the first.


@lru_cache(maxsize=64)
def _powers_of_logarithm(ratio: fmpq, terms: int) -> tuple[arb, arb_mat]:
    """The greatest size of log(1 + ratio u), and a column for the series of each power of the logarithm over that.

    Where ratio u is least, a power's terms have one sign and sum to 1 in size. That bounds those left off.
    """
    with working(192, terms):
        reach = -arb(1 - abs(ratio)).log()
        logarithms = repeat(arb_series([1, ratio]).log() / reach, _SERIES_OF_A_PART - 1)
        columns = [padded(each, terms) for each in accumulate(logarithms, mul, initial=arb_series([1]))]
        for column in columns:
            column[0] += UNIT * (1 - sum(map(abs, column)))
        return reach, arb_mat(columns).transpose()


class _Curve(NamedTuple):
    """Within `blur` of a polynomial in log |x| - centre."""

    polynomial: arb_poly
    centre: float
    blur: arb

    @staticmethod
    def of(series: list[arb], interval: Interval) -> "_Curve":
        scaled = [each.mid() / arb(interval.radius) ** power for power, each in enumerate(series)]
        return _Curve(arb_poly(scaled), interval.centre, sum((each.rad() for each in series), arb(0)))

    def at(self, x: float) -> arb:
        return self.polynomial(abs(arb(x)).log() - self.centre)

    def over(self, part: Interval) -> list[arb]:
        """Its series in the u of a part within one binade."""
        middle = arb(part.centre)
        reach, powers = _powers_of_logarithm(arb(part.radius).fmpq() / middle.fmpq(), ctx.cap)
        shifted = self.polynomial(arb_poly([abs(middle).log() - self.centre, reach]))
        head, *rest = shortened(padded(shifted, _LONG_SERIES), _SERIES_OF_A_PART)
        found: list[arb] = (powers * arb_mat(_SERIES_OF_A_PART, 1, [head + UNIT * self.blur, *rest])).entries()
        return found


class PowerLaw(NamedTuple):
    """f(x) / |x|^exponent is the same at any two inputs, to within a relative error."""

    exponent: Fraction
    error: float


class Wide:
    """A function over an interval in log |x|. It remembers its answers, and those that it could not give."""

    def __init__(self, function: RealOutput, interval: Interval) -> None:
        self.interval, self._precision = interval, ctx.prec
        self._terms = max(math.ceil(_BITS_KEPT * LN2 / (abs(interval.centre) - interval.radius)), _FEWEST_TERMS)
        self._proved = self._remembered(lambda terms: Proved(function, interval))
        self._series = self._remembered(lambda terms, *question: self._proved(terms).series(*question))
        self.extent: Callable[[Quantity], Extent] = partial(
            self._remembered(lambda terms, quantity: self._proved(terms).extent(quantity)), _SHORT_SERIES
        )
        self.curve: Callable[[int, Quantity, int, bool], _Curve] = self._remembered(
            lambda *question: _Curve.of(self._series(*question), interval)
        )
        self._line = self._remembered(lambda *question: _Curve.of(shortened(self._series(*question), 2), interval))

    def _remembered(self, question: Callable[..., Any]) -> Callable[..., Any]:
        """A question's first argument is the length of its series."""

        @cache
        def tried(terms: int, *arguments: Any) -> Any:
            with working(self._precision, terms), keeping(self._terms, _BITS_APART), suppress(Undecided):
                return question(terms, *arguments)

        def answer(*arguments: Any) -> Any:
            if (found := tried(*arguments)) is None:
                raise Undecided
            return found

        return answer

    def line(self, quantity: Quantity) -> _Curve:
        """A straight one, for the logarithm of the quantity's size."""
        found: _Curve = self._line(_SHORT_SERIES, quantity, _BITS_KEPT, True)
        return found

    @cached_property
    def power_law(self) -> PowerLaw | None:
        with suppress(Undecided):
            slope = (line := self.line(value_itself)).polynomial[1]
            exponent = Fraction(float(slope) if abs(slope) < _STEEPEST_POWER else 0).limit_denominator(_DEEPEST_ROOT)
            drift = 2 * (line.blur + abs(slope - fmpq(*exponent.as_integer_ratio())) * self.interval.radius)
            if drift < 2 * _BLUR_OF_VALUE:
                return PowerLaw(exponent, float(drift.expm1().upper()) * (1 + _SLACK))
        return None

    def part(self, interval: Interval) -> Local:
        return _Part(self, interval, self._proved(_SHORT_SERIES).special)


class _Part:
    def __init__(self, wide: Wide, interval: Interval, special: float | None) -> None:
        self._wide, self.interval, self.special = wide, interval, special

    def extent(self, quantity: Quantity) -> Extent:
        whole = self._wide.extent(quantity)
        if whole.sign and whole.most - whole.least > _LOOSE_EXTENT:
            with suppress(Undecided):
                line = self._wide.line(quantity)
                sizes = (arb.union(*map(line.at, self.interval.ends)) + UNIT * line.blur) / arb.const_log2()
                least, most = float(sizes.lower()) - _SLACK, float(sizes.upper()) + _SLACK
                if -_LARGEST_EXPONENT < least <= most < _LARGEST_EXPONENT:
                    return Extent(whole.sign, max(least, whole.least), min(most, whole.most))
        return whole

    def _is_sharp(self, curve: _Curve, logarithm: bool) -> bool:
        allowed = _BLUR_OF_LOGARITHM if logarithm else _BLUR_OF_VALUE * abs(curve.at(self.interval.centre))
        return bool(curve.blur < allowed)

    def _as_power(self, quantity: Quantity) -> list[arb] | None:
        if not (sign := self._wide.extent(quantity).sign):
            return None
        if not (line := self._wide.line(quantity)).blur < _BLUR_OF_VALUE:
            return None
        factor, size = (line.at(1.0) + UNIT * line.blur).exp() * sign, abs(self.interval.variable()).plain()
        return padded((size.apply(PRIMITIVES["power"], [line.polynomial[1]]) * Taylor(factor)).series, ctx.cap)

    def series(self, quantity: Quantity, bits: int, logarithm: bool = False) -> list[arb]:
        if not self._is_sharp(curve := self._wide.curve(_SHORT_SERIES, quantity, bits, logarithm), logarithm):
            if not logarithm and (power := self._as_power(quantity)):
                return power
            spread = math.ceil(2 * self._wide.interval.radius / LN2)  # A term counts where the value is least.
            curve = self._wide.curve(_LONG_SERIES, quantity, bits + spread, logarithm)
            if not self._is_sharp(curve, logarithm):
                raise Undecided
        return curve.over(self.interval)

    def over(self, interval: Interval) -> Local:
        return self._wide.part(interval)
