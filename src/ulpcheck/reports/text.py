"""Keeps users' text from acting on a terminal or a document."""

import re

# Controls but for tab and newline; line separators; direction marks, which reorder what is shown; and what XML forbids.
_ACTIVE = re.compile(
    "[\x00-\x08\x0b-\x1f\x7f-\x9f\u061c\u200e\u200f\u2028-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]"
)


def plain(text: str) -> str:
    """The text with each control character written out, as in \\x1b. Newlines and tabs stay."""
    return _ACTIVE.sub(lambda match: match[0].encode("unicode_escape").decode(), text.replace("\r\n", "\n"))


def one_line(text: str) -> str:
    """The same for a name, which must not start a line of its own."""
    return plain(text).replace("\n", "\\n").replace("\t", "\\t")
