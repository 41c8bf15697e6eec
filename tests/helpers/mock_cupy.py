"""As much of CuPy as ulpcheck uses, for the stand-in GPU, whose memory is the host's. Tests copy it to cupy.py."""

import contextlib
import ctypes
from types import SimpleNamespace

import numpy as np

from ulpcheck.kernels.cuda.driver import open_device

__version__ = "a stand-in"
cuda = SimpleNamespace(
    UnownedMemory=lambda address, size, owner, gpu: (ctypes.c_char * size).from_address(address),
    MemoryPointer=lambda memory, offset: memory,
    Device=lambda gpu: contextlib.nullcontext(),
)


class ndarray(np.ndarray):
    device = SimpleNamespace(id=0)

    @property
    def data(self):
        return SimpleNamespace(ptr=self.ctypes.data)


def ascontiguousarray(array):
    """A copy in memory that the stand-in knows, as it refuses to read any other."""
    memory = cuda.UnownedMemory(open_device(0).allocate(array.nbytes), array.nbytes, None, 0)
    copy = ndarray(array.shape, array.dtype, memory)
    copy[:] = array
    return copy


def where(*arguments):
    return np.where(*arguments).view(ndarray)


def __getattr__(name):
    return getattr(np, name)
