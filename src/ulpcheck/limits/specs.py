"""What each specification asks of a function. The figures, and their sources, are in specs.toml."""

import json
import re
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any

from ulpcheck.limits.model import Bound, Clause, Limit, Measure, Terms
from ulpcheck.numbers.formats import Format
from ulpcheck.numbers.signature import ARGUMENT_NAMES
from ulpcheck.support.cache import cached
from ulpcheck.support.errors import unknown

_Table = dict[str, Any]
_WILDCARDS = frozenset("*?[")


def _read() -> dict[str, _Table]:
    """Kept as JSON, which is read twenty times as fast."""
    text = Path(__file__).with_suffix(".toml").read_text(encoding="utf-8")

    def parse() -> bytes:
        import tomllib

        return json.dumps(tomllib.loads(text)).encode()

    return dict(json.loads(cached("specs", text, parse)))


_DATA = _read()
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
# For the functions that are not listed, any finite arguments are ordinary.
_ORDINARY_ARGUMENTS = {
    "0 < x < inf": "log log2 log10 rsqrt y0 y1",
    "0 <= x < inf": "sqrt",
    "-1 < x < inf": "log1p log2p1 log10p1",
    "1 <= x < inf": "acosh",
    "abs(x) <= 1": "asin acos asinpi acospi",
    "abs(x) < 1": "atanh erfinv",
    "0 < x < 1": "normcdfinv",
    "0 < x < 2": "erfcinv",
    "0 < abs(x) < inf": "recip rcbrt logb ilogb llogb",
    "abs(x) < inf and (x > 0 or x != floor(x))": "tgamma lgamma lgamma_r",
    "abs(x) < inf and 0 < abs(y) < inf": "div fmod remainder remquo",
    "abs(x) < inf and abs(y) < inf and (x != 0 or y != 0)": "atan2 atan2pi rhypot",
    "abs(x) < inf and abs(y) < inf and (x > 0 or (x == 0 and y > 0) or (x < 0 and y == floor(y)))": "pow pown",
    "abs(y) < inf and (0 < x < inf or (x == 0 and y > 0))": "powr",
    "abs(x) < inf and y != 0 and (x > 0 or (x == 0 and y > 0) or (x < 0 and y != 2*floor(0.5*y)))": "rootn",
    "-1 < x < inf or (x == -1 and y >= 0)": "compoundn",
    "abs(x) < inf and abs(y) < inf and y == floor(y)": "scalb",
    "0 < y < inf": "yn",
}


def _find(name: str) -> _Table:
    if name.lower() not in _DATA:
        raise unknown("spec", name, SPECS)
    return _DATA[name.lower()]


def spec_function(name: str, function: str) -> str:
    """The function of the catalogue that the spec `name` means by this one's name."""
    return str(_find(name).get("means", {}).get(function, function))


def spec_terms(name: str, function: str, format: Format, variant: str = "", arity: int = 1) -> Terms:
    """The terms of the spec `name` for a function of the catalogue, or for a variant of it if the spec lists that."""
    spec, name = _find(name), name.lower()
    own_rows = _rows(spec, function, format, f"{variant}_") if variant else []
    listed, rows = (f"{variant}_{function}", own_rows) if own_rows else (function, _rows(spec, function, format))
    unchecked = _why_unchecked(name, rows, f"{listed} in {format.name}")
    first: _Table = rows[0] if rows else {}
    specials = bool(first.get("specials", spec.get("specials", True)))
    return Terms(
        limit=None if unchecked else _limit(name, rows, spec["measure"]),
        unchecked=unchecked,
        flush=first.get("flush", format.name in spec.get("flush", ())),
        stated_domain=first.get("domain"),
        ordinary=None if specials else _ordinary(function, arity),
        requires_specials=specials,
        requires_unspecified=first.get("fully_specified", False),
        definition="" if unchecked else _definition(rows, spec["measure"]),
    )


def _covers(names: str, name: str) -> bool:
    return any(fnmatchcase(name, each) if _WILDCARDS & set(each) else name == each for each in names.split())


def _rows(spec: _Table, function: str, format: Format, prefix: str = "") -> list[_Table]:
    """Only a name that spells the prefix out matches a variant. Else a "*" would hide the function's own row."""
    for formats, limits in spec.get("limits", {}).items():
        for functions, entry in limits.items():
            names = " ".join(name for name in functions.split() if name.startswith(prefix))
            if _covers(formats, format.name) and _covers(names, prefix + function):
                return entry if isinstance(entry, list) else [entry if isinstance(entry, dict) else {"size": entry}]
    return _rows(_DATA[spec["base"]], function, format, prefix) if "base" in spec else []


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


def _size(written: float | str) -> float | str:
    """A number, if it does not depend on the arguments."""
    if not isinstance(written, str):
        return float(written)
    power = re.fullmatch(r"2\*\*(-?[0-9.]+)", written)
    return 2.0 ** float(power[1]) if power else written


def _bounds(row: _Table, spec_measure: Measure) -> tuple[Bound, ...]:
    measure, size = _measure_and_size(row, spec_measure)
    others = [Bound("abs", _size(row["or_abs"]))] if "or_abs" in row else []
    others += [Bound("equal", row["or_equal"])] if "or_equal" in row else []
    others += [Bound("overflow", _size(size))] if row.get("or_overflow") else []
    return Bound(measure, _size(size), row.get("strict", False)), *others


def _phrase(row: _Table, spec_measure: Measure) -> str:
    measure, size = _measure_and_size(row, spec_measure)
    phrase = _PHRASES[measure].format(f"below {size}" if row.get("strict") else size)
    phrase = phrase.replace("steps", "step") if size == 1 else phrase
    phrase += f", or absolute error {row['or_abs']}" if "or_abs" in row else ""
    phrase += f", or {row['or_equal']}" if "or_equal" in row else ""
    condition = row.get("where") or row.get("domain")
    return (f"{phrase} where {condition}" if condition else phrase).replace("**", "^")


def _limit(name: str, rows: list[_Table], measure: Measure) -> Limit:
    clauses = tuple(Clause(_bounds(row, measure), row.get("where") or row.get("domain")) for row in rows)
    return Limit(clauses, "; ".join(_phrase(row, measure) for row in rows), name)


def _ordinary(function: str, arity: int) -> str:
    finite = " and ".join(f"abs({name}) < inf" for name in ARGUMENT_NAMES[:arity])
    return next((text for text, names in _ORDINARY_ARGUMENTS.items() if _covers(names, function)), finite)


def _definition(rows: list[_Table], measure: Measure) -> str:
    sentences = [_DEFINITIONS.get(_measure_and_size(row, measure)[0], "") for row in rows]
    if rows[0].get("or_overflow"):
        sentences.append("Infinity is accepted where the limit reaches past the largest finite value.")
    if rows[0].get("derived"):
        sentences.append("An implementation built on the spec's own formula is exempt; this one is held to the limit.")
    if "inherited" in rows[0]:
        sentences.append(f"The spec also accepts the accuracy of {rows[0]['inherited']}, which is not checked.")
    return " ".join(filter(None, sentences))
