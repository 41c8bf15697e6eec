"""What the H100's special function unit returns, as `scripts/h100_tables.py` measures it."""

import lzma
from functools import cache
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

Table = NDArray[np.uint32]
_ESCAPE = -128


def as_steps(table: Table) -> bytes:
    """The length, a byte for each step from one result to the next, and then in full the steps that need more."""
    steps = np.diff(table, prepend=np.uint32(0)).view(np.int32)
    is_large = (steps <= _ESCAPE) | (steps > 127)
    small, large = np.where(is_large, _ESCAPE, steps).astype(np.int8), steps[is_large].astype("<i4")
    return len(table).to_bytes(4, "little") + small.tobytes() + large.tobytes()


def store(name: str, content: bytes) -> None:
    Path(__file__).with_name(f"{name}.xz").write_bytes(lzma.compress(content))


def stored(name: str) -> bytes:
    return lzma.decompress(Path(__file__).with_name(f"{name}.xz").read_bytes())


@cache
def results(name: str) -> Table:
    content = stored(name)
    small = np.frombuffer(content, np.int8, int.from_bytes(content[:4], "little"), 4)
    steps = small.astype(np.int32)
    steps[small == _ESCAPE] = np.frombuffer(content, "<i4", offset=4 + len(small))
    return np.cumsum(steps, out=steps).view(np.uint32)


@cache
def reciprocal_steps() -> Table:
    """For each mantissa, 1 + the steps from the rounded reciprocal to the unit's.

    The file has a signed byte for each. Here they take two bits, so that the table stays in cache.
    """
    fours = (np.frombuffer(stored("rcp"), np.int8) + 1).view("<u4")
    steps: Table = (fours | fours >> 6 | fours >> 12 | fours >> 18).astype(np.uint8).view("<u4")
    return steps
