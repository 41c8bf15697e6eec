"""Reads the parameters of a user's function without evaluating its annotations."""

import inspect
import sys
from collections.abc import Callable
from typing import Any


def parameters_of(function: Callable[..., Any]) -> list[inspect.Parameter]:
    """From Python 3.14 an annotation is evaluated when it is read, and may name what only a type checker imports."""
    if sys.version_info >= (3, 14):
        from annotationlib import Format

        signature = inspect.signature(function, annotation_format=Format.FORWARDREF)
    else:
        signature = inspect.signature(function)
    return list(signature.parameters.values())
