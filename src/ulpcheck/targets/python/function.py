"""A Python function over arrays."""

import functools
import os
import sys
import traceback
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from types import ModuleType
from typing import Any

import numpy as np

from ulpcheck.kernels.cpu.fpstate import TargetState
from ulpcheck.numbers.arrays import Bits, Columns, bits_dtype
from ulpcheck.numbers.formats import Format, IntegerFormat, Rounding, find_format
from ulpcheck.numbers.signature import spell_formats
from ulpcheck.support.errors import IncompleteError, UlpcheckError, UsageError, unknown
from ulpcheck.support.user_python import by_name, by_value
from ulpcheck.targets.base import Runner, Target
from ulpcheck.targets.naming import python_function
from ulpcheck.targets.native.calls import aligned_copy
from ulpcheck.targets.native.loader import instruction_sets
from ulpcheck.targets.python.arrays import (
    DTYPE_NAMES,
    FAMILIES,
    KINDS,
    ArrayKind,
    dtype_name,
    family_of,
    likely_kinds,
    prepare_process,
    unwrap,
)
from ulpcheck.targets.request import Request
from ulpcheck.targets.spelling import Spelling

_CAST_NAMES = {name: format for format, name in DTYPE_NAMES.items() if "float" in name} | {"half": "f16"}
_SCALAR_ONLY = ("-dimensional arrays can be converted", "length-1 arrays can be converted", "truth value of an array")
_PROBE_LENGTH = 7
_OWN_FOLDER = str(Path(__file__).parents[2]) + os.sep


def _require_rounding(kind: str | None, rounding: Rounding) -> None:
    if kind == "jax" and rounding != "nearest":
        raise UsageError(f"--rounding {rounding} cannot apply to JAX, which sets the rounding mode itself")


def failure_of(what: str, error: BaseException, origin: str) -> UlpcheckError:
    """The exception's message, and the last place in the user's own code that it passed through."""
    if isinstance(error, UlpcheckError):
        return error
    frames = traceback.extract_tb(error.__traceback__)
    frames_outside = [each for each in frames if not each.filename.startswith((_OWN_FOLDER, "<frozen"))]
    own = [each for each in frames_outside if "-packages" not in each.filename] or frames_outside
    # Code that was pickled by value has lost its file's name.
    place = f" ({own[-1].filename.replace('<dynamic-code>', origin)}, line {own[-1].lineno})" if own else ""
    message = " ".join(str(error).split())[:500]
    hint = "; it must work on whole arrays" if any(each in message for each in _SCALAR_ONLY) else ""
    return IncompleteError(f"{what} {type(error).__name__}{place}: {message}".removesuffix(": ") + hint)


@dataclass(frozen=True, kw_only=True)
class PythonTarget(Target):
    code: by_name.Named | by_value.Pickled
    origin: str  # The file that defines it, for messages.
    kind: str | None  # None: only the loaded function can tell.
    rounding: Rounding

    def module_digests(self) -> dict[str, str]:
        return self.code.module_digests()

    def open(self) -> Runner:
        state = TargetState(self.rounding)
        prepare_process(wide=any(format.width == 64 for format in self.arguments + self.results))
        try:
            with state.loading(self.fingerprint):
                function = self.function_of(self.code.load())
                kind = self._kind(function)
        except (Exception, SystemExit) as error:
            raise failure_of(f"loading {self.name} raised", error, self.origin) from None
        return _PythonRunner(self, function, kind, state)

    def function_of(self, found: Any) -> Any:
        if torch := sys.modules.get("torch"):
            torch.set_num_threads(1)
            if isinstance(found, torch.dtype):
                return functools.partial(torch.Tensor.to, dtype=found)
            if isinstance(found, type) and issubclass(found, torch.nn.Module):
                return found()
        if not callable(found):
            raise UsageError(f"{self.name} is {type(found).__name__}, not a function")
        return found

    def _kind(self, function: Callable[..., Any]) -> ArrayKind:
        """The likeliest kind of array that the function accepts."""
        names = [self.kind] if self.kind else likely_kinds(function)
        _require_rounding(names[0], self.rounding)
        for name in names if len(names) > 1 else ():
            kind = KINDS[name]()
            ones = [np.full(_PROBE_LENGTH, format.encode(1), bits_dtype(format)) for format in self.arguments]
            try:
                with np.errstate(all="ignore"), kind.calling():
                    function(*map(kind.wrap, ones, self.arguments))
            except Exception:
                continue
            _require_rounding(name, self.rounding)
            return kind
        return KINDS[names[0]]()


