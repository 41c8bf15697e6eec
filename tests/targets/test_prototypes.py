"""A library is never blamed for a call that was made wrongly, or for a file that cannot be loaded here."""

import os
import re
import subprocess
import sys

import numpy as np
import pytest
from support import ulpcheck
from target_support import X86, build_library, call, floats, need_compiler, need_library, target, write

from ulpcheck.support.errors import IncompleteError, UsageError
from ulpcheck.targets.native import loader

REFERENCES = "def one(x): return abs(x)\ndef two(x, y): return x + y\n"


@pytest.fixture(autouse=True)
def references(tmp_path, monkeypatch):
    monkeypatch.chdir(write(tmp_path, "r.py", REFERENCES).parent)


@pytest.mark.thorough
@pytest.mark.parametrize(
    ("spelling", "options", "message"),
    [
        ("libm:lgammaf_r", {"function": "lgamma"}, "float (float, int *)"),
        ("libm:ldexpf", {"function": "pow"}, "float (float, int)"),
        ("libm:jn", {"function": "pow"}, "double (int, double)"),
        ("libm:sincosf", {"function": "sin"}, "void (float, float *, float *)"),
        ("libm:modf", {"function": "trunc"}, "double (double, double *)"),
        ("libm:fmaf", {"reference": "r.py:two"}, "float (float, float, float)"),
        ("libm:lrintf", {"function": "rint"}, "long (float)"),
        ("libm:nexttowardf", {"reference": "r.py:two"}, "float (float, long double)"),
        ("libm:nanf", {"reference": "r.py:one"}, "float (const char *)"),
        ("libm:cexpf", {"function": "exp"}, "float complex (float complex)"),
        ("libm:fesetround", {"function": "rint"}, "int (int)"),
        ("libm:fabsl", {"reference": "r.py:one"}, "wider than f64"),
        ("libm:fmodf", {"reference": "r.py:one"}, "takes (f32, f32) and gives f32"),
        ("libm:fabsf", {"reference": "r.py:two"}, "takes (f32) and gives f32"),
        ("libm:fabsf", {"reference": "r.py:one", "format": "f64"}, "takes (f32)"),
        ("libm:fabsf", {"reference": "r.py:one", "abi": "bits"}, "its ABI is scalar"),
        ("libm:ilogbf", {"reference": "r.py:one"}, "gives i32"),
        ("libm:fadd", {"reference": "r.py:two"}, "takes (f64, f64) and gives f32"),
        ("libsleef.so.3:Sleef_sincos_u10", {"function": "cos", "format": "f64"}, "struct {double, double} (double)"),
        ("libsleef.so.3:Sleef_modff4", {"function": "trunc"}, "struct {float, float} (float)"),
        ("libsleef.so.3:Sleef_ldexpd2", {"function": "pow"}, "double (double, int)"),
        ("libsleef.so.3:Sleef_fmaxf4", {"reference": "r.py:one"}, "takes (f32, f32)"),
        ("libsleefquad.so.3:Sleef_sinq1_u10", {"function": "sin", "format": "f64"}, "wider than f64"),
        ("libsleefgnuabi.so.3:_ZGVbN2vv_ldexp", {"function": "pow"}, "double (double, int)"),
        ("libsleefgnuabi.so.3:_ZGVbN2v_fabs", {"reference": "r.py:one", "format": "f32"}, "takes (f64)"),
        ("libopenlibm.so.4:scalbnf", {"function": "pow", "format": "f32"}, "float (float, int)"),
        ("libopenlibm.so.4:powf", {"function": "exp"}, "takes (f32, f32)"),
    ],
)
def test_a_call_that_does_not_fit_the_prototype_is_refused(spelling, options, message):
    with pytest.raises(UsageError, match=re.escape(message)):
        target(spelling, **options)


def test_the_refusal_is_bad_usage():
    done = ulpcheck("run", "libm:lgammaf_r", "--function", "lgamma", "--range", 1, 1.0001)
    assert (done.returncode, "prototype float (float, int *)" in done.stderr) == (2, True)


