"""A Python function over arrays."""

import functools
import inspect
import sys
from collections.abc import Callable, Sequence
from contextvars import copy_context
from dataclasses import dataclass, replace
from types import ModuleType
from typing import Any

import numpy as np

from ulpcheck.functions import find_function
from ulpcheck.functions.variation import as_its_library_spells, parameter_names, settled
from ulpcheck.kernels.cpu.fpstate import TargetState
from ulpcheck.kernels.cpu.script import Step
from ulpcheck.numbers.arrays import Columns, picked
from ulpcheck.numbers.formats import F64, Rounding
from ulpcheck.numbers.signature import Signature
from ulpcheck.support.errors import UlpcheckError, UsageError, unknown
from ulpcheck.support.fork_server.preloading import Preload
from ulpcheck.support.parameters import Parameters, settings_of, spell_parameters
from ulpcheck.support.user_python import by_name, by_value
from ulpcheck.support.user_python.introspection import is_triton_kernel
from ulpcheck.targets.base import Runner, Target
from ulpcheck.targets.naming import implied_parameters, python_function
from ulpcheck.targets.native.loader import instruction_sets
from ulpcheck.targets.native.runners import copy_like
from ulpcheck.targets.python.binding import (
    NO_SETTING,
    Binding,
    binding_in_file,
    binding_of,
    given_parameters,
    in_its_shape,
)
from ulpcheck.targets.python.casts import with_cast
from ulpcheck.targets.python.choice import FAMILIES, family_of, first_accepted, likely_on_cpu, ones
from ulpcheck.targets.python.complex_values import CMATH_NOTE, cmath_on_arrays
from ulpcheck.targets.python.gradients import differentiated, end_to_end, in_its_grad_mode, require_gradients
from ulpcheck.targets.python.libraries import ON_CPU, ArrayLibrary, name_of
from ulpcheck.targets.python.outcome import failure_of, result_columns, values_in
from ulpcheck.targets.python.preload import preload_for, prepare_for_cpu
from ulpcheck.targets.request import Request
from ulpcheck.targets.spelling import Spelling


def _require_rounding(library: str | None, rounding: Rounding) -> None:
    if library == "jax" and rounding != "nearest":
        raise UsageError(f"--rounding {rounding} cannot apply to JAX, which sets the rounding mode itself")


