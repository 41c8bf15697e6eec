import io
import re
from dataclasses import replace

import made_up
import pytest

from ulpcheck.records.result import Bin, Case, Classes, Coverage, Finding, Region, SpecialOutcome
from ulpcheck.reports import numbers
from ulpcheck.reports.terminal.result import print_result
from ulpcheck.reports.text import one_line, plain


@pytest.fixture(autouse=True)
def no_forced_colour(monkeypatch):
    monkeypatch.delenv("FORCE_COLOR", raising=False)


def shown(result, encoding="utf-8"):
    file = io.TextIOWrapper(io.BytesIO(), encoding=encoding)
    print_result(result, file)
    return file.buffer.getvalue().decode(encoding)


def words(result):
    return " ".join(shown(result).split())


def test_a_pass_at_a_glance():
    text = words(made_up.passing())
    for part in (
        "PASS mine.c:my_tan tan in f32",
        "Limit 1 ULP (--max-ulp)",
        "exhaustive, all 4,294,967,296 inputs",
        "99.999% correctly rounded; 1,003 misrounded",
        "Max error 0.7500001 ULP input 0x40490fdb 0x1.921fb6p+1 3.1415927 output 0x33bbbd2f",
        "ok tan(inf) is NaN 0x7f800000 nan invalid",
    ):
        assert part in text
    assert "lower bound" not in text


def test_a_bin_of_three_among_four_billion_is_visible():
    assert re.search(r"0.75 to 1 +██\S* +3 ", shown(made_up.passing()))


@pytest.mark.parametrize("make", [made_up.passing, made_up.failing, made_up.two_arguments])
@pytest.mark.parametrize("encoding", ["utf-8", "ascii", "cp1252"])
def test_piped_output_is_plain_and_fits_80_columns(make, encoding):
    text = shown(make(), encoding)
    assert "\x1b" not in text
    assert "\\u" not in text
    assert max(map(len, text.splitlines())) <= 80


def test_a_terminal_gets_colour_and_the_same_words(monkeypatch):
    expected = shown(made_up.failing())
    monkeypatch.setenv("FORCE_COLOR", "1")
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.delenv("NO_COLOR", raising=False)
    coloured = shown(made_up.failing())
    assert "\x1b[" in coloured
    assert re.sub(r"\x1b\[[0-9;]*m", "", coloured).split() == expected.split()


def test_no_limit_is_not_called_a_pass():
    text = shown(made_up.passing(limit=None))
    assert "measured, no limit set" in text
    assert "pass" not in text.lower()


@pytest.mark.parametrize(
    ("coverage", "marking"),
    [
        (Coverage(False, 1000, "sample", 1000, seed=7), "a sample of 1,000 inputs (seed 7), not exhaustive"),
        (Coverage(False, 1000, "search", 1000, seed=0, rounds=3), "a search of 1,000 inputs (seed 0, 3 rounds)"),
        (Coverage(False, 1000, "exhaustive", 4000, shard=[2, 4]), "shard 2/4, only 1,000 of 4,000 inputs"),
        (Coverage(False, 1000, "exhaustive", 4000, interrupted=True), "interrupted, only 1,000 of 4,000 inputs"),
        (Coverage(False, 9, "file", 9, range=[["0x00000000", "0x3f800000"]]), "not exhaustive; x in [0, 1]"),
    ],
)
def test_partial_coverage_is_marked(coverage, marking):
    text = words(made_up.passing(coverage=coverage))
    assert marking in text
    assert "lower bound" in text


def test_the_failing_binade_is_marked_on_the_right_side_of_the_axis():
    lines = shown(made_up.failing(worst=[])).splitlines()
    axis = next(index for index, line in enumerate(lines) if "└" in line)
    assert abs(lines[axis].index("!") - lines[axis + 1].index(" 1 ")) <= 2


def test_a_lane_fault_comes_with_its_replay():
    replay = "ulpcheck explain mine.c:my_tan 0x00800000 '--cflags=-O2 -mfma' --lane 0 --offset 1 --stride 2 --batch"
    assert f"{replay} '0x00800000 0x4cbebc20'" in shown(made_up.lane_dependent())


def test_wrong_flags_and_errno_stand_out_among_many_cases():
    right = SpecialOutcome("right", "0x00000000", "0x00000000", "0x00000000", True)
    wrong = replace(right, name="tan(inf)", flags=[], flags_ok=False, errno="0", errno_ok=False)
    text = words(made_up.passing(special_cases=[right] * 40 + [wrong]))
    assert "41 of 41 right; wrong flags in 1; wrong errno in 1" in text
    assert "no flag (wrong); errno 0 (wrong)" in text


def test_integer_results():
    case = Case("0x00000100", "0x00000007", "0x00000008", None)
    result = made_up.failing(
        format="u32",
        result_format="i32",
        max_ulp=None,
        classes=Classes(correct=2**32 - 1, wrong_class=1),
        worst=[case],
        histogram=[Bin(0.5, 0), Bin(None, 0)],
        special_cases=[],
        findings=[Finding("wrong-class", 1, case.input, [[case.input] * 2], fails=True, examples=[case])],
        by_binade=[Region(f"0x{1 << n:08x}", f"0x{(2 << n) - 1:08x}", 1, 0, n == 8, 0, None) for n in range(32)],
    )
    assert "input 0x00000100 256 output 0x00000007 7 correct 0x00000008 8" in words(result)
    assert "Error in ULPs" not in shown(result)


def test_users_text_cannot_drive_the_terminal():
    text = shown(made_up.passing(target="a\x1b[2J[red]b\n::error::\u202e", notes=["é\x9b\x07"]), "ascii")
    assert "a\\x1b[2J[red]b\\n::error::\\u202e" in text
    assert "\\xe9\\x9b\\x07" in text


def test_plain_keeps_lines():
    assert plain("a\r\n\tb\rc\udc80") == "a\n\tb\\rc\\udc80"
    assert one_line("a\nb") == "a\\nb"


@pytest.mark.parametrize(
    ("ulp", "places", "text"),
    [
        (0.80928428, 7, "0.8092843"),
        (1.0000000001, 4, "1.0001"),
        (0.1, 7, "0.1"),
        (100.0, 4, "100"),
        (0.0, 4, "0"),
        (8388581.98688801, 7, "8388581.9868881"),
        (1.2341e-9, 7, "1.235e-9"),
        (2.0**1000, 7, "1.072e+301"),
    ],
)
def test_errors_are_rounded_up(ulp, places, text):
    assert numbers.error(ulp, places) == text


def test_a_share_is_all_or_nothing_only_when_it_is():
    assert [numbers.share(n, 2**32) for n in (0, 1, 2**32 - 1, 2**32)] == ["0%", "<0.001%", "99.999%", "100%"]


def test_joining_bins_loses_no_result():
    bars = numbers.bars([Bin(2.0**n, n % 3) for n in range(40)] + [Bin(None, 5)], most=8)
    assert len(bars) == 8
    assert sum(bar.inputs for bar in bars) == 44
    assert bars[-1].upper is None
