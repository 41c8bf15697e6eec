"""exp, log and atan: their bounds, for any double-double."""

import math
from collections.abc import Callable
from fractions import Fraction
from itertools import product
from typing import Any

from flint import arb

from proofs.arithmetic import OPERATIONS, binary, opened, pair, series_at, taylor
from proofs.claims import claim, lemma, require_bound
from proofs.interpreter import (
    HALF,
    SLOP,
    Contracts,
    Range,
    Run,
    Traced,
    U,
    both_signs,
    divided,
    prove,
    trace,
    with_grain,
)
from proofs.polynomials import Number, Pair, require, require_close, require_same, unknown
from ulpcheck.kernels import ops
from ulpcheck.screens.double_double import primitives
from ulpcheck.screens.double_double.arithmetic import DoubleDouble

# What is proved here, and relied on by the formulas.
EXP, EXP_GROWTH, EXPM1 = 2.0**-94, 2.0**-103, 2.0**-92
LOG, LOG_ABSOLUTE, LOG1P, ANGLE = 2.0**-94, 2.0**-103, 2.0**-93, 2.0**-93
UNDERFLOW, ANGLE_UNDERFLOW = 2.0**-1060, 2.0**-560  # Absolute, beside the relative bounds.
ULPS = 6  # An argument's low part may be this many times 2^-53 of its high part, and so may exp's and a rest's.

_EXP_REST, _LAST_SHIFT = math.log(2) / 256 * HALF, 2310
_EXP = taylor(lambda n: Fraction(1, math.factorial(n)))
_EXPM1 = taylor(lambda n: Fraction(1, math.factorial(n + 1)))
_LOG = taylor(lambda n: Fraction((-1) ** n, n + 1))
_ATAN = taylor(lambda n: Fraction((-1) ** n, 2 * n + 1))
_TABLES = {
    "_exp_entry": lambda index: 2 ** (arb(index) / 256),
    "_log_entry": lambda index: -arb(256 / index).log() if index else arb(0),
    "_atan_entry": lambda index: (arb(index) / 128).atan(),
    "_sine_entry": lambda index: (arb(index) / 256).sin_pi(),
}


@lemma
def _table(entry: Callable[[int], Any], size: int) -> list[Pair]:
    """Each entry, as `look_up` finds it from any index that is the same modulo the size, is within 2^-106."""
    traced, entries = trace(lambda whole: primitives.look_up(entry, size, whole), 1, {}), []
    for index in range(size):
        found = Run()(traced, with_grain(unknown(2**30, kind="whole") * size + index, 0))
        truth = Number.of(_TABLES[entry.__name__](index))
        require_close(found.high + found.low, truth, abs(truth) * 2.0**-106, "a table's entry is right")
        require(found.low.most() <= found.high.most() * U, "a table's entry is normalised")
        entries.append((found.high, found.low))
    return entries


def _look_up(run: Run, entry: Callable[[int], Any], size: int, whole: Number) -> Pair:
    entries, index = _table(entry, size), divided(whole, size)[1]
    require(whole.most() < 2**30, "an index is in range")
    if index.constant() is not None:
        return entries[int(index.constant().fmpq())]
    known, value = run.recall(entry.__name__, index)
    require_same(index, known, "the index is the one that the proof expects")
    return pair(value.blurred(2.0**-106))


CONTRACTS = OPERATIONS | {(primitives, "look_up"): _look_up}


def _on_pair(function: Callable[..., Any], contracts: Contracts = CONTRACTS) -> Traced:
    return trace(lambda high, low: function(DoubleDouble(high, low)), 2, contracts)


def require_result(result: DoubleDouble, exact: Number, allowed: Number, most_ulps: int = 1) -> None:
    total, ulps = opened(result)
    require(ulps <= most_ulps, "a result's low part is small")
    require_bound(total, exact, allowed + UNDERFLOW)


