"""What NVIDIA's assembler is seen to do with the freedom that PTX leaves it. Checked on ptxas 13.0, for the H100."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator

import numpy as np

from ulpcheck.emulation.compiled.ptx.parser import Function, Instruction, Variable, names_in, renamed
from ulpcheck.numbers.formats import F32

_MODES = {"rn", "rz", "rm", "rp"}
_ONE = "0f3f800000"
_FOLDED: dict[str, Callable[..., float]] = {"rcp": np.reciprocal, "rsqrt": lambda x: 1 / np.sqrt(x), "sqrt": np.sqrt}
_FOLDED |= {"ex2": np.exp2, "lg2": np.log2, "sin": np.sin, "cos": np.cos, "mul": np.multiply}
_SCALES = {2.0**power for power in (-3, -2, -1, 1, 2, 3)}  # That the multiplier can apply.
_WITHOUT_RESULT = ("st", "bra", "label", "call", "ret", "exit", "trap")


def written(instruction: Instruction) -> list[str]:
    return [] if instruction.name in _WITHOUT_RESULT or not instruction.operands else names_in(instruction.operands[0])


def _read(instruction: Instruction) -> list[str]:
    return [name for each in instruction.operands[bool(written(instruction)) :] for name in names_in(each)]


def _is_free(instruction: Instruction) -> bool:
    """Whether it is a floating-point instruction that names no rounding, and so may be fused."""
    return "f" in instruction.modifiers[-1] and not instruction.guard and not _MODES & set(instruction.modifiers)


def _ends_block(instruction: Instruction) -> bool:
    """A correctly rounded quotient or root becomes a branch to a slow path."""
    is_long = instruction.name in ("div", "rcp", "sqrt") and bool(_MODES & set(instruction.modifiers))
    return is_long or instruction.name in ("label", "bra", "call") or str(instruction) == "rsqrt.approx.f64"


def _renamed(instruction: Instruction, names: dict[str, str], in_result: bool, in_sources: bool) -> Instruction:
    results = bool(written(instruction))
    operands = (
        renamed(each, names) if (in_result if place < results else in_sources) else each
        for place, each in enumerate(instruction.operands)
    )
    guard = renamed(instruction.guard, names) if in_sources else instruction.guard
    return instruction._replace(operands=tuple(operands), guard=guard)


class _Assembler:
    def __init__(self, function: Function) -> None:
        self._function = function
        self._writes = Counter(name for each in function.body for name in written(each))
        self._constants: dict[str, str] = {}
        self._copies: dict[str, str] = {}

    def _new(self, type: str) -> str:
        name = f"$own{len(self._function.variables)}"
        self._function.variables[name], self._writes[name] = Variable("reg", type, 1), 1
        return name

    def with_own_names(self, body: list[Instruction]) -> list[Instruction]:
        """Gives a register of its own to a value that is overwritten within its block."""
        body, latest = list(body), dict[str, int]()
        for at, each in enumerate(body):
            for name in written(each):
                if (start := latest.pop(name, None)) is not None and not each.guard:
                    own = {name: self._new(self._function.variables[name].type)}
                    self._writes[name] -= 1
                    for between in range(start, at + 1):
                        body[between] = _renamed(body[between], own, between < at, between > start)
                if not each.guard and name in self._function.variables:
                    latest[name] = at
            if each.name in ("label", "bra", "call"):
                latest.clear()
        return body

    def _value(self, operand: str) -> float | None:
        literal = self._constants.get(operand, operand).lower()
        return F32.decode(int(literal[2:], 16)) if literal.startswith("0f") else None

    def _folded(self, instruction: Instruction) -> Instruction:
        """An approximation of a constant is worked out in full precision."""
        values = list(map(self._value, instruction.operands[1:]))
        folds = "approx" in instruction.modifiers or (instruction.name == "mul" and _is_free(instruction))
        if not folds or instruction.name not in _FOLDED or instruction.modifiers[-1] != "f32" or None in values:
            return instruction
        with np.errstate(all="ignore"):
            value = float(_FOLDED[instruction.name](*values))
        if not all(2.0**-126 <= abs(each or 0) < F32.max_value for each in (value, *values)):
            return instruction
        return instruction._replace(
            name="mov", modifiers=("f32",), operands=(instruction.operands[0], f"0f{F32.encode(value):08x}")
        )

    def expanded(self, instruction: Instruction) -> Iterator[Instruction]:
        """An approximate quotient ends in a product, which can be fused like any other."""
        if instruction.name not in _WITHOUT_RESULT and instruction.operands:
            result, *sources = instruction.operands
            sources = [self._copies.get(each, each) for each in sources]
            instruction = self._folded(instruction._replace(operands=(result, *sources)))
        name, modifiers, operands, _, guard = instruction
        if name == "mov" and not guard and self._writes[operands[0]] == 1:
            if self._value(operands[1]) is not None:
                self._constants[operands[0]] = self._constants.get(operands[1], operands[1])
            elif self._writes[operands[1]] == 1:
                self._copies[operands[0]] = operands[1]
        if str(instruction) == "rcp.approx.f32":
            name, modifiers, operands = "div", ("full", "f32"), (operands[0], _ONE, operands[1])
        if name != "div" or not {"full", "approx"} & set(modifiers):
            yield instruction
            return
        factors = {part: self._new("f32") for part in ("dividend", "reciprocal")}
        folded = ("folded",) * (self._value(operands[2]) is not None)
        for part, register in factors.items():
            yield instruction._replace(name=part, modifiers=folded + modifiers, operands=(register, *operands[1:]))
        yield instruction._replace(name="mul", modifiers=modifiers[1:], operands=(operands[0], *factors.values()))

    def without_idle_copies(self, body: list[Instruction]) -> list[Instruction]:
        read = {name for each in body for name in _read(each)}
        return [each for each in body if each.name != "mov" or each.operands[0] not in self._copies.keys() - read]

    def _sums_of(self, register: str, product: Instruction, block: range) -> list[tuple[int, int, bool]] | None:
        """Each sum that reads it: where, as which operand, and whether negated. None if anything else reads it."""
        sums = []
        for at in self._readers[register]:
            reader = self._body[at]
            alike = [each for each in reader.modifiers if each != "sat"] == list(product.modifiers)
            if at not in block or not alike or not _is_free(reader) or reader.operands.count(register) != 1:
                return None
            if reader.name == "neg" and self._writes[reader.operands[0]] == 1:
                if (further := self._sums_of(reader.operands[0], product, block)) is None:
                    return None
                sums += [(where, place, not negated) for where, place, negated in further]
            elif reader.name in ("add", "sub"):
                place = reader.operands.index(register)
                sums.append((at, place, reader.name == "sub" and place == 2))
            else:
                return None
        return sums

    def _fuse_sum(self, factors: tuple[str, ...], at: int, place: int, negated: bool) -> None:
        sum = self._body[at]
        addend = "-" * (sum.name == "sub" and place == 1) + sum.operands[3 - place]
        operands = sum.operands[0], "-" * negated + factors[0], factors[1], addend
        self._body[at] = sum._replace(name="fma", modifiers=("rn", *sum.modifiers), operands=operands)

    def _fuse_scale(self, product: Instruction, factors: tuple[str, ...], block: range) -> bool:
        readers = self._readers[product.operands[0]]
        if len(readers) != 1 or readers[0] not in block or (reader := self._body[readers[0]]).name != "mul":
            return False
        scales = [each for each in reader.operands[1:] if self._value(each) in _SCALES]
        alike = [each for each in reader.modifiers if each != "rn"] == list(product.modifiers)
        if not scales or not alike or len(reader.operands) > 3 or readers[0] in self._absorbed:
            return False
        self._body[readers[0]] = reader._replace(operands=(reader.operands[0], *factors, scales[0]))
        return True

    def fused(self, body: list[Instruction]) -> list[Instruction]:
        """A product is fused into every sum that reads it, or into none. Of two in one sum, the first is."""
        self._body, self._readers, self._absorbed = list(body), defaultdict(list), set()
        for at, each in enumerate(body):
            for name in _read(each):
                self._readers[name].append(at)
        ends, products = [at for at, each in enumerate(body) if _ends_block(each)] + [len(body)], {}
        for at, each in enumerate(body):
            if (
                each.name == "mul"
                and _is_free(each)
                and "sat" not in each.modifiers
                and self._writes[each.operands[0]] == 1
            ):
                products[at] = range(at, next(end for end in ends if end > at))
        factors = {at: tuple(self._new(body[at].modifiers[-1]) for _ in range(2)) for at in products}

        def sums(at: int) -> list[tuple[int, int, bool]]:
            return self._sums_of(body[at].operands[0], body[at], products[at]) or []

        for at in sorted(products, key=lambda at: (len(sums(at)) > 1, [place for _, place, _ in sums(at)])):
            for sum in sums(at):
                self._fuse_sum(factors[at], *sum)
                self._absorbed.add(at)
        for at, block in products.items():
            is_plain = (
                at not in self._absorbed and len(self._body[at].operands) == 3 and body[at].modifiers[-1] == "f32"
            )
            if is_plain and self._fuse_scale(body[at], factors[at], block):
                self._absorbed.add(at)
        return [
            part
            for at, each in enumerate(self._body)
            for part in self._kept(each, factors[at] if at in self._absorbed else ())
        ]

    @staticmethod
    def _kept(instruction: Instruction, factors: tuple[str, ...]) -> list[Instruction]:
        """In place of a product that is fused, its factors are put by, since their registers may change."""
        pairs = zip(factors, instruction.operands[1:], strict=False)
        return [Instruction("mov", instruction.modifiers[-1:], pair) for pair in pairs] or [instruction]

    @property
    def was_free(self) -> bool:
        return bool(self._absorbed)


def assemble(function: Function, may_fuse: bool) -> bool:
    """Rewrites the function's body. Returns whether its bits depend on what is fused."""
    assembler = _Assembler(function)
    parts = (part for each in assembler.with_own_names(function.body) for part in assembler.expanded(each))
    function.body = assembler.without_idle_copies(list(parts))
    if not may_fuse:
        return False
    free = {each.operands[0] for each in function.body if each.name == "mul" and _is_free(each)}
    meets_sum = any(
        each.name in ("add", "sub") and _is_free(each) and free & set(each.operands[1:]) for each in function.body
    )
    function.body = assembler.fused(function.body)
    return meets_sum or assembler.was_free
