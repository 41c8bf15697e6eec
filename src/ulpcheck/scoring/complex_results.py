"""Scores a complex result on the host: each part, and the whole normwise. All three share one pair of enclosures."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property, lru_cache
from itertools import chain
from typing import Any, cast

import numpy as np
from numpy.typing import NDArray

from ulpcheck.functions.float_expression import evaluate
from ulpcheck.inputs.batch import Listed
from ulpcheck.judge.judgement import Judgement
from ulpcheck.judge.normwise import Normwise, judge_normwise, normwise_case
from ulpcheck.judge.outcome import FATAL, OVER_LIMIT, UNSCORED, WRONG_CLASS
from ulpcheck.judge.rules import Rules
from ulpcheck.judge.signed_error import SignedError
from ulpcheck.kernels.cpu.kernel import Kernel, kernel_of
from ulpcheck.kernels.graph import f64
from ulpcheck.kernels.program import Program, trace
from ulpcheck.numbers.arrays import Columns, values_of
from ulpcheck.numbers.formats import Format
from ulpcheck.numbers.signature import Patterns, joined_parts, split_parts
from ulpcheck.records.result import Case
from ulpcheck.scoring.from_balls import Given
from ulpcheck.scoring.lanes import Evaluated, Lanes, Layout, Summary
from ulpcheck.scoring.normwise_program import enclosure_arrays, normwise_program
from ulpcheck.scoring.programs import arguments_of, store_each
from ulpcheck.scoring.scorer import Detail, Scorer
from ulpcheck.scoring.summary import COLUMN
from ulpcheck.screens.choose import screen_for
from ulpcheck.screens.evaluator import (
    BALL_REGISTERS,
    NO_ENCLOSURE,
    Enclosure,
    Evaluator,
    SingleEvaluator,
    registers_for,
)

_REMEMBERED, _REMEMBERED_CASES = 1 << 17, 256


@dataclass(frozen=True)
class ComplexLanes(Lanes):
    """`results` has the real parts, and `all_results` both."""

    @property
    def result_columns(self) -> Columns:
        return self.all_results

    def arrays(self) -> dict[str, Any]:
        return super().arrays() | {"r1": self.all_results[1]}

    def case(self, lane: int) -> tuple[Patterns, int]:
        return super().case(lane)[0], joined_parts([int(column[lane]) for column in self.all_results])


class _FromStored(Scorer):
    """Its kernel reads enclosures from `Lanes.given`. Lanes that come without them get them first."""

    def enclosed(self, lanes: Lanes) -> Lanes:
        raise NotImplementedError

    def screen_batch(self, evaluated: Evaluated, layout: Layout) -> Summary:
        return super().screen_batch(self.enclosed(cast(Lanes, evaluated)), layout)

    def _run(self, lanes: Lanes, layout: Layout, detail: int, stored: Mapping[str, Any]) -> None:
        super()._run(self.enclosed(lanes), layout, detail, stored)


def _enclosing_program(formats: Sequence[Format], evaluators: Mapping[int, Evaluator], row_width: int) -> Program:
    """Stores the enclosure of each part. What their formulas have in common is computed once."""

    def body(program: Program) -> None:
        for place, evaluator in evaluators.items():
            enclosure = evaluator.estimate(program, arguments_of(program, formats)).enclosure()
            store_each(program, enclosure_arrays(place), enclosure or list(map(f64, NO_ENCLOSURE)))

    return trace(body, row_width)


class PartScorer(_FromStored):
    @cached_property
    def _known_balls(self) -> dict[Patterns, list[float]]:
        return {}

    @cached_property
    def _enclosing(self) -> Callable[[Evaluator, int], Kernel]:
        return cache(self._enclosing_kernel)

    @cached_property
    def _beside(self) -> dict[int, Evaluator]:
        """The other part's evaluator by its place, if like its own it is one for all inputs."""
        other = 1 - self.place
        screen = screen_for(replace(self.rules, place=other)) if isinstance(self.screen, SingleEvaluator) else None
        return {other: screen.evaluator} if isinstance(screen, SingleEvaluator) else {}

    def _enclosing_kernel(self, evaluator: Evaluator, row_width: int) -> Kernel:
        recipe = self.rules.arguments, dict(sorted({self.place: evaluator, **self._beside}.items())), row_width
        registers = registers_for(evaluator, 1)
        return kernel_of(_enclosing_program, *recipe, registers=registers, draft=self._is_drafted(registers))

    def enclosures(self, arguments: Columns) -> dict[str, NDArray[np.float64]]:
        """Its own, and the other part's if one kernel gives both. The arguments must be in order."""
        count, partition = len(arguments[0]), self.screen.partition(Listed(arguments))
        found = {name: np.empty(count) for place in (self.place, *self._beside) for name in enclosure_arrays(place)}
        arrays = found | {f"x{place}": column for place, column in enumerate(arguments)} | {"rows": partition.rows}
        for evaluator, chosen in (layout := Layout.of(partition, count, [])).by_evaluator():
            self._enclosing(evaluator, partition.rows.shape[1]).run(layout.segments[chosen], arrays)
        return found

    def own_of(self, enclosures: Mapping[str, NDArray[np.float64]]) -> dict[str, NDArray[np.float64]]:
        return dict(zip(Enclosure._fields, map(enclosures.__getitem__, enclosure_arrays(self.place)), strict=True))

    def enclosed(self, lanes: Lanes) -> Lanes:
        return lanes if lanes.given else replace(lanes, given=self.own_of(self.enclosures(lanes.arguments)))

    def _kernel(self, evaluator: Evaluator, layout: Layout) -> Kernel:
        return super()._kernel(Given(BALL_REGISTERS), layout)

    def screen_batch(self, evaluated: Evaluated, layout: Layout) -> Summary:
        summary = super().screen_batch(evaluated, layout)
        if self.rules.function.infinite_where:  # The kernel does not see the other part, which may excuse these.
            summary[:, COLUMN["undecided"]] += summary[:, COLUMN["wrong-class"]]
        return summary

    def _excuse(self, detail: Detail) -> None:
        """As `is_infinite_as_due` does."""
        super()._excuse(detail)
        if where := self.rules.function.infinite_where:
            lanes = detail.lanes.take(suspects := np.flatnonzero(detail.flags & WRONG_CLASS))
            with np.errstate(all="ignore"):
                is_due = evaluate(where, list(map(values_of, lanes.arguments, self.rules.arguments)))
                is_infinite = np.isinf([values_of(part, self.rules.result) for part in lanes.all_results]).any(axis=0)
            detail.flags[suspects[is_due & is_infinite]] = UNSCORED

    def balls(self, lanes: Lanes) -> dict[str, NDArray[np.float64]]:
        """They are remembered, as the normwise error needs many of the same."""
        known, cases = self._known_balls, list(zip(*(column.tolist() for column in lanes.arguments), strict=True))
        if len(known) >= _REMEMBERED:
            known.clear()
        if new := [at for at, case in enumerate(cases) if case not in known]:
            rows = np.column_stack(list(super().balls(lanes.take(np.array(new))).values())).tolist()
            known.update(zip((cases[at] for at in new), rows, strict=True))
        return dict(zip(Enclosure._fields, np.array([known[case] for case in cases]).T.copy(), strict=True))


