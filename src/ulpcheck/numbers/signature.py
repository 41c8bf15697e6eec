"""The shape of a function: how many arguments and results it has, and the format of each."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from ulpcheck.numbers.formats import COMPLEX_FORMATS, FloatFormat, Format, complex_format, find_format, from_memory
from ulpcheck.numbers.numerals import parse_bits
from ulpcheck.support.errors import UsageError

ARGUMENT_NAMES = "xyzuvw"  # As limits, headers of input files and reports call them.
MAX_ARGUMENTS = len(ARGUMENT_NAMES)

Patterns = tuple[int, ...]  # One input: a bit pattern for each argument.
Input = str | list[str]  # The same in hex, as it is stored: a list, unless there is only one argument.
_PART_BITS = 64


def joined_parts(results: Sequence[int]) -> int:
    """A complex result as one pattern. A lone part stays as it is."""
    return sum(bits << _PART_BITS * place for place, bits in enumerate(results))


def split_parts(result: int) -> tuple[int, int]:
    return result % (1 << _PART_BITS), result >> _PART_BITS


def _value(format: Format, bits: int) -> float:
    value = format.decode(bits)
    if value != value and isinstance(format, FloatFormat) and bits & format.sign_bit:
        return -math.nan
    return value if isinstance(value, int) and float(value) != value else float(value)


def _names(formats: Sequence[Format], are_parts: bool) -> list[str]:
    wholes: dict[Format, str] = {part: name for name, part in COMPLEX_FORMATS.items()}
    if are_parts:
        return [wholes.get(format, f"complex {format.name}") for format in formats[::2]]
    return [format.name for format in formats]


@dataclass(frozen=True)
class Signature:
    arguments: tuple[Format, ...]
    results: tuple[Format, ...]
    # Whether each two in turn are the real and imaginary parts of a complex value.
    complex_arguments: bool = False
    complex_results: bool = False

    def __str__(self) -> str:
        sides = _names(self.arguments, self.complex_arguments), _names(self.results, self.complex_results)
        return " -> ".join(map(", ".join, sides))

    @property
    def format(self) -> str:
        """Of the arguments, as --format takes it."""
        return spell_formats(self.arguments, self.complex_arguments)

    @property
    def arity(self) -> int:
        return len(self.arguments)

    @property
    def formats(self) -> tuple[Format, ...]:
        return self.arguments + self.results

    def values(self, patterns: Sequence[int]) -> list[float]:
        """Exactly: NaN keeps its sign, and an integer that float64 cannot hold stays an int."""
        return [_value(format, bits) for format, bits in zip(self.arguments, patterns, strict=True)]

    def parse(self, numerals: Sequence[str]) -> Patterns:
        """An input as a user writes it, with a numeral for each argument."""
        if len(numerals) != self.arity:
            raise UsageError(
                f"the function takes {self.arity} argument(s), but {','.join(numerals)!r} is {len(numerals)}"
            )
        return tuple(map(parse_bits, numerals, self.arguments))

    def spell(self, patterns: Sequence[int]) -> Input:
        spellings = [format.hex(bits) for format, bits in zip(self.arguments, patterns, strict=True)]
        return spellings[0] if len(spellings) == 1 else spellings

    def read(self, input: Input) -> Patterns:
        """The inverse of `spell`."""
        return tuple(map(from_memory, patterns_of(input), self.arguments))

    def describe(self, patterns: Sequence[int]) -> str:
        """An input for a message, as in "0x3f800000 (1), 0x00000002 (2)"."""
        pairs = zip(self.arguments, patterns, strict=True)
        return ", ".join(f"{format.hex(bits)} ({format.decimal(bits)})" for format, bits in pairs)


def patterns_of(input: Input) -> Patterns:
    """As they are in memory, which orders and tells apart inputs. To compute with them, see `Signature.read`."""
    return tuple(int(text, 16) for text in ([input] if isinstance(input, str) else input))


def spell_formats(formats: Sequence[Format], are_parts: bool = False) -> str:
    """As --format takes them, and a result stores them: "f32,i32", or one name if all are the same."""
    names = _names(formats, are_parts)
    return names[0] if len(set(names)) == 1 else ",".join(names)


def names_complex(text: str | None) -> bool:
    return any(map(complex_format, (text or "").split(",")))


def parse_formats(text: str, count: int = 1) -> tuple[Format, ...]:
    """The inverse of `spell_formats`: a single name is repeated `count` times."""
    formats = tuple(map(find_format, text.split(",")))
    return formats * count if len(formats) == 1 else formats


def spell_computed(function: str, parameters: Sequence[str], gradient: int | None) -> str:
    """As in "elu", "elu(alpha=2)" or "d/dx elu"."""
    named = f"{function}({', '.join(parameters)})" if parameters else function
    return f"d/d{ARGUMENT_NAMES[min(gradient, MAX_ARGUMENTS) - 1]} {named}" if gradient else named
