"""The float64 formulas for roots and the reciprocal. Most bound their error by a share of their own low part."""

from itertools import pairwise, product

from flint import arb

from proofs.arithmetic import EXACT, OPERATIONS, floating, product_to_half_ulp
from proofs.claims import claim
from proofs.enclosures import require_encloses, with_each_error
from proofs.interpreter import ONE, Range, Run, U, below, both_signs, prove, trace
from proofs.polynomials import Number, distance, horner, require, unknown
from ulpcheck.screens.double_double import arithmetic, enclose
from ulpcheck.screens.double_double.elementary import FORMULAS

# The relative error of cbrt's first guess, and of each of Newton's steps.
_NEWTON = 0.04, 2.0**-8.5, 2.0**-16.5, 2.0**-32, 1.01 * U


def _power(run: Run, root: Number, degree: int, spare: int) -> tuple[Number, Number]:
    """The float (root * 2^shift)^degree, whose exponent is `spare` modulo the degree, and the shift."""
    shift = unknown(-1074 // degree, 1023 // degree, "whole")
    return floating(run, horner(root, [0] * degree + [2.0**-spare]), shift * degree + spare), shift


@claim("sqrt and recip, as a share of the low part", enclose.RESIDUAL_ERROR)
def square_root() -> None:
    sqrt, recip = (trace(FORMULAS[name], 1, EXACT) for name in ("sqrt", "recip"))

    def root_case(run: Run, root: Number, spare: int) -> None:
        x, shift = _power(run, run.know("root", root * root, root), 2, spare)
        require_encloses(run(sqrt, x), root, shift)

    def reciprocal_case(run: Run, mantissa: Number) -> None:
        exponent = unknown(-1074, 1023, "whole")
        require_encloses(run(recip, floating(run, mantissa, exponent)), ONE / mantissa, -exponent)

    for spare in (0, 1):
        with_each_error(root_case, (1, 2), spare=spare)
    with_each_error(reciprocal_case, *both_signs(1, below(2)))


@claim("rsqrt", 2.0**-100)
def reciprocal_root() -> None:
    traced = trace(FORMULAS["rsqrt"], 1, OPERATIONS)

    def case(run: Run, root: Number, spare: int) -> None:
        x, shift = _power(run, run.know("root", root * root, root), 2, spare)
        require_encloses(run(traced, x), ONE / root, -shift)

    prove(case, (1, 1), (1 + arb(U) / 2, 1.42), spare=0)
    prove(case, (1.41, 2), spare=1)


@claim("cbrt, as a share of the low part", enclose.RESIDUAL_ERROR)
def cube_root() -> None:
    """Each iterate is in turn replaced by any float that is as near the root as the step before showed."""
    traced = trace(FORMULAS["cbrt"], 1, EXACT | {(arithmetic, "exact_product"): product_to_half_ulp})
    iterates = [traced[0].anchor.args[0]]
    for _ in _NEWTON[1:]:
        iterates.insert(0, iterates[0].args[0])

    def guess(run: Run, root: Number) -> None:
        found = run((iterates[0], []), _power(run, root, 3, 1)[0])
        require(distance(found, root) <= _NEWTON[0], "the first guess is near")

    def step(run: Run, root: Number, place: int) -> None:
        run.named, error = True, unknown(_NEWTON[place])
        run.values[iterates[place].id] = start = root * (1 + error)
        # 1 / (1 + e)^2, with Lagrange's remainder.
        inverse = horner(error, [1, -2, 3 / (1 + error.hull()) ** 4]) / (3 * root * root)
        run.know("inverse", 3 * start * start, inverse)
        found = run((iterates[place + 1], []), _power(run, root, 3, 1)[0])
        require(distance(found, root) <= _NEWTON[place + 1], "a step converges")

    def last(run: Run, gap: Number, starts: Range, spare: int, sign: int) -> None:
        run.termwise = True
        run.values[iterates[-1].id] = start = unknown(*starts)
        x, shift = _power(run, start + gap, 3, spare)
        run.know("inverse", 3 * start * start, ONE / (3 * start * start))
        require_encloses(run(traced, x * sign), (start + gap) * sign, shift)

    prove(guess, (1, 2))
    for place in range(len(_NEWTON) - 1):
        prove(step, (1, 2), place=place)
    # The last iterate, in ranges where it and its square each keep to one binade as far as they can.
    ranges = [(1 - U, 1 - U), (1, 1.26)], [(1.25, 1.41), (1.41, 1.42), (1.42, 1.6)], [(1.58, below(2)), (2, 2)]
    for (spare, each), sign in product(enumerate(ranges), (1, -1)):
        for starts in each:
            gaps = [
                gap
                for edges in pairwise((0, 2.0**-110, 2.0**-100, _NEWTON[-1] * 1.001 * starts[1]))
                for gap in both_signs(*edges)
            ]
            prove(last, *gaps, starts=starts, spare=spare, sign=sign)
