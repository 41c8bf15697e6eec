"""Rewrites the published JSON Schemas from the dataclasses that define the files."""

import json
from dataclasses import fields
from pathlib import Path

import msgspec

from ulpcheck.gate.baseline import Baseline
from ulpcheck.records.difference import Difference
from ulpcheck.records.result import Result
from ulpcheck.records.suite import Suite


def schema_of(record):
    parts = msgspec.json.schema(record)["$defs"]
    root = parts.pop(record.__name__)
    root["required"].insert(0, "schema")
    root["properties"] = {each.name: root["properties"][each.name] for each in fields(record)}
    about = {"title": f"ulpcheck {record.__name__.lower()}", "description": "Ignore the keys that you do not know."}
    return {"$schema": "https://json-schema.org/draft/2020-12/schema", **root, **about, "$defs": parts}


if __name__ == "__main__":
    for record in (Result, Suite, Baseline, Difference):
        path = Path(__file__).with_name(f"{record.__name__.lower()}.schema.json")
        path.write_text(json.dumps(schema_of(record), indent=1) + "\n", encoding="utf-8")
