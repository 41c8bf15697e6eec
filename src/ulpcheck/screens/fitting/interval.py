"""An interval of inputs, and what can be asked of a function over one."""

import math
from collections.abc import Callable
from typing import NamedTuple, Protocol

from flint import arb, arb_series, fmpq_poly

from ulpcheck.formulas.expansion import LN2, Expansion
from ulpcheck.formulas.taylor import Taylor
from ulpcheck.numbers.formats import FloatFormat


class Interval(NamedTuple):
    """The patterns from `first` to `last`. At each, x or log |x| is centre + radius * u for some u from -1 to 1."""

    format: FloatFormat
    first: int
    last: int
    centre: float
    radius: float
    logarithmic: bool = False

    @staticmethod
    def between(format: FloatFormat, first: int, last: int, centre: float | None = None) -> "Interval":
        """For patterns that are finite, nonzero and of one sign."""
        ends = format.decode(first), format.decode(last)
        logarithmic = ends[1] / ends[0] > 2
        low, high = (math.log(abs(end)) if logarithmic else end for end in ends)
        centre = low + (high - low) / 2 if centre is None else centre
        # Within a factor of 2 these differences are exact. A logarithm is under 2^10, and good to a few roundings.
        radius = max(abs(low - centre), abs(high - centre)) + (2.0**-40 if logarithmic else 0.0)
        return Interval(format, first, last, centre, radius, logarithmic)

    @property
    def ends(self) -> tuple[float, float]:
        return self.format.decode(self.first), self.format.decode(self.last)

    def position(self, x: float) -> arb:
        return ((abs(arb(x)).log() if self.logarithmic else arb(x)) - self.centre) / self.radius

    def variable(self) -> Expansion:
        """x, as a function of u."""
        first, last = self.ends
        if self.first == self.last:
            return Expansion.of(first if math.isfinite(first) else 0)
        start, stop = (arb(first), arb(last))
        if self.logarithmic:
            start, stop = abs(start).log().lower(), abs(stop).log().upper()
        course = fmpq_poly([start.fmpq(), stop.fmpq() - start.fmpq()])
        line = Expansion.of(Taylor(start, stop, lambda: arb_series([self.centre, self.radius]), course))
        return line.exponential() * math.copysign(1, first) if self.logarithmic else line


class Extent(NamedTuple):
    """What holds throughout an interval: a sign, or 0 if there may be none, and bounds on log2 of the size."""

    sign: int
    least: float
    most: float

    @staticmethod
    def of(value: Expansion) -> "Extent":
        return Extent(value.sign(), *(each / LN2 for each in value.log_size))

    @property
    def is_zero(self) -> bool:
        return self.most == -math.inf


Quantity = Callable[[Expansion, Expansion], Expansion]  # Made from x and the function's value there.


def value_itself(x: Expansion, y: Expansion) -> Expansion:
    return y


class Local(Protocol):
    """A function over one interval. Any question may raise `Undecided`, and the interval must then be split."""

    interval: Interval
    special: float | None  # The zero, infinity or NaN that it is throughout, if it is one.

    def extent(self, quantity: Quantity) -> Extent: ...

    def series(self, quantity: Quantity, bits: int, logarithm: bool = False) -> list[arb]:
        """A polynomial in u with balls for coefficients, which at each input holds the quantity, or log of its size.

        `bits` is the relative accuracy beyond which no effort need be made.
        """

    def over(self, interval: Interval) -> "Local":
        """The same inputs, with another centre."""
