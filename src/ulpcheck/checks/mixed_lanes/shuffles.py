"""The calls of the mixed-lane pass: which inputs share a vector, and at what length, alignment and stride."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from ulpcheck.inputs.base import scrambled
from ulpcheck.numbers.arrays import Columns, bits_dtype
from ulpcheck.numbers.formats import FloatFormat, Format
from ulpcheck.scoring.lanes import Indices

# Every tail of up to 32 lanes, and lengths past the usual thresholds for unrolling and blocking.
_LENGTHS = (*range(2, 34), 64, 67, 129, 256)
_LONG_LENGTHS = (1031, 4103)
_FEW_LENGTHS = (2, 3, 4, 5, 7, 8, 14, 16, 17, 31, 33, 64, 67, 256)  # For a target that compiles for each.
_PLACINGS = ((0, 1), (1, 1), (0, 2), (16, 1), (0, 1), (2, 3), (5, 1), (3, 1))  # (offset, stride); see `Caller.call`.
_STYLES = 4
_FILLER_VALUES = (0.0, 1.0, 1e-30, 100.0, 1e4, 1e8, 1e30, 1e300, float("inf"), float("nan"))


class Shuffle(NamedTuple):
    members: Indices  # Into the pool, followed by the fillers.
    offset: int = 0
    stride: int = 1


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


def _members(length: int, style: int, pool: int, odd_ones: int, number: int, seed: int) -> Indices:
    noise = (scrambled(np.arange(length + 1, dtype=np.uint64) + np.uint64(number << 16), seed) >> np.uint64(2)).astype(
        np.int64
    )
    anywhere, replaced, odd = noise[1:] % pool, (noise[1:] >> 32) % 8 == 0, pool + (noise[1:] >> 40) % odd_ones
    alike = (noise[0] + anywhere % 8) % pool
    styles = (
        anywhere,
        np.where(replaced, odd, anywhere),
        np.where(replaced, odd[0], alike if number % 3 else alike[0]),
        np.where(np.arange(length) == noise[0] % length, anywhere, alike),
    )
    members: Indices = styles[style]
    return members


def shuffles(pool: int, odd_ones: int, seed: int, few_lengths: bool) -> Iterator[Shuffle]:
    lengths = [*_FEW_LENGTHS * 2] if few_lengths else _LENGTHS
    plans = [(length, style, placing) for style in range(_STYLES) for placing in _PLACINGS for length in lengths]
    plans += [(length, style, _PLACINGS[style]) for style in range(_STYLES) for length in _LONG_LENGTHS]
    for number, (length, style, placing) in enumerate(plans):
        yield Shuffle(_members(length, style, pool, odd_ones, number, seed), *placing)
