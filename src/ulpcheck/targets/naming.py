"""What a function's name says that it computes, and in which format. In doubt, it says nothing."""

import re
from collections.abc import Collection
from typing import NamedTuple

from ulpcheck.functions import FAMILIES, FUNCTIONS, OPERATORS, SYNONYMS, on_complex
from ulpcheck.functions.variation import TORCH_SOFTPLUS
from ulpcheck.numbers.formats import BF16, F16, F32, F64, Format
from ulpcheck.support.errors import UsageError
from ulpcheck.support.parameters import Parameters

# The catalogue's rint takes ties to even in every rounding mode. C's follows the mode, as its nearbyint does.
_ALIASES: dict[str, str | None] = {
    **SYNONYMS,
    "arcsin": "asin", "arccos": "acos", "arctan": "atan", "arctan2": "atan2",
    "arcsinh": "asinh", "arccosh": "acosh", "arctanh": "atanh",
    "rint": "nearbyint", "subtract": "sub", "multiply": "mul", "negative": "neg", "absolute": "fabs", "abs": "fabs",
    "rad2deg": "degrees", "deg2rad": "radians", "ndtr": "normcdf", "ndtri": "normcdfinv", "cdfnorm": "normcdf",
    "cdfnorminv": "normcdfinv", "invcbrt": "rcbrt", "i0": "cyl_bessel_i0", "i1": "cyl_bessel_i1", "conjugate": "conj",
    "modifiedbesseli0": "cyl_bessel_i0", "modifiedbesseli1": "cyl_bessel_i1",
    "power": "pow", "divide": "div", "truedivide": "div", "reciprocal": "recip", "rcp": "recip",
    "invsqrt": "rsqrt", "inversesqrt": "rsqrt", "inverf": "erfinv", "gammaln": "lgamma", "loggamma": None,
    "besselj0": "j0", "besselj1": "j1", "bessely0": "y0", "bessely1": "y1",
    "expit": "sigmoid", "logistic": "sigmoid", "swish": "silu", "gelutanh": "gelu_tanh", "tanhgelu": "gelu_tanh",
    "geluerf": "gelu", "exponentfield": "exponent_field",
}  # fmt: skip
# The array libraries' functions, which no C library or kernel language has under these names and meanings.
_OPERATORS: dict[str, str | None] = {
    **{name.replace("_", ""): name for name in (*OPERATORS, "heaviside", "floor_mod")},
    "hardsilu": "hardswish", "logexpit": "logsigmoid", "clip": "clamp", "sgn": "sign", "psi": "digamma",
    "mvlgamma": "multigammaln", "igamma": "gammainc", "igammac": "gammaincc", "besseli0e": "i0e", "besseli1e": "i1e",
    "modifiedbesselk0": "k0", "modifiedbesselk1": "k1", "scaledmodifiedbesselk0": "k0e",
    "scaledmodifiedbesselk1": "k1e", "sphericalbesselj0": "spherical_j0",
}  # fmt: skip
# They document ties to even and know no modes, and their remainder has the divisor's sign.
_ARRAY_LIBRARIES: dict[str, str | None] = {
    "rint": "rint", "remainder": "floor_mod", "mod": "floor_mod", "nan": None, "mad": None, "angle": "carg",
    "real": "creal", "imag": "cimag",
    "floatpower": "pow", "positive": "identity", "identity": None,
}  # fmt: skip
# Where a library departs from those names. The longest prefix of the module's name decides.
_DIALECTS: dict[str, dict[str, str | None]] = {
    "numpy": {"round": "rint", "around": "rint", "fix": "trunc", "beta": None, "zeta": None},
    "cupy": {"round": "rint", "around": "rint", "fix": "trunc"},
    "cmath": {"phase": "carg"},
    "scipy": {
        "round": "rint", "gamma": "tgamma", "legendrep": None, "evallegendre": "legendre_p", "evalhermite": "hermite_h",
        "evalchebyt": "chebyshev_t", "evalchebyu": "chebyshev_u", "evalshchebyt": "shifted_chebyshev_t",
        "evalshchebyu": "shifted_chebyshev_u", "evalhermitenorm": "hermite_he", "evallaguerre": "laguerre_l",
    },
    "cupyx": {"round": "rint", "gamma": "tgamma"},
    "torch": {
        "round": "rint",
        "fix": "trunc",
        "max": "maximum",
        "min": "minimum",
        "kldiv": None,
        "conjphysical": "conj",
    },
    "torch.nn": {"kldiv": None, "identity": "identity"},
    "jax": {"round": "rint", "around": "rint", "fix": "trunc", "gamma": "tgamma", "gelu": "gelu_tanh"},
    **{name: {"gelu": "gelu_tanh", "identity": "identity"} for name in ("jax.nn", "jax._src.nn")},
    "jax.lax": {"rem": "fmod", "max": "maximum", "min": "minimum"},
    "jax._src.lax": {"rem": "fmod", "max": "maximum", "min": "minimum"},
}  # fmt: skip
# Beside one of these words, a function's name means some other function.
_MODIFIERS = frozenset({
    "inv", "inverse", "arc", "hard", "quick", "leaky", "scaled", "neg", "minus", "plus", "times", "over", "pi", "deg",
    "degrees", "m1", "1p", "1m", "2", "10", "base2", "base10", "sq", "squared", "grad", "backward", "bwd", "deriv",
    "derivative", "prime", "softmax", "sum", "complex", "gamma",
})  # fmt: skip
# Beside one of these, the name of any other function says how it is computed, as in exp_fma or tanh_copysign.
_PRINCIPAL = frozenset({
    "sin", "cos", "tan", "sinpi", "cospi", "tanpi", "asin", "acos", "atan", "sinh", "cosh", "tanh", "asinh", "acosh",
    "atanh", "exp", "exp2", "exp10", "expm1", "log", "log2", "log10", "log1p", "sqrt", "rsqrt", "cbrt", "recip", "erf",
    "erfc", "erfinv", "tgamma", "lgamma", "j0", "j1", "y0", "y1", "sigmoid", "silu", "gelu", "gelu_tanh", "softplus",
    "mish", "floor", "ceil", "trunc", "round", "rint", "pow", "atan2", "hypot", "div", "frexp", "ctz", "isnan",
    "exponent_field", "nearbyint",
})  # fmt: skip
# Among the others, so do these, as in fmod_nan_safe. The first are the likeliest to.
_TECHNIQUES = ("nan", "fma", "ldexp", "sincos")
# Everyday words, which name their function only among words that change nothing: add_one and mul_hi do not.
_EVERYDAY = frozenset({
    "add", "sub", "mul", "mad", "neg", "fabs", "nan", "saturate", "degrees", "radians", "maximum", "minimum",
    "isfinite", "significand", "cyl_bessel_i0", "cyl_bessel_i1", "jn", "yn", "identity", "square", "sign", "frac",
    "clamp", "threshold", "beta", "zeta", "factorial", "k0", "k1", "exp1", "expi", "expn", "entr", "poch",
})  # fmt: skip
_UNMISTAKABLE = ("fabs", "fabsf", "jnf", "ynf", "significandf")
_NEUTRAL = re.compile(
    r"soft|softfloat|emulated|portable|generic|scalar|vector|batch|array|kernel|impl|ref|ieee|bessel|to|[fd]|c64|c128"
    r"|sse[0-9]*|avx[0-9]*|neon|p[sd]|v[0-9]+|complex|triton|cuda|gpu|elementwise|pointwise|fwd|forward"
)
# Two words do not join to make these: c_exp is no cexp, and pow_n need not be pown.
_NEVER_JOINED = {
    "pown", "powr", "logb", "erfcx", "rcbrt", "rhypot", "fmod", "fabs", "fmin", "fmax", "fdim", "lrint", "lround",
    "jn", "yn", "sinc", "exp1", "expi", "expn", "logit", "i0e", "i1e", "k0", "k1", "k0e", "k1e",
}  # fmt: skip
_NEVER_JOINED |= set(FAMILIES["Complex"])
_GLUED_PREFIX = re.compile(r"^(?:my|faster|fast|approx|naive|simd|vec)")
_WORD = re.compile(r"[A-Z]+[0-9]*(?![a-z])|[A-Z]?[a-z0-9]+")
_C_SUFFIXES: dict[str, Format] = {"": F64, "f": F32, "f16": F16, "f32": F32, "f64": F64, "bf16": BF16}
_FORMAT_WORDS: dict[str, Format] = {
    "f16": F16, "fp16": F16, "float16": F16, "bf16": BF16, "bfloat16": BF16,
    "f32": F32, "fp32": F32, "float32": F32, "float": F32, "f64": F64, "fp64": F64, "float64": F64, "double": F64,
}  # fmt: skip


