"""Rewrites the published JSON Schemas from the dataclasses that define the files."""

import json
from pathlib import Path

from ulpcheck.gate.baseline import Baseline
from ulpcheck.records.result import Result
from ulpcheck.records.schema import schema_of
from ulpcheck.records.suite import Suite

for record in (Result, Suite, Baseline):
    path = Path(__file__).with_name(f"{record.__name__.lower()}.schema.json")
    path.write_text(json.dumps(schema_of(record), indent=1) + "\n", encoding="utf-8")
