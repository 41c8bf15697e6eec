from dataclasses import replace

import made_up
import pytest

from ulpcheck.gate.compare import compare
from ulpcheck.records.result import Coverage
from ulpcheck.records.suite import Check, joined
from ulpcheck.support.errors import UsageError

OLD = made_up.passing()


def trends(old, new):
    return {each.figure: each.trend for each in compare(old, new)[0].changes if each.trend != "same"}


def test_targets_may_differ():
    assert trends(OLD, made_up.passing(target="other")) == {}


def test_one_thing_worse_is_worse_whatever_got_better():
    new = made_up.failing(misrounded=3)
    assert trends(OLD, new) == {
        "max error": "worse", "misrounded": "better", "over 1 ULP": "worse", "over 2 ULP": "worse",
        "over the limit": "worse",
    }  # fmt: skip
    assert compare(OLD, new)[0].trend == "worse"
    assert "0x3fc90fda" in compare(OLD, new)[0].remarks[0]


def test_new_misrounded_results_are_placed():
    new = made_up.passing(misrounded=1004)
    new.by_binade[127] = replace(new.by_binade[127], misrounded=1)
    assert compare(OLD, new)[0].remarks == ["1 more wrong result from 0x3f800000 (1) to 0x3fffffff (1.9999999)"]


def test_another_limit_is_no_change_in_accuracy():
    assert trends(made_up.failing(limit=None, findings=[]), made_up.failing()) == {}


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"function": "sin"}, "different functions"),
        ({"format": "f16"}, "different formats"),
        ({"result_format": "bf16"}, "different result formats"),
        ({"coverage": Coverage(False, 9, "sample", input_set="s")}, "different inputs"),
        ({"coverage": Coverage(True, 9, range=[["0x00000000", "0x00000008"]])}, "different inputs"),
        ({"coverage": replace(OLD.coverage, interrupted=True)}, "new run was interrupted"),
    ],
)
def test_what_cannot_be_compared(changes, message):
    with pytest.raises(UsageError, match=message):
        compare(OLD, made_up.passing(**changes))


def test_gates_are_compared_check_by_check():
    old = joined([made_up.passing(target=name) for name in ("same", "dropped", "crashed", "worse")])
    new = joined([made_up.passing(target="same"), made_up.failing(target="worse"), made_up.passing(target="added")])
    new.checks.append(Check(name="crashed", target="crashed", status="error"))
    found = {each.name: each.trend for each in compare(old, new)}
    assert found == {"same": "same", "dropped": "worse", "crashed": "worse", "worse": "worse", "added": "better"}
    with pytest.raises(UsageError, match="two of a kind"):
        compare(OLD, new)
