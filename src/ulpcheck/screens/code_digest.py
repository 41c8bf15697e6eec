"""The part of a cache key that changes with the code that builds what is cached."""

from functools import cache
from pathlib import Path

import mpmath

from ulpcheck.support.cache import digest

_PACKAGES = ("numbers", "formulas", "functions", "judge", "screens", "inputs")


@cache
def source_digest() -> str:
    """Changes with any code that could change a table or the hard inputs."""
    root = Path(__file__).parents[1]
    packages = [sorted((root / package).rglob("*.py")) for package in _PACKAGES]
    assert all(packages), "a package has moved, and would leave stale tables in the cache"
    return digest(mpmath.__version__, *(file.read_bytes() for files in packages for file in files))
