"""Finds the target that a spelling or a callable stands for. No foreign code is loaded here."""

from collections.abc import Callable
from importlib import import_module
from typing import Any, NamedTuple

from ulpcheck.errors import UsageError, suggestion
from ulpcheck.options import Options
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


def resolve(target: str | Callable[..., Any], options: Options) -> Target:
    if not isinstance(target, str) and not callable(target):
        raise UsageError(f"a target is a spelling such as 'libm:tanf' or a callable, not {type(target).__name__}")
    spelling = parse_spelling(target) if isinstance(target, str) else None
    if (options.device or "").startswith("cuda") or (spelling and spelling.kind == "cuda"):
        return _resolver("cuda")(target, options)
    if isinstance(target, str) and spelling is None:
        return _builtin(target, options)
    kind = spelling.kind if spelling else "python"
    for name in _KIND_OPTIONS:
        if getattr(options, name) is not None and name not in _KINDS[kind].options:
            only = "; only built-in routines can be emulated" if name == "emulate" else ""
            raise UsageError(f"--{name} does not apply to {_KINDS[kind].description}{only}")
    return _resolver(kind)(spelling or target, options)


def _resolver(kind: str) -> Callable[[Any, Options], Target]:
    resolver: Callable[[Any, Options], Target] = getattr(import_module(f"ulpcheck.targets.{kind}"), f"resolve_{kind}")
    return resolver


def _builtin(name: str, options: Options) -> Target:
    from ulpcheck.targets.emulated import builtin_names, resolve_emulated

    target: Target | None = resolve_emulated(name, options)
    if target is None:
        from ulpcheck.targets.naming import c_name

        hint = f"For the C library's, write libm:{name}." if c_name(name) else suggestion(name, builtin_names())
        raise UsageError(f"unknown target {name!r}. {hint}")
    for option in _KIND_OPTIONS:
        if option != "emulate" and getattr(options, option) is not None:
            raise UsageError(f"--{option} does not apply to a built-in routine on the CPU")
    return target
