"""Chooses the library whose arrays a Python function gets."""

import contextlib
import functools
import importlib.util
import inspect
import sys
from collections.abc import Callable, Iterator, Sequence
from types import CodeType, ModuleType
from typing import Any

import numpy as np

from ulpcheck.numbers.arrays import Columns, columns_of
from ulpcheck.numbers.formats import Format
from ulpcheck.support.user_python.introspection import parameters_of
from ulpcheck.targets.python.libraries import ON_CPU, ON_GPU

# Which library's arrays a package's functions take.
FAMILIES = {package: name for name, library in ON_CPU.items() for package in library.packages}
_HELPER_DEPTH = 3
_TRIAL_LENGTH = 7


def family_of(thing: object) -> str | None:
    """The library that a module, a function, a class or an instance belongs to."""
    if isinstance(thing, np.ufunc):
        return "numpy"
    own = thing.__name__ if isinstance(thing, ModuleType) else getattr(thing, "__module__", None)
    modules = (own, *(each.__module__ for each in (getattr(thing, "__objclass__", type(thing))).__mro__))
    return next(filter(None, (FAMILIES.get(str(module).partition(".")[0]) for module in modules)), None)


def _names(code: CodeType) -> Iterator[str]:
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _names(constant)


def _mentioned(thing: Any, depth: int) -> Iterator[str]:
    """The libraries that a function annotates its parameters with, or refers to, itself or through its helpers."""
    if isinstance(thing, functools.partial):
        yield from _mentioned(thing.func, depth)
    elif family := family_of(thing):
        yield family
    elif depth and inspect.isfunction(code := getattr(thing, "__func__", thing)):
        for annotation in [each.annotation for each in parameters_of(code) if each.annotation is not each.empty][:1]:
            yield from (family for family in ON_CPU if family in str(annotation).lower().replace("tensor", "torch"))
        names = list(_names(code.__code__))
        yield from (FAMILIES[name] for name in names if name in FAMILIES)
        cells = []
        with contextlib.suppress(ValueError):
            cells = [cell.cell_contents for cell in code.__closure__ or ()]
        for value in (*(code.__globals__.get(name) for name in names), *cells):
            yield from _mentioned(value, depth - 1)
    elif depth and callable(thing) and inspect.isfunction(type(thing).__call__):
        yield from _mentioned(type(thing).__call__, depth)


def likely_on_cpu(function: Callable[..., Any]) -> list[str]:
    """The libraries that a function might take, likeliest first. NumPy also serves the others for constants."""
    if family := family_of(function):
        return [family]
    mentioned = [family for family in _mentioned(function, _HELPER_DEPTH) if family != "numpy"]
    return list(dict.fromkeys([*mentioned, "numpy", *(name for name in ON_CPU if name in sys.modules)]))


def likely_on_gpu(function: Callable[..., Any]) -> list[str]:
    """Those that are loaded, likeliest first, or else the first that is installed."""
    loaded = [name for name in (*likely_on_cpu(function), *ON_GPU) if name in ON_GPU and name in sys.modules]
    return list(dict.fromkeys(loaded)) or [name for name in ON_GPU if importlib.util.find_spec(name)][:1]


def ones(formats: Sequence[Format]) -> Columns:
    """Short arrays of ones, to try a function on."""
    return columns_of([[format.encode(1) for format in formats]] * _TRIAL_LENGTH, formats)


def first_accepted(names: Sequence[str], attempt: Callable[[str], object]) -> str:
    """The first library for which `attempt` raises nothing. Failing that, the likeliest, whose error says most."""
    for name in names if len(names) > 1 else ():
        with contextlib.suppress(Exception):
            attempt(name)
            return name
    return names[0]
