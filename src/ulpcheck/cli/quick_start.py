"""Shortens a command's start and end, by means that only a program which owns its process may use."""

import atexit
import collections
import dataclasses
import gc
import marshal
import os
import sys
from collections.abc import Callable
from functools import partial
from importlib.machinery import ModuleSpec
from importlib.util import spec_from_file_location
from types import CodeType
from typing import Any

from ulpcheck.support.cache import read, write
from ulpcheck.support.fpenv import ProtectedImports, ProtectedLoader
from ulpcheck.support.own_source import ROOT, first_listing

_KEY = f"{ROOT} {sys.version} {sys.flags.optimize}"


class _KeptCode:
    """What earlier starts compiled, in one file. Each entry has a stamp, which changes with its source."""

    def __init__(self) -> None:
        self._entries: dict[str, tuple[object, bytes]] = marshal.loads(read("start", _KEY) or marshal.dumps({}))
        self._is_saved = True
        self._stamps = {path: (size, changed) for path, size, changed in first_listing() or ()}

    def _code(self, name: str, stamp: object, make: Callable[[], CodeType | None]) -> CodeType:
        if name not in self._entries or self._entries[name][0] != stamp:
            self._entries[name], self._is_saved = (stamp, marshal.dumps(make())), False
        code: CodeType = marshal.loads(self._entries[name][1])
        return code

    def _compiled(self, text: str, mode: str) -> CodeType:
        return self._code(text, mode, lambda: compile(text, "<string>", mode))

    def execute(self, text: Any, globals: dict[str, Any], *rest: Any) -> None:
        """`dataclasses` writes each method as text, and would compile it on every start."""
        is_own = isinstance(text, str) and str(globals.get("__name__")).startswith("ulpcheck.")
        exec(self._compiled(text, "exec") if is_own else text, globals, *rest)

    def evaluate(self, text: str, globals: dict[str, Any]) -> Any:
        """So does `namedtuple`."""
        return eval(self._compiled(text, "eval"), globals)

    def find_spec(self, name: str, *_: object) -> ModuleSpec | None:
        """Python would take ten system calls to find and read each of some hundred modules."""
        stem = os.path.join(ROOT, *name.split(".")[1:]) if name.startswith("ulpcheck.") else None
        path = stem and next(filter(self._stamps.get, (f"{stem}.py", os.path.join(stem, "__init__.py"))), None)
        return spec_from_file_location(name, path, loader=_Loader(name, path, self)) if path else None

    def of_module(self, path: str, from_file: Callable[[], CodeType | None]) -> CodeType:
        return self._code(path, self._stamps[path], from_file)

    def save(self) -> None:
        if not self._is_saved:
            write("start", _KEY, marshal.dumps(self._entries))


class _Loader(ProtectedLoader):
    def __init__(self, name: str, path: str, kept: _KeptCode) -> None:
        super().__init__(name, path)
        self._kept = kept

    def get_code(self, fullname: str) -> CodeType:
        return self._kept.of_module(self.path, partial(super().get_code, fullname))


def start_quickly() -> None:
    ProtectedImports.afterwards = gc.freeze  # What an import makes is never garbage, so need never be searched.
    kept = _KeptCode()
    vars(dataclasses)["exec"], vars(collections)["eval"] = kept.execute, kept.evaluate
    sys.meta_path.insert(0, kept)
    atexit.register(kept.save)
    atexit.register(gc.freeze)  # Python searches the whole heap for cycles as it exits.
