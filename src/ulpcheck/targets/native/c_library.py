"""The prototypes of the C math library, which a shared library does not record.

They are those of C23's <math.h>, <complex.h> and <fenv.h>, of glibc's additions, and of sleef.h.
"""

import re
from typing import NamedTuple

from ulpcheck.numbers.formats import BF16, F16, F32, F64, I32, Format
from ulpcheck.numbers.signature import Signature

# T is the type that the name's suffix gives. A pointer that is not const receives a result.
_C = {
    "T (T)": """acos acosh acospi asin asinh asinpi atan atanh atanpi cbrt ceil cos cosh cospi erf erfc exp exp10
        exp10m1 exp2 exp2m1 expm1 fabs floor gamma j0 j1 lgamma log log10 log10p1 log1p log2 log2p1 logb logp1 nearbyint
        nextdown nextup pow10 rint round roundeven rsqrt significand sin sinh sinpi sqrt tan tanh tanpi tgamma trunc
        y0 y1""",
    "T (T, T)": """atan2 atan2pi copysign drem fdim fmax fmaximum fmaximum_mag fmaximum_mag_num fmaximum_num fmaxmag
        fmin fminimum fminimum_mag fminimum_mag_num fminimum_num fminmag fmod hypot nextafter pow powr remainder
        scalb""",
    "T (T, T, T)": "fma",
    "T (T, int)": "ldexp scalbn",
    "T (T, long)": "scalbln",
    "T (T, long long)": "compoundn pown rootn",
    "T (T, long double)": "nexttoward",
    "T (int, T)": "jn yn",
    "T (T, int *)": "frexp gamma_r lgamma_r",
    "T (T, T *)": "modf",
    "T (T, T, int *)": "remquo",
    "void (T, T *, T *)": "sincos sincospi",
    "T (const char *)": "nan",
    "T (const T *)": "getpayload",
    "int (T)": "finite fpclassify ilogb iscanonical isinf isnan issignaling signbit",
    "int (T, T)": "iseqsig",
    "long (T)": "llogb lrint lround",
    "long long (T)": "llrint llround",
    "intmax_t (T, int, unsigned)": "fromfp fromfpx",
    "uintmax_t (T, int, unsigned)": "ufromfp ufromfpx",
    "int (T *, T)": "setpayload setpayloadsig",
    "int (T *, const T *)": "canonicalize",
    "int (const T *, const T *)": "totalorder totalordermag",
    "T (T complex)": "cabs carg cimag creal",
    "T complex (T complex)": """cacos cacosh casin casinh catan catanh ccos ccosh cexp clog clog10 conj cproj csin csinh
        csqrt ctan ctanh""",
    "T complex (T complex, T complex)": "cpow",
    "int (void)": "fegetexcept fegetround",
    "int (int)": "feclearexcept fedisableexcept feenableexcept feraiseexcept fesetexcept fesetround fetestexcept",
    "int (fenv_t *)": "fegetenv feholdexcept",
    "int (const fenv_t *)": "fesetenv feupdateenv",
    "int (femode_t *)": "fegetmode",
    "int (const femode_t *)": "fesetmode",
    "int (fexcept_t *, int)": "fegetexceptflag",
    "int (const fexcept_t *, int)": "fesetexceptflag fetestexceptflag",
}
# SLEEF returns two results in a struct, and splits frexp in two.
_SLEEF = {"struct {T, T} (T)": "modf sincos sincospi", "T (T)": "frfrexp", "int (T)": "expfrexp"}
# These round once to a narrower type, which a prefix gives: fadd, daddl, f32sqrtf64.
_NARROWING = re.compile(r"(f|d|f32x?|f64x?)(add|sub|mul|div|fma|sqrt)(|l|f32x|f64x?|f128)")
_SUFFIXES = {
    "": "double", "f": "float", "l": "long double", "q": "__float128", "bf16": "__bf16", "f16": "_Float16",
    "f32": "float", "f64": "double", "f32x": "double", "f64x": "_Float64x", "f128": "_Float128",
}  # fmt: skip
FORMATS: dict[str, Format] = {"float": F32, "double": F64, "_Float16": F16, "__bf16": BF16, "int": I32}


class CPrototype(NamedTuple):
    stem: str  # The name without its type: lgamma_r for lgammaf_r.
    real: str  # The floating-point type that it takes.
    returned: tuple[str, ...]  # Empty for void, and several for a struct.
    parameters: tuple[str, ...]

    @property
    def inputs(self) -> tuple[str, ...]:
        return tuple(type for type in self.parameters if not _receives_result(type))

    @property
    def outputs(self) -> tuple[str, ...]:
        """What it returns, and then what it stores."""
        return self.returned + tuple(type.removesuffix(" *") for type in self.parameters if _receives_result(type))

    @property
    def signature(self) -> Signature | None:
        """None unless it takes numbers, a real one among them, and then pointers to results, all in known formats."""
        plain = self.real in self.inputs and self.parameters[: len(self.inputs)] == self.inputs
        if not plain or not FORMATS.keys() >= {*self.inputs, *self.outputs}:
            return None
        return Signature(tuple(FORMATS[type] for type in self.inputs), tuple(FORMATS[type] for type in self.outputs))

    @property
    def narrows(self) -> bool:
        return self.stem not in _C_BY_STEM and self.stem not in _SLEEF_BY_STEM

    def __str__(self) -> str:
        returned = ", ".join(self.returned) or "void"
        returned = f"struct {{{returned}}}" if len(self.returned) > 1 else returned
        return f"{returned} ({', '.join(self.parameters) or 'void'})"


def _receives_result(type: str) -> bool:
    return type.endswith("*") and not type.startswith("const ")


def _by_stem(table: dict[str, str]) -> dict[str, str]:
    return {stem: text for text, stems in table.items() for stem in stems.split()}


_C_BY_STEM, _SLEEF_BY_STEM = _by_stem(_C), _by_stem(_SLEEF)


def _parse(stem: str, real: str, text: str) -> CPrototype:
    returned, parameters = (
        tuple(type for type in part.removeprefix("struct {").rstrip("})").split(", ") if type != "void")
        for part in re.sub(r"\bT\b", real, text).split(" (")
    )
    return CPrototype(stem, real, returned, parameters)


def find_prototype(name: str, sleef: bool = False) -> CPrototype | None:
    """`name` is spelled as in C: ldexpf, lgammaf_r, __expf_finite. With `sleef`, SLEEF's own prototypes come first."""
    name = name.removeprefix("__").removesuffix("_finite")
    table = _C_BY_STEM | _SLEEF_BY_STEM if sleef else _C_BY_STEM
    base = name.removesuffix("_r")
    for suffix, real in _SUFFIXES.items():
        if base.endswith(suffix) and (stem := base.removesuffix(suffix) + name[len(base) :]) in table:
            return _parse(stem, real, table[stem])
    if match := _NARROWING.fullmatch(name):
        prefix, operation, suffix = match.groups()
        parameters = ", ".join("T" * {"sqrt": 1, "fma": 3}.get(operation, 2))
        return _parse(prefix + operation, _SUFFIXES[suffix], f"{_SUFFIXES.get(prefix, 'double')} ({parameters})")
    return None
