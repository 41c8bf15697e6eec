"""Reads the inputs that a user lists: in text as people write it, in a .npy file, or as a result's worst cases."""

import json
import re
from collections.abc import Callable
from pathlib import Path

import numpy as np

from ulpcheck.inputs.files.npy import MAGIC, read_array
from ulpcheck.inputs.files.text import read_lines
from ulpcheck.numbers.arrays import Columns
from ulpcheck.numbers.formats import Format
from ulpcheck.numbers.signature import spell_formats
from ulpcheck.support.errors import UsageError
from ulpcheck.support.files import PathLike, decode_text, read_bytes

MAX_BYTES = 1 << 30
MAX_CASES = 100_000_000
_OTHER_FILES = {b"PK\x03\x04": "a zip archive, such as .npz or .xlsx", b"\x1f\x8b": "compressed with gzip"}


def _worst_cases(text: str, formats: tuple[Format, ...]) -> str:
    """The inputs in a result of `--json`, one a line."""
    try:
        result = json.loads(text)
        format = result["format"]
        inputs = [case["input"] for output in result.get("outputs") or [result] for case in output["worst"]]
        lines = "\n".join(each if isinstance(each, str) else " ".join(each) for each in inputs)
    except (ValueError, KeyError, TypeError, RecursionError):
        raise UsageError("it is JSON, but not the result of one run") from None
    if format != (wanted := spell_formats(formats)):
        raise UsageError(f"its worst cases are in {str(format)[:40]!r}, and the target takes {wanted}")
    return lines


def _read(data: bytes, suffix: str, formats: tuple[Format, ...], note: Callable[[str], None]) -> Columns:
    if data.startswith(MAGIC):
        return read_array(data, formats, MAX_CASES)
    for magic, kind in _OTHER_FILES.items():
        if data.startswith(magic):
            raise UsageError(f"it is {kind}; give plain text or one .npy array")
    text = decode_text(data)
    if "\0" in text:
        raise UsageError("it is neither text nor a .npy array")
    if re.match(r'\s*\{\s*"\w+"\s*:', text):
        text = _worst_cases(text, formats)
    return read_lines(text, formats, MAX_CASES, strtod=suffix == ".wc", note=note)  # CORE-MATH's worst cases.


def read_inputs(path: PathLike, formats: tuple[Format, ...], note: Callable[[str], None] = lambda _: None) -> Columns:
    """One array of bit patterns for each argument, in the file's order, with duplicates kept.

    `note` is told of each title that has a number in it, since that may have been meant as a case.
    """
    data = read_bytes(path, "input file", MAX_BYTES)
    try:
        columns = _read(data, Path(path).suffix.lower(), formats, note)
    except UsageError as error:
        raise UsageError(f"{path}{', ' if str(error).startswith('line ') else ': '}{error}") from None
    if not len(columns[0]):
        raise UsageError(f"{path} lists no inputs")
    return tuple(map(np.ascontiguousarray, columns))
