"""A fault of known size must come back at exactly that size."""

import mpmath
import numpy as np
import pytest
from planted import figures, planted, run, via_float64

import ulpcheck
from ulpcheck.emulation import Claim, SpecialCase
from ulpcheck.kernels import recipe
from ulpcheck.numbers.formats import F32
from ulpcheck.routines import ROUTINES
from ulpcheck.screens.float32 import circular
from ulpcheck.support.errors import InternalError

ONE = 0x3F800000


def true_error(function, bits, result):
    with mpmath.workprec(400):
        exact = function(mpmath.mpf(F32.decode(bits)))
        return float(abs(F32.decode(result) - exact) / mpmath.ldexp(1, mpmath.frexp(exact)[1] - 24))


def with_faults(compute, faults):
    def faulty(bits):
        results = compute(bits).copy()
        for input, steps in faults.items():
            results[bits == input] += np.uint32(steps % 2**32)
        return results

    return faulty


def float32_sqrt(bits):
    with np.errstate(invalid="ignore"):
        return np.sqrt(bits.view(np.float32)).view(np.uint32)


@pytest.mark.slow
def test_one_input_in_2_to_the_32_off_by_one_step():
    bits = 0x5A3C7E19
    result = run(planted("sqrt", with_faults(float32_sqrt, {bits: 1})), exhaustive=True, spec="correctly-rounded")
    output = int(float32_sqrt(np.array([bits], np.uint32))[0]) + 1
    assert (result.verdict, result.coverage.inputs, result.misrounded) == ("fail", 2**32, 1)
    assert result.finding("over-limit").intervals == [["0x5a3c7e19", "0x5a3c7e19"]]
    assert result.max_ulp == pytest.approx(true_error(mpmath.sqrt, bits, output), abs=1e-12)


def test_neighbouring_faults_are_all_listed_worst_first():
    faults = {ONE + 1000: 3, ONE + 1001: -7, ONE + 1002: 5, ONE + 900_000: 40}
    result = run(planted("sqrt", with_faults(float32_sqrt, faults)), range=(1, 1.25), max_ulp=4)
    assert [int(case.input, 16) for case in result.worst[:4]] == sorted(faults, key=lambda bits: -abs(faults[bits]))
    for case in result.worst:
        assert case.ulp == pytest.approx(true_error(mpmath.sqrt, int(case.input, 16), int(case.output, 16)), abs=1e-12)
    assert result.misrounded == 4
    assert result.finding("over-limit").intervals == [["0x3f8003e9", "0x3f8003ea"], ["0x3f8dbba0", "0x3f8dbba0"]]


def constant(bits):
    return lambda x: np.full_like(x, bits)


def stepped(steps):
    return lambda x: x + np.uint32(steps % 2**32)


TINY, TAIL = (2.0**-70 * 1.25, 2.0**-70 * 1.5), (1e30, 1.1e30)
NEAR_TIES = [
    # The function, what is returned, where, the whole number that the error is beside, and on which side of it.
    ("cos", constant(ONE - 1), TINY, 1, -1),
    ("cos", constant(ONE - 2), TINY, 2, -1),
    ("cos", constant(ONE + 1), TINY, 2, 1),
    ("exp", constant(ONE + 1), TINY, 1, -1),
    ("exp", constant(ONE - 2), TINY, 1, 1),
    ("exp", constant(1), (-1.1e30, -1e30), 1, -1),
    ("sin", stepped(1), TINY, 1, 1),
    ("sin", stepped(-1), TINY, 1, -1),
    ("tan", stepped(2), TINY, 2, -1),
    ("tan", stepped(-2), TINY, 2, 1),
    ("gelu", stepped(-(1 << 23) - 1), TINY, 1, 1),
    ("tanh", constant(ONE - 1), TAIL, 1, -1),
    ("erf", constant(ONE + 1), TAIL, 2, 1),
    ("sigmoid", constant(ONE - 2), TAIL, 2, -1),
]


@pytest.mark.thorough
@pytest.mark.parametrize("limit", [1, 2])
@pytest.mark.parametrize("function, compute, interval, whole, side", NEAR_TIES)
def test_near_ties_fall_on_the_right_side_of_a_limit(function, compute, interval, whole, side, limit):
    result = run(planted(function, compute), range=interval, exhaustive=True, max_ulp=limit, jobs=1)
    count, over = result.coverage.inputs, (whole, side) > (limit, 0)
    assert result.verdict == ("fail" if over else "pass")
    assert (result.finding("over-limit").count if over else 0) == count * over
    assert 0 < (result.max_ulp - whole) * side < 1e-13
    assert sum(each.count for each in result.histogram if each.upto and each.upto <= whole) == count * (side < 0)
    assert (result.misrounded, result.oracle.judged) == (count, 0)


