"""Real numbers known only as polynomials, with Arb balls for coefficients, in unknowns that each have a range."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress
from fractions import Fraction
from functools import lru_cache
from itertools import count

from flint import arb, fmpq

Monomial = tuple[tuple["Unknown", int], ...]  # Sorted. A power may be negative.
_NOUGHT = arb(0)


class Unproved(Exception):
    pass


def require(condition: object, claim: str) -> None:
    if not condition:
        raise Unproved(claim)


def ball(number: arb | Fraction | float) -> arb:
    return arb(fmpq(number.numerator, number.denominator)) if isinstance(number, Fraction) else arb(number)


def within(radius: arb | float) -> arb:
    """The ball about zero."""
    return arb(0, arb(radius).abs_upper())


def floor_log2(exact: arb) -> int:
    mantissa, exponent = exact.man_exp()
    return int(exponent) + mantissa.bit_length() - 1


class Unknown(int):
    """Its number is its identity. It lies from `low` to `high`, and may be known to be "whole" or a "power" of two."""


_numbers = count()


def unknown(low: arb | float, high: arb | float | None = None, kind: str | None = None) -> Number:
    """With one end given, the range is symmetric."""
    low, high = (-ball(low), ball(low)) if high is None else (ball(low), ball(high))
    require(low.is_finite() and high.is_finite(), "a range is finite")
    new = Unknown(next(_numbers))
    new.low, new.high, new.kind = min(low.lower(), high.lower()), max(low.upper(), high.upper()), kind
    return Number({((new, 1),): arb(1)} if new.low != new.high else {(): new.low}, 0 if kind == "whole" else None)


@lru_cache(4096)
def _times(first: Monomial, second: Monomial) -> Monomial:
    powers = dict(first)
    for each, power in second:
        powers[each] = powers.get(each, 0) + power
    return tuple(sorted(item for item in powers.items() if item[1]))


@lru_cache(4096)
def _ends(monomial: Monomial) -> tuple[arb, arb]:
    if not monomial:
        return arb(1), arb(1)
    each, power = monomial[-1]
    require(power > 0 or each.low > 0 or each.high < 0, "a divisor is not zero")
    ends = [each.low**power, each.high**power] + [arb(0)] * (power > 1 and each.low < 0 < each.high)
    return _product(ends, _ends(monomial[:-1]))


def _product(first: Sequence[arb], second: Sequence[arb]) -> tuple[arb, arb]:
    products = [end * other for end in first for other in second]
    return min(each.lower() for each in products), max(each.upper() for each in products)


@lru_cache(4096)
def _shared(monomials: tuple[Monomial, ...]) -> Monomial:
    if () in monomials or not monomials:
        return ()
    shared, *others = map(dict, monomials)
    for other in others:
        shared = {each: min(n, other[each], key=abs) for each, n in shared.items() if n * other.get(each, 0) > 0}
    return tuple(shared.items())


def _ends_of_sum(terms: list[tuple[Monomial, arb]]) -> tuple[arb, arb]:
    """Term by term, once the factor that all share is taken out."""
    shared = _shared(tuple(monomial for monomial, _ in terms)) if len(terms) > 1 else ()
    inverse, low, high = tuple((each, -power) for each, power in shared), _NOUGHT, _NOUGHT
    for monomial, each in terms:
        first, last = _ends(_times(monomial, inverse) if shared else monomial)
        first, last = first * each, last * each
        if first <= last:
            low, high = low + first.lower(), high + last.upper()
        else:
            low, high = low + min(first.lower(), last.lower()), high + max(first.upper(), last.upper())
    return _product((low, high), _ends(shared)) if shared else (low, high)


class Number:
    """For any values of the unknowns, some choice of coefficients from the balls gives the number."""

    __slots__ = ("_ends", "grain", "pair", "terms")

    def __init__(self, terms: dict[Monomial, arb], grain: int | None = None) -> None:
        self.terms = {monomial: each for monomial, each in terms.items() if not each.is_zero()}
        self.grain = grain  # If known, the number is a multiple of 2^grain.
        self._ends = self.pair = None

    @staticmethod
    def of(value: Real) -> Number:
        return value if isinstance(value, Number) else Number({(): ball(value)})

    def __add__(self, other: Real) -> Number:
        terms = dict(self.terms)
        for monomial, each in Number.of(other).terms.items():
            terms[monomial] = terms[monomial] + each if monomial in terms else each
        return Number(terms)

    def __mul__(self, other: Real) -> Number:
        terms = {}
        if not isinstance(other, Number):
            factor = ball(other)
            return Number({monomial: each * factor for monomial, each in self.terms.items()})
        for second, factor in other.terms.items():
            for first, each in self.terms.items():
                monomial = _times(first, second) if first and second else first or second
                terms[monomial] = terms[monomial] + each * factor if monomial in terms else each * factor
        return Number(terms)

    __radd__, __rmul__ = __add__, __mul__

    def __neg__(self) -> Number:
        return Number({monomial: -each for monomial, each in self.terms.items()}, self.grain)

    def __sub__(self, other: Real) -> Number:
        return self + -Number.of(other)

    def __rsub__(self, other: Real) -> Number:
        return -self + other

    def __truediv__(self, other: Real) -> Number:
        """By a single term."""
        ((monomial, factor),) = Number.of(other).terms.items()
        require(factor != 0, "a divisor is not zero")
        return self * Number({tuple((each, -power) for each, power in monomial): 1 / factor})

    def ends(self) -> tuple[arb, arb]:
        if self._ends is None:
            low = high = self.terms.get((), _NOUGHT)
            terms = [item for item in self.terms.items() if item[0]]
            if terms:
                first, last = _ends_of_sum(terms)
                low, high = low + first, high + last
            require(low.is_finite() and high.is_finite(), "a number is finite")
            self._ends = low.lower(), high.upper()
        return self._ends

    def hull(self) -> arb:
        return arb.union(*self.ends())

    def most(self) -> arb:
        low, high = self.ends()
        return max(-low, high)

    def least(self) -> arb:
        low, high = self.ends()
        return max(low, -high, _NOUGHT)

    def sign(self) -> int:
        low, high = self.ends()
        require(low >= 0 or high <= 0, "a sign is known")
        return 1 if low >= 0 else -1

    def __abs__(self) -> Number:
        return self if self.sign() > 0 else -self

    def constant(self) -> arb | None:
        """The value, if it is known exactly."""
        value = self.terms.get(()) if self.terms else _NOUGHT
        return value if value is not None and len(self.terms) < 2 and value.is_exact() else None

    def factor(self) -> Number:
        """The monomial that all terms share."""
        return Number({_shared(tuple(self.terms)): arb(1)})

    def blurred(self, error: arb | float, termwise: bool = False) -> Number:
        """Times 1 + e, for any |e| <= error. Where terms cancel, it is tighter to widen just one coefficient."""
        if not termwise and len(self.terms) > 1:
            factor = self.factor()
            rest = self / factor
            sizes = (abs(each) * max(map(abs, _ends(monomial))) for monomial, each in rest.terms.items())
            if sum(sizes) > 1.05 * rest.most():
                return self + factor * within(rest.most() * error)
        return self * (1 + within(error))


Real = Number | arb | Fraction | float
Pair = tuple[Number, Number]


def share(part: Number, whole: Number) -> arb:
    """A bound on |part / whole|."""
    if not part.terms or not whole.terms:
        return arb("inf" if part.terms else 0)
    factor = whole.factor()
    least = (whole / factor).least()
    return ((part / factor).most() / least).upper() if least > 0 else arb("inf")


def distance(number: Number, ideal: Number) -> arb:
    return share(number - ideal, ideal)


def require_same(number: Number, ideal: Number, claim: str) -> None:
    require(not (number - ideal).terms, claim)


def _is_covered(number: Number) -> bool:
    """Whether the terms that are never negative outweigh the others, wherever the unknowns lie."""
    if number.ends()[0] >= 0:
        return True
    terms = [Number({monomial: each}) for monomial, each in number.terms.items()]
    spare = {term: arb(1) for term in terms if term.ends()[0] >= 0 and term.most() > 0}
    for term in sorted((each for each in terms if each.ends()[0] < 0), key=lambda each: -each.most()):
        costs, owed = {}, arb(1)
        for cover in spare:
            with suppress(Unproved):  # The ratio has no bound.
                costs[cover] = (term / cover).most()
        for cover in sorted(costs, key=costs.__getitem__):
            paid = min(owed, (spare[cover] / costs[cover]).lower())
            owed, spare[cover] = (owed - paid).upper(), max((spare[cover] - paid * costs[cover]).lower(), arb(0))
        if owed > 0:
            return False
    return True


def is_within(error: Number, allowed: Number) -> bool:
    return _is_covered(allowed - error) and _is_covered(allowed + error)


def require_close(number: Number, ideal: Number, allowed: Number, claim: str) -> None:
    require(is_within(number - ideal, allowed), claim)


def horner(x: Number, coefficients: Sequence[Real]) -> Number:
    total = Number.of(0)
    for each in reversed(coefficients):
        total = total * x + each
    return total