class _PythonRunner(Runner):
    def __init__(self, target: PythonTarget, function: Callable[..., Any], kind: ArrayKind, state: TargetState) -> None:
        self._target, self._function, self._kind, self._state = target, function, kind, state
        self._writes_directly = False

    def run(self, arguments: Columns, results: Columns) -> None:
        try:
            with np.errstate(all="ignore"), self._kind.calling():
                if self._writes_directly and results[0].flags.c_contiguous:
                    inputs = list(map(self._kind.wrap, arguments, self._target.arguments))
                    output = self._kind.wrap(results[0], self._target.results[0])
                    with self._state:
                        self._function(*inputs, out=output)
                    return
                for start in range(0, len(results[0]), self._kind.chunk):
                    part = slice(start, start + self._kind.chunk)
                    self._run_chunk([column[part] for column in arguments], [column[part] for column in results])
        except (Exception, SystemExit) as error:
            raise failure_of(f"{self._target.name} raised", error, self._target.origin) from None

    def _run_chunk(self, arguments: list[Bits], results: list[Bits]) -> None:
        count = len(results[0])
        length = self._kind.padded_length(count)
        # Copies, which the function may overwrite or keep.
        copies = (_copy_like(column) if length == count else np.resize(column, length) for column in arguments)
        inputs = list(map(self._kind.wrap, copies, self._target.arguments))
        with self._state:
            returned = self._function(*inputs)
        values = returned if len(results) > 1 and isinstance(returned, tuple | list) else [returned]
        if len(values) != len(results):
            raise IncompleteError(f"{self._target.name} must return {len(results)} arrays, not {len(values)}")
        for column, value, format in zip(results, values, self._target.results, strict=True):
            column[:] = self._bits(value, format, length)[:count]
        # A ufunc that has shown its result's dtype needs no copies: it changes no input and writes every result.
        if isinstance(self._function, np.ufunc) and self._kind.name == "numpy" and len(results) == 1:
            self._writes_directly = returned.dtype.name == dtype_name(self._target.results[0])

    def _bits(self, value: Any, format: Format, length: int) -> Bits:
        name, unwrapped = self._target.name, unwrap(value)
        if unwrapped is None:
            raise IncompleteError(f"{name} returned {'None' if value is None else type(value).__name__}, not an array")
        array, dtype = unwrapped
        if array.shape != (length,):
            raise IncompleteError(f"{name} returned the shape {array.shape} for an input of shape {(length,)}")
        if self._target.rounding != "nearest":
            _require_rounding(family_of(value), self._target.rounding)
        if dtype == dtype_name(format) or (self._target.function == "cast" and dtype == bits_dtype(format).name):
            return array.view(bits_dtype(format))
        if isinstance(format, IntegerFormat) and dtype.startswith(("bool", "int", "uint")):
            narrowed: Bits = array.astype(dtype_name(format))
            if np.array_equal(narrowed, array):
                return narrowed.view(bits_dtype(format))
        raise IncompleteError(
            f"{name} returned the dtype {dtype} for {dtype_name(self._target.arguments[0])} inputs, where "
            f"{dtype_name(format)} is due; convert in the function, or give its result's format with --to"
        )

    def state_faults(self) -> list[str]:
        return self._state.faults()

    def details(self) -> dict[str, str]:
        details = {"arrays": self._kind.name, "instruction sets": instruction_sets(), **self._kind.details()}
        # The function's own package, and those that its module imports.
        used = [value for value in getattr(self._function, "__globals__", {}).values() if isinstance(value, ModuleType)]
        names = [self._target.name.partition(":")[0], *(module.__name__ for module in used)]
        packages = {name.partition(".")[0] for name in names} - sys.stdlib_module_names - {"__main__"}
        versions = {name: getattr(sys.modules.get(name), "__version__", None) for name in sorted(packages)}
        return details | {name: str(version) for name, version in versions.items() if version}


