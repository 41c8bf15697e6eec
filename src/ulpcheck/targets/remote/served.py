"""A target behind a server, and the one runner for all of them."""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial

import numpy as np

from ulpcheck.kernels.cpu.script import Step
from ulpcheck.numbers.arrays import Columns, bits_dtype, columns_of, picked
from ulpcheck.numbers.formats import Flag, Rounding
from ulpcheck.numbers.signals import EDOM, ERANGE, ERRNO, FLAGS, names_of
from ulpcheck.support.cache import digest, file_digest
from ulpcheck.support.errors import UsageError
from ulpcheck.targets.base import Observation, Runner, Target
from ulpcheck.targets.native.compiler import split_flags
from ulpcheck.targets.remote.protocol import MAX_COUNT, Server, greeting
from ulpcheck.targets.unwritten import call_exposing_gaps

_SIGNALS = {"flags": FLAGS, "errno": ERRNO}
_FLAGS: tuple[Flag, ...] = ("invalid", "divide-by-zero", "overflow", "underflow", "inexact")
_STATE_FAULTS = {
    1: "a call left another rounding mode on",
    2: "a call changed the flushing of subnormals",
    4: "loading it left flush-to-zero on",
}
_MAX_HASHED_BYTES = 1 << 28


def split_command(text: str, label: str) -> tuple[str, ...]:
    """Into words, by a shell's rules for quotes. Nothing is expanded."""
    if not (words := split_flags(text, label)) or not words[0]:
        raise UsageError(f"{label} needs a command")
    return tuple(words)


def command_digest(command: Sequence[str]) -> str:
    """Of its words, and of the files that they name."""
    files = (word for word in command if os.path.isfile(word) and os.path.getsize(word) <= _MAX_HASHED_BYTES)
    return digest(*command, *(file_digest(file) or "" for file in files))


def _is_consecutive(arguments: Columns) -> bool:
    column = arguments[0]
    if len(arguments) > 1 or len(column) < 2 or int(column[-1]) - int(column[0]) != len(column) - 1:
        return False
    return bool((column[1:] > column[:-1]).all())


@dataclass(frozen=True, kw_only=True)
class ServedTarget(Target):
    command: tuple[str, ...]
    rounding: Rounding = "nearest"
    ftz: bool = False
    environment: dict[str, str] = field(default_factory=dict)  # For variables that are not set.

    @contextmanager
    def starting(self) -> Iterator[Sequence[str]]:
        """The whole command, which must work until the server has answered the greeting."""
        yield self.command

    def open(self) -> Runner:
        with self.starting() as command:
            server = Server(self.name, command, self.environment)
            return ServedRunner(self, server, server.greet(greeting(self.signature, self.rounding, self.ftz)))


class ServedRunner(Runner):
    chunk = MAX_COUNT

    def __init__(self, target: Target, server: Server, said: dict[str, str], watched: int = 0) -> None:
        """With `watched`, it is an observer of those signals."""
        self._target, self._server, self._said, self._watched = target, server, said, watched
        self._offered = sum(mask for word, mask in _SIGNALS.items() if word in said.get("signals", "").split())

    def _call(self, is_run: bool, signals: Columns, arguments: Columns, results: Columns, fills: Sequence[int]) -> None:
        for start in range(0, len(arguments[0]), MAX_COUNT):
            part = np.s_[start : start + MAX_COUNT]
            self._server.call(picked(arguments, part), picked(results + signals, part), fills, self._watched, is_run)

    def _run(self, is_run: bool, arguments: Columns, results: Columns) -> None:
        count = len(self._target.results)
        call_exposing_gaps(partial(self._call, is_run, results[count:]), arguments, results[:count], self._target)

    def run(self, arguments: Columns, results: Columns) -> None:
        self._run(_is_consecutive(arguments), arguments, results)

    def step(self, arguments: Columns, results: Columns) -> Step:
        return Step(finish=partial(self._run, True, arguments, results))

    def observe(self, arguments: tuple[int, ...]) -> Observation:
        if not self._offered:
            return Observation()
        results = (*(np.empty(1, bits_dtype(format)) for format in self._target.results), np.empty(1, np.uint8))
        self.observer(self._offered, False).run(columns_of([arguments], self._target.arguments), results)
        signals = int(results[-1][0])
        errno = {0: "0", EDOM: "EDOM", ERANGE: "ERANGE"}.get(signals & ERRNO, "another value")
        return Observation(
            tuple(flag for flag in _FLAGS if flag in names_of(signals)) if self._offered & FLAGS else None,
            errno if self._offered & ERRNO else None,
        )

    def observer(self, watched: int, in_blocks: bool) -> Runner:
        if missing := [word for word, mask in _SIGNALS.items() if watched & mask & ~self._offered]:
            raise UsageError(f"{self._target.name} does not report {' or '.join(missing)}")
        return ServedRunner(self._target, self._server, self._said, watched)

    def state_faults(self) -> list[str]:
        state, self._server.state = self._server.state, 0
        return [text for bit, text in _STATE_FAULTS.items() if state & bit]

    def details(self) -> dict[str, str]:
        return {f"server's {key}": value for key, value in self._said.items() if key != "signals"}
