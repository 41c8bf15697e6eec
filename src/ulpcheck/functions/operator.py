"""An operator of the array libraries: a formula whose named arguments may be fixed as parameters."""

import inspect
import math
import sys
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import mpmath

from ulpcheck.functions.formula import output_of_formula
from ulpcheck.functions.function import Function
from ulpcheck.numbers.numerals import Interval
from ulpcheck.support.errors import UsageError, suggestion
from ulpcheck.support.parameters import Setting

_SLOW_SAMPLES = 1 << 12


def as_given_to_mpmath(value: Any) -> Any:
    """A float becomes mpmath's, so that arithmetic on parameters alone is not rounded either."""
    return mpmath.mp.make_mpf(mpmath.libmp.from_float(value)) if isinstance(value, float) else value


def with_fixed(function: Callable[..., Any], order: list[str], fixed: Mapping[str, Any]) -> Callable[..., Any]:
    """`order` names the function's positional arguments. What it is then called with takes the places left free."""

    def call(*given: Any) -> Any:
        placed, pending, named = [], list(given), dict(fixed)
        for name in order:
            if pending:
                placed.append(named.pop(name) if name in named else pending.pop(0))
        return function(*placed, *pending, **named)

    return call


@dataclass(frozen=True, eq=False)
class Operator:
    name: str
    formula: Callable[..., Any]  # An argument with a default is a parameter, and so is one that a check fixes.
    needs: Mapping[str, Setting] = field(default_factory=dict)  # Parameters with no default, at a survey's values.
    example: Mapping[str, Setting] = field(default_factory=dict)  # A survey's, where the defaults leave nothing to do.
    aliases: Mapping[str, str] = field(default_factory=dict)  # Other libraries' names for its parameters.
    edges: tuple[str, ...] = ()  # Parameters that the argument is compared with, which is done in floating point.
    # A factor and a threshold, if the argument times the one is compared with the other. The product is rounded.
    scaled_edge: tuple[str, str] | None = None
    divisors: tuple[str, ...] = ()  # Parameters that cannot be 0.
    counts: Mapping[str, range] = field(default_factory=dict)  # Parameters that are whole numbers, and their limits.
    degree: str = ""  # The one of those that is a polynomial's degree.
    facts: Mapping[str, Any] = field(default_factory=dict)  # Fields of its output, when no parameter is given.
    # Its usual ones, which may follow from its parameters. With several, Arb judges each input of a small sample.
    ranges: tuple[Interval, ...] | Callable[..., tuple[Interval, ...]] = ()

    @cached_property
    def _signature(self) -> Mapping[str, inspect.Parameter]:
        return inspect.signature(self.formula).parameters

    @property
    def names(self) -> list[str]:
        return list(self._signature)

    @property
    def defaults(self) -> dict[str, Setting]:
        return {name: each.default for name, each in self._signature.items() if each.default is not each.empty}

    def other_names(self, name: str) -> list[str]:
        own = self.aliases.get(name, name)
        return [own, *(alias for alias, meaning in self.aliases.items() if meaning == own)]

    def free(self, fixed: Mapping[str, Any]) -> list[str]:
        """The arguments that inputs are given for."""
        return [name for name in self._signature if name not in {**self.needs, **self.defaults, **fixed}]

    def require_valid(self, settings: Mapping[str, Setting]) -> None:
        for name, value in settings.items():
            if name not in self._signature:
                others = [each for each in self.names if each != self.free({})[0]]
                hint = suggestion(name, others) if others else "It has none."
                raise UsageError(f"{self.name} has no parameter {name!r}. {hint}")
            if (limits := self.counts.get(name)) and value not in limits:
                raise UsageError(f"{name} of {self.name} must be a whole number from {limits[0]} to {limits[-1]}")
            if name in self.divisors and value == 0:
                raise UsageError(f"{name} of {self.name} cannot be 0")
            if value is None and self.defaults.get(name, 0) is None:
                continue
            is_edge = name in self.edges and value in (math.inf, -math.inf)
            if not isinstance(value, int | float) or not (is_edge or abs(value) <= sys.float_info.max):
                raise UsageError(f"{name} of {self.name} must be a finite number, not {repr(value)[:40]}")
        for name, example in self.needs.items():
            if name not in settings:
                raise UsageError(f"{self.name} needs its parameter {name}, as in --param {name}={example}")
        if not self.free(settings):
            raise UsageError(f"--param fixes every argument of {self.name}, which leaves no input")

    def function(self, settings: Mapping[str, Setting] = {}) -> Function:
        values: dict[str, Any] = {**self.needs, **self.defaults, **settings}
        fixed = {
            name: int(value) if name in self.counts else as_given_to_mpmath(value if value is None else float(value))
            for name, value in values.items()
        }
        own = self.ranges(**fixed) if callable(self.ranges) else self.ranges
        free, ranges = self.free(settings), dict(zip(self.free({}), own, strict=False))
        formula = with_fixed(self.formula, self.names, fixed)
        output = output_of_formula(self.name, formula, len(free), **({} if settings else self.facts))
        usual_ranges = tuple(map(ranges.get, free)) if ranges else ()
        return Function(
            self.name, (output,), usual_ranges=usual_ranges, usual_samples=_SLOW_SAMPLES if len(ranges) > 1 else None
        )
