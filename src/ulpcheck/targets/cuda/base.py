"""What every target on a GPU offers the sweep: device arrays in, device arrays out."""

from abc import abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from ulpcheck.kernels.cuda.driver import Buffer, Gpu
from ulpcheck.kernels.program import Program
from ulpcheck.kernels.recipe import Recipe
from ulpcheck.numbers.arrays import Columns
from ulpcheck.targets.base import Runner, Target

_ALIGNMENT = 64


def ordinal_of(device: str | None) -> int:
    """Which GPU --device names: 1 for cuda:1."""
    return int((device or "").partition(":")[2] or 0)


# Given a program and a C++ expression for the result at the pattern `ulpcheck_x`: the text that goes before the
# target's source, and a kernel that goes after it.
Surrounding = Callable[[Program, str], tuple[str, str]]


class DeviceRunner(Runner):
    can_fuse = False  # Whether `fused_with` may give a kernel.

    def __init__(self, target: Target, device: Gpu) -> None:
        self.target, self.device = target, device

    @abstractmethod
    def launch(self, count: int, arguments: Sequence[int], results: Sequence[int]) -> None:
        """Queues a call on the arrays at these device addresses. It leaves the arguments as they are."""

    @abstractmethod
    def launch_from(self, first: int, count: int, results: Sequence[int]) -> None:
        """Queues a call on consecutive patterns of one argument, which it makes itself."""

    def fused_with(self, recipe: Recipe, surround: Surrounding, entry: str) -> Any:
        """A kernel of the checker's with the target compiled into it, loaded. None if there can be none."""
        return None

    @cached_property
    def _staging(self) -> list[Buffer]:
        return [Buffer(self.device) for _ in self.target.arguments + self.target.results]

    def run(self, arguments: Columns, results: Columns) -> None:
        # Each array keeps its alignment, by which libraries choose among their kernels.
        addresses = [
            buffer.reserve(column.nbytes + _ALIGNMENT)
            + column.ctypes.data % _ALIGNMENT // column.itemsize * column.itemsize
            for buffer, column in zip(self._staging, arguments + results, strict=True)
        ]
        inputs, outputs = addresses[: len(arguments)], addresses[len(arguments) :]
        self.device.make_current()
        for address, column in zip(inputs, arguments, strict=True):
            self.device.upload(address, column)
        self.launch(len(results[0]), inputs, outputs)
        for address, column in zip(outputs, results, strict=True):
            self.device.download(address, column)

    def details(self) -> dict[str, str]:
        return self.device.details()


@dataclass(frozen=True, kw_only=True)
class DeviceTarget(Target):
    ordinal: int

    @property
    def gpu(self) -> int:
        return self.ordinal

    @abstractmethod
    def open(self) -> DeviceRunner: ...
