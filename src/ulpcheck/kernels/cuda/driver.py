"""One GPU, through the driver. Everything goes on the default stream of the primary context, which PyTorch, CuPy and
JAX use too, so their pointers and ours are interchangeable.
"""

import ctypes
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ulpcheck.kernels.cuda.extra import cuda_module
from ulpcheck.support.errors import IncompleteError, TargetFault

# The errors that a running kernel causes. The context does not survive one.
_FAULTS = (
    "ILLEGAL_ADDRESS", "ILLEGAL_INSTRUCTION", "MISALIGNED_ADDRESS", "INVALID_ADDRESS_SPACE", "INVALID_PC",
    "HARDWARE_STACK_ERROR", "LAUNCH_FAILED", "LAUNCH_TIMEOUT", "ASSERT",
)  # fmt: skip
_EVENTS_KEPT = _UPLOADS_KEPT = 64
_SMALL_UPLOAD = 1 << 16  # Bytes.


class Gpu:
    """Must be made in a worker: a process that has initialised the driver cannot be forked."""

    def __init__(self, ordinal: int) -> None:
        self.ordinal, self._driver = ordinal, cuda_module("bindings.driver")
        self._require_present()
        handle = self._call("cuDeviceGet", ordinal)
        self.name = self._call("cuDeviceGetName", 256, handle).partition(b"\0")[0].decode()
        attribute = "CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_{}".format
        major, minor = (
            self._call("cuDeviceGetAttribute", getattr(self._driver.CUdevice_attribute, attribute(part)), handle)
            for part in ("MAJOR", "MINOR")
        )
        self.architecture = f"sm_{major}{minor}"
        self._context = self._call("cuDevicePrimaryCtxRetain", handle)
        self.make_current()
        self._stream = self._driver.CUstream(0)
        self._spare_events: list[Any] = []
        self._timed: list[tuple[Any, Any]] = []
        self._seconds = 0.0
        self._uploading: list[NDArray[Any]] = []  # The driver may read them until the stream is next waited for.

    def _require_present(self) -> None:
        try:
            (status,) = self._driver.cuInit(0)
        except (RuntimeError, OSError):
            raise IncompleteError("no NVIDIA GPU can be used: its driver, libcuda, is not installed") from None
        if status:
            raise IncompleteError(f"no NVIDIA GPU can be used: {self._describe(status)}")
        if self.ordinal >= (count := self._call("cuDeviceGetCount")):
            raise IncompleteError(f"there is no GPU cuda:{self.ordinal}: this machine has {count}, counted from 0")

    def _describe(self, status: Any) -> str:
        text = self._driver.cuGetErrorString(status)[1]
        return f"{text.decode()} ({status.name})" if text else str(status.name)

    def _call(self, function: str, *arguments: Any) -> Any:
        status, *results = getattr(self._driver, function)(*arguments)
        if not status:
            return results[0] if results else None
        if status.name.removeprefix("CUDA_ERROR_") in _FAULTS:
            raise TargetFault(f"faulted on the GPU with {self._describe(status)}")
        if status.name == "CUDA_ERROR_OUT_OF_MEMORY":
            wanted = f"{arguments[0] / 2**20:,.0f} MiB" if function == "cuMemAlloc" else function
            raise IncompleteError(f"GPU cuda:{self.ordinal} has too little free memory for {wanted}")
        raise IncompleteError(f"GPU cuda:{self.ordinal} failed in {function}: {self._describe(status)}")

    def details(self) -> dict[str, str]:
        major, minor = divmod(self._call("cuDriverGetVersion") // 10, 100)
        release = None
        with suppress(OSError):
            release = re.search(r"\b[0-9]{3}(\.[0-9]+)+", Path("/proc/driver/nvidia/version").read_text())
        driver = f"{release[0]}, CUDA {major}.{minor}" if release else f"CUDA {major}.{minor}"
        return {"gpu": self.name, "architecture": self.architecture, "driver": driver}

    def make_current(self) -> None:
        self._call("cuCtxSetCurrent", self._context)

    def room_for_processes(self, size: int) -> int:
        """How many more could each take this much memory, and as much again as is now in use."""
        mode = self._driver.CUdevice_attribute.CU_DEVICE_ATTRIBUTE_COMPUTE_MODE
        if self._call("cuDeviceGetAttribute", mode, self._call("cuDeviceGet", self.ordinal)):  # It is exclusive.
            return 0
        status, free, total = self._driver.cuMemGetInfo()
        return 0 if status else int(max(free - size, 0) // (size + total - free))

    def allocate(self, size: int) -> int:
        return int(self._call("cuMemAlloc", size))

    def free(self, address: int) -> None:
        self._call("cuMemFree", address)

    def upload(self, address: int, array: NDArray[Any]) -> None:
        """A small array takes its place among the kernels. Waiting for those would give the GPU to another process."""
        if array.nbytes > _SMALL_UPLOAD or len(self._uploading) >= _UPLOADS_KEPT:
            array = np.ascontiguousarray(array)
            self._call("cuMemcpyHtoD", address, array.ctypes.data, array.nbytes)
            self._uploading.clear()
        else:
            self._uploading.append(array := array.copy())
            self._call("cuMemcpyHtoDAsync", address, array.ctypes.data, array.nbytes, self._stream)

    def download(self, address: int, array: NDArray[Any]) -> None:
        """Waits for the kernels launched so far."""
        landing = array if array.flags.c_contiguous else np.empty(array.shape, array.dtype)
        self._call("cuMemcpyDtoH", landing.ctypes.data, address, landing.nbytes)
        self._uploading.clear()
        if landing is not array:
            array[...] = landing

    def copy(self, address: int, source: int, size: int) -> None:
        self._call("cuMemcpyDtoD", address, source, size)

    def wait(self) -> None:
        """Waits for every stream."""
        self._call("cuCtxSynchronize")

    def load(self, code: bytes, *names: str) -> list[Any]:
        """The named kernels of a cubin, or of PTX."""
        self.make_current()
        module = self._call("cuModuleLoadData", code)
        return [self._call("cuModuleGetFunction", module, name.encode()) for name in names]

    def launch(self, kernel: Any, blocks: int, threads: int, *arguments: int) -> None:
        """Every parameter of the kernel is a pointer or an integer."""
        values = (ctypes.c_uint64 * len(arguments))(*arguments)
        start = ctypes.addressof(values)
        pointers = (ctypes.c_void_p * len(arguments))(*range(start, start + 8 * len(arguments), 8))
        shape, address = (blocks, 1, 1, threads, 1, 1), ctypes.addressof(pointers)
        started = self._mark()
        self._call("cuLaunchKernel", kernel, *shape, 0, self._stream, address, 0)
        self._count_since(started)

    def _mark(self) -> Any:
        event = self._spare_events.pop() if self._spare_events else self._call("cuEventCreate", 0)
        self._driver.cuEventRecord(event, self._stream)  # If it fails, so does the wait for it.
        return event

    @contextmanager
    def timing(self) -> Iterator[None]:
        """Counts the work queued inside toward `take_seconds`."""
        started = self._mark()
        yield
        self._count_since(started)

    def _count_since(self, started: Any) -> None:
        self._timed.append((started, self._mark()))
        if len(self._timed) > _EVENTS_KEPT:
            self._seconds = self.take_seconds()

    def take_seconds(self) -> float:
        """The time in kernels since this was last asked."""
        seconds, self._seconds = self._seconds, 0.0
        while self._timed:
            start, stop = self._timed.pop()
            self._call("cuEventSynchronize", stop)
            seconds += self._call("cuEventElapsedTime", start, stop) / 1000
            self._spare_events += start, stop
        return seconds


def start_driver() -> None:
    """The first half of opening a GPU, as one long call that needs no import and leaves other threads running."""
    ctypes.CDLL("libcuda.so.1").cuInit(0)


@cache
def open_device(ordinal: int) -> Gpu:
    return Gpu(ordinal)


class Buffer:
    """Device memory that grows on demand, and then loses its content."""

    GRANULE = 1 << 21

    def __init__(self, device: Gpu) -> None:
        self._device, self._address, self.size = device, 0, 0

    def reserve(self, size: int) -> int:
        """The address of at least this many bytes."""
        if size > self.size:
            if self.size:
                self._device.free(self._address)  # That takes milliseconds, and what has grown once will again.
                size += size // 8
            self.size, rounded = 0, -(-size // self.GRANULE) * self.GRANULE
            self._address, self.size = self._device.allocate(rounded), rounded
        return self._address

    def holding(self, array: NDArray[Any]) -> int:
        address = self.reserve(array.nbytes)
        self._device.upload(address, array)
        return address
