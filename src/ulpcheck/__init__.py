"""Exact, fast verification of floating-point routines against mpmath."""

import sys
from importlib import import_module
from typing import TYPE_CHECKING, Any

from ulpcheck.support.errors import IncompleteError, UlpcheckError, UsageError
from ulpcheck.support.fpenv import ProtectedImports
from ulpcheck.support.version import __version__

if TYPE_CHECKING:
    from ulpcheck.api import check, evaluate
    from ulpcheck.records.result import Result

__all__ = ["IncompleteError", "Result", "UlpcheckError", "UsageError", "__version__", "check", "evaluate"]

sys.meta_path.insert(0, ProtectedImports)

_HOMES = {"check": "ulpcheck.api", "evaluate": "ulpcheck.api", "Result": "ulpcheck.records.result"}


def __getattr__(name: str) -> Any:
    # Imported on first use, so that `ulpcheck --help` loads neither NumPy nor LLVM.
    if name == "testing":
        return import_module("ulpcheck.testing")
    if name in _HOMES:
        return getattr(import_module(_HOMES[name]), name)
    raise AttributeError(f"module 'ulpcheck' has no attribute {name!r}")
