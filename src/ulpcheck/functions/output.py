"""Outputs: the definition and known properties of one result of a function. Each output is scored by itself."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from fractions import Fraction
from functools import cached_property
from typing import Any, NamedTuple

from ulpcheck.formulas.expression import Node
from ulpcheck.functions.float_expression import on_floats
from ulpcheck.functions.special import SpecialCase
from ulpcheck.functions.special_values import ANY, SpecialValue, Symmetry
from ulpcheck.kernels.graph import Value
from ulpcheck.numbers.formats import F32, I32, Flag, Format, Rounding
from ulpcheck.numbers.signature import Signature
from ulpcheck.support.description import Undescribable, fields_of, parts_of

INF, NAN = math.inf, math.nan
Real = Any  # An mpmath.mpf.
Spans = tuple[tuple[Fraction | float, Fraction | float], ...]  # Closed intervals of values.
ANYTHING: Spans = ((NAN, NAN), (-INF, INF))


class Stretch(NamedTuple):
    """A closed interval on which the function only rises or only falls."""

    low: float
    high: float
    rising: bool


class Turns(NamedTuple):
    """The monotonic stretches of a periodic function. Stretch k is where floor(x / spacing + phase) = k."""

    spacing: float
    phase: float
    even_rising: bool
    odd_rising: bool


RISING = (Stretch(-INF, INF, True),)
FALLING = (Stretch(-INF, INF, False),)
SIGNED_ZEROS = ((0.0, 0.0), (-0.0, -0.0))
SIGNED_INFINITIES = ((INF, INF), (-INF, -INF))
ONE_AT_ZERO = ((0.0, 1.0), (-0.0, 1.0))
SPECIAL_ARGUMENTS = ((0.0,), (-0.0,), (INF,), (-INF,), (NAN,))
_UNSIGNED_ZERO = ("frexp", "ctz")  # Stored baselines have their special case as f(0), and not f(+0).


def _spell(x: float) -> str:
    return "NaN" if x != x else f"{x:+g}" if x == 0 or math.isinf(x) else f"{x:g}"


def case_name(function: str, arguments: Sequence[float]) -> str:
    return f"{function}({', '.join(map(_spell, arguments))})"


@dataclass(frozen=True, eq=False)
class RealOutput:
    """A result that is a real number, rounded to its format."""

    name: str
    # The value at mpmath's working precision, wherever `prescribed` gives None. It is traced into `expression`,
    # which for one argument must not give another real number than `prescribed` does, unless that is 0 or not finite.
    define: Callable[..., Real]
    # The default formats. A check may swap a float format for any other, and an integer format likewise.
    arguments: tuple[Format, ...] = (F32,)
    result: Format = F32
    domain: tuple[float, float] = (-INF, INF)  # Closed; NaN is due outside.
    points: tuple[tuple[float, float], ...] = ()  # (argument, exact result), for zeros, infinities and poles.
    rule: Callable[..., Fraction | float | None] | None = None  # Gives such results where there are too many to list.
    special_values: tuple[SpecialValue, ...] = ()  # The same as data, which kernels read too. They come first.
    symmetry: Symmetry | None = None  # `define` and `special_values` are then only for folded arguments.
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
    # The function itself, in the words of `float_expression`, if float64 computes it with no rounding.
    exactly: str | None = None
    computed_as: str = ""  # The key of a function that has a formula in lanes, and equals this but for special values.
    converts: bool = False  # It only changes the format, so --to must be given.
    # Its definition in the rounding modes that change it. For example, x - x is -0 when rounding down.
    in_mode: Mapping[Rounding, "RealOutput"] = field(default_factory=dict)
    # Its definition for a signature that changes it, as an integer result does. None for any other.
    in_formats: "Callable[[Signature], Output | None] | None" = None
    variant: str = ""  # Tells such a definition from the usual one, and an output from others of its name.
    # Gives what `define` does, where mpmath's own function is slow or rough.
    quickly: Callable[..., Real] | None = None
    inputs_like: str = ""  # The key of the function whose hard inputs and ways of sampling suit this one too.

    # A user's reference differs in these.
    in_catalogue: bool = True  # Its name finds its formulas and its hard inputs.
    has_signed_zeros: bool = True  # It says which zero is due, which mpmath alone cannot.
    traced: Callable[[], Node] | None = None  # Gives `expression`, where `define` only wraps the formula.
    # Where `define` divides by zero, or has no value at a zero or an infinity. It gives None if it cannot tell.
    limit: Callable[..., Fraction | float | None] | None = None

    # An operator or a derivative is like a user's reference, but for these.
    is_derived: bool = False  # The edges of its branches are hard inputs.
    # The values that are all right at an input, where there are several. Kernels leave such inputs to the judge.
    latitude: Callable[..., Spans] | None = None
    nan_is_open: bool = False  # Where it has no value, any result is right.

    @cached_property
    def expression(self) -> Node:
        from ulpcheck.formulas.tracing.trace import trace

        return self.traced() if self.traced else trace(self.define, self.arity)[0]

    @property
    def arity(self) -> int:
        return len(self.arguments)

    @property
    def key(self) -> str:
        """Its name in the tables of formulas and hard inputs. Empty for a user's reference, whatever its name."""
        return f"{self.name} {self.variant}".strip() if self.in_catalogue else ""

    def folded(self, arguments: Sequence[float]) -> tuple[Sequence[float], bool]:
        """The arguments for `define`, and whether its value is then negated."""
        if self.symmetry is None:
            return arguments, False
        return [on_floats(each, arguments) for each in self.symmetry.folded], on_floats(
            self.symmetry.negated, arguments
        )

    def special_value(self, arguments: Sequence[float]) -> SpecialValue | None:
        """The row of the table that holds here."""
        folded = self.folded(arguments)[0] if self.special_values else ()
        return next((row for row in self.special_values if on_floats(row.where, folded)), None)

    def is_open_at(self, arguments: Sequence[float]) -> bool:
        """Whether any result is right."""
        return (row := self.special_value(arguments)) is not None and row.value == ANY

    def prescribed(self, *arguments: float) -> float | Fraction | None:
        """The exact result where mpmath cannot give it or knows no sign of zero, else None."""
        if row := self.special_value(arguments):
            folded, negated = self.folded(arguments)
            return -row.at(folded) if negated else row.at(folded)
        if self.exactly:
            return float(on_floats(self.exactly, arguments))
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

    def with_latitude(self, latitude: Callable[..., Spans]) -> "RealOutput":
        """Where several values are right, the top of the first span is the one that is shown as due."""

        def rule(*arguments: float) -> Fraction | float | None:
            return found[0][1] if (found := latitude(*arguments)) else None

        return replace(self, latitude=latitude, rule=rule)

    @property
    def at_nan(self) -> float:
        """NaN, unless fixing another argument has left a value there, as it does of fmax."""
        return float(spans[0][0]) if self.arity == 1 and (spans := self.latitude and self.latitude(NAN)) else NAN

    def special_cases(self, function: str) -> list[SpecialCase]:
        """`function` is the name of the function that has this output, and goes into each case's name."""
        if not self.in_catalogue:
            return [SpecialCase(case_name(function + "'" * self.nan_is_open, each), each) for each in self.examples]
        is_tabled = self.special_values or self.computed_as  # Its examples are then a grid, with ordinary inputs in it.
        listed = [each for each in self.examples if not is_tabled or self._is_special(each)]
        if self.arity == 1:
            outside = [edge + step for edge, step in zip(self.domain, (-1, 1), strict=True) if abs(edge) < 1e300]
            others = [x for x, _ in self.points if x and math.isfinite(x)]
            listed = [(x,) for x in (0.0, -0.0, INF, -INF, NAN, *others, *outside)] + listed
        cases = [self._case(function, arguments, self._flag(arguments)) for arguments in listed]
        return cases + [self._case(function, (x,), flag) for x, flag in self.extremes.items()]

    def _case(self, function: str, arguments: Sequence[float], flag: Flag | None) -> SpecialCase:
        return SpecialCase(case_name(function, arguments), tuple(arguments), self.expected(arguments), flag)

    def _is_special(self, arguments: Sequence[float]) -> bool:
        row = self.special_value(arguments)
        return row.is_prescribed if row else self.prescribed(*arguments) is not None

    def expected(self, arguments: Sequence[float]) -> float | None:
        """The one float that is prescribed, if there is one."""
        result, row = self.prescribed(*arguments), self.special_value(arguments)
        return (
            None
            if isinstance(result, Fraction)
            or (row and (row.takes_either_sign or row.value == ANY or not row.is_prescribed))
            else result
        )

    def _flag(self, arguments: Sequence[float]) -> Flag | None:
        result = self.prescribed(*arguments)
        if result is None or any(map(math.isnan, arguments)) or self.is_open_at(arguments):
            return None
        if math.isinf(result) and all(map(math.isfinite, arguments)):
            return "divide-by-zero"
        return "invalid" if math.isnan(result) else None


