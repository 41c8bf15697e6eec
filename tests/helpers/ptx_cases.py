"""Each PTX instruction that is emulated, as one case of a device function, with operands that reach its edges."""

from itertools import product

import numpy as np

from ulpcheck import evaluate

MODES, WHOLE, FTZ = (".rn", ".rz", ".rm", ".rp"), (".rni", ".rzi", ".rmi", ".rpi"), ("", ".ftz")
ORDERED = ("eq", "ne", "lt", "le", "gt", "ge")
COMPARISONS = (*ORDERED, *(f"{each}u" for each in ORDERED), "num", "nan")
INTEGERS = ("s16", "u16", "s32", "u32", "s64", "u64")
FIELDS = {"f16": (5, 10), "bf16": (8, 7), "f32": (8, 23), "f64": (11, 52)}
COUNT = 4096


def _each(arity, *parts):
    """Instructions whose result and operands all have the type that ends their name."""
    names = ("".join(each) for each in product(*([part] if isinstance(part, str) else part for part in parts)))
    return [(name, *[name.rpartition(".")[2]] * (1 + arity)) for name in names]


def _casts(modifiers, results, sources):
    return [(f"cvt{how}.{to}.{source}", to, source) for how, to, source in product(modifiers, results, sources)]


def _joined(*parts):
    return ["".join(each) for each in product(*parts)]


def _arithmetic():
    halves, brains = (".f16", ".f16x2"), (".bf16", ".bf16x2")
    for arity, names in ((1, ("rcp", "sqrt")), (2, ("add", "sub", "mul", "div")), (3, ("fma",))):
        yield from _each(arity, names, MODES, (".f32", ".ftz.f32", ".f64"))
    for arity, names in ((2, ("add", "sub", "mul")), (3, ("fma",))):
        yield from _each(arity, names, ".rn", FTZ, ".sat", (".f32", ".f16"))
        yield from _each(arity, names, ".rn", (*halves, *brains, ".ftz.f16"))
    yield from _each(3, "fma.rn.relu", halves + brains) + _each(3, "mad.rn.f32")
    yield from _each(1, ("rcp", "rsqrt", "sqrt", "ex2", "lg2", "sin", "cos"), ".approx", FTZ, ".f32")
    yield from _each(1, "tanh.approx", (".f32", *halves, *brains)) + _each(1, "ex2.approx", halves)
    yield from _each(1, "ex2.approx.ftz", brains) + _each(2, "div", (".approx", ".full"), FTZ, ".f32")
    yield from _each(1, ("rcp.approx.ftz", "rsqrt.approx.ftz", "rsqrt.approx"), ".f64")
    yield from _each(1, ("abs", "neg"), (".f32", ".ftz.f32", ".f64", ".ftz.f16", *halves, *brains))
    yield from _each(2, ("min", "max"), ("", ".NaN", ".xorsign.abs"), (".f32", *halves, *brains))
    yield from _each(2, ("min", "max"), (".ftz.f32", ".ftz.f16", ".f64")) + _each(2, "copysign", (".f32", ".f64"))


def _comparisons():
    for how, type in product(COMPARISONS, ("f32", "ftz.f32", "f64", "f16", "ftz.f16", "bf16")):
        yield f"setp.{how}.{type}", "pred", *[type.removeprefix("ftz.")] * 2
    for how, type in product(("finite", "infinite", "number", "notanumber", "normal", "subnormal"), ("f32", "f64")):
        yield f"testp.{how}.{type}", "pred", type
    for to, type in (("u32", "f32"), ("f16x2", "f16x2"), ("u32", "f16x2")):
        yield f"set.ltu.{to}.{type}", to, type, type
    yield "set.ge.bf16x2.bf16x2", *["bf16x2"] * 3
    for how, type in [*product(ORDERED, ("s32", "u64")), *product(("lo", "ls", "hi", "hs"), ("u16",))]:
        yield f"setp.{how}.{type}", "pred", type, type


