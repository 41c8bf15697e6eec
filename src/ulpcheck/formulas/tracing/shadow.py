"""Copies a definition, and all that it reaches, with recorders in place of the functions that it calls.

The user's own objects are never changed. Whatever is missed here meets a symbol that it cannot read, which is noticed.
"""

import builtins
import copy
import sys
from collections import OrderedDict, defaultdict
from collections.abc import Callable
from functools import partial
from types import CellType, FunctionType, MethodType, ModuleType, SimpleNamespace
from typing import Any

import mpmath

from ulpcheck.formulas.tracing.recorders import of_mpmath, recorders
from ulpcheck.formulas.tracing.symbol import Symbol, node_of
from ulpcheck.support.user_python.own_modules import INSTALLED_ONLY, top_level

_SETS_PRECISION = ("workprec", "workdps", "extraprec", "extradps")
_LARGEST_CONTAINER = 1 << 12


def _is_followed(module: object) -> bool:
    name = top_level(str(module))
    return name in ("ulpcheck", "__main__") or name not in (*sys.stdlib_module_names, *INSTALLED_ONLY, "mpmath")


class _Globals(dict[str, Any]):
    """Python looks names up here, so only those that are used are copied."""

    def __init__(self, original: dict[str, Any], shadow: Callable[[Any], Any]) -> None:
        super().__init__({key: original[key] for key in ("__name__", "__package__", "__spec__") if key in original})
        self._original, self._shadow = original, shadow

    def __missing__(self, name: str) -> Any:
        self[name] = value = self._shadow(self._original[name])
        return value


class _Namespace:
    """A module, or mpmath's context."""

    def __init__(self, original: Any, shadow: Callable[[Any], Any]) -> None:
        vars(self).update(_original=original, _shadow=shadow)

    def __getattr__(self, name: str) -> Any:
        return self._shadow(getattr(self._original, name))

    def __setattr__(self, name: str, value: Any) -> None:
        # mpmath's precision is really set, so that symbols see it, and the trace puts it back.
        setattr(self._original, name, value) if self._original is mpmath.mp else vars(self).update({name: value})


def is_shadow(names: object) -> bool:
    return isinstance(names, _Globals)


class Shadow:
    """Each path has its own, so that none sees what another stored."""

    def __init__(self) -> None:
        self._copies: dict[int, tuple[Any, Any]] = {}  # By identity, with the original kept alive.
        self._builtins = vars(builtins) | {each.__name__: recorders()[each] for each in (float, int, type, isinstance)}
        self._builtins["__import__"] = lambda *arguments: self(__import__(*arguments))

    def __call__(self, value: Any) -> Any:
        if id(value) not in self._copies:
            self._remember(value, value)  # For a container that holds itself.
            self._remember(value, self._copy(value))
        return self._copies[id(value)][1]

    def _remember(self, value: Any, made: Any) -> Any:
        self._copies[id(value)] = value, made
        return made

    def _copy(self, value: Any) -> Any:
        kind = type(value)
        if kind is mpmath.mpf or isinstance(value, mpmath.mp.constant):
            return Symbol(node_of(value))  # type: ignore[arg-type]
        if kind in (FunctionType, MethodType, type, type(len)) and (recorder := self._recorder(value)):
            return recorder
        if value is mpmath.mp or (
            isinstance(value, ModuleType) and (value.__name__ in ("math", "mpmath") or _is_followed(value.__name__))
        ):
            return _Namespace(value, self)
        if kind in (list, tuple) and len(value) <= _LARGEST_CONTAINER:
            return kind(map(self, value))
        if kind in (dict, defaultdict, OrderedDict) and len(value) <= _LARGEST_CONTAINER:
            (made := value.copy()).update((key, self(each)) for key, each in value.items())
            return made
        if kind is partial:
            return partial(self(value.func), *self(value.args), **self(value.keywords))
        if kind is MethodType:
            return MethodType(self(value.__func__), self(value.__self__)) if _is_followed(value.__module__) else value
        if kind in (staticmethod, classmethod, property):
            return kind(self(value.fget if kind is property else value.__func__))
        if hasattr(kind, "cache_info"):
            return self(value.__wrapped__)
        if kind is FunctionType:
            return self._function(value) if _is_followed(value.__globals__.get("__name__")) else value
        if kind is type:
            return self._class(value) if _is_followed(value.__module__) else value
        return (
            self._instance(value)
            if kind is SimpleNamespace or (type(kind) is type and _is_followed(kind.__module__))
            else value
        )

    def _recorder(self, value: Any) -> Any:
        name = getattr(value, "__name__", "")
        if getattr(value, "__self__", None) is mpmath.mp or top_level(str(value.__module__)) == "mpmath":
            is_function = type(value) is not type and name not in _SETS_PRECISION
            return recorders().get(value) or (is_function and of_mpmath(name, value))
        return type(value) is not MethodType and recorders().get(value)

    def _function(self, function: FunctionType) -> FunctionType:
        if id(function.__globals__) not in self._copies:
            self._remember(function.__globals__, _Globals(function.__globals__, self))["__builtins__"] = self._builtins
        cells = tuple(CellType() for _ in function.__closure__ or ())
        made = FunctionType(function.__code__, self(function.__globals__), function.__name__, None, cells)
        self._remember(function, made)
        made.__defaults__, made.__kwdefaults__ = self(function.__defaults__), self(function.__kwdefaults__)
        for name, cell, original in zip(function.__code__.co_freevars, cells, function.__closure__ or (), strict=True):
            # super() needs the class that the method was written in.
            cell.cell_contents = original.cell_contents if name == "__class__" else self(original.cell_contents)
        return made

    def _class(self, kind: type) -> type:
        """A subclass, with a copy of each method and constant."""
        made: type = self._remember(kind, type(kind.__name__, (kind,), {"__slots__": ()}))
        for base in reversed(kind.__mro__):
            for name, member in vars(base).items() if _is_followed(base.__module__) else ():
                if (not name.startswith("__") or name in ("__call__", "__init__")) and self(member) is not member:
                    setattr(made, name, self(member))
        return made

    def _instance(self, value: Any) -> Any:
        if not hasattr(value, "__dict__"):
            return value
        made = self._remember(value, copy.copy(value))
        vars(made).update(self(dict(vars(value))))
        if type(value) is not SimpleNamespace:
            object.__setattr__(made, "__class__", self(type(value)))
        return made
