"""Makes a result that a target fails to write show as wrong, where a stale or lucky value would pass."""

import math
from collections.abc import Callable, Sequence
from typing import TypeGuard

import numpy as np
from numpy.typing import NDArray

from ulpcheck.functions import FUNCTIONS
from ulpcheck.functions.output import RealOutput
from ulpcheck.functions.variation import function_defined_by
from ulpcheck.inputs.extent import within
from ulpcheck.judge.by_mpmath import top_precision
from ulpcheck.judge.exact_value import accurate
from ulpcheck.numbers.arrays import Columns, picked, values_of
from ulpcheck.numbers.formats import F64, FloatFormat, Format, from_memory
from ulpcheck.support.errors import UlpcheckError
from ulpcheck.targets.base import Target

FEW = 1 << 12  # Of the 2^32 inputs of a sweep, only so many in a call can be looked up one by one.
_EVALUATED = 16  # Of more, a hash is all but sure to expose some.
_GOLDEN_RATIO = np.uint64(0x9E3779B97F4A7C15)


def unwritten(format: Format) -> int:
    """What a result holds before the call: a NaN, a pattern that is no value at all, or an unlikely integer."""
    if isinstance(format, FloatFormat):
        return format.magnitude_mask if format.is_nan(format.magnitude_mask) else format.nan_bits
    return 1 << (format.width - 1)


def may_be_right(format: Format) -> TypeGuard[FloatFormat]:
    """Whether `unwritten` is a NaN, and so passes where one is due."""
    return isinstance(format, FloatFormat) and format.has_nan


def stand_in(format: FloatFormat) -> int:
    """What such a result holds before a second call."""
    return format.max_bits - 1


def _has_no_value(output: RealOutput, arguments: Sequence[float]) -> bool:
    try:
        value = accurate(output, arguments, top_precision(F64), 1)
    except UlpcheckError:  # If the run covers this input, the judge will say so.
        return False
    return value != value


def _nan_is_due(target: Target, place: int, arguments: Columns, most_looked_up: float) -> NDArray[np.bool_]:
    """Where result `place` should be NaN, as far as can be told here."""
    values = np.array(list(map(values_of, arguments, target.arguments)))
    function = function_defined_by(target.definition) if target.definition else FUNCTIONS.get(target.function or "")
    output = function.outputs[place] if function and function.fits(target.signature) else None
    if isinstance(output, RealOutput) and not output.in_catalogue:  # It lists no domain.
        if len(arguments[0]) <= _EVALUATED:
            # The mixed-lane pass also calls it outside the run's range, where a reference need not work.
            patterns = tuple(map(from_memory, arguments, (extent.format for extent in target.extents)))
            cases = zip(within(target.extents, patterns).tolist(), values.T.tolist(), strict=True)
            return np.array([in_range and _has_no_value(output, case) for in_range, case in cases], bool)
        output = None
    if isinstance(output, RealOutput) and len(arguments[0]) <= (most_looked_up if output.arity > 1 else FEW):
        return np.array([math.isnan(output.prescribed(*case) or 0) for case in values.T.tolist()], bool)
    low, high = output.domain if isinstance(output, RealOutput) else (-np.inf, np.inf)
    due: NDArray[np.bool_] = ~np.all((values >= low) & (values <= high), axis=0)
    if not isinstance(output, RealOutput) or output.rule or output.arity > 1:
        # NaN may be due anywhere, as at tgamma's poles or for a user's reference. A hash picks half of the inputs, so
        # that whichever is due, a stretch of unwritten results has some of the wrong class.
        due |= arguments[0].astype(np.uint64) * _GOLDEN_RATIO >> np.uint64(63) == 1
    return due


def call_exposing_gaps(
    call: Callable[[Columns, Columns, Sequence[int]], None],
    arguments: Columns,
    results: Columns,
    target: Target,
    most_looked_up: float = math.inf,
) -> None:
    """`call` fills each result with the pattern given for it, and then calls the target.

    The first filler is a NaN, which is right where NaN is due. If it survives, a second call has a number there.
    `most_looked_up` bounds the gaps for which a function of several arguments is asked what is due.
    """
    fillers = list(map(unwritten, target.results))
    call(arguments, results, fillers)
    numbers = {
        place: stand_in(format)
        for place, format in enumerate(target.results)
        if may_be_right(format) and (results[place] == fillers[place]).any()
    }
    if not numbers:
        return
    first = [column.copy() for column in results]
    call(arguments, results, [numbers.get(place, filler) for place, filler in enumerate(fillers)])
    for place, number in numbers.items():
        skipped = np.flatnonzero((first[place] == fillers[place]) & (results[place] == number))
        first[place][skipped[_nan_is_due(target, place, picked(arguments, skipped), most_looked_up)]] = number
    for column, values in zip(results, first, strict=True):
        column[:] = values
