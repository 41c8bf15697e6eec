"""Scores runs of consecutive inputs by tiles and by the tiers, which are held to the judge, and compares the two."""

from dataclasses import replace
from unittest.mock import patch

import numpy as np
from planted import planted

from ulpcheck.checks.options import Options
from ulpcheck.checks.plan import make_rules
from ulpcheck.inputs.batch import Consecutive
from ulpcheck.scoring.scorer import Scorer
from ulpcheck.scoring.summary import COLUMN, COUNTS, MEASURES, POSITIONS
from ulpcheck.scoring.tiles.scorer import SMALLEST_BATCH, TileScorer, _TiledBatch
from ulpcheck.workers.caller import Caller

WIDE = {name: getattr(np, name) for name in ("sin", "cos", "tan", "exp", "log", "tanh", "cosh", "sqrt", "expm1")}
WIDE |= {"recip": np.reciprocal, "asin": np.arcsin, "atan": np.arctan, "silu": lambda x: x / (1 + np.exp(-x))}


def rounded(function, bits, rounding="nearest"):
    """Correctly, but for near-ties."""
    with np.errstate(all="ignore"):
        wide = WIDE[function](bits.view(np.float32).astype(np.float64))
        narrow = wide.astype(np.float32)
        goal = {"nearest": narrow, "up": np.inf, "down": -np.inf, "zero": 0}[rounding]
        wrong_side = {"up": narrow < wide, "down": narrow > wide}.get(rounding, abs(narrow) > abs(wide))
        return np.where(wrong_side, np.nextafter(narrow, np.float32(goal)), narrow).view(np.uint32)


def _scaled(results, factor):
    with np.errstate(all="ignore"):
        return (results.view(np.float32) * np.float32(factor)).view(np.uint32)


def _now_and_then(random, results, others):
    return np.where(random.random(len(results)) < 2.0**-13, others, results).astype(np.uint32)


def _steps(random, results, most):
    return results + random.integers(-most, most + 1, len(results)).astype(np.uint32)


_WILD = np.array([0, 1 << 31, 1, 0x7F800000, 0xFF800000, 0x7FC00000, 0x7F800001, 0x7F7FFFFF, 0x3F800001], np.uint32)
# Each takes a random generator, the inputs and the right results.
FAULTS = {
    "none": lambda random, x, r: r,
    "one step up": lambda random, x, r: r + np.uint32(1),
    "two steps down": lambda random, x, r: r - np.uint32(2),
    "noise": lambda random, x, r: _steps(random, r, 3),
    "loud noise": lambda random, x, r: _steps(random, r, 1500),
    "rare steps": lambda random, x, r: _now_and_then(random, r, _steps(random, r, 2)),
    "rare wild": lambda random, x, r: _now_and_then(random, r, random.choice(_WILD, len(r))),
    "scaled": lambda random, x, r: _scaled(r, 1.001),
    "halved": lambda random, x, r: _scaled(r, 0.5),
    "negated": lambda random, x, r: r ^ np.uint32(1 << 31),
    "constant": lambda random, x, r: np.full_like(r, random.choice(_WILD)),
    "numbers": lambda random, x, r: random.integers(0x3E000000, 0x41000000, len(r), np.uint32),
    "payloads": lambda random, x, r: r | random.integers(0, 1 << 22, len(r), np.uint32),
    "identity": lambda random, x, r: x,
    "ramp": lambda random, x, r: r[0] + np.arange(len(r), dtype=np.uint32) * np.uint32(random.integers(-2, 3) % 2**32),
}


class Tiling:
    def __init__(self, function, **options):
        self.function, self.target = function, planted(function, None)
        self.rules = make_rules(self.target, Options.parse(options))[0][0]
        self.scorer = Scorer(self.rules)
        self.tiles = TileScorer(self.scorer)

    def summaries(self, first, fault, seed=0, length=SMALLEST_BATCH):
        """By tiles, and by the last tier. Also the share of the lanes that the first left to the tiers."""
        batch, random = (
            Consecutive(first, length, np.dtype(np.uint32), continues=first > 0),
            np.random.default_rng(seed),
        )
        inputs = np.arange(first - 1, first + length).astype(np.uint32)
        results = FAULTS[fault](random, inputs, rounded(self.function, inputs, self.rules.rounding))
        target = replace(self.target, compute=lambda bits: results[bits - inputs[0]])
        (evaluated,) = Caller(target).evaluate(batch)
        layout, left, find_rest = self.scorer.layout(batch, evaluated.tiled_segment_size), [], _TiledBatch._rest

        def noting(tiled):
            pieces, _ = rest = find_rest(tiled)
            left.append(np.diff(pieces[:, :2]).sum())
            return rest

        with patch.object(_TiledBatch, "_rest", noting):
            tiled = self.tiles.screen_batch(batch, evaluated, layout)
        return tiled, self.scorer.screen_batch(evaluated.by_last_tier(), layout), sum(left) / length

    def compare(self, first, fault, seed=0, length=SMALLEST_BATCH):
        tiled, due, left = self.summaries(first, fault, seed, length)
        decided = tiled[:, COLUMN["undecided"]] + due[:, COLUMN["undecided"]] == 0
        assert (tiled[:, COLUMN["undecided"]] <= due[:, COLUMN["undecided"]]).all()
        tiled, due, where = tiled[decided], due[decided], f"{self.function} from {first:#x} with {fault}, seed {seed}"
        for name, column in COLUMN.items():
            if column < len(COUNTS) or POSITIONS.start <= column < POSITIONS.stop:
                assert tiled[:, column].tolist() == due[:, column].tolist(), f"{name}: {where}"
        scored = np.isfinite(due[:, COLUMN["low ulp"]])
        _compare_errors(
            *({name: each[scored, column] for name, column in COLUMN.items()} for each in (tiled, due)), where
        )
        return left


def _compare_errors(tiled, due, where):
    for name in ("peak", "peak over"):
        own, other = ((each[name].astype(np.uint64) << np.uint64(32)).view(float) for each in (tiled, due))
        assert (own >= other * (1 - 2.0**-19) - 2.0**-20).all(), f"{name}: {where}"
        assert (own <= other * 1.001 + 2.0**-4).all(), f"{name}: {where}"
    ulps = np.maximum(-due["low ulp"], due["high ulp"])
    for measure in MEASURES:
        size = np.maximum(-due[f"low {measure}"], due[f"high {measure}"])
        with np.errstate(all="ignore"):
            tolerance = size * np.where(ulps > 0, np.maximum(1e-4, 1e-5 / ulps), 0.0)
        for end, sign in (("low", -1), ("high", 1)):
            assert (sign * (tiled[f"{end} {measure}"] - due[f"{end} {measure}"]) >= -tolerance / 8).all(), (
                f"{end} {measure}: {where}"
            )
        for name in ("sum", "outward"):
            assert (abs(tiled[f"{name} {measure}"] - due[f"{name} {measure}"]) <= tolerance * 2**14).all(), (
                f"{name} {measure}: {where}"
            )
        for name, scale in (("squares", 1.0), ("vast squares", 2.0**-600)):
            apart = abs(np.sqrt(tiled[f"{name} {measure}"]) - np.sqrt(due[f"{name} {measure}"]))
            assert (apart <= tolerance * scale * 2**7).all(), f"{name} {measure}: {where}"
