"""Finds the target that a spelling or a callable stands for on an NVIDIA GPU."""

from collections.abc import Callable
from typing import Any

from ulpcheck.checks.options import Options
from ulpcheck.support.errors import UsageError, suggestion
from ulpcheck.targets.base import Target
from ulpcheck.targets.spelling import parse_spelling

_ELSEWHERE = {
    "library": "is a symbol in a library for the CPU",
    "source": "is built for the CPU; CUDA source is named .cu or .cuh",
    "opencl": "is OpenCL, whose device --platform chooses",
}


def _refuse(options: Options, description: str, *names: str) -> None:
    for name in ("platform", "width", *names):
        if getattr(options, name) is not None:
            raise UsageError(f"--{name} does not apply to {description}")


def resolve_cuda(target: str | Callable[..., Any], options: Options) -> Target:
    spelling = parse_spelling(target) if isinstance(target, str) else None
    if options.device == "cpu":
        raise UsageError(f"{target} runs on a GPU, so --device cpu cannot apply to it")
    if spelling and spelling.kind in _ELSEWHERE:
        raise UsageError(f"--device {options.device} cannot apply to {target}, which {_ELSEWHERE[spelling.kind]}")
    if options.emulate is not None:
        raise UsageError("--emulate does not apply on real hardware; there --cflags chooses flushing and division")
    ordinal = int((options.device or "").partition(":")[2] or 0)
    if spelling and spelling.kind == "cuda":
        from ulpcheck.targets.cuda.source import resolve_device_function

        _refuse(options, "a CUDA function", "abi")
        return resolve_device_function(spelling, options, ordinal)
    if spelling is None or spelling.place.endswith(".py"):
        from ulpcheck.targets.cuda.routine import resolve_routine
        from ulpcheck.targets.emulated.routine import builtin_names

        if routine := resolve_routine(target, options, ordinal):
            return routine
        if spelling is None and isinstance(target, str):
            hint = suggestion(target, builtin_names())
            raise UsageError(f"unknown target {target!r}. {hint} For a function of CUDA's, write cuda:{target}.")
    from ulpcheck.targets.cuda.python import resolve_device_python

    _refuse(options, "a Python function", "compiler", "cflags")
    return resolve_device_python(spelling or target, options, ordinal)  # type: ignore[arg-type]