def _copy_like(column: Bits) -> Bits:
    """A copy with the same alignment and stride."""
    step = max(abs(column.strides[0]) // column.itemsize, 1)
    return aligned_copy(column, column.ctypes.data, step)


def _describe(function: Any) -> tuple[str, str, str | None]:
    """A callable's module, its name, and what it computes. Settings other than gelu's form leave that in doubt."""
    settings: dict[str, Any] = {}
    if isinstance(function, functools.partial):
        settings = function.keywords | ({"": function.args} if function.args else {})
        function = function.func
    if not hasattr(function, "__name__"):  # An instance, such as torch.nn.GELU().
        attributes = getattr(function, "__dict__", {})
        settings |= {key: attributes[key] for key in ("approximate", "beta") if key in attributes}
        if isinstance(settings.get("beta"), int | float) and settings["beta"] == 1:
            del settings["beta"]
    name = str(getattr(function, "__name__", type(function).__name__))
    module = str(getattr(function, "__module__", None) or "")
    if not module:
        scipy = name in vars(sys.modules.get("scipy.special", sys)) and getattr(np, name, None) is not function
        module = "scipy.special" if scipy else family_of(function) or "python"
    named = python_function(module, name)
    if named in ("gelu", "gelu_tanh") and "approximate" in settings:
        named = "gelu_tanh" if settings.pop("approximate") in (True, "tanh") else "gelu"
    return module, name, None if settings else named


def _with_cast(module: str, name: str, named: str | None, request: Request) -> tuple[str | None, Request]:
    """A library's dtype, such as torch:bfloat16, stands for the cast to it."""
    to = _CAST_NAMES.get(name.rpartition(".")[2]) if module.partition(".")[0] in FAMILIES else None
    if not to:
        return named, request
    if request.to not in ((), (find_format(to),)):
        raise UsageError(f"{module}:{name} casts to {to}, so --to {spell_formats(request.to)} cannot apply to it")
    return "cast", replace(request, to=(find_format(to),))


def resolve_python(target: Spelling | Callable[..., Any], request: Request, abi: str | None = None) -> PythonTarget:
    if abi is not None and abi not in KINDS:
        raise unknown("kind of array for --abi:", abi, KINDS)
    code: by_name.Named | by_value.Pickled
    kind = abi
    if isinstance(target, Spelling):
        _, module, name = target
        if module.endswith(".py"):
            code, named = by_name.in_file(module, name), python_function("", name)
        else:
            code, named = by_name.in_module(module, name, not request.remote), python_function(module, name)
            kind = kind or FAMILIES.get(module.partition(".")[0])
    else:
        module, name, named = _describe(target)
        code = by_value.pickled(target, name)
    _require_rounding(kind, request.rounding)
    named, request = _with_cast("" if module.endswith(".py") else module, name, named, request)
    return PythonTarget(
        name=f"{module}:{name}",
        function=request.function_name(named),
        signature=request.signature(named),
        takes_vectors=True,
        details={"arrays": abi} if abi else {},
        fingerprint=code.fingerprint,
        code=code,
        origin=getattr(sys.modules.get(module), "__file__", None) or module,
        kind=kind,
        rounding=request.rounding,
    )
