"""The outputs of the upstream sources, compiled as written, on x86-64 and on an H100.

In crc32.json, value k is zlib.crc32 of the outputs for the patterns k * 2^24 to (k + 1) * 2^24 - 1, as 32-bit words.
"""

import json
import os
import zlib
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import numpy as np
import pytest
from emulation_harness import outputs

from ulpcheck.checks.options import Options
from ulpcheck.emulation.models import parse_model
from ulpcheck.numbers.arrays import bits_dtype
from ulpcheck.routines import ROUTINES, tanf
from ulpcheck.targets.emulated.routine import resolve_emulated
from ulpcheck.targets.registry import resolve
from ulpcheck.targets.request import Request

GOLDEN = json.loads((Path(__file__).parents[1] / "data" / "crc32.json").read_text())
ROWS = {
    "tanf": ["tanf"],
    "expf": ["expf"],
    "frexpf": ["frexpf.mantissa", "frexpf.exponent"],
    "encode_ue4m3": ["encode_ue4m3"],
    "encode_ue5m3": ["encode_ue5m3"],
    "ctz32": ["ctz32"],
    "ctz32_constexpr": ["ctz32"],
}
BATCH = 1 << 18


def checksums(formats, runners, block):
    """For each runner, the checksum of each result. Runners that agree bit for bit share the work."""
    x = np.arange(BATCH, dtype=np.uint32) + np.uint32(block << 24)
    results = [tuple(np.empty(BATCH, bits_dtype(format)) for format in formats) for _ in runners]
    sums = [[0] * len(columns) for columns in results]
    for _ in range((1 << 24) // BATCH):
        before = list(sums[0])
        for runner, columns, running in zip(runners, results, sums, strict=True):
            runner.run((x,), columns)
            if running is not sums[0] and running == before and all(map(np.array_equal, columns, results[0])):
                running[:] = sums[0]
            else:
                running[:] = map(zlib.crc32, (column.astype("<u4", copy=False) for column in columns), running)
        x += BATCH
    return [[f"{each:08x}" for each in running] for running in sums]


def assert_blocks_match(name, blocks):
    models = list(GOLDEN[ROWS[name][0]])
    runners = [resolve(name, Options(emulate=model)).open() for model in models]
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        found = pool.map(partial(checksums, ROUTINES[name].results, runners), blocks)
        for block, by_model in zip(blocks, found, strict=True):
            due = {model: [GOLDEN[row][model].split()[block] for row in ROWS[name]] for model in models}
            assert dict(zip(models, by_model, strict=True)) == due, f"block {block:#x}"


def test_no_row_is_left_out():
    assert {row for rows in ROWS.values() for row in rows} == GOLDEN.keys()
    assert parse_model("ieee") == parse_model("x86")


@pytest.mark.thorough
@pytest.mark.parametrize(
    ("name", "blocks"),
    [
        ("tanf", [0x3A, 0x49, 0xFF]),
        ("expf", [0x32, 0xC2, 0x7F]),
        ("frexpf", [0x80, 0x7F]),
        ("encode_ue4m3", [0x3B, 0x80]),
        ("encode_ue5m3", [0x37, 0x47]),
        ("ctz32", [0]),
        ("ctz32_constexpr", [0]),
    ],
)
def test_some_checksums(name, blocks):
    assert_blocks_match(name, blocks)


@pytest.mark.slow
@pytest.mark.parametrize("name", ROWS)
def test_every_checksum(name):
    assert_blocks_match(name, range(256))


# From the same sources, built with -frounding-math and with no negation folded into an fma.
@pytest.mark.thorough
@pytest.mark.parametrize(
    ("name", "model", "due"),
    [
        ("tanf", "x86", (0x3A949C8B, 0xA5A17D46, 0x2DB4C9AC, 0xB21FC60C)),
        ("expf", "x86", (0x6A16490B, 0x53C11C1C, 0x0A0BDC33, 0x4A8B70C0)),
        ("expf", "x86-sse2,ftz=on", (0xF1E316C3, 0xE517FE14, 0xCEB2AD4D, 0x3B904E72)),
    ],
)
def test_every_rounding_mode_in_any_order(name, model, due):
    x = np.arange(0, 1 << 32, 4099)
    order = np.random.default_rng(0).permutation(len(x))
    for rounding, checksum in zip(("nearest", "zero", "up", "down"), due, strict=True):
        found = np.empty(len(x), "<u4")
        found[order] = outputs(name, x[order], emulate=model, rounding=rounding)
        assert zlib.crc32(found) == checksum, rounding


@pytest.mark.thorough
@pytest.mark.parametrize(
    ("name", "model"), [("tanf", "nvidia,div=exact"), ("expf", "x86-sse2,div-steps=2"), ("expf", "x86,ftz=on")]
)
@pytest.mark.parametrize("rounding", ["nearest", "up", "down"])
def test_a_tuned_routine_gives_the_bits_of_the_plain_one(name, model, rounding):
    edges = (np.arange(512)[:, None] << 23) + np.arange(-2, 3)
    x = np.concatenate([np.arange(0, 1 << 32, 4099), edges.ravel(), np.arange(1 << 13) + 0x7A90C000]).astype("u4")
    tuned, plain = np.empty((2, len(x)), "u4")
    for result in tuned, plain:
        request = Request(rounding=rounding)
        resolve_emulated(name, request, model, tuned=result is tuned).open().run((x,), (result,))
    assert np.array_equal(tuned, plain)


@pytest.mark.thorough
def test_the_word_that_the_tuned_tanf_leaves_out_changes_no_bit_that_is_used():
    mantissas, carries = np.arange(1 << 23, 1 << 24, dtype="u8"), 0
    for first, second, third, last in np.array(tanf._shifted_columns(), "u8").T[127 - 12 : 255]:
        products = mantissas * third
        affected = mantissas[(products + (mantissas * last >> 32) ^ products) >> 32 != 0]
        without = (affected * first << 32) + affected * second + (affected * third >> 32)
        # The remainder takes 32 bits from its leading one on. One more allows for any rounding of that one's place.
        _, length = np.frexp(np.maximum(abs((without << 2).view("i8") >> 32), 1))
        assert not ((without ^ without + 1) >> np.maximum(length - 2, 0).astype("u8")).any()
        carries += len(affected)
    assert carries > 10**5
