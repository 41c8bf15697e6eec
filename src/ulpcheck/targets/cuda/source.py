"""A function of CUDA's own library, a PTX instruction, or a `__device__` function in the user's file."""

import os
import re
import shlex
import shutil
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from ulpcheck.kernels.cuda.compiler import BuildFailure, Compiler, Nvcc, Nvrtc, build_cached
from ulpcheck.limits.claim import Claim
from ulpcheck.numbers.formats import F32, find_format
from ulpcheck.numbers.signature import Signature, spell_formats
from ulpcheck.support.cache import digest
from ulpcheck.support.errors import UsageError, suggestion
from ulpcheck.support.files import read_text
from ulpcheck.targets.cuda import library
from ulpcheck.targets.cuda.base import ordinal_of
from ulpcheck.targets.cuda.kernel import KernelTarget, calling_kernel
from ulpcheck.targets.cuda.probe import Part, probe, prototype_of, read_parts
from ulpcheck.targets.naming import Guess, own_name
from ulpcheck.targets.native.compiler import build_error, split_flags
from ulpcheck.targets.native.parameters import read_signature
from ulpcheck.targets.native.prototype import Indirection, defined_names
from ulpcheck.targets.native.source import MAX_SOURCE_BYTES
from ulpcheck.targets.request import Request
from ulpcheck.targets.spelling import Spelling

# Only the function's type is taken from this build. The worker builds it again for the GPU that it finds.
_PROBE_ARCHITECTURE = "compute_90"
_TYPE_NAMES = {
    "f32": "float", "f64": "double", "f16": "__half", "bf16": "__nv_bfloat16", "u32": "unsigned",
    "u64": "unsigned long long", "e4m3fn": "__nv_fp8_e4m3", "e5m2": "__nv_fp8_e5m2",
}  # fmt: skip
_BEYOND_NVRTC = re.compile(r'host function|host variable|open source file|"std"|"_*[A-Z][A-Z_0-9]+"|_t" is undefined')
_COPY = """
template <class To, class From> static __device__ __forceinline__ void ulpcheck_copy(To &to, const From &from) {
  memcpy(&to, &from, sizeof to < sizeof from ? sizeof to : sizeof from);
}
"""


def _call(name: str, parts: list[Part], arity: int) -> str:
    """A parameter after the arguments takes a result: the only one, or frexp's second."""
    result, *parameters = parts
    lines = [f"{part.type.name} ulpcheck_{at} = {{}};" for at, part in enumerate(parameters)]
    lines += [f"ulpcheck_copy(ulpcheck_{at}, ulpcheck_x{at});" for at in range(arity)]
    call = f"{name}({', '.join('&' * part.by_address + f'ulpcheck_{at}' for at, part in enumerate(parameters))})"
    returns = result.type.name != "void"
    lines.append(f"ulpcheck_copy(ulpcheck_r0, {call});" if returns else f"{call};")
    lines += [f"ulpcheck_copy(ulpcheck_r{int(returns)}, ulpcheck_{at});" for at in range(arity, len(parameters))]
    return " ".join(lines)


