"""Splits a target's spelling into its kind, its place and its name."""

import re
from pathlib import PurePath
from typing import Literal, NamedTuple

from ulpcheck.support.errors import UsageError

Kind = Literal["library", "source", "python", "opencl", "cuda"]

C_SUFFIXES = (".c", ".h")
CXX_SUFFIXES = (".cpp", ".cc", ".cxx", ".c++", ".C", ".hpp", ".hh", ".hxx")
_PLACES: dict[str, Kind] = {"libm": "library", "libmvec": "library", "opencl": "opencl", "cuda": "cuda"}
_SUFFIXES: dict[str, Kind] = {
    **dict.fromkeys(C_SUFFIXES + CXX_SUFFIXES, "source"),
    ".py": "python", ".cl": "opencl", ".cu": "cuda", ".cuh": "cuda", ".so": "library", ".dylib": "library",
}  # fmt: skip
_MAX_LENGTH = 5000  # Longer than any path.
_LONE_COLON = re.compile(r"(?<!:):(?!:)")
_VERSIONED_LIBRARY = re.compile(r"\.so(\.[0-9]+)+$")
_IDENTIFIER = r"[^\W\d]\w*"
_DOTTED = re.compile(rf"{_IDENTIFIER}(\.{_IDENTIFIER})*")
_QUALIFIED = re.compile(rf"{_IDENTIFIER}(<[\w ,:<>-]*>)?(::{_IDENTIFIER})*(<[\w ,:-]*>)?")
_NAMES: dict[Kind, re.Pattern[str]] = {
    "library": re.compile(r"[\w.$]+"),
    "source": re.compile(rf"({_IDENTIFIER}::)*{_QUALIFIED.pattern}"),
    "cuda": re.compile(r"[\w ,.:<>-]+"),
    "python": _DOTTED,
    "opencl": re.compile(_IDENTIFIER),
}


class Spelling(NamedTuple):
    kind: Kind
    place: str  # A file, a library or a module.
    name: str

    def __str__(self) -> str:
        return f"{self.place}:{self.name}"


def kind_of(place: str) -> Kind | None:
    if place in _PLACES:
        return _PLACES[place]
    if _VERSIONED_LIBRARY.search(place):
        return "library"
    suffix = PurePath(place).suffix
    return _SUFFIXES.get(suffix) or ("python" if _DOTTED.fullmatch(place) else None)


def parse_spelling(text: str) -> Spelling | None:
    """None for a bare word, which only a built-in can be. A path may hold colons, and a C++ name pairs of them."""
    if len(text) > _MAX_LENGTH or "\0" in text:
        raise UsageError(f"{text[:40]!r} cannot name a target")
    colons = [match.start() for match in _LONE_COLON.finditer(text)]
    if not colons:
        if "." in text or "/" in text:
            module, _, name = text.rpartition(".")
            dotted = kind_of(text) == "python" and name != "py"
            example = f"{module}:{name}" if dotted else f"{text}:NAME"
            raise UsageError(f"{text!r} names no function; write it as {example!r}")
        return None
    place, name = text[: colons[-1]], text[colons[-1] + 1 :].strip()
    kind = kind_of(place)
    if kind is None:
        raise UsageError(
            f"cannot tell what {place!r} is; a target is a function in a shared library (.so), "
            "a source file (.c, .cpp, .cu, .cl, .py) or a Python module"
        )
    if not _NAMES[kind].fullmatch(name):
        raise UsageError(f"{text!r} must end in the name of a function, as in {place + ':my_tan'!r}")
    return Spelling(kind, place, name)
