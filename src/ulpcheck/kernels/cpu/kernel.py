"""Runs a lane program on this CPU."""

import ctypes
import pickle
import time
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any, cast

import numpy as np
from numpy.typing import NDArray

from ulpcheck.kernels.cpu.native import compiled, has_feature, load, toolchain
from ulpcheck.kernels.cpu.script import Step
from ulpcheck.kernels.program import Program, Total
from ulpcheck.kernels.recipe import Recipe
from ulpcheck.support.version import IMPORTED_AT

Segments = NDArray[np.int64]
_SIGNATURE = ctypes.CFUNCTYPE(None, ctypes.c_void_p, ctypes.c_int64, ctypes.c_void_p)
_PREFETCH_BYTES = 1024  # A batch outgrows the cache, and without this the lightest kernels wait for memory.
_REMEMBERED = 256
_FEWEST_LANES = 4
# How long a draft runs, as a multiple of the time that it took to compile. Optimising takes five to ten times
# that, and is kept. A draft from an earlier command is likely to serve more.
_DRAFT_SHARE, _OLD_DRAFT_SHARE = 10.0, 0.1
_LEAST_SECONDS = 0.02  # That compiling counts as. Its code may have been in the cache, and loading LLVM takes longer.


def register_lanes() -> int:
    """How many 32-bit lanes one SIMD register holds."""
    return 16 if has_feature("avx512f") else 8 if has_feature("avx") else 4


def address_in_memory(array: NDArray[Any]) -> int:
    """ctypes finds it in a third of the time that NumPy takes."""
    try:
        return ctypes.addressof(ctypes.c_char.from_buffer(cast(bytearray, array)))
    except (TypeError, ValueError):  # It is read-only or empty.
        return array.ctypes.data


def _compile(lanes: int, draft: bool, program: Program) -> bytes:
    """The machine code, with all that is needed to call it; when it was made, and in how many seconds."""
    from ulpcheck.kernels.cpu.draft import DraftWriter
    from ulpcheck.kernels.cpu.llvm import ENTRY, Writer
    from ulpcheck.kernels.cpu.stages import StagedWriter, has_stages

    started = time.thread_time()
    item_sizes = {name: type.bits // 8 for name, type in program.arrays.items()}
    tables = [table.tobytes() for table in program.tables]
    bits = 32 * register_lanes()
    if has_stages(program):
        writer: Writer = StagedWriter(program, bits)
    else:
        writer = DraftWriter(program, lanes, bits) if draft else Writer(program, lanes, _PREFETCH_BYTES, bits)
    code = compiled(writer.module(), ENTRY, draft)
    return pickle.dumps(
        (code, item_sizes, program.totals, program.parameters, tables, time.time(), time.thread_time() - started)
    )


class Kernel:
    """A compiled program. Each step works on `registers` vectors: more hide latency, but spill to memory.

    With `draft`, code that is not in the cache is optimised only once it has run for a while. That changes no result,
    except which NaN an operation on two of them gives.
    """

    item_sizes: dict[str, int]  # In bytes, for each of the program's arrays.
    totals: dict[str, Total]
    parameters: list[int]

    def __init__(self, program: Program | Recipe, registers: float = 2, draft: bool = False) -> None:
        self.recipe = program if isinstance(program, Recipe) else Recipe(lambda: program, described=False)
        self._lanes = max(int(register_lanes() * registers), _FEWEST_LANES)
        optimised = self.recipe.stored(self._manner(draft=False)) if draft else self._built(draft=False)
        built = pickle.loads(optimised or self._built(draft=True))
        code, self.item_sizes, self.totals, self.parameters, tables, made_at, seconds = built
        share = _OLD_DRAFT_SHARE if made_at < IMPORTED_AT else _DRAFT_SHARE
        self._draft_seconds = share * max(seconds, _LEAST_SECONDS)  # That are left.
        self._first_address = load(code)
        self._first_code = _SIGNATURE(self._first_address)
        self._code: Callable[..., None] = self._first_code if optimised else self._run_draft
        self._constants = [np.array(self.parameters, np.uint64), *(np.frombuffer(each, "u1").copy() for each in tables)]
        self._fixed = [array.ctypes.data for array in self._constants]
        self._pointers = ctypes.c_void_p * (len(self.item_sizes) + len(self._fixed))

    def _manner(self, draft: bool) -> str:
        return f"{self._lanes} {draft} {toolchain()}"

    def _built(self, draft: bool) -> bytes:
        return self.recipe.derived(self._manner(draft), partial(_compile, self._lanes, draft))

    def _run_draft(self, *arguments: object) -> None:
        started = time.thread_time()
        self._first_code(*arguments)
        self._draft_seconds -= time.thread_time() - started
        if self._draft_seconds < 0:
            self._code = _SIGNATURE(load(pickle.loads(self._built(draft=False))[0]))

    @property
    def program(self) -> Program:
        """Traced on first use, if the code came from the cache."""
        return self.recipe.program

    def empty_summary(self, segments: int) -> NDArray[Any]:
        return np.empty((segments, len(self.totals)), np.float64 if self.item_sizes["summary"] == 8 else np.uint32)

    def _table(self, arrays: Mapping[str, NDArray[Any]]) -> "ctypes.Array[ctypes.c_void_p]":
        pointers = []
        for name, item_size in self.item_sizes.items():
            array = arrays[name]
            if array.itemsize != item_size or not array.flags.c_contiguous:
                raise TypeError(f"array {name} must be contiguous, with items of {item_size} bytes")
            pointers.append(address_in_memory(array))
        return self._pointers(*pointers, *self._fixed)

    def steps(self, segments: Segments, arrays: Mapping[str, NDArray[Any]]) -> Callable[[int, int], Step]:
        """Gives the step of a script that runs the segments from a start to a stop. A draft stays one in it."""
        segments, table = np.ascontiguousarray(segments, np.int64), self._table(arrays)
        first, size, keeps = address_in_memory(segments), segments.strides[0], (self, segments, arrays, table)
        return lambda start, stop: Step(
            (self._first_address, first + start * size, stop - start, ctypes.addressof(table)), keeps
        )

    def run(self, segments: Segments, arrays: Mapping[str, NDArray[Any]]) -> None:
        """Lengths are not checked: every segment must lie within the arrays."""
        segments = np.ascontiguousarray(segments, np.int64)
        self._code(address_in_memory(segments), len(segments), self._table(arrays))

    def map(self, length: int, arrays: Mapping[str, NDArray[Any]]) -> None:
        """Runs the first `length` lanes as one segment."""
        self.run(np.array([[0, length, 0]], np.int64), arrays)


_kernels: dict[tuple[str, float, bool], Kernel] = {}


def kernel_of(build: Callable[..., Program], *arguments: object, registers: float = 2, draft: bool = False) -> Kernel:
    """The kernel of `build(*arguments)`, from memory or disk if it can be. See `Recipe` for what `build` may do."""
    recipe = Recipe(partial(build, *arguments))
    if recipe.key is None:
        return Kernel(recipe, registers)
    if (kernel := _kernels.get((recipe.key, registers, draft))) is None:
        if len(_kernels) >= _REMEMBERED:
            _kernels.clear()
        kernel = _kernels[recipe.key, registers, draft] = Kernel(recipe, registers, draft)
    return kernel
