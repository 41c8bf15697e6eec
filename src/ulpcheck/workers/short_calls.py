"""Thousands of short calls of a target, laid out together so that each costs little more than the target does."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from ulpcheck.inputs.batch import Joined
from ulpcheck.numbers.arrays import Bits, Columns, bits_dtype, joined, picked
from ulpcheck.numbers.formats import Format
from ulpcheck.scoring.lanes import Evaluated, Indices, Lanes
from ulpcheck.workers.buffers import ALIGNMENT, MARGIN
from ulpcheck.workers.caller import Caller
from ulpcheck.workers.last_call import CALL_SIZE

_SHORT_CALL = 1 << 12  # Inputs.


class Placings(NamedTuple):
    """An element for each call. Offsets and strides mean what they do for `Caller.call`."""

    lengths: Indices
    offsets: Indices
    strides: Indices

    @property
    def starts(self) -> Indices:
        """Where each call begins, when the lanes of all are laid end to end."""
        return np.cumsum(self.lengths) - self.lengths

    def for_each_lane(self, of_calls: Indices) -> Indices:
        return np.repeat(of_calls, self.lengths)

    @property
    def lanes(self) -> Indices:
        """Each lane's place in its own call."""
        return np.arange(self.lengths.sum()) - self.for_each_lane(self.starts)


class _Arrays:
    """One argument's or result's array for each call, all in one block of memory."""

    def __init__(self, format: Format, calls: Placings, offsets: Indices) -> None:
        dtype = bits_dtype(format)
        line, margin = ALIGNMENT // dtype.itemsize, MARGIN // dtype.itemsize
        spans = calls.lengths * calls.strides
        sizes = -(-(offsets + spans) // line) * line + margin
        firsts = np.cumsum(sizes) - sizes + margin + offsets
        block = np.zeros(sizes.sum() + margin + line, dtype)
        self.block = block[-block.ctypes.data % ALIGNMENT // dtype.itemsize :]
        self.positions = calls.for_each_lane(firsts) + calls.lanes * calls.for_each_lane(calls.strides)
        self.parts = list(map(slice, firsts.tolist(), (firsts + spans).tolist(), calls.strides.tolist()))

    def each(self) -> Iterator[Bits]:
        return map(self.block.__getitem__, self.parts)


def _call_together(caller: Caller, arguments: Columns, calls: Placings, width: int, group: int) -> Columns:
    """Each has groups of its own, filled with repeats of its last vector. A device takes long over any call."""
    filled = calls._replace(lengths=-(-calls.lengths // group) * group)
    lanes, lengths = filled.lanes, filled.for_each_lane(calls.lengths)
    last = (lengths - 1) // width * width
    taken = np.where(lanes < lengths, lanes, last + (lanes - last) % (lengths - last))
    arguments, step = picked(arguments, filled.for_each_lane(calls.starts) + taken), CALL_SIZE // group * group
    parts = (caller.call(picked(arguments, np.s_[start : start + step])) for start in range(0, len(lanes), step))
    return picked(joined(*parts), lanes < lengths)


def call_each(caller: Caller, arguments: Columns, calls: Placings) -> Columns:
    """Makes the calls in order, each as `Caller.call` would. Their arguments and results are laid end to end."""
    target = caller.target
    if groups := caller.runner.independent_groups:
        return _call_together(caller, arguments, calls, *groups)
    inputs = [_Arrays(format, calls, calls.offsets) for format in target.arguments]
    for arrays, column in zip(inputs, arguments, strict=True):
        arrays.block[arrays.positions] = column
    if caller.runner.joins_calls:
        return caller.call_on_parts(arguments, tuple(each.block for each in inputs), [each.parts for each in inputs])
    outputs = [_Arrays(format, calls, calls.offsets % 5) for format in target.results]
    placed, results = (zip(*(arrays.each() for arrays in side), strict=True) for side in (inputs, outputs))
    for call in zip(placed, results, calls.offsets.tolist(), calls.strides.tolist(), strict=True):
        caller.call_on_scratch(*call)
    return tuple(arrays.block[arrays.positions] for arrays in outputs)


def evaluate_parts(caller: Caller, batch: Joined) -> Sequence[Evaluated]:
    """As `Caller.evaluate`, with a call on each part."""
    at_once = caller.runner.joins_calls and len(batch) <= _SHORT_CALL * len(batch.parts)
    return caller.as_last((_parts_at_once if at_once else _parts_in_turn)(caller, batch))


def _parts_in_turn(caller: Caller, batch: Joined) -> list[Lanes]:
    def kept(lanes: Lanes) -> Columns:
        return lanes.results.copy(), lanes.previous_x.copy(), lanes.previous_r.copy()

    outputs = zip(*(list(map(kept, caller.evaluate_on_host(part))) for part in batch.parts), strict=True)
    wholes = (joined(*parts) for parts in outputs)
    return [Lanes(batch.columns(), results, previous_x, previous_r) for results, previous_x, previous_r in wholes]


def _parts_at_once(caller: Caller, batch: Joined) -> list[Lanes]:
    (first, *others), starts, length = batch.columns(), batch.edges[:-1], len(batch)
    following = starts[[part.continues for part in batch.parts]]
    called, lengths = np.append(first, first[following] - 1), np.append(np.diff(batch.edges), np.ones_like(following))

    def previous(column: Bits) -> Bits:
        shifted = np.roll(column[:length], 1)
        shifted[starts] = column[starts]
        shifted[following] = column[length:]
        return shifted

    results = call_each(caller, (called, *others), Placings(lengths, np.zeros_like(lengths), np.ones_like(lengths)))
    return [Lanes(batch.columns(), column[:length], previous(called), previous(column)) for column in results]