def test_calls_that_fit_are_made():
    assert call(target("libm:fabsf", reference="r.py:one"), floats(-2)).view("f4") == [2]
    assert call(target("libm:fmodf", reference="r.py:two"), floats(7), floats(4)).view("f4") == [3]
    assert call(target("libm:fmodf"), floats(7), floats(4)).view("f4") == [3]
    assert call(target("libm:sinf", function="cos"), floats(0)).view("f4") == [0]
    assert call(target("libm:isnanf"), floats(1)) == [0]
    assert call(target("libm:ilogbf"), floats(8)) == [3]
    assert call(target("libm:fadd", reference="r.py:two", to="f32"), np.ones(1), np.ones(1)).view("f4") == [2]


def test_a_users_own_function_may_borrow_a_name_from_c(tmp_path):
    source = """
    float a(float x) __asm__("exp2"), b(float x, float y) __asm__("fdiv"), c(float x) __asm__("ldexpf");
    float d(float x) __asm__("log2f"); double e(double x) __asm__("log2");
    float a(float x) { return 1; } float b(float x, float y) { return 2; } float c(float x) { return 3; }
    float d(float x) { return 4; } double e(double x) { return 5; }
    """
    path = build_library(tmp_path, source)
    assert call(target(f"{path}:exp2", format="f32"), floats(0)).view("f4") == [1]
    assert call(target(f"{path}:fdiv", format="f32", function="div"), floats(0), floats(0)).view("f4") == [2]
    assert call(target(f"{path}:ldexpf", function="exp", abi="scalar"), floats(0)).view("f4") == [3]
    with pytest.raises(UsageError, match="give its --abi"):
        target(f"{path}:ldexpf", function="exp", format="f32")
    with pytest.raises(UsageError, match=r"takes \(f64\)"):  # log2f shows that this log2 is C's.
        target(f"{path}:log2", format="f32")


def exported(library):
    from ulpcheck.targets.native import elf

    return elf.exported_functions(loader.file_of(loader.load(library, library)))


def test_the_table_has_all_of_libm_as_its_headers_declare_it():
    from ulpcheck.targets.native.c_library import find_prototype

    need_compiler()
    start = "#define _GNU_SOURCE\n" + "".join(
        f"#include <{each}.h>\n" for each in ("complex", "fenv", "math", "stdint")
    )
    headers = subprocess.run(["cc", "-E", "-"], input=start, text=True, capture_output=True, check=True).stdout
    names = set(exported("libm.so.6")) & set(re.findall(r"(\w+) \(", headers))
    assert len(names) > 500
    assert [name for name in names if not find_prototype(name)] == []
    # To a compiler, _Float32 and its kin differ from the float and double that they are passed as.
    lines = [
        f'_Static_assert(__builtin_types_compatible_p(__typeof__({name}), {find_prototype(name)}), "{name}");'
        for name in names
        if not re.search("f32|f64|f128", name)
    ]
    subprocess.run(["cc", "-fsyntax-only", "-xc", "-"], input=start + "\n".join(lines), text=True, check=True)


def test_the_table_has_all_of_sleef():
    from ulpcheck.targets.native.abi import read_symbol

    need_library("sleef")
    helpers = "Sleef_([cf]inz_)?(current|free|get|malloc|x86)"
    names = [name for name in exported("libsleef.so.3") if not re.match(helpers, name) and "sve" not in name]
    assert len(names) > 500
    assert [name for name in names if not read_symbol(name, False).prototype] == []


def test_data_is_not_called(tmp_path):
    path = build_library(tmp_path, "const float table[4] = {1}; __thread float own; float (*pointer)(float) = sinf;")
    for spelling in (f"{path}:table", f"{path}:own", f"{path}:pointer", "libm:signgam"):
        with pytest.raises(UsageError, match="is data, not a function"):
            target(spelling, format="f32", function="exp").open()


