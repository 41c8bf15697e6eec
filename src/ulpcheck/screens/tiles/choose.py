"""What a tile can be scored against, for each kind of piece."""

import numpy as np
from numpy.typing import NDArray

from ulpcheck.screens.evaluator import Evaluator
from ulpcheck.screens.float32 import evaluators
from ulpcheck.screens.float32.circular import Circular
from ulpcheck.screens.float32.pieces import side_only_row
from ulpcheck.screens.tiles.cubic import CubicModel, of_anchor, of_polynomial
from ulpcheck.screens.tiles.model import TileModel
from ulpcheck.screens.tiles.rotation import SineRotation, TangentRotation

Rows = NDArray[np.float64]
# Shares of a polynomial's constant term: what its slope may be, and its higher terms, for the piece to count as flat.
_LEVEL, _STRAIGHT = 2.0**-22, 2.0**-46


def tile_model(evaluator: Evaluator) -> TileModel | None:
    match evaluator:
        case evaluators.Polynomial():
            return CubicModel(of_polynomial)
        case evaluators.Anchored():
            return CubicModel(of_anchor)
        case Circular():
            return TangentRotation() if evaluator.tangent else SineRotation(evaluator.cosine)
    return None


def _flattened_polynomial(rows: Rows) -> tuple[NDArray[np.int64], Rows]:
    """The function is within `band` of a straight line. So is what a lane computes, whose bound then holds the band."""
    constant, slope, *higher = abs(rows[:, evaluators.COEFFICIENTS : evaluators.SPARE]).T
    band, coarse = rows[:, evaluators.BOUND] + np.sum(higher, axis=0), rows.copy()
    coarse[:, evaluators.BOUND] = 2.01 * band
    return np.where((slope < _LEVEL * constant) & (band < _STRAIGHT * constant), 0, -1), coarse


def flattened(evaluator: Evaluator, rows: Rows) -> tuple[NDArray[np.int64], Rows]:
    """For each piece: 0 if it is all but a constant, 1 if all but x times a power of two, and otherwise -1.

    Also gives rows that say no more of such a piece's residual than holds throughout it.
    """
    if isinstance(evaluator, evaluators.Overflowing):
        constant, varying = rows[:, evaluators.COEFFICIENTS], rows[:, evaluators.COEFFICIENTS + 1 : evaluators.SPARE]
        coarse = rows.copy()  # Short of the error's cap, they decide only results that overflow.
        coarse[(constant < evaluators.SATURATED_EXPONENT) | varying.any(axis=1), evaluators.BOUND] = np.inf
        return np.zeros(len(rows), np.int64), coarse
    if isinstance(evaluator, evaluators.Polynomial) and not evaluator.is_exact:
        return _flattened_polynomial(rows)
    if not isinstance(evaluator, evaluators.Anchored):
        return np.full(len(rows), -1), rows
    coarse = rows.copy()
    coarse[:, : evaluators.SPARE] = 0
    for column, value in side_only_row(0).items():
        coarse[:, column] = value
    coarse[:, evaluators.COEFFICIENTS] += np.frexp(rows[:, evaluators.LARGEST])[1] - 1
    slope = rows[:, evaluators.NUMERATOR]
    return np.where((np.frexp(slope)[0] % 0.5 == 0) & (rows[:, evaluators.DENOMINATOR] == 1), slope != 0, -1), coarse
