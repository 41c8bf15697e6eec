"""A child process and a connection to it: how it is started, and how it is ended with all that it started."""

import contextlib
import ctypes
import os
import pickle
import signal
import sys
import threading
import traceback
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from multiprocessing.connection import Connection, Pipe
from types import ModuleType
from typing import NoReturn

from ulpcheck.support.errors import InternalError, UlpcheckError, explained

_NOT_FORK_SAFE = ("jax", "torch", "cupy", "pyopencl", "tensorflow", "triton", "numba")
_PR_SET_PDEATHSIG = 1
_C = ctypes.CDLL(None)
# A new interpreter takes this one's module path first, so that what it is sent unpickles as it would here.
_BOOTSTRAP = """
import pickle, sys
from multiprocessing.connection import Connection
connection = Connection(int(sys.argv[1]))
sys.path[:], main = connection.recv()
pickle.loads(main)(connection)
"""

inherited_modules: dict[str, ModuleType] = {}  # In a forked child: those that its parent had imported.


def _has_gpu_driver() -> bool:
    """Once that is initialised, a fork cannot use a GPU."""
    with contextlib.suppress(OSError):
        return bool(ctypes.CDLL("libcuda.so.1", os.RTLD_NOLOAD | os.RTLD_LAZY))
    return False


def can_fork() -> bool:
    """A fork starts at once, but copies no threads, and so would break a library that has started its own."""
    alone = sys.platform == "linux" and threading.active_count() == 1
    return alone and not any(map(sys.modules.get, _NOT_FORK_SAFE)) and not _has_gpu_driver()


def flush_output() -> None:
    """Python's buffers and C's. A child ends without flushing them, and a fork would copy them."""
    for stream in (sys.stdout, sys.stderr):
        with contextlib.suppress(AttributeError, OSError, ValueError):
            stream.flush()
    _C.fflush(None)


def error_for_parent(error: BaseException) -> UlpcheckError:
    """Any exception but ours is a bug and may not pickle, so it is sent as text. Call this while handling it."""
    if known := explained(error):
        return known
    failure = InternalError(f"internal error in a worker: {type(error).__name__}: {error}")
    failure.add_note(traceback.format_exc())
    return failure


def die_with_parent(dies: bool) -> None:
    """Linux takes for the parent the thread that started this process."""
    if sys.platform == "linux":
        _C.prctl(_PR_SET_PDEATHSIG, signal.SIGKILL if dies else 0)


def how_it_ended(status: int | None) -> str:
    """From an exit status, or minus a signal's number."""
    if (number := -(status or 0)) <= 0:
        return f"exited with status {status}"
    name = signal.Signals(number).name if number in list(signal.Signals) else f"signal {number}"
    return f"crashed with {name} ({signal.strsignal(number)})"


def run_as_child(parent: int, serve: Callable[[Connection], None], connection: Connection) -> NoReturn:
    try:
        os.setsid()  # The terminal's Ctrl-C then reaches only the parent, and there is a process group to kill.
        die_with_parent(True)
        if os.getppid() == parent:  # Otherwise the parent died before that took effect.
            signal.pthread_sigmask(signal.SIG_UNBLOCK, [signal.SIGINT])
            os.dup2(2, 1)  # Standard output may be carrying JSON.
            sys.stdout = sys.stderr
            serve(connection)
    finally:
        os._exit(0)  # A fork must neither return to its parent's code nor run its exit handlers.


def _spawn(connection: Connection, descriptors: Sequence[int], environment: Mapping[str, str]) -> int:
    # Copying a descriptor back in the child lets it survive the exec, without showing it to other threads' children.
    copies = {os.dup(descriptor): descriptor for descriptor in (connection.fileno(), *descriptors)}
    try:
        return os.posix_spawn(
            sys.executable,
            [sys.executable, "-P", "-c", _BOOTSTRAP, str(connection.fileno())],
            environment,
            file_actions=[(os.POSIX_SPAWN_DUP2, *pair) for pair in copies.items()],
            setsigmask=[signal.SIGINT],  # Ctrl-C while Python starts would print a traceback.
        )
    finally:
        for copy in copies:
            os.close(copy)


class Child:
    """Runs `serve` on the other end of `connection`, with these file descriptors open.

    Unless it is a fork, the child is a new interpreter, and `serve` must pickle.
    """

    status: int | None = None  # Once it is known to have ended: its exit status, or minus the signal's number.
    is_new_interpreter = False

    def __init__(
        self,
        serve: Callable[[Connection], None],
        fork: bool,
        descriptors: Sequence[int] = (),
        environment: Mapping[str, str] | None = None,
    ) -> None:
        main = partial(run_as_child, os.getpid(), serve)
        self.is_new_interpreter = not fork
        self.connection, theirs = Pipe()
        flush_output()
        with theirs:
            self.pid = os.fork() if fork else _spawn(theirs, descriptors, environment or os.environ)
            if self.pid == 0:
                self.connection.close()
                inherited_modules.update(sys.modules)
                main(theirs)
        if not fork:
            try:
                with contextlib.suppress(OSError):  # It has died, which the next use of the connection will show.
                    self.connection.send((list(map(os.path.abspath, sys.path)), pickle.dumps(main)))
            except BaseException:
                self.end()
                raise

    def _wait(self, flags: int) -> None:
        try:
            if self.status is None and (waited := os.waitpid(self.pid, flags))[0]:
                self.status = os.waitstatus_to_exitcode(waited[1])
        except ChildProcessError:  # The calling program ignores SIGCHLD, so the system keeps no status.
            self.status = 0

    def has_ended(self) -> bool:
        """The connection cannot always tell, since a process that the child started may keep it open."""
        self._wait(os.WNOHANG)
        return self.status is not None

    def interrupt(self) -> None:
        if not self.has_ended():
            os.kill(self.pid, signal.SIGINT)

    def kill(self) -> None:
        """Kills the child and whatever it started, without waiting."""
        if not self.connection.closed:
            # A child that has only just started has no process group yet.
            for kill in (os.killpg, os.kill) if self.status is None else (os.killpg,):
                with contextlib.suppress(ProcessLookupError, PermissionError):
                    kill(self.pid, signal.SIGKILL)

    def end(self) -> str:
        """Kills it and waits. Returns how it ended, as in "exited with status 1"."""
        if not self.connection.closed:
            self.kill()
            self._wait(0)
            self.connection.close()
        return how_it_ended(self.status)
