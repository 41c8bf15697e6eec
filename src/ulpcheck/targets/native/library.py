"""A symbol in a shared library."""

import os
import re
from dataclasses import dataclass, field

from ulpcheck.checks.options import Options
from ulpcheck.kernels.cpu.fpstate import TargetState
from ulpcheck.numbers.formats import Format, Rounding, find_format
from ulpcheck.support.cache import digest
from ulpcheck.support.errors import UsageError
from ulpcheck.support.files import read_bytes
from ulpcheck.targets.base import Runner, Target
from ulpcheck.targets.naming import Shape, arity_of, shape_of
from ulpcheck.targets.native import loader
from ulpcheck.targets.native.abi import Abi, Symbol, read_symbol, require_features, symbol_abi
from ulpcheck.targets.native.c_library import FORMATS, CPrototype
from ulpcheck.targets.native.calls import compiled_runner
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


def _binding_prototype(symbol: Symbol, content: bytes, options: Options) -> CPrototype | None:
    """A name from the C library has its prototype there in any library, unless the user says otherwise."""
    prototype = symbol.prototype
    if prototype is None or symbol.binding or symbol.registers:
        return prototype
    if options.abi:
        return None
    if options.format and find_format(options.format) != FORMATS.get(prototype.real) and content:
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


def _why_unfit(symbol: Symbol, prototype: CPrototype | None, shape: Shape) -> str | None:
    if prototype:
        arguments, results = _formats(prototype.inputs), _formats(prototype.outputs)
    elif symbol.binding and symbol.guess.function:
        named = shape_of(symbol.guess.function, symbol.guess.format, Options())
        arguments, results = named.arguments, named.results
    else:
        return None
    if (arguments, results) == (shape.arguments, shape.results):
        return None
    takes, gives, given, wanted = (
        ", ".join(format.name for format in formats if format)
        for formats in (arguments, results, shape.arguments, shape.results)
    )
    return (
        f"takes ({takes}) and gives {gives}, which does not fit the options given: "
        f"they pass ({given}) and expect {wanted}"
    )


def resolve_library(spelling: Spelling, options: Options) -> Target:
    _, place, name = spelling
    path = os.path.expanduser(place)
    own = os.sep in path or (loader.system_name(place) == place and os.path.isfile(path))
    content = read_bytes(path, "library", MAX_LIBRARY_BYTES) if own else b""

    symbol = read_symbol(name, in_libm=not own and place in ("libm", loader.system_name("libm")))
    prototype = _binding_prototype(symbol, content, options)
    way_out = "" if symbol.binding or symbol.registers else ". If it is not C's function of that name, give its --abi"
    if prototype and (reason := _why_uncallable(prototype)):
        raise UsageError(f"{name} {reason}{way_out}")
    if not options.format and not symbol.guess.format:
        raise UsageError(f"the name {name} does not say which format it takes; add --format, as in --format f32")
    arity = len(prototype.inputs) if prototype else symbol.arity
    shape = shape_of(symbol.guess.function, symbol.guess.format, options, arity)
    if reason := _why_unfit(symbol, prototype, shape):
        raise UsageError(f"{name} {reason}{way_out}")
    if arity_of(shape.function, options) is None:
        symbol = symbol._replace(arity=None)
    abi = symbol_abi(name, symbol, shape, options.abi)
    if not options.scheduler:
        require_features(str(spelling), abi.features)
    return LibraryTarget(
        name=str(spelling),
        **shape._asdict(),
        takes_vectors=abi.takes_vectors,
        details=abi.details(),
        fingerprint=digest(content or place, name, repr(abi)),
        place=place,
        symbol=name,
        abi=abi,
        rounding=options.rounding,
        file=os.path.abspath(path) if own else None,
        content=content,
    )
