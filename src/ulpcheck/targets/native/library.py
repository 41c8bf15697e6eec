"""A symbol in a shared library."""

import os
import re
from dataclasses import dataclass, field

from ulpcheck.kernels.cpu.fpstate import TargetState
from ulpcheck.numbers.formats import Format, Rounding
from ulpcheck.numbers.signature import Signature
from ulpcheck.support.cache import digest
from ulpcheck.support.errors import UsageError
from ulpcheck.support.files import read_bytes
from ulpcheck.targets.base import Runner, Target
from ulpcheck.targets.native import loader
from ulpcheck.targets.native.abi import Abi, Symbol, read_symbol, require_features, symbol_abi
from ulpcheck.targets.native.c_library import FORMATS, CPrototype
from ulpcheck.targets.native.calls import compiled_runner
from ulpcheck.targets.request import Request
from ulpcheck.targets.spelling import Spelling

MAX_LIBRARY_BYTES = 2 << 30


@dataclass(frozen=True, kw_only=True)
class LibraryTarget(Target):
    place: str
    symbol: str
    abi: Abi
    rounding: Rounding
    file: str | None  # None: a system library, which the dynamic loader finds.
    content: bytes = field(repr=False)

    def open(self) -> Runner:
        require_features(self.name, self.abi.features)
        state = TargetState(self.rounding)
        with state.loading(digest(self.content or self.place)):
            if self.file is None:
                library = loader.load(loader.system_name(self.place), self.place)
            else:
                library = loader.load_content(self.content, self.place, self.file)
            address = loader.find_symbol(library, self.symbol, self.place)
        return compiled_runner(self, self.abi, address, state, loader.library_details(library))


def _binding_prototype(symbol: Symbol, content: bytes, request: Request, abi: str | None) -> CPrototype | None:
    """A name from the C library has its prototype there in any library, unless the user says otherwise."""
    prototype = symbol.prototype
    if prototype is None or symbol.binding or symbol.registers:
        return prototype
    if abi:
        return None
    if request.formats and request.formats[0] != FORMATS.get(prototype.real) and content:
        from ulpcheck.targets.native import elf

        # A user's own `exp` or `fdiv` may well take floats. In a C library it has a twin for another type.
        twin = f"{prototype.stem}l" if prototype.narrows else re.sub(r"(_r)?$", r"f\1", prototype.stem, count=1)
        return prototype if elf.exports(content, twin) else None
    return prototype


def _formats(types: tuple[str, ...]) -> tuple[Format | None, ...]:
    return tuple(map(FORMATS.get, types))


def _why_uncallable(prototype: CPrototype) -> str | None:
    if prototype.real not in FORMATS:
        return "works in a format wider than f64, which cannot be checked"
    plain = prototype.inputs in ((prototype.real,), (prototype.real,) * 2) and len(prototype.outputs) == 1
    if (plain and prototype.outputs[0] in FORMATS) or prototype.stem == "frexp":
        return None
    return (
        f"has the prototype {prototype}, which ulpcheck cannot call; "
        "wrap it in a C function that takes one or two values and returns one"
    )


def _why_unfit(symbol: Symbol, prototype: CPrototype | None, signature: Signature) -> str | None:
    if prototype:
        arguments, results = _formats(prototype.inputs), _formats(prototype.outputs)
    elif symbol.binding and symbol.guess.function:
        named = Request().signature(symbol.guess.function, symbol.guess.format)
        arguments, results = named.arguments, named.results
    else:
        return None
    if (arguments, results) == (signature.arguments, signature.results):
        return None
    takes, gives, given, wanted = (
        ", ".join(format.name for format in formats if format)
        for formats in (arguments, results, signature.arguments, signature.results)
    )
    return (
        f"takes ({takes}) and gives {gives}, which does not fit the options given: "
        f"they pass ({given}) and expect {wanted}"
    )


def resolve_library(spelling: Spelling, request: Request, abi: str | None) -> Target:
    _, place, name = spelling
    path = os.path.expanduser(place)
    own = os.sep in path or (loader.system_name(place) == place and os.path.isfile(path))
    content = read_bytes(path, "library", MAX_LIBRARY_BYTES) if own else b""

    symbol = read_symbol(name, in_libm=not own and place in ("libm", loader.system_name("libm")))
    prototype = _binding_prototype(symbol, content, request, abi)
    way_out = "" if symbol.binding or symbol.registers else ". If it is not C's function of that name, give its --abi"
    if prototype and (reason := _why_uncallable(prototype)):
        raise UsageError(f"{name} {reason}{way_out}")
    if not request.formats and not symbol.guess.format:
        raise UsageError(f"the name {name} does not say which format it takes; add --format, as in --format f32")
    arity = len(prototype.inputs) if prototype else symbol.arity
    signature = request.signature(symbol.guess.function, symbol.guess.format, arity)
    if reason := _why_unfit(symbol, prototype, signature):
        raise UsageError(f"{name} {reason}{way_out}")
    if request.definition(symbol.guess.function) is None:
        symbol = symbol._replace(arity=None)
    calling = symbol_abi(name, symbol, signature, abi)
    if not request.remote:
        require_features(str(spelling), calling.features)
    return LibraryTarget(
        name=str(spelling),
        function=request.function_name(symbol.guess.function),
        signature=signature,
        takes_vectors=calling.takes_vectors,
        details=calling.details(),
        fingerprint=digest(content or place, name, repr(calling)),
        place=place,
        symbol=name,
        abi=calling,
        rounding=request.rounding,
        file=os.path.abspath(path) if own else None,
        content=content,
    )
