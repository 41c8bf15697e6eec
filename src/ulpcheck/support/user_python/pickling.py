"""Pickles a user's functions by value, even those with annotations that cannot be evaluated."""

import functools
import io
import pkgutil
import sys
from types import FunctionType, MethodType
from typing import Any

import cloudpickle


def _in_mpmath(value: Any) -> str | None:
    """The name of what belongs to mpmath's context. A copy of that would have a precision of its own."""
    owner = value if isinstance(value, FunctionType | MethodType) else type(value)
    if not str(owner.__module__).startswith("mpmath."):
        return None
    return next((name for name, each in vars(sys.modules["mpmath"]).items() if each is value), None)


class _Pickler(cloudpickle.Pickler):  # type: ignore[misc]
    def reducer_override(self, value: Any) -> Any:
        if name := _in_mpmath(value):
            return pkgutil.resolve_name, (f"mpmath:{name}",)
        try:
            return super().reducer_override(value)
        except NameError:  # From Python 3.14, an annotation that names what only a type checker imports.
            if not isinstance(value, FunctionType):
                raise
            bare = FunctionType(value.__code__, value.__globals__, None, value.__defaults__, value.__closure__)
            functools.update_wrapper(bare, value, ("__module__", "__name__", "__qualname__", "__kwdefaults__"), ())
            bare.__dict__ = value.__dict__
            return super().reducer_override(bare)


def dumps(value: Any) -> bytes:
    stream = io.BytesIO()
    _Pickler(stream).dump(value)
    return stream.getvalue()
