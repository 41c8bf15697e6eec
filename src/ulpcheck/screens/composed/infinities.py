"""What is due in lanes where one argument is infinite, if signs alone settle it."""

import math
from collections.abc import Iterator, Sequence
from functools import cache, reduce
from itertools import product
from operator import and_
from typing import NamedTuple

from ulpcheck.formulas.balls import ball_of
from ulpcheck.formulas.expression import Node
from ulpcheck.formulas.limits import at_infinity
from ulpcheck.functions.output import RealOutput
from ulpcheck.judge.by_mpmath import approximate
from ulpcheck.kernels.graph import Value
from ulpcheck.screens.composed.composition import Composition

_MOST_ARGUMENTS, _PRECISION = 3, 256


class InfiniteCase(NamedTuple):
    example: tuple[float, ...]  # One argument is infinite, and the others give their signs.
    parts: dict[Node, int]  # The signs of the largest parts of the expression that do not use that argument.
    due: float

    def holds(self, composition: Composition, arguments: Sequence[Value]) -> Value:
        tests = [
            x == like if math.isinf(like) else (x * like > 0) & (abs(x) < math.inf)
            for x, like in zip(arguments, self.example, strict=True)
        ]
        balls = ((composition.ball(part), sign) for part, sign in self.parts.items())
        return reduce(
            and_, [*tests, *((ball.anchor * sign > 0) & ~ball.unknown & ~ball.nonreal for ball, sign in balls)]
        )


def _signs_of_parts(expression: Node, example: Sequence[float], place: int) -> Iterator[tuple[Node, int]]:
    for part in (each for node in expression.walk() if place in node.uses for each in node.operands):
        if part.uses and place not in part.uses and (ball := ball_of(part, example)) != 0:
            yield part, 1 if ball > 0 else -1


@cache
def infinite_cases(function: RealOutput, expression: Node) -> list[InfiniteCase]:
    """`expression` is the function's, as lanes follow it. mpmath confirms each case on its example."""
    if not 1 < function.arity <= _MOST_ARGUMENTS:
        return []
    found = []
    for signs, place in product(product((-1, 1), repeat=function.arity), range(function.arity)):
        example = tuple(sign * (math.inf if at == place else 1.375) for at, sign in enumerate(signs))
        parts = dict(_signs_of_parts(expression, example, place))
        # Fewer parts let it hold more widely, and keep what they have in common with the arguments.
        for known in ({}, parts):
            due = at_infinity(expression, signs, place, known)
            if due is not None and approximate(function, example, _PRECISION) == due:
                found.append(InfiniteCase(example, known, due))
                break
    return found
