"""Everything that decides how one output of a function is scored."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import reduce
from operator import and_, or_
from typing import Any, cast

from ulpcheck.functions import in_formats
from ulpcheck.functions.float_expression import evaluate
from ulpcheck.functions.function import Function
from ulpcheck.functions.output import ExactOutput, Output, RealOutput
from ulpcheck.functions.variation import Definition, function_defined_by
from ulpcheck.limits.model import Bound, Limit
from ulpcheck.numbers.formats import FloatFormat, Format, Overflow, Rounding
from ulpcheck.numbers.signature import Signature


@dataclass(frozen=True)
class Rules:
    definition: Definition  # A name from the catalogue, the user's own, or a variation of either.
    arguments: tuple[Format, ...]
    result_format: Format
    rounding: Rounding = "nearest"
    overflow: Overflow = "inf"
    limit: Limit | None = None
    flush: bool = False
    quiet_nan: bool = False
    domain: str | None = None  # Outside it nothing is promised.
    requires_specials: bool = True  # If not, nothing is promised where an argument or the result due is not finite.
    requires_unspecified: bool = False  # If so, a result that C leaves unspecified must be the catalogue's.
    place: int = 0  # Which of the function's outputs.

    @property
    def function(self) -> Function:
        return function_defined_by(self.definition)

    @property
    def output(self) -> Output:
        output = self.function.outputs[self.place]
        output = in_formats(output, self.signature) if output.in_formats else output
        return output.in_mode.get(self.rounding, output)

    @property
    def real_output(self) -> RealOutput:
        return cast(RealOutput, self.output)

    @property
    def signature(self) -> Signature:
        """That of this output alone."""
        return Signature(self.arguments, (self.result_format,))

    @property
    def result(self) -> FloatFormat:
        """The format of a real output."""
        return cast(FloatFormat, self.result_format)

    @property
    def input_kind(self) -> str:
        """The name by which its hard inputs and its ways of sampling are found. Empty for a user's reference."""
        return self.output.inputs_like or self.output.key

    @property
    def scale(self) -> FloatFormat:
        """The format whose range and precision hard inputs aim at: the result's, unless that is an integer."""
        return self.float_formats[-1 if isinstance(self.result_format, FloatFormat) else 0]

    @property
    def float_formats(self) -> list[FloatFormat]:
        return [format for format in (*self.arguments, self.result_format) if isinstance(format, FloatFormat)]

    @property
    def folds_sign(self) -> bool:
        """Whether a negative value's magnitude is due, so that the function's range and order say nothing."""
        result = self.result_format
        return isinstance(result, FloatFormat) and result.negative == "magnitude" and self.real_output.bounds[0] < 0

    @property
    def needs_no_nan(self) -> bool:
        """Whether any result will do where NaN is due."""
        return not self.result.has_nan or self.real_output.nan_is_open

    @property
    def flushes_jointly(self) -> bool:
        """Whether a flushed argument excuses this output only if it explains the function's other outputs too.

        frexp of a subnormal may be (0, 0), but its true fraction with the exponent 0 is far from either answer.
        """
        return self.flush and isinstance(self.output, ExactOutput) and len(self.function.outputs) > 1

    @property
    def needs_other_results(self) -> bool:
        return self.flushes_jointly or self.function.infinite_where is not None

    @property
    def bounds(self) -> list[Bound]:
        return [bound for clause in (self.limit.clauses if self.limit else ()) for bound in clause.bounds]

    @property
    def expressions(self) -> list[str]:
        """All by which the rules vary from one finite input to another."""
        domains = (clause.domain for clause in (self.limit.clauses if self.limit else ()))
        texts = dict.fromkeys([self.domain, *domains, *(bound.size for bound in self.bounds)])
        return [text for text in texts if isinstance(text, str)]

    @property
    def limit_in_ulps(self) -> Bound | None:
        """If it is one number of ULPs wherever anything is promised."""
        if not self.limit or len(self.bounds) != 1 or self.limit.clauses[0].domain:
            return None
        (bound,) = self.bounds
        return bound if bound.measure.startswith("ulp") and not isinstance(bound.size, str) else None

    def is_promised_at(self, arguments: Sequence[Any]) -> Any:
        """Whether anything is promised for these arguments, which are floats or lane values."""
        promised = self.domain is None or evaluate(self.domain, arguments)
        for argument in () if self.requires_specials else arguments:
            promised &= abs(argument) < math.inf
        return promised

    def is_unspecified(self, arguments: Sequence[Any]) -> Any:
        """Whether any value will do for an exact output."""
        output = cast(ExactOutput, self.output)
        condition = (self.overflow == "saturate" and output.unspecified_if_saturating) or output.unspecified
        return condition is not None and not self.requires_unspecified and evaluate(condition, arguments)

    def meets_limit(self, arguments: Sequence[Any], within: Callable[[Bound, Any], Any]) -> Any:
        """Applies the limit's clauses, given whether a result is within one bound of a given size.

        The arguments and the answers are Python floats and bools for the judge, and lane values for a kernel.
        """
        verdicts = [True]
        for clause in self.limit.clauses if self.limit else ():
            sizes = [
                evaluate(each.size, arguments) if isinstance(each.size, str) else each.size for each in clause.bounds
            ]
            passes = reduce(or_, map(within, clause.bounds, sizes))
            verdicts.append(passes | (evaluate(clause.domain, arguments) ^ True) if clause.domain else passes)
        return reduce(and_, verdicts)

    def has_limit_at(self, arguments: Sequence[Any]) -> Any:
        return self.meets_limit(arguments, lambda bound, size: False) ^ True
