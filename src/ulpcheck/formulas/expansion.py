"""A real function over one piece of inputs, as a few terms factor * e^exponent, each far smaller than the one before.

No precision can tell tanh(1e30) from 1, but 1 - 2 e^(-2e30) shows on which side it lies. Exponents are expansions
too, so no size is out of reach. Terms that come near in size are added, and those past the last that is kept widen
it: the sum always holds the true value, and how it is split only decides how much can be told from it.
"""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from dataclasses import dataclass
from fractions import Fraction
from functools import lru_cache

from flint import arb, arb_series, ctx, fmpq

from ulpcheck.formulas.primitives import PRIMITIVES, Primitive
from ulpcheck.formulas.series import UNIT, Singular, Spelling, Undecided, padded, spelling_of, working
from ulpcheck.formulas.taylor import Taylor

LN2 = math.log(2)
_SLACK = 2.0**-30  # Covers the roundings of the floats that bound logarithms.
_LARGEST_EXPONENT = 2.0**40  # Of a term that is turned into a plain factor.
_ONE, _MINUS_ONE = Taylor.of(1), Taylor.of(-1)
Bounds = tuple[float, float]


@dataclass
class Truncation:
    """How many terms are kept, and how many bits apart. With 0, each grows with the precision."""

    terms: int = 0
    bits_apart: int = 0
    happened: bool = False  # Whether more terms could have been kept.


_keeping = ContextVar("keeping", default=Truncation())  # noqa: B039


@contextmanager
def keeping(terms: int, bits_apart: int) -> Iterator[Truncation]:
    token = _keeping.set(truncation := Truncation(terms, bits_apart))
    try:
        yield truncation
    finally:
        _keeping.reset(token)


def gap() -> float:
    """Terms are kept apart where their logarithms differ by this. Nearer ones may cancel twice over."""
    return (_keeping.get().bits_apart or (int(ctx.prec) - 96) / 2) * LN2


