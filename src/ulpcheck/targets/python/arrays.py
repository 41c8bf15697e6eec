"""Hands bit patterns to NumPy, PyTorch and JAX as their own arrays, and takes them back, converting nothing."""

import contextlib
import ctypes
import functools
import inspect
import os
import sys
from collections.abc import Callable, Iterator
from importlib import import_module
from types import CodeType, ModuleType
from typing import Any

import numpy as np

from ulpcheck.numbers.arrays import Bits
from ulpcheck.numbers.formats import Format
from ulpcheck.support.errors import UsageError
from ulpcheck.support.user_python.introspection import parameters_of

DTYPE_NAMES = {
    "f64": "float64", "f32": "float32", "f16": "float16", "bf16": "bfloat16",
    "e4m3fn": "float8_e4m3fn", "e5m2": "float8_e5m2", "e8m0": "float8_e8m0fnu",
    "i32": "int32", "u32": "uint32", "u64": "uint64",
}  # fmt: skip
# Which library's arrays a package's functions take.
FAMILIES = {"numpy": "numpy", "scipy": "numpy", "ml_dtypes": "numpy", "torch": "torch", "jax": "jax", "jaxlib": "jax"}
_HELPER_DEPTH = 3
_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3


def dtype_name(format: Format) -> str:
    """The scale formats have no dtype, so they travel as bytes."""
    return DTYPE_NAMES.get(format.name, "uint8")


@functools.cache
def numpy_dtype(name: str) -> np.dtype[Any]:
    dtype: np.dtype[Any] = np.dtype(getattr(np, name, None) or getattr(import_module("ml_dtypes"), name))
    return dtype


@functools.cache
def _name_of(dtype: np.dtype[Any]) -> str:
    """NumPy works it out afresh each time, which would show in a sweep."""
    return dtype.name


def prepare_process(wide: bool) -> None:
    """Holds libraries that are yet to load to one CPU thread: the workers already use every core."""
    for name in ("OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS", "NUMBA_NUM_THREADS", "PJRT_NPROC"):
        os.environ[name] = "1"
    os.environ["JAX_PLATFORMS"] = "cpu"
    # Otherwise glibc hands each temporary array back to the kernel, and faults it in again for the next.
    if mallopt := getattr(ctypes.CDLL(None), "mallopt", None):
        mallopt(_M_MMAP_THRESHOLD, 16 << 20)
        mallopt(_M_TRIM_THRESHOLD, 64 << 20)
    # Without this, JAX narrows float64 to float32. With it, a float32 function could widen, so it is not always on.
    if "jax" in sys.modules and wide:
        sys.modules["jax"].config.update("jax_enable_x64", True)
    elif wide:
        os.environ["JAX_ENABLE_X64"] = "1"


class ArrayKind:
    """NumPy's arrays."""

    name = "numpy"
    chunk = 1 << 15  # A function's temporaries stay in the cache.

    def wrap(self, bits: Bits, format: Format) -> Any:
        return bits.view(numpy_dtype(dtype_name(format)))

    def padded_length(self, length: int) -> int:
        return length

    def calling(self) -> contextlib.AbstractContextManager[Any]:
        return contextlib.nullcontext()

    def details(self) -> dict[str, str]:
        found = np.show_config("dicts").get("SIMD Extensions", {}).get("found", [])
        return {"numpy": np.__version__, "numpy dispatch": " ".join(found) or "baseline"}


class _Torch(ArrayKind):
    name = "torch"
    chunk = 1 << 16

    def __init__(self) -> None:
        self._torch = import_module("torch")

    def wrap(self, bits: Bits, format: Format) -> Any:
        if not hasattr(self._torch, dtype_name(format)):
            raise UsageError(f"PyTorch {self._torch.__version__} has no {dtype_name(format)}")
        return self._torch.from_numpy(bits.view(f"i{bits.itemsize}")).view(getattr(self._torch, dtype_name(format)))

    def calling(self) -> contextlib.AbstractContextManager[Any]:
        context: contextlib.AbstractContextManager[Any] = self._torch.no_grad()
        return context

    def details(self) -> dict[str, str]:
        return {"torch": str(self._torch.__version__), "torch dispatch": self._torch.backends.cpu.get_cpu_capability()}


