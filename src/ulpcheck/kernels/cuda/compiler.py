"""Compiles CUDA C++ with NVRTC, or with nvcc. Neither needs a GPU or its driver."""

import os
import re
import shlex
import subprocess
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

from ulpcheck.kernels.cuda.extra import cuda_module, missing_extra
from ulpcheck.support.cache import cached, digest
from ulpcheck.support.errors import IncompleteError, UsageError

EXACT_FLAGS = ("--fmad=false", "--ftz=false", "--prec-div=true", "--prec-sqrt=true")
_SECONDS = 600
_ARCHITECTURE = re.compile(r"(-arch|--gpu-architecture)(=.*)?")
_HOST_OPTIMISATION = re.compile(r"-O[0-3]")  # nvcc passes these to the host's compiler, and NVRTC refuses them.
# nvcc takes a value after a space, and NVRTC only after an equals sign.
_TAKES_VALUE = re.compile(r"--?(arch|gpu-architecture|ftz|fmad|prec-div|prec-sqrt|std|include|include-path|Xptxas)")

_STANDARD = Path(__file__).with_name("standard.cuh")
_STANDARD_HEADERS = [
    spelling for name in ("math", "stdint", "stddef", "float", "limits", "string", "stdio", "stdlib", "assert")
    for spelling in (f"{name}.h", f"c{name}")
] + ["cuda.h", "cuda_runtime.h", "cuda_runtime_api.h", "device_launch_parameters.h"]  # fmt: skip


class BuildFailure(Exception):
    """Holds the compiler's output."""


@cache
def _nvrtc() -> tuple[Any, str]:
    """The bindings, and the library's version."""
    nvrtc = cuda_module("bindings.nvrtc")
    try:
        _, major, minor = nvrtc.nvrtcVersion()
    except (RuntimeError, OSError):
        raise missing_extra("the NVRTC library cannot be loaded") from None
    return nvrtc, f"NVRTC {major}.{minor}"


@cache
def _include_flags() -> list[str]:
    """Where cuda_fp16.h and its kin are, and libcu++ if it is installed."""
    find = getattr(cuda_module("pathfinder"), "find_nvidia_header_directory", lambda name: None)
    return [f"-I{folder}" for folder in map(find, ("cudart", "cccl")) if folder]


def _joined(flags: Sequence[str]) -> list[str]:
    joined: list[str] = []
    for flag in flags:
        if joined and (joined[-1] in ("-I", "-D", "-U") or _TAKES_VALUE.fullmatch(joined[-1])):
            joined[-1] += flag if len(joined[-1]) == 2 else f"={flag}"
        else:
            joined.append(flag)
    return joined


def switch_of(flags: Sequence[str], name: str) -> bool | None:
    """What the flags say of a switch such as ftz. None if they do not name it."""
    pairs = (flag.lstrip("-").partition("=")[::2] for flag in _joined(flags))
    return next((value in ("true", "1") for key, value in reversed(list(pairs)) if key == name), None)


def _with_architecture(flags: Sequence[str], architecture: str) -> list[str]:
    kept = [flag for flag in _joined(flags) if flag.partition("=")[2] != "native"]
    return kept if any(map(_ARCHITECTURE.fullmatch, kept)) else [f"-arch={architecture}", *kept]


