"""Summarises a batch of consecutive float32 inputs: flat segments, then tiles, then the tiers for the rest."""

from collections.abc import Callable, Sequence
from functools import cache, partial
from itertools import pairwise
from typing import Any, NamedTuple, Protocol

import numpy as np
from numpy.typing import DTypeLike, NDArray

from ulpcheck.functions.output import RealOutput
from ulpcheck.inputs.batch import Consecutive
from ulpcheck.kernels.cpu.kernel import Kernel, Segments, kernel_of, register_lanes
from ulpcheck.numbers.formats import F32
from ulpcheck.scoring.audit import require_same_counts
from ulpcheck.scoring.lanes import Evaluated, Indices, Lanes, Layout
from ulpcheck.scoring.scorer import Scorer
from ulpcheck.scoring.summary import COLUMN, NEUTRAL_LINE, Summary, joined, merged
from ulpcheck.scoring.tiles import flat, programs
from ulpcheck.screens.evaluator import Partition
from ulpcheck.screens.tiles.choose import flattened, tile_model
from ulpcheck.screens.tiles.model import TILE, TILE_BITS, TileModel

SMALLEST_BATCH = 1 << 16  # In a smaller run, tiles save less time than their kernels take to compile.
_WORTH_A_PASS = 1 / 8  # The share of a segment. The tiers are quicker over fewer unusual tiles.
_LANES_A_STEP = 32  # With fewer, a lane's long chain of operations leaves the processor waiting.
_PEAK = COLUMN["peak"]
_Kernels = Callable[..., Kernel]


class Pass(NamedTuple):
    """A kernel that keeps totals for each `unit` of lanes, and a run of such units for it."""

    kernel: Kernel
    start: int
    stop: int
    unit: int = TILE

    @property
    def size(self) -> int:
        """In lanes."""
        return (self.stop - self.start) * self.unit


class Tiled(Evaluated, Protocol):
    """It keeps the arrays in which the programs for tiles hand on what they find, beside its results."""

    tiled_segment_size: int

    def over_tiles(self, kernel: Kernel, segments: Segments, rows: NDArray[np.float64]) -> NDArray[Any]:
        """Runs a kernel whose lanes are elements of those arrays, and returns its totals."""

    def within_tiles(self, passes: Sequence[Pass]) -> None:
        """They ascend. If the target has not run yet, it runs now, and each result is scored while it is at hand."""

    def fetch(self, name: str, dtype: DTypeLike, count: int) -> NDArray[Any]:
        """The start of one of those arrays, on the host."""


def _runs(tiles: Segments) -> list[tuple[int, int]]:
    """Joins the segments that touch."""
    if not len(tiles):
        return []
    gaps = [-1, *(tiles[1:, 0] != tiles[:-1, 1]).nonzero()[0].tolist(), -1]
    return [(tiles.item(before + 1, 0), tiles.item(last, 1)) for before, last in pairwise(gaps)]


def _flattened(partition: Partition) -> tuple[Indices, Partition]:
    """See `flattened`."""
    steps, rows = np.empty(len(partition.rows), np.int64), partition.rows.copy()
    for kind in set(partition.evaluator_of.tolist()):
        own = partition.evaluator_of == kind
        steps[own], rows[own] = flattened(partition.evaluators[kind], rows[own])
    return steps, partition._replace(rows=rows)


