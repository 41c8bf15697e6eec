"""The catalogue's functions of one argument again, from MPFR, which shares no code with mpmath."""

import math
from fractions import Fraction

import gmpy2
from gmpy2 import mpfr

MODES = ("nearest", "zero", "up", "down")


def _half_turns(x, sine):
    """Exact at the multiples of 1/2, and with no cancellation beside them."""
    quarter_turns = int(gmpy2.rint(2 * x))
    angle = (x - mpfr(quarter_turns) / 2) * gmpy2.const_pi()
    phase = (quarter_turns + (not sine)) % 4
    return (gmpy2.cos if phase % 2 else gmpy2.sin)(angle) * (-1 if phase > 1 else 1)


def _tanpi(x):
    quotient = _half_turns(x, True) / _half_turns(x, False)
    return gmpy2.rint(quotient) if abs(gmpy2.frac(2 * x)) == 0.5 else quotient


def _erfinv(x):
    """Bisection, and then Newton's method."""
    low, high = mpfr(0), min(mpfr(7), 7 * abs(x))
    with gmpy2.context(precision=128):
        for _ in range(40):
            middle = (low + high) / 2
            low, high = (middle, high) if gmpy2.erf(middle) < abs(x) else (low, middle)
    for _ in range(gmpy2.get_context().precision.bit_length() - 3):
        low -= (gmpy2.erf(low) - abs(x)) * gmpy2.exp(low * low) * gmpy2.sqrt(gmpy2.const_pi()) / 2
    return gmpy2.copy_sign(low, x)


def _sigmoid(x):
    return 1 / (1 + gmpy2.exp(-x)) if x > 0 else gmpy2.exp(x) / (1 + gmpy2.exp(x))


def _softplus(x):
    return max(x, 0) + gmpy2.log1p(gmpy2.exp(-abs(x)))


def _gelu_tanh(x):
    inner = gmpy2.sqrt(2 / gmpy2.const_pi()) * (x + mpfr("0.044715") * x**3)
    return x * (1 + gmpy2.tanh(inner)) / 2 if x > -1 else x * _sigmoid(2 * inner)


_SAME_NAME = "sin cos tan asin acos atan sinh cosh tanh asinh acosh atanh exp exp2 exp10 expm1 log log2 log10 log1p"
DEFINITIONS = {name: getattr(gmpy2, name) for name in f"{_SAME_NAME} sqrt cbrt erf erfc j0 j1 y0 y1".split()} | {
    "sinpi": lambda x: _half_turns(x, True),
    "cospi": lambda x: _half_turns(x, False),
    "tanpi": _tanpi,
    "rsqrt": gmpy2.rec_sqrt,
    "recip": lambda x: 1 / x,
    "erfinv": _erfinv,
    "tgamma": gmpy2.gamma,
    "lgamma": lambda x: gmpy2.lgamma(x)[0],
    "sigmoid": _sigmoid,
    "silu": lambda x: x * _sigmoid(x),
    "gelu": lambda x: x * gmpy2.erfc(-x / gmpy2.sqrt(2)) / 2,
    "gelu_tanh": _gelu_tanh,
    "softplus": _softplus,
    "mish": lambda x: x * gmpy2.tanh(_softplus(x)),
}

# At large |x| these may be too near a constant, or x, for any precision. (limit, side) at +inf and at -inf.
_TAILS = {
    "tanh": ((1, -1), (-1, 1)),
    "erf": ((1, -1), (-1, 1)),
    "erfc": (None, (2, -1)),
    "expm1": (None, (-1, 1)),
    "sigmoid": ((1, -1), None),
    "softplus": (("x", 1), None),
    **dict.fromkeys(("silu", "gelu", "gelu_tanh", "mish"), (("x", -1), None)),
}


def value(name, x, precision=400):
    """A Fraction, held within 2^+-3000; or a float for NaN, a pole or an exact zero, whose signs mean nothing."""
    with gmpy2.context(precision=precision) as context:
        if name == "erfinv" and not 0 < abs(x) < 1:
            return x if x == 0 else x * math.inf if abs(x) == 1 else math.nan
        y = DEFINITIONS[name](mpfr(x))
        beyond = context.overflow or context.underflow
    if gmpy2.is_nan(y) or (not gmpy2.is_regular(y) and not beyond):
        return float(y)
    sign = -1 if gmpy2.is_signed(y) else 1
    if not gmpy2.is_regular(y) or abs(gmpy2.get_exp(y)) > 3000:
        return sign * Fraction(2) ** (3000 if gmpy2.cmp_abs(y, mpfr(1)) > 0 else -3000)
    y = Fraction(*map(int, y.as_integer_ratio()))
    if abs(x) > 4 and (tail := _TAILS.get(name, (None, None))[x < 0]):
        limit = Fraction(x if tail[0] == "x" else tail[0])
        if abs(y - limit) < abs(limit) / 2 ** (precision - 8):
            return limit + tail[1] * abs(limit) / 2**precision
    return y


def rounded(y, format, mode):
    """MPFR's own rounding of a value to an IEEE format, as a float."""
    if isinstance(y, float):
        return y
    rounding = {"nearest": gmpy2.RoundToNearest, "zero": gmpy2.RoundToZero, "up": gmpy2.RoundUp}
    limits = {"emax": format.emax + 1, "emin": format.emin - format.precision + 2, "subnormalize": True}
    with gmpy2.context(precision=format.precision, round=rounding.get(mode, gmpy2.RoundDown), **limits):
        result = mpfr(gmpy2.mpq(y.numerator, y.denominator))
    return math.copysign(float(result), -1 if y < 0 else 1)
