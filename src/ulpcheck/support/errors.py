"""The errors that users see, each with its exit code."""

import errno
from collections.abc import Iterable
from typing import Any


class UlpcheckError(Exception):
    """A problem that the message explains in full; the command line prints it without a traceback."""

    exit_code = 3


class UsageError(UlpcheckError, ValueError):
    """Bad usage, config or input file."""

    exit_code = 2


class NoRowsError(UsageError):
    """The files of `--inputs` are sound, but none of their rows is for the run's function and format."""


class BeyondMpmath(UsageError):
    """mpmath itself overflowed in a reference, as its erfc may at 1e155."""


class IncompleteError(UlpcheckError, RuntimeError):
    """The check could not be completed: the target did not build, load or survive, or the judge ran out of time."""


class TargetFault(IncompleteError):
    """A call of the target left its worker unusable, as a fault on a GPU does. The message says how, as a verb."""


class InternalError(IncompleteError):
    """ulpcheck caught itself being wrong, and stopped rather than report a figure."""


class Interrupted(KeyboardInterrupt):
    """A run was stopped by Ctrl-C or SIGTERM. `result` is what it had found, marked incomplete, or None."""

    def __init__(self, result: Any = None) -> None:
        super().__init__()
        self.result = result


def explained(error: BaseException) -> UlpcheckError | None:
    """None for an exception that is a bug."""
    if isinstance(error, MemoryError) or (isinstance(error, OSError) and error.errno == errno.ENOMEM):
        return IncompleteError("out of memory: use fewer --jobs, or raise any limit that `ulimit -v` shows")
    return error if isinstance(error, UlpcheckError) else None


def suggestion(name: str, valid: Iterable[str]) -> str:
    """A sentence that offers the valid names nearest to `name`, or all of them when there are few."""
    from difflib import get_close_matches

    names = list(valid)
    nearest = get_close_matches(name.lower(), names, n=3, cutoff=0.5)
    if nearest:
        return f"Did you mean {' or '.join(nearest)}?"
    return f"Choose from {', '.join(names[:16])}{', ...' if len(names) > 16 else '.'}"


def unknown(kind: str, name: str, valid: Iterable[str]) -> UsageError:
    """The error for a name that is not among the valid ones."""
    return UsageError(f"unknown {kind} {name!r}. {suggestion(name, valid)}")
