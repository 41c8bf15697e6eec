"""Traces random lane programs, and works out with NumPy beside each value what it must be in every lane."""

import math
import operator
from fractions import Fraction
from typing import NamedTuple

import numpy as np

from ulpcheck.kernels import ops
from ulpcheck.kernels.graph import Value, boolean, f32, f64, i32, i64, u8, u16, u32, u64, unsigned
from ulpcheck.numbers.formats import F32, F64

TYPES = (f32, f64, i32, i64, u8, u16, u32, u64, boolean)
SEGMENTS = np.array([(0, 0, 0), (0, 1, 1), (1, 65, 2), (68, 85, 0), (85, 124, 1)])  # No segment has lanes 65 to 67.
LANES = 128
_ROW_OF_LANE = SEGMENTS[SEGMENTS[:, 0].searchsorted(np.arange(LANES), "right") - 1, 2]
_FLOATS = (0.0, -0.0, 1.0, -1.0, 0.5, 1.5, -2.5, math.inf, -math.inf, math.nan, 2.0**-149, 5e-324, 2.0**24, 2.0**63)


class Known(NamedTuple):
    value: Value
    due: np.ndarray


def _fused(a, b, c):
    format = F32 if a.dtype == np.float32 else F64

    def one(a, b, c):
        if not (math.isfinite(a) and math.isfinite(b) and a and b):
            return a * b + c
        return format.decode(format.encode(Fraction(a) * Fraction(b) + Fraction(c))) if math.isfinite(c) else c

    return np.array(list(map(one, a.tolist(), b.tolist(), c.tolist())), a.dtype)


def _on_digits(function):
    """Applies a function of a string of binary digits."""

    def apply(a):
        plain = a.view(f"u{a.itemsize}")
        return np.array([function(f"{each:0{a.itemsize * 8}b}") for each in plain.tolist()], plain.dtype).view(a.dtype)

    return apply


# name: the kinds of type that it takes, how many operands, the lane operation and its plain meaning.
_OPERATORS = {"add sub mul lt le gt ge eq ne": ("fiu", 2), "truediv": ("f", 2), "and_ or_ xor": ("iub", 2)}
_OPERATORS |= {"neg abs": ("fiu", 1), "invert": ("iub", 1), "lshift rshift": ("iu", 2)}
OPERATIONS = {
    name: (*takes, getattr(operator, name), getattr(operator, name))
    for names, takes in _OPERATORS.items()
    for name in names.split()
}
OPERATIONS |= {
    name: ("f", 1, getattr(ops, name), getattr(np, name)) for name in ("sqrt", "floor", "ceil", "trunc", "rint")
}
OPERATIONS |= {
    "fma": ("f", 3, ops.fma, _fused),
    "minimum": ("fiu", 2, ops.minimum, lambda a, b: np.where(a < b, a, b)),
    "maximum": ("fiu", 2, ops.maximum, lambda a, b: np.where(a > b, a, b)),
    "copysign": ("f", 2, ops.copysign, np.copysign),
    "is_nan": ("f", 1, ops.is_nan, np.isnan),
    "sign_set": ("fiu", 1, ops.sign_set, lambda a: a.view(f"i{a.itemsize}") < 0),
    "leading_zeros": ("iu", 1, ops.leading_zeros, _on_digits(lambda digits: len(digits) - len(digits.lstrip("0")))),
    "trailing_zeros": ("iu", 1, ops.trailing_zeros, _on_digits(lambda digits: len(digits) - len(digits.rstrip("0")))),
    "population": ("iu", 1, ops.population, _on_digits(lambda digits: digits.count("1"))),
    "reverse_bits": ("iu", 1, ops.reverse_bits, _on_digits(lambda digits: int(digits[::-1], 2))),
}
# Every operation on every type that it takes, as a method of `Builder` with its arguments.
STEPS = [("apply", name, type) for name, (kinds, *_) in OPERATIONS.items() for type in TYPES if type.kind in kinds]
STEPS += [("convert", old, new) for old in TYPES for new in TYPES[:-1] if old != new]
STEPS += [("view", old, new) for old in TYPES for new in TYPES if old != new and old.bits == new.bits]
STEPS += [("lookup", type, size) for type in TYPES[:-1] for size in (8, 64)]
STEPS += [(name, type) for name in ("where", "when") for type in TYPES]
STEPS += [("word", type, half) for type in (f64, i64, u64) for half in (0, 1)]
STEPS += [("wide_product",), *(("total", kind) for kind in ("count", "greatest", "least") * 3)]


