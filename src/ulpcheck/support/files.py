"""Reading users' files within a size limit, and writing files so that a failure loses nothing."""

import contextlib
import fcntl
import os
import stat
from collections.abc import Iterator
from pathlib import Path

from ulpcheck.support.errors import UsageError

PathLike = str | os.PathLike[str]


def read_bytes(path: PathLike, kind: str, max_bytes: int) -> bytes:
    """The file's content. `kind` names it in errors, as in "config"."""
    try:
        with open(path, "rb") as file:
            too_large = os.fstat(file.fileno()).st_size > max_bytes
            data = b"" if too_large else file.read(max_bytes + 1)
    except OSError as error:
        raise UsageError(f"cannot read {kind} {path}: {error.strerror}") from None
    if too_large or len(data) > max_bytes:
        raise UsageError(f"{kind} {path} is larger than the limit of {max_bytes >> 20} MiB")
    return data


def decode_text(data: bytes) -> str:
    """Text as editors and shells save it: what its byte order mark says, else UTF-8, else Windows-1252."""
    from bs4 import UnicodeDammit

    # These are tried in order, where a statistical detector would misread short files. Latin-1 never fails.
    encodings = ["utf-8", "windows-1252", "latin-1"]
    return UnicodeDammit(data, user_encodings=encodings).unicode_markup or "" if data else ""  # It warns of no bytes.


def read_text(path: PathLike, kind: str, max_bytes: int) -> str:
    return decode_text(read_bytes(path, kind, max_bytes))


def _is_stream(path: PathLike) -> bool:
    """Whether the path is a pipe or a device, such as /dev/stdout, which must not be replaced."""
    try:
        mode = os.stat(path).st_mode
    except OSError:
        return False
    return not (stat.S_ISREG(mode) or stat.S_ISDIR(mode))


def file_identity(path: PathLike) -> tuple[int, int] | str:
    """Equal for all names of one file, links included, and for names of a file that is yet to be made."""
    try:
        status = os.stat(path)
    except OSError:
        return os.path.realpath(path)
    return status.st_dev, status.st_ino


@contextlib.contextmanager
def writing(path: PathLike) -> Iterator[None]:
    """Turns the system's refusal into an error that names the file."""
    try:
        yield
    except OSError as error:
        raise UsageError(f"cannot write {path}: {error.strerror}") from None


@contextlib.contextmanager
def locked(path: PathLike) -> Iterator[None]:
    """Keeps other updaters of a file waiting. The lock is on its folder, since each update replaces the file."""
    with writing(path), contextlib.ExitStack() as stack:
        folder = os.open(os.path.dirname(os.path.realpath(path)), os.O_RDONLY)
        stack.callback(os.close, folder)
        fcntl.flock(folder, fcntl.LOCK_EX)
        yield


def _sibling(path: Path) -> Path:
    return path.with_name(f".ulpcheck-{os.urandom(16).hex()}.tmp")


def require_writable(path: PathLike) -> None:
    """Fails now, and not after a long run, if `write_atomically` could not write there."""
    if _is_stream(path):
        return
    with writing(path):
        destination = Path(os.path.realpath(path))
        if destination.is_dir() or os.fspath(path).endswith(os.sep):
            raise UsageError(f"cannot write {path}: it is a directory")
        if destination.exists() and not os.access(destination, os.W_OK):
            raise UsageError(f"cannot write {path}: it is read-only")
        probe = _sibling(destination)
        try:
            probe.touch(exist_ok=False)
        except FileNotFoundError:
            raise UsageError(f"cannot write {path}: no file can be made in {destination.parent}") from None
        probe.unlink()


def write_atomically(path: PathLike, content: str | bytes) -> None:
    """Leaves the old file or the whole new one, never a part."""
    data = content.encode("utf-8", errors="backslashreplace") if isinstance(content, str) else content
    with writing(path):
        if _is_stream(path):
            Path(path).write_bytes(data)
            return
        destination = Path(os.path.realpath(path))
        temporary = _sibling(destination)
        try:
            temporary.write_bytes(data)
            if destination.exists():
                temporary.chmod(stat.S_IMODE(destination.stat().st_mode))
            temporary.replace(destination)
        finally:
            with contextlib.suppress(OSError):
                temporary.unlink()
