"""The floating-point primitives: arithmetic, and the library functions whose results C and OpenCL specify exactly."""

import math
from collections.abc import Callable
from functools import partial, reduce
from operator import or_

from ulpcheck.emulation.compiled.arithmetic import Arithmetic
from ulpcheck.emulation.compiled.primitive import COMPARISONS, FLOATS
from ulpcheck.emulation.division import divide
from ulpcheck.emulation.h100 import instructions
from ulpcheck.emulation.h100.tables import results
from ulpcheck.emulation.nans import bits_of, format_of
from ulpcheck.kernels.graph import Type, Value, boolean, emit, f32, f64, i32, u32
from ulpcheck.kernels.ops import clamp, copysign, is_nan, lookup, minimum, sign_set, trunc, where

_INT_MAX = 2**31 - 1
_QUOTIENT_BITS = 7  # That remquo gives, in OpenCL.


def _plain(op: str, do: Arithmetic, *operands: Value) -> Value:
    return do(op, *operands)


def _product(do: Arithmetic, a: Value, b: Value, *power_of_two: Value) -> Value:
    """NVIDIA's multiplier can scale its first operand, exactly and with no bound on the exponent."""
    if not power_of_two:
        return do("mul", a, b)
    scaled = do.rules.convert(f64(do.rules.read(a)) * f64(power_of_two[0]) * f64(do.rules.read(b)), f32)
    return where(is_nan(scaled), do("mul", a, b), scaled)


def _mad(do: Arithmetic, a: Value, b: Value, c: Value) -> Value:
    if do.model.mad == "fused":
        return do("fma", a, b, c)
    return do("add", do.unpacked(do.packed(do("mul", a, b)), do.primitive.result), c)


def _quotient(do: Arithmetic, a: Value, b: Value) -> Value:
    return divide(do.model, do, a, b) if do.primitive.result == "f32" else do("div", a, b)


def _factor(place: int, do: Arithmetic, a: Value, b: Value) -> Value:
    return instructions.quotient_factors(do.model, do, a, b, "full" in do.modifiers, "folded" in do.modifiers)[place]


def _approximate(name: str, do: Arithmetic, x: Value) -> Value:
    if x.type == f32:
        return instructions.approximate(do.model, do, name, x)
    return instructions.rough_double(name, x) if "ftz" in do.modifiers else instructions.refined_rsqrt(do, x)


def _compare(do: Arithmetic, a: Value, b: Value) -> Value:
    a, b = map(do.rules.read, (a, b))
    outcomes = {"<": a < b, "=": a == b, ">": a > b, "?": is_nan(a) | is_nan(b)}
    return reduce(or_, (outcomes[each] for name in do.modifiers for each in COMPARISONS.get(name, "")), boolean(False))


def _unless_nan(do: Arithmetic, value: Value, *operands: Value) -> Value:
    """A NaN among the operands gives the NaN that the device's arithmetic would."""
    return where(is_nan(operands[0]) | is_nan(operands[-1]), do("add", operands[0], operands[-1]), value)


def _extreme(is_least: bool, do: Arithmetic, a: Value, b: Value) -> Value:
    """A NaN counts as missing, and -0 as less than +0."""
    a, b = given = do.rules.read(a), do.rules.read(b)
    if "abs" in do.modifiers:
        a, b = abs(a), abs(b)
    is_less = (a < b) | ((a == b) & sign_set(a))
    chosen = where(is_nan(b) | (~is_nan(a) & (is_less if is_least else ~is_less)), a, b)
    if "xorsign" in do.modifiers:
        chosen = where(sign_set(given[0]) ^ sign_set(given[1]), -chosen, chosen)
    if "NaN" in do.modifiers:
        return _unless_nan(do, chosen, a, b)
    return where(is_nan(chosen), do("add", a, b), chosen)


def _by_magnitude(is_least: bool, do: Arithmetic, a: Value, b: Value) -> Value:
    x, y = map(do.rules.read, (a, b))
    small, large = (x, y) if is_least else (y, x)
    return where(abs(x) < abs(y), small, where(abs(y) < abs(x), large, _extreme(is_least, do, a, b)))


