"""Symbols: numbers that record what is done with them. Whatever they cannot record ends the path, and is noticed."""

from __future__ import annotations

import operator
from collections.abc import Callable
from fractions import Fraction
from itertools import count
from numbers import Integral, Rational
from typing import Any, NoReturn

import mpmath

from ulpcheck.formulas.balls import ball_of
from ulpcheck.formulas.expression import ANY_SIGN, NEGATIVE, PI, POSITIVE, ZERO, Node, as_node, if_real, node
from ulpcheck.formulas.series import working
from ulpcheck.formulas.tracing.elementary import exp, floor, log, nearest, power, real_part, sqrt, trunc
from ulpcheck.formulas.tracing.paths import current

PRECISION = 1200  # mpmath's, during a trace.
_EXACT_BITS = 1100  # A constant with more was rounded to the precision that it was made at.
_DEEPEST = 160
_LARGEST_EXPONENT = 1 << 14
_ONE, _TWO, _FIVE, _TEN = map(as_node, (1, 2, 5, 10))
_CONSTANTS = {
    "pi": PI, "e": exp(_ONE), "ln2": log(_TWO), "ln10": log(_TEN), "phi": (1 + sqrt(_FIVE)) / 2, "degree": PI / 180,
    "apery": node("zeta", 3),
    **{name: node("constant", detail=f"const_{name}") for name in ("euler", "catalan", "khinchin", "glaisher")},
}  # fmt: skip


def escape(what: str) -> NoReturn:
    current.get().escape(what)


def _from_mpmath(value: Any) -> Node:
    if name := next((name for name in _CONSTANTS if value is getattr(mpmath, name)), None):
        return _CONSTANTS[name]
    if isinstance(value, mpmath.mp.constant):
        escape(f"it uses mpmath's {value.name}")
    sign, mantissa, exponent, bits = map(int, value._mpf_)
    if not mantissa:
        return as_node(float(value))
    if abs(exponent + bits) > _LARGEST_EXPONENT:
        escape("it holds a constant of too large an exponent")
    number = (-mantissa if sign else mantissa) * Fraction(2) ** exponent
    if bits <= _EXACT_BITS:
        return as_node(number)
    simple = number.limit_denominator(1 << 400)  # What mpf("0.1") or 1 / mpf(3) was meant to be.
    return (
        as_node(simple) if abs(simple / number - 1) * 2 ** (bits - 8) < 1 else node("rounded", number, detail=bits - 32)
    )


def node_of(value: Any) -> Node | None:
    """None for what is not a real number."""
    if isinstance(value, Symbol):
        return value.node
    if isinstance(value, Integral | Rational):
        return as_node(Fraction(int(value.numerator), int(value.denominator)))
    if isinstance(value, float):
        return as_node(value)
    return _from_mpmath(value) if hasattr(value, "_mpf_") else None


def kind_of(value: Any) -> type:
    """The type that it has when the definition really runs, as far as its arithmetic goes."""
    if isinstance(value, Symbol):
        return value.kind
    return int if isinstance(value, Integral) else float if isinstance(value, float) else mpmath.mpf


def rounded(value: Node, bits: int = 53) -> Node:
    """To float64. Arguments need no rounding."""
    if value.op == "number" and bits == 53:
        return as_node(float(value.detail))
    done = value.op in ("argument", "special") or (value.op == "rounded" and value.detail <= 53)
    return value if done and bits == 53 else node("rounded", value, detail=bits)


def _arithmetic(operation: Callable[[Node, Node], Node], swap: bool = False, closed: bool = True) -> Any:
    """`closed` is whether it takes two ints to an int."""

    def method(self: Symbol, other: Any) -> Symbol:
        if (operand := node_of(other)) is None:
            escape(f"it computes with a {type(other).__name__}")
        operands, kinds = [self.node, operand][:: -1 if swap else 1], {self.kind, kind_of(other)}
        if self.kind is float and isinstance(other, Fraction):
            kinds = {float}
        if mpmath.mpf in kinds or (kinds == {int} and closed):
            return Symbol(operation(*operands), mpmath.mpf if mpmath.mpf in kinds else int)
        operands = list(map(rounded, operands)) if float in kinds else operands
        return Symbol(rounded(operation(*operands), LIBM_BITS if operation is power else 53), float)

    return method


def _comparison(signs: frozenset[int]) -> Any:
    def method(self: Symbol, other: Any) -> bool:
        if (operand := node_of(other)) is None:
            escape(f"it compares with a {type(other).__name__}")
        if "special" not in (self.node.op, operand.op):
            return current.get().decide(self.node - operand, signs)
        left, right = (float(each.detail) if each.op == "special" else finite(each) for each in (self.node, operand))
        return signs == ANY_SIGN - ZERO if left != left or right != right else (left > right) - (left < right) in signs

    return method


def finite(value: Node) -> float:
    """Limits the path to where the value is finite and real, and gives some such value."""
    current.get().decide(if_real(value, 0), ZERO)
    return 0.0


