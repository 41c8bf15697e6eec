"""A primitive's floating-point operations, in any format and rounding, by the rules of a device model."""

from dataclasses import replace

from ulpcheck.emulation.compiled.primitive import FLOATS, Primitive, width_of
from ulpcheck.emulation.flushing import flushed
from ulpcheck.emulation.halves import narrow, widen
from ulpcheck.emulation.integers import to_integer
from ulpcheck.emulation.lowering import Exact, Provisional
from ulpcheck.emulation.models import Model
from ulpcheck.emulation.rounding import Unrounded, unrounded
from ulpcheck.kernels.graph import Type, Value, boolean, f32, f64, i32, u32, unsigned
from ulpcheck.kernels.ops import clamp, is_nan, sign_set, where
from ulpcheck.kernels.program import Program
from ulpcheck.numbers.formats import F32, Rounding

_SUMS_AND_PRODUCTS = ("add", "sub", "mul", "fma")
TO_WHOLE = {"rni": "rint", "rzi": "trunc", "rmi": "floor", "rpi": "ceil"}


def lane_type(type: str) -> Type:
    """Narrower floats are held as float32."""
    if type in FLOATS:
        return f64 if type == "f64" else f32
    return boolean if type == "pred" else Type("i" if type[0] == "s" else "u", width_of(type))


def _model_for(primitive: Primitive, model: Model) -> Model:
    """What the primitive itself says comes before the model. The flushing of float32 does not reach narrower types."""
    types, modifiers = {primitive.result, *primitive.operands}, primitive.modifiers
    if "f32" not in types and "f64" not in types:
        return replace(model, flush_inputs=False, flush_results=False, flush_f16=model.flush_f16 or "ftz" in modifiers)
    if primitive.name == "cvt" and "f64" in types and model.nan == "default-f32":
        model = replace(model, nan="first")
    if "ftz" in modifiers and not _is_narrow(primitive.result):
        model = replace(model, flush_inputs=True, flush_results=True, flush_f64=model.flush_f64 and model.flush_inputs)
    if "exact" in modifiers:
        model = replace(model, div="exact", div_steps=0)
    return replace(model, to_int="saturate") if "clamped" in modifiers else model


class Arithmetic:
    """Call it with an operation's name and its operands.

    If it is `provisional`, it has no branches, and gives up on the rare operands that need them.
    """

    def __init__(
        self, primitive: Primitive, model: Model, in_force: Rounding, program: Program, provisional: bool
    ) -> None:
        self.primitive, self.model, self.modifiers = primitive, _model_for(primitive, model), primitive.modifiers
        self.rounding: Rounding = primitive.rounding or in_force
        self._is_narrow = _is_narrow(primitive.result)
        self._by_hand = provisional and primitive.result == "f32" and primitive.name in _SUMS_AND_PRODUCTS
        only_narrows = self._is_narrow and (primitive.name, primitive.operands) == ("cvt", ("f32",))
        # The mode in which the host must run it.
        self.host_rounding: Rounding = in_force if self._by_hand or only_narrows else self.rounding
        self.rules = (Provisional if provisional else Exact)(Program(), self.model, self.host_rounding, program)

    def __call__(self, op: str, *operands: Value) -> Value:
        is_directed = self._by_hand and self.rounding != self.host_rounding
        is_rounded_twice = self._is_narrow and self.host_rounding == "nearest"
        if op not in _SUMS_AND_PRODUCTS or operands[0].type != f32 or not (is_directed or is_rounded_twice):
            return self.rules.arithmetic(op, *operands)
        read = list(map(self.rules.read, operands))
        exact = unrounded(op, read, self.rounding)
        return self.rules.result(op, read, exact.directed(self.rounding) if is_directed else exact.to_odd())

    def unpacked(self, bits: Value, type: str) -> Value:
        if type == "pred":
            return bits != 0
        if not _is_narrow(type):
            return bits.view(lane_type(type))
        is_result = (self.primitive.name, self.primitive.result) == ("cvt", "f32")  # Else a NaN is yet to be chosen.
        return widen(bits, FLOATS[type], self.model if is_result else replace(self.model, nan="first"))

    def packed(self, value: Value) -> Value:
        type, modifiers = self.primitive.result, self.modifiers
        if type not in FLOATS:
            return unsigned(width_of(type))(value)
        if "relu" in modifiers:
            value = where(sign_set(value) & ~is_nan(value), 0, value)
        if "sat" in modifiers:
            value = where(value > 0, clamp(value, 0, 1), 0)
        if "satfinite" in modifiers:
            value = where(is_nan(value), value, clamp(value, -FLOATS[type].max_value, FLOATS[type].max_value))
        if not self._is_narrow:
            return value.view(unsigned(value.type.bits))
        return unsigned(width_of(type))(narrow(value, FLOATS[type], self.model, self.rounding))

    def _to_integer(self, value: Value, type: Type) -> Value:
        """A compiler converts to a word, and then drops the upper bits. PTX's instructions clamp to any width."""
        is_cast = not any(each in TO_WHOLE or each == "clamped" for each in self.modifiers)
        return type(to_integer(self.model, value, i32 if is_cast and type.bits < 32 else type))

    def _to_narrow(self, value: Value) -> Value:
        """A float32 that is then rounded as the value would be. Two roundings in one direction are as good as one."""
        if self.host_rounding != "nearest":
            return self.rules.convert(value, f32)
        if value.type.kind == "f":
            return self.rules.result("convert", [value], Unrounded(self.rules.read(value), f64(0.0)).to_odd())
        if value.type.bits > 32:  # Of the bits that a float64 would lose, only whether any is set matters.
            value = where(abs(value).view(unsigned(value.type.bits)) >> 53 != 0, _sticky(value, 0x7FF), value)
        return Unrounded(f64(value), f64(0.0)).to_odd()

    def _to_tf32(self, value: Value) -> Value:
        bits, half = value.view(u32), 0 if self.rounding == "zero" else 0x1000
        carry = u32(half) if "rna" in self.modifiers or not half else half - 1 + (bits >> 13 & 1)
        nan = bits if "rna" in self.modifiers else u32(0x7FFFFFFF)
        return (where(is_nan(value), nan, bits + carry) & 0xFFFFE000).view(f32)

    def converted(self, value: Value) -> Value:
        result, type = self.primitive.result, lane_type(self.primitive.result)
        for whole in filter(None, map(TO_WHOLE.get, self.modifiers)):
            value = value if whole == "trunc" and type.kind != "f" else self(whole, value)
        if type.kind != "f":
            return self._to_integer(value, type)
        if result == "tf32":
            return self._to_tf32(value)
        if self.primitive.operands == (result,):
            value = self("mul", value, value.type(1))
        elif "ftz" in self.modifiers and value.type == f32:  # The H100 flushes by a product, which keeps no NaN.
            value = where(
                is_nan(value), u32(F32.magnitude_mask).view(f32), value if self._is_narrow else flushed(value)
            )
        if value.type == type:
            return value
        return self._to_narrow(value) if self._is_narrow else self.rules.convert(value, type)


def _is_narrow(type: str) -> bool:
    return type in FLOATS and width_of(type) < 32


def _sticky(value: Value, low_bits: int) -> Value:
    return (value | (value & low_bits) + low_bits) & ~low_bits
