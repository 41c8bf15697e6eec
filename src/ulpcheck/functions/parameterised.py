"""An operator with its parameters fixed, and the inputs at which the libraries may then rightly differ."""

import math
from collections.abc import Callable, Mapping
from dataclasses import replace
from fractions import Fraction
from functools import cache
from itertools import product
from typing import Any

from ulpcheck.functions import FORMULAS, FUNCTIONS, OPERATORS
from ulpcheck.functions.function import Function
from ulpcheck.functions.operator import Operator
from ulpcheck.functions.output import RealOutput, Spans
from ulpcheck.numbers.formats import F32, F64, FloatFormat, Format
from ulpcheck.support.parameters import Setting


def _rounded(settings: Mapping[str, Setting], names: tuple[str, ...], format: FloatFormat) -> dict[str, Setting]:
    def rounded(value: Setting) -> Setting:
        own = format.decode(format.encode(value)) if isinstance(value, int | float) else math.nan
        return own if math.isfinite(own) else value

    return {key: rounded(value) if key in names else value for key, value in settings.items()}


def _either_at(inputs: set[float], output: RealOutput, other: RealOutput) -> RealOutput:
    """At these inputs, the value of either output is right."""
    from ulpcheck.formulas.derivative import kink_at
    from ulpcheck.formulas.expression import Node, node
    from ulpcheck.formulas.limits import value_at

    def traced() -> Node:
        expression = output.expression
        for x in sorted(inputs):
            expression = kink_at(node("argument", detail=0) - x, expression)
        return expression

    def own(each: RealOutput, x: float) -> Spans:
        return (each.latitude and each.latitude(x)) or ((value := value_at(each.expression, [x]), value),)

    def latitude(x: float) -> Spans:
        return own(output, x) + own(other, x) if x in inputs else output.latitude(x) if output.latitude else ()

    return replace(output, traced=cache(traced)).with_latitude(latitude)


def _with_special_values(function: Function, settings: Mapping[str, Setting]) -> Function:
    """An entry with one of two arguments fixed keeps its own value for NaN. At an infinity its limit is right too."""
    order = FORMULAS[function.name].free({})
    (entry,), (output,) = FUNCTIONS[function.name].outputs, function.outputs
    assert isinstance(output, RealOutput)
    if not settings or not set(settings) < set(order) or not isinstance(entry, RealOutput):
        return function

    def latitude(x: float) -> Spans:
        if math.isfinite(x) or (own := entry.prescribed(*(float(settings.get(each, x)) for each in order))) is None:  # type: ignore[arg-type]
            return ()
        limit = output.limit(x) if output.limit and math.isinf(x) else None
        return tuple((each, each) for each in (own, limit) if each is not None)

    return replace(function, outputs=(output.with_latitude(latitude),))


def _of_degree_zero(function: Function) -> Function:
    """It is 1. For NaN, some libraries give that and others NaN."""
    (output,), either = function.outputs, ((1.0, 1.0), (math.nan, math.nan))
    assert isinstance(output, RealOutput)
    return replace(function, outputs=(output.with_latitude(lambda x: either if math.isnan(x) else ()),))


def _across_threshold(beta: Any, threshold: Any, format: FloatFormat) -> dict[float, float]:
    """The inputs that rounding x * beta takes across the threshold, each with a threshold that does the same."""
    if beta == 1 or not math.isfinite(threshold):
        return {}
    found, nearest = {}, format.ordinal(format.encode(threshold / beta))
    for step, arithmetic in product(range(-3, 4), {format, F64 if format == F64 else F32}):
        x = format.decode(format.from_ordinal(min(max(nearest + step, -format.max_bits), format.max_bits)))
        factor, edge = (arithmetic.decode(arithmetic.encode(each)) for each in (beta, threshold))
        is_beyond = arithmetic.decode(arithmetic.encode(x * factor)) > edge
        if is_beyond != (Fraction(x) * Fraction(beta) > Fraction(threshold)):
            found[x] = threshold + (abs(threshold) + 1) * (-1 if is_beyond else 1)
    return found


def with_parameters(
    operator: Operator, settings: dict[str, Setting], format: Format, finish: Callable[[Function], Function]
) -> Function:
    """The libraries compare a narrow argument with a parameter in float32, or in the argument's own format.

    `finish` may differentiate it.
    """

    def function_with(own: Mapping[str, Setting]) -> Function:
        function = operator.function(own)
        if operator.name not in OPERATORS:
            return finish(_with_special_values(function, own))
        return finish(_of_degree_zero(function) if own.get(operator.degree) == 0 else function)

    if not isinstance(format, FloatFormat):
        return function_with(settings)
    wide, narrow = (_rounded(settings, operator.edges, each) for each in (F64 if format == F64 else F32, format))
    moved = [each for key, each in narrow.items() if each != wide[key] and isinstance(each, float)]
    others = [({sign * each for each in moved for sign in (1, -1)}, narrow)] if moved else []
    if operator.scaled_edge:
        (factor, edge), given = operator.scaled_edge, operator.defaults | wide
        others += [
            ({x}, wide | {edge: own}) for x, own in _across_threshold(given[factor], given[edge], format).items()
        ]
    function = function_with(wide)
    for inputs, other in others:
        (first,), (second,) = function.outputs, function_with(other).outputs
        assert isinstance(first, RealOutput) and isinstance(second, RealOutput)
        function = replace(function, outputs=(_either_at(inputs, first, second),))
    return function