class _Unit:
    """A name, and the source in which to look for it."""

    def __init__(self, spelling: Spelling, request: Request, compiler: str | None, cflags: str | None) -> None:
        self.spelling, self.request, self.name, self._command = spelling, request, spelling.name, compiler
        self.flags = tuple(split_flags(cflags or "", "cflags"))
        self.in_library = spelling.place == "cuda"
        self.own_files = not self.in_library or any("include" in flag or flag[:2] == "-I" for flag in self.flags)
        self.search: tuple[str, ...] = ()
        if self.in_library:
            self.guess = library.guess(self.name)
            self.text, self.name = library.source_of(self.name, request)
        else:
            path = Path(spelling.place).expanduser()
            self.guess, self.file = own_name(self.name), read_text(path, "source file", MAX_SOURCE_BYTES)
            shown = re.sub(r'["\\\n]', "?", spelling.place)
            self.text = f'#line 1 "{shown}"\n{self.file}\n#line 1 "ulpcheck.cu"\n'
            self.search = (f"-I{path.absolute().parent}",)
        self.compiler = next(self._compilers())

    def _compilers(self) -> Iterator[Compiler]:
        """The one asked for; else NVRTC, and then for a file nvcc, which takes host code too."""
        command, flags = tuple(split_flags(self._command or "", "compiler")), self.search + self.flags
        if command and command != ("nvrtc",):
            yield Nvcc(command, flags)
            return
        yield Nvrtc(flags)
        if not command and not self.in_library and shutil.which("nvcc"):
            yield Nvcc(("nvcc",), flags)

    @property
    def headers(self) -> bool:
        return self.own_files or "#include" in self.text

    def ptx(self, tail: str) -> bytes:
        if self.own_files:
            return self.compiler.build(self.text + tail, _PROBE_ARCHITECTURE, True)
        return build_cached(self.compiler, self.text + tail, _PROBE_ARCHITECTURE, self.headers)

    def _choose_compiler(self) -> None:
        """The first that builds the source alone. nvcc is tried only for what NVRTC cannot do."""
        for compiler in self._compilers():
            self.compiler = compiler
            try:
                self.ptx("")
                return
            except BuildFailure as failure:
                output = str(failure)
            if not _BEYOND_NVRTC.search(output):
                raise build_error(self.spelling.place, output)
        if isinstance(self.compiler, Nvrtc):
            output += "\nNVRTC takes only device code and a few of C's headers. With nvcc on the PATH, any file builds."
        raise build_error(self.spelling.place, output)

    def parts(self) -> list[Part]:
        self.compiler.version  # Refuses a compiler that is not CUDA's.  # noqa: B018
        request, plain = self.request, probe(self.name)
        try:
            return read_parts(self.ptx(plain))
        except BuildFailure:
            self._choose_compiler()
        format = (*request.formats, self.guess.format or F32)[0].name
        definition = request.definition(self.guess.function)
        types = [_TYPE_NAMES.get(format, "unsigned char")] * (definition.arity if definition else 1)
        if definition and len(definition.outputs) > 1:
            types.append("int *")
        if self.name.startswith("h2"):
            types = [f"{type}2" for type in types]
        for tail in (plain, probe(self.name, types)):
            try:
                return read_parts(self.ptx(tail))
            except BuildFailure as failure:
                reason = re.search(r"error: (.*)", str(failure))
        names = library.NAMES if self.in_library else defined_names(self.file)
        hint = suggestion(self.name, names) if names and self.name not in names else ""
        place = "CUDA" if self.in_library else self.spelling.place
        raise UsageError(
            f"{place} has no device function {self.spelling.name} to call with {format}"
            f"{f' ({reason[1]})' if reason else ''}. {hint}".strip()
        )


def _signature(name: str, parts: list[Part], guess: Guess, request: Request) -> tuple[str | None, Signature]:
    refusal = UsageError(
        f"cannot call {name}: it must be a __device__ function that takes one or two values of one type and returns "
        "one, not a kernel over arrays"
    )
    if len(parts) < 2 or len({part.type.lanes for part in parts if part.type.name != "void"}) > 1:
        raise refusal
    output = parts[-1] if parts[0].type.name == "void" else parts[0]
    settled = []
    for option, given, part in (("format", request.formats, parts[1]), ("to", request.to, output)):
        declared = (find_format(part.type.format),) if part.type.format else ()
        if declared and given and given[:1] != declared:
            raise UsageError(
                f"the prototype of {name} says {part.type.format}, but --{option} says {spell_formats(given)}"
            )
        settled.append(given or declared)
    request = replace(request, formats=settled[0], to=settled[1])
    converts = output.type.element != parts[1].type.element and (request.to or not output.c_type.is_integer)
    if not request.reference:
        cast = converts and not guess.function and library.is_conversion(name)
        request = replace(request, function=request.function or ("cast" if cast else guess.function))
    function, signature, abi = read_signature(name, prototype_of(parts), [], request)
    written = [part for part in parts[1:] if part.form == Indirection.POINTER]
    if abi.batch or len(written) != len(signature.results) - (output is parts[0]):
        raise refusal
    return function, signature


def resolve_device_function(
    spelling: Spelling, request: Request, compiler: str | None, cflags: str | None, device: str | None
) -> KernelTarget:
    unit = _Unit(spelling, request, compiler, cflags)
    parts = unit.parts()
    (function, signature), lanes = _signature(spelling.name, parts, unit.guess, request), parts[1].type.lanes
    call = _call(unit.name, parts, len(signature.arguments))
    tail = _COPY + calling_kernel(signature.arguments, signature.results, call, lanes)
    code = b""
    if unit.own_files:  # Its PTX stands for whatever it includes.
        try:
            code = re.sub(rb"(?m)^\s*(//|\.file).*|_GLOBAL__N_\w+|_INTERNAL\w+", b"", unit.ptx(tail))
        except BuildFailure as failure:
            raise build_error(str(spelling), str(failure)) from None
    return KernelTarget(
        name=str(spelling),
        function=function,
        signature=signature,
        claim=library.claim(spelling.name) if unit.in_library else Claim(),
        takes_vectors=lanes > 1 or not unit.in_library,
        details={"compiler": unit.compiler.version, "flags": shlex.join(unit.flags)},
        fingerprint=digest(unit.text if unit.in_library else os.fsencode(unit.file), tail, code, *unit.flags),
        ordinal=ordinal_of(device),
        compiler=unit.compiler,
        source=unit.text + tail,
        lanes=lanes,
        headers=unit.headers,
        own_files=unit.own_files,
    )
