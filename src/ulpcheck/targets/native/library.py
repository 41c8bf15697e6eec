"""A symbol in a shared library."""

import os
import re
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

from ulpcheck.kernels.cpu.fpstate import TargetState
from ulpcheck.limits.sleef import variant_of
from ulpcheck.numbers.formats import FloatFormat, Rounding
from ulpcheck.numbers.signature import Signature
from ulpcheck.support.cache import digest
from ulpcheck.support.errors import IncompleteError, UsageError
from ulpcheck.support.files import read_bytes
from ulpcheck.targets.base import Runner, Target
from ulpcheck.targets.candidate import Unavailable
from ulpcheck.targets.native import elf, loader
from ulpcheck.targets.native.abi import Abi, Symbol, read_symbol, require_features, symbol_abi
from ulpcheck.targets.native.c_library import FORMATS, CPrototype, find_prototype
from ulpcheck.targets.native.runners import compiled_runner
from ulpcheck.targets.request import Request
from ulpcheck.targets.spelling import Spelling

MAX_LIBRARY_BYTES = 2 << 30
Defines = Callable[[str], bool]  # Whether a library defines a symbol.


@dataclass(frozen=True, kw_only=True)
class LibraryTarget(Target):
    place: str
    symbol: str
    abi: Abi
    rounding: Rounding
    ftz: bool = False
    file: str | None  # None: a system library, which the dynamic loader finds.
    content: bytes = field(repr=False)
    setup: str | None = None

    def open(self) -> Runner:
        require_features(self.name, self.abi.features)
        state = TargetState(self.rounding, self.ftz)
        with state.loading(digest(self.content or self.place, self.setup or "")):
            if self.file is None:
                library = loader.load(loader.system_name(self.place), self.place)
            else:
                library = loader.load_content(self.content, self.place, self.file, self.setup or "")
            address = loader.find_symbol(library, self.symbol, self.place)
            if self.setup:
                loader.call_once(loader.find_symbol(library, self.setup, self.place))
        return compiled_runner(self, self.abi, address, state, loader.library_details(library))


def _binding_prototype(symbol: Symbol, defines: Defines | None, request: Request, abi: str | None) -> CPrototype | None:
    """A name from the C library has its prototype there in any library, unless the user says otherwise."""
    prototype = symbol.prototype
    if prototype is None or symbol.binding or symbol.registers:
        return prototype
    if abi:
        return None
    if request.formats and request.formats[0] != FORMATS.get(prototype.real) and defines:
        # A user's own `exp` or `fdiv` may well take floats. In a C library it has a twin for another type.
        twin = f"{prototype.stem}l" if prototype.narrows else re.sub(r"(_r)?$", r"f\1", prototype.stem, count=1)
        return prototype if defines(twin) else None
    return prototype


def _declared_signature(name: str, symbol: Symbol, prototype: CPrototype | None) -> Signature | None:
    """What the symbol is known to take and give."""
    if prototype is None:
        known = symbol.binding and symbol.guess.function
        return Request().signature(symbol.guess.function, symbol.guess.format) if known else None
    if prototype.real not in FORMATS:
        raise UsageError(f"{name} works in a format wider than f64, which cannot be checked")
    if prototype.signature is None:
        raise UsageError(
            f"{name} has the prototype {prototype}, which ulpcheck cannot call; "
            "wrap it in a C function of floating-point values and ints"
        )
    return prototype.signature


def _signature(name: str, symbol: Symbol, prototype: CPrototype | None, request: Request) -> Signature:
    declared, (named, format) = _declared_signature(name, symbol, prototype), symbol.guess
    if not request.formats and not format:
        raise UsageError(f"the name {name} does not say which format it takes; add --format, as in --format f32")
    if declared and named and not request.reference and request.function_name(named) == named:
        # The prototype has the last word on what no option states: that fadd narrows, or that fromfp gives an integer.
        formats = declared.arguments if request.formats in ((), (format,)) else request.formats
        request = replace(request, formats=formats, to=request.to or declared.results)
    asked = request.signature(named, format, symbol.parameters.count("v"))
    if declared is None:
        return asked
    # A single format says nothing of which arguments are integers, and no function nothing of how many there are.
    definition = request.definition(named)
    reals = {each for each in declared.arguments if isinstance(each, FloatFormat)}
    agrees = asked.arguments == declared.arguments or (len(request.formats) < 2 and reals == {asked.arguments[0]})
    if agrees and (definition is None or (definition.fits(declared) and asked.results == declared.results)):
        return declared
    takes, gives, given, wanted = (
        ", ".join(format.name for format in formats)
        for formats in (declared.arguments, declared.results, asked.arguments, asked.results)
    )
    raise UsageError(
        f"{name}{f', with the prototype {prototype},' if prototype else ''} takes ({takes}) and gives {gives}, "
        f"which does not fit the options given: they pass ({given}) and expect {wanted}"
    )


def read_call(
    spelling: Spelling, request: Request, abi: str | None, defines: Defines | None, in_libm: bool = False
) -> dict[str, Any]:
    """The fields of a symbol's target that its name decides. A system library has no `defines`."""
    name = spelling.name
    symbol = read_symbol(name, in_libm)
    prototype = _binding_prototype(symbol, defines, request, abi)
    try:
        signature = _signature(name, symbol, prototype, request)
    except UsageError as error:
        if prototype is None or symbol.binding or symbol.registers:
            raise
        raise UsageError(f"{error}. If it is not C's function of that name, give its --abi") from None
    function = request.function_name(symbol.guess.function)
    calling = symbol_abi(name, symbol, signature, abi, prototype or find_prototype(function or ""))
    try:
        require_features(str(spelling), () if request.remote else calling.features)
    except IncompleteError as error:
        raise Unavailable(str(error)) from None
    return {
        "name": str(spelling),
        "function": function,
        "signature": signature,
        "variant": variant_of(name),
        "takes_vectors": calling.takes_vectors,
        "details": calling.details(),
        "symbol": name,
        "abi": calling,
        "rounding": request.rounding,
        "ftz": request.ftz,
    }


def own_file(place: str) -> str | None:
    """None for a system library, which the dynamic loader finds."""
    path = os.path.expanduser(place)
    return path if os.sep in path or (loader.system_name(place) == place and os.path.isfile(path)) else None


def is_libm(place: str) -> bool:
    return place in ("libm", loader.system_name("libm")) and not own_file(place)


def resolve_library(spelling: Spelling, request: Request, abi: str | None, setup: str | None) -> Target:
    _, place, name = spelling
    path = own_file(place)
    content = read_bytes(path, "library", MAX_LIBRARY_BYTES) if path else b""
    call = read_call(spelling, request, abi, partial(elf.exports, content) if content else None, is_libm(place))
    return LibraryTarget(
        **call,
        fingerprint=digest(content or place, name, call["abi"].identity + " ftz" * request.ftz, *filter(None, [setup])),
        place=place,
        file=os.path.abspath(path) if path else None,
        content=content,
        setup=setup,
    )
