"""A symbol in a shared library."""

import os
from dataclasses import dataclass, field

from ulpcheck.cache import digest
from ulpcheck.errors import UsageError
from ulpcheck.files import read_bytes
from ulpcheck.formats import Rounding
from ulpcheck.options import Options
from ulpcheck.targets import loader
from ulpcheck.targets.abi import Abi, read_symbol, require_features, symbol_abi
from ulpcheck.targets.base import Runner, Target
from ulpcheck.targets.calls import compiled_runner
from ulpcheck.targets.fpstate import TargetState
from ulpcheck.targets.naming import arity_of, shape_of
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


def resolve_library(spelling: Spelling, options: Options) -> Target:
    _, place, name = spelling
    path = os.path.expanduser(place)
    own = os.sep in path or (loader.system_name(place) == place and os.path.isfile(path))
    content = read_bytes(path, "library", MAX_LIBRARY_BYTES) if own else b""

    symbol = read_symbol(name, in_libm=not own and place in ("libm", loader.system_name("libm")))
    if not options.format and not symbol.guess.format:
        raise UsageError(f"the name {name} does not say which format it takes; add --format, as in --format f32")
    shape = shape_of(symbol.guess.function, symbol.guess.format, options, symbol.arity)
    if symbol.binding and symbol.guess.function:
        named = shape_of(symbol.guess.function, symbol.guess.format, Options())
        if (shape.arguments, shape.results) != (named.arguments, named.results):
            takes = ", ".join(format.name for format in named.arguments)
            gives = ", ".join(format.name for format in named.results)
            raise UsageError(f"{name} takes ({takes}) and gives {gives}, which does not fit the options given")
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
