"""One proof for many binades. Far from 1, most functions are flat, a power of x or its logarithm."""

from collections.abc import Callable
from contextlib import suppress
from functools import cache
from typing import Any, NamedTuple

from flint import arb, ctx

from ulpcheck.formulas.expansion import keeping
from ulpcheck.formulas.primitives import PRIMITIVES
from ulpcheck.formulas.series import UNIT, Undecided, padded, working
from ulpcheck.formulas.taylor import Taylor
from ulpcheck.functions.output import RealOutput
from ulpcheck.screens.fitting.interval import Extent, Interval, Local, Quantity
from ulpcheck.screens.fitting.polynomial import shortened
from ulpcheck.screens.fitting.proved import Proved

_SERIES_TERMS, _TERMS, _BITS_APART = 8, 3, 24  # Powers of x stay apart, and each is then exact in log |x|.
_STRAIGHT_LOGARITHM, _STRAIGHT_VALUE = 2.0**-15, 2.0**-54  # A series that is farther from its line is of no use.


class _Line(NamedTuple):
    """constant + slope * log |x|. Only the constant is a wide ball, and `blur` is its radius."""

    constant: arb
    slope: arb
    blur: arb
    size: arb  # At the middle of the interval.

    @staticmethod
    def of(series: list[arb], interval: Interval) -> "_Line":
        middle, rise = shortened(series, 2)
        middle, slope = middle + UNIT * rise.rad(), rise.mid() / interval.radius
        return _Line(middle - slope * interval.centre, slope, middle.rad(), abs(middle))


class Wide:
    """A function over an interval in log |x|. It remembers its answers, and those that it could not give."""

    def __init__(self, function: RealOutput, interval: Interval) -> None:
        self.interval, self._precision = interval, ctx.prec
        self._proved = self._remembered(lambda: Proved(function, interval))
        self.extent: Callable[[Quantity], Extent] = self._remembered(lambda quantity: self._proved().extent(quantity))
        self.line: Callable[[Quantity, int, bool], _Line] = self._remembered(
            lambda *question: _Line.of(self._proved().series(*question), interval)
        )

    def _remembered(self, question: Callable[..., Any]) -> Callable[..., Any]:
        @cache
        def tried(*arguments: Any) -> Any:
            with working(self._precision, _SERIES_TERMS), keeping(_TERMS, _BITS_APART), suppress(Undecided):
                return question(*arguments)

        def answer(*arguments: Any) -> Any:
            if (found := tried(*arguments)) is None:
                raise Undecided
            return found

        return answer

    def part(self, interval: Interval) -> Local:
        return _Part(self, interval, self._proved().special)


class _Part:
    def __init__(self, wide: Wide, interval: Interval, special: float | None) -> None:
        self._wide, self.interval, self.special = wide, interval, special

    def extent(self, quantity: Quantity) -> Extent:
        return self._wide.extent(quantity)

    def series(self, quantity: Quantity, bits: int, logarithm: bool = False) -> list[arb]:
        size, line = abs(self.interval.variable()).plain(), self._wide.line(quantity, bits, logarithm)
        if line.blur < (_STRAIGHT_LOGARITHM if logarithm else _STRAIGHT_VALUE * line.size):
            value = size.apply(PRIMITIVES["log"]) * Taylor(line.slope) + Taylor(line.constant)
        elif not logarithm and (line := self._wide.line(quantity, bits, True)).blur < _STRAIGHT_VALUE:
            # The logarithm exists, so the sign is known.
            factor = line.constant.exp() * self.extent(quantity).sign
            value = size.apply(PRIMITIVES["power"], [line.slope]) * Taylor(factor)
        else:
            raise Undecided
        return padded(value.series, ctx.cap)

    def over(self, interval: Interval) -> Local:
        return self._wide.part(interval)
