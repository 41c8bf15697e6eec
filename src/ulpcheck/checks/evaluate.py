"""Runs a target on the caller's own arrays, with no scoring."""

import warnings
from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
from numpy.exceptions import ComplexWarning
from numpy.typing import NDArray

from ulpcheck.checks.options import Options
from ulpcheck.numbers.arrays import Bits, Columns, as_values, bits_dtype, value_dtype
from ulpcheck.numbers.formats import Format, from_memory
from ulpcheck.support.errors import UsageError
from ulpcheck.targets.base import Target
from ulpcheck.targets.python.complex_values import complex_dtype, in_pairs, joined
from ulpcheck.workers.caller import Callers
from ulpcheck.workers.executor import Executor
from ulpcheck.workers.local import local_executor


def _typed(given: Any, dtype: np.dtype[Any]) -> NDArray[Any]:
    """Python numbers are rounded to the format. An array of another dtype must convert without change."""
    try:
        with np.errstate(all="ignore"), warnings.catch_warnings(action="ignore", category=ComplexWarning):
            array = np.asarray(given, None if hasattr(given, "dtype") or dtype.kind not in "iu" else object)
            converted = array.astype(dtype, copy=False)
            rounds = dtype.kind not in "iu" and not hasattr(given, "dtype") and array.dtype.kind in "fiu" + dtype.kind
            if array.dtype == dtype or rounds or ((converted.astype(array.dtype) == array) | (array != array)).all():
                return converted
    except (TypeError, ValueError, OverflowError):
        pass
    raise UsageError(f"the target takes {dtype}, which does not hold the values given; convert them first")


def _patterns(array: NDArray[Any], format: Format) -> Bits:
    bits: Bits = from_memory(array.ravel().view(bits_dtype(format)), format)
    if format.padding and (bits >> format.width).any():
        raise UsageError(f"the target takes {format.name}, which does not hold the values given; round them first")
    return bits


def call_once(state: Callers, call: tuple[Columns, int, int]) -> Columns:
    return state.callers[0].call(*call)


def lone_executor(target: Target, options: Options) -> Executor:
    return local_executor(partial(Callers, [target]), [target], 1, 1, options.timeout)


def evaluate_arrays(target: Target, options: Options, given: Sequence[Any]) -> Any:
    signature = target.signature
    dtypes = list(map(value_dtype, target.arguments))
    if signature.complex_arguments:
        dtypes = [np.dtype(complex_dtype(format)) for format in target.arguments[::2]]
    if len(given) != len(dtypes):
        raise UsageError(f"{target.name} takes {len(dtypes)} argument(s), not {len(given)}")
    try:
        arrays = np.broadcast_arrays(*map(_typed, given, dtypes))
    except UsageError:
        raise
    except ValueError as error:
        raise UsageError(str(error)) from None
    parts = [part for array in arrays for part in (array.real, array.imag)] if signature.complex_arguments else arrays
    arguments = tuple(map(_patterns, parts, target.arguments))
    with lone_executor(target, options) as executor:
        columns = executor.call(call_once, (arguments, 0, 1))
    results = [
        as_values(column, format).reshape(arrays[0].shape)
        for column, format in zip(columns, target.results, strict=True)
    ]
    results = [joined(*pair) for pair in in_pairs(results)] if signature.complex_results else results
    return results[0] if len(results) == 1 else tuple(results)
