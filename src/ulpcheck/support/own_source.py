"""ulpcheck's own source, as part of the key to whatever that source builds."""

import os
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import cache
from pathlib import Path

from ulpcheck.support.cache import cached, digest
from ulpcheck.support.version import IMPORTED_AT

_ROOT = os.path.dirname(os.path.dirname(__file__))
_SUFFIXES = (".py", ".cuh", ".xz")
_ONLY_CALLERS = ("__pycache__", "cli", "gate", "reports")  # Nothing that is cached runs their code.


def _files(folder: str) -> Iterator[os.DirEntry[str]]:
    with os.scandir(folder) as entries:
        for entry in sorted(entries, key=lambda entry: entry.name):
            if entry.name.endswith(_SUFFIXES):
                yield entry
            elif entry.name != "__pycache__" and entry.is_dir():
                yield from _files(entry.path)


def _is_new(status: os.stat_result) -> bool:
    """Whether a file was written since ulpcheck was imported. One dated far ahead only shows that a clock is wrong."""
    return IMPORTED_AT <= status.st_ctime < time.time() + 1


@cache
def _package_digest(package: str) -> str | None:
    """None if the files are no longer those that were imported."""
    contents: list[str | bytes] = []
    for entry in _files(os.path.join(_ROOT, package)):
        with open(entry, "rb", buffering=0) as file:
            contents += entry.name, file.readall()
            if _is_new(os.fstat(file.fileno())):
                return None
    return digest(*contents)


@cache
def _packages() -> list[str]:
    with os.scandir(_ROOT) as entries:
        return sorted(entry.name for entry in entries if entry.is_dir() and entry.name not in _ONLY_CALLERS)


def _is_as_imported() -> bool:
    """False once ulpcheck has been edited or upgraded under a running program, whose code is then of no one version."""
    try:
        return not any(_is_new(entry.stat()) for entry in _files(_ROOT))
    except OSError:
        return False


def built_by(
    packages: Sequence[str] | None, section: str, key: str, build: Callable[[], bytes], root: Path | None = None
) -> bytes:
    """Like `cached`, for bytes that also depend on these packages of ulpcheck. None stands for all."""
    if (source := _source_digest(tuple(packages or _packages()))) is None:
        return build()
    return cached(section, f"{source} {key}", build, root, keeps=_is_as_imported)


@cache
def _source_digest(packages: tuple[str, ...]) -> str | None:
    with suppress(OSError):
        digests = list(map(_package_digest, packages))
        return None if None in digests else digest(*map(str, digests))
    return None
