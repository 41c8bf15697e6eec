"""The mixed-lane pass. A sweep in bit order never puts unlike values in one vector, and real lane faults need that."""

from dataclasses import replace

import numpy as np

from ulpcheck.checks.choose_inputs import hard_cases
from ulpcheck.checks.mixed_lanes.shuffles import Shuffle, fillers, shuffles
from ulpcheck.checks.plan import Plan
from ulpcheck.inputs.base import spread
from ulpcheck.inputs.given import distinct
from ulpcheck.judge.cases import case_of, patterns_of, spell_input
from ulpcheck.judge.outcome import FATAL, FINDING_FLAGS, WRONG_CLASS, ZERO_SIGN
from ulpcheck.numbers.arrays import Columns, columns_of, joined, picked
from ulpcheck.numbers.formats import FloatFormat, Format
from ulpcheck.records.result import Batch, Case
from ulpcheck.scoring.lanes import Indices, Lanes
from ulpcheck.scoring.scorer import Scorer
from ulpcheck.tally.finding_intervals import MAX_CELLS, Cells, rows_of
from ulpcheck.tally.tally import Tally
from ulpcheck.tally.worst_cases import LARGEST, WORST, Ranking
from ulpcheck.workers.caller import Caller

EXAMPLES = 16
_PROBES, _HARD = 1024, 2560  # With the special cases, few enough that each has a cell of its own.
_COPIES = 64  # Fills the widest unrolled vector loop.


def _differ(first: Columns, second: Columns, format: Format) -> Indices:
    """Where results differ. All NaNs count as one."""
    different = np.logical_or.reduce([one != other for one, other in zip(first, second, strict=True)])
    if isinstance(format, FloatFormat):
        last_number = format.max_bits + format.has_infinity
        different &= np.minimum(first[0] & format.magnitude_mask, second[0] & format.magnitude_mask) <= last_number
    return np.flatnonzero(different)


def _batch(caller: Caller, arguments: Columns, lane: int, offset: int, stride: int, alone: int) -> Batch:
    cases = zip(*(column.tolist() for column in arguments), strict=True)
    inputs = [spell_input(caller.target.arguments, case) for case in cases]
    return Batch(inputs, lane, offset, stride, caller.target.results[0].hex(alone))


def replayable(caller: Caller, case: Case) -> Case:
    """If the input alone does not give this output, adds a call that does: its copies, or its neighbours."""
    arguments, output = patterns_of(case.input), int(case.output, 16)
    if case.batch or not caller.target.takes_vectors or (alone := caller.alone(arguments)[0]) == output:
        return case
    place = arguments[-1] % _COPIES
    neighbours = [(*arguments[:-1], arguments[-1] - place + lane) for lane in range(_COPIES)]
    for lane, cases in ((0, [arguments] * _COPIES), (place, neighbours)):
        columns = columns_of(cases, caller.target.arguments)
        if caller.call(columns)[0][lane] == output:
            return replace(case, batch=_batch(caller, columns, lane, 0, 1, alone))
    spelled = caller.target.results[0].hex(alone)
    return replace(case, note=f"seen only in the sweep's long call, which the run repeats; alone it gives {spelled}")


def _pool(plan: Plan, scorer: Scorer) -> Columns:
    """Some of the run's own inputs: ordinary ones, hard ones, and all the special ones."""
    hard = hard_cases(plan.rules)
    hard = picked(hard, plan.inputs.admits(hard))
    hard = picked(hard, spread(_HARD, len(hard[0]))) if len(hard[0]) else hard
    special = joined(columns_of(list(plan.cases), plan.rules.arguments), fillers(plan.rules.arguments))
    special = picked(special, plan.inputs.admits(special))
    return picked(distinct(joined(plan.inputs.probes(_PROBES), hard, special), scorer.regions), np.s_[:MAX_CELLS])


