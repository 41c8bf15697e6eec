"""Evaluates an expression at many inputs in plain ball arithmetic: quickly, and with no care for tails."""

import operator
from collections.abc import Sequence
from functools import cached_property
from typing import Any

from flint import arb, fmpq

from ulpcheck.formulas.expression import Node
from ulpcheck.formulas.primitives import PRIMITIVES

_NOTHING = arb.nan()
_ARITHMETIC: dict[str, Any] = {"add": operator.add, "mul": operator.mul, "div": operator.truediv, "floor": arb.floor}


class _Inputs:
    """Some inputs, or those of its `parent` that take one branch."""

    def __init__(self, places: Sequence[int], parent: "_Inputs | None", columns: Sequence[Sequence[float]]) -> None:
        self._places, self._parent, self._columns = places, parent, columns
        self._known: dict[Node, list[arb]] = {}

    def __call__(self, node: Node) -> list[arb]:
        if node not in self._known:
            self._known[node] = self._inherited(node) or self._evaluate(node)
        return self._known[node]

    @cached_property
    def _rank(self) -> dict[int, int]:
        return {place: rank for rank, place in enumerate(self._places)}

    def _inherited(self, node: Node) -> list[arb] | None:
        above = self._parent
        while above and node not in above._known:
            above = above._parent
        return [above._known[node][above._rank[place]] for place in self._places] if above else None

    def _branches(self, node: Node, choices: Sequence[int]) -> list[arb]:
        """A choice is the place of an operand, or 0 where it is undecided."""
        if len(set(choices)) == 1 and choices[0]:
            return self(node.operands[choices[0]])
        found: dict[int, arb] = {}
        for choice in set(choices) - {0}:
            places = [place for place, own in zip(self._places, choices, strict=True) if own == choice]
            found |= dict(zip(places, _Inputs(places, self, self._columns)(node.operands[choice]), strict=True))
        return [found.get(place, _NOTHING) for place in self._places]

    def _evaluate(self, node: Node) -> list[arb]:
        op, count = node.op, len(self._places)
        match op:
            case "argument":
                return [arb(x) if (x := self._columns[node.detail][at]) - x == 0 else _NOTHING for at in self._places]
            case "number":
                return [arb(fmpq(*node.detail.as_integer_ratio()))] * count
            case "constant":
                return [getattr(arb, node.detail)()] * count
            case _ if count > 1 and not node.uses:
                return _Inputs([0], None, ())(node) * count
            case "prefer":
                return self._branches(node, [1 if test > 0 else 2 for test in self(node.operands[0])])
            case "where":
                down, level, up = (1 if sign in node.detail else 2 for sign in (-1, 0, 1))
                tests = self(node.operands[0])
                return self._branches(node, [up if t > 0 else down if t < 0 else level * t.is_zero() for t in tests])
            case "power":
                exponent, power = arb(fmpq(*node.detail.as_integer_ratio())), PRIMITIVES[op].value
                return [power(x, exponent) for x in self(node.operands[0])]
            case "mul" if node.operands[1].op == "number":  # So that 6 * (1/3) is exact.
                above, below = map(arb, node.operands[1].detail.as_integer_ratio())
                return [x * above / below for x in self(node.operands[0])]
            case _ if op in _ARITHMETIC:
                return list(map(_ARITHMETIC[op], *map(self, node.operands)))
            case _ if op in PRIMITIVES:
                return list(map(PRIMITIVES[op].where_defined, *map(self, node.operands)))
        return [_NOTHING] * count


def balls_of(expression: Node, columns: Sequence[Sequence[float]]) -> list[arb]:
    """`columns` has one for each argument. A ball is not finite where the value is not plainly a real number."""
    return _Inputs(range(len(columns[0]) if columns else 1), None, columns)(expression)


def ball_of(expression: Node, arguments: Sequence[float]) -> arb:
    return balls_of(expression, [[x] for x in arguments])[0]
