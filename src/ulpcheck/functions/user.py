"""A user's own mpmath definition, given as FILE.py:NAME."""

import inspect
import math
import sys
import traceback
import types
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

import mpmath

from ulpcheck.errors import UsageError, unknown
from ulpcheck.files import read_text
from ulpcheck.functions.base import NAN, Function, Real

_MAX_BYTES = 16 << 20
_LOAD_PRECISION = 9000  # Constants made at import, such as sqrt(2), must be as good as any later evaluation.


@dataclass(frozen=True)
class Reference:
    """The source itself, so that a worker on another machine needs no file."""

    path: str
    name: str
    source: str

    @staticmethod
    def read(spelling: str) -> "Reference":
        path, _, name = spelling.rpartition(":")
        if not path or not name.isidentifier():
            raise UsageError(f"--reference takes FILE.py:NAME, not {spelling!r}")
        return Reference(str(Path(path).absolute()), name, read_text(path, "reference", _MAX_BYTES))

    def failure(self, what: str, error: BaseException) -> UsageError:
        lines = [frame.lineno for frame in traceback.extract_tb(error.__traceback__) if frame.filename == self.path]
        place = f"{self.path}, line {lines[-1]}" if lines else self.path
        return UsageError(f"the reference {what} ({place}): {type(error).__name__}: {error}")


def _execute(reference: Reference) -> Callable[..., Any]:
    module = types.ModuleType(f"ulpcheck_reference_{abs(hash(reference))}")
    module.__file__ = reference.path
    sys.modules[module.__name__] = module
    folder = str(Path(reference.path).parent)
    sys.path.insert(0, folder)
    try:
        with mpmath.workprec(_LOAD_PRECISION):
            exec(compile(reference.source, reference.path, "exec", dont_inherit=True), module.__dict__)
    except (Exception, SystemExit) as error:
        raise reference.failure("could not be loaded", error) from None
    finally:
        sys.path.remove(folder)
    defined = {name: value for name, value in vars(module).items() if callable(value)}
    if reference.name not in defined:
        raise unknown(f"function in {reference.path}:", reference.name, defined)
    return defined[reference.name]


def _arity(definition: Callable[..., Any], name: str) -> int:
    try:
        parameters = inspect.signature(definition).parameters.values()
    except ValueError:
        return 1
    required = sum(each.default is each.empty and each.kind <= each.POSITIONAL_OR_KEYWORD for each in parameters)
    if required > 2:
        raise UsageError(f"the reference {name} takes {required} arguments; ulpcheck checks functions of one or two")
    return max(required, 1)


def _real(value: Any, name: str) -> Real:
    if isinstance(value, mpmath.mpc):
        return value.real if value.imag == 0 else mpmath.nan
    # A constant such as 0.5 is meant exactly; a float with a full mantissa came from float arithmetic.
    if isinstance(value, float) and math.isfinite(value) and math.frexp(value)[0] * 2**30 % 1:
        raise UsageError(f"the reference {name} returned a Python float, which has only 53 bits; use mpmath throughout")
    try:
        return +mpmath.mpmathify(value)
    except (TypeError, ValueError):
        raise UsageError(f"the reference {name} returned {type(value).__name__}, not a number") from None


def _limit(define: Callable[..., Real], arguments: tuple[float, ...]) -> float:
    """The limit as the zero and infinite arguments are approached, or NaN if there seems to be none."""

    def nearer(x: float, exponent: int) -> Real:
        if x == 0 or math.isinf(x):
            return mpmath.ldexp(math.copysign(1.0, x), exponent if x else -exponent)
        return mpmath.mpf(x)

    near, nearest = (define(*(nearer(x, exponent) for x in arguments)) for exponent in (200, 400))
    if abs(nearest) > 2**100 and abs(nearest) > 2 * abs(near):
        return math.copysign(math.inf, mpmath.sign(nearest))
    if abs(nearest) < 2.0**-100 and abs(nearest) <= abs(near):
        return 0.0
    return float(nearest) if abs(nearest - near) < abs(nearest) * 2.0**-80 else NAN


@cache
def function_of(reference: Reference) -> Function:
    definition = _execute(reference)

    def define(*arguments: Real) -> Real:
        precision = mpmath.mp.prec
        try:
            value = definition(*arguments)
        except (ZeroDivisionError, ValueError):
            return mpmath.nan
        except (Exception, SystemExit) as error:
            if not all(map(mpmath.isfinite, arguments)):
                return mpmath.nan
            raise reference.failure(f"failed at {', '.join(float(x).hex() for x in arguments)}", error) from None
        if mpmath.mp.prec != precision:
            raise UsageError(f"the reference {reference.name} sets mpmath's precision; leave that to ulpcheck")
        return _real(value, reference.name)

    def rule(*arguments: float) -> float | None:
        if any(map(math.isnan, arguments)):
            return NAN
        if all(x and math.isfinite(x) for x in arguments):
            return None
        with mpmath.workprec(2400):
            return _limit(define, arguments) if mpmath.isnan(define(*map(mpmath.mpf, arguments))) else None

    arity = _arity(definition, reference.name)
    return Function(reference.name, define, arity, rule=rule, signs_prescribed=False, trusted=False)


def load_reference(spelling: str) -> Function:
    return function_of(Reference.read(spelling))
