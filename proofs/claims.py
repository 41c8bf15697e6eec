"""Lemmas, and the claims that the program reports."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, wraps
from typing import Any, TypeVar

from flint import ctx

from proofs.polynomials import Number, is_within, require

Result = TypeVar("Result")
_lemmas: list[Any] = []
_shares: list[float] = []  # For each claim under way, the most that it has needed of its stated bound.


def lemma(function: Callable[..., Result]) -> Callable[..., Result]:
    """Runs at high precision, and once for any arguments."""

    @cache
    @wraps(function)
    def precise(*arguments: Any) -> Result:
        with ctx.workprec(320):
            return function(*arguments)

    _lemmas.append(precise)
    return precise


def forget() -> None:
    """For use after the shipped code is changed."""
    for each in _lemmas:
        each.cache_clear()


@dataclass(frozen=True)
class Claim:
    subject: str
    stated: float | None  # The leading constant of the bound. None if the claim is of something exact.
    proof: Callable[[], None]

    def check(self) -> float:
        """The share of the stated bound that the proof needs. Raises Unproved."""
        _shares.append(2.0**-16)
        try:
            with ctx.workprec(320):
                self.proof()
        finally:
            needed = _shares.pop()
        return needed


def claim(subject: str, stated: float | None = None) -> Callable[[Callable[[], None]], Claim]:
    return lambda proof: Claim(subject, stated, proof)


def require_bound(number: Number, ideal: Number, allowed: Number) -> None:
    """`require_close`, for the bound that a claim states."""
    error, too_little, enough = number - ideal, _shares[-1], 1.0
    if is_within(error, allowed * too_little):
        return
    require(is_within(error, allowed), "the error is within its bound")
    for _ in range(10):
        middle = math.sqrt(too_little * enough)
        too_little, enough = (too_little, middle) if is_within(error, allowed * middle) else (middle, enough)
    _shares[-1] = enough
