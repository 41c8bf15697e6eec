"""The modulus and phase of the Bessel functions at large x, and the float32 formula built on them."""

from itertools import product

from flint import arb, arb_poly

from proofs.circular import CONTRACTS, REACH, estimate_of, reduced, require_estimate, sine
from proofs.claims import claim, lemma
from proofs.interpreter import HALF, ONE, Run, both_signs, prove
from proofs.polynomials import Number, horner, require, unknown, within
from ulpcheck.screens.float32 import bessel_asymptotic


@lemma
def modulus_and_phase(order: int, least: float, terms: int) -> tuple[list[arb], list[arb]]:
    """For x >= least, in powers of 1 / x^2: pi x M^2 / 2, and x times the phase less x - (2 order + 1) pi / 4.

    J = M cos(phase) and Y = M sin(phase). The last coefficient of each series is a ball that covers its remainder.
    """
    hankel, anywhere = [arb(1)], arb(0).union(1 / arb(least) ** 2)
    for k in range(1, 2 * terms + 2):
        hankel.append(hankel[-1] * (4 * order**2 - (2 * k - 1) ** 2) / (8 * k))
    # Cited: each of Hankel's two series errs by less than its first term left out (DLMF 10.17(iii)).
    even, odd = (
        arb_poly([*((-1) ** k * hankel[2 * k + start] for k in range(terms)), within(hankel[2 * terms + start])])
        for start in (0, 1)
    )
    square = even * even + arb_poly([0, 1]) * odd * odd
    # By the Wronskian, the phase's derivative is 1 / square.
    slope = [arb(1)]
    for k in range(1, terms):
        slope.append(-sum(square[j] * slope[k - j] for j in range(1, k + 1)))
    left = arb_poly((square * arb_poly(slope)).coeffs()[terms:])(anywhere) / square(anywhere)
    lead = [each / (1 - 2 * k) for k, each in enumerate([*slope, within(left)])][1:]
    return [*square.coeffs()[:terms], arb_poly(square.coeffs()[terms:])(anywhere)], lead


@claim("j0, j1, y0 and y1 from 32 up, plus a share of the lag", bessel_asymptotic._RELATIVE_ERROR)
def asymptotic() -> None:
    def case(run: Run, phase: Number, name: str, quadrant: int, sign: int) -> None:
        run.termwise, inverse = True, unknown(2.0**-128, 1 / 32)
        square, lead = (horner(inverse * inverse, each) for each in modulus_and_phase(int(name[1]), 32, 14))
        modulus, lag = run.root(inverse * square * (2 / arb.pi())), inverse * lead / arb.pi()
        require(HALF + lag.most() < reach, "every phase is covered")
        reduced(run, name, ONE / inverse, quadrant, phase - lag)
        exact = modulus * sine(run, phase) * (-1) ** quadrant * (sign if name == "j1" else 1)
        require_estimate(run(traced[name], sign * ONE / inverse), exact, abs(exact))

    reach, traced = REACH - 2.0**-20, {name: estimate_of(name, CONTRACTS) for name in ("j0", "j1", "y0", "y1")}
    for name, quadrant, sign in product(traced, range(4), (1, -1)):
        prove(case, *both_signs(0, reach), name=name, quadrant=quadrant, sign=sign)
