"""Runs the command line with a stand-in for the GPU: `python tests/mock_gpu.py run cuda:sqrtf`.

Every kernel is built by the host's C++ compiler, and a block is one thread. That tests the generated source and all
that surrounds the driver. It says nothing of a real GPU's arithmetic.
"""

import contextlib
import ctypes
import os
import re
import subprocess
import tempfile
from pathlib import Path

import numpy as np

from ulpcheck.cli import main
from ulpcheck.kernels.cuda import compiler, driver, launch
from ulpcheck.support.cache import cached, digest
from ulpcheck.support.errors import TargetFault
from ulpcheck.targets.python import libraries

PRELUDE = r"""
#include <math.h>
#include <string.h>
#define THREADS 1
#define __device__
#define __global__
#define __forceinline__ inline
#define __launch_bounds__(...)
#define __shared__
#define __constant__
#define prefetch(...)
#define __syncthreads()
#define __syncwarp()
#define __shfl_xor_sync(mask, value, away) value
struct Index { unsigned x; };
static const Index threadIdx = {0};
Index blockIdx, blockDim, gridDim;
int trapped;
static void __trap() { trapped = 1; }
template <class T> T min(T a, T b) { return a < b ? a : b; }
template <class T> T max(T a, T b) { return a > b ? a : b; }
static void count(unsigned &total, bool condition) { total += condition; }
static unsigned atomicAdd(unsigned *to, unsigned value) { return (*to += value) - value; }
static unsigned atomicOr(unsigned *to, unsigned value) { unsigned old = *to; *to |= value; return old; }
static void atomicMin(unsigned *to, unsigned value) { *to = min(*to, value); }
static void atomicMax(unsigned *to, unsigned value) { *to = max(*to, value); }
static int __clz(unsigned x) { return x ? __builtin_clz(x) : 32; }
static int __clzll(unsigned long long x) { return x ? __builtin_clzll(x) : 64; }
static int __popc(unsigned x) { return __builtin_popcount(x); }
static int __popcll(unsigned long long x) { return __builtin_popcountll(x); }
template <class T> T reversed(T x) { T y = 0; for (T bit = 1; bit; bit <<= 1) y = y << 1 | !!(x & bit); return y; }
static unsigned __brev(unsigned x) { return reversed(x); }
static unsigned long long __brevll(unsigned long long x) { return reversed(x); }
static unsigned __float_as_uint(float x) { unsigned y; memcpy(&y, &x, 4); return y; }
static int __double2loint(double x) { int words[2]; memcpy(words, &x, 8); return words[0]; }
static int __double2hiint(double x) { int words[2]; memcpy(words, &x, 8); return words[1]; }
static double __hiloint2double(int high, int low) { int words[] = {low, high}; return *(double *)words; }
"""
real_build = compiler.Nvrtc.build


def build(self, source, architecture, headers=False):
    if architecture != MockDevice.architecture:
        return real_build(self, source, architecture, headers)

    def compile():
        with tempfile.TemporaryDirectory() as folder:
            flags = [flag for flag in self.flags if re.match("-[ID]", flag)]
            command = ["c++", "-w", "-O0", "-shared", "-fPIC", "-ffp-contract=off", *flags, "-xc++", "-", "-o", "out"]
            done = subprocess.run(command, input=PRELUDE + source, text=True, cwd=folder, capture_output=True)
            if done.returncode:
                raise compiler.BuildFailure(done.stderr)
            return Path(folder, "out").read_bytes()

    return compile() if headers else cached("mock-gpu", digest(PRELUDE, source), compile)


class MockDevice(driver.Gpu):
    name, architecture = "a stand-in", "host"

    def __init__(self, ordinal):
        self.ordinal, self._memory, self._context = ordinal, {}, None
        self._stream, self._uploading = None, []

    def details(self):
        return {"gpu": self.name, "architecture": self.architecture}

    def room_for_processes(self, size):
        return 2

    def allocate(self, size):
        memory = np.full(size, 0xA5, np.uint8)
        self._memory[memory.ctypes.data] = memory
        return memory.ctypes.data

    def free(self, address):
        del self._memory[address]

    def _require_allocated(self, address, size):
        assert any(start <= address <= start + len(held) - size for start, held in self._memory.items())

    def _call(self, function, *arguments):
        if function.startswith("cuMemcpy"):
            function, arguments = function.removesuffix("Async"), arguments[:3]
            on_device = {"HtoD": arguments[:1], "DtoH": arguments[1:2], "DtoD": arguments[:2]}[function[-4:]]
            for address in on_device:
                self._require_allocated(address, arguments[2])
            ctypes.memmove(*arguments)

    def timing(self):
        return contextlib.nullcontext()

    def take_seconds(self):
        return 0.0

    def load(self, code, *names):
        with tempfile.NamedTemporaryFile(prefix=digest(code)) as file:
            Path(file.name).write_bytes(code)
            library = ctypes.CDLL(file.name)
        return [(library, getattr(library, name)) for name in names]

    def launch(self, kernel, blocks, threads, *arguments):
        library, function = kernel
        index, size, grid, trapped = (
            ctypes.c_uint.in_dll(library, name) for name in ("blockIdx", "blockDim", "gridDim", "trapped")
        )
        # Some kernels have a share for each block. The others cover the same lanes with more, smaller blocks.
        size.value, grid.value = 1, blocks * (1 if function.__name__.startswith(("kernel", "block_")) else threads)
        values = list(map(ctypes.c_uint64, arguments))
        for index.value in range(grid.value):
            function(*values)
        if function.__name__ == "kernel" and os.environ.get("MOCK_GPU_MISCOUNTS"):
            summaries = launch.kernels_on(self)._answer.reserve(1)
            ctypes.memset(summaries, 0, 8)
        if trapped.value:
            raise TargetFault("faulted on the GPU with a trap")


class HostTensors(libraries.ON_GPU["torch"]):
    """PyTorch's tensors for the CPU, over the stand-in's memory. Triton's interpreter runs kernels on them."""

    def __init__(self, gpu):
        super().__init__(None)

    def from_gpu(self, address, length, format):
        memory = (ctypes.c_char * (length * format.storage_bits // 8)).from_address(address)
        return self._module.frombuffer(memory, dtype=self._dtype(self._module, format))

    @classmethod
    def read(cls, value, gpu):
        return libraries.Returned(value, str(value.dtype).removeprefix("torch."), cls)


def install():
    compiler.Nvrtc.build, driver.Gpu = build, MockDevice
    if os.environ.get("TRITON_INTERPRET"):
        libraries.ON_GPU["torch"] = HostTensors


if __name__ == "__main__":
    install()
    main()
