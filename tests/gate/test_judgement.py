"""What a gate makes of results. The runs are stood in for; test_commands.py has real ones."""

import json
from contextlib import nullcontext
from dataclasses import replace
from pathlib import Path

import made_up
import pytest

from ulpcheck import api
from ulpcheck.gate.config import read_config
from ulpcheck.gate.plan import GateRequest
from ulpcheck.gate.runner import Gate
from ulpcheck.records.result import Bin, Case, Coverage, Finding, SpecialOutcome
from ulpcheck.support.errors import IncompleteError, Interrupted, UsageError

PROFILES = 'baseline = "baseline.json"\n[profile.quick]\nsamples = 1000\n[profile.full]\nexhaustive = true\n'
A = '[[check]]\nname = "a"\ntarget = "libm:tanf"\n'
B = '[[check]]\nname = "b"\ntarget = "libm:sinf"\n'
WORST, OTHER = "0x40490fdb", "0x3f800000"


def case(input, ulp):
    return Case(input, "0x3f800001", "0x3f800000", ulp)


def whole(**changes):
    return made_up.passing(**{"by_binade": [], "max_ulp": 0.75, "worst": [case(WORST, 0.75)]} | changes)


def sample(**changes):
    covered = Coverage(False, 1000, "sample", 1000, input_set="sample")
    defaults = {"coverage": covered, "max_ulp": 0.6, "worst": [case(OTHER, 0.6)], "misrounded": 5}
    return whole(**defaults | changes)


class Bench:
    """A config on disk, and what each run of its gate is to return."""

    def __init__(self, directory, monkeypatch):
        self.path, self.baseline = directory / "gate.toml", directory / "baseline.json"
        self.identity = "first"
        monkeypatch.setattr(api, "validate", lambda target, options: None)
        monkeypatch.setattr(api, "plan_identity", lambda target, options, include=None: self.identity)
        monkeypatch.setattr(api, "dependencies", lambda target, options: {})
        monkeypatch.setattr(api, "run", self._run)

    def _run(self, target, options, progress=None, may_shrink=True):
        self.options.append(options)
        self.listed = options.inputs and Path(options.inputs).read_text()
        outcome = self.outcomes.pop(0)
        if isinstance(outcome, BaseException):
            raise outcome
        return outcome

    def __call__(self, config, *outcomes, **request):
        self.path.write_text(config)
        self.outcomes, self.options = list(outcomes), []
        gate = Gate(read_config(self.path), GateRequest(**request))
        suite = gate.run(lambda job: nullcontext(), lambda check: None)
        gate.discard_checkpoint(suite)
        assert not self.outcomes
        return suite

    def recorded(self):
        return [(each["check"], each["inputs"]) for each in json.loads(self.baseline.read_text())["records"]]


@pytest.fixture
def gate(tmp_path, monkeypatch):
    return Bench(tmp_path, monkeypatch)


@pytest.fixture
def accepted(gate):
    """With a baseline of the full profile."""
    assert gate(PROFILES + A, whole(), profile="full", update=True).verdict == "pass"
    return gate


def reasons(suite):
    return " | ".join(suite.checks[0].reasons)


@pytest.mark.parametrize(
    ("changes", "reason"),
    [
        ({"max_ulp": 0.76, "worst": [case(OTHER, 0.76)]}, f"0.75 ULP -> 0.76 ULP | new among the worst: {OTHER}"),
        ({"misrounded": 1004}, "misrounded: 1,003 -> 1,004"),
        ({"histogram": [Bin(1, 9), Bin(None, 1)]}, "over 1 ULP: 0 -> 1"),
        ({"findings": [Finding("non-monotonic", 1, OTHER, [])]}, "non-monotonic: 0 -> 1"),
        ({"special_cases": [SpecialOutcome("s", OTHER, OTHER, OTHER, True, [], False)]}, "s (flags): right -> wrong"),
        ({"worst": [case(WORST, 0.7500001)]}, f"error at {WORST}"),
        ({"function": "sin"}, "the baseline is of tan"),
    ],
)
def test_any_regression_fails(accepted, changes, reason):
    suite = accepted(PROFILES + A, whole(**changes), profile="full")
    assert suite.verdict == "fail"
    assert reason in reasons(suite)


def test_an_improvement_passes_and_leaves_the_baseline_alone(accepted):
    before = accepted.baseline.read_bytes()
    suite = accepted(PROFILES + A, whole(misrounded=7), profile="full")
    assert suite.verdict == "pass"
    assert "misrounded: 1,003 -> 7" in suite.checks[0].notes[0]
    assert accepted.baseline.read_bytes() == before


