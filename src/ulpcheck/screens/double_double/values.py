"""A function's values at interpolation nodes, each precise enough to tell it from an anchor that it lies beside."""

import math
from fractions import Fraction
from typing import NamedTuple

from ulpcheck.functions.output import RealOutput
from ulpcheck.judge.exact_value import Exact, approximate, at_top_precision, top_precision
from ulpcheck.numbers.formats import F64, floor_log2, power_of_two

TOP = top_precision(F64)
_ANCHOR_BITS = 72  # A value this near an anchor would be in doubt under a plain polynomial's bound.
_LARGEST_DIVISOR = 4095
_SECOND_PRECISION = 1100  # Tells a tail's stand-in (`functions.output.beside`) from its anchor.
_REMEMBERED = 1 << 12


class Float64Anchor(NamedTuple):
    """x * factor / divisor * 2^shift, or factor * 2^shift if the divisor is 0."""

    factor: float
    divisor: int
    shift: int

    def ratio(self, x: float, y: Fraction) -> Fraction:
        """y / anchor - 1."""
        anchor = Fraction(self.factor) * power_of_two(self.shift)
        ratio = y / (anchor * Fraction(x) / self.divisor if self.divisor else anchor) - 1
        # Even the top precision rounds x / 7.
        return Fraction(0) if self.divisor.bit_count() > 1 and _is_under(ratio, 1 - TOP) else ratio


def _normalised(value: Fraction) -> tuple[float, int]:
    shift = floor_log2(value)
    mantissa = float(value / power_of_two(shift))
    return (mantissa / 2, shift + 1) if abs(mantissa) == 2 else (mantissa, shift)


class Node(NamedTuple):
    y: Exact
    anchors: dict[Float64Anchor, Fraction]  # Those that y lies beside, with its ratio to each.
    at_top: bool = False  # No lower precision would do.

    @property
    def is_exact(self) -> bool:
        return isinstance(self.y, float) or 0 in self.anchors.values()


def is_saturated(y: Exact) -> bool:
    """Whether y is so far beyond the error cap, or under every subnormal, that only its sign matters."""
    return isinstance(y, Fraction) and not -1300 <= floor_log2(y) < 2200


def _node(x: float, y: Exact) -> Node:
    if isinstance(y, float) or is_saturated(y):
        return Node(y, {})
    constant, shift = _normalised(y)
    candidates = [Float64Anchor(constant, 0, shift)]
    slope, shift = _normalised(y / Fraction(x))
    short = Fraction(slope).limit_denominator(_LARGEST_DIVISOR)
    if float(short) == slope:
        candidates.append(Float64Anchor(float(short.numerator), short.denominator, shift))
    ratios = {anchor: anchor.ratio(x, y) for anchor in candidates}
    return Node(y, {anchor: ratio for anchor, ratio in ratios.items() if _is_under(ratio, -_ANCHOR_BITS)})


def _is_under(value: Fraction, exponent: int) -> bool:
    return not value or floor_log2(value) < exponent


def _agrees(node: Node, finer: Exact) -> bool:
    """Whether the value is the same to 110 bits, and its distance from each anchor to 60."""
    if isinstance(node.y, float) or isinstance(finer, float):
        return repr(node.y) == repr(finer) if type(node.y) is type(finer) else False
    change = finer / node.y - 1
    return _is_under(change, -110) and all(abs(change) * 2**60 <= abs(ratio) for ratio in node.anchors.values())


def _first_precision(x: float) -> int:
    return 192 + 2 * max(-math.frexp(x)[1], 0)


class Float64Values:
    def __init__(self, function: RealOutput, top_only: bool = False) -> None:
        self.function, self.top_only = function, top_only
        self._known: dict[float, Node] = {}

    def __call__(self, x: float) -> Node:
        if x not in self._known:
            if len(self._known) >= _REMEMBERED:
                self._known.clear()
            self._known[x] = self._settle(x)
        return self._known[x]

    def _settle(self, x: float) -> Node:
        function, precision = self.function, _first_precision(x)
        while precision < TOP and not self.top_only:
            node = _node(x, approximate(function, [x], precision))
            if isinstance(node.y, float):
                # A user's zero may be cancellation, and so may a quotient by it.
                if function.keeps_precision:
                    return node
            elif not any(_is_under(ratio, 80 - precision) for ratio in node.anchors.values()) and (
                function.keeps_precision or _agrees(node, approximate(function, [x], precision + 64))
            ):
                return node
            precision = max(3 * precision, _SECOND_PRECISION)
        return _node(x, at_top_precision(function, [x], TOP))._replace(at_top=True)

    def looks_like(self, x: float, tail: Node) -> bool:
        """Whether a cheap evaluation finds nothing at x to tell it from a node that is deep in a tail."""
        rough = _node(x, approximate(self.function, [x], max(_first_precision(x), _SECOND_PRECISION)))
        if is_saturated(tail.y):
            return rough.y == 0 and -1 < tail.y < 1
        if isinstance(tail.y, float):
            return isinstance(rough.y, float) and repr(rough.y) == repr(tail.y)
        return any(_is_under(ratio, -1000) for anchor, ratio in rough.anchors.items() if anchor in tail.anchors)

    def is_confirmed(self, x: float) -> bool:
        """Whether the judge has the same value. A user's formula can be wrong alike at two lower precisions."""
        return (
            self.function.keeps_precision
            or self(x).at_top
            or _agrees(self(x), at_top_precision(self.function, [x], TOP))
        )
