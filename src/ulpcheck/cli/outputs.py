"""Writes a command's outputs, so that one that fails costs none of the others."""

import errno
import os
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from typing import TYPE_CHECKING, TextIO

from ulpcheck.support.errors import UsageError

if TYPE_CHECKING:
    from ulpcheck.records.difference import Difference
    from ulpcheck.records.result import Result
    from ulpcheck.records.suite import Suite

_STREAMS = {"stdout": "standard output", "stderr": "standard error"}


def fill_closed_streams() -> None:
    """Workers and users' code expect both streams, and the next file to be opened would take a closed one's number."""
    for name in _STREAMS:
        if getattr(sys, name) is None:
            setattr(sys, name, open(os.devnull, "w", errors="replace"))  # noqa: SIM115


def _silence(stream: TextIO) -> None:
    """What a failed stream still holds would fail again as Python exits, and change the exit code."""
    with open(os.devnull, "w") as nowhere:
        os.dup2(nowhere.fileno(), stream.fileno())


@contextmanager
def aside() -> Iterator[None]:
    """For progress and remarks on standard error, which are not worth a run."""
    try:
        yield
    except OSError:
        with suppress(OSError):
            _silence(sys.stderr)


class Outputs:
    """Failures are held back, and raised as one error at the end of the `with` block."""

    def __init__(self, json_path: str | None = None) -> None:
        self._json_path = json_path
        self.failures: list[Exception] = []

    def __enter__(self) -> "Outputs":
        return self

    def __exit__(self, kind: object, *_: object) -> None:
        if kind is None:
            self.raise_failures()

    def raise_failures(self) -> None:
        """A reader that left early, as `head` does, is no cause for a message."""
        for failure in self.failures:
            if not isinstance(failure, UsageError | BrokenPipeError):
                raise failure
        if messages := [str(failure) for failure in self.failures if isinstance(failure, UsageError)]:
            raise UsageError("; ".join(dict.fromkeys(messages)))
        if self.failures:
            raise self.failures[0]

    @contextmanager
    def attempt(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            self.failures.append(error)

    def _to_stream(self, name: str, write: Callable[[TextIO], object]) -> None:
        stream = getattr(sys, name)
        with self.attempt():
            if getattr(sys, f"__{name}__") is None:
                raise UsageError(f"cannot write {_STREAMS[name]}: it is closed")
            try:
                write(stream)
                stream.flush()
            except OSError as error:
                _silence(stream)
                if error.errno == errno.EPIPE:
                    raise
                raise UsageError(f"cannot write {_STREAMS[name]}: {error.strerror}") from None

    def show(self, write: Callable[[TextIO], object]) -> None:
        """Text for people, which gives way to the JSON on standard output."""
        self._to_stream("stderr" if self._json_path == "-" else "stdout", write)

    def write_json(self, text: Callable[[], str]) -> None:
        from ulpcheck.support.files import write_atomically

        if self._json_path == "-":
            self._to_stream("stdout", lambda stream: stream.write(text()))
        elif self._json_path is not None:
            with self.attempt():
                write_atomically(self._json_path, text())

    def write_reports(
        self, record: "Result | Suite", paths: Sequence[str], earlier: "Mapping[str, Result] | None" = None
    ) -> None:
        from ulpcheck.reports import write_report

        pictures = [path for path in paths if path.lower().endswith(".svg")]
        for path in paths:
            with self.attempt():
                write_report(record, path, earlier, pictures)


def deliver(record: "Result | Difference", json_path: str | None, reports: Sequence[str]) -> None:
    from ulpcheck.records.result import Result
    from ulpcheck.reports.terminal.result import print_result

    with Outputs(json_path) as outputs:
        if not isinstance(record, Result):
            from ulpcheck.reports.terminal.difference import print_difference

            outputs.show(lambda file: print_difference(record, file))
            outputs.write_json(record.to_json)
            return
        outputs.show(lambda file: print_result(record, file))
        outputs.write_json(record.to_json)
        outputs.write_reports(record, reports)
