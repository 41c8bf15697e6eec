"""What is true: each function's definition, domain, range, monotonic stretches and special cases."""

from ulpcheck.errors import unknown
from ulpcheck.functions import activations, binary, discrete, elementary, exact, higher, trigonometric
from ulpcheck.functions.base import DiscreteFunction, Function

_FAMILIES = (trigonometric, elementary, higher, activations, exact, binary, discrete)
FUNCTIONS: dict[str, Function | DiscreteFunction] = {each.name: each for family in _FAMILIES for each in family.ALL}


def find_function(name: str) -> Function | DiscreteFunction:
    try:
        return FUNCTIONS[name]
    except KeyError:
        raise unknown("function", name, FUNCTIONS) from None
