"""Links an x86-64 object file into an image: code and constants that run wherever they are put, with no loader."""

import ctypes
import mmap
import struct
from typing import NamedTuple

from ulpcheck.support.errors import IncompleteError

_MAGIC, _X86_64 = b"\x7fELF\x02\x01", b"\x3e\x00"
_DATA, _SYMBOLS, _RELOCATIONS, _UNWINDING = 1, 2, 4, 0x70000001  # Kinds of section.
_WRITTEN, _LOADED = 1, 2  # A section's flags.
_DISTANCE, _CALL = 2, 4  # R_X86_64_PC32 and R_X86_64_PLT32. Both ask for the 32-bit distance to a symbol.
_JUMP = b"\xff\x25\0\0\0\0"  # To the address in the next eight bytes.
_C = ctypes.PyDLL(None)


class Image(NamedTuple):
    content: bytes
    entry: int
    imports: tuple[tuple[str, int], ...]  # Functions of the C library, such as fma on an old CPU, and where each goes.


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


def linked(code: bytes, symbol: str) -> Image | None:
    """None for another processor or file format, and for code that needs a full linker."""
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
    names = contents[sections[table].link]
    symbols = [
        (names[name : names.index(0, name)].decode(), home, value)
        for name, home, value in struct.iter_unpack("<I2xHQ8x", contents[table])
    ]
    found = {number: places[home] + value for number, (_, home, value) in enumerate(symbols) if home in places}
    imports = []
    for section, content in zip(sections, contents, strict=True):
        if section.kind == _RELOCATIONS and section.info in places:
            for offset, kind, target, addend in struct.iter_unpack("<QIIq", content):
                if kind == _CALL and target not in found:
                    found[target] = len(image)
                    imports.append((symbols[target][0], len(image) + len(_JUMP)))
                    image += _JUMP + bytes(8)
                if kind not in (_DISTANCE, _CALL) or target not in found:
                    return None
                at = places[section.info] + offset
                struct.pack_into("<i", image, at, found[target] + addend - at)
    return Image(bytes(image), found[[name for name, _, _ in symbols].index(symbol)], tuple(imports))


def mapped(image: Image) -> tuple[mmap.mmap, int]:
    """Memory that holds an image and can be run, and the address of its function."""
    memory = mmap.mmap(-1, len(image.content), mmap.MAP_PRIVATE)
    memory.write(image.content)
    for name, place in image.imports:
        struct.pack_into("<Q", memory, place, ctypes.cast(_C[name], ctypes.c_void_p).value)
    address = ctypes.addressof(ctypes.c_char.from_buffer(memory))
    if _C.mprotect(ctypes.c_void_p(address), ctypes.c_size_t(len(memory)), mmap.PROT_READ | mmap.PROT_EXEC):
        raise IncompleteError("this system does not let a program run the code that it has compiled")
    return memory, address + image.entry
