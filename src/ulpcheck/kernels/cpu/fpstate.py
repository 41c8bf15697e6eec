"""Gives foreign code a floating-point control state of its own, and the checker its state back afterwards."""

import ctypes
import platform
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache
from typing import NamedTuple

from ulpcheck.kernels.cpu.native import address_of
from ulpcheck.numbers.formats import Flag, Rounding
from ulpcheck.support.errors import IncompleteError

# `exchange` installs a state word and returns the one it replaces.
# The word holds MXCSR in bits 0-31, the x87 control word in 32-47 and the x87 status word in 48-63.
_X86_CODE = """
define i64 @exchange(i64 %new) nounwind {
  %before = alloca i64
  %after = alloca i64
  store volatile i64 %new, ptr %after
  call void asm sideeffect "stmxcsr ($0); fnstcw 4($0); fnstsw 6($0); fnclex; ldmxcsr ($1); fldcw 4($1)",
    "r,r,~{memory},~{fpsr}"(ptr %before, ptr %after)
  %old = load volatile i64, ptr %before
  ret i64 %old
}
"""
# The word holds FPCR in bits 0-31 and FPSR in 32-63.
_ARM_CODE = """
define i64 @exchange(i64 %new) nounwind {
  %control = call i64 asm sideeffect "mrs $0, fpcr", "=r"()
  %status = call i64 asm sideeffect "mrs $0, fpsr", "=r"()
  %new.control = and i64 %new, 4294967295
  %new.status = lshr i64 %new, 32
  call void asm sideeffect "msr fpcr, $0", "r"(i64 %new.control)
  call void asm sideeffect "msr fpsr, $0", "r"(i64 %new.status)
  %high = shl i64 %status, 32
  %old = or i64 %high, %control
  ret i64 %old
}
"""
_FLAGS: tuple[Flag, ...] = ("invalid", "divide-by-zero", "overflow", "underflow", "inexact")
_MODES = {"nearest": "to nearest", "zero": "toward zero", "up": "upward", "down": "downward"}


class StateLayout(NamedTuple):
    """Where one architecture keeps each part of the state word."""

    code: str
    default: int
    modes: tuple[Rounding, ...]  # In the order of their two-bit codes.
    mode_shifts: tuple[int, ...]
    flag_bits: tuple[int, ...]  # In the order of _FLAGS.
    flag_shifts: tuple[int, ...]
    flushing: int  # The bits that flush both operands and results.
    controls: dict[int, str]  # What it means when the bits of a mask differ from the default.

    def with_rounding(self, word: int, rounding: Rounding) -> int:
        for shift in self.mode_shifts:
            word = word & ~(3 << shift) | self.modes.index(rounding) << shift
        return word

    def flags(self, word: int) -> tuple[Flag, ...]:
        pairs = zip(_FLAGS, self.flag_bits, strict=True)
        return tuple(flag for flag, bit in pairs if any(word >> (shift + bit) & 1 for shift in self.flag_shifts))

    @property
    def control_mask(self) -> int:
        return sum(self.controls) | sum(3 << shift for shift in self.mode_shifts)

    def changes(self, before: int, after: int) -> list[str]:
        """The differences that matter to the next piece of code, in words."""
        changed = before ^ after
        modes = (self.modes[after >> shift & 3] for shift in self.mode_shifts if changed >> shift & 3)
        switches = (
            f"{name} {'on' if (after ^ self.default) & mask else 'off'}"
            for mask, name in self.controls.items()
            if changed & mask
        )
        return [*dict.fromkeys(f"rounding {_MODES[mode]}" for mode in modes), *switches]


X86 = StateLayout(
    _X86_CODE,
    default=0x1F80 | 0x037F << 32,
    modes=("nearest", "down", "up", "zero"),
    mode_shifts=(13, 42),
    flag_bits=(0, 2, 3, 4, 5),
    flag_shifts=(0, 48),
    flushing=1 << 15 | 1 << 6,
    controls={
        1 << 15: "flush-to-zero",
        1 << 6: "denormals-are-zero",
        0x1F80 | 0x3F << 32: "floating-point traps",
        3 << 40: "reduced x87 precision",
    },
)
ARM = StateLayout(
    _ARM_CODE,
    default=0,
    modes=("nearest", "up", "down", "zero"),
    mode_shifts=(22,),
    flag_bits=(0, 1, 2, 3, 4),
    flag_shifts=(32,),
    flushing=1 << 24,
    controls={
        1 << 24: "flush-to-zero",
        1 << 19: "half-precision flush-to-zero",
        1 << 0: "flush-inputs-to-zero",
        1 << 1: "alternate handling",
        1 << 25: "default-NaN mode",
        1 << 26: "alternative half precision",
        0x9F00: "floating-point traps",
    },
)
_LAYOUTS = {"x86_64": X86, "amd64": X86, "aarch64": ARM, "arm64": ARM}
# A library's initialisers run once in a process, so a second load must reuse the state that the first one left.
_loaded: dict[str, int] = {}


@cache
def layout() -> StateLayout:
    try:
        return _LAYOUTS[platform.machine().lower()]
    except KeyError:
        raise IncompleteError(f"foreign code can be run on x86-64 and AArch64, not {platform.machine()}") from None


@cache
def _exchange() -> Callable[[int], int]:
    return ctypes.PYFUNCTYPE(ctypes.c_uint64, ctypes.c_uint64)(address_of(layout().code, "exchange"))


class TargetState:
    """The state of one target: `with state:` runs a call in it. Every call starts from the same state.

    That state is the rounding mode and the flushing asked for, plus whatever loading the target switched on.
    """

    def __init__(self, rounding: Rounding = "nearest", flushes: bool = False) -> None:
        self._layout, self._exchange = layout(), _exchange()
        self._rounding, self._flushing = rounding, self._layout.flushing * flushes
        self.mask = self._layout.control_mask
        self.word = self._left = self._checker = self._as_asked(self._layout.default)
        self._faults: dict[str, None] = {}

    def _as_asked(self, word: int) -> int:
        return self._layout.with_rounding(word, self._rounding) | self._flushing

    @contextmanager
    def loading(self, identity: str) -> Iterator[None]:
        """Loads code in the default state, as a host program would. `identity` names that code in this process."""
        default = self._layout.default
        checker = self._exchange(_loaded.get(identity, default))
        try:
            yield
        finally:
            left = _loaded[identity] = self._exchange(checker) & self.mask | default & ~self.mask
        self._note("loading it", default, left)
        self.word = self._as_asked(left)

    def __enter__(self) -> None:
        self._checker = self._exchange(self.word)

    def __exit__(self, *exception: object) -> None:
        self.note_left(self._exchange(self._checker))

    def note_left(self, word: int) -> None:
        """Takes the state that a call left."""
        self._left = word
        if (word ^ self.word) & self.mask:
            self._note("a call", self.word, word)

    def _note(self, cause: str, before: int, after: int) -> None:
        if changes := self._layout.changes(before, after):
            self._faults[f"{cause} left {' and '.join(changes)}"] = None

    def flags(self) -> tuple[Flag, ...]:
        """The exceptions that the last call raised."""
        return self._layout.flags(self._left)

    def faults(self) -> list[str]:
        """The changes that the target has left in the control state since this was last asked, in words."""
        faults, self._faults = list(self._faults), {}
        return faults