def _most_terms() -> int:
    return _keeping.get().terms or min(2 + int(ctx.prec) // 500, 6)


def _outward(low: float, high: float) -> Bounds:
    """Only a bound that says nothing is infinite."""
    low, high = min(low, 1e300), max(high, -1e300)
    return low - (abs(low) + 1) * _SLACK, high + (abs(high) + 1) * _SLACK


def _exp_above(logarithm: float) -> arb:
    if logarithm > _LARGEST_EXPONENT:
        raise Undecided
    return arb(max(logarithm, -_LARGEST_EXPONENT)).exp()


@lru_cache(maxsize=256)
def _about(
    primitive: Primitive,
    spelled: tuple[Spelling, ...],
    centre: fmpq | int,
    log_reach: float,
    count: int,
    precision: int,
) -> list[list[arb]]:
    """A primitive's Taylor coefficients at a centre, and everywhere within reach of it."""
    reach, parameters = arb(centre) + UNIT * _exp_above(log_reach), [arb(*each) for each in spelled]
    if not primitive.above < reach < primitive.below:
        raise Undecided
    with working(precision, count):
        return [padded(primitive.series(arb_series([x, 1]), *parameters), count) for x in (arb(centre), reach)]


class Term:
    """This and `Expansion` remember by hand, since `cached_property` takes a lock in Python 3.11."""

    __slots__ = ("_log_size", "exponent", "factor")

    def __init__(self, factor: Taylor, exponent: Expansion) -> None:
        self.factor, self.exponent = factor, exponent
        self._log_size: Bounds | None = None

    @property
    def log_size(self) -> Bounds:
        if self._log_size is None:
            (low, high), (least, most) = self.factor.log_size(), self.exponent.bounds
            self._log_size = _outward(low + least, high + most if high > -math.inf else high)
        return self._log_size

    def __mul__(self, other: Term) -> Term:
        return Term(self.factor * other.factor, self.exponent + other.exponent)

    def __truediv__(self, other: Term) -> Term:
        return Term(self.factor / other.factor, self.exponent - other.exponent)

    def over(self, exponent: Expansion) -> Term:
        """Divided by e^exponent."""
        return Term(self.factor, self.exponent - exponent) if exponent.terms else self

    def plain(self) -> Taylor:
        if not self.exponent.terms:
            return self.factor
        low, high = self.exponent.bounds
        if high > _LARGEST_EXPONENT:
            raise Undecided
        if low < -_LARGEST_EXPONENT:
            return self.factor * Taylor(arb(0), _exp_above(high))
        return self.factor * self.exponent.plain().apply(PRIMITIVES["exp"])

    def lead_over(self, other: Term) -> Bounds:
        """The logarithm of the ratio of their sizes. A factor that may be zero counts as its greatest size."""
        (low, high), (least, most) = self.factor.log_size(), other.factor.log_size()
        start, stop = (self.exponent - other.exponent).bounds
        return start + (high if low == -math.inf else low) - most, stop + high - (most if least == -math.inf else least)


def _insert(terms: list[Term], new: Term) -> None:
    if new.factor.is_zero:
        return
    for place, old in enumerate(terms):
        low, high = new.lead_over(old)
        if low > gap():
            return terms.insert(place, new)
        if high >= -gap():
            larger, smaller = (new, terms.pop(place)) if low + high > 0 else (terms.pop(place), new)
            return _insert(terms, Term(larger.factor + smaller.over(larger.exponent).plain(), larger.exponent))
    terms.append(new)


def _widened(term: Term, by: Iterable[Term]) -> Term:
    spread = sum((UNIT * _exp_above(each.over(term.exponent).log_size[1]) for each in by), arb(0))
    return term if spread.is_zero() else Term(term.factor + Taylor(spread), term.exponent)


class Expansion:
    __slots__ = ("_bounds", "_whole", "terms")

    def __init__(self, terms: Sequence[Term] = ()) -> None:
        self.terms = terms  # None is zero.
        self._whole = terms[0] if len(terms) == 1 else None
        self._bounds = None if terms else (0.0, 0.0)

    @staticmethod
    def of(value: Number | Taylor) -> Expansion:
        if isinstance(value, Expansion):
            return value
        if not isinstance(value, Taylor):
            value = Taylor.of(value if isinstance(value, arb | fmpq | int) else fmpq(*value.as_integer_ratio()))
        return ZERO if value.is_zero else Expansion([Term(value, ZERO)])

    @staticmethod
    def _sum(ordered: Sequence[Term], others: Iterable[Term]) -> Expansion:
        terms, kept = list(ordered), _most_terms()
        for term in others:
            _insert(terms, term)
        _keeping.get().happened |= len(terms) > kept
        return Expansion(terms if len(terms) <= kept else [*terms[: kept - 1], _widened(terms[kept - 1], terms[kept:])])

    def __add__(self, other: Number) -> Expansion:
        other = Expansion.of(other)
        return Expansion._sum(self.terms, other.terms) if self.terms and other.terms else self if self.terms else other

    def __neg__(self) -> Expansion:
        return Expansion([Term(term.factor * _MINUS_ONE, term.exponent) for term in self.terms])

    def __sub__(self, other: Number) -> Expansion:
        """A term that both have is one and the same number, however wide its ball."""
        if not (other := Expansion.of(other)).terms or other is self:
            return ZERO if other is self else self
        own = Expansion([term for term in self.terms if term not in other.terms])
        return own + -Expansion([term for term in other.terms if term not in self.terms])

    def __mul__(self, other: Number) -> Expansion:
        other = Expansion.of(other)
        products = [first * second for first in self.terms for second in other.terms]
        return Expansion(products) if min(len(self.terms), len(other.terms)) < 2 else Expansion._sum([], products)

    def __truediv__(self, other: Number) -> Expansion:
        head, rest = Expansion.of(other).lead()
        quotient = Expansion([term / head for term in self.terms])
        return quotient * rest.around(1, PRIMITIVES["power"], [arb(-1)]) if rest.terms else quotient

    def plain(self) -> Taylor:
        """As one factor, in which only what the precision can hold is left of the smaller terms."""
        return sum((term.plain() for term in self.terms[1:]), self.terms[0].plain()) if self.terms else Taylor.of(0)

    def to_bits(self, bits: int) -> Expansion:
        """Without the terms that are so far under the first. They widen the last that is kept."""
        log_size = self.log_size[1] - bits * LN2
        kept = next((place for place, term in enumerate(self.terms) if place and term.log_size[1] < log_size), 0)
        return Expansion([*self.terms[: kept - 1], _widened(self.terms[kept - 1], self.terms[kept:])]) if kept else self

    @property
    def _merged(self) -> Term:
        self._whole = self._whole or _widened(self.terms[0], self.terms[1:])
        return self._whole

    def sign(self) -> int:
        """0 if it is not known to keep one."""
        return self._merged.factor.sign() if self.terms else 0

    @property
    def log_size(self) -> Bounds:
        return self._merged.log_size if self.terms else (-math.inf, -math.inf)

    @property
    def bounds(self) -> Bounds:
        self._bounds = self._bounds or self._find_bounds()
        return self._bounds

    def _find_bounds(self) -> Bounds:
        if not self._merged.exponent.terms:
            factor = self._merged.factor if self.sign() else self._merged.factor.tightened()
            return _outward(float(factor.low.lower()), float(factor.high.upper()))
        least, most = (
            math.exp(min(self.log_size[0], 690)),
            math.exp(size) if (size := self.log_size[1]) < 690 else math.inf,
        )
        return _outward(*{1: (least, most), 0: (-most, most), -1: (-most, -least)}[self.sign()])

    def lead(self) -> tuple[Term, Expansion]:
        """The first term, which keeps one sign, and the rest as a small multiple of it."""
        if not self.sign():
            raise Undecided if self.terms else Singular
        head, *others = self.terms
        rest = Expansion([term / head for term in others])
        return (head, rest) if rest.log_size[1] < -8 else (self._merged, ZERO)

    def around(self, centre: fmpq | int, primitive: Primitive, parameters: Sequence[arb] = ()) -> Expansion:
        """primitive(centre + self), where this is small, by Taylor's theorem."""
        # A reach that is rounded up comes again, and gives a remainder that is as good as a tighter one would.
        log_reach, count = self.log_size[1], 2 * _most_terms() + 1
        log_reach = -(2.0 ** min(math.frexp(log_reach)[1] - 1, 16)) if -math.inf < log_reach < -32 else log_reach
        spelled = tuple(map(spelling_of, parameters))
        at, near = _about(primitive, spelled, centre, log_reach, count, ctx.prec)
        nonzero = [k for k, each in enumerate(at) if not each.is_zero()]
        order = max([*nonzero, count - 1][: _most_terms()][-1], 1)
        _keeping.get().happened = True
        if self.log_size[1] < -_LARGEST_EXPONENT:  # The powers of so small a sum may be too blurred to put in order.
            with suppress(Undecided):
                return self._polynomial([*at[:order], near[order]])
            order = next((k for k in nonzero if k), order)
        return self._polynomial([*at[:order], near[order]])

    def _polynomial(self, coefficients: Sequence[arb]) -> Expansion:
        if not all(map(arb.is_finite, coefficients)):
            raise Undecided
        total = Expansion.of(Taylor(coefficients[-1]))
        for coefficient in reversed(coefficients[:-1]):
            total = total * self + coefficient
        return total

    def apply(self, primitive: Primitive, parameters: Sequence[arb] = ()) -> Expansion:
        head = self.terms[0] if self.terms else None
        if head and self.log_size[1] < -gap() and primitive.above < 0:
            return self.around(0, primitive, parameters)
        if head and len(self.terms) > 1 and not head.exponent.terms and (centre := head.factor.number) is not None:
            return Expansion(self.terms[1:]).around(centre, primitive, parameters)
        return Expansion.of(self.plain().apply(primitive, parameters))

    def exp(self) -> Expansion:
        if self.log_size[1] < 0:
            return self.apply(PRIMITIVES["exp"])
        slight = [term for term in self.terms if term.log_size[1] < -gap()]
        large = Expansion([term for term in self.terms if term not in slight]) if slight else self
        return large.exponential() * Expansion(slight).exp() if slight else large.exponential()

    def exponential(self) -> Expansion:
        """e^self as one term, whatever its size."""
        return Expansion([Term(_ONE, self)])

    def log(self) -> Expansion:
        head, rest = self.lead()
        lead = head.exponent + Expansion.of(head.factor.apply(PRIMITIVES["log"]))
        return lead + rest.apply(PRIMITIVES["log1p"]) if rest.terms else lead

    def __abs__(self) -> Expansion:
        if not self.sign():
            raise Undecided if self.terms else Singular
        return self if self.sign() > 0 else -self

    def up_to_its_size(self) -> Expansion:
        """What holds the absolute value, where the sign is not known."""
        return Expansion([Term(Taylor(arb(0), self._merged.factor.ball.abs_upper()), self._merged.exponent)])

    def __pow__(self, exponent: Fraction | int) -> Expansion:
        if exponent < 0 and (exponent % 1 == 0 or not self.terms):
            return Expansion.of(1) / self**-exponent
        if exponent % 1 == 0:
            if exponent < 2:
                return self if exponent else Expansion.of(1)
            half = self ** (exponent // 2)
            return half * half * self if exponent % 2 else half * half
        if not self.terms:
            return ZERO
        (head, rest), power = self.lead(), [arb(fmpq(exponent.numerator, exponent.denominator))]
        lead = Term(head.factor.apply(PRIMITIVES["power"], power), head.exponent * exponent)
        return Expansion([lead]) * (rest.around(1, PRIMITIVES["power"], power) if rest.terms else 1)


Number = Expansion | arb | fmpq | Fraction | int | float
ZERO = Expansion()
