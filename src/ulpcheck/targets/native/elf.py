"""What a shared library's file says of itself. Of a file that is not ELF, as on macOS, nothing is known."""

import io
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

from elftools.common.exceptions import ELFError
from elftools.elf.elffile import ELFFile

_LIBRARY_NAME = re.compile(rb"lib[\w+-]{1,80}\.so[0-9.]{0,20}(?=\0)")
_DATA = ("STT_OBJECT", "STT_COMMON", "STT_TLS")  # Functions written in assembly often have no type at all.
_FILE_KINDS = {"ET_REL": "an object file", "ET_EXEC": "a program", "ET_CORE": "a core dump"}
# The loader reads less of a file than pyelftools does, so one that it cannot parse may still load.
_UNREADABLE = (OSError, ELFError, ValueError, OverflowError)


@contextmanager
def _opened(file: str | bytes) -> Iterator[Any]:
    """`file` is a path, or the content."""
    with io.BytesIO(file) if isinstance(file, bytes) else open(file, "rb") as stream:
        yield ELFFile(stream)


def _architecture(elf: Any) -> str:
    name = {"x64": "x86-64"}.get(elf.get_machine_arch(), elf.get_machine_arch())
    return f"{elf.elfclass}-bit {'' if elf.little_endian else 'big-endian '}{name}"


def why_unloadable(content: bytes) -> str | None:
    """The loader says "No such file" of a library for another machine, and crashes on one that is cut short."""
    with suppress(*_UNREADABLE), _opened("/proc/self/exe") as own:
        if not content.startswith(b"\x7fELF"):
            static = content.startswith(b"!<arch>")
            return "it is a static archive, not a shared library" if static else "it is not an ELF shared library"
        with _opened(content) as elf:
            if kind := _FILE_KINDS.get(elf["e_type"]):
                return f"it is {kind}, not a shared library"
            if _architecture(elf) != _architecture(own):
                return f"it is built for {_architecture(elf)}, and this process is {_architecture(own)}"
            # Only the headers: a whole segment cannot be made without the sections, which come last in the file.
            headers = map(elf._get_segment_header, range(elf.num_segments()))
            if any(each.p_type == "PT_LOAD" and each.p_offset + each.p_filesz > len(content) for each in headers):
                return "the file is cut short"
    return None


def _symbol_type(file: str | bytes, name: str) -> str | None:
    with suppress(*_UNREADABLE), _opened(file) as elf:
        for table in (*elf.iter_sections("SHT_GNU_HASH"), *elf.iter_sections("SHT_HASH")):
            if (symbol := table.get_symbol(name)) and symbol["st_shndx"] != "SHN_UNDEF":
                return str(symbol["st_info"]["type"])
    return None


def exports(file: str | bytes, name: str) -> bool:
    return _symbol_type(file, name) is not None


def is_data(file: str, name: str) -> bool:
    return _symbol_type(file, name) in _DATA


def exported_functions(file: str) -> list[str]:
    with suppress(*_UNREADABLE), _opened(file) as elf:
        symbols = (symbol for table in elf.iter_sections("SHT_DYNSYM") for symbol in table.iter_symbols())
        defined = (each for each in symbols if each["st_shndx"] != "SHN_UNDEF")
        return sorted({each.name for each in defined if each["st_info"]["type"] not in _DATA} - {""})
    return []


def needed_libraries(file: str) -> list[str]:
    with suppress(*_UNREADABLE), _opened(file) as elf:
        return [tag.needed for segment in elf.iter_segments("PT_DYNAMIC") for tag in segment.iter_tags("DT_NEEDED")]
    return []


def mentioned_libraries(file: str) -> list[str]:
    """Those named in its strings, which it may open for itself with dlopen."""
    with suppress(*_UNREADABLE), _opened(file) as elf:
        sections = filter(None, map(elf.get_section_by_name, (".dynstr", ".rodata", ".data")))
        return sorted({name.decode() for section in sections for name in _LIBRARY_NAME.findall(section.data())})
    return []