def _dtype(type):
    return np.dtype(bool) if type == boolean else type.dtype


class Builder:
    def __init__(self, program, generator):
        self.program, self.generator = program, generator
        self.arrays, self.stored, self.totals = {"rows": self._numbers(f64, 6)}, {}, {}
        self.pool = []  # The values in scope.
        self.conditions = []  # Of the `when` blocks that are open.
        for type in TYPES[:-1]:
            for name in (f"first {type}", f"second {type}"):
                self.arrays[name] = self._numbers(type, LANES)
                self.pool.append(Known(program.load(name, type), self.arrays[name]))
            self.pool.append(self._both(operator.lt, *self.pool[-2:]))
        self.pool.append(Known(program.index, np.arange(LANES, dtype=np.uint32)))
        self.pool.append(Known(program.row(1), self.arrays["rows"][2 * _ROW_OF_LANE + 1]))
        self.pool.append(self._both(lambda row: row > 0, self.pool[-1]))

    def _numbers(self, type, count):
        """Special values, small ones and any bits."""
        choose, bits = self.generator, type.bits
        numbers = np.frombuffer(choose.randbytes(count * bits // 8), type.dtype).copy()
        for index in range(count):
            if choose.random() < 0.3:
                continue
            if type.kind == "f":
                numbers[index] = choose.choice((choose.choice(_FLOATS), choose.uniform(-300, 300)))
            else:
                number = choose.choice((0, 1 << bits - 1, choose.randrange(-4, 5), 1 << choose.randrange(bits)))
                numbers.view(unsigned(bits).dtype)[index] = number % (1 << bits)
        return numbers

    def _constant(self, type, number):
        return Known(type(number), np.full(LANES, number, _dtype(type)))

    def _uniform(self, type):
        if type == boolean:
            return self._constant(type, self.generator.random() < 0.5)
        numbers, name = self._numbers(type, 1), f"scalar {len(self.arrays)}"
        self.arrays[name], number = numbers, numbers.item()
        sources = (
            lambda: self.program.scalar(name, type),
            lambda: self.program.parameter(number, type),
            lambda: type(number),
        )
        return Known(self.generator.choice(sources)(), np.full(LANES, numbers[0]))

    def pick(self, type):
        """Prefers recent values, so that operations build on each other, but not those that have become constant."""
        if self.generator.random() < 0.15:
            return self._uniform(type)
        known = [each for each in self.pool if each.value.type == type and (each.due != each.due[0]).any()]
        return self.generator.choice(self.generator.choice((known, known[-3:])))

    def _both(self, function, *operands, plain=None):
        return Known(
            function(*(each.value for each in operands)), (plain or function)(*(each.due for each in operands))
        )

    def _with_sure_bits(self, known):
        """The sign and payload of a computed NaN are not specified."""
        if known.value.type.kind != "f":
            return known
        return Known(ops.where(ops.is_nan(known.value), 7.0, known.value), np.where(np.isnan(known.due), 7, known.due))

    def apply(self, name, type):
        _, count, function, plain = OPERATIONS[name]
        operands = [self.pick(type) for _ in range(count)]
        if name.endswith("shift"):
            operands[1] = self._both(operator.and_, operands[1], self._constant(type, type.bits - 1))
        if name in ("copysign", "sign_set"):
            operands[-1] = self._with_sure_bits(operands[-1])
        return self._both(function, *operands, plain=plain)

    def convert(self, old, new):
        known = self.pick(old)
        if old.kind == "f" and new.kind != "f":  # Outside the integer's range the result is not specified.
            ends = np.iinfo(new.dtype)
            for name, end in (("maximum", float(ends.min)), ("minimum", ends.max * (1 - 2.0**-20))):
                known = self._both(OPERATIONS[name][2], known, self._constant(old, end), plain=OPERATIONS[name][3])
        return Known(new(known.value), known.due.astype(new.dtype))

    def view(self, old, new):
        value, due = self._with_sure_bits(self.pick(old))
        return Known(value.view(new), due.view(new.dtype))

    def word(self, type, half):
        value, due = self._with_sure_bits(self.pick(type))
        return Known((ops.low_word, ops.high_word)[half](value), (due.view(np.uint64) >> 32 * half).astype(np.uint32))

    def wide_product(self):
        return self._both(ops.wide_product, self.pick(u32), self.pick(u32), plain=lambda a, b: a.astype(np.uint64) * b)

    def lookup(self, type, size):
        table, index = self._numbers(type, size), self.pick(self.generator.choice((u8, u32, i64)))
        return Known(ops.lookup(table, index.value & size - 1), table[index.due & size - 1])

    def where(self, type):
        return self._both(ops.where, self.pick(boolean), self.pick(type), self.pick(type), plain=np.where)

    def when(self, type):
        condition, otherwise, inside = self.pick(boolean), [self.pick(type), self.pick(boolean)], []
        if self.generator.random() < 0.5:  # Seldom true, so that whole vectors skip the block.
            lane = self.generator.randrange(LANES)
            condition = Known(self.program.index == lane, np.arange(LANES) == lane)

        def compute():
            outer = len(self.pool)
            self.conditions.append(condition)
            steps = [*self.generator.sample(STEPS, 3), ("total", self.generator.choice(("count", "greatest", "least")))]
            for step in steps + [("when", type)] * (len(self.conditions) == 1 and self.generator.random() < 0.3):
                self.take(*step)
            inside.extend(self.where(each.value.type) for each in otherwise)
            self.conditions.pop()
            del self.pool[outer:]
            return [each.value for each in inside]

        how = {name: self.generator.random() < 0.5 for name in ("rare", "afresh")}
        values = ops.when(condition.value, compute, [each.value for each in otherwise], **how)
        for value, new, old in zip(values, inside or otherwise, otherwise, strict=True):
            self._keep(Known(value, np.where(condition.due, new.due, old.due)))

    def total(self, kind):
        counted = Known(self.program.active, np.ones(LANES, bool))
        for condition in (*self.conditions, self.pick(boolean)):
            counted = self._both(operator.and_, counted, condition)
        neutral, reduction = {"count": (0, np.sum), "greatest": (0, np.max), "least": (2**32 - 1, np.min)}[kind]
        if kind != "count":
            counted = self._both(ops.where, counted, self.pick(u32), self._constant(u32, neutral), plain=np.where)
        name = f"{kind} {self.generator.randrange(4)}"  # Some totals are taken in several places.
        getattr(self.program, kind)(name, counted.value)
        before = self.totals.get(name, [neutral] * len(SEGMENTS))
        self.totals[name] = [
            int(reduction([old, *counted.due[start:stop].tolist()]))
            for old, (start, stop, _) in zip(before, SEGMENTS, strict=True)
        ]

    def _keep(self, known):
        self.pool.append(known)
        if not self.conditions:
            value, due = (u8(known.value), known.due.astype(np.uint8)) if known.value.type == boolean else known
            assert due.dtype == value.type.dtype
            name = f"{len(self.stored)}: {known.value.op} {known.value.type}"
            self.program.store(name, value)
            self.stored[name] = due

    def take(self, method, *arguments):
        with np.errstate(all="ignore"):
            if known := getattr(self, method)(*arguments):
                self._keep(known)
