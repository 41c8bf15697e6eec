"""How a compiled function is called, as --abi or the names of libmvec and SLEEF give it."""

import platform
import re
from typing import Literal, NamedTuple

from ulpcheck.kernels.cpu.native import has_feature
from ulpcheck.numbers.formats import F32, F64, Format, IntegerFormat
from ulpcheck.numbers.signature import Signature
from ulpcheck.support.errors import IncompleteError, UsageError, unknown
from ulpcheck.targets.naming import Guess, c_name, own_name
from ulpcheck.targets.native.c_library import FORMATS, CPrototype, find_prototype

# In a floating-point register; in an integer one, extended with zeros or with the sign; by address.
Passing = Literal["float", "integer", "signed", "reference"]
_ROLES = ("in", "out", "inout", "n", "&n")


class Abi(NamedTuple):
    """Scalar, unless it has more lanes or the parameters of a batch."""

    name: str
    arguments: tuple[Passing, ...] = ()
    result: Passing = "float"
    lanes: int = 1
    batch: tuple[str, ...] = ()  # Each parameter's role.
    features: tuple[str, ...] = ()  # What the CPU must have, by LLVM's names.

    @property
    def takes_vectors(self) -> bool:
        return self.lanes > 1 or bool(self.batch)

    def details(self) -> dict[str, str]:
        return {"abi": self.name} | ({"lanes": str(self.lanes)} if self.lanes > 1 else {})


class _Registers(NamedTuple):
    bits: int
    features: tuple[str, ...]


_REGISTERS = {
    "sse": _Registers(128, ("sse2",)),
    "avx": _Registers(256, ("avx",)),
    "avx2": _Registers(256, ("avx2",)),
    "avx512": _Registers(512, ("avx512f",)),
    "neon": _Registers(128, ("neon",)),
}
_MANGLED = re.compile(r"_ZGV([a-z])([NM])([0-9]{1,3}|x)([a-zA-Z0-9]+?)_(.+)")
_MANGLED_ISA = {"b": "sse", "c": "avx", "d": "avx2", "e": "avx512", "n": "neon"}
_SLEEF = re.compile(r"Sleef_(?:[cf]inz_)?(?:fast)?([a-z0-9]+?)(?:([fd])([0-9]{1,2}|x))?(?:_(?:u[0-9]+)?([a-z0-9]*))?")
_SLEEF_FORMATS = {"f": F32, "d": F64}
_SLEEF_FEATURES = {
    "sse4": ("sse4.1",), "fma4": ("fma4",), "avx2": ("avx2", "fma"), "avx2128": ("avx2", "fma"), "purecfma": ("fma",),
}  # fmt: skip


class Symbol(NamedTuple):
    """What a symbol's name says."""

    guess: Guess
    binding: bool = False  # The name is in a scheme that fixes the format and the ABI.
    registers: str | None = None
    lanes: int = 1
    arity: int | None = None
    features: tuple[str, ...] = ()
    prototype: CPrototype | None = None  # Of one lane.


def _is_arm() -> bool:
    return platform.machine().lower() in ("aarch64", "arm64")


def registers_of_size(size: int) -> str:
    """This machine's registers for a vector of so many bytes."""
    return "neon" if _is_arm() else {32: "avx", 64: "avx512"}.get(size, "sse")


def _mangled(match: re.Match[str]) -> Symbol:
    isa, masking, lanes, parameters, scalar = match.groups()
    if isa not in _MANGLED_ISA or masking == "M" or lanes == "x":
        raise UsageError(f"{match[0]} takes a mask or a scalable vector; check its unmasked, fixed-width variant")
    if parameters not in ("v", "vv"):
        raise UsageError(f"{match[0]} does not take one or two plain vectors; wrap it in a function that does")
    registers = _MANGLED_ISA[isa]
    standard = c_name(scalar.removeprefix("__").removesuffix("_finite"))
    guess = standard or own_name(scalar)
    filling = {32 * int(lanes): F32, 64 * int(lanes): F64}.get(_REGISTERS[registers].bits)
    guess = Guess(guess.function, guess.format or filling)
    prototype = find_prototype(re.sub(r"^fast|_u[0-9]+$", "", scalar), sleef=True)
    # A vector that is full of another type shows that the name is the user's own.
    if prototype and FORMATS.get(prototype.real) != guess.format:
        prototype = None
    return Symbol(guess, standard is not None, registers, int(lanes), len(parameters), prototype=prototype)


def _sleef(match: re.Match[str]) -> Symbol:
    stem, letter, count, isa = match.groups()
    if count == "x":
        raise UsageError(f"{match[0]} takes a scalable vector; check a fixed-width variant")
    scalar = re.sub(r"q[0-9x]+$", "q", stem) + ("f" if letter == "f" else "")
    prototype = find_prototype(scalar, sleef=True)
    guess = c_name(scalar) or Guess(None, FORMATS.get(prototype.real) if prototype else _SLEEF_FORMATS.get(letter))
    lanes = int(count or 1)
    features = () if _is_arm() else _SLEEF_FEATURES.get(isa, ())
    if lanes == 1:
        return Symbol(guess, True, features=features, prototype=prototype)
    by_width = {256: "avx", 512: "avx512"}.get(lanes * (32 if letter == "f" else 64), "sse")
    neon = (isa or "").startswith("advsimd") or (_is_arm() and not isa)
    registers = "neon" if neon else "avx2" if isa == "avx2" else by_width
    return Symbol(guess, True, registers, lanes, features=features, prototype=prototype)


