"""Turns LLVM IR into code in this process. The machine code is cached under its IR, so it is never stale."""

import threading
from functools import cache
from itertools import takewhile
from typing import NamedTuple

import llvmlite

from ulpcheck.kernels.cpu.image import Image, linked, mapped
from ulpcheck.support.cache import cached, digest

_lock = threading.RLock()


class ObjectFile(NamedTuple):
    content: bytes
    entry: str


Code = Image | ObjectFile
_loaded: dict[Code, tuple[object, int]] = {}  # What owns the code, which lives as long as the process, and its address.


def _detected() -> bytes:
    from ulpcheck.kernels.cpu.compiler import detect_host

    return " ".join(detect_host()).encode()


def _processor() -> str | None:
    """What Linux says of an x86 CPU, and what NumPy found by asking it. They differ under an emulator."""
    try:
        from numpy._core._multiarray_umath import __cpu_features__  # type: ignore[import-not-found]

        with open("/proc/cpuinfo") as file:
            lines = [line for line in takewhile(str.strip, file) if line.startswith(("cpu family", "model", "flags"))]
    except (ImportError, OSError):
        return None
    return f"{lines} {__cpu_features__}" if lines and __cpu_features__.get("SSE2") else None


@cache
def host() -> tuple[str, str, str]:
    """The target triple, CPU name and feature list."""
    processor = _processor()
    found = cached("host", f"{llvmlite.__version__} {processor}", _detected) if processor else _detected()
    triple, cpu, features = found.decode().split(" ")
    return triple, cpu, features


def has_feature(name: str) -> bool:
    """Whether this CPU has an LLVM feature, such as avx2."""
    return f"+{name}" in host()[2].split(",")


@cache
def toolchain() -> str:
    """All that machine code depends on, besides its IR."""
    return digest(*host(), llvmlite.__version__, llvmlite.__file__)


def compiled(source: str, symbol: str, draft: bool = False) -> Code:
    """A function that the IR defines. A draft is not optimised."""

    def build() -> bytes:
        from ulpcheck.kernels.cpu.compiler import object_file

        with _lock:
            return object_file(source, host(), draft)

    code = cached("code", digest(source, toolchain(), str(draft)), build)
    return linked(code, symbol) or ObjectFile(code, symbol)


def load(code: Code) -> int:
    """The function's address."""
    with _lock:
        if code not in _loaded:
            if isinstance(code, Image):
                _loaded[code] = mapped(code)
            else:
                from ulpcheck.kernels.cpu.compiler import engine_with

                engine = engine_with(code.content, host())
                _loaded[code] = engine, int(engine.get_function_address(code.entry))
        return _loaded[code][1]


@cache
def address_of(source: str, symbol: str) -> int:
    return load(compiled(source, symbol))