@dataclass(frozen=True, kw_only=True)
class PythonTarget(Target):
    code: by_name.Named | by_value.Pickled
    origin: str  # The file that defines it, for messages.
    library: str | None  # Whose arrays it takes. None: only the loaded function can tell.
    rounding: Rounding
    given: Parameters = ()  # --param.
    gradient: int | None = None

    @property
    def is_wide(self) -> bool:
        return any(format.width == 64 for format in self.signature.formats)

    @property
    def preload(self) -> Preload:
        return preload_for([*self.code.packages(), self.library or ""], self.is_wide, on_gpu=False)

    @property
    def family(self) -> str | None:
        """The array library whose own function it is. None for the user's."""
        module = self.name.rpartition(":")[0]
        return None if module.endswith(".py") else FAMILIES.get(module.partition(".")[0])

    def module_digests(self) -> dict[str, str]:
        return self.code.module_digests()

    def open(self) -> Runner:
        state = TargetState(self.rounding)
        prepare_for_cpu(self.is_wide)
        try:
            with state.loading(self.fingerprint):
                function = self.function_of(self.code.load())
                return _PythonRunner(self, function, self._library_for(function), state)
        except (Exception, SystemExit) as error:
            raise failure_of(f"loading {self.name} raised", error, self.origin) from None

    def function_of(self, found: Any) -> Any:
        if torch := sys.modules.get("torch"):
            torch.set_num_threads(1)
            if isinstance(found, torch.dtype):
                return functools.partial(torch.Tensor.to, dtype=found)
            if isinstance(found, type) and issubclass(found, torch.nn.Module):
                format, settings = self.arguments[0], settings_of(self.given)
                if format == F64 and "dtype" in inspect.signature(found).parameters:
                    settings["dtype"] = torch.float64  # Or else a weight would be rounded to float32 on the way.
                module = given_parameters(found, settings, self.function, self.name)[0]().eval()
                return module.to(getattr(torch, format.dtype)) if list(module.parameters()) else module
        if is_triton_kernel(found):
            raise UsageError(f"{self.name} is a Triton kernel; add --device cuda")
        if not callable(found):
            raise UsageError(f"{self.name} is {type(found).__name__}, not a function")
        return cmath_on_arrays(found) if self.name.startswith("cmath:") else found

    def callable_on(self, library: ArrayLibrary, function: Any) -> tuple[Callable[..., Any], dict[str, str]]:
        """What `function_of` gave, ready for this library's arrays; and details of any parameter that it lacks."""
        settings, placed = settings_of(self.given), library.placed(function)
        name, is_librarys = self.name.rpartition(":")[2], self.family is not None
        # A class that the target names was made with them.
        settings = {} if isinstance(self.code, by_name.Named) and name == type(function).__name__ else settings
        settings = as_its_library_spells(settings, library.name) if is_librarys else settings
        shaped = in_its_shape(placed, self.function, library.name) if is_librarys else placed
        call, left = given_parameters(shaped, settings, self.function, self.name if is_librarys else None)
        if self.gradient:
            call = differentiated(call, library.name, self.gradient, self.name)
        elif library.name == "torch" and not (is_librarys and inspect.isroutine(function)):
            call = in_its_grad_mode(call)
        return call, {"parameters for the definition alone": ", ".join(left)} if left else {}

    def _library_for(self, function: Callable[..., Any]) -> ArrayLibrary:
        def attempt(name: str) -> None:
            library = ON_CPU[name](None)
            with np.errstate(all="ignore"), library.calling():
                self.callable_on(library, function)[0](*library.host_arguments(ones(self.arguments), self.signature))

        names = [self.library] if self.library else likely_on_cpu(function)
        _require_rounding(names[0], self.rounding)
        name = first_accepted(names, attempt)
        _require_rounding(name, self.rounding)
        return ON_CPU[name](None)


