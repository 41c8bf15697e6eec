"""Runs the file that defines a reference, and calls it, so that it leaves no mark on the checker."""

import ast
import contextvars
import re
import traceback
from collections.abc import Callable
from contextlib import nullcontext, suppress
from pathlib import Path
from typing import Any

import mpmath

from ulpcheck.support.child_process import flush_output
from ulpcheck.support.errors import BeyondMpmath, IncompleteError, UsageError, unknown
from ulpcheck.support.fpenv import reset_environment
from ulpcheck.support.user_python.digests import imports_of, module_digests, own_modules_named_in
from ulpcheck.support.user_python.importing import OwnImports, run_file
from ulpcheck.support.user_python.time_limit import OutOfTime, within_seconds
from ulpcheck.support.user_python.tracebacks import place_of

_LOAD_PRECISION = 9000  # Constants made at import, such as sqrt(2), must be as good as any later evaluation.
_LOAD_SECONDS = 60.0
_CALL_SECONDS = 10.0
_SOURCE_OF_PICKLE = re.compile(r"import pickle\n\w+ = pickle\.loads\((b['\"].*)\)\n")


def source_of_pickle(name: str, payload: bytes) -> str:
    """The file that stands for a reference given as a callable. It is part of a plan's identity."""
    return f"import pickle\n{name} = pickle.loads({payload!r})\n"


def spell_arguments(arguments: tuple[Any, ...]) -> str:
    return ", ".join(f"{float(x):.9g} ({float(x).hex()})" for x in arguments)


class ReferenceFile:
    """Making one runs the user's code, so it belongs in a process that ends with the check."""

    def __init__(self, path: str, name: str, source: str) -> None:
        self.name, self._path, self._source = name, path, source
        self._pickled = _SOURCE_OF_PICKLE.fullmatch(source)
        # A callable belongs with the caller's modules, as they are.
        self._own = None if self._pickled else OwnImports(Path(path).parent)
        # decimal, gmpy2 and NumPy keep their settings in it. Those that the file makes hold for its calls alone.
        self._context = contextvars.Context()
        try:
            with mpmath.workprec(_LOAD_PRECISION):
                module = self._guarded(_LOAD_SECONDS, lambda: run_file(path, source))
        except OutOfTime as error:
            raise self._hang("did not load", _LOAD_SECONDS, error) from None
        except (Exception, SystemExit) as error:
            raise self._failure("could not be loaded", error) from None
        defined: dict[str, Callable[..., Any]] = {key: value for key, value in vars(module).items() if callable(value)}
        if name not in defined:
            raise unknown(f"function in {path}:", name, defined)
        self.definition = defined[name]
        self._module_name = module.__name__

    def _guarded(self, seconds: float, call: Callable[[], Any]) -> Any:
        try:
            with self._own or nullcontext():
                return self._context.run(within_seconds, seconds, call)
        finally:
            reset_environment()  # It may have loaded a library built with -ffast-math.
            flush_output()

    def _place(self, error: BaseException) -> str:
        # A callable's line numbers are not those of the file that holds its pickle.
        return place_of(error, "its source" if self._pickled else self._path) or self._path

    def _failure(self, what: str, error: BaseException) -> UsageError:
        *_, (frame, _) = traceback.walk_tb(error.__traceback__)
        in_mpmath = isinstance(error, OverflowError) and str(frame.f_globals.get("__name__")).startswith("mpmath.")
        return (BeyondMpmath if in_mpmath else UsageError)(
            f"the reference {what} ({self._place(error)}): {type(error).__name__}: {error}"
        )

    def _hang(self, what: str, seconds: float, error: OutOfTime) -> IncompleteError:
        return IncompleteError(f"the reference {what} within {seconds:g} s ({self._place(error)})")

    def results(self, *arguments: Any) -> tuple[Any, ...] | None:
        """What it returns, or None where it has no value. ZeroDivisionError passes, since a limit may exist there."""
        precision = mpmath.mp.prec
        try:
            value = self._guarded(_CALL_SECONDS, lambda: self.definition(*arguments))
        except OutOfTime as error:
            raise self._hang(f"gave no answer at {spell_arguments(arguments)}", _CALL_SECONDS, error) from None
        except ZeroDivisionError:
            raise
        except ValueError:
            return None
        except (Exception, SystemExit) as error:
            if not all(map(mpmath.isfinite, arguments)):
                return None
            raise self._failure(f"failed at {spell_arguments(arguments)}", error) from None
        if mpmath.mp.prec != precision:
            raise UsageError(f"the reference {self.name} sets mpmath's precision; leave that to ulpcheck")
        return value if isinstance(value, tuple) and value else (value,)

    def within_time(self, call: Callable[[], Any]) -> Any:
        """Makes a call that runs the reference in some other way. None if it takes too long."""
        with suppress(OutOfTime):
            return self._guarded(_CALL_SECONDS, call)

    def imported(self) -> list[str]:
        """The user's own modules that it has imported so far."""
        return [name for name in self._own.modules if name != self._module_name] if self._own else []

    def module_digests(self, imported: list[str]) -> dict[str, str]:
        """Of these modules' packages, and of those that its source names."""
        if self._pickled:
            return module_digests(own_modules_named_in(ast.literal_eval(self._pickled[1])))
        with self._own or nullcontext():
            return module_digests([*imports_of(self._source.encode()), *imported])
