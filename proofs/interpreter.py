"""Runs a traced lane program on polynomials, so that one run covers a whole range of inputs and every rounding."""

from __future__ import annotations

import math
import struct
import sys
from collections.abc import Callable, Hashable, Sequence
from contextlib import ExitStack
from dataclasses import is_dataclass
from functools import cache
from types import GeneratorType, SimpleNamespace
from typing import Any
from unittest.mock import patch

from flint import arb

from proofs.polynomials import Number, Pair, Real, Unproved, distance, floor_log2, require, unknown, within
from ulpcheck.kernels.graph import Value, emit, f64, recording

U = 2.0**-53
INF, NAN = arb(2) ** 5000, arb(2) ** 6000  # Stand-ins, for comparing and selecting only.
_OVERFLOW = arb(2) ** 1024
SLOP = 2.0**-20  # How far a proof's ranges overlap, where a rounded value chooses between them.
HALF = 0.5 + SLOP
PROGRAM = SimpleNamespace(row=lambda column: emit("row", f64, detail=column))
ZERO, ONE = Number({}, 2000), Number({(): arb(1)}, 0)

Range = tuple[Real, Real]
Traced = tuple[Any, list[Any]]  # A program's outputs and its tables.
Contracts = dict[tuple[Any, str], Callable[..., Any]]


def mapped(function: Callable[..., Any], tree: Any) -> Any:
    """The same tuples and dataclasses, with the function applied to each lane value."""
    if isinstance(tree, Value):
        return function(tree)
    if is_dataclass(tree):
        return type(tree)(*(mapped(function, each) for each in vars(tree).values()))
    if isinstance(tree, tuple):
        return getattr(tree, "_make", tuple)(mapped(function, each) for each in tree)
    return tree


def _opaque(function: Callable[..., Any], contract: Callable[..., Any]) -> Callable[..., Any]:
    def call(*arguments: Any) -> Any:
        arguments = tuple(tuple(each) if isinstance(each, GeneratorType | list) else each for each in arguments)
        node = emit("call", f64, detail=lambda run: contract(run, *mapped(run.value, arguments)))
        places = iter(range(9))
        return mapped(lambda part: emit("part", part.type, node, detail=next(places)), function(*arguments))

    return call


def trace(function: Callable[..., Any], inputs: int, contracts: Contracts) -> Traced:
    """`contracts` maps (module or class, name) to what is proved or cited about that function's results."""
    modules = [module for name, module in list(sys.modules.items()) if name.startswith("ulpcheck.")]
    with ExitStack() as stack, recording() as graph:
        for (owner, name), contract in contracts.items():
            real = getattr(owner, name)
            for home in [owner] if isinstance(owner, type) else modules:
                if getattr(home, name, None) is real:
                    stack.enter_context(patch.object(home, name, _opaque(real, contract)))
        return function(*(emit("input", f64, detail=place) for place in range(inputs))), graph.tables


def grain_of(number: Number) -> int:
    """For a float: an n such that it is a multiple of 2^n."""
    if (value := number.constant()) is not None:
        return 2000 if value.is_zero() else int(value.man_exp()[1])
    least = number.least()
    if is_power(number):
        return floor_log2(least)
    return max(-1074 if number.grain is None else number.grain, floor_log2(least) - 52 if least > 0 else -1074)


def with_grain(number: Number, grain: int) -> Number:
    return Number(number.terms, grain)


def is_power(number: Number) -> bool:
    if len(number.terms) != 1:
        return False
    ((monomial, factor),) = number.terms.items()
    return factor.is_exact() and abs(factor.man_exp()[0]) == 1 and all(each.kind == "power" for each, _ in monomial)


def underflowed(number: Number, losses: int = 1) -> Number:
    """Allows for roundings in the subnormal range."""
    lost, factor = arb(2) ** -1075 * losses, number.factor()
    return number + (factor * within(lost / factor.least()) if factor.least() >= 2.0**-910 else within(lost))


