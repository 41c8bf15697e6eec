"""Limits as data: which measure of error is bounded, by how much, and on which inputs."""

from dataclasses import dataclass
from typing import Literal

Measure = Literal[
    "ulp",  # |r - y| / ulp(y).
    "ulp-opencl",  # The same, but at an exact power of two the ULP is the gap below.
    "steps",  # How many representable steps r lies from y rounded.
    "neighbour",  # r is y or one of the two values around it. Has no size.
    "correct",  # r is y correctly rounded. Has no size.
    "abs",
    "rel",
    "equal",  # r is the size itself: a second answer that a specification allows.
    "overflow",  # r is the infinity of y's sign, and so many "ulp-opencl" from y reach past the largest finite value.
]


@dataclass(frozen=True)
class Bound:
    measure: Measure
    size: float | str = 0.0  # A constant, or an expression in the arguments x, y, z.
    strict: bool = False  # The error must be below the size; equal is not enough.
    share: float = 0.0  # So much of |y| is added to an absolute bound, as rtol is to atol.
    finite: bool = False  # An infinity is never within it, unless y overflows.

    @property
    def relative_part(self) -> "Bound":
        return Bound("rel", self.share)


@dataclass(frozen=True)
class Clause:
    """In its domain, a result must be within at least one of the bounds."""

    bounds: tuple[Bound, ...]
    domain: str | None = None  # A condition on the arguments x, y, z. None: every input.


@dataclass(frozen=True)
class Limit:
    """A result is over the limit if it breaks any clause."""

    clauses: tuple[Clause, ...]
    description: str  # As in "3 ULP", for people.
    source: str  # As in "--max-ulp", "opencl-full" or "the routine's claim".

    @property
    def measures(self) -> set[str]:
        """Which of ulp, abs and rel it bounds. Steps, and correct rounding, count as ULPs."""
        bounds = [
            each for clause in self.clauses for each in clause.bounds if each.measure not in ("equal", "overflow")
        ]
        named = {each.measure if each.measure in ("abs", "rel") else "ulp" for each in bounds}
        return named | {"rel" for each in bounds if each.share}


@dataclass(frozen=True)
class Terms:
    """What a specification asks of one function in one format."""

    limit: Limit | None  # None: it gives no limit that can be checked, for the reason in `unchecked`.
    unchecked: str = ""
    flush: bool = False
    stated_domain: str | None = None  # The condition on the arguments under which it states its limit.
    ordinary: str | None = None  # If it requires no special values: where the arguments and the value are ordinary.
    requires_specials: bool = True  # Whether infinities, NaNs and zero signs must follow C's Annex F.
    requires_unspecified: bool = False  # Whether a result that C leaves unspecified must be the catalogue's.
    definition: str = ""  # Its definition of error, if that is not ulpcheck's.

    @property
    def domain(self) -> str | None:
        """Where it promises anything. Elsewhere no class or special case is required."""
        return both(self.stated_domain, self.ordinary)


def both(one: str | None, other: str | None) -> str | None:
    """The conjunction of two conditions, where None always holds."""
    return f"({one}) and ({other})" if one and other else one or other