def test_a_sample_retries_the_worst_inputs_and_is_bound_by_the_exhaustive_record(accepted):
    assert accepted(PROFILES + A, sample(max_ulp=0.75 + 2**-21), profile="quick").verdict == "pass"
    assert accepted.options[0].include == ((WORST,),)
    assert accepted(PROFILES + A, sample(max_ulp=0.8), profile="quick").verdict == "fail"
    assert accepted(PROFILES + A, sample(misrounded=1004), profile="quick").verdict == "fail"


def test_updating_a_sample_neither_drops_nor_loosens_the_exhaustive_record(accepted):
    accepted(PROFILES + A, sample(), profile="quick", update=True)
    assert accepted.recorded() == [("a", "exhaustive"), ("a", "samples=1000")]
    assert accepted(PROFILES + A, sample(misrounded=6), profile="quick").verdict == "fail"
    before = accepted.baseline.read_bytes()
    assert "first update" in reasons(accepted(PROFILES + A, sample(max_ulp=0.8), profile="quick", update=True))
    assert accepted.baseline.read_bytes() == before


def test_inputs_stored_after_a_sample_was_recorded_are_not_taken_for_a_regression(gate):
    gate(PROFILES + A, sample(), profile="quick", update=True)
    gate(PROFILES + A, whole(), profile="full", update=True)
    assert gate(PROFILES + A, sample(max_ulp=0.75, misrounded=6), profile="quick").verdict == "pass"
    assert gate.options[0].include == ((WORST,),)
    assert gate(PROFILES + A, sample(max_ulp=0.75, misrounded=7), profile="quick").verdict == "fail"


def test_a_sample_is_no_baseline_for_an_exhaustive_run(gate):
    gate(PROFILES + A, sample(), profile="quick", update=True)
    with pytest.raises(UsageError, match="no record of these inputs"):
        gate(PROFILES + A, profile="full")
    suite = gate(PROFILES + A + "max-ulp = 1", whole(), sample(), profile="full")
    assert (suite.verdict, gate.listed) == ("pass", f"{OTHER}\n")
    assert "no record of these inputs" in suite.checks[0].notes[0]


def test_a_record_of_a_narrower_range_does_not_pass_a_wider_run(gate):
    narrow = Coverage(True, 9, range=[[OTHER, WORST]])
    gate(PROFILES + A + "range = [1, 3]", whole(coverage=narrow), profile="full", update=True)
    assert "no record of these inputs" in reasons(gate(PROFILES + A, whole(), profile="full"))


def test_changed_inputs_under_the_same_options_need_a_new_record(gate):
    gate(PROFILES + A, sample(), profile="quick", update=True)
    other = sample(coverage=Coverage(False, 1000, "sample", 1000, input_set="another"))
    assert gate(PROFILES + A + "max-ulp = 1", other, profile="quick").verdict == "fail"


def test_a_search_repeats_its_rounds_and_retries_stored_inputs_beside_it(gate):
    config = PROFILES + A + "search = 5"
    found = sample(coverage=Coverage(False, 1000, "search", 1000, rounds=12))
    gate(config, found, update=True)
    assert gate(config, replace(found, misrounded=99), found).verdict == "pass"
    assert (gate.options[0].rounds, gate.options[0].search, gate.options[0].include) == (12, None, ())
    assert gate.listed == f"{OTHER}\n"
    elsewhere = replace(found, worst=[case(WORST, 0.6)])
    assert f"error at {OTHER}" in reasons(gate(config, elsewhere, sample(max_ulp=1.6, worst=[case(OTHER, 1.6)])))


@pytest.mark.parametrize(
    ("config", "asked", "message"),
    [
        (A, {}, "no limit, spec or baseline"),
        (A + "require = 'non-monotonic'", {}, "no limit, spec or baseline"),
        (PROFILES + A + "baseline = false", {}, "no limit, spec or baseline"),
        (PROFILES + A + B + "max-ulp = 1", {}, "check 'b': it is not in the baseline"),
        (PROFILES.replace("baseline.json", "lost.json") + A, {}, "lost.json does not exist"),
        (A + "max-ulp = 1", {"update": True}, "names no baseline"),
    ],
)
def test_a_gate_that_would_check_nothing_is_refused(accepted, config, asked, message):
    with pytest.raises(UsageError, match=message):
        accepted(config, **asked)


def test_an_update_keeps_what_it_did_not_measure(gate):
    gate(PROFILES + A + B, whole(), whole(), profile="full", update=True)
    before = gate.baseline.read_bytes()
    gate(PROFILES + A + B, whole(), profile="full", update=True, only=["a"])
    gate(PROFILES + A, whole(), profile="full", update=True, only=["a"])
    assert (
        gate(PROFILES + A + B, made_up.failing(), IncompleteError("crash"), profile="full", update=True).verdict
        == "fail"
    )
    gate(PROFILES + A + B, whole(misrounded=9999), Interrupted(), profile="full", update=True)
    assert gate.baseline.read_bytes() == before
    gate(PROFILES + A, whole(), profile="full", update=True)
    assert gate.recorded() == [("a", "exhaustive")]