def _conversions():
    yield from _casts(WHOLE, (*INTEGERS, "s8", "u8"), ("f16", "f32", "f64")) + _casts(WHOLE, INTEGERS[2:], ["bf16"])
    yield from _casts(_joined(WHOLE, [".ftz"]), ("s32", "u64"), ["f32"]) + _casts(MODES, FIELDS, INTEGERS)
    for type in FIELDS:
        yield from _casts(WHOLE, [type], [type])
    yield from _casts((*_joined(WHOLE, [".ftz"]), ".ftz", ".sat", ".ftz.sat", ".rni.sat"), ["f32"], ["f32"])
    yield from _casts([""], ["f32", "f64"], ["f16", "bf16"]) + _casts(FTZ, ["f64"], ["f32"])
    yield from _casts(_joined(MODES, FTZ), ["f32"], ["f64"]) + _casts(MODES, ["f16", "bf16"], ["f32", "f64"])
    yield from _casts([".rp.ftz", ".rn.sat"], ["f16"], ["f32"]) + _casts([".ftz"], ["f32"], ["f16", "bf16"])
    yield from _casts([".rn"], ["f16"], ["bf16"]) + _casts([".rn"], ["bf16"], ["f16"])
    yield from _casts((".rn.relu", ".rz.satfinite", ".rn.satfinite"), ["f16", "bf16"], ["f32"])
    yield from _casts((".rna", ".rn", ".rz"), ["tf32"], ["f32"]) + _casts([".rn"], ["f16x2"], ["e4m3x2", "e5m2x2"])
    for to in ("rn.f16x2", "rz.relu.bf16x2", *_joined(["rn.satfinite."], ["e4m3x2", "e5m2x2", "relu.e4m3x2"])):
        yield f"cvt.{to}.f32", to.rpartition(".")[2], "f32", "f32"
    yield from _casts([".rn.satfinite"], ["e4m3x2", "e5m2x2"], ["f16x2"])
    yield from _casts(("", ".sat"), ["s8", "u16", "u32"], ["s32", "s64"]) + _casts([""], ["s64", "u64"], ["s16", "u32"])


def _integers():
    types = [f".{type}" for type in INTEGERS]
    yield from _each(2, ("add", "sub", "mul.lo", "mul.hi", "min", "max"), types) + _each(
        3, "mad", (".lo", ".hi"), types
    )
    yield from _each(2, ("and", "or", "xor"), (".b16", ".b64")) + _each(1, ("not", "cnot", "brev"), (".b32", ".b64"))
    yield from _each(1, ("abs", "neg"), (".s16", ".s32", ".s64")) + _each(2, ("add", "sub"), ".sat.s32")
    yield from _each(2, "mul24", (".lo", ".hi"), (".s32", ".u32")) + _each(3, "sad", (".s32", ".u32"))
    yield from _each(3, "shf", (".l", ".r"), (".wrap", ".clamp"), ".b32") + _each(3, "prmt.b32")
    for sign in "su":
        yield f"mul.wide.{sign}16", "u32", "u16", "u16"
        yield f"mad.wide.{sign}32", "u64", "u32", "u32", "u64"
    for bits in (32, 64):
        yield from ((f"{name}{bits}", "u32", f"u{bits}") for name in ("popc.b", "clz.b", "bfind.s", "bfind.shiftamt.u"))
        yield from ((f"{name}{bits}", f"u{bits}", f"u{bits}", "u32") for name in ("shl.b", "shr.u", "shr.s"))
        yield from ((f"bfe.{sign}{bits}", f"u{bits}", f"u{bits}", "u32", "u32") for sign in "su")


