"""Checks the screen against mpmath on a few inputs of every run, in case a proof or a compiler is at fault."""

import math
from collections.abc import Sequence
from fractions import Fraction
from functools import lru_cache
from itertools import tee

import numpy as np
from numpy.typing import NDArray

from ulpcheck.judge.by_mpmath import Exact, top_precision
from ulpcheck.judge.exact_value import confirm, narrowing
from ulpcheck.judge.rules import Rules
from ulpcheck.numbers.arrays import Columns
from ulpcheck.numbers.formats import F32
from ulpcheck.scoring.lanes import Indices, Layout
from ulpcheck.scoring.scorer import Scorer
from ulpcheck.scoring.summary import COLUMN, COUNTS, Summary
from ulpcheck.screens.evaluator import Partition
from ulpcheck.screens.float32.evaluators import HUGE
from ulpcheck.support.errors import InternalError

_REMEMBERED = 1 << 10  # A sweep on a GPU makes all its audits ahead, while the driver starts.
_HUGE_EXPONENT = round(math.log2(HUGE))


def require_same_counts(own: Summary, due: Summary, firsts: Indices) -> NDArray[np.bool_]:
    """Of two scorers, for segments from these float32 patterns. Returns those in which both decided every lane."""
    decided: NDArray[np.bool_] = due[:, COLUMN["undecided"]] + own[:, COLUMN["undecided"]] == 0
    if len(wrong := firsts[decided & (due != own)[:, : len(COUNTS)].any(axis=1)]):
        where = F32.hex(int(wrong[0]))
        raise InternalError(f"two scorers differ on the results from input {where}; please report this")
    return decided


class Auditor:
    def __init__(self, rules: Rules, scorer: Scorer | None = None) -> None:
        """The claims come from the very kernels that score."""
        self._rules, self._top, self._scorer = rules, top_precision(*rules.float_formats), scorer or Scorer(rules)
        self._passes = lru_cache(_REMEMBERED)(lambda case, claims: self._check(case, *np.frombuffer(claims).tolist()))

    def audit(self, arguments: Columns, positions: Indices, partition: Partition) -> int:
        """Audits the inputs at these positions of a partitioned batch. Returns how many the screen enclosed."""
        lanes = np.arange(len(positions))
        layout = Layout(
            np.array((lanes, lanes + 1, partition.starts.searchsorted(positions, "right") - 1)).T, partition
        )
        said = self._scorer.claims(arguments, layout)
        cases = zip(*(column.tolist() for column in arguments), strict=True)
        return sum(self._passes(case, claims.tobytes()) for case, claims in zip(cases, said, strict=True))

    def _check(
        self,
        case: Sequence[int],
        anchor: float,
        residual: float,
        bound: float,
        shift: float,
        rough: float,
        spread: float,
    ) -> bool:
        rules = self._rules
        if not bound < math.inf and math.isfinite(anchor):
            return False
        values, output = rules.signature.values(case), rules.real_output
        intervals, to_confirm = tee(narrowing(output, values, self._top))
        confirm(output, values, self._top, to_confirm)
        for y, radius, _ in intervals:
            if not (math.isfinite(anchor) and math.isfinite(y if isinstance(y, float) else 0)):
                if isinstance(y, float) and repr(y) == repr(anchor):
                    return True
                break
            if self._holds(y, radius, (anchor, residual, bound), int(shift), rules.result.emax + 1100) and (
                not spread < math.inf or self._holds(y, radius, (rough, 0.0, spread), 0, _HUGE_EXPONENT)
            ):
                return True
        spelled = ", ".join(format.hex(bits) for format, bits in zip(rules.arguments, case, strict=True))
        advice = (
            "please report this" if rules.real_output.in_catalogue else "the reference must be smooth and repeatable"
        )
        raise InternalError(f"the screen for {rules.output.name} was outside its bound at input {spelled}; {advice}")

    def _holds(self, y: Exact, radius: Fraction, claim: Sequence[float], shift: int, ceiling_exponent: int) -> bool:
        """Whether y is within a claim: two parts and a bound, each times 2^shift.

        Above the ceiling, and far under every subnormal, only the sign must match.
        """
        # All are put over one denominator, since Fractions would reduce each step.
        ratios = [each.as_integer_ratio() for each in (y, radius, *claim)]
        ratios[2:] = [(above << max(shift, 0), below << max(-shift, 0)) for above, below in ratios[2:]]
        one = math.lcm(*(below for _, below in ratios))
        value, reach, high, low, bound = (above * (one // below) for above, below in ratios)
        # A bound that says only "on this side" stops 2^-40 of itself short of the anchor.
        if abs(value - (centre := high + low)) + reach - bound << 39 <= bound:
            return True
        sizes, format = (abs(value), abs(centre)), self._rules.result
        is_beyond = min(sizes) >= one << ceiling_exponent or max(sizes) << 200 + format.precision - format.emin < one
        return is_beyond and (min(value, centre) > 0 or max(value, centre) < 0)
