"""Reads a gate's config into checks, with every key and type validated under every profile."""

import math
import re
import tomllib
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from fnmatch import fnmatchcase
from itertools import product
from pathlib import Path
from typing import Any

from ulpcheck.errors import UsageError, suggestion, unknown
from ulpcheck.files import read_text
from ulpcheck.gate.known import KnownFailure, parse_known_failure
from ulpcheck.options import OPTION_FIELDS, Options, option_name, parse_option
from ulpcheck.stored import MAX_DEPTH, deeper_than

MAX_BYTES = 1 << 20
MAX_CHECKS = 10_000
Table = dict[str, Any]

_TOP_KEYS = ("title", "baseline", "defaults", "profile", "check")
_NOT_IN_A_CONFIG = {
    "json": "give --json to `ulpcheck gate`",
    "report": "give --report to `ulpcheck gate`",
    "checkpoint": "give --checkpoint to `ulpcheck gate`",
    "shard": "one shard cannot pass a gate; split the suite with --only",
}
_OPTION_KEYS = tuple(key for key in OPTION_FIELDS if key not in _NOT_IN_A_CONFIG)
_MAXIMA = ("max-ulp", "max-abs", "max-rel")


@dataclass(frozen=True)
class Entry:
    """One cell of a check's matrix, under one profile."""

    name: str
    aliases: tuple[str, ...]  # What else --only can select it by.
    target: str
    options: Options
    known: KnownFailure | None
    uses_baseline: bool


@dataclass(frozen=True)
class Config:
    path: Path
    title: str
    baseline: Path | None
    profiles: dict[str | None, list[Entry]]  # None: with no profile.
    data: Table

    def entries(self, profile: str | None) -> list[Entry]:
        if profile not in self.profiles:
            names = [name for name in self.profiles if name]
            hint = suggestion(str(profile), names) if names else "It defines none."
            raise UsageError(f"{self.path}: unknown profile {profile!r}. {hint}")
        return self.profiles[profile]


@contextmanager
def place(where: object) -> Iterator[None]:
    """Says where a usage error lies."""
    try:
        yield
    except UsageError as error:
        raise UsageError(f"{where}: {error}") from None


def read_config(path: Path) -> Config:
    text = read_text(path, "config", MAX_BYTES)
    with place(path):
        data = _parse_toml(text)
        _check_top_keys(data)
        with place("[defaults]"):
            defaults = _settings(data.get("defaults", {}), ("matrix",))
        profiles: dict[str | None, Table] = {None: {}}
        profiles.update(_profiles(data.get("profile", {}), "profile").items())
        checks = _checks(data.get("check", []), profiles)
        entries = {name: _expand_all(checks, defaults, name, profile) for name, profile in profiles.items()}
        baseline = path.parent / _text(data, "baseline") if "baseline" in data else None
        return Config(path, _text(data, "title") if "title" in data else path.stem, baseline, entries, data)


def _parse_toml(text: str) -> Table:
    too_deep = UsageError(f"it is nested deeper than the limit of {MAX_DEPTH} levels")
    # The parser takes quadratic time over a long dotted key.
    if re.search(rf"""(?:\.[ \t]*+(?:[\w-]++|"[^"\n]*+"|'[^'\n]*+')[ \t]*+){{{MAX_DEPTH}}}""", text):
        raise too_deep
    text = re.sub(r"\r\n?", "\n", text)
    try:
        data = tomllib.loads(text)
    except RecursionError:
        raise too_deep from None
    except ValueError as error:
        raise UsageError(f"not valid TOML: {error}{_offending_line(text, str(error))}") from None
    if deeper_than(data, MAX_DEPTH):
        raise too_deep
    return data


def _offending_line(text: str, message: str) -> str:
    """Quoted in ASCII, which shows up a curly quote or a no-break space pasted from a page."""
    number = re.search(r"at line ([0-9]+)", message)
    line = text.split("\n")[int(number[1]) - 1 if number else -1].strip()
    hint = "; write 2^28 and hex floats in quotes" if re.search(r"[=[,]\s*-?(2\^|0x[0-9a-fA-F]*[.p])", line) else ""
    return f": {line[:100]!a}{hint}" if line else ""