def multiples(number: Number, modulus: int = 1) -> Number:
    """A whole number, made of the whole unknowns, that is near the number's share of them over the modulus."""
    found = {}
    for monomial, each in number.terms.items():
        if monomial and all(x.kind == "whole" and power > 0 for x, power in monomial):
            whole = (each / modulus + 0.5).mid().floor()
            found[monomial] = whole if abs(each / modulus - whole) < 2.0**-45 else arb(0)
    return Number(found, 0)


def divided(number: Number, modulus: int) -> Pair:
    """The whole quotient and the remainder, if the range and the whole unknowns fix the first."""
    whole = multiples(number, modulus)
    first, last = ((end / modulus).floor() for end in (number - whole * modulus).ends())
    require(first == last, "a quotient is fixed")
    return with_grain(whole + first, 0), with_grain(number - (whole + first) * modulus, 0)


class Run:
    """One path through a program, on one range of inputs."""

    def __init__(self, choices: Sequence[bool] = ()) -> None:
        self.choices, self.taken = list(choices), 0
        self.values, self.rows, self.facts = {}, {}, {}
        self.outcome = None  # If set, the proof covers only this outcome of an open comparison.
        self.errors = []  # The relative errors of the next quotients or roots, where the proof takes them case by case.
        self.short_products = False  # Whether a product of inputs or a row's constants has few bits, so is exact.
        self.termwise = False  # Whether each rounding widens every coefficient.
        self.named = False  # Whether each rounding error is an unknown of its own, so that it can cancel.

    def __call__(self, traced: Traced, *inputs: Real) -> Any:
        (outputs, self.tables), self.inputs = traced, [Number.of(each) for each in inputs]
        return mapped(self.value, outputs)

    def fork(self) -> bool:
        """Either answer: `prove` repeats the run with the other."""
        if self.taken == len(self.choices):
            self.choices.append(False)
        self.taken += 1
        return self.choices[self.taken - 1]

    def know(self, name: Hashable, argument: Real, result: Any) -> Any:
        """Records what a function gives at an exact argument."""
        self.facts.setdefault(name, []).append((Number.of(argument), result))
        return result

    def recall(self, name: Hashable, argument: Real) -> tuple[Number, Any]:
        """The nearest exact argument on record, and the result there."""
        require(name in self.facts, f"the proof expects {name}")
        facts = self.facts[name]
        return facts[0] if len(facts) == 1 else min(facts, key=lambda fact: (argument - fact[0]).most())

    def inverse(self, number: Number, roughly: bool = False) -> Number:
        if len(number.terms) == 1:
            return ONE / number
        for ideal, result in self.facts.get("inverse", ()):
            if (apart := distance(number, ideal)) < SLOP:
                return result.blurred(apart / (1 - apart))
        factor = number.factor()
        require((number / factor).least() > 0, "a divisor is not zero")
        if roughly and (number / factor).hull().rel_accuracy_bits() > 45:
            return ONE / (factor * (number / factor).hull())
        return self.know("inverse", number, unknown(*(1 / end for end in (number / factor).ends())) / factor)

    def root(self, number: Number) -> Number:
        for ideal, result in self.facts.get("root", ()):
            if (apart := distance(number, ideal)) < SLOP:
                return result.blurred(apart / (2 - 2 * apart))
        require(number.ends()[0] > 0, "a root's argument is positive")
        return self.know("root", number, unknown(*(end.sqrt() for end in number.ends())))

    def open_question(self) -> bool:
        return self.fork() if self.outcome is None else self.outcome

    def less(self, a: Number, b: Number, or_equal: bool = False) -> bool:
        low, high = (b - a if a is not b else ZERO).ends()
        if (low >= 0 or high < 0) if or_equal else (low > 0 or high <= 0):
            return low >= 0 if or_equal else low > 0
        return self.open_question()

    def equal(self, a: Number, b: Number) -> bool:
        return a is b or not (a - b).terms or ((a - b).least() == 0 and self.open_question())

    def is_negative(self, number: Number) -> bool:
        """A zero counts as having the sign of the rest of its range."""
        return self.less(number, ZERO, True) and bool(number.terms) if number.ends()[0] < 0 else False

    def magnitude(self, number: Number) -> Number:
        """Where only errors leave the sign open, |a + e| is within |e| of |a|."""
        if number.least() == 0:
            main = Number({key: each for key, each in number.terms.items() if each != 0})
            errors = Number({key: within(each) for key, each in number.terms.items() if key not in main.terms})
            if errors.terms and (main.ends()[0] >= 0 or main.ends()[1] <= 0):
                return Number((abs(main) + errors).terms, number.grain)
        return -number if self.is_negative(number) else number

    def nearest(self, number: Number) -> Number:
        if "nearest" in self.facts:
            ideal, whole = self.recall("nearest", number)
            require((number - ideal).most() < SLOP / 2, "the whole number is the one that the proof expects")
            return with_grain(Number.of(whole), 0)
        if (value := number.constant()) is not None:
            return Number.of(round(float(value)))
        whole = multiples(number)
        low, high = (number - whole).ends()
        first, last = (low - 0.5).ceil(), (high + 0.5).floor()
        if last - first <= int(not self.named):
            return with_grain(whole + (last if first != last and self.fork() else first), 0)
        return self.know("whole", number, with_grain(number + unknown(0.5), 0))

    def error_of(self, exact: Number) -> Number:
        """A bound on one rounding, as a new unknown times the terms' shared factor."""
        factor = exact.factor()
        most = (exact / factor).most()
        return factor * unknown(U * (arb(2) ** floor_log2(most) if factor.constant() is not None else most))

    def inexact(self, exact: Number) -> Number:
        return exact + self.error_of(exact) if self.named and not self.termwise else exact.blurred(U, self.termwise)

    def rounded(self, exact: Number, grain: int = -2000, fits: bool = False) -> Number:
        """The float nearest a multiple of 2^grain. It `fits` if it is known to have 53 bits or fewer."""
        if (value := exact.constant()) is not None:
            return exact if abs(value) in (INF, NAN) else Number.of(int(value.fmpq().p) / int(value.fmpq().q))
        require(fits or exact.most() < arb(2) ** 1024 * (1 - arb(U) / 2), "nothing overflows")
        if not (fits or exact.most() <= arb(2) ** (grain + 53)):
            exact = self.inexact(exact)
        return with_grain(exact if grain >= -1074 or exact.least() > 2.0**-1022 else underflowed(exact), grain)

    def fma(self, a: Number, b: Number, c: Number, fits: bool = False) -> Number:
        product = a if b is ONE else a * b
        if not product.terms:
            return c
        exact, grain, rounder = product + c, min(grain_of(a) + grain_of(b), grain_of(c)), c.constant()
        if rounder is not None and rounder.man_exp()[0] == 3 and 3 * product.most() <= rounder:
            # The sum stays in the constant's binade, so this rounds the product to a multiple of its ULP.
            step = floor_log2(rounder) - 52
            if grain < step:
                return self.nearest(product) + c if step == 0 else exact + unknown(arb(2) ** (step - 1))
        return self.rounded(exact, grain, fits or (not c.terms and (is_power(a) or is_power(b))))

    def quotient(self, a: Number, b: Number) -> Number:
        if a.constant() is not None and b.constant() is not None and not self.errors:
            return Number.of(float(a.constant()) / float(b.constant()))
        exact = a * self.inverse(b, roughly=True)
        if self.errors:
            return exact * (1 + self.errors.pop(0))
        grain = grain_of(a) - floor_log2(b.most()) - 54  # From the least quotient that is not zero.
        if grain < -1074 or is_power(b):
            return self.rounded(exact, fits=is_power(b))
        require(exact.most() < 2.0**1023, "nothing overflows")
        return with_grain(self.inexact(exact), grain)

    def value(self, node: Value) -> Any:
        if node.id not in self.values:
            self.values[node.id] = self._evaluated(node)
        return self.values[node.id]

    def _evaluated(self, node: Value) -> Any:
        op, nodes, value = node.op, node.args, self.value
        match op:
            case "input":
                return self.inputs[node.detail]
            case "row":
                return Number.of(self.rows[node.detail])
            case "call":
                return node.detail(self)
            case "part":
                return value(nodes[0])[node.detail]
            case "constant" if node.type == f64:
                return _constant(node.detail)
            case "constant":
                return bool(node.detail) if node.type.kind == "b" else Number.of(node.detail)
            case "select" if self._replaces_by_equal(*nodes):
                return value(nodes[2])
            case "select":
                return value(nodes[1] if value(nodes[0]) else nodes[2])
            case "result":
                condition, *otherwise = nodes[0].args
                return value((nodes[0].detail[0].results if value(condition) else otherwise)[node.detail])
            case "and" | "or" if node.type.kind == "b":
                return (all if op == "and" else any)(map(value, nodes))
            case "view" if nodes[0].op == "xor" and nodes[0].args[0].op == "view":  # Flips the sign bit, or nothing.
                number, mask = value(nodes[0].args[0].args[0]), value(nodes[0].args[1]).constant()
                require(mask in (0, 1 << 63), "only the sign is flipped")
                return number if mask == 0 else -number
            case "shr" | "and" if (word := nodes[0].args[0] if nodes[0].op == "view" else nodes[0]).op == "word":
                # A word is not linear in the whole, but these parts of it are.
                bits, other = value(word.args[0]), int(value(nodes[1]).constant().fmpq())
                require(word.detail == (op == "shr"), "the upper word is shifted, or the lower one masked")
                if op == "and":
                    return _integer(node, bits, value(nodes[1]))
                return divided(_wrapped(bits, node.type.kind, 64), 1 << (32 + other))[0]
        a, b, c = (*map(value, nodes), None, None)[:3]
        match op:
            case "lt" | "le":
                return self.less(a, b, op == "le")
            case "eq" | "ne":
                return self.equal(a, b) == (op == "eq")
            case "xor" if node.type.kind == "b":
                return a != b
            case "lookup":
                require(a.constant() is not None, "an index is fixed")
                return Number.of(float(self.tables[node.detail][int(a.constant().fmpq())]))
            case "convert":
                a = Number.of(int(a)) if isinstance(a, bool) else a
                whole = nodes[0].type.kind != "f" and node.type.bits >= 32 and a.most() < 2**24
                require(whole and (node.type.kind != "u" or a.sign() > 0), "a conversion is exact")
                return a
        return self._float(node, a, b, c) if node.type == f64 and op != "view" else _integer(node, a, b)

    def _replaces_by_equal(self, condition: Value, chosen: Value, otherwise: Value) -> bool:
        """Whether this is where(a == c, c, a), which only sets the sign of a zero."""
        if condition.op != "eq" or condition.args[0] is not otherwise or chosen.op != "constant":
            return False
        return not (self.value(condition.args[1]) - self.value(chosen)).terms

    def _float(self, node: Value, a: Number, b: Any, c: Any) -> Number:
        # Doubling may overflow. What it then gives can be clamped or compared, as infinity can, and nothing else.
        operands = (a, b, c)[: len(node.args)] if node.op in ("add", "sub", "mul", "fma", "div", "sqrt") else ()
        require(all(each.most() < _OVERFLOW or each.constant() is not None for each in operands), "nothing overflows")
        match node.op:
            case "add" | "sub":
                b = b if node.op == "add" else -b
                return self.fma(a, ONE, b) if a.terms and b.terms else a if a.terms else b
            case "mul":
                return self.fma(a, b, ZERO, self.short_products and {each.op for each in node.args} <= {"input", "row"})
            case "fma":
                return self.fma(a, b, c, _is_remainder(*node.args))
            case "div":
                return self.quotient(a, b)
            case "sqrt" if a.constant() in (0, 1):
                return a
            case "sqrt":
                return self.root(a) * (1 + self.errors.pop(0)) if self.errors else self.rounded(self.root(a))
            case "neg":
                return -a
            case "abs":
                return self.magnitude(a)
            case "copysign":
                return a if self.is_negative(a) == self.is_negative(b) else -a
            case "min":
                return a if self.less(a, b, True) else b
            case "max":
                return a if self.less(b, a, True) else b
            case "rint":
                return self.nearest(a)
            case "floor":
                return divided(a, 1)[0]
        raise Unproved(f"{node.op} is understood")


