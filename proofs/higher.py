"""The float64 formulas for the Bessel functions at large x, and for tgamma and lgamma from their models."""

from collections.abc import Callable
from itertools import product

from flint import arb

from proofs import turns
from proofs.arithmetic import binary, opened, pair, series_at, without
from proofs.bessel import modulus_and_phase
from proofs.claims import claim, lemma, require_bound
from proofs.elementary import half_turn, half_turn_places, near_zero
from proofs.enclosures import CONTRACTS, require_encloses
from proofs.interpreter import ONE, SLOP, ZERO, Contracts, Range, Run, Traced, below, both_signs, prove, trace
from proofs.polynomials import Number, require, require_same, unknown, within
from ulpcheck.kernels.graph import Value, boolean
from ulpcheck.screens.double_double import arithmetic, elementary, enclose, higher
from ulpcheck.screens.double_double.turns import Angle
from ulpcheck.screens.evaluator import Enclosure

# The most that a model's residual and its bound may be, as shares of its value.
LOOSEST_RESIDUAL, LOOSEST_MODEL = 2.0**-15, 2.0**-45
_HALF_TURN_SINE = 2.0**-91.9
# The order, and the phase at x = 0 in eighths of a turn, as that of a sine.
_BESSEL = {"j0": (0, 1), "j1": (1, -1), "y0": (0, -1), "y1": (1, -3)}


def _formula(name: str, mirrored: bool, contracts: Contracts) -> Traced:
    """Of x, and of the model's enclosure at x or at -x."""

    def formula(x: Value, *model: Value) -> Enclosure:
        return higher._MODELLING[name].formula(x, boolean(mirrored), lambda: Enclosure(*model))

    return trace(formula, 5, contracts)


@lemma
def _asymptotic_series(order: int, which: int) -> Callable[[], list[arb]]:
    return lambda: modulus_and_phase(order, higher._ASYMPTOTIC_FROM * (1 - SLOP), 24)[which]


@claim("j0, j1, y0 and y1 from 64 up, plus the phase's error", enclose.ERROR)
def bessel() -> None:
    def plus(run: Run, angle: Angle, radians: object) -> tuple[Number, ...]:
        """Gives the phase's error in place of the steps."""
        steps, (rest, lead, _) = run.recall("phase", angle.steps)
        require_same(angle.steps, steps, "the steps are right")
        (found_rest, rest_ulps), (found_lead, lead_ulps) = opened(angle.rest), opened(radians)
        require(max(rest_ulps, lead_ulps) <= turns.ULPS and found_lead.most() < 1, "the angles are in range")
        errors = found_rest - rest, found_lead - lead, found_rest * turns.PLUS, found_lead * turns.PLUS
        return sum(each * within(1) for each in errors) + within(2.0**-1000), ZERO, ZERO

    def sine(run: Run, angle: Angle) -> tuple[Number, Number]:
        return pair((run.recall("phase", ZERO)[1][2] + angle.steps).blurred(turns.SINE, termwise=True))

    def case(run: Run, inverse: Number, name: str, sign: int, spare: int, rests: Range, sines: Range) -> None:
        run.termwise, (order, eighths) = True, _BESSEL[name]
        mantissa, half, rest, value = unknown(1, below(2)), unknown(512, kind="whole"), unknown(*rests), unknown(*sines)
        x, steps = ONE / inverse, unknown(2**12, kind="whole")
        run.know("split", x, (x / mantissa, half * 2 + spare))
        run.know("radians", x, (steps, rest))
        if far := inverse.most() < 2.0**-200:  # The modulus and the lead are within 2^-200 of those at 2^200.
            inverse = Number.of(2.0**-200)
        square, lead = (series_at(run, _asymptotic_series(order, which), inverse * inverse) for which in (0, 1))
        run.know("phase", steps + 64 * eighths, (rest, lead * inverse + within(2.0**-200 * far), value))
        height = run.root(square * (2 / arb.pi()) / mantissa / 2**spare).blurred(2.0**-200)
        require_encloses(run(traced, x * sign, 0, 0, 0, 0), height * value * sign**order, -half)

    for name in _BESSEL:
        traced = _formula(name, False, CONTRACTS | {(Angle, "plus"): plus, (Angle, "sine"): sine})
        ranges = (arb(2) ** -1024, below(2.0**-200)), (2.0**-200, 1 / arb(higher._ASYMPTOTIC_FROM))
        signs = (1, -1) if name[0] == "j" else (1,)
        for sign, spare, rests, sines in product(signs, (0, 1), both_signs(0, turns.REST), both_signs(0, 1)):
            prove(case, *ranges, name=name, sign=sign, spare=spare, rests=rests, sines=sines)


