"""Scores a flat stretch at the speed of a comparison. About half of all float32 inputs lie in one.

There the function is all but a constant, or x times a power of two. If the results step evenly within one binade, the
error is linear in the input, and each verdict changes at most once along the segment. So if the tiers give its two ends
the same verdicts, those are every lane's. They are told only what holds of the function throughout the piece.
"""

import numpy as np
from numpy.typing import NDArray

from ulpcheck.judge.rules import Rules
from ulpcheck.kernels.cpu.kernel import Segments
from ulpcheck.kernels.graph import Value, boolean, f32, f64, u32, u64
from ulpcheck.kernels.ops import where
from ulpcheck.kernels.program import Program, trace
from ulpcheck.limits.expression import evaluate
from ulpcheck.scoring.lanes import Indices, Lanes
from ulpcheck.scoring.summary import COLUMN, COUNTS, MEASURES, TOTALS, Summary
from ulpcheck.scoring.tiles.programs import begin_tile_lanes

SAMPLED = 4  # Lanes of each segment, evenly spread from its first to its last.
_VARIATION = 2.0**-6  # Of an error along a segment, relative to it. The sampled lanes' means are then good to 3e-5.
_NEGLIGIBLE = 2.0**-19  # In ULPs.
_SUMS = [column for column, total in enumerate(TOTALS.values()) if total.kind == "sum"]
_FIRSTS, _LASTS = ([column for name, column in COLUMN.items() if name.startswith(end)] for end in ("first", "last"))
_LOWS, _HIGHS = ([COLUMN[f"{end} {measure}"] for measure in MEASURES] for end in ("low", "high"))


def _expressions(rules: Rules) -> list[str]:
    """All by which the rules vary from one finite input to another."""
    texts = [rules.domain, *(clause.domain for clause in (rules.limit.clauses if rules.limit else ()))]
    return [text for text in dict.fromkeys([*texts, *(bound.size for bound in rules.bounds)]) if isinstance(text, str)]


def step_program(rules: Rules) -> Program:
    """For each tile: the extremes of the step from one result's pattern to the next, and where the rules change."""

    def body(program: Program) -> None:
        begin_tile_lanes(program)
        step = program.load("r0", u32) - program.load("previous r", u32)
        program.least("least step", step)
        program.greatest("greatest step", step)
        changes = boolean(False)
        for text in _expressions(rules):
            now, before = (evaluate(text, [f64(program.load(name, u32).view(f32))]) for name in ("x0", "previous x"))
            if isinstance(now, Value):
                changes |= now ^ before if now.type == boolean else now.view(u64) != before.view(u64)
        program.count("changes", changes)

    return trace(body)


def evenness_program() -> Program:
    """Joins the tiles of a segment. It has no changes and one step if the two totals are equal."""

    def body(program: Program) -> None:
        least, greatest, changes = (program.load(name, u32) for name in ("least step", "greatest step", "changes"))
        program.least("least", where(program.active, where(changes == 0, least, 0), u32(-1)))
        program.greatest("greatest", where(program.active, where(changes == 0, greatest, u32(-1)), 0))

    return trace(body)


def sampled_lanes(segments: Segments) -> Indices:
    starts, stops = segments[:, :1], segments[:, 1:2]
    lanes: Indices = starts + (stops - 1 - starts) * np.arange(SAMPLED) // (SAMPLED - 1)
    return lanes.ravel()


def extrapolated(segments: Segments, steps: Indices, sampled: Lanes, summary: Summary) -> NDArray[np.bool_]:
    """Turns the summaries of the sampled lanes into those of their segments, in place. Returns where that is right."""
    starts, stops = segments[:, 0], segments[:, 1]
    first, last = (sampled.results[end::SAMPLED].astype(np.int64) for end in (0, SAMPLED - 1))
    linear = (first >> 23 == last >> 23) & (last - first == steps * (stops - starts - 1))
    agree = (summary[:, : len(COUNTS)] % SAMPLED == 0).all(axis=1) & (summary[:, COLUMN["undecided"]] == 0)
    lows, highs = summary[:, _LOWS], summary[:, _HIGHS]
    steady = (highs - lows <= _VARIATION * np.minimum(abs(lows), abs(highs))).all(axis=1) | (lows[:, 0] > highs[:, 0])
    steady |= np.maximum(-lows[:, 0], highs[:, 0]) <= _NEGLIGIBLE

    summary[:, _SUMS] *= (stops - starts)[:, None] / SAMPLED
    found = summary[:, _FIRSTS] <= summary[:, _LASTS]
    summary[:, _FIRSTS] = np.where(found, starts[:, None], summary[:, _FIRSTS])
    summary[:, _LASTS] = np.where(found, stops[:, None] - 1, 0)
    right: NDArray[np.bool_] = linear & agree & steady
    return right
