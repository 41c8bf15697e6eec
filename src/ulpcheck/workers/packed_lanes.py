"""Makes the lanes of some segments of consecutive inputs in a little scratch memory, so that no batch's are stored."""

from collections.abc import Iterator
from itertools import pairwise

import numpy as np

from ulpcheck.inputs.batch import Consecutive
from ulpcheck.kernels.cpu.kernel import Segments, kernel_of
from ulpcheck.kernels.graph import Type
from ulpcheck.kernels.program import Program, trace
from ulpcheck.numbers.signature import Signature
from ulpcheck.scoring.lanes import Lanes
from ulpcheck.workers.buffers import TaskResults, with_predecessor

_LOT = 1 << 21  # Lanes at one time, but for the first segment's. With fewer, Python's share of a whole sweep shows.
_GAP = 16  # Before each run of segments that touch: room for its predecessor, and it stays aligned.


def counting_program(bits: int) -> Program:
    def body(program: Program) -> None:
        type = Type("u", bits)
        program.store("x0", program.shared("first", type) + type(program.index))

    return trace(body)


class Packer:
    def __init__(self, signature: Signature, results: TaskResults) -> None:
        (format,), room = signature.arguments, _LOT + Lanes.longest_segment + _GAP
        self._inputs = with_predecessor(room, format)
        self._copies = [with_predecessor(room, each) for each in signature.results]
        self._results, self._counting = results, kernel_of(counting_program, format.storage_bits)

    def lots(self, batch: Consecutive, place: int, segments: Segments) -> Iterator[tuple[slice, Lanes, Segments]]:
        """Some of the segments, lanes of one output that hold them, and where. Each lot overwrites the last."""
        lots = np.cumsum(segments[:, 1] - segments[:, 0] + _GAP) // _LOT
        for start, stop in pairwise([0, *(np.flatnonzero(lots[1:] != lots[:-1]) + 1).tolist(), len(lots)]):
            yield slice(start, stop), *self._packed(batch, place, segments[start:stop])

    def _packed(self, batch: Consecutive, place: int, segments: Segments) -> tuple[Lanes, Segments]:
        (starts, stops, parts), inputs, results = segments.T, self._inputs, self._copies[place]
        is_head = starts % self._results.task_size == 0
        is_head[1:] |= starts[1:] != stops[:-1]
        is_head[0] = False
        ends = np.cumsum(stops - starts + is_head * _GAP)
        if (length := int(ends[-1])) >= len(inputs):
            raise ValueError(f"a segment may have at most {Lanes.longest_segment} lanes")
        packed, is_head[0] = np.array((ends - (stops - starts), ends, parts)).T, True
        heads = np.flatnonzero(is_head)
        origins, begins, finishes = starts[heads], packed[heads, 0], ends[np.append(heads[1:], 0) - 1] + 1
        flipped = self._results.flipped
        (firsts,) = batch.take(origins - begins - 1)
        self._counting.run(np.array((begins, finishes, np.arange(len(heads)))).T, {"x0": inputs, "first": firsts})
        if not batch.continues:
            inputs[begins[origins == 0]] = batch.first
        for origin, begin, finish in zip(origins.tolist(), begins.tolist(), finishes.tolist(), strict=True):
            own = self._results.previous(place, origin)[origin : origin + finish - begin]
            if len(heads) == 1 and not flipped:
                results = own
            else:
                results[begin:finish] = own
        if flipped:
            results[: length + 1] ^= flipped
        return Lanes((inputs[1 : length + 1],), results[1 : length + 1], inputs[:length], results[:length]), packed
