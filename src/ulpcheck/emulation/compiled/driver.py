"""Writes the loop that runs emulated code over arrays.

Each block of inputs is first run with provisional primitives, which have no branches, so that LLVM can vectorise across
the inputs. An input that leaves a doubt is run again with the exact ones.
"""

from collections.abc import Sequence
from typing import NamedTuple

from ulpcheck.emulation.compiled.code import ITEM

LOOP = "ulpcheck.loop"  # It is called as one from `call_loop` is.
PROVISIONAL = "@ulpcheck.provisional"  # The same as `ITEM`, after a pointer to its doubt.
_BLOCK = 256
_SCRATCH = "[128 x i8], align 128"  # Holds the widest vector.


class Shape(NamedTuple):
    """Of one call of `ITEM`."""

    arguments: tuple[int, ...]  # The bits of an element.
    results: tuple[int, ...]
    lanes: int
    writes_all: bool  # If not, a result that is in doubt must keep what it held.


def _loop(name: str, body: Sequence[str], step: int = 1) -> list[str]:
    """Runs the body for each %at under %count, which is not 0. The body ends in the block `next`."""
    return [
        f"  br label %{name}\n{name}:\n  %at = phi i64 [0, %entry], [%after, %next]",
        *body,
        f"next:\n  %after = add nuw nsw i64 %at, {step}\n  %more = icmp ult i64 %after, %count",
        f"  br i1 %more, label %{name}, label %done\ndone:",
    ]


class _Driver:
    def __init__(self, shape: Shape) -> None:
        self._types = [f"i{bits * shape.lanes}" for bits in shape.arguments + shape.results]
        self._places, self._shape = range(len(self._types)), shape
        self._results = self._places[len(shape.arguments) :]
        self._arrays = ", ".join(f"ptr noalias %array{place}" for place in self._places)
        self._scratch = [f"  %own{place} = alloca {_SCRATCH}" for place in self._places]

    def _elements(self) -> list[str]:
        return [
            f"  %element{at} = getelementptr inbounds {type}, ptr %array{at}, i64 %at"
            for at, type in enumerate(self._types)
        ]

    def _call(self, function: str, *first: str) -> list[str]:
        """It works on copies, so that it can neither change an argument nor reach another item."""
        lines = self._elements()
        for at, type in enumerate(self._types):
            lines.append(f"  store [16 x i64] zeroinitializer, ptr %own{at}")
            lines += [
                f"  %given{at} = load {type}, ptr %element{at}, align 1",
                f"  store {type} %given{at}, ptr %own{at}",
            ]
        lines.append(f"  call void {function}({', '.join((*first, *(f'ptr %own{at}' for at in self._places)))})")
        return lines + [f"  %got{at} = load {self._types[at]}, ptr %own{at}" for at in self._results]

    def exact(self) -> list[str]:
        stores = (f"  store {self._types[at]} %got{at}, ptr %element{at}, align 1" for at in self._results)
        body = [
            "  %flag = getelementptr i32, ptr %doubts, i64 %at\n  %doubt = load i32, ptr %flag",
            "  %is_due = icmp ne i32 %doubt, 0\n  br i1 %is_due, label %run, label %next\nrun:",
            *self._call(f"@{ITEM}"),
            *stores,
            "  br label %next",
        ]
        head = f"define internal void @ulpcheck.exact(i64 %count, ptr %doubts, {self._arrays}) noinline {{\nentry:"
        return [head, *self._scratch, *_loop("item", body), "  ret void\n}"]

    def provisional(self, runs: bool) -> list[str]:
        """Returns whether any item left a doubt. Unless it `runs`, all do."""
        body = ["  %before = phi i32 [0, %entry], [%any, %next]", f"  store i32 {int(not runs)}, ptr %own"]
        body += self._call(PROVISIONAL, "ptr %own") if runs else []
        body += ["  %doubt = load i32, ptr %own\n  %is_sure = icmp eq i32 %doubt, 0\n  %any = or i32 %before, %doubt"]
        body += ["  %flag = getelementptr inbounds i32, ptr %doubts, i64 %at\n  store i32 %doubt, ptr %flag"]
        for at in self._results if runs else ():
            is_kept = "true" if self._shape.writes_all else "%is_sure"
            body.append(f"  %kept{at} = select i1 {is_kept}, {self._types[at]} %got{at}, {self._types[at]} %given{at}")
            body.append(f"  store {self._types[at]} %kept{at}, ptr %element{at}, align 1")
        head = (
            f"define internal i32 @ulpcheck.first(i64 %count, ptr noalias %doubts, {self._arrays}) noinline {{\nentry:"
        )
        return [
            head,
            "  %own = alloca i32",
            *self._scratch,
            *_loop("item", [*body, "  br label %next"]),
            "  ret i32 %any\n}",
        ]

    def loop(self) -> list[str]:
        passed = ", ".join(("i64 %size", "ptr %doubts", *(f"ptr %element{at}" for at in self._places)))
        body = [
            f"  %left = sub i64 %count, %at\n  %is_last = icmp ult i64 %left, {_BLOCK}",
            f"  %size = select i1 %is_last, i64 %left, i64 {_BLOCK}",
            *self._elements(),
            f"  %any = call i32 @ulpcheck.first({passed})\n  %has_doubt = icmp ne i32 %any, 0",
            "  br i1 %has_doubt, label %again, label %next",
            f"again:\n  call void @ulpcheck.exact({passed})\n  br label %next",
        ]
        head = f"define void @{LOOP}(ptr %unused, i64 %elements, {self._arrays}) {{\nentry:"
        start = f"  %doubts = alloca [{_BLOCK} x i32]\n  %count = udiv i64 %elements, {self._shape.lanes}"
        return [head, start, *_loop("block", body, _BLOCK), "  ret void\n}"]


def driver_lines(shape: Shape, has_provisional: bool) -> list[str]:
    driver = _Driver(shape)
    return driver.exact() + driver.provisional(has_provisional) + driver.loop()
