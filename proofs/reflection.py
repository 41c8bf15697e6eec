"""The float32 formulas for the gamma family at negative x, given that each table is within its row's BOUND."""

import struct
from collections.abc import Callable
from itertools import product

from flint import arb, fmpz_poly

from proofs import circular
from proofs.circular import PROGRAM, SINE, estimate_of, require_estimate, sine
from proofs.claims import claim, require_bound
from proofs.interpreter import Run, U, below, both_signs, prove, trace, with_grain
from proofs.polynomials import Number, distance, horner, require, unknown, within
from ulpcheck.screens.float32 import evaluators, reflection

# The largest BOUND that a table may have: as a share of its value for tgamma, and otherwise absolutely.
LOOSEST_TABLE = 2.0**-10
_LOG, _LOG_RELATIVE = 2 * U, 1.5 * U


@claim("log of the sine, absolutely, plus 1.5 * 2^-53 of itself", _LOG)
def logarithm() -> None:
    traced = trace(reflection._log, 1, {})
    (root_half,) = struct.unpack("d", struct.pack("Q", reflection._ROOT_HALF_BITS))

    def case(run: Run, excess: Number, exponent: int) -> None:
        run.termwise, ratio = True, excess * run.inverse(excess + 2)
        require(ratio.most() < 0.25, "the series converges")
        series = [*(arb(2) / (2 * k + 1) for k in range(13)), within(1)]
        exact = ratio * horner(ratio * ratio, series) + exponent * arb.const_log2()
        require_bound(run(traced, (1 + excess) * 2.0**exponent), exact, Number.of(exact.least() * _LOG_RELATIVE + _LOG))

    for exponent in range(-24, 1):
        prove(case, (root_half - 1, -U), (0, below(2 * root_half) - 1), exponent=exponent)


def _log(run: Run, argument: Number) -> list[Number]:
    ideal, value = run.recall("log", argument)
    require(argument.ends()[0] > 2.0**-24 and ideal.sign() > 0, "log's argument is in range")
    # The true sine is at most 1, so the argument is under root 2.
    moved = -(1 - distance(argument, ideal)).log()
    require(moved < 0.25, "log's argument is near the sine")
    return [(value + within(moved)).blurred(_LOG_RELATIVE, termwise=True) + within(_LOG)]


_CONTRACTS = circular.CONTRACTS | {
    (reflection, "_log"): _log,
    (evaluators, "tabulated"): lambda run, *_: [run.recall("table", 0)[1]],
}


def _at_each_sine(name: str, check: Callable[..., None], **ranges: tuple[float, float]) -> None:
    """check(run, sin(pi x), a function that runs the formula on a table's value and bound), off the poles."""
    traced = estimate_of(name, _CONTRACTS)

    def case(run: Run, fraction: Number, parity: int, name: str) -> None:
        def estimate(table: Number, bound: Number) -> object:
            run.rows[evaluators.BOUND] = bound
            run.know("table", 0, table)
            return run(traced, with_grain(whole + fraction, -24))

        run.termwise, whole = True, unknown(-(2**22), 0, "whole") * 2 + parity
        run.know("nearest", whole + fraction, whole)
        check(
            run, sine(run, fraction) * (-1) ** parity, estimate, **{key: unknown(*each) for key, each in ranges.items()}
        )

    for parity in (0, -1):
        prove(case, *both_signs(2.0**-24, 0.5), parity=parity, name=name)


@claim("tgamma by reflection, plus its table's bound", reflection._SINE_ERROR + 2 * U)
def gamma() -> None:
    def check(run: Run, sine: Number, estimate: Callable[..., object], smooth: Number) -> None:
        bound = smooth * unknown(0, LOOSEST_TABLE)
        exact = (smooth + bound * unknown(1)) / sine
        require_estimate(estimate(smooth, bound), exact, abs(exact))

    _at_each_sine("tgamma", check, smooth=(2.0**-300, 4))


@claim("where tgamma has a stand-in, both are under 2^-172 and have one sign")
def vanished() -> None:
    # pi / gamma(1 - x) falls with x, and a float32 from 32 up that is not whole is 2^-18 from it.
    least = (arb(2) ** -18).sin_pi() * (1 - 2 * SINE)
    largest = max(arb.pi() * arb(1 - reflection._VANISHED).rgamma(), 2 * arb(reflection._STAND_IN))
    require(
        reflection._VANISHED <= -32 and reflection._STAND_IN > 0 and largest / least < 2.0**-172,
        "only the sign matters",
    )


@claim(
    "lgamma by reflection, absolutely, plus its table's bound and shares of its terms", reflection._SINE_ERROR + 2 * U
)
def log_gamma() -> None:
    def check(run: Run, sine: Number, estimate: Callable[..., object], value: Number) -> None:
        bound, logarithm = unknown(0, LOOSEST_TABLE), run.know("log", abs(sine), unknown(-17, 0))
        require_estimate(estimate(value + logarithm, bound), value + bound * unknown(1), abs(value) + bound)

    for value in both_signs(0, 2.0**30):
        _at_each_sine("lgamma", check, value=value)


@claim("polygamma by reflection, for each power of its cotangent, plus its table's bound", reflection._COTANGENT_ERROR)
def polygamma() -> None:
    """2 x + 1 is a whole number plus the fraction. With a fraction of 0 the tangent is exactly 0, or x is a pole."""

    def case(run: Run, fraction: Number, parity: int, sum_range: tuple[float, float], order: int) -> None:
        run.termwise, whole = True, unknown(-(2**23), 0, "whole") * 2 + parity
        run.know("nearest", whole + fraction, whole)
        tangent, value = unknown(2.0**-25, 2.0**25) * fraction.sign() * (-1) ** parity, unknown(*sum_range)
        run.know("tangent", fraction, (whole, tangent))
        run.rows[evaluators.BOUND] = bound = unknown(0, 2.0**40)
        run.know("table", 0, value - horner(tangent, [each * arb.pi() ** (order + 1) for each in derivative.coeffs()]))
        found = run(traced, with_grain((whole + fraction - 1) / 2, -24))
        require_estimate(found, value + bound * unknown(1), abs(value) + bound)

    derivative = fmpz_poly([0, 1])  # Of the tangent, in the tangent.
    for order in range(reflection.HIGHEST_ORDER + 1):
        formula = reflection.ReflectedPolygamma(order)
        traced = trace(lambda x, formula=formula: formula.estimate(PROGRAM, [x]), 1, _CONTRACTS)
        for parity, sum_range in product((0, -1), both_signs(0, 2.0**400)):
            prove(case, *both_signs(2.0**-23, 0.5), parity=parity, sum_range=sum_range, order=order)
        derivative = derivative.derivative() * fmpz_poly([1, 0, 1])