@parts_of.register
def _(output: RealOutput) -> object:
    """A user's code can change in ways that nothing shows, so it is described by what it was just traced to."""
    if output.in_catalogue:  # Those of the catalogue itself have names.
        raise Undescribable(output.name)
    return fields_of(output) | {"define": output.expression} | dict.fromkeys(("traced", "limit", "rule", "latitude"))


def exact_real(name: str, expression: str, arity: int = 1, **facts: Any) -> RealOutput:
    """A function whose every value is a float64, so that one expression is all its definition."""
    facts = {"arguments": (F32,) * arity} | facts
    return RealOutput(name, lambda *x: on_floats(expression, list(map(float, x))), exactly=expression, **facts)


@dataclass(frozen=True, eq=False)
class ExactOutput:
    """A result that is right or wrong, with no error to measure. Its definitions take a signature and patterns."""

    name: str
    expect: Callable[..., int]  # For the judge: the pattern due for these arguments.
    holds: Callable[..., Value]  # For the kernels: whether a result is right for these arguments.
    allows: Callable[..., bool] | None = None  # The same for the judge, if other results than the one due are right.
    arguments: tuple[Format, ...] = (F32,)
    result: Format = I32
    examples: tuple[tuple[float, ...], ...] = ()
    flag: Callable[..., Flag | None] = lambda *arguments: None  # What Annex F raises for an example.
    unspecified: str | None = None  # An expression in the arguments that is true where C allows any value.
    unspecified_if_saturating: str | None = None  # The same under --overflow saturate, for a result that can overflow.
    # Given the signature, why it cannot be checked in those formats. None if it can.
    misfit: Callable[[Signature], str | None] = lambda signature: None
    landmarks: tuple[float, ...] = ()
    in_mode: Mapping[Rounding, "ExactOutput"] = field(default_factory=dict)
    in_formats: "Callable[[Signature], Output | None] | None" = None
    variant: str = ""
    inputs_like: str = ""

    @property
    def key(self) -> str:
        return f"{self.name} {self.variant}".strip()

    def special_cases(self, function: str) -> list[SpecialCase]:
        def name(arguments: Sequence[float]) -> str:
            return case_name(function, arguments).replace("+0", "0" if function in _UNSIGNED_ZERO else "+0")

        return [SpecialCase(name(each), each, flag=self.flag(*each)) for each in self.examples]


Output = RealOutput | ExactOutput


def is_odd(x: float) -> bool:
    return math.isfinite(x) and abs(x) % 2 == 1