@pytest.mark.thorough
@pytest.mark.parametrize("rounding, misrounded", [("nearest", False), ("up", False), ("down", True), ("zero", True)])
def test_directed_rounding_of_a_tiny_sine(rounding, misrounded):
    result = run(planted("sin", stepped(0)), range=TINY, exhaustive=True, rounding=rounding, jobs=1)
    assert (result.misrounded, result.oracle.judged) == (result.coverage.inputs * misrounded, 0)


def test_the_maximum_is_kept_when_a_smaller_error_ranks_first():
    target = planted("sqrt", with_faults(float32_sqrt, {ONE + 10: 2, ONE + 90_000: 9}))
    result = run(target, range=(1, 1.125), max_ulp=20, limits=[{"range": (1, 1.001), "max-ulp": 1}])
    assert (result.verdict, result.worst[0].input, result.largest.input) == ("fail", "0x3f80000a", "0x3f815f90")
    assert result.max_ulp == result.largest.ulp == pytest.approx(9, abs=0.5)


@pytest.mark.thorough
@pytest.mark.parametrize(
    "function, input, output, kind, fails",
    [
        ("exp", 0x42A00000, 0x7F800000, "early-overflow", False),
        ("exp", 0x42A00000, 0x7FC00000, "wrong-class", True),
        ("exp", 0x7FA12345, 0x3F800000, "wrong-class", True),
        ("exp", 0xC3480000, 0x80000000, "zero-sign", False),
        ("ceil", 0xBE99999A, 0x00000000, "zero-sign", True),
        ("tanh", 0x41A00000, ONE + 1, "out-of-range", False),
        ("tanh", 0x41A00000, ONE - 1, "non-monotonic", False),
    ],
)
def test_each_kind_of_finding(function, input, output, kind, fails):
    def compute(bits):
        return np.where(bits == input, np.uint32(output), via_float64(getattr(np, function))(bits))

    options = {"samples": 2000, "include": [hex(input)], "jobs": 1}
    result = run(planted(function, compute), **options)
    finding = result.finding(kind)
    assert (finding.count, finding.input, finding.fails) == (1, F32.hex(input), fails)
    assert finding.examples[0].output == F32.hex(output)
    assert result.verdict == ("fail" if fails else "pass")
    assert sum(vars(result.classes).values()) == result.coverage.inputs
    assert run(planted(function, compute), require=kind, **options).verdict == "fail"


def test_a_break_in_order_at_the_first_input_of_a_batch_is_seen():
    result = run(planted("sqrt", with_faults(float32_sqrt, {ONE + (1 << 20): -4})), range=(1, 1.25), exhaustive=True)
    assert result.finding("non-monotonic").intervals == [["0x3f900000", "0x3f900000"]]


def test_garbage_gives_a_bounded_result_that_does_not_depend_on_the_jobs():
    target = planted("tan", lambda bits: bits * np.uint32(2654435761))
    one, three = (run(target, range=(1, 2), exhaustive=True, max_ulp=1, jobs=jobs) for jobs in (1, 3))
    assert figures(one) == figures(three)
    assert one.finding("over-limit").coarsened
    assert len(one.to_json()) < 200_000
    assert one.classes.wrong_class + one.misrounded + one.classes.correct == 2**23 + 1


def test_the_audit_stops_a_run_whose_screen_is_wrong(monkeypatch):
    monkeypatch.setattr(circular, "RELATIVE_ERROR", 2.0**-60)
    monkeypatch.setattr(recipe, "description", lambda _: None)  # The source no longer says what a kernel does.
    with pytest.raises(InternalError, match="outside its bound at input 0x"):
        ulpcheck.check("tanf", range=(100, 101), samples=1000, jobs=1)


def test_inputs_that_a_specification_says_nothing_of_do_not_pass():
    result = run(planted("sin", constant(0)), range=(100, 101), spec="vulkan", samples=100)
    assert result.verdict == "incomplete"


@pytest.mark.parametrize("wrong", [1, 0x00800000, 0xB8FFFFFF])
def test_one_wrong_case_among_the_many_of_a_name_is_shown(wrong):
    claim = ROUTINES["tanf"].claim
    result = run(planted("tan", with_faults(via_float64(np.tan), {wrong: 1}), claim=claim), samples=1000)
    failed = [(each.name, each.input) for each in result.special_cases if not each.ok]
    assert failed == [("tan(x) is x for |x| < 2^-12", F32.hex(wrong))]


def test_infinity_in_a_later_case_of_a_name_does_not_pass_for_saturation():
    def saturating(bits):
        results = via_float64(np.exp)(bits)
        return results - ((results == 0x7F800000) & (bits != F32.encode(200)))

    claim = Claim(cases=tuple(SpecialCase("large", (x,), np.inf) for x in (100.0, 200.0)))
    result = run(planted("exp", saturating, claim=claim), samples=1000, overflow="saturate", range=[1, 300])
    assert [each.input for each in result.special_cases if not each.ok] == [F32.hex(F32.encode(200))]
