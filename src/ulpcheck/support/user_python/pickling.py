"""Pickles a user's functions by value, even those with annotations that cannot be evaluated."""

import functools
import io
from types import FunctionType
from typing import Any

import cloudpickle


class _Pickler(cloudpickle.Pickler):  # type: ignore[misc]
    def reducer_override(self, value: Any) -> Any:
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
