"""What --range does to inputs that the user names."""

import pytest

from ulpcheck.arrays import columns_of
from ulpcheck.formats import F32
from ulpcheck.inputs.choose import choose_inputs
from ulpcheck.options import Options
from ulpcheck.oracle.rules import Rules


def choose(arity=1, **options):
    rules = Rules("sqrt" if arity == 1 else "div", (F32,) * arity, (F32,))
    return choose_inputs(Options.parse(options), rules, columns_of([], rules.arguments))


@pytest.mark.parametrize("how", [{}, {"rounds": 1}])
def test_listed_inputs_outside_the_range_are_counted(tmp_path, how):
    (tmp_path / "cases").write_text("1\n1.5\n3\nnan\n2\n")
    listed = {"inputs": str(tmp_path / "cases"), **how}
    assert choose(range=[1, 2], **listed).notes == ["--range leaves out 2 of the 5 listed inputs."]
    assert not choose(**listed).notes
