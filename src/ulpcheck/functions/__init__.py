"""What is true: each function's definition, domain, range, monotonic stretches and special cases."""

from ulpcheck.functions import activations, binary, discrete, elementary, exact, higher, trigonometric
from ulpcheck.functions.base import DiscreteFunction, Function
from ulpcheck.numbers.formats import Rounding
from ulpcheck.support.errors import unknown

_FAMILIES = (trigonometric, elementary, higher, activations, exact, binary, discrete)
FUNCTIONS: dict[str, Function | DiscreteFunction] = {each.name: each for family in _FAMILIES for each in family.ALL}


def find_function(name: str) -> Function | DiscreteFunction:
    try:
        return FUNCTIONS[name]
    except KeyError:
        raise unknown("function", name, FUNCTIONS) from None


def name_in_mode(name: str, rounding: Rounding) -> str:
    """The entry that defines a function under this rounding mode."""
    function = find_function(name)
    return function.by_rounding.get(rounding, name) if isinstance(function, Function) else name
