"""Links an x86-64 object file into an image: code and constants that run wherever they are put, with no loader."""

import ctypes
import mmap
import struct
from typing import NamedTuple

from ulpcheck.support.errors import IncompleteError

_MAGIC, _X86_64 = b"\x7fELF\x02\x01", b"\x3e\x00"
_DATA, _SYMBOLS, _RELOCATIONS, _UNWINDING = 1, 2, 4, 0x70000001  # Kinds of section.
_WRITTEN, _LOADED = 1, 2  # A section's flags.
_RELATIVE = (2, 4)  # R_X86_64_PC32 and R_X86_64_PLT32: the 32-bit distance to a symbol.
_mprotect = ctypes.PyDLL(None).mprotect


class _Section(NamedTuple):
    name: int
    kind: int
    flags: int
    address: int
    offset: int
    size: int
    link: int
    info: int
    alignment: int
    entry_size: int


def linked(code: bytes, symbol: str) -> tuple[bytes, int] | None:
    """The image, and the symbol's place in it. None if the code needs more, such as a function of the C library."""
    if not code.startswith(_MAGIC) or code[18:20] != _X86_64:
        return None
    start, count = struct.unpack_from("<Q12xH", code, 40)
    sections = list(map(_Section._make, struct.iter_unpack("<IIQQQQIIQQ", code[start : start + 64 * count])))
    contents = [code[section.offset : section.offset + section.size] for section in sections]
    image, places = bytearray(), {}
    for number, section in enumerate(sections):
        if section.flags & _LOADED and section.kind != _UNWINDING:
            if section.kind != _DATA or section.flags & _WRITTEN or section.alignment > mmap.PAGESIZE:
                return None
            image += bytes(-len(image) % max(section.alignment, 1))
            places[number] = len(image)
            image += contents[number]
    table = next(number for number, section in enumerate(sections) if section.kind == _SYMBOLS)
    symbols = list(struct.iter_unpack("<I2xHQ8x", contents[table]))  # Each one's name, section and place in that.
    for section, content in zip(sections, contents, strict=True):
        if section.kind == _RELOCATIONS and section.info in places:
            for offset, kind, target, addend in struct.iter_unpack("<QIIq", content):
                (_, home, value), at = symbols[target], places[section.info] + offset
                if kind not in _RELATIVE or home not in places:
                    return None
                struct.pack_into("<i", image, at, places[home] + value + addend - at)
    names, wanted = contents[sections[table].link], symbol.encode() + b"\0"
    return bytes(image), next(places[home] + value for name, home, value in symbols if names.startswith(wanted, name))


def mapped(image: bytes) -> tuple[mmap.mmap, int]:
    """Memory that holds an image and can be run, and its address."""
    memory = mmap.mmap(-1, len(image), mmap.MAP_PRIVATE)
    memory.write(image)
    address = ctypes.addressof(ctypes.c_char.from_buffer(memory))
    if _mprotect(ctypes.c_void_p(address), ctypes.c_size_t(len(image)), mmap.PROT_READ | mmap.PROT_EXEC):
        raise IncompleteError("this system does not let a program run the code that it has compiled")
    return memory, address