@cache
def _constant(pattern: int) -> Number:
    (number,) = struct.unpack("d", struct.pack("Q", pattern))
    return Number.of(NAN if math.isnan(number) else min(max(arb(number), -INF), INF))


def _is_remainder(a: Value, b: Value, c: Value) -> bool:
    """Whether this fma gives the remainder of a rounded quotient or root, which is a float."""
    if a.op != "neg":
        return False
    (result,) = a.args
    operands = [each.id for each in result.args]
    return (result.op, operands) == ("div", [c.id, b.id]) or (result.op, operands, b.id) == ("sqrt", [c.id], result.id)


def _integer(node: Value, a: Number, b: Number | None) -> Number:
    """Bit operations. Within one binade a float's bits are linear in its value."""
    other = b and int(b.constant().fmpq())
    match node.op, node.type.kind, node.args[0].type.kind:
        case "view", "f", _:
            top, mantissa = divided(a, 1 << 52)
            require(top.constant() is not None and top.constant() != 2047, "an exponent is fixed")
            negative, field = divmod(int(top.constant().fmpq()), 2048)
            return (mantissa + (1 << 52 if field else 0)) * arb(2) ** (max(field, 1) - 1075) * (-1) ** negative
        case "view", _, "f":
            exponent = floor_log2(a.most())
            require(a.least() >= arb(2) ** exponent >= 2.0**-1022, "a binade is fixed")
            bits = abs(a) * arb(2) ** (52 - exponent) + ((exponent + 1022 + 2048 * (a.sign() < 0)) << 52)
        case "view", _, _:
            bits = a
        case "add" | "sub", _, _:
            bits = a + b if node.op == "add" else a - b
        case "shl", _, _:
            bits = a * (1 << other)
        case "shr", _, _:
            return divided(a, 1 << other)[0]
        case "and", _, _ if other & (other + 1) == 0:
            return divided(a, other + 1)[1]
        case "or", _, _ if a.ends()[0] >= 0 and a.most() < other & -other:
            return a + b
        case _:
            raise Unproved(f"{node.op} is understood")
    return _wrapped(bits, node.type.kind, node.type.bits)


