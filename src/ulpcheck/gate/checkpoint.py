"""Keeps the finished checks of a gate: a header, then one line of JSON for each, appended as it finishes."""

import contextlib
import json
import os
from pathlib import Path

from ulpcheck.errors import UsageError
from ulpcheck.files import read_bytes, require_writable, write_atomically
from ulpcheck.result import SCHEMA, Result
from ulpcheck.stored import MAX_BYTES, parse_json, to_record

_KIND = "gate-checkpoint"


class Checkpoint:
    def __init__(self, path: Path, config: str, checks: dict[str, str]) -> None:
        """`config` identifies the config and how it is run; `checks` has the identity of each check's plan."""
        self._path, self._names = path, list(checks)
        self.finished: dict[str, Result] = {}
        require_writable(path)
        data = read_bytes(path, "checkpoint", MAX_BYTES) if path.exists() else b""
        if not data:
            self.remove()  # What is left beside it belongs to a gate that was given up.
            header = {"schema": SCHEMA, "kind": _KIND, "config": config, "checks": checks}
            write_atomically(path, json.dumps(header) + "\n")
            return
        # A kill can cut the last line short. That check is run again.
        first, *lines = data.decode(errors="replace").split("\n")[:-1] or [data.decode(errors="replace")]
        self._require_same(first, config, checks)
        for line in lines:
            entry = parse_json(line, path, _KIND)
            self.finished[str(entry.get("check"))] = to_record(Result, entry.get("result", {}), path)
        if not data.endswith(b"\n"):
            write_atomically(path, "\n".join([first, *lines, ""]))

    def _require_same(self, line: str, config: str, checks: dict[str, str]) -> None:
        try:
            header = parse_json(line, self._path, _KIND)
        except UsageError as error:
            newer = "newer ulpcheck" in str(error)
            raise error if newer else UsageError(f"{self._path} is not the checkpoint of a gate") from None
        fix = "delete it to start again"
        stored = header.get("checks")
        if header.get("config") != config or not isinstance(stored, dict):
            raise UsageError(f"checkpoint {self._path} is of another config, profile or selection; {fix}")
        for name, identity in checks.items():
            if stored.get(name) != identity:
                raise UsageError(f"checkpoint {self._path}: the target or inputs of {name!r} have changed; {fix}")

    def file_of(self, name: str) -> Path:
        """Where a check under way keeps its own progress."""
        return self._path.with_name(f"{self._path.name}.check-{self._names.index(name) + 1}")

    def add(self, name: str, result: Result) -> None:
        entry = {"schema": SCHEMA, "kind": _KIND, "check": name, "result": result}
        try:
            with self._path.open("a", encoding="utf-8") as file:
                file.write(json.dumps(entry, default=vars, allow_nan=False) + "\n")
        except OSError as error:
            raise UsageError(f"cannot write {self._path}: {error.strerror}") from None
        _delete(self.file_of(name))

    def remove(self) -> None:
        for path in (self._path, *map(self.file_of, self._names)):
            _delete(path)


def _delete(path: Path) -> None:
    with contextlib.suppress(OSError):
        if path.is_file():
            os.unlink(path)
