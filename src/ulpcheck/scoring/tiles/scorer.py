"""Summarises a batch of consecutive float32 inputs: flat segments, then tiles, then the tiers for the rest."""

from collections.abc import Callable, Sequence
from functools import cache, partial
from typing import Any, NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from ulpcheck.functions.output import RealOutput
from ulpcheck.inputs.batch import Batch, Consecutive
from ulpcheck.judge.rules import Rules
from ulpcheck.kernels.cpu.kernel import Kernel, Segments, kernel_of
from ulpcheck.numbers.formats import F32
from ulpcheck.scoring.lanes import Evaluated, Indices, Layout
from ulpcheck.scoring.scorer import Scorer
from ulpcheck.scoring.summary import COLUMN, COUNTS, NEUTRAL_LINE, Summary, merged
from ulpcheck.scoring.tiles import flat, programs
from ulpcheck.screens.tiles.choose import flattened, tile_model
from ulpcheck.screens.tiles.model import TILE, TILE_BITS, TileModel
from ulpcheck.support.errors import InternalError

SMALLEST_BATCH = 1 << 16  # In a smaller run, tiles save less time than their kernels take to compile.


class Pass(NamedTuple):
    """A kernel whose segments are tiles, and a run of tiles for it."""

    kernel: Kernel
    start: int
    stop: int


class Tiled(Evaluated, Protocol):
    """It keeps the arrays in which the programs for tiles hand on what they find, beside its results."""

    tiled_segment_size: int

    def over_tiles(self, kernel: Kernel, segments: Segments, rows: NDArray[np.float64]) -> NDArray[Any]:
        """Runs a kernel whose lanes are elements of those arrays, and returns its totals."""

    def within_tiles(self, passes: Sequence[Pass]) -> None:
        """They ascend. If the target has not run yet, it runs now, and each result is scored while it is at hand."""

    def scored_tiles(self, count: int) -> NDArray[np.bool_]:
        """The start of the array `scored`, on the host."""


def takes_tiles(rules: Rules, batch: Batch) -> bool:
    single = rules.arguments == (F32,) and rules.result_format == F32 and isinstance(rules.output, RealOutput)
    return single and isinstance(batch, Consecutive) and len(batch) >= SMALLEST_BATCH


def _runs(tiles: Segments) -> list[tuple[int, int]]:
    """Joins the segments that touch."""
    if not len(tiles):
        return []
    gaps = np.flatnonzero(tiles[1:, 0] != tiles[:-1, 1])
    return list(zip(tiles[np.append(0, gaps + 1), 0].tolist(), tiles[np.append(gaps, -1), 1].tolist(), strict=True))


