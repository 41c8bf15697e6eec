"""Whole sweeps against figures that were measured independently, from the upstream sources and from glibc."""

import platform

import pytest

import ulpcheck
from ulpcheck.kernels.cpu.native import has_feature

pytestmark = pytest.mark.slow


@pytest.mark.parametrize(
    "target, options, max_ulp, worst, misrounded",
    [
        ("tanf", {}, 0.8092843, "0x7a90c25a", 51_919_934),
        ("expf", {"emulate": "nvidia-fast"}, 0.9345359, "0xc0a64e68", 17_937_830),
        ("expf", {"subnormals": "strict", "max_ulp": 1}, 8388581.9868881, "0xc2aeac50", 20_118_853),
        ("expf16", {}, 0.5000281, "0x25cf", 2),
    ],
)
def test_built_in_routines(target, options, max_ulp, worst, misrounded):
    result = ulpcheck.check(target, exhaustive=True, **options)
    assert result.max_ulp == pytest.approx(max_ulp, abs=1e-7)
    assert (result.worst[0].input, result.misrounded, result.coverage.exhaustive) == (worst, misrounded, True)
    assert result.passed == ("subnormals" not in options)
    assert result.passed or result.finding("over-limit").count == 2_089_600


def test_the_encoder_misrounds_eight_ranges():
    finding = ulpcheck.check("encode_ue4m3", exhaustive=True).finding("over-limit")
    assert (finding.count, len(finding.intervals), len(finding.examples), finding.coarsened) == (
        11_534_331,
        8,
        8,
        False,
    )
    assert finding.intervals[::7] == [["0x3a800001", "0x3af7ffff"], ["0x3c680001", "0x3c6fffff"]]


def test_glibc_logf():
    result = ulpcheck.check("libm:logf", exhaustive=True)
    assert result.passed
    if platform.libc_ver() == ("glibc", "2.36") and has_feature("fma"):
        assert (round(result.max_ulp, 7), result.worst[0].input, result.misrounded) == (
            0.8176639,
            "0x3f830083",
            416_908,
        )
    else:
        assert result.max_ulp < 1
