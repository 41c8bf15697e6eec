"""Makes a series of native calls without coming back to Python, so that each can be short enough to stay in cache."""

import ctypes
from collections.abc import Callable, Sequence
from functools import cache
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ulpcheck.kernels.cpu.fpstate import TargetState, layout
from ulpcheck.kernels.cpu.native import address_of

MAX_OPERANDS = 6
_FIELDS = ["function", *(f"operand{place}" for place in range(MAX_OPERANDS)), "mask", "word", "alarms", "alarm_count"]
_LEFT = len(_FIELDS)  # The last word of a step's line: the floating-point state that its call left.
_LOADS = "\n".join(
    f"  %{name}.at = getelementptr i64, ptr %line, i64 {place}\n  %{name} = load i64, ptr %{name}.at"
    for place, name in enumerate(_FIELDS)
)
_CALL = f"call void %callee({', '.join(f'i64 %operand{place}' for place in range(MAX_OPERANDS))})"
# Returns the number of the first step, from `start` on, that needs Python.
_PLAYER = f"""
define i64 @play(ptr %lines, i64 %start) {{
entry:
  br label %step
step:
  %at = phi i64 [%start, %entry], [%next, %listen]
  %next = add i64 %at, 1
  %line = getelementptr [{_LEFT + 1} x i64], ptr %lines, i64 %at
{_LOADS}
  %callee = inttoptr i64 %function to ptr
  %is_native = icmp ne i64 %function, 0
  %has_state = icmp ne i64 %mask, 0
  br i1 %is_native, label %native, label %stop
native:
  br i1 %has_state, label %foreign, label %own
own:
  {_CALL}
  br label %listen
foreign:
  %checker = call i64 @exchange(i64 %word)
  {_CALL}
  %left = call i64 @exchange(i64 %checker)
  %left.at = getelementptr i64, ptr %line, i64 {_LEFT}
  store i64 %left, ptr %left.at
  %changed = xor i64 %left, %word
  %controls = and i64 %changed, %mask
  %is_kept = icmp eq i64 %controls, 0
  br i1 %is_kept, label %listen, label %stop
listen:
  %heard = phi i64 [0, %own], [0, %foreign], [%heard.next, %alarm]
  %is_quiet = icmp eq i64 %heard, %alarm_count
  br i1 %is_quiet, label %step, label %alarm
alarm:
  %heard.next = add i64 %heard, 1
  %alarms.first = inttoptr i64 %alarms to ptr
  %alarm.at = getelementptr i32, ptr %alarms.first, i64 %heard
  %level = load i32, ptr %alarm.at
  %is_off = icmp eq i32 %level, 0
  br i1 %is_off, label %listen, label %stop
stop:
  ret i64 %at
}}
"""


class Step(NamedTuple):
    """A native call, a Python one, or a native one that a Python one may have to finish."""

    call: tuple[int, ...] = ()  # A function's address, and its operands.
    keeps: object = None  # Whatever owns the memory that they point to.
    state: TargetState | None = None  # In which the native call runs.
    alarms: NDArray[np.uint32] | None = None
    finish: Callable[[], object] | None = None  # Called at least when there is no native call, or an alarm is not 0.

    def line(self) -> list[int]:
        mask, word = (self.state.mask, self.state.word) if self.state else (0, 0)
        alarms = (0, 0) if self.alarms is None else (self.alarms.ctypes.data, len(self.alarms))
        return [*self.call, *[0] * (1 + MAX_OPERANDS - len(self.call)), mask, word, *alarms, word]


def copying(source: NDArray[Any], destination: NDArray[Any]) -> Step:
    """Both are contiguous."""
    call = _memmove(), destination.ctypes.data, source.ctypes.data, source.nbytes
    return Step(call, (source, destination))


@cache
def _memmove() -> int:
    return ctypes.cast(ctypes.memmove, ctypes.c_void_p).value or 0


@cache
def _player() -> Callable[[int, int], int]:
    signature = ctypes.CFUNCTYPE(ctypes.c_int64, ctypes.c_void_p, ctypes.c_int64)
    return signature(address_of(layout().code + _PLAYER, "play"))


class Script:
    def __init__(self, steps: Sequence[Step]) -> None:
        self._steps, self._lines = steps, np.array([step.line() for step in (*steps, Step())], np.uint64)
        self._address = self._lines.ctypes.data

    def play(self) -> None:
        play, stopped = _player(), -1
        while (stopped := play(self._address, stopped + 1)) < len(self._steps):
            step = self._steps[stopped]
            if step.state:
                step.state.note_left(int(self._lines[stopped, _LEFT]))
            if step.finish:
                step.finish()
