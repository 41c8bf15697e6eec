"""The functions, operators and conversions of OpenCL itself."""

import re
from dataclasses import replace

from ulpcheck.numbers.formats import F16, F32, F64, FloatFormat, Rounding, find_format
from ulpcheck.support.errors import UsageError
from ulpcheck.targets.naming import c_name
from ulpcheck.targets.opencl.source import KernelSource, load, mapping, program, store, suffix, type_of, usual_pointers
from ulpcheck.targets.request import Request

_DEFAULT_WIDTH = 4  # A library's vector code is not its scalar code, and is where lanes can disturb each other.
_CAST = re.compile(r"(vstore_half|vload_half|convert_(?:half|float|double))(_rt[ezpn])?")
_MODES: dict[str | None, Rounding] = {None: "nearest", "_rte": "nearest", "_rtz": "zero", "_rtp": "up", "_rtn": "down"}
_OPERATORS = {
    "div": "x0 / x1", "divide": "x0 / x1", "recip": "({type})1 / x0",
    "isnan": "convert_int{n}(isnan(x0) & 1)", "ctz": "convert_int{n}(ctz(x0))",
}  # fmt: skip


def _cast(match: re.Match[str], width: int, request: Request) -> KernelSource:
    operation, mode, n = match[1], match[2] or "", suffix(width)
    to = {"vstore_half": F16, "vload_half": F32}.get(operation) or find_format(operation.removeprefix("convert_"))
    default = F16 if operation == "vload_half" else F64 if to == F32 else F32
    function, signature = (
        request.function_name("cast"),
        replace(request, to=request.to or (to,)).signature("cast", default),
    )
    allowed = {"vstore_half": (F32, F64), "vload_half": (F16,)}.get(operation, (F16, F32, F64))
    if signature.results != (to,) or signature.arity != 1 or signature.arguments[0] not in allowed:
        raise UsageError(f"{match[0]} casts {' or '.join(format.name for format in allowed)} to {to.name}")
    if operation.startswith("convert"):
        body = mapping(signature, width, f"{operation}{n}{mode}", usual_pointers(signature))
        return program(function, signature, width, body)._replace(rounding=_MODES[match[2]])
    storing = f"vstore_half{n}{mode}({load('in0', width)}, item, out0);"
    body = [storing if operation == "vstore_half" else store(f"vload_half{n}(item, in0)", "out0", width)]
    extensions = ("cl_khr_fp64",) * (F64 in signature.arguments)  # Every device can load and store half.
    cast = program(function, signature, width, body)
    return cast._replace(extensions=extensions, variant="storage", rounding=_MODES[match[2]])


def without_variant(name: str) -> str:
    return name.removeprefix("native_").removeprefix("half_")


def library_program(name: str, request: Request, width: int | None) -> KernelSource:
    width = width or _DEFAULT_WIDTH
    if match := _CAST.fullmatch(name):
        return _cast(match, width, request)
    guess = c_name(without_variant(name))
    if guess and guess.format != F64:
        bare = re.sub(r"(b?f16|f32|f)$", "", name)
        raise UsageError(f"OpenCL's functions have no suffix; write opencl:{bare} and choose with --format")
    named = guess.function if guess else None
    signature = request.signature(named)
    for format in signature.formats:
        if isinstance(format, FloatFormat) and format not in (F64, F32, F16):
            raise UsageError(f"OpenCL's library has no {format.name} functions")
    call = _OPERATORS.get(name, "").format(type=type_of(signature.arguments[0]), n=suffix(width))
    body = mapping(signature, width, name, usual_pointers(signature), call)
    variant = name.removesuffix(without_variant(name)).rstrip("_")
    return program(request.function_name(named), signature, width, body)._replace(variant=variant)
