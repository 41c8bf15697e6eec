"""The catalogue of functions: each one's definition, domain, range, monotonic stretches and special cases."""

from ulpcheck.functions import (
    activations,
    elementary,
    exact_outputs,
    higher,
    rounding,
    several_arguments,
    trigonometric,
)
from ulpcheck.functions.function import Function
from ulpcheck.functions.output import RealOutput
from ulpcheck.numbers.formats import Rounding
from ulpcheck.support.description import name_constant
from ulpcheck.support.errors import unknown

_FAMILIES = (trigonometric, elementary, higher, activations, rounding, several_arguments, exact_outputs)
# A function of one result may be listed as just its output.
FUNCTIONS: dict[str, Function] = {
    each.name: each if isinstance(each, Function) else Function.of(each) for family in _FAMILIES for each in family.ALL
}


def _name_outputs() -> None:
    for name, function in FUNCTIONS.items():
        for place, output in enumerate(function.outputs):
            name_constant(output, f"{name} {place}")
            for mode, variant in output.in_mode.items() if isinstance(output, RealOutput) else ():
                name_constant(variant, f"{name} {place} {mode}")


_name_outputs()


def find_function(name: str) -> Function:
    try:
        return FUNCTIONS[name]
    except KeyError:
        raise unknown("function", name, FUNCTIONS) from None


def name_in_mode(name: str, mode: Rounding) -> str:
    """The name of the catalogue entry that defines a function in this rounding mode."""
    return find_function(name).by_rounding.get(mode, name)
