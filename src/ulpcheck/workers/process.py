"""One worker process: how it is started, what it does, and how it is ended."""

import contextlib
import ctypes
import os
import pickle
import signal
import subprocess
import sys
import threading
import traceback
from multiprocessing.connection import Connection, Pipe
from typing import Any

from ulpcheck.support.errors import InternalError, UlpcheckError
from ulpcheck.support.signals import STOP_SIGNALS
from ulpcheck.targets.native.loader import anonymous_file
from ulpcheck.workers import last_call
from ulpcheck.workers.executor import Setup
from ulpcheck.workers.last_call import LastCall

_NOT_FORK_SAFE = ("jax", "torch", "cupy", "pyopencl", "tensorflow", "triton", "numba")
_PR_SET_PDEATHSIG = 1
# Takes this process's module path first, so that the setup unpickles as it would here.
_BOOTSTRAP = """
import sys
from multiprocessing.connection import Connection
connection = Connection(int(sys.argv[1]))
sys.path[:] = connection.recv()
from ulpcheck.workers.process import serve
serve(connection, int(sys.argv[2]), int(sys.argv[3]), connection.recv_bytes())
"""


def _has_gpu_driver() -> bool:
    """Once that is initialised, a fork cannot use a GPU."""
    with contextlib.suppress(OSError):
        return bool(ctypes.CDLL("libcuda.so.1", os.RTLD_NOLOAD | os.RTLD_LAZY))
    return False


def can_fork() -> bool:
    """A fork starts at once, but copies no threads, and so would break a library that has started its own."""
    alone = sys.platform == "linux" and threading.active_count() == 1
    return alone and not any(map(sys.modules.get, _NOT_FORK_SAFE)) and not _has_gpu_driver()


def _detach(parent: int) -> None:
    """Gives the worker a process group to be killed by, ties its life to its parent's, and clears standard output."""
    with contextlib.suppress(PermissionError):
        os.setsid()
    if sys.platform == "linux":
        ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)
    if os.getppid() != parent:
        os._exit(1)
    for number in (*STOP_SIGNALS, signal.SIGFPE):  # gmpy2 takes the last for itself.
        if number != signal.SIGHUP or signal.getsignal(number) != signal.SIG_IGN:  # As under nohup.
            signal.signal(number, signal.SIG_DFL)
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    sys.stdout = sys.stderr
    import faulthandler
    import resource

    faulthandler.disable()
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))


def serve(connection: Connection, last_call_descriptor: int, parent: int, setup: Setup | bytes) -> None:
    """Answers jobs until the connection closes. Never returns."""
    try:
        _detach(parent)
        reply: tuple[Any, UlpcheckError | None]
        state, own_last_call = None, LastCall(last_call_descriptor)
        while True:
            job, argument = connection.recv()
            try:
                if state is None:
                    state = (pickle.loads(setup) if isinstance(setup, bytes) else setup)(own_last_call)
                reply = job(state, argument), None
            except UlpcheckError as error:
                reply = None, error
            except Exception as error:
                failure = InternalError(f"internal error in a worker: {type(error).__name__}: {error}")
                failure.add_note(traceback.format_exc())
                reply = None, failure
            connection.send(reply)
    finally:
        os._exit(0)


def pickled_for_spawning(setup: Setup) -> bytes | None:
    """None where the worker should be forked: when that is safe, or when nothing else can carry the target."""
    if can_fork():
        return None
    from ulpcheck.support.user_python import pickling

    try:
        return pickling.dumps(setup)
    except Exception:
        return None


class Worker:
    def __init__(self, setup: Setup, pickled: bytes | None) -> None:
        self.connection, theirs = Pipe()
        self.pending: list[Any] = []  # The arguments of the jobs sent and not yet answered.
        self._process: subprocess.Popen[bytes] | None = None
        self._status: int | None = None
        with theirs, anonymous_file() as shared:
            shared.truncate(last_call.SIZE)
            self.last_call = LastCall(shared.fileno())
            descriptors, parent = (theirs.fileno(), shared.fileno()), os.getpid()
            if pickled is not None:
                command = [sys.executable, "-P", "-c", _BOOTSTRAP, *map(str, (*descriptors, parent))]
                self._process = subprocess.Popen(command, pass_fds=descriptors, start_new_session=True)
                self.pid = self._process.pid
            else:
                sys.stdout.flush()
                sys.stderr.flush()
                self.pid = os.fork()
                if self.pid == 0:
                    self.connection.close()
                    serve(theirs, shared.fileno(), parent, setup)
        self._greeting = pickled

    def send(self, message: bytes) -> None:
        if self._greeting is not None:
            self.connection.send([os.path.abspath(entry) for entry in sys.path])
            self.connection.send_bytes(self._greeting)
            self._greeting = None
        self.connection.send_bytes(message)

    def has_died(self) -> bool:
        """For a worker whose own children keep its connection open."""
        return hasattr(os, "waitid") and os.waitid(os.P_PID, self.pid, os.WEXITED | os.WNOHANG | os.WNOWAIT) is not None

    def end(self) -> int:
        """Kills the worker and whatever it started. Returns its exit status, or minus the signal that ended it."""
        if self._status is None:
            for kill in (os.killpg, os.kill):
                with contextlib.suppress(ProcessLookupError, PermissionError):
                    kill(self.pid, signal.SIGKILL)
            self._status = (
                self._process.wait() if self._process else os.waitstatus_to_exitcode(os.waitpid(self.pid, 0)[1])
            )
            self.connection.close()
        return self._status
