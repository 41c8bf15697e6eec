"""Any other primitive on lanes, from a table of proved polynomials that each lane looks up for itself.

A piece is centred where 1 + |x| has five significant bits, so there are 16 to a binade, and 16 more under 1.
"""

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import cache
from itertools import count

import numpy as np
from flint import arb, arb_series, ctx
from numpy.typing import NDArray

from ulpcheck.formulas.primitives import PRIMITIVES
from ulpcheck.formulas.series import Spelling, Undecided, padded, spelling_of, working
from ulpcheck.formulas.taylor import Taylor
from ulpcheck.kernels import ops
from ulpcheck.kernels.graph import Value, f64, i32, u64
from ulpcheck.kernels.ops import fma
from ulpcheck.screens.composed.ball import FAR, Ball
from ulpcheck.screens.double_double.arithmetic import exact_sum
from ulpcheck.screens.double_double.horner import Horner
from ulpcheck.screens.float32.evaluators import power_of_two
from ulpcheck.screens.table_cache import kept

BINADES = 22
_PER_BINADE = 16
_PIECES = BINADES * _PER_BINADE + 1
_REACH = 17 / 16  # Of t, with room for the argument's own bound.
_USELESS = 2.0**-40  # A table ends where a binade's pieces are all wider than this.
# The error is at most AT_CENTRE + GROWTH |t|, which keeps it relative beside a zero at the centre.
_AT_CENTRE, _GROWTH, _SLOPE, _HIGHS = range(4)
_TERMS = 24
_POLYNOMIAL = Horner(_TERMS, leading=12)
_LOWS, _WIDTH = _HIGHS + _TERMS, _HIGHS + _TERMS + _POLYNOMIAL.leading


def _above(ball: arb) -> float:
    return 0.0 if ball.is_zero() else max(float(ball.abs_upper()) * (1 + 2.0**-40), 2.0**-900)


def _row(op: str, parameters: Sequence[arb], centre: float, radius: float) -> list[float]:
    """In t = (x - centre) / radius. One term more than is kept bounds the rest, and a slope too."""
    reach = arb(radius * _REACH)
    line = Taylor(centre - reach, centre + reach, lambda: arb_series([centre, reach]))
    by_lagrange = replace(PRIMITIVES[op], inverse_slope=None)  # Only that remainder, on a line, may be differentiated.
    series = padded(line.apply(by_lagrange, parameters).series, ctx.cap)
    if not all(abs(each) < 2.0**400 for each in series) or not any(each != 0 for each in series[1:]):
        raise Undecided
    in_t = [each / arb(_REACH) ** power for power, each in enumerate(series)]
    highs, lows, rounded = _POLYNOMIAL.stored(in_t[:_TERMS])
    misses = [abs(own - due) for own, due in zip([*rounded, *[arb(0)] * (len(in_t) - _TERMS)], in_t, strict=True)]
    growth = sum((each * arb(_REACH) ** power for power, each in enumerate(misses[1:])), arb(0))
    growth += _POLYNOMIAL.rounding_error([0.0, *highs[1:]]) * _REACH**_TERMS
    slope = sum((abs(each) * power for power, each in enumerate(series)), arb(0)) / reach
    return [_above(misses[0] + _POLYNOMIAL.rounding_error(highs[:1])), _above(growth), _above(slope), *highs, *lows]


def _build(op: str, parameters: Sequence[arb]) -> bytes:
    table = np.zeros((2, _PIECES + 1, _WIDTH))
    table[:, :, _AT_CENTRE] = math.inf
    for side, rows in zip((1, -1), table, strict=True):
        last_useful = _PER_BINADE
        for place in count():
            if place == _PIECES or place > last_useful + _PER_BINADE:
                break
            binade, step = divmod(place, _PER_BINADE)
            centre = side * (math.ldexp(1 + step / _PER_BINADE, binade) - 1)
            try:
                with working(192, _TERMS + 8):
                    rows[place] = _row(op, parameters, centre, math.ldexp(0.5 / _PER_BINADE, binade))
            except Undecided:
                continue
            last_useful = place if rows[place, _GROWTH] < _USELESS * abs(rows[place, _HIGHS]) else last_useful
    return table.astype("<f8").tobytes()


@cache
def _columns(op: str, spelled: tuple[Spelling, ...]) -> list[NDArray[np.float64]]:
    parameters = [arb(*each) for each in spelled]
    data = kept("primitives", f"{op} {spelled}", lambda: _build(op, parameters))
    return list(np.frombuffer(data, "<f8").reshape(-1, _WIDTH).T.copy())


def tabled(op: str, parameters: Sequence[arb], x: Ball) -> Ball:
    columns, (z, bound) = _columns(op, tuple(map(spelling_of, parameters))), x.plain()
    nearest = ((1 + abs(z.high)).view(u64) + (1 << 47)) & -(1 << 48)
    place = ops.clamp((ops.high_word(nearest) >> 16).view(i32) - (1023 << 4), 0, _PIECES)

    def column(index: int) -> Value:
        return ops.lookup(columns[index], ops.where(z.high < 0, place + (_PIECES + 1), place))

    offset = exact_sum(z.high - ops.copysign(nearest.view(f64) - 1, z.high), z.low)  # The difference is exact.
    t = offset.scaled(scale := power_of_two(5 - f64(place >> 4)))
    value = _POLYNOMIAL.at(t, lambda power: column(_HIGHS + power), lambda power: column(_LOWS + power))
    error = fma(column(_SLOPE), bound, fma(column(_GROWTH), abs(t.high) * (1 + 2.0**-40), column(_AT_CENTRE)))
    outside = ~(fma(bound, scale, abs(t.high)) < (1 + _REACH) / 2) | ((x.shift < -FAR) & ~x.is_zero)
    return Ball.around(value, error).unless(x.unknown | x.is_vague | outside)
