"""Evaluates an expression on expansions: at one input, over a piece of inputs, or on the way to a limit."""

import math
from collections.abc import Callable, Sequence
from fractions import Fraction
from functools import partial
from itertools import accumulate
from typing import Any, NamedTuple

from flint import acb, arb, fmpq

from ulpcheck.formulas import stirling
from ulpcheck.formulas.expansion import LN2, Expansion, gap
from ulpcheck.formulas.expression import ANY_SIGN, NEGATIVE, POSITIVE, ZERO, Node
from ulpcheck.formulas.primitives import PRIMITIVES
from ulpcheck.formulas.series import UNIT, Singular, Undecided
from ulpcheck.formulas.taylor import Taylor, exactly

_TAKE_COMPLEX = ("exp", "expm1", "exp2", "log", "log1p", "sin", "cos", "sinpi", "cospi", "atan")
_UNKNOWN = acb(arb.nan(), arb.nan())
_STIRLING_TERMS, _EI_TERMS = 5, 12  # From 2^(gap / 8) on, the next is out of sight.
_LEAST_FAR = math.log(32)  # At any precision.
# Logarithms of the arguments from which the other far forms are good to 2^-100, as a float64 table needs.
_LEAST_SCALED, _LEAST_CONFLUENT = 12.5 * LN2, 15.5 * LN2
_MODEST = 8  # The largest parameter at which a confluent one is.
_ERFCX_TERMS = [fmpq(math.prod(range(1, 2 * k, 2)), (-2) ** k) for k in range(_STIRLING_TERMS)]


class Untraced(Undecided):
    """The expression does not say what the definition does here. The argument is the reason."""


class Complex(NamedTuple):
    ball: acb
    nonreal: bool  # Whether its imaginary part is known not to be zero, which the ball may be too wide to show.


Value = Expansion | Complex | float  # A float is an infinity or NaN that the definition returns as such.


def signs_of(value: Expansion) -> frozenset[int]:
    """The signs that it may take."""
    if sign := value.sign():
        return frozenset({sign})
    if len(value.terms) != 1:
        return ANY_SIGN if value.terms else ZERO
    factor = value.terms[0].factor
    return ANY_SIGN - (NEGATIVE if factor.low >= 0 else POSITIVE if factor.high <= 0 else frozenset())


def _asymptotic(ratio: Expansion, coefficients: Sequence[fmpq], allowance: int = 1) -> Expansion:
    """A power series whose remainder is at most so many times the first term left out, which is the last one given."""
    total = Expansion.of(Taylor(UNIT * coefficients[-1] * allowance))
    for coefficient in reversed(coefficients[:-1]):
        total = total * ratio + coefficient
    return total


def _stirling(x: Expansion, order: int) -> Expansion:
    """The remainder is less than the first term left out: DLMF section 5.11(ii)."""
    inverse = x**-1
    tail = _asymptotic(inverse**2, stirling.coefficients(order, _STIRLING_TERMS + 1)) * inverse ** (order + 2)
    return stirling.with_tail(x, order, tail, Expansion.log, Expansion.of(arb.pi()))


def _erfcx_far(x: Expansion) -> Expansion:
    """DLMF 7.12.1."""
    return _asymptotic(x**-2, _ERFCX_TERMS) / (x * arb.const_sqrt_pi())


def _dawson_far(x: Expansion) -> Expansion:
    """The remainder r solves r' + 2 x r = 2 x t, for the next term t. Integrating from 15 x / 16 gives |r| < 2 t."""
    return _asymptotic(x**-2, list(map(abs, _ERFCX_TERMS)), allowance=2) / (x * 2)


def _scaled_ei_far(x: Expansion) -> Expansion:
    """DLMF 6.12.2."""
    return _asymptotic(x**-1, [fmpq(math.factorial(k)) for k in range(_EI_TERMS + 1)], allowance=_EI_TERMS + 3) / x


def _confluent_terms(a: fmpq, b: fmpq) -> list[fmpq]:
    """(a)_k (b)_k / k!"""
    return list(accumulate(range(_EI_TERMS), lambda term, k: term * (a + k) * (b + k) / (k + 1), initial=fmpq(1)))


