"""What compiled code may take from the host's libraries: only what does no floating-point arithmetic."""

import contextlib
import ctypes
import re

# These may be called again for the same input, and only the host can tell.
ON_MEMORY = frozenset({
    "memcpy", "memmove", "memset", "memcmp", "bcmp", "strlen", "abs", "labs", "llabs", "__errno_location", "__error",
    "fegetround",
})  # fmt: skip
FATAL = frozenset({"abort", "exit", "_exit", "__assert_fail", "__assert_rtn", "__cxa_pure_virtual"})
HOST_SYMBOLS = ON_MEMORY | FATAL | {
    "malloc", "calloc", "free", "_Znwm", "_Znam", "_ZdlPv", "_ZdaPv", "_ZdlPvm", "_ZdaPvm",
    "printf", "fprintf", "puts", "fputs", "fputc", "putchar", "fwrite", "stdout", "stderr",
}  # fmt: skip
WITHOUT_EFFECT = re.compile(r"__cxa_atexit|_ZNSt8ios_base4Init[CD]1Ev|fe(raise|clear)except|_Z8prefetch.*")
THROWS = re.compile(r"__cxa_allocate_exception|__cxa_rethrow|_ZSt\d+__throw_.*")


def load_compiler_libraries() -> None:
    """They have `new`, and the conversions and the division of 128-bit integers."""
    for name in ("libgcc_s.so.1", "libstdc++.so.6"):
        with contextlib.suppress(OSError):
            ctypes.CDLL(name, ctypes.RTLD_GLOBAL)
