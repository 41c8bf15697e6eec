"""Inputs of one argument that are built to be hard, from the mathematics alone."""

import math
from collections.abc import Iterator
from fractions import Fraction
from functools import cache, lru_cache

import mpmath
import numpy as np

from ulpcheck.formulas.expression import branch_edges
from ulpcheck.functions.output import Output, RealOutput, Stretch
from ulpcheck.inputs.base import scrambled
from ulpcheck.inputs.given import distinct
from ulpcheck.inputs.regions import Regions
from ulpcheck.inputs.sample import binade_starts
from ulpcheck.judge.by_mpmath import Exact, approximate
from ulpcheck.numbers.arrays import Bits, bits_dtype
from ulpcheck.numbers.formats import FloatFormat, Format, IntegerFormat, power_of_two
from ulpcheck.screens.table_cache import kept

_LEADING_TURNS = 64
_MAX_MIDPOINTS = 1 << 17
_ORDINARY = (0.1, 0.25, 0.5, 0.75, 1.0, 1.5, 2.0, 3.0, 10.0)


def _nearest_to_multiples(step: Fraction, lowest: int, highest: int) -> Iterator[int]:
    """Integers m in [lowest, highest) for which m * step is nearest to an integer, by its continued fraction."""
    numerator, denominator = (step % 1).numerator, (step % 1).denominator
    before, current = 0, 1
    while numerator and (following := denominator // numerator * current + before) < highest:
        before, current = current, following
        numerator, denominator = denominator % numerator, numerator
    for base in (current, before or 1):
        first = -(-lowest // base) * base
        near = (first + offset for offset in (0, base, before, -before, current, -current))
        yield from (multiple for multiple in near if lowest <= multiple < highest)


def near_right_angles(format: FloatFormat) -> Iterator[int]:
    """In every binade, the floats that come nearest to a multiple of pi/2."""
    mantissa, exponent = mpmath.libmp.mpf_pi(format.emax + 4 * format.precision + 64)[1:3]
    right_angle, lowest = int(mantissa) * power_of_two(exponent - 1), 1 << format.mantissa_bits
    for binade in range(max(format.emin, 0), format.emax + 1):
        for multiple in _nearest_to_multiples(
            power_of_two(binade - format.mantissa_bits) / right_angle, lowest, 2 * lowest
        ):
            yield ((binade + format.bias) << format.mantissa_bits) + multiple - lowest


@lru_cache(maxsize=1024)  # Bisections for different values share most of their steps.
def _value_at(function: RealOutput, format: FloatFormat, ordinal: int) -> Exact:
    return approximate(function, [format.decode(format.from_ordinal(ordinal))], 2 * format.precision + 20)


def _crossing(function: RealOutput, format: FloatFormat, stretch: Stretch, value: Fraction) -> int | None:
    """The ordinal at which a monotonic stretch passes `value`, by bisection."""

    def past(ordinal: int) -> bool:
        return (_value_at(function, format, ordinal) > value) == stretch.rising

    ends = (
        max(stretch.low, function.domain[0], -format.max_value * format.signed),
        min(stretch.high, function.domain[1]),
    )
    low = format.ordinal(format.encode(min(ends[0], format.max_value), "up"))
    high = format.ordinal(format.encode(min(ends[1], format.max_value), "down"))
    if low >= high or past(low) or not past(high):
        return None
    while high - low > 1:
        middle = (low + high) // 2
        low, high = (low, middle) if past(middle) else (middle, high)
    return high


def thresholds(function: RealOutput, format: FloatFormat, result: FloatFormat) -> Iterator[int]:
    """Where the result overflows, nearly does, turns subnormal, vanishes, or settles on an asymptote."""
    top, step = Fraction(result.max_value), power_of_two(-result.precision - 1)
    sizes = [top, top * 3 / 4, top / 2, *(power_of_two(result.emin - drop) for drop in (0, result.precision))]
    values = [sign * size for size in sizes for sign in (1, -1)]
    values += [Fraction(end) * (1 - step) for end in function.bounds if math.isfinite(end) and end]
    for stretch in function.stretches:
        for value in values:
            if function.bounds[0] < value < function.bounds[1]:
                ordinal = _crossing(function, format, stretch, value)
                yield from () if ordinal is None else (format.from_ordinal(ordinal),)


def _midpoints(format: FloatFormat, result: FloatFormat) -> list[int]:
    """Every midpoint of a narrow result format, or an even spread of a wide one's; and the one before overflow."""
    stride = -(-result.max_bits // _MAX_MIDPOINTS) | 1
    codes = np.append(np.arange(0, result.max_bits, stride), result.max_bits).tolist()
    values = (result.decode(code) for code in codes)
    halves = (
        value + math.ldexp(0.5, max(math.frexp(value or math.ulp(0.0))[1] - 1, result.emin) - result.mantissa_bits)
        for value in values
    )
    if format.width >= 32:
        with np.errstate(over="ignore"):
            patterns: list[int] = np.array(list(halves), f"f{format.width // 8}").view(bits_dtype(format)).tolist()
        return patterns
    return [format.encode(half) for half in halves]


def centres_of(function: RealOutput, format: FloatFormat, result: Format) -> list[int]:
    """The patterns at which the function changes its behaviour, or a routine is likely to change its method."""
    values = [
        *_ORDINARY,
        *function.landmarks,
        *function.domain,
        *(x for case in function.special_cases(function.name) for x in case.arguments if isinstance(x, float)),
    ]
    values += branch_edges(function.expression) if function.is_derived else ()
    centres: list[int] = []
    if function.turns:
        values += [function.turns.spacing * quarter / 4 for quarter in range(1, 4 * _LEADING_TURNS)]
        centres += near_right_angles(format) if function.turns.spacing == math.pi else ()
    if function.exactly or (function.turns and function.turns.spacing == 1):
        values += [2.0**power + half for power in range(format.precision) for half in (-0.5, 0.5, 1.5)]
    if isinstance(result, FloatFormat):
        centres += thresholds(function, format, result)
        if function.converts and result.precision < format.precision:
            centres += _midpoints(format, result)
    return centres + [format.encode(abs(value)) for value in values if math.isfinite(value)]


def _lowest_set_bits(width: int) -> Bits:
    """Every position of the lowest set bit, with random bits above it."""
    noise = scrambled(np.arange(width << 10, dtype=np.uint64), 0) | np.uint64(1)
    return noise << (np.arange(width << 10, dtype=np.uint64) % np.uint64(width))


def _integers_beside_midpoints(format: IntegerFormat, result: FloatFormat) -> list[int]:
    """At each length, the midpoints after an even value, an odd one and the last. Rounding twice misses one."""
    leading = [(1 << result.precision) + odd for odd in (1, 3, (1 << result.precision) - 1)]
    midpoints = [each << shift for each in leading for shift in range(format.width - result.precision)]
    midpoints += (
        [int(result.max_value), int(result.max_value + float(result.ulp(Fraction(result.max_value))) / 2)]
        if result.emax < 64
        else []
    )
    return [format.encode(sign * each + step) for each in midpoints for sign in (1, -1) for step in (-1, 0, 1)]


def _distinct(patterns: Bits, format: Format) -> Bits:
    return distinct((patterns.astype(bits_dtype(format)),), Regions((format,)))[0]


def _build(function: Output, format: Format, result: Format) -> Bits:
    centres = np.array(binade_starts(format), np.uint64)
    if not isinstance(format, FloatFormat):
        ties = np.array(
            _integers_beside_midpoints(format, result) if isinstance(result, FloatFormat) else [], np.uint64
        )
        parts = centres, centres - np.uint64(1), _lowest_set_bits(format.width), ties
        return _distinct(np.concatenate(parts), format)
    if isinstance(function, RealOutput):
        own = centres_of(function, format, result)
    else:
        own = [format.encode(abs(x)) for x in function.landmarks]
    centres = np.append(centres, np.array([format.nan_bits, *own], np.uint64)) & np.uint64(format.magnitude_mask)
    around = np.concatenate([centres - np.uint64(1), centres, centres + np.uint64(1)]) & np.uint64(
        format.magnitude_mask
    )
    return _distinct(np.append(around, around | np.uint64(format.sign_bit)), format)


@cache
def hard_inputs(function: Output, format: Format, result: Format) -> Bits:
    """Zeros, the edges of every binade, special values, thresholds and landmarks, with both neighbours and signs."""
    if isinstance(function, RealOutput) and not function.in_catalogue:
        return _build(function, format, result)
    key = f"{function.key} {format.name} {result.name}"
    return np.frombuffer(kept("hard", key, lambda: _build(function, format, result).tobytes()), bits_dtype(format))
