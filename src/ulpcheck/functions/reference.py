"""A user's own mpmath definition, given as FILE.py:NAME. What runs it is imported only when there is one."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path
from typing import NamedTuple, TypeVar

from ulpcheck.functions.function import Function
from ulpcheck.numbers.signature import Signature
from ulpcheck.support.description import parts_of
from ulpcheck.support.errors import UsageError
from ulpcheck.support.files import read_text
from ulpcheck.support.parameters import Parameters, settings_of

Found = TypeVar("Found")
_MAX_BYTES = 16 << 20


def describe_reference(spelling: str) -> str:
    path, _, name = spelling.rpartition(":")
    return f"the reference {name} ({Path(path).absolute()})"


@dataclass(frozen=True)
class Reference:
    """The source itself, so that a worker on another machine needs no file."""

    path: str
    name: str
    source: str
    parameters: Parameters = ()

    @staticmethod
    def read(spelling: str) -> "Reference":
        path, _, name = spelling.rpartition(":")
        if not path or not name.isidentifier():
            raise UsageError(f"--reference takes FILE.py:NAME, not {spelling!r}")
        return Reference(str(Path(path).absolute()), name, read_text(path, "reference", _MAX_BYTES))

    def _in_a_child(self, find: Callable[[object], Found]) -> Found:
        from ulpcheck.support.isolation import isolated

        return isolated(describe_reference(f"{self.path}:{self.name}"), find)

    @property
    def usual(self) -> Signature:
        """Found in a child process, since the user's code must run to tell."""
        return self._in_a_child(lambda _: function_of(self).usual)

    @property
    def keywords(self) -> list[str]:
        """The names of its arguments. Likewise found in a child."""

        def find(_: object) -> list[str]:
            from ulpcheck.functions.user import keywords_of
            from ulpcheck.support.user_python.reference_file import ReferenceFile

            return keywords_of(ReferenceFile(self.path, self.name, self.source).definition)

        return self._in_a_child(find)


class _Loaded(NamedTuple):
    function: Function
    module_digests: Callable[[], dict[str, str]]


@cache
def _load(reference: Reference) -> _Loaded:
    """Once in a process, and a process that loads a reference ends with its check."""
    from ulpcheck.functions.user import function_from
    from ulpcheck.support.user_python.reference_file import ReferenceFile

    file = ReferenceFile(reference.path, reference.name, reference.source)
    function = function_from(file, settings_of(reference.parameters))
    # Only what is imported by now counts: later imports vary with the inputs that a worker happens to get.
    return _Loaded(function, cache(partial(file.module_digests, file.imported())))


def function_of(reference: Reference) -> Function:
    return _load(reference).function


parts_of.register(Reference, lambda reference: function_of(reference).outputs)


def modules_of(reference: Reference) -> dict[str, str]:
    """A digest of each package that the reference imports."""
    return _load(reference).module_digests()
