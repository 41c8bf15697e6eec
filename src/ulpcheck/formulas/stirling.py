"""Stirling's series for the polygamma function, or with order -1 for log gamma: DLMF 5.11.1, 5.11.2 and 5.15.9."""

from collections.abc import Callable
from fractions import Fraction
from functools import cache
from math import factorial
from typing import TypeVar

from flint import fmpq

from ulpcheck.formulas.expansion import Expansion
from ulpcheck.formulas.expression import Node

Real = TypeVar("Real", Expansion, Node)


@cache
def coefficients(order: int, count: int) -> list[fmpq]:
    """Of the tail, in which term n is over x^(order + 2 + 2n)."""
    return [fmpq.bernoulli(k) * factorial(k + order - 1) / factorial(k) for k in range(2, 2 * count + 1, 2)]


def with_tail(x: Real, order: int, tail: Real, log: Callable[[Real], Real], pi: Real) -> Real:
    if order < 0:
        return (x - Fraction(1, 2)) * log(x) - x + log(pi * 2) * Fraction(1, 2) + tail
    head = x**-order * factorial(order - 1) if order else -log(x)
    return (head + x ** -(order + 1) * Fraction(factorial(order), 2) + tail) * (1 if order % 2 else -1)
