"""Exact values, as proved intervals that narrow until a question about them is settled. mpmath confirms them."""

import math
from collections.abc import Iterator, Sequence
from contextlib import suppress
from fractions import Fraction
from functools import lru_cache
from typing import NamedTuple

from flint import arb

from ulpcheck.formulas.balls import ball_of
from ulpcheck.formulas.evaluation import Complex, Evaluation, Untraced
from ulpcheck.formulas.expansion import LN2, Expansion, Term
from ulpcheck.formulas.expression import Node
from ulpcheck.formulas.series import Singular, Undecided, log2_above, working
from ulpcheck.functions.output import RealOutput
from ulpcheck.judge import caveats
from ulpcheck.judge.by_mpmath import (
    GUARD_BITS,
    MAX_EXPONENT,
    NO_VALUE,
    Exact,
    approximate,
    at_top_precision,
    exact,
    from_binary,
    shorten,
    smallness,
)
from ulpcheck.numbers.formats import power_of_two
from ulpcheck.records.caveat import Caveat
from ulpcheck.support.errors import BeyondMpmath, InternalError

FIRST_PRECISION = 192
_ZERO, _LEAST = Fraction(0), power_of_two(-MAX_EXPONENT)
_FARTHEST = (MAX_EXPONENT - 2) * LN2
_FINEST_RADIUS = 4 * MAX_EXPONENT  # In bits. The least value keeps more than the top precision.
_CONFIRMED_BITS = 80
_EXPONENTIALS, _LARGEST_OPERAND = ("exp", "expm1", "exp2"), arb((1, 1 << 14))


class Approximation(NamedTuple):
    """The exact value is within `radius` of `middle`."""

    middle: Exact
    radius: Fraction = _ZERO
    caveat: Caveat | None = None


def _fraction(point: arb) -> Fraction:
    return from_binary(*map(int, point.man_exp()))


def _of_ball(ball: arb) -> tuple[Fraction, Fraction]:
    if not ball.is_finite():
        raise Undecided
    if ball.rel_accuracy_bits() > 8 and abs(log2_above(ball)) > MAX_EXPONENT + 2 and not ball.is_zero():
        return _fraction(ball.mid()), _ZERO
    if log2_above(ball) > MAX_EXPONENT - 2:
        raise Undecided
    middle, (mantissa, exponent) = _fraction(ball.mid()), map(int, ball.rad().man_exp())
    radius = mantissa * power_of_two(max(exponent, -_FINEST_RADIUS))
    return middle, radius + (2 * _LEAST if abs(middle) == _LEAST else 0)


def _of_term(term: Term) -> tuple[Fraction, Fraction]:
    plain = term.plain()
    if (number := plain.number) is not None:
        return Fraction(int(number.p), int(number.q)), _ZERO
    return _of_ball(plain.ball)


