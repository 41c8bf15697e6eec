"""Keeps the calling program's numerical settings from the checker, and gives them back afterwards."""

import decimal
import sys
import threading
import warnings
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, nullcontext
from typing import Any

import mpmath
import numpy as np

from ulpcheck.support.fpenv import default_environment

_DECIMAL: dict[str, Any] = {
    "prec": 28,
    "rounding": decimal.ROUND_HALF_EVEN,
    "Emin": -999_999,
    "Emax": 999_999,
    "capitals": 1,
    "clamp": 0,
    "traps": {
        signal: signal in (decimal.InvalidOperation, decimal.DivisionByZero, decimal.Overflow)
        for signal in decimal.DefaultContext.traps
    },
}
# Settings that all threads share, with their libraries' defaults. mpmath has `rounding` from 1.4 on.
_SHARED = (
    (mpmath.mp, {"prec": 53, "trap_complex": False, "rounding": "n"}),
    (decimal.DefaultContext, _DECIMAL),
)
_lock, _undo = threading.Lock(), ExitStack()
_depth = 0  # How many `checker_state` blocks are open, in all threads together.


def _replace_shared_settings() -> None:
    for owner, defaults in _SHARED:
        for name in (name for name in defaults if hasattr(owner, name)):
            value = getattr(owner, name)
            _undo.callback(setattr, owner, name, dict(value) if name == "traps" else value)
            setattr(owner, name, defaults[name])
    _undo.enter_context(warnings.catch_warnings())
    # The caller may have made warnings errors, which would stop a check that a library merely warns in.
    warnings.filters = [each for each in warnings.filters if each[0] != "error"]


@contextmanager
def _shared_settings() -> Iterator[None]:
    """The first thread to come replaces them, and the last to leave puts them back."""
    global _depth
    try:
        with _lock:
            _depth += 1
            if _depth == 1:
                _replace_shared_settings()
        yield
    finally:
        with _lock:
            _depth -= 1
            if not _depth:
                _undo.close()


@contextmanager
def checker_state() -> Iterator[None]:
    """Surrounds every way into the checker. It can be nested, and used from any thread."""
    gmpy2 = sys.modules.get("gmpy2")  # mpmath's integers, if it is installed. Mixed with floats, they obey its context.
    with (
        default_environment(),
        _shared_settings(),
        np.errstate(all="warn", under="ignore"),
        decimal.localcontext(decimal.Context()),
        gmpy2.context() if gmpy2 else nullcontext(),
    ):
        yield
