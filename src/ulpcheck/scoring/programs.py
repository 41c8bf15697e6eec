"""Assembles the scoring programs. The CPU and the GPU run the same ones.

Their arrays: `x0`, `x1` and so on hold the arguments, `r0` the output's results, and `previous x` and `previous r` each
lane's predecessor. If `detail` is set, every lane is scored from its enclosure, and its `error_code` and `flags` are
stored. If it is `WITH_ERRORS`, so are its signed errors, and if `WITH_CLAIMS`, what the screen said, for the audit.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial, reduce
from operator import or_
from typing import cast

from ulpcheck.functions.output import ExactOutput
from ulpcheck.judge.outcome import (
    FATAL,
    NON_MONOTONIC,
    OUT_OF_RANGE,
    OUTSIDE,
    OVER_LIMIT,
    UNDECIDED,
    UNSCORED,
    WRONG_CLASS,
    ZERO_SIGN,
)
from ulpcheck.judge.rules import Rules
from ulpcheck.judge.signed_error import MEASURES
from ulpcheck.kernels import ops
from ulpcheck.kernels.graph import Value, boolean, f64, u32, unsigned
from ulpcheck.kernels.program import Program, trace
from ulpcheck.kernels.values import value_of
from ulpcheck.numbers.formats import F64, FloatFormat, Format
from ulpcheck.scoring import fast_f64, range_and_order, trivial_results
from ulpcheck.scoring.fast_f32 import count_plain_lanes
from ulpcheck.scoring.from_enclosure import score_from_enclosure
from ulpcheck.scoring.from_estimate import score_from_estimate
from ulpcheck.scoring.lane_case import DUE_SPECIAL, LaneCase, Score, flag
from ulpcheck.scoring.lanes import WITH_CLAIMS, WITH_ERRORS
from ulpcheck.scoring.signed_errors import STORED, add_errors, estimated_errors, load_errors, store_errors
from ulpcheck.scoring.summary import declare_totals, locate, summarise
from ulpcheck.screens.double_double.enclose import signed
from ulpcheck.screens.evaluator import Enclosure, Estimate, Evaluator
from ulpcheck.screens.special_values import looseness

# Where an enclosure is stored, and then an estimate and its bound. The audit wants no errors, so their arrays serve.
CLAIMS = STORED[:6]


def _bits(program: Program, name: str, format: Format) -> Value:
    return program.load(name, unsigned(format.storage_bits))


def _value(program: Program, name: str, format: Format) -> Value:
    return value_of(_bits(program, name, format), format)


def arguments_of(program: Program, formats: Sequence[Format]) -> list[Value]:
    return [f64(_value(program, f"x{position}", format)) for position, format in enumerate(formats)]


def _apply_promise(rules: Rules, arguments: Sequence[Value], flags: Value) -> Value:
    promised = boolean(rules.is_promised_at(arguments))
    if not rules.requires_specials:
        promised &= flags & DUE_SPECIAL == 0
        flags = ops.where(flags & ZERO_SIGN != 0, flags & ~FATAL, flags)
    if rules.domain or not rules.requires_specials:
        flags = ops.where(promised | (flags == UNDECIDED), flags, flags & ~(OVER_LIMIT | FATAL) | OUTSIDE)
    return flags & ~DUE_SPECIAL


def is_signalled_nan(lane: LaneCase) -> Value:
    """After a signalling NaN, a NaN is right even where a quiet one would give a number, as in pow(1, NaN)."""
    output = lane.rules.real_output
    if len(lane.arguments) == 1 and math.isnan(output.at_nan):
        return boolean(False)
    if len(lane.arguments) == 1 and output.latitude and any(low != low for low, _ in output.latitude(math.nan)):
        return ops.is_nan(lane.arguments[0]) & lane.is_acceptable_nan()  # It is so after a quiet one too.
    signalled = boolean(False)
    for position, (format, value) in enumerate(zip(lane.rules.arguments, lane.arguments, strict=True)):
        if isinstance(format, FloatFormat):
            bits = _bits(lane.program, f"x{position}", format)
            signalled |= ops.is_nan(value) & (bits & format.quiet_bit != format.quiet_bit)
    return signalled & lane.is_acceptable_nan()


def _is_scored(flags: Value) -> Value:
    return flags & (UNSCORED | UNDECIDED) == 0


def _range_and_order_flags(lane: LaneCase, counts: bool) -> Value:
    """The flags for being out of range or out of order."""
    program, rules = lane.program, lane.rules
    if rules.folds_sign:
        return u32(0)
    suspect = outside = range_and_order.out_of_range(lane)
    if monotonic := bool(rules.real_output.stretches):
        x, previous = _value(program, "x0", rules.arguments[0]), _value(program, "previous r", rules.result)
        suspect |= range_and_order.may_be_non_monotonic(lane, x, previous)

    def examine() -> list[Value]:
        found = {OUT_OF_RANGE: outside}
        if monotonic:
            previous_x = _value(program, "previous x", rules.arguments[0])
            found[NON_MONOTONIC] = range_and_order.non_monotonic(lane, x, previous_x, previous)
        for bit, lanes in found.items() if counts else ():
            ops.when(lanes, partial(locate, program, bit, lanes & program.active))
        return [reduce(or_, (flag(lanes, bit) for bit, lanes in found.items()))]

    return ops.when(suspect, examine, [u32(0)], rare=True)[0]


def store_score(program: Program, detail: Value, compute: Callable[[], Score]) -> None:
    def store() -> list[Value]:
        score = compute()
        program.store("error_code", score.error_code)
        program.store("flags", score.flags)
        return []

    ops.when(detail, store, rare=True)


def lane_case(program: Program, rules: Rules, results: str = "r0") -> LaneCase:
    return LaneCase(
        program,
        rules,
        arguments_of(program, rules.arguments),
        _bits(program, results, rules.result),
        _value(program, results, rules.result),
    )


def _folded(rules: Rules, estimate: Estimate) -> Estimate:
    """Of the value that the result should round: for the convention negative=magnitude, the function's size."""
    if not rules.folds_sign or estimate.value is None:
        return estimate
    unnudged = estimate.unnudged and (abs(estimate.unnudged[0]), estimate.unnudged[1])
    return replace(estimate, value=abs(estimate.value), unnudged=unnudged)


