"""Exact values beside every threshold of scoring, with results for them and enclosures that are loose but valid.

No real screen is this unkind, so only such cases show whether a tier's guards are needed and sufficient.
"""

import itertools
import math
import random
from fractions import Fraction
from typing import NamedTuple

from ulpcheck.judge.outcome import EDGES
from ulpcheck.limits.model import Bound, Clause, Limit
from ulpcheck.numbers.formats import F32, F64, floor_log2, power_of_two
from ulpcheck.screens.float32.evaluators import NUDGE, NUDGE_SHARE

# One limit holds them all, so that one kernel does: the argument x picks the bound, and y is its size.
BOUNDS = [Bound(measure, "y") for measure in ("ulp", "ulp-opencl", "steps", "abs", "rel")]
BOUNDS += [Bound("abs", "y", strict=True), Bound("correct"), Bound("neighbour")]
SIZES = (0, 2.0**-21, 0.25, 0.5, 0.55, 1, 1, 1.5, 2, 3, 4.7, 100)  # In ULPs.
# How near a threshold a value lies, as 2^-n ULP. The first tiers resolve 2^-21.
_NEARNESS = (2, 6, 12, 18, 19, 20, 21, 22, 23, 26, 34, 48, 70)


class Case(NamedTuple):
    arguments: tuple[float, float]
    exact: Fraction | float
    result: int
    value: float  # An `Estimate`,
    value_bound: float
    anchor: float  # and an `Enclosure`.
    residual: float
    bound: float
    shift: float


def limit_of(*bounds):
    clauses = (Clause((bound,), f"x == {place}" if len(bounds) > 1 else None) for place, bound in enumerate(bounds))
    return Limit(tuple(clauses), "made up", "a test")


def _rounded_up(value):
    return math.nextafter(float(value), math.inf) if float(value) < value else float(value)