class _TiledBatch:
    def __init__(self, scorer: Scorer, kernel: _Kernels, batch: Consecutive, evaluated: Tiled, layout: Layout) -> None:
        self._scorer, self._kernel, self._batch, self._evaluated = scorer, kernel, batch, evaluated
        self._partition, self._segments = layout.partition, layout.segments
        starts, stops, parts = layout.segments.T
        self._tiles = np.array((-(-starts >> TILE_BITS), stops >> TILE_BITS, parts)).T  # The whole ones of a segment.
        self._kinds = self._partition.evaluator_of[parts]
        self._done = np.zeros(-(-len(batch) >> TILE_BITS), bool)  # For each tile.
        self._has_tiles = np.zeros(len(starts), bool)  # For each segment: whether any was scored against a model.
        self.summary = np.tile(NEUTRAL_LINE, (len(starts), 1))

    def _flat_steps(self) -> tuple[Indices, Partition]:
        """Only a segment of full length counts as flat."""
        (steps, coarse), (starts, stops, parts) = _flattened(self._partition), self._segments.T
        return np.where(stops - starts == self._evaluated.tiled_segment_size, steps[parts], -1), coarse

    def _expand(self, wanted: NDArray[np.bool_]) -> list[tuple[TileModel, Indices]]:
        """Prepares the tiles of some segments. Returns each model, with its segments that have a usable tile."""
        prepared, partition, run = [], self._partition, self._evaluated.over_tiles
        rows, binades = partition.rows, partition.starts + self._batch.first >> 23
        wanted = wanted & (self._tiles[:, 0] < self._tiles[:, 1])
        for kind in sorted(set(self._kinds[wanted].tolist())):
            if model := tile_model(partition.evaluators[kind]):
                chosen = np.flatnonzero(wanted & (self._kinds == kind))
                usable = run(self._kernel(programs.expansion_program, model), self._tiles[chosen], rows)[:, 0] > 0
                if len(chosen := chosen[usable]):
                    parts = {int(binades[part]) << TILE_BITS: part for part in set(self._tiles[chosen, 2].tolist())}
                    tables = np.array([(start, start + TILE, part) for start, part in parts.items()])
                    run(self._kernel(programs.table_program, model), tables, rows)
                    prepared.append((model, chosen))
        return prepared

    def _passes(self, model: TileModel, chosen: Indices, unusual: bool) -> list[Pass]:
        kernel = self._kernel(programs.lane_program, self._scorer.rules, model, unusual)
        return [Pass(kernel, *run) for run in _runs(self._tiles[chosen])]

    def _summarise(self, model: TileModel, chosen: Indices, unusual: bool) -> None:
        kernel = self._kernel(programs.summary_program, self._scorer.rules, model, unusual)
        self.summary[chosen] = self._evaluated.over_tiles(kernel, self._tiles[chosen], self._partition.rows)

    def _score_tiles(self, wanted: NDArray[np.bool_], other_passes: list[Pass]) -> None:
        prepared, evaluated = self._expand(wanted), self._evaluated
        passes = [each for model, chosen in prepared for each in self._passes(model, chosen, False)]
        evaluated.within_tiles(sorted(other_passes + passes, key=lambda each: each.start * each.unit))
        for model, chosen in prepared:
            self._summarise(model, chosen, False)
            waiting = self.summary[chosen, COLUMN["undecided"]]
            self.summary[chosen, COLUMN["undecided"]], self._has_tiles[chosen] = 0, True
            if len(unusual := chosen[waiting * TILE > evaluated.tiled_segment_size * _WORTH_A_PASS]):
                evaluated.within_tiles(self._passes(model, unusual, True))
                self._summarise(model, unusual, True)
        scored = evaluated.fetch("scored", bool, len(self._done)) if passes else self._done
        for _, start, stop, _ in passes:
            self._done[start:stop] = scored[start:stop]

    def _score_flat(self, steps: Indices, coarse: Partition) -> NDArray[np.bool_]:
        """Returns the flat segments that it could not score."""
        evaluated, segments, left = self._evaluated, self._segments, steps >= 0
        units, chosen = segments[:, 0] // evaluated.tiled_segment_size, np.flatnonzero(left)
        least, greatest = (evaluated.fetch(name, np.uint32, units[-1] + 1)[units[chosen]] for name in flat.OFFSETS)
        if not len(even := chosen[least == greatest]):
            return left

        def screen(lanes: Lanes, packed: Segments) -> Summary:
            return self._scorer.screen_batch(lanes, Layout(packed, coarse))

        known = flat.EvenSegments(self._batch, segments[even], steps[even].astype(np.uint32), least[least == greatest])
        for members, lines in known.score(evaluated.take, screen):
            self.summary[even[members]], left[even[members]] = lines, False
            for start, stop in _runs(self._tiles[even[members]]):
                self._done[start:stop] = True
        return left

    def _rest(self) -> tuple[Segments, Indices]:
        """What is left to the tiers, and the segment that each piece of it is from."""
        segments, done = self._segments, self._done
        starts = np.sort(np.append(segments[:, 0], np.flatnonzero(done[1:] != done[:-1]) + 1 << TILE_BITS))
        stops, owners = np.append(starts[1:], len(self._batch)), segments[:, 0].searchsorted(starts, "right") - 1
        left = ~done[starts >> TILE_BITS] & (starts < stops)
        return np.array((starts, stops, segments[owners, 2])).T[left], owners[left]

    def _to_audit(self) -> Indices:
        """Each binade's worst segment of tiles."""
        chosen = np.flatnonzero(self._has_tiles)
        binades = self._segments[chosen, 0] + self._batch.first >> 23
        order = np.lexsort((self.summary[chosen, _PEAK], binades))
        worst: Indices = chosen[order[np.diff(binades, append=-1) != 0]]
        return worst

    def _finish(self) -> None:
        """The tiers score the rest. They also score some segments again, in case a compiler or a bound is at fault."""
        summary, audited, (pieces, owners) = self.summary, self._to_audit(), self._rest()
        layout = Layout(np.concatenate((pieces, self._segments[audited])), self._partition)
        rest, due = np.split(self._scorer.screen_batch(self._evaluated, layout), [len(pieces)])
        if len(pieces):
            touched = owners[firsts := np.flatnonzero(np.diff(owners, prepend=-1))]
            summary[touched] = joined(summary[touched], merged(rest, firsts))
        own = summary[audited]
        decided = require_same_counts(own, due, self._batch.first + self._segments[audited, 0])
        summary[audited[decided], _PEAK] = np.minimum(due[:, _PEAK], own[:, _PEAK])[decided]  # Theirs is the tighter.

    def score(self) -> None:
        (steps, coarse), unit, passes = self._flat_steps(), self._evaluated.tiled_segment_size, []
        for step in set(steps.tolist()) - {-1}:
            kernel = self._kernel(flat.offset_program, self._scorer.rules, step)
            passes += [Pass(kernel, *run, unit) for run in _runs(self._segments[steps == step, :2] // unit)]
        self._score_tiles(steps < 0, passes)
        if passes and (uneven := self._score_flat(steps, coarse)).any():
            self._score_tiles(uneven, [])
        if self._has_tiles.any() or not self._done.all():
            self._finish()


class TileScorer:
    def __init__(self, scorer: Scorer) -> None:
        self._scorer = scorer
        self._kernel = cache(partial(kernel_of, registers=_LANES_A_STEP // register_lanes()))

    def takes(self, batch: Consecutive) -> bool:
        rules = self._scorer.rules
        single = rules.arguments == (F32,) and rules.result_format == F32 and isinstance(rules.output, RealOutput)
        return single and len(batch) >= SMALLEST_BATCH

    def is_flat(self, batch: Consecutive) -> bool:
        """NaNs do not count, since a result may keep the payload."""
        if not self.takes(batch) or batch.first + len(batch) - 1 & F32.magnitude_mask > F32.max_bits:
            return False
        return bool((_flattened(self._scorer.screen.partition(batch))[0] >= 0).all())

    def screen_batch(self, batch: Consecutive, evaluated: Tiled, layout: Layout) -> Summary:
        """As `Scorer.screen_batch`."""
        tiled = _TiledBatch(self._scorer, self._kernel, batch, evaluated, layout)
        tiled.score()
        return tiled.summary
