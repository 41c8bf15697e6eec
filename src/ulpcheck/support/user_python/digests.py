"""Finds what a user's Python imports without running it, and digests that, to tell when it has changed."""

import ast
import contextlib
import importlib.metadata
import importlib.util
import pickletools
import sys
import warnings
from collections.abc import Iterable, Iterator
from importlib.machinery import ModuleSpec
from pathlib import Path

from ulpcheck.support.cache import digest
from ulpcheck.support.files import decode_text
from ulpcheck.support.user_python.own_modules import INSTALLED_ONLY, is_own, top_level

_NO_DEPENDENCY = {*sys.stdlib_module_names, "__main__", "ulpcheck", "mpmath"}


def imports_of(source: bytes) -> Iterator[str]:
    """The top-level modules that a source imports, inside functions too; "." for a relative import."""
    with contextlib.suppress(SyntaxError, ValueError, RecursionError, MemoryError), warnings.catch_warnings():
        warnings.simplefilter("ignore")
        # Python decodes a source by itself, unless it is UTF-16.
        for node in ast.walk(ast.parse(decode_text(source) if source[:2] in (b"\xff\xfe", b"\xfe\xff") else source)):
            if isinstance(node, ast.Import):
                yield from (top_level(alias.name) for alias in node.names)
            elif isinstance(node, ast.ImportFrom):
                yield "." if node.level else top_level(node.module or "")


def spec_of(top: str) -> ModuleSpec | None:
    try:
        return importlib.util.find_spec(top)
    except ValueError:  # A module made at run time.
        return None


def names_in(pickled: bytes) -> set[str]:
    """A pickled function has no source, but the packages that it imports are among its strings."""
    return {top_level(word) for _, word, _ in pickletools.genops(pickled) if isinstance(word, str)}


def own_modules_named_in(pickled: bytes) -> Iterator[str]:
    for top in names_in(pickled):
        if top.isidentifier() and (spec := spec_of(top)) and spec.has_location and is_own(top, spec.origin or ""):
            yield top


def module_digests(names: Iterable[str], known: Iterable[str] = ()) -> dict[str, str]:
    """A digest of each named module's package, and of all that the user's own among them import. Nothing is run."""
    wanted, seen, digests = list(map(top_level, names)), _NO_DEPENDENCY.union(known), {}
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
