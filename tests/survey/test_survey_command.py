"""A survey from the command line: what it checks, what it skips, how it exits, and the gate that it writes."""

import json
import shutil
import subprocess
import tomllib
from xml.etree import ElementTree

import pytest
from support import need, ulpcheck

QUICK = ("--samples", 500, "--jobs", 1)
LIBRARY = """
#include <math.h>
#include <string.h>
static float moved(float y, int steps) { int i; memcpy(&i, &y, 4); i += steps; memcpy(&y, &i, 4); return y; }
float my_sqrtf(float x) { return x > 1 && x < 1e30f ? moved(sqrtf(x), STEPS) : sqrtf(x); }
float sqrt_f32(float x) __attribute__((alias("my_sqrtf")));
float my_floorf(float x) { return x < -1e30f ? 0 : floorf(x); }
float my_ceilf(float x) { if (x == 0) *(volatile int *)0 = 1; return ceilf(x); }
long double my_sqrtl(long double x) { return sqrtl(x); }
double my_sqrt(double x) { return sqrt(x); }
float my_tanh(float x) { return tanhf(x); }
float log_sigmoid(float x) { return x; }
int open_file(const char *name) { return 0; }
"""


def build(folder, steps):
    need(shutil.which("cc"), "a C compiler")
    (folder / "mine.c").write_text(LIBRARY)
    command = ["cc", "-O1", "-shared", "-fPIC", f"-DSTEPS={steps}", "mine.c", "-o", "libmine.so", "-lm"]
    subprocess.run(command, cwd=folder, check=True)


@pytest.fixture(scope="module")
def surveyed(tmp_path_factory):
    folder = tmp_path_factory.mktemp("survey")
    build(folder, 2)
    (folder / "gates").mkdir()
    outputs = ["--json", "s.json", "--write-config", "gates/mine.toml", "--csv", "s.csv"]
    outputs += [word for suffix in ("html", "md", "xml") for word in ("--report", f"s.{suffix}")]
    done = ulpcheck("survey", "./libmine.so", *QUICK, *outputs, cwd=folder)
    return folder, done, json.loads((folder / "s.json").read_text())


@pytest.mark.thorough
def test_a_crash_and_a_failure_do_not_stop_the_rest(surveyed):
    _, done, suite = surveyed
    checks = {check["target"].removeprefix("./libmine.so:"): check for check in suite["checks"]}
    assert {name: check["status"] for name, check in checks.items()} == {
        "my_ceilf": "error", "my_floorf": "fail", "my_sqrtf": "measured", "sqrt_f32": "measured", "my_sqrt": "measured",
    }  # fmt: skip
    assert done.returncode == 1
    assert "SIGSEGV" in checks["my_ceilf"]["reasons"][0]
    assert checks["my_sqrtf"]["result"]["max_ulp"] == pytest.approx(2.5, abs=0.01)
    assert (checks["my_sqrt"]["result"]["format"], checks["my_sqrt"]["result"]["misrounded"]) == ("f64", 0)
    assert "1 failed, 1 could not be run, 2 measured" in done.stdout


def test_an_alias_shares_its_run(surveyed):
    first, alias = (
        check for check in surveyed[2]["checks"] if check["cell"]["function"] == "sqrt" and "f32" in str(check["cell"])
    )
    assert alias["alias_of"] == first["name"]
    assert (alias["result"]["max_ulp"], alias["result"]["timing"]) == (first["result"]["max_ulp"], {})


def test_only_what_looks_like_math_is_listed_as_skipped(surveyed):
    reasons = {each["name"]: each["reason"] for each in surveyed[2]["skipped"]}
    assert reasons.keys() == {"my_sqrtl", "my_tanh", "log_sigmoid"}
    assert "long double" in reasons["my_sqrtl"]
    assert "--format" in reasons["my_tanh"]