def _exponential(run: Run, rest: Number, shifts: Range, index: int | None) -> tuple[Number, Number, Number]:
    """z = (256 shift + index) ln 2 / 256 + rest, the shift, and 2^(index / 256). With no index, any."""
    run.termwise, shift = True, unknown(*shifts, "whole")
    if index is None:
        index = unknown(0, 255, "whole")
        table = run.know("_exp_entry", index, unknown(1, _TABLES["_exp_entry"](255)))
    else:
        table = Number.of(_TABLES["_exp_entry"](index))
    steps = shift * 256 + index
    run.know("nearest", steps + rest * (256 / arb.const_log2()), steps)
    return steps * (arb.const_log2() / 256) + rest, shift, table


def _reduced_exponential(function: Callable[..., Any]) -> Traced:
    """For a z within the limit."""

    def unclamped(run: Run, value: Number, low: float, high: float) -> list[Number]:
        require((low, high) == (-primitives.EXP_LIMIT, primitives.EXP_LIMIT), "only z is clamped")
        return [value]

    return _on_pair(function, CONTRACTS | {(ops, "clamp"): unclamped})


@claim("beyond EXP_LIMIT, exp and expm1 give their value at the limit")
def exp_limit() -> None:
    limit, reduced = primitives.EXP_LIMIT, _on_pair(lambda z: primitives._exp_reduced(z)[1:], {})

    def case(run: Run, z: Number) -> None:
        found, at_limit = run(reduced, *pair(z, ULPS)), Run()(reduced, limit * z.sign(), 0)
        require_same(found[0].high + found[0].low, at_limit[0].high + at_limit[0].low, "the limit stands in")
        require_same(found[1], at_limit[1], "the limit stands in")

    require(2200 < limit / arb.const_log2() < _LAST_SHIFT, "the limit is beyond every format, and is covered")
    prove(case, *both_signs(limit * (1 + 2.0**-48), arb(2) ** 1025))


@claim("exp, plus 2^-103 |z|", EXP)
def exp() -> None:
    traced = _reduced_exponential(primitives.exp)

    def case(run: Run, rest: Number, shifts: Range, index: int | None = None) -> None:
        z, shift, table = _exponential(run, rest, shifts, index)
        exact = table * series_at(run, _EXP, rest)
        factor, found = run(traced, *pair(z, ULPS))
        require_same(found, shift, "the shift is right")
        require(exact.least() > 0.99 and exact.most() < 2, "the factor is from 0.99 to 2")
        require_result(factor, exact, exact * ((abs(z) if index is None else 0) * EXP_GROWTH + EXP), ULPS)

    for first in range(1, _LAST_SHIFT, 128):
        for shifts in (first, first + 127), (-first - 128, -first - 1):
            prove(case, (-_EXP_REST, _EXP_REST), shifts=shifts)
    for shift, index in product((-1, 0), range(256)):
        prove(case, (-_EXP_REST, _EXP_REST), shifts=(shift, shift), index=index)


@claim("expm1, for z > -100", EXPM1)
def expm1() -> None:
    traced = _reduced_exponential(primitives.expm1)

    def case(run: Run, rest: Number, shifts: Range, index: int | None = None) -> None:
        z, shift, table = _exponential(run, rest, shifts, index)
        one = binary(run, -shift)
        exact = table - one + table * rest * series_at(run, _EXPM1, rest)
        factor, found, found_one = run(traced, *pair(z, ULPS))
        require_same(found, shift, "the shift is right")
        require_same(found_one, one if shifts[0] <= 300 else Number.of(2.0**-300), "one is right, or negligible")
        require_result(factor, exact, abs(exact) * EXPM1)

    for shifts in (-150, -9), (-8, -3), (-2, -2), (1, 1), (2, 300), (301, _LAST_SHIFT):
        prove(case, (-_EXP_REST, _EXP_REST), shifts=shifts)
    for shift, index in product((-1, 0), range(256)):
        rests = [(-_EXP_REST, _EXP_REST)] if shift or index else both_signs(0, _EXP_REST)
        prove(case, *rests, shifts=(shift, shift), index=index)