class Guess(NamedTuple):
    function: str | None = None
    format: Format | None = None


def _function(word: str) -> str | None:
    return _ALIASES.get(word, word if word in FUNCTIONS and word not in ("cast", *_OPERATORS.values()) else None)


def standard_function(stem: str) -> str | None:
    """What the C library's function of this name computes. Elsewhere gamma is not its logarithm."""
    return "lgamma" if stem == "gamma" else _function(stem)


def c_name(name: str) -> Guess | None:
    """A name as C's math library would spell it: tan, tanf, tanf16, lgammaf_r."""
    base = name.removesuffix("_r")
    for suffix, format in _C_SUFFIXES.items():
        if base.endswith(suffix) and (function := _function(base.removesuffix(suffix) + name[len(base) :])):
            return Guess(function, format)
    return None


def _operator(word: str) -> Guess | None:
    if (squashed := word.replace("_", "")) != word and squashed.removesuffix("f") in _NEVER_JOINED:
        return None
    if function := _OPERATORS.get(squashed):
        return Guess(function)
    return Guess(function, F32) if squashed.endswith("f") and (function := _OPERATORS.get(squashed[:-1])) else None


def _word(word: str) -> Guess | None:
    guess = (
        c_name(word) or c_name(_GLUED_PREFIX.sub("", word)) or _operator(word) or _operator(_GLUED_PREFIX.sub("", word))
    )
    # Outside the C library, the lack of a suffix does not promise a double.
    return Guess(guess.function) if guess and guess.format == F64 and not word.endswith("f64") else guess


