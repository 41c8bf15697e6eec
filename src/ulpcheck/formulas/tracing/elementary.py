"""mpmath's elementary functions as expressions, in forms that do not cancel and that show their tails."""

from collections.abc import Callable, Iterable
from fractions import Fraction
from functools import partial, reduce
from operator import mul

from ulpcheck.formulas.expression import (
    NEGATIVE,
    NONREAL,
    PI,
    POSITIVE,
    ZERO,
    Node,
    as_node,
    if_real,
    node,
    prefer,
    where,
)

HALF = Fraction(1, 2)
_LARGEST_POWER = 256  # Beyond it, a power is taken through the logarithm.
exp, expm1, log1p, floor = (partial(node, op) for op in ("exp", "expm1", "log1p", "floor"))


def whole(value: Node) -> int | None:
    return int(value.detail) if value.op == "number" and value.detail.denominator == 1 else None


def sqrt(x: Node) -> Node:
    return x**HALF


def log(x: Node, base: Node | None = None) -> Node:
    if base is not None:
        return log(x) / log(base)
    return if_real(x.operands[0], x.operands[0]) if x.op == "exp" else node("log", x)


def sign(x: Node) -> Node:
    return where(x, NEGATIVE, -1, where(x, ZERO, 0, 1))


def with_sign_of(x: Node, magnitude: Node) -> Node:
    return where(x, NEGATIVE, -magnitude, magnitude)


def power(x: Node, y: Node) -> Node:
    if y.op == "number" and (abs(y.detail) <= _LARGEST_POWER or x.op == "number"):
        return x ** Fraction(y.detail)
    if x is exp(1):
        return exp(y)
    size = node("exp2", y) if whole(x) == 2 else exp(y * log(abs(x)))
    cosine, sine = node("cospi", y), node("sinpi", y)
    of_negative = size * where(y - floor(y), ZERO, cosine, cosine + sine * sqrt(as_node(-1)))
    of_zero = where(y, POSITIVE, 0, where(y, ZERO, 1, 1 / x))
    return where(x, POSITIVE, size, where(x, ZERO, of_zero, of_negative))


def _over_pi(x: Node) -> Node | None:
    """x / pi, if pi is plainly a factor. Only so are the zeros of sin(pi x) exact."""
    if x is PI:
        return as_node(1)
    if x.op in ("mul", "div") and (left := _over_pi(x.operands[0])):
        return left * x.operands[1] if x.op == "mul" else left / x.operands[1]
    return x.operands[0] * right if x.op == "mul" and (right := _over_pi(x.operands[1])) else None


def _circular(op: str, x: Node) -> Node:
    return node(f"{op}pi", half_turns) if (half_turns := _over_pi(x)) else node(op, x)


sin, cos = partial(_circular, "sin"), partial(_circular, "cos")


def _sinc(x: Node) -> Node:
    return where(x, ZERO, 1, sin(x) / x)


def _atan(x: Node) -> Node:
    return prefer(x * x - 16, with_sign_of(x, PI / 2) - node("atan", 1 / x), node("atan", x))


def _asin(x: Node) -> Node:
    square = (1 - x) * (1 + x)
    return where(square, NEGATIVE, NONREAL, 2 * node("atan", x / (1 + sqrt(square))))


def _acos(x: Node) -> Node:
    near_one = 2 * node("atan", sqrt((1 - x) / (1 + x)))
    return where((1 - x) * (1 + x), NEGATIVE, NONREAL, prefer(x - HALF, near_one, PI / 2 - _asin(x)))


def _atan2(y: Node, x: Node) -> Node:
    slope = _atan(y / x)
    return where(x, POSITIVE, slope, where(x, ZERO, sign(y) * PI / 2, slope + with_sign_of(y, PI)))


def _sinh(x: Node) -> Node:
    return (expm1(x) - expm1(-x)) / 2


def _cosh(x: Node) -> Node:
    return prefer(1 - x * x, 1 + expm1(x) ** 2 / (2 * exp(x)), (exp(x) + exp(-x)) / 2)


def _tanh(x: Node) -> Node:
    excess = expm1(2 * x)
    return prefer(x * x - 1, with_sign_of(x, 1 - 2 / (exp(2 * abs(x)) + 1)), excess / (excess + 2))


def _asinh(x: Node) -> Node:
    large = log(abs(x)) + log1p(sqrt(1 + (1 / x) ** 2))
    return prefer(x * x - 1, with_sign_of(x, large), log1p(x + x * x / (1 + sqrt(1 + x * x))))


def _acosh(x: Node) -> Node:
    large = log(x) + log1p(sqrt(1 - (1 / x) ** 2))
    return where(x - 1, NEGATIVE, NONREAL, prefer(x - 2, large, log1p((x - 1) + sqrt((x - 1) * (x + 1)))))


