"""The functions that need more than tables, and where to find each one's formula."""

from collections.abc import Sequence
from typing import Protocol

from ulpcheck.functions.output import RealOutput
from ulpcheck.screens.evaluator import Evaluator
from ulpcheck.screens.float32.bessel_asymptotic import BesselAsymptotic
from ulpcheck.screens.float32.circular import Circular, HalfTurns
from ulpcheck.screens.float32.pieces import Piece
from ulpcheck.screens.float32.quadratic import Quadratic
from ulpcheck.screens.float32.reflection import ReflectedGamma, ReflectedLogGamma


class Formula(Protocol):
    def pieces(self, binade: int) -> list[Piece] | None:
        """The pieces of a float32 binade, or None to have it tabulated as for any function."""

    def evaluators(self) -> Sequence[Evaluator]:
        """The evaluators for pieces of the kinds FORMULA, FORMULA + 1 and so on."""


_FORMULAS: dict[str, Formula] = {
    "sin": Circular(),
    "cos": Circular(cosine=True),
    "tan": Circular(tangent=True),
    "sinpi": HalfTurns(),
    "cospi": HalfTurns(cosine=True),
    "tanpi": HalfTurns(tangent=True),
    **{f"{letter}{order}": BesselAsymptotic(order, letter == "y") for letter in "jy" for order in (0, 1)},
    "tgamma": ReflectedGamma(),
    "lgamma": ReflectedLogGamma(),
}


def formula_for(function: RealOutput) -> Formula | None:
    return _FORMULAS.get(function.key) if function.in_catalogue else Quadratic()
