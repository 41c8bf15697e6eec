"""Runs source under a device model, on patterns that reach each format's edges."""

import shutil

import numpy as np
from emulation_harness import outputs
from ptx_cases import operand
from support import need


def need_clang():
    need(shutil.which("clang"), "clang")


def patterns(type, place=0, rounds=2):
    dtype = {"f16": "u2", "bf16": "u2", "f64": "u8"}.get(type, "u4")
    return np.concatenate([operand(type, 7 * each + 100 * place) for each in range(rounds)]).astype(dtype)


def run(folder, name, text, *columns, **options):
    """`name` is a file's, a colon and a function's."""
    (folder / name.partition(":")[0]).write_text(text)
    return outputs(f"{folder}/{name}", *columns, **options)


def same_nans(bits):
    values = bits.view(f"f{bits.itemsize}")
    return np.where(np.isnan(values), np.nan, values).astype(values.dtype).view(bits.dtype)


def assert_same(found, due, *columns):
    wrong = np.flatnonzero(found != due)[:5]
    assert not len(wrong), [[f"{column[at]:#x}" for column in (*columns, found, due)] for at in wrong]
