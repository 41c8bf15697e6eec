"""Writes the kernel that applies an OpenCL function to arrays."""

import re
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from ulpcheck.numbers.formats import F16, F32, F64, U32, U64, Format, Rounding, find_format
from ulpcheck.numbers.signature import Signature, parse_formats, spell_formats
from ulpcheck.support.errors import UsageError, suggestion
from ulpcheck.support.files import read_text
from ulpcheck.targets.naming import c_name, own_name
from ulpcheck.targets.native.prototype import Declaration, defined_names, find_declaration
from ulpcheck.targets.request import Request

KERNEL = "ulpcheck_map"
MISMATCH = "ulpcheck_result_type"  # In the build log, this means that the result is not of the format expected.
WIDTHS = (1, 2, 3, 4, 8, 16)
_DEFAULT_WIDTH = 4  # A library's vector code is not its scalar code, and is where lanes can disturb each other.
_MAX_BYTES = 16 << 20
_MAX_INCLUDES = 5000
_MAX_DEPTH = 100
_TYPES = {"f64": "double", "f32": "float", "f16": "half", "i32": "int", "u32": "uint", "u64": "ulong", "bf16": "ushort"}
_FORMATS: dict[str, Format] = {"double": F64, "float": F32, "half": F16, "uint": U32, "ulong": U64}
_TYPE = re.compile(r"\b(double|float|half|u?char|u?short|u?int|u?long)(2|3|4|8|16)?\b")
_COMMENT = re.compile(r'("(?:[^"\\\n]|\\.)*+")|//[^\n]*|/\*.*?(?:\*/|\Z)', re.DOTALL)  # Or a string, which is kept.
_INCLUDE = re.compile(r'^[ \t]*#[ \t]*include[ \t]*["<]([^">\n]+)[">]', re.MULTILINE)
_ONCE = re.compile(r"^[ \t]*#[ \t]*pragma[ \t]+once\b", re.MULTILINE)
_CAST = re.compile(r"(vstore_half|vload_half|convert_(?:half|float|double))(_rt[ezpn])?")
_MODES: dict[str | None, Rounding] = {None: "nearest", "_rte": "nearest", "_rtz": "zero", "_rtp": "up", "_rtn": "down"}
_OPERATORS = {
    "div": "x0 / x1", "divide": "x0 / x1", "recip": "({type})1 / x0",
    "isnan": "convert_int{n}(isnan(x0) & 1)", "ctz": "convert_int{n}(ctz(x0))",
}  # fmt: skip
_PREAMBLE = "".join(
    f"#ifdef {name}\n#pragma OPENCL EXTENSION {name} : enable\n#endif\n" for name in ("cl_khr_fp64", "cl_khr_fp16")
)


class Program(NamedTuple):
    function: str | None
    signature: Signature
    width: int  # Elements for each work-item.
    source: str
    kernel: str
    parameters: tuple[str, ...]  # "in", "out", or the NumPy dtype of a count.
    extensions: tuple[str, ...]
    rounding: Rounding = "nearest"
    variant: str = ""  # See `Target.variant`.


def _type(format: Format) -> str:
    return _TYPES.get(format.name, "uchar")


def _suffix(width: int) -> str:
    return str(width) if width > 1 else ""


def _extensions(formats: tuple[Format, ...]) -> tuple[str, ...]:
    return tuple(name for name, format in (("cl_khr_fp64", F64), ("cl_khr_fp16", F16)) if format in formats)


def _load(array: str, width: int) -> str:
    return f"vload{width}(item, {array})" if width > 1 else f"{array}[item]"


def _store(value: str, array: str, width: int) -> str:
    return f"vstore{width}({value}, item, {array});" if width > 1 else f"{array}[item] = {value};"


def _program(function: str | None, signature: Signature, width: int, body: list[str], before: str = "") -> Program:
    arrays = [f"__global const {_type(format)} *in{index}" for index, format in enumerate(signature.arguments)]
    arrays += [f"__global {_type(format)} *out{index}" for index, format in enumerate(signature.results)]
    lines = [f"__kernel void {KERNEL}({', '.join(arrays)}) {{", "size_t item = get_global_id(0);", *body, "}"]
    source = f'{_PREAMBLE}{before}\n#line 1 "ulpcheck"\n' + "\n".join(lines) + "\n"
    parameters = ("in",) * len(signature.arguments) + ("out",) * len(signature.results)
    return Program(
        function, signature, width, source, KERNEL, parameters, _extensions(signature.arguments + signature.results)
    )


