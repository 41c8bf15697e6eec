"""Finds the target that a spelling or a callable stands for. No foreign code is loaded here."""

import os
import re
from collections.abc import Callable
from importlib import import_module
from typing import Any, NamedTuple

from ulpcheck.checks.options import Options
from ulpcheck.support.errors import UsageError, suggestion
from ulpcheck.targets.base import Target
from ulpcheck.targets.spelling import parse_spelling


class _Kind(NamedTuple):
    """The module of the same name under `targets` has `resolve_KIND(spelling, options)`. It is imported on use."""

    description: str
    options: tuple[str, ...]  # Those of _KIND_OPTIONS that apply.


_KIND_OPTIONS = ("emulate", "compiler", "cflags", "abi", "platform", "width")
_KINDS = {
    "library": _Kind("a symbol in a library", ("abi",)),
    "source": _Kind("a C or C++ source", ("compiler", "cflags", "abi")),
    "python": _Kind("a Python function", ("abi",)),
    "opencl": _Kind("an OpenCL function", ("cflags", "platform", "width")),
}


def runs_on_gpu(target: object, device: str | None) -> bool:
    """Whether `--device` says so, or the spelling implies it."""
    spelling = parse_spelling(target) if isinstance(target, str) else None
    implied = spelling and (spelling.kind == "cuda" or re.match(r"cupyx?(\.(?!py$)|$)", spelling.place))
    return bool(implied) or (device or "").startswith("cuda")


def resolve(target: str | Callable[..., Any], options: Options) -> Target:
    target = os.fspath(target) if isinstance(target, os.PathLike) else target
    if not isinstance(target, str) and not callable(target):
        raise UsageError(f"a target is a spelling such as 'libm:tanf' or a callable, not {type(target).__name__}")
    spelling = parse_spelling(target) if isinstance(target, str) else None
    if runs_on_gpu(target, options.device):
        return _resolver("cuda")(target, options)
    kind = spelling.kind if spelling else "python"
    if spelling is None or spelling.place.endswith(".py"):
        from ulpcheck.targets.emulated.routine import resolve_emulated

        if routine := resolve_emulated(target, options):
            return routine
        if spelling is None and isinstance(target, str):
            raise _unknown_word(target)
    for name in _KIND_OPTIONS:
        if getattr(options, name) is not None and name not in _KINDS[kind].options:
            only = "; only routines written on the device primitives can be emulated" if name == "emulate" else ""
            raise UsageError(f"--{name} does not apply to {_KINDS[kind].description}{only}")
    return _resolver(kind)(spelling or target, options)


def _resolver(kind: str) -> Callable[[Any, Options], Target]:
    module = {"library": "native.library", "source": "native.source", "python": "python.function",
              "opencl": "opencl.runner", "cuda": "cuda.resolve"}[kind]  # fmt: skip
    resolver: Callable[[Any, Options], Target] = getattr(import_module(f"ulpcheck.targets.{module}"), f"resolve_{kind}")
    return resolver


def _unknown_word(name: str) -> UsageError:
    from ulpcheck.targets.emulated.routine import builtin_names
    from ulpcheck.targets.naming import c_name

    hint = f" For the C library's, write libm:{name}." if c_name(name) else ""
    return UsageError(f"unknown target {name!r}. {suggestion(name, builtin_names())}{hint}")
