"""Rewrites an expression into one that lanes can follow at every size."""

from fractions import Fraction
from functools import cache, partial

from ulpcheck.formulas import stirling
from ulpcheck.formulas.expression import PI, POSITIVE, Node, as_node, node, prefer, where
from ulpcheck.screens.composed.tabled import BINADES

_ZERO, _ONE = as_node(0), as_node(1)
_ASYMPTOTIC_FROM, _ASYMPTOTIC_BITS = 2 ** (BINADES - 1), 80
_LARGE_EXPONENT = 64
WITH_ASYMPTOTIC_FORM = ("erfcx", "lgamma", "polygamma")
Scaled = tuple[Node, Node]  # A factor, times e to an exponent.


def _stirling(x: Node, order: int) -> Node:
    """For orders up to 32, the first term left out is under 2^-100 of the sum."""
    terms = enumerate(stirling.coefficients(order, 2))
    tail = sum((Fraction(int(each.p), int(each.q)) / x ** (order + 2 + 2 * n) for n, each in terms), _ZERO)
    return stirling.with_tail(x, order, tail, partial(node, "log"), PI)


def _asymptotic(original: Node) -> Node | None:
    """For arguments past the tables."""
    x = original.operands[0] if original.operands else original
    if original.op == "erfcx":  # DLMF 7.12.1. The next term is 3 / (4 x^4), under 2^-84.
        return (1 - Fraction(1, 2) / (x * x)) / (x * PI ** Fraction(1, 2))
    if original.op in ("lgamma", "polygamma"):
        return _stirling(x, -1 if original.op == "lgamma" else int(original.operands[1].detail))
    return None


def for_lanes(expression: Node) -> Node:
    """Lanes know only the sign of e^(10^30). So a logarithm or a ratio of such values is taken of the exponents."""

    @cache
    def scaled(term: Node) -> Scaled:
        if term.op == "exp":
            return _ONE, term.operands[0]
        if term.op not in ("add", "mul", "div", "where", "prefer"):
            return term, _ZERO
        (a, p), (b, q) = map(scaled, term.operands[-2:])
        if p is q is _ZERO:
            return term, _ZERO
        if term.op in ("where", "prefer"):
            return tuple(node(term.op, term.operands[0], *pair, detail=term.detail) for pair in ((a, b), (p, q)))  # type: ignore[return-value]
        if term.op != "add":
            return (a * b, p + q) if term.op == "mul" else (a / b, p - q)
        if p is q:
            return a + b, p
        lesser = node("exp", -abs(lead := p - q))
        return where(lead, POSITIVE, a + b * lesser, a * lesser + b), where(lead, POSITIVE, p, q)

    @cache
    def rewritten(original: Node) -> Node:
        if not original.uses:
            return original
        own = node(original.op, *map(rewritten, original.operands), detail=original.detail)
        if far := _asymptotic(own):
            return prefer(own.operands[0] - _ASYMPTOTIC_FROM, node("rounded", far, detail=_ASYMPTOTIC_BITS), own)
        if own.op in ("log", "log1p") and scaled(own.operands[0])[1] is not _ZERO:
            factor, exponent = scaled(own.operands[0] + int(own.op == "log1p"))
            return prefer(abs(exponent) - _LARGE_EXPONENT, exponent + node("log", factor), own)
        if own.op == "div" and all(scaled(each)[1] is not _ZERO for each in own.operands):
            factor, exponent = scaled(own)
            return factor * node("exp", exponent)
        return own

    return rewritten(expression)
