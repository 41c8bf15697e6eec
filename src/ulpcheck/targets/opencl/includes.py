"""Reads a .cl file together with its headers."""

import re
from pathlib import Path

from ulpcheck.support.errors import UsageError
from ulpcheck.support.files import read_text

_MAX_BYTES = 16 << 20
_MAX_INCLUDES = 5000
_MAX_DEPTH = 100
_COMMENT = re.compile(r'("(?:[^"\\\n]|\\.)*+")|//[^\n]*|/\*.*?(?:\*/|\Z)', re.DOTALL)  # Or a string, which is kept.
_INCLUDE = re.compile(r'^[ \t]*#[ \t]*include[ \t]*["<]([^">\n]+)[">]', re.MULTILINE)
_ONCE = re.compile(r"^[ \t]*#[ \t]*pragma[ \t]+once\b", re.MULTILINE)


def read_with_includes(path: Path, folders: list[Path]) -> str:
    """The file with its own headers pasted in, so that the text alone decides the code, on any machine."""
    once: set[Path] = set()
    size = count = 0

    def read(path: Path, parents: tuple[Path, ...]) -> str:
        nonlocal size, count
        if path.resolve() in (*parents, *once):
            return ""
        text = re.sub(r"\r\n?", "\n", read_text(path, "OpenCL file", _MAX_BYTES))
        size, count = size + len(text), count + 1
        if size > _MAX_BYTES or count > _MAX_INCLUDES or len(parents) > _MAX_DEPTH:
            raise UsageError(f"{path} is included too often or too deeply")
        if _ONCE.search(text):
            once.add(path.resolve())
        text = _ONCE.sub("", _COMMENT.sub(lambda match: match[1] or " " + "\\\n" * match[0].count("\n"), text))
        name = re.sub(r'["\\\n]', "_", str(path))

        def paste(match: re.Match[str]) -> str:
            header = next((each / match[1] for each in (path.parent, *folders) if (each / match[1]).is_file()), None)
            if header is None:
                return match[0]
            line = text.count("\n", 0, match.end()) + 2
            return f'{read(header, (*parents, path.resolve()))}\n#line {line} "{name}"'

        return f'#line 1 "{name}"\n' + _INCLUDE.sub(paste, text)

    return read(path, ())