def store_each(program: Program, names: Sequence[str], values: Sequence[Value | None]) -> list[Value]:
    """None stands for 0."""
    for name, value in zip(names, values, strict=True):
        program.store(name, f64(0.0) if value is None else value)
    return []


def _store_claims(program: Program, names: Sequence[str], values: Sequence[Value | None]) -> None:
    ops.when(program.scalar("detail", u32) == WITH_CLAIMS, partial(store_each, program, names, values), rare=True)


def _score_in_full(
    program: Program, rules: Rules, evaluator: Evaluator, detail: Value, lanes: Value, known: Enclosure | None = None
) -> list[Value]:
    def by_last_tier(own: Value) -> Score:
        lane = lane_case(program, rules)
        enclosure = known or evaluator.estimate(program, lane.arguments).enclosure()
        if enclosure is None:
            return Score(u32(0), u32(UNDECIDED))
        _store_claims(program, CLAIMS[:4], enclosure)
        if rules.real_output.special_values:  # Where either sign is right, the result's own is due.
            opposed = either_sign & (ops.sign_set(enclosure.anchor) ^ ops.sign_set(lane.returned))
            enclosure = signed(enclosure, ops.where(opposed, f64(-1.0), 1.0))
        score, errors = score_from_enclosure(lane, enclosure)
        ops.when(program.scalar("detail", u32) == WITH_ERRORS, partial(store_errors, program, errors), rare=True)
        add_errors(program, errors.only(own & _is_scored(score.flags)), unbounded=MEASURES)
        return score

    lane = lane_case(program, rules)
    estimate = _folded(rules, claimed := evaluator.estimate(program, lane.arguments))
    is_open, either_sign = looseness(rules.real_output, lane.arguments)
    signalled = is_signalled_nan(lane) | is_open
    measured = lanes & program.active & ~signalled
    if (y := estimate.value) is None or rules.result == F64:
        error_code, flags = by_last_tier(measured)
    else:
        _store_claims(program, CLAIMS[4:], (claimed.value, claimed.whole_bound))
        score, unsure = score_from_estimate(lane, estimate, y)
        unsure = ((unsure | either_sign) & lanes) | detail
        sure = measured & ~unsure & _is_scored(score.flags)
        ops.when(
            sure,
            lambda: add_errors(program, estimated_errors(lane, estimate, y, sure, faultless=score.error_code == 0)),
        )
        error_code, flags = ops.when(unsure, lambda: by_last_tier(measured & unsure), score, rare=True, afresh=True)
    flags = ops.where(signalled, UNSCORED | DUE_SPECIAL, flags)
    score = Score(error_code, _apply_promise(rules, lane.arguments, flags))
    store_score(
        program, detail, lambda: Score(score.error_code, score.flags | _range_and_order_flags(lane, counts=False))
    )
    return summarise(program, score, lanes & program.active)


