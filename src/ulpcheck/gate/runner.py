"""Runs a gate: every selected check, whatever becomes of the others."""

import contextlib
import os
import shlex
import tempfile
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager
from dataclasses import replace
from functools import partial
from pathlib import Path

from ulpcheck import api
from ulpcheck.gate.baseline import Baseline, Record, inputs_label, read_baseline, write_baseline
from ulpcheck.gate.checkpoint import GateCheckpoint
from ulpcheck.gate.config import Config
from ulpcheck.gate.judgement import judge
from ulpcheck.gate.plan import GateRequest, PlannedCheck, load_baseline, plan_jobs
from ulpcheck.gate.ranges import ArgumentRanges
from ulpcheck.records.result import Result
from ulpcheck.records.suite import Check, Status, Suite, overall_verdict
from ulpcheck.reports.abridged import with_fewer_cells
from ulpcheck.reports.numbers import counted
from ulpcheck.support.cache import digest
from ulpcheck.support.errors import IncompleteError, Interrupted, UlpcheckError, UsageError
from ulpcheck.support.files import locked, require_writable

Progress = Callable[[int, int], None]


class SuiteRun(ABC):
    """Runs checks in `folder`, one after another. `about` is all that a checkpoint must agree on beside their plans."""

    profile: str | None = None

    def __init__(
        self, title: str, jobs: list[PlannedCheck], folder: Path, checkpoint: Path | None, about: tuple[object, ...]
    ) -> None:
        self.title, self.jobs, self._directory, self._folder = title, jobs, folder, folder.absolute()
        self.interrupted = False
        self.failures: list[UsageError] = []  # Of writing the checkpoint or the baseline. Neither stops the gate.
        self._checkpoint = None
        if checkpoint:
            with _inside(self._folder):
                identities = {job.entry.name: _identity(job) for job in jobs}
            whole = digest(repr((*about, list(identities))))
            self._checkpoint = GateCheckpoint(checkpoint.absolute(), whole, identities)
            with _inside(self._folder):
                for job in jobs:
                    _prepare_to_resume(job, self._checkpoint)

    def run(
        self, watch: Callable[[PlannedCheck], AbstractContextManager[Progress | None]], show: Callable[[Check], None]
    ) -> Suite:
        """`watch` gives the progress callback for a job, and `show` gets each check as it finishes."""
        checks: list[Check] = []
        try:
            for job in self.jobs:
                with watch(job) as progress:
                    checks.append(self._check(job, progress))
                show(checks[-1])
        except KeyboardInterrupt as interruption:
            self.interrupted = True
            part = interruption.result if isinstance(interruption, Interrupted) else None
            for job in self.jobs[len(checks) :]:
                reasons = ["not run: the gate was interrupted"] if part is None else part.reasons or ["interrupted"]
                checks.append(_unfinished(job, "incomplete", reasons, part))
                part = None
        return self._suite(checks)

    @abstractmethod
    def _suite(self, checks: list[Check]) -> Suite: ...

    def _judged(self, job: PlannedCheck, result: Result) -> Check:
        return judge(job, result, lambda: None, False)[0]

    def _kept(self, result: Result) -> Result:
        """As much of a result as is judged, and saved in the checkpoint."""
        return result

    def discard_checkpoint(self, suite: Suite) -> None:
        """Call once the outputs are written. It stays while any check is left to finish."""
        if self._checkpoint and not any(check.status in ("error", "incomplete") for check in suite.checks):
            self._checkpoint.remove()

    def _check(self, job: PlannedCheck, progress: Progress | None) -> Check:
        try:
            with _inside(self._folder):
                check = self._judged(job, self._result(job, progress))
        except UlpcheckError as error:
            return _unfinished(job, "error", [str(error)])
        except Exception as error:
            return _unfinished(job, "error", [f"internal error: {type(error).__name__}: {error}"])
        check.notes += job.notes
        if self._checkpoint and (kept := self._checkpoint.finished.get(check.name)):
            check.notes.append(kept.note)
        if (result := check.result) is not None:
            check.result = replace(result, command=self._from_here(result.command))
        return check

    def _from_here(self, command: str) -> str:
        directory = os.fspath(self._directory)
        quoted = shlex.quote(f"./{directory}" if directory.startswith("-") else directory)
        return command if directory == "." else f"cd {quoted} && {command}"

    def _result(self, job: PlannedCheck, progress: Progress | None) -> Result:
        name, checkpoint = job.entry.name, self._checkpoint
        # A baseline's figures are those of the whole default sample.
        run = partial(api.run, job.entry.target, progress=progress, may_shrink=job.records is None)
        if checkpoint is None:
            return self._kept(run(job.options))
        if name in checkpoint.finished:
            return checkpoint.finished[name].result
        options, dependencies = job.options, None
        # Taken first, so that an edit during the run counts as a change. If this fails, the run will say why.
        with contextlib.suppress(IncompleteError):
            dependencies = api.dependencies(job.entry.target, options)
        if self._save(lambda: require_writable(checkpoint.file_of(name))):
            options = replace(options, checkpoint=str(checkpoint.file_of(name)))
        result = self._kept(run(options))
        if result.verdict != "incomplete" and dependencies is not None:
            self._save(partial(checkpoint.add, name, result, dependencies))
        return result

    def _save(self, write: Callable[[], None]) -> bool:
        """A write that fails may leave half a line in the checkpoint, so none follows it."""
        try:
            if not self.failures:
                write()
        except UsageError as error:
            self.failures.append(error)
        return not self.failures


