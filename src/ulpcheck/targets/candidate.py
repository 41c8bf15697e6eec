"""What a kind of target finds when it is asked for the math functions of a library."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

from ulpcheck.functions import FUNCTIONS
from ulpcheck.numbers.formats import COMPLEX_FORMATS, IntegerFormat, find_format
from ulpcheck.support.errors import IncompleteError
from ulpcheck.targets.naming import _ALIASES, c_name

NOT_IN_CATALOGUE = "the catalogue has no definition of it"
NAME_SAYS_NOTHING = "its name is not that of a function in the catalogue; `run` takes --function or --reference"
TOO_WIDE = "long double and binary128 cannot be checked"
_WORD = re.compile(r"[A-Z]+[0-9]*(?![a-z])|[A-Z]?[a-z0-9]+")


class Unavailable(IncompleteError):
    """This machine cannot run the target, though nothing is wrong with it."""


@dataclass(frozen=True)
class Candidate:
    """One way to call one name. Whether it can be checked is left to its resolver."""

    name: str  # What follows the colon.
    function: str | None = None  # As far as the name says.
    options: Mapping[str, Any] = field(default_factory=dict)  # What `run` needs beside the name, such as a format.
    skip: str = ""  # Why it cannot be checked, if that is known already.
    code: object = None  # Equal for names of the same code, such as an address. None: the fingerprint tells.
    stem: str = ""  # The library's own word for the function, if it has one: scalbn, for ldexp.
    grade: str = ""  # Tells apart versions of different accuracy: u10, native.
    variant: str = ""  # Tells apart versions for different vectors or instruction sets: avx2 x8.
    spec: str | None = None  # What its name promises, if the survey is given no other.
    is_guess: bool = False  # Nothing says that it exists in this form, so that it does not is no news.
    needs_trial: bool = False  # Only calling it shows whether it takes this format.


def catalogue_names() -> list[str]:
    """Every stem that a library might give a function of the catalogue."""
    return [name for name in dict.fromkeys([*FUNCTIONS, *_ALIASES]) if c_name(name)]


def words_of(name: str) -> list[str]:
    return [word.lower() for word in _WORD.findall(name)]


def mentions_function(name: str) -> bool:
    """Whether a name looks like that of a math function, as log_sigmoid does, be it in the catalogue or not."""
    return any(map(c_name, words_of(name)))


def selected_formats(format: str | None) -> list[str]:
    """In a survey --format lists formats to check, and an integer beside them changes nothing."""
    names = list(dict.fromkeys(format.split(","))) if format else []
    return [name for name in names if not isinstance(find_format(name), IntegerFormat)] or names


def takes_floats(function: str | None) -> bool:
    known = FUNCTIONS.get(function or "")
    return not known or not all(isinstance(format, IntegerFormat) for format in known.usual.arguments)


def format_options(
    function: str | None, format: str | None, usual: Iterable[str], rare: Iterable[str] = ()
) -> list[tuple[str, bool]]:
    """The formats to try on a name that takes several, each with whether it is only a guess."""
    if asked := selected_formats(format):
        return [(name, False) for name in asked]
    if (known := FUNCTIONS.get(function or "")) and known.complex_arguments:
        return [(name, False) for name, part in COMPLEX_FORMATS.items() if part.name in usual]
    return [(name, False) for name in usual] + [(name, True) for name in rare]
