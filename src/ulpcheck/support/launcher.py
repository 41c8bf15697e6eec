"""Starts a check's child processes in the quickest way that is safe: as forks, from a fork server, or from nothing."""

import contextlib
from collections.abc import Callable, Sequence
from functools import cached_property
from multiprocessing.connection import Connection

from ulpcheck.support.child_process import Child, can_fork
from ulpcheck.support.fork_server.client import ForkServer, ServedChild, server_for
from ulpcheck.support.fork_server.preloading import GAVE_UP, Preload, is_preloaded
from ulpcheck.support.keeping import idle_seconds


class Launcher:
    def __init__(self, preload: Preload | None, load_seconds: float, fresh: bool = False) -> None:
        """Without `preload` no fork server is used. A `fresh` child has none of this process's libraries."""
        self._preload, self._load_seconds = preload if preload and idle_seconds() else None, load_seconds
        self._may_fork = not fresh and can_fork()

    @cached_property
    def _server(self) -> ForkServer | None:
        return server_for(self._preload, self._load_seconds) if self._preload else None

    @property
    def forks(self) -> bool:
        """Whether children should be forks of this process. Otherwise what they are given must be pickled."""
        return self._may_fork and (not self._preload or is_preloaded(self._preload) or not self._server)

    def start(self, serve: Callable[[Connection], None], fork: bool, descriptors: Sequence[int] = ()) -> Child:
        if not fork and self._server:
            with contextlib.suppress(OSError):
                return ServedChild(self._server.requests, serve, descriptors)
        return Child(serve, fork, descriptors)

    def should_start_again(self, ended: Child) -> bool:
        """Whether a child ended because it cannot use what was preloaded. Later ones are then new interpreters."""
        if ended.status != GAVE_UP or ended.is_new_interpreter:
            return False
        self._may_fork, self._server = False, None
        return True
