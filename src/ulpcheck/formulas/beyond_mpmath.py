"""Functions that mpmath lacks, for the catalogue's definitions. The tracer knows each as it knows mpmath's own."""

import math
from collections.abc import Callable
from typing import Any

import mpmath

_ASYMPTOTIC_FROM = 1 << 10
_SQUARE_FITS_A_FLOAT = 1 << 500


def by_sign(test: Any, negative: Callable[[], Any], zero: Callable[[], Any], positive: Callable[[], Any]) -> Any:
    """An `if` that is traced as one step, so that what follows it is not repeated for each branch."""
    return negative() if test < 0 else positive() if test > 0 else zero()


def erfcx(x: Any) -> Any:
    """e^(x^2) erfc(x)."""
    if x > _ASYMPTOTIC_FROM:
        return mpmath.hyperu(0.5, 0.5, x * x) / mpmath.sqrt(mpmath.pi)
    return mpmath.exp(mpmath.fmul(x, x, exact=True)) * mpmath.erfc(x)


def erfc(x: Any) -> Any:
    """mpmath's own makes a float of x^2, and without gmpy2 raises OverflowError where that is too large for one."""
    if x > _SQUARE_FITS_A_FLOAT and mpmath.isfinite(x):
        return mpmath.exp(mpmath.fmul(x, mpmath.fneg(x, exact=True), exact=True)) * erfcx(x)
    return mpmath.erfc(x)


def erfcinv(x: Any) -> Any:
    """In the tails, Newton's method on -log(erfc(y)), which is convex. Each step doubles the good bits."""
    if 0.5 <= x <= 1.5:
        return mpmath.erfinv(1 - x)
    if x > 1:
        return -erfcinv(2 - x)
    y, precisions = mpmath.sqrt(-mpmath.ln(x)), [mpmath.mp.prec + 20]
    while precisions[-1] > 60:
        precisions.append(precisions[-1] // 2 + 10)
    for precision in (*[60] * 6, *reversed(precisions)):
        with mpmath.workprec(precision + 2 * math.ceil(math.log2(y + 1))):
            tail = mpmath.erfc(y)
            y += mpmath.ln(tail / x) * tail * mpmath.exp(y * y) * mpmath.sqrt(mpmath.pi) / 2
    return +y


def cotangent_coefficients(order: int) -> list[int]:
    """Each derivative is a polynomial in the cotangent c, since c' = -(1 + c^2)."""
    coefficients = [0, 1]
    for _ in range(order):
        slope = [-power * each for power, each in enumerate(coefficients)][1:]
        coefficients = [low + high for low, high in zip([*slope, 0, 0], [0, 0, *slope], strict=True)]
    return coefficients


def cotangent_derivative(order: int, cotangent: Any) -> Any:
    return sum((each * cotangent**power for power, each in enumerate(cotangent_coefficients(order)) if each))


def polygamma(order: int, x: Any) -> Any:
    """mpmath's own takes a step for each whole number between a negative x and 0. This reflects: DLMF 5.15.6."""
    if x > -1:
        return mpmath.psi(order, x)
    with mpmath.extraprec(64):
        pole = mpmath.pi ** (order + 1) * cotangent_derivative(order, mpmath.cospi(x) / mpmath.sinpi(x))
        return (-1) ** order * mpmath.psi(order, mpmath.fsub(1, x, exact=True)) - pole
