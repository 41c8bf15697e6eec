from ulpcheck.emulation import f32, i32, routine, u32, where


@routine("div", "f32")
def quotient(device, x, y):
    return x * (1 / y)


@routine("div", "f16")
def half_quotient(device, x, y):
    return x * (1 / y)


@routine(None, "f32")
def cube(device, x):
    return x * x * x


@routine("frexp", "f32")
def split(device, x):
    """For positive normal x. The exponent is wrong for one input in 256."""
    bits = x.view(u32)
    exponent = i32(bits >> 23) - 126 + where(bits & 255 == 7, i32(1), 0)
    return ((bits & 0x7FFFFF) | 0x3F000000).view(f32), exponent
