"""One operation on scalars, in the terms that LLVM IR and PTX share."""

import re
from typing import NamedTuple

from ulpcheck.numbers.formats import BF16, E4M3FN, E5M2, F16, F32, F64, Rounding

FLOATS = {"e4m3": E4M3FN, "e5m2": E5M2, "f16": F16, "bf16": BF16, "tf32": F32, "f32": F32, "f64": F64}
# For each comparison: the outcomes for which it holds, of less, equal, greater and unordered.
COMPARISONS = {"eq": "=", "ne": "<>", "lt": "<", "le": "<=", "gt": ">", "ge": ">=", "num": "<=>", "nan": "?"}
COMPARISONS |= {f"{name}u": f"{holds}?" for name, holds in COMPARISONS.items() if len(name) == 2}


def width_of(type: str) -> int:
    """Types are spelled as in PTX: f32, s64, u8, b16, pred; f16x2 is a pair."""
    if type.endswith("x2"):
        return 2 * width_of(type[:-2])
    return FLOATS[type].width if type in FLOATS else int(re.sub(r"\D", "", type) or 1)


class Primitive(NamedTuple):
    name: str
    result: str
    operands: tuple[str, ...]
    modifiers: tuple[str, ...] = ()
    rounding: Rounding | None = None  # If it does not follow the mode in force.
    flushed: tuple[int, ...] = ()  # The places of the operands that are known not to be subnormal.
    passes_nan: bool = False  # A NaN that it returns makes a later result NaN too.

    @property
    def is_approximate(self) -> bool:
        return "approx" in self.modifiers or "full" in self.modifiers

    def __str__(self) -> str:
        mode = [self.rounding] if self.rounding not in (None, "nearest") else []
        return ".".join(map(str, [self.name, *mode, *self.modifiers, self.result]))
