"""Hands device memory to PyTorch, CuPy and JAX as their own arrays, and finds the memory of theirs."""

import contextlib
import sys
from abc import ABC, abstractmethod
from collections.abc import Callable
from importlib import import_module
from types import SimpleNamespace
from typing import Any, NamedTuple

from ulpcheck.numbers.formats import Format
from ulpcheck.support.errors import IncompleteError, UsageError
from ulpcheck.targets.python.arrays import dtype_name, numpy_dtype


def _integers(address: int, length: int, format: Format) -> Any:
    """Memory as the CUDA array interface describes it. That has no type for bfloat16 or fp8, so views follow."""
    interface = {"shape": (length,), "typestr": f"<i{format.storage_bits // 8}", "data": (address, False), "version": 2}
    interface["typestr"] = "|i1" if format.storage_bits == 8 else interface["typestr"]
    return SimpleNamespace(__cuda_array_interface__=interface)


class DeviceArrays(ABC):
    name: str
    takes_any_alignment = True

    @abstractmethod
    def __init__(self, ordinal: int) -> None: ...

    @abstractmethod
    def wrap(self, address: int, length: int, format: Format) -> Any: ...

    @abstractmethod
    def calling(self) -> contextlib.AbstractContextManager[Any]: ...

    @abstractmethod
    def details(self) -> dict[str, str]: ...

    def padded_length(self, length: int) -> int:
        return length

    def placed(self, function: Callable[..., Any]) -> Callable[..., Any]:
        """The function, with any state of its own on the GPU."""
        return function


class _Torch(DeviceArrays):
    name = "torch"

    def __init__(self, ordinal: int) -> None:
        self._torch = torch = import_module("torch")
        if not torch.cuda.is_available():
            raise IncompleteError(f"PyTorch {torch.__version__} cannot use the GPU; install a build of it with CUDA")
        self._device = torch.device("cuda", ordinal)
        torch.cuda.set_device(self._device)

    def wrap(self, address: int, length: int, format: Format) -> Any:
        torch = self._torch
        if not hasattr(torch, dtype_name(format)):
            raise UsageError(f"PyTorch {torch.__version__} has no {dtype_name(format)}")
        bits = torch.as_tensor(_integers(address, length, format), device=self._device)
        return bits.view(getattr(torch, dtype_name(format)))

    def calling(self) -> Any:
        return self._torch.no_grad()

    def placed(self, function: Any) -> Any:
        return function.to(self._device) if isinstance(function, self._torch.nn.Module) else function

    def details(self) -> dict[str, str]:
        return {"torch": str(self._torch.__version__), "torch cuda": str(self._torch.version.cuda)}


class _CuPy(DeviceArrays):
    name = "cupy"

    def __init__(self, ordinal: int) -> None:
        self._cupy, self._ordinal = import_module("cupy"), ordinal

    def wrap(self, address: int, length: int, format: Format) -> Any:
        cuda, size = self._cupy.cuda, length * format.storage_bits // 8
        memory = cuda.MemoryPointer(cuda.UnownedMemory(address, size, None, self._ordinal), 0)
        return self._cupy.ndarray(length, numpy_dtype(dtype_name(format)), memory)

    def calling(self) -> Any:
        return self._cupy.cuda.Device(self._ordinal)

    def details(self) -> dict[str, str]:
        return {"cupy": self._cupy.__version__}


class _Jax(DeviceArrays):
    name = "jax"
    takes_any_alignment = False
    _LENGTHS = (7, 1031, 1 << 16, 1 << 20, 1 << 24)  # JAX compiles for every length, so there are few.

    def __init__(self, ordinal: int) -> None:
        self._jax = import_module("jax")
        try:
            self._device = self._jax.devices("cuda")[ordinal]
        except (RuntimeError, IndexError):
            raise IncompleteError(f"JAX {self._jax.__version__} cannot use the GPU; install its CUDA plugin") from None

    def wrap(self, address: int, length: int, format: Format) -> Any:
        array = self._jax.numpy.asarray(_integers(address, length, format))
        if array.dtype.itemsize * 8 != format.storage_bits:
            raise UsageError(f"JAX narrows {dtype_name(format)}; leave jax_enable_x64 on")
        return self._jax.lax.bitcast_convert_type(array, numpy_dtype(dtype_name(format)))

    def calling(self) -> Any:
        return self._jax.default_device(self._device)

    def padded_length(self, length: int) -> int:
        return next(each for each in self._LENGTHS if each >= length)

    def details(self) -> dict[str, str]:
        return {"jax": self._jax.__version__, "jaxlib": import_module("jaxlib").__version__}


KINDS: dict[str, type[DeviceArrays]] = {"torch": _Torch, "cupy": _CuPy, "jax": _Jax}


class Found(NamedTuple):
    """A contiguous array on the GPU."""

    address: int
    shape: tuple[int, ...]
    dtype: str
    owner: Any  # Keeps the memory.


def _as_integers(array: Any, convert: Callable[[Any], Any]) -> Any:
    """An array of bools or integers in the type due, if that holds its values."""
    if not str(array.dtype).removeprefix("torch.").startswith(("bool", "int", "uint")):
        return array
    converted = convert(array)
    return converted if bool((converted == array).all()) else array


def find_array(value: Any, ordinal: int, integer_dtype: str | None) -> Found | None:
    """None for anything but an array on that GPU."""
    torch, cupy, jax = map(sys.modules.get, KINDS)
    if torch and isinstance(value, torch.Tensor) and value.device == torch.device("cuda", ordinal):
        array = value.detach().resolve_neg().contiguous()
        array = _as_integers(array, lambda each: each.to(getattr(torch, integer_dtype))) if integer_dtype else array
        return Found(array.data_ptr(), tuple(array.shape), str(array.dtype).removeprefix("torch."), array)
    in_cupy = cupy and isinstance(value, cupy.ndarray) and value.device.id == ordinal
    if not in_cupy and not (jax and isinstance(value, jax.Array) and value.devices() == {jax.devices("cuda")[ordinal]}):
        return None
    array = _as_integers(value, lambda each: each.astype(integer_dtype)) if integer_dtype else value
    array = cupy.ascontiguousarray(array) if cupy and in_cupy else array.block_until_ready()
    return Found(array.data.ptr if in_cupy else array.unsafe_buffer_pointer(), value.shape, array.dtype.name, array)