def own_name(name: str) -> Guess:
    """A name that a user chose: my_tanf, fast_exp, ns::FastLog2, gelu_tanh_f32."""
    last = re.split(r"::|\.", re.sub(r"<.*>", "", name))[-1]
    last = re.sub(r"(?:(?<![A-Za-z])[PR])?ReLU|(?:Re|Swi|Ge)GLU", lambda word: word[0].capitalize(), last)
    words = [word.lower() for word in _WORD.findall(last) if not _GLUED_PREFIX.fullmatch(word.lower())]
    formats = {_FORMAT_WORDS[word] for word in words if word in _FORMAT_WORDS}
    guesses, others = _functions_among(words)
    functions = {guess.function for guess in guesses}
    kept = functions & _PRINCIPAL or functions
    for technique in _TECHNIQUES:
        kept = kept - {technique} or kept
    formats |= {guess.format for guess in guesses if guess.format and guess.function in kept}
    function = kept.pop() if len(kept) == 1 else None
    others = [word for word in others if word != function]
    modifiers = _MODIFIERS.intersection(others)
    is_as_in_c = any(word in _UNMISTAKABLE for word in words)
    if function in _EVERYDAY and (len(functions) > 1 or not (is_as_in_c or all(map(_NEUTRAL.fullmatch, others)))):
        function = None
    if function and modifiers == {"complex"}:
        function, modifiers = _for_complex(function), frozenset()
    return Guess(None if modifiers else function, formats.pop() if len(formats) == 1 else None)


def _functions_among(words: list[str]) -> tuple[list[Guess], list[str]]:
    """What one word or two in a row say, and the words that are no function's name."""
    guesses, others = list[Guess](), list[str]()
    while words:
        # As lgamma_r and fmaximum_mag_num, whose first word alone would mean another function.
        if size := next((size for size in (3, 2) if len(words) >= size and _word("_".join(words[:size]))), 0):
            guesses, words = [*guesses, _word("_".join(words[:size])) or Guess()], words[size:]
            continue
        pair = _word(words[0] + words[1]) if len(words) > 1 and not words[1].isdigit() else None
        pair = None if pair and pair.function in _NEVER_JOINED else pair
        guess = pair or (None if words[0].startswith("fdivide") else _word(words[0]))  # That is how CUDA divides.
        guesses += [guess] if guess else []
        if not pair and words[0] not in _FORMAT_WORDS and (not guess or words[0] in _MODIFIERS):
            others.append(words[0])
        words = words[2 if pair else 1 :]
    return guesses, others


def word_naming(name: str, stems: Collection[str]) -> str | None:
    """The word of a name that is one of these C functions, with its suffix."""
    return next((word for word in map(str.lower, _WORD.findall(name)) if word.removesuffix("f") in stems), None)


def _for_complex(function: str) -> str | None:
    try:
        return on_complex(function)
    except UsageError:
        return None


def python_function(module: str, name: str) -> str | None:
    """What a Python function computes. A known library's names must match whole: its log_softmax is not log."""
    dialects = [prefix for prefix in _DIALECTS if f"{module}.".startswith(f"{prefix}.")]
    if not dialects:
        function = own_name(name).function
        function = "rint" if function == "nearbyint" and "rint" in name.lower() else function  # As NumPy's is.
        # Python's round takes ties to even, and its % has the divisor's sign. C's do neither, nor does math.remainder.
        return None if function == "round" or (function == "remainder" and module not in ("", "math")) else function
    word = name.rpartition(".")[2].lower().replace("_", "").removeprefix("special").replace("polynomial", "")
    return (_OPERATORS | _ARRAY_LIBRARIES | _DIALECTS[max(dialects, key=len)]).get(word, _function(word))


def implied_parameters(module: str, function: str | None) -> Parameters:
    """A library's defaults, where they are not the catalogue's."""
    return TORCH_SOFTPLUS if function == "softplus" and module.partition(".")[0] == "torch" else ()