def _check_top_keys(data: Table) -> None:
    for key in data:
        if option_name(key) in _OPTION_KEYS or key == "target":
            raise UsageError(f"{key} belongs under {'' if key == 'target' else '[defaults] or '}[[check]]")
        if key not in _TOP_KEYS:
            raise unknown("key", key, _TOP_KEYS)


def _text(table: Table, key: str) -> str:
    value = table[key]
    if not isinstance(value, str) or not value.strip() or "\0" in value:
        raise UsageError(f"{key}: expected text, not {value!r}")
    return value


def _table(value: Any) -> Table:
    if not isinstance(value, dict):
        raise UsageError(f"expected a table, not {value!r}")
    return value


def _settings(table: Any, extra_keys: tuple[str, ...]) -> Table:
    """A table of options, under their command-line names."""
    settings: Table = {}
    for written, value in _table(table).items():
        key = option_name(written)
        if key in _NOT_IN_A_CONFIG:
            raise UsageError(f"{key} cannot be set in a config: {_NOT_IN_A_CONFIG[key]}")
        if key in ("baseline", "title") and key not in extra_keys:
            raise UsageError(f"{key} belongs at the top of the file, above the first table")
        if key not in _OPTION_KEYS + extra_keys:
            raise unknown("key", written, _OPTION_KEYS + extra_keys)
        if key in settings:
            raise UsageError(f"{key} is given twice")
        settings[key] = value
    Options.parse(_options_in(settings))
    if "matrix" in settings:
        with place("matrix"):
            settings["matrix"] = _matrix(settings["matrix"], settings)
    if "known-failure" in settings:
        with place("known-failure"):
            declared = settings["known-failure"]
            tables = declared if isinstance(declared, list) else [] if declared is False else [declared]
            settings["known-failure"] = [parse_known_failure(each) for each in tables]
    return settings


def _options_in(settings: Table) -> Table:
    return {key: value for key, value in settings.items() if key in OPTION_FIELDS}


def _matrix(table: Any, beside: Table) -> Table:
    matrix = {option_name(key): values for key, values in _table(table).items()}
    for key, values in matrix.items():
        if key not in (*_OPTION_KEYS, "target"):
            raise unknown("key", key, (*_OPTION_KEYS, "target"))
        if key in beside:
            raise UsageError(f"{key} is also set outside the matrix; keep one")
        if not isinstance(values, list) or not values:
            raise UsageError(f"{key}: expected a list of one or more values, not {values!r}")
        for value in values:
            _ = _text({key: value}, key) if key == "target" else parse_option(key, value)
    return matrix


def _profiles(table: Any, where: str, extra_keys: tuple[str, ...] = ()) -> dict[str, Table]:
    if not isinstance(table, dict) or not all(isinstance(each, dict) for each in table.values()):
        raise UsageError(f"profile: expected tables like [{where}.quick]; choose one with --profile")
    profiles = {}
    for name, settings in table.items():
        with place(f"[{where}.{name}]"):
            profiles[name] = _settings(settings, extra_keys)
    return profiles


def _checks(tables: Any, profiles: dict[str | None, Table]) -> dict[str, Table]:
    """Each check's settings, by the words that point a user to it."""
    if not isinstance(tables, list):
        raise UsageError("write each check as [[check]], with double brackets")
    if not tables:
        raise UsageError("the suite is empty; add a [[check]] with a target and a limit")
    checks = {}
    for number, table in enumerate(tables, 1):
        name = table.get("name", table.get("target")) if isinstance(table, dict) else None
        where = f"check {number}" + (f" ({name})" if isinstance(name, str) else "")
        with place(where):
            check = _settings(table, ("name", "target", "matrix", "known-failure", "profile", "baseline"))
            check["profile"] = _profiles(check.get("profile", {}), "check.profile", ("known-failure",))
            for profile in check["profile"].keys() - profiles.keys():
                raise UsageError(f"there is no [profile.{profile}]. {suggestion(profile, filter(None, profiles))}")
            if not isinstance(check.get("baseline", True), bool):
                raise UsageError("baseline: name the file at the top of the config; here it can only be false")
        checks[where] = check
    return checks