def test_the_rest_of_the_c_library_is_not_taken_for_libm():
    for name in ("div", "strtof"):
        with pytest.raises(UsageError, match="it takes it from libc"):
            target(f"libm:{name}").open()


@pytest.mark.thorough
@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda data: data[:18] + bytes([183 if X86 else 62]) + data[19:], "built for 64-bit (AArch64|x86-64), and"),
        (lambda data: data[:4] + b"\1" + data[5:18] + b"\3\0\1" + bytes(99), "built for 32-bit x86, and"),
        (lambda data: data[:16] + b"\1" + data[17:], "an object file, not a shared library"),
        (lambda data: b"!<arch>\n" + data, "a static archive"),
        (lambda data: b"GROUP ( libmine.so.1 )", "not an ELF shared library"),
        (lambda data: data[:2000], "cut short"),
    ],
    ids=["architecture", "word size", "object file", "archive", "linker script", "truncated"],
)
def test_a_file_that_cannot_be_loaded_here_says_what_it_is(tmp_path, change, message):
    path = build_library(tmp_path, "float my_expf(float x) { return x; }")
    path.write_bytes(change(path.read_bytes()))
    done = ulpcheck("run", f"{path}:my_expf", "--range", 1, 1.0001)
    assert done.returncode == IncompleteError.exit_code
    assert re.search(message, done.stderr)


def details_in_a_new_process(spelling):
    script = "import sys; from ulpcheck.checks.options import Options; from ulpcheck.targets.registry import resolve\n"
    script += "print(*resolve(sys.argv[1], Options()).open().details().items(), sep='\\n')"
    done = subprocess.run([sys.executable, "-c", script, spelling], capture_output=True, text=True, check=True)
    return set(done.stdout.splitlines())


def test_a_rebuilt_dependency_of_a_dependency_shows(tmp_path):
    def build_inner(value):
        build_library(tmp_path, f"float inner(void) {{ return {value}; }}", name="inner.so")

    build_inner(1)
    source = "float inner(void); float middle(void) { return inner(); }"
    build_library(tmp_path, source, "-xnone", str(tmp_path / "inner.so"), name="libmiddle.so")
    source = "float middle(void); float my_expf(float x) { return middle(); }"
    path = build_library(tmp_path, source, f"-L{tmp_path}", "-lmiddle", "-Wl,-rpath,$ORIGIN")
    before = details_in_a_new_process(f"{path}:my_expf")
    build_inner(2)
    (changed,) = details_in_a_new_process(f"{path}:my_expf") - before
    assert "inner.so hash" in changed


def test_a_library_that_it_opens_for_itself_is_recorded(tmp_path):
    plugin = build_library(tmp_path, "int x;", "-Wl,-soname,libplugin.so", name="libplugin.so")
    source = f'#include <dlfcn.h>\n__attribute__((constructor)) static void on(void) {{ dlopen("{plugin}", 2); }}'
    path = build_library(tmp_path, source + "float my_expf(float x) { return x; }")
    assert "libplugin.so hash" in target(f"{path}:my_expf").open().details()


def test_what_a_file_says_is_remembered_for_as_long_as_its_content_stays(tmp_path):
    def check():
        timed = os.environ | {"PYTHONPROFILEIMPORTTIME": "1"}
        return ulpcheck("run", f"{tmp_path}/libmine.so:my_expf", "--range", 1, 1.0001, env=timed)

    build_library(tmp_path, f'char unique[] = "{tmp_path}"; float my_expf(float x) {{ return expf(x); }}')
    assert [(done.returncode, "elftools" in done.stderr) for done in (check(), check())] == [(0, True), (0, False)]
    build_library(tmp_path, "float my_expf = 1;")
    assert "is data, not a function" in check().stderr


def test_the_systems_libm_is_checked_without_importing_pyelftools():
    done = ulpcheck("run", "libm:expf", "--range", 1, 1.0001, env=os.environ | {"PYTHONPROFILEIMPORTTIME": "1"})
    assert (done.returncode, "numpy" in done.stderr, "elftools" in done.stderr) == (0, True, False)
