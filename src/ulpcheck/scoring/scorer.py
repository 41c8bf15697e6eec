"""Scores batches: the kernels first, then Arb and the judge for what they leave."""

import math
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ulpcheck.inputs.batch import Batch, Listed, even_cuts
from ulpcheck.inputs.regions import Regions
from ulpcheck.judge.cases import case_of
from ulpcheck.judge.judgement import Judgement, excuses, judge
from ulpcheck.judge.outcome import FLUSHED, INCORRECT, OUTSIDE, RANGE_OR_ORDER, UNDECIDED, UNSCORED, error_code_of
from ulpcheck.judge.rules import Rules
from ulpcheck.judge.signed_error import SignedError, signed_error
from ulpcheck.kernels.cpu.kernel import Kernel, kernel_of
from ulpcheck.numbers.arrays import Bits, Columns, bits_dtype, picked, values_of
from ulpcheck.numbers.formats import FloatFormat, Format
from ulpcheck.numbers.signature import Patterns
from ulpcheck.records.result import Case
from ulpcheck.scoring.from_balls import Given, enclosures
from ulpcheck.scoring.lanes import NO_DETAIL, WITH_CLAIMS, WITH_ERRORS, Evaluated, Indices, Lanes, Layout, Summary
from ulpcheck.scoring.programs import CLAIMS, order_program, scoring_program, summary_program
from ulpcheck.scoring.signed_errors import STORED
from ulpcheck.scoring.summary import COLUMN
from ulpcheck.screens.choose import screen_for
from ulpcheck.screens.evaluator import BALL_REGISTERS, NO_ENCLOSURE, Evaluator, Screen, SingleEvaluator, registers_for

_REMEMBERED = 1 << 17
_CALLS_BEFORE_FORECAST, _LARGEST_LOT = 48, 1 << 12
_WORTH_A_KERNEL = 256  # Undecided lanes.
_MANY_INPUTS = 1 << 21
_JUDGED_TO = 2.0**-39  # Of a signed error.
Scores = tuple[NDArray[np.uint32], NDArray[np.uint32]]  # Error codes and flags.


def _is_subnormal(bits: Bits, format: Format) -> NDArray[np.bool_]:
    if not isinstance(format, FloatFormat) or not format.has_zero:
        return np.zeros(len(bits), bool)
    magnitude = bits & format.magnitude_mask
    subnormal: NDArray[np.bool_] = (magnitude > 0) & (magnitude < 1 << format.mantissa_bits)
    return subnormal


@dataclass(frozen=True)
class Detail:
    """The final score of every lane of some segments, the judge's verdicts included."""

    lanes: Lanes
    layout: Layout
    error_code: NDArray[np.uint32]
    flags: NDArray[np.uint32]
    errors: NDArray[np.float64]  # A line for each of `STORED`, or none if they were not asked for. See `flags` first.
    judged: int = 0

    def arrays(self) -> dict[str, NDArray[Any]]:
        return dict(zip(STORED, self.errors, strict=False)) | {"error_code": self.error_code, "flags": self.flags}