class _PythonRunner(Runner):
    def __init__(
        self, target: PythonTarget, function: Callable[..., Any], library: ArrayLibrary, state: TargetState
    ) -> None:
        self._target, self._found, self._library, self._state = target, function, library, state
        self._function, self._details = target.callable_on(library, function)
        self._writes_directly = False
        with np.errstate(all="ignore"):  # Entering that for each call would show in a sweep.
            self._quiet = copy_context()
        # PyTorch's own functions keep no state and return new tensors, so their results can wait to be read.
        self.joins_calls = (
            library.name == target.family == "torch"
            and inspect.isroutine(function)
            and len(target.results) == 1
            and not target.signature.complex_arguments
        )

    def run(self, arguments: Columns, results: Columns) -> None:
        self._run(arguments, results, on_copies=True)

    def _direct_call(self, arguments: Columns, results: Columns) -> Callable[[], None]:
        target, library = self._target, self._library
        inputs = tuple(map(library.from_host, arguments, target.arguments))
        outputs = tuple(map(library.from_host, results, target.results))

        def call() -> None:
            try:
                with self._state:
                    self._quiet.run(self._function, *inputs, out=outputs)
            except (Exception, SystemExit) as error:
                raise failure_of(f"{target.name} raised", error, target.origin) from None

        return call

    def step(self, arguments: Columns, results: Columns) -> Step:
        """A ufunc takes so little time that its arrays are worth making ahead."""
        if self._writes_directly:
            return Step(finish=self._direct_call(arguments, results))
        return super().step(arguments, results)

    def run_on_scratch(self, arguments: Columns, results: Columns) -> None:
        self._run(arguments, results, on_copies=False)

    def run_parts(self, blocks: Columns, parts: Sequence[Sequence[slice]], results: Columns) -> None:
        target, (column,) = self._target, results
        # An ordinary call comes first, to word whatever is wrong with the function's results.
        first = tuple(block[own[0]] for block, own in zip(blocks, parts, strict=True))
        self.run(first, (column[: len(first[0])],))
        try:
            tensors = self._library.host_arguments(blocks, target.signature)
            sides = (map(tensor.__getitem__, own) for tensor, own in zip(tensors, parts, strict=True))
            calls = list(zip(*sides, strict=True))
            with self._state:
                returned = end_to_end(self._function, calls)
            (found,) = result_columns(target, [returned], len(column), None)
            column[:] = found.array.view(column.dtype)
        except (Exception, SystemExit) as error:
            raise failure_of(f"{target.name} raised", error, target.origin) from None

    def _run(self, arguments: Columns, results: Columns, on_copies: bool) -> None:
        target, library = self._target, self._library
        if self._writes_directly and all(column.flags.c_contiguous for column in results):
            return self._direct_call(arguments, results)()
        try:
            with np.errstate(all="ignore"), library.calling():
                if 0 < len(results[0]) <= library.host_chunk:
                    self._run_chunk(arguments, results, on_copies)
                else:
                    for start in range(0, len(results[0]), library.host_chunk):
                        part = slice(start, start + library.host_chunk)
                        self._run_chunk(picked(arguments, part), picked(results, part), on_copies)
        except (Exception, SystemExit) as error:
            raise failure_of(f"{target.name} raised", error, target.origin) from None

    def _run_chunk(self, arguments: Columns, results: Columns, on_copies: bool) -> None:
        target, count, is_complex = self._target, len(results[0]), self._target.signature.complex_arguments
        if (length := self._library.padded_length(count)) != count:
            arguments = tuple(np.resize(column, length) for column in arguments)
        elif on_copies and not is_complex:  # The function may overwrite or keep what it is given.
            arguments = tuple(map(copy_like, arguments, arguments))
        inputs = self._library.host_arguments(arguments, target.signature)
        with self._state:
            returned = self._function(*inputs)
        values = values_in(target, returned)
        for column, found in zip(results, result_columns(target, values, length, None), strict=True):
            bits = found.array.view(column.dtype)
            column[:] = bits if length == count else bits[:count]
        for value in values if target.rounding != "nearest" else ():
            _require_rounding(family_of(value), target.rounding)
        # A ufunc that has shown its results' dtypes needs no copies: it changes no input and writes every result.
        if isinstance(self._function, np.ufunc) and self._library.name == "numpy" and not is_complex:
            self._writes_directly = [name_of(value.dtype) for value in values] == [
                each.dtype for each in target.results
            ]

    def state_faults(self) -> list[str]:
        return self._state.faults()

    def details(self) -> dict[str, str]:
        details = {"arrays": self._library.name, "instruction sets": instruction_sets(), **self._library.details()}
        # The function's own package, and those that its module imports.
        used = [value for value in getattr(self._found, "__globals__", {}).values() if isinstance(value, ModuleType)]
        names = [self._target.name.partition(":")[0], *(module.__name__ for module in used)]
        packages = {name.partition(".")[0] for name in names} - sys.stdlib_module_names - {"__main__"}
        versions = {name: getattr(sys.modules.get(name), "__version__", None) for name in sorted(packages)}
        return details | self._details | {name: str(version) for name, version in versions.items() if version}


def _named_by(spelling: Spelling, must_exist: bool) -> by_name.Named:
    _, module, name = spelling
    return by_name.in_file(module, name) if module.endswith(".py") else by_name.in_module(module, name, must_exist)


def likely_preload(spelling: Spelling, on_gpu: bool) -> Preload:
    """That of a target whose formats are not yet known. An error is left for resolving it to report."""
    try:
        return preload_for(_named_by(spelling, must_exist=False).packages(), False, on_gpu)
    except UlpcheckError:
        return Preload()