def _expand_all(checks: dict[str, Table], defaults: Table, profile_name: str | None, profile: Table) -> list[Entry]:
    entries: list[Entry] = []
    for where, check in checks.items():
        with place(where):
            inherited = {key: values for key, values in defaults.get("matrix", {}).items() if key not in check}
            matrix = inherited | check.get("matrix", {})
            if len(entries) + math.prod(map(len, matrix.values())) > MAX_CHECKS:
                raise UsageError(f"the suite has more checks than the limit of {MAX_CHECKS:,}")
            own_profile = check["profile"].get(profile_name, {})
            cells = [dict(zip(matrix, values, strict=True)) for values in product(*matrix.values())]
            layered = [_layered([defaults, profile, check, cell, own_profile]) for cell in cells]
            expanded = [_entry(settings, cell) for settings, cell in zip(layered, cells, strict=True)]
            for known in layered[0].get("known-failure", ()):
                for pattern in known.only:
                    if not any(matches(pattern, (entry.name, *entry.aliases)) for entry in expanded):
                        raise UsageError(f"known-failure: only = {pattern!r} matches no cell of this check")
            entries += expanded
    for name, count in Counter(entry.name for entry in entries).items():
        if count > 1:
            raise UsageError(f"{count} checks are named {name!r}; give each a name of its own")
    return entries


def _displaces(key: str, value: Any, lower_key: str, lower_value: Any) -> bool:
    # A --max-* replaces a spec's limit, so an inherited one would silently undo the spec that a check asks for.
    if key == "spec" and lower_key in _MAXIMA:
        return True
    try:
        Options.parse(_options_in({key: value, lower_key: lower_value}))
    except UsageError:
        return True
    return False


def _layered(layers: list[Table]) -> Table:
    """Later layers win, also over options that they exclude, as `samples` does `exhaustive`."""
    merged: Table = {}
    for layer in layers:
        kept = (item for item in merged.items() if not any(_displaces(*upper, *item) for upper in layer.items()))
        merged = dict(kept) | layer
    return merged


def _tag(value: Any) -> str:
    if isinstance(value, dict):
        return " ".join(f"{key}={_tag(item)}" for key, item in value.items())
    if isinstance(value, list):
        return " ".join(map(_tag, value))
    return str(value).lower() if isinstance(value, bool) else str(value)


def _entry(settings: Table, cell: Table) -> Entry:
    if "target" not in settings:
        raise UsageError('it needs a target, as in target = "src/tan.c:my_tanf"')
    target = _text(settings, "target")
    base = _text(settings, "name") if "name" in settings else target
    tags = [f"{key}={_tag(value)}" for key, value in cell.items() if key != "target" or "name" in settings]
    name = f"{base}[{', '.join(tags)}]" if tags else base
    aliases = (base, *tags, *map(_tag, cell.values()))
    declared = settings.get("known-failure", ())
    known = [each for each in declared if any(matches(pattern, (name, *aliases)) for pattern in each.only)]
    known = known or [each for each in declared if not each.only]
    if len(known) > 1:
        raise UsageError(f"known-failure: {len(known)} apply to {name}; tell them apart with `only`")
    options = Options.parse(_options_in(settings))
    return Entry(name, aliases, target, options, known[0] if known else None, settings.get("baseline", True))


def matches(pattern: str, names: Sequence[str]) -> bool:
    """Only * and ? are wildcards: brackets are part of the names of a matrix."""
    return any(fnmatchcase(name, pattern.replace("[", "[[]")) for name in names)


def select(entries: list[Entry], patterns: Sequence[str]) -> list[Entry]:
    for pattern in patterns:
        if not any(matches(pattern, (entry.name, *entry.aliases)) for entry in entries):
            names = dict.fromkeys(alias for entry in entries for alias in entry.aliases)
            raise UsageError(f"--only {pattern!r} matches no check. {suggestion(pattern, names)}")
    return [e for e in entries if not patterns or any(matches(pattern, (e.name, *e.aliases)) for pattern in patterns)]
