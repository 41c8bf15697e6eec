"""Tells `int32_t my_floor(float)` that gives a bit pattern from one that gives a number. Only a call can."""

import signal
from contextlib import suppress
from functools import partial

from ulpcheck.numbers.arrays import columns_of
from ulpcheck.numbers.formats import FloatFormat, IntegerFormat
from ulpcheck.support.errors import UlpcheckError
from ulpcheck.targets.base import Target
from ulpcheck.targets.request import Request

NOTE = "Its integer result is read as a bit pattern, since at 1 it gives that of 1. --to says otherwise."
_SECONDS = 60


def _at_one(target: Target, _: object) -> int:
    signal.alarm(_SECONDS)
    results = columns_of([(0,)], target.results)
    target.open().run(columns_of([[format.encode(1) for format in target.arguments]], target.arguments), results)
    return int(results[0][0])


def returns_bits(target: Target, request: Request) -> bool:
    """Whether a function that rounds to a whole number, and whose type says an integer, gives a float's pattern."""
    if request.to or request.reference or (len(target.arguments), len(target.results)) != (1, 1):
        return False
    (taken,), (given,) = target.arguments, target.results
    if not (isinstance(taken, FloatFormat) and isinstance(given, IntegerFormat) and given.width >= taken.width):
        return False
    if (definition := request.definition(target.function)) and isinstance(definition.usual.results[0], FloatFormat):
        from ulpcheck.support.isolation import isolated

        with suppress(UlpcheckError):  # The run will meet the same fault, and say more of it.
            return isolated(target.name, partial(_at_one, target)) % (1 << taken.width) == taken.encode(1) != 1
    return False
