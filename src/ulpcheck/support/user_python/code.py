"""Carries a user's Python code to a worker, which may be on a machine without their files."""

import contextlib
import copyreg
import functools
import importlib.abc
import importlib.metadata
import importlib.util
import pickle
import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from importlib import import_module
from importlib.machinery import ModuleSpec
from pathlib import Path
from types import ModuleType
from typing import Any

from ulpcheck.support.cache import digest
from ulpcheck.support.errors import IncompleteError, UsageError, suggestion
from ulpcheck.support.files import decode_text, read_bytes
from ulpcheck.support.user_python.modules import (
    INSTALLED_ONLY,
    file_of,
    import_afresh,
    imports_of,
    is_own,
    module_digests,
    own_modules_named_in,
    replaceable,
    spec_of,
)

_MAX_FILE_BYTES = 16 << 20
_MAX_FILES = 2000
_CODE_SUFFIXES = (".py", ".so", ".dylib")


class _Carried(importlib.abc.MetaPathFinder, importlib.abc.SourceLoader):  # type: ignore[misc]
    """Imports modules from the bytes that were fingerprinted, never from a changed file or stale bytecode."""

    def __init__(self, modules: dict[str, tuple[str, bytes]]) -> None:
        self._modules, self._sources = modules, dict(modules.values())

    def find_spec(self, name: str, path: Sequence[str] | None, target: ModuleType | None = None) -> ModuleSpec | None:
        if name not in self._modules:
            return None
        return importlib.util.spec_from_file_location(name, self._modules[name][0], loader=self)

    def get_filename(self, name: str | None = None) -> str:
        return self._modules[name or ""][0]

    def get_data(self, path: str) -> bytes:
        source = self._sources[path] if path in self._sources else Path(path).read_bytes()
        return (
            decode_text(source).encode()
            if source[:2] in (b"\xff\xfe", b"\xfe\xff") and path in self._sources
            else source
        )


@dataclass(frozen=True)
class Named:
    """A function by its module and its name."""

    module: str
    name: str
    fingerprint: str
    folder: str | None = None
    modules: dict[str, tuple[str, bytes]] = field(default_factory=dict, repr=False)  # The user's own: path and source.
    _imported: list[str] = field(default_factory=list, repr=False, compare=False)  # By loading it, in this process.

    def load(self) -> Any:
        import_afresh()
        before = set(sys.modules)
        if self.folder:
            for name, (path, _) in self.modules.items():
                loaded = sys.modules.get(name)
                if isinstance(getattr(loaded, "__loader__", None), _Carried) or getattr(loaded, "__file__", "") == path:
                    del sys.modules[name]
            sys.meta_path.insert(0, _Carried(self.modules))
            sys.path.insert(0, self.folder)
        label = self.modules[self.module][0] if self.module in self.modules else self.module
        try:
            found: Any = import_module(self.module)
        except ModuleNotFoundError as error:
            if error.name and "." in error.name and f"{self.module}.".startswith(f"{error.name}."):
                raise UsageError(f"there is no module {error.name}") from None
            raise
        self._imported.extend(replaceable(sys.modules).keys() - before)
        for part in self.name.split("."):
            if not hasattr(found, part):
                public = [name for name in dir(found) if not name.startswith("_")]
                raise UsageError(
                    f"{label} has no function {part!r}. {suggestion(part, public) if public else ''}".strip()
                )
            found = getattr(found, part)
        return found

    def module_digests(self) -> dict[str, str]:
        """Of the packages that it imports and does not carry."""
        named = [name for _, source in self.modules.values() for name in imports_of(source)]
        return module_digests([*named, *self._imported], known=self.modules)


@dataclass(frozen=True)
class Pickled:
    """A callable. It is unpickled only on loading, since that imports modules, which may change the FP state."""

    payload: bytes = field(repr=False)
    fingerprint: str

    def load(self) -> Any:
        return pickle.loads(self.payload)

    def module_digests(self) -> dict[str, str]:
        return module_digests(own_modules_named_in(self.payload))


def _local_files(folder: Path, top: str) -> list[Path]:
    if top in sys.stdlib_module_names or top in INSTALLED_ONLY or not top.isidentifier():
        return []
    if (folder / top / "__init__.py").is_file():
        return sorted((folder / top).rglob("*.py"))
    if (folder / f"{top}.py").is_file():
        return [folder / f"{top}.py"]
    return sorted((folder / top).rglob("*.py")) if (folder / top).is_dir() and not _installed(top) else []


def _installed(top: str) -> bool:
    spec = spec_of(top)
    return spec is not None and spec.origin is not None


