"""ulpcheck's own source, as part of the key to whatever that source builds."""

import os
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from functools import cache, lru_cache
from pathlib import Path

from ulpcheck.support.cache import cached, digest, read
from ulpcheck.support.version import IMPORTED_AT

_ROOT = os.path.dirname(os.path.dirname(__file__))
_SUFFIXES = (".py", ".cuh", ".xz")
_ONLY_CALLERS = ("__pycache__", "cli", "gate", "reports")  # Nothing that is cached runs their code.


def _files(folder: str) -> Iterator[tuple[str, int, int]]:
    """Each one's path, size and time of last change."""
    with os.scandir(folder) as entries:
        for entry in entries:
            if entry.name.endswith(_SUFFIXES):
                yield entry.path, entry.stat().st_size, entry.stat().st_ctime_ns
            elif entry.name not in _ONLY_CALLERS and entry.is_dir():
                yield from _files(entry.path)


def _listing() -> list[tuple[str, int, int]] | None:
    """None once ulpcheck has been edited or upgraded under a running program, whose code is then of no one version."""
    try:
        files = sorted(_files(_ROOT))
    except OSError:
        return None
    soon = time.time() + 1  # A file dated further ahead shows only that a clock is wrong.
    return None if any(IMPORTED_AT <= changed / 1e9 < soon for _, _, changed in files) else files


@lru_cache(maxsize=1)
def _is_unchanged(modules: int) -> bool:
    return _listing() is not None


def _is_as_imported() -> bool:
    """A change matters only once some of it is imported, so the files are looked at again only after an import."""
    return _is_unchanged(len(sys.modules))


_first_listing = cache(_listing)


@cache
def _source_digest(packages: tuple[str, ...]) -> str | None:
    """It depends on the contents alone, so a cache outlives a new installation of the same release."""
    if (listing := _first_listing()) is None:
        return None
    folders = tuple(os.path.join(_ROOT, package, "") for package in packages)
    files = [file for file in listing if file[0].startswith(folders or _ROOT)]

    def of_contents() -> bytes:
        assert all(map(os.path.isdir, folders)), "a package has moved, and would leave stale entries in the cache"
        parts = (part for path, _, _ in files for part in (path[len(_ROOT) :], Path(path).read_bytes()))
        return digest(*parts).encode() if _listing() == listing else b""

    return cached("source", repr(files), of_contents, keeps=lambda: _listing() == listing).decode() or None


def stored_by(packages: Sequence[str] | None, section: str, key: str) -> bytes | None:
    """What `built_by` would find without building."""
    source = _source_digest(tuple(packages or ()))
    return None if source is None else read(section, f"{source} {key}")


def built_by(
    packages: Sequence[str] | None, section: str, key: str, build: Callable[[], bytes], root: Path | None = None
) -> bytes:
    """Like `cached`, for bytes that also depend on these packages of ulpcheck. None stands for all."""
    if (source := _source_digest(tuple(packages or ()))) is None:
        return build()
    return cached(section, f"{source} {key}", build, root, keeps=_is_as_imported)
