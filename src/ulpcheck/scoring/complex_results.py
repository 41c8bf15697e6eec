"""Scores a complex result on the host: each part, and the whole normwise. All three share one pair of enclosures."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from typing import Any, cast

import numpy as np
from numpy.typing import NDArray

from ulpcheck.inputs.batch import Listed
from ulpcheck.judge.judgement import Judgement, is_infinite_as_due
from ulpcheck.judge.normwise import Normwise, judge_normwise, normwise_case
from ulpcheck.judge.outcome import FATAL, OVER_LIMIT, UNSCORED, WRONG_CLASS
from ulpcheck.judge.rules import Rules
from ulpcheck.judge.signed_error import SignedError
from ulpcheck.kernels.cpu.kernel import Kernel, kernel_of
from ulpcheck.numbers.arrays import Columns
from ulpcheck.numbers.signature import Patterns, joined_parts, split_parts
from ulpcheck.records.result import Case
from ulpcheck.scoring.audit import Auditor
from ulpcheck.scoring.from_balls import Given
from ulpcheck.scoring.lanes import Evaluated, Lanes, Layout, Summary
from ulpcheck.scoring.normwise_program import enclosure_arrays, normwise_program
from ulpcheck.scoring.scorer import Detail, Scorer
from ulpcheck.screens.evaluator import BALL_REGISTERS, Enclosure, Evaluator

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

    def _by_last_tier(self, lanes: Lanes, layout: Layout, given: Mapping[str, Any], with_errors: bool) -> Detail:
        return super()._by_last_tier(lanes if given else self.enclosed(lanes), layout, given, with_errors)


class PartScorer(_FromStored):
    @cached_property
    def _auditor(self) -> Auditor:
        return Auditor(self.rules)

    @cached_property
    def _known_balls(self) -> dict[Patterns, list[float]]:
        return {}

    def enclosed(self, lanes: Lanes) -> Lanes:
        """The lanes must be in order. The audit's own kernel encloses them, so the evaluator is compiled once."""
        if lanes.given:
            return lanes
        layout = Layout.of(self.screen.partition(Listed(lanes.arguments)), len(lanes), [])
        return replace(
            lanes, given=dict(zip(Enclosure._fields, self._auditor.claims(lanes.arguments, layout), strict=False))
        )

    def _kernel(self, evaluator: Evaluator, layout: Layout) -> Kernel:
        return super()._kernel(Given(BALL_REGISTERS), layout)

    def _excuse(self, detail: Detail) -> None:
        super()._excuse(detail)
        lanes = detail.lanes
        for lane in np.flatnonzero(detail.flags & WRONG_CLASS).tolist() if self.rules.function.infinite_where else ():
            if is_infinite_as_due(self.rules, lanes.case(lane)[0], [int(each[lane]) for each in lanes.all_results]):
                detail.flags[lane] = UNSCORED

    def balls(self, lanes: Lanes) -> dict[str, NDArray[np.float64]]:
        """They are remembered, as the normwise error needs many of the same."""
        known, cases = self._known_balls, list(zip(*(column.tolist() for column in lanes.arguments), strict=True))
        if len(known) >= _REMEMBERED:
            known.clear()
        if new := [at for at, case in enumerate(cases) if case not in known]:
            rows = np.column_stack(list(super().balls(lanes.take(np.array(new))).values())).tolist()
            known.update(zip((cases[at] for at in new), rows, strict=True))
        return dict(zip(Enclosure._fields, np.array([known[case] for case in cases]).T.copy(), strict=True))


def _of_both(enclosures: Sequence[Mapping[str, NDArray[np.float64]]]) -> dict[str, NDArray[np.float64]]:
    return {
        name: own[field]
        for place, own in enumerate(enclosures)
        for name, field in zip(enclosure_arrays(place), Enclosure._fields, strict=True)
    }


class NormScorer(_FromStored):
    """Scores the whole as if it were a third output, whose error in ULPs is the normwise one."""

    def __init__(
        self,
        rules: Rules,
        parts: Sequence[PartScorer],
        forecast: Callable[[Lanes, float], None] | None = None,
        drafts: bool = True,
    ) -> None:
        super().__init__(rules, parts[0].scratch, forecast, screen=parts[0].screen, drafts=drafts)
        self.place, self._parts = len(parts), parts
        self._judges = [part.judge for part in parts]
        self._case = lru_cache(_REMEMBERED_CASES)(self._new_case)

    def lanes_of(self, arguments: Columns, results: Columns) -> Lanes:
        return ComplexLanes(arguments, results[0], arguments[0], results[0], all_results=results)

    def whole(self, parts: Sequence[Lanes]) -> Lanes:
        """From the lanes of its parts, which have their enclosures."""
        lanes = self.lanes_of(parts[0].arguments, tuple(part.results for part in parts))
        return replace(lanes, given=_of_both([part.given for part in parts]))

    def enclosed(self, lanes: Lanes) -> Lanes:
        return lanes if lanes.given else replace(lanes, given=_of_both([p.enclosed(lanes).given for p in self._parts]))

    def balls(self, lanes: Lanes) -> dict[str, NDArray[np.float64]]:
        return _of_both([part.balls(lanes) for part in self._parts])

    @cached_property
    def _only_kernel(self) -> Kernel:
        return kernel_of(normwise_program, self.rules, registers=BALL_REGISTERS, draft=True)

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
