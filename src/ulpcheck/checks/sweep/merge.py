"""Joins the shards of one run. It needs neither the target nor the reference."""

from collections.abc import Sequence
from copy import deepcopy
from typing import Any

from ulpcheck.numbers.formats import find_format
from ulpcheck.records.checksummed import verified, with_checksum
from ulpcheck.records.result import Result
from ulpcheck.support.errors import UsageError
from ulpcheck.tally.figures import fill_in
from ulpcheck.tally.tally import Tally, reuse_note

_KIND = "shard"


def shard_part(identity: str, arity: int, shard: Sequence[int], tally: Tally, mixed: Tally) -> dict[str, Any]:
    return with_checksum(
        _KIND,
        {"plan": identity, "arity": arity, "shard": list(shard), "tally": tally.to_dict(), "mixed": mixed.to_dict()},
    )


def _part(name: str, result: Result) -> dict[str, Any]:
    if result.coverage.interrupted:
        raise UsageError(f"{name} was interrupted; run that shard to its end first")
    if result.partial is None:
        raise UsageError(f"{name} is not a shard: it was run without --shard, or is merged already")
    return verified(_KIND, result.partial, name)


def merge_shards(shards: Sequence[tuple[str, Result]]) -> Result:
    """Each shard comes with its name, for messages."""
    parts = [(name, _part(name, result)) for name, result in shards]
    # The odd one out is the one to name.
    plans = [(part["plan"], part["shard"][1]) for _, part in parts]
    model = plans.index(max(plans, key=plans.count))
    (model_name, first), count = parts[model], plans[model][1]
    names: dict[int, str] = {}
    total, tallies = Tally(), {name: Tally.from_dict(part["tally"]) for name, part in parts}
    # Shards of an earlier release record no dependencies, so the others are held to one that does.
    standard = next((name for name in (model_name, *tallies) if tallies[name].dependencies), model_name)
    for (name, part), plan in zip(parts, plans, strict=True):
        number, tally = part["shard"][0], tallies[name]
        if plan != plans[model]:
            what = (
                f"is one of {plan[1]} shards, not of {count}"
                if plan[0] == first["plan"]
                else "has another target or other options"
            )
            raise UsageError(f"{name} is not from the same run as {model_name}: it {what}")
        if number in names:
            raise UsageError(f"shard {number}/{count} is repeated: as {names[number]} and as {name}")
        names[number] = name
        total.add(tally)
    for name, tally in tallies.items():
        if why := tallies[standard].disagreement(tally):
            raise UsageError(f"{standard} and {name} could have different bits: {why}")
    if missing := [f"{number}/{count}" for number in range(1, count + 1) if number not in names]:
        raise UsageError(
            f"missing shard{'s' if len(missing) > 1 else ''} {', '.join(missing[:20])}{', ...' if missing[20:] else ''}"
        )
    total = total.with_mixed(Tally.from_dict(first["mixed"]))

    merged = deepcopy(shards[model][1])
    merged.partial, merged.coverage.shard = None, None
    merged.timing = {key: sum(result.timing.get(key, 0) for _, result in shards) for key in merged.timing} | {
        "shards": count
    }
    if note := reuse_note("shards", total.unverified, "reference" in merged.options, "arrays" in total.details):
        merged.notes.append(note)
    fill_in(merged, total, (find_format(merged.format),) * first["arity"])
    return merged
