"""Fuses products as NVIDIA's assembler is seen to: ptxas 13.0, for the H100."""

from collections import defaultdict

from ulpcheck.emulation.compiled.ptx.assembler import MODES, Registers, is_free, names_read
from ulpcheck.emulation.compiled.ptx.parser import Function, Instruction

_SCALES = {2.0**power for power in (-3, -2, -1, 1, 2, 3)}  # That the multiplier can apply.


def _ends_block(instruction: Instruction) -> bool:
    """A correctly rounded quotient or root becomes a branch to a slow path."""
    is_long = instruction.name in ("div", "rcp", "sqrt") and bool(MODES & set(instruction.modifiers))
    return is_long or instruction.name in ("label", "bra", "call") or str(instruction) == "rsqrt.approx.f64"


class _Fuser:
    """Instructions are known by their places in the body."""

    def __init__(self, body: list[Instruction], registers: Registers) -> None:
        self._body, self._registers = list(body), registers
        self._absorbed: set[int] = set()  # The products that were fused.
        self._readers: dict[str, list[int]] = defaultdict(list)
        for at, each in enumerate(body):
            for name in names_read(each):
                self._readers[name].append(at)

    def _sums_of(self, register: str, product: Instruction, block: range) -> list[tuple[int, int, bool]] | None:
        """Each sum that reads it: where, as which operand, and whether negated. None if anything else reads it."""
        sums = []
        for at in self._readers[register]:
            reader = self._body[at]
            alike = [each for each in reader.modifiers if each != "sat"] == list(product.modifiers)
            if at not in block or not alike or not is_free(reader) or reader.operands.count(register) != 1:
                return None
            if reader.name == "neg" and self._registers.writes[reader.operands[0]] == 1:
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
        scales = [each for each in reader.operands[1:] if self._registers.value(each) in _SCALES]
        alike = [each for each in reader.modifiers if each != "rn"] == list(product.modifiers)
        if not scales or not alike or len(reader.operands) > 3 or readers[0] in self._absorbed:
            return False
        self._body[readers[0]] = reader._replace(operands=(reader.operands[0], *factors, scales[0]))
        return True

    def _products(self) -> dict[int, range]:
        """Those that may be fused, each with the rest of its block."""
        body, writes = self._body, self._registers.writes
        ends = [at for at, each in enumerate(body) if _ends_block(each)] + [len(body)]
        free = (at for at, each in enumerate(body) if each.name == "mul" and is_free(each))
        plain = (at for at in free if "sat" not in body[at].modifiers and writes[body[at].operands[0]] == 1)
        return {at: range(at, next(end for end in ends if end > at)) for at in plain}

    def fused(self) -> list[Instruction]:
        """A product is fused into every sum that reads it, or into none. Of two in one sum, the first is."""
        body, products = self._body, self._products()
        factors = {at: tuple(self._registers.new(body[at].modifiers[-1]) for _ in range(2)) for at in products}

        def sums(at: int) -> list[tuple[int, int, bool]]:
            return self._sums_of(body[at].operands[0], body[at], products[at]) or []

        for at in sorted(products, key=lambda at: (len(sums(at)) > 1, [place for _, place, _ in sums(at)])):
            for sum in sums(at):
                self._fuse_sum(factors[at], *sum)
                self._absorbed.add(at)
        for at, block in products.items():
            is_plain = at not in self._absorbed and (body[at].modifiers[-1], len(body[at].operands)) == ("f32", 3)
            if is_plain and self._fuse_scale(body[at], factors[at], block):
                self._absorbed.add(at)
        kept = []
        for at, each in enumerate(body):
            # In place of a fused product its factors are put by, since their registers may change.
            pairs = zip(factors[at] if at in self._absorbed else (), each.operands[1:], strict=False)
            kept += [Instruction("mov", each.modifiers[-1:], pair) for pair in pairs] or [each]
        return kept


def fuse(function: Function, registers: Registers) -> bool:
    """Rewrites the function's body. Returns whether the assembler had a choice."""
    body = function.body
    free = {each.operands[0] for each in body if each.name == "mul" and is_free(each)}
    sums = (each for each in body if each.name in ("add", "sub") and is_free(each))
    function.body = _Fuser(body, registers).fused()
    return function.body != body or any(free.intersection(each.operands[1:]) for each in sums)