def _logarithm(run: Run, offset: Number, index: int, exponents: Range) -> Pair:
    """x and its logarithm, where x = (index + offset) / 256 * 2^exponent, with a first factor from 3/4 to 3/2."""
    exponent, mantissa = unknown(*exponents, "whole"), (offset + index) / 256
    power = binary(run, exponent)
    run.outcome = index < 256 or (index == 256 and offset.sign() < 0)  # Whether the code halves split's mantissa.
    run.know("split", mantissa * power, (power / 2, exponent - 1) if run.outcome else (power, exponent))
    run.know("nearest", offset + index, index)
    rest = mantissa * (256 / index) - 1
    head = exponent * arb.const_log2() + _TABLES["_log_entry"](index)
    return mantissa * power, head + rest * series_at(run, _LOG, rest)


def _for_each_entry(case: Callable[..., Any], **fixed: Any) -> None:
    for index in range(192, 385):
        offsets = [(-HALF if index > 192 else -SLOP, HALF if index < 384 else SLOP)]
        prove(case, *(both_signs(0, HALF) if index == 256 else offsets), index=index, **fixed)


@claim("log, plus 2^-103 for a double-double beside 1", LOG)
def logarithm() -> None:
    """A double-double must be from 2^-1022 to 2^1022, since its low part is scaled by no more than that."""
    traced = _on_pair(primitives.log)

    def case(run: Run, offset: Number, index: int, exponents: Range, ulps: int) -> None:
        x, exact = _logarithm(run, offset, index, exponents)
        result = run(traced, *pair(x, ulps))
        require_result(result, exact, abs(exact) * LOG + LOG_ABSOLUTE * (ulps > 0 and exponents == (0, 0)))

    for exponents, ulps in ((0, 0), 0), ((0, 0), ULPS), ((-1022, -1), ULPS), ((1, 1022), ULPS):
        _for_each_entry(case, exponents=exponents, ulps=ulps)
    for exponents in (-1074, -1023), (1023, 1024):
        _for_each_entry(case, exponents=exponents, ulps=0)


@claim("log1p", LOG1P)
def logarithm_beside_one() -> None:
    # Adding 1 may cancel, or leave a low part far under an ULP, so that sum is mostly followed float by float.
    unabridged = type("Unabridged", (DoubleDouble,), {"__add__": DoubleDouble.__add__})
    plain, with_sums = _on_pair(primitives.log1p), trace(lambda *x: primitives.log1p(unabridged(*x)), 2, CONTRACTS)

    def case(run: Run, offset: Number, index: int, exponents: Range) -> None:
        x, exact = _logarithm(run, offset, index, exponents)
        result = run(plain if exponents[0] == 1 else with_sums, *pair(x - 1, ULPS * (exponents[0] < 1023)))
        require_result(result, exact, abs(exact) * LOG1P)

    for exponents in (-1022, -2), (-1, -1), (0, 0), (1, 1022), (1023, 1024):
        _for_each_entry(case, exponents=exponents)


@claim("angle", ANGLE)
def arctangent() -> None:
    traced = trace(lambda a, b, c, d: primitives.angle(DoubleDouble(a, b), DoubleDouble(c, d)), 4, CONTRACTS)

    def case(run: Run, offset: Number, index: int, steep: bool, sign: int) -> None:
        run.outcome, larger, ratio = steep, unknown(2.0**-500, 2.0**500), (offset + index) / 128
        run.know("nearest", offset + index, index)
        rest = offset / 128 * larger * run.inverse(larger * (1 + ratio * (index / 128)))
        arc = _TABLES["_atan_entry"](index) + rest * series_at(run, _ATAN, rest * rest)
        arc = arb.pi() / 2 - arc if steep else arc
        y, x = (larger, larger * ratio) if steep else (larger * ratio, larger)
        exact = arc if sign > 0 else arb.pi() - arc
        require_result(run(traced, *pair(y, ULPS), *pair(x * sign, ULPS)), exact, exact * ANGLE + ANGLE_UNDERFLOW)

    for index, steep, sign in product(range(129), (False, True), (1, -1)):
        least = -HALF if index else arb(2) ** -1600 * (steep and sign < 0)  # A negative x is not zero.
        prove(case, (least, HALF if index < 128 else SLOP), index=index, steep=steep, sign=sign)
