"""What each specification asks of a function. The figures, and their sources, are in specs.toml."""

import re
import tomllib
from pathlib import Path
from typing import Any

from ulpcheck.errors import unknown
from ulpcheck.formats import Format
from ulpcheck.limits.model import Bound, Clause, Limit, Measure, Terms

_Table = dict[str, Any]
_DATA: dict[str, _Table] = tomllib.loads(Path(__file__).with_suffix(".toml").read_text(encoding="utf-8"))
SPECS: dict[str, str] = {name: spec["summary"] for name, spec in _DATA.items()}

_PHRASES: dict[Measure, str] = {
    "ulp": "{} ULP",
    "ulp-opencl": "{} ULP",
    "steps": "{} steps from the rounded value",
    "neighbour": "either neighbour of the exact value",
    "correct": "correctly rounded",
    "abs": "absolute error {}",
    "rel": "relative error {}",
}
_DEFINITIONS: dict[Measure, str] = {
    "ulp-opencl": "ULPs from the exact value; at an exact power of two the ULP is the gap below it.",
    "steps": "Steps from the correctly rounded value, so a limit of n allows a true error of about n + 0.5 ULP.",
}
# A spec that promises nothing about infinities and NaNs promises nothing where one is the argument or the answer.
_ORDINARY_ARGUMENTS = {
    "0 < x < inf": "log log2 log10 rsqrt y0 y1",
    "0 <= x < inf": "sqrt",
    "-1 < x < inf": "log1p",
    "1 <= x < inf": "acosh",
    "abs(x) <= 1": "asin acos",
    "abs(x) < 1": "atanh erfinv",
    "0 < abs(x) < inf": "recip",
    "abs(x) < inf and (x > 0 or x != floor(x))": "tgamma lgamma",
    "abs(x) < inf and abs(y) < inf": "hypot",
    "abs(x) < inf and 0 < abs(y) < inf": "div",
    "abs(x) < inf and abs(y) < inf and (x != 0 or y != 0)": "atan2",
    "abs(x) < inf and abs(y) < inf and (x > 0 or (x == 0 and y > 0) or (x < 0 and y == floor(y)))": "pow",
}


def spec_terms(name: str, function: str, format: Format) -> Terms:
    """The terms of the spec `name` for a function of the catalogue."""
    if name.lower() not in _DATA:
        raise unknown("spec", name, SPECS)
    name = name.lower()
    spec = _DATA[name]
    rows = _rows(spec, function, format)
    unchecked = _why_unchecked(name, rows, f"{function} in {format.name}")
    specials = spec.get("specials", True)
    return Terms(
        limit=None if unchecked else _limit(name, rows, spec["measure"]),
        unchecked=unchecked,
        flush=format.name in spec.get("flush", ()),
        domain=_domain(rows[0].get("domain") if rows else None, None if specials else _ordinary(function)),
        requires_specials=specials,
        definition="" if unchecked else _definition(rows, spec["measure"]),
    )


def _covers(names: str, name: str) -> bool:
    return names == "*" or name in names.split()


def _rows(spec: _Table, function: str, format: Format) -> list[_Table]:
    for formats, limits in spec.get("limits", {}).items():
        for functions, entry in limits.items():
            if _covers(formats, format.name) and _covers(functions, function):
                return entry if isinstance(entry, list) else [entry if isinstance(entry, dict) else {"size": entry}]
    return _rows(_DATA[spec["base"]], function, format) if "base" in spec else []


def _why_unchecked(name: str, rows: list[_Table], subject: str) -> str:
    if not rows:
        return f"{name} gives no limit for {subject}"
    if rows[0].get("unbounded"):
        return f"{name} gives no limit for {subject}: it allows any error"
    if rows[0].keys() == {"inherited"}:
        return (
            f"{name} gives no limit that can be checked for {subject}: "
            f"it asks only for the accuracy inherited from {rows[0]['inherited']}"
        )
    return ""


def _measure_and_size(row: _Table, measure: Measure) -> tuple[Measure, float | str]:
    if "abs" in row:
        return "abs", row["abs"]
    if "rel" in row:
        return "rel", row["rel"]
    return (row["size"], 0) if row["size"] in ("correct", "neighbour") else (measure, row["size"])


def _bound(row: _Table, spec_measure: Measure) -> Bound:
    measure, size = _measure_and_size(row, spec_measure)
    if not isinstance(size, str):
        size = float(size)
    elif power := re.fullmatch(r"2\*\*(-?[0-9.]+)", size):
        size = 2.0 ** float(power[1])
    return Bound(measure, size, row.get("strict", False))


def _phrase(row: _Table, spec_measure: Measure) -> str:
    measure, size = _measure_and_size(row, spec_measure)
    phrase = _PHRASES[measure].format(f"below {size}" if row.get("strict") else size)
    phrase = phrase.replace("steps", "step") if size == 1 else phrase
    condition = row.get("where") or row.get("domain")
    return (f"{phrase} where {condition}" if condition else phrase).replace("**", "^")


def _limit(name: str, rows: list[_Table], measure: Measure) -> Limit:
    clauses = tuple(Clause((_bound(row, measure),), row.get("where") or row.get("domain")) for row in rows)
    return Limit(clauses, "; ".join(_phrase(row, measure) for row in rows), name)


def _ordinary(function: str) -> str:
    return next((text for text, names in _ORDINARY_ARGUMENTS.items() if _covers(names, function)), "abs(x) < inf")


def _domain(stated: str | None, ordinary: str | None) -> str | None:
    return f"({stated}) and ({ordinary})" if stated and ordinary else stated or ordinary


def _definition(rows: list[_Table], measure: Measure) -> str:
    sentences = [_DEFINITIONS.get(_measure_and_size(row, measure)[0], "") for row in rows]
    if rows[0].get("derived"):
        sentences.append("An implementation built on the spec's own formula is exempt; this one is held to the limit.")
    if "inherited" in rows[0]:
        sentences.append(f"The spec also accepts the accuracy of {rows[0]['inherited']}, which is not checked.")
    return " ".join(filter(None, sentences))