def _with_sign(change: Callable[[Value], Value], do: Arithmetic, x: Value) -> Value:
    """NVIDIA's abs and neg are additions, which do not keep a NaN."""
    return where(is_nan(x), do("add", x, x), change(do.rules.read(x)))


def _round(do: Arithmetic, x: Value) -> Value:
    whole = do("trunc", x)
    return where(abs(x - whole) >= 0.5, whole + copysign(1.0, x), whole)


def _power_of_two(exponent: Value, type: Type) -> Value:
    format = format_of(type)
    return (Type("i", type.bits)(exponent + format.bias) << format.mantissa_bits).view(type)


def _ldexp(do: Arithmetic, x: Value, n: Value) -> Value:
    """A step down stops a whole mantissa short of the subnormals, so that only the last can round."""
    format = format_of(x.type)
    down = format.emin + format.precision
    n = i32(clamp(n, format.emin + 2 * down, 3 * format.emax))
    for _ in range(2):
        step = where(n > format.emax, i32(format.emax), where(n < format.emin, i32(down), 0))
        x, n = do.rules.arithmetic("mul", x, _power_of_two(step, x.type)), n - step
    return do("mul", x, _power_of_two(n, x.type))


def _is_ordinary(x: Value) -> Value:
    return (abs(x) > 0) & (abs(x) < math.inf)


def _split(x: Value) -> tuple[Value, Value]:
    """A mantissa in [0.5, 1), and an exponent."""
    format = format_of(x.type)
    is_tiny, field = abs(x) < 2.0**format.emin, format.max_bits + 1
    bits = bits_of(where(is_tiny, x * 2.0**format.precision, x))
    exponent = i32((bits & field) >> format.mantissa_bits) - where(is_tiny, i32(format.precision), 0)
    return (bits & ~field | format.bias - 1 << format.mantissa_bits).view(x.type), exponent - (format.bias - 1)


def _frexp(place: int, do: Arithmetic, x: Value) -> Value:
    x = do.rules.read(x)
    return where(_is_ordinary(x), _split(x)[place], i32(0) if place else _unless_nan(do, x, x))


def _logb(do: Arithmetic, x: Value) -> Value:
    x = do.rules.read(x)
    return where(_is_ordinary(x), x.type(_split(x)[1] - 1), where(x == 0, -math.inf, _unless_nan(do, abs(x), x)))


def _ilogb(do: Arithmetic, x: Value) -> Value:
    x, of_nan = do.rules.read(x), i32(-_INT_MAX - 1 if "least for NaN" in do.modifiers else _INT_MAX)
    special = where(is_nan(x), of_nan, where(x == 0, i32(-_INT_MAX - 1), _INT_MAX))
    return where(_is_ordinary(x), _split(x)[1] - 1, special)


def _modf(do: Arithmetic, x: Value) -> Value:
    x = do.rules.read(x)
    return _unless_nan(do, copysign(where(abs(x) == math.inf, 0, x - trunc(x)), x), x)


def _fract(do: Arithmetic, x: Value) -> Value:
    x, under_one = do.rules.read(x), 1 - 2.0 ** -FLOATS[do.primitive.result].precision
    return where(_is_ordinary(x), minimum(do("sub", x, do("floor", x)), under_one), _modf(do, x))


def _remainder(place: int, do: Arithmetic, x: Value, y: Value) -> Value:
    """Or else the last bits of the quotient. Every step is exact."""
    x, y = map(do.rules.read, (x, y))
    size, quotient = abs(y), i32(0)
    rest = emit("fmod", x.type, abs(x), size * 2.0**_QUOTIENT_BITS)
    for bit in reversed(range(_QUOTIENT_BITS)):
        fits = rest >= size * 2.0**bit
        rest, quotient = where(fits, rest - size * 2.0**bit, rest), 2 * quotient + i32(fits)
    goes_up = (rest > size - rest) | ((rest == size - rest) & (quotient & 1 != 0))
    if place:
        quotient = (quotient + i32(goes_up)) & (1 << _QUOTIENT_BITS) - 1
        return where(sign_set(x) ^ sign_set(y), -quotient, quotient)
    rest = where(goes_up, rest - size, abs(rest))
    return do.rules.result("sub", [x, y], where(sign_set(x), -rest, rest))


