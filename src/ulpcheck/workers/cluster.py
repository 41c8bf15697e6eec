"""Runs jobs on Dask distributed. A worker's setup travels with them, and carries the user's source or library."""

import contextlib
import logging
import pickle
import queue
import threading
import time
import uuid
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

from ulpcheck.support.errors import IncompleteError, UlpcheckError, UsageError
from ulpcheck.support.host_state import checker_state
from ulpcheck.support.user_python import pickling
from ulpcheck.support.version import __version__
from ulpcheck.targets.base import Target
from ulpcheck.workers.executor import Answer, Argument, Executor, Inline, Job, Setup
from ulpcheck.workers.pool import Pool

_POLL_SECONDS = 0.25
_CONNECT_SECONDS = 10.0
_IDLE_SECONDS = 300.0  # After which a worker lets go of a run whose client has vanished.
# A Dask task costs milliseconds, as a job may, so jobs go in bundles; each thread still gets several.
_BUNDLES_A_THREAD, _LARGEST_BUNDLE = 16, 8


@dataclass
class _ThreadRun:
    """What one thread of a Dask worker holds of a run."""

    executor: Executor
    bundles_done: set[str] = field(default_factory=set)
    expiry: threading.Timer | None = None


_thread_runs: dict[tuple[str, int], _ThreadRun] = {}


def _release(run: str, thread: int | None = None) -> None:
    for key in [key for key in list(_thread_runs) if key[0] == run and thread in (None, key[1])]:
        if held := _thread_runs.pop(key, None):
            if held.expiry:
                held.expiry.cancel()
            held.executor.close()


def _start_run(version: str, pickled_setup: bytes) -> _ThreadRun:
    from distributed import get_worker

    if version != __version__:
        raise IncompleteError(f"a Dask worker has ulpcheck {__version__}, and this machine {version}")
    setup, targets, timeout, runs_users_code = pickle.loads(pickled_setup)
    # A child process keeps a crash away from the Dask worker, and lets several threads run Python at once.
    # It also ends with the run, and a loaded reference with it.
    alone = not runs_users_code and get_worker().state.nthreads == 1
    return _ThreadRun(Inline(setup) if alone else Pool(setup, targets, 1, timeout))


@checker_state()
def _do_bundle(run: str, version: str, pickled_setup: bytes, name: str, work: bytes) -> list[Any] | UlpcheckError:
    """Our own errors are returned, since Dask would log a raised one as a traceback."""
    key = run, threading.get_ident()
    try:
        # A session skips the worst cases that it has already reported, so a repeated bundle needs a new one.
        if key in _thread_runs and name in _thread_runs[key].bundles_done:
            _release(*key)
        held = _thread_runs.pop(key, None) or _start_run(version, pickled_setup)
        if held.expiry:
            held.expiry.cancel()
        _thread_runs[key] = held
        held.bundles_done.add(name)
        job, arguments = pickle.loads(work)
        answers = [answer for _, answer in held.executor.map(job, arguments)]  # One worker answers in order.
    except UlpcheckError as error:
        _release(*key)
        return error
    held.expiry = threading.Timer(_IDLE_SECONDS, _release, key)
    held.expiry.daemon = True
    held.expiry.start()
    return answers


class Cluster(Executor):
    def __init__(
        self, setup: Setup, targets: Sequence[Target], address: str, timeout: float, runs_users_code: bool
    ) -> None:
        try:
            from distributed import Client
        except ImportError:
            raise IncompleteError("--scheduler needs Dask: install ulpcheck with its extra `cluster`") from None
        try:
            pickled = pickling.dumps((setup, targets, timeout, runs_users_code))
        except Exception as error:
            raise UsageError(
                f"{' or '.join(each.name for each in targets)} cannot be sent to a cluster: {error}"
            ) from None
        logging.getLogger("distributed").setLevel(logging.CRITICAL)
        self._address, self._patience, self._run = address, timeout, uuid.uuid4().hex
        try:
            self._client = Client(self._address, timeout=min(self._patience, _CONNECT_SECONDS), set_as_default=False)
        except ValueError as error:
            raise UsageError(f"{self._address!r} is not a scheduler's address: {error}") from None
        except OSError:
            raise IncompleteError(f"no Dask scheduler answers at {self._address}") from None
        # A task, and not scattered data, so that Dask can make it again when the worker that holds it is lost.
        self._setup = self._client.submit(bytes, pickled, key=f"ulpcheck-setup-{self._run}")
        self.workers = max(self._threads(), 1)

    def _threads(self) -> int:
        try:
            if self._client.status == "running":
                return sum(self._client.nthreads().values())
        except OSError:
            pass
        raise IncompleteError(f"the Dask scheduler at {self._address} was lost")

    def map(self, job: Job[Argument, Answer], arguments: Iterable[Argument]) -> Iterator[tuple[Argument, Answer]]:
        waiting = list(arguments)[::-1]
        size = min(max(len(waiting) // (_BUNDLES_A_THREAD * self.workers), 1), _LARGEST_BUNDLE)
        finished: queue.SimpleQueue[Any] = queue.SimpleQueue()
        running: dict[Any, Sequence[Argument]] = {}
        while waiting or running:
            # Few at a time, so that answers come in the order given and a checkpoint keeps up.
            while waiting and len(running) < 4 * self.workers:
                bundle, name = [waiting.pop() for _ in waiting[:size]], f"ulpcheck-{uuid.uuid4().hex}"
                work = pickle.dumps((job, bundle))
                future = self._client.submit(_do_bundle, self._run, __version__, self._setup, name, work, key=name)
                running[future] = bundle
                future.add_done_callback(finished.put)
            future = self._next(finished)
            yield from zip(running.pop(future), self._answers(future), strict=True)

    def _next(self, finished: "queue.SimpleQueue[Any]") -> Any:
        deserted_since = time.monotonic()
        while True:
            with contextlib.suppress(queue.Empty):
                return finished.get(timeout=_POLL_SECONDS)
            if threads := self._threads():
                self.workers, deserted_since = threads, time.monotonic()
            elif time.monotonic() - deserted_since > self._patience:
                raise IncompleteError(
                    f"the Dask cluster at {self._address} has had no worker for {self._patience:g} s; "
                    "raise --timeout to wait longer"
                )

    def _answers(self, future: Any) -> list[Any]:
        try:
            answers: list[Any] | UlpcheckError = future.result()
        except Exception as error:
            raise IncompleteError(f"the Dask cluster could not run a task: {type(error).__name__}: {error}") from None
        if isinstance(answers, UlpcheckError):
            raise answers
        return answers

    def close(self) -> None:
        with contextlib.suppress(Exception):
            self._client.run(_release, self._run, on_error="ignore", callback_timeout=0.5)
        with contextlib.suppress(Exception):
            self._client.close(timeout=0.5)
