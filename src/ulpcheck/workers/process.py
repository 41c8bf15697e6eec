"""One worker process, which answers jobs and notes each call of the target."""

import os
import pickle
import signal
from functools import partial
from multiprocessing.connection import Connection
from typing import Any

from ulpcheck.support.anonymous_file import anonymous_file
from ulpcheck.support.child_process import error_for_parent
from ulpcheck.support.errors import UlpcheckError
from ulpcheck.support.launcher import Launcher
from ulpcheck.support.signals import STOP_SIGNALS
from ulpcheck.workers import last_call
from ulpcheck.workers.executor import Setup
from ulpcheck.workers.last_call import LastCall


def _die_quietly_on_signals() -> None:
    """The parent explains a crash, and runs the target again to find its input, so a dump of each would be noise."""
    import faulthandler
    import resource

    for number in (*STOP_SIGNALS, signal.SIGFPE):  # gmpy2 installs a handler for the last.
        if number != signal.SIGHUP or signal.getsignal(number) != signal.SIG_IGN:  # As under nohup.
            signal.signal(number, signal.SIG_DFL)
    faulthandler.disable()
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))


def _serve(setup: Setup | bytes, last_call_descriptor: int, connection: Connection) -> None:
    """Answers jobs until the connection closes."""
    _die_quietly_on_signals()
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)  # A target that reads standard input must not wait for it.
    reply: tuple[Any, UlpcheckError | None]
    state, own_last_call = None, LastCall(last_call_descriptor)
    while True:
        job, argument = connection.recv()
        try:
            if state is None:
                state = (pickle.loads(setup) if isinstance(setup, bytes) else setup)(own_last_call)
            reply = job(state, argument), None
        except Exception as error:
            reply = None, error_for_parent(error)
        connection.send(reply)


def setup_for_workers(setup: Setup, launcher: Launcher) -> Setup | bytes:
    """Pickled, unless workers should be forked: when that is quickest, or when nothing else can carry the target."""
    if launcher.forks:
        return setup
    from ulpcheck.support.user_python import pickling

    try:
        return pickling.dumps(setup)
    except Exception:
        return setup


class Worker:
    def __init__(self, setup: Setup | bytes, launcher: Launcher) -> None:
        self.pending: list[tuple[Any, bytes]] = []  # The jobs sent and not yet answered: the argument and the message.
        self.has_answered = False
        with anonymous_file() as shared:
            shared.truncate(last_call.SIZE)
            self.last_call = LastCall(descriptor := shared.fileno())
            serve = partial(_serve, setup, descriptor)
            self.process = launcher.start(serve, not isinstance(setup, bytes), [descriptor])
        self.connection = self.process.connection
