"""Does a piece of the checker's work in a child process, because it runs Python code of the user's.

Whatever that code prints, imports, caches or sets ends with the child, and if it ends the child, that is an error.
"""

import contextlib
import pickle
import signal
import tempfile
from collections.abc import Callable
from functools import partial
from multiprocessing.connection import Connection
from typing import Any, TypeVar

from ulpcheck.support.child_process import Child, error_for_parent, flush_output
from ulpcheck.support.errors import IncompleteError
from ulpcheck.support.fork_server.preloading import Preload
from ulpcheck.support.host_state import checker_state
from ulpcheck.support.launcher import Launcher
from ulpcheck.support.signals import interrupt_on_stop_signals

Answer = TypeVar("Answer")
Report = Callable[..., None]
_Work = Callable[[Report], Any]

_POLL_SECONDS = 0.2
_LOAD_SECONDS = 60.0
_running: str | None = None  # In a child: whose code it was started for.


def _serve(who: str, work: _Work | bytes, folder: str, connection: Connection) -> None:
    global _running

    def report(*progress: Any) -> None:
        connection.send(("progress", progress))
        connection.recv()  # Waits, so that the parent can stop the work at just this point.

    interrupt_on_stop_signals()
    _running, tempfile.tempdir = who, folder  # The parent removes that folder, however the child ends.
    try:
        with checker_state():
            reply = pickle.dumps(("answer", (pickle.loads(work) if isinstance(work, bytes) else work)(report)))
    except BaseException as error:
        reply = pickle.dumps(("error", error if isinstance(error, KeyboardInterrupt) else error_for_parent(error)))
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    flush_output()
    connection.send_bytes(reply)


def _reply(child: Child, who: str, report: Report | None) -> tuple[str, Any]:
    """Passes progress on until the answer or the error comes."""
    connection = child.connection
    # The last poll finds a reply that was sent just before the child ended.
    while not connection.closed and (
        (ready := connection.poll(_POLL_SECONDS)) or not child.has_ended() or connection.poll()
    ):
        if ready:
            try:
                kind, content = connection.recv()
            except (EOFError, OSError):
                break
            if kind != "progress":
                return kind, content
            if report:
                report(*content)
            with contextlib.suppress(OSError):
                connection.send(None)
    return "error", IncompleteError(f"the process that ran {who} {child.end()} before its work was done")


def _outcome(child: Child, who: str, report: Report | None) -> tuple[str, Any]:
    try:
        return _reply(child, who, report)
    except BaseException as error:
        child.interrupt()  # It saves its checkpoint, and tells what it had found.
        content = _reply(child, who, None)[1]
        if isinstance(error, KeyboardInterrupt) and isinstance(content, KeyboardInterrupt):
            raise content from None
        raise
    finally:
        child.end()


def isolated(
    who: str,
    function: Callable[[Report], Answer],
    report: Report | None = None,
    fresh: bool = False,
    preload: Preload | None = None,
) -> Answer:
    """Returns or raises what `function` does. It is given a way to call `report`, which runs in this process.

    `who` names the user's code for messages. A `fresh` child is not a fork, so it has none of this process's libraries.
    `preload` is what the child's workers will import.
    """
    if who == _running:
        return function(report or (lambda *progress: None))
    launcher = Launcher(preload or Preload(), _LOAD_SECONDS, fresh)
    while True:
        work: _Work | bytes = function
        if not launcher.forks:
            from ulpcheck.support.user_python import pickling

            work = pickling.dumps(function)
        with tempfile.TemporaryDirectory(prefix="ulpcheck-", ignore_cleanup_errors=True) as folder:
            child = launcher.start(partial(_serve, who, work, folder), fork=work is function)
            kind, content = _outcome(child, who, report)
        if kind == "answer":
            answer: Answer = content
            return answer
        if not launcher.should_start_again(child):
            raise content
