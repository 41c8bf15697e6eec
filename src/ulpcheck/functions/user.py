"""A user's own mpmath definition, given as FILE.py:NAME."""

import ast
import math
import re
import sys
import traceback
import types
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext, suppress
from dataclasses import dataclass
from fractions import Fraction
from functools import cache, partial
from pathlib import Path
from typing import Any, NamedTuple

import mpmath
import numpy as np

from ulpcheck.functions.function import Function
from ulpcheck.functions.output import NAN, Real, RealOutput
from ulpcheck.numbers.formats import F32
from ulpcheck.numbers.signature import MAX_ARGUMENTS, Signature
from ulpcheck.support.child_process import flush_output
from ulpcheck.support.errors import IncompleteError, UsageError, unknown
from ulpcheck.support.files import read_text
from ulpcheck.support.fpenv import reset_environment
from ulpcheck.support.isolation import isolated
from ulpcheck.support.user_python.guards import OutOfTime, OwnImports, within_seconds
from ulpcheck.support.user_python.introspection import parameters_of
from ulpcheck.support.user_python.modules import imports_of, module_digests, own_modules_named_in

_MAX_BYTES = 16 << 20
_LOAD_PRECISION = 9000  # Constants made at import, such as sqrt(2), must be as good as any later evaluation.
_LOAD_SECONDS = 60.0
_CALL_SECONDS = 10.0
_TRIAL_INPUTS = [sign * 1.375 * 2.0**power for power in (-2, 0, 1, 2, 3, 4, 6, -6, 10, -20, 20) for sign in (1, -1)]
_Call = Callable[..., tuple[Any, ...] | None]
_SOURCE_OF_PICKLE = re.compile(r"import pickle\n\w+ = pickle\.loads\((b['\"].*)\)\n")


def source_of_pickle(name: str, payload: bytes) -> str:
    """The file that stands for a reference given as a callable. It is part of a plan's identity."""
    return f"import pickle\n{name} = pickle.loads({payload!r})\n"


def describe_reference(spelling: str) -> str:
    path, _, name = spelling.rpartition(":")
    return f"the reference {name} ({Path(path).absolute()})"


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

    @property
    def usual(self) -> Signature:
        """Found in a child process, since the user's code must run to tell."""
        return isolated(describe_reference(f"{self.path}:{self.name}"), lambda _: function_of(self).usual)

    @property
    def arity(self) -> int:
        return self.usual.arity

    def _place(self, error: BaseException) -> str:
        lines = [frame.lineno for frame in traceback.extract_tb(error.__traceback__) if frame.filename == self.path]
        return f"{self.path}, line {lines[-1]}" if lines else self.path

    def failure(self, what: str, error: BaseException) -> UsageError:
        return UsageError(f"the reference {what} ({self._place(error)}): {type(error).__name__}: {error}")

    def hang(self, what: str, seconds: float, error: OutOfTime) -> IncompleteError:
        return IncompleteError(f"the reference {what} within {seconds:g} s ({self._place(error)})")


def _guarded(seconds: float, call: Callable[[], Any]) -> Any:
    try:
        return within_seconds(seconds, call)
    finally:
        reset_environment()  # It may have loaded a library built with -ffast-math.
        flush_output()


def _execute(reference: Reference, imports: AbstractContextManager[None]) -> Callable[..., Any]:
    module = types.ModuleType(f"ulpcheck_reference_{abs(hash(reference))}")
    module.__file__ = reference.path
    try:
        code = compile(reference.source, reference.path, "exec", dont_inherit=True)
        with imports, mpmath.workprec(_LOAD_PRECISION), np.errstate():
            sys.modules[module.__name__] = module
            _guarded(_LOAD_SECONDS, lambda: exec(code, module.__dict__))
    except OutOfTime as error:
        raise reference.hang("did not load", _LOAD_SECONDS, error) from None
    except (Exception, SystemExit) as error:
        raise reference.failure("could not be loaded", error) from None
    defined: dict[str, Callable[..., Any]] = {name: value for name, value in vars(module).items() if callable(value)}
    if reference.name not in defined:
        raise unknown(f"function in {reference.path}:", reference.name, defined)
    return defined[reference.name]


def _arity(definition: Callable[..., Any], name: str) -> int:
    try:
        parameters = parameters_of(definition)
    except ValueError:
        return 1
    required = sum(each.default is each.empty and each.kind <= each.POSITIONAL_OR_KEYWORD for each in parameters)
    if required > MAX_ARGUMENTS:
        raise UsageError(f"the reference {name} takes {required} arguments, and the limit is {MAX_ARGUMENTS}")
    return max(required, 1)


def _spell(arguments: tuple[Real, ...]) -> str:
    return ", ".join(f"{float(x):.9g} ({float(x).hex()})" for x in arguments)


def _too_coarse(name: str, what: str) -> UsageError:
    return UsageError(f"the reference {name} {what}, which has too few bits; use mpmath throughout")


def _real(value: Any, name: str) -> Real:
    if isinstance(value, complex | mpmath.mpc):
        return _real(value.real, name) if value.imag == 0 else mpmath.nan
    if isinstance(value, np.floating) and not isinstance(value, float):
        raise _too_coarse(name, f"returned a NumPy {value.dtype}")
    # A constant such as 0.5 is meant exactly; a float with a full mantissa came from float arithmetic.
    if isinstance(value, float) and math.isfinite(value) and math.frexp(value)[0] * 2**30 % 1:
        raise _too_coarse(name, "returned a Python float")
    if isinstance(value, Fraction):
        return mpmath.mpf(value.numerator) / value.denominator
    if isinstance(value, int | float | np.integer) or hasattr(value, "_mpf_"):
        return +mpmath.mpmathify(value)
    raise UsageError(f"the reference {name} returned {type(value).__name__}, not a number")