def _escaping(what: str) -> Any:
    return lambda *_, **__: escape(what)


class NoRemainder(ZeroDivisionError):
    """NaN is due for a remainder by zero, as in every library, and not its limit."""


def modulo(x: Node, y: Node) -> Node:
    if current.get().decide(y, ZERO):
        raise NoRemainder
    return x - y * floor(x / y)


LIBM_BITS = 44  # What the functions of the math module are trusted to.


class Symbol:
    __slots__ = ("kind", "node")
    __array_ufunc__ = None  # NumPy's scalars defer to the operators below.

    def __init__(self, value: Node, kind: type = mpmath.mpf) -> None:
        if value.depth > _DEEPEST:
            escape("its formula is too long")
        if mpmath.mp.prec < PRECISION:
            escape("it lowers mpmath's precision")
        self.node, self.kind = value, kind
        current.get().note(value)

    __add__ = __radd__ = _arithmetic(operator.add)
    __mul__ = __rmul__ = _arithmetic(operator.mul)
    __sub__, __rsub__ = _arithmetic(operator.sub), _arithmetic(operator.sub, swap=True)
    __truediv__, __rtruediv__ = (_arithmetic(operator.truediv, swap, closed=False) for swap in (False, True))
    __floordiv__, __rfloordiv__ = (_arithmetic(lambda x, y: floor(x / y), swap) for swap in (False, True))
    __mod__, __rmod__ = _arithmetic(modulo), _arithmetic(modulo, swap=True)
    __lt__, __eq__, __gt__ = map(_comparison, (NEGATIVE, ZERO, POSITIVE))
    __ge__, __ne__, __le__ = (_comparison(ANY_SIGN - signs) for signs in (NEGATIVE, ZERO, POSITIVE))
    __str__ = __repr__ = __format__ = _escaping("it turns a value into text")
    __array__ = _escaping("it passes a value to NumPy")
    __reduce_ex__ = _escaping("it copies a value")

    def __pow__(self, exponent: Any) -> Any:
        return _arithmetic(power, closed=kind_of(exponent) is int and exponent >= 0)(self, exponent)

    def __rpow__(self, base: Any) -> Any:
        return _arithmetic(power, swap=True, closed=self.kind is int and self >= 0)(self, base)

    def __divmod__(self, other: Any) -> tuple[Any, Any]:
        return self // other, self % other

    def __and__(self, mask: Any) -> Any:
        return (
            self % (mask + 1) if self.kind is type(mask) is int and mask >= 0 == mask & (mask + 1) else NotImplemented
        )

    def __neg__(self) -> Symbol:
        return Symbol(-self.node, self.kind)

    def __pos__(self) -> Symbol:
        return Symbol(self.node, self.kind)

    def __abs__(self) -> Symbol:
        return Symbol(abs(self.node), self.kind)

    def __bool__(self) -> bool:
        return bool(self != 0)

    def __round__(self, digits: int | None = None) -> Symbol:
        if digits is not None:
            escape("it rounds to decimal places")
        # mpmath 1.3 rounds to float64 first, and 1.4 does not.
        is_direct = (
            self.kind is not mpmath.mpf or not isinstance(round(mpmath.mpf(2**60) + 1), int) or _rounds_directly()
        )
        return Symbol(nearest(self.node if is_direct else rounded(self.node)), int)

    def __trunc__(self) -> Symbol:
        return Symbol(trunc(self.node), int)

    def __index__(self) -> int:
        """Branches on each value in turn, for a table or a range."""
        if self.kind is not int:
            raise TypeError("not an integer")
        return next(whole for size in count() for whole in (size, -size - 1) if self == whole)

    @property
    def real(self) -> Symbol:
        return Symbol(real_part(self.node), self.kind)

    @property
    def imag(self) -> Symbol:
        return Symbol(if_real(self.node, 0), self.kind)

    def is_integer(self) -> bool:
        return bool(self % 1 == 0)

    def concrete(self, what: str) -> Any:
        """A constant can be given to any code."""
        if self.node.uses:
            escape(what)
        if self.node.op == "special":
            return self.kind(self.node.detail)
        with working(PRECISION + 64):
            ball = ball_of(self.node, ())
        if not ball.is_zero() and ball.rel_accuracy_bits() < PRECISION:
            escape(what)
        return self.kind(mpmath.mpf(tuple(map(int, ball.mid().man_exp()))))

    def __float__(self) -> float:
        return float(self.concrete("it passes a value to code that takes it as a float"))

    def __int__(self) -> int:
        return int(self.concrete("it passes a value to code that takes it as an integer"))

    def __hash__(self) -> int:
        return hash(self.concrete("it hashes a value, as a set or a dictionary does"))

    def __getattr__(self, name: str) -> Any:
        return getattr(self.concrete(f"it passes a value to code that reads its {name}"), name)


def _rounds_directly() -> bool:
    return bool(round(mpmath.mpf(2**60) + 1) == 2**60 + 1)
