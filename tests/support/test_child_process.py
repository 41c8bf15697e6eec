"""Child processes, forked and spawned, and the work that is isolated in them."""

import os
import signal
import subprocess
import sys
import time

import psutil
import pytest

from ulpcheck.support.errors import IncompleteError, InternalError, UsageError
from ulpcheck.support.isolation import isolated

either_start = pytest.mark.parametrize("fresh", [False, True], ids=["fork", "spawn"])


@either_start
def test_progress_and_the_answer_come_back_and_output_goes_to_standard_error(fresh, capfd):
    def work(report):
        report(1, 2)
        os.write(1, b"noise")
        return os.getpid(), os.getsid(0), signal.pthread_sigmask(signal.SIG_BLOCK, [])

    seen = []
    pid, session, blocked = isolated("it", work, lambda *progress: seen.append(progress), fresh)
    assert pid == session != os.getpid()
    assert (seen, blocked) == ([(1, 2)], set())
    assert capfd.readouterr() == ("", "noise")


@pytest.mark.parametrize(
    ("work", "kind", "message"),
    [
        (lambda _: os._exit(7), IncompleteError, "the process that ran it exited with status 7"),
        (lambda _: signal.raise_signal(signal.SIGKILL), IncompleteError, "ran it crashed with SIGKILL"),
        (lambda _: {}["absent"], InternalError, "KeyError: 'absent'"),
        (lambda _: exec("raise error", {"error": UsageError("as it is")}), UsageError, "^as it is$"),
    ],
)
def test_each_way_of_failing_is_an_error_in_the_parent(work, kind, message):
    with pytest.raises(kind, match=message):
        isolated("it", work)


def is_running(pid):
    try:
        return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


@either_start
def test_a_death_is_seen_though_a_grandchild_holds_the_connection_and_that_is_ended_too(fresh):
    def work(report):
        if (pid := os.fork()) == 0:
            time.sleep(60)
        else:
            report(pid)
        os._exit(3)

    pids, deadline = [], time.monotonic() + 30
    with pytest.raises(IncompleteError, match="status 3"):
        isolated("it", work, pids.append, fresh)
    while is_running(pids[0]) and time.monotonic() < deadline:
        time.sleep(0.01)
    assert time.monotonic() < deadline


def test_a_spawned_child_can_read_a_pipe_that_the_shell_gave_its_parent():
    reading, writing = os.pipe()
    os.set_inheritable(reading, True)
    os.write(writing, b"inputs")
    try:
        assert isolated("it", lambda _: os.read(reading, 6), fresh=True) == b"inputs"
    finally:
        os.close(reading)
        os.close(writing)


def test_a_program_that_ignores_its_childrens_ends_can_run_a_check():
    program = (
        "import signal, ulpcheck; signal.signal(signal.SIGCHLD, signal.SIG_IGN); "
        "assert ulpcheck.check('libm:sqrtf', range=(1, 1.0001), exhaustive=True, max_ulp=1).passed"
    )
    subprocess.run([sys.executable, "-c", program], check=True, timeout=60)