def _refuse_floats(define: Callable[..., Real], arity: int, name: str) -> None:
    """Catches mpf(math.sin(x)): the value follows the argument's first 53 bits, and none after them."""
    with mpmath.workprec(256):
        for x in (mpmath.ln2 / 2, mpmath.pi / 2):
            try:
                base, near, nearer = (
                    define(*(x + step + place for place in range(arity))) for step in (0, 2**-30, 2**-90)
                )
            except UsageError:
                continue  # The run may never come here.
            if mpmath.isfinite(base) and base == nearer != near:
                raise _too_coarse(name, "passes its argument through a Python float")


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


def _at_singularity(define: Callable[..., Real], x: Real) -> Real:
    """Where the formula divides by zero: the limit, if both sides share one; and +inf at a pole of both signs."""
    precision = mpmath.mp.prec
    with mpmath.workprec(5 * precision):
        (left, right), (_, farther) = (
            [define(x + mpmath.ldexp(side * abs(x), -bits)) for side in (-1, 1)] for bits in (2 * precision, precision)
        )
    if abs(right) > 2 * abs(farther):
        return -mpmath.inf if max(left, right) < 0 else mpmath.inf
    if 2 * abs(right) < abs(farther):
        return mpmath.mpf(0)
    return +right if abs(left - right) <= mpmath.ldexp(abs(right), -precision) else mpmath.nan


def _count_results(call: _Call, arity: int) -> int:
    """As many as it returns at the first trial input where it has a value."""
    with mpmath.workprec(256), suppress(IncompleteError):
        for x in _TRIAL_INPUTS:
            with suppress(UsageError, ZeroDivisionError):  # The run may never come here.
                if values := call(*(mpmath.mpf(x) + place for place in range(arity))):
                    return len(values)
    return 1


def _output(name: str, call: _Call, arity: int, place: int, count: int) -> RealOutput:
    """The result at `place` among the `count` that the reference returns."""

    def value(*arguments: Real, at_zero_divisor: Callable[[], Real] = lambda: mpmath.nan) -> Real:
        try:
            values = call(*arguments)
        except ZeroDivisionError:
            return at_zero_divisor()
        if values and len(values) != count:
            raise UsageError(
                f"the reference {name} returned {len(values)} result(s) at {_spell(arguments)}, where {count} "
                "were expected; it must return as many at every input, with nan for one that has no value"
            )
        return _real(values[place], name) if values else mpmath.nan

    def define(*arguments: Real) -> Real:
        if arity == 1 and arguments[0] and mpmath.isfinite(arguments[0]):
            return value(*arguments, at_zero_divisor=lambda: _at_singularity(value, arguments[0]))
        return value(*arguments)

    def rule(*arguments: float) -> float | None:
        if any(map(math.isnan, arguments)):
            return NAN
        if all(x and math.isfinite(x) for x in arguments):
            return None
        with mpmath.workprec(2400):
            return _limit(value, arguments) if mpmath.isnan(value(*map(mpmath.mpf, arguments))) else None

    _refuse_floats(value, arity, name)
    return RealOutput(
        name if count == 1 else f"result {place + 1}", define, (F32,) * arity, rule=rule, signs_prescribed=False,
        in_catalogue=False, is_smooth=False, keeps_precision=False, has_signed_zeros=False,
    )  # fmt: skip


class _Loaded(NamedTuple):
    function: Function

    module_digests: Callable[[], dict[str, str]]


def _module_digests(source: str, imports: AbstractContextManager[None], imported: list[str]) -> dict[str, str]:
    pickled = _SOURCE_OF_PICKLE.fullmatch(source)
    with imports:
        named = own_modules_named_in(ast.literal_eval(pickled[1])) if pickled else imports_of(source.encode())
        return module_digests([*named, *imported])


@cache
def _load(reference: Reference) -> _Loaded:
    """Once in a process, and a process that loads a reference ends with its check."""
    # A callable belongs with the caller's modules, as they are.
    own = None if _SOURCE_OF_PICKLE.fullmatch(reference.source) else OwnImports(Path(reference.path).parent)
    imports = own or nullcontext()
    definition = _execute(reference, imports)
    arity = _arity(definition, reference.name)

    def call(*arguments: Real) -> tuple[Any, ...] | None:
        """None where the formula has no value. It raises ZeroDivisionError, since a limit may exist there."""
        precision = mpmath.mp.prec
        try:
            with imports:
                value = _guarded(_CALL_SECONDS, lambda: definition(*arguments))
        except OutOfTime as error:
            raise reference.hang(f"gave no answer at {_spell(arguments)}", _CALL_SECONDS, error) from None
        except ZeroDivisionError:
            raise
        except ValueError:
            return None
        except (Exception, SystemExit) as error:
            if not all(map(mpmath.isfinite, arguments)):
                return None
            raise reference.failure(f"failed at {_spell(arguments)}", error) from None
        if mpmath.mp.prec != precision:
            raise UsageError(f"the reference {reference.name} sets mpmath's precision; leave that to ulpcheck")
        return value if isinstance(value, tuple) and value else (value,)

    count = _count_results(call, arity)
    outputs = tuple(_output(reference.name, call, arity, place, count) for place in range(count))
    return _Loaded(
        Function(reference.name, outputs),
        # Only what is imported by now counts: later imports vary with the inputs that a worker happens to get.
        cache(partial(_module_digests, reference.source, imports, list(own.modules) if own else [])),
    )


def function_of(reference: Reference) -> Function:
    return _load(reference).function


def modules_of(reference: Reference) -> dict[str, str]:
    """A digest of each package that the reference imports."""
    return _load(reference).module_digests()
