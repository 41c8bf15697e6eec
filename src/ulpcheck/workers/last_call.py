"""Shared memory in which a worker notes each call of the target before making it, to explain a crash or a hang."""

import mmap
import os
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

import numpy as np

from ulpcheck.numbers.arrays import Columns
from ulpcheck.numbers.signature import MAX_ARGUMENTS
from ulpcheck.support.errors import TargetFault

CALL_SIZE = 1 << 18  # The most inputs that one call of a foreign target gets.
IDLE, LOADING, CALLING = range(3)
_FIELDS = 7  # The state and its start; then the call's side, arity, length, offset and stride.
_HEADER = _FIELDS + MAX_ARGUMENTS  # Each argument's item size follows.
SIZE = 8 * (_HEADER + MAX_ARGUMENTS * CALL_SIZE)


class Call(NamedTuple):
    side: int  # Which target, where a worker holds two.
    arguments: Columns
    offset: int
    stride: int


class LastCall:
    def __init__(self, descriptor: int) -> None:
        memory = np.frombuffer(mmap.mmap(descriptor, SIZE), np.int64)
        self._header, self._arguments = memory[:_HEADER], memory[_HEADER:].reshape(MAX_ARGUMENTS, -1)
        self._fault: TargetFault | None = None  # After one, as after a crash, the record stays as it is.
        self._pid = os.getpid()

    @contextmanager
    def during(self, state: int, call: Call | None = None) -> Iterator[None]:
        if self._fault:
            raise self._fault
        if call:
            length, sizes = min(len(call.arguments[0]), CALL_SIZE), [column.itemsize for column in call.arguments]
            for line, column in zip(self._arguments, call.arguments, strict=False):
                line.view(column.dtype)[:length] = column[:length]
            self._header[2 : _FIELDS + len(sizes)] = call.side, len(sizes), length, call.offset, call.stride, *sizes
        self._header[1] = time.monotonic_ns()
        self._header[0] = state
        try:
            yield
        except TargetFault as fault:
            self._fault = fault
            raise
        finally:
            if os.getpid() != self._pid:  # The target forked, and its child must not go on as a second worker.
                os._exit(0)
            self._header[0] = state if self._fault else IDLE

    @property
    def state(self) -> int:
        return int(self._header[0])

    @property
    def seconds(self) -> float:
        """How long the present state has lasted."""
        return (time.monotonic_ns() - int(self._header[1])) / 1e9

    def noted_call(self) -> Call:
        side, arity, length, offset, stride, *sizes = self._header[2:].tolist()
        lines = zip(self._arguments[:arity], sizes, strict=False)
        return Call(side, tuple(line.view(f"u{size}")[:length].copy() for line, size in lines), offset, stride)
