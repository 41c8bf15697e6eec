"""The calls of the mixed-lane pass: which inputs share a vector, and at what length, alignment and stride."""

from collections.abc import Sequence

import numpy as np

from ulpcheck.inputs.base import scrambled
from ulpcheck.numbers.arrays import Columns, bits_dtype
from ulpcheck.numbers.formats import FloatFormat, Format
from ulpcheck.scoring.lanes import Indices
from ulpcheck.workers.short_calls import Placings

# Every tail of up to 32 lanes, and lengths past the usual thresholds for unrolling and blocking.
_LENGTHS = (*range(2, 34), 64, 67, 129, 256)
_LONG_LENGTHS = (1031, 4103)
_FEW_LENGTHS = (2, 3, 4, 5, 7, 8, 14, 16, 17, 31, 33, 64, 67, 256)  # For a target that compiles for each.
_PLACINGS = ((0, 1), (1, 1), (0, 2), (16, 1), (0, 1), (2, 3), (5, 1), (3, 1))  # (offset, stride); see `Caller.call`.
_STYLES = 4
_FILLER_VALUES = (0.0, 1.0, 1e-30, 100.0, 1e4, 1e8, 1e30, 1e300, float("inf"), float("nan"))


def fillers(formats: Sequence[Format]) -> Columns:
    """Values that send a vector down its rare paths, whether or not the run covers them."""

    def patterns(format: Format) -> list[int]:
        found = [0, 1, (1 << format.width) - 1]
        if isinstance(format, FloatFormat):
            found += [format.max_bits, *(format.encode(sign * value) for value in _FILLER_VALUES for sign in (1, -1))]
        return [bits & found[2] for bits in found]

    columns = [np.array(patterns(format), bits_dtype(format)) for format in formats]
    length = max(map(len, columns))
    return tuple(np.roll(np.resize(column, length), 7 * place) for place, column in enumerate(columns))


def _members(calls: Placings, styles: Indices, pool: int, odd_ones: int, seed: int) -> Indices:
    def noise(counters: Indices) -> Indices:
        return (scrambled(counters.astype(np.uint64), seed) >> np.uint64(2)).astype(np.int64)

    numbers, lanes = np.arange(len(styles)), calls.lanes
    number, length, start, of_call = map(
        calls.for_each_lane, (numbers, calls.lengths, calls.starts, noise(numbers << 16))
    )
    of_lane = noise((number << 16) + lanes + 1)
    anywhere, replaced, odd = of_lane % pool, (of_lane >> 32) % 8 == 0, pool + (of_lane >> 40) % odd_ones
    alike = (of_call + anywhere % 8) % pool
    by_style = (
        anywhere,
        np.where(replaced, odd, anywhere),
        np.where(replaced, odd[start], np.where(number % 3, alike, alike[start])),
        np.where(lanes == of_call % length, anywhere, alike),
    )
    members: Indices = np.choose(calls.for_each_lane(styles), by_style)
    return members


def shuffles(pool: int, odd_ones: int, seed: int, few_lengths: bool) -> tuple[Placings, Indices]:
    """The calls, and what fills each of their lanes: an index into the pool, followed by the fillers."""
    lengths = [*_FEW_LENGTHS * 2] if few_lengths else _LENGTHS
    plans = [(style, length, *placing) for style in range(_STYLES) for placing in _PLACINGS for length in lengths]
    plans += [(style, length, *_PLACINGS[style]) for style in range(_STYLES) for length in _LONG_LENGTHS]
    styles, *placings = np.array(plans).T
    calls = Placings(*placings)
    return calls, _members(calls, styles, pool, odd_ones, seed)
