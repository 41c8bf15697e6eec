"""Builds targets for tests and calls them in this process."""

import ctypes.util
import importlib.util
import platform
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from support import need

from ulpcheck.checks.options import Options
from ulpcheck.kernels.cpu.native import has_feature
from ulpcheck.numbers.arrays import bits_dtype
from ulpcheck.targets.registry import resolve

X86 = platform.machine() == "x86_64"
VECTOR_ABI = "sse" if X86 else "neon"


def target(spelling, **options):
    return resolve(spelling, Options.parse(options))


def call(found, *arguments, runner=None):
    """The result's bit patterns, or a tuple of them for frexp."""
    columns = tuple(each.view(f"u{each.itemsize}") for each in arguments)
    results = tuple(np.zeros(len(columns[0]), bits_dtype(format)) for format in found.results)
    (runner or found.open()).run(columns, results)
    return results if len(results) > 1 else results[0]


def floats(*values, dtype=np.float32):
    return np.array(values, dtype)


def need_compiler(name="cc"):
    need(shutil.which(name), f"the compiler {name}")


def need_module(name):
    need(importlib.util.find_spec(name), name)


def need_library(name, *features):
    """A library that CI installs. Instruction sets depend on the machine, so their lack is only ever a skip."""
    if not all(map(has_feature, features)):
        pytest.skip(f"needs a CPU with {' and '.join(features)}")
    need(ctypes.util.find_library(name), f"lib{name}")


def write(folder, name, text):
    path = folder / name
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    return path


def build_library(folder, source, *flags, name="libmine.so"):
    need_compiler()
    path = folder / name
    command = ["cc", "-O2", "-shared", "-fPIC", "-x", "c", "-", "-o", str(path), *flags, "-lm"]
    subprocess.run(command, input="#include <math.h>\n#include <stdint.h>\n" + source, text=True, check=True)
    return path


def in_subprocess(test_file, function):
    """Runs a function of a test file in a new interpreter, since a library's thread pools would not survive a fork."""
    tests = str(Path(__file__).parent)
    script = f"import runpy, sys; sys.path.insert(0, {tests!r}); runpy.run_path({test_file!r})[{function!r}]()"
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr


def need_opencl():
    need_module("pyopencl")
    need(ctypes.util.find_library("pocl"), "PoCL")
