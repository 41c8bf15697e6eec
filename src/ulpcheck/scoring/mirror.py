"""Scores a batch of negative inputs from the summary of their magnitudes, if every result mirrors its counterpart."""

import re
from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple, Protocol

import numpy as np

from ulpcheck.inputs.batch import Consecutive
from ulpcheck.judge.rules import Rules
from ulpcheck.numbers.formats import F32
from ulpcheck.scoring.audit import require_same_counts
from ulpcheck.scoring.lanes import Evaluated, Layout
from ulpcheck.scoring.scorer import Scorer
from ulpcheck.scoring.summary import COLUMN, HIGHS, LOWS, MEASURES, Summary

_SIGNED_X = re.compile(r"(?<!abs\()\bx\b|\bx\b(?!\))")  # Anywhere but in abs(x).
_SUMS = [COLUMN[f"sum {measure}"] for measure in MEASURES]
_PATIENCE = 3  # It stops trying once so many more batches have differed than have not.


class Mirrorable(Evaluated, Protocol):
    def mirrors(self, earlier: Consecutive, flipped: int) -> bool | None:
        """Runs the target. Says whether each result is that of the batch before, but for these bits.

        None, with nothing run, if that was another batch or its results are not at hand.
        """


def parity_of_verdicts(rules: Rules) -> int:
    """The function's parity, if -x and the mirrored result get the verdicts that x does. Otherwise 0."""
    parity = getattr(rules.output, "parity", 0) if rules.arguments == (F32,) and rules.result_format == F32 else 0
    is_one_sided = parity < 0 and rules.rounding in ("up", "down")
    return 0 if is_one_sided or any(map(_SIGNED_X.search, rules.expressions)) else parity


class _Scored(NamedTuple):
    batch: Consecutive
    layout: Layout
    screened: Summary
    settled: Summary  # The very array that was handed on, which the judge's verdicts then go into.


class Mirror:
    def __init__(self, scorer: Scorer) -> None:
        self._scorer, self._parity = scorer, parity_of_verdicts(scorer.rules)
        self._last: _Scored | None = None
        self._credit = _PATIENCE
        self.was_settled = False  # Whether the last summary took over the judge's verdicts too.

    def screen_batch(
        self, batch: Consecutive, evaluated: Mirrorable, layout: Layout, directly: Callable[[], Summary]
    ) -> Summary:
        """The summary that `directly` gives, or that once it is settled."""
        last, self._last, self.was_settled = self._last, None, False
        if last and self._is_mirrored(last, batch, evaluated, layout):
            self._audit(batch, evaluated, layout, last.screened)
            self.was_settled = not self._scorer.rules.flush  # Flushed arguments would be settled again anyway.
            return self._mirrored(last.settled if self.was_settled else last.screened)
        summary = directly()
        if self._parity and self._credit and batch.first < F32.sign_bit:
            self._last = _Scored(batch, layout, summary.copy(), summary)
        return summary

    def _mirrored(self, summary: Summary) -> Summary:
        mirrored = summary.copy()
        if self._parity < 0:
            mirrored[:, LOWS + HIGHS + _SUMS] = 0.0 - summary[:, HIGHS + LOWS + _SUMS]
        return mirrored

    def _is_mirrored(self, last: _Scored, batch: Consecutive, evaluated: Mirrorable, layout: Layout) -> bool:
        is_counterpart = batch == replace(last.batch, first=last.batch.first | F32.sign_bit)
        if not is_counterpart or not np.array_equal(layout.segments[:, 0], last.layout.segments[:, 0]):
            return False
        mirrors = evaluated.mirrors(last.batch, F32.sign_bit if self._parity < 0 else 0)
        self._credit += {True: 1, False: -1, None: 0}[mirrors]
        return bool(mirrors)

    def _audit(self, batch: Consecutive, evaluated: Evaluated, layout: Layout, summary: Summary) -> None:
        """The tiers score the worst segment again, in case a rule is not as even as it seems."""
        worst = [int(summary[:, COLUMN["peak"]].argmax())]
        due = self._scorer.screen_batch(evaluated, replace(layout, segments=layout.segments[worst]))
        require_same_counts(summary[worst], due, batch.first + layout.segments[worst, 0])
