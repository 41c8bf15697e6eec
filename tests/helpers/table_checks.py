"""Checks on the float32 tables that the catalogue's tests and those of users' references share."""

import random

import numpy as np

from ulpcheck.inputs.batch import Listed
from ulpcheck.judge.outcome import UNDECIDED
from ulpcheck.scoring.audit import Auditor
from ulpcheck.scoring.scorer import Scorer
from ulpcheck.screens.choose import screen_for
from ulpcheck.screens.float32 import evaluators


def _tables(rules):
    tables = screen_for(rules)
    tables._table_for = lambda binade, inputs: tables.table(binade)  # As for an exhaustive sweep.
    return tables


def audit_pieces(rules, binades, patterns=()):
    """Audits the first, the last and a random input of every piece. Returns how many inputs that was."""
    tables, generator, patterns = _tables(rules), random.Random(0), set(patterns)
    for binade in binades:
        table = tables.table(binade)
        firsts = table[:, 0].astype(np.int64).tolist()
        for kind, first, end in zip(table[:, 1], firsts, [*firsts[1:], binade + 1 << 23], strict=True):
            assert kind != evaluators.JUDGE_ONLY or end - first == 1, binade
            patterns |= {first, end - 1, generator.randrange(first, end)}
    inputs = (np.array(sorted(patterns), np.uint32),)
    return Auditor(rules).audit(inputs, np.arange(len(patterns)), tables.partition(Listed(inputs)))


class _Noted(Scorer):
    """Notes what would go to the judge."""

    def judge(self, arguments, results):
        self.noted.append(arguments[0])
        return super().judge(arguments, results)


def undecided_inputs(rules, binades, each):
    """The random inputs left to the judge when results are the nearest float32, one step above, and one below."""
    generator = np.random.default_rng(0)
    inputs = np.unique([binade << 23 | generator.integers(0, 1 << 23, each) for binade in binades]).astype(np.uint32)
    scorer = _Noted(rules)
    scorer.screen, scorer.noted = _tables(rules), []
    nearest = _screened(rules, scorer.screen, inputs)
    for step in (0, 1, -1):
        flags = scorer.score((inputs,), (nearest.astype(np.int64) + step).astype(np.uint32))[1]
        assert not (flags & UNDECIDED).any()
    return scorer.noted


def _screened(rules, tables, inputs):
    """The screen's own values, rounded to float32."""
    claims = []

    class Recorder(Auditor):
        def _check(self, case, anchor, residual, bound, shift, rough, spread):
            claims.append(rough)
            return True

    Recorder(rules).audit((inputs,), np.arange(len(inputs)), tables.partition(Listed((inputs,))))
    with np.errstate(over="ignore"):
        return np.array(claims).astype(np.float32).view(np.uint32)
