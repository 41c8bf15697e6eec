"""Finds the line of the user's source that an instruction came from."""

import re

_NODE = re.compile(r"^!(\d+) = (?:distinct )?!DI\w+\((.*)\)$", re.MULTILINE)
_SYSTEM = re.compile(r"(.*/)?usr/.*include/|.*/lib/clang/|.*/include/c\+\+/")


class Places:
    """A line of a system header counts as that of the first call into it."""

    def __init__(self, module: str) -> None:
        self._nodes = dict(_NODE.findall(module))
        self._callers: dict[str, str] = {}

    def _field(self, node: str, name: str) -> str:
        match = re.search(rf'\b{name}: (?:!?(\d+)|"([^"]*)")', self._nodes.get(node, ""))
        return match[1] or match[2] if match else ""

    def of(self, instruction: str, function: str) -> str:
        location = match[1] if (match := re.search(r"!dbg !(\d+)", instruction)) else ""
        escaped = self._field(self._field(self._field(location, "scope"), "file"), "filename").encode()
        file = re.sub(rb"\\(\w\w)", lambda byte: bytes.fromhex(byte[1].decode()), escaped).decode(errors="replace")
        if not file or _SYSTEM.match(file):
            return self._callers.get(function, "")
        return f"{file.removeprefix('./')}:{self._field(location, 'line')}"

    def note_call(self, callee: str, place: str) -> None:
        self._callers.setdefault(callee, place)
