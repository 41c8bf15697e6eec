"""What a shared library's file says of itself. Of a file that is not ELF, as on macOS, nothing is known."""

import io
import json
import platform
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import cache, partial, wraps
from pathlib import Path
from typing import Any, NamedTuple, TypeVar, cast

from ulpcheck.support.cache import digest
from ulpcheck.support.own_source import built_by

_Question = TypeVar("_Question", bound=Callable[..., Any])
_LIBRARY_NAME = re.compile(rb"lib[\w+-]{1,80}\.so[0-9.]{0,20}(?=\0)")
_DATA = ("STT_OBJECT", "STT_COMMON", "STT_TLS")  # Functions written in assembly often have no type at all.
_HIDDEN_VERSION = 0x80  # The top bit of a symbol's 16-bit version index.
_ET_DYN = 3
_FILE_KINDS = {"ET_REL": "an object file", "ET_EXEC": "a program", "ET_CORE": "a core dump"}
# The loader reads less of a file than pyelftools does, so one that it cannot parse may still load.
_UNREADABLE = (OSError, ValueError, OverflowError)


@cache
def _file_class() -> Any:
    from elftools.elf.elffile import ELFFile
    from elftools.elf.sections import Section

    class File(ELFFile):  # type: ignore[misc]
        def _make_elf_hash_section(self, header: Any, name: str) -> Any:
            """pyelftools parses the whole of this older table at every look at the sections, even beside the newer."""
            if any(self._get_section_header(at).sh_type == "SHT_GNU_HASH" for at in range(self.num_sections())):
                return Section(header, name, self)
            return super()._make_elf_hash_section(header, name)

    return File


@contextmanager
def _opened(file: str | bytes) -> Iterator[Any]:
    """`file` is a path, or the content."""
    from elftools.common.exceptions import ELFError

    try:
        with io.BytesIO(file) if isinstance(file, bytes) else open(file, "rb") as stream:
            yield _file_class()(stream)
    except ELFError as error:
        raise ValueError(error) from error


def _remembered(question: _Question) -> _Question:
    """Caches its answers under the file's content, since pyelftools takes a tenth of a short run to import."""

    @wraps(question)
    def answer(file: str | bytes, *details: object, **named: object) -> Any:
        try:
            content = file if isinstance(file, bytes) else Path(file).read_bytes()
        except OSError:  # That may pass, so the answer is not kept.
            return question(file, *details, **named)
        key = repr((question.__name__, digest(content), details, named, platform.machine()))
        ask = partial(question, content, *details, **named)
        return json.loads(built_by(None, "elf", key, lambda: json.dumps(ask()).encode()))

    return cast(_Question, answer)


def _architecture(elf: Any) -> str:
    name = {"x64": "x86-64"}.get(elf.get_machine_arch(), elf.get_machine_arch())
    return f"{elf.elfclass}-bit {'' if elf.little_endian else 'big-endian '}{name}"


def machine_of(content: bytes) -> str:
    with suppress(*_UNREADABLE), _opened(content) as elf:
        return _architecture(elf).rpartition(" ")[2]
    return ""


@_remembered
def why_unloadable(content: bytes, anywhere: bool = False) -> str | None:
    """The loader says "No such file" of a library for another machine, and crashes on one that is cut short."""
    with suppress(*_UNREADABLE), _opened("/proc/self/exe") as own:
        if not content.startswith(b"\x7fELF"):
            static = content.startswith(b"!<arch>")
            return "it is a static archive, not a shared library" if static else "it is not an ELF shared library"
        with _opened(content) as elf:
            if kind := _FILE_KINDS.get(elf["e_type"]):
                return f"it is {kind}, not a shared library"
            if not anywhere and _architecture(elf) != _architecture(own):
                return f"it is built for {_architecture(elf)}, and this process is {_architecture(own)}"
            # Only the headers: a whole segment cannot be made without the sections, which come last in the file.
            headers = map(elf._get_segment_header, range(elf.num_segments()))
            if any(each.p_type == "PT_LOAD" and each.p_offset + each.p_filesz > len(content) for each in headers):
                return "the file is cut short"
    return None


@_remembered
def _symbol_type(file: str | bytes, name: str) -> str | None:
    with suppress(*_UNREADABLE), _opened(file) as elf:
        for table in [*elf.iter_sections("SHT_GNU_HASH")] or elf.iter_sections("SHT_HASH"):
            if (symbol := table.get_symbol(name)) and symbol["st_shndx"] != "SHN_UNDEF":
                return str(symbol["st_info"]["type"])
    return None


def exports(file: str | bytes, name: str) -> bool:
    return _symbol_type(file, name) is not None


def is_data(file: str, name: str) -> bool:
    return _symbol_type(file, name) in _DATA


class Export(NamedTuple):
    name: str
    address: int
    is_current: bool  # False for a version that is kept only for old programs, and cannot be looked up.


def function_exports(file: str) -> list[Export]:
    with suppress(*_UNREADABLE), _opened(file) as elf:
        versions = b"".join(section.data() for section in elf.iter_sections("SHT_GNU_versym"))
        high_bytes = versions[elf.little_endian :: 2]
        return [
            Export(each.name, each["st_value"], index >= len(high_bytes) or not high_bytes[index] & _HIDDEN_VERSION)
            for table in elf.iter_sections("SHT_DYNSYM")
            for index, each in enumerate(table.iter_symbols())
            if each.name and each["st_shndx"] != "SHN_UNDEF" and each["st_info"]["type"] not in _DATA
        ]
    return []


def exported_functions(file: str) -> list[str]:
    return sorted({each.name for each in function_exports(file)})


class ObjectSymbols(NamedTuple):
    """The global symbols of an object file."""

    functions: dict[str, str]  # Each one's section and offset.
    data: list[str]
    needed: list[str]


def object_symbols(content: bytes) -> ObjectSymbols:
    found = ObjectSymbols({}, [], [])
    with suppress(*_UNREADABLE), _opened(content) as elf:
        for table in elf.iter_sections("SHT_SYMTAB"):
            for each in map(table.get_symbol, range(table["sh_info"], table.num_symbols())):  # The locals come first.
                if each["st_shndx"] == "SHN_UNDEF":
                    found.needed.extend([each.name] * (each["st_info"]["bind"] != "STB_WEAK"))
                elif each["st_info"]["type"] in _DATA:
                    found.data.append(each.name)
                else:
                    found.functions[each.name] = f"{each['st_shndx']}+{each['st_value']}"
    return found


def as_library(program: bytes) -> bytes | None:
    """A program that was linked for a fixed address, marked so that dlopen takes it and tries that address.

    None if it has thread-local data, which a program's code looks for where a library's is not.
    """
    with _opened(program) as elf:
        if any(elf.iter_segments("PT_TLS")):
            return None
        return program[:16] + _ET_DYN.to_bytes(2, "little" if elf.little_endian else "big") + program[18:]


@_remembered
def needed_libraries(file: str | bytes) -> list[str]:
    with suppress(*_UNREADABLE), _opened(file) as elf:
        return [tag.needed for segment in elf.iter_segments("PT_DYNAMIC") for tag in segment.iter_tags("DT_NEEDED")]
    return []


@_remembered
def mentioned_libraries(file: str | bytes) -> list[str]:
    """Those named in its strings, which it may open for itself with dlopen."""
    with suppress(*_UNREADABLE), _opened(file) as elf:
        sections = filter(None, map(elf.get_section_by_name, (".dynstr", ".rodata", ".data")))
        return sorted({name.decode() for section in sections for name in _LIBRARY_NAME.findall(section.data())})
    return []
