"""Does a piece of the checker's work in a child process, because it runs Python code of the user's.

Whatever that code prints, imports, caches or sets ends with the child, and if it ends the child, that is an error.
"""

import contextlib
import ctypes
import os
import pickle
import signal
import sys
import tempfile
import traceback
from collections.abc import Callable
from multiprocessing.connection import Connection, Pipe
from typing import Any, NoReturn, TypeVar

from ulpcheck.support.errors import IncompleteError, InternalError, UlpcheckError
from ulpcheck.support.host_state import checker_state
from ulpcheck.support.signals import interrupt_on_stop_signals

Answer = TypeVar("Answer")
Report = Callable[..., None]

_POLL_SECONDS = 0.2
_PR_SET_PDEATHSIG = 1
_C = ctypes.CDLL(None)
_BOOTSTRAP = """
import sys
from multiprocessing.connection import Connection
connection = Connection(int(sys.argv[1]))
sys.path[:], work = connection.recv()
from ulpcheck.support.isolation import serve
serve(connection, int(sys.argv[2]), sys.argv[3], work)
"""
_running: str | None = None  # In a child: whose code it was started for.


def flush_output() -> None:
    """Python's buffers and C's. A child ends without flushing them, and a fork would copy them."""
    for stream in (sys.stdout, sys.stderr):
        with contextlib.suppress(AttributeError, OSError, ValueError):
            stream.flush()
    _C.fflush(None)


def _detach(parent: int, folder: str) -> None:
    os.setsid()  # Ctrl-C then comes once, from the parent.
    if sys.platform == "linux":
        _C.prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)
    if os.getppid() != parent:
        os._exit(1)
    interrupt_on_stop_signals()
    os.dup2(2, 1)  # Standard output may be carrying JSON.
    sys.stdout = sys.stderr
    tempfile.tempdir = folder


def serve(
    connection: Connection, parent: int, folder: str, work: tuple[str, Callable[[Report], Any]] | bytes
) -> NoReturn:
    global _running

    def report(*progress: Any) -> None:
        connection.send(("progress", progress))
        connection.recv()

    try:
        _detach(parent, folder)
        try:
            with checker_state():
                _running, function = pickle.loads(work) if isinstance(work, bytes) else work
                reply = pickle.dumps(("answer", function(report)))
        except (UlpcheckError, KeyboardInterrupt) as error:
            reply = pickle.dumps(("error", error))
        except BaseException as error:
            failure = InternalError(f"internal error in a worker: {type(error).__name__}: {error}")
            failure.add_note(traceback.format_exc())
            reply = pickle.dumps(("error", failure))
        signal.signal(signal.SIGINT, signal.SIG_IGN)
        flush_output()
        connection.send_bytes(reply)
    finally:
        os._exit(0)


class _Child:
    def __init__(self, who: str, function: Callable[[Report], Any], folder: str, fresh: bool) -> None:
        from ulpcheck.workers.process import can_fork

        self._who, parent = who, os.getpid()
        self._status: int | None = None
        self._connection, theirs = Pipe()
        flush_output()
        with theirs:
            if can_fork() and not fresh:
                self._pid = os.fork()
                if self._pid == 0:
                    self._connection.close()
                    serve(theirs, parent, folder, (who, function))
                return
            from ulpcheck.support.user_python import pickling

            greeting = list(map(os.path.abspath, sys.path)), pickling.dumps((who, function))
            os.set_inheritable(theirs.fileno(), True)
            command = [sys.executable, "-P", "-c", _BOOTSTRAP, str(theirs.fileno()), str(parent), folder]
            self._pid = os.posix_spawn(sys.executable, command, os.environ)
        with contextlib.suppress(OSError):  # `reply` tells of a child that has died.
            self._connection.send(greeting)

    def _has_ended(self, flags: int) -> bool:
        if self._status is None and (waited := os.waitpid(self._pid, flags))[0]:
            self._status = os.waitstatus_to_exitcode(waited[1])
        return self._status is not None

    def reply(self, report: Report | None) -> tuple[str, Any]:
        """Passes progress on until the answer or the error comes."""
        # A process that the child started may keep the connection open after it.
        while (
            (ready := self._connection.poll(_POLL_SECONDS))
            or not self._has_ended(os.WNOHANG)
            or self._connection.poll()
        ):
            if ready:
                try:
                    kind, content = self._connection.recv()
                except (EOFError, OSError):
                    break
                if kind != "progress":
                    return kind, content
                if report:
                    report(*content)
                with contextlib.suppress(OSError):
                    self._connection.send(None)
        status = self.end()
        how = f"exited with status {status}" if status >= 0 else f"was ended by a signal ({signal.strsignal(-status)})"
        return "error", IncompleteError(f"the process that ran {self._who} {how} before its work was done")

    def interrupt(self) -> None:
        if self._status is None:
            os.kill(self._pid, signal.SIGINT)

    def end(self) -> int:
        """Kills the child and whatever it started."""
        for kill in (os.killpg, os.kill) if self._status is None else (os.killpg,):
            with contextlib.suppress(ProcessLookupError, PermissionError):
                kill(self._pid, signal.SIGKILL)
        self._has_ended(0)
        self._connection.close()
        return self._status or 0


def isolated(
    who: str, function: Callable[[Report], Answer], report: Report | None = None, fresh: bool = False
) -> Answer:
    """Returns or raises what `function` does. It is given a way to call `report`, which runs in this process.

    `who` names the user's code for messages. A `fresh` child is not a fork, so it has none of this process's libraries.
    """
    if who == _running:
        return function(report or (lambda *progress: None))
    with tempfile.TemporaryDirectory(prefix="ulpcheck-", ignore_cleanup_errors=True) as folder:
        child = _Child(who, function, folder, fresh)
        try:
            kind, content = child.reply(report)
        except BaseException as error:
            child.interrupt()  # It saves its checkpoint, and tells what it had found.
            content = child.reply(None)[1]
            if isinstance(error, KeyboardInterrupt) and isinstance(content, KeyboardInterrupt):
                raise content from None
            raise
        finally:
            child.end()
    if kind == "error":
        raise content
    answer: Answer = content
    return answer
