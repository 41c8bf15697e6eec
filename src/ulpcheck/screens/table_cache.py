"""Keeps what is worked out about a function, such as its tables and hard inputs, in the disk cache."""

from collections.abc import Callable
from pathlib import Path

import mpmath

from ulpcheck.support.own_source import built_by

_PACKAGES = ("numbers", "formulas", "functions", "judge", "screens", "inputs")


def kept(section: str, key: str, build: Callable[[], bytes], root: Path | None = None) -> bytes:
    return built_by(_PACKAGES, section, f"{mpmath.__version__} {key}", build, root)