def _landmark(format, generator):
    """The ordinal of a power of two, of either end of the range, or of any value."""
    binade = 1 << format.mantissa_bits
    power = generator.choice((format.bias, generator.randrange(format.max_bits // binade + 1))) * binade
    anywhere = generator.randrange(format.max_bits)
    return generator.choice((0, binade, format.max_bits, power, power, power + binade // 2, anywhere, anywhere))


def _size(bound, format, result, generator):
    """The bound's size, and how far from this result it reaches."""
    ulp, ulps = format.ulp(result), Fraction(generator.choice(SIZES))
    unit = {"abs": Fraction(1), "rel": abs(result) or ulp}.get(bound.measure, ulp)
    size = bound.size
    if isinstance(size, str):
        size = F32.decode(F32.encode(ulps * ulp / unit, "nearest", "saturate"))
    in_ulps = {"correct": 0.5, "neighbour": 1, "steps": math.floor(size) + generator.choice((0.5, 0.5, 1))}
    return size, Fraction(in_ulps.get(bound.measure, size)) * unit


def _threshold_and_result(rules, generator):
    """The arguments, an exact value at which something about the score changes, and the result."""
    format, sign = rules.result, generator.choice((-1, 1))
    landmark = _landmark(format, generator)
    ordinal = min(landmark + generator.choice((0, 0, 0, 1, -1, -1, 2, -2, 3, -4, 9)), format.max_bits)
    result = format.from_ordinal(sign * ordinal)
    returned = Fraction(format.decode(result))
    place = generator.randrange(len(rules.bounds) or 1)
    bound = rules.bounds[place] if rules.bounds else BOUNDS[0]
    size, reach = _size(bound, format, returned, generator)
    side, ulp = generator.choice((-1, 1)), format.ulp(returned)
    match generator.randrange(10):
        case 0 | 1 | 2 | 3 if bound.measure == "rel" and size < 1:
            threshold = returned / (1 + side * Fraction(size))
        case 0 | 1 | 2 | 3:
            threshold = returned + side * reach
        case 4 | 5:
            threshold = returned + side * ulp * Fraction(generator.choice((0, 0.25, 0.5, 0.5, 0.5, 1)))
        case 6 | 7:
            threshold = returned + side * ulp * Fraction(generator.choice(generator.choice((EDGES[:9], EDGES))))
        case 8:
            threshold = sign * Fraction(format.decode(landmark))
        case _:
            top = power_of_two(format.emax + 1)
            largest = Fraction(format.max_value)
            threshold = sign * generator.choice((largest, largest + format.ulp(largest) / 2, top, 2 * top, 64 * top))
            result = generator.choice((format.encode(threshold, rules.rounding, rules.overflow), result))
    if generator.random() < 0.1:
        wild = (0, format.sign_bit, format.nan_bits, format.max_bits, format.encode(sign * math.inf))
        result = generator.choice((*wild, result ^ format.sign_bit, generator.getrandbits(format.width)))
    return (float(place), size), threshold, result


def _estimate(exact, centre, radius):
    """A bound that is not 0 has one float64 rounding to spare, which the tiers use up in value +- bound."""
    value = float(centre)
    bound = max(radius, abs(Fraction(value) - exact))
    return value, _rounded_up(bound and bound + abs(Fraction(value)) / 2**52)


def _enclosure(exact, centre, radius, near, shift):
    """Its anchor is the float64 nearest to `near`."""
    scale = power_of_two(-shift)
    anchor = float(near * scale)
    residual = float(centre * scale - Fraction(anchor))
    bound = max(radius * scale, abs(Fraction(anchor) + Fraction(residual) - exact * scale))
    return anchor, residual, bound and _rounded_up(bound + (bound + abs(Fraction(residual))) / 2**50), shift


def _case(format, arguments, exact, result, centre, radius, near):
    if format == F64:  # Such results have no estimate, and the shift keeps the parts within float64's range.
        shift = floor_log2(centre or exact or Fraction(1)) + result % 5 - 2
        return Case(arguments, exact or 0.0, result, 0.0, 0.0, *_enclosure(exact, centre, radius, near, shift))
    enclosure = _enclosure(exact, centre, radius, near, 0)
    return Case(arguments, exact or 0.0, result, *_estimate(exact, centre, radius), *enclosure)


def _loose_case(rules, generator):
    format = rules.result
    arguments, threshold, result = _threshold_and_result(rules, generator)
    ulp = format.ulp(threshold)
    step = ulp * power_of_two(-generator.choice(_NEARNESS)) * Fraction(generator.choice((1, generator.uniform(1, 2))))
    exact = threshold + step * generator.choice((-1, -1, -1, 0, 1, 1, 1))
    # The interval reaches across the threshold, stops short of it, or is as wide as the first tiers will take.
    widest = ulp * power_of_two(-22) * Fraction(generator.choice((0.499, 0.999)))
    radius = generator.choice((0, step / 1024, step / 4, step * 3 / 4, step * 2, step * 16, widest))
    centre = exact + radius * Fraction(generator.choice((-1, 1, generator.uniform(-1, 1))))
    return _case(format, arguments, exact, result, centre, radius, generator.choice((centre, threshold)))


def _binade_edge_cases(rules):
    """Intervals up to several ULPs wide, with a power of two between the centre and the exact value."""
    format, edges = rules.result, (Fraction(1), power_of_two(rules.result.emin))
    for edge, side, width in itertools.product(edges, (-1, 1), (0, 2.0**-24, 2.0**-4, 2)):
        radius, on_edge = format.ulp(edge) * Fraction(width), format.encode(edge)
        exact, centre = edge + side * radius / 64, edge - side * radius * 7 / 8
        results = {0, *(max(on_edge + steps, 0) for steps in (0, 1, -1, -2, 5, 37))}
        for result, (place, size) in itertools.product(results, ((0, 100), (1, 1), (2, 1))):
            arguments = float(min(place, len(rules.bounds) - 1)), size
            yield _case(format, arguments, exact, result, centre, radius, centre)
        for ulps in (Fraction(149, 4), 100):  # Within a limit of the subnormals, a value may be flushed.
            above = ulps * format.ulp(edge)
            yield _case(format, (0.0, 100), exact + above, 0, centre + above, radius, centre + above)


def _one_sided_case(rules, generator):
    """As `Anchored` gives it: the value may be nearer to its anchor than the estimate's interval comes."""
    arguments, threshold, result = _threshold_and_result(rules, generator)
    step = power_of_two(floor_log2(threshold) - 25) if threshold else 1
    anchor, side = round(threshold / step) * step, generator.choice((-1, -1, 0, 1, 1))
    exact = anchor * (1 + side * power_of_two(-generator.choice((46, 47, 51, 60, 120))))
    estimate = float(anchor) * (1 + side * NUDGE), abs(float(anchor) * side) * NUDGE * NUDGE_SHARE
    enclosure = _enclosure(exact, exact, abs(exact - anchor) / 2**20, anchor, 0)
    return Case(arguments, exact or 0.0, result, *estimate, *enclosure)


def _special_cases(format):
    results = (0, format.sign_bit, 1, format.nan_bits, format.max_bits, format.max_bits + 1, format.encode(-math.inf))
    return [
        Case((0.0, 1.0), exact, result, exact, 0.0, exact, 0.0, 0.0, 0.0)
        for exact in (0.0, -0.0, math.inf, -math.inf, math.nan)
        for result in results
    ]


def some_cases(rules, count, one_sided=False, seed=0):
    generator, make = (
        random.Random(f"{rules.result.name} {rules.rounding} {seed}"),
        _one_sided_case if one_sided else _loose_case,
    )
    fixed = [*_special_cases(rules.result), *(() if one_sided else _binade_edge_cases(rules))]
    return fixed + [make(rules, generator) for _ in range(count)]