def _gather(folder: Path, wanted: list[str], modules: dict[str, tuple[str, bytes]]) -> None:
    """Adds the modules and packages in `folder` that are wanted, and those that they import."""
    seen = set()
    while wanted:
        top = wanted.pop()
        files = [] if top in seen else _local_files(folder, top)
        seen.add(top)
        if len(modules) + len(files) > _MAX_FILES:
            raise UsageError(
                f"the target imports more than {_MAX_FILES} files from {folder}; install them as a package"
            )
        for path in files:
            source = read_bytes(path, "Python file", _MAX_FILE_BYTES)
            name = ".".join(path.relative_to(folder).with_suffix("").parts).removesuffix(".__init__")
            modules[name] = (str(path), source)
            wanted += imports_of(source)
        for name in [name for name in modules if name.startswith(f"{top}.")]:
            while "." in name:  # A package with no __init__.py.
                name = name.rpartition(".")[0]
                modules.setdefault(name, (str(folder.joinpath(*name.split("."), "__init__.py")), b""))


def _carried(module: str, name: str, folder: Path, modules: dict[str, tuple[str, bytes]]) -> Named:
    sources = (part for each in sorted(modules) for part in (each, modules[each][1]))
    return Named(module, name, digest(module, name, *sources), str(folder), modules)


def in_file(place: str, name: str) -> Named:
    source = read_bytes(Path(place).expanduser(), "Python file", _MAX_FILE_BYTES)
    path = Path(place).expanduser().absolute()
    # A private name, since the file may be called math.py.
    folder, module, wanted = path.parent, f"ulpcheck_target_{digest(source)[:12]}", list(imports_of(source))
    if "." in wanted and (folder / "__init__.py").is_file():
        module = path.stem
        while (folder / "__init__.py").is_file() and folder != folder.parent:
            folder, module = folder.parent, f"{folder.name}.{module}"
        wanted.append(module.partition(".")[0])
    modules = {module: (str(path), source)}
    _gather(folder, wanted, modules)
    return _carried(module, name, folder, modules)


def _installed_fingerprint(top: str, spec: ModuleSpec) -> str:
    if top in INSTALLED_ONLY:
        with contextlib.suppress(importlib.metadata.PackageNotFoundError):
            return importlib.metadata.version(top)
    files = [path for folder in spec.submodule_search_locations or () for path in sorted(Path(folder).rglob("*"))]
    code = [path for path in files or [Path(spec.origin or "")] if path.suffix in _CODE_SUFFIXES and path.is_file()]
    return digest(*(digest(path.read_bytes()) for path in code[:_MAX_FILES]))


def in_module(module: str, name: str, must_exist: bool) -> Named:
    """A module in the current directory comes before an installed one, as it does for `python -m`."""
    top = module.partition(".")[0]
    modules: dict[str, tuple[str, bytes]] = {}
    _gather(Path.cwd(), [top], modules)
    if modules:
        return _carried(module, name, Path.cwd(), modules)
    spec = spec_of(top)
    if spec is None and must_exist and top not in sys.modules:
        if top in INSTALLED_ONLY:
            raise IncompleteError(f"{top} is not installed in this Python environment")
        if top.startswith("lib"):
            raise UsageError(f"there is no Python module {top}; name a shared library in full, as in {top}.so:{name}")
        raise UsageError(
            f"there is no Python module {top}. {suggestion(top, [*INSTALLED_ONLY[:-1], 'libm', 'opencl'])}"
        )
    return Named(module, name, digest(module, name, _installed_fingerprint(top, spec) if spec else ""))


def _is_own(module: ModuleType | None) -> bool:
    return file_of(module).endswith(".py") and is_own(getattr(module, "__name__", ""), file_of(module))


def _by_value(function: Callable[..., Any], modules: Sequence[ModuleType]) -> bytes | None:
    import cloudpickle

    from ulpcheck.support.user_python import pickling

    added = {each for each in modules if each.__name__ not in cloudpickle.list_registry_pickle_by_value()}
    for module in added:
        cloudpickle.register_pickle_by_value(module)
    try:
        return pickling.dumps(function)
    except Exception:
        return None
    finally:
        for module in added:
            cloudpickle.unregister_pickle_by_value(module)


def pickled(function: Callable[..., Any], label: str) -> Pickled:
    """By value where that can be done: a worker that imported the user's modules would miss what was set in them."""
    from ulpcheck.support.user_python import pickling

    # From 1.4 on the module mpmath has a class of its own, which pickle does not know.
    if (mpmath := sys.modules.get("mpmath")) and type(mpmath) is not ModuleType:
        copyreg.pickle(type(mpmath), lambda module: (import_module, (module.__name__,)))
    inner = function
    while isinstance(inner, functools.partial):
        inner = inner.func
    own = [each for name, each in list(sys.modules.items()) if _is_own(each) and each.__name__ == name]
    module = next((each for each in own if each.__name__ == getattr(inner, "__module__", None)), None)
    for modules in (own, [module] if module else []):
        if payload := _by_value(function, modules):
            return Pickled(payload, digest(payload))
    try:
        payload = pickling.dumps(function)
    except Exception as error:
        raise UsageError(
            f"{label} cannot be sent to a worker process ({error}); define it in a file and name it FILE.py:NAME"
        ) from None
    source = b""
    with contextlib.suppress(OSError):
        source = Path(str(module.__file__)).read_bytes() if module else b""
    return Pickled(payload, digest(payload, source))