CASES = [
    *_arithmetic(),
    *_comparisons(),
    *_conversions(),
    *_integers(),
]  # A name, and the types of result and operands.
_SEQUENCES = {
    "carry": "add.cc.u32 t, %1, %2; addc.cc.u32 t, t, %3; addc.u32 %0, t, %1;",
    "borrow": "sub.cc.u32 t, %1, %2; subc.cc.u32 t, t, %3; subc.u32 %0, t, %1;",
    "wide carry": "mad.lo.cc.u32 t, %1, %2, %3; madc.hi.cc.u32 t, %1, %2, t; madc.lo.u32 %0, t, %2, %3;",
    "lop3": "lop3.b32 t, %1, %2, %3, 0xe8; lop3.b32 %0, t, %2, %3, 0x1b;",
    "bfi": "shr.u32 t, %3, 8; bfi.b32 %0, %1, %2, %3, t;",
    "div and rem": "or.b32 t, %2, 2; and.b32 t, t, 0xfffffffe; div.s32 u, %1, t; rem.u32 t, %3, t; xor.b32 %0, t, u;",
    "joined setp": "setp.lt.s32 p, %1, %2; setp.gt.xor.u32 p|q, %2, %3, !p; selp.b32 t, 1, 2, p; selp.b32 %0, t, 7, q;",
    "setp of pairs": "setp.lt.f16x2 p|q, %1, %2; mov.b32 t, 0; @p mov.b32 t, 1; @!q add.u32 t, t, 2; mov.b32 %0, t;",
}
CASES += [(name, "u32", "u32", "u32", "u32") for name in _SEQUENCES]
# What the assembler fuses or folds.
_FUSIONS = {
    "halved product": "mul.f32 t, %1, %2; mul.f32 %0, t, 0f3f000000;",
    "eightfold product": "mul.f32 t, %1, %2; mul.f32 %0, t, 0f41000000;",
    "halved flushed product": "mul.ftz.f32 t, %1, %2; mul.ftz.f32 %0, t, 0f3f000000;",
    "eightfold flushed product": "mul.ftz.f32 t, %1, %2; mul.ftz.f32 %0, t, 0f41000000;",
    "product subtracted": "mul.f32 t, %1, %2; sub.f32 %0, %3, t;",
    "product negated": "mul.f32 t, %1, %2; neg.f32 u, t; add.f32 %0, u, %3;",
    "two products": "mul.f32 t, %1, %2; mul.f32 u, %3, %2; sub.f32 %0, u, t;",
    "product kept": "mul.f32 t, %1, %2; add.f32 u, t, %3; xor.b32 %0, t, u;",
    "product shared": "mul.f32 t, %1, %2; add.f32 u, t, %3; sub.f32 t, %1, t; xor.b32 %0, t, u;",
    "product before a division": "mul.f32 t, %1, %2; div.rn.f32 u, %3, %2; add.f32 %0, t, u;",
    "quotient added": "div.full.f32 t, %1, %2; add.f32 %0, t, %3;",
    "quotient by a constant": "div.approx.ftz.f32 %0, %1, 0f3f870a3d;",
    "set of a float": "set.ltu.f32.f32 t, %1, %2; add.rn.f32 %0, t, %3;",
    "sign selected": "neg.f32 t, %1; setp.gt.f32 p, %2, %3; selp.f32 %0, t, %2, p;",
}
CASES += [(name, "f32", "f32", "f32", "f32") for name in _FUSIONS]


def _width(type):
    return 16 if type in ("s8", "u8", "e4m3x2", "e5m2x2") else 32 if "x2" in type or type == "pred" else int(type[-2:])


def _statement(name, result, *operands):
    constraints = {16: ("h", "unsigned short"), 32: ("r", "unsigned"), 64: ("l", "unsigned long long")}
    listed = ", ".join(f"%{place + 1}" for place in range(len(operands)))
    text = f"{name} p, {listed}; selp.b32 %0, 1, 0, p;" if result == "pred" else f"{name} %0, {listed};"
    inputs = ", ".join(
        '"{}"(({}){})'.format(*constraints[_width(type)], "abc"[place]) for place, type in enumerate(operands)
    )
    letter, own = constraints[_width(result)]
    block = f"{{ .reg .pred p, q; .reg .b32 t, u; {(_SEQUENCES | _FUSIONS).get(name, text)} }}"
    return f'{{ {own} y; asm("{block}" : "={letter}"(y) : {inputs}); return y; }}'