class Scorer:
    def __init__(
        self,
        rules: Rules,
        scratch: Path | None = None,
        forecast: Callable[[Lanes, float], None] | None = None,
        sampling: bool = False,
        screen: Screen | None = None,
        drafts: bool = True,
        inputs: int = 0,
    ) -> None:
        """`forecast` is told the lanes that the judge is about to settle and its seconds for each. It may raise.

        With `drafts` its kernels begin as drafts, which a long run would only optimise later. `inputs` is how many it
        can expect to score.
        """
        self.rules, self.screen = rules, screen or screen_for(rules, scratch, sampling)
        self.place = rules.place  # That of its tally.
        self.regions, self.scratch = Regions(rules.arguments), scratch
        self.others: Sequence[Scorer] = ()  # Those of the function's other outputs, if `rules.flushes_jointly`.
        self.caveats = self.screen.caveats  # Of all that it has scored. The judge's join the screen's.
        self._drafts, self._inputs = drafts, inputs
        self._judge_seconds = 0.0
        self._forecast = forecast
        self._kernels: dict[Evaluator, Kernel] = {}
        self._judgements: dict[tuple[Patterns, int], Judgement] = {}

    def judge(self, arguments: Patterns, result: int) -> Judgement:
        if (arguments, result) not in self._judgements:
            if len(self._judgements) >= _REMEMBERED:
                self._judgements.clear()
            started = time.process_time()
            self._judgements[arguments, result] = judgement = self._judged(arguments, result)
            self.caveats.update(filter(None, [judgement.caveat]))
            self._judge_seconds += time.process_time() - started
        return self._judgements[arguments, result]

    def _judged(self, arguments: Patterns, result: int) -> Judgement:
        return judge(self.rules, arguments, result)

    def lanes_of(self, arguments: Columns, results: Columns) -> Lanes:
        """Its own lanes, from the results of every output."""
        return Lanes.unordered(arguments, results[self.place], results)

    def take_judge_seconds(self) -> float:
        """The time in the judge since this was last asked."""
        seconds, self._judge_seconds = self._judge_seconds, 0.0
        return seconds

    def signed_error(self, arguments: Patterns, result: int) -> SignedError:
        return signed_error(self.rules.result, result, self.judge(arguments, result))

    def sign_of_error(self, case: Case) -> float:
        arguments, result = self.rules.signature.read(case.input), self.rules.result.from_hex(case.output)
        return math.copysign(1.0, self.signed_error(arguments, result).ulp)

    def case(self, arguments: Patterns, result: int) -> Case:
        return case_of(self.rules, arguments, result, self.judge(arguments, result))

    def _is_drafted(self, registers: float) -> bool:
        """A kernel of balls is as narrow as its draft, which saves only half the compiling and runs half as fast."""
        is_busy = isinstance(self.screen, SingleEvaluator) and self._inputs >= _MANY_INPUTS
        return self._drafts and not (is_busy and registers <= BALL_REGISTERS)

    def _kernel(self, evaluator: Evaluator, layout: Layout) -> Kernel:
        if evaluator not in self._kernels:
            row_width, registers = layout.partition.rows.shape[1], registers_for(evaluator, 2)
            self._kernels[evaluator] = kernel_of(
                scoring_program,
                self.rules,
                evaluator,
                row_width,
                registers=registers,
                draft=self._is_drafted(registers),
            )
        return self._kernels[evaluator]

    @cached_property
    def _summary_kernel(self) -> Kernel:
        return kernel_of(summary_program, registers=1, draft=self._drafts)

    @cached_property
    def _order_kernel(self) -> Kernel:
        return kernel_of(order_program, self.rules)

    def layout(self, batch: Batch, segment_size: int, *further_cuts: Indices) -> Layout:
        cuts = [even_cuts(batch, segment_size), self.regions.cuts(batch), *further_cuts]
        return Layout.of(self.screen.partition(batch), len(batch), cuts)

    def screen_batch(self, evaluated: Evaluated, layout: Layout) -> Summary:
        """The kernels' summary, in which undecided lanes are only counted as such."""
        summary = np.empty((len(layout.segments), len(COLUMN)))
        for evaluator, chosen in layout.by_evaluator():
            own = evaluated.summarise(self._kernel(evaluator, layout), layout.segments[chosen], layout.partition.rows)
            if len(own) == len(summary):
                return own
            summary[chosen] = own
        return summary

    def screen_order(self, evaluated: Evaluated, layout: Layout) -> Summary:
        """A far cheaper summary, of nothing but the results that are out of range or out of order."""
        return evaluated.summarise(self._order_kernel, layout.segments, layout.partition.rows)

    def detail(self, evaluated: Evaluated, layout: Layout, chosen: Indices, with_errors: bool = False) -> Detail:
        packed, origins = layout.packed(chosen)
        detail = self._as_given(evaluated.take(origins), packed, with_errors)
        self._excuse(detail)
        return detail

    def _excuse(self, detail: Detail) -> None:
        if self.rules.flush:
            self._excuse_flushed_arguments(detail)

    def summarise(self, detail: Detail) -> Summary:
        """The detail must have its errors."""
        summary = np.empty((len(detail.layout.segments), len(COLUMN)))
        self._summary_kernel.run(detail.layout.segments, detail.arrays() | {"summary": summary})
        return summary

    def detail_in_order(
        self, lanes: Lanes, as_given: bool = False, with_errors: bool = False
    ) -> tuple[Detail, NDArray[np.intp]]:
        """For lanes in any order: their detail, and where each lane of it came from. See `score` for `as_given`."""
        order = self.regions.ordered(lanes.arguments)
        lanes = lanes.take(order)
        detail = self._as_given(lanes, self.layout(Listed(lanes.arguments), lanes.segment_size), with_errors)
        if not as_given:
            self._excuse(detail)
        return detail, order

    def score(self, arguments: Columns, results: Bits, as_given: bool = False, all_results: Columns = ()) -> Scores:
        """The error code and flags of each result, for inputs in any order. `as_given` excuses no flushed argument."""
        detail, order = self.detail_in_order(Lanes.unordered(arguments, results, all_results), as_given)
        error_code, flags = np.empty_like(detail.error_code), np.empty_like(detail.flags)
        error_code[order], flags[order] = detail.error_code, detail.flags
        return error_code, flags

    def _run(self, lanes: Lanes, layout: Layout, detail: int, stored: Mapping[str, Any]) -> None:
        arrays = {**NO_DETAIL, **lanes.arrays(), **stored, "rows": layout.partition.rows}
        arrays |= {"detail": np.array([detail], np.uint32), "summary": np.empty((len(layout.segments), len(COLUMN)))}
        for evaluator, chosen in layout.by_evaluator():
            self._kernel(evaluator, layout).run(layout.segments[chosen], arrays)

    def _by_last_tier(self, lanes: Lanes, layout: Layout, with_errors: bool) -> Detail:
        error_code, flags = np.empty((2, len(lanes)), np.uint32)
        detail = Detail(lanes, layout, error_code, flags, np.zeros((len(STORED) * with_errors, len(lanes))))
        self._run(lanes, layout, WITH_ERRORS if with_errors else 1, detail.arrays())
        return detail

    def claims(self, arguments: Columns, layout: Layout) -> NDArray[np.float64]:
        """What the screen told the kernel of each input, in the order of `CLAIMS`. An infinite bound says nothing."""
        count = len(arguments[0])
        said, unread = np.array([*NO_ENCLOSURE, 0.0, math.inf])[:, None].repeat(count, 1), np.empty(count, np.uint32)
        lanes = Lanes.unordered(arguments, np.zeros(count, bits_dtype(self.rules.result)))
        stored = dict(zip(CLAIMS, said, strict=True)) | {"error_code": unread, "flags": unread}
        self._run(lanes, layout, WITH_CLAIMS, stored)
        return said.T

    def balls(self, lanes: Lanes) -> dict[str, NDArray[np.float64]]:
        """Arb's enclosures, as the arrays that its kernel reads."""
        cases = zip(*(column.tolist() for column in lanes.arguments), strict=True)
        return enclosures(self.rules.real_output, list(map(self.rules.signature.values, cases)))

    def _by_balls(self, lanes: Lanes, with_errors: bool) -> Detail:
        started, given = time.process_time(), self.balls(lanes)
        self._judge_seconds += time.process_time() - started
        whole = SingleEvaluator(Given()).partition(Listed(lanes.arguments))
        return self._by_last_tier(replace(lanes, given=given), Layout.of(whole, len(lanes), []), with_errors)

    def _by_judge(self, detail: Detail, lane: int) -> None:
        judgement = self.judge(*detail.lanes.case(lane))
        detail.error_code[lane] = error_code_of(judgement.error or 0.0)
        detail.flags[lane] = detail.flags[lane] & RANGE_OR_ORDER | judgement.flags
        if len(detail.errors) and judgement.error is not None:
            *errors, sign = self.signed_error(*detail.lanes.case(lane))
            parts = (error + side * abs(error) * _JUDGED_TO for error in errors for side in (-1, 0, 1))
            detail.errors[:, lane] = *parts, sign

    def _as_given(self, lanes: Lanes, layout: Layout, with_errors: bool) -> Detail:
        detail = self._by_last_tier(lanes, layout, with_errors)
        undecided, spent = np.flatnonzero(detail.flags & UNDECIDED != 0), self._judge_seconds
        # Each lot is four times the last, so that a hopeless run is soon seen to be one.
        start, size = 0, _CALLS_BEFORE_FORECAST
        while start < len(undecided):
            if start and self._forecast:
                self._forecast(lanes.take(undecided), (self._judge_seconds - spent) / start)
            lot = undecided[start : start + size]
            if len(undecided) >= _WORTH_A_KERNEL:
                own = self._by_balls(lanes.take(lot), with_errors)
                detail.error_code[lot], detail.flags[lot], detail.errors[:, lot] = own.error_code, own.flags, own.errors
            for lane in lot[detail.flags[lot] & UNDECIDED != 0].tolist():
                self._by_judge(detail, lane)
            start, size = start + size, min(4 * size, _LARGEST_LOT)
        return replace(detail, judged=len(undecided))

    def _accepts(self, zeroed: Columns, results: Bits) -> NDArray[np.bool_]:
        with np.errstate(all="ignore"):
            limited = self.rules.has_limit_at(list(map(values_of, zeroed, self.rules.arguments)))
        acceptable: NDArray[np.bool_] = excuses(self.score(zeroed, results, as_given=True)[1], limited)
        return acceptable

    def _with_zeros(self, lanes: Lanes, suspects: Indices) -> Iterator[tuple[Indices, Columns]]:
        """For each way to make subnormal arguments zero: the suspects that it applies to, and their arguments."""
        formats = self.rules.arguments
        subnormal = list(map(_is_subnormal, picked(lanes.arguments, suspects), formats))
        choices = [(None, *each.zeros) if isinstance(each, FloatFormat) else (None,) for each in formats]
        for zeros in list(product(*choices))[1:]:
            masks = [mask for mask, zero in zip(subnormal, zeros, strict=True) if zero is not None]
            if len(chosen := suspects[np.logical_and.reduce(masks)]):
                columns = zip(picked(lanes.arguments, chosen), zeros, strict=True)
                yield chosen, tuple(column if zero is None else np.full_like(column, zero) for column, zero in columns)

    def _excuse_flushed_arguments(self, detail: Detail) -> None:
        """OpenCL's rules 3 and 4: scores again with subnormal arguments made zero, as the judge does."""
        flags = detail.flags
        suspects = np.flatnonzero((flags & INCORRECT != 0) & (flags & FLUSHED == 0))
        for chosen, arguments in self._with_zeros(detail.lanes, suspects):
            if not (pending := flags[chosen] & FLUSHED == 0).any():
                continue
            chosen, arguments = chosen[pending], picked(arguments, pending)
            lanes = detail.lanes.take(chosen)
            acceptable = self._accepts(arguments, lanes.results)
            for other in self.others:
                acceptable &= other._accepts(arguments, lanes.all_results[other.rules.place])
            excused = chosen[acceptable]
            detail.error_code[excused] = 0
            flags[excused] = flags[excused] & (RANGE_OR_ORDER | OUTSIDE) | (FLUSHED | UNSCORED)