@claim("half_turns(x).sine(), where x is not whole", _HALF_TURN_SINE)
def sine_of_half_turns() -> None:
    traced = trace(lambda x: elementary.half_turns(x).sine(), 1, CONTRACTS)

    def case(run: Run, offset: Number, sign: int, **place: Range) -> None:
        x, exact = half_turn(run, offset, "sinpi", **place)
        require_bound(opened(run(traced, x * sign))[0], exact, abs(exact) * _HALF_TURN_SINE)

    for (offsets, place), sign in product(half_turn_places(with_wholes=False), (1, -1)):
        prove(case, *offsets, sign=sign, **place)


def _sine_of_half_turns(run: Run, angle: Angle) -> tuple[Number, Number]:
    x, value = run.recall("sinpi", angle.steps)
    require_same(angle.steps, x, "the sine is that of pi |x|")
    return pair(value.blurred(_HALF_TURN_SINE))


_OFF_POLES = CONTRACTS | {
    (elementary, "half_turns"): lambda run, x: (abs(x), ZERO, ZERO),
    (Angle, "sine"): _sine_of_half_turns,
    (arithmetic, "is_whole"): lambda run, x: [False],
}


def _model(total: Number) -> tuple[Number, Number, Number, Number]:
    """An anchor and a residual with this sum, a bound, and any value that they enclose."""
    residual, bound = total * unknown(LOOSEST_RESIDUAL), abs(total) * unknown(0, LOOSEST_MODEL)
    return total - residual, residual, bound, total + bound * within(1)


@claim("tgamma by reflection, plus its model's bound", enclose.ERROR)
def gamma() -> None:
    traced = _formula("tgamma", True, _OFF_POLES)

    def case(run: Run, sine: Number) -> None:
        run.termwise, x, total, shift = (
            True,
            -unknown(0.5, 2.0**52),
            unknown(2.0**-200, 2.0**200),
            unknown(5000, kind="whole"),
        )
        anchor, residual, bound, opposite = _model(total)
        run.know("sinpi", -x, sine)
        run.know("inverse", total, ONE / total)
        # gamma(x) gamma(-x) = pi / (x sin(pi |x|)), and 1 / (1 + e) is within 1.0001 e of 1.
        exact = (1 + (opposite - total) / total * 1.0001) * arb.pi() / (x * sine * total)
        run.know("inverse", anchor, (ONE / total).blurred(LOOSEST_RESIDUAL * 1.001))
        require_encloses(run(traced, x, anchor, residual, bound, shift), exact, -shift)

    prove(case, *both_signs(2.0**-53, 1))


@claim("tgamma under 2^-36, by its series")
def gamma_at_zero() -> None:
    def formula(x: Value) -> Enclosure:
        return higher._MODELLING["tgamma"].formula(x, boolean(False), lambda: enclose.exactly(0.0))

    near_zero(trace(formula, 1, without(CONTRACTS, "__truediv__")), lambda x: (1 + x).gamma(), pole=True)


@claim("lgamma by reflection, as a share of 1 and its terms, plus its model's bound", 2.0**-91)
def log_gamma() -> None:
    traced = _formula("lgamma", True, _OFF_POLES)

    def case(run: Run, total: Number, sines: Range, firsts: Range) -> None:
        run.termwise, x, shift = True, -unknown(0.5, 2.0**52), unknown(200, kind="whole")
        sine = run.know("sinpi", -x, unknown(*sines))
        first = run.know("log", ONE * arb.pi() / abs(sine * x), unknown(*firsts))
        anchor, residual, bound, _ = _model(total)
        exact = first - (total + bound * unknown(1)) * binary(run, shift)
        require_encloses(run(traced, x, anchor, residual, bound, shift), exact)

    for sines, firsts in product(both_signs(2.0**-53, 1), both_signs(0, 40)):
        prove(case, *both_signs(2.0**-600, 2.0**200), sines=sines, firsts=firsts)
