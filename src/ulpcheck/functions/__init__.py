"""The catalogue of functions: each one's definition, domain, range, monotonic stretches and special cases."""

from collections.abc import Mapping
from functools import cache, partial

from ulpcheck.functions import (
    activations,
    array_arithmetic,
    complex_functions,
    elementary,
    exact_outputs,
    exact_reals,
    higher,
    integer_results,
    rounding,
    scientific,
    several_arguments,
    trigonometric,
)
from ulpcheck.functions.function import Function
from ulpcheck.functions.operator import Operator
from ulpcheck.functions.output import Output
from ulpcheck.numbers.formats import Rounding
from ulpcheck.numbers.signature import Signature
from ulpcheck.support.description import name_constant
from ulpcheck.support.errors import UsageError, unknown
from ulpcheck.support.lazy_mapping import LazyMapping

_MODULES = {
    "Circular": trigonometric, "Exponentials, logarithms and roots": elementary, "Error, gamma and Bessel": higher,
    "Activations": activations, "Arithmetic, powers and norms": several_arguments, "Rounding and casts": rounding,
    "Signs, remainders and extremes": exact_reals, "Integer results": integer_results, "Bits": exact_outputs,
    "Complex": complex_functions, "Array arithmetic": array_arithmetic, "Special functions of arrays": scientific,
}  # fmt: skip


def _named(output: Output) -> Output:
    for each in (output, *output.in_mode.values()):
        name_constant(each, each.key or f"operator {each.name}")
    return output


def _as_function(entry: Function | Output | Operator) -> Function:
    """A function of one result may be listed as just its output, or as just its formula."""
    if not isinstance(entry, Function):
        entry = entry.function() if isinstance(entry, Operator) else Function.of(entry)
    for output in entry.outputs:
        _named(output)
    return entry


_ENTRIES = [entry for module in _MODULES.values() for entry in module.ALL]
FAMILIES = {title: [entry.name for entry in module.ALL] for title, module in _MODULES.items()}
OPERATORS = {each.name: each for each in _ENTRIES if isinstance(each, Operator)}
# Whatever has parameters, or is differentiated as a plain formula.
FORMULAS = OPERATORS | {each.name: each for each in (*activations.FORMULAS, *array_arithmetic.FORMULAS)}
FUNCTIONS: Mapping[str, Function] = LazyMapping({each.name: partial(_as_function, each) for each in _ENTRIES})
# The standards' other names for them. Some differ in the type of an argument or of the result.
SYNONYMS = {
    "logp1": "log1p", "pow10": "exp10", "roundeven": "rint", "scalbn": "ldexp", "scalbln": "ldexp", "drem": "remainder",
    "llrint": "lrint", "llround": "lround", "nexttoward": "nextafter", "fmaxmag": "maxmag", "fminmag": "minmag",
    "finite": "isfinite", "gamma_r": "lgamma_r", "fdivide": "div",
}  # fmt: skip
_ON_COMPLEX = {"fabs": "cabs"}  # Any other takes a "c" before its name.

# An output may be used without its function, as another's part. An operator's is not made until then.
for _entry in _ENTRIES:
    if not isinstance(_entry, Operator):
        _as_function(_entry)


def find_function(name: str) -> Function:
    try:
        return FUNCTIONS[SYNONYMS.get(name, name)]
    except KeyError:
        raise unknown("function", name, [*FUNCTIONS, *SYNONYMS]) from None


@cache
def in_formats(output: Output, signature: Signature) -> Output:
    """The definition of an output for a signature of just that output."""
    changed = output.in_formats(signature) if output.in_formats else None
    return output if changed is None else _named(changed)


def name_in_mode(name: str, mode: Rounding) -> str:
    """The name of the catalogue entry that defines a function in this rounding mode."""
    function = find_function(name)
    return function.by_rounding.get(mode, function.name)


def on_complex(name: str) -> str:
    """The name of the function for complex arguments: cexp for exp."""
    function = find_function(name)
    for each in (function.name, _ON_COMPLEX.get(function.name, f"c{function.name}")):
        if each in FUNCTIONS and FUNCTIONS[each].complex_arguments:
            return each
    raise UsageError(f"the catalogue has no complex {name}; see `ulpcheck list functions`")
