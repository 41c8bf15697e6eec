"""The checker's own kernels on a GPU: lane programs, and a few that move bit patterns."""

from collections.abc import Callable, Mapping, Sequence
from functools import cache, cached_property, partial
from itertools import accumulate
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ulpcheck.kernels.cpu.kernel import Kernel, Segments
from ulpcheck.kernels.cuda.compiler import BuildFailure, Nvrtc, build_cached, toolchain
from ulpcheck.kernels.cuda.driver import Buffer, Gpu
from ulpcheck.kernels.cuda.segments import ENTRY, THREADS, to_cuda_kernel
from ulpcheck.kernels.program import Program
from ulpcheck.support.errors import InternalError

_MOVER_THREADS = 256
_LONG_RUN = 1 << 16  # Of consecutive elements. So many are not worth a copy on the device.
_MOVERS = """
#define FOR_EACH_TYPE(DO) DO(1, unsigned char) DO(2, unsigned short) DO(4, unsigned) DO(8, unsigned long long)
#define EACH(at) for (unsigned at = blockIdx.x * blockDim.x + threadIdx.x; at < count; at += gridDim.x * blockDim.x)
#define MOVERS(SIZE, T) \\
  extern "C" __global__ void count##SIZE(unsigned count, T *to, unsigned long long first) { \\
    EACH(at) to[at] = first + at; \\
  } \\
  extern "C" __global__ void fill##SIZE(unsigned count, T *to, unsigned long long bits) { \\
    EACH(at) to[at] = bits; \\
  } \\
  extern "C" __global__ void find##SIZE(unsigned count, const T *in, unsigned long long bits, unsigned *found) { \\
    EACH(at) if (in[at] == bits) *found = 1; \\
  } \\
  extern "C" __global__ void gather##SIZE(unsigned count, T *to, const T *from, const int *indices) { \\
    EACH(at) to[at] = from[indices[at]]; \\
  }
FOR_EACH_TYPE(MOVERS)
"""
_MOVER_NAMES = [f"{name}{size}" for name in ("count", "fill", "find", "gather") for size in (1, 2, 4, 8)]


def own_code(source: str, architecture: str) -> bytes:
    try:
        return build_cached(Nvrtc(), source, architecture)
    except BuildFailure as failure:
        raise InternalError(f"a kernel of ulpcheck's own did not build for {architecture}: {failure}") from None


def own_code_for(kernel: Kernel, manner: str, write: Callable[[Program], str], architecture: str) -> bytes:
    """A CPU kernel's program, built for a GPU. `manner` tells this way of writing it from others."""
    manner = f"{manner} {toolchain(Nvrtc(), architecture)}"
    return kernel.recipe.derived(manner, lambda program: own_code(write(program), architecture))


def segment_code(kernel: Kernel, known: Mapping[str, str], architecture: str) -> bytes:
    return own_code_for(kernel, repr(known), partial(to_cuda_kernel, known=known), architecture)


class Kernels:
    def __init__(self, device: Gpu) -> None:
        self.device = device
        self._loaded: dict[tuple[Kernel, str], Any] = {}
        self._segments, self._rows, self._indices, self._answer = (Buffer(device) for _ in range(4))

    @cached_property
    def _movers(self) -> dict[str, Any]:
        kernels = self.device.load(own_code(_MOVERS, self.device.architecture), *_MOVER_NAMES)
        return dict(zip(_MOVER_NAMES, kernels, strict=True))

    def _move(self, name: str, count: int, *arguments: int) -> None:
        self.device.launch(self._movers[name], -(-count // (8 * _MOVER_THREADS)), _MOVER_THREADS, count, *arguments)

    def count_from(self, first: int, count: int, address: int, item_size: int) -> None:
        self._move(f"count{item_size}", count, address, first)

    def fill(self, bits: int, count: int, address: int, item_size: int) -> None:
        self._move(f"fill{item_size}", count, address, bits)

    def holds(self, bits: int, count: int, address: int, item_size: int) -> bool:
        """Whether a device array has this pattern."""
        landing = self._answer.holding(found := np.zeros(1, np.uint32))
        self._move(f"find{item_size}", count, address, bits, landing)
        self.device.download(landing, found)
        return bool(found[0])

    def gather(self, arrays: Sequence[tuple[int, np.dtype[Any]]], indices: NDArray[np.int64]) -> list[NDArray[Any]]:
        """The same elements of some device arrays, mostly in one download: each must wait its turn on a shared GPU."""
        count = len(indices)
        if count and (len(arrays) <= 2 or count >= _LONG_RUN) and (np.diff(indices) == 1).all():
            runs = [np.empty(count, dtype) for _, dtype in arrays]
            for (address, dtype), run in zip(arrays, runs, strict=True):
                self.device.download(address + int(indices[0]) * dtype.itemsize, run)
            return runs
        *starts, size = accumulate((-(-count * dtype.itemsize // 8) * 8 for _, dtype in arrays), initial=0)
        found = np.empty(size, np.uint8)
        if count:
            landing, positions = self._answer.reserve(size), self._indices.holding(indices.astype(np.int32))
            for (address, dtype), start in zip(arrays, starts, strict=True):
                self._move(f"gather{dtype.itemsize}", count, landing + start, address, positions)
            self.device.download(landing, found)
        return [found[start:].view(dtype)[:count] for (_, dtype), start in zip(arrays, starts, strict=True)]

    def summarise(
        self,
        kernel: Kernel,
        segments: Segments,
        rows: NDArray[np.float64],
        arrays: Mapping[str, int],
        known: Mapping[str, str],
        first: int,
    ) -> NDArray[Any]:
        """A kernel's totals for each segment. See `to_cuda_kernel` for `known` and `first`."""
        device, key = self.device, (kernel, repr(known))
        if key not in self._loaded:
            (self._loaded[key],) = device.load(segment_code(kernel, known, device.architecture), ENTRY)
        summary = kernel.empty_summary(len(segments))
        addresses = {**arrays, "rows": self._rows.holding(rows), "summary": self._answer.reserve(summary.nbytes)}
        pointers = [0 if name in known else addresses[name] for name in kernel.item_sizes]
        table = self._segments.holding(segments.astype(np.int64, copy=False))
        device.launch(self._loaded[key], len(segments), THREADS, table, first, *pointers, *kernel.parameters)
        device.download(addresses["summary"], summary)
        return summary.reshape(summary.shape[::-1]).T


@cache
def kernels_on(device: Gpu) -> Kernels:
    return Kernels(device)
