"""Judged results, spelled for the record."""

from collections.abc import Iterator, Sequence
from decimal import Context, Decimal
from fractions import Fraction

from ulpcheck.functions.base import DiscreteFunction
from ulpcheck.judge.exact_value import MAX_EXPONENT, Exact
from ulpcheck.judge.judgement import Judgement
from ulpcheck.judge.outcome import OVER_LIMIT
from ulpcheck.judge.rules import Rules
from ulpcheck.numbers.formats import Format, floor_log2
from ulpcheck.records.result import Case, Input


def spell_input(formats: Sequence[Format], arguments: Sequence[int]) -> Input:
    spellings = [format.hex(bits) for format, bits in zip(formats, arguments, strict=True)]
    return spellings[0] if len(spellings) == 1 else spellings


def patterns_of(input: Input) -> tuple[int, ...]:
    return tuple(int(text, 16) for text in ([input] if isinstance(input, str) else input))


def describe_input(formats: Sequence[Format], arguments: Sequence[int]) -> str:
    """For messages: each pattern with its value."""
    return ", ".join(
        f"{format.hex(bits)} ({format.decimal(bits)})" for format, bits in zip(formats, arguments, strict=True)
    )


def spell_exact(value: Exact | None, digits: int) -> str:
    if not isinstance(value, Fraction):
        return "" if value is None else f"{value:g}"
    if abs(floor_log2(value)) >= MAX_EXPONENT:
        sign, size = "-" if value < 0 else "", "beyond" if abs(value) > 1 else "nearer zero than"
        return f"{size} {sign}2^{floor_log2(value)}"
    return f"{Context(prec=digits).divide(Decimal(value.numerator), Decimal(value.denominator)):g}"


def _further_results(rules: Rules, results: Sequence[int], expected: Sequence[int]) -> Iterator[str]:
    """Each result after the first, as in "exponent 2, due 1"."""
    for position, label in rules.function.labels.items() if isinstance(rules.function, DiscreteFunction) else ():
        given, due = (rules.results[position].decimal(bits[position]) for bits in (results, expected))
        yield f"{label} {given}" if given == due else f"{label} {given}, due {due}"


def case_of(rules: Rules, arguments: Sequence[int], results: Sequence[int], judgement: Judgement) -> Case:
    format = rules.results[0]
    return Case(
        input=spell_input(rules.arguments, arguments),
        output=format.hex(results[0]),
        expected=format.hex(judgement.expected[0]),
        ulp=judgement.error,
        exact=spell_exact(judgement.exact, 25 if format.width == 64 else 17),
        over_limit=bool(judgement.flags & OVER_LIMIT),
        note="; ".join(_further_results(rules, results, judgement.expected)),
    )
