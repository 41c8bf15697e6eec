"""Decides whether a check is directed from the caller's own process or from a child."""

import contextlib
import ctypes
import os
from collections.abc import Callable
from typing import Any, TypeVar

from ulpcheck.checks.options import Options
from ulpcheck.functions.reference import describe_reference
from ulpcheck.support.fork_server.preloading import Preload
from ulpcheck.support.fpenv import caller_flushes
from ulpcheck.support.host_state import checker_state
from ulpcheck.support.user_python.own_modules import has_own_extension
from ulpcheck.targets.base import Target
from ulpcheck.targets.registry import parse_spelling, resolve, runs_on_gpu

Answer = TypeVar("Answer")


def _caller_holds_native_code(target: object) -> bool:
    """Whether a fork might find the target's compiled code loaded already.

    It would then run an old build, or miss what loading does, such as turning flush-to-zero on.
    """
    spelling = parse_spelling(target) if isinstance(target, str) else None
    if spelling and spelling.kind == "library":
        with contextlib.suppress(OSError):
            return bool(ctypes.CDLL(os.path.expanduser(spelling.place), os.RTLD_NOLOAD | os.RTLD_LAZY))
    return caller_flushes.get() or has_own_extension()


def _preload(target: object, options: Options) -> Preload | None:
    """What a child that directs the check should hold, for the workers that it forks."""
    if options.scheduler:
        return None
    if isinstance(target, Target):
        return target.preload
    spelling = parse_spelling(target) if isinstance(target, str) else None
    if spelling and spelling.kind == "python":
        from ulpcheck.targets.python.function import likely_preload

        return likely_preload(spelling, runs_on_gpu(target, options.device))
    return None


def with_target(
    target: str | Callable[..., Any] | Target,
    options: Options,
    work: Callable[[Target, Callable[..., None]], Answer],
    report: Callable[..., None] | None = None,
) -> Answer:
    """Does `work` on the resolved target, with none of the caller's state. A reference is never run in this process."""
    with checker_state():
        target = os.fspath(target) if isinstance(target, os.PathLike) else target
        fresh = _caller_holds_native_code(target)
        if not isinstance(target, Target) and not (isinstance(target, str) and options.reference):
            target = resolve(target, options)  # A callable exists only here.

        def resolved_work(report: Callable[..., None]) -> Answer:
            return work(target if isinstance(target, Target) else resolve(target, options), report)

        if options.reference:
            who = describe_reference(options.reference)
        elif fresh and isinstance(target, Target) and target.foreign:
            who = f"the check of {target.name}"
        else:
            return resolved_work(report or (lambda *progress: None))
        from ulpcheck.support.isolation import isolated

        return isolated(who, resolved_work, report, fresh, _preload(target, options))
