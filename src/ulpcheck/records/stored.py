"""Reads the JSON files that ulpcheck writes, and refuses any that is truncated, foreign, damaged or newer."""

import json
import re
from typing import Any, TypeVar

from ulpcheck.records.difference import Difference
from ulpcheck.records.result import SCHEMA, Result, from_plain
from ulpcheck.records.suite import Suite
from ulpcheck.support.errors import UsageError
from ulpcheck.support.files import PathLike, read_text

MAX_BYTES = 256 << 20
MAX_DEPTH = 64
_Record = TypeVar("_Record")
_KINDS = {
    "result": "the result of one run",
    "suite": "the result of a gate",
    "difference": "the result of a diff",
    "baseline": "a baseline",
    "gate-checkpoint": "a gate's checkpoint",
}


def read_result(path: PathLike) -> Result:
    return to_record(Result, read_json(path, "result"), path)


def read_result_or_suite(path: PathLike) -> Result | Suite:
    data = read_json(path, "result", "suite")
    return to_record(Suite, data, path) if data.get("kind") == "suite" else to_record(Result, data, path)


def read_shard(path: PathLike) -> Result | Difference:
    data = read_json(path, "result", "difference")
    return to_record(Difference, data, path) if data.get("kind") == "difference" else to_record(Result, data, path)


def read_json(path: PathLike, *kinds: str) -> dict[str, Any]:
    """The content of a file that is of one of these kinds, and of a schema version that this release reads."""
    return parse_json(read_text(path, kinds[0], MAX_BYTES), path, *kinds)


def parse_json(text: str, path: PathLike, *kinds: str) -> dict[str, Any]:
    data = _decode(text, path, kinds[0])
    version = data.get("schema") if isinstance(data, dict) else None
    if not isinstance(data, dict) or not isinstance(version, int | float) or isinstance(version, bool):
        raise UsageError(f'{path} is not a ulpcheck {kinds[0]}: it has no "schema" number')
    if version > SCHEMA:
        raise UsageError(
            f"{path} was written by a newer ulpcheck: it has schema {version}, and this one reads {SCHEMA}; upgrade"
        )
    kind = str(data.get("kind", "result" if {"target", "verdict", "coverage"} & data.keys() else ""))
    if kind not in kinds:
        found = f": it is {_KINDS[kind]}" if kind in _KINDS else ""
        raise UsageError(f"{path} is not a ulpcheck {kinds[0]}{found}")
    return data


def to_record(kind: type[_Record], data: dict[str, Any], path: PathLike) -> _Record:
    try:
        return from_plain(data, kind)
    except ValueError as error:
        problem, _, place = str(error).partition(" - at ")
        place = f"{place.strip('`$.')[:100]}: " if place else ""
        raise UsageError(f"{path} is not a valid ulpcheck {kind.__name__.lower()}: {place}{problem[:100]}") from None


def _refuse_constant(name: str) -> None:
    raise ValueError(f"{name} is not a JSON number")


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    table = dict(pairs)
    if len(table) < len(pairs):
        seen: set[str] = set()
        for key, _ in pairs:
            if key in seen:
                raise ValueError(f"the key {key[:40]!r} appears twice")
            seen.add(key)
    return table


def _decode(text: str, path: PathLike, kind: str) -> Any:
    too_deep = UsageError(f"{path} is nested deeper than the limit of {MAX_DEPTH} levels")
    try:
        # People merge baselines by hand, and a key left in twice would hide one of its values.
        hook = _without_repeats if kind == "baseline" else None
        data = json.loads(text, parse_constant=_refuse_constant, object_pairs_hook=hook)
    except RecursionError:
        raise too_deep from None
    except json.JSONDecodeError as error:
        raise UsageError(f"{path} {_diagnosis(text, error, kind)}") from None
    except ValueError as error:
        raise UsageError(f"{path} is not a valid ulpcheck {kind}: {error}") from None
    if deeper_than(data, MAX_DEPTH):
        raise too_deep
    return data


def _diagnosis(text: str, error: json.JSONDecodeError, kind: str) -> str:
    if not text.strip():
        return "is empty"
    if text.startswith("<<<<<<<", error.pos):
        return f"has an unresolved merge conflict at line {error.lineno}"
    if not text.lstrip().startswith("{"):
        return f"is not a ulpcheck {kind}: it is not JSON"
    # The parser stops at the end, or at the start of a last token that was cut.
    if error.msg != "Extra data" and re.fullmatch(r'"(?:[^"\\\n]|\\.?)*+\s*|[-+.\w\\]*\s*', text[error.pos :]):
        return f"is truncated: it ends at line {error.lineno}, in the middle of its JSON"
    return f"is not valid JSON: {error.msg.lower().removesuffix(' at')} at line {error.lineno}, column {error.colno}"


def deeper_than(data: Any, depth: int) -> bool:
    """Whether lists and tables are nested more than `depth` deep."""
    level = [data] if isinstance(data, dict | list) else []
    for _ in range(depth):
        children = (parent.values() if type(parent) is dict else parent for parent in level)
        level = [child for each in children for child in each if type(child) in (dict, list)]
    return bool(level)
