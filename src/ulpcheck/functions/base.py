"""The shape of a function's definition."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import mpmath

from ulpcheck.functions.special import Flag, SpecialCase
from ulpcheck.kernels.graph import Value
from ulpcheck.numbers.formats import Format, Rounding

INF, NAN = math.inf, math.nan
Real = Any  # An mpmath.mpf.


class Stretch(NamedTuple):
    """A closed interval on which the function only rises or only falls."""

    low: float
    high: float
    rising: bool


class Turns(NamedTuple):
    """Stretch k of a periodic function is where floor(x / spacing + phase) = k."""

    spacing: float
    phase: float
    even_rising: bool
    odd_rising: bool


RISING = (Stretch(-INF, INF, True),)
FALLING = (Stretch(-INF, INF, False),)
SIGNED_ZEROS = ((0.0, 0.0), (-0.0, -0.0))
SIGNED_INFINITIES = ((INF, INF), (-INF, -INF))
ONE_AT_ZERO = ((0.0, 1.0), (-0.0, 1.0))


def _spell(x: float) -> str:
    return "NaN" if x != x else f"{x:+g}" if x == 0 or math.isinf(x) else f"{x:g}"


@dataclass(frozen=True, eq=False)
class Function:
    name: str
    # The value at mpmath's working precision, wherever `prescribed` gives None.
    define: Callable[..., Real]
    arity: int = 1
    domain: tuple[float, float] = (-INF, INF)  # Closed; NaN is due outside.
    points: tuple[tuple[float, float], ...] = ()  # (argument, exact result), for zeros, infinities and poles.
    rule: Callable[..., float | None] | None = None  # The same, where the points are too many to list.
    odd_in_first: bool = False  # f(-0, y) = -f(+0, y), which mpmath cannot see.
    examples: tuple[tuple[float, ...], ...] = ()  # Further arguments to show as special cases.
    extremes: Mapping[float, Flag] = field(default_factory=dict)  # Arguments that overflow or underflow in any format.
    signs_prescribed: bool = True  # Whether a standard fixes the sign of its exact zeros.
    bounds: tuple[float, float] = (-INF, INF)  # Its range.
    stretches: tuple[Stretch, ...] = ()
    turns: Turns | None = None
    parity: int = 0  # 1 if f(-x) = f(x), and -1 if f(-x) = -f(x). It saves tabulating both signs.
    landmarks: tuple[float, ...] = ()  # Zeros, poles and extrema: inputs beside them are hard.
    # Whether f(x) = y exactly, for float32 values held as f64 lanes. For functions with many exact results.
    is_exact: Callable[[Value, Value], Value] | None = None
    # The function itself on f64 lanes, if that involves no rounding.
    exactly: Callable[[Value], Value] | None = None
    trusted: bool = True  # False for a user's definition, which may cancel and declares no tails.
    # For a function that the rounding mode defines: the catalogue's entry that it is in each mode.
    by_rounding: Mapping[Rounding, str] = field(default_factory=dict)

    def prescribed(self, *arguments: float) -> float | None:
        """The exact result where mpmath cannot give it or knows no sign of zero, else None."""
        if self.rule and (result := self.rule(*arguments)) is not None:
            return result
        if self.arity > 1:
            return NAN if any(map(math.isnan, arguments)) else None
        (x,) = arguments
        if not self.domain[0] <= x <= self.domain[1]:
            return NAN
        for point, result in self.points:
            if point == x and math.copysign(1.0, point) == math.copysign(1.0, x):
                return result
        return None

    def special_cases(self) -> list[SpecialCase]:
        if not self.trusted:
            return []
        listed = list(self.examples)
        if self.arity == 1:
            outside = [edge + step for edge, step in zip(self.domain, (-1, 1), strict=True) if abs(edge) < 1e300]
            others = [x for x, _ in self.points if x and math.isfinite(x)]
            listed = [(x,) for x in (0.0, -0.0, INF, -INF, NAN, *others, *outside)] + listed
        cases = [self._case(arguments, self._flag(arguments)) for arguments in listed]
        return cases + [self._case((x,), flag) for x, flag in self.extremes.items()]

    def _case(self, arguments: Sequence[float], flag: Flag | None) -> SpecialCase:
        name = f"{self.name}({', '.join(map(_spell, arguments))})"
        return SpecialCase(name, tuple(arguments), self.prescribed(*arguments), flag)

    def _flag(self, arguments: Sequence[float]) -> Flag | None:
        result = self.prescribed(*arguments)
        if result is None or any(map(math.isnan, arguments)):
            return None
        if math.isinf(result) and all(map(math.isfinite, arguments)):
            return "divide-by-zero"
        return "invalid" if math.isnan(result) else None


@dataclass(frozen=True, eq=False)
class DiscreteFunction:
    """A function whose results are right or wrong, with no error to measure. Both definitions work on bit patterns."""

    name: str
    expect: Callable[[Format, int], tuple[int, ...]]
    holds: Callable[[Format, Value, Sequence[Value]], Sequence[Value]]  # Whether each result is right for this input.
    result_count: int = 1
    examples: tuple[float, ...] = ()
    arity: int = 1
    labels: Mapping[int, str] = field(default_factory=dict)  # What to call each result after the first, by position.
    # By position: the condition on x under which C allows any value for that result.
    unspecified: Mapping[int, str] = field(default_factory=dict)

    def special_cases(self) -> list[SpecialCase]:
        return [SpecialCase(f"{self.name}({_spell(x).replace('+0', '0')})", (x,)) for x in self.examples]


def beside(anchor: Real, side: int) -> Real:
    """Stands in for a value within 2^-800 of `anchor`, above it if `side` is 1 and below if -1."""
    return anchor + mpmath.ldexp(side * min(abs(anchor), 1), -900)


def vanishing(sign: int = 1) -> Real:
    """Stands in for a value far too small for any format."""
    return mpmath.ldexp(sign, -100_000)


def enormous(sign: int = 1) -> Real:
    return mpmath.ldexp(sign, 100_000)


def despite_cancellation(attempt: Callable[[], tuple[Real, Real]]) -> Real:
    """A nonzero value to the working precision. `attempt` gives it with the size of the terms that it is a sum of."""
    extra = 48
    while True:
        with mpmath.extraprec(extra):
            value, size = attempt()
        lost = mpmath.mag(size) - mpmath.mag(value) if value else 2 * extra
        if lost + 24 <= extra:
            return +value
        extra = lost + 48


def is_odd(x: float) -> bool:
    return math.isfinite(x) and abs(x) % 2 == 1