def _taken_as_exact(middle: Fraction, radius: Fraction, top: int) -> Fraction:
    if radius * 2 ** (top + 8) < abs(middle):
        return short if abs((short := Fraction(shorten(middle, top))) - middle) <= radius else middle
    if abs(middle) <= radius < power_of_two(-top // 2):
        return _ZERO
    raise Undecided


def _of_expansion(value: Expansion, top: int | None) -> tuple[Fraction, Fraction]:
    """Given the top precision, the first term is taken as exact. What lies past 2^+-5000 keeps only its sign."""
    if value.log_size[0] > _FARTHEST:
        return value.sign() / _LEAST, _ZERO
    middle, radius = _ZERO, _ZERO
    for place, term in enumerate(value.terms):
        if term.log_size[1] < -_FARTHEST:
            side = Expansion(value.terms[place:]).sign()
            return (middle + side * _LEAST, _ZERO) if side and not radius else (middle, radius + 64 * _LEAST)
        part, spread = _of_term(term)
        if top and spread:
            part, spread = part if middle and abs(part) > spread else _taken_as_exact(part, spread, top), _ZERO
        middle, radius = middle + part, radius + spread
    return middle, radius


def _precisions(top: int) -> Iterator[int]:
    precision = 2 * FIRST_PRECISION
    while precision < top:
        yield precision
        precision *= 3


@lru_cache(maxsize=16)
def _plain_ball(expression: Node, precision: int, *arguments: float) -> arb:
    """One input is judged, confirmed and audited in turn."""
    with working(precision):
        return ball_of(expression, arguments)


def _proved(function: RealOutput, arguments: Sequence[float], top: int) -> Iterator[tuple[Exact, Fraction]]:
    expression = function.expression
    ball = _plain_ball(expression, FIRST_PRECISION, *arguments)
    if ball.rel_accuracy_bits() > 8 and (ball.is_zero() or abs(abs(log2_above(ball)) - MAX_EXPONENT) > 2):
        yield _of_ball(ball)
    # The last has room for a formula that cancels as many bits as the top precision has.
    highest = top + GUARD_BITS + smallness(arguments)
    for precision in (*_precisions(top), highest, 2 * highest):
        try:
            with working(precision):
                value = Evaluation(list(map(Expansion.of, arguments)))(expression)
                if isinstance(value, Complex) and not value.nonreal:
                    if not value.ball.is_finite():
                        return  # It took a step that has no complex form.
                    continue
                if isinstance(value, Expansion):
                    found: tuple[Exact, Fraction] = _of_expansion(value, top if precision >= highest else None)
                else:
                    found = value if isinstance(value, float) else math.nan, _ZERO
        except (Singular, Untraced):
            raise
        except Undecided:
            continue
        yield found


def narrowing(function: RealOutput, arguments: Sequence[float], top: int) -> Iterator[Approximation]:
    """Ever narrower intervals around the value. The last has radius 0, and is mpmath's if Arb has none."""
    if (result := function.prescribed(*arguments)) is not None:
        yield Approximation(exact(result))
        return
    caveat = None
    try:
        if all(map(math.isfinite, arguments)):
            folded, negated = function.folded(arguments)
            for middle, radius in _proved(function, folded, top):
                middle = middle if radius else exact(middle)
                yield Approximation(-middle if negated else middle, radius)
                if not radius:
                    return
            caveat = caveats.undecided(function)
    except Untraced as reason:
        caveat = caveats.untraced(function, str(reason))
    except Singular:
        pass
    value = at_top_precision(function, arguments, top)
    yield Approximation(value, _ZERO, caveats.no_value(function) if value is NO_VALUE else caveat)


def is_untraced(expression: Node, arguments: Sequence[float]) -> bool:
    """Whether the expression leads, at this input, to a part that could not be traced."""
    try:
        with working(FIRST_PRECISION):
            if all(map(math.isfinite, arguments)) and not ball_of(expression, arguments).is_finite():
                Evaluation(list(map(Expansion.of, arguments)))(expression)
    except Undecided as error:
        return isinstance(error, Untraced)
    return False


def _is_within(interval: Approximation, bits: int) -> bool:
    return not interval.radius or interval.radius * 2**bits < abs(interval.middle)


def accurate(function: RealOutput, arguments: Sequence[float], top: int, bits: int) -> Exact:
    """The value to so many significant bits."""
    return next(each.middle for each in narrowing(function, arguments, top) if _is_within(each, bits))


def _agrees(other: Exact, value: Exact, top: int) -> bool:
    """Far under any format, mpmath has only noise where the value is zero, as it has for sin(pi x)."""
    if not all(isinstance(each, Fraction) or each == 0 for each in (other, value)):
        return other == value
    (a, b), (c, d) = other.as_integer_ratio(), value.as_integer_ratio()  # Fractions would reduce each step.
    excess = (abs(a * d - c * b) << _CONFIRMED_BITS) - abs(c) * b
    return excess << -(-top // 2) <= b * d << _CONFIRMED_BITS


@lru_cache(maxsize=64)
def _nested_exponentials(expression: Node) -> list[Node]:
    """The operands that hold an exponential, of the steps that take as many bits as their operand is large."""
    operands = (node.operands[0] for node in expression.walk() if node.op in (*_EXPONENTIALS, "sin", "cos", "floor"))
    return [each for each in operands if any(node.op in _EXPONENTIALS for node in each.walk())]


def _is_beyond_mpmath(expression: Node, arguments: Sequence[float], top: int) -> bool:
    """As exp(-exp(1e10)) is, for which it would take gigabytes."""
    with working(top):
        return any(abs(ball_of(each, arguments)) > _LARGEST_OPERAND for each in _nested_exponentials(expression))


def by_definition(function: RealOutput, arguments: Sequence[float], top: int) -> Exact:
    """mpmath's value at the top precision, or Arb's where mpmath cannot reach."""
    with suppress(BeyondMpmath):
        if not _is_beyond_mpmath(function.expression, arguments, top):
            return at_top_precision(function, arguments, top)
    return accurate(function, arguments, top, 2 * _CONFIRMED_BITS)


def _differs(function: RealOutput, arguments: Sequence[float], value: Exact, top: int) -> bool:
    """Whether mpmath gives another value at each precision that a plain ball shows to be enough, if there is one."""
    if value != value and not all(arguments):
        return False  # mpmath 1.3 gives some remainders by zero a value.
    tried = False
    for precision in (FIRST_PRECISION, *_precisions(top), top):
        ball = _plain_ball(function.expression, precision, *function.folded(arguments)[0])
        if value == value and ball.rel_accuracy_bits() < _CONFIRMED_BITS + 8:
            continue
        other, tried = approximate(function, arguments, precision), True
        if _agrees(other, value, top) if value == value else not isinstance(other, Fraction):
            return False
    return tried


def confirm(
    function: RealOutput, arguments: Sequence[float], top: int, intervals: Iterator[Approximation] | None = None
) -> None:
    """Raises unless mpmath, run on the definition itself, gives the value that its expression has.

    It is excused where it cannot reach, and where a plain ball shows that the formula cancels every bit. A caller that
    needs the `narrowing` too may share it as `intervals`.
    """
    intervals = intervals or narrowing(function, arguments, top)
    value, _, caveat = next(each for each in intervals if _is_within(each, _CONFIRMED_BITS + 8))
    if caveat or not all(map(math.isfinite, arguments)) or function.prescribed(*arguments) is not None:
        return
    with suppress(BeyondMpmath):
        if _is_beyond_mpmath(function.expression, arguments, top) or not _differs(function, arguments, value, top):
            return
        advice = "please report this" if function.in_catalogue else "a reference must give one value for one input"
        spelled = ", ".join(x.hex() for x in map(float, arguments))
        raise InternalError(f"mpmath and Arb disagree on {function.name}({spelled}); {advice}")
