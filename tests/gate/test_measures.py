"""Baselines, known failures and comparisons in a measure other than ULPs."""

import json

import pytest
from gate_support import SQRT, make_gate, run_gate, write_sqrt
from support import ulpcheck

from ulpcheck.gate.compare import compare
from ulpcheck.support.errors import UsageError

GELU = 'baseline = "baseline.json"\n[[check]]\ntarget = "mine.py:gelu"\nfunction = "gelu"\nformat = "f32"\n'
GELU += "samples = 1e5\nrange = [-8, 8]\njobs = 1\n"
ROUGH, BETTER = 1.702, 1.773  # Their absolute errors are 0.020 and 0.014.


def write_gelu(folder, slope):
    (folder / "mine.py").write_text(f"import numpy as np\ndef gelu(x):\n    return x / (1 + np.exp(-{slope} * x))\n")


def check_of(folder, slope, config, **request):
    write_gelu(folder, slope)
    (check,) = run_gate(folder, config, **request).checks
    return check


@pytest.mark.thorough
@pytest.mark.parametrize("setting", ["max-abs = 0.05", 'measure = "abs"', "atol = 0.05"])
def test_a_baseline_accepts_the_improvement_and_rejects_its_reverse(tmp_path, setting):
    check_of(tmp_path, ROUGH, GELU + setting, update=True)
    assert check_of(tmp_path, ROUGH, GELU + setting).notes == []
    improved = check_of(tmp_path, BETTER, GELU + setting)
    assert improved.status == "pass" and "max error: 0.0203" in improved.notes[0]
    check_of(tmp_path, BETTER, GELU + setting, update=True)
    reverse = check_of(tmp_path, ROUGH, GELU + setting)
    assert reverse.status == "fail" and "absolute -> 0.0203" in reverse.reasons[0]


@pytest.mark.thorough
def test_a_baseline_in_ulps_keeps_its_meaning(tmp_path):
    check_of(tmp_path, ROUGH, GELU + "max-ulp = 1e30", update=True)
    assert "measure" not in (tmp_path / "baseline.json").read_text()
    check = check_of(tmp_path, BETTER, GELU + "max-abs = 0.05")
    assert check.status == "fail" and "misrounded" in " ".join(check.reasons)
    assert check.notes == ["The baseline is of ULP error; --update-baseline would record absolute."]


@pytest.mark.thorough
@pytest.mark.parametrize(
    ("inputs", "error"),
    [
        pytest.param("samples = 1e4\nrange = [1, 4]", "x < 1.1, 20", id="in a sample"),
        pytest.param("exhaustive = true\nrange = [1, 1.01]", "x < 1.000002, 50000", id="behind an outlier"),
    ],
)
def test_a_baseline_holds_a_bias_that_is_limited(tmp_path, inputs, error):
    config = f'baseline = "baseline.json"\n{SQRT}{inputs}\nmax-bias = 9\nmeasure = "abs"\n'
    write_sqrt(tmp_path, f"np.where({error}, 0)")
    run_gate(tmp_path, config, update=True)
    write_sqrt(tmp_path, f"np.where({error}, 1)")
    ((reason,),) = [check.reasons for check in run_gate(tmp_path, config).checks]
    assert reason.startswith("worse than the baseline in bias")


@pytest.mark.thorough
def test_stored_inputs_that_are_skipped_are_not_run(tmp_path):
    config = f'baseline = "baseline.json"\n{SQRT}samples = 1e4\nmax-ulp = 9\n[profile.normal]\nskip = "subnormal"\n'
    write_sqrt(tmp_path, "np.where((x > 0) & (x < 1e-39), 5, 0)")
    run_gate(tmp_path, config, update=True)
    (check,) = run_gate(tmp_path, config, profile="normal").checks
    assert check.status == "pass" and check.result.max_ulp < 1


@pytest.mark.thorough
def test_a_known_failure_is_sized_in_any_measure(tmp_path):
    config = (
        GELU.partition("\n")[2] + 'max-abs = 0.01\nmax-rms = 1e-9\nknown-failure = { reason = "rough", max-rms = 1, '
    )
    assert check_of(tmp_path, BETTER, config + "max-abs = 0.015 }").status == "known-failure"
    assert check_of(tmp_path, ROUGH, config + "max-abs = 0.015 }").reasons[0].startswith("the known failure has grown")


