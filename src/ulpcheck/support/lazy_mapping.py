"""A table whose entries are made on first use, as making them all would slow every start."""

from collections.abc import Callable, Iterator, Mapping
from typing import TypeVar

Entry = TypeVar("Entry")


class LazyMapping(Mapping[str, Entry]):
    def __init__(self, makers: Mapping[str, Callable[[], Entry]]) -> None:
        self._makers, self._made = makers, dict[str, Entry]()

    def __getitem__(self, name: str) -> Entry:
        if name not in self._made:
            self._made.setdefault(name, self._makers[name]())  # Of two threads, both get the first one's.
        return self._made[name]

    def __contains__(self, name: object) -> bool:
        return name in self._makers

    def __iter__(self) -> Iterator[str]:
        return iter(self._makers)

    def __len__(self) -> int:
        return len(self._makers)
