"""What a shard carries for merging, and the tests that some shards are all those of one check."""

from collections.abc import Callable, Sequence
from typing import Any, TypeVar

from ulpcheck.checks.loop import Check, Mergeable
from ulpcheck.records.checksummed import verified, with_checksum
from ulpcheck.support.errors import UsageError

_KIND = "shard"
_Part = TypeVar("_Part", bound=Mergeable)
Content = dict[str, Any]


def shard_of(check: Check[Any, Any], **beside: Any) -> dict[str, Any] | None:
    """None for a check that is not a shard."""
    if not check.options.shard:
        return None
    content = {"plan": check.identity, "shard": list(check.options.shard), "tally": check.found.to_dict()}
    return with_checksum(_KIND, content | {"arity": len(check.inputs.extents)} | beside)


def content_of(name: str, partial: dict[str, Any] | None, interrupted: bool) -> Content:
    if interrupted:
        raise UsageError(f"{name} was interrupted; run that shard to its end first")
    if partial is None:
        raise UsageError(f"{name} is not a shard: it was run without --shard, or is merged already")
    return verified(_KIND, partial, name)


def require_complete(shards: Sequence[tuple[str, Content]]) -> None:
    """Each shard comes with its name, for messages. Of shards that do not belong together, the odd one is named."""
    plans = [(content["plan"], content["shard"][1]) for _, content in shards]
    usual = max(plans, key=plans.count)
    count, names = usual[1], dict[int, str]()
    for (name, content), plan in zip(shards, plans, strict=True):
        number = content["shard"][0]
        if plan != usual:
            other = "has another target or other options"
            what = f"is one of {plan[1]} shards, not of {count}" if plan[0] == usual[0] else other
            raise UsageError(f"{name} is not from the same run as {shards[plans.index(usual)][0]}: it {what}")
        if number in names:
            raise UsageError(f"shard {number}/{count} is repeated: as {names[number]} and as {name}")
        names[number] = name
    if missing := [f"{number}/{count}" for number in range(1, count + 1) if number not in names]:
        raise UsageError(
            f"missing shard{'s' if len(missing) > 1 else ''} {', '.join(missing[:20])}{', ...' if missing[20:] else ''}"
        )


def merged(shards: Sequence[tuple[str, Content]], read_part: Callable[[dict[str, Any]], _Part]) -> _Part:
    """The sum of the parts of a complete set of shards."""
    parts = {name: read_part(content["tally"]) for name, content in shards}
    # Shards of the first release record less, so the others are held to one that records all.
    standard = min(parts, key=lambda name: (not parts[name].code.dependencies, parts[name].code.unverified))
    for name, part in parts.items():
        if why := parts[standard].code.disagreement(part.code):
            raise UsageError(f"{standard} and {name} could have different bits: {why}")
    total, *others = parts.values()
    for part in others:
        total.add(part)
    return total
