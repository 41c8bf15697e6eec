"""A target, a reference and a file of routines are loaded alike, and only when there is one."""

import subprocess
import sys

import pytest

import ulpcheck

SMALL = {"range": (1, 1.0001), "exhaustive": True, "max_ulp": 1, "jobs": 1}
KINDS = {
    "target": "import numpy\n{}\ndef f(x):\n    {}\n    return numpy.sqrt(x)\n",
    "reference": "import mpmath\n{}\ndef f(x):\n    {}\n    return mpmath.sqrt(x)\n",
    "routine": "from ulpcheck.emulation import routine\n{}\n@routine('sqrt')\ndef f(dev, x):\n    {}\n    return x\n",
}


def check(kind, path, at_load="", at_call="", encoding="utf-8"):
    path.write_text(KINDS[kind].format(at_load, at_call), encoding)
    if kind == "reference":
        return ulpcheck.check("libm:sqrtf", reference=f"{path}:f", **SMALL)
    return ulpcheck.check(f"{path}:f", function="sqrt", **SMALL)


@pytest.mark.parametrize("when", ["at_load", "at_call"])
@pytest.mark.parametrize("kind", KINDS)
def test_an_error_is_placed_at_the_users_last_line_and_not_in_a_library(tmp_path, kind, when):
    (tmp_path / "helper.py").write_text("import fractions\ndef fail():\n    fractions.Fraction(None)\n")
    with pytest.raises(ulpcheck.UlpcheckError, match=r"helper\.py, line 3"):
        check(kind, tmp_path / "mine.py", **{when: "import helper; helper.fail()"})


@pytest.mark.parametrize("kind", KINDS)
def test_a_file_may_be_in_utf16_and_have_the_name_of_a_standard_module(tmp_path, kind):
    result = check(kind, tmp_path / "math.py", "import math; assert math.pi and ord('é') == 0xE9", encoding="utf-16")
    assert result.coverage.exhaustive


def test_a_reference_is_not_decoded_a_second_time_by_its_coding_line(tmp_path):
    (tmp_path / "mine.py").write_bytes(b"# coding: latin-1\nimport mpmath\nassert len('\xe9') == 1\nf = mpmath.sqrt\n")
    assert ulpcheck.check("libm:sqrtf", reference=f"{tmp_path}/mine.py:f", **SMALL).passed


@pytest.mark.parametrize("target", ["expf16", "libm:expf"])
def test_a_run_without_users_python_imports_nothing_that_loads_it(target):
    command = [sys.executable, "-X", "importtime", "-m", "ulpcheck", "run", target, "--range", "1", "1.001"]
    report = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    imported = {line.rpartition("|")[2].strip() for line in report.splitlines()}
    assert "ulpcheck.functions.reference" in imported
    loading = {"ulpcheck.support.user_python.importing", "ulpcheck.support.user_python.digests", "pickletools"}
    assert not imported & (loading | {"cloudpickle"} if sys.platform == "linux" else loading)  # Others cannot fork.
