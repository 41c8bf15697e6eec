"""The thread's floating-point environment: rounding mode, flushing of subnormals, traps and flags.

A host program may have changed it, if only by loading a library built with -ffast-math. This module is imported before
it can be protected from that, so it must compute no floating-point constant. It uses only C's portable calls;
kernels/cpu/fpstate.py reads the processor's own bits, to report what a target changed, and needs LLVM for that.
"""

import ctypes
import gc
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from types import ModuleType

_C = ctypes.PyDLL(None)
# FE_DFL_ENV: an object's address on macOS, and -1 in glibc and musl.
_DEFAULT = ctypes.byref(ctypes.c_char.in_dll(_C, "_FE_DFL_ENV")) if sys.platform == "darwin" else ctypes.c_void_p(-1)
_Saved = ctypes.c_uint64 * 16  # Room for any fenv_t.

# Whether the calling program had flush-to-zero on, before `default_environment` turned it off.
caller_flushes: ContextVar[bool] = ContextVar("caller_flushes", default=False)


def flushes() -> bool:
    """Whether subnormals are now flushed to zero. Only then is half the least normal number lost."""
    return sys.float_info.min / 2 * 2 != sys.float_info.min


def rounds_to_nearest() -> bool:
    return not _C.fegetround()


def reset_environment() -> None:
    _C.fesetenv(_DEFAULT)


@contextmanager
def default_environment() -> Iterator[None]:
    saved = _Saved()
    _C.feholdexcept(saved)  # Also turns traps off, so that the next line is safe.
    token = caller_flushes.set(flushes() or caller_flushes.get())
    try:
        reset_environment()
        yield
    finally:
        caller_flushes.reset(token)
        _C.fesetenv(saved)


class _Loader(SourceFileLoader):
    def exec_module(self, module: ModuleType) -> None:
        collects = gc.isenabled()
        gc.disable()  # An import makes many objects and no garbage. Searching for some would take a fifth of its time.
        try:
            with default_environment():
                super().exec_module(module)
        finally:
            if collects:
                ProtectedImports.afterwards()
                gc.enable()


class ProtectedImports:
    """Imports ulpcheck's modules in the default environment, or their constants and bytecode could be wrong."""

    afterwards: Callable[[], None] = staticmethod(lambda: None)  # Called when a module and all that it imports are in.

    @staticmethod
    def find_spec(name: str, path: Sequence[str] | None, target: ModuleType | None = None) -> ModuleSpec | None:
        spec = PathFinder.find_spec(name, path, target) if name.startswith("ulpcheck.") else None
        if spec and type(spec.loader) is SourceFileLoader:
            spec.loader = _Loader(name, spec.loader.path)
        return spec
