"""A real function over one piece of inputs: its range, and on demand its Taylor series with a proved remainder.

The piece is a stretch of -1 <= t <= 1 that has 0 in it. A series of n + 1 terms is a polynomial with balls for
coefficients, and at each t the function's value is that of some polynomial that it holds. The last term is the
remainder. A quantity with no series stands in another's as a wide constant.

So each step below takes one polynomial from each operand, as a function in its own right, and bounds what is left of
the result after n terms of its Taylor series. The balls hold that for every choice.
"""

from __future__ import annotations

import math
import operator
from collections.abc import Callable, Sequence
from functools import partial, reduce

from flint import arb, arb_poly, arb_series, ctx, fmpq, fmpq_poly

from ulpcheck.formulas.primitives import Primitive
from ulpcheck.formulas.series import UNIT, Undecided, padded, precision_over, working

_LARGEST_DEGREE = 16  # Of an exact polynomial.
_LONGEST_EXACT = 1 << 15  # In bits.
_PARTS = [arb((2 * part - 7) / 8, 1 / 8) for part in range(8)]
_LN2 = math.log(2)


def exactly(value: arb) -> fmpq | None:
    return value.fmpq() if value.is_exact() and abs(value.man_exp()[1]) < _LONGEST_EXACT else None


def _log(value: arb) -> float:
    """Of an exact number that is not negative, to a few roundings."""
    if 1e-300 < (rounded := float(value)) < 1e300:
        return math.log(rounded)
    mantissa, exponent = map(int, value.man_exp())
    return math.log(mantissa) + max(min(exponent, 1 << 900), -1 << 900) * _LN2 if mantissa else -math.inf


