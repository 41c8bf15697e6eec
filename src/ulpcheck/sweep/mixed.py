"""The mixed-lane pass. A sweep in bit order never puts unlike values in one vector, and real lane faults need that."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from ulpcheck.arrays import Columns, bits_dtype, columns_of, joined, picked
from ulpcheck.formats import FloatFormat, Format
from ulpcheck.inputs.base import scrambled, spread
from ulpcheck.inputs.choose import hard_cases
from ulpcheck.inputs.given import distinct
from ulpcheck.oracle.outcome import FATAL, FINDING_FLAGS, WRONG_CLASS, ZERO_SIGN
from ulpcheck.result import Batch, Case
from ulpcheck.scoring.lanes import Indices, Lanes, Summary
from ulpcheck.scoring.scorer import Scorer
from ulpcheck.sweep.caller import Caller
from ulpcheck.sweep.cases import case_of, patterns_of, spell_input
from ulpcheck.sweep.cells import Cells, rows_of
from ulpcheck.sweep.plan import Plan
from ulpcheck.sweep.podium import LARGEST, WORST, Ranking
from ulpcheck.sweep.tally import Tally

EXAMPLES = 16
_POOL = 1024  # Of the run's own inputs, and as many again of its hard ones.
_COPIES = 64  # Fills the widest unrolled vector loop.
# Few lengths, since JAX compiles for each; they straddle the usual vector widths and their unrollings.
_LENGTHS = (2, 3, 4, 5, 7, 8, 9, 15, 16, 17, 31, 33, 64, 67, 129, 256)
_PLACINGS = ((0, 1), (1, 1), (0, 2), (3, 1), (0, 1), (2, 3), (5, 1), (0, 1))  # (offset, stride)
_ROUNDS = 64
_FILLER_VALUES = (0.0, 1.0, 1e-30, 100.0, 1e4, 1e8, 1e30, 1e300, float("inf"), float("nan"))


def _fillers(formats: Sequence[Format]) -> Columns:
    """Values that send a vector down its rare paths, whether or not the run covers them."""
    format = formats[0]
    patterns = [0, 1, (1 << format.width) - 1]
    if isinstance(format, FloatFormat):
        patterns += [format.max_bits, *(format.encode(sign * value) for value in _FILLER_VALUES for sign in (1, -1))]
    column = np.array(patterns, bits_dtype(format))
    return tuple(np.roll(column, 7 * place) for place in range(len(formats)))


def _calls(pool: int, fillers: int, seed: int) -> Iterator[tuple[Indices, int, int]]:
    """The lanes of each call, as indices into the pool followed by the fillers, with its offset and stride."""
    for number in range(_ROUNDS * len(_LENGTHS)):
        turn, length = number // len(_LENGTHS), _LENGTHS[number % len(_LENGTHS)]
        noise = (
            scrambled(np.arange(length + 1, dtype=np.uint64) + np.uint64(number << 16), seed) >> np.uint64(2)
        ).astype(np.int64)
        lanes, chance, filler = noise[1:] % pool, (noise[1:] >> 32) % 8, pool + (noise[1:] >> 40) % fillers
        style = turn // len(_PLACINGS) % 4
        if style == 1:  # Any inputs, and some odd ones.
            lanes = np.where(chance == 0, filler, lanes)
        elif style == 2:  # Like inputs, and one kind of odd one.
            lanes = np.where(chance == 0, filler[0], (noise[0] + lanes % 8) % pool)
        elif style == 3:  # Like inputs, and one from elsewhere.
            lanes = np.where(np.arange(length) == noise[0] % length, lanes, (noise[0] + lanes % 8) % pool)
        yield lanes, *_PLACINGS[turn % len(_PLACINGS)]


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
    return case


class _Pass:
    def __init__(self, plan: Plan, caller: Caller, scorer: Scorer) -> None:
        self.plan, self.caller, self.scorer, self.tally = plan, caller, scorer, Tally()
        hard = hard_cases(plan.rules)
        hard = picked(hard, plan.inputs.admits(hard))
        hard = picked(hard, spread(4 * _POOL, len(hard[0]))) if len(hard[0]) else hard
        self.pool = distinct(joined(plan.inputs.probes(_POOL), hard), scorer.regions)
        self.size = len(self.pool[0])
        self.values = joined(self.pool, _fillers(plan.target.arguments))
        self.calls = [(np.array([member]), 0, 1) for member in range(self.size)]
        self.calls += _calls(self.size, len(self.values[0]) - self.size, plan.options.seed)

    def run(self) -> Tally:
        caller, format = self.caller, self.plan.target.results[0]
        # What the sweep sees: each input in the body of a vector of its like.
        usual = picked(
            caller.call(tuple(np.repeat(column, _COPIES) for column in self.pool)), np.arange(self.size) * _COPIES
        )
        results = joined(*(caller.call(picked(self.values, lanes), *placing) for lanes, *placing in self.calls))
        self.members = np.concatenate([lanes for lanes, *_ in self.calls])
        self.call_starts = np.cumsum([0, *(len(lanes) for lanes, *_ in self.calls)])
        self.lanes = Lanes.unordered(picked(self.values, self.members), results)
        own = np.flatnonzero(self.members < self.size)
        self.tally.counts["mixed"] = len(own)
        odd = own[_differ(picked(results, own), picked(usual, self.members[own]), format)]
        if len(odd):
            _, usual_flags = self.scorer.score(self.pool, usual)
            self._record(odd, usual_flags[self.members[odd]])
        return self.tally

    def _case(self, lane: int) -> Case:
        arguments, results = self.lanes.case(lane)
        case = case_of(self.plan.rules, arguments, results, self.scorer.judge(arguments, results))
        call = int(self.call_starts.searchsorted(lane, "right")) - 1
        members, offset, stride = self.calls[call]
        alone = int(self.lanes.results[0][self.members[lane]])
        place = lane - int(self.call_starts[call])
        return replace(case, batch=_batch(self.caller, picked(self.values, members), place, offset, stride, alone))

    def _record(self, odd: Indices, usual_flags: Summary) -> None:
        lanes = self.lanes.take(odd)
        level, flags = self.scorer.score(lanes.arguments, lanes.results)
        ranks = WORST.of_lanes(level, flags)
        lengths = np.diff(self.call_starts)[self.call_starts.searchsorted(odd, "right") - 1]
        # For each input its worst result first, and of equal ones that of the shortest call.
        order = np.lexsort((lengths, -ranks, flags & WRONG_CLASS == 0, *lanes.arguments[::-1]))

        def each_input_once(chosen: Indices) -> Indices:
            firsts = np.unique(self.members[odd[chosen]], return_index=True)[1]
            return chosen[np.sort(firsts)]

        def leaders(ranking: Ranking) -> list[Case]:
            own = ranking.of_lanes(level, flags)
            scored = order[own[order] >= 0]
            chosen = each_input_once(scored[np.argsort(-own[scored], kind="stable")])[: ranking.kept + 8]
            return ranking.leaders(map(self._case, odd[chosen].tolist()))

        self.tally.worst, self.tally.largest = leaders(WORST), leaders(LARGEST)
        new = flags & ~usual_flags  # What the sweep counts for an input is not counted again.
        for name, flag in (("fatal-class", WRONG_CLASS), ("fatal-sign", ZERO_SIGN)):
            self.tally.counts[name] = len(each_input_once(np.flatnonzero((new & flag != 0) & (flags & FATAL != 0))))
        kinds = {kind: order[new[order] & flag != 0] for kind, flag in FINDING_FLAGS.items()}
        for kind, chosen in (kinds | {"lane-dependent": order}).items():
            if len(chosen := odd[each_input_once(chosen)]):
                found = self.lanes.take(chosen)
                rows = rows_of(found.arguments, found.arguments, found.results, np.ones(len(chosen), np.int64))
                cells = Cells.of(self.plan.target.arguments[0].width, 0, rows)
                self.tally.cells[kind] = cells
                cases = list(map(self._case, chosen[: 4 * EXAMPLES].tolist()))
                self.tally.examples[kind] = list(map(self._in_company, cases))

    def _in_company(self, case: Case) -> Case:
        """Where the lone call is the odd one out, shows the vector that disagrees with it."""
        if case.batch is None or len(case.batch.inputs) > 1:
            return case
        copies = self.caller.call(columns_of([patterns_of(case.input)] * _COPIES, self.plan.target.arguments))
        return replace(
            case, note=f"among copies of itself it gives {self.plan.target.results[0].hex(int(copies[0][0]))}"
        )


def mixed_lane_pass(plan: Plan, caller: Caller, scorer: Scorer) -> Tally:
    """Its tally has no inputs of its own: only worst cases and findings that the sweep would miss."""
    return _Pass(plan, caller, scorer).run() if plan.target.takes_vectors else Tally()
