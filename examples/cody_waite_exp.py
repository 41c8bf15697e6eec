"""A routine of your own: ulpcheck run examples/cody_waite_exp.py:my_exp --emulate x86-sse2"""

import math

from ulpcheck.emulation import Claim, f32, i32, is_nan, rint, routine, where


@routine("exp", "f32", claim=Claim(max_ulp=2, flush=True))
def my_exp(device, x):
    n = rint(x * (1 / math.log(2)))
    r = device.mad(n, -1.42860677e-6, device.mad(n, -0.693145752, x))
    series = f32(1 / math.factorial(7))
    for k in range(6, -1, -1):
        series = device.mad(series, r, 1 / math.factorial(k))
    half = i32(n) >> 1  # 2^n in two factors, since n reaches -150 and 128.
    y = series * ((half + 127) << 23).view(f32) * ((i32(n) - half + 127) << 23).view(f32)
    return where(is_nan(x), x, where(x < -104, 0, where(x > 89, math.inf, y)))
