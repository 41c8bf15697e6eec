"""Libraries that are imported ahead of need, and kept out of sight until a target asks for them.

A user's file may prepare for an import, as by setting JAX_ENABLE_X64 or loading a library of its own first. The copy
that was imported ahead has missed that, so the process gives up, and a new interpreter takes its work.
"""

import os
import sys
from collections.abc import Callable, Sequence
from copy import copy
from importlib.abc import Loader
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import NamedTuple, NoReturn

from ulpcheck.support.fpenv import flushes, rounds_to_nearest
from ulpcheck.support.keeping import CHANGES_WITH_EACH_TEST, shared_objects
from ulpcheck.support.user_python.own_modules import is_own, top_level

GAVE_UP = 117  # An exit status.
_GPU_DRIVER = ("libcuda", "libnv")  # Loaded by the checker. The libraries reach it in the same way in either order.


class Preload(NamedTuple):
    """What a fork server imports beside the checker."""

    libraries: tuple[str, ...] = ()
    load: Callable[[str], bool] | None = None  # Imports one. False: a fork would not be as a new process is.
    environment: tuple[tuple[str, str], ...] = ()  # The variables that a worker would have set first.
    unread: tuple[str, ...] = ()  # Variables that mean nothing to these libraries.
    modules: tuple[str, ...] = ()  # The checker's own that their workers need, and the client may not have yet.


def give_up() -> NoReturn:
    os._exit(GAVE_UP)


class _Hidden(Loader):
    """Finds the hidden modules for the import system. They are those of the libraries, and the packages they need."""

    def __init__(self, preload: Preload, packages: set[str]) -> None:
        self.preload = preload
        self._environment, self._shared_objects = self._variables(), shared_objects()
        self._origins = {name: origin for name in packages if (origin := self._origin(name))}
        self._modules = {name: sys.modules.pop(name) for name in list(sys.modules) if top_level(name) in self._origins}

    def _variables(self) -> dict[str, str]:
        ignored = (CHANGES_WITH_EACH_TEST, *self.preload.unread)
        return {name: value for name, value in os.environ.items() if name not in ignored}

    def _origin(self, name: str) -> str | None:
        """The file that a package would come from if none were hidden."""
        specs = (finder.find_spec(name, None) for finder in sys.meta_path if finder is not self)
        return next((spec.origin for spec in specs if spec), None)

    def find_spec(self, name: str, path: Sequence[str] | None, target: ModuleType | None = None) -> ModuleSpec | None:
        if name not in self._origins or self._origin(name) != self._origins[name]:
            return None
        spec = copy(self._modules[name].__spec__) or ModuleSpec(name, None)
        spec.loader = self
        return spec

    def _import_would_be_the_same(self, packages: set[str]) -> bool:
        loaded = (path for path in shared_objects() - self._shared_objects if is_own("", path))
        return (
            all(os.path.basename(path).startswith(_GPU_DRIVER) for path in loaded)
            and self._variables() == self._environment
            and rounds_to_nearest()
            and not flushes()
            and all(name not in sys.modules and self._origin(name) == self._origins[name] for name in packages)
        )

    def exec_module(self, module: ModuleType) -> None:
        """The import system returns whatever this leaves in `sys.modules`."""
        name, libraries = module.__name__, self.preload.libraries
        needed = self._origins.keys() - libraries if name in libraries else set()
        if not self._import_would_be_the_same(needed):
            give_up()
        shown = {name, *needed}
        sys.modules.update({each: found for each, found in self._modules.items() if top_level(each) in shown})
        self._origins = {each: origin for each, origin in self._origins.items() if each not in shown}


def load_libraries(preload: Preload) -> bool:
    """False if the process is now unfit to be forked. A fork has no copy of a thread that a library started."""
    threads = len(os.listdir("/proc/self/task"))
    loaded = not preload.load or all(map(preload.load, preload.libraries))
    return loaded and len(os.listdir("/proc/self/task")) <= threads


def hide_libraries(preload: Preload, visible: set[str]) -> None:
    """`visible` names the modules that were there before the libraries."""
    packages = set(map(top_level, sys.modules)) - set(map(top_level, visible)) - sys.stdlib_module_names
    sys.meta_path.insert(0, _Hidden(preload, packages))


def is_preloaded(preload: Preload) -> bool:
    """Whether this process holds all that it names."""
    held = (finder.preload for finder in sys.meta_path if isinstance(finder, _Hidden))
    return not preload.libraries or preload in held
