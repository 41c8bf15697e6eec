"""Special cases: inputs whose result a standard or a routine's authors prescribe."""

from dataclasses import dataclass

from ulpcheck.numbers.formats import Flag
from ulpcheck.numbers.numerals import Pattern


@dataclass(frozen=True)
class SpecialCase:
    name: str
    arguments: tuple[float | Pattern, ...]  # A case is skipped in a format that does not hold its arguments.
    expected: float | None = None  # None: the function's value there. An inexact one may round either way.
    flag: Flag | None = None  # What C's Annex F raises; None: neither invalid nor divide-by-zero.
    status: int | None = None  # The status value of a routine that returns one.
