"""Lines of styled text for a terminal: coloured by rich on a screen, plain in a pipe, ASCII where they must be."""

import os
import shutil
import sys
import textwrap
from collections.abc import Sequence
from typing import TextIO

from ulpcheck.reports.text import one_line, plain

Styled = tuple[str, str]  # Text and its rich style.
_GLYPHS = "█▇▆▅▄▃▂▁▏▎▍▌▋▊▉░▒▓·│┤└─▲━▔╌"
_ASCII = str.maketrans(_GLYPHS, "###==--_|||####-+*.||+-^=~-")
BADGES = {"pass": "bold white on green", "fail": "bold white on red"}


def badge(verdict: str, text: str) -> Styled:
    return f" {text} ", BADGES.get(verdict, "bold black on yellow")


class StyledText:
    def __init__(self, file: TextIO | None = None) -> None:
        self.file = file or sys.stdout
        self.is_terminal = self.file.isatty()
        self.width = min(max(shutil.get_terminal_size().columns, 60), 100) if self.is_terminal else 80
        self.lines: list[list[Styled]] = []

    def line(self, *spans: Styled | str) -> None:
        styled = ((span, "") if isinstance(span, str) else span for span in spans)
        self.lines.append([(one_line(text), style) for text, style in styled])

    def heading(self, title: str, remark: str = "") -> None:
        self.line()
        self.line((title, "bold"), (f"  {remark}" if remark else "", "dim"))

    def paragraph(self, text: str, lead: Styled | str = "  ", style: str = "") -> None:
        """Wraps the text, and hangs it beside `lead`. Numbers and paths are never split."""
        indent = len(lead if isinstance(lead, str) else lead[0])
        room = max(self.width - indent, 20)
        pieces = textwrap.wrap(one_line(text), room, break_long_words=False, break_on_hyphens=False) or [""]
        for index, piece in enumerate(pieces):
            self.line(" " * indent if index else lead, (piece, style))

    def quote(self, text: str, indent: int = 2) -> None:
        """Text whose lines matter, such as a compiler's."""
        for line in plain(text).expandtabs().splitlines():
            self.line((" " * indent + "│ ", "dim"), line)

    def fits(self, rows: Sequence[Sequence[Styled | str]], indent: int = 2) -> bool:
        return indent + sum(width + 2 for width in _widths(rows)) - 2 <= self.width

    def table(self, rows: Sequence[Sequence[Styled | str]], align: str = "", indent: int = 2) -> None:
        """`align` has < or > for each column; the default is left. Empty columns take no room."""
        widths = _widths(rows, keep_empty=True)
        for row in rows:
            spans: list[Styled | str] = [" " * indent]
            for cell, width, side in zip(row, widths, align.ljust(len(widths), "<"), strict=False):
                text, style = (cell, "") if isinstance(cell, str) else cell
                spans += [(f"{one_line(text):{side}{width}}", style), "  "] if width else []
            self.line(*spans)

    def text(self) -> str:
        return "".join("".join(text for text, _ in line).rstrip() + "\n" for line in self.lines)

    def _coloured(self) -> str:
        from rich.console import Console
        from rich.text import Text

        console = Console(file=self.file, soft_wrap=True)
        with console.capture() as capture:
            for line in self.lines:
                text = Text.assemble(*line)
                text.rstrip()
                console.print(text)
        return capture.get()

    def show(self) -> None:
        """Writes the lines so far, and forgets them."""
        text = self._coloured() if self.is_terminal or os.environ.get("FORCE_COLOR") else self.text()
        encoding = getattr(self.file, "encoding", None) or "utf-8"
        if _GLYPHS.encode(encoding, "replace").decode(encoding) != _GLYPHS:
            text = text.translate(_ASCII).replace("±", "+-")
        self.file.write(text.encode(encoding, "backslashreplace").decode(encoding))
        self.file.flush()
        self.lines.clear()


def _widths(rows: Sequence[Sequence[Styled | str]], keep_empty: bool = False) -> list[int]:
    columns = zip(*rows, strict=True)
    widths = [max(len(one_line(cell if isinstance(cell, str) else cell[0])) for cell in column) for column in columns]
    return [width for width in widths if width or keep_empty]
