"""The disk cache: checksummed bytes under a key that names all they depend on. It can only ever save time."""

import contextlib
import hashlib
import os
from collections.abc import Callable
from pathlib import Path

from platformdirs import user_cache_dir

from ulpcheck.support.errors import UsageError
from ulpcheck.support.files import write_atomically

_SEAL_BYTES = 32


def directory() -> Path:
    return Path(os.environ.get("ULPCHECK_CACHE_DIR") or user_cache_dir("ulpcheck"))


def digest(*parts: str | bytes) -> str:
    """A hex digest of the parts, which keeps their boundaries."""
    state = hashlib.sha256()
    for part in parts:
        data = part.encode(errors="backslashreplace") if isinstance(part, str) else part
        state.update(len(data).to_bytes(8, "little"))
        state.update(data)
    return state.hexdigest()


def _seal(key: str, data: bytes) -> bytes:
    # The key is sealed in too, so a file copied over another is refused.
    return bytes.fromhex(digest(key, data))


def cached(
    section: str,
    key: str,
    build: Callable[[], bytes],
    root: Path | None = None,
    keeps: Callable[[], bool] = lambda: True,
) -> bytes:
    """The bytes stored under `key`, built and stored first if they are missing or damaged.

    `keeps` is asked after a build whether to store them.
    """
    path = (root or directory()) / section / digest(key)[:32]
    with contextlib.suppress(OSError):
        stored = path.read_bytes()
        if stored[:_SEAL_BYTES] == _seal(key, stored[_SEAL_BYTES:]):
            return stored[_SEAL_BYTES:]
    data = build()
    with contextlib.suppress(OSError, UsageError):
        if keeps():
            path.parent.mkdir(parents=True, exist_ok=True)
            write_atomically(path, _seal(key, data) + data)
    return data
