"""Shared memory in which a worker notes each call of the target before making it, to explain a crash or a hang."""

import mmap
import os
import time
from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import Any, NamedTuple, Self

import numpy as np

from ulpcheck.numbers.arrays import Bits, Columns
from ulpcheck.numbers.signature import MAX_ARGUMENTS
from ulpcheck.support.errors import TargetFault

CALL_SIZE = 1 << 18  # The most inputs that one call of a foreign target gets.
IDLE, LOADING, CALLING = range(3)
_FIELDS = 7  # The state and its serial number; then the call's side, arity, length, offset and stride.
_HEADER = _FIELDS + MAX_ARGUMENTS  # Each argument's item size follows.
SIZE = 8 * (_HEADER + MAX_ARGUMENTS * CALL_SIZE)
# Notes the arguments of a call, or with `span` the first and last of consecutive ones. It may be given none.
Recording = Callable[[Columns, bool], AbstractContextManager[None]]


class Call(NamedTuple):
    side: int  # Which target, where a worker holds two.
    arguments: Columns  # None at all, if they were drawn on a GPU and never left it.
    offset: int
    stride: int


class LastCall:
    def __init__(self, descriptor: int) -> None:
        memory = mmap.mmap(descriptor, SIZE)
        # A memoryview is written several times as quickly as an array, which counts where calls are short.
        self._header = memoryview(memory).cast("q")[:_HEADER]
        lines = np.frombuffer(memory, np.int64)[_HEADER:].reshape(MAX_ARGUMENTS, -1)
        self._lines = {size: list(lines.view(f"u{size}")) for size in (1, 2, 4, 8)}  # By the size of an item.
        self._fault: TargetFault | None = None  # After one, as after a crash, the record stays as it is.
        self._pid = os.getpid()
        self._progress, self._since = (0, 0), 0

    def during(self, state: int, call: Call | None = None) -> Self:
        """For a `with` statement. The state lasts until its end."""
        if self._fault:
            raise self._fault
        header = self._header
        if call:
            side, arguments, offset, stride = call
            length = min(len(arguments[0]), CALL_SIZE) if arguments else 0
            for place, column in enumerate(arguments):
                header[_FIELDS + place] = size = column.itemsize
                self._lines[size][place][:length] = column if len(column) == length else column[:length]
            header[2], header[3], header[4], header[5], header[6] = side, len(arguments), length, offset, stride
        header[1] += 1
        header[0] = state
        return self

    def __enter__(self) -> None:
        pass

    def __exit__(self, kind: object, error: object, traceback: object) -> None:
        if os.getpid() != self._pid:  # The target forked, and its child must not go on as a second worker.
            os._exit(0)
        if isinstance(error, TargetFault):
            self._fault = error
        if not self._fault:
            self._header[0] = IDLE

    @property
    def state(self) -> int:
        return self._header[0]

    def span(self, dtype: np.dtype[Any]) -> Bits:
        """Where the two ends of a call of consecutive inputs are noted. A script writes them anew for each call."""
        return self._lines[dtype.itemsize][0][:2]

    def seconds(self) -> float:
        """How long the present state, or the present call of a script, has lasted since this first saw it."""
        now, progress = time.monotonic_ns(), (self._header[1], int(self._lines[8][0][0]))
        if progress != self._progress:
            self._progress, self._since = progress, now
        return (now - self._since) / 1e9

    def noted_call(self) -> Call:
        side, arity, length, offset, stride, *sizes = self._header[2:].tolist()
        arguments = (self._lines[size][place][:length].copy() for place, size in enumerate(sizes[:arity]))
        return Call(side, tuple(arguments), offset, stride)