def _modest(x: Expansion, *parameters: arb) -> list[fmpq] | None:
    """The parameters, if they are exact, and small beside x."""
    small = [number for each in parameters if (number := exactly(each)) is not None and abs(number) <= _MODEST]
    return small if len(small) == len(parameters) and x.log_size[0] > _LEAST_CONFLUENT else None


def _hyperu_far(x: Expansion, *parameters: arb) -> Expansion | None:
    """By Taylor's theorem for (1 + t)^(b - a - 1) in DLMF 13.4.4, the remainder is less than the next term."""
    if not (found := _modest(x, *parameters)) or found[0] <= 0:
        return None
    a, b = found
    return _asymptotic(-(x**-1), _confluent_terms(a, a - b + 1)) * x ** -Fraction(int(a.p), int(a.q))


def _scaled_bessel_i_far(x: Expansion, order: arb) -> Expansion | None:
    """DLMF 10.32.2 integrates e^(-x t) (t (2 - t))^(order - 1/2) from 0 to 2.

    Up to t = 1, the remainder after n terms is at most 2^(n + 1) times the next. All that is beyond adds under x^-n.
    """
    if not (found := _modest(x, order)) or found[0] < 0:
        return None
    a = found[0] + fmpq(1, 2)
    *terms, following = (term / 2**k for k, term in enumerate(_confluent_terms(a, 1 - a)))
    series = _asymptotic(x**-1, [*terms, abs(following) * 2 ** (len(terms) + 1) + 1])
    return series * x ** -Fraction(int(a.p), int(a.q)) / (2 * arb.pi()).sqrt()


def _where_tight(form: Callable[[Expansion], Expansion], x: Expansion) -> Expansion | None:
    return form(x) if x.log_size[0] > _LEAST_SCALED else None


_FAR: dict[str, Callable[..., Expansion | None]] = {
    "lgamma": partial(_stirling, order=-1),
    "polygamma": lambda x, order: _stirling(x, int(float(order))),
    "erfcx": partial(_where_tight, _erfcx_far),
    "dawson": partial(_where_tight, _dawson_far),
    "ei scaled": partial(_where_tight, _scaled_ei_far),
    "hyperu": _hyperu_far,
    "besseli scaled": _scaled_bessel_i_far,
}
# What is left to say of these where the argument is beyond Arb: a bound, and the power of x that it falls as.
_OSCILLATING: dict[str, Fraction] = {
    **dict.fromkeys(("sin", "cos", "sinpi", "cospi"), Fraction(0)),
    **dict.fromkeys(("besselj", "bessely"), Fraction(-1, 2)),
}
_BEYOND_ARB = 1e5


