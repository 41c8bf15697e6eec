"""Worker processes on this machine, and the search for the input that made one crash or hang."""

import pickle
import select
import time
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from itertools import chain, islice
from operator import length_hint
from typing import Any

from ulpcheck.inputs.batch import Consecutive
from ulpcheck.support.errors import IncompleteError, TargetFault
from ulpcheck.support.fork_server.preloading import Preload
from ulpcheck.support.launcher import Launcher
from ulpcheck.support.reaping import put_off
from ulpcheck.targets.base import Target
from ulpcheck.workers.caller import CONSECUTIVE
from ulpcheck.workers.executor import Answer, Argument, Executor, Job, Setup, WorkerLost
from ulpcheck.workers.last_call import CALL_SIZE, CALLING, IDLE, LOADING, Call
from ulpcheck.workers.process import Worker, setup_for_workers

_POLL_SECONDS = 0.2
_LOADING_ALLOWANCE = 3  # Times the timeout of a call.
_PROBE_SECONDS = 2.0
_PROBE_SIZES = (256, 1)
_SMALL_MESSAGE = 1 << 14  # Cannot fill the pipe, so it may be sent while the worker is busy.


class _Lost(Exception):
    """A worker died or hung, or lost its GPU to a fault."""

    def __init__(self, worker: Worker, hung: bool, fault: TargetFault | None = None) -> None:
        self.state, self.how, self.hung = worker.last_call.state, worker.process.end(), hung
        self.call = worker.last_call.noted_call() if self.state == CALLING else None
        self.job = worker.pending[0][1] if worker.pending else b""
        if fault:
            self.how = str(fault)


def _length(call: Call) -> int:
    return (
        int(call.arguments[0][1]) - int(call.arguments[0][0]) + 1
        if call.stride == CONSECUTIVE
        else len(call.arguments[0])
    )


def _probe(state: Any, job: tuple[Call, int]) -> None:
    call, size = job
    caller = state.callers[call.side]
    for start in range(0, _length(call), size):
        if call.stride == CONSECUTIVE:
            first, dtype = int(call.arguments[0][0]), call.arguments[0].dtype
            caller.call(Consecutive(first + start, min(size, _length(call) - start), dtype).columns())
        else:
            caller.call(tuple(column[start : start + size] for column in call.arguments), call.offset, call.stride)


def _noting_every_input(state: Any, message: bytes) -> None:
    for caller in state.callers:
        caller.note_every_input()
    job, argument = pickle.loads(message)
    job(state, argument)


class _Jobs:
    """The jobs that wait for a worker, each as its argument and its message."""

    def __init__(self, job: Job[Any, Any], arguments: Iterable[Any]) -> None:
        self._job, self._arguments = job, iter(arguments)
        self.ready: deque[tuple[Any, bytes]] = deque()

    def has_next(self) -> bool:
        if not self.ready:
            self.ready.extend((each, pickle.dumps((self._job, each))) for each in islice(self._arguments, 1))
        return bool(self.ready)

    def are_more_than(self, count: int) -> bool:
        """Arguments whose number is not known count as many."""
        return len(self.ready) + length_hint(self._arguments, count + 1) > count