class Taylor:
    __slots__ = ("_expand", "_log_size", "_series", "_tightened", "exact", "high", "low")

    def __init__(
        self,
        low: arb,
        high: arb | None = None,
        expand: Callable[[], arb_series] | None = None,
        exact: fmpq_poly | None = None,
    ) -> None:
        """`exact` is the function itself, in a variable that goes from 0 at the first input to 1 at the last."""
        if exact is not None and exact.degree() < 1:
            low, high, expand = arb(exact[0]), None, None
        elif exact is not None and exact.degree() == 1:
            low, high = map(arb, sorted((exact[0], exact[0] + exact[1])))
        elif exact is not None and exact.degree() > _LARGEST_DEGREE:
            exact = None
        # Balls that hold a lower and an upper bound. They are one object for a constant.
        self.low, self.high, self.exact = low, low if high is None else high, exact
        self._expand, self._tightened = expand, False
        self._series: arb_series | None = None
        self._log_size: tuple[float, float] | None = None

    @staticmethod
    def of(value: arb | fmpq | int) -> Taylor:
        number = exactly(value) if isinstance(value, arb) else value
        return Taylor(arb(value), exact=None if number is None else fmpq_poly([number]))

    @property
    def is_constant(self) -> bool:
        return self.low is self.high

    @property
    def is_zero(self) -> bool:
        return self.is_constant and bool(self.low.is_zero())

    @property
    def number(self) -> fmpq | None:
        return self.exact[0] if self.exact is not None and self.is_constant else None

    @property
    def ball(self) -> arb:
        return self.low if self.is_constant else self.low.union(self.high)

    @property
    def series(self) -> arb_series:
        if self.is_constant:  # It may outlive the length of series that is in force.
            return arb_series([self.low])
        if self._series is None:
            try:
                found = self._expand() if self._expand and ctx.cap > 1 else None
            except (Undecided, ValueError, ZeroDivisionError):  # python-flint's words for a divisor that may be 0.
                found = None
            usable = found is not None and all(map(arb.is_finite, padded(found, ctx.cap)))
            self._series, self._expand = found if usable else arb_series([self.ball]), None
        return self._series  # type: ignore[return-value]

    def tightened(self) -> Taylor:
        """Narrows the range by the series. Arithmetic on ranges alone cannot see that two terms cancel."""
        if not self._tightened and not self.is_constant:
            self._tightened, values = True, list(map(arb_poly(self.series.coeffs()), _PARTS))
            self._log_size = None
            low, high = min(map(arb.lower, values)), max(map(arb.upper, values))
            self.low = self.low if self.low >= low else low if not self.low.is_finite() else self.low.max(low)
            self.high = self.high if self.high <= high else high if not self.high.is_finite() else self.high.min(high)
        return self

    def sign(self) -> int:
        """0 if it is not known to keep one."""
        if not (self.low > 0 or self.high < 0):
            self.tightened()
        return 1 if self.low > 0 else -1 if self.high < 0 else 0

    def log_size(self) -> tuple[float, float]:
        """The least and greatest log |value|, to a few roundings."""
        if self._log_size is None and self.exact is not None and self.is_constant:
            self._log_size = (_log(abs(self.low.mid())),) * 2  # Its radius is one more rounding.
        if self._log_size is None:
            sign = self.sign()
            least = _log((self.low if sign > 0 else self.high).abs_lower()) if sign else -math.inf
            self._log_size = least, _log(max(self.low.abs_upper(), self.high.abs_upper()))
        return self._log_size

    def _reach(self) -> tuple[arb, arb]:
        """The range of any polynomial that the series holds. Two of them differ by no more than its width."""
        width = 2 * sum(map(arb.rad, self.series.coeffs()))
        return self.tightened().low - width, self.high + width

    def _everywhere(self) -> arb_series:
        """The series about every point of the piece at once."""
        shifted = self._polynomial(arb_poly([UNIT, 1])).coeffs()
        return arb_series([arb.union(*self._reach()), *shifted[1:]])

    @property
    def _polynomial(self) -> arb_poly:
        return arb_poly(self.series.coeffs())

    def _times(self, other: Taylor) -> arb_series:
        if self.is_constant or other.is_constant:
            return self.series * other.series
        product = self._polynomial * other._polynomial
        return _with_remainder(product, _tail(product, ctx.cap - 1))

    def _over(self, other: Taylor) -> arb_series:
        """a / b - q = (a - q b) / b, and the first n terms of a - q b are zero."""
        if other.is_constant:
            return self.series / other.series
        head = _head(self.series / other.series)
        return _with_remainder(head, _tail(self._polynomial - head * other._polynomial, ctx.cap - 1) / other.ball)

    def _through(self, primitive: Primitive, parameters: Sequence[arb]) -> arb_series:
        """Lagrange's remainder always serves, but needs a far smaller piece than one from a differential equation."""
        order, head = ctx.cap - 1, _head(primitive.series(self.series, *parameters))
        if (inverse_slope := primitive.inverse_slope) is None:
            if not primitive.above < (everywhere := self._everywhere())[0] < primitive.below:
                raise Undecided
            with working(precision_over(everywhere[0]), ctx.cap):
                return _with_remainder(head, primitive.series(everywhere, *parameters)[order])
        # y = f(x) solves d y' = x', or d y' = y x'. What the head leaves of that equation, over d or over d y, is the
        # slope of y - head or of -head / y. It begins with the term in t^(n - 1), and is integrated from 0.
        x, ends = self._polynomial, self._reach()
        drive, spread = x.derivative(), UNIT
        if primitive.slope_is_relative:
            sizes = [abs(primitive(end, *parameters)) for end in ends]
            drive, spread = drive * head, UNIT * arb.max(*sizes) / arb.min(*sizes)
        left = _tail(drive - inverse_slope(x, *parameters) * head.derivative(), order - 1)
        return _with_remainder(head, left * spread / (order * inverse_slope(arb.union(*ends), *parameters)))

    def __add__(self, other: Taylor) -> Taylor:
        exact = None if self.exact is None or other.exact is None else self.exact + other.exact
        if self.is_constant and other.is_constant:
            return Taylor(self.low + other.low, exact=exact)
        return Taylor(self.low + other.low, self.high + other.high, lambda: self.series + other.series, exact)

    def __mul__(self, other: Taylor) -> Taylor:
        exact = None if self.exact is None or other.exact is None else self.exact * other.exact
        return self._product(operator.mul, self._times, other, exact)

    def __truediv__(self, other: Taylor) -> Taylor:
        if not other.sign():
            raise Undecided
        quotient, rest = (None, 1) if self.exact is None or other.exact is None else divmod(self.exact, other.exact)
        return self._product(operator.truediv, self._over, other, None if rest else quotient)

    def _product(
        self, operation: Callable[..., arb], expand: Callable[..., arb_series], other: Taylor, exact: fmpq_poly | None
    ) -> Taylor:
        if self.is_constant and other.is_constant:
            return Taylor(operation(self.low, other.low), exact=exact)
        corners = [operation(a, b) for a in (self.low, self.high) for b in (other.low, other.high)]
        return Taylor(reduce(arb.min, corners), reduce(arb.max, corners), partial(expand, other), exact)

    def apply(self, primitive: Primitive, parameters: Sequence[arb] = ()) -> Taylor:
        if self.is_constant:
            return Taylor.of(primitive(self.low, *parameters))
        expand = partial(self._through, primitive, parameters)
        if not (self.low > primitive.above and self.high < primitive.below):
            self.tightened()
        ends = [primitive(end, *parameters) for end in (self.low, self.high)]
        if primitive.monotonic:
            return Taylor(arb.min(*ends), arb.max(*ends), expand)
        # Arb's value on a wide ball may be far too wide, or nothing, and then the series must give the range.
        rough = primitive.value(self.ball, *parameters)
        found = Taylor(rough.lower(), rough.upper(), expand)
        if not rough.rad() < 2 * abs(ends[0]) and not found.tightened().ball.is_finite():
            raise Undecided
        return found


def _head(series: arb_series) -> arb_poly:
    return arb_poly(padded(series, ctx.cap - 1))


def _tail(polynomial: arb_poly, order: int) -> arb:
    """What holds the terms from t^order on, over t^order."""
    found: arb = polynomial.right_shift(order)(UNIT)
    return found


def _with_remainder(head: arb_poly, remainder: arb) -> arb_series:
    return arb_series([*padded(head, ctx.cap - 1), remainder])
