"""The float32 evaluators that raise 2 to a table's value. What the table itself errs by adds to their BOUND."""

import math
from itertools import product
from typing import Any

from flint import arb

from proofs.arithmetic import EXACT, binary
from proofs.claims import claim, require_bound
from proofs.enclosures import require_encloses
from proofs.interpreter import ONE, PROGRAM, Run, Traced, U, both_signs, prove, trace
from proofs.polynomials import Number, horner, require, require_same, unknown, within
from ulpcheck.screens.float32 import evaluators
from ulpcheck.screens.float32.evaluators import BOUND, CONSTANT, DENOMINATOR, NUMERATOR, SIDE

_EXP2 = 2.0**-46
_STEP = 2.0**-44  # The least distance between ranking steps, as a share of a float32: 2^-20 ULP.


@claim("split_exp2", _EXP2)
def power_series() -> None:
    traced = trace(evaluators.split_exp2, 1, {})

    def case(run: Run, fraction: Number) -> None:
        run.termwise, whole = True, unknown(2**20, kind="whole")
        run.know("nearest", whole + fraction, whole)
        *terms, last = (arb.const_log2() ** n / math.factorial(n) for n in range(18))
        exact = horner(fraction, [*terms, within(2 * last)])
        factor, shift = run(traced, whole + fraction)
        require_same(shift, whole, "the shift is right")
        require_bound(factor, exact, exact * _EXP2)

    prove(case, *both_signs(0, 0.5))


def _refined(evaluator: Any) -> Traced:
    def split_exp2(run: Run, logarithm: Number) -> tuple[Number, Number]:
        ideal, (factor, shift) = run.recall("exp2", logarithm)
        require_same(logarithm, ideal, "the table's value is the logarithm")
        return factor.blurred(_EXP2), shift

    table = {(evaluators, "tabulated"): lambda run, *_: [run.recall("exp2", 0)[0]]}
    contracts = EXACT | table | {(evaluators, "split_exp2"): split_exp2}
    return trace(lambda x: evaluator.estimate(PROGRAM, [x]).refine(), 1, contracts)


def _power(run: Run, least: int, most: int) -> tuple[Number, Number]:
    return run.know("exp2", unknown(least, most), (unknown(0.7, 1.42), unknown(least, most, "whole")))


@claim("Overflowing", evaluators.EXP2_ERROR)
def overflowing() -> None:
    traced = _refined(evaluators.Overflowing())
    for side in (1, -1):
        run = Run()
        factor, shift = _power(run, 0, 2**20)
        run.rows = {SIDE: side, BOUND: evaluators.EXP2_ERROR}
        require_encloses(run(traced, unknown(2.0**128)), factor * side, shift)
        require(not run.choices, "there is one path")


@claim("Anchored, as a share of its residual", evaluators.EXP2_ERROR)
def anchored() -> None:
    """For a numerator of 29 bits or fewer, an anchor of 0 or from 2^-172 up, and a logarithm from -801 to 0."""
    traced = _refined(evaluators.Anchored())

    def case(run: Run, error: Number, side: int, sign: int, constant: int | None) -> None:
        factor, shift = _power(run, -801, 0)
        anchor, run.termwise = unknown(2.0**-172 * sign, 2.0**130 * sign), True
        if constant is None:
            numerator, denominator = unknown(2.0**-400, 2.0**400), unknown(1, 2**12)
            x, run.short_products, run.errors = anchor * denominator / numerator, True, [error]
        else:
            x, numerator, denominator, anchor = unknown(2.0**128), 0, 1, anchor * constant
        run.rows = {SIDE: side, BOUND: evaluators.EXP2_ERROR, CONSTANT: anchor}
        run.rows |= {NUMERATOR: numerator, DENOMINATOR: denominator}
        size = abs(anchor) if anchor.terms else ONE
        require_encloses(run(traced, x), anchor + size * factor * binary(run, shift) * side)

    for side, sign in product((1, 0, -1), (1, -1)):
        # A remainder that is not zero is at least 2^-53 of the quotient's ULP.
        prove(case, (0, 0), *both_signs(2.0**-110, U), side=side, sign=sign, constant=None)
        for constant in (0, 1):
            prove(case, side=side, sign=sign, constant=constant)


@claim("no ranking step lies between an anchor and its nudged estimate")
def nudge() -> None:
    # The anchor, its nudge and the product each round once.
    gap = arb(evaluators.NUDGE) * (1 - evaluators.NUDGE_SHARE)
    require(3.01 * U < gap < _STEP / evaluators.NUDGEABLE_DENOMINATOR - 3.01 * U, "the gap is open, and holds no step")
