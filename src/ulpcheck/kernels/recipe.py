"""Names a lane program by what it is made from, so that its code can be found in the cache without tracing it."""

from collections.abc import Callable
from functools import cached_property
from sys import version

from ulpcheck.kernels.graph import Block, Type, Value
from ulpcheck.kernels.program import Program
from ulpcheck.support.cache import digest
from ulpcheck.support.description import description, parts_of
from ulpcheck.support.own_source import built_by, stored_by

# A traced program can itself be part of a recipe, as a user's routine is.
parts_of.register(Type, repr)
parts_of.register(Block, lambda block: (block.nodes, [result.id for result in block.results]))
parts_of.register(
    Value, lambda node: (node.id, node.op, repr(node.type), [arg.id for arg in node.args], node.detail, node.uniform)
)


class Recipe:
    """`build` is a function of ulpcheck's, with its arguments bound. Its program must depend on nothing else.

    If an argument has no `description`, there is no key, and the program is traced every time.
    """

    def __init__(self, build: Callable[[], Program], described: bool = True) -> None:
        self._build = build
        words = description(build) if described else None
        self.key = None if words is None else digest(version, words)

    @cached_property
    def program(self) -> Program:
        return self._build()

    def stored(self, manner: str) -> bytes | None:
        """What `derived` would find in the cache."""
        return None if self.key is None else stored_by(None, "kernels", f"{self.key} {manner}")

    def derived(self, manner: str, derive: Callable[[Program], bytes]) -> bytes:
        """What `derive` makes of the program. `manner` names all else that it depends on, such as a compiler."""
        if self.key is None:
            return derive(self.program)
        return built_by(None, "kernels", f"{self.key} {manner}", lambda: derive(self.program))