def _atanh(x: Node) -> Node:
    return where((1 - x) * (1 + x), NEGATIVE, NONREAL, (log1p(x) - log1p(-x)) / 2)


def nearest(x: Node) -> Node:
    """Ties go to even."""
    up = floor(x + HALF)
    return where(x + HALF - up, ZERO, 2 * floor(up / 2), up)


def trunc(x: Node) -> Node:
    return where(x, NEGATIVE, -floor(-x), floor(x))


def real_part(x: Node) -> Node:
    if x.op == "where":
        return node("where", x.operands[0], *map(real_part, x.operands[1:]), detail=x.detail)
    if x.op == "nonreal" and x.operands:
        return x.operands[0]
    return log(abs(x.operands[0])) if x.op == "log" else if_real(x, x)


def _sum(terms: Iterable[Node]) -> Node:
    """By halves, which keeps a long sum shallow."""
    parts = list(terms) or [as_node(0)]
    return parts[0] if len(parts) == 1 else _sum(parts[: len(parts) // 2]) + _sum(parts[len(parts) // 2 :])


def _polyval(coefficients: list[Node], x: Node, *, asc: Node | None = None) -> Node:
    ascending = asc is not None and whole(asc) != 0
    return reduce(lambda total, each: total * x + each, coefficients[:: -1 if ascending else 1], as_node(0))


def _reciprocal(function: Callable[[Node], Node]) -> Callable[[Node], Node]:
    return lambda x: 1 / function(x)


def _of_reciprocal(function: Callable[[Node], Node]) -> Callable[[Node], Node]:
    return lambda x: function(1 / x)


def _root(x: Node, n: Node) -> Node:
    if (order := whole(n)) is None:
        raise TypeError
    return x ** Fraction(1, order)


ELEMENTARY: dict[str, Callable[..., Node | tuple[Node, ...]]] = {
    "sqrt": sqrt, "cbrt": lambda x: x ** Fraction(1, 3), "root": _root, "nthroot": _root, "power": power,
    "hypot": lambda x, y: sqrt(x * x + y * y), "powm1": lambda x, y: power(x, y) - 1,
    "exp": exp, "expm1": expm1, "exp2": lambda x: power(as_node(2), x), "sigmoid": lambda x: 1 / (1 + exp(-x)),
    "log": log, "ln": log, "log1p": log1p, "log2": lambda x: log(x, as_node(2)), "log10": lambda x: log(x, as_node(10)),
    "sin": sin, "cos": cos, "tan": lambda x: sin(x) / cos(x), "cot": lambda x: cos(x) / sin(x),
    "sec": _reciprocal(cos), "csc": _reciprocal(sin), "cos_sin": lambda x: (cos(x), sin(x)),
    "sinpi": lambda x: sin(PI * x), "cospi": lambda x: cos(PI * x), "cospi_sinpi": lambda x: (cos(PI * x), sin(PI * x)),
    "sinc": _sinc, "sincpi": lambda x: _sinc(PI * x),
    "degrees": lambda x: x * 180 / PI, "radians": lambda x: x * PI / 180,
    "asin": _asin, "acos": _acos, "atan": _atan, "atan2": _atan2,
    "acsc": _of_reciprocal(_asin), "asec": _of_reciprocal(_acos), "acot": _of_reciprocal(_atan),
    "sinh": _sinh, "cosh": _cosh, "tanh": _tanh,
    "csch": _reciprocal(_sinh), "sech": _reciprocal(_cosh), "coth": _reciprocal(_tanh),
    "asinh": _asinh, "acosh": _acosh, "atanh": _atanh,
    "acsch": _of_reciprocal(_asinh), "asech": _of_reciprocal(_acosh), "acoth": _of_reciprocal(_atanh),
    "fabs": abs, "sign": sign, "floor": floor, "ceil": lambda x: -floor(-x), "nint": nearest,
    "frac": lambda x: x - floor(x),
    "ldexp": lambda x, n: x * power(as_node(2), n),
    "fadd": lambda x, y, exact=None: x + y, "fsub": lambda x, y, exact=None: x - y, "fneg": lambda x, exact=None: -x,
    "fmul": lambda x, y, exact=None: x * y, "fdiv": lambda x, y: x / y,
    "fsum": _sum, "fprod": lambda factors: reduce(mul, factors, as_node(1)),
    "fdot": lambda left, right: _sum(map(mul, left, right)),
    "polyval": _polyval,
    "re": real_part, "im": lambda x: if_real(x, 0), "conj": lambda x: if_real(x, x),
}  # fmt: skip
