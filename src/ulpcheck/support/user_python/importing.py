"""Imports a user's Python as a new program would, in a child process that ends with the check."""

import importlib
import importlib.util
import sys
from collections.abc import Mapping, Sequence
from importlib.machinery import ModuleSpec, SourceFileLoader
from pathlib import Path
from types import CodeType, ModuleType
from typing import Any

from ulpcheck.support.cache import digest
from ulpcheck.support.child_process import inherited_modules
from ulpcheck.support.files import decode_text
from ulpcheck.support.user_python.own_modules import file_of, is_own, replaceable

MAX_FILE_BYTES = 16 << 20
Sources = Mapping[str, tuple[str, str | bytes]]  # For each module's name, its file's path and content.

_stats_of_source = SourceFileLoader.path_stats
_forgotten: list[ModuleType] = []  # Kept alive, since their finalizers belong to the parent process.


def _stats_unless_own(self: SourceFileLoader, path: str) -> Mapping[str, Any]:
    """Bytecode is matched to its source by size and whole seconds, which a quick edit keeps. OSError rules it out."""
    if is_own(self.name, path):
        raise OSError
    return _stats_of_source(self, path)


def import_afresh() -> None:
    """From now on this process takes the user's modules from their sources, not from its parent or from bytecode."""
    for name, module in replaceable(inherited_modules).items():
        if sys.modules.get(name) is module:
            _forgotten.append(sys.modules.pop(name))
    inherited_modules.clear()
    importlib.invalidate_caches()
    SourceFileLoader.path_stats = _stats_unless_own  # type: ignore[method-assign]


class _Loader(SourceFileLoader):
    """Runs the source that was read earlier. The file may since have changed, or be on another machine."""

    def __init__(self, name: str, path: str, source: str | bytes) -> None:
        super().__init__(name, path)
        is_utf16 = isinstance(source, bytes) and source[:2] in (b"\xff\xfe", b"\xfe\xff")  # Python cannot read that.
        self._source = self._text(source) if is_utf16 else source

    @staticmethod
    def _text(source: str | bytes) -> str:
        return source if isinstance(source, str) else decode_text(source)

    def get_source(self, fullname: str) -> str:
        return self._text(self._source)

    def get_code(self, fullname: str) -> CodeType:
        return compile(self._source, self.path, "exec", dont_inherit=True)


class _Finder:
    def __init__(self, sources: Sources) -> None:
        self._sources = sources

    def find_spec(self, name: str, path: Sequence[str] | None, target: ModuleType | None = None) -> ModuleSpec | None:
        if name not in self._sources:
            return None
        file, source = self._sources[name]
        return importlib.util.spec_from_file_location(name, file, loader=_Loader(name, file, source))


def import_from(sources: Sources, name: str) -> ModuleType:
    """Imports a module. From now on those in `sources` come from there, even if they were imported before."""
    for each, (path, _) in sources.items():
        loaded = sys.modules.get(each)
        if isinstance(getattr(loaded, "__loader__", None), _Loader) or file_of(loaded) == path:
            del sys.modules[each]
    sys.meta_path.insert(0, _Finder(sources))
    return importlib.import_module(name)


def run_file(path: str, source: str) -> ModuleType:
    """It gets a private name, since the file may be called math.py."""
    name = f"ulpcheck_file_{digest(path, source)[:12]}"
    return import_from({name: (path, source)}, name)


class OwnImports:
    """Inside `with`, imports find the modules in a folder first, and none of the user's that were imported outside.

    A reference and a target share a process, and each may have its own helper.py.
    """

    def __init__(self, folder: Path) -> None:
        import_afresh()
        self._folder = str(folder)
        self.modules: dict[str, ModuleType] = {}
        self._others: dict[str, ModuleType] = {}
        self._count = 0

    def _swap(self, leaving: dict[str, ModuleType], coming: dict[str, ModuleType]) -> dict[str, ModuleType]:
        """Returns the modules that left. They are listed anew only after an import, since this runs at every call."""
        if len(sys.modules) != self._count:
            leaving = replaceable(sys.modules)
        for name in leaving:
            sys.modules.pop(name, None)
        sys.modules.update(coming)
        self._count = len(sys.modules)
        return leaving

    def __enter__(self) -> None:
        sys.path.insert(0, self._folder)
        self._others = self._swap(self._others, self.modules)

    def __exit__(self, *_: object) -> None:
        if self._folder in sys.path:
            sys.path.remove(self._folder)
        self.modules = self._swap(self.modules, self._others)