class Evaluation:
    """Raises `Undecided` rather than guess."""

    def __init__(self, arguments: Sequence[Expansion]) -> None:
        self._arguments = arguments
        self.values: dict[Node, Value] = {}
        self.oscillates = False  # Whether something periodic was only bounded.

    def __call__(self, node: Node) -> Value:
        if node not in self.values:
            self.values[node] = self._evaluate(node)
        return self.values[node]

    def real(self, node: Node) -> Expansion:
        if not isinstance(value := self(node), Expansion):
            raise Undecided
        return value

    def _is_positive(self, node: Node) -> bool:
        try:
            return self.real(node).sign() > 0
        except Undecided:
            return False

    def _evaluate(self, node: Node) -> Value:
        match node.op:
            case "argument":
                return self._arguments[int(node.detail)]
            case "number":
                return Expansion.of(node.detail)
            case "constant":
                return Expansion.of(getattr(arb, node.detail)())
            case "special":
                return float(node.detail)
            case "nonreal":
                for part in node.operands:
                    self.real(part)  # At a pole it has no value at all.
                return Complex(_UNKNOWN, True)
            case "untraced":
                raise Untraced(node.detail)
            case "kink":
                raise Singular
            case "prefer":
                return self(node.operands[1 if self._is_positive(node.operands[0]) else 2])
            case "where":
                signs = signs_of(self.real(node.operands[0]))
                if signs & node.detail and signs - node.detail:
                    if self.oscillates and node is abs(node.operands[0]):
                        return self.real(node.operands[0]).up_to_its_size()
                    raise Undecided
                return self(node.operands[1 if signs & node.detail else 2])
        operands: list[Any] = list(map(self, node.operands))
        if any(isinstance(each, float) for each in operands):
            raise Singular
        if any(isinstance(each, Complex) for each in operands):
            return _on_complex(node, operands)
        return self._on_reals(node, *operands)

    def _on_reals(self, node: Node, x: Expansion, *others: Expansion) -> Value:
        match node.op:
            case "add":
                return x + others[0]
            case "mul":
                return x * others[0]
            case "div":
                return x / others[0]
            case "power" if node.detail.denominator == 1 or x.sign() >= 0:
                return x ** Fraction(node.detail)
            case "power":
                return _on_complex(node, [x])._replace(nonreal=True)
            case "exp":
                return x.exp()
            case "exp2" | "expm1" if x.log_size[1] > 0 and not (node.op == "exp2" and _is_small_integer(x)):
                return x.exp() - 1 if node.op == "expm1" else (x * arb.const_log2()).exp()
            case "log" | "log1p" if node.op == "log" or x.log_size[1] > -1:
                positive = x if node.op == "log" else x + 1
                return positive.log() if positive.sign() >= 0 else _on_complex(node, [x])._replace(nonreal=True)
            case "floor":
                return self._floor(x)
            case "rounded":
                return _rounded(x, node.detail)
        parameters = [each.plain().ball for each in others]
        is_far = node.op in _FAR and x.sign() > 0 and x.log_size[0] > max(gap() / 8, _LEAST_FAR)
        if is_far and (far := _FAR[node.op](x, *parameters)) is not None:
            return far
        if node.op in _OSCILLATING and x.log_size[0] > _BEYOND_ARB:
            self.oscillates = True
            return abs(x) ** _OSCILLATING[node.op] * Expansion.of(Taylor(UNIT))
        return x.apply(PRIMITIVES[node.op], parameters)

    def _floor(self, x: Expansion) -> Expansion:
        if x.log_size[0] < _BEYOND_ARB:
            nearest = (x.plain().tightened().ball.mid() + 0.5).mid().floor().mid().fmpq()
            for whole in (nearest, nearest - 1):
                if -1 not in signs_of(x - whole) and (x - (whole + 1)).sign() < 0:
                    return Expansion.of(whole)
        self.oscillates = True
        return x - Expansion.of(Taylor(arb(0.5, 0.5)))


def _number(x: Expansion) -> fmpq | None:
    return x.plain().number if x.log_size[1] < 1024 * LN2 else None


def _is_small_integer(x: Expansion) -> bool:
    return x.log_size[1] < 10 and (number := _number(x)) is not None and number.q == 1


def _rounded(x: Expansion, bits: int) -> Expansion:
    if not x.terms:
        return x
    if x.log_size[1] > 1023 * LN2:
        raise Undecided
    if bits == 53 and x.log_size[0] > -1000 * LN2:
        plain = x.plain()
        ends = [plain.number] if plain.number is not None else [plain.low.lower().fmpq(), plain.high.upper().fmpq()]
        if len(nearest := {int(end.p) / int(end.q) for end in ends}) == 1:
            return Expansion.of(nearest.pop())
    underflow = Taylor(UNIT * math.ulp(0.0) if bits <= 53 else arb(0))
    return x * Expansion.of(Taylor(1 + UNIT * arb((1, -bits)))) + Expansion.of(underflow)


def _complex_ball(value: Expansion | Complex) -> acb:
    try:
        return value.ball if isinstance(value, Complex) else acb(value.plain().tightened().ball)
    except Undecided:
        return _UNKNOWN


def _on_complex(node: Node, operands: Sequence[Expansion | Complex]) -> Complex:
    """Only finds whether the result is real. A real term, or a real factor that is not zero, cannot make it so."""
    z, *others = map(_complex_ball, operands)
    if node.op in ("add", "mul", "div"):
        ball = z + others[0] if node.op == "add" else z * others[0] if node.op == "mul" else z / others[0]
    elif node.op == "power":
        ball = z ** acb(fmpq(*node.detail.as_integer_ratio()))
    else:
        ball = PRIMITIVES[node.op].value(z) if node.op in _TAKE_COMPLEX else _UNKNOWN
    reals = [each for each in operands if isinstance(each, Expansion)]
    keeps = node.op in ("add", "mul", "div") and reals and (node.op == "add" or reals[0].sign())
    inherited = keeps and any(isinstance(each, Complex) and each.nonreal for each in operands)
    return Complex(ball, bool(inherited) or ball.imag != 0)
