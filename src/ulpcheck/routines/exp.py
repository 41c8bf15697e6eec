"""libclc's generic exp in float32, float64 and float16.

Claim: OpenCL's limits of 3, 3 and 2 ULP, with float32 flushing allowed.
Measured: float32, 0.9100781 ULP at 0xc2171adb, with every subnormal result returned as zero; float16, 0.5000281 ULP
at 0x25cf; float64, at least 0.7704681 ULP at 0xc08623582eaaaa6f, the worst that a search found, where a subnormal
result is rounded twice: it gives 0x000fa8515d88b1f4 for 0x000fa8515d88b1f3.
"""

import math
from functools import cache

import numpy as np
from numpy.typing import NDArray

from ulpcheck.emulation import Claim, Device, Value, f32, f64, fma, i32, i64, is_nan, lookup, routine, when, where

_hex = float.fromhex
_SERIES_F32 = [_hex(text) for text in ("-0x1.bbd41cp-20", "0x1.1566aap-14", "-0x1.6c16c2p-9", "0x1.555556p-3")]
_SERIES_F64 = [_hex(text) for text in ("0x1.1111111111111p-7", "0x1.5555555555555p-5", "0x1.5555555555555p-3")]


def _expf_in_range(device: Device, x: Value) -> Value:
    """2^n e^t for t = x - n ln 2, with e^t = 1 + t + t v / (2 - v) and v a polynomial in t."""
    n = i32(device.mad(x, _hex("0x1.715476p+0"), where(x < 0, f32(-0.5), 0.5)))
    high = device.mad(f32(n), -_hex("0x1.62e300p-1"), x)
    low = -f32(n) * _hex("0x1.2fefa2p-17")
    t = high + low
    square = t * t
    series = f32(_hex("0x1.637698p-25"))
    for coefficient in _SERIES_F32:
        series = device.mad(square, series, coefficient)
    v = device.mad(square, -series, t)
    y = 1 - ((-low - t * v / (2 - v)) - high)
    return (y.view(i32) + (n << 23)).view(f32)


@routine("exp", "f32", claim=Claim(spec="opencl-full", flush=True))
def expf(device: Device, x: Value) -> Value:
    """libclc's exp."""
    least, too_large = -_hex("0x1.5d589ep+6"), _hex("0x1.62e430p+6")
    outside = where(is_nan(x), x, where(x < least, f32(0), math.inf))
    needed = (x >= least) & (x < too_large)
    if device.rounding == "nearest":
        # Upstream's last step adds 1 to less than 2^-25 here. The steps before it underflow, which is slow on a CPU.
        negligible = abs(x) < 2.0**-26
        needed, outside = needed & ~negligible, where(negligible, 1, outside)
    elif device.tuned:
        # What it adds to 1 has the sign of x, as long as x is far above what an underflow can be rounded up to.
        negligible = (abs(x) < 2.0**-26) & (abs(x) > 2.0**-124)
        needed, outside = needed & ~negligible, where(negligible, 1 + x, outside)
    return when(needed, lambda: [_expf_in_range(device, x)], [outside])[0]


@routine("exp", "f16", claim=Claim(spec="opencl-full", flush=False))
def expf16(device: Device, x: Value) -> Value:
    """libclc's exp, computed in float32."""
    result: Value = expf(device, x)
    return result


@cache
def powers_of_two() -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """2^(j/64) as a head of 24 fraction bits and a tail of 53 significant bits, both truncated."""
    heads, tails, places = [], [], 128
    for j in range(64):
        root = 1 << (j + 64 * places)
        for _ in range(6):
            root = math.isqrt(root)
        head, tail = divmod(root, 1 << (places - 24))
        excess = max(tail.bit_length() - 53, 0)
        heads.append(math.ldexp(head, -24))
        tails.append(math.ldexp(tail >> excess, excess - places))
    return np.array(heads), np.array(tails)


def _two_to(exponent: Value) -> Value:
    return (i64(exponent + 1023) << 52).view(f64)


def _exp_in_range(x: Value) -> Value:
    """2^m 2^(j/64) e^r for r = x - (64 m + j) ln 2 / 64."""
    n = i32(x * _hex("0x1.71547652b82fep+6"))
    r = fma(-_hex("0x1.cf79abc9e3b39p-46"), f64(n), fma(-_hex("0x1.62e42fefa0000p-7"), f64(n), x))
    series = f64(_hex("0x1.6c16c16c16c17p-10"))
    for coefficient in (*_SERIES_F64, 0.5, 1.0):
        series = fma(r, series, coefficient)
    head, tail = (lookup(table, n & 63) for table in powers_of_two())
    z = fma(head + tail, r * series, tail) + head

    m = n >> 6
    # Upstream's ldexp works on the exponent field, and gives infinity on overflow in every rounding mode.
    overflows = i32(z.view(i64) >> 52) + m >= 2047
    scaled = where(overflows, math.inf, (z.view(i64) + (i64(m) << 52)).view(f64))
    subnormal = (m < -1022) | ((m == -1022) & (z < 1))
    return when(subnormal, lambda: [z * _two_to(m >> 2) * _two_to(m - (m >> 2))], [scaled], rare=True)[0]


@routine("exp", "f64", claim=Claim(spec="opencl-full", flush=False))
def exp(device: Device, x: Value) -> Value:
    """libclc's exp."""
    least, greatest = -_hex("0x1.74910d52d3051p+9"), _hex("0x1.62e42fefa39efp+9")
    outside = where(is_nan(x), x, where(x < least, f64(0), math.inf))
    return when((x >= least) & (x <= greatest), lambda: [_exp_in_range(x)], [outside])[0]