@dataclass(frozen=True)
class Nvrtc:
    flags: tuple[str, ...] = EXACT_FLAGS

    @property
    def version(self) -> str:
        return _nvrtc()[1]

    def build(self, source: str, architecture: str, headers: bool = False) -> bytes:
        """Machine code for an architecture such as sm_90, or PTX for one such as compute_90.

        With `headers`, the source may include the toolkit's headers and C's.
        """
        nvrtc = _nvrtc()[0]
        flags = [
            flag for flag in _with_architecture(self.flags, architecture) if not _HOST_OPTIMISATION.fullmatch(flag)
        ]
        names = [name.encode() for name in _STANDARD_HEADERS] if headers else []
        texts = [_STANDARD.read_bytes()] * len(names) if names else []
        options = [os.fsencode(flag) for flag in flags + (_include_flags() if headers else [])]
        if tuple(nvrtc.nvrtcVersion()[1:]) >= (12, 9):
            options.append(b"--no-cache")  # Its cache would initialise the driver, after which no fork can use a GPU.
        _, program = nvrtc.nvrtcCreateProgram(
            source.encode(errors="surrogateescape"), b"ulpcheck.cu", len(names), texts, names
        )
        try:
            (status,) = nvrtc.nvrtcCompileProgram(program, len(options), options)
            if status:
                log = _fetch(program, "ProgramLog").rstrip(b"\0").decode(errors="replace")
                if status == nvrtc.nvrtcResult.NVRTC_ERROR_INVALID_OPTION:
                    raise IncompleteError(f"{self.version} refuses the flags {shlex.join(flags)}: {log.strip()}")
                raise BuildFailure(log or status.name)
            return (architecture.startswith("sm") and _fetch(program, "CUBIN")) or _fetch(program, "PTX")
        finally:
            nvrtc.nvrtcDestroyProgram(program)


def _fetch(program: Any, what: str) -> bytes:
    nvrtc = _nvrtc()[0]
    _, size = getattr(nvrtc, f"nvrtcGet{what}Size")(program)
    content = b" " * size if size > 1 else b""  # The bindings write into it, and shorter ones are shared.
    if content:
        getattr(nvrtc, f"nvrtcGet{what}")(program, content)
    return content


@dataclass(frozen=True)
class Nvcc:
    """For a file that has host code too, which NVRTC does not take."""

    command: tuple[str, ...]
    flags: tuple[str, ...]

    def _run(self, *arguments: str) -> subprocess.CompletedProcess[str]:
        try:
            return subprocess.run(
                [*self.command, *arguments], capture_output=True, text=True, errors="replace", timeout=_SECONDS
            )
        except OSError as error:
            raise IncompleteError(f"cannot run the compiler {self.command[0]}: {error.strerror}") from None
        except subprocess.TimeoutExpired:
            raise IncompleteError(f"{self.command[0]} took more than {_SECONDS} s") from None

    @property
    def version(self) -> str:
        if match := re.search(r"Cuda compilation tools.* V([0-9.]+)", self._run("--version").stdout):
            return f"nvcc {match[1]}"
        raise UsageError(f"--compiler for CUDA is nvrtc or an nvcc, and {self.command[0]} is neither")

    def build(self, source: str, architecture: str, headers: bool = True) -> bytes:
        flags = _with_architecture(self.flags, architecture)
        virtual = architecture.startswith("compute") or any("arch=compute" in flag for flag in flags)
        with tempfile.TemporaryDirectory(prefix="ulpcheck-") as directory:
            unit, output = Path(directory, "ulpcheck.cu"), Path(directory, "output")
            unit.write_bytes(source.encode(errors="surrogateescape"))
            done = self._run("--ptx" if virtual else "--cubin", *flags, str(unit), "-o", str(output))
            if done.returncode or not output.exists():
                raise BuildFailure(done.stderr or done.stdout or "the compiler wrote nothing")
            return output.read_bytes() + b"\0"


Compiler = Nvrtc | Nvcc


def toolchain(compiler: Compiler, architecture: str) -> str:
    """All that built code depends on, besides its source."""
    return digest(compiler.version, _installation(), repr(compiler), architecture)


def build_cached(compiler: Compiler, source: str, architecture: str, headers: bool = False) -> bytes:
    """Only for a source that includes no file of the user's."""
    key = digest(toolchain(compiler, architecture), source)
    return cached("cuda", key, lambda: compiler.build(source, architecture, headers))


@cache
def _installation() -> str:
    """Tells apart the patch releases of NVRTC, whose version does not."""
    path = cuda_module("pathfinder").load_nvidia_dynamic_lib("nvrtc").abs_path
    return f"{path} {os.path.getsize(path)}" if path else ""
