import pytest

from ulpcheck.emulation.models import KNOBS, MODELS, parse_model
from ulpcheck.support.errors import UsageError


@pytest.mark.parametrize("name", MODELS)
def test_every_knob_can_be_set_on_its_own(name):
    before = MODELS[name].model.settings()
    assert MODELS[name].evidence.keys() == before.keys() == KNOBS.keys()
    for knob in KNOBS:
        for value in KNOBS[knob].values:
            assert parse_model(f"{name},{knob}={value}").settings() == {**before, knob: value}


def test_spelling_is_forgiving_and_later_settings_win():
    assert parse_model(" X86 , ftz = ON, flush_inputs=off, div-steps=+1,") == parse_model(
        "x86,flush-results=on,div-steps=1"
    )


@pytest.mark.parametrize(
    ("spelling", "message"),
    [
        ("nvida", "Did you mean nvidia"),
        ("", "unknown device model"),
        ("ftz=on", "ieee,ftz=on"),
        ("x86,fzt=on", "Did you mean ftz"),
        ("x86,ftz", r"ftz=off\|on"),
        ("x86,div-steps=3", "not '3'"),
    ],
)
def test_mistakes_are_named(spelling, message):
    with pytest.raises(UsageError, match=message):
        parse_model(spelling)