class _Jax(ArrayKind):
    name = "jax"
    chunk = 1 << 16
    # JAX compiles for every length, so there are few. The odd ones still have a vector body and a tail.
    _LENGTHS = (1, 7, 67, 1031, chunk)

    def __init__(self) -> None:
        self._jax = import_module("jax")
        self._jax.config.update("jax_cpu_enable_async_dispatch", False)
        self._cpu = self._jax.devices("cpu")[0]

    def wrap(self, bits: Bits, format: Format) -> Any:
        array = self._jax.device_put(super().wrap(bits, format), self._cpu)
        if _name_of(array.dtype) != dtype_name(format):
            raise UsageError(f"JAX narrows {dtype_name(format)} to {array.dtype.name}; leave jax_enable_x64 on")
        return array

    def padded_length(self, length: int) -> int:
        return next(each for each in self._LENGTHS if each >= length)

    def details(self) -> dict[str, str]:
        return {"jax": self._jax.__version__, "jaxlib": import_module("jaxlib").__version__}


KINDS: dict[str, type[ArrayKind]] = {kind.name: kind for kind in (ArrayKind, _Torch, _Jax)}


def family_of(thing: object) -> str | None:
    """The library that a module, a function, a class or an instance belongs to."""
    if isinstance(thing, np.ufunc):
        return "numpy"
    own = thing.__name__ if isinstance(thing, ModuleType) else getattr(thing, "__module__", None)
    modules = (own, *(each.__module__ for each in (getattr(thing, "__objclass__", type(thing))).__mro__))
    return next(filter(None, (FAMILIES.get(str(module).partition(".")[0]) for module in modules)), None)


def _names(code: CodeType) -> Iterator[str]:
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _names(constant)


def _mentioned(thing: Any, depth: int) -> Iterator[str]:
    """The libraries that a function annotates its parameters with, or refers to, itself or through its helpers."""
    if isinstance(thing, functools.partial):
        yield from _mentioned(thing.func, depth)
    elif family := family_of(thing):
        yield family
    elif depth and inspect.isfunction(code := getattr(thing, "__func__", thing)):
        for annotation in [each.annotation for each in parameters_of(code) if each.annotation is not each.empty][:1]:
            yield from (family for family in KINDS if family in str(annotation).lower().replace("tensor", "torch"))
        names = list(_names(code.__code__))
        yield from (FAMILIES[name] for name in names if name in FAMILIES)
        cells = []
        with contextlib.suppress(ValueError):
            cells = [cell.cell_contents for cell in code.__closure__ or ()]
        for value in (*(code.__globals__.get(name) for name in names), *cells):
            yield from _mentioned(value, depth - 1)
    elif depth and callable(thing) and inspect.isfunction(type(thing).__call__):
        yield from _mentioned(type(thing).__call__, depth)


def likely_kinds(function: Callable[..., Any]) -> list[str]:
    """The kinds of array that a function might take, likeliest first. NumPy also serves the others for constants."""
    if family := family_of(function):
        return [family]
    mentioned = [family for family in _mentioned(function, _HELPER_DEPTH) if family != "numpy"]
    return list(dict.fromkeys([*mentioned, "numpy", *(name for name in KINDS if name in sys.modules)]))


def unwrap(value: Any) -> tuple[Bits, str] | None:
    """Any library's array as NumPy's, holding the same bits, with the name of its dtype. None: it is not an array."""
    torch = sys.modules.get("torch")
    if torch and isinstance(value, torch.Tensor):
        name, integer = str(value.dtype).removeprefix("torch."), getattr(torch, f"int{8 * value.element_size()}", None)
        tensor = value.detach().cpu().resolve_neg()
        raw = integer is not None and value.is_floating_point()
        return (tensor.view(integer) if raw else tensor).numpy(), name
    if not hasattr(value, "__array__") or type(value).__name__ == "MaskedArray":
        return None
    array = np.asarray(value)
    if not array.dtype.isnative:
        array = array.byteswap().view(array.dtype.newbyteorder())
    return array, _name_of(array.dtype)
