"""Holds the signed columns of one lane's summary to the judge."""

import math
from fractions import Fraction

from ulpcheck.judge.judgement import floor_exponent, stand_in
from ulpcheck.judge.outcome import ERROR_CAP
from ulpcheck.judge.signed_error import MEASURES, signed_error
from ulpcheck.numbers.formats import power_of_two
from ulpcheck.scoring.summary import COLUMN


def check_signed_columns(format, result, judgement, line, where, slack=2.0**-18, share=2.0**-19):
    """The bounds must hold the true error. They may be `slack` ULP apart, and 2^-20 of the error."""

    def column(name):
        return float(line[COLUMN[f"{name} {measure}"]])

    for measure in MEASURES:
        low, error, high = column("low"), column("sum"), column("high")
        if judgement.error is None:
            assert (low, error, high, column("outward"), column("squares")) == (math.inf, 0, -math.inf, 0, 0), where
            continue
        due, context = signed_error(format, result, judgement), (where, measure, low, error, high)
        true = getattr(due, measure)
        # The judge knows an error to 40 bits, and far under every subnormal a screen keeps only the sign.
        leeway = abs(true) * 2.0**-38 + math.ldexp(1, -200 + format.emin * (measure == "abs")) + 1e-323
        assert low - leeway <= true <= high + leeway and low <= error <= high, (*context, true)
        y = Fraction(judgement.exact) if judgement.error else stand_in(format, format.decode(result))
        unit = {
            "ulp": 1,
            "abs": format.ulp(y),
            "rel": format.ulp(y) / max(abs(y), power_of_two(floor_exponent(format))),
        }
        allowed = (
            Fraction(slack) * unit[measure] * (1 + Fraction(abs(true)) * (measure == "rel"))
            if slack < math.inf
            else ERROR_CAP
        )
        assert slack == math.inf or high - low <= allowed + Fraction(abs(true) * share + 1e-323), (*context, true)
        assert not judgement.error or column("outward") == error * due.sign, context
        squares = sum(
            Fraction(column(name)) * power_of_two(exponent)
            for name, exponent in (("squares", 0), ("vast squares", 1200), ("tiny squares", -1200))
        )
        negligible = power_of_two(-1000 if format.width < 64 else -2200)
        assert abs(squares - Fraction(error) ** 2) <= squares / 2**50 + negligible, context
