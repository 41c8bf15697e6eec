"""What a worker sets before a Python target loads, and which of its libraries a fork server may import beforehand."""

import os
import sys
from collections.abc import Iterable
from importlib import import_module

from ulpcheck.kernels.cpu.fpstate import TargetState
from ulpcheck.support.fork_server.preloading import Preload
from ulpcheck.support.heap import keep_freed_memory

_SLOW_TO_IMPORT = ("jax", "torch")  # Neither starts a thread or opens a GPU until it is used.
_THREAD_COUNTS = ("OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS", "NUMBA_NUM_THREADS", "PJRT_NPROC")
# Each worker that checks an operator would take 25 ms to import these.
_FOR_OPERATORS = (
    "ulpcheck.targets.python.function",
    "ulpcheck.functions.derivative",
    "ulpcheck.screens.composed.catalogued",
    "ulpcheck.screens.composed.evaluator",
    "ulpcheck.screens.double_double.screen",
)
_JAX_VARIABLES = ("JAX_ENABLE_X64", "JAX_PLATFORMS", "XLA_PYTHON_CLIENT_PREALLOCATE")


def environment_for(wide: bool, on_gpu: bool) -> dict[str, str]:
    """`wide` says that an argument or a result has 64 bits."""
    # Without this, JAX narrows float64 to float32. With it, a float32 function could widen, so it is not always on.
    widths = {"JAX_ENABLE_X64": "1"} if wide else {}
    if on_gpu:
        return widths | {"XLA_PYTHON_CLIENT_PREALLOCATE": os.environ.get("XLA_PYTHON_CLIENT_PREALLOCATE", "false")}
    # Each library is held to one thread, since the workers already use every core.
    return widths | dict.fromkeys(_THREAD_COUNTS, "1") | {"JAX_PLATFORMS": "cpu"}


def prepare_for_cpu(wide: bool) -> None:
    os.environ.update(environment_for(wide, on_gpu=False))
    keep_freed_memory()
    if "jax" in sys.modules and wide:
        sys.modules["jax"].config.update("jax_enable_x64", True)


def _import_for_forks(name: str) -> bool:
    """False if that fails or changes the floating-point state: each worker then imports it, and reports that."""
    state = TargetState()
    try:
        with state.loading(name):
            library = import_module(name)
        # A new process draws its own random numbers.
        if name == "torch":
            os.register_at_fork(after_in_child=library.default_generator.seed)
        if "numpy.random" in sys.modules:
            os.register_at_fork(after_in_child=sys.modules["numpy.random"].seed)
    except Exception:
        return False
    return not state.faults()


def preload_for(packages: Iterable[str], wide: bool, on_gpu: bool) -> Preload:
    """For code that may import these packages. A wrong guess costs only time."""
    libraries = tuple(sorted(set(packages).intersection(_SLOW_TO_IMPORT)))
    if not libraries:
        return Preload()
    unread = () if "jax" in libraries else _JAX_VARIABLES
    variables = tuple(item for item in environment_for(wide, on_gpu).items() if item[0] not in unread)
    return Preload(libraries, _import_for_forks, variables, unread, _FOR_OPERATORS)