def test_a_damaged_baseline_is_not_overwritten(gate):
    gate.baseline.write_text('{"schema": 1, "kind": "baseline", "rec')
    with pytest.raises(UsageError, match="truncated"):
        gate(PROFILES + A, update=True)


@pytest.mark.parametrize("outcome", [IncompleteError("no"), UsageError("no"), KeyError(1), whole(verdict="incomplete")])
def test_a_broken_check_stops_no_other_and_the_gate_does_not_pass(gate, outcome):
    suite = gate("[defaults]\nmax-ulp = 1\n" + A + B, outcome, whole())
    assert (suite.verdict, suite.checks[1].status) == ("incomplete", "pass")


WRONG_CLASS = Finding("wrong-class", 2, OTHER, [], fails=True)
WRONG_SPECIAL = SpecialOutcome("s", OTHER, OTHER, WORST, False)


@pytest.mark.parametrize(
    ("size", "result", "objection"),
    [
        ("max-ulp = 2.25", made_up.failing(), None),
        ("over-limit = 5", made_up.failing(), None),
        ("max-ulp = 2.2", made_up.failing(), "has grown: max-ulp is 2.25, declared 2.2"),
        ("misrounded = 1002", made_up.failing(), "has grown: misrounded is 1,003"),
        ("max-ulp = 2.25", whole(), "has gone away"),
        ("max-ulp = 2.25", sample(), "name one under its `include`"),
        ("max-ulp = 2.25, wrong-class = 2", made_up.failing(), "remove its wrong-class"),
        ("max-ulp = 2.25, wrong-class = 2", made_up.failing(coverage=sample().coverage), None),
        ("max-ulp = 2.25", made_up.failing(findings=[WRONG_CLASS]), "does not cover wrong-class = 2"),
        ("max-ulp = 2.25", made_up.failing(special_cases=[WRONG_SPECIAL]), "does not cover special-cases = 1"),
        ("max-ulp = 2.25", made_up.failing(findings=[]), "does not describe"),
    ],
)
def test_a_known_failure_must_keep_its_size(gate, size, result, objection):
    suite = gate(A + f"max-ulp = 1\nknown-failure = {{ reason = 'why', include = [1], {size} }}", result)
    assert (suite.verdict, suite.checks[0].status) == (("fail", "fail") if objection else ("pass", "known-failure"))
    assert (objection or "") in reasons(suite)
    assert gate.options[0].include == (("1",),)


class TestCheckpoint:
    CONFIG = "[defaults]\nmax-ulp = 1\n" + A + B

    @pytest.fixture
    def saved(self, gate, tmp_path):
        path = tmp_path / "gate.checkpoint"
        suite = gate(self.CONFIG, made_up.failing(), Interrupted(whole(verdict="incomplete")), checkpoint=path)
        assert suite.verdict == "incomplete"
        assert [(check.status, check.result is not None) for check in suite.checks] == [
            ("fail", True),
            ("incomplete", True),
        ]
        return path

    def test_only_what_is_left_is_run(self, gate, saved):
        under_way = gate.options[1].checkpoint
        suite = gate(f"# A comment changes nothing.\n{self.CONFIG}", whole(), checkpoint=saved, jobs=1)
        assert [check.status for check in suite.checks] == ["fail", "pass"]
        assert gate.options[0].checkpoint == under_way
        assert not saved.exists()

    def test_a_line_cut_by_a_kill_is_run_again(self, gate, saved):
        saved.write_bytes(saved.read_bytes()[:-50])
        gate(self.CONFIG, whole(), KeyboardInterrupt(), checkpoint=saved)
        assert gate(self.CONFIG, whole(), checkpoint=saved).verdict == "pass"

    def test_a_changed_config_or_target_is_refused(self, gate, saved):
        with pytest.raises(UsageError, match="another config"):
            gate(self.CONFIG + "max-ulp = 2", checkpoint=saved)
        gate.identity = "second"
        with pytest.raises(UsageError, match="'a' have changed"):
            gate(self.CONFIG, checkpoint=saved)

    def test_another_file_is_left_as_it_is(self, gate, saved):
        saved.write_text("notes")
        with pytest.raises(UsageError, match="not the checkpoint of a gate"):
            gate(self.CONFIG, checkpoint=saved)
        assert saved.read_text() == "notes"
