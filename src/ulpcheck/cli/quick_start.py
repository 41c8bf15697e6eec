"""Shortens a command's start and end, by means that only a program which owns its process may use."""

import atexit
import dataclasses
import gc
import marshal
import sys
from collections.abc import Callable
from types import CodeType
from typing import Any, TypeVar

from ulpcheck.support.cache import read, write
from ulpcheck.support.fpenv import ProtectedImports
from ulpcheck.support.heap import keep_freed_memory
from ulpcheck.support.version import __version__

Function = TypeVar("Function", bound=Callable[..., Any])
_KEY = f"{__version__} {sys.version} {sys.flags.optimize}"
_OBJECTS_A_COLLECTION = 10_000  # Python's own 700 has it search a run's tables and scripts over and over.


class _DataclassMethods:
    """`dataclasses` writes each method as text and compiles it on every start. This keeps the code of each text."""

    def __init__(self) -> None:
        stored = read("methods", _KEY)
        self._code: dict[str, CodeType] = marshal.loads(stored) if stored else {}
        self._stored = len(self._code)

    def execute(self, text: Any, globals: dict[str, Any], *rest: Any) -> None:
        if isinstance(text, str) and str(globals.get("__name__")).startswith("ulpcheck."):
            if text not in self._code:
                self._code[text] = compile(text, "<string>", "exec")
            text = self._code[text]
        exec(text, globals, *rest)

    def save(self) -> None:
        if len(self._code) > self._stored:
            write("methods", _KEY, marshal.dumps(self._code))


def with_roomy_stack(function: Function) -> Function:
    """Python maps a new block for its frames whenever calls nest past the last one's end, and unmaps it on return.

    A start does that over a thousand times. A frame that is too large for a usual block gets one with room to spare.
    """
    function.__code__ = function.__code__.replace(co_stacksize=1 << 15)
    return function


def start_quickly() -> None:
    ProtectedImports.afterwards = gc.freeze  # What an import makes is never garbage, so need never be searched.
    gc.set_threshold(_OBJECTS_A_COLLECTION)
    keep_freed_memory()
    methods = _DataclassMethods()
    vars(dataclasses)["exec"] = methods.execute
    atexit.register(methods.save)
    atexit.register(gc.freeze)  # Python searches the whole heap for cycles as it exits.