def _wrapped(bits: Number, kind: str, width: int) -> Number:
    offset = (kind == "i") << (width - 1)
    return divided(bits + offset, 1 << width)[1] - offset


def prove(case: Callable[..., Any], *ranges: Range, **fixed: Any) -> None:
    """Runs case(run, x, **fixed) along every path, for an unknown x in each range. Halves a range that fails."""
    pending = [(low, high, 0) for low, high in ranges or [(0, 0)]]
    while pending:
        low, high, depth = pending.pop()
        try:
            choices = [True]
            while choices:
                run = Run(choices[1:])
                case(run, unknown(low, high), **fixed)
                choices = [True, *run.choices]
                while choices and choices.pop():
                    pass
                choices += [True] * bool(choices)
        except Unproved as failure:
            near, far = sorted(min(abs(float(end)), sys.float_info.max) for end in (low, high))
            middle = math.sqrt(near or far / 256) * math.sqrt(far) * (1 if low + high > 0 else -1)
            middle = 0.0 if min(low, high) < 0 < max(low, high) else middle
            if depth == 20 or not min(low, high) < middle < max(low, high):
                raise Unproved(
                    f"{case.__qualname__} on [{low}, {high}] with {fixed}: not shown: {failure}"
                ) from failure
            pending += [(low, middle, depth + 1), (middle, high, depth + 1)]


def both_signs(low: Real, high: Real) -> tuple[Range, Range]:
    return (low, high), (-high, -low)


def above(number: float) -> float:
    return math.nextafter(number, math.inf)


def below(number: float) -> float:
    return math.nextafter(number, 0)
