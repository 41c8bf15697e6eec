"""What --range does to inputs that the user names."""

import re

import pytest
from support import ulpcheck

from ulpcheck.checks.choose_inputs import choose_inputs
from ulpcheck.checks.options import Options
from ulpcheck.judge.rules import Rules
from ulpcheck.numbers.arrays import columns_of
from ulpcheck.numbers.formats import F32
from ulpcheck.support.errors import UsageError


def choose(arity=1, **options):
    rules = Rules("sqrt" if arity == 1 else "div", (F32,) * arity, F32)
    return choose_inputs(Options.parse(options), [rules], columns_of([], rules.arguments))


@pytest.mark.parametrize("how", [{}, {"rounds": 1}])
def test_listed_inputs_outside_the_range_are_counted(tmp_path, how):
    (tmp_path / "cases").write_text("1\n1.5\n3\nnan\n2\n")
    listed = {"inputs": str(tmp_path / "cases"), **how}
    assert choose(range=[1, 2], **listed).notes == ["--range leaves out 2 of the 5 listed inputs."]
    assert not choose(**listed).notes


@pytest.mark.parametrize("how", [{}, {"samples": 10}, {"exhaustive": True}, {"rounds": 1}, {"inputs": "cases"}])
@pytest.mark.parametrize(
    ("ranges", "inside", "outside"),
    [
        ([[1, 1.001]], "1", "3"),
        ([[1, 1.001]], "1.0005", "nan"),
        ([["0.1", "0.2"]], "0.1", "0.2"),  # The nearest float32 is above it.
        ([[1, 1.001], [2, 2.001]], "1,2", "3,2"),
        ([[1, 1.001], [2, 2.001]], "1,2", "1,-nan"),
        ([[1, 1]], "1,nan", "nan,1"),
    ],
)
def test_an_include_outside_the_range_is_refused(tmp_path, monkeypatch, how, ranges, inside, outside):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "cases").write_text(inside)
    options = {"arity": inside.count(",") + 1, "range": ranges, **how}
    assert choose(include=[inside], **options).size
    with pytest.raises(UsageError, match=f"--include {re.escape(outside)} would not be run"):
        choose(include=[inside, outside], **options)


@pytest.mark.parametrize("command", [("run", "tanf"), ("diff", "tanf", "libm:tanf")])
def test_the_commands_name_an_include_outside_the_range(command):
    done = ulpcheck(*command, "--range", 1, 1.001, "--include", 3)
    assert done.returncode == 2
    assert "--include 3 would not be run" in done.stderr


@pytest.mark.parametrize("command", [("run", "tanf"), ("diff", "tanf", "tanf")])
def test_the_commands_say_how_many_listed_inputs_are_left_out(tmp_path, command):
    (tmp_path / "cases").write_text("1\n3\n")
    done = ulpcheck(*command, "--range", 1, 2, "--inputs", tmp_path / "cases")
    assert done.returncode == 0
    assert "leaves out 1 of the 2 listed inputs" in done.stdout