class _TiledBatch:
    def __init__(
        self, scorer: Scorer, kernel: Callable[..., Kernel], batch: Consecutive, evaluated: Tiled, layout: Layout
    ) -> None:
        self._scorer, self._kernel, self._batch, self._evaluated, self._layout = (
            scorer,
            kernel,
            batch,
            evaluated,
            layout,
        )
        self._partition, segments = layout.partition, layout.segments
        # The whole tiles of each segment.
        self._tiles = np.stack([-(-segments[:, 0] >> TILE_BITS), segments[:, 1] >> TILE_BITS, segments[:, 2]], axis=1)
        self._kinds = self._partition.evaluator_of[segments[:, 2]]
        self._done = np.zeros(-(-len(batch) >> TILE_BITS), bool)  # For each tile.
        self.summary = np.tile(NEUTRAL_LINE, (len(segments), 1))

    def _flat_parts(self) -> tuple[NDArray[np.bool_], NDArray[np.float64]]:
        partition = self._partition
        is_flat, rows = np.zeros(len(partition.rows), bool), partition.rows.copy()
        for kind in set(partition.evaluator_of.tolist()):
            own = partition.evaluator_of == kind
            is_flat[own], rows[own] = flattened(partition.evaluators[kind], rows[own])
        return is_flat, rows

    def _expand(self, wanted: NDArray[np.bool_]) -> list[tuple[TileModel, Indices]]:
        """Prepares the tiles of some segments. Returns each model, with its segments that have a usable tile."""
        prepared, partition, run = [], self._partition, self._evaluated.over_tiles
        rows = partition.rows
        wanted = wanted & (self._tiles[:, 0] < self._tiles[:, 1])
        for kind in sorted(set(self._kinds[wanted].tolist())):
            if model := tile_model(partition.evaluators[kind]):
                chosen, binades = (
                    np.flatnonzero(wanted & (self._kinds == kind)),
                    partition.starts + self._batch.first >> 23,
                )
                usable = run(self._kernel(programs.expansion_program, model), self._tiles[chosen], rows)[:, 0] > 0
                if len(chosen := chosen[usable]):
                    parts = {int(binades[part]) << TILE_BITS: part for part in set(self._tiles[chosen, 2].tolist())}
                    tables = np.array([(start, start + TILE, part) for start, part in parts.items()])
                    run(self._kernel(programs.table_program, model), tables, rows)
                    prepared.append((model, chosen))
        return prepared

    def _score(self, prepared: list[tuple[TileModel, Indices]], passes: list[Pass]) -> None:
        rules, evaluated = self._scorer.rules, self._evaluated
        own = [
            Pass(self._kernel(programs.lane_program, rules, model), *run)
            for model, chosen in prepared
            for run in _runs(self._tiles[chosen])
        ]
        evaluated.within_tiles(sorted(passes + own, key=lambda each: each.start))
        for model, chosen in prepared:
            kernel = self._kernel(programs.summary_program, rules, model)
            self.summary[chosen] = evaluated.over_tiles(kernel, self._tiles[chosen], self._partition.rows)
        scored = evaluated.scored_tiles(len(self._done)) if own else self._done
        for _, start, stop in own:
            self._done[start:stop] = scored[start:stop]

    def _score_flat(self, chosen: Indices, rows: NDArray[np.float64]) -> Indices:
        """Returns those of the segments that it could not score."""
        least, greatest = self._evaluated.over_tiles(self._kernel(flat.evenness_program), self._tiles[chosen], rows).T
        is_even = least == greatest
        if not len(even := chosen[is_even]):
            return chosen
        segments, starts = self._layout.segments[even], np.arange(len(even)) * flat.SAMPLED
        sampled = self._evaluated.take(flat.sampled_lanes(segments))
        packed = np.stack([starts, starts + flat.SAMPLED, segments[:, 2]], axis=1)
        summary = self._scorer.screen_batch(sampled, Layout(packed, self._partition._replace(rows=rows)))
        right = flat.extrapolated(segments, least[is_even].view(np.int32).astype(np.int64), sampled, summary)
        self.summary[even[right]] = summary[right]
        for start, stop in _runs(self._tiles[even[right]]):
            self._done[start:stop] = True
        return np.append(chosen[~is_even], even[~right])

    def _score_rest(self) -> None:
        segments, done = self._layout.segments, self._done
        if done.all():
            return
        starts = np.union1d(segments[:, 0], np.flatnonzero(done[1:] != done[:-1]) + 1 << TILE_BITS)
        owners = segments[:, 0].searchsorted(starts, "right") - 1
        left = ~done[starts >> TILE_BITS]
        pieces = np.stack([starts, np.append(starts[1:], len(self._batch)), segments[owners, 2]], axis=1)[left]
        rest, owners = self._scorer.screen_batch(self._evaluated, Layout(pieces, self._partition)), owners[left]
        touched, firsts = np.unique(owners, return_index=True)
        lines = np.insert(rest, firsts, self.summary[touched], axis=0)
        self.summary[touched] = merged(lines, firsts + np.arange(len(firsts)))

    def _audit(self) -> None:
        """Has the tiers score each binade's worst segment too, in case a compiler or a bound is at fault.

        Their peak is also the tighter.
        """
        segments, summary = self._layout.segments, self.summary
        binades, peak = segments[:, 0] + self._batch.first >> 23, COLUMN["peak"]
        order = np.lexsort((summary[:, peak], binades))
        worst = order[np.append(np.diff(binades) != 0, True)]
        due = self._scorer.screen_batch(self._evaluated, Layout(segments[worst], self._partition))
        decided = due[:, COLUMN["undecided"]] + summary[worst, COLUMN["undecided"]] == 0
        if (wrong := decided & (due != summary[worst])[:, : len(COUNTS)].any(axis=1)).any():
            where = F32.hex(self._batch.first + int(segments[worst[wrong][0], 0]))
            raise InternalError(f"two scorers differ on the results from input {where}; please report this")
        summary[worst[decided], peak] = np.minimum(due[:, peak], summary[worst, peak])[decided]

    def score(self) -> None:
        segments, (flat_parts, coarse_rows) = self._layout.segments, self._flat_parts()
        is_flat = flat_parts[segments[:, 2]] & ((segments[:, 0] | segments[:, 1]) % TILE == 0)
        runs = _runs(self._tiles[is_flat])
        self._score(
            self._expand(~is_flat), [Pass(self._kernel(flat.step_program, self._scorer.rules), *run) for run in runs]
        )
        if runs and len(uneven := self._score_flat(np.flatnonzero(is_flat), coarse_rows)):
            self._score(self._expand(np.bincount(uneven, minlength=len(segments)) > 0), [])
        self._score_rest()
        self._audit()


class TileScorer:
    def __init__(self, scorer: Scorer) -> None:
        self._scorer = scorer
        self._kernel = cache(partial(kernel_of, registers=2))

    def screen_batch(self, batch: Consecutive, evaluated: Tiled, layout: Layout) -> Summary:
        """As `Scorer.screen_batch`."""
        tiled = _TiledBatch(self._scorer, self._kernel, batch, evaluated, layout)
        tiled.score()
        return tiled.summary
