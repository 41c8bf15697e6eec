"""The functions of C's and OpenCL's libraries whose results are specified exactly."""

import re
from collections.abc import Callable
from functools import partial, reduce

from ulpcheck.emulation.compiled.code import Code
from ulpcheck.emulation.compiled.llvm.operands import FLOAT_TYPES, Typed, Unsupported, lanewise
from ulpcheck.numbers.formats import Rounding

_ROUNDINGS: dict[str, Rounding] = {"rte": "nearest", "rtz": "zero", "rtp": "up", "rtn": "down"}
_TO_WHOLE = {"rte": "rni", "rtz": "rzi", "rtp": "rpi", "rtn": "rmi"}
_NAMED_ALIKE = (
    "fma", "mad", "sqrt", "floor", "ceil", "trunc", "rint", "round", "lrint", "lround", "fdim", "fmod", "remainder",
    "ldexp", "logb", "ilogb", "nextafter", "min", "max", "minmag", "maxmag", "clamp", "step", "sign",
)  # fmt: skip
# Each with the primitive that it is, and that's modifiers.
_ON_FLOATS = {name: name for name in _NAMED_ALIKE} | {
    "fmuladd": "mad", "fmin": "min", "fmax": "max", "minnum": "min", "maxnum": "max", "minimum": "min.NaN",
    "maximum": "max.NaN", "nearbyint": "rint", "scalbn": "ldexp", "scalbln": "ldexp", "llrint": "lrint",
    "llround": "lround", "roundeven": "cvt.rni",
}  # fmt: skip
_TESTS = {
    "isequal": "compare.eq", "isnotequal": "compare.neu", "isgreater": "compare.gt", "isgreaterequal": "compare.ge",
    "isless": "compare.lt", "islessequal": "compare.le", "islessgreater": "compare.ne", "isordered": "compare.num",
    "isunordered": "compare.nan", "isfinite": "testp.finite", "isinf": "testp.infinite", "isnan": "testp.notanumber",
    "isnormal": "testp.nonzero normal", "signbit": "signbit",
}  # fmt: skip
_ON_INTEGERS = {
    **{name: name for name in ("abs", "abs_diff", "hadd", "rhadd", "min", "max", "clamp", "clz", "ctz", "rotate")},
    "upsample": "upsample",
    "add_sat": "add.sat", "sub_sat": "sub.sat", "mad_sat": "mad.sat", "mul_hi": "mul.hi", "mad_hi": "mad.hi",
    "mul24": "mul24.lo", "mad24": "mad24.lo", "popcount": "popc",
}  # fmt: skip
_ON_PATTERNS = ("fabs", "copysign", "bitselect", "select", "signbit")
# These give a second result through their last parameter.
_TWO_RESULTS = {
    "frexp": ("frexp", "frexp's exponent"), "remquo": ("remainder", "remquo's quotient"),
    "modf": ("modf", "trunc"), "fract": ("fract", "floor"),
}  # fmt: skip
# Each item is run as the only one.
_WORK_ITEM = {"get_global_id": 0, "get_local_id": 0, "get_group_id": 0, "get_global_offset": 0, "get_work_dim": 1}
_WORK_ITEM |= {"get_global_size": 1, "get_local_size": 1, "get_num_groups": 1, "get_global_linear_id": 0}
_MEMORY = re.compile(r"v(load|store)(a?)(_half)?(\d*)(?:_(rt[ezpn]))?")
_CONVERSION = re.compile(r"convert_(u?)[a-z]+\d*(_sat)?(?:_(rt[ezpn]))?")
_INEXACT = "its result is not specified exactly. Define it in your source"


