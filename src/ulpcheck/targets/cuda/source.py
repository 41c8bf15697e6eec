"""A function of CUDA's own library, a PTX instruction, or a `__device__` function in the user's file."""

import os
import re
import shlex
import shutil
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from ulpcheck.checks.options import Options
from ulpcheck.kernels.cuda.compiler import BuildFailure, Compiler, Nvcc, Nvrtc, build_cached
from ulpcheck.limits.claim import Claim
from ulpcheck.numbers.formats import F32
from ulpcheck.support.cache import digest
from ulpcheck.support.errors import UsageError, suggestion
from ulpcheck.support.files import read_text
from ulpcheck.targets.cuda import library
from ulpcheck.targets.cuda.kernel import KernelTarget, calling_kernel
from ulpcheck.targets.cuda.probe import Part, probe, prototype_of, read_parts
from ulpcheck.targets.naming import Guess, Shape, arity_of, chosen_function, own_name
from ulpcheck.targets.native.compiler import build_error, split_flags
from ulpcheck.targets.native.parameters import read_signature
from ulpcheck.targets.native.prototype import Indirection, defined_names
from ulpcheck.targets.native.source import MAX_SOURCE_BYTES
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

    def __init__(self, spelling: Spelling, options: Options) -> None:
        self.spelling, self.options, self.name = spelling, options, spelling.name
        self.flags = tuple(split_flags(options.cflags or "", "cflags"))
        self.in_library = spelling.place == "cuda"
        self.own_files = not self.in_library or any("include" in flag or flag[:2] == "-I" for flag in self.flags)
        self.search: tuple[str, ...] = ()
        if self.in_library:
            self.guess = library.guess(self.name)
            self.text, self.name = library.source_of(self.name, options)
        else:
            path = Path(spelling.place).expanduser()
            self.guess, self.file = own_name(self.name), read_text(path, "source file", MAX_SOURCE_BYTES)
            shown = re.sub(r'["\\\n]', "?", spelling.place)
            self.text = f'#line 1 "{shown}"\n{self.file}\n#line 1 "ulpcheck.cu"\n'
            self.search = (f"-I{path.absolute().parent}",)
        self.compiler = next(self._compilers())

    def _compilers(self) -> Iterator[Compiler]:
        """The one asked for; else NVRTC, and then for a file nvcc, which takes host code too."""
        command, flags = tuple(split_flags(self.options.compiler or "", "compiler")), self.search + self.flags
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
        options, plain = self.options, probe(self.name)
        try:
            return read_parts(self.ptx(plain))
        except BuildFailure:
            self._choose_compiler()
        format = options.format or (self.guess.format or F32).name
        arity = arity_of(chosen_function(self.guess.function, options), options) or 1
        types = [_TYPE_NAMES.get(format, "unsigned char")] * arity
        if chosen_function(self.guess.function, options) == "frexp":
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


def _shape(name: str, parts: list[Part], guess: Guess, options: Options) -> Shape:
    refusal = UsageError(
        f"cannot call {name}: it must be a __device__ function that takes one or two values of one type and returns "
        "one, not a kernel over arrays"
    )
    if len(parts) < 2 or len({part.type.lanes for part in parts if part.type.name != "void"}) > 1:
        raise refusal
    output = parts[-1] if parts[0].type.name == "void" else parts[0]
    for option, part in (("format", parts[1]), ("to", output)):
        if part.type.format and (given := getattr(options, option)) not in (None, part.type.format):
            raise UsageError(f"the prototype of {name} says {part.type.format}, but --{option} says {given}")
    options = replace(options, format=options.format or parts[1].type.format, to=options.to or output.type.format)
    converts = output.type.element != parts[1].type.element and (options.to or not output.c_type.is_integer)
    if not options.reference:
        cast = converts and not guess.function and library.is_conversion(name)
        options = replace(options, function=options.function or ("cast" if cast else guess.function))
    shape, abi = read_signature(name, prototype_of(parts), [], options)
    written = [part for part in parts[1:] if part.form == Indirection.POINTER]
    if abi.batch or len(written) != len(shape.results) - (output is parts[0]):
        raise refusal
    return shape


def resolve_device_function(spelling: Spelling, options: Options, ordinal: int) -> KernelTarget:
    unit = _Unit(spelling, options)
    parts = unit.parts()
    shape, lanes = _shape(spelling.name, parts, unit.guess, options), parts[1].type.lanes
    call = _call(unit.name, parts, len(shape.arguments))
    tail = _COPY + calling_kernel(shape.arguments, shape.results, call, lanes)
    code = b""
    if unit.own_files:  # Its PTX stands for whatever it includes.
        try:
            code = re.sub(rb"(?m)^\s*(//|\.file).*|_GLOBAL__N_\w+|_INTERNAL\w+", b"", unit.ptx(tail))
        except BuildFailure as failure:
            raise build_error(str(spelling), str(failure)) from None
    return KernelTarget(
        name=str(spelling),
        **shape._asdict(),
        claim=library.claim(spelling.name) if unit.in_library else Claim(),
        takes_vectors=lanes > 1 or not unit.in_library,
        details={"compiler": unit.compiler.version, "flags": shlex.join(unit.flags)},
        fingerprint=digest(unit.text if unit.in_library else os.fsencode(unit.file), tail, code, *unit.flags),
        ordinal=ordinal,
        compiler=unit.compiler,
        source=unit.text + tail,
        lanes=lanes,
        headers=unit.headers,
        own_files=unit.own_files,
    )
