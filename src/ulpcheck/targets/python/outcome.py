"""Checks what a Python function returned, and words what it raised. The same holds on the CPU and on a GPU."""

from typing import Any

from ulpcheck.functions import FUNCTIONS
from ulpcheck.numbers.arrays import bits_dtype
from ulpcheck.numbers.formats import BY_DTYPE, Format, IntegerFormat, complex_format
from ulpcheck.support.errors import IncompleteError, UlpcheckError
from ulpcheck.support.user_python.tracebacks import place_of
from ulpcheck.targets.base import Target
from ulpcheck.targets.python.complex_values import complex_dtype
from ulpcheck.targets.python.libraries import Returned, read_array

_SCALAR_ONLY = ("-dimensional arrays can be converted", "length-1 arrays can be converted", "truth value of an array")


def failure_of(what: str, error: BaseException, origin: str) -> UlpcheckError:
    """The exception's message, and the last place in the user's own code that it passed through."""
    if isinstance(error, UlpcheckError):
        return error
    place = f" ({place})" if (place := place_of(error, origin)) else ""
    message = " ".join(str(error).split())[:500]
    hint = "; it must work on whole arrays" if any(each in message for each in _SCALAR_ONLY) else ""
    return IncompleteError(f"{what} {type(error).__name__}{place}: {message}".removesuffix(": ") + hint)


def values_in(target: Target, returned: Any) -> list[Any]:
    """One for each result. Several come as a tuple or a list."""
    count = 1 if target.signature.complex_results else len(target.results)
    values = list(returned) if count > 1 and isinstance(returned, tuple | list) else [returned]
    if len(values) != count:
        raise IncompleteError(f"{target.name} must return {count} arrays, not {len(values)}")
    return values


def result_columns(target: Target, values: list[Any], length: int, gpu: int | None) -> list[Returned]:
    """An array of `length` patterns for each column of results."""
    columns = [_checked(target, *each, length, gpu) for each in zip(values, target.results, strict=False)]
    if not target.signature.complex_results:
        return columns
    ((array, _, library),) = columns
    return [Returned(part, target.results[0].dtype, library) for part in (array.real, array.imag)]


def _dtype(format: Format, is_part: bool) -> str:
    return complex_dtype(format) if is_part else format.dtype


def _checked(target: Target, value: Any, format: Format, length: int, gpu: int | None) -> Returned:
    name, returned = target.name, read_array(value, gpu)
    if returned is None:
        place = "" if gpu is None else f" on the GPU cuda:{gpu}"
        kind = "None" if value is None else type(value).__name__
        raise IncompleteError(f"{name} returned {kind}, not an array{place}")
    array, dtype, library = returned
    if array.shape != (length,):
        raise IncompleteError(f"{name} returned the shape {tuple(array.shape)} for an input of shape {(length,)}")
    due = _dtype(format, target.signature.complex_results)
    if dtype == due or (
        dtype == bits_dtype(format).name and not isinstance(format, IntegerFormat) and _converts(target)
    ):
        return returned
    if isinstance(format, IntegerFormat) and dtype.startswith(("bool", "int", "uint")):
        converted = library.converted(array, format.dtype)
        if (converted == array).all():
            return Returned(converted, format.dtype, library)
    inputs = " and ".join(dict.fromkeys(_dtype(each, target.signature.complex_arguments) for each in target.arguments))
    is_known = dtype in BY_DTYPE or dtype == "bool" or complex_format(dtype)
    raise IncompleteError(
        f"{name} returned the {'' if is_known else 'unknown '}dtype {dtype} for {inputs} inputs, where {due} is due; "
        "convert in the function" + ", or give its result's format with --to" * bool(is_known)
    )


def _converts(target: Target) -> bool:
    """A cast may return its patterns as unsigned integers, since a library may have no dtype for them."""
    known = FUNCTIONS.get(target.function or "")
    return known is not None and known.converts