class Gate(SuiteRun):
    """Making one validates everything, and runs nothing.

    Checks run in the config's directory. That makes every path in it relative to the file, those inside compiler
    flags included, and keeps this machine's paths out of the results.
    """

    def __init__(self, config: Config, request: GateRequest) -> None:
        self._config, self._request, self.profile = config, request, request.profile
        self._baseline = load_baseline(config, request.update)
        self._records: list[Record] = []
        with _inside(config.path.parent.absolute()):
            jobs = plan_jobs(config, request, self._baseline)
        # Whatever is in the config counts, but not its comments or its layout.
        about = config.data, request.profile, request.update
        super().__init__(config.title, jobs, config.path.parent, request.checkpoint, about)

    def _judged(self, job: PlannedCheck, result: Result) -> Check:
        check, record = judge(job, result, lambda: _retry(job), self._request.update)
        self._records += [record] if record else []
        check.result = with_fewer_cells(result)
        return check

    def _suite(self, checks: list[Check]) -> Suite:
        notes = self._notes()
        if self._request.update and self._baseline and self._config.baseline and not self.interrupted:
            path = self._config.baseline
            try:
                with locked(path):  # Another gate may have recorded its own checks since this one began.
                    notes.append(self._update(read_baseline(path) if os.path.exists(path) else self._baseline, path))
            except UsageError as error:
                self.failures.append(error)
                notes.append(f"Nothing was recorded in the baseline: {error}.")
        verdict = "incomplete" if self.interrupted else overall_verdict(checks)
        return Suite(
            title=self._config.title, profile=self._request.profile, verdict=verdict, notes=notes, checks=checks
        )

    def _notes(self) -> list[str]:
        notes = []
        total = len(self._config.entries(self._request.profile))
        if len(self.jobs) < total:
            notes.append(f"--only selected {len(self.jobs)} of the {total} checks.")
        if self.interrupted:
            notes.append("Interrupted." + " The baseline was left as it was." * self._request.update)
        return notes

    def _update(self, old: Baseline, path: Path) -> str:
        """A check that did not pass keeps its records, as does one that was not selected."""
        fresh = {record.check: record for record in self._records}
        wanted = {
            (entry.name, inputs_label(entry.options))
            for entries in self._config.profiles.values()
            for entry in entries
            if entry.uses_baseline
        }
        names = {name for name, _ in wanted}

        def keeps(record: Record) -> bool:
            if new := fresh.get(record.check):
                return (record.check, record.inputs) in wanted and not new.supersedes(record)
            return bool(self._request.only) or record.check in names

        kept = list(filter(keeps, old.records))
        write_baseline(Baseline(records=kept + self._records), path)
        gone = {record.check for record in old.records} - {record.check for record in kept} - fresh.keys()
        left = sum(job.records is not None for job in self.jobs) - len(fresh)
        return (
            f"Recorded {counted(len(fresh), 'check')} in {path}"
            + f"; {left} did not pass and were not recorded" * bool(left)
            + f"; dropped {len(gone)} that the config no longer has" * bool(gone)
            + "."
        )


@contextlib.contextmanager
def _inside(folder: Path) -> Iterator[None]:
    """Like contextlib.chdir, but it finds the way back even to a directory that has been removed."""
    home = os.open(".", getattr(os, "O_PATH", os.O_RDONLY))
    try:
        try:
            os.chdir(folder)
        except OSError as error:
            raise IncompleteError(f"cannot enter the config's directory {folder}: {error.strerror}") from None
        yield
    finally:
        os.fchdir(home)
        os.close(home)


def _identity(job: PlannedCheck) -> str:
    """Stored checkpoints hold it, and they count the included inputs that lie outside the range too."""
    try:
        return api.plan_identity(job.entry.target, job.options, job.asked)
    except IncompleteError:
        return ""  # It does not build, so nothing of it will be kept.


def _prepare_to_resume(job: PlannedCheck, checkpoint: GateCheckpoint) -> None:
    name = job.entry.name
    if name in checkpoint.finished:
        checkpoint.require_unchanged(name, partial(api.dependencies, job.entry.target, job.options))
    elif job.asked != job.options.include:
        # No run takes inputs outside its range any more, so none can go on from progress that was saved with them.
        checkpoint.forget_progress_under_identity(name)


def _unfinished(job: PlannedCheck, status: Status, reasons: list[str], part: Result | None = None) -> Check:
    name, target = job.entry.name, job.entry.target
    return Check(name=name, target=target, status=status, reasons=reasons, notes=list(job.notes), result=part)


def _retry(job: PlannedCheck) -> Result | None:
    """Runs the stored inputs by themselves."""
    if not job.stored:
        return None
    cases = [key.split(",") for key in job.stored]
    formats = api.argument_formats(job.entry.target, job.options) if job.options.limits else ()
    limits = tuple(limit for limit in job.options.limits if any(map(ArgumentRanges(formats, limit.range).holds, cases)))
    with tempfile.TemporaryDirectory() as directory:
        listed = Path(directory, "stored.txt")
        listed.write_text("".join(f"{key}\n" for key in job.stored), encoding="ascii")
        options = replace(job.options, exhaustive=False, samples=None, search=None, rounds=None, include=())
        options = replace(options, distribution="binades", max_bias=None, max_rms=None, csv=None)
        return api.run(job.entry.target, replace(options, inputs=str(listed), limits=limits, max_misrounded=None))