def test_every_report_has_the_figures_the_faults_and_the_skipped(surveyed):
    folder, done, _ = surveyed
    for text in (done.stdout, (folder / "s.html").read_text(), (folder / "s.md").read_text()):
        assert all(part in text for part in ("2.501", "SIGSEGV", "my_floorf", "my_sqrtl", "long double"))
    cases = ElementTree.parse(folder / "s.xml").findall(".//testcase")
    assert sorted(child.tag for case in cases for child in case if child.tag != "system-out") == [
        "error", "failure", "skipped", "skipped", "skipped",
    ]  # fmt: skip
    assert "my_sqrt" in (folder / "s.csv").read_text()


@pytest.mark.thorough
def test_the_written_gate_passes_until_a_function_gets_worse(surveyed, tmp_path):
    folder = shutil.copytree(surveyed[0], tmp_path / "moved")
    config = tomllib.loads((folder / "gates/mine.toml").read_text())
    assert [check["name"] for check in config["check"] if "known-failure" in check] == ["my_floorf"]
    assert "# Left out: my_ceilf" in (folder / "gates/mine.toml").read_text()
    same = ulpcheck("gate", "gates/mine.toml", "-j1", cwd=folder)
    assert same.returncode == 0, same.stdout + same.stderr
    build(folder, 3)
    worse = ulpcheck("gate", "gates/mine.toml", "-j1", "--only", "my_sqrtf", cwd=folder)
    assert (worse.returncode, "worse than the baseline" in worse.stdout) == (1, True)


@pytest.mark.thorough
def test_surveys_stand_side_by_side(surveyed):
    folder = surveyed[0]
    assert ulpcheck("survey", "libm", "--only", "sqrtf", *QUICK, "--json", "m.json", cwd=folder).returncode == 0
    assert (
        ulpcheck("report", "s.json", "m.json", "m.json", "-o", "all.md", "-o", "all.html", cwd=folder).returncode == 0
    )
    lines = (folder / "all.md").read_text().splitlines()
    assert "| Function | Format | ./libmine.so | libm | libm (2) |" in lines
    assert [line.count(" 0.5 ") for line in lines if line.startswith("| sqrt | f32 | 2.")] == [2]
    ulpcheck("report", "s.json", "m.json", "--label", "<b>mine", "--label", "glibc", "-o", "all.html", cwd=folder)
    page = (folder / "all.html").read_text()
    assert '<th class="n">&lt;b&gt;mine<th class="n">glibc' in page


@pytest.mark.thorough
@pytest.mark.parametrize(
    ("arguments", "code", "message"),
    [
        (["./libmine.so", "--write-config", "gates/mine.toml"], 2, "would overwrite gates/mine.toml"),
        (["./libmine.so", "--only", "my_sqrtl"], 3, "Nothing was checked"),
        (["./libmine.so", "--only", "my_sqrg"], 2, "Did you mean my_sqrt"),
        (["./libmine.so", "--spec", "cudda"], 2, "unknown spec"),
        (["./libmine.so", "--width", "4"], 2, "--width does not apply"),
        (["./libmine.so", "--range", "2", "1"], 2, "range"),
        (["./libmine.so:my_sqrt"], 2, "--only my_sqrt"),
        (["mine.c"], 3, "did not build"),
        (["libnothing.so"], 3, "cannot load libnothing.so"),
    ],
)
def test_a_survey_that_checks_nothing_does_not_pass(surveyed, arguments, code, message):
    done = ulpcheck("survey", *arguments, cwd=surveyed[0])
    assert (done.returncode, message in done.stdout + done.stderr) == (code, True), done.stdout + done.stderr


@pytest.mark.parametrize(
    ("flag", "first", "second", "advice"),
    [("--function", "exp", "sin", "--only"), ("--format", "f32", "f64", "f32,f64")],
)
def test_a_second_choice_is_refused_and_does_not_replace_the_first(flag, first, second, advice):
    done = ulpcheck("survey", "libm", flag, first, flag, second, "--list")
    assert done.returncode == 2 and f"{flag} once" in done.stderr and advice in done.stderr
