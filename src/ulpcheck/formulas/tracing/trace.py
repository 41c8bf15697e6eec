"""Turns a definition, written with mpmath, into an expression for each of its results."""

import dis
import math
import traceback
from collections.abc import Callable
from typing import Any

import mpmath

from ulpcheck.formulas.expression import NONREAL, Node, as_node, node, untraced
from ulpcheck.formulas.tracing.paths import explore
from ulpcheck.formulas.tracing.shadow import Shadow, is_shadow
from ulpcheck.formulas.tracing.symbol import PRECISION, NoRemainder, Symbol, node_of

SHORT_FLOAT_BITS = 30  # A returned float with no more, such as 0.5, is meant exactly.


def is_short(value: float) -> bool:
    return not math.isfinite(value) or math.frexp(value)[0] * 2**SHORT_FLOAT_BITS % 1 == 0


def _result(value: Any) -> Node:
    """Whatever is wrong with it is left for a real call to report."""
    if isinstance(value, complex | mpmath.mpc):
        return NONREAL if value.imag else _result(value.real)
    if isinstance(value, Symbol) and value.kind is float and value.node.op == "number":
        value = float(value.node.detail)
    coarse = (
        value.kind is float and value.node.op == "rounded"
        if isinstance(value, Symbol)
        else isinstance(value, float) and not is_short(value)
    )
    return (not coarse and node_of(value)) or untraced(f"it returns a {'float' if coarse else type(value).__name__}")


def _failure(error: BaseException) -> Node:
    """NaN for a ValueError that the definition or a recorder meant. Any other error may be one that symbols caused."""
    steps = list(traceback.walk_tb(error.__traceback__))
    last = steps[-1][0]
    is_ours = is_shadow(last.f_globals) or last.f_globals.get("__name__") == "ulpcheck.formulas.tracing.recorders"
    end = error.__traceback__
    while end and end.tb_next:
        end = end.tb_next
    if isinstance(error, NoRemainder) or (
        isinstance(error, ValueError)
        and is_ours
        and end
        and dis.opname[last.f_code.co_code[end.tb_lasti]] == "RAISE_VARARGS"
    ):
        return as_node(math.nan)
    places = [f"\t{frame.f_code.co_filename}:{line}" for frame, line in steps if is_shadow(frame.f_globals)]
    return untraced(f"it raises {type(error).__name__} when given a symbol{''.join(places[-1:])}")


def trace(definition: Callable[..., Any], arity: int, count: int = 1) -> tuple[Node, ...]:
    """Never fails: a path that cannot be followed ends in an `untraced` node."""

    def run() -> tuple[Node, ...]:
        try:
            with mpmath.workprec(PRECISION):
                value = Shadow()(definition)(*(Symbol(node("argument", detail=place)) for place in range(arity)))
                results = tuple(map(_result, value if isinstance(value, tuple) else (value,)))
        except (Exception, SystemExit) as error:
            return (_failure(error),) * count
        return results if len(results) == count else (untraced("its number of results varies"),) * count

    return explore(run, count, is_shadow)
