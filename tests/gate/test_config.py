import re

import pytest

from ulpcheck.gate.config import read_config, select
from ulpcheck.support.errors import UsageError

CHECK = '[[check]]\nname = "tan"\ntarget = "tanf"\n'
SUITE = """
baseline = "baseline.json"

[defaults]
max-ulp = 4

[profile.quick]
samples = 1e7

[profile.full]
exhaustive = true

[[check]]
name = "tan"
target = "src/tan.c:my_tanf"
max_ulp = 1.5
matrix = { cflags = ["-O2", "-O2 -mfma"], rounding = ["nearest", "up"] }
known-failure = { only = "rounding=up", reason = "reduction", max-ulp = 9 }

[[check]]
name = "atan"
target = "libm:atan"
spec = "opencl-full"
profile.full.search = 60

[[check]]
matrix.target = ["expf16", "frexpf16"]
exhaustive = true
"""


@pytest.fixture
def read(tmp_path):
    def read(text, **how):
        (tmp_path / "gate.toml").write_text(text, **{"encoding": "utf-8"} | how)
        return read_config(tmp_path / "gate.toml")

    return read


def test_a_matrix_is_expanded_and_named(read, tmp_path):
    config = read(SUITE)
    assert config.baseline == tmp_path / "baseline.json"
    assert [(entry.name, bool(entry.known)) for entry in config.entries(None)] == [
        ("tan[cflags=-O2, rounding=nearest]", False),
        ("tan[cflags=-O2, rounding=up]", True),
        ("tan[cflags=-O2 -mfma, rounding=nearest]", False),
        ("tan[cflags=-O2 -mfma, rounding=up]", True),
        ("atan", False),
        ("expf16", False),
        ("frexpf16", False),
    ]


def test_the_nearer_setting_wins_also_over_those_it_excludes(read):
    quick, full = ([each.options.given() for each in read(SUITE).entries(name)[3:6]] for name in ("quick", "full"))
    assert quick[0] == {"samples": 10**7, "max-ulp": 1.5, "cflags": "-O2 -mfma", "rounding": "up"}
    assert full[1] == {"search": 60, "spec": "opencl-full"}  # The default of 4 ULP would have replaced the spec's.
    assert quick[2] == full[2] == {"exhaustive": True, "max-ulp": 4}


def test_a_check_can_leave_the_default_matrix(read):
    config = read(
        f'[defaults]\nmatrix.emulate = ["ieee", "x86"]\n{CHECK}[[check]]\ntarget = "expf"\nemulate = "nvidia"'
    )
    assert [entry.name for entry in config.entries(None)] == ["tan[emulate=ieee]", "tan[emulate=x86]", "expf"]


@pytest.mark.parametrize(
    ("patterns", "count"),
    [(["tan"], 4), (["*tan"], 5), (["rounding=up"], 2), (["up", "atan"], 3), (["tan[cflags=-O2, *]"], 2), ([], 7)],
)
def test_selection(read, patterns, count):
    assert len(select(read(SUITE).entries(None), patterns)) == count


def test_a_known_failure_for_some_cells_comes_before_one_for_all(read):
    declared = "[{ reason = 'any', max-ulp = 2 }, { reason = 'some', max-ulp = 9, only = ['x86', 'nv*'] }]"
    config = read(f"{CHECK}matrix.emulate = ['ieee', 'x86', 'nvidia']\nknown-failure = {declared}")
    assert [entry.known.reason for entry in config.entries(None)] == ["any", "some", "some"]


def test_every_pattern_must_match(read):
    with pytest.raises(UsageError, match=r"'expf61' matches no check\. Did you mean expf16"):
        select(read(SUITE).entries(None), ["tan", "expf61"])


def test_an_unknown_profile(read):
    with pytest.raises(UsageError, match="Did you mean quick"):
        read(SUITE).entries("quik")


@pytest.mark.parametrize(("encoding", "newline"), [("utf-8-sig", "\r\n"), ("utf-16", "\r\n"), ("cp1252", "\r")])
def test_a_config_as_editors_save_it(read, encoding, newline):
    assert read("# café\n" + SUITE, encoding=encoding, newline=newline).profiles == read(SUITE).profiles


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "the suite is empty"),
        ("check = []", "the suite is empty"),
        ("[check]\ntarget = 'tanf'", "double brackets"),
        ("[[checks]]", "unknown key 'checks'. Did you mean check"),
        ("check = [1]", "check 1: expected a table"),
        ("max-ulp = 1\n" + CHECK, "belongs under [defaults]"),
        ("baseline = 3\n" + CHECK, "baseline: expected text"),
        ("profile = 'quick'\n" + CHECK, "choose one with --profile"),
        ("[defaults]\nbaseline = 'b.json'\n" + CHECK, "at the top of the file"),
        ("[profile.unused]\nsample = 1\n" + CHECK, "[profile.unused]: unknown key 'sample'. Did you mean samples"),
        ("[[check]]\nname = 'a'", "check 1 (a): it needs a target"),
        (CHECK + "max-ulps = 1", "check 1 (tan): unknown key 'max-ulps'. Did you mean max-ulp"),
        (CHECK + "max-ulp = true", "max-ulp: expected a number"),
        (CHECK + "max-ulp = nan", "not a finite number"),
        (CHECK + "max-ulp = 1\nmax_ulp = 9", "max-ulp is given twice"),
        (CHECK + "max-ulp = 1,5", "line 4"),
        (CHECK + "samples = 2^28", "'samples = 2^28'; write 2^28 and hex floats in quotes"),
        (CHECK + "seed =\xa01", "'seed =\\xa01'"),
        (CHECK + "exhaustive = 'false'", "expected true or false"),
        (CHECK + "exhaustive = true\nsamples = 9", "cannot be used together"),
        (CHECK + "shard = '1/2'", "one shard cannot pass a gate"),
        (CHECK + "baseline = 'b.json'", "at the top of the config"),
        (CHECK + "profile.ful.samples = 9", "there is no [profile.ful]"),
        (CHECK + "matrix.cflags = []", "matrix: cflags: expected a list of one or more"),
        (CHECK + "matrix.cflags = '-O2'", "expected a list"),
        (CHECK + "matrix.cflag = ['-O2']", "Did you mean cflags"),
        (CHECK + "matrix.rounding = ['up', 'dwn']", "Did you mean down"),
        (CHECK + "matrix.target = ['expf']", "also set outside the matrix"),
        (CHECK + f"matrix.seed = {list(range(101))}\nmatrix.samples = {list(range(1, 101))}", "limit of 10,000"),
        (CHECK + CHECK, "2 checks are named 'tan'"),
        (CHECK + "known-failure = true", "known-failure: expected a table"),
        (CHECK + "known-failure = { max-ulp = 2 }", "needs a reason"),
        (CHECK + "known-failure = { reason = 'r' }", "needs a size"),
        (CHECK + "known-failure = { reason = 'r', misrounded = 1.5 }", "misrounded: '1.5' is not a whole number"),
        (CHECK + "known-failure = { reason = 'r', max-ulp = 2, only = 'x' }", "matches no cell"),
        pytest.param("a = " + "[" * 100_000, "nested deeper", id="deep list"),
        pytest.param("a" + ".a" * 100_000 + " = 1", "nested deeper", id="deep key"),
        pytest.param("#" * (2**20 + 1), "larger than the limit", id="large"),
    ],
)
def test_a_mistake_is_placed_and_explained(read, text, message):
    with pytest.raises(UsageError, match=f"gate.toml.*{re.escape(message)}"):
        read(text)
