"""The JSON Schema of a stored record, derived from its dataclasses so that they cannot disagree."""

import types
from dataclasses import MISSING, fields, is_dataclass
from typing import Any, Literal, Union, get_args, get_origin, get_type_hints

from ulpcheck.numbers.formats import FORMATS
from ulpcheck.numbers.signature import MAX_ARGUMENTS
from ulpcheck.records.result import SCHEMA

Schema = dict[str, Any]

_PATTERN: Schema = {"type": "string", "pattern": "^0x[0-9a-f]{1,16}$"}


def _pair(item: Schema) -> Schema:
    return {"type": "array", "items": item, "minItems": 2, "maxItems": 2}


def _or_null(schema: Schema) -> Schema:
    if "type" not in schema or "enum" in schema:
        return {"anyOf": [schema, {"type": "null"}]}
    kinds = schema["type"] if isinstance(schema["type"], list) else [schema["type"]]
    return schema | {"type": [*kinds, "null"]}


_INPUT = _PATTERN | _pair(_PATTERN) | {"type": ["string", "array"], "maxItems": MAX_ARGUMENTS}
_FORMAT = f"({'|'.join(FORMATS)})"
_SCALARS: dict[Any, Schema] = {
    str: {"type": "string"},
    bool: {"type": "boolean"},
    int: {"type": "integer", "minimum": 0, "maximum": 2**128},
    float: {"type": "number", "minimum": 0, "maximum": 1e308},
    Any: {},
    str | list[str]: _INPUT,
}
# Fields whose Python type says too little, by name and type.
_NARROWED: dict[tuple[str, Any], Schema] = {
    ("schema", int): {"const": SCHEMA},
    ("format", str): {"type": "string", "pattern": f"^{_FORMAT}(,{_FORMAT}){{0,{MAX_ARGUMENTS - 1}}}$"},
    ("result_format", str): {"enum": list(FORMATS)},
    ("output", str): _PATTERN,
    ("expected", str): _PATTERN,
    ("alone", str): _PATTERN,
    ("range", list[list[str]]): {
        "type": "array",
        "items": _pair(_PATTERN) | {"minItems": 0},
        "maxItems": MAX_ARGUMENTS,
    },
    ("shard", list[int] | None): _or_null(_pair(_SCALARS[int])),
    ("intervals", list[list[str | list[str]]]): {"type": "array", "items": _pair(_INPUT)},
}


def schema_of(record: type) -> Schema:
    """Keys that it does not name are allowed, so that a later release can add some within one schema version."""
    title = f"ulpcheck {record.__name__.lower()}"
    return {"$schema": "http://json-schema.org/draft-07/schema#", "title": title, **_describe(record)}


def _describe(kind: Any) -> Schema:
    origin, parts = get_origin(kind), get_args(kind)
    if kind in _SCALARS:
        return _SCALARS[kind]
    if is_dataclass(kind):
        return _describe_record(kind)
    if origin is Literal:
        return {"enum": list(parts)}
    if origin is list:
        return {"type": "array", "items": _describe(parts[0])}
    if origin is dict:
        return {"type": "object", "additionalProperties": _describe(parts[1])}
    if origin in (types.UnionType, Union) and parts[-1] is types.NoneType:
        return _or_null(_describe(parts[0]) if len(parts) == 2 else _SCALARS[parts[0] | parts[1]])
    raise TypeError(f"no JSON Schema for {kind}")


def _describe_record(kind: Any) -> Schema:
    hints = get_type_hints(kind)
    required = [
        each.name
        for each in fields(kind)
        if each.name == "schema" or (each.default is MISSING and each.default_factory is MISSING)
    ]
    properties = {name: _NARROWED.get((name, hint)) or _describe(hint) for name, hint in hints.items()}
    return {"type": "object", "required": required, "properties": properties}
