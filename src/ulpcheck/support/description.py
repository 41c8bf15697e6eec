"""Describes what something was built from, in words that are the same in every process.

Equal descriptions promise equal values, given the same source of ulpcheck. So a type that is not known to keep that
promise has no description, and what is built from it is built afresh.
"""

import dataclasses
import enum
import hashlib
import sys
from fractions import Fraction
from functools import partial, singledispatch
from types import BuiltinFunctionType, CodeType, FunctionType
from typing import Any

import numpy as np

_PLAIN = frozenset({type(None), type(...), bool, int, str, bytes, range})
_names: dict[int, tuple[str, object]] = {}  # Holds each value, so that its id stays its.


class Undescribable(Exception):
    pass


def name_constant(value: object, name: str) -> None:
    """Lets a name stand for an object that ulpcheck's source fixes."""
    _names[id(value)] = name, value


def _is_own(module: str | None) -> bool:
    return (module or "").partition(".")[0] == "ulpcheck"


def fields_of(value: Any) -> dict[str, object]:
    return {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}


@singledispatch
def parts_of(value: Any) -> object:
    """All that tells a value from others of its type. Register a type here to give it a description."""
    kind = type(value)
    if _is_own(kind.__module__):
        if dataclasses.is_dataclass(kind):
            return fields_of(value)
        if isinstance(value, tuple):
            return tuple(value)
        if isinstance(value, enum.Enum):
            return value.name
    elif kind is partial:
        return value.func, value.args, value.keywords
    elif kind is Fraction:
        return hex(value.numerator), hex(value.denominator)
    elif isinstance(value, np.ndarray | np.generic) and value.dtype.kind in "biuf":
        return value.dtype.str, value.shape, hashlib.sha256(value.tobytes()).digest()
    elif kind is FunctionType and _is_own(value.__globals__.get("__name__")):
        enclosed = [cell.cell_contents for cell in value.__closure__ or ()]
        return value.__globals__["__name__"], value.__code__, value.__defaults__, value.__kwdefaults__, enclosed
    elif kind is CodeType:  # The positions tell apart two lambdas on one line.
        return (
            value.co_qualname,
            value.co_firstlineno,
            value.co_linetable,
            value.co_code,
            value.co_names,
            value.co_consts,
        )
    elif kind is BuiltinFunctionType and value.__self__ is sys.modules.get(value.__module__):
        return value.__module__, value.__name__
    raise Undescribable(kind)


def _describe(value: Any) -> str:
    kind = type(value)
    if kind in _PLAIN:
        return repr(value)
    if kind is float:
        return repr(value) if value == value else f"nan {np.array(value).tobytes().hex()}"
    if kind is tuple or kind is list:
        return f"[{','.join(map(_describe, value))}]"
    if kind is dict:
        return _describe(list(value.items()))
    if kind is frozenset:
        return f"{{{','.join(sorted(map(_describe, value)))}}}"
    if id(value) in _names:
        return f"<{_names[id(value)][0]}>"
    return f"{kind.__module__}.{kind.__qualname__}({_describe(parts_of(value))})"


def description(value: object) -> str | None:
    """None if any part of the value has none."""
    try:
        return _describe(value)
    except (Undescribable, RecursionError, ValueError):  # The last is from an empty cell, or a vast integer.
        return None
