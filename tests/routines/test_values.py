import hashlib
import math
from fractions import Fraction

import mpmath
import numpy as np
import pytest
from emulation_harness import bits, outputs

from ulpcheck.checks.options import Options
from ulpcheck.emulation.models import MODELS
from ulpcheck.numbers.formats import F16, F32, F64
from ulpcheck.routines import ROUTINES
from ulpcheck.routines.exp import powers_of_two
from ulpcheck.targets.registry import resolve

EXP_VALUES = {
    "0x1p0": "0x1.5bf0a8b145769p+1",
    "-0x1p0": "0x1.78b56362cef38p-2",
    "0x64p0": "0x1.3494a9b171bf5p+144",
    "-0x2c4.8p0": "0x0.e6cf6d08897acp-1022",
    "-0x2e4p0": "0x0.0000000000055p-1022",
    "0x1.62e42fefa39efp+9": "0x1.fffffffffff2ap+1023",
    "0x1.62e42fefa39f0p+9": "inf",
    "-0x1.74910d52d3051p+9": "0x0.0000000000001p-1022",
    "-0x1.74910d52d3052p+9": "0",
    "-0": "1",
    "inf": "inf",
    "-inf": "0",
}


def doubles(values):
    return bits(*values, dtype=np.float64)


def exact_exp(x):
    with mpmath.workprec(120):
        mantissa, exponent = mpmath.exp(x).man_exp
    return int(mantissa) * Fraction(2) ** exponent


@pytest.mark.parametrize("model", ["ieee", "aarch64", "nvidia-fast"])
def test_float64_exp(model):
    x, due = (doubles(map(float.fromhex, column)) for column in (EXP_VALUES, EXP_VALUES.values()))
    signalling = 0xFFF0000000000001
    assert outputs("exp", [*x, signalling], emulate=model).tolist() == [*due, signalling]


def test_float64_exp_flushes_where_the_device_does():
    assert outputs("exp", doubles([-708.5]), emulate="x86,ftz=on").tolist() == [0]


def test_the_table_of_powers_of_two():
    digest = hashlib.sha256(np.concatenate(powers_of_two()).astype("<f8").tobytes()).hexdigest()
    assert digest == "1636ab018c4d629c7163680be2f10f944f710c5d25914436616c8685268b5cdb"


def test_float64_exp_is_within_one_ulp_on_a_sample():
    x = np.random.default_rng(0).uniform(-745, 709, 1500).tolist()
    for given, exact in zip(outputs("exp", doubles(x)).tolist(), map(exact_exp, x), strict=True):
        assert abs(Fraction(F64.decode(given)) - exact) < F64.ulp(exact)


def test_float16_exp_misrounds_two_inputs():
    x = np.arange(1 << 16, dtype=np.uint16)
    with np.errstate(all="ignore"):
        due = np.exp(x.view(np.float16).astype(np.float64)).astype(np.float16)
    given = outputs("expf16", x).view(np.float16)
    assert np.flatnonzero((given != due) & ~(np.isnan(given) & np.isnan(due))).tolist() == [0x1F79, 0x25CF]


@pytest.mark.parametrize(("name", "format"), [("frexpf16", F16), ("frexpf", F32), ("frexp", F64)])
def test_frexp_is_exact(name, format):
    rng = np.random.default_rng(0)
    x = rng.integers(0, 1 << format.width, 4000, np.uint64) >> rng.choice(np.array([0, 0, 9, 13, 40], np.uint64), 4000)
    x = [*x.tolist(), 1, format.sign_bit, format.sign_bit + 1, format.max_bits, format.max_bits + 1, format.nan_bits]
    mantissas, exponents = outputs(name, x)
    found = zip(map(format.decode, mantissas.tolist()), exponents.view(np.int32).tolist(), strict=True)
    assert repr(list(found)) == repr([math.frexp(format.decode(each)) for each in x])


def test_only_float64_frexp_is_fooled_by_flushing():
    assert [each.view("i4")[0] for each in outputs("frexpf", [1], emulate="x86,ftz=on")] == [0x3F000000, -148]
    assert [each[0] for each in outputs("frexp", [1], emulate="x86,ftz=on")] == [1, 0]


@pytest.mark.parametrize("model", MODELS)
@pytest.mark.parametrize("name", ["ctz32", "ctz64", "ctz32_constexpr", "ctz64_constexpr"])
def test_ctz_at_every_position(name, model):
    width = ROUTINES[name].arguments[0].width
    above = np.random.default_rng(0).integers(0, 1 << 63, 20).tolist()
    cases = [((2 * high + 1 << at) % (1 << width), at) for at in range(width + 1) for high in above]
    x, due = zip(*cases, strict=True)
    assert outputs(name, x, emulate=model).tolist() == list(due)


@pytest.mark.parametrize("model", ["ieee", "nvidia-fast"])
def test_tanf_meets_its_special_cases_and_status(model):
    cases = ROUTINES["tanf"].claim.cases
    x = [case.arguments[0].bits for case in cases]
    assert {each >> 23 for each in x} >= {*range(115), *range(256, 256 + 115)}
    runner = resolve("tanf", Options(emulate=model)).open()
    for each, given, case in zip(x, outputs("tanf", x, emulate=model).tolist(), cases, strict=True):
        assert given == (each | F32.quiet_bit if math.isnan(case.expected) else F32.encode(case.expected))
        assert runner.observe((each,)).status == case.status == math.isinf(F32.decode(each))


@pytest.mark.parametrize("length", [0, 1, 17, 4097])
def test_any_length(length):
    assert outputs("tanf", [0x7A90C25A] * length).tolist() == [0xBF7E410C] * length
