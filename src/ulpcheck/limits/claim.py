"""What a routine's authors say of it. A run checks the claim unless its options replace it."""

from dataclasses import dataclass

from ulpcheck.functions.special import SpecialCase
from ulpcheck.numbers.formats import Overflow


@dataclass(frozen=True)
class Claim:
    max_ulp: float | None = None
    spec: str | None = None  # Such as "opencl-full" or "correctly-rounded".
    flush: bool | None = None  # Whether flushing is allowed. None: as the spec says, else not.
    overflow: Overflow | None = None
    quiet_nan: bool = False  # Whether a NaN result must be a quiet one.
    cases: tuple[SpecialCase, ...] = ()  # Cases that share a name make one row. They replace Annex F's on their inputs.
