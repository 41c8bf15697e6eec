"""Loads shared libraries, and makes sure that the code found is the code that was asked for."""

import ctypes
import os
import platform
import sys
import tempfile
from functools import cache

from ulpcheck.kernels.cpu.native import has_feature
from ulpcheck.support.anonymous_file import anonymous_file
from ulpcheck.support.cache import digest, file_digest
from ulpcheck.support.errors import IncompleteError, UsageError, suggestion
from ulpcheck.targets.native import elf
from ulpcheck.targets.native.c_library import find_prototype

# Without deep binding, a library's calls to its own sinf would reach the C library's, which Python has loaded.
_MODE = os.RTLD_NOW | os.RTLD_LOCAL | getattr(os, "RTLD_DEEPBIND", 0)
_LINK_MAP = 2  # RTLD_DI_LINKMAP
_DISPATCH_FEATURES = ("sse4.1", "avx", "avx2", "fma", "avx512f", "sve")
_C_RUNTIME = ("libc.so.6", "ld-linux", "ld64.so")
_by_content: dict[tuple[str, str], ctypes.CDLL] = {}


class _AddressInfo(ctypes.Structure):
    _fields_ = (
        ("file", ctypes.c_char_p),
        ("base", ctypes.c_void_p),
        ("name", ctypes.c_char_p),
        ("at", ctypes.c_void_p),
    )


class _LinkMap(ctypes.Structure):
    _fields_ = (("base", ctypes.c_void_p), ("file", ctypes.c_char_p))


def system_name(place: str) -> str:
    """The name under which the dynamic loader knows `libm` or `libmvec`."""
    if sys.platform == "darwin" and place == "libm":
        return "libSystem.B.dylib"
    return {"libm": "libm.so.6", "libmvec": "libmvec.so.1"}.get(place, place)


def load(file: str, label: str) -> ctypes.CDLL:
    try:
        return ctypes.CDLL(file, _MODE)
    except OSError as error:
        raise IncompleteError(f"cannot load {label}: {str(error).removeprefix(f'{file}: ')}") from None


def _already_loaded(file: str) -> ctypes.CDLL | None:
    try:
        return ctypes.CDLL(file, os.RTLD_NOLOAD | os.RTLD_LAZY)
    except OSError:
        return None


def load_content(content: bytes, label: str, file: str | None = None, instance: str = "") -> ctypes.CDLL:
    """Loads exactly these bytes: from `file` if it has them, where the library finds its neighbours, else from a copy.

    The loader hands back whatever it once loaded under a name, so a name that it knows already is not used.
    Each `instance` has data of its own.
    """
    key = digest(content), instance
    if key not in _by_content:
        if reason := elf.why_unloadable(content):
            raise IncompleteError(f"cannot load {label}: {reason}")
        in_place = file is not None and file_digest(file) == key[0] and not _already_loaded(file)
        _by_content[key] = load(file, label) if file and in_place else _load_copy(content, label)
    return _by_content[key]


def _load_copy(content: bytes, label: str) -> ctypes.CDLL:
    if sys.platform == "linux" and os.path.isdir("/proc/self/fd"):
        with anonymous_file() as file:
            file.write(content)
            descriptor = os.dup(file.fileno())  # It stays open, to keep its name unique.
        return load(f"/proc/self/fd/{descriptor}", label)
    with tempfile.NamedTemporaryFile(prefix="ulpcheck-", suffix=".so") as copy:
        copy.write(content)
        copy.flush()
        return load(copy.name, label)


def file_at(address: int) -> str:
    """The library that holds an address, or "" for code made at run time."""
    info = _AddressInfo()
    ctypes.CDLL(None).dladdr(ctypes.c_void_p(address), ctypes.byref(info))
    return os.fsdecode(info.file or b"")


def _link_map(library: ctypes.CDLL) -> _LinkMap | None:
    process, link_map = ctypes.CDLL(None), ctypes.POINTER(_LinkMap)()
    handle = ctypes.c_void_p(library._handle)
    found = hasattr(process, "dlinfo") and process.dlinfo(handle, _LINK_MAP, ctypes.byref(link_map)) == 0
    return link_map.contents if found else None


def file_of(library: ctypes.CDLL) -> str:
    link_map = _link_map(library)
    return str(library._name) if link_map is None else os.fsdecode(link_map.file)


def was_moved(library: ctypes.CDLL) -> bool:
    """Whether it lies elsewhere than at the address that it was linked for."""
    link_map = _link_map(library)
    return link_map is None or bool(link_map.base)


def address_in(library: ctypes.CDLL, symbol: str) -> int | None:
    # Not library[symbol], which crashes some Pythons on a symbol whose value is 0, as a version's name is.
    dlsym = ctypes.CFUNCTYPE(ctypes.c_void_p, ctypes.c_void_p, ctypes.c_char_p)(("dlsym", ctypes.CDLL(None)))
    address: int | None = dlsym(library._handle, symbol.encode())
    return address


def find_symbol(library: ctypes.CDLL, symbol: str, label: str) -> int:
    """The address of a function that the library itself defines. The loader alone also searches its dependencies."""
    address, file = address_in(library, symbol), file_of(library)
    if address and label == "libm" and find_prototype(symbol):  # glibc keeps a few, such as isnan, in libc.
        return address
    if address is None:
        # Symbols that are kept only for old programs cannot be looked up.
        exported = [name for name in elf.exported_functions(file) if address_in(library, name)]
        mangled = [name for name in exported if name.startswith("_Z") and f"{len(symbol)}{symbol}" in name]
        hint = f'Declare it extern "C", or name it {mangled[0]}.' if mangled else suggestion(symbol, exported)
        raise UsageError(f"{label} exports no symbol {symbol!r}. {hint if exported else ''}".rstrip())
    if elf.is_data(file, symbol):
        raise UsageError(f"{symbol} in {label} is data, not a function")
    home = file_at(address)
    if home and os.path.realpath(home) != os.path.realpath(file) and os.path.exists(file):
        raise UsageError(f"{label} does not define {symbol}; it takes it from {os.path.basename(home)}")
    return address


@cache
def call_once(address: int) -> None:
    """Calls a function of no arguments, unless this process has."""
    ctypes.CFUNCTYPE(None)(address)()


@cache
def instruction_sets() -> str:
    """Those by which libraries choose among their versions of a function."""
    return " ".join([platform.machine(), *filter(has_feature, _DISPATCH_FEATURES)])


def _dependencies(root: str) -> dict[str, str]:
    """The file of each loaded library that `root` uses, directly or not. The C runtime is covered by its version."""
    if (libm := _already_loaded(system_name("libm"))) and file_of(libm) == root:
        return {}
    files: dict[str, str] = {}
    names = elf.mentioned_libraries(root) + elf.needed_libraries(root)
    for name in names:  # It grows as dependencies of dependencies are found.
        key = os.path.basename(name)
        library = None if key.startswith(_C_RUNTIME) else _already_loaded(name)
        if library and (file := file_of(library)) not in (root, files.get(key), files.get(name)):
            files[name if key in files else key] = file
            names += elf.needed_libraries(file)
    return files


def library_details(library: ctypes.CDLL) -> dict[str, str]:
    """What could make the same target give other bits on another machine."""
    file = file_of(library)
    details = {"instruction sets": instruction_sets(), "C library": " ".join(platform.libc_ver()).strip()}
    for name, each in [("library", file), *sorted(_dependencies(file).items())]:
        details[f"{name} hash"] = (file_digest(each) or "")[:16]
    return {key: value for key, value in details.items() if value}
