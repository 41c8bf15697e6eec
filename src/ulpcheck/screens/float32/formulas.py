"""The functions that need more than tables, and where to find each one's formula."""

from collections.abc import Sequence
from typing import Protocol, cast

from ulpcheck.formulas.expression import Node
from ulpcheck.functions import OPERATORS
from ulpcheck.functions.output import RealOutput
from ulpcheck.screens.evaluator import Evaluator
from ulpcheck.screens.float32.bessel_asymptotic import BesselAsymptotic
from ulpcheck.screens.float32.circular import Circular, HalfTurns
from ulpcheck.screens.float32.pieces import Piece
from ulpcheck.screens.float32.quadratic import Quadratic
from ulpcheck.screens.float32.reflection import HIGHEST_ORDER, ReflectedGamma, ReflectedLogGamma, ReflectedPolygamma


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


def _polygamma_order(expression: Node) -> int | None:
    """An operator is known by its expression alone, as a reference is, and its tables are cached under that."""
    order = next((int(node.operands[1].detail) for node in expression.walk() if node.op == "polygamma"), None)
    if order is None or order > HIGHEST_ORDER:
        return None
    (own,) = OPERATORS["polygamma"].function({"n": order}).outputs
    return order if expression.digest == cast(RealOutput, own).expression.digest else None


def formula_for(function: RealOutput) -> Formula | None:
    if function.in_catalogue:
        return _FORMULAS.get(function.key)
    return Quadratic() if (order := _polygamma_order(function.expression)) is None else ReflectedPolygamma(order)