class NormScorer(_FromStored):
    """Scores the whole as if it were a third output, whose error in ULPs is the normwise one."""

    def __init__(
        self,
        rules: Rules,
        parts: Sequence[PartScorer],
        forecast: Callable[[Lanes, float], None] | None = None,
    ) -> None:
        first = parts[0]
        super().__init__(
            rules, first.scratch, forecast, screen=first.screen, drafts=first._drafts, inputs=first._inputs
        )
        self.place, self._parts = len(parts), parts
        self._judges = [part.judge for part in parts]
        self._case = lru_cache(_REMEMBERED_CASES)(self._new_case)

    def lanes_of(self, arguments: Columns, results: Columns) -> Lanes:
        return ComplexLanes(arguments, results[0], arguments[0], results[0], all_results=results)

    def with_parts(self, parts: Sequence[Lanes]) -> list[Lanes]:
        """The lanes of each part and then of the whole, all with their enclosures."""
        whole = self.enclosed(self.lanes_of(parts[0].arguments, tuple(part.results for part in parts)))
        own = (part.own_of(whole.given) for part in self._parts)
        return [*(replace(a, given=b, all_results=whole.all_results) for a, b in zip(parts, own, strict=True)), whole]

    def enclosed(self, lanes: Lanes) -> Lanes:
        given = dict(lanes.given)
        for part in self._parts:
            given |= {} if enclosure_arrays(part.place)[0] in given else part.enclosures(lanes.arguments)
        return replace(lanes, given=given)

    def balls(self, lanes: Lanes) -> dict[str, NDArray[np.float64]]:
        named = (zip(enclosure_arrays(part.place), part.balls(lanes).values(), strict=True) for part in self._parts)
        return dict(chain(*named))

    @cached_property
    def _only_kernel(self) -> Kernel:
        return kernel_of(normwise_program, self.rules, registers=BALL_REGISTERS, draft=self._is_drafted(BALL_REGISTERS))

    def _kernel(self, evaluator: Evaluator, layout: Layout) -> Kernel:
        return self._only_kernel

    def _judged(self, arguments: Patterns, result: int) -> Judgement:
        flags, error = judge_normwise(self.rules, arguments, split_parts(result), self._judges)
        return Judgement(result, flags, error)

    def signed_error(self, arguments: Patterns, result: int) -> SignedError:
        return SignedError(self.judge(arguments, result).error or 0.0, 0.0, 0.0, 1.0)

    def sign_of_error(self, case: Case) -> float:
        return 1.0

    def case(self, arguments: Patterns, result: int) -> Case:
        return self._case(arguments, result)

    def _new_case(self, arguments: Patterns, result: int) -> Case:
        judgement = self.judge(arguments, result)
        found = Normwise(judgement.flags, judgement.error)
        return normwise_case(self.rules, arguments, split_parts(result), found, self._judges)

    def _excuse_flushed_arguments(self, detail: Detail) -> None:
        """Takes the best score that any choice of zeros for the subnormal arguments gives, as the judge does."""

        def ranks(own: Detail) -> NDArray[np.int64]:
            size = np.where(own.flags & UNSCORED, 0, own.error_code.astype(np.int64) + 1)
            return np.asarray((own.flags & (FATAL | OVER_LIMIT)).astype(np.int64) << 32 | size, np.int64)

        for chosen, arguments in self._with_zeros(detail.lanes, np.arange(len(detail.lanes))):
            lanes = self.lanes_of(arguments, detail.lanes.take(chosen).all_results)
            own, order = self.detail_in_order(lanes, as_given=True, with_errors=bool(len(detail.errors)))
            better = ranks(own) < ranks(detail)[chosen[order]]
            at, alike = chosen[order][better], own.flags == detail.flags[chosen[order]]
            least = np.minimum(detail.errors[:1, chosen[order]], own.errors[:1])  # Either may be the less in truth.
            detail.error_code[at], detail.flags[at] = own.error_code[better], own.flags[better]
            detail.errors[:, at] = own.errors[:, better]
            detail.errors[:1, chosen[order][alike]] = least[:, alike]
