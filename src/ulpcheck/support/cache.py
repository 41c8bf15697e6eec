"""The disk cache: checksummed bytes under a key that names all they depend on. It can only ever save time."""

import contextlib
import hashlib
import os
from collections.abc import Callable
from functools import cache
from pathlib import Path

from ulpcheck.support.build_lock import turn
from ulpcheck.support.errors import UsageError
from ulpcheck.support.files import write_atomically

_SEAL_BYTES = 32


@cache
def _users_folder(*variables: str | None) -> str:
    """Asked once for each value of the environment variables that decide it."""
    from platformdirs import user_cache_dir

    return user_cache_dir("ulpcheck")


def _folder() -> str:
    return os.environ.get("ULPCHECK_CACHE_DIR") or _users_folder(*map(os.environ.get, ("XDG_CACHE_HOME", "HOME")))


def directory() -> Path:
    return Path(_folder())


def digest(*parts: str | bytes) -> str:
    """A hex digest of the parts, which keeps their boundaries."""
    state = hashlib.sha256()
    for part in parts:
        data = part.encode(errors="backslashreplace") if isinstance(part, str) else part
        state.update(len(data).to_bytes(8, "little"))
        state.update(data)
    return state.hexdigest()


def file_digest(file: str) -> str | None:
    try:
        return digest(Path(file).read_bytes())
    except OSError:
        return None


def _seal(key: str, data: bytes) -> bytes:
    # The key is sealed in too, so a file copied over another is refused.
    return bytes.fromhex(digest(key, data))


def _path(section: str, key: str, root: Path | None) -> str:
    return f"{root or _folder()}/{section}/{digest(key)[:32]}"


def read(section: str, key: str, root: Path | None = None) -> bytes | None:
    """None if the bytes are missing or damaged."""
    with contextlib.suppress(OSError), open(_path(section, key, root), "rb", buffering=0) as file:
        seal, data = file.read(_SEAL_BYTES), file.readall()
        if seal == _seal(key, data):
            return data
    return None


def write(section: str, key: str, data: bytes, root: Path | None = None) -> None:
    with contextlib.suppress(OSError, UsageError):
        if not os.path.isdir(folder := os.path.dirname(path := _path(section, key, root))):
            os.makedirs(folder, exist_ok=True)
        write_atomically(path, _seal(key, data) + data)


def cached(
    section: str,
    key: str,
    build: Callable[[], bytes],
    root: Path | None = None,
    keeps: Callable[[], bool] = lambda: True,
) -> bytes:
    """The bytes stored under `key`, built first if need be. `keeps` is asked after a build whether to store them."""
    if (data := read(section, key, root)) is not None:
        return data
    with turn(str(root or _folder()), int(digest(section, key)[:7], 16)):
        if (data := read(section, key, root)) is None:
            data = build()
            if keeps():
                write(section, key, data, root)
    return data
