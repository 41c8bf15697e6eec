"""The derivative of an expression, as another. It is not real wherever the expression is not."""

from collections.abc import Callable
from fractions import Fraction
from functools import cache

from ulpcheck.formulas.expression import NEGATIVE, NONREAL, PI, ZERO, Node, as_node, node, untraced, where
from ulpcheck.formulas.primitives import slope_name
from ulpcheck.support.errors import UsageError

_ZERO, _ONE = as_node(0), as_node(1)
_ROOT_PI = PI ** Fraction(1, 2)
_KINK = node("kink")


def _bessel(op: str) -> Callable[[Node, Node], Node]:
    return lambda x, nu: _times(nu, node(op, x, nu) / x) - node(op, x, nu + 1)  # DLMF 10.6.2.


# Those that keep the tails and the fast forms of the primitives. Any other comes from the primitive's own series.
_SLOPES: dict[str, Callable[..., Node]] = {
    "exp": lambda x: node("exp", x),
    "expm1": lambda x: node("exp", x),
    "exp2": lambda x: node("exp2", x) * node("log", 2),
    "log": lambda x: where(x, NEGATIVE, NONREAL, 1 / x),
    "log1p": lambda x: where(1 + x, NEGATIVE, NONREAL, 1 / (1 + x)),
    "sin": lambda x: node("cos", x),
    "cos": lambda x: -node("sin", x),
    "sinpi": lambda x: PI * node("cospi", x),
    "cospi": lambda x: -PI * node("sinpi", x),
    "atan": lambda x: 1 / (1 + x * x),
    "erf": lambda x: 2 * node("exp", -(x * x)) / _ROOT_PI,
    "erfi": lambda x: 2 * node("exp", x * x) / _ROOT_PI,
    "erfinv": lambda x: _ROOT_PI / 2 * node("exp", node("erfinv", x) ** 2),
    "erfcinv of exp": lambda t: _ROOT_PI / 2 * node("erfcx", node("erfcinv of exp", t)),
    "lgamma": lambda x: node("polygamma", x, 0),
    "polygamma": lambda x, order: node("polygamma", x, order + 1),
    "besselj": _bessel("besselj"),
    "bessely": _bessel("bessely"),
    "hyp0f1": lambda z, b: node("hyp0f1", z, b + 1) / b,
    "hyp1f1": lambda z, a, b: node("hyp1f1", z, a + 1, b + 1) * a / b,
    "hyp2f1": lambda z, a, b, c: node("hyp2f1", z, a + 1, b + 1, c + 1) * a * b / c,
    "hyperu": lambda z, a, b: -a * node("hyperu", z, a + 1, b + 1),
}


def _times(left: Node, right: Node) -> Node:
    return _ZERO if _ZERO in (left, right) else left * right


def _has_plain_slope(value: Node) -> bool:
    """Whether it is a line in erf, erfi or atan, whose slopes are good at every size, unlike themselves."""
    while value.op in ("add", "mul") and not value.operands[1].uses:
        value = value.operands[0]
    return value.op in ("erf", "erfi", "atan")


def _is_guard(value: Node) -> bool:
    """Whether it was made by `if_real`."""
    return value.op == "where" and value.operands[0].op == "mul" and value.operands[0].operands[1] is _ZERO


def derivative(expression: Node, place: int) -> Node:
    """In the argument at this place, wherever no test is on its edge. See `with_kinks_marked` for the rest."""

    @cache
    def slope(value: Node) -> Node:
        op, operands = value.op, value.operands
        if op in ("special", "nonreal", "untraced"):
            return value if op == "untraced" else NONREAL
        if op == "prefer" and _has_plain_slope(operands[2]):
            return slope(operands[2])
        if op in ("where", "prefer"):
            first, second = map(slope, operands[1:])
            is_moot = first is second and not _is_guard(value) and not _is_untraced(operands[0])
            return first if is_moot else node(op, operands[0], first, second, detail=value.detail)
        if (place not in value.uses and not _is_untraced(value)) or op == "floor":
            return _ZERO
        match op:
            case "argument":
                return _ONE
            case "add":
                return slope(operands[0]) + slope(operands[1])
            case "mul":
                return _times(slope(operands[0]), operands[1]) + _times(operands[0], slope(operands[1]))
            case "div":  # With no square of the divisor, which would be out of lanes' range sooner.
                return (slope(operands[0]) - _times(value, slope(operands[1]))) / operands[1]
            case "power":
                return _times(operands[0] ** (value.detail - 1) * value.detail, slope(operands[0]))
            case "rounded":
                raise UsageError("the reference computes with Python floats, so it has no derivative; use mpmath")
        if any(place in each.uses for each in operands[1:]):
            return untraced(f"its derivative in a parameter of {op} has no form in ball arithmetic")
        outer = _SLOPES[op](*operands) if op in _SLOPES else node(slope_name(op), *operands)
        return _times(outer, slope(operands[0]))

    return slope(expression)


def _is_untraced(value: Node) -> bool:
    """What could not be traced may depend on any argument."""
    return any(each.op == "untraced" for each in value.walk())


def kink_at(test: Node, elsewhere: Node) -> Node:
    return where(test, ZERO, _KINK, elsewhere)


def with_kinks_marked(slope: Node, place: int) -> Node:
    """A derivative that has no value where it may jump: on the edge of a test or of a floor."""

    @cache
    def marked(value: Node) -> Node:
        if place not in value.uses:
            return value
        first, *others = value.operands or (value,)
        is_kept = value.op == "prefer" or _is_guard(value) or _has_none_on_its_edge(value)
        if value.op == "argument" or is_kept:
            return node(value.op, first, *map(marked, others), detail=value.detail) if others else value
        own = node(value.op, *map(marked, value.operands), detail=value.detail)
        if value.op == "floor":
            return kink_at(own.operands[0] - own, own)
        return kink_at(own.operands[0], own) if value.op == "where" and place in first.uses else own

    return marked(slope)


def _has_none_on_its_edge(value: Node) -> bool:
    """As at the poles that a formula tests for, which may be too many for the judge."""
    return value.op == "where" and value.operands[1 if 0 in value.detail else 2] is NONREAL