def _test(do: Arithmetic, x: Value) -> Value:
    """A test of the pattern, which no device flushes."""
    least = 2.0 ** FLOATS[do.primitive.operands[0]].emin
    finite, tiny = abs(x) < math.inf, abs(x) < least
    tests = {"finite": finite, "infinite": abs(x) == math.inf, "number": ~is_nan(x), "notanumber": is_nan(x)}
    tests |= {"subnormal": tiny & (x != 0), "normal": finite & (~tiny | (x == 0)), "nonzero normal": finite & ~tiny}
    return tests[do.modifiers[0]]


def _sign(do: Arithmetic, x: Value) -> Value:
    x = do.rules.read(x)
    return where(is_nan(x), 0, where(x == 0, x, copysign(1.0, x)))


# Each takes the arithmetic, and the values of the operands.
FLOAT_FUNCTIONS: dict[str, Callable[..., Value]] = {
    **{op: partial(_plain, op) for op in ("add", "sub", "fma", "sqrt", "floor", "ceil", "trunc", "rint", "fmod")},
    **{f"{name}.approx": partial(_approximate, name) for name in instructions.APPROXIMATIONS},
    "mul": _product,
    "mad": _mad,
    "div": _quotient,
    "rcp": lambda do, x: _quotient(do, x.type(1), x),
    "dividend": partial(_factor, 0),
    "reciprocal": partial(_factor, 1),
    "cvt": Arithmetic.converted,
    "compare": _compare,
    "testp": _test,
    "min": partial(_extreme, True),
    "max": partial(_extreme, False),
    "minmag": partial(_by_magnitude, True),
    "maxmag": partial(_by_magnitude, False),
    "clamp": lambda do, x, low, high: _extreme(True, do, _extreme(False, do, x, low), high),
    "abs": partial(_with_sign, abs),
    "neg": partial(_with_sign, Value.__neg__),
    "fdim": lambda do, x, y: where(do.rules.read(x) <= do.rules.read(y), 0, do("sub", x, y)),
    "step": lambda do, edge, x: where(do.rules.read(x) < do.rules.read(edge), x.type(0), 1),
    "sign": _sign,
    "round": _round,
    "lround": lambda do, x: do.converted(_round(do, x)),
    "lrint": lambda do, x: do.converted(do("rint", x)),
    "ldexp": _ldexp,
    "frexp": partial(_frexp, 0),
    "frexp's exponent": partial(_frexp, 1),
    "logb": _logb,
    "ilogb": _ilogb,
    "modf": _modf,
    "fract": _fract,
    "remainder": partial(_remainder, 0),
    "remquo's quotient": partial(_remainder, 1),
}


def _next_after(do: Arithmetic, x: Value, y: Value) -> Value:
    format, (here, goal) = FLOATS[do.primitive.result], (do.unpacked(bits, do.primitive.result) for bits in (x, y))
    step = where(here == 0, y & format.sign_bit | 1, where((here < goal) ^ sign_set(here), x + 1, x - 1))
    return where(is_nan(here) | is_nan(goal), do.packed(do("add", here, goal)), where(here == goal, y, step))


def _tabulated(name: str, do: Arithmetic, bits: Value) -> Value:
    return bits.type(lookup(results(f"{name}.{do.primitive.result}"), u32(bits)))


# These take and give patterns.
PATTERN_FUNCTIONS: dict[str, Callable[..., Value]] = {
    "nextafter": _next_after,
    **{f"{name}.approx of halves": partial(_tabulated, name) for name in ("ex2", "tanh")},
}
