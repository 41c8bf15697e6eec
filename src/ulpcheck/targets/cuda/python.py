"""A Python function over PyTorch, CuPy or JAX arrays on a GPU, or a Triton kernel."""

import functools
import importlib.util
import os
import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from ulpcheck.kernels.cpu.fpstate import TargetState
from ulpcheck.kernels.cuda.driver import Buffer, Gpu, open_device
from ulpcheck.kernels.cuda.launch import kernels_on
from ulpcheck.numbers.arrays import bits_dtype, columns_of
from ulpcheck.numbers.formats import FloatFormat, Format, IntegerFormat
from ulpcheck.support.errors import IncompleteError, UlpcheckError, UsageError, unknown
from ulpcheck.targets.cuda.arrays import KINDS, DeviceArrays, Found, find_array
from ulpcheck.targets.cuda.base import DeviceRunner, DeviceTarget, ordinal_of
from ulpcheck.targets.python.arrays import dtype_name, likely_kinds
from ulpcheck.targets.python.function import PythonTarget, failure_of, resolve_python
from ulpcheck.targets.request import Request
from ulpcheck.targets.spelling import Spelling

_CHUNK = 1 << 24  # Leaves room on a 4 GB card for some dozens of a function's temporaries.
_PROBE_LENGTH = 7
_TRITON_BLOCK = 1024


@dataclass(frozen=True, kw_only=True)
class DevicePythonTarget(DeviceTarget):
    host: PythonTarget  # Knows how to load the function.
    kind: str | None  # None: only the loaded function can tell.

    def module_digests(self) -> dict[str, str]:
        return self.host.module_digests()

    def open(self) -> DeviceRunner:
        device = open_device(self.ordinal)
        device.make_current()
        os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
        if any(format.width == 64 for format in self.arguments + self.results):
            os.environ["JAX_ENABLE_X64"] = "1"
        try:
            with TargetState("nearest").loading(self.fingerprint):
                found = self.host.code.load()
                function = _launcher(found, self) if hasattr(found, "arg_names") else self.host.function_of(found)
                return self._runner(function, device, ["torch"] if hasattr(found, "arg_names") else [])
        except (Exception, SystemExit) as error:
            raise failure_of(f"loading {self.name} raised", error, self.host.origin) from None

    def _runner(self, function: Callable[..., Any], device: Gpu, names: list[str]) -> DeviceRunner:
        """With the likeliest kind of array that the function accepts."""
        loaded = [name for name in (*likely_kinds(function), *KINDS) if name in KINDS and name in sys.modules]
        installed = [name for name in KINDS if not loaded and importlib.util.find_spec(name)]
        names = names or ([self.kind] if self.kind else list(dict.fromkeys(loaded)) or installed[:1])
        if not names:
            raise IncompleteError(
                f"{self.name} needs PyTorch, CuPy or JAX for its arrays on the GPU; none is installed"
            )
        failures = []
        for name in names:
            try:
                runner = _PythonRunner(self, device, function, KINDS[name](device.ordinal))
                runner.warm_up()
                return runner
            except UlpcheckError as error:
                failures.append(error)
        raise failures[0]


