import json

import ml_dtypes
import numpy as np
import pytest

from ulpcheck.inputs.files.read import read_inputs
from ulpcheck.numbers.formats import E2M1FN, F16, F32, F64, I32
from ulpcheck.support.errors import UsageError

LDEXP, FMA = (F32, I32), (F32, F32, F32)


@pytest.fixture
def read(tmp_path):
    def read(content, formats, name="inputs"):
        with (tmp_path / name).open("wb") as file:
            file.write(content.encode()) if isinstance(content, str) else np.save(file, content)
        columns = zip(read_inputs(tmp_path / name, formats), formats, strict=True)
        return list(zip(*(map(format.decode, column.tolist()) for column, format in columns), strict=True))

    return read


@pytest.mark.parametrize(
    "content",
    [
        "1.5 -3\n2 4",
        "x,n\n1.5,-3.0\n2,+4",
        "n,x\n-3,1.5\n4,2",
        "exp x\n-3 1.5\n4 2",
        "x;y;n\n1,5;0,1875;-3\n2;32;4",
        "0x3fc00000 0xfffffffd\n0x1p1 0x4",
        json.dumps({"format": "f32,i32", "worst": [{"input": ["0x3fc00000", "0xfffffffd"]}, {"input": ["2", "4"]}]}),
        np.array([[1.5, -3], [2, 4]]),
        np.array([[0x3FC00000, 0xFFFFFFFD], [0x40000000, 4]], np.uint32),
        np.array([(-3, 1.5), (4, 2)], [("n", "i8"), ("x", "f4")]),
    ],
)
def test_a_float_and_an_integer(read, content):
    assert read(content, LDEXP) == [(1.5, -3), (2, 4)]


@pytest.mark.parametrize(
    "content",
    [
        "1 2 3\n4 5 6",
        "(1, 2, 3),\n(4, 5, 6)",
        "x,y,z\n1,2,3\n4,5,6",
        "c,a,b\n3,1,2\n6,4,5",
        "id,x,y,z,expected\n0,1,2,3,5\n1,4,5,6,26",
        np.array([[1.0, 4], [2, 5], [3, 6]]),
    ],
)
def test_three_columns(read, content):
    assert read(content, FMA) == [(1, 2, 3), (4, 5, 6)]


def test_each_column_is_rounded_to_its_own_format(read):
    assert read("0.1 0.1 0.1", (F64, F16, F32)) == [(0.1, float(np.float16(0.1)), float(np.float32(0.1)))]


def test_a_hex_integer_is_no_riddle_where_the_argument_is_an_integer(read):
    assert read("0x1p0 0x10", LDEXP, "ldexp.wc") == [(1, 16)]


def test_a_result_gives_the_worst_cases_of_every_output(read):
    outputs = [{"worst": [{"input": "0x3f800000"}]}, {"worst": [{"input": "0x40000000"}]}]
    assert read(json.dumps({"format": "f32", **outputs[0], "outputs": outputs}), (F32,)) == [(1,), (2,)]


@pytest.mark.parametrize(
    "content",
    ["0.25\n-5\n6.9\n0x3", np.array([0.25, -5, 6.9, 1.5]), np.array([0, -4, 6, 1.5], ml_dtypes.float4_e2m1fn)],
)
def test_four_bit_values(read, content):
    assert read(content, (E2M1FN,)) == [(0,), (-4,), (6,), (1.5,)]


@pytest.mark.parametrize(
    ("content", "formats", "message"),
    [
        ("1 2\n1 2.5", LDEXP, "line 2: '2.5' is not an integer"),
        ("1 2147483648", LDEXP, "not an integer that fits i32"),
        ("1 -2147483649", LDEXP, "not an integer that fits i32"),
        (np.array([[1, 2.5]]), LDEXP, "index 0: 2.5 does not fit i32"),
        (np.array([[1, np.nan]]), LDEXP, "nan does not fit i32"),
        (np.array([[1, 2.0**31]], np.float32), LDEXP, "does not fit i32"),
        (np.array([[1, 2]]), LDEXP, "ambiguous for f32"),
        (np.zeros(1, [("x", "f4"), ("n", "O")]), LDEXP, "it holds"),
        ('{"format": "f32", "worst": [{"input": ["1", "2"]}]}', LDEXP, "the target takes f32,i32"),
        ("1 2 3 4", FMA, "such as x,y,z,expected"),
        ("fma(1, 2, 3)\n4 5 6", FMA, "line 1"),
        *((value, (E2M1FN,), "e2m1fn") for value in ("nan", "inf", "7", "0x10", np.array([np.nan]), np.uint8([16]))),
    ],
)
def test_what_does_not_fit_its_column_is_refused(read, content, formats, message):
    with pytest.raises(UsageError, match=message):
        read(content, formats)
