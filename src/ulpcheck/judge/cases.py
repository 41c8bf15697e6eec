"""Turns a judgement into the `Case` that a result stores."""

from collections.abc import Sequence
from decimal import Context, Decimal
from fractions import Fraction

from ulpcheck.functions.output import RealOutput
from ulpcheck.judge.by_mpmath import MAX_EXPONENT, Exact, top_precision
from ulpcheck.judge.exact_value import accurate, confirm
from ulpcheck.judge.judgement import Judgement
from ulpcheck.judge.outcome import OVER_LIMIT
from ulpcheck.judge.rules import Rules
from ulpcheck.numbers.formats import floor_log2
from ulpcheck.records.result import Case


def spell_exact(value: Exact | None, digits: int) -> str:
    if not isinstance(value, Fraction):
        return "" if value is None else f"{value:g}"
    if abs(floor_log2(value)) >= MAX_EXPONENT:
        sign, size = "-" if value < 0 else "", "beyond" if abs(value) > 1 else "nearer zero than"
        return f"{size} {sign}2^{floor_log2(value)}"
    return f"{Context(prec=digits).divide(Decimal(value.numerator), Decimal(value.denominator)):g}"


def spell_judged(rules: Rules, arguments: Sequence[int], judgement: Judgement, digits: int) -> str:
    """A formula that cancels may have been judged on fewer digits than are shown."""
    value, bits = judgement.exact, 4 * digits + 8
    if isinstance(value, Fraction) and judgement.radius * 2**bits > abs(value):
        top = top_precision(*rules.float_formats)
        value = accurate(rules.real_output, rules.signature.values(arguments), top, bits)
        value = -value if rules.result.negative == "magnitude" and value < 0 else value
    return spell_exact(value, digits)


def case_of(rules: Rules, arguments: Sequence[int], result: int, judgement: Judgement) -> Case:
    """mpmath confirms the exact value of every case that is shown."""
    format = rules.result_format
    if isinstance(rules.output, RealOutput):
        confirm(rules.output, rules.signature.values(arguments), top_precision(*rules.float_formats))
    return Case(
        input=rules.signature.spell(arguments),
        output=format.hex(result),
        expected=format.hex(judgement.expected),
        ulp=judgement.error,
        exact=spell_judged(rules, arguments, judgement, 25 if format.width == 64 else 17),
        over_limit=bool(judgement.flags & OVER_LIMIT),
        output_name=rules.output.name if len(rules.function.outputs) > 1 else "",
    )