def _launcher(kernel: Any, target: DeviceTarget) -> Callable[..., Any]:
    """Calls a bare Triton kernel of the usual form: the arguments, the result, a count and a block size."""
    import torch

    if len(kernel.arg_names) != len(target.arguments) + 3 or len(target.results) != 1:
        raise UsageError(
            f"{target.name} is a Triton kernel that does not take (x, out, count, BLOCK); "
            "name a Python function that launches it"
        )
    dtype = getattr(torch, dtype_name(target.results[0]))

    def launch(*arguments: Any) -> Any:
        # All ones is a NaN, so a result that the kernel leaves unwritten cannot pass for a stale, good one.
        count = len(arguments[0])
        out = torch.full((count * dtype.itemsize,), 255, dtype=torch.uint8, device=arguments[0].device).view(dtype)
        block = {} if hasattr(kernel, "configs") else {kernel.arg_names[-1]: _TRITON_BLOCK}
        kernel[lambda meta: (-(-count // meta[kernel.arg_names[-1]]),)](*arguments, out, count, **block)
        return out

    return launch


class _PythonRunner(DeviceRunner):
    def __init__(
        self, target: DevicePythonTarget, device: Gpu, function: Callable[..., Any], kind: DeviceArrays
    ) -> None:
        super().__init__(target, device)
        self._function, self._kind, self._origin = kind.placed(function), kind, target.host.origin
        self._copies = [Buffer(device) for _ in target.arguments]  # The function may overwrite its inputs.
        self._state = TargetState("nearest")
        self._uses_triton = "triton.language" in sys.modules
        self._size = target.arguments[0].storage_bits // 8

    def warm_up(self) -> None:
        """One call while loading, so that a first compilation does not count against a call's timeout."""
        target = self.target
        ones, results = (
            columns_of(
                [[format.encode(1) if isinstance(format, FloatFormat) else 1 for format in formats]] * _PROBE_LENGTH,
                formats,
            )
            for formats in (target.arguments, target.results)
        )
        self.run(ones, results)

    def _scratch(self, count: int, alignment: int = 0) -> list[int]:
        size = self._kind.padded_length(count) * self._size
        return [buffer.reserve(size + alignment) + alignment for buffer in self._copies]

    def launch(self, count: int, arguments: Sequence[int], results: Sequence[int]) -> None:
        for start in range(0, count, _CHUNK):
            length = min(count - start, _CHUNK)
            inputs = self._scratch(length, arguments[0] % 64 if self._kind.takes_any_alignment else 0)
            for copy, argument in zip(inputs, arguments, strict=True):
                self._fill(copy, argument + start * self._size, length)
            self._call(inputs, results, start, length)

    def _fill(self, copy: int, source: int, length: int) -> None:
        """Pads with repeats, so that the function sees no input but those of the call."""
        self.device.copy(copy, source, length * self._size)
        self._pad(copy, length)

    def _pad(self, address: int, length: int) -> None:
        filled, whole = length * self._size, self._kind.padded_length(length) * self._size
        while filled < whole:
            self.device.copy(address + filled, address, min(filled, whole - filled))
            filled *= 2

    def launch_from(self, first: int, count: int, results: Sequence[int]) -> None:
        for start in range(0, count, _CHUNK):
            length = min(count - start, _CHUNK)
            inputs = self._scratch(length)
            kernels_on(self.device).count_from(first + start, length, inputs[0], self._size)
            self._pad(inputs[0], length)
            self._call(inputs, results, start, length)

    def _call(self, inputs: list[int], results: Sequence[int], start: int, count: int) -> None:
        target, device, length = self.target, self.device, self._kind.padded_length(count)
        device.wait()  # The library may use other streams.
        try:
            with self._kind.calling(), device.timing():
                arrays = [self._kind.wrap(address, length, target.arguments[0]) for address in inputs]
                with self._state:  # It cannot affect the GPU, but the host's is the checker's too.
                    returned = self._function(*arrays)
                values = returned if len(results) > 1 and isinstance(returned, tuple | list) else [returned]
                if len(values) != len(results):
                    raise IncompleteError(f"{target.name} must return {len(results)} arrays, not {len(values)}")
                found = list(map(functools.partial(self._checked, length), values, target.results))
                device.make_current()
                device.wait()
        except (Exception, SystemExit) as error:
            device.wait()  # Raises a fault, if that is what the library met.
            raise failure_of(f"{target.name} raised", error, self._origin) from None
        with device.timing():
            for address, array, format in zip(results, found, target.results, strict=True):
                size = format.storage_bits // 8
                device.copy(address + start * size, array.address, count * size)
        device.wait()

    def _checked(self, length: int, value: Any, format: Format) -> Found:
        name = self.target.name
        found = find_array(
            value, self.device.ordinal, dtype_name(format) if isinstance(format, IntegerFormat) else None
        )
        if found is None:
            raise IncompleteError(
                f"{name} returned {'None' if value is None else type(value).__name__}, "
                f"which is not an array on the GPU cuda:{self.device.ordinal}"
            )
        if found.shape != (length,):
            raise IncompleteError(f"{name} returned the shape {found.shape} for an input of shape {(length,)}")
        as_bits = self.target.function == "cast" and found.dtype == bits_dtype(format).name
        if found.dtype != dtype_name(format) and not as_bits:
            raise IncompleteError(
                f"{name} returned the dtype {found.dtype} for {dtype_name(self.target.arguments[0])} inputs, where "
                f"{dtype_name(format)} is due; convert in the function, or give its result's format with --to"
            )
        return found

    def details(self) -> dict[str, str]:
        triton = {"triton": sys.modules["triton"].__version__} if self._uses_triton else {}
        return super().details() | {"arrays": self._kind.name} | self._kind.details() | triton


def resolve_device_python(
    target: Spelling | Callable[..., Any], request: Request, abi: str | None, device: str | None
) -> DeviceTarget:
    if abi is not None and abi not in KINDS:
        raise unknown("kind of array for --abi on a GPU:", abi, KINDS)
    if request.rounding != "nearest":
        raise UsageError(f"--rounding {request.rounding} cannot apply to Python on a GPU, which has no mode to set")
    in_cupy = isinstance(target, Spelling) and target.place.partition(".")[0] in ("cupy", "cupyx")
    if in_cupy and not request.remote and not importlib.util.find_spec("cupy"):
        raise IncompleteError("cupy is not installed in this Python environment")
    host = resolve_python(target, request)
    library = host.name.partition(":")[0].partition(".")[0]
    if library in ("numpy", "scipy", "ml_dtypes", "math"):
        raise UsageError(f"{host.name} runs on the CPU, so --device {device} cannot apply to it; CuPy has its like")
    return DevicePythonTarget(
        name=host.name,
        function=host.function,
        signature=host.signature,
        takes_vectors=True,
        details={"arrays": abi} if abi else {},
        fingerprint=host.fingerprint,
        ordinal=ordinal_of(device),
        host=host,
        kind=abi or ("cupy" if in_cupy else host.kind),
    )