def _mapping(signature: Signature, width: int, name: str, call: str | None = None) -> list[str]:
    """Loads x0 and x1, calls the function, and stores what it gives."""
    n, operands = _suffix(width), [f"x{index}" for index in range(len(signature.arguments))]
    body = [f"{_type(signature.arguments[0])}{n} {x} = {_load(f'in{x[1:]}', width)};" for x in operands]
    if len(signature.results) > 1:
        body.append(f"int{n} exponent = INT_MIN;")
        operands.append("&exponent")
    call, result = call or f"{name}({', '.join(operands)})", _type(signature.results[0]) + n
    if signature.results[0] in (F64, F32, F16):  # Assignment would convert a scalar silently.
        body.append(f"typedef char {MISMATCH}[sizeof({call}) == sizeof({result}) ? 1 : -1];")
    body += [f"{result} y = {call};", _store("y", "out0", width)]
    return body + [_store("exponent", "out1", width)] * (len(signature.results) > 1)


def _cast(match: re.Match[str], width: int, request: Request) -> Program:
    operation, mode, n = match[1], match[2] or "", _suffix(width)
    to = {"vstore_half": F16, "vload_half": F32}.get(operation) or _FORMATS[operation.removeprefix("convert_")]
    default = F16 if operation == "vload_half" else F64 if to == F32 else F32
    function, signature = (
        request.function_name("cast"),
        replace(request, to=request.to or (to,)).signature("cast", default),
    )
    allowed = {"vstore_half": (F32, F64), "vload_half": (F16,)}.get(operation, (F16, F32, F64))
    if signature.results != (to,) or len(signature.arguments) != 1 or signature.arguments[0] not in allowed:
        raise UsageError(f"{match[0]} casts {' or '.join(format.name for format in allowed)} to {to.name}")
    if operation.startswith("convert"):
        program = _program(function, signature, width, _mapping(signature, width, f"{operation}{n}{mode}"))
    else:
        store = f"vstore_half{n}{mode}({_load('in0', width)}, item, out0);"
        body = store if operation == "vstore_half" else _store(f"vload_half{n}(item, in0)", "out0", width)
        # Every device can load and store half.
        program = _program(function, signature, width, [body])._replace(
            extensions=("cl_khr_fp64",) * (F64 in signature.arguments), variant="storage"
        )
    return program._replace(rounding=_MODES[match[2]])


def _stem(name: str) -> str:
    return name.removeprefix("native_").removeprefix("half_")


def library_program(name: str, request: Request, width: int | None) -> Program:
    width = width or _DEFAULT_WIDTH
    if match := _CAST.fullmatch(name):
        return _cast(match, width, request)
    guess = c_name(_stem(name))
    if guess and guess.format != F64:
        bare = re.sub(r"(b?f16|f32|f)$", "", name)
        raise UsageError(f"OpenCL's functions have no suffix; write opencl:{bare} and choose with --format")
    named = guess.function if guess else None
    function, signature = request.function_name(named), request.signature(named)
    if signature.arguments[0].name not in _TYPES or signature.arguments[0].name == "bf16":
        raise UsageError(f"OpenCL's library has no {signature.arguments[0].name} functions")
    call = _OPERATORS.get(name, "").format(type=_type(signature.arguments[0]), n=_suffix(width))
    program = _program(function, signature, width, _mapping(signature, width, name, call))
    return program._replace(variant=name.removesuffix(_stem(name)).rstrip("_"))


def read_with_includes(path: Path, folders: list[Path]) -> str:
    """The file with its own headers pasted in, so that the text alone decides the code, on any machine."""
    once: set[Path] = set()
    size = count = 0

    def read(path: Path, parents: tuple[Path, ...]) -> str:
        nonlocal size, count
        if path.resolve() in (*parents, *once):
            return ""
        text = read_text(path, "OpenCL file", _MAX_BYTES).replace("\r\n", "\n")
        size, count = size + len(text), count + 1
        if size > _MAX_BYTES or count > _MAX_INCLUDES or len(parents) > _MAX_DEPTH:
            raise UsageError(f"{path} is included too often or too deeply")
        if _ONCE.search(text):
            once.add(path.resolve())
        text = _ONCE.sub("", _COMMENT.sub(lambda match: match[1] or " " + "\\\n" * match[0].count("\n"), text))
        name = re.sub(r'["\\\n]', "_", str(path))

        def paste(match: re.Match[str]) -> str:
            header = next((each / match[1] for each in (path.parent, *folders) if (each / match[1]).is_file()), None)
            if header is None:
                return match[0]
            line = text.count("\n", 0, match.end()) + 2
            return f'{read(header, (*parents, path.resolve()))}\n#line {line} "{name}"'

        return f'#line 1 "{name}"\n' + _INCLUDE.sub(paste, text)

    return read(path, ())