@pytest.mark.thorough
def test_compare_is_in_ulps_unless_a_measure_is_asked_for(tmp_path):
    def compared(*arguments):
        return ulpcheck("compare", *arguments, cwd=tmp_path)

    for name, slope in (("old", ROUGH), ("new", BETTER)):
        result = check_of(tmp_path, slope, GELU.partition("\n")[2] + "max-abs = 0.05").result
        (tmp_path / f"{name}.json").write_text(result.to_json())
        result.options["measure"] = "abs"
        (tmp_path / f"{name}-abs.json").write_text(json.dumps(result.to_dict()))
    assert compared("old.json", "new.json").returncode == 1
    assert compared("old-abs.json", "new-abs.json").returncode == 0
    assert compared("new.json", "old.json", "--measure", "abs").returncode == 1
    assert compared("old.json", "new.json", "--measure=abs", "--report=c.html", "--report=c.svg").returncode == 0
    assert (tmp_path / "c.html").read_text().count("Better: ") == 1
    assert all('class="old mean"' in (tmp_path / name).read_text() for name in ("c.html", "c.svg"))
    assert compared("old.json", "new.json", "--report", "old.json").returncode == 2


PROFILES = 'baseline = "baseline.json"\n[profile.quick]\nsamples = 500\n[profile.full]\nsamples = 1e5\n'
PROFILES += f'{SQRT}range = [1, 4]\ndistribution = "uniform"\nmax-rms = 4e-6\nmeasure = "abs"\n'
RARE = "(abs(x - 2.3) < 2e-4)"  # Only the full profile meets these.


@pytest.mark.thorough
def test_another_profile_s_worst_inputs_are_tried_but_not_averaged(tmp_path):
    def quick(steps):
        write_sqrt(tmp_path, steps)
        return run_gate(tmp_path, PROFILES, profile="quick").checks[0]

    write_sqrt(tmp_path, steps := f"1000 * {RARE} + 20 * (abs(x - 1.1) < 0.05)")
    for profile in ("quick", "full"):
        assert run_gate(tmp_path, PROFILES, profile=profile, update=True).verdict == "pass"
    unchanged = quick(steps)
    assert (unchanged.status, unchanged.notes, unchanged.result.coverage.inputs) == ("pass", [], 500)
    assert quick(f"{steps} + (x > 2.5)").reasons[0].startswith("worse than the baseline in rms")
    assert "error at 0x4013" in quick(f"{steps} + {RARE}").reasons[0]


@pytest.mark.thorough
def test_errors_outside_a_domain_do_not_hide_a_regression_within_it(tmp_path):
    def check_with(offset, setting="", **request):
        body = f"(np.cos(x.astype(float)) + np.where(abs(x) > 3.2, 0.5, {offset})).astype(x.dtype)"
        (tmp_path / "mine.py").write_text(f"import numpy as np\ndef cos(x):\n    return {body}\n")
        config = 'baseline = "baseline.json"\n[[check]]\ntarget = "mine.py:cos"\nfunction = "cos"\nformat = "f32"\n'
        config += f'spec = "vulkan"\nrange = [-10, 10]\nsamples = 1e4\njobs = 1\n{setting}'
        return run_gate(tmp_path, config, **request).checks[0]

    old, new, in_ulps = check_with(0, update=True), check_with(4e-4), check_with(4e-4, 'measure = "ulp"')
    assert new.result.passed and new.reasons[0].startswith("worse than the baseline in max error")
    assert in_ulps.status == "fail" and "within the domain" in " ".join(in_ulps.notes)
    assert compare(old.result, new.result, "abs")[0].trend == "worse"
    with pytest.raises(UsageError, match="run it again with --measure abs"):
        compare(old.result, in_ulps.result, "abs")


@pytest.mark.parametrize(("spec", "in_ulps"), [("vulkan", False), ("opencl-full", True)])
def test_a_gate_knows_the_measure_that_a_spec_implies(tmp_path, spec, in_ulps):
    (job,) = make_gate(tmp_path, f'[[check]]\ntarget = "libm:cosf"\nspec = "{spec}"\n').jobs
    assert job.is_in_ulps == in_ulps
