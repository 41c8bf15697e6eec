"""The arithmetic of limits and domains, such as `3 + floor(abs(2*x))`, on floats, arrays or lane values.

All are float64, so the judge and the screen see the same limit.
"""

import ast
import math
import operator
from collections.abc import Callable, Sequence
from functools import cache, partial, reduce
from itertools import pairwise
from typing import Any

import numpy as np

from ulpcheck.kernels import ops
from ulpcheck.kernels.graph import Value, f64, i64
from ulpcheck.numbers.signature import ARGUMENT_NAMES

_OPERATORS: dict[type, Callable[..., Any]] = {
    ast.Add: operator.add, ast.Sub: operator.sub, ast.Mult: operator.mul,
    ast.Lt: operator.lt, ast.LtE: operator.le, ast.Gt: operator.gt, ast.GtE: operator.ge, ast.Eq: operator.eq,
    ast.NotEq: operator.ne, ast.And: operator.and_, ast.Or: operator.or_, ast.USub: operator.neg,
    ast.Not: lambda condition: condition ^ True,
}  # fmt: skip


def _whole(on_lanes: Callable[[Value], Value], on_arrays: np.ufunc, value: Any) -> Any:
    if isinstance(value, Value):
        return on_lanes(value)
    return on_arrays(value) if isinstance(value, np.ndarray) else float(on_arrays(value))


def _power_of_two(exponent: Any) -> Any:
    """An exponent that varies must be whole, and is held within those of normal numbers."""
    if isinstance(exponent, Value):
        return (i64(ops.minimum(ops.maximum(exponent, -1022.0), 1023.0)) + 1023 << 52).view(f64)
    if isinstance(exponent, np.ndarray):
        return np.ldexp(1.0, np.clip(exponent, -1022, 1023).astype(np.int32))
    return 2.0 ** min(max(exponent, -1022), 1023)


_FUNCTIONS: dict[str, Callable[[Any], Any]] = {
    "abs": abs,
    "floor": partial(_whole, ops.floor, np.floor),
    "trunc": partial(_whole, ops.trunc, np.trunc),
}


@cache
def _tree(text: str) -> ast.expr:
    return ast.parse(text, mode="eval").body


def evaluate(text: str, arguments: Sequence[Any]) -> Any:
    names = {"pi": math.pi, "inf": math.inf} | dict(zip(ARGUMENT_NAMES, arguments, strict=False))

    def walk(node: ast.expr) -> Any:
        match node:
            case ast.Constant(value=int() | float() as number):
                return float(number)
            case ast.Name(id=name):
                return names[name]
            case ast.UnaryOp(op=op, operand=operand):
                return _OPERATORS[type(op)](walk(operand))
            case ast.BinOp(left=ast.Constant(value=2), op=ast.Pow(), right=exponent):
                return _power_of_two(walk(exponent))
            case ast.BinOp(left=left, op=op, right=right):
                return _OPERATORS[type(op)](walk(left), walk(right))
            case ast.BoolOp(op=op, values=values):
                return reduce(_OPERATORS[type(op)], map(walk, values))
            case ast.Compare(left=left, ops=comparisons, comparators=others):
                pairs = zip(comparisons, pairwise(map(walk, [left, *others])), strict=True)
                return reduce(operator.and_, (_OPERATORS[type(op)](*pair) for op, pair in pairs))
            case ast.Call(func=ast.Name(id=name), args=[argument]):
                return _FUNCTIONS[name](walk(argument))
        raise ValueError(f"cannot evaluate {ast.unparse(node)!r}")

    return walk(_tree(text))
