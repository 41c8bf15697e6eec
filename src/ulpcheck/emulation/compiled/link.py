"""Defines the primitives of optimised code, and makes machine code that runs it over arrays."""

import re
from collections.abc import Sequence
from typing import Any

import llvmlite.binding as llvm
import numpy as np

from ulpcheck.emulation.compiled.code import ITEM, PRIMITIVE, primitives_in
from ulpcheck.emulation.compiled.driver import LOOP, PROVISIONAL, Shape, driver_lines
from ulpcheck.emulation.compiled.llvm.runtime import FATAL, HOST_SYMBOLS, ON_MEMORY, load_compiler_libraries
from ulpcheck.emulation.compiled.meaning import SINK, Setting, definition
from ulpcheck.emulation.compiled.optimise import always_inlined, gathering_machine, head_of, optimised
from ulpcheck.emulation.compiled.primitive import Primitive, width_of
from ulpcheck.emulation.compiled.repeated_checks import without_repeated_checks
from ulpcheck.emulation.models import Model
from ulpcheck.kernels.cpu.native import toolchain
from ulpcheck.kernels.cpu.scalar import HIDDEN_ZERO
from ulpcheck.numbers.formats import Rounding
from ulpcheck.support.cache import cached, digest
from ulpcheck.support.errors import IncompleteError

SET_UP = "ulpcheck.set_up"  # Runs the static constructors.
LOG_WIDTH = 6  # A line of the log: the site, the result, and the operands.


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
    # A NaN's bits may have led it to a trap. Only the exact primitives can tell.
    fatal = rf"  [\w ]*call void @(?:llvm\.trap|{'|'.join(sorted(FATAL))})\(.*\n  unreachable"
    own = re.sub(fatal, "  store i32 1, ptr %doubt\n  ret void", item[0])
    if any(f"@{name}(" in own for name in HOST_SYMBOLS - ON_MEMORY):
        return "", []
    own, spared = without_repeated_checks(own, primitives, model)
    own = re.sub(rf"{PRIMITIVE}(\d+)\(", rf"{PROVISIONAL}\1(ptr %doubt, ", own)
    return own.replace(f"@{ITEM}(", f"{PROVISIONAL}(ptr %doubt, ", 1), spared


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
            parts |= definition(head_of(f"{PROVISIONAL}{number}", primitive, "ptr %doubt"), primitive, setting, True)
        lines = [
            text,
            provisional,
            *(part for name, part in parts.items() if name[:5] != "llvm." or f"@{name}(" not in text),
        ]
        if shape:
            lines += driver_lines(shape, bool(provisional))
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
        load_compiler_libraries()
        library = llvm.JITLibraryBuilder().add_object_img(code).add_current_process()
        for name, table in self._tables.items():
            library.import_symbol(name, table.ctypes.data)
        for name in kept:
            library.export_symbol(name)
        self._linker = llvm.create_lljit_compiler(use_jit_link=True, suppress_errors=True)
        try:
            self._library = library.link(self._linker, "emulated")
        except RuntimeError as error:
            raise IncompleteError(f"the emulated code needs a function that this machine lacks: {error}") from None

    def address(self, name: str) -> int:
        return int(self._library[name])
