"""Roundings other than to nearest, on a host that rounds to nearest: from how far its result is from the exact one."""

from typing import NamedTuple

from ulpcheck.kernels.graph import Value, f32, f64, u32
from ulpcheck.kernels.ops import sign_set, where
from ulpcheck.numbers.formats import Rounding


class Unrounded(NamedTuple):
    """The exact value is the sum of two float64s, of which the second is negligible beside the first."""

    high: Value
    low: Value

    def _nearest(self) -> tuple[Value, Value, Value]:
        """The pattern of a float32 beside the value. Whether the value lies further from zero, and whether nearer."""
        nearest = f32(self.high)
        excess = (self.high - f64(nearest)) + where(abs(self.low) > 0, self.low, 0)  # NaN if nothing is left to round.
        outward = where(sign_set(nearest), -excess, excess)
        return nearest.view(u32), outward > 0, outward < 0

    def directed(self, rounding: Rounding) -> Value:
        bits, is_beyond, is_within = self._nearest()
        negative = sign_set(bits)
        away = {"up": ~negative, "down": negative, "zero": negative & ~negative}[rounding]
        return (bits + u32(away & is_beyond) - u32(~away & is_within)).view(f32)

    def to_odd(self) -> Value:
        """A float32 that any narrower format rounds just as it would the exact value."""
        bits, is_beyond, is_within = self._nearest()
        return ((bits - u32(is_within)) | u32(is_beyond | is_within)).view(f32)


def unrounded(op: str, operands: list[Value], rounding: Rounding = "nearest") -> Unrounded:
    """Of add, sub, mul or fma on float32s. The rounding decides only the sign of a sum that is zero."""
    wide = list(map(f64, operands))
    if op == "mul":
        return Unrounded(wide[0] * wide[1], f64(0.0))
    a, b = wide[0] * wide[1] if op == "fma" else wide[0], -wide[1] if op == "sub" else wide[-1]
    total = -(-a - b) if rounding == "down" else a + b
    share = total - a
    return Unrounded(total, (a - (total - share)) + (b - share))