def _declared(text: str, given: str | None, option: str, name: str) -> tuple[str | None, int | None]:
    """The format and width of a type. A typedef says neither, and a type for bit patterns only the width."""
    match = _TYPE.search(text)
    if not match:
        return given, None
    declared = _FORMATS[match[1]].name if match[1] in ("double", "float", "half") else None
    if declared and given not in (None, declared):
        raise UsageError(f"the prototype of {name} says {declared}, but --{option} says {given}")
    if match[1].endswith(("char", "short")) and not (given and find_format(given).storage_bits == _bits(match[1])):
        raise UsageError(f"{name} uses {match[1]} for bit patterns; say of which format with --{option}")
    return declared or given or ("u64" if match[1] == "ulong" and option == "format" else None), int(match[2] or 1)


def _bits(type: str) -> int:
    return 8 if type.endswith("char") else 16


def _file_signature(
    name: str, argument: str, result: str, arity: int, request: Request
) -> tuple[str | None, Signature, int | None]:
    guess = own_name(name)
    given, given_to = (spell_formats(each) if each else None for each in (request.formats, request.to))
    format, width = _declared(argument, given, "format", name)
    patterns = _TYPE.search(result) and not re.search("double|float|half|int|long", result)
    to, _ = _declared(result, given_to or (format if patterns else None), "to", name)
    to = to if request.definition(guess.function) else given_to
    request = replace(request, formats=parse_formats(format) if format else (), to=parse_formats(to) if to else ())
    return request.function_name(guess.function), request.signature(guess.function, guess.format, arity), width


def _own_kernel(name: str, declaration: Declaration, source: str, request: Request, asked_width: int | None) -> Program:
    """A kernel of the user's: its work-item i reads element i of each input and writes element i of the last array."""
    texts = declaration.parameters
    arrays = [index for index, text in enumerate(texts) if "*" in text]
    outputs = [index for index in arrays if not re.search(r"\b(const|_*constant)\b", texts[index].partition("*")[0])]
    counts = {
        index: re.search(r"\bu?(int|long)\b|\bunsigned\b", text) for index, text in enumerate(texts) if "*" not in text
    }
    if not outputs or len(arrays) not in (2, 3) or len(counts) > 1 or not all(counts.values()):
        raise UsageError(
            f"cannot call the kernel {name}: it must take input arrays, an output array and at most a count"
        )
    first = next(index for index in arrays if index != outputs[-1])
    function, signature, width = _file_signature(name, texts[first], texts[outputs[-1]], len(arrays) - 1, request)
    if len(signature.arguments) != len(arrays) - 1 or len(signature.results) > 1 or width == 3:
        raise UsageError(
            f"the kernel {name} needs {len(signature.arguments)} input array(s) and one output, none of width 3"
        )
    if width and asked_width not in (None, width):
        raise UsageError(f"the prototype of {name} says width {width}, but --width says {asked_width}")
    roles = tuple(
        "out" if index == outputs[-1] else "in" if index in arrays else "uint64" if "long" in text else "uint32"
        for index, text in enumerate(texts)
    )
    extensions = _extensions(signature.arguments + signature.results)
    return Program(function, signature, width or asked_width or 1, _PREAMBLE + source, name, roles, extensions)


def file_program(place: str, name: str, source: str, request: Request, asked_width: int | None) -> Program:
    declaration = find_declaration(source, name)
    # A macro may be or make the function. A name of OpenCL's own that the file only calls is not the file's function.
    mention = rf"#\s*define\s+{name}\b" if c_name(_stem(name)) else rf"\b{name}\b|##"
    if declaration is None and not re.search(mention, source):
        names = defined_names(source)
        raise UsageError(f"{place} has no function {name}. {suggestion(name, names) if names else ''}".strip())
    if declaration and re.search(r"\b_*kernel\b", declaration.head):
        return _own_kernel(name, declaration, source, request, asked_width)
    if declaration is None or not declaration.parameters or "overloadable" in declaration.head.lower():
        declaration = Declaration("", [""], False)
    function, signature, declared = _file_signature(
        name, declaration.parameters[0], declaration.head, len(declaration.parameters), request
    )
    width = asked_width or declared or 1
    if declared not in (None, 1, width) or (declared == 1 < width and len(signature.results) > 1):
        raise UsageError(f"the prototype of {name} says width {declared}, but --width says {width}")
    call = None
    if declared == 1 < width:  # A scalar function is applied to each component.
        operands = [
            ", ".join(f"x{index}.s{lane:x}" for index in range(len(signature.arguments))) for lane in range(width)
        ]
        call = f"({_type(signature.results[0])}{width})({', '.join(f'{name}({each})' for each in operands)})"
    return _program(function, signature, width, _mapping(signature, width, name, call), source)
