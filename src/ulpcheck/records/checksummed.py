"""Progress as plain, checksummed data: what a checkpoint holds, and what a shard carries for merging."""

import json
from typing import Any

from ulpcheck.records.result import SCHEMA
from ulpcheck.support.cache import digest
from ulpcheck.support.errors import UsageError


def _checksum(content: dict[str, Any]) -> str:
    # Tools that rewrite JSON turn 1.0 into 1, which must not count as damage.
    return digest(json.dumps(json.loads(json.dumps(content), parse_int=float), sort_keys=True))


def with_checksum(kind: str, content: dict[str, Any]) -> dict[str, Any]:
    return {"schema": SCHEMA, "kind": kind, "content": content, "checksum": _checksum(content)}


def verified(kind: str, sealed: object, source: str) -> dict[str, Any]:
    if not isinstance(sealed, dict) or sealed.get("kind") != kind:
        raise UsageError(f"{source} is not a {kind} of ulpcheck")
    if sealed.get("schema") != SCHEMA:
        raise UsageError(f"{source} was written by a newer ulpcheck, with schema {sealed.get('schema')}")
    content = sealed.get("content")
    if not isinstance(content, dict) or sealed.get("checksum") != _checksum(content):
        raise UsageError(f"{source} is damaged: its checksum does not match")
    return content