class LibraryCall:
    def __init__(self, code: Code, result: str, operands: list[Typed], signed: bool = True) -> None:
        self._code, self._result, self._operands, self._sign = code, result, operands, "s" if signed else "u"

    def _apply(self, spelling: str, result: str = "", operands: list[Typed] | None = None) -> Typed:
        name, *modifiers = spelling.split(".")
        operands, signs = operands or self._operands, self._sign * 2
        return lanewise(
            self._code, name, result or self._result, operands, modifiers, signs, None, name in _ON_PATTERNS
        )

    def _with_two_results(self, first: str, second: str) -> Typed:
        code, is_struct = self._code, self._result[0] == "{"
        operands = self._operands if is_struct else self._operands[:-1]
        other = operands[0].type if second in ("trunc", "floor") else operands[0].of("i32")
        one, two = self._apply(first, operands[0].type, operands), self._apply(second, other, operands)
        if not is_struct:
            code.lines.append(f"  store {two}, {self._operands[-1]}, align 1")
            return one
        half = code.let(f"insertvalue {self._result} poison, {one}, 0")
        return Typed(self._result, code.let(f"insertvalue {self._result} {half}, {two}, 1"))

    def of_c(self, name: str) -> Typed:
        """`name` has no suffix for its type."""
        if name in _TWO_RESULTS:
            return self._with_two_results(*_TWO_RESULTS[name])
        if name in ("fabs", "copysign") or name in _ON_FLOATS:
            return self._apply(_ON_FLOATS.get(name, name))
        raise Unsupported(_INEXACT)

    def _test(self, name: str) -> Typed:
        """True is 1 for a scalar, and all ones in a vector."""
        found, extension = (
            self._apply(_TESTS[name], self._operands[0].of("i1")),
            "sext" if self._result[0] == "<" else "zext",
        )
        return Typed(self._result, self._code.let(f"{extension} {found} to {self._result}"))

    def _any_or_all(self, name: str) -> Typed:
        let, (given,) = self._code.let, self._operands
        mask = f"i{given.lanes or 1}"
        signs = let(f"bitcast {given.of('i1')} {let(f'icmp slt {given}, zeroinitializer')} to {mask}")
        found = let(f"icmp ne {mask} {signs}, 0" if name == "any" else f"icmp eq {mask} {signs}, -1")
        return Typed(self._result, let(f"zext i1 {found} to {self._result}"))

    def _shuffle(self) -> Typed:
        let, (*sources, picks), element = self._code.let, self._operands, Typed(self._result).element
        count = sources[0].lanes * len(sources)
        every = ", ".join(f"i32 {lane}" for lane in range(count))
        joined = let(f"shufflevector {sources[0]}, {sources[-1]}, <{count} x i32> <{every}>")

        def insert(vector: str, lane: int) -> str:
            index = let(f"and {picks.element} {let(f'extractelement {picks}, i32 {lane}')}, {count - 1}")
            value = let(f"extractelement <{count} x {element}> {joined}, {picks.element} {index}")
            return let(f"insertelement {self._result} {vector}, {element} {value}, i32 {lane}")

        return Typed(self._result, reduce(insert, range(picks.lanes), "poison"))

    def _convert(self, unsigned: str, saturates: str | None, mode: str | None) -> Typed:
        from_float, to_float = (each.element in FLOAT_TYPES for each in (self._operands[0], Typed(self._result)))
        if from_float and self._operands[0].type == self._result:
            return self._operands[0]
        modifiers = ["clamped" if from_float else "sat"] * bool(saturates)
        modifiers += [_TO_WHOLE[mode]] if mode and mode != "rtz" and from_float and not to_float else []
        signs, rounding = ("u" if unsigned else "s") + self._sign, _ROUNDINGS[mode] if mode and to_float else None
        return lanewise(self._code, "cvt", self._result, self._operands, modifiers, signs, rounding)

    def _load_or_store(self, way: str, aligned: str, half: str | None, _: str, mode: str | None) -> Typed:
        code, (*stored, offset, pointer) = self._code, self._operands
        value = stored[0] if stored else Typed(self._result)
        held = Typed(value.of("half") if half else value.type)
        stride = 4 if aligned and held.lanes == 3 else held.lanes or 1
        address = code.let(f"getelementptr [{stride} x {held.element}], {pointer}, {offset}")
        if way == "load":
            loaded = Typed(held.type, code.let(f"load {held.type}, ptr {address}, align 1"))
            return lanewise(code, "cvt", value.type, [loaded]) if half else loaded
        value = lanewise(code, "cvt", held.type, [value], rounding=_ROUNDINGS[mode or "rte"]) if half else value
        code.lines.append(f"  store {value}, ptr {address}, align 1")
        return Typed("void")

    def of_opencl(self, name: str, divides_exactly: bool) -> Typed:
        if name in _WORK_ITEM:
            return Typed(self._result, str(_WORK_ITEM[name]))
        if match := _MEMORY.fullmatch(name):
            return self._load_or_store(*match.groups())
        if match := _CONVERSION.fullmatch(name):
            return self._convert(*match.groups())
        special: dict[str, Callable[[], Typed]] = {
            **{each: partial(self._test, each) for each in _TESTS},
            **{each: partial(self._any_or_all, each) for each in ("any", "all")},
            **dict.fromkeys(("shuffle", "shuffle2"), self._shuffle),
            "select": partial(self._apply, "select.by sign" if self._result[0] == "<" else "select"),
            "bitselect": partial(self._apply, "bitselect"),
        }
        if name in special:
            return special[name]()
        element = self._operands[0].element if self._operands else ""
        if name in _ON_INTEGERS and element not in FLOAT_TYPES:
            return self._apply(_ON_INTEGERS[name])
        if (name, element) == ("sqrt", "float") and self._code.model.approximations != "none" and not divides_exactly:
            raise Unsupported("a GPU may approximate it, unless --cflags has -cl-fp32-correctly-rounded-divide-sqrt")
        return self.of_c(name)
