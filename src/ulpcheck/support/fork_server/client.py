"""The fork servers that this process keeps, and the children that they start for it."""

import atexit
import contextlib
import os
import pickle
import select
import signal
import socket
import sys
import threading
from collections.abc import Callable, Sequence
from functools import partial
from multiprocessing.connection import Connection, Pipe

from ulpcheck.support.child_process import Child, flush_output
from ulpcheck.support.fork_server.preloading import Preload
from ulpcheck.support.fork_server.server import NUMBER, open_descriptors, serve_forks
from ulpcheck.support.keeping import CHANGES_WITH_EACH_TEST, LoadedFiles, file_clock, idle_seconds, inheritance

_MOST_SERVERS = 3


def _hang_up(end: socket.socket) -> None:
    """Closing would not do, since a fork of this process may hold a copy."""
    with contextlib.suppress(OSError):
        end.shutdown(socket.SHUT_RDWR)
    end.close()


def _inheritable_descriptors() -> list[int]:
    found = []
    for descriptor in open_descriptors():
        with contextlib.suppress(OSError):  # Another thread has closed it.
            found += [descriptor] * os.get_inheritable(descriptor)
    return found


class ServedChild(Child):
    """It has the files that a new interpreter would have. Making one raises OSError if the server is gone."""

    def __init__(self, requests: socket.socket, serve: Callable[[Connection], None], descriptors: Sequence[int]):
        numbers = sorted({*_inheritable_descriptors(), *descriptors})
        (self._report, their_report), (self.connection, theirs) = socket.socketpair(), Pipe()
        flush_output()
        try:
            with their_report, theirs:
                socket.send_fds(requests, [b"f"], [their_report.fileno(), theirs.fileno(), *numbers])
            self.connection.send((numbers, os.environ.get(CHANGES_WITH_EACH_TEST), pickle.dumps(serve)))
            if (pid := self._read()) is None:
                raise ConnectionError
            self.pid = pid
        except BaseException:
            _hang_up(self._report)
            self.connection.close()
            raise

    def _read(self) -> int | None:
        with contextlib.suppress(ConnectionError):
            if data := self._report.recv(NUMBER.size, socket.MSG_WAITALL):
                return int(NUMBER.unpack(data)[0])
        return None

    def _reports(self, event: int, milliseconds: int | None) -> bool:
        poll = select.poll()
        poll.register(self._report, event)
        return bool(poll.poll(milliseconds))

    def _wait(self, flags: int) -> None:
        if self.status is None and self._reports(select.POLLIN, 0 if flags & os.WNOHANG else None):
            status = self._read()
            self.status = -signal.SIGKILL if status is None else status  # A server's children die with it.

    def kill(self) -> None:
        # Once the server has gone, so has the child, and its pid may be another's.
        if not self.connection.closed and not self._reports(select.POLLHUP, 0):
            super().kill()

    def end(self) -> str:
        try:
            return super().end()
        finally:
            _hang_up(self._report)


class ForkServer:
    def __init__(self, key: object, process: Child) -> None:
        self.key, self.process = key, process
        self.files: LoadedFiles | None = None  # None if it could not import the libraries, or cannot fork with them.
        self.requests = socket.socket(fileno=os.dup(process.connection.fileno()))

    def wait_until_ready(self, seconds: float) -> None:
        try:
            with contextlib.suppress(EOFError, OSError):
                self.files = self.process.connection.recv() if self.process.connection.poll(seconds) else None
        finally:
            if not self.files:
                self.end()

    def end(self) -> None:
        _hang_up(self.requests)
        self.process.end()


class _Servers:
    def __init__(self) -> None:
        self.lock = threading.Lock()
        self.kept: list[ForkServer] = []  # The one that was used last is last.
        self.retired: list[ForkServer] = []  # Each ends by itself when its last child has.

    def retire(self, server: ForkServer) -> None:
        self.kept.remove(server)
        _hang_up(server.requests)
        self.retired.append(server)

    def tidy(self) -> None:
        for server in [each for each in self.kept if each.files and each.process.has_ended()]:
            self.retire(server)
        for server in [each for each in self.retired if each.process.has_ended()]:
            server.process.connection.close()  # Its pid is free now, so it must not be sent a signal.
            self.retired.remove(server)


_servers = _Servers()


def _forget_servers() -> None:
    """They are the parent's. This closes the copies of their sockets."""
    global _servers
    for server in _servers.kept + _servers.retired:
        server.requests.close()
        server.process.connection.close()
    _servers = _Servers()


@atexit.register
def end_servers() -> None:
    _servers.tidy()
    for servers in (_servers.kept, _servers.retired):
        while servers:
            servers.pop().end()


os.register_at_fork(after_in_child=_forget_servers)


def _checker_modules() -> list[str]:
    """Those that this process needed, as its workers mostly will."""
    return [name for name in list(sys.modules) if name.startswith("ulpcheck.") and name != "ulpcheck.__main__"]


def server_for(preload: Preload, load_seconds: float) -> ForkServer | None:
    """One whose forks are as a new interpreter would now be. None if there can be none."""
    environment = os.environ | dict(preload.environment)
    if not (idle := idle_seconds()):
        return None
    try:
        key = preload, inheritance(environment)
    except OSError:
        return None
    with _servers.lock:
        _servers.tidy()
        server = next((each for each in _servers.kept if each.key == key), None)
        if server and server.files and not server.files.are_unchanged():
            _servers.retire(server)
            server = None
        if server:
            _servers.kept.remove(server)
        else:
            if len(_servers.kept) == _MOST_SERVERS:
                _servers.retire(_servers.kept[0])
            serve = partial(serve_forks, preload, _checker_modules(), file_clock(), idle)
            server = ForkServer(key, Child(serve, fork=False, environment=environment))
            server.wait_until_ready(load_seconds)
        _servers.kept.append(server)
    return server if server.files else None