def _of_gradient(signature: Signature, gradient: int, label: str, library: str | None) -> Signature:
    """A gradient has the format of its argument."""
    if library:
        require_gradients(library, label)
    if gradient > signature.arity:
        raise UsageError(f"--gradient {gradient} cannot apply to {label}, which takes {signature.arity} argument(s)")
    own = signature.arguments[gradient - 1]
    return replace(signature, results=(own,)) if len(signature.results) == 1 else signature


def _own_parameters(binding: Binding | None, named: str | None, request: Request) -> Parameters:
    """Of what the target has bound, that which its definition has a name for."""
    function = None if request.reference else request.function_name(named)
    if binding is None or not (function or (request.reference and any(binding[2:5]))):
        return ()
    names = request.reference.keywords if request.reference else parameter_names(function or "")
    settings = {key: value for key, value in binding.settings(function, names).items() if key in names}
    if request.function and function:  # The form that the user names stands, whatever the target's own is.
        implied = settings_of(implied_parameters(binding.module, find_function(function).name))
        settings = {
            key: value for key, value in settings.items() if key != "approximate" and implied.get(key, ()) != value
        }
    # A reference keeps its own default for what is no single value. The catalogue's would be a guess.
    return spell_parameters({key: value for key, value in settings.items() if function or value != NO_SETTING})


def resolve_python(
    target: Spelling | Callable[..., Any],
    request: Request,
    abi: str | None = None,
    gradient: int | None = None,
    setup: str | None = None,
) -> PythonTarget:
    if abi is not None and abi not in ON_CPU:
        raise unknown("kind of array for --abi:", abi, ON_CPU)
    code: by_name.Named | by_value.Pickled
    library = abi
    if isinstance(target, Spelling):
        _, module, name = target
        code = _named_by(target, not request.remote)
        named = python_function("__main__" if module.endswith(".py") else module, name)
        if (
            (binding := binding_in_file(code, str(target)))
            and binding.function
            and binding.function.startswith(named or "")
        ):
            named = binding.function  # It says more than the name that it was given, as gelu_tanh does for gelu.
        code = code.with_setup(setup) if setup else code
        if not module.endswith(".py"):
            library = library or FAMILIES.get(module.partition(".")[0])
    else:
        binding = binding_of(target)
        module, name, named = binding.module, binding.name, binding.function
        code = by_value.pickled(target, name, setup)
    _require_rounding(library, request.rounding)
    named, request = with_cast("" if module.endswith(".py") else module, name, named, request)
    if in_cmath := module == "cmath":
        if request.formats not in ((), (F64,)):
            raise UsageError(f"cmath:{name} works in c128 alone")
        request, library = replace(request, formats=(F64,), is_complex=True), "numpy"
    given, own = request.parameters, _own_parameters(binding, named, request)
    request = replace(request, parameters=spell_parameters(settings_of((*own, *given))))
    signature = request.signature(named)
    if named and not (request.function or request.reference) and request.parameters:
        named = settled(named, request.parameters)[0]  # A parameter may choose another entry, as gelu's does.
    if gradient:
        signature = _of_gradient(signature, gradient, f"{module}:{name}", library)
    return PythonTarget(
        name=f"{module}:{name}",
        function=request.function_name(named),
        signature=signature,
        parameters=own,
        implied=implied_parameters(binding.module if binding else module * (not module.endswith(".py")), named),
        takes_parameters=True,
        given=given,
        gradient=gradient,
        takes_vectors=not in_cmath,
        notes=(CMATH_NOTE,) * in_cmath,
        details={"arrays": abi} if abi else {},
        fingerprint=code.fingerprint,
        code=code,
        origin=getattr(sys.modules.get(module), "__file__", None) or module,
        library=library,
        rounding=request.rounding,
    )