def read_symbol(name: str, in_libm: bool) -> Symbol:
    if match := _MANGLED.fullmatch(name):
        return _mangled(match)
    if match := _SLEEF.fullmatch(name):
        return _sleef(match)
    prototype = find_prototype(name)
    if guess := c_name(name):
        return Symbol(guess, in_libm, prototype=prototype)
    guess = own_name(name)
    if prototype and (in_libm or not prototype.narrows):  # One with no reference of ours, such as fabsf.
        return Symbol(Guess(guess.function, FORMATS.get(prototype.real)), in_libm, prototype=prototype)
    if in_libm:
        return Symbol(Guess(guess.function, F32 if name.endswith("f") else F64))
    return Symbol(guess, prototype=prototype)


def batch_abi(order: str, signature: Signature) -> Abi:
    """`order` lists the parameters, as in "out,in,n". Without it: the inputs, the output, the count."""
    arity = len(signature.arguments)
    roles = tuple(role.strip() for role in order.split(",")) if order else (*["in"] * arity, "out", "n")
    for role in roles:
        if role not in _ROLES:
            raise unknown("batch parameter", role, _ROLES)
    inputs, outputs, both, count, count_address = map(roles.count, _ROLES)
    if (inputs + both, outputs + both, count + count_address) != (arity, 1, 1) or len(signature.results) > 1:
        raise UsageError(f"this batch needs {arity} in, one out and one n, not {','.join(roles)}")
    if both and signature.arguments[0].storage_bits != signature.results[0].storage_bits:
        raise UsageError("a batch that works in place needs inputs and results of one size")
    return Abi(f"batch:{','.join(roles)}", batch=roles)


def _scalar_abi(name: str, signature: Signature) -> Abi:
    narrowest = min(format.storage_bits for format in (*signature.arguments, signature.results[0]))

    def passing(format: Format) -> Passing:
        # A cast such as uint16_t to_bf16(float) has one side in bits; a soft-float routine has both.
        as_bits = name == "bits" and (format.storage_bits <= 16 or narrowest > 16)
        return "integer" if as_bits or isinstance(format, IntegerFormat) or format.storage_bits == 8 else "float"

    return Abi(name, tuple(map(passing, signature.arguments)), passing(signature.results[0]))


def vector_abi(name: str, signature: Signature, lanes: int | None = None) -> Abi:
    bits, features = _REGISTERS[name]
    widest = max(format.storage_bits for format in (*signature.arguments, *signature.results))
    lanes = lanes or bits // widest
    if len(signature.results) > 1:
        raise UsageError("only a scalar function of several results can be checked")
    short = name == "neon" and any(
        lanes * format.storage_bits < 64 for format in (*signature.arguments, *signature.results)
    )
    if not 1 < lanes <= bits // widest or lanes & (lanes - 1) or short:
        raise UsageError(f"{lanes} lanes of {widest} bits are not one {name} register")
    return Abi(name, tuple("float" for _ in signature.arguments), lanes=lanes, features=features)


def parse_abi(text: str, signature: Signature) -> Abi:
    name, _, order = text.strip().lower().partition(":")
    name = {"sse2": "sse", "sse4": "sse", "avx512f": "avx512", "avx-512": "avx512", "advsimd": "neon"}.get(name, name)
    if name == "batch":
        return batch_abi(order, signature)
    if order or name not in ("scalar", "bits", *_REGISTERS):
        raise unknown("ABI", text, ("scalar", "bits", "batch", *_REGISTERS))
    return vector_abi(name, signature) if name in _REGISTERS else _scalar_abi(name, signature)


def symbol_abi(name: str, symbol: Symbol, signature: Signature, given: str | None) -> Abi:
    if symbol.arity not in (None, len(signature.arguments)):
        raise UsageError(f"{name} takes {symbol.arity} argument(s), and its reference {len(signature.arguments)}")
    named = (
        vector_abi(symbol.registers, signature, symbol.lanes) if symbol.registers else _scalar_abi("scalar", signature)
    )
    if given is not None:
        abi = parse_abi(given, signature)
        if not symbol.binding:
            return abi
        if (abi.arguments, abi.result, abi.lanes) != (named.arguments, named.result, named.lanes):
            raise UsageError(f"the name {name} says that its ABI is {named.name}, not {abi.name}")
    return named._replace(features=tuple(dict.fromkeys(named.features + symbol.features)))


def require_features(name: str, features: tuple[str, ...]) -> None:
    # LLVM does not list Neon on every system, and every AArch64 CPU has it.
    missing = [each for each in features if not (_is_arm() if each == "neon" else has_feature(each))]
    if missing:
        raise IncompleteError(f"{name} needs {' and '.join(missing).upper()}, which this CPU does not have")
