"""A file with no name, for memory that processes share and for libraries that are loaded from bytes."""

import ctypes
import tempfile
from typing import IO

_MFD_CLOEXEC = 1


def anonymous_file() -> IO[bytes]:
    """In memory where that is possible, so that neither a full disk nor a noexec /tmp matters."""
    # Not os.memfd_create, which a Python built for older systems lacks, as conda-forge's does.
    create = getattr(ctypes.CDLL(None), "memfd_create", None)
    descriptor = create(b"ulpcheck", _MFD_CLOEXEC) if create else -1
    return open(descriptor, "r+b") if descriptor >= 0 else tempfile.TemporaryFile()
