"""Turns the totals of the signed error into the figures that a result stores."""

import math
from collections.abc import Sequence
from decimal import Context, Decimal

from ulpcheck.judge.signed_error import MEASURES
from ulpcheck.records.result import ErrorFigures, Errors, SignedCase
from ulpcheck.tally.error_totals import FRACTION_BITS, ErrorTotals
from ulpcheck.tally.worst_cases import LARGEST

# Later digits would depend on the order of a kernel's additions, and so on the processor.
_SHOWN, _WORKING = Context(prec=6), Context(prec=20)


def _clamped(value: float, low: float, high: float) -> float:
    return min(max(value, low), high) + 0.0


def _listed(cases: Sequence[SignedCase]) -> list[SignedCase]:
    """The first, and then the largest of the other sign."""
    opposite = [case for case in cases if case.error and (case.error < 0) != (cases[0].error < 0)]
    return [cases[0], *sorted(opposite, key=lambda case: -abs(case.error))[:1]]


def _figures(totals: ErrorTotals, measure: str, scored: int, max_ulp: float | None) -> ErrorFigures:
    names = [f"{side} {measure}" for side in ("high", "low")]
    if max_ulp is None:
        return ErrorFigures()
    cases = sorted((totals.extremes[name].case for name in names), key=lambda case: -abs(case.error))
    if measure == "ulp":
        cases.insert(0, totals.extremes[LARGEST.name].case)
    # A case stands for all that rank alike, so another may exceed the largest by a step of the ranking.
    most = max_ulp if measure == "ulp" else abs(cases[0].error)
    errors = [math.copysign(most, cases[0].error) + 0.0, *(_clamped(case.error, -most, most) for case in cases[1:])]
    low, high = min(errors), max(errors)

    def mean_of(name: str) -> Decimal:
        return _WORKING.divide(
            Decimal(totals.sums.get(f"{name} {measure}", 0)), Decimal(max(scored, 1) << FRACTION_BITS)
        )

    mean, outward = (float(_SHOWN.plus(mean_of(name))) for name in ("sum", "outward"))
    return ErrorFigures(
        max=most,
        worst=_listed(cases),
        low=low,
        high=high,
        low_input=cases[errors.index(low)].input,
        high_input=cases[errors.index(high)].input,
        mean=_clamped(mean, low, high),
        outward=_clamped(outward, -most, most),
        rms=min(float(_SHOWN.sqrt(mean_of("squares"))), most),
    )


def errors_of(totals: ErrorTotals | None, scored: int, max_ulp: float | None) -> Errors | None:
    return None if totals is None else Errors(*(_figures(totals, measure, scored, max_ulp) for measure in MEASURES))


def _worst_figures(outputs: Sequence[ErrorFigures]) -> ErrorFigures:
    if not (scored := [each for each in outputs if each.worst]):
        return ErrorFigures()
    lowest, highest = min(scored, key=lambda each: each.low or 0.0), max(scored, key=lambda each: each.high or 0.0)
    most, mean, outward, rms = (
        max((getattr(each, name) for each in scored), key=abs) for name in ("max", "mean", "outward", "rms")
    )
    cases = sorted((case for each in scored for case in each.worst), key=lambda case: -abs(case.error))
    return ErrorFigures(
        most, _listed(cases), lowest.low, highest.high, lowest.low_input, highest.high_input, mean, outward, rms
    )


def worst_errors(outputs: Sequence[Errors | None], max_ulp: float | None) -> Errors | None:
    """Each figure from the output that is worst in it."""
    if None in outputs:
        return None
    worst = Errors(*(_worst_figures([getattr(each, measure) for each in outputs]) for measure in MEASURES))
    worst.ulp.max = max_ulp  # Of outputs that rank alike, that comes from the one with the lowest input.
    return worst