def _score_real(program: Program, rules: Rules, evaluator: Evaluator, detail: Value) -> None:
    """Each tier counts what it can, and the next one runs only for a vector with lanes left."""

    def fast_tier(lanes: Value) -> list[Value]:
        lane = lane_case(program, rules)
        estimate = _folded(rules, evaluator.estimate(program, lane.arguments))
        rest = lanes & count_plain_lanes(lane, estimate, cast(Value, estimate.value), ~lanes | detail | ~program.active)
        ops.when(rest, partial(_score_in_full, program, rules, evaluator, detail, rest), rare=True, afresh=True)
        return []

    lane = lane_case(program, rules)
    _range_and_order_flags(lane, counts=True)
    estimate = evaluator.estimate(program, lane.arguments)
    is_exact = (
        trivial_results.applies(rules) and set(rules.float_formats) == {rules.result} and not rules.function.converts
    )
    if rules.result == F64 and rules.rounding == "nearest" and (enclosure := estimate.enclosure()):
        rest = fast_f64.count_plain_lanes(lane, enclosure, detail | ~program.active)
        ops.when(rest, partial(_score_in_full, program, rules, evaluator, detail, rest, enclosure))
    elif estimate.value is not None and estimate.bound is None and is_exact:
        rest = trivial_results.count_exact_results(lane, estimate.value, detail | ~program.active)
        ops.when(rest, partial(_score_in_full, program, rules, evaluator, detail, rest), afresh=True)
    elif estimate.value is None or rules.result == F64 or rules.rounding != "nearest":
        _score_in_full(program, rules, evaluator, detail, boolean(True))
    elif estimate.trivial_result and trivial_results.applies(rules):
        x = _value(program, "x0", rules.arguments[0])
        rest = trivial_results.count_trivial_results(lane, estimate.trivial_result, x, detail | ~program.active)
        ops.when(rest, partial(fast_tier, rest), afresh=True)
    else:
        fast_tier(boolean(True))


def _other_zero(bits: Value, format: Format) -> Value:
    """Changes the sign of a floating-point zero, and leaves all else."""
    if not isinstance(format, FloatFormat) or not format.has_negative_zero:
        return bits
    return ops.where(bits & format.magnitude_mask == 0, bits ^ format.sign_bit, bits)


def _score_exact(program: Program, rules: Rules, output: ExactOutput, detail: Value) -> None:
    def holds(change: Callable[[Value], Value] = lambda result: result) -> Value:
        patterns = (_bits(program, f"x{place}", format) for place, format in enumerate(rules.arguments))
        result = _bits(program, "r0", rules.result_format)
        right = output.holds(rules.signature, change(result), *patterns)
        return right & rules.result.is_padded(result) if rules.result_format.padding else right

    def score_in_full() -> list[Value]:
        arguments = arguments_of(program, rules.arguments)
        right = holds() | rules.is_unspecified(arguments)
        if rules.result_format.padding:
            right &= rules.result.is_padded(_bits(program, "r0", rules.result))
        if not rules.requires_specials:
            right |= holds(partial(_other_zero, format=rules.result_format))
        flags = _apply_promise(rules, arguments, flag(~right, WRONG_CLASS | FATAL))
        store_score(program, detail, lambda: Score(u32(0), flags | UNSCORED))
        return summarise(program, Score(u32(0), flags), program.active)

    # A right result needs no more, unless the specification promises nothing for it, which is counted too.
    outside = ~boolean(rules.is_promised_at(arguments_of(program, rules.arguments)))
    program.count("unscored", program.active)
    ops.when(~holds() | outside | detail, score_in_full, rare=True, afresh=True)


def scoring_program(rules: Rules, evaluator: Evaluator, row_width: int) -> Program:
    def body(program: Program) -> None:
        declare_totals(program)
        output, detail = rules.output, program.scalar("detail", u32) != 0
        if isinstance(output, ExactOutput):
            _score_exact(program, rules, output, detail)
        else:
            _score_real(program, rules, evaluator, detail)

    return trace(body, row_width)


def order_program(rules: Rules) -> Program:
    """Only locates the results that are out of range or out of order, for which no screen is needed."""

    def body(program: Program) -> None:
        declare_totals(program)
        _range_and_order_flags(lane_case(program, rules), counts=True)

    return trace(body)


def summary_program() -> Program:
    """Summarises stored scores again, once the judge has settled some."""

    def body(program: Program) -> None:
        declare_totals(program)
        score = Score(program.load("error_code", u32), program.load("flags", u32))
        summarise(program, score, program.active)
        add_errors(program, load_errors(program).only(program.active & _is_scored(score.flags)), unbounded=MEASURES)

    return trace(body)
