"""The fork server's own side.

A request is one byte that comes with file descriptors: a report socket, the new child's connection, and the files that
it is to have open. The report socket gets the child's pid, and later its exit status. Closing it lets the child go.
"""

import contextlib
import fcntl
import gc
import importlib
import os
import pickle
import select
import signal
import socket
import struct
import sys
import time
from collections.abc import Sequence
from multiprocessing.connection import Connection
from typing import NoReturn

from ulpcheck.support.child_process import die_with_parent, flush_output, run_as_child
from ulpcheck.support.fork_server.preloading import Preload, give_up, hide_libraries, load_libraries
from ulpcheck.support.keeping import CHANGES_WITH_EACH_TEST, LoadedFiles

NUMBER = struct.Struct("i")
_MOST_DESCRIPTORS = 253  # Linux sends no more in one message.
_POLL_SECONDS = 0.5


def open_descriptors() -> list[int]:
    """The listing also has its own, which is closed by the time that it is read."""
    return [int(name) for name in os.listdir("/proc/self/fd") if os.path.lexists(f"/proc/self/fd/{name}")]


def _become_child(server: int, descriptors: Sequence[int]) -> NoReturn:
    """Puts each file at the number that it has in the client, and runs what the client sends."""
    try:
        with Connection(descriptors[0]) as first:
            numbers, test, serve = first.recv()
            moved = [fcntl.fcntl(each, fcntl.F_DUPFD, max(*numbers, *descriptors) + 1) for each in descriptors]
        for descriptor in descriptors[1:]:
            os.close(descriptor)
        if set(numbers) & set(open_descriptors()) - {0, 1, 2}:  # A library holds a file of that number.
            give_up()
        for descriptor, number in zip(moved[1:], numbers, strict=True):
            os.dup2(descriptor, number)
            os.close(descriptor)
        os.environ.pop(CHANGES_WITH_EACH_TEST, None)
        os.environ.update({CHANGES_WITH_EACH_TEST: test} if test else {})
        importlib.invalidate_caches()
        run_as_child(server, pickle.loads(serve), Connection(moved[0]))
    finally:
        give_up()


class _Server:
    def __init__(self, requests: socket.socket) -> None:
        self._requests, self._client, self._open = requests, os.getppid(), True
        self._children: dict[socket.socket, int] = {}  # Pids, by report socket. None is reaped, so none is reused.
        self._running: set[socket.socket] = set()
        self._woken, self._wake = socket.socketpair()
        self._wake.setblocking(False)
        self._on_child_exit = signal.signal(signal.SIGCHLD, lambda number, frame: None)
        signal.set_wakeup_fd(self._wake.fileno(), warn_on_full_buffer=False)

    def _fork(self) -> None:
        request, descriptors, *_ = socket.recv_fds(self._requests, 1, _MOST_DESCRIPTORS)
        if not request:
            self._open = False
            return
        report, server = socket.socket(fileno=descriptors.pop(0)), os.getpid()
        if (pid := os.fork()) == 0:
            signal.set_wakeup_fd(-1)
            signal.signal(signal.SIGCHLD, self._on_child_exit)
            for own in (report, self._requests, self._woken, self._wake, *self._children):
                own.close()
            _become_child(server, descriptors)
        for descriptor in descriptors:
            os.close(descriptor)
        self._children[report] = pid
        self._running.add(report)
        self._tell(report, pid)

    @staticmethod
    def _tell(report: socket.socket, number: int) -> None:
        with contextlib.suppress(OSError):
            report.send(NUMBER.pack(number))

    def _report_exits(self) -> None:
        self._woken.recv(4096)
        for report in list(self._running):
            if ended := os.waitid(os.P_PID, self._children[report], os.WEXITED | os.WNOHANG | os.WNOWAIT):
                self._running.remove(report)
                self._tell(report, ended.si_status if ended.si_code == os.CLD_EXITED else -ended.si_status)

    def _let_go(self, report: socket.socket) -> None:
        pid = self._children.pop(report)
        self._running.discard(report)
        for kill in (os.killpg, os.kill):
            with contextlib.suppress(ProcessLookupError, PermissionError):
                kill(pid, signal.SIGKILL)
        os.waitpid(pid, 0)
        report.close()

    def run(self, idle_seconds: float) -> None:
        """Until the client dies; or, once no child is running, until it hangs up or stays away too long."""
        last_busy = time.monotonic()
        while os.getppid() == self._client:
            if not self._running and (not self._open or time.monotonic() - last_busy > idle_seconds):
                break
            sockets, poll = [self._woken, *self._children, *[self._requests] * self._open], select.poll()
            for each in sockets:
                poll.register(each, select.POLLIN)
            ready = dict(poll.poll(1000 * _POLL_SECONDS))
            for each in [each for each in sockets if each.fileno() in ready]:
                if each is self._woken:
                    self._report_exits()
                elif each is self._requests:
                    self._fork()
                else:
                    self._let_go(each)
                last_busy = time.monotonic()
        for report in list(self._children):
            self._let_go(report)


def serve_forks(preload: Preload, modules: Sequence[str], start: int, idle_seconds: float, client: Connection) -> None:
    """Its first message is its `LoadedFiles`. If it cannot serve, it ends without one."""
    # A pipe that stayed open here would keep whoever reads it waiting.
    for descriptor in set(open_descriptors()) - {0, 1, 2, client.fileno()}:
        if os.get_inheritable(descriptor):
            os.close(descriptor)
    gc.disable()
    for module in ("cloudpickle", *modules, *preload.modules):  # Every child's work is pickled by the first.
        with contextlib.suppress(ImportError):  # It needs an extra that is not installed.
            importlib.import_module(module)
    checkers = set(sys.modules)
    if not load_libraries(preload):
        return
    files = LoadedFiles(start)
    hide_libraries(preload, checkers)
    gc.freeze()  # A collection in a fork would copy every page that it looked at.
    gc.enable()
    flush_output()
    with open(os.devnull, "r+b") as nothing:
        for standard in range(3):
            os.dup2(nothing.fileno(), standard)
    server = _Server(socket.socket(fileno=client.fileno()))
    die_with_parent(False)  # It must outlive the thread that started it.
    client.send(files)
    server.run(idle_seconds)
