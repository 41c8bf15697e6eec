"""Defines the primitives of optimised code, and makes machine code that runs it over arrays.

Each block of inputs is first run with provisional primitives, which have no branches, so that LLVM can vectorise across
the inputs. An input that leaves a doubt is run again with the exact ones.
"""

import re
from collections.abc import Sequence
from typing import Any, NamedTuple

import llvmlite.binding as llvm
import numpy as np

from ulpcheck.emulation.compiled.code import ITEM, PRIMITIVE, primitives_in
from ulpcheck.emulation.compiled.meaning import SINK, Setting, definition
from ulpcheck.emulation.compiled.optimise import always_inlined, gathering_machine, head_of, optimised
from ulpcheck.emulation.compiled.primitive import Primitive, width_of
from ulpcheck.emulation.compiled.repeated_checks import without_repeated_checks
from ulpcheck.emulation.models import Model
from ulpcheck.kernels.cpu.native import toolchain
from ulpcheck.kernels.cpu.scalar import HIDDEN_ZERO
from ulpcheck.numbers.formats import Rounding
from ulpcheck.support.cache import cached, digest

LOOP, SET_UP = "ulpcheck.loop", "ulpcheck.set_up"  # The loop is called as one from `call_loop` is.
LOG_WIDTH = 6  # A line of the log: the site, the result, and the operands.
_PROVISIONAL, _BLOCK = "@ulpcheck.provisional", 256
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
        body += self._call(_PROVISIONAL, "ptr %own") if runs else []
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


def _logging(primitive: Primitive, number: int, log: str, lines: int) -> str:
    """The log's first word counts its lines. Once it is full, its last line is overwritten."""
    types = [f"i{width_of(type)}" for type in (primitive.result, *primitive.operands)]
    values = ["i32 %site", f"{types[0]} %result", *(f"{type} %x{at}" for at, type in enumerate(types[1:]))]
    body = [
        f"  %result = call {types[0]} @ulpcheck.logged{number}({', '.join(values[:1] + values[2:])})",
        f"  %count = load i64, ptr {log}\n  %is_full = icmp eq i64 %count, {lines - 1}\n  %more = add i64 %count, 1",
        f"  %line = select i1 %is_full, i64 %count, i64 %more\n  store i64 %line, ptr {log}",
    ]
    for at, value in enumerate(values):
        body.append(f"  %cell{at} = getelementptr [{LOG_WIDTH} x i64], ptr {log}, i64 %line, i64 {at}")
        body.append(f"  store {value}, ptr %cell{at}" if not value.startswith("i128") else "")
    return "\n".join(
        [f"define internal {head_of(f'{PRIMITIVE}{number}', primitive)} {{", *body, f"  ret {values[1]}\n}}"]
    )


def _provisional_item(text: str, primitives: Sequence[Primitive], model: Model) -> tuple[str, list[Primitive]]:
    """Also the primitives that it numbers. None of either for code that keeps state, or that was not all inlined."""
    item = re.search(rf"^define [^\n]*@{ITEM}\(.*?^}}", text, re.MULTILINE | re.DOTALL)
    if (
        not item
        or len(re.findall("^define ", text, re.MULTILINE)) > 1
        or re.search(r"^@\S+ = [\w ]*\bglobal ", text, re.MULTILINE)
    ):
        return "", []
    own, spared = without_repeated_checks(item[0], primitives, model)
    own = re.sub(rf"{PRIMITIVE}(\d+)\(", rf"{_PROVISIONAL}\1(ptr %doubt, ", own)
    return own.replace(f"@{ITEM}(", f"{_PROVISIONAL}(ptr %doubt, ", 1), spared


class Linked:
    """The code lives as long as this does."""

    def __init__(
        self,
        text: str,
        primitives: Sequence[Primitive],
        model: Model,
        rounding: Rounding,
        shape: Shape | None,
        log: np.ndarray[Any, Any] | None = None,
    ) -> None:
        """Without a shape, `ITEM` itself can be called. A log gets a line for each primitive that is run."""
        self._tables: dict[str, np.ndarray[Any, Any]] = {} if log is None else {"ulpcheck.log": log}
        setting, used = Setting(model, rounding, self._symbol), primitives_in(text)
        constructors = re.findall(
            r"ptr (@[^,]+), ptr", "".join(re.findall(r"^@llvm.global_ctors.*", text, re.MULTILINE))
        )
        # What LLVM concluded of memory while the primitives were pure no longer holds.
        text = re.sub(
            rf"(?m)^(declare [^\n]*{PRIMITIVE}|@llvm.global_ctors|attributes ).*|(?<=[)\w]) #\d+(?=,| \{{|$)", "", text
        )
        is_plain = shape and rounding == "nearest" and log is None
        provisional, spared = _provisional_item(text, primitives, model) if is_plain else ("", [])
        parts: dict[str, str] = {}
        for number, primitive in ((number, primitives[number]) for number in used):
            symbol = f"{PRIMITIVE}{number}" if log is None else f"@ulpcheck.logged{number}"
            parts |= definition(head_of(symbol, primitive), primitive, setting)
            if log is not None:
                parts[symbol] = _logging(primitive, number, "@ulpcheck.log", len(log))
        for number, primitive in enumerate(spared):
            parts |= definition(head_of(f"{_PROVISIONAL}{number}", primitive, "ptr %doubt"), primitive, setting, True)
        lines = [
            text,
            provisional,
            *(part for name, part in parts.items() if name[:5] != "llvm." or f"@{name}(" not in text),
        ]
        if shape:
            driver = _Driver(shape)
            lines += driver.exact() + driver.provisional(bool(provisional)) + driver.loop()
            lines[:2] = map(always_inlined, lines[:2])
        lines += [f"define void @{SET_UP}() {{", *(f"  call void {each}()" for each in constructors), "  ret void\n}"]
        lines += [f"{HIDDEN_ZERO} = global i32 0", f"{SINK} = global i64 0"]
        for name, table in self._tables.items():
            lines.append(
                f"@{name} = external {'global' if table is log else 'constant'} [{table.nbytes} x i8], align 4"
            )
        self._load("\n".join(lines), (SET_UP, LOOP if shape else ITEM))

    def _symbol(self, table: np.ndarray[Any, Any]) -> str:
        known = next((name for name, each in self._tables.items() if each is table), None)
        self._tables[name := known or f"ulpcheck.table{len(self._tables)}"] = table
        return f"@{name}"

    def _load(self, source: str, kept: tuple[str, ...]) -> None:
        def build() -> bytes:
            return bytes(gathering_machine().emit_object(optimised(source, kept, vectorise=True)))

        code = cached("code", digest(source, toolchain(), "emulated"), build)
        library = llvm.JITLibraryBuilder().add_object_img(code).add_current_process()
        for name, table in self._tables.items():
            library.import_symbol(name, table.ctypes.data)
        for name in kept:
            library.export_symbol(name)
        self._linker = llvm.create_lljit_compiler(use_jit_link=True, suppress_errors=True)
        self._library = library.link(self._linker, "emulated")

    def address(self, name: str) -> int:
        return int(self._library[name])