class _Pass:
    """Calls each input of the pool alone, among copies of itself, and in shuffles, and scores every result seen."""

    def __init__(self, plan: Plan, caller: Caller, scorer: Scorer) -> None:
        self.plan, self.caller, self.scorer = plan, caller, scorer
        pool = _pool(plan, scorer)
        self.size, self.values = len(pool[0]), joined(pool, fillers(plan.target.arguments))
        compiles = caller.runner.details().get("arrays") == "jax"
        lone = [Shuffle(np.array([member])) for member in range(self.size)]
        mixed = list(shuffles(self.size, len(self.values[0]) - self.size, plan.options.seed, compiles))
        copies = [Shuffle(np.full(_COPIES, member)) for member in range(self.size)]
        self.calls = lone + mixed + copies
        results = [caller.call(picked(self.values, members), *placing) for members, *placing in lone + mixed]
        results.append(caller.call(tuple(np.repeat(column, _COPIES) for column in pool)))
        self.members = np.concatenate([call.members for call in self.calls])
        self.call_starts = np.cumsum([0, *(len(call.members) for call in self.calls)])
        self.lanes = Lanes.unordered(picked(self.values, self.members), joined(*results))

    def _sightings(self) -> Indices:
        """One lane for each distinct result of each input of the pool: that of the shortest call."""
        own = np.flatnonzero(self.members < self.size)
        lengths = np.repeat(np.diff(self.call_starts), np.diff(self.call_starts))[own]
        keys = (*picked(self.lanes.results, own), self.members[own])
        order = np.lexsort((lengths, *keys))
        new = np.logical_or.reduce([key[order][1:] != key[order][:-1] for key in keys])
        return own[order[np.concatenate(((True,), new))]]

    def _case(self, lane: int) -> Case:
        arguments, results = self.lanes.case(lane)
        case = case_of(self.plan.rules, arguments, results, self.scorer.judge(arguments, results))
        if lane < self.size:
            return case
        call = int(self.call_starts.searchsorted(lane, "right")) - 1
        members, offset, stride = self.calls[call]
        alone, place = int(self.lanes.results[0][self.members[lane]]), lane - int(self.call_starts[call])
        return replace(case, batch=_batch(self.caller, picked(self.values, members), place, offset, stride, alone))

    def _each_input_once(self, lanes: Indices) -> Indices:
        return lanes[np.sort(np.unique(self.members[lanes], return_index=True)[1])]

    def tally(self) -> Tally:
        tally, seen = Tally(), self._sightings()
        tally.counts["mixed"] = int(np.count_nonzero(self.members < self.size))
        lanes = self.lanes.take(seen)
        error_code, flags = self.scorer.score(lanes.arguments, lanes.results)
        # By input, and for each its worst result first.
        order = np.lexsort((seen, -WORST.of_lanes(error_code, flags), flags & WRONG_CLASS == 0, *lanes.arguments[::-1]))
        seen, error_code, flags = seen[order], error_code[order], flags[order]

        def leaders(ranking: Ranking) -> list[Case]:
            ranks = ranking.of_lanes(error_code, flags)
            ranked = np.argsort(-ranks, kind="stable")[: np.count_nonzero(ranks >= 0)]
            return ranking.leaders(map(self._case, self._each_input_once(seen[ranked])[: ranking.kept + 8].tolist()))

        tally.worst, tally.largest = leaders(WORST), leaders(LARGEST)
        for name, flag in (("fatal-class", WRONG_CLASS), ("fatal-sign", ZERO_SIGN)):
            tally.counts[name] = len(self._each_input_once(seen[(flags & flag != 0) & (flags & FATAL != 0)]))
        kinds = {kind: seen[flags & flag != 0] for kind, flag in FINDING_FLAGS.items()}
        results, format = self.lanes.results, self.plan.target.results[0]
        kinds["lane-dependent"] = seen[_differ(picked(results, seen), picked(results, self.members[seen]), format)]
        for kind, affected in kinds.items():
            if len(chosen := self._each_input_once(affected)):
                found = self.lanes.take(chosen)
                rows = rows_of(found.arguments, found.arguments, found.results, np.ones(len(chosen), np.int64))
                tally.cells[kind] = Cells.of(self.plan.target.arguments[0].width, 0, rows)
                tally.examples[kind] = list(map(self._case, chosen[: 4 * EXAMPLES].tolist()))
        return tally


def mixed_lane_pass(plan: Plan, caller: Caller, scorer: Scorer) -> Tally:
    """Its tally has no inputs of its own, only worst cases and findings; see `Tally.with_mixed`."""
    return _Pass(plan, caller, scorer).tally() if plan.target.takes_vectors else Tally()
