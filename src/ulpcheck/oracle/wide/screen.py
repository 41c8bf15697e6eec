"""The screens for one argument, where it or the result is float64."""

from collections.abc import Sequence
from dataclasses import dataclass

from ulpcheck.functions.base import Function
from ulpcheck.kernels.graph import Value
from ulpcheck.kernels.program import Program
from ulpcheck.oracle.form import Estimate
from ulpcheck.oracle.wide.elementary import FORMULAS
from ulpcheck.oracle.wide.enclose import with_points


@dataclass(frozen=True)
class Elementary:
    function: Function

    def estimate(self, program: Program, arguments: Sequence[Value]) -> Estimate:
        (x,) = arguments
        return Estimate(None, None, lambda: with_points(self.function, x, lambda: FORMULAS[self.function.name](x)))
