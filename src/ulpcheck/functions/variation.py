"""A function of the catalogue or a user's reference, with parameters, or differentiated."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cache, partial

from ulpcheck.functions import FORMULAS, FUNCTIONS, OPERATORS, activations, find_function
from ulpcheck.functions.function import Function
from ulpcheck.functions.output import Output, RealOutput
from ulpcheck.functions.parameterised import with_parameters
from ulpcheck.functions.reference import Reference, function_of
from ulpcheck.numbers.formats import F64, FloatFormat, Format
from ulpcheck.support.description import name_constant
from ulpcheck.support.errors import UsageError
from ulpcheck.support.parameters import Parameters, Setting, settings_of, spell_parameters

_TANH_FORMS = {"gelu": "gelu_tanh", "geglu": "geglu_tanh"}
_IS_TANH: dict[Setting, bool] = {"tanh": True, True: True, "none": False, False: False}
# Keywords of the libraries that change no value, at the settings listed.
_INERT: dict[str, tuple[Setting, ...]] = {
    "inplace": (False, True), "training": (False,), "decimals": (0,), "rounding_mode": (None,),
}  # fmt: skip
TORCH_SOFTPLUS = ("threshold=20",)


@dataclass(frozen=True)
class Variation:
    base: str | Reference  # A reference holds its own parameters.
    parameters: Parameters = ()
    gradient: int | None = None  # The argument, counted from 1.
    implied: Parameters = ()  # The defaults of the target's library, where they are not the catalogue's.
    format: Format = F64  # Of the first argument. Only a parameter that it is compared with depends on it.


Definition = str | Reference | Variation


def base_of(definition: Definition) -> str | Reference:
    return definition.base if isinstance(definition, Variation) else definition


def parameters_in(definition: Definition) -> Parameters:
    """Those that differ from the library's defaults."""
    base = base_of(definition)
    return base.parameters if isinstance(base, Reference) else getattr(definition, "parameters", ())


def parameter_names(name: str) -> list[str]:
    """Every keyword that bears on this function's values."""
    name = find_function(name).name
    forms = ["approximate"] * (name in (*_TANH_FORMS, *_TANH_FORMS.values()))
    own = [*FORMULAS[name].names, *FORMULAS[name].aliases] if name in FORMULAS else []
    return [*own, *forms, *["training"] * (name == "rrelu")]


def as_its_library_spells(settings: Mapping[str, Setting], library: str) -> dict[str, Setting]:
    """PyTorch names the form of gelu by a word. JAX takes a truth value, and would take any word for true."""
    if (is_tanh := _IS_TANH.get(settings.get("approximate"))) is None:
        return dict(settings)
    return {**settings, "approximate": ("tanh" if is_tanh else "none") if library == "torch" else is_tanh}


def is_inert(keyword: str, value: object) -> bool:
    return isinstance(value, Setting) and value in _INERT.get(keyword, ())


def settled(name: str, parameters: Parameters, implied: Parameters = ()) -> tuple[str, Parameters]:
    """The entry that a function is with these parameters, and those of them that still change it."""
    name = find_function(name).name
    settings = {key: value for key, value in settings_of(parameters).items() if not is_inert(key, value)}
    if settings.get("training") is True:
        raise UsageError(f"{name} is random in training, so it cannot be checked; call .eval() on the module")
    for plain, tanh in _TANH_FORMS.items():
        if name in (plain, tanh) and "approximate" in settings:
            if (form := settings.pop("approximate")) not in _IS_TANH:
                raise UsageError(f"approximate of {plain} must be none, tanh, true or false, not {form!r}")
            name = tanh if _IS_TANH[form] else plain
    if name not in FORMULAS:
        for key in settings:
            raise UsageError(f"{name} has no parameter {key!r}")
        return name, ()
    operator = FORMULAS[name]
    settings = {operator.aliases.get(key, key): value for key, value in settings.items()}
    operator.require_valid(settings)
    defaults = operator.defaults | settings_of(implied)
    # 2.0 is the same parameter as 2, as a module and a command line may each spell it.
    whole = {
        key: int(value)
        for key, value in settings.items()
        if isinstance(value, float) and value % 1 == 0 and abs(value) < 2**53
    }
    return name, spell_parameters(
        {key: value for key, value in (settings | whole).items() if defaults.get(key, ()) != value}
    )


def varied(
    base: str | Reference,
    parameters: Parameters,
    gradient: int | None = None,
    implied: Parameters = (),
    format: Format = F64,
) -> Definition:
    """The plainest definition that says this."""
    parameters = spell_parameters(settings_of(parameters))  # Of two with one name, the later wins.
    if isinstance(base, Reference):
        base = replace(base, parameters=parameters)
        return Variation(base, gradient=gradient) if gradient else base
    base, parameters = settled(base, parameters, implied)
    has_edges = base in FORMULAS and set(settings_of(parameters)) & set(FORMULAS[base].edges)
    found = Variation(base, parameters, gradient, implied, format if has_edges else F64)
    return base if found == Variation(base) else found


def _differentiated(function: Function, gradient: int | None) -> Function:
    if not gradient:
        return function
    from ulpcheck.functions.derivative import derivative_of

    require_differentiable(function, gradient)
    (output,) = function.outputs
    assert isinstance(output, RealOutput)
    return replace(function, outputs=(derivative_of(output, gradient - 1),), by_rounding={})


def require_differentiable(function: Function, gradient: int) -> None:
    name, (output, *others) = function.name, function.outputs
    if function.complex_arguments or others or not isinstance(output, RealOutput):
        raise UsageError(f"only a function with one real result can be differentiated, which {name} is not")
    if output.exactly or output.computed_as:
        raise UsageError(f"the catalogue has no derivative of {name}; give a --reference")
    if gradient > function.arity or not isinstance(output.arguments[gradient - 1], FloatFormat):
        raise UsageError(f"{name} has no floating-point argument {gradient}, so it has no derivative in that")


def _torch_softplus() -> Output:
    """It keeps the special cases and the inputs of softplus, which stored baselines have for it."""
    output = FUNCTIONS["softplus"].outputs[0]
    assert isinstance(output, RealOutput)
    output = replace(output, define=partial(activations.softplus_up_to, threshold=20), variant="up to 20")
    name_constant(output, output.key)
    return output


@cache
def _function_of(variation: Variation) -> Function:
    base, gradient, format = variation.base, variation.gradient, variation.format
    if isinstance(base, Reference):
        return _differentiated(function_of(base), gradient)
    if variation == Variation("softplus", implied=TORCH_SOFTPLUS):
        return Function.of(_torch_softplus())
    settings = settings_of((*variation.implied, *variation.parameters))
    if base not in FORMULAS or (base in OPERATORS and not settings):
        return _differentiated(FUNCTIONS[base], gradient)
    return with_parameters(FORMULAS[base], settings, format, partial(_differentiated, gradient=gradient))


def function_defined_by(definition: Definition) -> Function:
    if isinstance(definition, Variation):
        return _function_of(definition)
    return find_function(definition) if isinstance(definition, str) else function_of(definition)
