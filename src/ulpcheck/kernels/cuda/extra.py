"""Imports what the `cuda` extra installs."""

from importlib import import_module
from typing import Any

from ulpcheck.support.errors import IncompleteError


def missing_extra(what: str) -> IncompleteError:
    return IncompleteError(
        f'running on an NVIDIA GPU needs the cuda extra, and {what}; in a clone of ulpcheck, run: pip install ".[cuda]"'
    )


def cuda_module(name: str) -> Any:
    try:
        return import_module(f"cuda.{name}")
    except ImportError:
        raise missing_extra(f"cuda.{name} cannot be imported") from None