def source(cases):
    lines = "\n".join(f"  case {number}: {_statement(*case)}" for number, case in enumerate(cases))
    head = "typedef unsigned long long word;\n__device__ word one(word number, word a, word b, word c)"
    return f"{head} {{\n  switch (number) {{\n{lines}\n  }}\n  return 0;\n}}\n"


def _noise(salt):
    mixed = (np.arange(COUNT, dtype=np.uint64) + np.uint64(salt * COUNT + 1)) * np.uint64(0x9E3779B97F4A7C15)
    mixed = (mixed ^ mixed >> np.uint64(29)) * np.uint64(0xBF58476D1CE4E5B9)
    return mixed ^ mixed >> np.uint64(32)


def _one_of(values, salt):
    return np.array(values, np.uint64)[_noise(salt) % np.uint64(len(values))]


def operand(type, salt):
    if type[-2:] == "x2" and type[:-2] in FIELDS:
        return operand(type[:-2], salt) | operand(type[:-2], salt + 50) << np.uint64(16)
    if type not in FIELDS:
        top = 1 << _width(type) - 1
        edges = _one_of([0, 1, 7, 8, 16, 31, 32, 33, 63, 64, 256, top - 1, top, top + 1, 2 * top - 1], salt)
        anything = (_noise(salt + 1) & np.uint64(2 * top - 1)) >> _one_of([0, 0, 3, _width(type) - 6], salt + 2)
        return np.where(_noise(salt + 3) % np.uint64(3), anything, edges)
    exponent_bits, bits = FIELDS[type]
    bias, ones = (1 << exponent_bits - 1) - 1, (1 << bits) - 1
    steps = (
        -150,
        -149,
        -127,
        -126,
        -64,
        -63,
        -25,
        -24,
        -15,
        -14,
        -9,
        -7,
        -2,
        -1,
        -1,
        0,
        0,
        0,
        1,
        2,
        3,
        7,
        8,
        15,
        31,
        63,
    )
    fields = [0, 0, 1, 2, 2 * bias - 1, 2 * bias, 2 * bias + 1, *(min(max(bias + n, 0), 2 * bias + 1) for n in steps)]
    short = _noise(salt + 1) & np.uint64(ones) & ~_one_of([0, 0, ones >> 11, ones >> 8, ones >> 4], salt + 2)
    mantissa = np.where(_noise(salt + 3) % np.uint64(3), short, _one_of([0, 0, 0, 1, ones, ones - 1], salt + 4))
    head = _one_of(fields, salt) | (_noise(salt + 5) & np.uint64(1 << exponent_bits))
    return head << np.uint64(bits) | mantissa


def arguments(cases):
    """The four columns for `one`, with `COUNT` lines for each case."""
    operands = [
        [operand(type, 10 * place) for place, type in enumerate([*case[2:], "u32", "u32"][:3])] for case in cases
    ]
    return np.repeat(np.arange(len(cases), dtype=np.uint64), COUNT), *np.concatenate(operands, axis=1)


def results(folder, cases, **options):
    """A line for each case."""
    (folder / "cases.cu").write_text(source(cases))
    (folder / "shape.py").write_text("def four(number, a, b, c): return a")
    columns = (each.view(np.float64) for each in arguments(cases))
    found = evaluate(f"{folder}/cases.cu:one", *columns, format="f64", reference=f"{folder}/shape.py:four", **options)
    return without_choices(cases, found.view(np.uint64).reshape(len(cases), COUNT))


def without_choices(cases, lines):
    """Of two float64 NaNs, which is kept depends on the registers that the assembler chooses."""
    operands = np.isnan(np.array(arguments(cases)[1:]).view(np.float64)).reshape(3, *lines.shape)
    return np.where((operands.sum(axis=0) > 1) & np.array([[case[-1] == "f64"] for case in cases]), np.uint64(0), lines)
