"""The contract between a model of a function over one tile, and the kernels that score against it."""

from collections.abc import Callable, Hashable
from typing import ClassVar, NamedTuple, Protocol

from ulpcheck.kernels.graph import Value
from ulpcheck.kernels.program import Program

TILE_BITS = 9
TILE = 1 << TILE_BITS
FOOT, TOP = 2.0**23, 2.0**24  # Of a binade, in its ULPs.
ROUNDING = 2.0**-21  # An `Error` is good to its margin plus this part of itself.

Named = dict[str, Value]
Read = Callable[[str], Value]


class Error(NamedTuple):
    """The signed error in one measure, but for the tile's `Scale`."""

    nominal: Value
    margin: Value


class Deviation(NamedTuple):
    """A result against the exact value y, which is normal and no power of two. All are f32.

    It says nothing where `clearance` is not above 0, where the margin is over half an ULP, or where it is not finite.
    """

    errors: dict[str, Error]  # By measure. That in ULPs stands for any that is left out.
    sign: Value  # Of y: 1 or -1.
    room_below: Value  # At most the ULPs from |y| down to the foot of its binade,
    room_above: Value  # and up to the next binade.
    clearance: Value | None = None
    is_tilted: Value | None = None  # Uniform. Where it fails, the nominal relative error is that in ULPs.


class Scale(NamedTuple):
    """What an `Error` is to be multiplied by, throughout a tile. Both are f64."""

    size: Value
    spread: Value  # A further relative uncertainty.


class TileModel(Hashable, Protocol):
    """Each method is part of a lane program. The first two read the row of the piece that holds the tile."""

    largest_error: ClassVar[float]  # In ULPs. A `Deviation` beyond it says nothing.

    def tabulate(self, program: Program, foot: Value, place: Value) -> Named:
        """What lane number `place` of every tile needs, in the binade whose first pattern is `foot`. Both are u32."""

    def expand(self, program: Program, first: Value) -> tuple[Named, Value]:
        """The constants of the tile that begins at this pattern, and whether they can be used."""

    def scales(self, constant: Read) -> dict[str, Scale]:
        """For the measures abs and rel."""

    def deviation(self, constant: Read, entry: Read, returned: Value) -> Deviation:
        """`constant` reads what `expand` gave for the tile, and `entry` what `tabulate` gave for the lane."""