class Pool(Executor):
    def __init__(
        self, setup: Setup, targets: Sequence[Target], workers: int, timeout: float, preload: Preload | None = None
    ) -> None:
        """With `preload`, the workers may come from a fork server, which outlasts the pool."""
        self.workers, self._targets, self._timeout = workers, targets, timeout
        self._launcher, self._setup = Launcher(preload, timeout * _LOADING_ALLOWANCE), setup
        self._alive: list[Worker] = []
        self._next_inspection = 0.0

    @cached_property
    def _setup_for_workers(self) -> Setup | bytes:
        return setup_for_workers(self._setup, self._launcher)

    def widen(self, workers: int) -> None:
        self.workers = max(self.workers, workers)

    def _kill(self) -> None:
        for worker in self._alive:
            worker.process.kill()

    def dismiss(self) -> None:
        self._kill()
        self._alive = [worker for worker in self._alive if not put_off(worker.process.end)]

    def close(self) -> None:
        self._kill()  # So that they all free their memory at once.
        while self._alive:
            self._alive.pop().process.end()

    def map(self, job: Job[Argument, Answer], arguments: Iterable[Argument]) -> Iterator[tuple[Argument, Answer]]:
        try:
            yield from self._map(job, arguments, self._timeout)
        except _Lost as lost:
            between_calls = lost.state != LOADING and lost.call is None
            raise (WorkerLost if between_calls else IncompleteError)(self._explain(lost)) from None

    def _new_worker(self) -> Worker:
        return Worker(self._setup_for_workers, self._launcher)

    def _taker(self, jobs: _Jobs) -> Worker | None:
        """The worker to get the next job.

        A second one waits in a worker's pipe, so that the worker need not wait for this process. But none waits behind
        a worker's first job, which may be long, nor near the end, when another worker may fall idle first.
        """
        if idle := next((worker for worker in self._alive if not worker.pending), None):
            return idle
        if len(self._alive) < self.workers:
            self._alive.append(self._new_worker())
            return self._alive[-1]
        if len(jobs.ready[0][1]) < _SMALL_MESSAGE and (self.workers == 1 or jobs.are_more_than(2 * self.workers)):
            return next((worker for worker in self._alive if len(worker.pending) == 1 and worker.has_answered), None)
        return None

    def _hand_out(self, jobs: _Jobs) -> None:
        while jobs.has_next() and (worker := self._taker(jobs)):
            worker.pending.append(jobs.ready.popleft())
            try:
                worker.connection.send_bytes(worker.pending[-1][1])
            except OSError:
                self._replace_or_raise(worker, jobs)

    def _replace_or_raise(self, ended: Worker, jobs: _Jobs) -> None:
        """The jobs of a worker that could not use a preloaded library go to a new one. Any other end is a loss."""
        lost = _Lost(ended, hung=False)
        if not self._launcher.should_start_again(ended.process):
            raise lost from None
        vars(self).pop("_setup_for_workers", None)
        self._alive.remove(ended)
        jobs.ready.extendleft(reversed(ended.pending))

    def _map(self, job: Job[Any, Any], arguments: Iterable[Any], timeout: float) -> Iterator[tuple[Any, Any]]:
        jobs = _Jobs(job, arguments)
        try:
            self._hand_out(jobs)
            while busy := [worker for worker in self._alive if worker.pending]:
                yield from self._answers(busy, jobs, timeout)
                self._hand_out(jobs)
        finally:
            if any(worker.pending for worker in self._alive):
                self.close()

    def _answers(self, busy: Sequence[Worker], jobs: _Jobs, timeout: float) -> Iterator[tuple[Any, Any]]:
        poll = select.poll()
        for worker in busy:
            poll.register(worker.connection, select.POLLIN)
        ready, now = dict(poll.poll(1000 * _POLL_SECONDS)), time.monotonic()
        if inspects := now >= self._next_inspection:  # It takes a system call for each worker.
            self._next_inspection = now + _POLL_SECONDS
        for worker in busy:
            if worker.connection.fileno() in ready:
                try:
                    answer, error = worker.connection.recv()
                except (EOFError, OSError):
                    self._replace_or_raise(worker, jobs)
                    continue
                if isinstance(error, TargetFault):
                    raise _Lost(worker, hung=False, fault=error)
                if error:
                    raise error
                worker.has_answered = True
                yield worker.pending.pop(0)[0], answer
            elif inspects and worker.process.has_ended():
                self._replace_or_raise(worker, jobs)
            elif inspects and (state := worker.last_call.state) != IDLE:
                allowed = self._timeout * _LOADING_ALLOWANCE if state == LOADING else timeout
                if worker.last_call.seconds() > allowed:
                    raise _Lost(worker, hung=True)

    def _narrow(self, call: Call, hung: bool) -> Call:
        """The smallest part of a fatal call that is fatal too."""
        for size in (CALL_SIZE, *_PROBE_SIZES):
            if size < _length(call):
                try:
                    list(
                        self._map(_probe, [(call, size)], min(self._timeout, _PROBE_SECONDS) if hung else self._timeout)
                    )
                except _Lost as again:
                    call = again.call or call
        return call

    def _call_of_second_try(self, job: bytes) -> Call | None:
        """The fatal call of a job whose inputs never left the GPU, if it is fatal again."""
        try:
            list(self._map(_noting_every_input, [job], self._timeout))
        except _Lost as again:
            return again.call
        return None

    def _explain(self, lost: _Lost) -> str:
        self.close()
        names = " or ".join(dict.fromkeys(target.name for target in self._targets))
        if lost.state == LOADING:
            slow = f"did not load within {self._timeout * _LOADING_ALLOWANCE:g} s; raise --timeout if it needs longer"
            return f"{names} {slow if lost.hung else f'{lost.how} while loading'}"
        if lost.call is None:
            return f"a worker {lost.how} between calls of {names}: it was killed, or the target overwrote memory"
        target = self._targets[lost.call.side]
        what = f"hung (no answer in {self._timeout:g} s; see --timeout)" if lost.hung else lost.how
        call = lost.call if lost.call.arguments else self._call_of_second_try(lost.job)
        if call is None:
            return f"{target.name} {what} on inputs that were drawn on the GPU, but not when they were run again"
        call = self._narrow(call, lost.hung)
        cases = list(zip(*(column.tolist() for column in call.arguments), strict=True))
        if _length(call) == 1:
            return f"{target.name} {what} on input {target.signature.describe(cases[0])}"
        if len(cases) <= _PROBE_SIZES[0] and call.stride != CONSECUTIVE:
            listed = " ".join(
                ",".join(each.hex(bits) for each, bits in zip(target.arguments, case, strict=True)) for case in cases
            )
        else:
            listed = " to ".join(target.signature.describe(case) for case in chain(cases[:1], cases[-1:]))
        return (
            f"{target.name} {what} on a call of {_length(call):,} inputs "
            f"(offset {call.offset}, stride {call.stride or 1}), though on none of them alone: {listed}"
        )
