"""The user's own Python modules, as opposed to installed ones: importing them afresh, and telling when they change."""

import ast
import contextlib
import importlib
import importlib.metadata
import importlib.util
import pickletools
import sys
import sysconfig
import warnings
from collections.abc import Iterable, Iterator, Mapping
from importlib.machinery import ModuleSpec, SourceFileLoader
from pathlib import Path
from types import ModuleType
from typing import Any

from ulpcheck.support.cache import digest
from ulpcheck.support.child_process import inherited_modules
from ulpcheck.support.files import decode_text

INSTALLED_ONLY = ("numpy", "scipy", "ml_dtypes", "torch", "jax", "ulpcheck")
_STANDARD_LIBRARY = sysconfig.get_path("stdlib"), sysconfig.get_config_var("DESTSHARED") or sysconfig.get_path("stdlib")
_NO_DEPENDENCY = {*sys.stdlib_module_names, "__main__", "ulpcheck", "mpmath"}
_stats_of_source = SourceFileLoader.path_stats
_forgotten: list[ModuleType] = []  # Kept alive, since their finalizers belong to the parent process.


def _top(name: str) -> str:
    return name.partition(".")[0]


def file_of(module: ModuleType | None) -> str:
    return str(getattr(module, "__dict__", {}).get("__file__") or "")


def is_own(name: str, file: str) -> bool:
    installed = "site-packages" in file or "dist-packages" in file or file.startswith(_STANDARD_LIBRARY)
    return bool(file) and not installed and _top(name) not in (*INSTALLED_ONLY, "mpmath")


def has_own_extension() -> bool:
    """Whether this process has imported compiled code of the user's, which it cannot import a second time."""
    files = ((name, file_of(module)) for name, module in list(sys.modules.items()))
    return any(file.endswith(".so") and is_own(name, file) for name, file in files)


def replaceable(modules: Mapping[str, ModuleType]) -> dict[str, ModuleType]:
    """Those of the user's packages that are Python throughout, and so can be imported again."""
    verdicts: dict[str, bool] = {"__main__": False}
    for name, module in list(modules.items()):
        if file := file_of(module):
            verdicts[_top(name)] = verdicts.get(_top(name), True) and file.endswith(".py") and is_own(name, file)
    return {name: module for name, module in list(modules.items()) if verdicts.get(_top(name))}


def _stats_unless_own(self: SourceFileLoader, path: str) -> Mapping[str, Any]:
    """Bytecode is matched to its source by size and whole seconds, which a quick edit keeps. OSError rules it out."""
    if is_own(self.name, path):
        raise OSError
    return _stats_of_source(self, path)


def import_afresh() -> None:
    """From now on this worker takes the user's modules from their sources, not from its parent or from bytecode."""
    for name, module in replaceable(inherited_modules).items():
        if sys.modules.get(name) is module:
            _forgotten.append(sys.modules.pop(name))
    inherited_modules.clear()
    importlib.invalidate_caches()
    SourceFileLoader.path_stats = _stats_unless_own  # type: ignore[method-assign]


def imports_of(source: bytes) -> Iterator[str]:
    """The top-level modules that a source imports, inside functions too; "." for a relative import."""
    with contextlib.suppress(SyntaxError, ValueError, RecursionError, MemoryError), warnings.catch_warnings():
        warnings.simplefilter("ignore")
        for node in ast.walk(ast.parse(decode_text(source))):
            if isinstance(node, ast.Import):
                yield from (_top(alias.name) for alias in node.names)
            elif isinstance(node, ast.ImportFrom):
                yield "." if node.level else _top(node.module or "")


def spec_of(top: str) -> ModuleSpec | None:
    try:
        return importlib.util.find_spec(top)
    except ValueError:  # A module made at run time.
        return None


def own_modules_named_in(pickled: bytes) -> Iterator[str]:
    """A pickled function has no source, but the names that it imports are among its strings."""
    for top in {_top(word) for _, word, _ in pickletools.genops(pickled) if isinstance(word, str)}:
        if top.isidentifier() and (spec := spec_of(top)) and spec.has_location and is_own(top, spec.origin or ""):
            yield top


def module_digests(names: Iterable[str], known: Iterable[str] = ()) -> dict[str, str]:
    """A digest of each named module's package, and of all that the user's own among them import. Nothing is run."""
    wanted, seen, digests = list(map(_top, names)), _NO_DEPENDENCY.union(known), {}
    while wanted:
        top = wanted.pop()
        spec = spec_of(top) if top not in seen and top.isidentifier() else None
        seen.add(top)
        if spec is None:
            continue
        if top in INSTALLED_ONLY:
            with contextlib.suppress(importlib.metadata.PackageNotFoundError):
                digests[top] = importlib.metadata.version(top)
                continue
        folders = spec.submodule_search_locations
        files = [file for each in folders for file in sorted(Path(each).rglob("*"))] if folders else [spec.origin or ""]
        parts = []
        for file in map(Path, files):
            # An installed package's binaries differ between machines that may share a run.
            own = is_own(top, str(file))
            if file.suffix == ".py" or (own and file.suffix == ".so"):
                with contextlib.suppress(OSError):
                    content = file.read_bytes()
                    parts += [file.name, digest(content)]
                    wanted += imports_of(content) if own and file.suffix == ".py" else ()
        if parts:
            digests[top] = digest(*parts)[:12]
    return dict(sorted(digests.items()))
