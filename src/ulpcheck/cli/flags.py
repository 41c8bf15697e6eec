"""Makes command-line flags of the table of options."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, TypeVar

import click

from ulpcheck.checks.options import OPTION_FIELDS, Options, attribute_name, by_option_name, option_name
from ulpcheck.support.errors import UsageError

Command = TypeVar("Command", bound=Callable[..., Any])
_SHAPES: dict[str, dict[str, Any]] = {
    "exhaustive": {"is_flag": True},
    "ftz": {"is_flag": True},
    "range": {"nargs": 2, "multiple": True},
    "limits": {"nargs": 3, "multiple": True},
    "include": {"multiple": True},
    "require": {"multiple": True},
    "param": {"multiple": True},
    "skip": {"multiple": True},
    "convention": {"multiple": True},
}
_FLAGS = {"limits": ("--limit",), "jobs": ("--jobs", "-j")}
TARGET_OPTIONS = (
    "function", "format", "to", "rounding", "emulate", "device", "compiler", "cflags", "abi", "platform",
    "width", "runner", "setup", "ftz", "timeout", "param", "gradient",
)  # fmt: skip
with_reports = click.option(
    "--report", "reports", metavar="FILE", multiple=True, help="Write .html, .md, .xml, .svg or .csv. Repeatable."
)


def with_options(names: Iterable[str], per_side: Iterable[str] = ()) -> Callable[[Command], Command]:
    def decorate(command: Command) -> Command:
        for name in reversed(list(names)):
            about = OPTION_FIELDS[name].metadata
            shape = {"multiple": True} if name in per_side else _SHAPES.get(name, {})
            flags = _FLAGS.get(name, (f"--{name}",))
            command = click.option(
                *flags, attribute_name(name), metavar=about["metavar"] or None, help=about["help"], **shape
            )(command)
        return command

    return decorate


def _ranged_limit(words: Sequence[str]) -> dict[str, Any]:
    lows, highs, sizes = (word.split(",") for word in words)
    if len(lows) != len(highs) or not all("=" in size for size in sizes):
        raise UsageError(f"--limit takes LO HI KIND=X, as in `--limit 0 1 ulp=0.6`, not {' '.join(words)!r}")
    pairs = (size.split("=", 1) for size in sizes)
    bounds = by_option_name((kind if kind in ("atol", "rtol") else f"max-{kind}", size) for kind, size in pairs)
    return {"range": list(zip(lows, highs, strict=True)), **bounds}


def options_from(values: Mapping[str, Any]) -> Options:
    given = {name: value for name, value in values.items() if value != ()}
    if "limits" in given:
        given["limits"] = list(map(_ranged_limit, given["limits"]))
    return Options.parse(given)


def spelled(values: Mapping[str, Any]) -> list[str]:
    """The flags that gave these values."""
    words: list[str] = []
    for name, value in values.items():
        flag = _FLAGS.get(option_name(name), (f"--{option_name(name)}",))[0]
        for each in value if isinstance(value, tuple) else [value]:
            if each not in (None, False):
                words += [flag] if each is True else [flag, *each] if isinstance(each, tuple) else [f"{flag}={each}"]
    return words
